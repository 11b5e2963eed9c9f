//! A call that concerns a few rows reads a few, whatever PostgreSQL's statistics say.

use futures_util::future::try_join_all;

use super::calls::*;

const MANY: usize = 1000;

/// Gives `owner` many items, each with its own place, reservation and document.
async fn grow(replica: &Replica, owner: &str) {
    let items: Vec<_> = (0..MANY).map(|n| (format!("S{n}/L{n}-1/B{n}"), 5)).collect();
    replica.send(stock_up(&items).with(|r| r.owner_id = owner.into())).await.unwrap();
    let order = |n| {
        let order = reserve(&format!("o{n}"), &[(&format!("S{n}"), 1)]);
        replica.send(order.with(|r| (r.owner_id, r.biz_no) = (owner.into(), format!("SO-{n}"))))
    };
    try_join_all((0..MANY).map(order)).await.unwrap();
}

async fn narrow_calls(replica: &Replica) {
    let stock = || message!(ListStockRequest { owner_id: some(OWNER) });
    let in_warehouse = || stock().with(|r| r.warehouse_id = some(WAREHOUSE));
    for list in [
        stock().with(|r| r.sku_id = some("S7")),
        stock().with(|r| r.batch_no = some("B7")),
        in_warehouse().with(|r| r.sku_id = some("S7")),
        in_warehouse().with(|r| r.batch_no = some("B7")),
        in_warehouse().with(|r| r.location_prefix = some("L7-")),
    ] {
        assert_eq!(rows(replica, &list, 100).await.len(), 1, "{list:?}");
    }
    for list in [
        list_reservations().with(|r| r.biz_no = some("SO-7")),
        list_reservations().with(|r| r.sku_id = some("S7")),
    ] {
        assert_eq!(rows(replica, &list, 100).await.len(), 1, "{list:?}");
    }
    let by_document = message!(ListChangesRequest { owner_id: OWNER, biz_no: "SO-7" });
    assert_eq!(rows(replica, &by_document, 100).await.len(), 1);
    assert_eq!(history(replica, "S7").await.len(), 2);

    assert_eq!(rows(replica, &changes_of("o7"), 100).await.len(), 1);
    assert_eq!(replica.send(availability(&["S7"])).await.unwrap().results[0].available, "4");
    replica.send(sourced("sourced", &[("S6", 1)])).await.unwrap();
    replica.send(put_inbound("po", &[("S8", 1)], from_now(DAY))).await.unwrap();
    assert_eq!(rows(replica, &list_inbounds(), 100).await.len(), 1);

    replica.send(recall("recall", "S8", "B8")).await.unwrap();
    let waiting = list_reservations().with(|r| r.waiting_only = true);
    assert_eq!(rows(replica, &waiting, 100).await.len(), 1);
    assert_eq!(rows(replica, &list_locks(), 100).await.len(), 1);
    replica.send(unlock("recall")).await.unwrap();
    replica.send(commit("o9")).await.unwrap();
    replica.send(carry("S9/L9-1/B9", "dock", 4)).await.unwrap();
}

async fn narrow_calls_read_little(others: &[&str]) {
    let stack = Stack::builder().without_redis().postgres_setting("autovacuum=off");
    let stack = stack.env("STOCKADE_RECONCILE_INTERVAL", "1h").start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    for owner in others {
        grow(&a, owner).await;
    }
    postgres.execute("ANALYZE").await;
    grow(&a, OWNER).await;

    stop_for_statistics(&stack).await;
    postgres.execute("SELECT pg_stat_reset()").await;
    a.restart().await;
    narrow_calls(&a).await;
    stop_for_statistics(&stack).await;

    let scanned = sqlx::query_as(
        "SELECT relname::text, seq_tup_read FROM pg_stat_user_tables WHERE seq_tup_read > 100 AND relname = ANY ($1)
         UNION ALL
         SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes WHERE idx_tup_read > 100 AND relname = ANY ($1)",
    );
    let scanned = scanned.bind([&TABLES[..], &["requests"]].concat());
    let scanned: Vec<(String, i64)> = scanned.fetch_all(&postgres.pool()).await.unwrap();
    assert_eq!(scanned, []);
    stack.finish().await;
}

#[tokio::test]
async fn with_statistics_of_empty_tables() {
    narrow_calls_read_little(&[]).await;
}

#[tokio::test]
async fn with_statistics_that_know_only_another_owner() {
    narrow_calls_read_little(&["globex"]).await;
}
