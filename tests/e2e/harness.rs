//! The faults that other tests rely on really happen.

use std::time::Duration;

use deadpool_redis::redis;
use sqlx::{Connection, PgConnection};
use stockade_tests::harness::*;
use tokio::time::timeout;

/// Only for showing that something does not happen, so a slow machine cannot fail it.
const A_MOMENT: Duration = Duration::from_millis(200);

#[tokio::test]
async fn postgres_can_be_frozen_killed_and_restarted() {
    let postgres = Postgres::start(&["max_connections=17"]).await;
    postgres.execute("CREATE TABLE kept AS SELECT 7::bigint AS n").await;
    let mut session = postgres.connect().await;

    postgres.freeze();
    assert!(timeout(A_MOMENT, session.ping()).await.is_err());
    postgres.thaw();
    session.ping().await.unwrap();

    let children = descendants(postgres.process().pid());
    postgres.kill().await;
    assert!(children.len() > 1 && !children.into_iter().any(is_alive));

    postgres.restart().await;
    assert_eq!(postgres.number("SELECT n FROM kept").await, 7);
    assert_eq!(postgres.number("SELECT current_setting('max_connections')::bigint").await, 17);
}

#[tokio::test]
async fn a_standby_can_be_left_behind_and_promoted() {
    let primary = Postgres::start(&[]).await;
    primary.execute("CREATE TABLE rows (n int)").await;
    let link = Proxy::start(primary.address()).await;
    let standby = primary.start_standby_via(&link).await;
    primary.execute("INSERT INTO rows VALUES (1)").await;
    eventually_eq(1, async || standby.number("SELECT count(*) FROM rows").await).await;

    link.cut();
    primary.execute("INSERT INTO rows VALUES (2)").await;
    standby.promote().await;

    standby.execute("INSERT INTO rows VALUES (10)").await;
    assert_eq!(standby.number("SELECT sum(n) FROM rows").await, 11);
    link.redirect(standby.address());
    link.heal();
    let mut moved = PgConnection::connect(&primary.url_via(&link)).await.unwrap();
    let sum = sqlx::query_scalar::<_, i64>("SELECT sum(n) FROM rows").fetch_one(&mut moved);
    assert_eq!(sum.await.unwrap(), 11);
}

#[tokio::test]
async fn a_proxy_holds_replies_and_black_holes_until_it_heals() {
    let server = Redis::start(&[]).await;
    let link = Proxy::start(server.address()).await;
    let client = redis::Client::open(server.url_via(&link)).unwrap();
    let patient =
        redis::AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
    let connection = client.get_multiplexed_async_connection_with_config(&patient).await.unwrap();
    let increment = || {
        let mut connection = connection.clone();
        tokio::spawn(
            async move { redis::cmd("INCR").arg("n").query_async::<u8>(&mut connection).await },
        )
    };

    link.hold_replies();
    let first = increment();
    link.reply_is_held().await;
    assert_eq!((server.query::<u8>(&["GET", "n"]).await, first.is_finished()), (1, false));
    link.heal();
    assert_eq!(first.await.unwrap().unwrap(), 1);

    link.black_hole();
    let mut second = increment();
    assert!(timeout(A_MOMENT, &mut second).await.is_err());
    assert_eq!(server.query::<u8>(&["GET", "n"]).await, 1);
    link.heal();
    assert_eq!(second.await.unwrap().unwrap(), 2);

    link.delay(PATIENCE);
    let mut third = increment();
    assert!(timeout(A_MOMENT, &mut third).await.is_err());
    link.cut();
    assert!(third.await.unwrap().is_err());

    server.restart().await;
    assert_eq!(server.query::<Option<u8>>(&["GET", "n"]).await, None);
}

#[test]
fn metrics_are_summed_by_name_and_labels() {
    let text =
        "# HELP calls Calls.\ncalls{rpc=\"a \\\",b\",code=\"ok\"} 2\ncalls{code=\"no\"} 3\nup 1\n";
    let metrics = Metrics::parse(text.into());
    let sums = [
        metrics.sum("calls", &[]),
        metrics.sum("calls", &[("code", "ok")]),
        metrics.sum("up", &[]),
    ];
    assert_eq!(sums.map(|sum| sum.to_string()), ["5", "2", "1"]);
}
