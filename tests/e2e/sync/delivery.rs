//! The Redis writer: keys that Redis refuses, and the list of what is still on its way.

use sqlx::Executor;
use stockade_api::v1::{
    self as pb,
    DeliveryState::{Dead, Delivered, Pending, Retrying},
    Source,
};
use stockade_tests::harness::*;

use super::probe::*;

fn retry(sku: &str) -> pb::RetrySyncEventsRequest {
    pb::RetrySyncEventsRequest {
        reason: "mended".into(),
        sku_id: Some(sku.into()),
        ..Default::default()
    }
}

/// Puts a list under the item's key, which Redis then refuses to treat as a string.
async fn jam<'a>(stack: &'a Stack, sku: &str) -> Slot<'a> {
    let slot = Slot::of(stack, sku).await;
    stack.redis().query::<()>(&["LPUSH", &slot.name, "in the way"]).await;
    slot
}

#[tokio::test]
async fn a_key_that_keeps_failing_is_retried_then_dead_then_replayed() {
    let stack = steady().env("STOCKADE_RETRY_DELAYS", "10ms,10ms").start().await;
    let (a, slot) = (stack.replica(0), jam(&stack, "X").await);
    let outcome = a.send(receive_each(&["X".into(), "Y".into()])).await.unwrap().outcome.unwrap();
    eventually_eq(vec![("X".into(), 1, Dead)], async || undelivered(&a).await).await;

    let event = a.send(pb::ListSyncEventsRequest::default()).await.unwrap().events.remove(0);
    assert_eq!(
        (event.attempts, &event.event_id, event.next_attempt_time),
        (3, &outcome.changes[0].event_id, None)
    );
    assert!(event.last_error.contains("WRONGTYPE"), "{event:?}");
    for (result, retries) in [("failed", 1), ("dead", 1), ("delivered", 0)] {
        assert_eq!(
            count(&a, "sync_retries_total", &[("result", result)]).await,
            retries,
            "{result}"
        );
    }
    eventually_eq(1, async || count(&a, "sync_failed_deliveries", &[("state", "dead")]).await)
        .await;
    rises_above(&a, "sync_dead_letter_age_seconds", 0.0).await;
    diagnosed(&a, "X", "stockade events retry").await;
    assert_eq!(explain(&a, "X").await.changes[0].delivery_state(), Dead);

    bump(&a, "X").await;
    bump(&a, "Y").await;
    settled(&stack).await;
    assert_eq!(undelivered(&a).await, [("X".into(), 2, Dead)]);
    assert_eq!(show(&a, "Y").await.origin(), (2, Source::Redis, "local_miss"));

    stack.redis().query::<()>(&["DEL", &slot.name]).await;
    assert_eq!(a.send(retry("Y")).await.unwrap().count, 0);
    assert_eq!(a.send(retry("X")).await.unwrap().count, 1);
    slot.reaches(2).await;
    eventually_eq(vec![], async || undelivered(&a).await).await;
    eventually_eq(0, async || count(&a, "sync_failed_deliveries", &[]).await).await;
    assert_eq!(count(&a, "sync_retries_total", &[("result", "delivered")]).await, 1);
    assert_eq!(explain(&a, "X").await.changes[0].delivery_state(), Delivered);
    let record = repairs(&a).await.remove(0);
    assert_eq!(
        (&*record.action, &*record.reason, record.items[0].version_after),
        ("retry", "mended", 2)
    );
    stack.finish().await;
}

#[tokio::test]
async fn undelivered_changes_are_listed_by_state_and_in_pages() {
    let stack = steady().env("STOCKADE_RETRY_DELAYS", "1h").start().await;
    let a = stack.replica(0);
    let (jammed, waiting) = (skus("J", 3), skus("A", 4));
    for sku in &jammed {
        jam(&stack, sku).await;
    }
    a.send(receive_each(&jammed)).await.unwrap();
    settled(&stack).await;
    assert_eq!(show(&a, "J0000").await.origin(), (1, Source::Primary, "redis_miss"));
    eventually_eq(3, async || count(&a, "sync_failed_deliveries", &[("state", "retrying")]).await)
        .await;
    let controls = pb::SetCacheControlsRequest { reason: "incident".into(), ..Default::default() };
    let pause = pb::SetCacheControlsRequest {
        pause_redis_writer: true,
        duration: Some(seconds(600)),
        ..controls.clone()
    };
    a.send(pause).await.unwrap();
    a.send(receive_each(&waiting)).await.unwrap();
    followed(&a).await;

    let list = async |owner: &str, state: Option<pb::DeliveryState>| {
        let (owner_id, state) = (Some(owner.into()), state.map(Into::into));
        let mut request =
            pb::ListSyncEventsRequest { owner_id, state, page_size: 2, ..Default::default() };
        let mut listed = Vec::new();
        loop {
            let page = a.send(request.clone()).await.unwrap();
            assert!(page.events.len() <= 2);
            listed.extend(page.events.into_iter().map(|event| event.item.unwrap().sku_id));
            if page.next_page_token.is_empty() {
                return listed;
            }
            request.page_token = page.next_page_token;
        }
    };
    assert_eq!(list(OWNER, None).await, [&jammed[..], &waiting].concat());
    assert_eq!(
        (list(OWNER, Some(Retrying)).await, list(OWNER, Some(Pending)).await),
        (jammed, waiting)
    );
    assert_eq!((list(OWNER, Some(Dead)).await, list("other", None).await), (vec![], vec![]));
    assert_eq!(
        stack.postgres().number("SELECT count(*) FROM stockade.pending_deliveries").await,
        4
    );

    // A later change that gets through ends the retries of its key.
    stack.redis().query::<()>(&["FLUSHALL"]).await;
    a.send(controls).await.unwrap();
    bump(&a, "J0001").await;
    settled(&stack).await;
    assert_eq!(list(OWNER, None).await, ["J0000", "J0002"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_key_that_redis_forbids_does_not_fail_those_sent_with_it() {
    // The commands that the manual lists, and GET for the test.
    let user =
        "user default on nopass ~*allowed* +eval +getrange +set +mget +unlink +ping +unwatch +get";
    let stack = steady().redis_setting(user);
    let stack = stack.env("STOCKADE_RETRY_DELAYS", "1h").start().await;
    let a = stack.replica(0);
    a.send(receive_each(&["allowed-1".into(), "denied".into(), "allowed-2".into()])).await.unwrap();
    settled(&stack).await;
    assert_eq!(undelivered(&a).await, [("denied".into(), 1, Retrying)]);
    for sku in ["allowed-1", "allowed-2"] {
        assert_eq!(Slot::of(&stack, sku).await.version().await, Some(1));
    }
    assert_eq!(show(&a, "denied").await.origin(), (1, Source::Primary, "redis_miss"));
    stack.finish().await;
}

#[tokio::test]
async fn a_writer_that_has_lost_its_lease_still_records_what_it_delivered() {
    let stack = steady().start().await;
    let (a, postgres) = (stack.replica(0), stack.postgres());
    settled(&stack).await;
    // Every write of a slow writer outlasts its lease, which another then takes.
    let steal = "CREATE FUNCTION steal() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     UPDATE stockade.delivery SET holder = 'another', lease_end = now() + '2s';
                     RETURN NULL;
                 END $$;
                 CREATE FUNCTION renew() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     NEW.holder := OLD.holder; NEW.lease_end := now() + '2s';
                     RETURN NEW;
                 END $$;
                 CREATE TRIGGER renew BEFORE UPDATE ON stockade.delivery
                 FOR EACH ROW WHEN (OLD.holder = 'another') EXECUTE FUNCTION renew();
                 CREATE TRIGGER steal AFTER INSERT ON stockade.failed_deliveries EXECUTE FUNCTION steal()";
    postgres.connect().await.execute(steal).await.unwrap();
    jam(&stack, "X").await;
    bump(&a, "X").await;
    settled(&stack).await;
    assert_eq!(
        postgres.number("SELECT count(*) FROM stockade.delivery WHERE holder = 'another'").await,
        1
    );
    stack.finish().await;
}
