//! Stalling the relay from outside, by holding the lock that `stockade.relay()` tries.

use sqlx::PgConnection;

/// `relay_lock` in the feed's migration.
const RELAY_LOCK: i64 = 7_310_575_178_854_003_301;

/// The feed stands still until this is dropped, which closes its session.
pub struct Stall {
    pub session: PgConnection,
}

impl Stall {
    pub async fn begin(mut session: PgConnection) -> sqlx::Result<Self> {
        sqlx::query("SELECT pg_advisory_lock($1)").bind(RELAY_LOCK).execute(&mut session).await?;
        Ok(Self { session })
    }
}
