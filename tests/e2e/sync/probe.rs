//! Looking into the caches, the feed and the metrics of a stack.

use std::time::{Duration, SystemTime};

use deadpool_redis::redis::cmd;
use sqlx::PgConnection;
use stockade::cache::{Entry, redis_key};
use stockade_api::v1::{self as pb, DeliveryState, Source};
use stockade_core::{Key, OwnerId, SkuId, WarehouseId};
use stockade_tests::harness::*;
use tonic::{Status, Streaming};

use crate::stock::calls;
pub use crate::stock::calls::delete_product;

/// A stack on which a slow machine makes no answer stale and passes over no tier, and in which
/// only the test repairs a cache.
pub fn steady() -> StackBuilder {
    Stack::builder()
        .env("STOCKADE_FRESHNESS_WINDOW", "10m")
        .env("STOCKADE_REDIS_TIMEOUT", "5s")
        .env("STOCKADE_RECONCILE_INTERVAL", "1h")
}

/// A steady stack whose answers go stale soon after the feed stops.
pub fn short_window() -> StackBuilder {
    steady().env("STOCKADE_FRESHNESS_WINDOW", "400ms").env("STOCKADE_STALE_LIMIT", "10m")
}

pub fn time(timestamp: Option<prost_types::Timestamp>) -> SystemTime {
    timestamp.expect("a time").try_into().unwrap()
}

pub fn seconds(seconds: i64) -> prost_types::Duration {
    prost_types::Duration { seconds, nanos: 0 }
}

/// A display answer. The primary runs on this machine, so its times compare with the system's.
#[derive(Debug)]
pub struct Shown {
    /// 0 if the item is not found.
    pub version: u64,
    pub source: Source,
    pub reason: String,
    pub stale: bool,
    pub as_of: SystemTime,
}

impl Shown {
    pub fn new(version: Option<u64>, freshness: Option<pb::Freshness>) -> Self {
        let freshness = freshness.expect("a freshness");
        Self {
            version: version.unwrap_or(0),
            source: freshness.source(),
            stale: freshness.stale,
            as_of: time(freshness.as_of_time),
            reason: freshness.fallback_reason,
        }
    }

    /// The version, the tier, and why no faster one answered.
    pub fn origin(&self) -> (u64, Source, &str) {
        (self.version, self.source, &self.reason)
    }
}

pub async fn ask(client: &Client, request: pb::DisplayStockRequest) -> Result<Shown, Status> {
    let reply = client.send(request).await?;
    Ok(Shown::new(reply.stock.map(|stock| stock.version), reply.freshness))
}

pub async fn show(client: &Client, sku: &str) -> Shown {
    ask(client, display(sku)).await.unwrap()
}

pub fn at_least(sku: &str, version: u64) -> pb::DisplayStockRequest {
    pb::DisplayStockRequest { min_version: Some(version), ..display(sku) }
}

pub fn batch(skus: impl IntoIterator<Item = impl Into<String>>) -> pb::BatchDisplayStockRequest {
    let item = |sku_id| pb::DisplayItem { sku_id, min_version: None };
    pb::BatchDisplayStockRequest {
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        items: skus.into_iter().map(Into::into).map(item).collect(),
        max_staleness: None,
    }
}

/// Receives one unit, so an item's `on_hand` is its version. Returns that.
pub async fn bump(client: &Client, sku: &str) -> u64 {
    surely(client, receive(sku, 1)).await.outcome.unwrap().changes[0].version
}

/// Sends a request again for as long as its outcome is unknown.
pub async fn surely<C: Call + Clone>(client: &Client, request: C) -> C::Response {
    let attempt = async || match client.send(request.clone()).await {
        Err(status) if status.code() == tonic::Code::Unavailable => None,
        answer => Some(answer.unwrap()),
    };
    eventually_some("the call is answered", attempt).await
}

/// One request that receives a unit of each SKU.
pub fn receive_each(skus: &[String]) -> pb::ReceiveStockRequest {
    let lines = skus.iter().flat_map(|sku| receive(sku, 1).lines).collect();
    pb::ReceiveStockRequest { lines, ..receive("", 1) }
}

pub fn skus(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number:04}")).collect()
}

pub fn put_product(sku: &str, price: &str) -> pb::PutProductRequest {
    pb::PutProductRequest { price: price.into(), currency: "EUR".into(), ..calls::put_product(sku) }
}

/// A metric whose values are whole, named without its prefix.
#[allow(clippy::cast_possible_truncation, reason = "counts are small")]
pub async fn count(replica: &Replica, name: &str, labels: &[(&str, &str)]) -> i64 {
    replica.metric(&format!("stockade_{name}"), labels).await as i64
}

/// Waits until a metric is above `floor`.
pub async fn rises_above(replica: &Replica, name: &str, floor: f64) {
    let name = format!("stockade_{name}");
    eventually(&format!("{name} rises"), async || replica.metric(&name, &[]).await > floor).await;
}

pub async fn primary_loads(replica: &Replica) -> i64 {
    count(replica, "cache_loads_total", &[("source", "primary")]).await
}

/// A `WatchChanges` stream, and the cursor of its last message.
pub struct Watch {
    pub stream: Streaming<pb::WatchChangesResponse>,
    pub cursor: String,
    pub as_of: SystemTime,
}

impl Watch {
    pub async fn open(client: &Client, request: pb::WatchChangesRequest) -> Result<Self, Status> {
        let stream = client.send(request).await?;
        let mut watch = Self { stream, cursor: String::new(), as_of: SystemTime::UNIX_EPOCH };
        let first = watch.next().await?;
        assert!(first.changes.is_empty() && !first.cursor.is_empty(), "{first:?}");
        Ok(watch)
    }

    /// Watches for what `request` selects, after everything that has been acknowledged so far.
    pub async fn after_now(client: &Client, request: pb::WatchChangesRequest) -> Self {
        let now = SystemTime::now();
        let open =
            async || Self::open(client, request.clone()).await.ok().filter(|w| w.as_of >= now);
        eventually_some("the replica has followed the feed", open).await
    }

    pub async fn all(client: &Client) -> Self {
        Self::after_now(client, pb::WatchChangesRequest::default()).await
    }

    pub async fn resume(client: &Client, cursor: &str) -> Result<Self, Status> {
        let request = pb::WatchChangesRequest { cursor: Some(cursor.into()), ..Default::default() };
        Self::open(client, request).await
    }

    pub async fn next(&mut self) -> Result<pb::WatchChangesResponse, Status> {
        let next = tokio::time::timeout(PATIENCE, self.stream.message()).await;
        let message = next.expect("a heartbeat at least")?.expect("a stream that goes on");
        assert!(time(message.as_of_time) >= self.as_of, "as_of_time went back");
        (self.cursor, self.as_of) = (message.cursor.clone(), time(message.as_of_time));
        Ok(message)
    }

    /// The next messages, until they have everything that has been acknowledged so far.
    pub async fn until_now(&mut self) -> Vec<pb::WatchChangesResponse> {
        let (now, mut messages) = (SystemTime::now(), Vec::new());
        while self.as_of < now {
            messages.push(self.next().await.unwrap());
        }
        messages
    }

    /// The SKUs and versions of the next messages, until there are at least `count`.
    pub async fn take(&mut self, count: usize) -> Vec<(String, u64)> {
        let mut changes = Vec::new();
        let gather = async {
            while changes.len() < count {
                let more = self.next().await.unwrap().changes.into_iter();
                changes.extend(more.map(|change| (change.sku_id, change.version)));
            }
        };
        let is_in_time = tokio::time::timeout(PATIENCE, gather).await.is_ok();
        assert!(is_in_time, "only {} of {count} changes came", changes.len());
        changes
    }
}

/// Waits until the replica has heard of every write acknowledged so far.
pub async fn followed(replica: &Replica) {
    Watch::all(replica).await;
}

/// Waits until every commit has been offered to Redis, and every replica has heard of it.
pub async fn settled(stack: &Stack) {
    let undelivered = "SELECT (SELECT count(*) FROM stockade.outbox)
                              + (SELECT max(step) FROM stockade.feed) - (SELECT step FROM stockade.delivery)";
    eventually_eq(0, async || stack.postgres().number(undelivered).await).await;
    for replica in stack.replicas().iter().filter(|replica| replica.server().is_running()) {
        followed(replica).await;
    }
}

/// Holds the relay's lock, as a stuck relay would, until the connection is dropped.
pub async fn stall_relay(postgres: &Postgres) -> PgConnection {
    stockade_tests::relay::Stall::begin(postgres.connect().await).await.unwrap().session
}

/// The place of one item in Redis.
pub struct Slot<'a> {
    redis: &'a Redis,
    generation: i64,
    pub name: String,
}

impl<'a> Slot<'a> {
    pub async fn of(stack: &'a Stack, sku: &str) -> Self {
        let head = "SELECT generation FROM stockade.feed ORDER BY step DESC LIMIT 1";
        let generation = stack.postgres().number(head).await;
        let (owner, warehouse) = (OwnerId::trusted(OWNER), WarehouseId::trusted(WAREHOUSE));
        let name = redis_key(generation, &Key::item(&owner, &warehouse, &SkuId::trusted(sku)));
        Self { redis: stack.redis(), generation, name }
    }

    pub async fn entry(&self) -> Option<Entry> {
        let value: Option<Vec<u8>> = self.redis.query(&["GET", &self.name]).await;
        Entry::decode(self.generation, &self.name, &value?.into())
    }

    pub async fn version(&self) -> Option<u64> {
        self.entry().await.map(|entry| entry.version)
    }

    /// Waits until Redis holds this version, and returns the entry.
    pub async fn reaches(&self, version: u64) -> Entry {
        let look = async || self.entry().await.filter(|entry| entry.version == version);
        eventually_some(&format!("Redis holds version {version}"), look).await
    }

    /// Overwrites what is there, as no replica would.
    pub async fn plant(&self, entry: &Entry) {
        self.set(&entry.encode(&self.name)).await;
    }

    pub async fn set(&self, value: &[u8]) {
        let mut connection = self.redis.connect().await;
        cmd("SET").arg(&self.name).arg(value).exec_async(&mut connection).await.unwrap();
    }
}

pub async fn explain(client: &Client, sku: &str) -> pb::ExplainStockResponse {
    let (owner_id, warehouse_id) = (OWNER.into(), WAREHOUSE.into());
    client
        .send(pb::ExplainStockRequest { owner_id, warehouse_id, sku_id: sku.into() })
        .await
        .unwrap()
}

/// Waits until `ExplainStock` has `words` in its diagnosis.
pub async fn diagnosed(client: &Client, sku: &str, words: &str) {
    let look = async || {
        let diagnosis = explain(client, sku).await.diagnosis.join(" ");
        if diagnosis.contains(words) { words.to_owned() } else { diagnosis }
    };
    eventually_eq(words.to_owned(), look).await;
}

/// The SKU, version and state of each delivery that has not reached Redis.
pub async fn undelivered(client: &Client) -> Vec<(String, u64, DeliveryState)> {
    let events = client.send(pb::ListSyncEventsRequest::default()).await.unwrap().events;
    let summary =
        |event: &pb::SyncEvent| (event.item.clone().unwrap().sku_id, event.version, event.state());
    events.iter().map(summary).collect()
}

pub async fn repairs(client: &Client) -> Vec<pb::Repair> {
    client.send(pb::ListRepairsRequest::default()).await.unwrap().repairs
}

/// Only for letting something happen that may also happen later, so a slow machine fails nothing.
pub async fn a_moment() {
    tokio::time::sleep(Duration::from_millis(200)).await;
}
