//! The read path, the feed and the operators' tools, in health and under faults.

mod admin;
mod audit;
mod clock_steps;
mod database_faults;
mod delivery;
mod display;
mod failover;
mod feed_faults;
mod lifecycle;
pub mod probe;
mod reconciler;
mod redis_faults;
mod redis_setups;
mod telemetry;
mod troubles;
mod watch;
mod watch_limits;
