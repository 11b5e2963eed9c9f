//! A bounded set of connections on which every wait has a limit.
//!
//! It is deadpool's. sqlx's own pool pings on every release, which doubles the round trips of a commit,
//! and waits for that ping without a limit, so a black-holed connection keeps its slot for good.

mod connection;
mod manager;
mod server;
mod warnings;

use std::{sync::Arc, time::Instant};

use deadpool::{
    Runtime,
    managed::{self, PoolError, QueueMode},
};
use prometheus::Histogram;

use self::manager::Manager;
pub use self::{connection::Connection, manager::Purpose, server::Server};
use super::error::{Error, Result};
use crate::metrics::Metrics;

pub struct Pool {
    slots: managed::Pool<Manager>,
    waits: Histogram,
}

impl Pool {
    pub(super) fn new(server: &Arc<Server>, purpose: Purpose, metrics: &Metrics) -> Self {
        let Purpose { name, size, timeout, .. } = purpose;
        let slots = managed::Pool::builder(Manager::new(server.clone(), purpose))
            .max_size(size)
            .wait_timeout(Some(timeout))
            // The connection that was used last has the warmest caches, and needs no ping.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1);
        let slots = slots.build().expect("it has a runtime");
        Self { slots, waits: metrics.pool_wait.with_label_values(&[name]) }
    }

    pub async fn get(&self) -> Result<Connection<'_>> {
        let manager = self.slots.manager();
        if manager.abandoned.lock().len() == manager.purpose.size {
            return Err(self.exhausted());
        }
        let started = Instant::now();
        let slot = match self.slots.get().await {
            Err(PoolError::Backend(error)) => return Err(error),
            slot => slot.map_err(|_| self.exhausted()),
        };
        self.waits.observe(started.elapsed().as_secs_f64());
        Ok(Connection::new(manager, slot?))
    }

    fn exhausted(&self) -> Error {
        let manager = self.slots.manager();
        if manager.abandoned.lock().is_empty() {
            return Error::Busy;
        }
        let waiting =
            || "earlier commits have not ended, as when a synchronous standby is lost".into();
        Error::Unavailable(manager.server.failure().unwrap_or_else(waiting))
    }

    /// The process ids of the backends that were left in the middle of a statement.
    pub(super) fn abandoned(&self) -> Vec<i32> {
        self.slots.manager().abandoned.lock().keys().copied().collect()
    }

    /// Frees the slots of the abandoned backends that have `ended`.
    pub(super) fn reclaim(&self, ended: impl Fn(i32) -> bool) {
        self.slots.manager().abandoned.lock().retain(|backend, _| !ended(*backend));
    }
}
