//! Opens a pool's sessions, and decides which of them may be used again.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use deadpool::managed::{self, Metrics, Object, RecycleError, RecycleResult};
use parking_lot::Mutex;
use sqlx::Connection as _;
use tokio::time::timeout;

use super::{
    server::{Server, Session},
    warnings::Warnings,
};
use crate::store::error::{Error, Result};

/// A session that has been idle this long is pinged before use, and has as long to answer.
const PING_AFTER: Duration = Duration::from_secs(1);

/// What a pool is for.
pub struct Purpose {
    pub name: &'static str,
    pub size: usize,
    /// The limit on a wait for a connection, and by default on a statement.
    pub timeout: Duration,
    /// The settings that its sessions start with.
    pub setup: String,
    /// Whether its commits wait for the synchronous standby, if there is one.
    pub is_durable: bool,
}

/// A place in the pool. Its session is taken out for each statement and put back afterwards, so a
/// statement that is cut short closes its connection.
pub type Slot = Object<Manager>;

pub struct Manager {
    pub server: Arc<Server>,
    pub purpose: Purpose,
    /// By process id, the backends of closed connections that may still be waiting for a standby.
    /// PostgreSQL does not notice that their client has gone, so each keeps its slot until it has ended.
    pub abandoned: Mutex<HashMap<i32, Slot>>,
    /// When a connection last failed. Whatever happened to it has probably happened to those that
    /// were idle at the time.
    last_failure: Mutex<Option<Instant>>,
}

impl Manager {
    pub fn new(server: Arc<Server>, purpose: Purpose) -> Self {
        Self { server, purpose, abandoned: Mutex::default(), last_failure: Mutex::default() }
    }

    pub fn note_failure(&self) {
        *self.last_failure.lock() = Some(Instant::now());
    }

    async fn is_usable(&self, session: &mut Session) -> bool {
        let idle_since = session.idle_since;
        if !self.server.is_current(session) || Some(idle_since) <= *self.last_failure.lock() {
            return false;
        }
        let is_alive = idle_since.elapsed() < PING_AFTER
            || matches!(timeout(PING_AFTER, session.connection.ping()).await, Ok(Ok(())));
        if !is_alive {
            self.note_failure();
        }
        is_alive
    }
}

impl managed::Manager for Manager {
    type Type = Option<Session>;
    type Error = Error;

    async fn create(&self) -> Result<Option<Session>> {
        let mut session = Box::pin(self.server.open(&self.purpose.setup)).await?;
        session.warnings = self.purpose.is_durable.then(Warnings::new);
        Ok(Some(session))
    }

    async fn recycle(&self, slot: &mut Option<Session>, _: &Metrics) -> RecycleResult<Error> {
        if let Some(session) = slot
            && self.is_usable(session).await
        {
            return Ok(());
        }
        Err(RecycleError::message("the session is closed, or in doubt"))
    }
}
