//! Redis that fails as a whole, or goes back in time.

use std::time::SystemTime;

use stockade_api::v1::{self as pb, DeliveryState, Source};
use stockade_tests::harness::*;

use super::probe::*;

/// Breaks Redis with `start` and mends it with `end`. Meanwhile nothing else suffers.
async fn outlasts(start: impl AsyncFnOnce(&Redis), end: impl AsyncFnOnce(&Redis)) {
    let stack = steady()
        .replicas(2)
        .env("STOCKADE_REDIS_TIMEOUT", "200ms")
        .env("STOCKADE_RETRY_DELAYS", "1ms");
    let stack = stack.start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "X").await);
    a.send(receive("X", 10)).await.unwrap();
    settled(&stack).await;
    assert_eq!(show(&b, "X").await.version, 1);

    start(stack.redis()).await;
    for version in 2..=6 {
        a.send(reserve(&request_id(), &[("X", 1)])).await.unwrap();
        followed(&b).await;
        let shown = show(&b, "X").await;
        assert_eq!((shown.version, shown.source, shown.stale), (version, Source::Primary, false));
        assert!(shown.reason.starts_with("redis_"), "{shown:?}");
    }
    eventually_eq(5, async || count(&b, "sync_backlog_steps", &[]).await).await;
    assert_eq!(undelivered(&b).await, [("X".into(), 6, DeliveryState::Pending)]);
    diagnosed(&b, "X", "The Redis writer is").await;
    assert!(a.is_ready().await && b.is_ready().await);

    end(stack.redis()).await;
    settled(&stack).await;
    assert_eq!((slot.version().await, undelivered(&b).await), (Some(6), vec![]));
    let reads_redis = async || {
        let version = bump(&a, "X").await;
        settled(&stack).await;
        show(&b, "X").await.origin() == (version, Source::Redis, "local_miss")
    };
    eventually("reads return to Redis", reads_redis).await;
    for replica in [&a, &b] {
        eventually_eq(1, async || count(replica, "redis_up", &[]).await).await;
        eventually_eq(0, async || count(replica, "sync_backlog_steps", &[]).await).await;
        assert_eq!(
            count(replica, "sync_retries_total", &[]).await,
            0,
            "an outage is no key's fault"
        );
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_frozen_redis_is_outlasted() {
    outlasts(async |redis| redis.freeze(), async |redis| redis.thaw()).await;
}

#[tokio::test]
async fn a_killed_redis_is_outlasted() {
    outlasts(async |redis| redis.kill().await, async |redis| redis.restart().await).await;
}

#[tokio::test]
async fn a_demoted_redis_is_outlasted() {
    let master = Redis::start(&[]).await;
    let port = master.address().port().to_string();
    outlasts(
        async |redis| redis.query(&["REPLICAOF", "127.0.0.1", &port]).await,
        async |redis| redis.query(&["REPLICAOF", "NO", "ONE"]).await,
    )
    .await;
}

#[tokio::test]
async fn a_full_redis_is_outlasted() {
    outlasts(
        async |redis| redis.query(&["CONFIG", "SET", "maxmemory", "1"]).await,
        async |redis| redis.query(&["CONFIG", "SET", "maxmemory", "0"]).await,
    )
    .await;
}

#[tokio::test]
async fn a_replica_starts_and_serves_while_redis_is_down() {
    let stack = steady().replicas(0).start().await;
    stack.redis().kill().await;
    let a = stack.add_replica(&[]).await;
    bump(&a, "X").await;
    assert_eq!(show(&a, "X").await.origin(), (1, Source::Primary, "redis_unavailable"));
    assert_eq!(count(&a, "display_fallbacks_total", &[("reason", "redis_unavailable")]).await, 1);
    assert_eq!(
        (count(&a, "redis_up", &[]).await, &*explain(&a, "X").await.copies[1].state),
        (0, "unreachable")
    );

    stack.redis().restart().await;
    Slot::of(&stack, "X").await.reaches(1).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_rewound_redis_is_believed_only_where_it_is_right() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    for sku in ["X", "Y", "unchanged"] {
        bump(&a, sku).await;
    }
    settled(&stack).await;
    stack.redis().query::<()>(&["SAVE"]).await;
    bump(&a, "X").await;
    bump(&a, "Y").await;
    settled(&stack).await;
    stack.redis().restart().await;
    let slot = Slot::of(&stack, "X").await;
    eventually_eq("present".to_owned(), async || explain(&b, "X").await.copies.remove(1).state)
        .await;
    assert_eq!(slot.version().await, Some(1));

    // A replica that starts now has to learn from the feed what it was not there to hear.
    let newcomer = stack.add_replica(&[]).await;
    for (replica, sku) in [(&b, "X"), (&newcomer, "Y")] {
        assert_eq!(show(replica, sku).await.origin(), (2, Source::Primary, "redis_behind"));
        let labels = [("tier", "local"), ("why", "older")];
        assert_eq!(count(replica, "cache_old_versions_refused_total", &labels).await, 1);
        let now = SystemTime::now();
        followed(replica).await;
        let shown = show(replica, "unchanged").await;
        assert!(
            shown.origin() == (1, Source::Redis, "local_miss") && shown.as_of >= now,
            "{shown:?}"
        );
    }
    slot.reaches(2).await;
    stack.finish().await;
}

#[tokio::test]
async fn an_entry_from_before_what_a_replica_knows_of_the_feed_is_not_shown() {
    let stack = steady().start().await;
    let (a, slot) = (stack.replica(0), Slot::of(&stack, "X").await);
    bump(&a, "X").await;
    let old = slot.reaches(1).await;
    bump(&a, "X").await;
    bump(&a, "other").await;
    settled(&stack).await;
    stack
        .postgres()
        .execute("DELETE FROM stockade.feed WHERE step < (SELECT max(step) FROM stockade.feed)")
        .await;
    slot.plant(&old).await;

    let newcomer = stack.add_replica(&[]).await;
    assert_eq!(show(&newcomer, "X").await.origin(), (2, Source::Primary, "redis_behind"));
    stack.finish().await;
}

#[tokio::test]
async fn an_item_too_large_for_redis_replaces_its_older_version_there_and_is_read_from_the_primary()
{
    let stack = steady().replicas(2).start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "X").await);
    bump(&a, "X").await;
    slot.reaches(1).await;
    let mut receipt = receive("X", 1);
    let bin = |number| pb::ReceiveLine {
        location_id: format!("{number:0128}"),
        ..receipt.lines[0].clone()
    };
    receipt.lines = (0..1000).map(bin).collect();
    a.send(receipt).await.unwrap();
    assert!(slot.reaches(2).await.content.positions.is_empty());
    assert_eq!(show(&b, "X").await.origin(), (2, Source::Primary, "redis_miss"));
    assert_eq!(b.displayed("X").await, (1001, 0, 1001));
    stack.finish().await;
}
