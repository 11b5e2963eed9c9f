//! Who keeps stock when some vanishes, and who gets it next.

use super::*;

#[tokio::test]
async fn a_paid_order_whose_unit_breaks_gets_the_one_that_a_cart_held() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 1), ("X/B", 1)])).await.unwrap();
    b.send(reserve("paid", &[("X", 1)])).await.unwrap();
    a.send(cart("cart", &[("X", 1)], HOUR)).await.unwrap();
    assert_eq!(holdings(&b, "paid").await, ["A/ 1"]);

    let affected = b.send(adjust("X/A", -1)).await.unwrap().affected_reservation_ids;
    assert_eq!(affected.with(|ids| ids.sort()), ["cart", "paid"]);
    assert_eq!(holdings(&a, "paid").await, ["B/ 1"]);
    assert_eq!(standing(&a, "cart").await, (0, 1));
    assert_eq!(refusal(b.send(cart("later", &[("X", 1)], HOUR)).await), "INSUFFICIENT_STOCK");
    stack.finish().await;
}

#[tokio::test]
async fn the_last_in_precedence_give_way_wherever_they_are_and_are_filled_last() {
    let (stack, a, b) = two_replicas().await;
    // The names sort in the order of precedence, which is far from the order of age.
    let made = [
        ("5-older-cart", Some(HOUR), 0),
        ("6-newer-cart", Some(HOUR), 0),
        ("4-urgent-cart", Some(HOUR), 9),
        ("3-humble", None, -5),
        ("2-plain", None, 0),
        ("1-urgent", None, 3),
        ("0-picked", Some(HOUR), -9),
    ];
    for (n, (id, ttl, priority)) in made.into_iter().enumerate() {
        a.send(stock_up(&[(format!("X/bin-{n}"), 1)])).await.unwrap();
        let order = reserve(id, &[("X", 1)])
            .with(|r| (r.ttl, r.priority) = (ttl.and_then(lasting), priority));
        assert_eq!(grant(&b, order).await.priority, priority);
    }
    a.send(pick("0-picked", "X/bin-6", "TOTE", 1)).await.unwrap();
    let ranked = made.map(|(id, ..)| id).with(|ids| ids.sort_unstable());

    for kept in (1..7).rev() {
        let bin = reservation(&a, "1-urgent").await.lines[0].allocations[0].location_id.clone();
        [&a, &b][kept % 2].send(adjust(&format!("X/{bin}"), -1)).await.unwrap();
        assert_eq!(waiters(&b).await, ranked[kept..]);
    }
    assert_eq!(holdings(&a, "0-picked").await, ["TOTE/ 1 picked"]);
    for filled in 2..=7 {
        [&a, &b][filled % 2].send(receive("X", 1)).await.unwrap();
        assert_eq!(waiters(&a).await, ranked[filled..]);
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_new_order_never_takes_what_another_holds() {
    let (stack, a, b) = two_replicas().await;
    a.send(receive("X", 1)).await.unwrap();
    a.send(backorder_limit("X", 1)).await.unwrap();
    let held = grant(&b, cart("cart", &[("X", 1)], HOUR).with(|r| r.priority = i32::MIN)).await;
    let urgent = reserve("urgent", &[("X", 1)]).with(|r| r.priority = i32::MAX);
    assert_eq!(refusal(a.send(urgent).await), "INSUFFICIENT_STOCK");
    b.send(backorder("urgent", "X", 1).with(|r| r.priority = i32::MAX)).await.unwrap();
    a.send(amend("urgent", "1", "X", 1)).await.unwrap();
    assert_eq!((standing(&b, "urgent").await, reservation(&b, "cart").await), ((0, 1), held));
    stack.finish().await;
}

#[tokio::test]
async fn confirming_or_a_new_priority_changes_an_orders_place() {
    let (stack, a, b) = two_replicas().await;
    a.send(backorder_limit("X", 3)).await.unwrap();
    for id in ["first", "second", "third"] {
        b.send(backorder(id, "X", 1).with(|r| r.ttl = lasting(HOUR))).await.unwrap();
    }
    let raised = a.send(amend_terms("second").with(|r| r.priority = Some(1))).await.unwrap();
    let raised = raised.reservation.unwrap();
    assert_eq!((raised.priority, raised.version), (1, 2));
    assert_eq!(raised.policy(), reservation::ShortagePolicy::Backorder);
    b.send(confirm("third")).await.unwrap();

    a.send(receive("X", 1)).await.unwrap();
    assert_eq!(waiters(&b).await, ["first", "second"]);
    b.send(receive("X", 1)).await.unwrap();
    assert_eq!(waiters(&a).await, ["first"]);

    // The same goes for what an order already holds.
    a.send(receive("X", 1)).await.unwrap();
    b.send(amend_terms("first").with(|r| r.priority = Some(2))).await.unwrap();
    a.send(adjust("X", -1)).await.unwrap();
    assert_eq!(waiters(&b).await, ["second"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_cart_does_not_give_up_stock_that_the_order_ahead_could_not_use() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A/wanted", 1), ("X/B/other", 1)])).await.unwrap();
    b.send(reserve("paid", &[("X", 1)]).with(|r| r.lines[0].batch_no = some("wanted")))
        .await
        .unwrap();
    a.send(cart("cart", &[("X", 1)], HOUR)).await.unwrap();
    b.send(adjust("X/A/wanted", -1)).await.unwrap();
    assert_eq!(waiters(&a).await, ["paid"]);
    assert_eq!(holdings(&a, "cart").await, ["B/other 1"]);
    stack.finish().await;
}
