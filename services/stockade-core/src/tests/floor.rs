//! The warehouse floor: receipts, corrections, counts, moves, locks and transfers.

use super::{
    commands::*,
    store::Store,
    table::{Step::Wait, stories},
};
use crate::{
    Reason, limits,
    rules::{Claim, Receive},
};

stories! {
    a_receipt_inherits_its_batchs_expiry_even_after_it_sold_out: [
        perishable("X/A/b", 1, 50), adjust(&[("X/A/b", -1)]), Wait(50), receive("X/B/b", 2),
    ] => "ok", "X/B/b 2/0/2";
    a_different_expiry_is_refused: [perishable("X/A/b", 1, 50), perishable("X/B/b", 1, 60)]
        => "BatchExpiryConflict", "X/A/b 1/0/0";
    so_is_one_for_a_batch_that_is_in_stock_without: [receive("X/A/b", 1), perishable("X/B/b", 1, 60)]
        => "BatchExpiryConflict", "X/A/b 1/0/0";
    the_unnamed_batch_has_an_expiry_only_while_it_has_stock: [
        perishable("X", 1, 50), adjust(&[("X", -1)]), Wait(50), receive("X", 2),
    ] => "ok", "X 2/0/0";
    one_count_cannot_shed_an_expiry: [
        perishable("X/A", 5, 50), Wait(50), count(&[("X/A", 0), ("X/B", 5)]),
    ] => "ok", "X/B 5/0/5";
    a_total_past_the_largest_is_refused: [receive("X/A", LARGEST), receive("X/B", "0.0001")]
        => "LimitExceeded", "X/A 99999999999999.9999/0/0";
    even_if_later_lines_take_it_back: [
        adjust(&[[("X", LARGEST); 10].as_slice(), &[("X", "-99999999999999.9999"); 9]].concat()),
    ] => "LimitExceeded", "";
    more_than_is_on_hand_cannot_be_written_off: [receive("X", 5), adjust(&[("X", -6)])]
        => "InsufficientStock", "X 5/0/0";

    a_stale_count_is_refused: [
        receive("X", 10), adjust(&[("X", -2)]),
        count(&[("X", 9)]).with(|c| c.lines[0].expected_on_hand = Some(amount(10))),
    ] => "CountConflict", "X 8/0/0";
    reservations_alone_cause_no_conflict: [
        receive("X", 10), reserve("a", &[("X", 4)]),
        count(&[("X", 8)]).with(|c| c.lines[0].expected_on_hand = Some(amount(10))),
    ] => "ok", "X 8/4/0, a 4/0/0/0";
    a_loss_comes_from_reserved_before_locked: [
        receive("X", 10), reserve("a", &[("X", 4)]), lock("l", "X", 3), count(&[("X", 4)]),
    ] => "ok a", "X 4/1/3, a 1/0/0/3~3";
    and_from_locked_last: [
        receive("X", 10), reserve("a", &[("X", 4)]), lock("l", "X", 3), count(&[("X", 2)]),
    ] => "ok a", "X 2/0/2, a 0/0/0/4~4";

    a_move_keeps_the_receipt_time: [
        receive("X/A", 2), receive("X/B", 2), carry(&Claim::Free, &[("X/A", "C", 2)]), reserve("a", &[("X", 1)]),
    ] => "ok", "X/B 2/0/0, X/C 2/1/0, a 1/0/0/0";
    a_free_move_cannot_take_reserved_stock: [
        receive("X/A", 3), reserve("a", &[("X", 2)]), carry(&Claim::Free, &[("X/A", "B", 2)]),
    ] => "InsufficientStock", "X/A 3/2/0, a 2/0/0/0";
    a_pick_carries_its_claim: [receive("X/A", 3), reserve("a", &[("X/A", 2)]), pick("a", &[("X/A", "bench", 2)])]
        => "ok", "X/A 1/0/0, X/bench 2/2/0, a 2/0/0/0";
    a_pick_cannot_exceed_its_claim: [receive("X/A", 3), reserve("a", &[("X", 2)]), pick("a", &[("X/A", "bench", 3)])]
        => "ExceedsReservation", "X/A 3/2/0, a 2/0/0/0";
    an_expired_batch_cannot_be_picked_even_before_the_sweep: [
        perishable("X/A/b", 3, 50), reserve("a", &[("X", 2)]), Wait(50), pick("a", &[("X/A/b", "bench", 2)]),
    ] => "ExceedsReservation", "X/A/b 3/2/0, a 2/0/0/0";
    a_locks_stock_moves_with_it: [
        receive("X/A", 3), lock("l", "X", 2), carry(&Claim::Lock(id("l")), &[("X/A", "cage", 2)]),
    ] => "ok", "X/A 1/0/0, X/cage 2/0/2";
    a_pick_into_a_locked_location_is_captured: [
        receive("X/A", 2), reserve("a", &[("X", 2)]), lock("l", "X/cage", "all"), pick("a", &[("X/A", "cage", 2)]),
    ] => "ok a", "X/cage 2/0/2, a 0/0/0/2~2";
    and_a_later_line_cannot_carry_it_out: [
        receive("X/A", 2), reserve("a", &[("X", 2)]), lock("l", "X/cage", "all"),
        pick("a", &[("X/A", "cage", 2), ("X/cage", "B", 2)]),
    ] => "ExceedsReservation", "X/A 2/2/0, a 2/0/0/0";

    a_lock_takes_free_stock_first: [
        receive("X/A", 3), receive("X/B", 3), reserve("a", &[("X", 3)]), lock("l", "X", 4),
    ] => "ok a", "X/A 3/2/1, X/B 3/0/3, a 2/0/0/1~1";
    a_lock_cannot_take_what_another_holds: [receive("X", 3), lock("l", "X", 2), lock("m", "X", 2)]
        => "InsufficientStock", "X 3/0/2";
    a_lock_takes_no_expired_stock_even_before_the_sweep: [
        perishable("X//old", 2, 50), receive("X//good", 2), Wait(50), lock("l", "X", 1),
    ] => "ok", "X//good 2/0/1, X//old 2/0/2";
    a_lock_id_in_force_is_taken: [receive("X", 3), lock("l", "X", 1), lock("l", "Y", "all")]
        => "LockExists", "X 3/0/1";
    a_spent_lock_id_is_free_again: [receive("X", 3), lock("l", "X", 1), unlock("l", 1), lock("l", "X", 2)]
        => "ok", "X 3/0/2";
    lifting_one_lock_lifts_no_other: [receive("X", 5), lock("l", "X", 2), lock("m", "X", 1), unlock("l", "all")]
        => "ok", "X 5/0/1";
    a_lock_cannot_give_more_than_it_holds: [receive("X", 5), lock("l", "X", 2), unlock("l", 3)]
        => "ExceedsLock", "X 5/0/2";
    a_write_off_destroys_the_goods: [receive("X", 5), lock("l", "X", 2), unlock("l", 1).with(|u| u.write_off = true)]
        => "ok", "X 4/0/1";
    part_of_a_lock_on_several_skus_needs_the_sku: [quarantine("X", 2, "l"), quarantine("Y", 2, "l"), unlock("l", 1)]
        => "InvalidField(\"sku_id\")", "X 2/0/2, Y 2/0/2";
    all_of_it_does_not: [quarantine("X", 2, "l"), quarantine("Y", 2, "l"), unlock("l", "all")]
        => "ok", "X 2/0/0, Y 2/0/0";
    a_recall_cannot_leak: [
        receive("X/A/b", 10), lock("damage", "X", 3), lock("recall", "X/*/b", "all"), unlock("damage", "all"),
        quarantine("X/B/b", 2, "return"), unlock("return", "all"), count(&[("X/C/b", 1)]), receive("X/A/c", 1),
    ] => "ok", "X/A/b 10/0/10, X/A/c 1/0/0, X/B/b 2/0/2, X/C/b 1/0/1";
    a_recall_may_come_before_the_goods: [lock("recall", "X/*/b", "all"), receive("X/A/b", 2)]
        => "ok", "X/A/b 2/0/2";
    a_second_recall_takes_over_from_the_first: [
        receive("X", 2), lock("l", "X", "all"), lock("m", "X", "all"), unlock("l", "all"),
    ] => "ok", "X 2/0/2";
    the_sweep_locks_an_expired_batch_and_moves_its_holders: [
        perishable("X//old", 5, 50), receive("X//good", 1), reserve("a", &[("X", 2)]), Wait(50), sweep("X"),
    ] => "ok a", "X//good 1/1/0, X//old 5/0/5, a 1/0/0/1~1";
    an_expired_batch_can_be_written_off: [
        perishable("X//old", 5, 50), Wait(50), sweep("X"), adjust(&[("X//old", -5)]),
    ] => "ok", "";

    a_transfer_travels_through_in_transit: [receive("X/A", 5), dispatch("t", "X/A", 3), deliver("t", "X/B", 1)]
        => "ok", "X/A 2/0/0, west:X/B 1/0/0, west:X awaits 2";
    it_keeps_its_batchs_expiry: [
        perishable("X/A/b", 3, 50), dispatch("t", "X/A/b", 3), Wait(50), deliver("t", "X/B/b", 3),
    ] => "ok", "west:X/B/b 3/0/3";
    only_free_stock_travels: [receive("X", 5), reserve("a", &[("X", 3)]), dispatch("t", "X", 3)]
        => "InsufficientStock", "X 5/3/0, a 3/0/0/0";
    no_more_arrives_than_was_sent: [receive("X", 5), dispatch("t", "X", 3), deliver("t", "X", 4)]
        => "ExceedsTransfer", "X 2/0/0, west:X awaits 3";
    nor_another_batch: [receive("X", 5), dispatch("t", "X", 3), deliver("t", "X//b", 1)]
        => "LineNotFound", "X 2/0/0, west:X awaits 3";
    nor_at_another_warehouse: [
        receive("X", 5), dispatch("t", "X", 3), deliver("t", "X", 1).with(|d| d.warehouse_id = east()),
    ] => "TransferNotFound", "X 2/0/0, west:X awaits 3";
    closing_writes_off_the_rest: [
        receive("X", 5), dispatch("t", "X", 3), deliver("t", "X", 1).with(|d| d.close = true), deliver("t", "X", 1),
    ] => "TransferClosed", "X 2/0/0, west:X 1/0/0";
    a_transfer_id_is_used_once: [receive("X", 5), dispatch("t", "X", 1), deliver("t", "X", 1), dispatch("t", "X", 1)]
        => "TransferExists", "X 4/0/0, west:X 1/0/0";
    a_batch_that_the_destination_would_refuse_does_not_leave: [
        perishable("X//b", 1, 50), perishable("X//b", 1, 60).with(|r| r.warehouse_id = id("west")),
        dispatch("t", "X//b", 1),
    ] => "BatchExpiryConflict", "X//b 1/0/0, west:X//b 1/0/0";
}

/// Receives one unit for each of `numbers`, as the SKU and under the lock that `names` gives it.
fn returns(numbers: std::ops::Range<usize>, names: fn(usize) -> (String, String)) -> Receive {
    let lines = numbers.map(names).flat_map(|(sku, lock)| quarantine(&sku, 1, &lock).lines);
    Receive { warehouse_id: east(), inbound_id: None, lines: lines.collect() }
}

#[test]
fn a_lock_holds_a_bounded_number_of_skus() {
    let mut store = Store::default();
    store.run(returns(0..limits::LINES, |n| (format!("S{n}"), "l".into()))).result.unwrap();
    let refusal = store.run(quarantine("X", 1, "l")).result.unwrap_err();
    assert_eq!(refusal.causes, ["lock l would hold more than 5000 SKUs"]);
}

#[test]
fn an_item_full_of_locks_takes_only_that_of_an_expired_batch() {
    let mut store = Store::default();
    store.run(returns(0..limits::LOCKS, |n| ("X".into(), format!("l{n}")))).result.unwrap();
    let expired = perishable("X//old", 1, 0);
    let with_a_lock = expired.clone().with(|r| r.lines.extend(quarantine("X", 1, "more").lines));
    assert_eq!(store.run(with_a_lock).result.unwrap_err().reason, Reason::LimitExceeded);
    store.run(expired).result.unwrap();
}
