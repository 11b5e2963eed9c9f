//! Why a statement failed, in the kinds that callers act on.

use stockade_core::{Key, Kind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(super) const NOT_MIGRATED: &str =
    "its schema is missing or out of date: run `stockade migrate`";

// The SQLSTATEs that say something of the server as a whole.
pub(super) const READ_ONLY: &str = "25006";
pub(super) const DISK_FULL: &str = "53100";
pub(super) const UNKNOWN_FORMAT: &str = "SK002";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The optimistic lock failed.
    #[error("a record changed after it was read")]
    Stale,
    /// A record or a request id that was assumed to be new exists already.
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
    Refused(String),
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
    #[error(transparent)]
    Damaged(#[from] Box<Damage>),
}

/// One record that cannot be parsed. It fails only those who need it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the stored {} cannot be read: {cause}", self.subject())]
pub struct Damage {
    pub key: Key,
    pub(super) cause: String,
}

impl Damage {
    /// The record, as in "item TEA".
    pub fn subject(&self) -> String {
        let Key { kind, warehouse_id, sku_id, id, .. } = &self.key;
        let name = match kind {
            Kind::Item | Kind::Product => sku_id.as_str(),
            Kind::Warehouse => warehouse_id.as_str(),
            _ => id,
        };
        format!("{} {name}", kind.as_str())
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
            ("3F000" | "42P01" | "42883", _) => Self::Unavailable(NOT_MIGRATED.into()),
            (UNKNOWN_FORMAT, _) => Self::Unavailable(error.message().into()),
            // A demoted primary, an ended session, a recovery conflict; and the classes for lost
            // connections, exhausted resources, operator intervention and system errors.
            (READ_ONLY | "25P03" | "40001", _) | (_, "08" | "53" | "57" | "58") => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Refused(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl Error {
    pub(super) fn timed_out() -> Self {
        Self::Unavailable("it did not answer in time".into())
    }
}
