//! A primary whose clock steps, while the replicas' clocks do not.

use std::time::SystemTime;

use stockade_api::v1 as pb;
use stockade_tests::harness::*;

use super::probe::*;
use crate::stock::calls::{HOUR, cart, from_now, history, perishable, reservation};

const DAY: i64 = 24 * 3600;

async fn skew_is_reported(replica: &Replica, is_skewed: bool) {
    let look = async || count(replica, "db_trouble", &[("kind", "clock_skew")]).await;
    eventually_eq(i64::from(is_skewed), look).await;
}

#[tokio::test]
async fn a_replica_that_is_cut_off_after_a_step_back_calls_nothing_fresh() {
    let stack = short_window().with_fake_clock().start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let b = stack.add_replica(&[("STOCKADE_DATABASE_URL", &stack.postgres().url_via(&link))]).await;
    bump(&b, "X").await;
    show(&b, "X").await;

    stack.postgres().step_clock(-600).await;
    a_moment().await;
    link.cut();
    let cut = SystemTime::now();
    bump(&stack.replica(0), "X").await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;

    // Only Redis can have told it of the write, and it cannot know that this is the last.
    let shown = show(&b, "X").await;
    assert!(shown.stale && shown.as_of <= cut, "{shown:?}");
    let strict = pb::DisplayStockRequest { max_staleness: Some(seconds(1)), ..display("X") };
    assert_eq!(refusal(ask(&b, strict).await), "PRIMARY_UNAVAILABLE");
    stack.finish().await;
}

#[tokio::test]
async fn a_jump_ahead_expires_and_prunes_nothing_and_is_reported() {
    let stack = steady().with_fake_clock().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    let receipt = perishable("X/A/fresh", 10, from_now(20 * DAY));
    a.send(receipt.clone()).await.unwrap();
    a.send(cart("held", &[("X", 1)], HOUR)).await.unwrap();
    let cursor = Watch::all(&a).await.cursor;

    postgres.step_clock(40 * DAY).await;
    a_moment().await;
    // One that starts now prunes at once, and has never seen the right time on the primary.
    let b = stack.add_replica(&[]).await;
    for replica in [&a, &b] {
        replica.send(cart(replica.name(), &[("X", 1)], HOUR)).await.unwrap();
        assert!(replica.send(receipt.clone()).await.unwrap().outcome.unwrap().replayed);
        skew_is_reported(replica, true).await;
    }
    assert!((40 * DAY - 1..=40 * DAY).contains(&count(&a, "db_clock_skew_seconds", &[]).await));
    diagnosed(&a, "X", "clock and this replica's disagree").await;

    postgres.step_clock(-40 * DAY).await;
    skew_is_reported(&b, false).await;
    bump(&b, "X").await;
    assert_eq!(a.stock("X").await, (11, 3, 8));
    assert_eq!(reservation(&a, "held").await.state(), pb::ReservationState::Active);
    assert!(history(&a, "X").await.iter().all(|made| time(made.create_time) <= SystemTime::now()));
    assert_eq!(Watch::resume(&b, &cursor).await.unwrap().take(3).await.len(), 3);
    stack.finish().await;
}
