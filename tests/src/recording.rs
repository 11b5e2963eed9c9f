//! What a release said of a small database, which every later build must say too once it has migrated
//! that database. `tests/formats/` has a recording and a dump for each released format.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stockade_api::v1::WatchChangesRequest;
use tokio::process::Command;

use crate::harness::{Postgres, Replica, repository, run, tool};

/// The documented views that show facts, and not the state of the caches.
const VIEWS: [&str; 6] =
    ["stock", "positions", "reservation_lines", "inbound_lines", "changes", "request_changes"];

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub calls: Vec<RecordedCall>,
    /// A cursor from before the first write, and the events that follow it.
    pub cursor: String,
    pub events: Vec<String>,
    pub views: BTreeMap<String, Vec<Value>>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedCall {
    /// Such as `InventoryService/GetStock`.
    pub method: String,
    pub request: Value,
    /// As grpcurl prints it; for a refusal, its status.
    #[serde(default)]
    pub reply: Value,
}

impl RecordedCall {
    pub fn is_write(&self) -> bool {
        self.request.get("request_id").is_some() && !self.method.contains("/List")
    }

    pub async fn send(&self, replica: &Replica) -> Value {
        let mut grpcurl = Command::new(tool("grpcurl"));
        grpcurl.args(["-plaintext", "-format-error", "-d", &self.request.to_string()]);
        grpcurl.args([replica.address().to_string(), format!("inventory.v1.{}", self.method)]);
        let ran = run(&mut grpcurl).await;
        let printed = ran.stdout + &ran.stderr;
        serde_json::from_str(&printed).unwrap_or_else(|_| panic!("{}: {printed}", self.method))
    }
}

pub fn formats() -> PathBuf {
    repository().join("tests/formats")
}

/// The event ids that follow `cursor`, up to the first heartbeat after them.
pub async fn events_after(replica: &Replica, cursor: &str) -> Vec<String> {
    let watch = WatchChangesRequest { cursor: Some(cursor.into()), ..Default::default() };
    let (mut stream, mut events) = (replica.send(watch).await.expect("a stream"), Vec::new());
    loop {
        let message = stream.message().await.expect("a message").expect("an open stream");
        let before = events.len();
        events.extend(message.changes.into_iter().map(|change| change.event_id));
        events.extend(message.product_changes.into_iter().map(|change| change.event_id));
        if before > 0 && events.len() == before {
            // How items and products share messages is not promised.
            events.sort();
            return events;
        }
    }
}

/// The rows of each view, in an order that later columns leave as it is.
pub async fn views(postgres: &Postgres) -> BTreeMap<String, Vec<Value>> {
    let mut views = BTreeMap::new();
    for view in VIEWS {
        let select = format!(
            "SELECT to_json(v)::text FROM stockade.{view} v ORDER BY v::text COLLATE \"C\""
        );
        let mut session = postgres.connect().await;
        let rows = sqlx::query_scalar(sqlx::AssertSqlSafe(select)).fetch_all(&mut session).await;
        let parse = |row: String| serde_json::from_str(&row).expect("JSON");
        views.insert(view.into(), rows.expect(view).into_iter().map(parse).collect());
    }
    views
}
