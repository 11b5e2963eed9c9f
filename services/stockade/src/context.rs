//! What nearly every part of a replica works with: the database, the two caches and the metrics.

use std::sync::Arc;

use bytes::Bytes;

use crate::{
    cache::{Controls, Local, Redis},
    metrics::Metrics,
    store::Store,
};

#[derive(Clone)]
pub struct AppContext {
    pub store: Arc<Store>,
    pub local: Arc<Local>,
    pub redis: Option<Arc<Redis>>,
    pub controls: Arc<Controls>,
    pub metrics: Arc<Metrics>,
    /// This replica's name.
    pub replica: Arc<str>,
}

impl AppContext {
    /// What to record as the writer of the cache entries that `part` of this replica reads.
    pub fn written_by(&self, part: &str) -> Bytes {
        format!("{} ({part})", self.replica).into()
    }
}
