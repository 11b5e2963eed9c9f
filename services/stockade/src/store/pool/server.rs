//! The server that a database URL leads to. All pools open their sessions here, so that all of them
//! move when the primary does.

use std::{
    sync::{
        Arc,
        atomic::{
            AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::{Duration, Instant},
};

use sqlx::{AssertSqlSafe, PgConnection};
use tokio::{sync::Mutex, time::timeout};

use super::warnings::Warnings;
use crate::{
    store::{
        clock::Clock,
        connect::{Role, Target},
        error::{Error, Result},
        format::FORMAT,
        types::At,
    },
    trouble::Troubles,
};

const SETUP_TIMEOUT: Duration = Duration::from_secs(2);
/// After a move, a sequence's place may have to be found by reading every request.
const ADOPTION_TIMEOUT: Duration = Duration::from_mins(10);
/// The timeouts free the locks of a replica that freezes, and the keepalives end the sessions of one
/// that has vanished.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '3s';
    SET tcp_keepalives_idle = '10s'; SET tcp_keepalives_interval = '1s';
    SET client_connection_check_interval = '1s'; SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning; SET jit = off; SET application_name = stockade;
    SET stockade.is_service = on;";

/// A connection, and what is known of its other end.
pub struct Session {
    pub connection: PgConnection,
    /// The process that serves it.
    pub backend: i32,
    /// Present if its commits must be durable.
    pub warnings: Option<Warnings>,
    pub idle_since: Instant,
    epoch: u64,
}

pub struct Server {
    target: Target,
    pub role: Role,
    pub clock: Arc<Clock>,
    pub troubles: Arc<Troubles>,
    /// Rises whenever the open sessions may lead to a server that is no longer the primary.
    epoch: AtomicU64,
    /// Names the run of the server that the last session led to.
    identity: Mutex<String>,
    /// How often that has changed.
    pub changes: AtomicU64,
    /// Why the last attempt to connect failed, if it did.
    failure: parking_lot::Mutex<Option<String>>,
}

impl Server {
    pub fn new(
        url: &str,
        role: Role,
        clock: Arc<Clock>,
        troubles: Arc<Troubles>,
    ) -> anyhow::Result<Arc<Self>> {
        let (target, (epoch, identity, changes, failure)) =
            (Target::parse(url, role)?, Default::default());
        Ok(Arc::new(Self { target, role, clock, troubles, epoch, identity, changes, failure }))
    }

    /// Has every pool drop its sessions and connect again.
    pub fn retire_sessions(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    pub fn is_current(&self, session: &Session) -> bool {
        session.epoch == self.epoch.load(Relaxed)
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.lock().clone()
    }

    /// `setup` has the settings that are the pool's own.
    pub async fn open(&self, setup: &str) -> Result<Session> {
        let mut epoch = self.epoch.load(Relaxed);
        let connected = self.target.connect().await.map_err(|error| format!("{error:#}"));
        *self.failure.lock() = connected.as_ref().err().cloned();
        let mut connection = connected.map_err(Error::Unavailable)?;
        let set_up = timeout(SETUP_TIMEOUT, self.set_up(&mut connection, setup));
        let (backend, identity) = set_up.await.map_err(|_| Error::timed_out())??;

        if self.role == Role::Primary {
            let known = timeout(SETUP_TIMEOUT, self.identity.lock()).await;
            let mut known = known.map_err(|_| Error::timed_out())?;
            if *known != identity {
                let adopt = sqlx::raw_sql("SELECT stockade.advance_sequences()");
                let adopted = timeout(ADOPTION_TIMEOUT, adopt.execute(&mut connection)).await;
                adopted.map_err(|_| Error::timed_out())??;
                self.changes.fetch_add((!known.is_empty()).into(), SeqCst);
                *known = identity;
                epoch = self.epoch.fetch_add(1, Relaxed) + 1;
            }
        }
        Ok(Session { connection, backend, warnings: None, idle_since: Instant::now(), epoch })
    }

    /// Returns the backend's process id and the server's identity.
    async fn set_up(&self, connection: &mut PgConnection, setup: &str) -> Result<(i32, String)> {
        let setup = format!(
            "{SESSION}{setup} SET stockade.format = {FORMAT}; SELECT stockade.require_format()"
        );
        sqlx::raw_sql(AssertSqlSafe(setup)).execute(&mut *connection).await?;
        let asked = self.clock.uptime();
        let query = sqlx::query_as(
            "SELECT pg_backend_pid(), extract(epoch FROM pg_postmaster_start_time()) || '/' || oid, clock_timestamp()
             FROM pg_database WHERE datname = current_database()",
        );
        let (backend, identity, At(time)) = query.fetch_one(&mut *connection).await?;
        let reading = self.clock.reading(asked, time);
        match self.role {
            Role::Standby => {}
            Role::Primary if self.clock.is_undecided(reading) => {
                let query = sqlx::query_scalar(
                    "SELECT greatest((SELECT stamp FROM stockade.feed ORDER BY step DESC LIMIT 1),
                                     (SELECT max(report_time) FROM stockade.replicas))",
                );
                let At(recorded) = query.fetch_one(connection).await?;
                self.clock.start_from(reading, recorded);
            }
            Role::Primary => self.clock.observe(reading),
        }
        Ok((backend, identity))
    }
}
