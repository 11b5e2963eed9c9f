//! Picked goods: swaps, what gives way last, and what stays off sale.

use super::{
    commands::*,
    table::{Step::Wait, stories},
};
use crate::{
    ZoneUse::{NotForSale, Pick},
    rules::{Claim, Portion},
};

stories! {
    a_pick_may_take_other_free_stock: [
        receive("X/A", 2), receive("X/B", 2), reserve("a", &[("X", 2)]), pick("a", &[("X/B", "tote", 2)]),
    ] => "ok", "X/A 2/0/0, X/tote 2/2/0, a 2/0/0/0";
    or_swap_with_another_reservation: [
        receive("X/A", 2), receive("X/B", 2), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]),
        pick("b", &[("X/A", "tote", 2)]),
    ] => "ok a", "X/B 2/2/0, X/tote 2/2/0, a 2/0/0/0, b 2/0/0/0";
    as_may_a_commit: [
        receive("X/A", 2), receive("X/B", 2), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]),
        commit_part("b", &[(1, "X/A", 2)]),
    ] => "ok a", "X/B 2/2/0, a 2/0/0/0, b committed 0/2/0/0";
    unless_the_other_would_not_accept_what_it_gets: [
        receive("X/A/p", 2), receive("X/B/q", 2), reserve("a", &[("X/*/p", 2)]), reserve("b", &[("X", 2)]),
        pick("b", &[("X/A/p", "tote", 2)]),
    ] => "InsufficientStock", "X/A/p 2/2/0, X/B/q 2/2/0, a 2/0/0/0, b 2/0/0/0";
    which_may_be_any_that_the_picker_holds: [
        receive("X/A/p", 1), receive("X/B/q", 1), reserve("a", &[("X", 2)]), receive("X/C/p", 1), reserve("b", &[("X/*/p", 1)]),
        pick("a", &[("X/C/p", "tote", 1)]),
    ] => "ok b", "X/A/p 1/1/0, X/B/q 1/1/0, X/tote/p 1/1/0, a 2/0/0/0, b 1/0/0/0";
    or_has_picked_it: [
        receive("X/A", 4), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]), pick("a", &[("X/A", "tote", 2)]),
        pick("b", &[("X/tote", "bench", 2)]),
    ] => "InsufficientStock", "X/A 2/2/0, X/tote 2/2/0, a 2/0/0/0, b 2/0/0/0";
    a_pick_cannot_take_from_the_dock: [
        layout(&[("", Pick), ("dock", NotForSale)]), receive("X/dock", 1), receive("X/A", 1), reserve("a", &[("X", 1)]),
        pick("a", &[("X/dock", "tote", 1)]),
    ] => "InsufficientStock", "X/A 1/1/0, X/dock 1/0/1, a 1/0/0/0";
    nor_go_against_the_batch: [
        receive("X/A/p", 1), receive("X/B/q", 1), reserve("a", &[("X/*/p", 1)]), pick("a", &[("X/B/q", "tote", 1)]),
    ] => "ConstraintNotMet", "X/A/p 1/1/0, X/B/q 1/0/0, a 1/0/0/0";
    a_pick_removes_the_deadline: [
        receive("X/A", 1), receive("Y", 1), cart("a", &[("X", 1), ("Y", 1)]), pick("a", &[("X/A", "tote", 1)]), Wait(200),
        commit("a"),
    ] => "ok", "a committed 0/1/0/0 0/1/0/0";

    picked_goods_ship_first: [
        receive("X/A", 5), reserve("a", &[("X", 5)]), pick("a", &[("X/A", "tote", 2)]), commit_part("a", &[(1, "X", 3)]),
    ] => "ok", "X/A 2/2/0, a 2/3/0/0";
    and_are_released_last_and_then_stay_off_sale: [
        receive("X/A", 10), reserve("a", &[("X", 10)]), pick("a", &[("X/A", "tote", 6)]), release_part("a", 1, 5),
    ] => "ok", "X/A 4/0/0, X/tote 6/5/1, a 5/0/5/0";
    a_release_may_name_them: [
        receive("X/A", 4), reserve("a", &[("X", 4)]), pick("a", &[("X/A", "tote", 2)]),
        release_part("a", 1, 1).with(|r| if let Portion::Part(lines) = &mut r.lines { lines[0].scope = scope("X/tote").1 }),
    ] => "ok", "X/A 2/2/0, X/tote 2/1/1, a 3/0/1/0";
    a_plain_move_puts_them_back: [
        receive("X/A", 2), reserve("a", &[("X", 2)]), pick("a", &[("X/A", "tote", 2)]), release("a"),
        carry(&Claim::Free, &[("X/tote", "A", 1)]),
    ] => "ok", "X/A 1/0/0, X/tote 1/0/1, a released 0/0/2/0";
    a_lock_that_comes_and_goes_does_not: [
        receive("X/A", 2), reserve("a", &[("X", 2)]), pick("a", &[("X/A", "tote", 2)]), lock("l", "X", "all"), unlock("l", "all"),
    ] => "ok", "X/tote 2/0/2, a 0/0/0/2~2";
    nor_does_a_move_under_that_lock: [
        receive("X/A", 2), reserve("a", &[("X", 2)]), pick("a", &[("X/A", "tote", 2)]), lock("l", "X", "all"),
        carry(&Claim::Lock(id("l")), &[("X/tote", "cage", 2)]), unlock("l", "all"),
    ] => "ok", "X/cage 2/0/2, a 0/0/0/2~2";
    nor_a_transfer_that_is_cancelled: [
        receive("X/A", 2), reserve("a", &[("X", 2)]), pick("a", &[("X/A", "tote", 2)]), release("a"),
        dispatch("t", "X/tote", 2), cancel("t"),
    ] => "ok", "X/tote 2/0/2, a released 0/0/2/0";
    nobody_is_moved_to_free_stock_that_would_not_be_for_sale: [
        receive("X/B", 1), reserve("gone", &[("X", 1)]), pick("gone", &[("X/B", "A", 1)]), release("gone"),
        receive("X/A", 2), reserve("any", &[("X", 1)]), reserve("here", &[("X/A", 1)]), receive("X/C", 1), lock("l", "X/A", 2),
    ] => "ok here", "X/A 3/1/2, X/C 1/0/0, any 1/0/0/0, gone released 0/0/1/0, here 0/0/0/1~1";
    picked_goods_give_way_last_at_their_position: [
        receive("X/B", 1), reserve("old", &[("X", 1)]), receive("X/A", 1), reserve("new", &[("X", 1)]),
        pick("new", &[("X/A", "B", 1)]), adjust(&[("X/B", -1)]),
    ] => "ok old", "X/B 1/1/0, new 1/0/0/0, old 0/0/0/1~1";
    and_to_a_lock: [
        receive("X/B", 2), reserve("a", &[("X", 2)]), pick("a", &[("X/B", "A", 1)]), lock("l", "X", 1),
    ] => "ok a", "X/A 1/1/0, X/B 1/0/1, a 1/0/0/1~1";
    an_amendment_cannot_reallocate_them: [
        receive("X/A/p", 1), receive("X/B/q", 1), reserve("a", &[("X", 1)]), pick("a", &[("X/A/p", "tote", 1)]),
        amend("a", &[(1, "X/*/q", 1)]),
    ] => "ConstraintNotMet", "X/B/q 1/0/0, X/tote/p 1/1/0, a 1/0/0/0";

    a_lost_pick_cannot_ship_unseen: [
        receive("X/A", 2), reserve("a", &[("X", 1)]), pick("a", &[("X/A", "tote", 1)]), adjust(&[("X/tote", -1)]), commit("a"),
    ] => "PickLost", "X/A 1/1/0, a 1/0/0/0";
    until_it_is_picked_again: [
        receive("X/A", 2), reserve("a", &[("X", 1)]), pick("a", &[("X/A", "tote", 1)]), adjust(&[("X/tote", -1)]),
        pick("a", &[("X/A", "tote", 1)]), commit("a"),
    ] => "ok", "a committed 0/1/0/0";
    and_not_just_the_rest_of_the_line: [
        receive("X/A", 20), reserve("a", &[("X", 10)]), pick("a", &[("X/A", "tote", 4)]), adjust(&[("X/tote", -4)]),
        pick("a", &[("X/A", "tote", 6)]), commit("a"),
    ] => "PickLost", "X/A 10/4/0, X/tote 6/6/0, a 10/0/0/0";
    or_until_it_is_released: [
        receive("X/A", 20), reserve("a", &[("X", 10)]), pick("a", &[("X/A", "tote", 4)]), adjust(&[("X/tote", -4)]),
        release_part("a", 1, 4), commit("a"),
    ] => "ok", "X/A 10/0/0, a committed 0/6/4/0";
    or_the_commit_names_its_position: [
        receive("X/A", 2), reserve("a", &[("X", 1)]), pick("a", &[("X/A", "tote", 1)]), adjust(&[("X/tote", -1)]),
        commit_part("a", &[(1, "X/A", 1)]),
    ] => "ok", "a committed 0/1/0/0";

    a_pallet_moves_with_its_claims_and_is_no_pick: [
        receive("X/A", 5), reserve("a", &[("X", 2)]), lock("l", "X", 1), pallet("X/A", "B"), release("a"),
    ] => "ok", "X/B 5/0/1, a released 0/0/2/0";
    a_lock_on_free_stock_leaves_reservations_theirs: [
        receive("X", 5), reserve("a", &[("X", 2)]), lock("l", "X", 4).with(|lock| lock.free_only = true),
    ] => "InsufficientStock", "X 5/2/0, a 2/0/0/0";
    and_if_it_stands_takes_what_they_let_go: [
        receive("X", 5), reserve("a", &[("X", 2)]), lock("l", "X", "all").with(|lock| lock.free_only = true), release_part("a", 1, 1),
    ] => "ok", "X 5/1/4, a 1/0/1/0";
}
