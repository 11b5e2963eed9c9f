//! Who gives way when stock vanishes, and how little is read to find out.

use std::time::Duration;

use super::{
    commands::*,
    store::{Store, items, reservations},
    table::stories,
};
use crate::{ChangeKind, Place, Reason, Totals, rules::Authorize};

stories! {
    the_newest_goes_short: [
        receive("X", 10), reserve("b", &[("X", 4)]), reserve("a", &[("X", 4)]), count(&[("X", 5)]),
    ] => "ok a", "X 5/5/0, a 1/0/0/3~3, b 4/0/0/0";
    but_first_one_with_a_deadline: [
        receive("X", 8), cart("a", &[("X", 4)]), reserve("b", &[("X", 4)]), count(&[("X", 5)]),
    ] => "ok a", "X 5/5/0, a 1/0/0/3~3, b 4/0/0/0";
    a_holder_moves_to_other_stock_even_safety_stock: [
        receive("X/A", 4), receive("X/B", 4), reserve("a", &[("X", 4)]), safety_stock("X", 4), count(&[("X/A", 1)]),
    ] => "ok a", "X/A 1/1/0, X/B 4/3/0, a 4/0/0/0";
    only_within_its_constraints: [
        receive("X/A/b", 4), receive("X/B/b", 1), receive("X/B/c", 9), reserve("a", &[("X/*/b", 4)]),
        count(&[("X/A/b", 0)]),
    ] => "ok a", "X/B/b 1/1/0, X/B/c 9/0/0, a 1/0/0/3~3";
    the_oldest_chooses_first: [
        receive("X/A", 4), receive("X/B", 3), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]),
        count(&[("X/A", 0)]),
    ] => "ok a b", "X/B 3/3/0, a 2/0/0/0, b 1/0/0/1~1";
    a_holder_that_can_move_makes_way_for_one_that_cannot: [
        receive("X/A", 4), receive("X/B", 4), reserve("a", &[("X", 2)]), reserve("b", &[("X/A", 2)]),
        count(&[("X/A", 2)]),
    ] => "ok a", "X/A 2/2/0, X/B 4/2/0, a 2/0/0/0, b 2/0/0/0";
    other_lines_are_left_alone: [
        receive("X", 2), receive("Y", 2), reserve("a", &[("X", 2), ("Y", 2)]), adjust(&[("X", -2)]),
    ] => "ok a", "Y 2/2/0, a 0/0/0/2~2 2/0/0/0";

    a_short_pick_locks_the_position_and_reallocates_everyone: [
        receive("X/A", 5), receive("X/B", 3), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]),
        short_pick("a", "X/A"),
    ] => "ok a b", "X/A 5/0/5, X/B 3/3/0, a 2/0/0/0, b 1/0/0/1~1";
    a_count_closes_its_lock: [
        receive("X/A", 5), reserve("a", &[("X", 2)]), short_pick("a", "X/A"), count(&[("X/A", 1)]),
    ] => "ok", "X/A 1/1/0, a 1/0/0/1~1";
    what_the_count_finds_goes_to_a_recall: [
        receive("X/A", 5), reserve("a", &[("X", 2)]), short_pick("a", "X/A"), lock("l", "X", "all"),
        count(&[("X/A", 1)]),
    ] => "ok", "X/A 1/0/1, a 0/0/0/2~2";
    a_short_pick_needs_a_claim_there: [
        receive("X/A", 5), receive("X/B", 5), reserve("a", &[("X", 2)]), short_pick("a", "X/B"),
    ] => "ExceedsReservation", "X/A 5/2/0, X/B 5/0/0, a 2/0/0/0";
}

/// `holders` reservations of 1 at each of `bins` full bins, named in the order of their making.
fn crowd(bins: u32, holders: u32) -> Store {
    let mut store = Store::default();
    let mut group = Vec::new();
    for bin in 0..bins {
        let position = format!("X/{bin}");
        group.push(store.request(receive(&position, holders)));
        for holder in 0..holders {
            group.push(store.request(reserve(&format!("{bin}-{holder}"), &[(&position, 1)])));
        }
    }
    assert!(store.run_group(&group).iter().all(|decision| decision.result.is_ok()));
    store
}

#[test]
fn a_loss_reads_few_of_thousands_of_holders() {
    let mut store = crowd(1, 5000);
    let affected = store.run(adjust(&[("X/0", -2)])).result.unwrap().affected;
    assert_eq!(affected, [id("0-4998"), id("0-4999")].into());
    assert!(store.reads.reservations <= 16, "{:?}", store.reads);

    assert_eq!(store.run(adjust(&[("X/0", -100)])).result.unwrap().affected.len(), 100);
    assert!(store.reads.reservations <= 128, "{:?}", store.reads);

    // With stock elsewhere, neighbours are asked to make way, though none of these can.
    store.run(receive("X/elsewhere", 5));
    assert_eq!(store.run(adjust(&[("X/0", -10)])).result.unwrap().affected.len(), 10);
    assert!(store.reads.reservations <= 1024, "{:?}", store.reads);
}

#[test]
fn a_recall_reads_the_holders_of_all_positions_together() {
    let mut store = crowd(40, 20);
    assert_eq!(store.run(lock("recall", "X", "all")).result.unwrap().affected.len(), 800);
    assert!(store.reads.round_trips <= 5, "{:?}", store.reads);
}

#[test]
fn a_group_evicts_by_its_own_changes_rather_than_the_stored_order() {
    let mut store = crowd(1, 40);
    store.run(receive("X/0", 2));
    store.run(cart("paid", &[("X", 1)]));
    let group = [
        store.request(confirm("paid")),
        store.request(cart("new", &[("X", 1)])),
        store.request(release("0-39")),
        store.request(adjust(&[("X/0", -4)])),
    ];
    let affected = store.run_group(&group).remove(3).result.unwrap().affected;
    assert_eq!(affected, [id("new"), id("paid"), id("0-38")].into());
}

#[test]
fn an_old_holder_that_the_group_changed_is_not_evicted_before_the_next_page() {
    let mut store = crowd(1, 40);
    let group = [store.request(confirm("0-0")), store.request(adjust(&[("X/0", -20)]))];
    let affected = store.run_group(&group).remove(1).result.unwrap().affected;
    assert_eq!(affected, (20..40).map(|holder| id(&format!("0-{holder}"))).collect());
}

impl Store {
    fn totals(&self) -> Totals {
        items(&self.records).next().unwrap().1.totals()
    }

    /// Sweeps until no holder is displaced, and says how often.
    fn sweep_up(&mut self) -> usize {
        let mut steps = 0;
        while self.totals().displaced.is_positive() {
            let changes = self.run(sweep("X")).effects.changes;
            assert_eq!(changes[0].detail.kind, ChangeKind::Evict);
            // The largest page of one position, and a large one of each of the other two.
            assert!(self.reads.reservations <= 2048 + 2 * 1024, "{:?}", self.reads);
            steps += 1;
        }
        steps
    }

    fn holding(&self) -> Vec<&str> {
        let holding =
            reservations(&self.records).filter(|(_, r)| r.lines[0].reserved().is_positive());
        holding.map(|(key, _)| key.id.as_str()).collect()
    }
}

/// 1,000 firm orders and 1,000 newer carts in each of three bins of batch `bad`, which is recalled.
fn recalled_under_thousands(elsewhere: u32) -> Store {
    let (mut store, mut group) = (Store::default(), Vec::new());
    for bin in 0..3 {
        group.push(store.request(receive(&format!("X/{bin}/bad"), 2000)));
        for number in 0..1000 {
            group.push(store.request(reserve(&format!("firm-{bin}-{number}"), &[("X", 1)])));
            let ttl = Some(Duration::from_hours(24));
            let cart = Authorize { ttl, ..cart(&format!("cart-{bin}-{number}"), &[("X", 1)]) };
            group.push(store.request(cart));
        }
    }
    group.push(store.request(receive("X/other/good", elsewhere)));
    assert!(store.run_group(&group).iter().all(|decision| decision.result.is_ok()));
    store.run(lock("recall", "X/*/bad", "all")).result.unwrap();
    assert!(store.reads.reservations <= 3072, "{:?}", store.reads);
    store
}

#[test]
fn a_large_recall_stops_sales_at_once_and_leaves_other_stock_to_the_firm_orders() {
    let mut store = recalled_under_thousands(3000);
    let totals = store.totals();
    assert_eq!((totals.counts.locked, totals.available()), (amount(6000), amount(0)));
    assert!(totals.displaced >= amount(3000), "{totals:?}");
    let newcomer = store.run(reserve("new", &[("X", 1)]));
    assert_eq!(newcomer.result.unwrap_err().reason, Reason::InsufficientStock);
    assert_eq!(store.reads.reservations, 1, "an order does none of the sweeper's work");

    assert!(store.sweep_up() > 1);
    let holding = store.holding();
    assert_eq!(holding.len(), 3000);
    assert!(holding.iter().all(|id| id.starts_with("firm")));
}

#[test]
fn an_order_that_eviction_has_not_reached_ships_nothing_recalled() {
    let mut store = recalled_under_thousands(1);
    let (_, shipped) = store.run(commit("firm-0-0")).result.unwrap().subject.unwrap();
    let from = &shipped.reservation().unwrap().lines[0].committed_from;
    assert_eq!(from[0].place, Place::new(id("other"), id("good")));
    let next = store.run(commit("firm-0-1"));
    assert_eq!(next.result.unwrap_err().reason, Reason::ReservationShort);
}

#[test]
fn a_recall_that_is_lifted_gives_the_holders_not_yet_reached_their_stock_back() {
    let mut store = recalled_under_thousands(1);
    let displaced = store.totals().displaced;
    store.run(unlock("recall", "all")).result.unwrap();
    let totals = store.totals();
    assert_eq!((totals.displaced, totals.counts.reserved), (amount(0), displaced));
}
