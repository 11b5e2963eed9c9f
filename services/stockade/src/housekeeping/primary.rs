//! Watches the primary for what endangers or stops writes while it still answers.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{metrics::Metrics, periodic::Periodic, store::Store, trouble::Trouble};

const PAUSE: Duration = Duration::from_millis(250);
/// A standby that has not confirmed a commit in this time counts as lost.
const LONGEST_CONFIRMATION: Duration = Duration::from_secs(2);

pub struct PrimaryMonitor {
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    /// The transactions that wait for a standby, and when each was first seen to.
    waiting: HashMap<String, Instant>,
}

impl PrimaryMonitor {
    pub fn new(store: Arc<Store>, metrics: Arc<Metrics>) -> Self {
        Self { store, metrics, waiting: HashMap::new() }
    }

    fn report(&self, trouble: Trouble, holds: bool, cause: &str) {
        if holds {
            self.store.troubles.raise(trouble, cause);
        } else {
            self.store.troubles.clear(trouble);
        }
    }
}

impl Periodic for PrimaryMonitor {
    const NAME: &'static str = "primary monitor";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        // A primary that is out of reach is another outage than one that waits for its standby.
        let examined = self.store.examine().await;
        let health = examined.inspect_err(|_| self.store.troubles.clear(Trouble::StandbyLost))?;
        let since = |id: String| {
            let since = self.waiting.get(&id).copied().unwrap_or_else(Instant::now);
            (id, since)
        };
        self.waiting = health.waiting.into_iter().map(since).collect();

        let is_stuck = self.waiting.values().any(|since| since.elapsed() > LONGEST_CONFIRMATION);
        let standbys = format!("standbys connected: {}", health.standbys);
        let is_lost = is_stuck || health.is_synchronous && !health.has_receiver;
        self.report(Trouble::StandbyLost, is_lost, &standbys);
        let is_unprotected = health.standbys > 0 && !health.is_synchronous;
        self.report(Trouble::NoSynchronousStandby, is_unprotected, &standbys);
        self.report(Trouble::FsyncOff, !health.has_fsync, "the server's setting");
        self.metrics.standbys.set(health.standbys);
        self.store.troubles.lapse();

        let (seconds, is_skewed) = self.store.clock.skew();
        self.report(Trouble::ClockSkew, is_skewed, &format!("the primary is {seconds:+.1} s off"));
        self.metrics.clock_skew.set(seconds);
        Ok(PAUSE)
    }
}
