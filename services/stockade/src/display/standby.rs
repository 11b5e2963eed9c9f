//! Measures how far the standby is behind, and moves loads to the primary while that is too far.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{context::AppContext, feed::Progress, periodic::Periodic};

const UNAVAILABLE: &str = "standby_unavailable";

/// Why the standby is not worth asking, if it is not. This only saves time: each entry that it
/// gives is judged on its own.
#[derive(Default)]
pub struct StandbyHealth(Mutex<Option<&'static str>>);

impl StandbyHealth {
    pub fn trouble(&self) -> Option<&'static str> {
        *self.0.lock()
    }

    pub fn set_unavailable(&self) -> &'static str {
        self.0.lock().insert(UNAVAILABLE)
    }
}

pub struct StandbyMonitor {
    pub context: AppContext,
    pub progress: watch::Receiver<Progress>,
    pub health: Arc<StandbyHealth>,
    pub most_lag: Duration,
    /// The generation and step at which the standby was last seen.
    pub last_head: Option<(i64, i64)>,
}

impl Periodic for StandbyMonitor {
    const NAME: &'static str = "standby monitor";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let store = &self.context.store;
        let (standby, followed) =
            (store.standby.as_ref().context("there is no standby")?, *self.progress.borrow());
        let read = async { standby.get().await?.feed_head().await }.await;
        match &read {
            Ok(head) => self.last_head = Some(*head),
            Err(_) => _ = self.health.set_unavailable(),
        }
        // A standby that cannot be reached falls behind from where it was last seen.
        let (generation, step) = *self.last_head.get_or_insert((0, followed.point.step));
        let mut lag = Duration::ZERO;
        if step < followed.point.step {
            let lacked = store.background.get().await?.first_point_from(step + 1).await?;
            lag = lacked.map_or(lag, |point| store.clock.now().since(point.stamp));
        }
        self.context.metrics.standby_lag.set(lag.as_secs_f64());
        read?;
        let is_behind = lag > self.most_lag || generation != followed.generation;
        *self.health.0.lock() = is_behind.then_some("standby_behind");
        Ok(Duration::from_millis(250))
    }
}
