//! What the clients and the faults share while a run goes on. They all live on one thread.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::{
    clients::{Desk, Gate},
    cluster::{Cluster, REPLICAS},
    history::{History, Time, now},
    items::{ITEMS, Item},
    verdict::{Promise, Verdict},
};

pub struct Run {
    pub cluster: Cluster,
    pub start: Time,
    pub history: RefCell<History>,
    pub verdict: RefCell<Verdict>,
    pub desk: RefCell<Desk>,
    pub gate: RefCell<Gate>,
    pub progress: RefCell<Progress>,
    /// How often each thing worth reporting happened.
    pub counts: RefCell<BTreeMap<String, u64>>,
    /// When the clients were told to begin nothing new.
    pub stopped: Cell<Option<Instant>>,
}

/// The latest signs of life, by which recovery is timed.
pub struct Progress {
    /// When the latest attempt was sent that each replica went on to decide.
    pub replica_wrote: [Time; REPLICAS],
    /// The same, for the writes that changed each item.
    pub item_changed: [Time; ITEMS],
    /// The latest `as_of_time` of any watcher.
    pub feed: Time,
    pub acknowledged: [u64; ITEMS],
    /// For each replica and item: the life in which it last acknowledged a version, and which.
    pub own: [[(u32, u64); ITEMS]; REPLICAS],
    pub read_calls: u64,
}

impl Run {
    pub fn new(cluster: Cluster) -> Self {
        let progress = Progress {
            replica_wrote: [0; REPLICAS],
            item_changed: [0; ITEMS],
            feed: 0,
            acknowledged: [0; ITEMS],
            own: [[(0, 0); ITEMS]; REPLICAS],
            read_calls: 0,
        };
        Self {
            cluster,
            start: now(),
            history: RefCell::default(),
            verdict: RefCell::default(),
            desk: RefCell::default(),
            gate: RefCell::new(Gate::OPEN),
            progress: RefCell::new(progress),
            counts: RefCell::default(),
            stopped: Cell::new(None),
        }
    }

    pub fn is_going(&self) -> bool {
        self.stopped.get().is_none()
    }

    /// A watcher whose cursor was refused gets no further, so waiting for it would only delay the report.
    pub fn feed_is_broken(&self) -> bool {
        self.verdict.borrow().broken().any(|promise| promise == Promise::WholeFeed)
    }

    pub fn count(&self, what: impl Into<String>) {
        *self.counts.borrow_mut().entry(what.into()).or_default() += 1;
    }

    pub fn check(
        &self,
        promise: Promise,
        holds: bool,
        near: Option<(Item, u64)>,
        what: impl FnOnce() -> String,
    ) {
        self.verdict.borrow_mut().check(promise, holds, near, what);
    }
}

/// Waits until `condition` holds, for no longer than `limit`, and says how long that was.
pub async fn wait(limit: Duration, mut condition: impl AsyncFnMut() -> bool) -> Duration {
    let start = Instant::now();
    while start.elapsed() < limit && !condition().await {
        sleep(Duration::from_millis(10).max(start.elapsed() / 50)).await;
    }
    start.elapsed()
}
