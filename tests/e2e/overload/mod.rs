//! The limits on calls, bytes and connections: what passes by default, and what is shed past them.

mod compression;
pub mod raw;
mod requests;

use bytes::Bytes;
use futures_util::{
    StreamExt,
    future::{join_all, try_join_all},
    stream::FuturesUnordered,
};
use nix::sys::signal::Signal;
use stockade::dev::Process;
use stockade_api::v1::{
    BatchDisplayStockRequest, DisplayItem, VerifyLedgerRequest, WatchChangesRequest,
};
use stockade_tests::harness::*;
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};
use tonic::Code;
use tonic_types::StatusExt;

use self::raw::{CHECK, Connection, DISPLAY, Open, RESERVE, WATCH, framed};

/// A stack on which a call that stalls keeps its place for as long as the test lasts.
pub fn patient() -> StackBuilder {
    (Stack::builder().without_redis())
        .env("STOCKADE_RECEIVE_TIMEOUT", "1h")
        .env("STOCKADE_DEFAULT_DEADLINE", "1h")
}

#[tokio::test]
async fn by_default_a_thousand_callers_on_one_connection_all_get_through() {
    let stack = Stack::start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 2000)).await.unwrap();

    join_all((0..1000).map(async |_| {
        replica.send(reserve(&request_id(), &[("X", 1)])).await.unwrap();
        replica.send(display("X")).await.unwrap();
    }))
    .await;

    // Here all of them are sure to be in progress at once. h2 hangs up when its unread small replies
    // pass half of its window, so this client takes the one that tonic's has.
    let mut options = h2::client::Builder::new();
    options.initial_connection_window_size(5 << 20);
    let (connection, mut calls) = (Connection::with(&replica, &options).await, Vec::new());
    for _ in 0..1000 {
        calls.push(connection.begin(RESERVE, &[]).await);
    }
    connection.settle().await;
    let order = || framed(&reserve(&request_id(), &[("X", 1)]));
    let outcomes = join_all(calls.into_iter().map(|call| call.send(order()).outcome())).await;
    assert_eq!(outcomes, ["OK"; 1000]);
    assert_eq!(replica.stock("X").await, (2000, 2000, 0));
    stack.finish().await;
}

#[tokio::test]
async fn at_five_times_its_capacity_it_sheds_the_excess_and_serves_the_rest() {
    let stack = patient().env("STOCKADE_MAX_WRITES", "20").start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 10_000)).await.unwrap();
    let order = || reserve(&request_id(), &[("X", 1)]);

    let (connection, mut admitted) = (Connection::open(&replica).await, Vec::new());
    for _ in 0..100 {
        admitted.push(connection.begin(RESERVE, &[]).await);
    }
    // These are answered while the others still have their places, so they waited for nothing.
    for shed in admitted.split_off(20) {
        let status = shed.status().await;
        assert_eq!((status.code(), &*reason(&status)), (Code::Unavailable, "OVERLOADED"));
        assert!(status.get_details_retry_info().is_some());
    }
    for call in admitted {
        assert_eq!(call.send(framed(&order())).outcome().await, "OK");
    }

    let mut granted = 20;
    for _ in 0..10 {
        let answers = join_all((0..100).map(|_| replica.send(order()))).await;
        let shed: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
        assert!(shed.len() <= 80 && shed.iter().all(|status| reason(status) == "OVERLOADED"));
        granted += 100 - i32::try_from(shed.len()).unwrap();
    }
    assert_eq!(replica.stock("X").await.1, i64::from(granted));
    let labels = [("method", "AuthorizeReservation"), ("reason", "OVERLOADED")];
    let counted = replica.metric("stockade_calls_total", &labels).await;
    assert!((counted - f64::from(1100 - granted)).abs() < 0.5, "{counted}");
    stack.finish().await;
}

#[tokio::test]
async fn a_class_that_is_full_takes_nothing_from_the_others() {
    let limits = ["WRITES", "DISPLAYS", "READS", "ADMIN_CALLS", "WATCHERS"];
    let limit = |stack: StackBuilder, name| stack.env(&format!("STOCKADE_MAX_{name}"), "1");
    let stack = limits.into_iter().fold(patient(), limit).start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 10)).await.unwrap();
    let connection = Connection::open(&replica).await;
    let unary = [
        (RESERVE, framed(&reserve("order", &[("X", 1)]))),
        (DISPLAY, framed(&display("X"))),
        ("/inventory.v1.InventoryService/GetStock", framed(&get_stock("X"))),
        ("/inventory.v1.AdminService/VerifyLedger", framed(&VerifyLedgerRequest::default())),
    ];

    let watcher = replica.send(WatchChangesRequest::default()).await.unwrap();
    assert_eq!(connection.call(WATCH, framed(&())).await, "OVERLOADED");
    for (full, request) in &unary {
        let stalled = connection.begin(full, &[]).await;
        for (path, request) in &unary {
            let expected = if path == full { "OVERLOADED" } else { "OK" };
            assert_eq!(connection.call(path, request.clone()).await, expected, "{path}, {full}");
        }
        connection.settle().await;
        assert_eq!(stalled.send(request.clone()).outcome().await, "OK");
    }
    drop(watcher);
    eventually("the watcher's place is free", async || {
        replica.send(WatchChangesRequest::default()).await.is_ok()
    })
    .await;
    stack.finish().await;
}

/// About 130 KiB, as is its reply.
fn large_batch() -> BatchDisplayStockRequest {
    let item = |n| DisplayItem { sku_id: format!("{n:0128}"), min_version: None };
    BatchDisplayStockRequest {
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        items: (0..1000).map(item).collect(),
        max_staleness: None,
    }
}

#[tokio::test]
async fn large_requests_that_stall_fill_only_their_share_of_memory() {
    let stack = patient().env("STOCKADE_MESSAGE_MEMORY_MIB", "10").start().await;
    let replica = stack.replica(0);
    let connection = Connection::open(&replica).await;
    let mut most_of_one = vec![0; 3 << 20];
    most_of_one[1..5].copy_from_slice(&(4_u32 << 20).to_be_bytes());
    let most_of_one = Bytes::from(most_of_one);

    let mut calls = FuturesUnordered::new();
    for _ in 0..30 {
        let mut call = connection.begin(DISPLAY, &[]).await;
        let _ = call.body.send_data(most_of_one.clone(), false);
        calls.push(call.outcome());
    }
    // No more than three of them fit in 10 MiB.
    assert_eq!(calls.by_ref().take(27).collect::<Vec<_>>().await, ["OVERLOADED"; 27]);
    replica.send(display("X")).await.unwrap();

    connection.closed.abort();
    let mut largest = display("X");
    largest.sku_id = "x".repeat((4 << 20) - 100);
    eventually_eq("INVALID_FIELD".into(), async || refusal(replica.send(largest.clone()).await))
        .await;
    stack.finish().await;
}

#[tokio::test]
async fn large_replies_that_are_not_read_fill_only_their_share_of_memory() {
    let stack = patient().env("STOCKADE_MESSAGE_MEMORY_MIB", "10").start().await;
    let replica = stack.replica(0);
    let slow = Connection::with(&replica, h2::client::Builder::new().initial_window_size(1)).await;
    let (path, batch) =
        ("/inventory.v1.InventoryService/BatchDisplayStock", framed(&large_batch()));

    let mut unread = Vec::new();
    let refused = loop {
        let Open { response, .. } = slow.begin(path, &[]).await.send(batch.clone());
        let response = response.await.unwrap();
        if let Some(status) = tonic::Status::from_header_map(response.headers()) {
            break status;
        }
        unread.push(response);
        assert!(unread.len() * batch.len() <= 10 << 20, "the replies are not bounded");
    };
    assert_eq!(reason(&refused), "OVERLOADED");
    replica.send(display("X")).await.unwrap();

    drop(unread);
    eventually("the memory is free", async || replica.send(large_batch()).await.is_ok()).await;
    stack.finish().await;
}

/// What the replica sends before it closes the connection.
pub async fn last_words(mut socket: TcpStream) -> String {
    let mut words = Vec::new();
    let _ = timeout(PATIENCE, socket.read_to_end(&mut words)).await.expect("it is closed");
    String::from_utf8_lossy(&words).into()
}

#[tokio::test]
async fn a_shells_low_limit_on_open_files_does_not_limit_connections() {
    let (stack, port, folder) =
        (patient().replicas(0).start().await, Port::reserve(), temp_folder());
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"ulimit -Sn 64; exec "$@""#, "sh"]).arg(stockade_bin());
    command.args(["serve", "--http-listen=127.0.0.1:0", "--listen", &port.address().to_string()]);
    command.args(["--database-url", &stack.postgres().url()]);
    let log = folder.path().join("log");
    let replica = Process::spawn("replica", &mut command, &log, Signal::SIGKILL).unwrap();
    replica.wait_until(|| async { replica.log().contains("ready") }).await.unwrap();

    let endpoint = format!("http://{}", port.address());
    let clients: Vec<_> = (0..100).map(|_| Client::new(&endpoint, None)).collect();
    let receipts = try_join_all(clients.iter().map(|client| client.send(receive("X", 1))));
    timeout(PATIENCE, receipts).await.expect("every connection is accepted").unwrap();
    assert_eq!(clients[0].stock("X").await, (100, 0, 100));
    stack.finish().await;
}

#[tokio::test]
async fn connections_past_the_limit_are_closed() {
    let stack = patient().env("STOCKADE_MAX_CONNECTIONS", "2").start().await;
    let replica = stack.replica(0);
    replica.send(display("X")).await.unwrap();
    let second = Connection::open(&replica).await;
    second.settle().await;

    last_words(TcpStream::connect(replica.address()).await.unwrap()).await;
    second.settle().await;
    second.closed.abort();
    eventually("there is room", async || replica.connect().send(display("X")).await.is_ok()).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_silent_connection_or_a_stalled_request_is_given_up() {
    let stack = patient().start().await;
    let replica = stack.add_replica(&[("STOCKADE_RECEIVE_TIMEOUT", "3s")]).await;
    let connection = Connection::open(&replica).await;
    let stalled = connection.begin(WATCH, &[]).await;
    let check = connection.begin(CHECK, &[("grpc-timeout", "1H")]).await;

    last_words(TcpStream::connect(replica.address()).await.unwrap()).await;
    assert_eq!(stalled.outcome().await, "DEADLINE_EXCEEDED");
    assert_eq!(check.outcome().await, "DEADLINE_EXCEEDED");
    connection.settle().await;
    stack.finish().await;
}

#[tokio::test]
async fn many_calls_given_up_at_once_do_not_cost_the_others_their_connection() {
    let stack = patient().start().await;
    let replica = stack.replica(0);
    let connection = Connection::open(&replica).await;
    let kept = connection.begin(DISPLAY, &[]).await;
    connection.settle().await;

    replica.freeze();
    for _ in 0..500 {
        let mut call = connection.begin(DISPLAY, &[]).await;
        tokio::task::yield_now().await;
        call.body.send_reset(h2::Reason::CANCEL);
    }
    tokio::task::yield_now().await;
    replica.thaw();

    assert_eq!(kept.send(framed(&display("X"))).outcome().await, "OK");
    eventually("they are counted", async || {
        replica.metric("stockade_calls_total", &[("code", "CANCELLED")]).await > 20.0
    })
    .await;
    stack.finish().await;
}

#[tokio::test]
async fn a_burst_of_connections_waits_for_a_replica_that_is_busy() {
    let stack = Stack::builder().without_redis().start().await;
    let a = stack.replica(0);
    a.freeze();
    let burst = try_join_all((0..500).map(|_| TcpStream::connect(a.address())));
    timeout(PATIENCE, burst).await.expect("each has a place in the backlog").unwrap();
    a.thaw();
    a.send(receive("X", 1)).await.unwrap();
}
