//! Who gives way when stock vanishes, and how little is read to find out.

use super::{commands::*, store::Store, table::stories};

stories! {
    the_newest_goes_short: [
        receive("X", 10), reserve("b", &[("X", 4)]), reserve("a", &[("X", 4)]), count(&[("X", 5)]),
    ] => "ok a", "X 5/5/0, a 1/0/0/3, b 4/0/0/0";
    but_first_one_with_a_deadline: [
        receive("X", 8), cart("a", &[("X", 4)]), reserve("b", &[("X", 4)]), count(&[("X", 5)]),
    ] => "ok a", "X 5/5/0, a 1/0/0/3, b 4/0/0/0";
    a_holder_moves_to_other_stock_even_safety_stock: [
        receive("X/A", 4), receive("X/B", 4), reserve("a", &[("X", 4)]), safety_stock("X", 4), count(&[("X/A", 1)]),
    ] => "ok a", "X/A 1/1/0, X/B 4/3/0, a 4/0/0/0";
    only_within_its_constraints: [
        receive("X/A/b", 4), receive("X/B/b", 1), receive("X/B/c", 9), reserve("a", &[("X/*/b", 4)]),
        count(&[("X/A/b", 0)]),
    ] => "ok a", "X/B/b 1/1/0, X/B/c 9/0/0, a 1/0/0/3";
    the_oldest_chooses_first: [
        receive("X/A", 4), receive("X/B", 3), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]),
        count(&[("X/A", 0)]),
    ] => "ok a b", "X/B 3/3/0, a 2/0/0/0, b 1/0/0/1";
    a_holder_that_can_move_makes_way_for_one_that_cannot: [
        receive("X/A", 4), receive("X/B", 4), reserve("a", &[("X", 2)]), reserve("b", &[("X/A", 2)]),
        count(&[("X/A", 2)]),
    ] => "ok a", "X/A 2/2/0, X/B 4/2/0, a 2/0/0/0, b 2/0/0/0";
    other_lines_are_left_alone: [
        receive("X", 2), receive("Y", 2), reserve("a", &[("X", 2), ("Y", 2)]), adjust(&[("X", -2)]),
    ] => "ok a", "Y 2/2/0, a 0/0/0/2 2/0/0/0";

    a_short_pick_locks_the_position_and_reallocates_everyone: [
        receive("X/A", 5), receive("X/B", 3), reserve("a", &[("X", 2)]), reserve("b", &[("X", 2)]),
        short_pick("a", "X/A"),
    ] => "ok a b", "X/A 5/0/5, X/B 3/3/0, a 2/0/0/0, b 1/0/0/1";
    a_count_closes_its_lock: [
        receive("X/A", 5), reserve("a", &[("X", 2)]), short_pick("a", "X/A"), count(&[("X/A", 1)]),
    ] => "ok", "X/A 1/0/0, a 0/0/0/2";
    what_the_count_finds_goes_to_a_recall: [
        receive("X/A", 5), reserve("a", &[("X", 2)]), short_pick("a", "X/A"), lock("l", "X", "all"),
        count(&[("X/A", 1)]),
    ] => "ok", "X/A 1/0/1, a 0/0/0/2";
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
