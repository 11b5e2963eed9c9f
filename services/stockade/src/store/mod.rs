//! All SQL, and the connections that run it.

pub mod answers;
pub mod audit;
mod clock;
pub mod commit;
mod connect;
pub mod delivery;
pub mod feed;
mod finders;
mod getter;
mod holds;
pub mod ledger;
pub mod lists;
pub mod outbox;
mod pool;
pub mod records;
pub mod repairs;
pub mod statement;
mod types;
pub mod upkeep;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use sqlx::{Connection, migrate::Migrator};

use self::connect::{Role, Target};
pub use self::{
    clock::Clock,
    getter::Getter,
    pool::{Error, Lease, Pool, Result},
};
use crate::metrics::Metrics;

/// Its table is named in full: by default it would land in whichever schema the role looks in first.
fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!();
    migrator.create_schema("stockade");
    migrator.dangerous_set_table_name("stockade.migrations");
    // After a rollback, the database has migrations that this release does not.
    migrator.set_ignore_missing(true);
    migrator
}

/// For statements that look rows up by key. The planner is left no choice that depends on table
/// statistics, so a plan made on empty tables stays good, and is made only once.
const BY_KEY: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET enable_memoize = off; SET plan_cache_mode = force_generic_plan;";
/// For lists, whose best index depends on the filters given. They go by an index and in its order,
/// even while the statistics say that a table is too small for that to matter.
const BY_FILTER: &str = "SET plan_cache_mode = force_custom_plan; SET random_page_cost = 1.1;
    SET enable_seqscan = off; SET enable_bitmapscan = off;";
/// The lock timeout is below PostgreSQL's deadlock timeout, and is how long one held row can delay
/// its neighbours. A server that acknowledges commits before they are durable is overruled.
const WRITING: &str = "SET lock_timeout = '200ms';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

/// How many connections each kind of work may hold.
#[derive(Clone, Copy)]
pub struct PoolSizes {
    pub writes: usize,
    pub loads: usize,
    pub reads: usize,
}

/// The primary and the standby. Each kind of work has its own pool, so that none can starve another.
pub struct Store {
    pub clock: Arc<Clock>,
    /// The committers'.
    pub writes: Pool,
    /// For display reads that miss the caches.
    pub loads: Pool,
    /// The [`Getter`]'s.
    gets: Pool,
    /// For lists and watchers.
    pub reads: Pool,
    /// For operators' long reads.
    pub admin: Pool,
    /// The relay's and follower's.
    pub feed: Pool,
    /// For the sweeper, the Redis writer and housekeeping.
    pub background: Pool,
    pub standby: Option<Pool>,
}

impl Store {
    /// Connects to nothing yet: each pool does so when it is first used.
    pub fn new(
        primary: &str,
        standby: Option<&str>,
        sizes: PoolSizes,
        metrics: &Metrics,
    ) -> anyhow::Result<Self> {
        let primary = Arc::new(Target::parse(primary, Role::Primary).context("the database URL")?);
        let standby = standby.map(|url| Target::parse(url, Role::Standby).map(Arc::new));
        let standby = standby.transpose().context("the standby URL")?;
        let clock = Arc::new(Clock::default());
        let pool = |name, size, seconds, setup: &[&str]| {
            let patience = Duration::from_secs(seconds);
            Pool::new(name, &primary, size, patience, &setup.concat(), Some(clock.clone()), metrics)
        };
        Ok(Self {
            writes: pool("writes", sizes.writes, 3, &[BY_KEY, WRITING]),
            loads: pool("loads", sizes.loads, 3, &[BY_KEY]),
            gets: pool("gets", sizes.reads, 3, &[BY_KEY]),
            reads: pool("reads", sizes.reads, 10, &[BY_FILTER]),
            admin: pool("admin", 2, 30, &[BY_FILTER]),
            feed: pool("feed", 1, 3, &[BY_KEY, WRITING]),
            background: pool("background", 3, 3, &[BY_KEY]),
            standby: standby.map(|standby| {
                Pool::new(
                    "standby",
                    &standby,
                    sizes.loads,
                    Duration::from_secs(1),
                    BY_KEY,
                    None,
                    metrics,
                )
            }),
            clock,
        })
    }
}

/// Applies the embedded migrations. A second run waits for the first and then finds nothing to do.
pub async fn migrate(url: &str) -> anyhow::Result<()> {
    let target = Target::parse(url, Role::Primary).context("the database URL")?;
    let mut connection = target.connect().await.context("cannot connect to the database")?;
    migrator()
        .run_direct(None, &mut connection, false)
        .await
        .context("cannot migrate the database")?;
    Ok(connection.close().await?)
}

impl Lease<'_> {
    /// Fails unless every migration of this release is applied. Later ones may be, during a rollout.
    pub async fn check_migrated(&mut self) -> Result<()> {
        let newest = migrator().iter().map(|migration| migration.version).max();
        let query =
            sqlx::query("SELECT version FROM stockade.migrations WHERE success AND version = $1")
                .bind(newest);
        let applied = self.all::<(i64,)>(query).await?;
        if applied.is_empty() { Err(Error::Unavailable(pool::NOT_MIGRATED.into())) } else { Ok(()) }
    }
}
