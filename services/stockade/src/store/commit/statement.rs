//! The one statement of a commit: calls to database functions, whose arguments are columns of rows.

use std::fmt::Write;

use sqlx::{
    Arguments, Encode, Postgres, Type,
    postgres::{PgBindIterExt, PgHasArrayType},
};
use stockade_core::Key;

use crate::store::{error::Result, pool::Connection, query::Query};

/// Calls the functions that have rows to write, in the order in which they are added, which is the
/// order of locking. They are the conditions of a `CASE`, whose order PostgreSQL promises, as it does
/// not a select list's. Each returns `void`, which is never NULL, so all of them run.
pub struct Statement {
    /// About how much work it is.
    rows: usize,
    query: Query,
}

/// The arguments of one function. With no rows, the call is left out.
pub(super) struct Call<'s, 'r, R> {
    query: &'s mut Query,
    rows: &'r [R],
}

impl Statement {
    pub(super) fn new(rows: usize) -> Self {
        let mut query = Query::default();
        query.text.to_mut().reserve(2048);
        query.text += "SELECT CASE WHEN stockade.begin_commit(";
        query.arguments.reserve(64, 1024 * (rows + 1));
        Self { rows, query }
    }

    pub(super) fn call<'r, R>(&mut self, function: &str, rows: &'r [R]) -> Call<'_, 'r, R> {
        self.rows += rows.len();
        if !rows.is_empty() {
            let text = self.query.text.to_mut();
            let _ = write!(text, ") IS NULL THEN false WHEN stockade.{function}(");
        }
        Call { query: &mut self.query, rows }
    }
}

impl<'r, R> Call<'_, 'r, R> {
    /// Passes `value` as the function's parameter `name`.
    pub(super) fn value<'q>(
        self,
        name: &str,
        value: impl Encode<'q, Postgres> + Type<Postgres>,
    ) -> Self {
        if !self.rows.is_empty() {
            let (number, text) = (self.query.add(value), self.query.text.to_mut());
            let separator = if text.ends_with('(') { "" } else { "," };
            let _ = write!(text, "{separator}{name}=>${number}");
        }
        self
    }

    /// Passes an array with an element for each row.
    pub(super) fn column<T>(self, name: &str, of: impl Fn(&'r R) -> T) -> Self
    where
        T: Encode<'r, Postgres> + Type<Postgres> + PgHasArrayType + 'r,
    {
        let values = self.rows.iter().map(of).bind_iter();
        self.value(name, values)
    }

    pub(super) fn item_keys(self, key: impl Fn(&'r R) -> &'r Key) -> Self {
        self.column("owners", |row| key(row).owner_id.as_str())
            .column("warehouses", |row| key(row).warehouse_id.as_str())
            .column("skus", |row| key(row).sku_id.as_str())
    }
}

impl Connection<'_> {
    pub async fn write(&mut self, Statement { rows, mut query }: Statement) -> Result<()> {
        self.allow_for(rows);
        query.text += ") IS NULL THEN false ELSE true END";
        self.execute(query).await
    }
}
