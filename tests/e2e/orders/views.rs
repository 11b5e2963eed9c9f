//! What the SQL views show of split orders, waiting lines and inbounds.

use super::*;

/// The rows of `SELECT columns FROM stockade.view`, in byte order and without trailing zeros.
async fn select(stack: &Stack, texts: &str, numbers: &[&str], view: &str) -> Vec<String> {
    let numbers: Vec<_> =
        numbers.iter().map(|name| format!("trim_scale({name}::numeric)")).collect();
    let sql =
        format!("SELECT concat_ws(' ', {texts}, {}) FROM stockade.{view}", numbers.join(", "));
    let rows =
        sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).fetch_all(&stack.postgres().pool()).await;
    rows.unwrap().with(|rows: &mut Vec<String>| rows.sort())
}

#[tokio::test]
async fn the_views_have_a_row_for_each_part_and_each_expected_sku() {
    let (stack, a, b) = two_replicas().await;
    let due = from_now(DAY);
    a.send(stock_in(WAREHOUSE, &[("X", 2)])).await.unwrap();
    a.send(stock_in(WEST, &[("X", 3)])).await.unwrap();
    b.send(sourced("split", &[("X", 5)]).with(|r| r.priority = -2)).await.unwrap();
    a.send(commit("split").with(|r| r.warehouse_id = some(WEST))).await.unwrap();
    b.send(take_back("split", "", 1).with(|r| r.warehouse_id = some(WEST))).await.unwrap();
    a.send(adjust("X", "-0.5")).await.unwrap();
    b.send(put_inbound("po", &[("X", 10), ("Y", 4)], due)).await.unwrap();
    a.send(put_inbound("dropped", &[("Y", 7)], due)).await.unwrap();
    b.send(close_inbound("dropped")).await.unwrap();
    a.send(receive_inbound("po", "Y", 1)).await.unwrap();
    b.send(backorder_limit("Y", 20)).await.unwrap();
    a.send(backorder("later", "Y", 6)).await.unwrap();
    b.send(
        dispatch("van", "X", 1)
            .with(|r| (r.warehouse_id, r.to_warehouse_id) = (WEST.into(), WAREHOUSE.into())),
    )
    .await
    .unwrap();

    let numbers = ["available", "incoming", "waiting", "backorder_limit", "promisable"];
    let viewed = select(&stack, "warehouse_id, sku_id", &numbers, "stock").await;
    assert_eq!(viewed, ["east X 0 10 0.5 0 10.5", "east Y 0 3 5 20 18", "west X 0 0 0 0 0"]);
    let describe = |s: Stock| {
        [
            s.warehouse_id,
            s.sku_id,
            s.available,
            s.incoming,
            s.waiting,
            s.backorder_limit,
            s.promisable,
        ]
        .join(" ")
    };
    let listed = rows(&a, &ListStockRequest::default(), 9).await;
    assert_eq!(listed.into_iter().map(describe).collect::<Vec<_>>(), viewed);

    let numbers = ["reserved", "committed", "short", "waiting", "returned", "priority"];
    assert_eq!(
        select(
            &stack,
            "reservation_id, line_id, warehouse_id, sku_id",
            &numbers,
            "reservation_lines"
        )
        .await,
        [
            "later 1 east Y 1 0 5 5 0 0",
            "split 1 east X 1.5 0 0.5 0.5 0 -2",
            "split 1 west X 0 3 0 0 1 -2"
        ]
    );
    let numbers = ["quantity", "received", "incoming", "extract(epoch FROM expect_time)"];
    assert_eq!(
        select(&stack, "owner_id, warehouse_id, inbound_id, sku_id", &numbers, "inbound_lines")
            .await,
        ["dropped Y 7 0 0", "po X 10 0 10", "po Y 4 1 3"]
            .map(|row| format!("acme east {row} {}", due.seconds))
    );
    stack.finish().await;
}
