//! The life of one reservation that has parts in two warehouses.

use std::time::Duration;

use super::*;

/// An order with a deadline: 3 of X from each warehouse, and 1 of Y from the west.
async fn split_cart(client: &Client, id: &str, ttl: Duration) -> Reservation {
    client.send(stock_in(WAREHOUSE, &[("X/A", 3)])).await.unwrap();
    client.send(stock_in(WEST, &[("X/A", 3), ("Y/A", 1)])).await.unwrap();
    grant(client, sourced(id, &[("X", 6), ("Y", 1)]).with(|r| r.ttl = lasting(ttl))).await
}

fn commit_in(warehouse: &str, id: &str) -> CommitReservationRequest {
    commit(id).with(|r| r.warehouse_id = some(warehouse))
}

#[tokio::test]
async fn a_client_that_crashes_between_steps_keeps_the_whole_order_or_none() {
    let (stack, a, b) = two_replicas().await;
    let paid = split_cart(&a, "paid", HOUR).await;
    assert_eq!(sources(&paid), ["east 3, west 3", "west 1"]);
    let extended = b.send(extend("paid", 2 * HOUR)).await.unwrap().reservation.unwrap();
    assert!(extended.expire_time.unwrap().seconds > paid.expire_time.unwrap().seconds);
    a.send(confirm("paid")).await.unwrap();

    split_cart(&a, "abandoned", Duration::from_millis(300)).await;
    a.kill().await;
    eventually_eq(ReservationState::Expired, async || reservation(&b, "abandoned").await.state())
        .await;
    assert_eq!(lines(&reservation(&b, "abandoned").await), ["6 = 0+0+6+0", "1 = 0+0+1+0"]);
    assert_eq!(east_and_west(&b, "X").await, [(6, 3, 3); 2]);
    let kept = reservation(&b, "paid").await;
    assert_eq!((kept.expire_time, kept.lines), (None, paid.lines));
    stack.finish().await;
}

#[tokio::test]
async fn each_warehouse_ships_its_own_part() {
    let (stack, a, b) = two_replicas().await;
    split_cart(&a, "o", HOUR).await;
    is_refused(&b, commit_part("o", "1", 1), "INVALID_FIELD", "warehouse_id").await;
    let in_east =
        |quantity| commit_part("o", "1", quantity).with(|r| r.warehouse_id = some(WAREHOUSE));
    assert_eq!(refusal(a.send(in_east(4)).await), "EXCEEDS_RESERVATION");

    let started = b.send(in_east(1)).await.unwrap().reservation.unwrap();
    assert_eq!(started.expire_time, None, "the rest of an order that is leaving must not expire");
    let reply = a.send(commit_in(WAREHOUSE, "o")).await.unwrap();
    let (half, changes) = (reply.reservation.unwrap(), reply.outcome.unwrap().changes);
    assert_eq!(changes.iter().map(|change| &change.warehouse_id).collect::<Vec<_>>(), [WAREHOUSE]);
    assert_eq!(half.state(), ReservationState::Active);
    assert_eq!(lines(&half), ["6 = 3+3+0+0", "1 = 1+0+0+0"]);
    let parts: Vec<_> =
        half.lines[0].parts.iter().map(|p| [&p.warehouse_id, &p.reserved, &p.committed]).collect();
    assert_eq!(parts, [[WAREHOUSE, "0", "3"], [WEST, "3", "0"]]);
    assert_eq!(refusal(b.send(commit_in(WAREHOUSE, "o")).await), "RESERVATION_CLOSED");
    assert_eq!(refusal(a.send(commit_in(NORTH, "o")).await), "RESERVATION_NOT_FOUND");

    // Only one warehouse holds this line, so it need not be named.
    b.send(commit_part("o", "2", 1)).await.unwrap();
    let done = a.send(commit("o")).await.unwrap().reservation.unwrap();
    assert_eq!(done.state(), ReservationState::Committed);
    let from: Vec<_> =
        done.lines[0].committed_from.iter().map(|f| [&f.warehouse_id, &f.quantity]).collect();
    assert_eq!(from, [[WAREHOUSE, "3"], [WEST, "3"]]);
    assert_eq!(east_and_west(&b, "X").await, [(0, 0, 0); 2]);
    stack.finish().await;
}

#[tokio::test]
async fn one_warehouse_gives_up_its_part_and_the_other_keeps_its_own() {
    let (stack, a, b) = two_replicas().await;
    split_cart(&a, "o", HOUR).await;
    let reply = b.send(release("o").with(|r| r.warehouse_id = some(WEST))).await.unwrap();
    let freed: Vec<_> =
        reply.freed.iter().map(|f| [&f.line_id, &f.warehouse_id, &f.quantity]).collect();
    assert_eq!(freed, [["1", WEST, "3"], ["2", WEST, "1"]]);
    let left = reply.reservation.unwrap();
    assert!(left.state() == ReservationState::Active && left.expire_time.is_some());
    assert_eq!(east_and_west(&a, "X").await, [(3, 3, 0), (3, 0, 3)]);

    let done = a.send(commit("o")).await.unwrap().reservation.unwrap();
    assert_eq!(lines(&done), ["6 = 0+3+3+0", "1 = 0+0+1+0"]);
    assert_eq!(done.state(), ReservationState::Committed);
    stack.finish().await;
}

#[tokio::test]
async fn a_part_that_is_short_holds_up_only_itself() {
    let (stack, a, b) = two_replicas().await;
    split_cart(&a, "o", HOUR).await;
    b.send(stock_in(WEST, &[("X/B", 9)])).await.unwrap();
    is_refused(&a, short_pick("o", "A"), "INVALID_FIELD", "warehouse_id").await;
    b.send(short_pick("o", "A").with(|r| r.warehouse_id = some(WAREHOUSE))).await.unwrap();

    // The west has plenty, and nobody has asked for it.
    assert_eq!(sources(&reservation(&a, "o").await), ["west 3", "west 1"]);
    assert_eq!(standing(&a, "o").await, (3, 3));
    assert_eq!(refusal(b.send(confirm("o")).await), "RESERVATION_SHORT");
    assert_eq!(refusal(a.send(commit("o")).await), "RESERVATION_SHORT");
    assert_eq!(refusal(b.send(commit_in(WAREHOUSE, "o")).await), "RESERVATION_SHORT");
    let rest = a.send(commit_in(WEST, "o").with(|r| r.release_remainder = true)).await.unwrap();
    assert_eq!(lines(&rest.reservation.unwrap()), ["6 = 0+3+0+3", "1 = 0+1+0+0"]);

    b.send(stock_up(&[("X/C", 3)])).await.unwrap();
    let done = a.send(commit("o")).await.unwrap().reservation.unwrap();
    assert_eq!(lines(&done), ["6 = 0+6+0+0", "1 = 0+1+0+0"]);
    stack.finish().await;
}

#[tokio::test]
async fn it_is_listed_once_and_picked_in_each_warehouse() {
    let (stack, a, b) = two_replicas().await;
    let granted = split_cart(&a, "o", HOUR).await;
    for (warehouse, sku, is_listed) in [
        (None, None, true),
        (None, some("X"), true),
        (some(WAREHOUSE), None, true),
        (some(WEST), some("Y"), true),
        (some(WAREHOUSE), some("Y"), false),
        (some(NORTH), None, false),
    ] {
        let list = list_reservations().with(|r| (r.warehouse_id, r.sku_id) = (warehouse, sku));
        let expected = Vec::from_iter(is_listed.then(|| granted.clone()));
        assert_eq!(rows(&b, &list, 1).await, expected, "{list:?}");
    }

    a.send(pick("o", "X/A", "TOTE", 2)).await.unwrap();
    assert_eq!(reservation(&b, "o").await.expire_time, None);
    for (warehouse, expected, picked) in [(WAREHOUSE, "X 1", "2"), (WEST, "X 3, Y 1", "0")] {
        let list = message!(ListPicksRequest {
            owner_id: OWNER,
            warehouse_id: warehouse,
            reservation_ids: ["o".to_owned()]
        });
        let page = b.send(list).await.unwrap();
        let picks: Vec<_> =
            page.picks.iter().map(|p| format!("{} {}", p.sku_id, p.quantity)).collect();
        assert_eq!((&*picks.join(", "), &*page.picked), (expected, picked));
    }
    stack.finish().await;
}
