//! A statement whose arguments are bound by name, as `$owner`. PostgreSQL knows them only by number.

use std::{borrow::Cow, fmt::Write};

use sqlx::{
    Arguments, AssertSqlSafe, Encode, Postgres, Type, error::BoxDynError, postgres::PgArguments,
};
use stockade_core::Key;

use super::types::column;

#[derive(Default)]
#[must_use]
pub struct Query {
    /// Written in this program, never taken from a caller.
    pub(super) text: Cow<'static, str>,
    names: Vec<&'static str>,
    pub(super) arguments: PgArguments,
    failure: Option<BoxDynError>,
}

pub fn query(text: &'static str) -> Query {
    Query { text: text.into(), ..Query::default() }
}

impl Query {
    pub fn bind<'q>(
        mut self,
        name: &'static str,
        value: impl Encode<'q, Postgres> + Type<Postgres>,
    ) -> Self {
        self.names.push(name);
        self.add(value);
        self
    }

    /// Binds the parts of `keys` as the arrays `$kinds`, `$owners`, `$warehouses`, `$skus` and `$ids`.
    pub fn bind_keys<R>(self, rows: &[R], key: impl Fn(&R) -> &Key) -> Self {
        self.bind("kinds", column(rows, |row| key(row).kind.as_str()))
            .bind("owners", column(rows, |row| key(row).owner_id.as_str()))
            .bind("warehouses", column(rows, |row| key(row).warehouse_id.as_str()))
            .bind("skus", column(rows, |row| key(row).sku_id.as_str()))
            .bind("ids", column(rows, |row| key(row).id.as_str()))
    }

    /// Adds an argument, and returns its number.
    pub(super) fn add<'q>(&mut self, value: impl Encode<'q, Postgres> + Type<Postgres>) -> usize {
        self.failure = self.failure.take().or(self.arguments.add(value).err());
        self.arguments.len()
    }

    pub(super) fn finish(self) -> sqlx::Result<sqlx::query::Query<'static, Postgres, PgArguments>> {
        let Self { text, names, arguments, failure } = self;
        let text = if names.is_empty() { text.into_owned() } else { number(&text, &names) };
        match failure {
            Some(failure) => Err(sqlx::Error::Encode(failure)),
            None => Ok(sqlx::query_with(AssertSqlSafe(text), arguments)),
        }
    }
}

/// A name that was not bound is left as it is, and PostgreSQL then refuses the statement.
fn number(text: &str, names: &[&str]) -> String {
    let mut parts = text.split('$');
    let mut numbered = String::with_capacity(text.len());
    numbered.extend(parts.next());
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let _ = match names.iter().position(|name| *name == &part[..part.len() - rest.len()]) {
            Some(index) => write!(numbered, "${}{rest}", index + 1),
            None => write!(numbered, "${part}"),
        };
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn whole_names_become_numbers_and_unknown_ones_stay() {
        let text = "$owner_id = ANY ($owner) AND $owner_id::text <> $other";
        assert_eq!(number(text, &["owner", "owner_id"]), "$2 = ANY ($1) AND $2::text <> $other");
    }
}
