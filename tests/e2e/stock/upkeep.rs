//! The operators' calls, on stock that is large or lies in many places.

use super::calls::*;

#[tokio::test]
async fn items_that_overflow_a_page_are_verified() {
    let stack = Stack::builder().without_redis().start().await;
    let (a, batch) = (stack.replica(0), "b".repeat(128));
    // About 10 MiB in all.
    for sku in 0..30 {
        let bins: Vec<_> = (0..1000).map(|bin| (format!("S{sku}/{bin:0128}/{batch}"), 1)).collect();
        a.send(stock_up(&bins)).await.unwrap();
    }

    let first = a.send(VerifyLedgerRequest::default()).await.unwrap();
    let second = message!(VerifyLedgerRequest { page_token: &first.next_page_token });
    let second = a.send(second).await.unwrap();
    assert!(first.item_count < 30, "{first:?}");
    assert_eq!(first.item_count + second.item_count, 30);
    stack.finish().await;
}

#[tokio::test]
async fn recalls_of_thousands_of_bins_do_not_keep_an_item_from_being_explained() {
    let stack = Stack::builder().without_redis().start().await;
    let (a, batch) = (stack.replica(0), "b".repeat(128));
    let bins: Vec<_> = (0..5000).map(|bin| (format!("X/{bin:0128}/{batch}"), 1)).collect();
    for lines in bins.chunks(1000) {
        a.send(stock_up(lines)).await.unwrap();
    }
    // The ids in these eight changes come to more than one read of the ledger takes.
    for _ in 0..4 {
        a.send(recall("recall", "X", &batch)).await.unwrap();
        a.send(unlock("recall")).await.unwrap();
    }

    let explain =
        message!(ExplainStockRequest { owner_id: OWNER, warehouse_id: WAREHOUSE, sku_id: "X" });
    let changes = a.send(explain).await.unwrap().changes;
    let versions: Vec<_> = changes.into_iter().map(|shown| shown.change.unwrap().version).collect();
    assert!(versions.starts_with(&[13, 12]), "{versions:?}");
    stack.finish().await;
}

fn repair_aisle(prefix: &str, max_items: u32) -> RepairCacheRequest {
    let filter = message!(ItemFilter { location_prefix: some(prefix) });
    message!(RepairCacheRequest {
        reason: "wrong on the page",
        filter: filter,
        max_items: max_items
    })
}

#[tokio::test]
async fn a_repair_of_an_aisle_reaches_all_of_it_on_the_replicas_while_redis_is_down() {
    let (stack, a) = one_replica().await;
    // More than one step of a repair takes.
    let aisle: Vec<_> = (0..300).map(|sku| (format!("S{sku}/A-1"), 1)).collect();
    a.send(stock_up(&aisle)).await.unwrap();
    stack.redis().kill().await;

    assert_eq!(refused(&a, repair_aisle("A-", 0)).await, "Unavailable REDIS_UNAVAILABLE");
    let recorded = a.send(ListRepairsRequest::default()).await.unwrap().repairs;
    let repair = recorded.iter().find(|repair| repair.action == "repair").unwrap();
    assert_eq!(repair.item_count, 300);
    stack.finish().await;
}

#[tokio::test]
async fn a_repair_of_an_aisle_starts_with_its_busiest_item_though_another_aisle_is_busier() {
    let stack = Stack::builder().without_redis().env("STOCKADE_RECONCILE_INTERVAL", "1h");
    let stack = stack.start().await;
    let a = stack.replica(0);
    a.send(stock_up(&[("P/A-1", 1), ("Q/A-2", 1), ("R/B-1", 1)])).await.unwrap();
    let is_local = async |sku: &str| {
        a.send(display(sku)).await.unwrap().freshness.unwrap().source() == Source::Local
    };
    for (sku, reads) in [("Q", 2), ("R", 10)] {
        for _ in 0..reads {
            eventually("the replica answers from its memory", async || is_local(sku).await).await;
        }
    }

    let items = a.send(repair_aisle("A-", 1)).await.unwrap().repair.unwrap().items;
    let skus: Vec<_> = items.into_iter().map(|repaired| repaired.item.unwrap().sku_id).collect();
    assert_eq!(skus, ["Q"]);
    stack.finish().await;
}
