//! Opens a connection to the server that a database URL names.

use std::time::Duration;

use anyhow::Context;
use sqlx::{ConnectOptions, Connection, PgConnection, postgres::PgConnectOptions};
use tokio::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Which kind of server is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// One that takes writes. What any other shows must never pass for the primary's word.
    Primary,
    Standby,
}

/// A parsed database URL.
pub struct Target {
    options: PgConnectOptions,
    role: Role,
}

impl Target {
    pub fn parse(url: &str, role: Role) -> anyhow::Result<Self> {
        // sqlx logs the parameters that it does not know, and one of them could be a mistyped secret.
        let silent = tracing::subscriber::NoSubscriber::new();
        let options: PgConnectOptions =
            tracing::subscriber::with_default(silent, || url.parse())
                .context("is not a PostgreSQL URL such as postgres://user@host/database")?;
        Ok(Self { options: options.disable_statement_logging(), role })
    }

    /// Connects within a bounded time. An error says why in words for the log, and has no secret.
    pub async fn connect(&self) -> anyhow::Result<PgConnection> {
        let connect = async {
            let mut connection = PgConnection::connect_with(&self.options).await?;
            if self.role == Role::Primary {
                let query = sqlx::query_as(
                    "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::boolean",
                );
                let (is_standby, is_read_only): (bool, bool) =
                    query.fetch_one(&mut connection).await?;
                anyhow::ensure!(!is_standby, "the database URL leads to a standby");
                anyhow::ensure!(!is_read_only, "the database URL leads to a read-only server");
            }
            Ok(connection)
        };
        timeout(CONNECT_TIMEOUT, connect).await.ok().context("it did not answer in time")?
    }
}
