//! `DisplayAvailability`: what it adds up, and how fresh that is.

use std::time::{Duration, SystemTime};

use super::*;
use crate::sync::probe::{short_window, stall_relay, steady, time};

async fn steady_pair() -> (Stack, Replica, Replica) {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    (stack, a, b)
}

/// As `available/promisable`, and then the same for each warehouse.
fn describe(result: &Availability) -> String {
    let shares = result
        .warehouses
        .iter()
        .map(|w| format!(", {} {}/{}", w.warehouse_id, w.available, w.promisable));
    shares.fold(format!("{}/{}", result.available, result.promisable), |text, share| text + &share)
}

/// The first result, and the answer's freshness.
async fn ask(client: &Client, request: DisplayAvailabilityRequest) -> (String, Freshness) {
    let reply = client.send(request).await.unwrap();
    (describe(&reply.results[0]), reply.freshness.unwrap())
}

async fn shown(client: &Client) -> String {
    ask(client, availability(&["X"])).await.0
}

fn no_older_than(age: Duration) -> DisplayAvailabilityRequest {
    availability(&["X"]).with(|r| r.max_staleness = lasting(age))
}

fn only(warehouses: &[&str]) -> DisplayAvailabilityRequest {
    availability(&["X"]).with(|r| r.warehouse_ids = among(warehouses).unwrap().warehouse_ids)
}

#[tokio::test]
async fn it_adds_up_the_warehouses_in_the_order_of_the_request() {
    let (stack, a, b) = steady_pair().await;
    let (soon, later) = (from_now(DAY), from_now(5 * DAY));
    a.send(stock_in(WEST, &[("X", 2), ("Y", 1)])).await.unwrap();
    a.send(stock_in(WAREHOUSE, &[("X", 9)])).await.unwrap();
    a.send(stock_in(WAREHOUSE, &[("X", 99)]).with(|r| r.owner_id = "globex".into())).await.unwrap();
    a.send(reserve("o", &[("X", 3)])).await.unwrap();
    a.send(put_inbound("due", &[("X", 10)], later)).await.unwrap();
    a.send(put_inbound("overdue", &[("X", 20), ("Y", 4)], from_now(-DAY))).await.unwrap();
    a.send(
        dispatch("van", "X", 1)
            .with(|r| (r.to_warehouse_id, r.expect_time) = (NORTH.into(), Some(soon))),
    )
    .await
    .unwrap();

    let results = b.send(availability(&["Y", "unknown", "X", "Y"])).await.unwrap().results;
    let summary: Vec<_> =
        results.iter().map(|r| (&*r.sku_id, describe(r), r.next_supply_time)).collect();
    let y = ("Y", "1/5, east 0/4, west 1/1".to_owned(), None);
    let x = ("X", "7/38, east 5/35, north 0/1, west 2/2".into(), Some(soon));
    assert_eq!(summary, [y.clone(), ("unknown", "0/0".into(), None), x, y]);
    let shares: Vec<_> =
        results[2].warehouses.iter().map(|w| (w.next_supply_time, w.version)).collect();
    assert_eq!(shares, [(Some(later), 5), (Some(soon), 1), (None, 1)]);

    assert_eq!(ask(&b, only(&[WEST, "unknown", WAREHOUSE])).await.0, "7/37, west 2/2, east 5/35");
    assert_eq!(ask(&a, availability(&["X"]).with(|r| r.per_warehouse = false)).await.0, "7/38");
    stack.finish().await;
}

#[tokio::test]
async fn a_warehouses_first_unit_is_in_every_answer_that_is_dated_after_it() {
    let (stack, a, b) = steady_pair().await;
    let (nothing, freshness) = ask(&b, availability(&["X"])).await;
    assert_eq!((&*nothing, freshness.source()), ("0/0", Source::Primary));

    for n in 1..=5 {
        caught_up(&stack).await;
        shown(&b).await;
        let (before, freshness) = ask(&b, availability(&["X"])).await;
        assert_eq!(
            (freshness.source(), &*freshness.served_by, freshness.stale),
            (Source::Local, b.name(), false)
        );

        a.send(stock_in(&format!("w{n}"), &[("X", 1)])).await.unwrap();
        let written = SystemTime::now();
        let dated_after = async || {
            Some(ask(&b, availability(&["X"])).await)
                .filter(|(_, freshness)| time(freshness.as_of_time) >= written)
        };
        let (after, _) =
            eventually_some("the answer is dated after the receipt", dated_after).await;
        assert_eq!(after, format!("{n}/{n}{}, w{n} 1/1", &before[3..]));
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_write_shows_at_once_where_it_was_taken_and_elsewhere_on_request() {
    let (stack, a, b) = steady_pair().await;
    a.send(receive("X", 5)).await.unwrap();
    caught_up(&stack).await;
    assert_eq!([shown(&a).await, shown(&b).await], ["5/5, east 5/5"; 2]);

    let stalled = stall_relay(stack.postgres()).await;
    a.send(reserve("o", &[("X", 1)])).await.unwrap();
    let written = SystemTime::now();
    assert_eq!(shown(&a).await, "4/4, east 4/4");
    a.send(stock_in(WEST, &[("X", 2)])).await.unwrap();
    assert_eq!(shown(&a).await, "6/6, east 4/4, west 2/2");

    // An answer is as old as its oldest part, however new the others are.
    let (behind, freshness) = ask(&b, availability(&["X", "not cached"])).await;
    assert!(
        behind == "5/5, east 5/5" && time(freshness.as_of_time) <= written,
        "{behind} {freshness:?}"
    );
    assert_eq!(ask(&b, no_older_than(HOUR)).await.0, behind);
    let (exact, freshness) = ask(&b, no_older_than(Duration::ZERO)).await;
    assert_eq!((&*exact, freshness.source()), ("6/6, east 4/4, west 2/2", Source::Primary));

    // A replay can be the first acknowledgement that its caller gets.
    let receipt = stock_in(NORTH, &[("X", 1)]);
    a.send(receipt.clone()).await.unwrap();
    b.send(receipt).await.unwrap();
    assert_eq!(shown(&b).await, "7/7, east 4/4, north 1/1, west 2/2");

    a.send(release("o")).await.unwrap();
    let age = Duration::from_millis(100);
    tokio::time::sleep(2 * age).await;
    assert_eq!(ask(&b, no_older_than(age)).await.0, "8/8, east 5/5, north 1/1, west 2/2");
    drop(stalled);
    stack.finish().await;
}

#[tokio::test]
async fn a_paused_warehouse_is_left_out_unless_it_is_named() {
    let (stack, a, b) = steady_pair().await;
    a.send(stock_in(WAREHOUSE, &[("X", 1)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 2)])).await.unwrap();
    caught_up(&stack).await;
    let both = "3/3, east 1/1, west 2/2";
    assert_eq!([shown(&a).await, shown(&b).await], [both; 2]);

    for (paused, expected) in [(true, "1/1, east 1/1"), (false, both)] {
        let stalled = stall_relay(stack.postgres()).await;
        a.send(put_warehouse(WEST).with(|r| r.paused = paused)).await.unwrap();
        assert_eq!(shown(&a).await, expected);
        drop(stalled);
        caught_up(&stack).await;
        assert_eq!(shown(&b).await, expected);
        assert_eq!(ask(&b, only(&[WAREHOUSE, WEST])).await.0, both);
    }
    stack.finish().await;
}

#[tokio::test]
async fn without_the_primary_it_gives_what_it_has_and_marks_it_stale() {
    let stack = short_window().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    a.send(stock_up(&[("X", 5), ("Y", 1)])).await.unwrap();
    caught_up(&stack).await;
    shown(&b).await;

    stack.postgres().stop().await;
    eventually("the answer is stale", async || {
        let (answer, freshness) = ask(&b, availability(&["X"])).await;
        assert_eq!((&*answer, freshness.source()), ("5/5, east 5/5", Source::Local));
        freshness.stale
    })
    .await;
    let (exact, uncached) =
        tokio::join!(b.send(no_older_than(Duration::ZERO)), b.send(availability(&["X", "Y"])));
    assert_eq!([exact, uncached].map(refusal), ["PRIMARY_UNAVAILABLE"; 2]);

    stack.postgres().restart().await;
    crate::sync::probe::surely(&a, stock_in(WEST, &[("X", 1)])).await;
    eventually_eq(Some(("6".to_owned(), false)), async || {
        let mut reply = b.send(availability(&["X"])).await.ok()?;
        Some((reply.results.remove(0).available, reply.freshness?.stale))
    })
    .await;
    stack.finish().await;
}

#[tokio::test]
async fn writes_of_one_sku_in_different_warehouses_do_not_wait_for_each_other() {
    let (stack, a, b) = steady_pair().await;
    a.send(stock_in(WAREHOUSE, &[("X", 1)])).await.unwrap();
    b.send(stock_in(WEST, &[("X", 1)])).await.unwrap();
    shown(&b).await;
    let held_up = StuckCommits::begin(stack.postgres(), WAREHOUSE).await;
    let receipt = receive("X", 1);
    let in_east = tokio::spawn(a.send(receipt.clone()));
    StuckCommits::has_caught_one(stack.postgres()).await;

    b.send(stock_in(WEST, &[("X", 1)])).await.unwrap();
    b.send(stock_in(NORTH, &[("X", 1)])).await.unwrap();
    assert_eq!(shown(&b).await, "4/4, east 1/1, north 1/1, west 2/2");
    held_up.end().await;
    if in_east.await.unwrap().is_err() {
        crate::sync::probe::surely(&a, receipt).await;
    }
    assert_eq!(b.stock("X").await, (2, 0, 2));
    stack.finish().await;
}
