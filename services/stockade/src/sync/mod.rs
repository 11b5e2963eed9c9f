//! Keeps Redis current, and makes every failure of the sync path visible and repairable.

mod committed;
mod delivery;
pub mod events;
pub mod explain;
mod listing;
mod monitor;
mod primary;
mod reconciler;
pub mod repair;
mod retention;
pub mod verify;
mod writer;

use std::sync::Arc;

use tokio::{sync::watch, task::JoinSet};

pub use self::{committed::Committed, listing::Listing};
use self::{
    delivery::{Delivery, Retrier},
    monitor::{Monitor, RedisMonitor},
    primary::PrimaryMonitor,
    reconciler::Reconciler,
    retention::Retention,
    writer::Writer,
};
use crate::{display::Tiers, feed::Progress, periodic::repeat, settings::Tuning};

/// Starts the background work. Every replica does all of it; none is a leader.
pub fn start(
    tiers: &Tiers,
    tuning: &Tuning,
    progress: &watch::Receiver<Progress>,
    committed: Arc<Committed>,
    listing: Arc<Listing>,
    tasks: &mut JoinSet<()>,
) {
    tasks.spawn(repeat(Monitor { tiers: tiers.clone(), progress: progress.clone(), listing }));
    tasks.spawn(repeat(PrimaryMonitor::new(tiers.store.clone(), tiers.metrics.clone())));
    tasks.spawn(repeat(Retention::new(tiers.store.clone(), tuning)));
    tasks.spawn(repeat(Reconciler::new(
        tiers.clone(),
        progress.clone(),
        tuning.reconcile_interval,
    )));
    let Some(redis) = &tiers.redis else { return tiers.metrics.redis_up.set(-1) };
    let delivery = Delivery::new(tiers.clone(), redis.clone(), tuning.retry_delays.clone());
    tasks.spawn(repeat(RedisMonitor { redis: redis.clone(), metrics: tiers.metrics.clone() }));
    tasks.spawn(repeat(Retrier(delivery.clone())));
    tasks.spawn(repeat(Writer::new(delivery, progress.clone(), committed)));
}
