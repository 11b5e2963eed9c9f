//! Corrections and recalls of a batch, and the transfers that carry one.

use super::{
    commands::*,
    store::{Store, items, reservations},
    table::{Step::Wait, stories},
};
use crate::{Time, rules::Authorize};

fn keeping(reservation: &str, shelf_life: u64) -> Authorize {
    reserve(reservation, &[("X", 1)])
        .with(|r| r.lines[0].constraints.min_shelf_life = Some(seconds(shelf_life)))
}

stories! {
    goods_that_are_good_again_return_to_sale: [perishable("X/A/b", 2, 1), update_batch("b", Some(500))] => "ok", "X/A/b 2/0/0";
    unless_they_are_recalled: [perishable("X/A/b", 2, 1), recall("r", "b"), update_batch("b", None)] => "ok", "X/A/b 2/0/2";
    an_added_expiry_takes_effect: [receive("X/A/b", 2), update_batch("b", Some(50)), Wait(50), sweep("X")] => "ok", "X/A/b 2/0/2";
    a_line_whose_shelf_life_no_longer_holds_moves: [
        perishable("X/A/b", 2, 900), perishable("X/B/c", 1, 999), keeping("a", 500), keeping("b", 10), update_batch("b", Some(100)),
    ] => "ok a", "X/A/b 2/1/0, X/B/c 1/1/0, a 1/0/0/0, b 1/0/0/0";
    a_correction_reaches_goods_in_transit: [
        perishable("X/A/b", 2, 20), dispatch("t", "X/A/b", 2), update_batch("b", Some(900)), Wait(50), deliver("t", "X/D/b", 2),
    ] => "ok", "west:X/D/b 2/0/0";
    and_later_receipts: [perishable("X/A/b", 1, 20), update_batch("b", Some(900)), perishable("X/A/b", 1, 20)]
        => "BatchExpiryConflict", "X/A/b 1/0/0";
    an_unknown_batch_cannot_be_corrected: [receive("X/A/b", 1), update_batch("B", None)] => "BatchNotFound", "X/A/b 1/0/0";

    a_recall_reaches_goods_in_transit: [
        receive("X/A/b", 3), dispatch("t", "X/A/b", 2), recall("r", "b"), deliver("t", "X/D/b", 1), cancel("t"),
    ] => "ok", "X/A/b 2/0/2, west:X/D/b 1/0/1";
    and_a_warehouse_that_never_had_the_batch: [
        recall("r", "b").with(|r| r.allow_missing = true), receive("X/A/b", 1), receive("X/A/c", 1),
    ] => "ok", "X/A/b 1/0/1, X/A/c 1/0/0";
    it_is_lifted_everywhere: [
        receive("X/A/b", 3), recall("r", "b"), dispatch("t", "X/A/b", 2).with(|d| d.lines[0].lock_id = Some(id("r"))),
        deliver("t", "X/D/b", 1), lift("r"), deliver("t", "X/D/b", 1),
    ] => "ok", "X/A/b 1/0/0, west:X/D/b 2/0/0";
    but_not_by_one_warehouse: [receive("X/A/b", 1), recall("r", "b"), unlock("r", "all")]
        => "InvalidField(\"lock_id\")", "X/A/b 1/0/1";
    which_may_destroy_its_goods_while_the_recall_stands: [
        receive("X/A/b", 5), recall("r", "b"), unlock("r", "all").with(|u| u.write_off = true), receive("X/A/b", 1),
    ] => "ok", "X/A/b 1/0/1";

    an_unlock_releases_what_it_names: [
        receive("X/A/p", 5), receive("X/A/q", 5), lock("l", "X", 10), unlock("l", 5).with(|u| u.scope = scope("X/*/q").1),
    ] => "ok", "X/A/p 5/0/5, X/A/q 5/0/0";
    locked_goods_arrive_locked: [
        quarantine("X/A", 2, "l"), dispatch("t", "X/A", 2).with(|d| d.lines[0].lock_id = Some(id("l"))), deliver("t", "X/D", 1), cancel("t"),
    ] => "ok", "X/A 1/0/1, west:X/D 1/0/1";
    goods_keep_their_receipt_time: [
        receive("X/B", 1), receive("X/A", 1), dispatch("t", "X/B", 1), cancel("t"), reserve("a", &[("X", 1)]),
    ] => "ok", "X/A 1/0/0, X/B 1/1/0, a 1/0/0/0";
    a_transfer_needs_a_known_destination_once_there_are_records: [
        receive("X", 1), dispatch("s", "X", 1), cancel("s"), layout(&[]), dispatch("t", "X", 1),
    ] => "WarehouseNotFound", "X 1/0/0";
}

#[test]
fn a_correction_reaches_any_number_of_holders_in_steps() {
    let mut store = Store::default();
    store.run(perishable("X/A/b", 100, 9000));
    for n in 0..100 {
        store.run(keeping(&format!("r{n}"), if n % 2 == 0 { 5000 } else { 10 }));
    }
    store.eviction_bytes = Some(0);
    store.run(update_batch("b", Some(2000)));
    let refusal = store.run(commit("r2")).result.unwrap_err();
    assert_eq!(refusal.reason, crate::Reason::ReservationShort, "it has not been reached yet");

    let mut steps = 0;
    while items(&store.records).any(|(_, item)| item.due_time() == Some(Time(0))) {
        store.run(sweep("X"));
        steps += 1;
    }
    assert!((3..10).contains(&steps), "{steps} steps");
    let held = reservations(&store.records).flat_map(|(_, found)| &found.lines[0].allocations);
    let expiries: Vec<_> = held.map(|held| held.expire_time).collect();
    assert_eq!(expiries, [Some(Time(0) + seconds(2000)); 50]);
}
