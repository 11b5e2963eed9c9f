//! The workers that load what readers are waiting for. Redis has its own, so that a slow database
//! holds up no answer that Redis can give.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use stockade_api::v1::{ErrorReason, Source};
use stockade_core::Key;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

use super::{
    single_flight::{Batch, Outcome, SingleFlight, Stage},
    standby::{StandbyHealth, StandbyMonitor},
};
use crate::{
    cache::{Cached, Entry, Fetched, Redis},
    context::AppContext,
    feed::Progress,
    periodic::repeat,
    settings::Tuning,
    store::{self, Parsed, Pool, Uptime},
    wire::{self, Failure},
};

const REDIS_WORKERS: usize = 2;
/// Batches that may wait to be copied to Redis. More are dropped, which costs only a later miss.
const FILL_QUEUE: usize = 64;
/// Keeps refreshes from hammering a primary that refuses connections.
pub(super) const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);

pub struct Loader {
    context: AppContext,
    flights: Arc<SingleFlight>,
    standby: Arc<StandbyHealth>,
    fills: mpsc::Sender<Fill>,
    written_by: Bytes,
}

enum Fill {
    Store(Vec<(Key, Cached)>),
    /// Garbage could claim a version that no entry can replace.
    Remove(i64, Vec<Key>),
}

impl Loader {
    pub fn start(
        context: AppContext,
        flights: Arc<SingleFlight>,
        tuning: &Tuning,
        progress: watch::Receiver<Progress>,
        tasks: &mut JoinSet<()>,
    ) {
        let (fills, queue) = mpsc::channel(FILL_QUEUE);
        let standby = Arc::new(StandbyHealth::default());
        if context.store.standby.is_some() {
            let (context, health, most_lag) =
                (context.clone(), standby.clone(), tuning.freshness_window);
            tasks.spawn(repeat(StandbyMonitor {
                context,
                progress,
                health,
                most_lag,
                last_head: None,
            }));
        }
        let loader = Arc::new(Self {
            written_by: context.written_by("display load"),
            context,
            flights,
            standby,
            fills,
        });
        if let Some(redis) = &loader.context.redis {
            tasks.spawn(fill(redis.clone(), queue));
            for _ in 0..REDIS_WORKERS {
                tasks.spawn(loader.clone().serve_from_redis(redis.clone()));
            }
        }
        for _ in 0..tuning.load_connections {
            tasks.spawn(loader.clone().serve_from_database());
        }
    }

    async fn serve_from_redis(self: Arc<Self>, redis: Arc<Redis>) {
        loop {
            let batch = self.flights.next_batch(Stage::Redis).await;
            let generation = self.context.local.generation();
            let Some(fetched) = redis.fetch_quickly(generation, &batch.keys).await else {
                let misses = std::iter::repeat_with(|| Outcome::Miss("redis_unavailable"));
                self.flights.pass_on(self.flights.settle(batch, misses));
                continue;
            };
            let mut garbage = Vec::new();
            let judge = |(key, fetched): (&Key, Fetched)| match fetched {
                Fetched::Entry(entry) => self.admit_copy(key, entry).ok_or("redis_behind"),
                Fetched::Nothing => Err("redis_miss"),
                Fetched::Garbage => {
                    garbage.push(key.clone());
                    Err("redis_garbage")
                }
            };
            let copies: Vec<_> = batch.keys.iter().zip(fetched).map(judge).collect();
            if !garbage.is_empty() {
                let _ = self.fills.try_send(Fill::Remove(generation, garbage));
            }
            let outcomes = copies.iter().map(|copy| match copy {
                Ok(copy) => Outcome::Found(copy, Source::Redis, "redis_behind"),
                Err(reason) => Outcome::Miss(reason),
            });
            self.flights.pass_on(self.flights.settle(batch, outcomes));
        }
    }

    /// Admits an entry that is not from the primary, which counts only in the generation being followed.
    fn admit_copy(&self, key: &Key, entry: Entry) -> Option<Cached> {
        let (copy, is_ours) = self.context.local.admit(key, entry, Uptime::NEVER);
        is_ours.then_some(copy)
    }

    async fn serve_from_database(self: Arc<Self>) {
        loop {
            let mut batch = self.flights.next_batch(Stage::Database).await;
            if let Some(standby) = &self.context.store.standby {
                batch = self.try_standby(standby, batch).await;
            }
            if batch.keys.is_empty() {
                continue;
            }
            match self.read_primary(&batch.keys).await {
                Ok(copies) => {
                    let read = batch.keys.iter().zip(&copies);
                    self.copy_to_redis(
                        read.filter_map(|(key, copy)| Some((key, copy.as_ref().ok()?))),
                    );
                    let outcomes = copies.iter().map(|copy| match copy {
                        Ok(copy) => Outcome::Found(copy, Source::Primary, ""),
                        Err(failure) => Outcome::Failed(failure),
                    });
                    self.flights.pass_on(self.flights.settle(batch, outcomes));
                }
                Err(failure) => {
                    self.flights
                        .settle(batch, std::iter::repeat_with(|| Outcome::Failed(&failure)));
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    /// The entries for the first of `keys`, and the time before which they include every write.
    async fn read(
        &self,
        pool: &Pool,
        source: &str,
        keys: &[Key],
    ) -> store::Result<(Vec<Parsed<Entry>>, Uptime)> {
        let snapshot = pool.get().await?.snapshot(keys).await?;
        self.context
            .metrics
            .loads
            .with_label_values(&[source])
            .inc_by(snapshot.records.len() as u64);
        let as_of = snapshot.as_of;
        Ok((Entry::all_of(keys, snapshot, &self.written_by), as_of))
    }

    async fn read_primary(&self, keys: &[Key]) -> wire::Result<Vec<wire::Result<Cached>>> {
        let AppContext { store, controls, local, .. } = &self.context;
        if controls.forbids_primary_loads(store.clock.now()) {
            let message =
                "no cache has this, and an operator has forbidden display loads from the primary";
            return Err(Failure::new(ErrorReason::PrimaryUnavailable, message));
        }
        let (entries, read) = self.read(&store.loads, "primary", keys).await?;
        Ok(keys
            .iter()
            .zip(entries)
            .map(|(key, entry)| Ok(local.admit(key, entry?, read).0))
            .collect())
    }

    async fn try_standby(&self, standby: &Pool, batch: Batch) -> Batch {
        let read = match self.standby.trouble() {
            Some(reason) => Err(reason),
            None => self
                .read(standby, "standby", &batch.keys)
                .await
                .map_err(|_| self.standby.set_unavailable()),
        };
        let entries = match read {
            Ok((entries, _)) => entries,
            Err(reason) => {
                return self
                    .flights
                    .settle(batch, std::iter::repeat_with(|| Outcome::Miss(reason)));
            }
        };
        let copies: Vec<_> = batch
            .keys
            .iter()
            .zip(entries)
            .map(|(key, entry)| self.admit_copy(key, entry.ok()?))
            .collect();
        let current =
            batch.keys.iter().zip(&copies).filter_map(|(key, copy)| Some((key, copy.as_ref()?)));
        self.copy_to_redis(current.filter(|(_, copy)| copy.is_vouched()));
        let outcomes = copies.iter().map(|copy| match copy {
            Some(copy) => Outcome::Found(copy, Source::Standby, "standby_behind"),
            None => Outcome::Miss("standby_behind"),
        });
        self.flights.settle(batch, outcomes)
    }

    fn copy_to_redis<'a>(&self, copies: impl Iterator<Item = (&'a Key, &'a Cached)>) {
        if let Ok(place) = self.fills.try_reserve() {
            place
                .send(Fill::Store(copies.map(|(key, copy)| (key.clone(), copy.clone())).collect()));
        }
    }
}

/// Copies loaded entries to Redis, after their readers have been answered. A failure is left to the
/// Redis writer and the monitor to report.
async fn fill(redis: Arc<Redis>, mut queue: mpsc::Receiver<Fill>) {
    let mut fills = Vec::new();
    while queue.recv_many(&mut fills, FILL_QUEUE).await > 0 {
        let mut copies = Vec::new();
        for fill in fills.drain(..) {
            match fill {
                Fill::Store(more) => copies.extend(more),
                Fill::Remove(generation, keys) => drop(redis.remove(generation, &keys).await),
            }
        }
        let entries: Vec<_> = copies.iter().map(|(key, copy)| (key, copy.entry())).collect();
        drop(redis.fill(&entries).await);
    }
}
