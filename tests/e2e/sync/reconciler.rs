//! Redis entries that are garbage, or have been edited.

use prost::Message;
use stockade::cache::Entry;
use stockade_api::v1::{self as pb, Source};
use stockade_tests::harness::*;

use super::probe::*;

/// `entry` with another version and quantity, as one who knows the format could make it.
pub fn forged(mut entry: Entry, version: u64, on_hand: &str) -> Entry {
    let stock = pb::Stock::decode(entry.content.message).unwrap();
    entry.content.message =
        pb::Stock { version, on_hand: on_hand.into(), ..stock }.encode_to_vec().into();
    Entry { version, ..entry }
}

#[tokio::test]
async fn garbage_in_redis_is_a_miss_and_is_replaced() {
    let stack = steady().start().await;
    let (a, skus) = (stack.replica(0), skus("S", 5));
    a.send(receive_each(&skus)).await.unwrap();
    settled(&stack).await;
    let value = async |sku| {
        let slot = Slot::of(&stack, sku).await;
        slot.reaches(1).await.encode(&slot.name)
    };
    let (mut edited, mut cut) = (value(&skus[0]).await, value(&skus[1]).await);
    *edited.last_mut().unwrap() ^= 1;
    cut.truncate(60);
    let (anothers, unbeatable) = (value(&skus[4]).await, vec![b'f'; 64]);

    for (sku, garbage) in skus.iter().zip([edited, cut, anothers, unbeatable, b"\xff\0{}".into()]) {
        let slot = Slot::of(&stack, sku).await;
        slot.set(&garbage).await;
        diagnosed(&a, sku, "Redis holds garbage").await;
        assert_eq!(show(&a, sku).await.origin(), (1, Source::Primary, "redis_garbage"), "{sku}");
        slot.reaches(1).await;
    }
    assert_eq!(count(&a, "display_fallbacks_total", &[("reason", "redis_garbage")]).await, 5);
    stack.finish().await;
}

#[tokio::test]
async fn the_reconciler_finds_records_and_repairs_each_kind_of_drift() {
    let stack = steady().start().await;
    let a = stack.replica(0);
    let names = ["ahead", "behind", "content", "garbage", "sound"].map(String::from);
    a.send(receive_each(&names)).await.unwrap();
    let old = Slot::of(&stack, "behind").await.reaches(1).await;
    a.send(receive_each(&names)).await.unwrap();
    settled(&stack).await;

    let (ahead, content) = (Slot::of(&stack, "ahead").await, Slot::of(&stack, "content").await);
    ahead.plant(&forged(ahead.reaches(2).await, 9, "900")).await;
    content.plant(&forged(content.reaches(2).await, 2, "700")).await;
    Slot::of(&stack, "behind").await.plant(&old).await;
    Slot::of(&stack, "garbage").await.set(b"garbage").await;
    for (sku, words) in
        [("ahead", "Redis is ahead"), ("behind", "Redis is behind"), ("content", "other content")]
    {
        diagnosed(&a, sku, words).await;
    }
    // An entry that is ahead keeps out the true ones, and no cache has a say in a reservation.
    a.send(reserve("o", &[("ahead", 1)])).await.unwrap();
    assert_eq!(refusal(a.send(reserve("p", &[("content", 3)])).await), "INSUFFICIENT_STOCK");
    settled(&stack).await;
    assert_eq!(
        count(&a, "cache_old_versions_refused_total", &[("tier", "redis"), ("why", "older")]).await,
        1
    );
    assert_eq!((a.displayed("ahead").await.0, a.displayed("content").await.0), (900, 700));

    let reconciling = stack.add_replica(&[("STOCKADE_RECONCILE_INTERVAL", "100ms")]).await;
    let findings = async || {
        let summary = |repair: pb::Repair| {
            let item = &repair.items[0];
            (
                item.item.clone().unwrap().sku_id,
                repair.action,
                item.version_before,
                item.version_after,
            )
        };
        let mut findings: Vec<_> = repairs(&a).await.into_iter().map(summary).collect();
        findings.sort();
        findings
    };
    let expected = vec![
        ("ahead".into(), "drift_ahead".into(), Some(9), 3),
        ("behind".into(), "drift_behind".into(), Some(1), 2),
        ("content".into(), "drift_content".into(), Some(2), 2),
        ("garbage".into(), "drift_content".into(), None, 2),
    ];
    eventually_eq(expected, findings).await;
    for (kind, found) in [("ahead", 1), ("behind", 1), ("content", 2)] {
        assert_eq!(
            count(&reconciling, "sync_drift_total", &[("kind", kind)]).await,
            found,
            "{kind}"
        );
    }
    assert_eq!(count(&reconciling, "sync_drift_version_gap_sum", &[]).await, 7);
    assert!(reconciling.log().contains("a cache entry has drifted"));

    followed(&a).await;
    for sku in &names {
        let shown = a.send(display(sku)).await.unwrap();
        assert_eq!(
            (totals(&shown.stock.unwrap()).0, shown.freshness.unwrap().source()),
            (2, Source::Redis),
            "{sku}"
        );
    }
    stack.finish().await;
}

#[tokio::test]
async fn live_traffic_is_not_taken_for_drift_and_a_wrong_local_copy_is() {
    let stack = steady().replicas(2).env("STOCKADE_RECONCILE_INTERVAL", "20ms").start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    for round in 0..200 {
        let sku = format!("S{}", round % 3);
        bump(&a, &sku).await;
        show(&b, &sku).await;
    }
    settled(&stack).await;
    for replica in [&a, &b] {
        assert_eq!(count(replica, "sync_drift_total", &[]).await, 0);
    }

    let forgery = forged(Slot::of(&stack, "S0").await.entry().await.unwrap(), 4, "400");
    let link = Proxy::start(stack.redis().address()).await;
    let c = stack.add_replica(&[("STOCKADE_REDIS_URL", &stack.redis().url_via(&link))]).await;
    // No change names this item, so only its place in a local tier brings it to notice. A round
    // that comes before the cut finds it in Redis instead; then this tries again.
    let is_found_locally = async || {
        let sku = request_id();
        Slot::of(&stack, &sku).await.plant(&forgery).await;
        link.heal();
        show(&c, &sku).await;
        link.cut();
        eventually_eq(0, async || show(&c, &sku).await.version).await;
        repairs(&a).await.into_iter().find(|repair| repair.reason.starts_with("the local entry"))
    };
    let recorded = eventually_some("the drift is recorded", is_found_locally).await;
    let finding = (&*recorded.action, &*recorded.caller, recorded.items[0].version_before);
    assert_eq!(finding, ("drift_ahead", c.name(), Some(4)));
    stack.finish().await;
}
