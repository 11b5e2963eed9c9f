//! What an operator is told of a primary that answers, and yet is in a bad way.

use sqlx::Executor;
use stockade_api::v1::{self as pb, DeliveryState};
use stockade_tests::harness::*;

use super::probe::*;

async fn is_reported(replica: &Replica, kind: &str, words: &str) {
    eventually_eq(1, async || count(replica, "db_trouble", &[("kind", kind)]).await).await;
    eventually("it is logged", async || replica.log().contains(words)).await;
    diagnosed(replica, "X", words).await;
}

#[tokio::test]
async fn settings_that_can_lose_acknowledged_writes_are_reported() {
    let stack = steady().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    bump(&a, "X").await;
    diagnosed(&a, "X", "All is well").await;

    postgres.reload("fsync", "off").await;
    is_reported(&a, "fsync_off", "fsync = off").await;
    postgres.reload("fsync", "on").await;
    let _asynchronous = postgres.start_standby().await;
    is_reported(&a, "no_synchronous_standby", "commits wait for none").await;

    let _synchronous = postgres.start_synchronous_standby().await;
    eventually_eq((2, 0), async || {
        (count(&a, "db_standbys", &[]).await, count(&a, "db_trouble", &[]).await)
    })
    .await;
    stack.finish().await;
}

#[tokio::test]
async fn a_full_disk_is_reported_until_writes_succeed_again() {
    let stack = steady().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    bump(&a, "X").await;
    // Filling a real disk takes the right to mount one, so this raises the error that it gives.
    let full = "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN RAISE disk_full; END $$;
                CREATE TRIGGER no_space AFTER INSERT ON stockade.ledger EXECUTE FUNCTION no_space()";
    postgres.execute(full).await;

    assert_eq!(refusal(a.send(receive("X", 1)).await), "PRIMARY_UNAVAILABLE");
    is_reported(&a, "disk_full", "disk is full").await;
    is_reported(&a, "writes_failing", "Writes are failing").await;

    postgres.execute("DROP FUNCTION no_space CASCADE").await;
    assert_eq!(bump(&a, "X").await, 2);
    eventually_eq(0, async || count(&a, "db_trouble", &[]).await).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_lock_on_the_feed_is_explained_and_ages_the_backlog() {
    let stack = steady().start().await;
    let a = stack.replica(0);
    bump(&a, "X").await;
    settled(&stack).await;
    let mut locker = stack.postgres().connect().await;
    let pid: i32 =
        sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut locker).await.unwrap();
    locker.execute("BEGIN; LOCK stockade.feed").await.unwrap();

    bump(&a, "X").await;
    rises_above(&a, "sync_oldest_age_seconds", 1.0).await;
    diagnosed(&a, "X", &format!("pid {pid} has locked stockade.feed")).await;

    drop(locker);
    eventually_eq(0, async || count(&a, "sync_oldest_age_seconds", &[]).await).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_damaged_record_fails_alone() {
    let stack = steady().env("STOCKADE_RETRY_DELAYS", "10ms").start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let names = ["A", "broken", "Z"].map(String::from);
    let stalled = stall_relay(postgres).await;
    a.send(receive_each(&names)).await.unwrap();
    // The next replica has to read all three, to show them and to write them to Redis.
    a.kill().await;
    let edit = |state: &str| {
        format!(
            "SET stockade.is_service = on; UPDATE stockade.items SET state = {state} WHERE sku_id = 'broken'"
        )
    };
    postgres.execute(&edit("'?' || state")).await;
    drop(stalled);
    a.restart().await;

    let read = async |sku: &String| a.send(display(sku)).await.map(drop).map_err(|s| reason(&s));
    for _ in 0..3 {
        let answers = futures_util::future::join_all(names.iter().map(read)).await;
        assert_eq!(answers, [Ok(()), Err("INTERNAL".into()), Ok(())]);
    }
    assert!(a.send(batch(&names)).await.unwrap_err().message().contains("item broken"));
    eventually_eq(vec![("broken".into(), 1, DeliveryState::Dead)], async || undelivered(&a).await)
        .await;
    let version = bump(&a, "Z").await;
    Slot::of(&stack, "Z").await.reaches(version).await;

    let verified = a.send(pb::VerifyLedgerRequest::default()).await.unwrap();
    let found: Vec<_> =
        verified.discrepancies.into_iter().map(|d| d.item.unwrap().sku_id).collect();
    assert_eq!((verified.item_count, found), (3, vec!["broken".to_owned()]));
    postgres.execute(&edit("substr(state, 2)")).await;
    stack.finish().await;
}
