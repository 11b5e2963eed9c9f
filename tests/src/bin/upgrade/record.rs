//! Makes the dump and the recording of one released format.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use serde_json::Value;
use stockade_api::v1::WatchChangesRequest;
use stockade_tests::{
    harness::{self, Stack, eventually_eq},
    recording::{self, RecordedCall, Recording},
    relay::Stall,
};
use tokio::{process::Command, time::sleep};

/// What stands for `"SOON"` in a request: a time that passes before the reads begin.
const SOON: Duration = Duration::from_secs(2);

pub async fn run(release: PathBuf, format: u32) -> Result<()> {
    // Redis refuses products, which leaves dead letters.
    let stack = Stack::builder().redis_setting("user default on nopass ~*:stock:* +@all");
    let stack = stack.env("STOCKADE_RETRY_DELAYS", "0s").program(release).start().await;
    let (replica, postgres) = (stack.replica(0), stack.postgres());
    let first = replica.send(WatchChangesRequest::default()).await?.message().await?;
    let cursor = first.context("the stream ended")?.cursor;

    let script = fs::read_to_string(recording::formats().join("calls.json"))?;
    let mut calls: Vec<RecordedCall> = serde_json::from_str(&script)?;
    let last_write = calls.iter().rposition(RecordedCall::is_write).context("no write")?;
    let (mut stall, mut previous) = (None, Value::Null);
    for (index, call) in calls.iter_mut().enumerate() {
        if index == last_write {
            sleep(SOON * 2).await;
            let retrying = "SELECT count(next_attempt_time) FROM stockade.failed_deliveries";
            eventually_eq(0, async || postgres.number(retrying).await).await;
            // The dump then has a commit in the outbox too.
            stall = Some(Stall::begin(postgres.connect().await).await?);
        }
        let soon = prost_types::Timestamp::from(SystemTime::now() + SOON).to_string();
        let request = call.request.to_string().replace("SOON", &soon);
        let next_page = previous["nextPageToken"].as_str().unwrap_or_default();
        call.request = serde_json::from_str(&request.replace("NEXT_PAGE", next_page))?;
        call.reply = call.send(&replica).await;
        previous = call.reply.clone();
    }

    let mut pg_dump = Command::new(postgres.program("pg_dump"));
    let dump = harness::run(pg_dump.args(["--no-owner", &postgres.url()])).await.success();
    // Only the latest minor releases of psql know these two commands.
    let is_portable =
        |line: &&str| !["\\restrict", "\\unrestrict"].iter().any(|c| line.starts_with(c));
    let dump: String = dump.split_inclusive('\n').filter(is_portable).collect();
    let views = recording::views(postgres).await;
    drop(stall);
    let events = recording::events_after(&replica, &cursor).await;

    let folder = recording::formats().join(format.to_string());
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("dump.sql"), dump)?;
    let recording = serde_json::to_string_pretty(&Recording { calls, cursor, events, views })?;
    fs::write(folder.join("recording.json"), recording + "\n")?;
    stack.finish().await;
    Ok(())
}
