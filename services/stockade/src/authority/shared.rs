//! What all of a replica's committers share.

use std::sync::{Arc, atomic::AtomicUsize};

use tokio::sync::Semaphore;

use super::write_cache::WriteCache;
use crate::{
    metrics::Metrics,
    store::{Commit, Store},
};

/// Called after each commit, before its callers are answered.
pub type AfterCommit = Box<dyn Fn(&Commit) + Send + Sync>;

pub struct Shared {
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
    pub write_cache: WriteCache,
    pub after_commit: AfterCommit,
    /// How many committers are at work outside the background lanes, which slow down while any is.
    pub busy_count: AtomicUsize,
    /// One permit, which a job needs if it alone is larger than a group may be. That bounds memory.
    pub oversize: Semaphore,
}
