//! Lines that wait, and what fills them.

use std::time::Duration;

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn five_reserved_three_lost_and_two_received_leave_one_waiting() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 5)).await.unwrap();
    b.send(reserve("o", &[("X", 5)])).await.unwrap();
    a.send(adjust("X", -3)).await.unwrap();
    assert_eq!((standing(&b, "o").await, &*item(&b, "X").await.waiting), ((2, 3), "3"));

    b.send(receive("X", 2)).await.unwrap();
    let filled = reservation(&a, "o").await;
    assert_eq!((lines(&filled), filled.version), (vec!["5 = 4+0+0+1".into()], 3));
    assert_eq!((standing(&a, "o").await, a.stock("X").await), ((4, 1), (4, 4, 0)));
    let change = history(&a, "X").await.pop().unwrap();
    assert_eq!((change.kind(), &*change.waiting), (ChangeKind::Receive, "1"));
    assert_eq!(change.reservation_ids, ["o"]);

    assert_eq!(refusal(b.send(commit("o")).await), "RESERVATION_SHORT");
    assert_eq!(refusal(a.send(commit_part("o", "1", 5)).await), "EXCEEDS_RESERVATION");
    b.send(release_part("o", "1", 1)).await.unwrap();
    assert_eq!((standing(&a, "o").await, &*item(&a, "X").await.waiting), ((4, 0), "0"));
    stack.finish().await;
}

#[tokio::test]
async fn carts_take_none_of_what_arrives_for_fifty_paid_orders() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 50)).await.unwrap();
    send_all(&b, (0..50).map(|n| reserve(&format!("paid-{n}"), &[("X", 1)]))).await;
    a.send(adjust("X", -50)).await.unwrap();

    let calls = (0..50).map(async |n| {
        let shop = |replica: &Replica| replica.send(cart(&request_id(), &[("X", 1)], HOUR));
        let (first, receipt, second) =
            tokio::join!(shop(&a), [&a, &b][n % 2].send(receive("X", 1)), shop(&b));
        receipt.unwrap();
        [first, second, shop(&a).await].map(refusal)
    });
    assert_eq!(join_all(calls).await.concat(), ["INSUFFICIENT_STOCK"; 150]);
    assert_eq!((waiters(&b).await.len(), b.stock("X").await), (0, (50, 50, 0)));
    stack.finish().await;
}

/// For each SKU, the calls that put one unit out of reach, and the call that frees or brings it.
fn ways_to_free_stock() -> Vec<(&'static str, Vec<AnyCall>, AnyCall)> {
    let one = |at: &str| AnyCall::from(stock_up(&[(at, 1)]));
    let held = |sku: &str| vec![one(sku), reserve(sku, &[(sku, 1)]).into()];
    let from_west = dispatch("inward", "transfer", 1)
        .with(|r| (r.warehouse_id, r.to_warehouse_id) = (WEST.into(), WAREHOUSE.into()));
    let docks =
        |dock_use| layout(&[("", ZoneUse::Pick), ("DOCK", ZoneUse::NotForSale), ("BAY", dock_use)]);
    let past = from_now(-DAY);
    vec![
        ("receipt", vec![], one("receipt")),
        ("found", vec![], adjust("found", 1).into()),
        ("counted", vec![], count("counted", 0, 1).into()),
        ("released", held("released"), release("released").into()),
        ("amended", held("amended"), amend("amended", "1", "amended", 0).into()),
        (
            "returned",
            held("returned").with(|calls| calls.push(commit("returned").into())),
            take_back("returned", "", 1).into(),
        ),
        ("unlocked", vec![quarantine("unlocked", 1, "check").into()], unlock("check").into()),
        (
            "safety",
            vec![one("safety"), safety_stock("safety", 1).into()],
            safety_stock("safety", 0).into(),
        ),
        (
            "recall",
            vec![one("recall//L"), recall_batch("r", "recall", "L").into()],
            lift_recall("r").into(),
        ),
        (
            "redated",
            vec![perishable("redated//L", 1, past).into()],
            update_batch("redated", "L", None).into(),
        ),
        (
            "transfer",
            vec![stock_in(WEST, &[("transfer", 1)]).into(), from_west.into()],
            deliver("inward", "transfer", 1).with(|r| r.warehouse_id = WAREHOUSE.into()).into(),
        ),
        (
            "unsent",
            vec![one("unsent"), dispatch("van", "unsent", 1).into()],
            cancel_transfer("van").into(),
        ),
        (
            "put-away",
            vec![docks(ZoneUse::NotForSale).into(), one("put-away/DOCK")],
            carry("put-away/DOCK", "A", 1).into(),
        ),
        ("rezoned", vec![one("rezoned/BAY")], docks(ZoneUse::Pick).into()),
    ]
}

#[tokio::test]
async fn whatever_frees_or_brings_stock_fills_the_line_that_waits() {
    let (stack, a, b) = two_replicas().await;
    for (sku, preparation, free) in ways_to_free_stock() {
        for call in preparation {
            call.send(&a).await.unwrap();
        }
        let id = format!("waits-{sku}");
        a.send(backorder_limit(sku, 1)).await.unwrap();
        b.send(backorder(&id, sku, 1)).await.unwrap();
        assert_eq!(standing(&b, &id).await, (0, 1), "{sku}");

        free.send(&a).await.unwrap();
        // A new layout reaches its items in the background.
        if sku != "rezoned" {
            assert_eq!(standing(&b, &id).await, (1, 0), "{sku}");
        }
        let newcomer = b.send(reserve("newcomer", &[(sku, 1)])).await;
        assert_eq!(refusal(newcomer), "INSUFFICIENT_STOCK", "{sku}");
        eventually_eq((1, 0), async || standing(&a, &id).await).await;
    }

    a.send(receive("X", 1)).await.unwrap();
    a.send(backorder_limit("X", 1)).await.unwrap();
    b.send(cart("cart", &[("X", 1)], HOUR)).await.unwrap();
    a.send(backorder("next", "X", 1)).await.unwrap();
    b.send(extend("cart", Duration::from_millis(1))).await.unwrap();
    eventually_eq((1, 0), async || standing(&a, "next").await).await;
    assert_eq!(history(&b, "X").await.pop().unwrap().kind(), ChangeKind::Expire);
    stack.finish().await;
}

#[tokio::test]
async fn stock_that_a_waiting_line_cannot_use_passes_it_by() {
    let (stack, a, b) = two_replicas().await;
    a.send(backorder_limit("X", 9)).await.unwrap();
    b.send(backorder("choosy", "X", 1).with(|r| r.lines[0].batch_no = some("wanted")))
        .await
        .unwrap();
    a.send(backorder("easy", "X", 1)).await.unwrap();
    b.send(quarantine("X/A/wanted", 1, "check")).await.unwrap();
    assert_eq!(waiters(&a).await, ["choosy", "easy"]);

    a.send(stock_up(&[("X/A/other", 2)])).await.unwrap();
    assert_eq!(waiters(&b).await, ["choosy"]);
    b.send(reserve("newcomer", &[("X", 1)])).await.unwrap();
    a.send(unlock("check")).await.unwrap();
    assert_eq!(holdings(&b, "choosy").await, ["A/wanted 1"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_fill_respects_shelf_life_and_whole_units() {
    let (stack, a, b) = two_replicas().await;
    a.send(backorder_limit("X", 1)).await.unwrap();
    b.send(backorder("fresh", "X", 1).with(|r| r.lines[0].min_shelf_life = lasting(48 * HOUR)))
        .await
        .unwrap();
    a.send(perishable("X/A/soon", 1, from_now(DAY))).await.unwrap();
    assert_eq!((standing(&b, "fresh").await, b.stock("X").await), ((0, 1), (1, 0, 1)));
    b.send(perishable("X/A/late", 1, from_now(3 * DAY))).await.unwrap();
    assert_eq!(holdings(&a, "fresh").await, ["A/late 1"]);

    a.send(stock_up(&[("Y/A", "0.5")])).await.unwrap();
    a.send(put_product("Y").with(|r| r.whole_units = true)).await.unwrap();
    a.send(backorder_limit("Y", 2)).await.unwrap();
    b.send(backorder("whole", "Y", 2)).await.unwrap();
    a.send(stock_up(&[("Y/A", 1)])).await.unwrap();
    assert_eq!(standing(&b, "whole").await, (1, 1));
    stack.finish().await;
}

#[tokio::test]
async fn what_a_policy_left_short_waits_only_once_the_policy_is_changed() {
    use ShortagePolicy::{AllOrNothing, AsAvailable, Backorder, WholeLines};
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X", 2), ("Y", 1)])).await.unwrap();
    b.send(reserve("some", &[("X", 6)]).with(|r| r.set_policy(AsAvailable))).await.unwrap();
    a.send(reserve("whole", &[("X", 3), ("Y", 1)]).with(|r| r.set_policy(WholeLines)))
        .await
        .unwrap();
    b.send(confirm("some")).await.unwrap();
    a.send(adjust("X", -1)).await.unwrap();
    assert_eq!((standing(&b, "some").await, standing(&b, "whole").await), ((1, 1), (0, 0)));

    b.send(receive("X", 2)).await.unwrap();
    assert_eq!(lines(&reservation(&a, "some").await), ["6 = 2+0+0+4"]);
    assert_eq!((waiters(&a).await.len(), a.stock("X").await), (0, (3, 2, 1)));

    let switch = |policy| amend_terms("some").with(|r| r.set_policy(policy));
    for policy in [AllOrNothing, Backorder] {
        assert_eq!(refusal(b.send(switch(policy)).await), "INSUFFICIENT_STOCK");
    }
    assert_eq!(reservation(&a, "some").await.policy(), reservation::ShortagePolicy::AsAvailable);
    a.send(backorder_limit("X", 3)).await.unwrap();
    let switched = b.send(switch(Backorder)).await.unwrap().reservation.unwrap();
    assert_eq!(switched.policy(), reservation::ShortagePolicy::Backorder);
    assert_eq!(standing(&a, "some").await, (3, 3));
    stack.finish().await;
}

#[tokio::test]
async fn a_cart_that_lost_its_unit_is_confirmed_only_if_the_caller_allows_it() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 2)).await.unwrap();
    for id in ["refilled", "allowed"] {
        b.send(cart(id, &[("X", 1)], HOUR)).await.unwrap();
    }
    a.send(adjust("X", -2)).await.unwrap();
    assert_eq!(refused(&b, confirm("refilled")).await, "FailedPrecondition RESERVATION_SHORT");
    assert!(reservation(&a, "refilled").await.expire_time.is_some());
    b.send(receive("X", 1)).await.unwrap();
    a.send(confirm("refilled")).await.unwrap();

    let allowed = b.send(confirm("allowed").with(|r| r.allow_short = true)).await.unwrap();
    assert_eq!(
        (allowed.reservation.unwrap().expire_time, standing(&a, "allowed").await),
        (None, (0, 1))
    );
    stack.finish().await;
}

#[tokio::test]
async fn a_cart_that_expires_stops_waiting() {
    let (stack, a, b) = two_replicas().await;
    a.send(backorder_limit("X", 2)).await.unwrap();
    b.send(backorder("cart", "X", 2).with(|r| r.ttl = lasting(Duration::from_millis(1))))
        .await
        .unwrap();
    eventually_eq("0".to_owned(), async || item(&a, "X").await.waiting).await;
    b.send(receive("X", 2)).await.unwrap();
    assert_eq!(lines(&reservation(&a, "cart").await), ["2 = 0+0+2+0"]);
    assert_eq!(a.stock("X").await, (2, 0, 2));
    stack.finish().await;
}

#[tokio::test]
async fn a_disabled_product_gives_no_line_new_stock_until_it_is_enabled() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 3)).await.unwrap();
    b.send(
        reserve("partial", &[("X", 1), ("X", 9)])
            .with(|r| r.set_policy(ShortagePolicy::WholeLines)),
    )
    .await
    .unwrap();
    a.send(reserve("lost", &[("X", 2)])).await.unwrap();
    b.send(adjust("X", -2)).await.unwrap();
    a.send(put_product("X").with(|r| r.set_status(ProductStatus::Disabled))).await.unwrap();

    b.send(receive("X", 11)).await.unwrap();
    a.send(amend("lost", "1", "X", 2)).await.unwrap();
    b.send(amend("partial", "2", "X", 9)).await.unwrap();
    assert_eq!(standing(&a, "lost").await, (0, 2));
    assert_eq!(lines(&reservation(&a, "partial").await), ["1 = 1+0+0+0", "9 = 0+0+0+9"]);
    assert_eq!(refusal(b.send(sourced("new", &[("X", 1)])).await), "PRODUCT_UNAVAILABLE");

    a.send(put_product("X")).await.unwrap();
    assert_eq!(refusal(b.send(reserve("new", &[("X", 10)])).await), "INSUFFICIENT_STOCK");
    eventually_eq((2, 0), async || standing(&b, "lost").await).await;
    assert_eq!(a.stock("X").await, (12, 3, 9));
    stack.finish().await;
}

#[tokio::test]
async fn a_product_that_is_enabled_again_fills_its_lines_with_no_further_call() {
    let (stack, a, b) = two_replicas().await;
    for warehouse in [WAREHOUSE, WEST] {
        a.send(backorder_limit("X", 1).with(|r| r.warehouse_id = warehouse.into())).await.unwrap();
        b.send(backorder(warehouse, "X", 1).with(|r| r.warehouse_id = warehouse.into()))
            .await
            .unwrap();
    }
    a.send(put_product("X")).await.unwrap();
    b.send(delete_product("X")).await.unwrap();
    for warehouse in [WAREHOUSE, WEST] {
        a.send(stock_in(warehouse, &[("X", 1)])).await.unwrap();
    }
    assert_eq!(waiters(&b).await, [WAREHOUSE, WEST]);
    b.send(put_product("X")).await.unwrap();
    eventually_eq([(1, 1, 0); 2], async || east_and_west(&a, "X").await).await;
    stack.finish().await;
}

#[tokio::test]
async fn waiting_only_applies_to_the_warehouse_and_sku_that_are_asked_for() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_in(WAREHOUSE, &[("X", 9), ("Z", 1)])).await.unwrap();
    a.send(stock_in(WEST, &[("Y", 1)])).await.unwrap();
    b.send(sourced("split", &[("X", 1), ("Y", 1)]).with(|r| r.biz_no = "SO-1".into()))
        .await
        .unwrap();
    b.send(reserve("lost", &[("X", 1), ("Z", 1)])).await.unwrap();
    b.send(reserve("whole", &[("X", 1)]).with(|r| r.biz_no = "SO-1".into())).await.unwrap();
    b.send(reserve("short", &[("X", 99)]).with(|r| r.set_policy(ShortagePolicy::AsAvailable)))
        .await
        .unwrap();
    a.send(adjust("Y", -1).with(|r| r.warehouse_id = WEST.into())).await.unwrap();
    a.send(adjust("Z", -1)).await.unwrap();

    let list = |warehouse, sku| {
        list_reservations()
            .with(|r| (r.waiting_only, r.warehouse_id, r.sku_id) = (true, warehouse, sku))
    };
    for (list, expected) in [
        (list(None, None), "lost split"),
        (list(some(WAREHOUSE), None), "lost"),
        (list(some(WEST), None), "split"),
        (list(None, some("X")), ""),
        (list(None, some("Y")), "split"),
        (list(some(WAREHOUSE), some("Y")), ""),
        (list(some(WAREHOUSE), some("Z")), "lost"),
        (list(None, None).with(|r| r.biz_no = some("SO-1")), "split"),
        (list(None, None).with(|r| r.set_state(ReservationState::Released)), ""),
    ] {
        assert_eq!(ids(&b, list.clone()).await.join(" "), expected, "{list:?}");
    }
    stack.finish().await;
}
