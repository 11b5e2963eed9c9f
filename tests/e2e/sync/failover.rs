//! A synchronous standby that is lost or promoted, a switchover, and a move by logical replication.

use stockade_api::v1 as pb;
use stockade_tests::harness::*;

use super::probe::*;
use crate::stock::calls::{history, stock_up};

/// A replica that reaches the primary through a proxy, with the last unit of X in stock.
async fn last_unit(stack: StackBuilder) -> (Stack, Replica, Proxy) {
    let stack = stack.replicas(0).start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let a = stack.add_replica(&[("STOCKADE_DATABASE_URL", &stack.postgres().url_via(&link))]).await;
    a.send(receive("X", 1)).await.unwrap();
    (stack, a, link)
}

const IS_VISIBLE: &str = "EXISTS (SELECT FROM stockade.reservations)";

/// The order is on the primary alone. Neither it nor its retries may be answered, as the unit is sold
/// to another once the standby takes over.
async fn is_never_acknowledged(
    (stack, a, link): (Stack, Replica, Proxy),
    order: pb::AuthorizeReservationRequest,
) {
    stack.postgres().until(IS_VISIBLE).await;
    let reused = pb::AuthorizeReservationRequest { biz_no: "other".into(), ..order.clone() };
    for retry in [order.clone(), reused] {
        assert_eq!(refusal(a.send(retry).await), "PRIMARY_UNAVAILABLE");
    }

    stack.postgres().kill().await;
    stack.standby().restart().await;
    stack.standby().promote().await;
    link.redirect(stack.standby().address());
    surely(&a, reserve("second", &[("X", 1)])).await;
    assert_eq!(refusal(a.send(order).await), "INSUFFICIENT_STOCK");
    a.ready().await;
    stack.finish().await;
}

#[tokio::test]
async fn a_commit_that_a_restart_made_visible_is_not_replayed_until_the_standby_has_it() {
    let (stack, a, link) = last_unit(steady().with_synchronous_standby()).await;
    settled(&stack).await;
    stack.standby().kill().await;
    let order = reserve("first", &[("X", 1)]);
    assert_eq!(refusal(a.send(order.clone()).await), "PRIMARY_UNAVAILABLE");
    stack.postgres().restart().await;
    is_never_acknowledged((stack, a, link), order).await;
}

#[tokio::test]
async fn a_commit_whose_wait_is_cancelled_is_neither_acknowledged_nor_replayed() {
    let (stack, a, link) = last_unit(steady().with_synchronous_standby()).await;
    settled(&stack).await;
    stack.standby().kill().await;
    let order = reserve("first", &[("X", 1)]);
    let cancel = async {
        let is_visible = format!("SELECT count(*) WHERE {IS_VISIBLE}");
        eventually("the order is visible", async || {
            stack.postgres().cancel_waiting_commits().await;
            stack.postgres().number(&is_visible).await == 1
        })
        .await;
    };
    let (answer, ()) = tokio::join!(a.send(order.clone()), cancel);
    assert_eq!(refusal(answer), "PRIMARY_UNAVAILABLE");
    is_never_acknowledged((stack, a, link), order).await;
}

#[tokio::test]
async fn a_lost_standby_is_reported_and_costs_no_more_connections_than_the_budget() {
    let (stack, a, _link) = last_unit(steady().with_synchronous_standby()).await;
    settled(&stack).await;
    stack.standby().kill().await;

    // Each of these would leave two more backends waiting. There are 6 connections for writes.
    for number in 0..5 {
        let lost = a.send(receive(&format!("S{number}"), 1)).await;
        assert_eq!(refusal(lost), "PRIMARY_UNAVAILABLE");
    }
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    assert!((1..=6).contains(&stack.postgres().number(waiting).await));
    assert_eq!(count(&a, "db_trouble", &[("kind", "standby_lost")]).await, 1);
    assert!(a.log().contains("No synchronous standby confirms commits"));
    diagnosed(&a, "X", "No synchronous standby confirms commits").await;
    assert!(a.is_ready().await);
    assert_eq!(show(&a, "X").await.version, 1);

    stack.standby().restart().await;
    assert_eq!(bump(&a, "X").await, 2);
    eventually_eq(0, async || count(&a, "db_trouble", &[("kind", "standby_lost")]).await).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_reload_cannot_make_commits_asynchronous() {
    let (stack, a) = crate::stock::calls::one_replica().await;
    let postgres = stack.postgres();
    // A deferred trigger sees the setting that the commit itself goes by.
    postgres
        .execute(
            "CREATE TABLE seen (setting text);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
             CREATE CONSTRAINT TRIGGER note AFTER INSERT ON stockade.answers INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION note()",
        )
        .await;
    bump(&a, "X").await;
    postgres.reload("synchronous_commit", "off").await;
    for _ in 0..4 {
        bump(&a, "X").await;
    }
    assert_eq!(postgres.number("SELECT count(*) FROM seen WHERE setting = 'on'").await, 5);
    stack.finish().await;
}

#[tokio::test]
async fn every_pool_leaves_a_primary_that_a_switchover_has_made_read_only() {
    let (stack, a, link) = last_unit(short_window()).await;
    let (old, green) = (stack.postgres(), stack.postgres().start_standby().await);
    let list = pb::ListStockRequest::default();
    let levels = async || {
        let listed = surely(&a, list.clone()).await.stocks;
        let got = surely(&a, get_stock("X")).await.stock.unwrap();
        (listed[0].version, got.version, surely(&a, display("X")).await.stock.unwrap().version)
    };
    assert_eq!(levels().await, (1, 1, 1));
    settled(&stack).await;

    old.reload("default_transaction_read_only", "on").await;
    eventually("a read-only server is no primary", async || !a.is_ready().await).await;
    eventually("its word grows stale", async || show(&a, "X").await.stale).await;
    assert_eq!(refusal(a.send(get_stock("X")).await), "PRIMARY_UNAVAILABLE");
    eventually("the log says why", async || a.log().contains("read-only")).await;

    green.promote().await;
    link.retarget(green.address());
    let b = stack.add_replica(&[("STOCKADE_DATABASE_URL", &green.url())]).await;
    assert_eq!(bump(&b, "X").await, 2);
    eventually_eq((2, 2, 2), levels).await;
    eventually("it is fresh again", async || !show(&a, "X").await.stale).await;
    assert_eq!(bump(&a, "X").await, 3);
    stack.finish().await;
}

#[tokio::test]
async fn a_database_can_be_published_and_moved_by_logical_replication() {
    let (stack, a, link) = last_unit(steady().postgres_setting("wal_level=logical")).await;
    let (old, new) = (stack.postgres(), Postgres::start(&[]).await);
    old.execute("CREATE PUBLICATION everything FOR ALL TABLES").await;
    for (write, _) in crate::stock::calls::every_write() {
        write.with_field("owner_id", "globex").send(&a).await.unwrap();
    }
    settled(&stack).await;

    let mut dump = tokio::process::Command::new(old.program("pg_dump"));
    let folder = temp_folder();
    let schema = folder.path().join("schema.sql");
    run(dump.args(["--schema-only", "--no-publications", "--file"]).arg(&schema).arg(old.url()))
        .await
        .success();
    let mut load = tokio::process::Command::new(old.program("psql"));
    run(load.args(["--set=ON_ERROR_STOP=1", "--file"]).arg(&schema).arg(new.url())).await.success();
    let subscribe =
        format!("CREATE SUBSCRIPTION copy CONNECTION '{}' PUBLICATION everything", old.url());
    new.execute(&subscribe).await;
    new.until("NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r'))")
        .await;
    let order = reserve("before", &[("X", 1)]);
    a.send(order.clone()).await.unwrap();
    a.send(stock_up(&[("X", 4)])).await.unwrap();
    new.until("(SELECT version FROM stockade.items WHERE owner_id = 'acme') = 3").await;

    old.kill().await;
    new.execute("ALTER SUBSCRIPTION copy DISABLE").await;
    link.redirect(new.address());
    assert!(surely(&a, order).await.outcome.unwrap().replayed);
    let receipt = pb::ReceiveStockRequest { biz_no: "after".into(), ..receive("X", 1) };
    surely(&a, receipt).await;
    assert!(history(&a, "X").await.iter().map(|change| change.version).eq(1..=4));
    let is_last = "SELECT count(*) FROM stockade.requests
                   WHERE biz_no = 'after' AND commit_no = (SELECT max(commit_no) FROM stockade.requests)";
    assert_eq!(new.number(is_last).await, 1);
    a.ready().await;
    stack.finish().await;
}
