//! Orders of thousands of lines, and receipts that thousands of orders wait for.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn newcomers_get_only_the_surplus_of_a_receipt_that_fills_in_steps() {
    let (stack, a, b) = two_replicas().await;
    let postgres = stack.postgres();
    a.send(backorder_limit("X", 5000)).await.unwrap();
    send_all(
        &a,
        (0..100).map(|n| backorder(&format!("last-{n}"), "X", 1).with(|r| r.priority = -1)),
    )
    .await;
    send_all(&a, (0..4900).map(|n| backorder(&format!("o{n}"), "X", 1))).await;
    // This holds the work up part of the way, so that what callers see meanwhile can be checked.
    refuse_updates(postgres, "NEW.reservation_id LIKE 'last-%'").await;

    // Returns how many of 30 newcomers, each ahead of every waiting line in precedence, were served.
    let rush = async || {
        let order = || reserve(&request_id(), &[("X", 1)]).with(|r| r.priority = 9);
        let answers = join_all((0..30).map(|n| [&a, &b][n % 2].send(order()))).await;
        let refusals = answers.into_iter().filter_map(Result::err);
        30 - refusals
            .inspect(|status| assert_eq!(reason(status), "INSUFFICIENT_STOCK", "{status:?}"))
            .count()
    };
    let (receipt, early) = tokio::join!(a.send(receive("X", 5010)), rush());
    receipt.unwrap();
    assert_eq!(early + rush().await, 10);
    let during = item(&b, "X").await;
    assert_eq!((&during.buffered, &*during.available), (&during.waiting, "0"));
    assert_eq!(standing(&b, "last-0").await, (0, 1));
    assert_eq!(postgres.number("SELECT available::bigint FROM stockade.stock").await, 0);
    assert_eq!(b.discrepancies().await.unwrap(), []);

    postgres.execute("DROP FUNCTION refuse CASCADE").await;
    eventually("every line is filled", async || {
        assert_eq!(rush().await, 0);
        item(&b, "X").await.waiting == "0"
    })
    .await;
    assert_eq!((waiters(&a).await.len(), a.stock("X").await), (0, (5010, 5010, 0)));
    assert_eq!(rows(&b, &changes_of("last-0"), 9).await.pop().unwrap().kind(), ChangeKind::Fill);
    stack.finish().await;
}

#[tokio::test]
async fn thousands_of_paid_orders_that_lose_their_bin_get_what_the_carts_held() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 2200), ("X/B", 2210)])).await.unwrap();
    send_all(&a, (0..2200).map(|n| reserve(&format!("paid-{n}"), &[("X", 1)]))).await;
    send_all(&a, (0..2200).map(|n| cart(&format!("cart-{n}"), &[("X", 1)], HOUR))).await;
    send_all(
        &a,
        (0..10).map(|n| cart(&format!("urgent-{n}"), &[("X", 1)], HOUR).with(|r| r.priority = 1)),
    )
    .await;

    b.send(count("X/A", 2200, 0)).await.unwrap();
    let served = "SELECT count(*) FROM stockade.reservation_lines WHERE reserved = 1 AND reservation_id NOT LIKE 'cart%' AND waiting = 0";
    eventually("only the ordinary carts wait", async || {
        assert_eq!(refusal(a.send(reserve("newcomer", &[("X", 1)])).await), "INSUFFICIENT_STOCK");
        item(&a, "X").await.waiting == "2200" && stack.postgres().number(served).await == 2210
    })
    .await;
    assert_eq!(positions(&b, "X").await, ["B/ 2210/2210/0"]);
    stack.finish().await;
}

#[tokio::test]
async fn an_order_of_five_thousand_lines_is_split_shipped_and_returned() {
    let stack = Stack::builder()
        .replicas(2)
        .without_redis()
        .env("STOCKADE_DEFAULT_DEADLINE", "1h")
        .start()
        .await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let skus: Vec<_> = (0..5000).map(|n| format!("S{n:04}")).collect();
    let wanted: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1)).collect();
    a.send(stock_in(WAREHOUSE, &wanted[..1114])).await.unwrap();
    a.send(stock_in(WEST, &wanted[1114..])).await.unwrap();

    let granted = grant(&b, sourced("o", &wanted)).await;
    assert_eq!(sources(&granted), [vec!["east 1"; 1114], vec!["west 1"; 3886]].concat());
    is_refused(&a, amend("o", "extra", "S0000", 1), "LIMIT_EXCEEDED", "5000").await;
    a.send(commit("o")).await.unwrap();
    let line = |n: u32| message!(ReverseLine { line_id: n.to_string(), quantity: "1" });
    b.send(take_back("o", "", 1).with(|r| r.lines = (1..=5000).map(line).collect())).await.unwrap();

    let all = availability(&[]).with(|r| r.sku_ids.clone_from(&skus));
    let shown = b.send(all.clone()).await.unwrap().results;
    assert!(
        shown
            .iter()
            .map(|result| (&result.sku_id, &*result.available))
            .eq(skus.iter().map(|sku| (sku, "1")))
    );
    is_refused(&a, all.with(|r| r.sku_ids.push("X".into())), "LIMIT_EXCEEDED", "5000").await;
    assert_eq!(rows(&a, &changes_of("o"), 1000).await.len(), 15_000);
    stack.finish().await;
}
