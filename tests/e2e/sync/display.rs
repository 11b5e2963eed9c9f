//! What `DisplayStock`, `BatchDisplayStock` and `DisplayProduct` promise.

use std::time::{Duration, SystemTime};

use stockade_api::v1::{
    self as pb,
    Source::{Local, Primary, Redis},
};
use stockade_tests::harness::*;

use super::probe::*;

#[tokio::test]
async fn each_answer_names_its_tier_and_why_no_faster_one_had_it() {
    let stack = steady().replicas(2).start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "X").await);
    a.send(receive("X", 500)).await.unwrap();
    let order =
        pb::AuthorizeReservationRequest { biz_no: "SO-1".into(), ..reserve("o", &[("X", 110)]) };
    let outcome = a.send(order).await.unwrap().outcome.unwrap();
    settled(&stack).await;

    assert_eq!(show(&b, "X").await.origin(), (2, Redis, "local_miss"));
    let reply = b.send(display("X")).await.unwrap();
    let (item, freshness) = (reply.stock.unwrap(), reply.freshness.unwrap());
    assert_eq!((reply.found, totals(&item), item.positions.len()), (true, (500, 110, 390), 0));
    assert_eq!(
        (&item.last_request_id, &item.last_event_id, &*item.last_biz_no),
        (&outcome.request_id, &outcome.changes[0].event_id, "SO-1")
    );
    assert_eq!(
        (freshness.source(), &*freshness.served_by, freshness.stale),
        (Local, b.name(), false)
    );
    assert_eq!(
        time(freshness.logical_expire_time),
        time(freshness.as_of_time) + Duration::from_mins(10)
    );

    stack.redis().query::<()>(&["FLUSHALL"]).await;
    assert_eq!(show(&a, "X").await.origin(), (2, Primary, "redis_miss"));
    assert_eq!(slot.reaches(2).await.content.written_by, "replica-0 (display load)");
    let ttl: i64 = stack.redis().query(&["TTL", &slot.name]).await;
    assert!((2700..=4320).contains(&ttl), "{ttl}");

    let asked = SystemTime::now();
    let exact = pb::DisplayStockRequest { max_staleness: Some(seconds(0)), ..display("X") };
    let shown = ask(&a, exact).await.unwrap();
    assert!(shown.origin() == (2, Primary, "max_staleness") && shown.as_of >= asked, "{shown:?}");

    for (replica, source, reads) in [(&b, "redis", 1), (&b, "local", 1), (&a, "primary", 2)] {
        let labels = [("class", "stock"), ("source", source)];
        assert_eq!(count(replica, "display_reads_total", &labels).await, reads, "{source}");
    }
    assert_eq!(count(&a, "display_fallbacks_total", &[("reason", "redis_miss")]).await, 1);
    assert_eq!((primary_loads(&a).await, primary_loads(&b).await), (2, 0));
    stack.finish().await;
}

#[tokio::test]
async fn a_write_shows_at_once_where_it_was_taken_and_elsewhere_on_request() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    bump(&a, "X").await;
    settled(&stack).await;
    assert_eq!((show(&a, "X").await.version, show(&b, "X").await.version), (1, 1));

    let _stalled = stall_relay(stack.postgres()).await;
    let write = receive("X", 1);
    a.send(write.clone()).await.unwrap();
    assert_eq!(show(&b, "X").await.origin(), (1, Local, ""));
    assert_eq!(ask(&b, at_least("X", 1)).await.unwrap().origin(), (1, Local, ""));
    assert_eq!(ask(&b, at_least("X", 2)).await.unwrap().origin(), (2, Primary, "redis_behind"));
    assert_eq!(show(&a, "X").await.version, 2);
    assert_eq!(refusal(b.send(at_least("X", 3)).await), "VERSION_NOT_REACHED");
    assert_eq!(refusal(b.send(at_least("unknown", 1)).await), "VERSION_NOT_REACHED");

    // A replay can be the first acknowledgement that its caller gets.
    let write = receive("X", 1);
    a.send(write.clone()).await.unwrap();
    assert!(b.send(write).await.unwrap().outcome.unwrap().replayed);
    assert_eq!(show(&b, "X").await.version, 3);

    bump(&a, "X").await;
    let written = SystemTime::now();
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let recent = pb::DisplayStockRequest { max_staleness: Some(seconds(1)), ..display("X") };
    let shown = ask(&b, recent).await.unwrap();
    assert!(shown.version == 4 && shown.as_of > written, "{shown:?}");
    stack.finish().await;
}

#[tokio::test]
async fn a_location_has_its_own_quantities_and_the_items_version() {
    let stack = steady().without_redis().start().await;
    let a = stack.replica(0);
    for (location, batch, quantity) in [("A", "L1", 5), ("A", "L2", 7), ("AB", "", 20), ("", "", 1)]
    {
        a.send(receive_at("X", location, batch, quantity)).await.unwrap();
    }
    let mut order = reserve("o", &[("X", 3)]);
    order.lines[0].location_id = Some("A".into());
    a.send(order).await.unwrap();

    for (location, include_positions, quantities, positions) in [
        (None, false, (33, 3, 30), 0),
        (None, true, (33, 3, 30), 4),
        (Some("A"), false, (12, 3, 9), 0),
        (Some("A"), true, (12, 3, 9), 2),
        (Some(""), true, (1, 0, 1), 1),
        (Some("nowhere"), true, (0, 0, 0), 0),
    ] {
        let location_id = location.map(String::from);
        let request = pb::DisplayStockRequest { location_id, include_positions, ..display("X") };
        let item = a.send(request).await.unwrap().stock.unwrap();
        let shown = (item.version, totals(&item), item.positions.len());
        assert_eq!(shown, (5, quantities, positions), "{location:?}");
    }
    let whole = pb::DisplayStockRequest { include_positions: true, ..display("X") };
    assert_eq!(a.send(whole).await.unwrap().stock, a.send(get_stock("X")).await.unwrap().stock);
    assert_eq!(primary_loads(&a).await, 1);

    let nowhere = pb::DisplayStockRequest { location_id: Some("A".into()), ..display("unknown") };
    let reply = a.send(nowhere).await.unwrap();
    assert_eq!((reply.found, reply.stock), (false, None));
    stack.finish().await;
}

#[tokio::test]
async fn an_unknown_item_is_cached_until_it_is_received() {
    let stack = steady().replicas(2).start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "X").await);
    assert_eq!(show(&a, "X").await.origin(), (0, Primary, "redis_miss"));
    let reply = a.send(display("X")).await.unwrap();
    assert_eq!((reply.found, reply.stock, reply.freshness.unwrap().source()), (false, None, Local));
    assert!(!slot.reaches(0).await.content.found);
    assert!(stack.redis().query::<i64>(&["TTL", &slot.name]).await <= 72);
    assert_eq!(show(&b, "X").await.origin(), (0, Redis, "local_miss"));

    bump(&a, "X").await;
    settled(&stack).await;
    assert_eq!(show(&b, "X").await.origin(), (1, Redis, "local_miss"));
    assert_eq!((primary_loads(&a).await, primary_loads(&b).await), (1, 0));
    stack.finish().await;
}

#[tokio::test]
async fn without_redis_an_unchanged_item_is_read_once_and_stays_fresh() {
    let stack = steady().without_redis().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    bump(&a, "X").await;
    assert_eq!(show(&b, "X").await.origin(), (1, Primary, "local_miss"));

    for _ in 0..5 {
        bump(&a, "other").await;
        let acknowledged = SystemTime::now();
        followed(&b).await;
        let shown = show(&b, "X").await;
        assert!(shown.origin() == (1, Local, "") && shown.as_of >= acknowledged, "{shown:?}");
    }
    assert_eq!((primary_loads(&b).await, count(&b, "redis_up", &[]).await), (1, -1));
    assert!(count(&b, "sync_commit_to_cache_seconds_count", &[("tier", "local")]).await >= 5);

    bump(&a, "X").await;
    followed(&b).await;
    assert_eq!(show(&b, "X").await.origin(), (2, Primary, "local_miss"));
    assert_eq!(
        (undelivered(&b).await, &*explain(&b, "X").await.copies[1].state),
        (vec![], "not configured")
    );
    stack.finish().await;
}

#[tokio::test]
async fn a_batch_answers_in_request_order_each_from_its_own_tier() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    for sku in ["local", "redis", "redis", "newer"] {
        bump(&a, sku).await;
    }
    settled(&stack).await;
    b.send(batch(["local", "newer"])).await.unwrap();
    let _stalled = stall_relay(stack.postgres()).await;
    bump(&a, "newer").await;

    let mut request = batch(["unknown", "redis", "local", "newer", "local"]);
    request.items[3].min_version = Some(2);
    let results = b.send(request.clone()).await.unwrap().results;
    let summary = |result: &pb::DisplayResult| {
        let version = result.stock.as_ref().map(|item| item.version);
        (result.sku_id.clone(), result.found, version, result.freshness.as_ref().unwrap().source())
    };
    let expected = [
        ("unknown".into(), false, None, Primary),
        ("redis".into(), true, Some(2), Redis),
        ("local".into(), true, Some(1), Local),
        ("newer".into(), true, Some(2), Primary),
        ("local".into(), true, Some(1), Local),
    ];
    assert_eq!(results.iter().map(summary).collect::<Vec<_>>(), expected);

    request.max_staleness = Some(seconds(0));
    let results = b.send(request.clone()).await.unwrap().results;
    assert!(results.iter().all(|result| summary(result).3 == Primary), "{results:?}");
    request.items[3].min_version = Some(3);
    assert_eq!(refusal(b.send(request).await), "VERSION_NOT_REACHED");

    assert_eq!(b.send(batch(skus("S", 1000))).await.unwrap().results.len(), 1000);
    assert_eq!(refusal(b.send(batch(skus("S", 5001))).await), "LIMIT_EXCEEDED");
    assert_eq!(refusal(b.send(batch(["X", " padded"])).await), "INVALID_FIELD");
    let backwards = pb::DisplayStockRequest { max_staleness: Some(seconds(-1)), ..display("X") };
    assert_eq!(refusal(b.send(backwards).await), "INVALID_FIELD");
    stack.finish().await;
}

#[tokio::test]
async fn without_the_primary_answers_go_stale_and_then_stop() {
    let stack = short_window().replicas(0).start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let url = stack.postgres().url_via(&link);
    let patient = stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    let strict =
        stack.add_replica(&[("STOCKADE_DATABASE_URL", &url), ("STOCKADE_STALE_LIMIT", "1s")]).await;
    bump(&patient, "X").await;
    bump(&patient, "only-in-redis").await;
    settled(&stack).await;
    assert_eq!((show(&patient, "X").await.version, show(&strict, "X").await.version), (1, 1));

    link.cut();
    let cut = SystemTime::now();
    eventually("the answer is stale", async || show(&patient, "X").await.stale).await;
    eventually("the stale limit has passed", async || strict.send(display("X")).await.is_err())
        .await;
    assert_eq!(refusal(strict.send(display("X")).await), "PRIMARY_UNAVAILABLE");
    assert_eq!(refusal(strict.send(display("only-in-redis")).await), "PRIMARY_UNAVAILABLE");

    let shown = show(&patient, "X").await;
    assert!(shown.origin() == (1, Local, "") && shown.stale && shown.as_of < cut, "{shown:?}");
    let shown = show(&patient, "only-in-redis").await;
    assert!(shown.origin() == (1, Redis, "primary_unavailable") && shown.stale, "{shown:?}");
    let since_cut = Some(cut.elapsed().unwrap().mul_f64(0.5).try_into().unwrap());
    let recent = pb::DisplayStockRequest { max_staleness: since_cut, ..display("X") };
    for request in [recent, at_least("X", 2), display("uncached")] {
        assert_eq!(refusal(patient.send(request).await), "PRIMARY_UNAVAILABLE");
    }
    assert!(count(&patient, "display_stale_total", &[("class", "stock")]).await >= 3);
    assert_eq!(count(&patient, "db_primary_up", &[]).await, 0);

    link.heal();
    for replica in [&patient, &strict] {
        let is_fresh = async || ask(replica, display("X")).await.is_ok_and(|shown| !shown.stale);
        eventually("the answer is fresh again", is_fresh).await;
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_deleted_product_stays_deleted_even_if_redis_is_rewound() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let request = pb::DisplayProductRequest {
        owner_id: OWNER.into(),
        sku_id: "X".into(),
        ..Default::default()
    };
    let product = async |replica: &Replica| {
        let reply = replica.send(request.clone()).await.unwrap();
        let freshness = reply.freshness.unwrap();
        assert_eq!(
            time(freshness.logical_expire_time),
            time(freshness.as_of_time) + Duration::from_mins(1)
        );
        (
            reply.found,
            reply.product.map(|product| (product.version, product.price)),
            freshness.source(),
        )
    };
    assert_eq!(product(&b).await, (false, None, Primary));
    a.send(put_product("X", "9.5")).await.unwrap();
    settled(&stack).await;
    assert_eq!(product(&b).await, (true, Some((1, "9.5".into())), Redis));
    assert_eq!(product(&b).await, (true, Some((1, "9.5".into())), Local));
    assert_eq!(show(&b, "X").await.version, 0, "a product is no item");

    let name: String = stack.redis().query::<Vec<_>>(&["KEYS", "*:product:*"]).await.remove(0);
    stack.redis().query::<()>(&["COPY", &name, "before"]).await;
    a.send(delete_product("X")).await.unwrap();
    settled(&stack).await;
    stack.redis().query::<()>(&["RENAME", "before", &name]).await;
    assert_eq!(product(&b).await, (false, Some((2, String::new())), Primary));
    assert!(!product(&a).await.0 && !product(&stack.add_replica(&[]).await).await.0);
    assert_eq!(
        count(&b, "cache_old_versions_refused_total", &[("tier", "local"), ("why", "older")]).await,
        1
    );
    assert_eq!(count(&b, "display_reads_total", &[("class", "product")]).await, 4);

    let _stalled = stall_relay(stack.postgres()).await;
    a.send(put_product("X", "11")).await.unwrap();
    let newest =
        |version| pb::DisplayProductRequest { min_version: Some(version), ..request.clone() };
    assert_eq!(b.send(newest(3)).await.unwrap().product.unwrap().price, "11");
    assert_eq!(refusal(b.send(newest(4)).await), "VERSION_NOT_REACHED");
    stack.finish().await;
}

#[tokio::test]
async fn no_text_in_ids_makes_two_items_share_a_redis_key() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let long = "货".repeat(42);
    let items = [
        ("a:b", "c", "d"),
        ("a", "b:c", "d"),
        ("a", "b", "c:d"),
        ("a:1:b", "1", "d"),
        ("a", "1:b:1", "d"),
        ("a", "b", "*"),
        ("a", "b", "{tag}"),
        ("a", "b", "'); redis.call('FLUSHALL') --"),
        ("a", "b", r#"x" \r\nFLUSHALL \u0000 %s"#),
        (&long, &long, &long),
    ];
    for (quantity, (owner, warehouse, sku)) in (1..).zip(items) {
        let (owner_id, warehouse_id) = (owner.into(), warehouse.into());
        a.send(pb::ReceiveStockRequest { owner_id, warehouse_id, ..receive(sku, quantity) })
            .await
            .unwrap();
    }
    settled(&stack).await;
    assert_eq!(stack.redis().query::<usize>(&["DBSIZE"]).await, items.len());
    for (quantity, (owner, warehouse, sku)) in (1..).zip(items) {
        let (owner_id, warehouse_id) = (owner.into(), warehouse.into());
        let reply = b
            .send(pb::DisplayStockRequest { owner_id, warehouse_id, ..display(sku) })
            .await
            .unwrap();
        let (item, source) = (reply.stock.unwrap(), reply.freshness.unwrap().source());
        assert_eq!((&*item.sku_id, totals(&item).0, source), (sku, quantity, Redis));
    }
    stack.finish().await;
}

#[tokio::test]
async fn readers_who_miss_at_once_share_their_loads() {
    let stack = steady().without_redis().replicas(2).start().await;
    let a = stack.replica(0);
    a.send(receive("X", 100)).await.unwrap();
    for replica in stack.replicas() {
        let readers = (0..1000).map(|_| surely(&replica, display("X")));
        let replies = futures_util::future::join_all(readers).await;
        assert!(replies.iter().all(|reply| reply.stock.as_ref().unwrap().version == 1));
        assert_eq!(primary_loads(&replica).await, 1);
    }

    // Display loads wait for connections of their own, and reservations for none of those.
    let flood = (0..10).map(|number| surely(&a, batch(skus(&format!("unknown-{number}-"), 1000))));
    let orders = (0..50).map(|number| a.send(reserve(&format!("order-{number}"), &[("X", 1)])));
    let (flood, orders) = tokio::join!(
        futures_util::future::join_all(flood),
        futures_util::future::try_join_all(orders)
    );
    assert!(flood.iter().flat_map(|reply| &reply.results).all(|result| !result.found));
    assert_eq!((orders.unwrap().len(), a.stock("X").await), (50, (100, 50, 50)));
    assert_eq!(primary_loads(&a).await, 10_001);
    let round_trips = count(&a, "db_pool_wait_seconds_count", &[("pool", "loads")]).await;
    assert!((20..2000).contains(&round_trips), "{round_trips}");
    stack.finish().await;
}
