//! Reads the feed and the ledger for all of a replica's watchers, through caches of bounded size.
//!
//! Reads that miss the caches take turns. Each looks in the cache again when its turn comes, so
//! watchers that want the same thing cost one query between them.

use std::{collections::BTreeSet, hash::Hash, ops::RangeInclusive, sync::Arc, time::Duration};

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::DefaultLifecycle};
use stockade_api::v1 as pb;
use stockade_core::{Time, Version};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{
    batch::{Batch, ChangeId},
    cursor::{Cursor, expired},
};
use crate::{
    store::{Error, Store, feed::Point, ledger::Recorded},
    wire::{Failure, Result, messages},
};

/// The size of each of the two caches.
const CACHE_BYTES: u64 = 24 << 20;
/// What a cache spends on an entry beside its content.
const ENTRY_BYTES: usize = 160;
/// How much of the feed one query reads.
const BATCH_BYTES: i64 = 256 << 10;
/// How many changes one query reads for the watchers that are waiting behind it.
const MOST_FOR_OTHERS: usize = 2048;
/// A watcher that waits this long for its turn is shed.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

type Cache<K, V> = quick_cache::sync::Cache<K, V, ByBytes>;

pub struct Reader {
    store: Arc<Store>,
    batches: Cache<BatchId, Arc<Batch>>,
    /// Each is an encoded `WatchChangesResponse` with only that change. Protobuf merges messages that
    /// are concatenated, so a watcher builds its message without encoding anything again.
    changes: Cache<ChangeId, Bytes>,
    current: Queue,
    catching_up: Queue,
}

/// Watchers that are catching up queue apart, so that any number of them delays no other.
#[derive(Clone, Copy)]
pub enum Lag {
    Current,
    CatchingUp,
}

struct Queue {
    turn: Semaphore,
    /// The changes that those in the queue are waiting for.
    wanted: parking_lot::Mutex<BTreeSet<ChangeId>>,
}

/// Names the batch that follows a cursor. What follows a point differs between generations.
#[derive(Clone, PartialEq, Eq, Hash)]
struct BatchId {
    generation: i64,
    step: i64,
    stamp: Time,
    first_step: i64,
}

impl BatchId {
    fn new(generation: i64, cursor: &Cursor) -> Self {
        let Point { step, stamp } = cursor.point;
        Self { generation, step, stamp, first_step: cursor.next_step() }
    }
}

impl Reader {
    pub fn new(store: Arc<Store>) -> Self {
        let queue = || Queue { turn: Semaphore::new(1), wanted: parking_lot::Mutex::default() };
        Self { store, batches: cache(), changes: cache(), current: queue(), catching_up: queue() }
    }

    fn queue(&self, lag: Lag) -> &Queue {
        match lag {
            Lag::Current => &self.current,
            Lag::CatchingUp => &self.catching_up,
        }
    }

    pub fn cached_batch(&self, generation: i64, cursor: &Cursor) -> Option<Arc<Batch>> {
        self.batches.get(&BatchId::new(generation, cursor))
    }

    /// The steps that follow `cursor`, where the feed is known to reach `last_step`. The batch is empty
    /// only if the cursor is past that step. There is none if the cursor has expired.
    pub async fn batch(
        &self,
        generation: i64,
        cursor: &Cursor,
        last_step: i64,
        lag: Lag,
    ) -> Result<Option<Arc<Batch>>, Error> {
        if let Some(batch) = self.cached_batch(generation, cursor) {
            return Ok(Some(batch));
        }
        let _turn = self.queue(lag).turn().await?;
        if let Some(batch) = self.cached_batch(generation, cursor) {
            return Ok(Some(batch));
        }
        let (first, last) = (cursor.next_step(), last_step.max(cursor.point.step));
        let mut connection = self.store.reads.get().await?;
        let steps = connection.steps(first - 1, last, BATCH_BYTES).await?;
        if !connection.is_in_feed(cursor.point).await? {
            return Ok(None);
        }
        drop(connection);
        let batch = Arc::new(Batch::parse(&steps, first));
        if !batch.is_empty() {
            self.batches.insert(BatchId::new(generation, cursor), batch.clone());
        } else if !steps.is_empty() {
            return Ok(None);
        } else if first <= last {
            return Err(Error::Unavailable("it lacks steps that this replica has seen".into()));
        }
        Ok(Some(batch))
    }

    /// The first of `ids`, encoded, and as many of those after it as are at hand.
    pub async fn changes(&self, ids: &[ChangeId], lag: Lag) -> Result<Vec<Bytes>> {
        let cached = || {
            let found: Vec<_> = ids.iter().map_while(|id| self.changes.get(id)).collect();
            (ids.is_empty() || !found.is_empty()).then_some(found)
        };
        if let Some(found) = cached() {
            return Ok(found);
        }
        let queue = self.queue(lag);
        queue.want(ids);
        let _turn = queue.turn().await?;
        if let Some(found) = cached() {
            return Ok(found);
        }
        let mut others = std::mem::take(&mut *queue.wanted.lock());
        for id in ids {
            others.remove(id);
        }
        others.retain(|id| !self.changes.contains_key(id));
        let mut loaded = self.load(ids.iter().copied().chain(others).collect()).await?;
        Ok(ids.iter().map_while(|id| loaded.remove(id)).collect())
    }

    /// Reads and caches the first of `ids`, and as many more as one page of the ledger holds.
    async fn load(&self, mut ids: Vec<ChangeId>) -> Result<HashMap<ChangeId, Bytes>> {
        let first = ids[0];
        let mut connection = self.store.reads.get().await?;
        // The ledger's versions are the ones that a step names only on a server that has that step.
        let steps: BTreeSet<_> = ids.iter().map(|id| id.step).collect();
        let stamps = connection.stamps(steps.into_iter().collect()).await?;
        ids.retain(|id| stamps.get(&id.step) == Some(&id.stamp));
        if ids.first() != Some(&first) {
            return Err(expired());
        }
        let rows = match connection.changes_in(&ranges(&ids)).await {
            // A damaged change is to end only the streams that have come to it.
            Err(Error::Unreadable(_)) => connection.changes_in(&ranges(&[first])).await?,
            rows => rows?,
        };
        drop(connection);

        let ids: HashMap<_, _> = ids.into_iter().map(|id| ((id.item_no, id.version), id)).collect();
        let mut loaded = HashMap::default();
        for Recorded { change, request_id } in rows {
            let event = change.event_id;
            let Some(id) = ids.get(&(event.item_no(), event.version())) else { continue };
            let changes = vec![messages::change(&change, &request_id)];
            let message = pb::WatchChangesResponse { changes, ..Default::default() };
            let encoded = Bytes::from(message.encode_to_vec());
            self.changes.insert(*id, encoded.clone());
            loaded.insert(*id, encoded);
        }
        if !loaded.contains_key(&first) {
            return Err(Failure::internal(&"the feed names a change that the ledger lacks"));
        }
        Ok(loaded)
    }
}

/// Joins the versions of an item that follow one another.
fn ranges(ids: &[ChangeId]) -> Vec<(i64, RangeInclusive<Version>)> {
    let runs = ids.chunk_by(|a, b| a.item_no == b.item_no && a.version + 1 == b.version);
    runs.map(|run| (run[0].item_no, run[0].version..=run[run.len() - 1].version)).collect()
}

impl Queue {
    fn want(&self, ids: &[ChangeId]) {
        let mut wanted = self.wanted.lock();
        let room = MOST_FOR_OTHERS - wanted.len();
        wanted.extend(ids.iter().take(room));
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Error> {
        let turn = timeout(LONGEST_WAIT, self.turn.acquire()).await;
        turn.ok().and_then(Result::ok).ok_or(Error::Busy)
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<BatchId, Arc<Batch>> for ByBytes {
    fn weight(&self, _: &BatchId, batch: &Arc<Batch>) -> u64 {
        (ENTRY_BYTES + batch.bytes()) as u64
    }
}

impl Weighter<ChangeId, Bytes> for ByBytes {
    fn weight(&self, _: &ChangeId, change: &Bytes) -> u64 {
        (ENTRY_BYTES + change.len()) as u64
    }
}

fn cache<K: Eq + Hash, V: Clone>() -> Cache<K, V>
where
    ByBytes: Weighter<K, V>,
{
    let mut options = OptionsBuilder::new();
    // One shard has room for the largest step. The newest entries are the ones that watchers ask for,
    // and by default those that were once popular would keep nearly all of the room.
    options.shards(1).hot_allocation(0.5).weight_capacity(CACHE_BYTES);
    let options = options.estimated_items_capacity(1024).build().expect("both capacities are set");
    Cache::with_options(
        options,
        ByBytes,
        DefaultHashBuilder::default(),
        DefaultLifecycle::default(),
    )
}
