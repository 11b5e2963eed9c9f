//! The database as a replica sees it: a pool of connections for each kind of work.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::Context;

use super::{
    clock::Clock,
    connect::Role,
    pool::{Pool, Purpose, Server},
};
use crate::{metrics::Metrics, trouble::Troubles};

/// For statements that look rows up by key. The planner is left no choice that depends on table
/// statistics, so a plan made on empty tables stays good, and is made only once.
const BY_KEY: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET enable_memoize = off; SET plan_cache_mode = force_generic_plan;";
/// For lists, whose best index depends on the filters given. They go by an index and in its order,
/// even while the statistics say that a table is too small for that to matter.
const BY_FILTER: &str = "SET plan_cache_mode = force_custom_plan; SET random_page_cost = 1.1;
    SET enable_seqscan = off; SET enable_bitmapscan = off;";
/// How long one held row can delay its neighbours.
const WRITING: &str = "SET lock_timeout = '200ms';";
/// For work that stores no facts. It must go on, and say what is wrong, while a table is locked or the
/// synchronous standby is lost.
const UPKEEP: &str = "SET lock_timeout = '500ms'; SET synchronous_commit = local;";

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
    pub troubles: Arc<Troubles>,
    /// The committers'.
    pub writes: Pool,
    /// For display reads that miss the caches.
    pub loads: Pool,
    /// For reads by key.
    pub gets: Pool,
    /// For lists and watchers.
    pub reads: Pool,
    /// For operators' long reads.
    pub admin: Pool,
    /// The relay's and follower's.
    pub feed: Pool,
    /// For the sweeper, the Redis writer and housekeeping.
    pub background: Pool,
    /// For [`Store::examine`], which has to work while every other pool is stuck.
    pub(super) health: Pool,
    pub standby: Option<Pool>,
    primary: Arc<Server>,
    /// [`Store::primary_changes`], as it was when the follower last checked the feed's generation.
    followed_changes: AtomicU64,
}

impl Store {
    /// Connects to nothing yet: each pool does so when it is first used.
    pub fn new(
        primary: &str,
        standby: Option<&str>,
        sizes: PoolSizes,
        metrics: &Metrics,
    ) -> anyhow::Result<Self> {
        let clock = Arc::new(Clock::default());
        let troubles = Arc::new(Troubles::new(metrics.troubles.clone()));
        let server = |url, role| Server::new(url, role, clock.clone(), troubles.clone());
        let primary = server(primary, Role::Primary).context("the database URL")?;
        let standby = standby.map(|url| server(url, Role::Standby).context("the standby URL"));
        let pool = |server, name, size, seconds, setup: &[&str]| {
            let (timeout, is_durable) = (Duration::from_secs(seconds), setup.contains(&WRITING));
            let purpose = Purpose { name, size, timeout, setup: setup.concat(), is_durable };
            Pool::new(server, purpose, metrics)
        };
        let standby = standby.transpose()?;
        Ok(Self {
            writes: pool(&primary, "writes", sizes.writes, 3, &[BY_KEY, WRITING]),
            loads: pool(&primary, "loads", sizes.loads, 3, &[BY_KEY]),
            gets: pool(&primary, "gets", sizes.reads, 3, &[BY_KEY]),
            reads: pool(&primary, "reads", sizes.reads, 10, &[BY_FILTER]),
            admin: pool(&primary, "admin", 2, 30, &[BY_FILTER, UPKEEP]),
            feed: pool(&primary, "feed", 1, 3, &[BY_KEY, WRITING]),
            background: pool(&primary, "background", 2, 3, &[BY_KEY, UPKEEP]),
            health: pool(&primary, "health", 1, 2, &[]),
            standby: standby
                .as_ref()
                .map(|server| pool(server, "standby", sizes.loads, 1, &[BY_KEY])),
            primary,
            followed_changes: AtomicU64::new(0),
            clock,
            troubles,
        })
    }

    /// How often a connection has found that the primary is another server, or has restarted.
    pub fn primary_changes(&self) -> u64 {
        self.primary.changes.load(SeqCst)
    }

    pub fn note_followed(&self, primary_changes: u64) {
        self.followed_changes.store(primary_changes, SeqCst);
    }

    /// Whether this replica can write to a primary that its follower has not reached. That one may have
    /// lost versions which the caches hold, and be using their numbers again.
    pub fn has_new_primary(&self) -> bool {
        self.primary_changes() != self.followed_changes.load(SeqCst)
    }
}
