//! `ExplainStock`, `RepairCache`, `WarmCache`, `ListRepairs` and `SetCacheControls`.

use stockade_api::v1::{
    self as pb, DeliveryState,
    Source::{Local, Primary, Redis},
};
use stockade_tests::harness::*;

use super::{probe::*, reconciler::forged};

fn repair(filter: pb::ItemFilter) -> pb::RepairCacheRequest {
    let (reason, operator_id) = ("wrong on the page".into(), "op-7".into());
    pb::RepairCacheRequest { reason, operator_id, filter: Some(filter), max_items: 0 }
}

fn controls() -> pb::SetCacheControlsRequest {
    pb::SetCacheControlsRequest {
        reason: "incident".into(),
        duration: Some(seconds(600)),
        ..Default::default()
    }
}

fn repaired_skus(repair: Option<pb::Repair>) -> Vec<String> {
    repair.unwrap().items.into_iter().map(|item| item.item.unwrap().sku_id).collect()
}

#[tokio::test]
async fn explain_shows_every_tier_every_replica_and_the_last_changes() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    for _ in 0..9 {
        bump(&a, "X").await;
    }
    let outcome = a.send(reserve("o", &[("X", 2)])).await.unwrap().outcome.unwrap();
    settled(&stack).await;
    assert_eq!(explain(&b, "X").await.copies[2].state, "empty");
    show(&b, "X").await;

    let everyone_has_reported = async || {
        let explained = explain(&b, "X").await;
        let current =
            explained.replicas.iter().filter(|replica| replica.feed_step == explained.feed_step);
        (current.count() == 2).then_some(explained)
    };
    let explained = eventually_some("both replicas have reported", everyone_has_reported).await;
    assert_eq!((&*explained.served_by, explained.redis_step), (b.name(), explained.feed_step));
    for (copy, source) in explained.copies.iter().zip([Primary, Redis, Local]) {
        let item = copy.stock.as_ref().unwrap();
        assert_eq!(
            (copy.source(), &*copy.state, item.version, totals(item)),
            (source, "present", 10, (9, 2, 7))
        );
        assert!(
            copy.read_time.is_some()
                && (source == Primary || copy.written_by.ends_with("(Redis writer)"))
        );
    }
    let versions = explained.changes.iter().map(|change| change.change.as_ref().unwrap().version);
    assert!(versions.eq((3..=10).rev()));
    assert!(
        explained.changes.iter().all(|change| change.delivery_state() == DeliveryState::Delivered)
    );
    let newest = explained.changes[0].change.as_ref().unwrap();
    assert_eq!(
        (&newest.request_id, &newest.event_id),
        (&outcome.request_id, &outcome.changes[0].event_id)
    );

    diagnosed(&b, "X", "All is well").await;
    diagnosed(&b, "x", "The primary has no such item").await;
    a.freeze();
    diagnosed(&b, "X", "Replica replica-0 is").await;
    a.thaw();
    assert!(a.terminate().await.success());
    assert_eq!(explain(&b, "X").await.replicas.len(), 1);
    stack.finish().await;
}

#[tokio::test]
async fn a_repair_reaches_redis_and_every_replica_and_is_recorded() {
    let stack = steady().replicas(2).start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "X").await);
    bump(&a, "X").await;
    settled(&stack).await;
    slot.plant(&forged(slot.reaches(1).await, 5, "500")).await;
    assert_eq!(b.displayed("X").await.0, 500);

    let filter = pb::ItemFilter {
        owner_id: Some(OWNER.into()),
        sku_id: Some("X".into()),
        ..Default::default()
    };
    let record = a.send(repair(filter.clone())).await.unwrap().repair.unwrap();
    assert_eq!(
        (&*record.action, &*record.reason, &*record.operator_id),
        ("repair", "wrong on the page", "op-7")
    );
    assert_eq!(
        (record.item_count, record.items[0].version_before, record.items[0].version_after),
        (1, Some(5), 1)
    );
    assert!(record.create_time.is_some() && record.filter.as_ref() == Some(&filter));
    assert_eq!(repairs(&b).await, [record]);
    followed(&b).await;
    assert_eq!(show(&b, "X").await.origin(), (1, Redis, "local_miss"));
    assert_eq!(slot.reaches(1).await.content.written_by, "replica-0 (repair)");

    a.send(put_product("X", "2")).await.unwrap();
    let items = a.send(repair(filter.clone())).await.unwrap().repair.unwrap().items;
    let warehouses: Vec<_> =
        items.into_iter().map(|item| item.item.unwrap().warehouse_id).collect();
    assert_eq!(warehouses, [WAREHOUSE, ""], "the SKU's product is repaired too");

    let unexplained = pb::RepairCacheRequest { reason: String::new(), ..repair(filter.clone()) };
    let unbounded = pb::RepairCacheRequest { max_items: 100_001, ..repair(filter.clone()) };
    assert_eq!(
        [refusal(a.send(unexplained).await), refusal(a.send(unbounded).await)],
        ["INVALID_FIELD"; 2]
    );
    stack.redis().kill().await;
    assert_eq!(refusal(a.send(repair(filter)).await), "REDIS_UNAVAILABLE");
    assert_eq!(repairs(&b).await[0].item_count, 2, "the replicas were reached, so it is recorded");
    stack.finish().await;
}

#[tokio::test]
async fn repairs_select_by_each_filter_take_the_busiest_first_and_are_listed_in_pages() {
    let stack = steady().without_redis().start().await;
    let a = stack.replica(0);
    for (sku, location, batch) in [("P", "A-1", "L1"), ("Q", "A-2", "L2"), ("R", "B-1", "L1")] {
        a.send(receive_at(sku, location, batch, 1)).await.unwrap();
    }
    a.send(pb::ReceiveStockRequest { warehouse_id: "west".into(), ..receive("S", 1) })
        .await
        .unwrap();
    a.send(pb::ReceiveStockRequest { owner_id: "other".into(), ..receive("T", 1) }).await.unwrap();

    let (any, some) = (pb::ItemFilter::default, |text: &str| Some(text.to_owned()));
    for (filter, expected) in [
        (any(), "PQRST"),
        (pb::ItemFilter { owner_id: some("other"), ..any() }, "T"),
        (pb::ItemFilter { warehouse_id: some("west"), ..any() }, "S"),
        (pb::ItemFilter { sku_id: some("Q"), ..any() }, "Q"),
        (pb::ItemFilter { location_prefix: some("A-"), ..any() }, "PQ"),
        (pb::ItemFilter { batch_no: some("L1"), ..any() }, "PR"),
    ] {
        assert_eq!(repaired_skus(a.send(repair(filter)).await.unwrap().repair).concat(), expected);
    }
    followed(&a).await;
    a.send(batch(["P", "Q", "R"])).await.unwrap();
    a.send(batch(["R", "R", "R", "R", "Q", "Q"])).await.unwrap();
    let two = pb::RepairCacheRequest { max_items: 2, ..repair(any()) };
    assert_eq!(repaired_skus(a.send(two).await.unwrap().repair), ["R", "Q"]);

    let request =
        pb::ListRepairsRequest { owner_id: some(OWNER), page_size: 4, ..Default::default() };
    let first = a.send(request.clone()).await.unwrap();
    let last = a
        .send(pb::ListRepairsRequest { page_token: first.next_page_token, ..request })
        .await
        .unwrap();
    let counts: Vec<_> =
        first.repairs.iter().chain(&last.repairs).map(|repair| repair.item_count).collect();
    assert_eq!((counts, &*last.next_page_token), (vec![2, 2, 2, 1, 1, 5], ""));
    stack.finish().await;
}

#[tokio::test]
async fn warming_fills_redis_and_every_replica_with_one_read_of_the_primary() {
    let stack = steady().replicas(2).env("STOCKADE_REPAIR_RATE", "500").start().await;
    let (a, b, skus) = (stack.replica(0), stack.replica(1), skus("S", 600));
    a.send(receive_each(&skus)).await.unwrap();
    settled(&stack).await;
    stack.redis().query::<()>(&["FLUSHALL"]).await;

    let warm = pb::WarmCacheRequest { reason: "before the sale".into(), ..Default::default() };
    let started = std::time::Instant::now();
    let record = a.send(warm).await.unwrap().repair.unwrap();
    assert!(started.elapsed().as_millis() >= 700, "only the first 250 items may beat the rate");
    assert_eq!((&*record.action, record.item_count, record.items.len()), ("warm", 600, 100));
    assert_eq!(stack.redis().query::<usize>(&["DBSIZE"]).await, 600);
    for replica in [&a, &b] {
        for sku in [&skus[0], &skus[300], &skus[599]] {
            eventually_eq("present".to_owned(), async || {
                explain(replica, sku).await.copies.remove(2).state
            })
            .await;
            assert_eq!(show(replica, sku).await.origin(), (1, Local, ""));
        }
        assert_eq!(primary_loads(replica).await, 0);
    }
    stack.finish().await;
}

#[tokio::test]
async fn incident_controls_hold_on_every_replica_until_they_are_lifted_or_end() {
    let stack = steady().replicas(2).start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "Y").await);
    a.send(receive_each(&["X".into(), "Y".into()])).await.unwrap();
    settled(&stack).await;

    let item =
        pb::ItemRef { owner_id: OWNER.into(), warehouse_id: WAREHOUSE.into(), sku_id: "X".into() };
    let bypass = pb::SetCacheControlsRequest {
        bypass_items: vec![item],
        pause_redis_writer: true,
        ..controls()
    };
    let set = a.send(bypass.clone()).await.unwrap().controls;
    assert_eq!(show(&a, "X").await.origin(), (1, Primary, "bypass"));
    diagnosed(&b, "X", "makes this item bypass the caches").await;
    assert_eq!(explain(&b, "X").await.controls, set);
    for _ in 0..2 {
        assert_eq!(show(&b, "X").await.origin(), (1, Primary, "bypass"));
    }
    assert_eq!(show(&b, "Y").await.source, Redis);

    bump(&a, "Y").await;
    diagnosed(&b, "Y", "The Redis writer is").await;
    assert_eq!(
        (slot.version().await, undelivered(&b).await),
        (Some(1), vec![("Y".into(), 2, DeliveryState::Pending)])
    );
    assert_eq!(show(&b, "Y").await.origin(), (2, Primary, "redis_behind"));

    a.send(pb::SetCacheControlsRequest { forbid_primary_loads: true, ..controls() }).await.unwrap();
    diagnosed(&b, "X", "forbids display loads").await;
    settled(&stack).await;
    assert_eq!(refusal(b.send(display("uncached")).await), "PRIMARY_UNAVAILABLE");
    assert_eq!((show(&b, "X").await.source, show(&a, "Y").await.source), (Local, Redis));
    b.send(reserve("o", &[("X", 1)])).await.unwrap();

    b.send(controls()).await.unwrap();
    assert_eq!(
        (show(&b, "uncached").await.source, explain(&b, "X").await.controls),
        (Primary, None)
    );
    b.send(pb::SetCacheControlsRequest { duration: Some(seconds(1)), ..bypass.clone() })
        .await
        .unwrap();
    eventually_eq(Local, async || show(&b, "X").await.source).await;

    for duration in [None, Some(seconds(0)), Some(seconds(86_401))] {
        assert_eq!(
            refusal(a.send(pb::SetCacheControlsRequest { duration, ..bypass.clone() }).await),
            "INVALID_FIELD"
        );
    }
    let actions: Vec<_> = repairs(&a).await.into_iter().map(|repair| repair.action).collect();
    assert_eq!(actions, ["controls"; 4]);
    stack.finish().await;
}

#[tokio::test]
async fn a_repair_that_redis_refuses_says_so() {
    let stack = steady().start().await;
    let a = stack.replica(0);
    bump(&a, "X").await;
    Slot::of(&stack, "X").await.reaches(1).await;

    stack.redis().query::<()>(&["ACL", "SETUSER", "default", "resetkeys", "~other:*"]).await;
    assert_eq!(refusal(a.send(repair(pb::ItemFilter::default())).await), "REDIS_UNAVAILABLE");
    stack.redis().query::<()>(&["ACL", "SETUSER", "default", "allkeys"]).await;
    a.send(repair(pb::ItemFilter::default())).await.unwrap();
    stack.finish().await;
}
