//! PostgreSQL that dies, goes silent, lags on a standby, or goes back in time.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use futures_util::future::join_all;
use stockade_api::v1::{
    self as pb,
    Source::{Local, Primary, Standby},
};
use stockade_tests::harness::*;
use tokio_util::sync::CancellationToken;

use super::probe::*;

async fn replayed(primary: &Postgres, standby: &Postgres) {
    let head = "SELECT max(step) FROM stockade.feed";
    let step = primary.number(head).await;
    eventually("the standby has caught up", async || standby.number(head).await >= step).await;
}

#[tokio::test]
async fn killing_postgres_under_load_loses_no_acknowledged_write() {
    let stack = steady().replicas(2).start().await;
    let (b, stop, written) = (stack.replica(1), CancellationToken::new(), AtomicU64::new(0));
    let cursor = Watch::all(&b).await.cursor;
    let write = async |number: usize| {
        while !stop.is_cancelled() {
            bump(&stack.replica(number % 2), "X").await;
            written.fetch_add(1, Relaxed);
        }
    };
    let kill = async {
        eventually("writes flow", async || written.load(Relaxed) > 50).await;
        stack.postgres().kill().await;
        assert_eq!(refusal(b.send(reserve("o", &[("X", 1)])).await), "PRIMARY_UNAVAILABLE");
        eventually("the replica is unready", async || !b.is_ready().await).await;
        assert_eq!(count(&b, "db_primary_up", &[]).await, 0);
        let before = written.load(Relaxed);
        stack.postgres().restart().await;
        eventually("writes flow again", async || written.load(Relaxed) > before + 50).await;
        stop.cancel();
    };
    tokio::join!(join_all((0..8).map(write)), kill);

    let total = written.load(Relaxed);
    settled(&stack).await;
    assert_eq!(b.stock("X").await, (total.cast_signed(), 0, total.cast_signed()));
    assert_eq!(
        (show(&b, "X").await.version, Slot::of(&stack, "X").await.version().await),
        (total, Some(total))
    );
    let seen = Watch::resume(&b, &cursor).await.unwrap().take(total.try_into().unwrap()).await;
    assert!(seen.iter().map(|(_, version)| *version).eq(1..=total));
    assert_eq!(
        (count(&b, "db_primary_up", &[]).await, count(&b, "feed_generations_total", &[]).await),
        (1, 2)
    );
    stack.finish().await;
}

#[tokio::test]
async fn a_silent_primary_fails_calls_and_is_used_again_once_it_answers() {
    let stack = short_window().start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let b = stack.add_replica(&[("STOCKADE_DATABASE_URL", &stack.postgres().url_via(&link))]).await;
    bump(&b, "X").await;
    followed(&b).await;
    show(&b, "X").await;

    link.black_hole();
    bump(&stack.replica(0), "X").await;
    let (acknowledged, write) = (SystemTime::now(), receive("X", 1));
    let (written, loaded, got) =
        tokio::join!(b.send(write.clone()), b.send(display("uncached")), b.send(get_stock("X")));
    assert_eq!([refusal(written), refusal(loaded), refusal(got)], ["PRIMARY_UNAVAILABLE"; 3]);
    let shown = show(&b, "X").await;
    assert!(
        shown.origin() == (1, Local, "") && shown.stale && shown.as_of < acknowledged,
        "{shown:?}"
    );
    eventually("the replica is unready", async || !b.is_ready().await).await;
    rises_above(&b, "feed_lag_seconds", 1.0).await;

    // The held commit now reaches the server too, and the retry must not apply it again.
    link.heal();
    assert_eq!(surely(&b, write).await.outcome.unwrap().changes[0].version, 3);
    followed(&b).await;
    assert_eq!((b.displayed("X").await, b.is_ready().await), ((3, 0, 3), true));
    stack.finish().await;
}

#[tokio::test]
async fn gets_that_queue_behind_a_silent_primary_are_shed() {
    let stack = steady().replicas(0).env("STOCKADE_READ_CONNECTIONS", "1").start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let a = stack.add_replica(&[("STOCKADE_DATABASE_URL", &stack.postgres().url_via(&link))]).await;

    // Read a batch at a time, these would outlast their deadline.
    link.black_hole();
    let answers = join_all((0..1000).map(|_| a.send(get_stock("X")))).await;
    let reasons: BTreeSet<_> = answers.into_iter().map(refusal).collect();
    assert_eq!(Vec::from_iter(reasons), ["OVERLOADED", "PRIMARY_UNAVAILABLE"]);
    link.heal();
    stack.finish().await;
}

#[tokio::test]
async fn loads_leave_a_standby_while_it_is_paused_or_down() {
    let stack = short_window().without_redis().with_standby().replicas(2).start().await;
    let (a, b, standby) = (stack.replica(0), stack.replica(1), stack.standby());
    let loads_from_standby = async || {
        let sku = request_id();
        bump(&a, &sku).await;
        followed(&b).await;
        replayed(stack.postgres(), standby).await;
        let shown = show(&b, &sku).await;
        assert_eq!(shown.version, 1);
        shown.source == Standby
    };
    bump(&a, "X").await;
    eventually("loads go to the standby", loads_from_standby).await;
    assert!(count(&b, "cache_loads_total", &[("source", "standby")]).await >= 1);

    standby.execute("SELECT pg_wal_replay_pause()").await;
    let paused = "SELECT (pg_get_wal_replay_pause_state() = 'paused')::int::bigint";
    eventually_eq(1, async || standby.number(paused).await).await;
    bump(&a, "X").await;
    let acknowledged = SystemTime::now();
    let early = show(&b, "X").await;
    assert!(early.version == 2 || early.as_of < acknowledged, "{early:?}");
    bump(&a, "X").await;
    followed(&b).await;
    assert_eq!(show(&b, "X").await.origin(), (3, Primary, "standby_behind"));

    rises_above(&b, "db_standby_lag_seconds", 1.0).await;
    let before = count(&b, "cache_loads_total", &[("source", "standby")]).await;
    assert_eq!(show(&b, "Y").await.origin(), (0, Primary, "standby_behind"));
    assert_eq!(count(&b, "cache_loads_total", &[("source", "standby")]).await, before);

    standby.execute("SELECT pg_wal_replay_resume()").await;
    eventually("loads return to the standby", loads_from_standby).await;
    eventually_eq(0, async || count(&b, "db_standby_lag_seconds", &[]).await).await;

    standby.kill().await;
    assert_eq!(show(&b, "Z").await.origin(), (0, Primary, "standby_unavailable"));
    bump(&a, "X").await;
    rises_above(&b, "db_standby_lag_seconds", 1.0).await;
    standby.restart().await;
    eventually("loads return to the standby", loads_from_standby).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_replica_shows_its_own_write_to_a_new_primary_before_its_follower_gets_there() {
    let stack = Stack::builder().replicas(0).start().await;
    let front = Proxy::start(stack.postgres().address()).await;
    let stream = Proxy::start(stack.postgres().address()).await;
    let standby = stack.postgres().start_standby_via(&stream).await;
    let url = stack.postgres().url_via(&front);
    let a = stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    a.send(receive("X", 5)).await.unwrap();
    standby.until("EXISTS (SELECT FROM stockade.stock)").await;
    stream.cut();
    a.send(receive("X", 100)).await.unwrap();
    assert_eq!(a.displayed("X").await, (105, 0, 105));

    stack.postgres().kill().await;
    standby.promote().await;
    let _stall = stockade_tests::relay::Stall::begin(standby.connect().await).await.unwrap();
    front.redirect(standby.address());
    surely(&a, reserve("o", &[("X", 4)])).await;
    assert_eq!(totals(&surely(&a, display("X")).await.stock.unwrap()), (5, 4, 1));
}

#[tokio::test]
async fn a_batch_expiry_that_a_failover_has_lost_is_made_again() {
    let stack = Stack::builder().without_redis().replicas(0).start().await;
    let front = Proxy::start(stack.postgres().address()).await;
    let stream = Proxy::start(stack.postgres().address()).await;
    let standby = stack.postgres().start_standby_via(&stream).await;
    let url = stack.postgres().url_via(&front);
    let a = stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    let mut milk = receive("MILK", 5);
    milk.lines[0].batch_no = "B1".into();
    milk.lines[0].expire_time = Some((SystemTime::now() + Duration::from_secs(3)).into());
    a.send(milk).await.unwrap();
    standby.until("EXISTS (SELECT FROM stockade.stock)").await;

    stream.cut();
    let is_locked = "(SELECT locked FROM stockade.stock) = 5";
    stack.postgres().until(is_locked).await;
    stack.postgres().kill().await;
    standby.promote().await;
    front.redirect(standby.address());
    standby.until(is_locked).await;
}

#[tokio::test]
async fn after_a_failover_that_loses_writes_no_cache_shows_them_and_nothing_is_oversold() {
    let stack = short_window().replicas(0).start().await;
    let (front, stream) = (
        Proxy::start(stack.postgres().address()).await,
        Proxy::start(stack.postgres().address()).await,
    );
    let (standby, url) =
        (stack.postgres().start_standby_via(&stream).await, stack.postgres().url_via(&front));
    let a = stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    let b = stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    a.send(receive("X", 5)).await.unwrap();
    let kept_cursor = Watch::all(&b).await.cursor;
    replayed(stack.postgres(), &standby).await;

    stream.cut();
    a.send(receive("X", 100)).await.unwrap();
    a.send(receive("lost", 1)).await.unwrap();
    settled(&stack).await;
    for replica in [&a, &b] {
        assert_eq!((replica.displayed("X").await.0, replica.displayed("lost").await.0), (105, 1));
    }
    let mut lost_watch = Watch::all(&b).await;
    stack.postgres().kill().await;
    standby.promote().await;
    front.redirect(standby.address());

    // Version 2 is used again, for other stock than the first replica remembers under it.
    let order = surely(&b, reserve("o", &[("X", 4)])).await;
    assert_eq!(order.outcome.unwrap().changes[0].version, 2);
    let too_many = reserve("p", &[("X", 2)]);
    let refused = async || refusal(a.send(too_many.clone()).await);
    eventually_eq("INSUFFICIENT_STOCK".to_owned(), refused).await;

    for replica in [&a, &b] {
        followed(replica).await;
        // A connection to the old primary may fail one load.
        surely(replica, display("X")).await;
        assert_eq!(
            (replica.displayed("X").await, replica.displayed("lost").await),
            ((5, 4, 1), (0, 0, 0))
        );
        assert_eq!(count(replica, "feed_generations_total", &[]).await, 2);
    }
    eventually("the open stream ends", async || lost_watch.next().await.is_err()).await;
    for _ in 0..5 {
        bump(&a, "reuses-the-steps").await;
    }
    followed(&b).await;
    assert_eq!(refusal(Watch::resume(&b, &lost_watch.cursor).await.map(drop)), "CURSOR_EXPIRED");
    let mut resumed = Watch::resume(&b, &kept_cursor).await.unwrap();
    let first = eventually_some("a change comes", async || {
        resumed.next().await.unwrap().changes.into_iter().next()
    });
    let first = first.await;
    assert_eq!((first.kind(), first.version), (pb::ChangeKind::Reserve, 2));
    eventually_eq(vec![], async || undelivered(&b).await).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_feed_that_loses_steps_on_a_running_server_starts_a_new_generation() {
    let stack = steady().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    bump(&a, "X").await;
    settled(&stack).await;
    show(&b, "X").await;
    let (old_slot, mut watch) = (Slot::of(&stack, "X").await, Watch::all(&b).await);

    stack
        .postgres()
        .execute("DELETE FROM stockade.feed WHERE step = (SELECT max(step) FROM stockade.feed)")
        .await;
    eventually_eq(2, async || count(&b, "feed_generations_total", &[]).await).await;
    followed(&b).await;
    assert_eq!(show(&b, "X").await.origin(), (1, Primary, "redis_miss"));
    let ended = eventually_some("the stream ends", async || watch.next().await.err()).await;
    assert_eq!(reason(&ended), "CURSOR_EXPIRED");

    let slot = Slot::of(&stack, "X").await;
    assert_ne!(slot.name, old_slot.name);
    bump(&a, "X").await;
    slot.reaches(2).await;
    stack.finish().await;
}
