//! What a replica can be told. Every setting is a flag and a `STOCKADE_*` variable.

use std::time::Duration;

use clap::{Args, ValueEnum, builder::RangedU64ValueParser};
pub use stockade_cli::duration;

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "must be longer than 0".into())
}

pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1_000_000_000)
}

/// Where the data is. URLs can hold passwords, so their values are never shown.
#[derive(Args, Clone)]
#[command(next_help_heading = "Storage")]
pub struct Storage {
    /// The PostgreSQL primary, as `postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full`
    #[arg(long, env = "STOCKADE_DATABASE_URL", hide_env_values = true)]
    pub database_url: String,

    /// A streaming standby, to take display loads off the primary
    #[arg(long, env = "STOCKADE_STANDBY_URL", hide_env_values = true)]
    pub standby_url: Option<String>,

    #[command(flatten)]
    pub redis: Redis,
}

#[derive(Args, Clone, Default)]
#[allow(clippy::struct_field_names, reason = "the fields name the flags")]
pub struct Redis {
    /// Redis, as `redis://:PASSWORD@HOST`, or `rediss://` for TLS; for Sentinel or Cluster, several, separated by commas
    #[arg(long, env = "STOCKADE_REDIS_URL", hide_env_values = true)]
    pub redis_url: Option<String>,

    /// What the Redis URLs lead to
    #[arg(long, env = "STOCKADE_REDIS_MODE", value_enum, default_value_t)]
    pub redis_mode: RedisMode,

    /// The name that the sentinels know the master by
    #[arg(long, env = "STOCKADE_REDIS_SENTINEL_MASTER", default_value = "mymaster")]
    pub redis_sentinel_master: String,

    /// The password of the servers that hold the data, if it is not the one in the URL
    #[arg(long, env = "STOCKADE_REDIS_PASSWORD", hide_env_values = true)]
    pub redis_password: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum RedisMode {
    #[default]
    Single,
    Sentinel,
    Cluster,
}

/// How a replica behaves. The defaults suit most deployments.
#[derive(Args, Clone)]
#[command(next_help_heading = "Tuning")]
pub struct Tuning {
    /// This replica's name in answers and reports [default: $HOSTNAME and the process id]
    #[arg(long, env = "STOCKADE_REPLICA_NAME")]
    pub replica_name: Option<stockade_core::Label>,

    /// How long a stock answer counts as fresh
    #[arg(long, env = "STOCKADE_FRESHNESS_WINDOW", default_value = "2s", value_parser = positive_duration)]
    pub freshness_window: Duration,

    /// How long a product answer counts as fresh
    #[arg(long, env = "STOCKADE_PRODUCT_FRESHNESS_WINDOW", default_value = "60s", value_parser = positive_duration)]
    pub product_freshness_window: Duration,

    /// The age past which nothing is shown; never less than the freshness window
    #[arg(long, env = "STOCKADE_STALE_LIMIT", default_value = "60s", value_parser = duration)]
    pub stale_limit: Duration,

    /// The size of the local display tier, in MiB
    #[arg(long, env = "STOCKADE_LOCAL_CACHE_MIB", default_value_t = 96)]
    pub local_cache_mib: u32,

    /// How much of recently written items the committers keep, to skip reading them again, in MiB
    #[arg(long, env = "STOCKADE_WRITE_CACHE_MIB", default_value_t = 128)]
    pub write_cache_mib: u32,

    /// How long Redis keeps an entry, give or take a fifth
    #[arg(long, env = "STOCKADE_REDIS_TTL", default_value = "1h", value_parser = positive_duration)]
    pub redis_ttl: Duration,

    /// How long a display read waits for Redis
    #[arg(long, env = "STOCKADE_REDIS_TIMEOUT", default_value = "200ms", value_parser = positive_duration)]
    pub redis_timeout: Duration,

    /// The waits before each retry of a key that Redis refuses; after the last it is a dead letter
    #[arg(long, env = "STOCKADE_RETRY_DELAYS", default_value = "1s,5s,30s,2m,10m", value_delimiter = ',', value_parser = duration)]
    pub retry_delays: Vec<Duration>,

    /// Lanes for writes, each with two connections; one owner's writes all take the same one
    #[arg(long, env = "STOCKADE_WRITE_LANES", default_value_t = 2, value_parser = positive())]
    pub write_lanes: usize,

    /// Writes that may wait in each lane; more are OVERLOADED
    #[arg(long, env = "STOCKADE_WRITE_QUEUE", default_value_t = 2048, value_parser = positive())]
    pub write_queue: usize,

    /// Connections for display reads that miss the caches
    #[arg(long, env = "STOCKADE_LOAD_CONNECTIONS", default_value_t = 2, value_parser = positive())]
    pub load_connections: usize,

    /// Connections for gets, and as many again for lists and watchers
    #[arg(long, env = "STOCKADE_READ_CONNECTIONS", default_value_t = 3, value_parser = positive())]
    pub read_connections: usize,

    /// How long a request id and its answer are remembered
    #[arg(long, env = "STOCKADE_ANSWER_RETENTION", default_value = "30d", value_parser = positive_duration)]
    pub answer_retention: Duration,

    /// How long a watcher's cursor can be resumed
    #[arg(long, env = "STOCKADE_FEED_RETENTION", default_value = "7d", value_parser = positive_duration)]
    pub feed_retention: Duration,

    /// How often the reconciler compares a sample of the caches with the primary
    #[arg(long, env = "STOCKADE_RECONCILE_INTERVAL", default_value = "15s", value_parser = positive_duration)]
    pub reconcile_interval: Duration,

    /// Items a second that a cache repair or warm-up reads from the primary
    #[arg(long, env = "STOCKADE_REPAIR_RATE", default_value = "5000")]
    pub repair_rate: std::num::NonZeroU32,
}
