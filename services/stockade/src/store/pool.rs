//! A bounded set of connections on which every wait has a limit.
//!
//! sqlx's own pool pings on every release, which doubles the round trips of a commit, and waits for
//! that ping without a limit, so a black-holed connection keeps its slot for good. Here a connection
//! whose statement is cancelled or times out is simply dropped.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus::Histogram;
use sqlx::Connection;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{
    Error, Lease, Result,
    server::{Server, Session},
    warnings::Warnings,
};
use crate::metrics::Metrics;

/// A connection that has rested this long is pinged before use.
const TRUSTED_REST: Duration = Duration::from_secs(1);

/// What a pool is for.
pub(super) struct Purpose {
    pub name: &'static str,
    pub size: usize,
    /// The limit on a wait for a connection, and by default on a statement.
    pub patience: Duration,
    pub setup: String,
    /// Whether its commits wait for the synchronous standby, if there is one.
    pub is_durable: bool,
}

pub struct Pool {
    pub(super) server: Arc<Server>,
    pub(super) purpose: Purpose,
    slots: Semaphore,
    resting: Mutex<Vec<(Session, Instant)>>,
    /// The backends of dropped connections that may be waiting for a standby. PostgreSQL does not
    /// notice that their client has gone, so each keeps its slot until it is seen to have ended.
    abandoned: Mutex<Vec<i32>>,
    waits: Histogram,
}

impl Pool {
    pub(super) fn new(server: &Arc<Server>, purpose: Purpose, metrics: &Metrics) -> Self {
        Self {
            server: server.clone(),
            slots: Semaphore::new(purpose.size),
            resting: Mutex::default(),
            abandoned: Mutex::default(),
            waits: metrics.pool_wait.with_label_values(&[purpose.name]),
            purpose,
        }
    }

    pub async fn lease(&self) -> Result<Lease<'_>> {
        if self.abandoned.lock().len() == self.purpose.size {
            return Err(self.exhausted());
        }
        let started = Instant::now();
        let slot = timeout(self.purpose.patience, self.slots.acquire()).await;
        self.waits.observe(started.elapsed().as_secs_f64());
        let slot = slot.ok().and_then(Result::ok).ok_or_else(|| self.exhausted())?;
        if let Some(session) = self.wake().await {
            return Ok(Lease::new(self, session, slot));
        }
        let mut session = Box::pin(self.server.open(&self.purpose.setup)).await?;
        session.warnings = self.purpose.is_durable.then(Warnings::new);
        Ok(Lease::new(self, session, slot))
    }

    fn exhausted(&self) -> Error {
        if self.abandoned.lock().is_empty() {
            return Error::Busy;
        }
        let waiting =
            || "earlier commits have not ended, as when a synchronous standby is lost".into();
        Error::Unavailable(self.server.failure().unwrap_or_else(waiting))
    }

    async fn wake(&self) -> Option<Session> {
        let (mut session, since) = {
            let mut resting = self.resting.lock();
            resting.retain(|(session, _)| self.server.is_current(session));
            resting.pop()?
        };
        if since.elapsed() < TRUSTED_REST
            || matches!(timeout(TRUSTED_REST, session.connection.ping()).await, Ok(Ok(())))
        {
            return Some(session);
        }
        self.close_resting();
        None
    }

    pub(super) fn rest(&self, session: Session) {
        self.resting.lock().push((session, Instant::now()));
    }

    pub(super) fn close_resting(&self) {
        self.resting.lock().clear();
    }

    /// Takes over the slot of a connection that was dropped in the middle of a statement.
    pub(super) fn abandon(&self, backend: i32, slot: SemaphorePermit<'_>) {
        if self.purpose.is_durable {
            slot.forget();
            self.abandoned.lock().push(backend);
        }
    }

    pub(super) fn abandoned(&self) -> Vec<i32> {
        self.abandoned.lock().clone()
    }

    /// Frees the slots of the abandoned backends that have `ended`.
    pub(super) fn reclaim(&self, ended: impl Fn(i32) -> bool) {
        let count = self.abandoned.lock().extract_if(.., |backend| ended(*backend)).count();
        self.slots.add_permits(count);
    }
}
