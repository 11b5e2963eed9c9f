//! The limits on calls.

use std::{num::NonZeroU32, time::Duration};

use clap::{Args, builder::RangedU64ValueParser};

use crate::settings::{positive, positive_duration};

#[derive(Args, Clone)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Calls a second for each token that has no limit of its own [default: no limit]
    #[arg(long, env = "STOCKADE_RATE_LIMIT")]
    pub rate_limit: Option<NonZeroU32>,

    /// Writes in progress; more are OVERLOADED
    #[arg(long, env = "STOCKADE_MAX_WRITES", default_value_t = 4096, value_parser = positive())]
    pub max_writes: usize,

    /// Display reads in progress
    #[arg(long, env = "STOCKADE_MAX_DISPLAYS", default_value_t = 2048, value_parser = positive())]
    pub max_displays: usize,

    /// Gets and lists in progress
    #[arg(long, env = "STOCKADE_MAX_READS", default_value_t = 2048, value_parser = positive())]
    pub max_reads: usize,

    /// Admin calls in progress
    #[arg(long, env = "STOCKADE_MAX_ADMIN_CALLS", default_value_t = 1024, value_parser = positive())]
    pub max_admin_calls: usize,

    /// Open streams of changes
    #[arg(long, env = "STOCKADE_MAX_WATCHERS", default_value_t = 1024, value_parser = positive())]
    pub max_watchers: usize,

    /// How much of requests and replies over 4 KiB each of those five kinds may hold, in MiB
    #[arg(long, env = "STOCKADE_MESSAGE_MEMORY_MIB", default_value_t = 64, value_parser = RangedU64ValueParser::<usize>::new().range(10..=1 << 20))]
    pub message_memory_mib: usize,

    /// The deadline of a call that states none; admin calls get an hour, and streams have none
    #[arg(long, env = "STOCKADE_DEFAULT_DEADLINE", default_value = "30s", value_parser = positive_duration)]
    pub default_deadline: Duration,

    /// How long a handshake or a request may take to arrive, on either port
    #[arg(long, env = "STOCKADE_RECEIVE_TIMEOUT", default_value = "15s", value_parser = positive_duration)]
    pub receive_timeout: Duration,
}
