//! Keeps Redis current: the writer that follows the feed, and the retries of keys that Redis refuses.

mod committed;
mod retrier;
mod sender;
mod writer;

use std::sync::Arc;

use tokio::{sync::watch, task::JoinSet};

pub use self::committed::Committed;
use self::{retrier::Retrier, sender::Delivery, writer::Writer};
use crate::{context::AppContext, feed::Progress, periodic::repeat, settings::Tuning};

/// Starts both, if there is a Redis, and returns where the writer is to be told of commits.
pub fn start(
    context: &AppContext,
    tuning: &Tuning,
    progress: watch::Receiver<Progress>,
    tasks: &mut JoinSet<()>,
) -> Option<Arc<Committed>> {
    let delivery =
        Delivery::new(context.clone(), context.redis.clone()?, tuning.retry_delays.clone());
    let committed = Arc::new(Committed::default());
    tasks.spawn(repeat(Retrier { delivery: delivery.clone() }));
    tasks.spawn(repeat(Writer::new(delivery, progress, committed.clone())));
    Some(committed)
}
