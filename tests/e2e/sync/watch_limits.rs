//! What many watchers cost a replica, in memory and in queries.

use std::fs;

use bytes::{Buf, BytesMut};
use futures_util::future::join_all;
use h2::RecvStream;
use nix::sys::signal::Signal;
use prost::Message;
use stockade_api::v1 as pb;
use stockade_tests::harness::*;
use tokio::time::timeout;
use tonic::Status;

use super::probe::*;
use crate::{
    overload::{
        patient,
        raw::{Connection, DISPLAY, WATCH, framed},
    },
    shutdown::end_of,
};

/// A stream whose client takes in one small window of bytes, and no more until it reads on.
struct Stalled {
    body: RecvStream,
    received: BytesMut,
}

impl Stalled {
    const WINDOW: u32 = 2 << 10;

    async fn connect(replica: &Replica) -> Connection {
        let mut options = h2::client::Builder::new();
        options.initial_window_size(Self::WINDOW).initial_connection_window_size(16 << 20);
        Connection::with(replica, &options).await
    }

    async fn open(connection: &Connection, request: &pb::WatchChangesRequest) -> Self {
        let call = connection.begin(WATCH, &[]).await.send(framed(request));
        Self { body: call.response.await.unwrap().into_body(), received: BytesMut::new() }
    }

    /// Takes in one frame, and says whether there was one.
    async fn receive(&mut self) -> bool {
        let frame = timeout(PATIENCE, self.body.data()).await.expect("a heartbeat at least");
        frame.map(|data| self.received.extend_from_slice(&data.unwrap())).is_some()
    }

    /// Waits until the replica has filled the window.
    async fn stall(&mut self) {
        while self.received.len() < Self::WINDOW as usize {
            assert!(self.receive().await, "the stream has ended");
        }
    }

    /// The next message, or the status if the stream ends between messages.
    async fn read_on(&mut self) -> Result<pb::WatchChangesResponse, Status> {
        loop {
            let length = self.received.get(1..5).map(|mut length| length.get_u32() as usize);
            if let Some(length) = length.filter(|length| self.received.len() >= 5 + length) {
                return Ok(Message::decode(&self.received.split_to(5 + length)[5..]).unwrap());
            }
            let window = self.body.flow_control();
            window.release_capacity(window.used_capacity()).unwrap();
            if !self.receive().await {
                assert!(self.received.is_empty(), "the last message is cut short");
                let trailers = self.body.trailers().await.unwrap().unwrap();
                return Err(Status::from_header_map(&trailers).unwrap());
            }
        }
    }
}

/// One change of about 300 KiB.
fn large_receipt(sku: &str) -> pb::ReceiveStockRequest {
    let line = |n| receive_at(sku, &format!("{n:0128}"), &format!("{n:0128}"), 1).lines;
    pb::ReceiveStockRequest { lines: (0..1000).flat_map(line).collect(), ..receive("", 1) }
}

fn only(sku: &str) -> pb::WatchChangesRequest {
    pb::WatchChangesRequest { sku_ids: vec![sku.into()], ..Default::default() }
}

fn resident_mib(replica: &Replica) -> usize {
    let pid = replica.server().process().pid();
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
}

/// How often the replica has taken a connection from the pool of lists and watchers.
async fn reads(replica: &Replica) -> i64 {
    count(replica, "db_pool_wait_seconds_count", &[("pool", "reads")]).await
}

#[tokio::test]
async fn stalled_watchers_behind_large_changes_hold_little_memory_and_lose_nothing() {
    const WATCHERS: usize = 200;
    let stack = steady().without_redis().start().await;
    let (a, skus) = (stack.replica(0), skus("S", 3));
    let mut prompt = Watch::all(&a).await;
    let request =
        pb::WatchChangesRequest { cursor: Some(prompt.cursor.clone()), ..Default::default() };
    let mut in_ledger = Vec::new();
    for sku in &skus {
        let request_id = a.send(large_receipt(sku)).await.unwrap().outcome.unwrap().request_id;
        let listed =
            pb::ListChangesRequest { owner_id: OWNER.into(), request_id, ..Default::default() };
        in_ledger.extend(a.send(listed).await.unwrap().changes);
    }
    prompt.take(skus.len()).await;

    let (connection, before) = (Stalled::connect(&a).await, resident_mib(&a));
    let mut stalled = Vec::new();
    for _ in 0..WATCHERS {
        let mut stream = Stalled::open(&connection, &request).await;
        stream.stall().await;
        stalled.push(stream);
    }
    // That is less than one of the changes for each watcher.
    let growth = resident_mib(&a).saturating_sub(before);
    assert!(growth < 40, "{WATCHERS} stalled watchers took {growth} MiB");

    a.send(large_receipt("later")).await.unwrap();
    assert_eq!(prompt.take(1).await, [("later".into(), 1)]);
    let mut seen = Vec::new();
    while seen.len() < in_ledger.len() {
        seen.extend(stalled[0].read_on().await.unwrap().changes);
    }
    assert!(seen.starts_with(&in_ledger), "the changes differ from the ledger's");
    stack.finish().await;
}

#[tokio::test]
async fn a_stream_that_ends_during_a_large_change_first_finishes_its_message() {
    let stack = patient().env("STOCKADE_SHUTDOWN_TIMEOUT", "1h").start().await;
    let a = stack.replica(0);
    let request =
        pb::WatchChangesRequest { cursor: Some(Watch::all(&a).await.cursor), ..Default::default() };
    a.send(large_receipt("X")).await.unwrap();
    let connection = Stalled::connect(&a).await;
    let mut stream = Stalled::open(&connection, &request).await;
    stream.stall().await;

    // A call in progress keeps the replica from exiting.
    let _unfinished = connection.begin(DISPLAY, &[]).await;
    connection.settle().await;
    let prompt = a.send(only("Y")).await.unwrap();
    a.server().process().signal(Signal::SIGTERM);
    assert_eq!(reason(&end_of(prompt).await), "SHUTTING_DOWN");

    let mut changes = Vec::new();
    let status = loop {
        match stream.read_on().await {
            Ok(message) => changes.extend(message.changes),
            Err(status) => break status,
        }
    };
    assert_eq!((changes[0].movements.len(), &*reason(&status)), (1000, "SHUTTING_DOWN"));
    stack.finish().await;
}

#[tokio::test]
async fn idle_watchers_cost_no_queries_and_those_that_are_up_to_date_share_theirs() {
    const CHANGES: i64 = 10;
    let stack = steady().without_redis().start().await;
    let a = stack.replica(0);
    let open = async |sku: &str| Watch::open(&a, only(sku)).await.unwrap();
    let (idle_skus, mut idle, mut busy) = (skus("idle", 200), Vec::new(), Vec::new());
    for skus in idle_skus.chunks(50) {
        idle.extend(join_all(skus.iter().map(|sku| open(sku))).await);
    }
    busy.extend(join_all((0..50).map(|_| open("X"))).await);

    let before = reads(&a).await;
    for _ in 0..CHANGES {
        let version = bump(&a, "X").await;
        for watch in &mut busy {
            assert_eq!(watch.take(1).await, [("X".into(), version)]);
        }
    }
    // One read is of the feed, and one of the ledger.
    let spent = reads(&a).await - before;
    assert!((1..=2 * CHANGES).contains(&spent), "{CHANGES} changes took {spent} reads");

    // A watcher that has slept through them has moved past them all the same.
    let (written, sleeper) = (std::time::SystemTime::now(), &mut idle[0]);
    while sleeper.as_of < written {
        assert_eq!(sleeper.next().await.unwrap().changes, []);
    }
    let mut resumed = Watch::resume(&a, &sleeper.cursor).await.unwrap();

    // Nor do watchers with different filters each read the ledger for one commit.
    let before = reads(&a).await;
    a.send(receive_each(&idle_skus)).await.unwrap();
    for (watch, sku) in idle.iter_mut().zip(&idle_skus) {
        assert_eq!(watch.take(1).await, [(sku.clone(), 1)]);
    }
    assert!(idle_skus.contains(&resumed.take(1).await[0].0));
    let spent = reads(&a).await - before;
    assert!(spent < 100, "one commit took {spent} reads");
    stack.finish().await;
}

#[tokio::test]
async fn the_filters_of_open_streams_count_against_the_memory_of_their_class() {
    let stack = steady().without_redis().env("STOCKADE_MESSAGE_MEMORY_MIB", "10").start().await;
    let a = stack.replica(0);
    let request =
        pb::WatchChangesRequest { sku_ids: skus(&"s".repeat(124), 1000), ..Default::default() };
    let mut open = Vec::new();
    let refused = loop {
        match Watch::open(&a, request.clone()).await {
            Ok(watch) => open.push(watch),
            Err(status) => break status,
        }
        assert!(open.len() * request.encoded_len() <= 10 << 20, "the filters are not bounded");
    };
    assert_eq!(reason(&refused), "OVERLOADED");
    Watch::open(&a, only("X")).await.unwrap();

    drop(open);
    eventually("the memory is free", async || Watch::open(&a, request.clone()).await.is_ok()).await;
    stack.finish().await;
}
