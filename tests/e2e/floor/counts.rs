//! Counts that know when they were taken, parts of locks, and whole units.

use std::time::SystemTime;

use super::*;

fn counted_at(time: SystemTime, at: &str, quantity: u32) -> CountStockRequest {
    count(at, "", quantity).with(|request| request.lines[0].count_time = Some(time.into()))
}

#[tokio::test]
async fn a_count_is_refused_if_goods_have_moved_since_even_there_and_back() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 10), ("X/BULK", 20), ("X/C", 3)])).await.unwrap();
    b.send(reserve("o", &[("X", 4)])).await.unwrap();
    a.send(pick("o", "X/A", "TOTE", 4)).await.unwrap();
    let looked = SystemTime::try_from(item(&b, "X").await.update_time.unwrap()).unwrap();
    b.send(carry("X/BULK", "A", 4)).await.unwrap();

    is_refused(
        &a,
        counted_at(looked, "X/A", 6),
        "COUNT_CONFLICT",
        "location \"A\", batch \"\" moved at",
    )
    .await;
    b.send(counted_at(looked, "X/C", 2)).await.unwrap();
    is_refused(&a, counted_at(looked + HOUR, "X/A", 6), "INVALID_FIELD", "in the future").await;
    assert_eq!(positions(&b, "X").await, ["A/ 10/0/0", "BULK/ 16/0/0", "C/ 2/0/0", "TOTE/ 4/4/0"]);
    stack.finish().await;
}

#[tokio::test]
async fn an_unlock_releases_what_it_names_and_a_lock_may_spare_reservations() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/bin/A", 50), ("X/bin/B", 50)])).await.unwrap();
    assert_eq!(b.send(lock("both", "X", 100)).await.unwrap().quantity, "100");
    a.send(unlock_part("both", 50).with(|r| r.batch_no = some("B"))).await.unwrap();
    assert_eq!(positions(&b, "X").await, ["bin/A 50/0/50", "bin/B 50/0/0"]);
    is_refused(&a, unlock("both").with(|r| r.batch_no = some("B")), "EXCEEDS_LOCK", "batch \"B\"")
        .await;

    b.send(reserve("o", &[("X", 20)])).await.unwrap();
    let sparing = a.send(recall("spare", "X", "B").with(|r| r.free_only = true)).await.unwrap();
    assert_eq!((sparing.quantity.as_str(), sparing.affected_reservation_count), ("30", 0));
    stack.finish().await;
}

#[tokio::test]
async fn whole_units_are_never_split() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", "2"), ("X/B", "2"), ("X/old", "0.5")])).await.unwrap();
    b.send(put_product("X").with(|r| r.whole_units = true)).await.unwrap();
    let fractions: [AnyCall; 7] = [
        count("X/A", 2, "1.5").into(),
        stock_up(&[("X/A", "0.5")]).into(),
        adjust("X/A", "-0.5").into(),
        carry("X/A", "B", "0.5").into(),
        lock("l", "X", "0.5").into(),
        dispatch("van", "X/A", "0.5").into(),
        safety_stock("X", "0.5").into(),
    ];
    for (call, replica) in fractions.iter().zip([&a, &b].into_iter().cycle()) {
        assert_eq!(refusal(call.send(replica).await), "PRODUCT_UNAVAILABLE", "{}", call.name);
    }
    a.send(reserve("o", &[("X", 2)])).await.unwrap();
    assert_eq!(refusal(b.send(commit_part("o", "1", "0.5")).await), "PRODUCT_UNAVAILABLE");
    assert_eq!(refusal(a.send(release_part("o", "1", "0.5")).await), "PRODUCT_UNAVAILABLE");
    b.send(count("X/old", "0.5", "0.5")).await.unwrap();
    a.send(adjust("X/old", "-0.5")).await.unwrap();
    assert_eq!(b.stock("X").await, (4, 2, 2));
    stack.finish().await;
}

#[tokio::test]
async fn a_location_shows_no_more_available_than_can_be_reserved_there() {
    let (stack, a, b) = two_replicas().await;
    a.send(stock_up(&[("X/A", 5)])).await.unwrap();
    b.send(safety_stock("X", 4)).await.unwrap();
    let at_a = DisplayStockRequest { location_id: some("A"), min_version: Some(2), ..display("X") };
    let shown = a.send(at_a).await.unwrap().stock.unwrap();
    assert_eq!((totals(&shown), shown.buffered.as_str()), ((5, 0, 1), "4"));
    is_refused(&b, reserve("o", &[("X", 2)]), "INSUFFICIENT_STOCK", "4 kept as safety stock").await;
    stack.finish().await;
}
