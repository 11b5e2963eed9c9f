//! The one statement of a commit: calls to database functions, whose arguments are columns of rows.

use std::fmt::Write;

use sqlx::{
    Arguments, AssertSqlSafe, Encode, Postgres, Type,
    postgres::{PgArguments, PgBindIterExt, PgHasArrayType},
};
use stockade_core::Key;

use super::{Error, Lease, Result};

/// Calls the functions that have rows to write, in the order in which they are added, which is the
/// order of locking. They are the conditions of a `CASE`, whose order PostgreSQL promises, as it does
/// not a select list's. Each returns `void`, which is never NULL, so all of them run.
#[derive(Default)]
pub struct Statement {
    /// About how much work it is.
    rows: usize,
    sql: String,
    arguments: PgArguments,
    failure: Option<sqlx::error::BoxDynError>,
}

/// The arguments of one function. With no rows, the call is left out.
pub(super) struct Call<'s, 'r, R> {
    statement: &'s mut Statement,
    rows: &'r [R],
}

impl Statement {
    pub(super) fn new(rows: usize) -> Self {
        let mut statement = Self { rows, sql: String::with_capacity(1024), ..Self::default() };
        statement.sql += "SELECT CASE WHEN stockade.pin_synchronous_commit(";
        statement.arguments.reserve(64, 1024 * (rows + 1));
        statement
    }

    pub(super) fn call<'r, R>(&mut self, function: &str, rows: &'r [R]) -> Call<'_, 'r, R> {
        self.rows += rows.len();
        if !rows.is_empty() {
            let _ = write!(self.sql, ") IS NULL THEN false WHEN stockade.{function}(");
        }
        Call { statement: self, rows }
    }
}

impl<'r, R> Call<'_, 'r, R> {
    pub(super) fn value<'q>(self, value: impl Encode<'q, Postgres> + Type<Postgres>) -> Self {
        if !self.rows.is_empty() {
            let Statement { sql, arguments, failure, .. } = &mut *self.statement;
            *failure = failure.take().or(arguments.add(value).err());
            let separator = if sql.ends_with('(') { "" } else { "," };
            let _ = write!(sql, "{separator}${}", arguments.len());
        }
        self
    }

    pub(super) fn column<T>(self, of: impl Fn(&'r R) -> T) -> Self
    where
        T: Encode<'r, Postgres> + Type<Postgres> + PgHasArrayType + 'r,
    {
        let values = self.rows.iter().map(of).bind_iter();
        self.value(values)
    }

    pub(super) fn item_keys(self, key: impl Fn(&'r R) -> &'r Key) -> Self {
        self.column(|row| key(row).owner_id.as_str())
            .column(|row| key(row).warehouse_id.as_str())
            .column(|row| key(row).sku_id.as_str())
    }
}

impl Lease<'_> {
    pub async fn write(&mut self, statement: Statement) -> Result<()> {
        let Statement { sql, arguments, failure, rows } = statement;
        if let Some(failure) = failure {
            return Err(Error::Unreadable(failure.to_string()));
        }
        self.allow_for(rows);
        let sql = AssertSqlSafe(sql + ") IS NULL THEN false ELSE true END");
        self.execute(sqlx::query_with(sql, arguments)).await
    }
}
