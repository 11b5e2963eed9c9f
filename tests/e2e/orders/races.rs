//! Sourcing among other buyers, and on a replica that is behind.

use futures_util::future::join_all;
use sqlx::Connection;

use super::*;
use crate::sync::probe::{stall_relay, steady};

#[tokio::test]
async fn of_two_buyers_who_ask_in_opposite_order_one_gets_both_last_units() {
    let (stack, a, b) = two_replicas().await;
    let skus: Vec<_> = (0..100).map(|n| format!("S{n}")).collect();
    let shelf: Vec<_> = skus.iter().map(|sku| (sku, 1)).collect();
    a.send(stock_in(WAREHOUSE, &shelf)).await.unwrap();
    b.send(stock_in(WEST, &shelf)).await.unwrap();

    for sku in &skus {
        let order = |first, second| {
            sourced(&format!("{sku}-{first}"), &[(sku, 2)])
                .with(|r| r.sourcing = among(&[first, second]))
        };
        match tokio::join!(a.send(order(WAREHOUSE, WEST)), b.send(order(WEST, WAREHOUSE))) {
            (Ok(won), lost @ Err(_)) | (lost @ Err(_), Ok(won)) => {
                assert_eq!(sources(&won.reservation.unwrap()), ["east 1, west 1"]);
                assert_eq!(refusal(lost), "INSUFFICIENT_STOCK");
            }
            both => panic!("{sku}: {both:?}"),
        }
    }
    stack.finish().await;
}

#[tokio::test]
async fn many_buyers_drain_many_warehouses_and_none_is_refused_while_stock_lasts() {
    let stack =
        Stack::builder().replicas(2).postgres_setting("deadlock_timeout=20ms").start().await;
    let replicas = stack.replicas();
    for n in 0..12 {
        let shelf = [("X", 20 + n), ("Y", 31 - n)];
        replicas[n % 2].send(stock_in(&format!("w{n}"), &shelf)).await.unwrap();
    }

    // There are 306 of each, so exactly 102 orders fit, and many of those only if they are split.
    let buyers = (0..40).map(async |buyer| {
        let mut answers = Vec::new();
        for round in 0..3 {
            let lines = [("X", 3), ("Y", 3)].with(|lines| lines.rotate_left(round % 2));
            answers
                .push(replicas[buyer % 2].send(sourced(&format!("{buyer}-{round}"), &lines)).await);
        }
        answers
    });
    let answers = join_all(buyers).await.into_iter().flatten();
    let refusals: Vec<_> = answers.filter_map(Result::err).map(|status| reason(&status)).collect();
    assert_eq!(refusals, ["INSUFFICIENT_STOCK"; 18]);
    for stock in rows(&replicas[0], &ListStockRequest::default(), 100).await {
        assert_eq!((&stock.reserved, &*stock.available), (&stock.on_hand, "0"));
    }
    let held = "SELECT sum(reserved)::bigint FROM stockade.reservation_lines";
    assert_eq!(stack.postgres().number(held).await, 612);

    stop_for_statistics(&stack).await;
    assert_eq!(
        stack.postgres().number("SELECT sum(deadlocks)::bigint FROM pg_stat_database").await,
        0
    );
    stack.finish().await;
}

#[tokio::test]
async fn a_plan_on_outdated_stock_neither_oversells_nor_refuses() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let skus = ["sold", "restocked", "new-place", "gone", "partly"];
    a.send(stock_in(WAREHOUSE, &skus.map(|sku| (sku, 2)))).await.unwrap();
    a.send(stock_in(WEST, &[("sold", 2), ("restocked", 1), ("partly", 1)])).await.unwrap();
    caught_up(&stack).await;
    b.send(availability(&skus)).await.unwrap();

    let stalled = stall_relay(stack.postgres()).await;
    a.send(reserve("rival", &[("sold", 2), ("gone", 1)])).await.unwrap();
    a.send(stock_in(WEST, &[("restocked", 4), ("partly", 2)])).await.unwrap();
    a.send(stock_in(NORTH, &[("new-place", 3)])).await.unwrap();
    let believed = b.send(availability(&skus)).await.unwrap().results;
    assert_eq!(
        believed.iter().map(|sku| &sku.available).collect::<Vec<_>>(),
        ["4", "3", "2", "2", "3"]
    );

    let order = |sku, quantity| sourced(sku, &[(sku, quantity)]);
    assert_eq!(sources(&grant(&b, order("sold", 2)).await), ["west 2"]);
    assert_eq!(sources(&grant(&b, order("restocked", 7)).await), ["east 2, west 5"]);
    assert_eq!(sources(&grant(&b, order("new-place", 5)).await), ["east 2, north 3"]);
    assert_eq!(refusal(b.send(order("gone", 2)).await), "INSUFFICIENT_STOCK");
    // A shortage is a refusal of part of the order, so it is decided on the primary too.
    let partly = order("partly", 9).with(|r| r.set_policy(ShortagePolicy::AsAvailable));
    assert_eq!(sources(&grant(&b, partly).await), ["east 2, west 3"]);
    drop(stalled);
    stack.finish().await;
}

#[tokio::test]
async fn items_that_are_not_chosen_are_neither_locked_nor_written() {
    let stack =
        Stack::builder().replicas(2).postgres_setting("idle_in_transaction_session_timeout=0");
    let stack = stack.start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    a.send(stock_in(WAREHOUSE, &[("X", 9)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 9), ("Y", 9)])).await.unwrap();
    caught_up(&stack).await;
    let before = item(&a, "X").await;
    let mut session = stack.postgres().connect().await;
    let mut outside = session.begin().await.unwrap();
    let hold = "SELECT 1 FROM stockade.items WHERE warehouse_id = 'east' FOR UPDATE";
    assert_eq!(sqlx::query(hold).fetch_all(&mut *outside).await.unwrap().len(), 1);

    for replica in [&a, &b] {
        let reply = replica.send(sourced(replica.name(), &[("X", 1), ("Y", 1)])).await.unwrap();
        let changes = reply.outcome.unwrap().changes;
        let items: Vec<_> = changes.iter().map(|c| [&c.warehouse_id, &c.sku_id]).collect();
        assert_eq!(items, [[WEST, "X"], [WEST, "Y"]]);
        replica.send(commit(replica.name())).await.unwrap();
    }
    outside.rollback().await.unwrap();
    assert_eq!(item(&b, "X").await, before);
    stack.finish().await;
}
