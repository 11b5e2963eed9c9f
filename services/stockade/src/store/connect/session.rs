//! Finds out whether a new connection leads to a session, and a server, that Stockade can use.
//!
//! Each connection marks its session. A mark that is there beforehand, or gone afterwards, shows a
//! pooler that shares sessions among its clients. The statements are not prepared, since such a pooler
//! would fail those with an error that names nothing.

use anyhow::{bail, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use uuid::Uuid;

use super::parameters::Parameters;

const OLDEST_SERVER: i32 = 15;
const SHARED: &str = "a pooler in transaction mode shares its sessions, and each of Stockade's \
    connections needs its own: connect directly, or give PgBouncer pool_mode = session and its \
    default server_reset_query";

/// Which kind of server is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// One that takes writes. What any other shows must never pass for the primary's word.
    Primary,
    Standby,
}

/// The kinds of server that `target_session_attrs` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl Kind {
    /// The kinds to look for, in order of preference.
    pub fn wanted(parameters: &Parameters, role: Role) -> anyhow::Result<&'static [Self]> {
        let choices: [(_, &[Self]); 6] = [
            ("any", &[Self::Any]),
            ("read-write", &[Self::ReadWrite]),
            ("read-only", &[Self::ReadOnly]),
            ("primary", &[Self::Primary]),
            ("standby", &[Self::Standby]),
            ("prefer-standby", &[Self::Standby, Self::Any]),
        ];
        match (role, parameters.choice("target_session_attrs", &choices)?.unwrap_or(&[Self::Any])) {
            (Role::Standby, kinds) => Ok(kinds),
            (Role::Primary, [Self::Any | Self::ReadWrite | Self::Primary]) => {
                Ok(&[Self::ReadWrite])
            }
            (Role::Primary, _) => bail!(
                "{} asks for a server that takes no writes: use read-write, or remove it",
                parameters.source("target_session_attrs")
            ),
        }
    }
}

/// Hands the connection back if it has a session to itself, on a server of this kind.
pub async fn claim(mut connection: PgConnection, kind: Kind) -> anyhow::Result<PgConnection> {
    match check(&mut connection, kind).await {
        Ok(()) => Ok(connection),
        Err(error) => {
            // An orderly end keeps a complaint out of the server's log.
            connection.close().await.ok();
            Err(error)
        }
    }
}

async fn check(connection: &mut PgConnection, kind: Kind) -> anyhow::Result<()> {
    let mark = Uuid::now_v7().to_string();
    let marking = format!(
        "SELECT coalesce(current_setting('stockade.session', true), '') AS mark;
         SET stockade.session = '{mark}'"
    );
    let before = sqlx::raw_sql(AssertSqlSafe(marking)).fetch_all(&mut *connection).await?;
    for row in before {
        ensure!(row.try_get::<&str, _>("mark")?.is_empty(), SHARED);
    }

    let asking = sqlx::raw_sql(
        "SELECT current_setting('stockade.session', true) AS mark,
                current_setting('server_version_num')::integer / 10000 AS version,
                pg_is_in_recovery() AS is_standby,
                current_setting('transaction_read_only')::boolean AS is_read_only",
    );
    let row = asking.fetch_one(connection).await?;
    ensure!(row.try_get::<Option<&str>, _>("mark")? == Some(&mark), SHARED);
    let version: i32 = row.try_get("version")?;
    ensure!(
        version >= OLDEST_SERVER,
        "it is PostgreSQL {version}: upgrade it to {OLDEST_SERVER} or later"
    );
    let (is_standby, is_read_only) = (row.try_get("is_standby")?, row.try_get("is_read_only")?);
    let found = match (kind, is_standby, is_read_only) {
        (Kind::ReadWrite | Kind::Primary, true, _) => "a standby",
        (Kind::ReadWrite, _, true) => "a read-only server",
        (Kind::ReadOnly, _, false) => "a server that takes writes",
        (Kind::Standby, false, _) => "a primary",
        _ => return Ok(()),
    };
    bail!("the database URL leads to {found}")
}
