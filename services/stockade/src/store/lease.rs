//! One connection of a pool, on which every statement has a time limit.

use std::{ops::ControlFlow, time::Duration};

use futures_util::TryStreamExt;
use sqlx::{
    FromRow, PgConnection, Postgres, Row,
    postgres::{PgArguments, PgRow},
};
use tokio::{sync::SemaphorePermit, time::timeout};

use super::{
    Clock, Error, Pool, Result, connect::Role, server::Session, types::At, warnings::Warnings,
};
use crate::trouble::Trouble;

pub type Query<'a> = sqlx::query::Query<'a, Postgres, PgArguments>;
type Take<'a> = dyn FnMut(PgRow) -> Result<ControlFlow<()>> + Send + 'a;

/// How much of a list's rows is read before the rest is left for the next page.
const PAGE_BYTES: usize = 8 << 20;
const READ_ONLY: &str = "25006";
const DISK_FULL: &str = "53100";

/// One connection, until it is dropped.
pub struct Lease<'a> {
    pool: &'a Pool,
    /// Absent while a statement runs, so that one that is cut short takes the connection with it.
    session: Option<Session>,
    /// The backend that may still be running a statement.
    running: Option<i32>,
    patience: Duration,
    in_transaction: bool,
    slot: Option<SemaphorePermit<'a>>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(backend) = self.running
            && let Some(slot) = self.slot.take()
        {
            self.pool.abandon(backend, slot);
        } else if let Some(session) = self.session.take().filter(|_| !self.in_transaction) {
            self.pool.rest(session);
        }
    }
}

/// Hands each row to `take`. The outer error is the statement's, and the inner one is `take`'s.
async fn stream(
    connection: &mut PgConnection,
    query: Query<'_>,
    take: &mut Take<'_>,
) -> sqlx::Result<Result<bool>> {
    let mut rows = query.fetch(connection);
    while let Some(row) = rows.try_next().await? {
        match take(row) {
            Ok(ControlFlow::Continue(())) => {}
            Ok(ControlFlow::Break(())) => return Ok(Ok(false)),
            // With the rest read, one damaged row does not cost the connection.
            Err(error) => {
                while rows.try_next().await?.is_some() {}
                return Ok(Err(error));
            }
        }
    }
    Ok(Ok(true))
}

/// The same, but a commit that comes with a warning has failed, as a standby may lack it.
async fn stream_durably(
    connection: &mut PgConnection,
    query: Query<'_>,
    take: &mut Take<'_>,
    warnings: &Warnings,
) -> sqlx::Result<Result<bool>> {
    // A warning that comes before the last row is about something else, as the commit follows that.
    let take = &mut |row| {
        warnings.take();
        take(row)
    };
    let streamed = warnings.watch(stream(connection, query, take)).await;
    if warnings.take() && streamed.is_ok() {
        let cause = "a commit's wait for the synchronous standby was cancelled";
        return Ok(Err(Error::Unavailable(cause.into())));
    }
    streamed
}

impl<'a> Lease<'a> {
    pub(super) fn new(pool: &'a Pool, session: Session, slot: SemaphorePermit<'a>) -> Self {
        let (session, slot, patience) = (Some(session), Some(slot), pool.purpose.patience);
        Self { pool, session, running: None, patience, in_transaction: false, slot }
    }

    /// Hands each row to `take`, and says whether it saw them all.
    pub(super) async fn each(&mut self, query: Query<'_>, take: &mut Take<'_>) -> Result<bool> {
        let mut session =
            self.session.take().ok_or_else(|| Error::Unavailable("connection lost".into()))?;
        self.running = Some(session.backend);
        let Session { connection, warnings, .. } = &mut session;
        let run = async {
            match warnings {
                Some(warnings) => stream_durably(connection, query, take, warnings).await,
                None => stream(connection, query, take).await,
            }
        };
        let result = match timeout(self.patience, run).await {
            Ok(Ok(result)) => {
                self.running = None;
                result
            }
            Ok(Err(error)) => Err(self.note_failure(error)),
            Err(_) => Err(Error::timed_out()),
        };
        match &result {
            Ok(true)
            | Err(
                Error::Stale
                | Error::Taken
                | Error::Blocked
                | Error::Unreadable(_)
                | Error::Damaged(_),
            ) => {
                self.session = Some(session);
            }
            // Whatever happened to this connection has probably happened to the others.
            Err(Error::Unavailable(_)) => self.pool.close_resting(),
            _ => {}
        }
        result
    }

    /// Passes on what a failure says of the server as a whole.
    fn note_failure(&mut self, error: sqlx::Error) -> Error {
        if let Some(reply) = error.as_database_error() {
            self.running = None;
            match reply.code().as_deref() {
                Some(READ_ONLY) => self.pool.server.retire_sessions(),
                Some(DISK_FULL) => {
                    self.pool.server.troubles.raise(Trouble::DiskFull, reply.message());
                }
                _ => {}
            }
        }
        error.into()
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

    /// Returns once all that this connection has read is as durable as a commit of its own.
    pub async fn await_durability(&mut self) -> Result<()> {
        self.execute(sqlx::query("SELECT stockade.await_durability()")).await?;
        self.commit().await
    }

    /// Allows statements on this lease the time that `rows` rows take.
    pub(super) fn allow_for(&mut self, rows: usize) {
        let extra = Duration::from_micros(200).saturating_mul(rows.try_into().unwrap_or(u32::MAX));
        self.patience = self.patience.max(self.pool.purpose.patience + extra);
    }

    pub(super) fn is_primary(&self) -> bool {
        self.pool.server.role == Role::Primary
    }

    pub(super) fn clock(&self) -> &'a Clock {
        &self.pool.server.clock
    }

    /// Statements take the time from here, and never from the server.
    pub(super) fn now(&self) -> At {
        At(self.clock().now())
    }
}
