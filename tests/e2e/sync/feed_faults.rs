//! Faults between a commit and the feed: kills, stalls, late commits and deliveries out of order.

use std::time::SystemTime;

use sqlx::{Executor, PgConnection};
use stockade_api::v1::{self as pb, DeliveryState, Source};
use stockade_tests::harness::*;
use tokio_util::sync::CancellationToken;

use super::probe::*;

const IN_OUTBOX: &str = "SELECT count(*) FROM stockade.outbox";

/// Leaves version 2 of X in the outbox, while the second replica holds version 1 and is watched.
async fn stall_with_a_change(stack: &Stack) -> (Watch, PgConnection) {
    let (a, b) = (stack.replica(0), stack.replica(1));
    bump(&a, "X").await;
    settled(stack).await;
    assert_eq!(show(&b, "X").await.version, 1);
    let stall = (Watch::all(&b).await, stall_relay(stack.postgres()).await);
    bump(&a, "X").await;
    stall
}

#[tokio::test]
async fn a_commit_whose_replica_is_killed_reaches_the_feed_and_the_caches() {
    let stack = steady().replicas(2).start().await;
    let (a, b, slot) = (stack.replica(0), stack.replica(1), Slot::of(&stack, "X").await);
    a.send(receive("X", 10)).await.unwrap();
    assert_eq!(b.displayed("X").await, (10, 0, 10));
    let mut watch = Watch::all(&b).await;

    let (stalled, order) = (stall_relay(stack.postgres()).await, reserve("o", &[("X", 3)]));
    let first = a.send(order.clone()).await.unwrap().outcome.unwrap();
    a.kill().await;
    assert_eq!(stack.postgres().number(IN_OUTBOX).await, 1);
    drop(stalled);

    assert_eq!(watch.take(1).await, [("X".into(), 2)]);
    slot.reaches(2).await;
    assert_eq!(b.displayed("X").await, (10, 3, 7));
    let newest = explain(&b, "X").await.changes.remove(0);
    assert_eq!(newest.delivery_state(), DeliveryState::Delivered);
    assert_eq!(newest.change.unwrap().event_id, first.changes[0].event_id);

    let retry = b.send(order).await.unwrap().outcome.unwrap();
    assert_eq!(retry, pb::Outcome { replayed: true, ..first });
    assert_eq!((b.stock("X").await, count(&b, "replays_total", &[]).await), ((10, 3, 7), 1));
    stack.finish().await;
}

#[tokio::test]
async fn a_fill_that_is_held_back_never_passes_for_fresh() {
    let stack = steady().start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let b = stack.add_replica(&[("STOCKADE_DATABASE_URL", &stack.postgres().url_via(&link))]).await;
    let a = stack.replica(0);

    for is_flushed in [false, true] {
        // On a slow machine the load may come after the write, or time out; then this tries again.
        let race = async || {
            let sku = request_id();
            bump(&a, &sku).await;
            settled(&stack).await;
            stack.redis().query::<()>(&["FLUSHALL"]).await;
            surely(&b, display(&request_id())).await;

            link.hold_replies();
            let reader = tokio::spawn(b.send(display(&sku)));
            a_moment().await;
            bump(&a, &sku).await;
            let acknowledged = SystemTime::now();
            if is_flushed {
                Slot::of(&stack, &sku).await.reaches(2).await;
                stack.redis().query::<()>(&["FLUSHALL"]).await;
            }
            link.heal();
            let reply = reader.await.unwrap().ok()?;
            let held = Shown::new(reply.stock.map(|stock| stock.version), reply.freshness);
            (held.version == 1).then_some((sku, acknowledged, held))
        };
        let (sku, acknowledged, held) = eventually_some("a fill is held back", race).await;
        assert!(held.source == Source::Primary && held.as_of < acknowledged, "{held:?}");

        for replica in [&b, &a, &stack.add_replica(&[]).await] {
            let is_current = async || {
                let shown = show(replica, &sku).await;
                assert!(shown.version == 2 || shown.as_of < acknowledged, "{shown:?}");
                shown.version == 2
            };
            eventually("the new version shows", is_current).await;
        }
        Slot::of(&stack, &sku).await.reaches(2).await;
    }
    stack.finish().await;
}

#[tokio::test]
async fn old_and_repeated_deliveries_change_nothing_and_are_counted() {
    let stack = steady().start().await;
    let (a, slot) = (stack.replica(0), Slot::of(&stack, "X").await);
    let mut steps = Vec::new();
    for _ in 0..2 {
        bump(&a, "X").await;
        settled(&stack).await;
        steps.push(stack.postgres().number("SELECT max(step) FROM stockade.feed").await);
    }
    assert_eq!(show(&a, "X").await.version, 2);

    for step in steps {
        let again =
            format!("SELECT stockade.publish(entries) FROM stockade.feed WHERE step = {step}");
        stack.postgres().execute(&again).await;
        settled(&stack).await;
        assert_eq!(
            (show(&a, "X").await.origin(), slot.version().await),
            ((2, Source::Local, ""), Some(2))
        );
    }
    // The writer sends Redis what the primary has now, so there both are repeats.
    for (tier, why, refused) in
        [("local", "older", 1), ("local", "repeated", 1), ("redis", "repeated", 2)]
    {
        let counted =
            count(&a, "cache_old_versions_refused_total", &[("tier", tier), ("why", why)]).await;
        assert_eq!(counted, refused, "{tier} {why}");
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_late_commit_is_not_skipped_and_an_idle_transaction_holds_up_nothing() {
    let stack = steady().replicas(2).start().await;
    let (a, b, postgres) = (stack.replica(0), stack.replica(1), stack.postgres());
    bump(&a, "late").await;
    settled(&stack).await;
    assert_eq!(show(&b, "late").await.version, 1);
    let mut watch = Watch::all(&b).await;
    let mut idle = postgres.connect().await;
    idle.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()")
        .await
        .unwrap();

    // The service gives up on a statement that takes long, so a real commit's outbox row is moved
    // into a transaction that stays open.
    let mut late = stall_relay(postgres).await;
    bump(&a, "late").await;
    let taken = sqlx::query_scalar("DELETE FROM stockade.outbox RETURNING entries");
    let entries: String = taken.fetch_one(&mut late).await.unwrap();
    late.execute("BEGIN; SELECT pg_advisory_unlock_all()").await.unwrap();
    sqlx::query("SELECT stockade.publish($1)").bind(entries).execute(&mut late).await.unwrap();

    for version in 1..=5 {
        bump(&a, "prompt").await;
        assert_eq!(watch.take(1).await, [("prompt".into(), version)]);
    }
    late.execute("COMMIT").await.unwrap();
    assert_eq!(watch.take(1).await, [("late".into(), 2)]);
    settled(&stack).await;
    assert_eq!(show(&b, "late").await.origin(), (2, Source::Redis, "local_miss"));
    assert_eq!(
        (undelivered(&b).await, count(&b, "feed_generations_total", &[]).await),
        (vec![], 1)
    );
    stack.finish().await;
}

#[tokio::test]
async fn while_the_relay_is_stalled_old_answers_say_so() {
    let stack = short_window().replicas(2).start().await;
    let (b, slot) = (stack.replica(1), Slot::of(&stack, "X").await);
    let (mut watch, stalled) = stall_with_a_change(&stack).await;
    let acknowledged = SystemTime::now();
    for lag in ["feed_lag_seconds", "sync_oldest_age_seconds"] {
        rises_above(&b, lag, 2.0).await;
    }
    diagnosed(&b, "X", "The relay has moved nothing").await;
    assert_eq!(explain(&b, "X").await.changes[0].delivery_state(), DeliveryState::Pending);
    assert!(watch.next().await.unwrap().changes.is_empty() && watch.as_of < acknowledged);

    let old = show(&b, "X").await;
    assert!(
        old.origin() == (1, Source::Local, "") && old.stale && old.as_of < acknowledged,
        "{old:?}"
    );
    eventually_eq(2, async || show(&b, "X").await.version).await;
    assert!(count(&b, "display_stale_total", &[("class", "stock")]).await >= 1);
    assert!(b.is_ready().await);

    drop(stalled);
    assert_eq!(watch.take(1).await, [("X".into(), 2)]);
    slot.reaches(2).await;
    for lag in ["feed_lag_seconds", "sync_oldest_age_seconds"] {
        eventually_eq(0, async || count(&b, lag, &[]).await).await;
    }
    diagnosed(&b, "X", "All is well").await;
    stack.finish().await;
}

#[tokio::test]
async fn a_backlog_is_relayed_in_parts_and_only_the_last_vouches_for_the_time() {
    let stack = steady().replicas(0).without_redis().start().await;
    let mut session = stack.postgres().connect().await;
    let mut relay = async || {
        let call = "SELECT step, is_drained FROM stockade.relay(NULL, now())";
        sqlx::query_as::<_, (i64, bool)>(call).fetch_one(&mut session).await.unwrap()
    };
    assert_eq!(relay().await, (2, true));
    stack.postgres().execute("SELECT stockade.publish('') FROM generate_series(1, 5001)").await;
    assert_eq!([relay().await, relay().await], [(5002, false), (5003, true)]);
    stack
        .postgres()
        .execute("SELECT stockade.publish(repeat(' ', 5 << 20)) FROM generate_series(1, 3)")
        .await;
    assert_eq!([relay().await, relay().await], [(5005, false), (5006, true)]);
    assert_eq!(relay().await, (5006, true));
}

#[tokio::test]
async fn a_step_that_cannot_be_read_is_a_dead_letter_and_empties_the_local_tiers() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let (mut watch, stalled) = stall_with_a_change(&stack).await;
    stack.postgres().execute("UPDATE stockade.outbox SET entries = 'damaged'").await;
    bump(&a, "Y").await;
    let acknowledged = SystemTime::now();
    drop(stalled);
    settled(&stack).await;

    let shown = show(&b, "X").await;
    assert!(shown.version == 2 || shown.as_of < acknowledged, "{shown:?}");
    assert_eq!(show(&b, "Y").await.origin(), (1, Source::Redis, "local_miss"));
    let dead = undelivered(&b).await;
    assert!(
        matches!(&dead[..], [(step, 0, DeliveryState::Dead)] if step.starts_with("feed step")),
        "{dead:?}"
    );
    let ended = eventually_some("the stream ends", async || watch.next().await.err()).await;
    assert_eq!(reason(&ended), "CURSOR_EXPIRED");
    stack.finish().await;
}

#[tokio::test]
async fn a_replica_that_freezes_with_a_lock_holds_up_neither_the_item_nor_the_feed() {
    let stack = steady().replicas(2).start().await;
    let (a, b, stop) = (stack.replica(0), stack.replica(1), CancellationToken::new());
    let mut watch = Watch::all(&b).await;
    // Only a replica that has met a conflict locks an item ahead of its commit.
    let write = async |replica: &Replica| {
        let mut written = 0;
        while !stop.is_cancelled() {
            bump(replica, "X").await;
            written += 1;
        }
        written
    };
    let freeze = async {
        let holding = "SELECT count(*) FROM pg_stat_activity
                       WHERE state = 'idle in transaction' AND backend_xid IS NOT NULL
                         AND state_change < now() - interval '150 ms'";
        let is_caught = async || {
            a.freeze();
            a_moment().await;
            let is_holding = stack.postgres().number(holding).await > 0;
            if !is_holding {
                a.thaw();
            }
            is_holding
        };
        eventually("a replica is frozen with a lock", is_caught).await;
        stop.cancel();
        let version = bump(&b, "X").await;
        let seen = watch.take(version.try_into().unwrap()).await;
        assert!(seen.iter().map(|(_, version)| *version).eq(1..=seen.len() as u64));
        let slot = Slot::of(&stack, "X").await;
        eventually("Redis follows", async || slot.version().await >= Some(version)).await;
        a.thaw();
    };
    let (through_a, through_b, ()) = tokio::join!(write(&a), write(&b), freeze);

    let total = through_a + through_b + 1;
    assert_eq!(b.stock("X").await.0, total);
    followed(&a).await;
    assert_eq!(a.displayed("X").await.0, total);
    stack.finish().await;
}
