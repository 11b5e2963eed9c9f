//! What the primary says of its own durability, and of the sessions that hold up the service.

use sqlx::{FromRow, Row, postgres::PgRow};

use crate::store::{error::Result, pool::Connection, pools::Store, query::query};

pub struct Health {
    pub has_fsync: bool,
    /// Whether a commit waits for a standby.
    pub is_synchronous: bool,
    /// The streaming standbys that are connected.
    pub standbys: i64,
    /// Whether anything is connected that could confirm a commit, a logical subscriber included.
    pub has_receiver: bool,
    /// The transactions of this role that are waiting for a standby.
    pub waiting: Vec<String>,
    /// Those of the abandoned backends that are still at work.
    lingering: Vec<i32>,
}

impl FromRow<'_, PgRow> for Health {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            has_fsync: row.try_get("has_fsync")?,
            is_synchronous: row.try_get("is_synchronous")?,
            standbys: row.try_get("standbys")?,
            has_receiver: row.try_get("has_receiver")?,
            waiting: row.try_get("waiting")?,
            lingering: row.try_get("lingering")?,
        })
    }
}

impl Store {
    /// Also gives the pools back the slots of the abandoned backends that have ended.
    pub async fn examine(&self) -> Result<Health> {
        let pools = [&self.writes, &self.feed];
        let abandoned: Vec<_> = pools.iter().flat_map(|pool| pool.abandoned()).collect();
        let statement = query(include_str!("health.sql")).bind("abandoned", &abandoned);
        let health: Health = self.health.get().await?.one(statement).await?;
        for pool in pools {
            pool.reclaim(|pid| abandoned.contains(&pid) && !health.lingering.contains(&pid));
        }
        Ok(health)
    }
}

/// A session that keeps the relay from working.
pub struct FeedBlocker {
    pub pid: i32,
    /// The table that it has locked; absent if it holds the relay's advisory lock.
    pub table_name: Option<String>,
}

impl Connection<'_> {
    pub async fn feed_blocker(&mut self) -> Result<Option<FeedBlocker>> {
        let statement = query(
            "SELECT pid, (SELECT 'stockade.' || relname FROM pg_class WHERE oid = relation) AS table_name FROM pg_locks
             WHERE pid IS NOT NULL AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
               AND (relation IN ('stockade.feed'::regclass, 'stockade.outbox'::regclass)
                    AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
                    OR locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = 7310575178854003301)
             ORDER BY relation IS NULL, granted DESC LIMIT 1",
        );
        Ok(self
            .all(statement)
            .await?
            .pop()
            .map(|(pid, table_name)| FeedBlocker { pid, table_name }))
    }
}
