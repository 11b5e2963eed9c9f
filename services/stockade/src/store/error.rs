//! Why a statement failed, in the kinds that callers act on.

use stockade_api::v1::ErrorReason;
use stockade_core::{Key, Kind};

use crate::wire::Failure;

pub type Result<T, E = Error> = std::result::Result<T, E>;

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
    #[error(transparent)]
    Damaged(#[from] Box<Damage>),
}

/// One record that cannot be parsed. It fails only those who need it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the stored {} cannot be read: {cause}", self.subject())]
pub struct Damage {
    pub(super) key: Key,
    pub(super) cause: String,
}

impl Damage {
    fn subject(&self) -> String {
        let Key { kind, sku_id, id, .. } = &self.key;
        let name = if matches!(kind, Kind::Item | Kind::Product) { sku_id.as_str() } else { id };
        format!("{} {name}", super::types::kind_name(*kind))
    }
}

impl From<Box<Damage>> for Failure {
    fn from(damage: Box<Damage>) -> Self {
        let Key { owner_id, warehouse_id, .. } = &damage.key;
        tracing::error!(%owner_id, %warehouse_id, cause = %damage, "a record is damaged");
        let message =
            format!("the stored {} cannot be read, and the log says why", damage.subject());
        Self::new(ErrorReason::Internal, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy | Error::Blocked => Self::overloaded("calls to the database"),
            Error::Unavailable(_) => Self::new(
                ErrorReason::PrimaryUnavailable,
                "the primary database is unavailable: try again, a write with the same request_id",
            ),
            Error::Damaged(damage) => damage.into(),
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
            ("3F000" | "42P01" | "42883", _) => Self::Unavailable(NOT_MIGRATED.into()),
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

impl Error {
    pub(super) fn timed_out() -> Self {
        Self::Unavailable("it did not answer in time".into())
    }
}
