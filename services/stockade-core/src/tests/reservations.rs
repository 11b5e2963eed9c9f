//! A reservation's life, from authorization to its close.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    commands::*,
    store::Store,
    table::{Step::Wait, stories},
};
use crate::{
    ChangeKind, Grant, Reason, ShortagePolicy,
    rules::{DeleteProduct, Expire},
};

stories! {
    the_last_unit_is_granted: [receive("X", 5), reserve("a", &[("X", 5)])]
        => "ok", "X 5/5/0, a 5/0/0/0";
    lines_for_one_sku_share_its_stock: [receive("X", 5), reserve("a", &[("X", 3), ("X", 3)])]
        => "InsufficientStock", "X 5/0/0";
    one_short_line_refuses_all: [receive("X", 10), reserve("a", &[("X", 2), ("Y", 1)])]
        => "InsufficientStock", "X 10/0/0";
    whole_lines_are_granted_or_left_short: [
        receive("X", 5),
        reserve("a", &[("X", 6), ("X", 4)]).with(|r| r.policy = ShortagePolicy::WholeLines),
    ] => "ok", "X 5/4/0, a 0/0/0/6 4/0/0/0";
    as_available_takes_what_there_is: [receive("X", 5), as_available("a", &[("X", 6), ("Y", 1)])]
        => "ok", "X 5/5/0, a 5/0/0/1 0/0/0/1";
    nothing_granted_is_a_refusal_under_any_policy: [as_available("a", &[("X", 1)])]
        => "InsufficientStock", "";
    a_line_that_names_a_position_is_served_first: [
        receive("X/A", 2), receive("X/B", 2), reserve("a", &[("X", 2), ("X/A", 2)]),
    ] => "ok", "X/A 2/2/0, X/B 2/2/0, a 2/0/0/0 2/0/0/0";
    the_unnamed_location_is_not_any_location: [receive("X/A", 2), reserve("a", &[("X/", 1)])]
        => "InsufficientStock", "X/A 2/0/0";
    the_earliest_expiry_goes_first: [
        receive("X/A", 2), perishable("X/B/late", 2, 900), perishable("X/C/soon", 2, 800),
        reserve("a", &[("X", 3)]),
    ] => "ok", "X/A 2/0/0, X/B/late 2/1/0, X/C/soon 2/2/0, a 3/0/0/0";
    then_the_oldest_receipt: [receive("X/B", 2), receive("X/A", 2), reserve("a", &[("X", 3)])]
        => "ok", "X/A 2/1/0, X/B 2/2/0, a 3/0/0/0";
    then_the_location_in_byte_order: [adjust(&[("X/a", 2), ("X/B", 2)]), reserve("a", &[("X", 1)])]
        => "ok", "X/B 2/1/0, X/a 2/0/0, a 1/0/0/0";
    shelf_life_skips_a_batch_that_expires_too_soon: [
        perishable("X//soon", 2, 50), perishable("X//late", 2, 900),
        reserve("a", &[("X", 1)]).with(|r| r.lines[0].constraints.min_shelf_life = Some(seconds(60))),
    ] => "ok", "X//late 2/1/0, X//soon 2/0/0, a 1/0/0/0";
    an_expired_batch_is_never_granted_even_before_the_sweep: [
        perishable("X//old", 5, 50), receive("X//good", 5), Wait(50), reserve("a", &[("X", 6)]),
    ] => "InsufficientStock", "X//good 5/0/0, X//old 5/0/0";
    safety_stock_keeps_out_new_claims: [
        receive("X", 5), safety_stock("X", 2), as_available("a", &[("X", 5)]),
    ] => "ok", "X 5/3/0, a 3/0/0/2";
    a_stale_item_version_is_refused: [
        receive("X", 5), reserve("a", &[("X", 1)]).with(|r| r.lines[0].expected_version = Some(0)),
    ] => "VersionConflict", "X 5/0/0";
    an_active_id_is_taken: [receive("X", 5), reserve("a", &[("X", 1)]), reserve("a", &[("X", 1)])]
        => "ReservationExists", "X 5/1/0, a 1/0/0/0";
    a_release_that_comes_first_stops_the_authorization: [
        receive("X", 5), release("a").with(|r| r.allow_missing = true), reserve("a", &[("X", 1)]),
    ] => "ReservationClosed", "X 5/0/0, a released";

    a_disabled_product_takes_no_reservation: [
        receive("X", 5), product("X", |p| p.disabled = true), reserve("a", &[("X", 1)]),
    ] => "ProductUnavailable", "X 5/0/0";
    nor_does_a_deleted_one: [
        receive("X", 5), product("X", |_| ()),
        DeleteProduct { sku_id: id("X"), expected_version: Some(1) }, reserve("a", &[("X", 1)]),
    ] => "ProductUnavailable", "X 5/0/0";
    whole_units_refuses_a_fraction: [
        receive("X", 5), product("X", |p| p.whole_units = true), reserve("a", &[("X", "1.5")]),
    ] => "ProductUnavailable", "X 5/0/0";
    whole_units_refuses_an_amendment_down_to_a_fraction: [
        receive("X", 5), product("X", |p| p.whole_units = true), reserve("a", &[("X", 2)]),
        amend("a", &[(1, "X", "1.5")]),
    ] => "ProductUnavailable", "X 5/2/0, a 2/0/0/0";
    a_disabled_product_can_still_be_lowered_and_shipped: [
        receive("X", 5), reserve("a", &[("X", 3)]), product("X", |p| p.disabled = true),
        amend("a", &[(1, "X", 2)]), commit("a"),
    ] => "ok", "X 3/0/0, a committed 0/2/1/0";

    a_part_commit_leaves_the_neighbouring_line: [
        receive("X", 5), receive("Y", 5), reserve("a", &[("X", 2), ("Y", 3)]),
        commit_part("a", &[(1, "X", 2)]),
    ] => "ok", "X 3/0/0, Y 5/3/0, a 0/2/0/0 3/0/0/0";
    a_release_after_a_part_commit_frees_the_rest: [
        receive("X", 20), reserve("a", &[("X", 8)]), commit_part("a", &[(1, "X", 5)]), release("a"),
    ] => "ok", "X 15/0/0, a committed 0/5/3/0";
    commit_lines_cannot_add_up_to_more_than_is_held: [
        receive("X", 9), reserve("a", &[("X", 3)]), commit_part("a", &[(1, "X", 2), (1, "X", 2)]),
    ] => "ExceedsReservation", "X 9/3/0, a 3/0/0/0";
    an_unknown_line_is_named: [receive("X", 9), reserve("a", &[("X", 3)]), release_part("a", 2, 1)]
        => "LineNotFound", "X 9/3/0, a 3/0/0/0";
    a_second_commit_is_refused: [receive("X", 9), reserve("a", &[("X", 3)]), commit("a"), commit("a")]
        => "ReservationClosed", "X 6/0/0, a committed 0/3/0/0";
    all_of_a_short_reservation_cannot_ship: [receive("X", 2), as_available("a", &[("X", 3)]), commit("a")]
        => "ReservationShort", "X 2/2/0, a 2/0/0/1";
    unless_the_remainder_is_released: [
        receive("X", 2), as_available("a", &[("X", 3)]), commit("a").with(|c| c.release_remainder = true),
    ] => "ok", "a committed 0/2/1/0";
    the_allocation_follows_the_picker: [
        receive("X/A", 3), receive("X/B", 3), reserve("a", &[("X", 3)]), commit_part("a", &[(1, "X/B", 2)]),
    ] => "ok", "X/A 3/1/0, X/B 1/0/0, a 1/2/0/0";
    but_not_to_stock_that_another_insists_on: [
        receive("X/A", 3), receive("X/B", 3), reserve("a", &[("X", 3)]), reserve("b", &[("X/B", 2)]),
        commit_part("a", &[(1, "X/B", 2)]),
    ] => "InsufficientStock", "X/A 3/3/0, X/B 3/2/0, a 3/0/0/0, b 2/0/0/0";
    an_expired_batch_is_never_shipped: [
        perishable("X//old", 2, 50), receive("X//good", 5), reserve("a", &[("X", 2)]), Wait(50), commit("a"),
    ] => "ok a", "X//good 3/0/0, X//old 2/0/2, a committed 0/2/0/0";
    a_release_gives_up_what_is_short_first: [
        receive("X", 2), as_available("a", &[("X", 5)]), release_part("a", 1, 4),
    ] => "ok", "X 2/1/0, a 1/0/4/0";
    a_release_cannot_exceed_its_line: [receive("X", 9), reserve("a", &[("X", 3)]), release_part("a", 1, 4)]
        => "ExceedsReservation", "X 9/3/0, a 3/0/0/0";
    a_release_of_a_closed_reservation_frees_nothing: [
        receive("X", 100), reserve("a", &[("X", 5)]), reserve("b", &[("X", 5)]), commit("a"), release("a"),
    ] => "ok", "X 95/5/0, a committed 0/5/0/0, b 5/0/0/0";
    an_unknown_reservation_is_not_found: [release("a")] => "ReservationNotFound", "";
    a_stale_reservation_version_is_refused: [
        receive("X", 9), reserve("a", &[("X", 3)]), confirm("a"),
        commit("a").with(|c| c.target.expected_version = Some(1)),
    ] => "VersionConflict", "X 9/3/0, a 3/0/0/0";

    a_commit_just_before_the_deadline_ships: [receive("X", 5), cart("a", &[("X", 2)]), Wait(98), commit("a")]
        => "ok", "X 3/0/0, a committed 0/2/0/0";
    a_commit_at_the_deadline_performs_the_expiry: [receive("X", 5), cart("a", &[("X", 2)]), Wait(99), commit("a")]
        => "ReservationExpired", "X 5/0/0, a expired 0/0/2/0";
    so_does_a_confirm: [receive("X", 5), cart("a", &[("X", 2)]), Wait(99), confirm("a")]
        => "ReservationExpired", "X 5/0/0, a expired 0/0/2/0";
    so_does_an_extend: [receive("X", 5), cart("a", &[("X", 2)]), Wait(99), extend("a", 100)]
        => "ReservationExpired", "X 5/0/0, a expired 0/0/2/0";
    so_does_an_amend: [receive("X", 5), cart("a", &[("X", 2)]), Wait(99), amend("a", &[(1, "X", 1)])]
        => "ReservationExpired", "X 5/0/0, a expired 0/0/2/0";
    the_sweeper_releases_the_short_part_too: [
        receive("X", 2), as_available("a", &[("X", 3)]).with(|r| r.ttl = Some(seconds(5))), Wait(9),
        Expire { reservation_id: id("a"), most_lines: None },
    ] => "ok", "X 2/0/0, a expired 0/0/3/0";
    the_sweeper_spares_an_extended_hold: [
        receive("X", 5), cart("a", &[("X", 2)]), extend("a", 500), Wait(200), Expire { reservation_id: id("a"), most_lines: None },
    ] => "ok", "X 5/2/0, a 2/0/0/0";
    a_late_extend_gives_a_paid_hold_no_deadline: [
        receive("X", 5), cart("a", &[("X", 2)]), confirm("a"), extend("a", 1), Wait(500), commit("a"),
    ] => "ok", "X 3/0/0, a committed 0/2/0/0";
    the_first_commit_removes_the_deadline: [
        receive("X", 5), cart("a", &[("X", 2)]), commit_part("a", &[(1, "X", 1)]), Wait(500), commit("a"),
    ] => "ok", "X 3/0/0, a committed 0/2/0/0";

    an_amendment_raises_lowers_and_adds: [
        receive("X", 5), receive("Y", 5), reserve("a", &[("X", 2), ("Y", 3)]),
        amend("a", &[(1, "X", 4), (3, "Y", 4), (2, "Y", 1)]),
    ] => "ok", "X 5/4/0, Y 5/5/0, a 4/0/0/0 1/0/2/0 4/0/0/0";
    a_refused_amendment_leaves_the_old_hold: [
        receive("X", 5), receive("Y", 5), reserve("a", &[("X", 2), ("Y", 3)]),
        amend("a", &[(1, "X", 1), (2, "Y", 6)]),
    ] => "InsufficientStock", "X 5/2/0, Y 5/3/0, a 2/0/0/0 3/0/0/0";
    an_amendment_tries_again_for_what_is_short: [
        receive("X", 2), as_available("a", &[("X", 5)]), receive("X", 1), amend("a", &[(1, "X", 5)]),
    ] => "ok", "X 3/3/0, a 3/0/0/2";
    only_an_increase_needs_stock: [
        receive("X", 5), reserve("a", &[("X", 5)]), count(&[("X", 2)]), amend("a", &[(1, "X", 4)]),
    ] => "ok", "X 2/2/0, a 2/0/1/2~2";
    the_target_counts_what_is_committed: [
        receive("X", 5), reserve("a", &[("X", 4)]), commit_part("a", &[(1, "X", 2)]), amend("a", &[(1, "X", 2)]),
    ] => "ok", "X 3/0/0, a committed 0/2/2/0";
    and_cannot_go_below_it: [
        receive("X", 5), reserve("a", &[("X", 4)]), commit_part("a", &[(1, "X", 2)]), amend("a", &[(1, "X", 1)]),
    ] => "ExceedsReservation", "X 3/2/0, a 2/2/0/0";
    a_line_keeps_its_sku: [receive("X", 5), reserve("a", &[("X", 1)]), amend("a", &[(1, "Y", 1)])]
        => "InvalidField(\"lines.sku_id\")", "X 5/1/0, a 1/0/0/0";
    a_line_keeps_a_constraint_that_is_left_out: [
        receive("X/A", 5), receive("X/B", 5), reserve("a", &[("X/B", 1)]), amend("a", &[(1, "X", 3)]),
    ] => "ok", "X/A 5/0/0, X/B 5/3/0, a 3/0/0/0";
    a_new_constraint_moves_the_hold: [
        receive("X/A", 5), receive("X/B", 5), reserve("a", &[("X", 2)]), amend("a", &[(1, "X/B", 2)]),
    ] => "ok", "X/A 5/0/0, X/B 5/2/0, a 2/0/0/0";
    amendments_cannot_take_a_line_past_the_largest_quantity: [
        receive("X", LARGEST), reserve("a", &[("X", LARGEST)]), amend("a", &[(1, "X", 1)]),
        amend("a", &[(1, "X", 2)]),
    ] => "LimitExceeded", "X 99999999999999.9999/1/0, a 1/0/99999999999998.9999/0";
}

#[test]
fn a_refusal_gives_every_short_line_its_figures() {
    let mut store = Store::default();
    store.run(receive("X", 5));
    let refusal = store.run(reserve("a", &[("X", 3), ("Y", 1), ("X", 3)])).result.unwrap_err();
    let expected = [
        "line 2 is short of SKU Y: requested 1, available 0, version 0",
        "line 3 is short of SKU X: requested 3, available 2, version 1 (3 reserved)",
    ];
    assert_eq!(refusal.causes, expected);
}

#[test]
fn a_step_that_moves_nothing_is_still_a_change_on_each_item() {
    let mut store = Store::default();
    store.run(adjust(&[("X", 5), ("Y", 5)]));
    store.run(cart("a", &[("X", 1), ("Y", 1)]));
    let changes = store.run(confirm("a")).effects.changes;
    let seen =
        changes.iter().map(|c| (c.key.sku_id.as_str(), c.detail.kind, c.detail.movements.len()));
    assert!(seen.eq([("X", ChangeKind::Confirm, 0), ("Y", ChangeKind::Confirm, 0)]));
}

#[test]
fn a_reservation_outside_the_callers_warehouses_is_not_touched() {
    let mut store = Store::default();
    store.run(receive("X", 5));
    store.run(reserve("a", &[("X", 1)]));
    let mut request = store.request(release("a"));
    request.0.origin.warehouses = Grant::Only(Arc::new(BTreeSet::from([id("west")])));
    assert_eq!(store.run_request(&request).result.unwrap_err().reason, Reason::PermissionDenied);
}
