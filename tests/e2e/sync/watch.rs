//! `WatchChanges`, and the pruning that ends its cursors.

use std::{collections::HashMap, time::SystemTime};

use futures_util::future::join_all;
use stockade_api::v1 as pb;
use stockade_tests::harness::*;

use super::probe::*;

/// Asserts that each item's versions run from 1 without a gap, and counts the items.
fn items_in_order(changes: &[(String, u64)]) -> usize {
    let mut versions = HashMap::new();
    for (sku, version) in changes {
        assert_eq!(versions.insert(sku, *version).unwrap_or(0) + 1, *version, "{sku}");
    }
    versions.len()
}

#[tokio::test]
async fn a_stream_carries_what_its_filters_select_and_beats_when_idle() {
    let stack = steady().without_redis().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    bump(&a, "earlier").await;
    let (any, some) = (pb::WatchChangesRequest::default, |text: &str| Some(text.to_owned()));
    let mut watches = Vec::new();
    for (request, stock, products) in [
        (any(), "XYWO", "X1 X2 P1"),
        (pb::WatchChangesRequest { owner_id: some("other"), ..any() }, "O", ""),
        (
            pb::WatchChangesRequest { owner_id: some(OWNER), warehouse_id: some("west"), ..any() },
            "W",
            "X1 X2 P1",
        ),
        (pb::WatchChangesRequest { sku_ids: vec!["X".into(), "O".into()], ..any() }, "XO", "X1 X2"),
    ] {
        watches.push((Watch::after_now(&b, request).await, stock, products));
    }
    eventually_eq(4, async || count(&b, "watchers", &[]).await).await;

    let request_id = a.send(receive("X", 3)).await.unwrap().outcome.unwrap().request_id;
    bump(&a, "Y").await;
    a.send(pb::ReceiveStockRequest { warehouse_id: "west".into(), ..receive("W", 1) })
        .await
        .unwrap();
    a.send(pb::ReceiveStockRequest { owner_id: "other".into(), ..receive("O", 1) }).await.unwrap();
    let put = a.send(put_product("X", "9.5")).await.unwrap();
    let deleted = a.send(delete_product("X")).await.unwrap();
    a.send(pb::WarmCacheRequest { reason: "is no change".into(), ..Default::default() })
        .await
        .unwrap();
    a.send(put_product("P", "1")).await.unwrap();
    let written = SystemTime::now();
    let listed =
        pb::ListChangesRequest { owner_id: OWNER.into(), request_id, ..Default::default() };
    let in_ledger = a.send(listed).await.unwrap().changes;

    let checks = watches.into_iter().map(async |(mut watch, stock, products)| {
        let mut all = pb::WatchChangesResponse::default();
        while watch.as_of < written {
            let message = watch.next().await.unwrap();
            all.changes.extend(message.changes);
            all.product_changes.extend(message.product_changes);
        }
        let product = |change: &pb::ProductChange| change.product.clone().unwrap();
        let names: Vec<_> = all
            .product_changes
            .iter()
            .map(product)
            .map(|p| format!("{}{}", p.sku_id, p.version))
            .collect();
        let skus: String = all.changes.iter().map(|change| &*change.sku_id).collect();
        assert_eq!((&*skus, &*names.join(" ")), (stock, products));

        let before = watch.as_of;
        let beat = watch.next().await.unwrap();
        assert!(beat.changes.is_empty() && beat.product_changes.is_empty() && watch.as_of > before);
        all
    });
    let all = join_all(checks).await.remove(0);
    assert_eq!(all.changes[..1], in_ledger);
    let (outcome, change) = (put.outcome.unwrap(), &all.product_changes[0]);
    assert_eq!(
        (&change.request_id, &change.event_id),
        (&outcome.request_id, &outcome.changes[0].event_id)
    );
    assert_eq!(
        (&change.product, &all.product_changes[1].product),
        (&put.product, &deleted.product)
    );

    eventually_eq(0, async || count(&b, "watchers", &[]).await).await;
    assert_eq!(refusal(Watch::resume(&b, "not a cursor").await.map(drop)), "INVALID_FIELD");
    stack.finish().await;
}

#[tokio::test]
async fn a_stream_resumes_on_another_replica_in_the_middle_of_a_commit() {
    let stack = steady().without_redis().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let cursor = Watch::all(&a).await.cursor;
    bump(&a, "first").await;
    a.send(receive_each(&skus("S", 1000))).await.unwrap();
    bump(&a, "last").await;
    followed(&a).await;

    let mut watch = Watch::resume(&a, &cursor).await.unwrap();
    let mut seen = watch.take(2).await;
    assert!(seen.len() < 1001, "the first message should end inside the large commit");
    a.kill().await;
    seen.extend(Watch::resume(&b, &watch.cursor).await.unwrap().take(1002 - seen.len()).await);
    assert_eq!((seen.len(), items_in_order(&seen), &*seen[1001].0), (1002, 1002, "last"));

    // The same cursor holds under another filter.
    let sku_ids = vec![seen[1].0.clone(), seen[1000].0.clone()];
    let narrow =
        pb::WatchChangesRequest { cursor: Some(watch.cursor), sku_ids, ..Default::default() };
    assert_eq!(Watch::open(&b, narrow).await.unwrap().take(1).await, seen[1000..=1000]);
    stack.finish().await;
}

#[tokio::test]
async fn under_load_a_reader_that_hops_between_replicas_misses_nothing() {
    const WRITERS: usize = 12;
    const WRITES: usize = 40;
    let stack = steady().replicas(2).start().await;
    let (replicas, skus) = (stack.replicas(), skus("S", 5));
    let mut watch = Watch::all(&replicas[0]).await;
    let write = async |writer: usize| {
        for round in 0..WRITES {
            let first = (writer + round) % 4;
            surely(&replicas[writer % 2], receive_each(&skus[first..first + 2])).await;
        }
    };
    let read = async {
        let mut seen = Vec::new();
        for replica in replicas.iter().cycle() {
            seen.extend(watch.take(1).await);
            if seen.len() >= WRITERS * WRITES * 2 {
                break;
            }
            watch = Watch::resume(replica, &watch.cursor).await.unwrap();
        }
        seen
    };
    let (_, seen) = tokio::join!(join_all((0..WRITERS).map(write)), read);
    assert_eq!((seen.len(), items_in_order(&seen)), (WRITERS * WRITES * 2, 5));
    stack.finish().await;
}

#[tokio::test]
async fn a_reader_that_stops_reading_holds_up_nobody_and_loses_nothing() {
    const ROUNDS: usize = 8;
    let stack = steady().env("STOCKADE_READ_CONNECTIONS", "1").start().await;
    let (a, skus) = (stack.replica(0), skus(&"long".repeat(30), 1000));
    let (mut slow, mut prompt) = (Watch::all(&a.connect()).await, Watch::all(&a).await);
    // Together these are more than twice the 2 MiB that the client's HTTP/2 window takes in.
    for _ in 0..ROUNDS {
        let (biz_no, biz_type, operator_id) = ("b".repeat(128), "t".repeat(128), "o".repeat(128));
        a.send(pb::ReceiveStockRequest { biz_no, biz_type, operator_id, ..receive_each(&skus) })
            .await
            .unwrap();
        assert_eq!(prompt.take(1000).await.len(), 1000);
    }
    settled(&stack).await;
    assert_eq!(show(&a, &skus[0]).await.version, ROUNDS as u64);

    let seen = slow.take(ROUNDS * 1000).await;
    assert_eq!((seen.len(), items_in_order(&seen)), (ROUNDS * 1000, 1000));
    stack.finish().await;
}

#[tokio::test]
async fn pruning_ends_old_cursors_and_answers_and_spares_the_ledger() {
    let stack = steady().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let (old, write) = (Watch::all(&a).await.cursor, receive("X", 1));
    a.send(write.clone()).await.unwrap();
    for _ in 0..3 {
        bump(&a, "X").await;
    }
    settled(&stack).await;
    let idle = Watch::all(&a).await.cursor;
    assert!(a.send(write.clone()).await.unwrap().outcome.unwrap().replayed);

    let brief = [("STOCKADE_FEED_RETENTION", "200ms"), ("STOCKADE_ANSWER_RETENTION", "200ms")];
    let pruner = stack.add_replica(&brief).await;
    for (table, rows) in [("feed", 1), ("answers", 0), ("outbox", 0), ("changes", 4)] {
        eventually_eq(rows, async || {
            postgres.number(&format!("SELECT count(*) FROM stockade.{table}")).await
        })
        .await;
    }
    pruner.kill().await;
    assert_eq!(refusal(Watch::resume(&a, &old).await.map(drop)), "CURSOR_EXPIRED");

    // A cursor that has missed nothing is good however old it is.
    let mut watch = Watch::resume(&a, &idle).await.unwrap();
    assert_eq!(refusal(a.send(write).await), "REQUEST_ALREADY_APPLIED");
    bump(&a, "X").await;
    assert_eq!(watch.take(1).await, [("X".into(), 5)]);
    assert_eq!(count(&a, "feed_generations_total", &[]).await, 1);
    stack.finish().await;
}

#[tokio::test]
async fn a_hole_in_the_feed_ends_a_stream_rather_than_being_skipped() {
    let stack = steady().without_redis().start().await;
    let a = stack.replica(0);
    let cursor = Watch::all(&a).await.cursor;
    bump(&a, "X").await;
    bump(&a, "X").await;
    followed(&a).await;
    stack
        .postgres()
        .execute("DELETE FROM stockade.feed WHERE step = (SELECT max(step) - 1 FROM stockade.feed)")
        .await;
    // A replica that had read the step would still serve it, and so skip nothing.
    a.restart().await;
    followed(&a).await;
    assert_eq!(refusal(Watch::resume(&a, &cursor).await.unwrap().next().await), "CURSOR_EXPIRED");
    stack.finish().await;
}

#[tokio::test]
async fn a_damaged_change_ends_only_the_streams_that_come_to_it() {
    let stack = steady().without_redis().start().await;
    let a = stack.replica(0);
    let cursor = Watch::all(&a).await.cursor;
    bump(&a, "X").await;
    bump(&a, "damaged").await;
    let damage = "SET session_replication_role = replica;
                  UPDATE stockade.ledger SET changes = '{' WHERE sku_id = 'damaged'";
    sqlx::raw_sql(damage).execute(&mut stack.postgres().connect().await).await.unwrap();
    // The replica is not to have read the change while it was whole.
    a.restart().await;
    followed(&a).await;

    let mut watch = Watch::resume(&a, &cursor).await.unwrap();
    assert_eq!(watch.take(1).await, [("X".into(), 1)]);
    assert_eq!(refusal(watch.next().await), "INTERNAL");
}
