//! Each stated limit works up to its figure, and is refused by name past it.

use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::calls::*;

/// An id of 128 bytes, mostly of characters that a header has to escape.
fn long(n: usize) -> String {
    format!("{n:05}{}", "仓".repeat(41))
}

#[track_caller]
fn assert_limit<T>(result: Result<T, Status>, figure: &str) {
    let status = result.err().expect("the call should be refused");
    assert_eq!(
        (status.code(), reason(&status).as_str()),
        (Code::InvalidArgument, "LIMIT_EXCEEDED"),
        "{status:?}"
    );
    assert!(status.message().contains(figure), "{status:?}");
}

#[tokio::test]
async fn a_request_takes_five_thousand_lines_and_its_errors_stay_small() {
    let (stack, a) = one_replica().await;
    let skus: Vec<_> = (0..=5000).map(long).collect();
    let too_many: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1)).collect();
    let most = &too_many[..5000];
    assert_limit(a.send(stock_up(&too_many)).await, "5000");
    assert_limit(a.send(reserve("o", &too_many)).await, "5000");
    assert_limit(
        a.send(receive("X", 1).with(|r| r.lines = vec![ReceiveLine::default(); 200_000])).await,
        "5000",
    );
    let batch = |lines: &[(&str, i32)]| {
        let items: Vec<_> =
            lines.iter().map(|(sku, _)| message!(DisplayItem { sku_id: *sku })).collect();
        a.send(message!(BatchDisplayStockRequest {
            owner_id: OWNER,
            warehouse_id: WAREHOUSE,
            items: items
        }))
    };
    assert_limit(batch(&too_many).await, "5000");

    let short = reserve(&long(0), most)
        .with(|r| r.lines.iter_mut().for_each(|l| l.line_id = some(&l.sku_id)));
    let line = |sku: &String| count(&format!("{sku}/{sku}/{sku}"), 5, 1).lines.remove(0);
    let stale = count("X", 0, 0).with(|r| r.lines = skus[..5000].iter().map(line).collect());
    for (call, expected) in
        [(AnyCall::from(short), "INSUFFICIENT_STOCK"), (stale.into(), "COUNT_CONFLICT")]
    {
        let status = call.send(&a).await.unwrap_err();
        let info = status.get_details_error_info().unwrap();
        assert_eq!([&info.reason, &info.metadata["line_count"]], [expected, "5000"]);
        assert!(
            status.details().len() * 4 / 3 < 4096,
            "{} bytes before base64",
            status.details().len()
        );
        assert!(
            status.message().contains(&skus[0]) && status.message().ends_with(" more"),
            "{status:?}"
        );
    }

    assert_eq!(a.send(stock_up(most)).await.unwrap().outcome.unwrap().changes.len(), 5000);
    a.send(reserve("o", most)).await.unwrap();
    assert_limit(a.send(amend("o", "extra", "X", 1)).await, "5000");
    a.send(commit("o")).await.unwrap();
    let shown = batch(most).await.unwrap().results;
    assert!(shown.iter().map(|result| &result.sku_id).eq(&skus[..5000]));
    assert!(shown.iter().all(|result| result.stock.as_ref().unwrap().on_hand == "0"));

    a.send(stock_up(&[("X/A", "99999999999999.9998"), ("X/B", "0.0001")])).await.unwrap();
    assert_limit(a.send(receive("X", "0.0001")).await, "99999999999999.9999");
    assert_eq!(item(&a, "X").await.on_hand, "99999999999999.9999");
    stack.finish().await;
}

#[tokio::test]
async fn an_item_has_ten_thousand_positions_and_its_changes_list_a_thousand() {
    let (stack, a) = one_replica().await;
    for aisle in 0..10 {
        let bins: Vec<_> = (0..1000).map(|bin| (format!("X/{aisle}-{bin}"), 1)).collect();
        a.send(stock_up(&bins)).await.unwrap();
    }
    assert_limit(a.send(receive("X", 1)).await, "10000");
    a.send(carry("X/0-0", "new", 1)).await.unwrap();
    assert_eq!(item(&a, "X").await.positions.len(), 10_000);

    for round in 0..11 {
        let order = |n| a.send(reserve(&format!("o{round}-{n}"), &[("X", 1)]));
        futures_util::future::try_join_all((0..91).map(order)).await.unwrap();
    }
    let recalled = a.send(recall("all", "X", "")).await.unwrap();
    assert_eq!(
        (recalled.affected_reservation_ids.len(), recalled.affected_reservation_count),
        (1000, 1001)
    );
    let event = recalled.outcome.unwrap().changes.remove(0).event_id;
    let change = rows(&a, &message!(ListChangesRequest { owner_id: OWNER, event_id: event }), 1)
        .await
        .remove(0);
    assert_eq!((change.movements.len(), change.movement_count), (1000, 10_000));
    assert_eq!((change.reservation_ids.len(), change.reservation_count), (1000, 1001));
    stack.finish().await;
}

#[tokio::test]
async fn no_message_exceeds_four_mebibytes() {
    let (stack, a) = one_replica().await;
    assert_limit(a.send(receive("X", 1).with(|r| r.biz_no = "n".repeat(4 << 20))).await, "4");

    // Together these have more than 4 MiB of positions.
    let skus: Vec<_> = (0..17).map(|n| format!("S{n}")).collect();
    for sku in &skus {
        let bins: Vec<_> =
            (0..1000).map(|bin| (format!("{sku}/{}/{}", long(bin), long(0)), 1)).collect();
        a.send(stock_up(&bins).with(|r| r.biz_no = "PO-1".into())).await.unwrap();
    }
    let everything: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1000)).collect();
    assert_limit(a.send(reserve("o", &everything)).await, "4");
    assert_eq!(a.stock("S0").await, (1000, 0, 1000));

    // The client refuses a larger reply, so these pass only if the pages are cut short.
    assert_eq!(rows(&a, &ListStockRequest::default(), 1000).await.len(), 17);
    assert_eq!(
        rows(&a, &message!(ListChangesRequest { owner_id: OWNER, biz_no: "PO-1" }), 1000)
            .await
            .len(),
        17
    );
    stack.finish().await;
}

#[tokio::test]
async fn an_evicted_reservation_goes_short_rather_than_outgrow_a_reply() {
    let stack = Stack::builder().env("STOCKADE_DEFAULT_DEADLINE", "1h").start().await;
    let a = stack.replica(0);
    a.send(stock_up(&[("X/bulk", 8000), ("Y/bulk", 8000)])).await.unwrap();
    a.send(reserve("o", &[("X", 8000), ("Y", 8000)])).await.unwrap();
    for sku in ["X", "Y"] {
        for thousands in 0..8 {
            let bin = |n: usize| (format!("{sku}/{}/{}", long(1000 * thousands + n), long(0)), 1);
            a.send(stock_up(&(0..1000).map(bin).collect::<Vec<_>>())).await.unwrap();
        }
        a.send(count(&format!("{sku}/bulk"), 8000, 0)).await.unwrap();
    }

    // An allocation counts as 306 bytes here, so 10,280 make 3 MiB.
    assert_eq!(lines(&reservation(&a, "o").await), ["8000 = 8000+0+0+0", "8000 = 2280+0+0+5720"]);
    a.send(commit("o").with(|r| r.release_remainder = true)).await.unwrap();
    assert_eq!(a.stock("Y").await, (5720, 0, 5720));
    stack.finish().await;
}
