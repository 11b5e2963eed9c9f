//! One connection of a pool, on which every statement has a time limit.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use futures_util::TryStreamExt;
use sqlx::{FromRow, PgConnection, Row, postgres::PgRow};
use tokio::time::timeout;

use super::{
    manager::{Manager, Slot},
    server::Session,
    warnings::Warnings,
};
use crate::{
    store::{
        clock::Clock,
        connect::Role,
        error::{DISK_FULL, Error, READ_ONLY, Result, UNKNOWN_FORMAT},
        query::{Query, query},
        types::At,
    },
    trouble::Trouble,
};

type Take<'a> = dyn FnMut(PgRow) -> Result<ControlFlow<()>> + Send + 'a;

/// How much of a list's rows is read before the rest is left for the next page.
const PAGE_BYTES: usize = 8 << 20;

/// One connection, until it is dropped.
pub struct Connection<'a> {
    manager: &'a Manager,
    /// Present until the drop.
    slot: Option<Slot>,
    /// The backend that may still be running a statement.
    running: Option<i32>,
    timeout: Duration,
    in_transaction: bool,
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        let Some(mut slot) = self.slot.take() else { return };
        // Closing its connection is the only way to end a transaction without waiting.
        slot.take_if(|_| self.in_transaction);
        if let Some(session) = slot.as_mut() {
            session.idle_since = Instant::now();
        } else if let Some(backend) = self.running.filter(|_| self.manager.purpose.is_durable) {
            self.manager.abandoned.lock().insert(backend, slot);
        }
    }
}

/// Hands each row to `take`. The outer error is the statement's, and the inner one is `take`'s.
async fn stream(
    connection: &mut PgConnection,
    query: Query,
    take: &mut Take<'_>,
) -> sqlx::Result<Result<bool>> {
    let mut rows = query.finish()?.fetch(connection);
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
    query: Query,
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

impl<'a> Connection<'a> {
    pub(super) fn new(manager: &'a Manager, slot: Slot) -> Self {
        let timeout = manager.purpose.timeout;
        Self { manager, slot: Some(slot), running: None, timeout, in_transaction: false }
    }

    fn session(&mut self) -> &mut Option<Session> {
        self.slot.as_mut().expect("it has not been dropped")
    }

    /// Hands each row to `take`, and says whether it saw them all.
    pub(in crate::store) async fn each(
        &mut self,
        query: Query,
        take: &mut Take<'_>,
    ) -> Result<bool> {
        let mut session =
            self.session().take().ok_or_else(|| Error::Unavailable("connection lost".into()))?;
        self.running = Some(session.backend);
        let Session { connection, warnings, .. } = &mut session;
        let run = async {
            match warnings {
                Some(warnings) => stream_durably(connection, query, take, warnings).await,
                None => stream(connection, query, take).await,
            }
        };
        let result = match timeout(self.timeout, run).await {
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
                *self.session() = Some(session);
            }
            Err(Error::Unavailable(_)) => self.manager.note_failure(),
            _ => {}
        }
        result
    }

    /// Passes on what a failure says of the server as a whole.
    fn note_failure(&mut self, error: sqlx::Error) -> Error {
        if let Some(reply) = error.as_database_error() {
            self.running = None;
            match reply.code().as_deref() {
                Some(READ_ONLY | UNKNOWN_FORMAT) => self.manager.server.retire_sessions(),
                Some(DISK_FULL) => {
                    self.manager.server.troubles.raise(Trouble::DiskFull, reply.message());
                }
                _ => {}
            }
        }
        error.into()
    }

    pub(in crate::store) async fn map<T: Send>(
        &mut self,
        query: Query,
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

    pub(in crate::store) async fn all<R: for<'r> FromRow<'r, PgRow> + Send>(
        &mut self,
        query: Query,
    ) -> Result<Vec<R>> {
        self.map(query, |row| Ok(R::from_row(row)?)).await
    }

    pub(in crate::store) async fn one<R: for<'r> FromRow<'r, PgRow> + Send>(
        &mut self,
        query: Query,
    ) -> Result<R> {
        self.all(query).await?.pop().ok_or_else(|| Error::Unreadable("a row is missing".into()))
    }

    /// The first rows, as many as fit in a bounded amount of memory, and whether that was all.
    pub(in crate::store) async fn page<T: Send>(
        &mut self,
        query: Query,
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

    pub(in crate::store) async fn execute(&mut self, query: Query) -> Result<()> {
        self.each(query, &mut |_| Ok(ControlFlow::Continue(()))).await.map(drop)
    }

    pub(in crate::store) async fn begin(&mut self, statement: &'static str) -> Result<()> {
        self.in_transaction = true;
        self.execute(query(statement)).await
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
            self.execute(query(statement)).await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    /// Returns once all that this connection has read is as durable as a commit of its own.
    pub async fn await_durability(&mut self) -> Result<()> {
        self.execute(query("SELECT stockade.await_durability()")).await?;
        self.commit().await
    }

    /// Allows statements on this connection the time that `rows` rows take.
    pub(in crate::store) fn allow_for(&mut self, rows: usize) {
        let extra = Duration::from_micros(200).saturating_mul(rows.try_into().unwrap_or(u32::MAX));
        self.timeout = self.timeout.max(self.manager.purpose.timeout + extra);
    }

    pub(in crate::store) fn is_primary(&self) -> bool {
        self.manager.server.role == Role::Primary
    }

    pub(in crate::store) fn clock(&self) -> &'a Clock {
        &self.manager.server.clock
    }

    /// Statements take the time from here, and never from the server.
    pub(in crate::store) fn now(&self) -> At {
        At(self.clock().now())
    }
}
