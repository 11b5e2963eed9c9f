//! Readiness, connections that age out, and stopping without losing a call.

use std::process::Stdio;

use nix::sys::signal::Signal;
use sqlx::PgConnection;
use stockade_api::v1::{WatchChangesRequest, WatchChangesResponse};
use stockade_tests::harness::*;
use tokio::{net::TcpStream, process::Command, time::timeout};
use tonic::{Code, Status, Streaming};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    access::Tokens,
    overload::{
        patient,
        raw::{Connection, RESERVE, framed},
    },
};

/// The error that a stream ends with.
pub async fn end_of<T>(mut stream: Streaming<T>) -> Status {
    let ending = async {
        loop {
            match stream.message().await {
                Ok(message) => assert!(message.is_some(), "the stream ended without an error"),
                Err(status) => return status,
            }
        }
    };
    timeout(PATIENCE, ending).await.expect("the stream ends")
}

/// An outside transaction that holds every item's row, so that writes wait until it is dropped.
pub async fn hold_items(stack: &Stack) -> PgConnection {
    let mut holder = stack.postgres().connect().await;
    let hold = sqlx::raw_sql("BEGIN; SELECT FROM stockade.items FOR UPDATE");
    hold.execute(&mut holder).await.unwrap();
    holder
}

/// Waits until `/readyz` and the health of every service say `is_ready`; it is alive either way.
async fn says_ready(replica: &Replica, is_ready: bool) {
    let expected = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
    let mut health = HealthClient::new(replica.with_token(None).transport());
    let services = ["Inventory", "Warehouse", "Catalog", "Admin"];
    for service in services
        .map(|name| format!("inventory.v1.{name}Service"))
        .into_iter()
        .chain([String::new()])
    {
        let request = HealthCheckRequest { service };
        eventually_eq(Some(expected), async || {
            Some(health.check(request.clone()).await.ok()?.into_inner().status())
        })
        .await;
    }
    eventually_eq(is_ready, async || replica.is_ready().await).await;
    assert_eq!(http_get(replica.http_address(), "/livez").await.unwrap().0, 200);
}

#[tokio::test]
async fn readiness_follows_the_primary_alone_and_needs_no_token() {
    let tokens = Tokens::new();
    let stack = tokens.stack().await.start().await;
    let replica = stack.replica(0);
    says_ready(&replica, true).await;

    stack.redis().kill().await;
    eventually("Redis is missed", async || {
        let _ = replica.send(display(&request_id())).await;
        replica.metric("stockade_redis_up", &[]).await < 0.5
    })
    .await;
    says_ready(&replica, true).await;

    stack.postgres().kill().await;
    says_ready(&replica, false).await;
    replica.respawn().await;
    says_ready(&replica, false).await;
    stack.postgres().restart().await;
    says_ready(&replica, true).await;
    stack.finish().await;
}

#[tokio::test]
async fn an_unknown_service_fails_a_check_and_is_watched_until_shutdown() {
    let stack = patient().start().await;
    let replica = stack.replica(0);
    let mut health = HealthClient::new(replica.transport());
    let unknown = HealthCheckRequest { service: "other".into() };
    assert_eq!(health.check(unknown.clone()).await.unwrap_err().code(), Code::NotFound);

    let mut watch = health.watch(unknown).await.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::ServiceUnknown);
    assert!(replica.terminate().await.success());
    assert_eq!(refusal(watch.message().await), "SHUTTING_DOWN");
    stack.finish().await;
}

#[tokio::test]
async fn during_the_drain_delay_it_is_unready_and_still_serves() {
    let stack = patient().env("STOCKADE_DRAIN_DELAY", "1h").start().await;
    let replica = stack.replica(0);
    let watch = HealthClient::new(replica.transport()).watch(HealthCheckRequest::default()).await;
    let mut health = watch.unwrap().into_inner();
    while health.message().await.unwrap().unwrap().status() != ServingStatus::Serving {}

    replica.server().process().signal(Signal::SIGTERM);
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
    says_ready(&replica, false).await;
    replica.connect().send(receive("X", 1)).await.unwrap();
    stack.finish().await;
}

#[tokio::test]
async fn a_write_in_progress_is_answered_and_a_stream_resumes_elsewhere() {
    let stack = patient().env("STOCKADE_SHUTDOWN_TIMEOUT", "1h").replicas(2).start().await;
    let (leaving, staying) = (stack.replica(0), stack.replica(1));
    leaving.send(receive("X", 10)).await.unwrap();
    let mut watcher = leaving.send(WatchChangesRequest::default()).await.unwrap();
    let WatchChangesResponse { cursor, .. } = watcher.message().await.unwrap().unwrap();
    let (holder, connection) = (hold_items(&stack).await, Connection::open(&leaving).await);
    let write = connection.begin(RESERVE, &[]).await.send(framed(&reserve("order", &[("X", 3)])));
    connection.settle().await;
    // It never says a word, and must not hold up the exit.
    let _silent = TcpStream::connect(leaving.address()).await.unwrap();

    leaving.server().process().signal(Signal::SIGTERM);
    assert_eq!(reason(&end_of(watcher).await), "SHUTTING_DOWN");
    eventually("the port closes", async || TcpStream::connect(leaving.address()).await.is_err())
        .await;
    // Two heartbeats outlast the time that an idle replica would take to exit.
    let resume = WatchChangesRequest { cursor: Some(cursor), ..Default::default() };
    let mut resumed = staying.send(resume).await.unwrap();
    for _ in 0..3 {
        resumed.message().await.unwrap();
    }
    drop(holder);

    assert_eq!(write.outcome().await, "OK");
    assert!(leaving.terminate().await.success());
    eventually("the stream has the write", async || {
        resumed.message().await.unwrap().unwrap().changes.iter().any(|change| change.version == 2)
    })
    .await;
    stack.finish().await;
}

#[tokio::test]
async fn at_the_shutdown_timeout_a_stuck_write_is_told_to_go_elsewhere() {
    let stack = patient().env("STOCKADE_SHUTDOWN_TIMEOUT", "100ms").replicas(2).start().await;
    let (leaving, staying) = (stack.replica(0), stack.replica(1));
    leaving.send(receive("X", 10)).await.unwrap();
    let (holder, connection) = (hold_items(&stack).await, Connection::open(&leaving).await);
    let order = reserve("order", &[("X", 3)]);
    let write = connection.begin(RESERVE, &[]).await.send(framed(&order));
    connection.settle().await;

    assert!(leaving.terminate().await.success());
    assert_eq!(write.outcome().await, "SHUTTING_DOWN");
    drop(holder);
    staying.send(order).await.unwrap();
    assert_eq!(staying.stock("X").await, (10, 3, 7));
    stack.finish().await;
}

#[tokio::test]
async fn an_old_connection_is_closed_once_its_calls_are_answered() {
    let stack = patient().start().await;
    stack.replica(0).send(receive("X", 10)).await.unwrap();
    let replica = stack.add_replica(&[("STOCKADE_MAX_CONNECTION_AGE", "3s")]).await;
    let connection = Connection::open(&replica).await;
    let write = connection.begin(RESERVE, &[]).await;

    // The second stream's connection is made after the first has aged out, and so ends after ours.
    for _ in 0..2 {
        let watcher = replica.connect().send(WatchChangesRequest::default()).await.unwrap();
        assert_eq!(reason(&end_of(watcher).await), "SHUTTING_DOWN");
    }
    assert_eq!(write.send(framed(&reserve("order", &[("X", 3)]))).outcome().await, "OK");
    timeout(PATIENCE, connection.closed).await.unwrap().unwrap().unwrap();
    assert!(replica.is_ready().await);
    stack.finish().await;
}

#[tokio::test]
async fn a_rolling_restart_loses_no_call_of_a_client_with_the_retry_policy() {
    let stack = Stack::builder().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    a.send(receive("X", 1_000_000)).await.unwrap();
    let mut client = Command::new(tool("python"))
        .arg(repository().join("tests/e2e/shutdown/orders.py"))
        .arg(repository())
        .arg(format!("{},{}", a.address(), b.address()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let both_are_busy = async || {
        for replica in [&a, &b] {
            let granted = [("method", "AuthorizeReservation"), ("code", "OK")];
            let is_busy = async || replica.metric("stockade_calls_total", &granted).await > 50.0;
            eventually("a replica has traffic", is_busy).await;
        }
    };

    for replica in [&a, &b, &a, &b] {
        both_are_busy().await;
        assert!(replica.terminate().await.success());
        replica.restart().await;
    }
    both_are_busy().await;
    drop(client.stdin.take());
    let output = timeout(PATIENCE, client.wait_with_output()).await.unwrap().unwrap();

    assert!(output.status.success(), "a call failed");
    let granted: i64 = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
    assert_eq!(a.stock("X").await.1, granted);
    stack.finish().await;
}
