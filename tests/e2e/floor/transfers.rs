//! Transfers that can be listed and cancelled, and what goods keep on the way.

use super::*;

fn to(warehouse: &str, id: &str) -> DispatchTransferRequest {
    dispatch(id, "X/A", 2).with(|request| request.to_warehouse_id = warehouse.into())
}

#[tokio::test]
async fn a_transfer_to_a_mistyped_warehouse_is_cancelled_or_refused() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 10)])).await.unwrap();
    b.send(to("wset", "typo")).await.unwrap();
    let cancelled = a.send(cancel_transfer("typo")).await.unwrap().transfer.unwrap();
    assert_eq!((cancelled.closed, cancelled.lines[0].returned.as_str()), (true, "2"));
    assert_eq!(positions(&b, "X").await, ["A/ 10/0/0"]);
    assert_eq!(refused(&a, cancel_transfer("typo")).await, "FailedPrecondition TRANSFER_CLOSED");

    b.send(layout(&[]).with(|put| put.warehouse_id = WEST.into())).await.unwrap();
    a.send(receive("other", 1).with(|r| r.warehouse_id = "north".into())).await.unwrap();
    is_refused(&b, to("wset", "again"), "WAREHOUSE_NOT_FOUND", "wset").await;
    a.send(to(WEST, "by-record")).await.unwrap();
    b.send(to("north", "by-stock")).await.unwrap();

    let ids = async |list: ListTransfersRequest| {
        rows(&a, &list, 1)
            .await
            .into_iter()
            .map(|transfer| transfer.transfer_id)
            .collect::<Vec<_>>()
    };
    let all = message!(ListTransfersRequest { owner_id: OWNER });
    assert_eq!(ids(all.clone()).await, ["by-record", "by-stock", "typo"]);
    assert_eq!(
        ids(all.clone().with(|list| list.open_only = true)).await,
        ["by-record", "by-stock"]
    );
    assert_eq!(ids(all.with(|list| list.warehouse_id = some("north"))).await, ["by-stock"]);
    let in_sql = "SELECT sum(in_transit + returned)::bigint FROM stockade.transfer_lines";
    assert_eq!(stack.postgres().number(in_sql).await, 6);
    stack.finish().await;
}

#[tokio::test]
async fn goods_keep_their_lock_and_their_receipt_time_and_both_ends_name_the_transfer() {
    let (stack, a, b) = two_replicas().await;
    a.send(quarantine("X/A", 3, "damp")).await.unwrap();
    let received = item(&b, "X").await.positions[0].receive_time;
    is_refused(
        &a,
        dispatch("van", "X/A", 3),
        "INSUFFICIENT_STOCK",
        "location \"A\", batch \"\": 3 locked",
    )
    .await;
    let sent = b
        .send(dispatch("van", "X/A", 3).with(|r| r.lines[0].lock_id = some("damp")))
        .await
        .unwrap();
    a.send(deliver("van", "X/D", 3)).await.unwrap();

    let there =
        b.send(get_stock("X").with(|r| r.warehouse_id = WEST.into())).await.unwrap().stock.unwrap();
    assert_eq!((totals(&there), there.positions[0].receive_time), ((3, 0, 0), received));
    let by_request = message!(ListChangesRequest {
        owner_id: OWNER,
        request_id: sent.outcome.unwrap().request_id
    });
    let named: Vec<_> =
        rows(&a, &by_request, 10).await.into_iter().map(|change| change.transfer_id).collect();
    assert_eq!(named, ["van", "van"]);
    b.send(unlock("damp").with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    stack.finish().await;
}
