//! `explain`, `watch`, `events`, `cache` and `verify`.

use std::{path::Path, process::Stdio};

use serde_json::Value;
use stockade_tests::harness::*;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{assert_says, cli, command, json};

#[tokio::test]
async fn explain_fits_one_screen() {
    let stack = Stack::builder().replicas(2).start().await;
    let a = stack.replica(0);
    for _ in 0..30 {
        a.send(receive("X", 1)).await.unwrap();
    }
    let last = a.send(reserve("order-1", &[("X", 4)])).await.unwrap().outcome.unwrap();

    let screen = cli(&a, "explain X").await.success();

    let diagnosis = json(&a, "explain X").await["diagnosis"].clone();
    assert!(diagnosis[0].is_string());
    assert_says(
        &screen,
        &[
            "primary present 31 30 26 4",
            "redis",
            "local",
            &last.request_id,
            &last.changes[0].event_id,
        ],
    );
    assert!(screen.lines().count() <= 24, "{screen}");
    stack.finish().await;
}

#[tokio::test]
async fn events_shows_what_a_paused_writer_holds_back() {
    let stack = Stack::start().await;
    let a = stack.replica(0);

    cli(&a, "cache controls --pause-redis-writer --duration 10m --reason drill").await.success();
    eventually("a change is pending", async || {
        a.send(receive("X", 1)).await.unwrap();
        json(&a, "events list --state pending").await[0]["item"]["sku_id"] == "X"
    })
    .await;
    cli(&a, "cache controls --lift --reason \"drill over\" --operator on-call").await.success();

    eventually_eq("Nothing found.\n".to_owned(), async || cli(&a, "events").await.success()).await;
    assert_says(&cli(&a, "cache repairs").await.success(), &["on-call drill over"]);
    stack.finish().await;
}

#[tokio::test]
async fn verify_fails_on_books_that_do_not_add_up() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    a.send(receive("X", 5)).await.unwrap();
    a.send(receive("Y", 5)).await.unwrap();
    assert_says(&cli(&a, "verify").await.success(), &["Items: 2. Changes: 2. Discrepancies: 0."]);

    let forgery = "SET stockade.is_service = on;
        UPDATE stockade.items SET state = replace(state, '\"5\"', '\"6\"') WHERE sku_id = 'X'";
    stack.postgres().execute(forgery).await;

    let ran = cli(&a, "verify").await;
    assert_says(&ran.stdout, &["acme/east/X"]);
    assert_says(&ran.failure(), &["do not add up"]);
    cli(&a, "verify --sku Y").await.success();
}

struct Watcher {
    _process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Watcher {
    fn start(replica: &Replica, cursor_file: &Path) -> Self {
        let mut watch = command(replica, "watch --json --sku X --timeout 90s --cursor-file");
        let mut process = watch.arg(cursor_file).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), _process: process }
    }

    async fn message(&mut self) -> Value {
        let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await.unwrap();
        serde_json::from_str(&line.unwrap().expect("watch ended")).unwrap()
    }

    /// The versions that it prints from now until `last`.
    async fn versions_until(&mut self, last: u64) -> Vec<u64> {
        let mut versions = Vec::new();
        while versions.last() != Some(&last) {
            for change in self.message().await["changes"].as_array().unwrap() {
                versions.push(change["version"].as_str().unwrap().parse().unwrap());
            }
        }
        versions
    }
}

#[tokio::test]
async fn watch_skips_nothing_across_the_service_s_restart_and_its_own() {
    let stack = Stack::builder().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let folder = temp_folder();
    let cursor_file = folder.path().join("cursor");
    let mut watcher = Watcher::start(&a, &cursor_file);
    watcher.message().await;

    b.send(receive("X", 1)).await.unwrap();
    assert_eq!(watcher.versions_until(1).await, [1]);
    a.kill().await;
    for sku in ["X", "Y", "X"] {
        b.send(receive(sku, 1)).await.unwrap();
    }
    a.restart().await;
    assert_eq!(watcher.versions_until(3).await, [2, 3]);

    drop(watcher);
    b.send(receive("X", 1)).await.unwrap();
    let resumed = Watcher::start(&b, &cursor_file).versions_until(4).await;
    assert!([2, 3, 4].ends_with(&resumed), "{resumed:?}");

    assert_says(&cli(&a, "watch --cursor nonsense").await.failure(), &["cursor"]);
    stack.finish().await;
}
