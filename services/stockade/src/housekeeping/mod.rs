//! The chores of every replica: pruning, its heartbeat, and watching the servers that it depends on.

mod heartbeat;
mod monitor;
mod primary;
mod retention;

use std::sync::Arc;

use tokio::{sync::watch, task::JoinSet};

pub use self::heartbeat::Heartbeat;
use self::{
    monitor::{Monitor, RedisMonitor},
    primary::PrimaryMonitor,
    retention::Retention,
};
use crate::{context::AppContext, feed::Progress, periodic::repeat, settings::Tuning};

pub fn start(
    context: &AppContext,
    tuning: &Tuning,
    progress: watch::Receiver<Progress>,
    tasks: &mut JoinSet<()>,
) -> Arc<Heartbeat> {
    let AppContext { store, metrics, redis, replica, .. } = context;
    let heartbeat = Arc::new(Heartbeat::new(store.clone(), replica.clone()));
    tasks.spawn(repeat(Monitor {
        context: context.clone(),
        progress,
        heartbeat: heartbeat.clone(),
    }));
    tasks.spawn(repeat(PrimaryMonitor::new(store.clone(), metrics.clone())));
    tasks.spawn(repeat(Retention::new(store.clone(), tuning)));
    match redis.clone() {
        Some(redis) => _ = tasks.spawn(repeat(RedisMonitor { redis, metrics: metrics.clone() })),
        None => metrics.redis_up.set(-1),
    }
    heartbeat
}
