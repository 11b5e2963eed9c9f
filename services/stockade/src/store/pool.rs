//! A bounded set of connections on which every wait has a limit.
//!
//! sqlx's own pool pings on every release, which doubles the round trips of a commit, and waits for
//! that ping without a limit, so a black-holed connection keeps its slot for good. Here a connection
//! whose statement is cancelled or times out is simply dropped.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use prometheus::Histogram;
use sqlx::{
    AssertSqlSafe, Connection, FromRow, PgConnection, Postgres, Row,
    postgres::{PgArguments, PgRow},
};
use stockade_api::v1::ErrorReason;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{Clock, connect::Target, types::At};
use crate::{metrics::Metrics, wire::Failure};

pub type Query<'a> = sqlx::query::Query<'a, Postgres, PgArguments>;
pub type Result<T, E = Error> = std::result::Result<T, E>;

const SETUP_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection that has rested this long is pinged before use.
const TRUSTED_REST: Duration = Duration::from_secs(1);
/// How much of a list's rows is read before the rest is left for the next page.
const PAGE_BYTES: usize = 8 << 20;
/// The timeouts free the locks of a replica that freezes, which keepalives would not.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '3s';
    SET client_connection_check_interval = '1s'; SET default_transaction_isolation = 'read committed';
    SET jit = off; SET application_name = stockade; SET stockade.is_service = on;";

pub(super) const NOT_MIGRATED: &str =
    "its schema is missing or out of date: run `stockade migrate`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A record changed after it was read.
    #[error("a record changed after it was read")]
    Stale,
    /// A record or an answer exists that was taken not to.
    #[error("a key is taken")]
    Taken,
    #[error("another transaction holds a lock")]
    Blocked,
    #[error("every connection is in use")]
    Busy,
    /// A write that ends this way may have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("the database refused a statement: {0}")]
    Refused(Box<dyn sqlx::error::DatabaseError>),
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy | Error::Blocked => Self::overloaded("calls to the database"),
            Error::Unavailable(_) => Self::new(
                ErrorReason::PrimaryUnavailable,
                "the primary database is unavailable: try again, a write with the same request_id",
            ),
            _ => Self::internal(&error),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let error = match error {
            sqlx::Error::Database(error) => error,
            sqlx::Error::ColumnDecode { .. }
            | sqlx::Error::ColumnIndexOutOfBounds { .. }
            | sqlx::Error::Encode(_) => return Self::Unreadable(error.to_string()),
            _ => return Self::Unavailable(error.to_string()),
        };
        let code = error.code().unwrap_or_default().into_owned();
        match (code.as_str(), code.get(..2).unwrap_or_default()) {
            ("SK001", _) => Self::Stale,
            ("23505", _) => Self::Taken,
            ("55P03" | "40P01", _) => Self::Blocked,
            ("3F000" | "42P01", _) => Self::Unavailable(NOT_MIGRATED.into()),
            // A demoted primary, an ended session, a recovery conflict; and the classes for lost
            // connections, exhausted resources, operator intervention and system errors.
            ("25006" | "25P03" | "40001", _) | (_, "08" | "53" | "57" | "58") => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Refused(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

fn timed_out() -> Error {
    Error::Unavailable("it did not answer in time".into())
}

pub struct Pool {
    target: Arc<Target>,
    setup: String,
    /// The limit on a wait for a connection, and by default on a statement.
    patience: Duration,
    slots: Semaphore,
    resting: Mutex<Vec<(PgConnection, Instant)>>,
    /// Absent for a standby, whose time counts for nothing.
    clock: Option<Arc<Clock>>,
    waits: Histogram,
}

impl Pool {
    pub(super) fn new(
        name: &str,
        target: &Arc<Target>,
        size: usize,
        patience: Duration,
        setup: &str,
        clock: Option<Arc<Clock>>,
        metrics: &Metrics,
    ) -> Self {
        let (target, setup) = (target.clone(), format!("{SESSION}{setup}"));
        let waits = metrics.pool_wait.with_label_values(&[name]);
        Self {
            target,
            setup,
            patience,
            slots: Semaphore::new(size),
            resting: Mutex::default(),
            clock,
            waits,
        }
    }

    pub async fn lease(&self) -> Result<Lease<'_>> {
        let started = Instant::now();
        let slot = timeout(self.patience, self.slots.acquire()).await;
        self.waits.observe(started.elapsed().as_secs_f64());
        let slot = slot.ok().and_then(Result::ok).ok_or(Error::Busy)?;
        let connection = match self.wake().await {
            Some(connection) => connection,
            None => Box::pin(self.connect()).await?,
        };
        let connection = Some(connection);
        Ok(Lease {
            pool: self,
            connection,
            patience: self.patience,
            in_transaction: false,
            _slot: slot,
        })
    }

    async fn wake(&self) -> Option<PgConnection> {
        let (mut connection, since) = self.resting.lock().pop()?;
        if since.elapsed() < TRUSTED_REST
            || matches!(timeout(TRUSTED_REST, connection.ping()).await, Ok(Ok(())))
        {
            return Some(connection);
        }
        self.resting.lock().clear();
        None
    }

    async fn connect(&self) -> Result<PgConnection> {
        let connection = self.target.connect().await;
        let mut connection =
            connection.map_err(|error| Error::Unavailable(format!("{error:#}")))?;
        let set_up = async {
            sqlx::raw_sql(AssertSqlSafe(self.setup.clone())).execute(&mut connection).await?;
            if let Some(clock) = &self.clock {
                let (asked, query) =
                    (Instant::now(), sqlx::query_scalar("SELECT clock_timestamp()"));
                let At(time) = query.fetch_one(&mut connection).await?;
                clock.observe(asked, time);
            }
            Ok(connection)
        };
        timeout(SETUP_TIMEOUT, set_up).await.map_err(|_| timed_out())?
    }
}

/// One connection, until it is dropped.
pub struct Lease<'a> {
    pool: &'a Pool,
    /// Absent while a statement runs, so that one that is cut short takes the connection with it.
    connection: Option<PgConnection>,
    pub(super) patience: Duration,
    in_transaction: bool,
    _slot: SemaphorePermit<'a>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.in_transaction) {
            self.pool.resting.lock().push((connection, Instant::now()));
        }
    }
}

impl Lease<'_> {
    /// Hands each row to `take`, and says whether it saw them all.
    pub(super) async fn each(
        &mut self,
        query: Query<'_>,
        take: &mut (dyn FnMut(PgRow) -> Result<ControlFlow<()>> + Send),
    ) -> Result<bool> {
        let mut connection =
            self.connection.take().ok_or_else(|| Error::Unavailable("connection lost".into()))?;
        let run = async {
            let mut rows = query.fetch(&mut connection);
            while let Some(row) = rows.try_next().await? {
                match take(row) {
                    Ok(ControlFlow::Continue(())) => {}
                    Ok(ControlFlow::Break(())) => return Ok(false),
                    // With the rest read, one damaged row does not cost the connection.
                    Err(error) => {
                        while rows.try_next().await?.is_some() {}
                        return Err(error);
                    }
                }
            }
            Ok(true)
        };
        let result = timeout(self.patience, run).await.unwrap_or_else(|_| Err(timed_out()));
        match &result {
            Ok(true) | Err(Error::Stale | Error::Taken | Error::Blocked | Error::Unreadable(_)) => {
                self.connection = Some(connection);
            }
            // Whatever happened to this connection has probably happened to the others.
            Err(Error::Unavailable(_)) => self.pool.resting.lock().clear(),
            _ => {}
        }
        result
    }

    pub(super) async fn map<T: Send>(
        &mut self,
        query: Query<'_>,
        parse: impl Fn(&PgRow) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(query, &mut |row| {
            rows.push(parse(&row)?);
            Ok(ControlFlow::Continue(()))
        })
        .await?;
        Ok(rows)
    }

    pub(super) async fn all<R: for<'r> FromRow<'r, PgRow> + Send>(
        &mut self,
        query: Query<'_>,
    ) -> Result<Vec<R>> {
        self.map(query, |row| Ok(R::from_row(row)?)).await
    }

    pub(super) async fn one<R: for<'r> FromRow<'r, PgRow> + Send>(
        &mut self,
        query: Query<'_>,
    ) -> Result<R> {
        self.all(query).await?.pop().ok_or_else(|| Error::Unreadable("a row is missing".into()))
    }

    /// The first rows, as many as fit in a bounded amount of memory, and whether that was all.
    pub(super) async fn page<T: Send>(
        &mut self,
        query: Query<'_>,
        parse: impl Fn(&PgRow) -> Result<T> + Sync,
    ) -> Result<(Vec<T>, bool)> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let take = &mut |row: PgRow| {
            if bytes > PAGE_BYTES {
                return Ok(ControlFlow::Break(()));
            }
            let size = |index| {
                row.try_get_raw(index).ok().and_then(|raw| raw.as_bytes().ok().map(<[u8]>::len))
            };
            bytes += (0..row.len()).filter_map(size).sum::<usize>();
            rows.push(parse(&row)?);
            Ok(ControlFlow::Continue(()))
        };
        let is_whole = self.each(query, take).await?;
        Ok((rows, is_whole))
    }

    pub(super) async fn execute(&mut self, query: Query<'_>) -> Result<()> {
        self.each(query, &mut |_| Ok(ControlFlow::Continue(()))).await.map(drop)
    }

    pub(super) async fn begin(&mut self, statement: &'static str) -> Result<()> {
        self.in_transaction = true;
        self.execute(sqlx::query(statement)).await
    }

    /// Commits the open transaction, if there is one.
    pub async fn commit(&mut self) -> Result<()> {
        self.end("COMMIT").await
    }

    /// Rolls back the open transaction, if there is one.
    pub async fn roll_back(&mut self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(&mut self, statement: &'static str) -> Result<()> {
        if self.in_transaction {
            self.execute(sqlx::query(statement)).await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    /// Allows statements on this lease the time that `rows` rows take.
    pub(super) fn allow_for(&mut self, rows: usize) {
        let extra = Duration::from_micros(200).saturating_mul(rows.try_into().unwrap_or(u32::MAX));
        self.patience = self.patience.max(self.pool.patience + extra);
    }

    pub(super) fn is_primary(&self) -> bool {
        self.pool.clock.is_some()
    }

    pub(super) fn observe_time(&self, asked: Instant, At(time): At) {
        self.pool.clock.iter().for_each(|clock| clock.observe(asked, time));
    }
}
