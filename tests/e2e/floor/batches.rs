//! Corrections, recalls and traces of a batch.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::*;

fn west(sku: &str) -> GetStockRequest {
    GetStockRequest { warehouse_id: WEST.into(), ..get_stock(sku) }
}

#[tokio::test]
async fn a_mistyped_year_is_corrected_in_every_warehouse_and_in_transit() {
    let (stack, a, b) = two_replicas().await;
    let (wrong, right) =
        (prost_types::Timestamp { seconds: 1_000_000_000, nanos: 0 }, from_now(300 * DAY));
    a.send(perishable("X/A/L1", 10, wrong)).await.unwrap();
    assert_eq!(b.stock("X").await, (10, 0, 0));
    is_refused(&a, perishable("X/A/L1", 1, right), "BATCH_EXPIRY_CONFLICT", "2001-09-09T01:46:40Z")
        .await;
    let expired = rows(&b, &list_locks(), 10).await.remove(0).lock_id;
    a.send(dispatch("van", "X/A/L1", 4).with(|r| r.lines[0].lock_id = Some(expired)))
        .await
        .unwrap();
    b.send(deliver("van", "X/D/L1", 1)).await.unwrap();

    a.send(update_batch("X", "L1", Some(right))).await.unwrap();
    assert_eq!(b.stock("X").await, (6, 0, 6));
    assert_eq!(
        a.send(get_transfer("van")).await.unwrap().transfer.unwrap().lines[0].expire_time,
        Some(right)
    );
    b.send(deliver("van", "X/D/L1", 3)).await.unwrap();
    let there = a.send(west("X")).await.unwrap().stock.unwrap();
    assert_eq!((totals(&there), there.positions[0].expire_time), ((4, 0, 4), Some(right)));
    assert_eq!(refused(&b, update_batch("X", "l1", None)).await, "NotFound BATCH_NOT_FOUND");
    stack.finish().await;
}

#[tokio::test]
async fn a_shorter_expiry_reaches_every_holder_however_many() {
    let (stack, a, b) = two_replicas().await;
    a.send(perishable("X/A/L1", 4000, from_now(300 * DAY))).await.unwrap();
    b.send(perishable("X/B/L2", 100, from_now(400 * DAY))).await.unwrap();
    for part in 0..20 {
        let orders = (0..200).map(|n| {
            let shelf_life = lasting(Duration::from_hours(if n % 2 == 0 { 24 * 180 } else { 1 }));
            a.send(
                reserve(&format!("o{part}-{n}"), &[("X", 1)])
                    .with(|r| r.lines[0].min_shelf_life = shelf_life),
            )
        });
        try_join_all(orders).await.unwrap();
    }
    let soon = from_now(20 * DAY);
    b.send(update_batch("X", "L1", Some(soon))).await.unwrap();
    eventually_eq(["A/L1 4000/2000/0", "B/L2 100/100/0"].map(String::from).to_vec(), async || {
        positions(&a, "X").await
    })
    .await;
    let oldest = async || reservation(&b, "o0-1").await.lines[0].allocations[0].expire_time;
    eventually_eq(Some(soon), oldest).await;
    assert_eq!(history(&a, "X").await.pop().unwrap().kind(), ChangeKind::Evict);
    stack.finish().await;
}

#[tokio::test]
async fn a_recall_locks_goods_in_transit_and_wherever_they_arrive_until_it_is_lifted() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A/GOOD", 15)])).await.unwrap();
    b.send(dispatch("van", "X/A/GOOD", 10)).await.unwrap();
    is_refused(&a, recall_batch("r", "X", "good"), "BATCH_NOT_FOUND", "\"good\"").await;
    assert_eq!(b.send(recall("here", "X", "good")).await.unwrap().quantity, "0");

    let locked = a.send(recall_batch("r", "X", "GOOD")).await.unwrap().warehouses;
    let locked: Vec<_> = locked
        .iter()
        .map(|w| format!("{} {}+{}", w.warehouse_id, w.quantity, w.in_transit))
        .collect();
    assert_eq!(locked, ["east 5+0", "west 0+10"]);
    b.send(deliver("van", "X/D/GOOD", 10)).await.unwrap();
    assert_eq!(totals(&a.send(west("X")).await.unwrap().stock.unwrap()), (10, 0, 0));
    is_refused(&b, unlock("r"), "INVALID_FIELD", "LiftRecall").await;
    assert_eq!(refused(&a, recall_batch("r", "X", "GOOD")).await, "AlreadyExists LOCK_EXISTS");

    b.send(lift_recall("r")).await.unwrap();
    let available = "SELECT sum(available)::bigint FROM stockade.stock";
    assert_eq!(stack.postgres().number(available).await, 15);
    assert_eq!(refused(&a, lift_recall("r")).await, "NotFound LOCK_NOT_FOUND");
    stack.finish().await;
}

#[tokio::test]
async fn first_receipts_that_race_a_recall_are_not_missed() {
    let (stack, a, b) = two_replicas().await;
    for round in 0..10 {
        let batch = format!("L{round}");
        let receipts = (0..8).map(|n| {
            a.send(
                stock_up(&[(format!("X/A/{batch}"), 1)]).with(|r| r.warehouse_id = format!("w{n}")),
            )
        });
        let recall = b.send(recall_batch(&batch, "X", &batch).with(|r| r.allow_missing = true));
        let (receipts, recall) = tokio::join!(join_all(receipts), recall);
        assert!(recall.is_ok() && receipts.iter().all(Result::is_ok));
    }
    let locked = "SELECT sum(locked)::bigint FROM stockade.stock";
    assert_eq!(stack.postgres().number(locked).await, 80);
    stack.finish().await;
}

#[tokio::test]
async fn a_trace_has_the_receipts_the_shipments_and_what_is_left() {
    let (stack, a, b) = two_replicas().await;
    a.send(
        stock_up(&[("X/A/L1", 6), ("X/B/L1", 4), ("X/C/L2", 5)]).with(|r| r.biz_no = "PO-1".into()),
    )
    .await
    .unwrap();
    for (id, quantity) in [("z-order", 3), ("a-order", 3), ("other", 4)] {
        b.send(reserve(id, &[("X", quantity)]).with(|r| r.biz_no = format!("SO {id}")))
            .await
            .unwrap();
    }
    // It takes what another order holds, which is named in the same change.
    a.send(commit_part("other", "1", 4).with(|r| r.lines[0].location_id = some("A")))
        .await
        .unwrap();
    b.send(commit("z-order").with(|r| r.biz_no = "DN-7".into())).await.unwrap();
    a.send(release("a-order")).await.unwrap();
    b.send(carry("X/B/L1", "E", 1)).await.unwrap();
    a.send(dispatch("van", "X/E/L1", 1)).await.unwrap();

    let brief = |moved: &BatchMovement| {
        format!(
            "{} {}|{}|{}",
            moved.quantity, moved.reservation_id, moved.biz_no, moved.transfer_id
        )
    };
    let shipments = rows(&b, &trace_batch("X", "L1"), 1).await;
    assert_eq!(
        shipments.iter().map(brief).collect::<Vec<_>>(),
        ["4 other|SO other|", "3 z-order|DN-7|"]
    );
    let trace = a.send(trace_batch("X", "L1")).await.unwrap();
    assert_eq!(
        [brief(&trace.receipts[0]), brief(&trace.other_movements[0])],
        ["10 |PO-1|", "-1 ||van"]
    );
    let now: Vec<_> = trace
        .stocks
        .iter()
        .map(|s| format!("{} {}+{}", s.warehouse_id, s.on_hand, s.in_transit))
        .collect();
    assert_eq!(now, ["east 2+0", "west 0+1"]);
    assert_eq!(refused(&b, trace_batch("X", "L3")).await, "NotFound BATCH_NOT_FOUND");
    stack.finish().await;
}

#[tokio::test]
async fn verify_finds_a_recall_that_leaks_and_a_position_in_the_wrong_zone() {
    let (stack, a) = one_replica().await;
    a.send(layout(&[("", ZoneUse::Reserve)])).await.unwrap();
    a.send(stock_up(&[("X/A/L1", 1), ("Y/A", 1)])).await.unwrap();
    let spoil = r#"SET stockade.is_service = on;
        UPDATE stockade.documents SET state = '{"warehouse_ids":["east"],"recalls":[["r","why"]]}' WHERE kind = 'batch_index';
        UPDATE stockade.items SET state = replace(state, '"reserve"', '"pick"') WHERE sku_id = 'Y'"#;
    stack.postgres().execute(spoil).await;
    let found: Vec<_> =
        a.discrepancies().await.unwrap().into_iter().map(|found| found.description).collect();
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].contains("is recalled") && found[1].contains("not in the zone"), "{found:?}");
}
