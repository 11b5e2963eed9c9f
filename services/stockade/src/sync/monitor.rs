//! Keeps the gauges and the incident controls current, and reports this replica's progress.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use prost::Message;
use stockade_api::v1 as pb;
use stockade_core::Time;
use tokio::sync::watch;

use super::Listing;
use crate::{cache::Redis, display::Tiers, feed::Progress, metrics::Metrics, periodic::Periodic};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Monitor {
    pub tiers: Tiers,
    pub progress: watch::Receiver<Progress>,
    pub listing: Arc<Listing>,
}

impl Periodic for Monitor {
    const NAME: &'static str = "monitor";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let Tiers { store, metrics, local, redis, controls, .. } = &self.tiers;
        let progress = *self.progress.wait_for(|progress| progress.as_of > Time(0)).await?;
        let age = |time: Option<Time>| {
            time.map_or(0.0, |time| store.clock.now().since(time).as_secs_f64())
        };
        metrics.feed_lag.set(age(Some(progress.as_of)));
        metrics.local_bytes.set(local.bytes().cast_signed());

        let asked = Instant::now();
        let shared = store.background.lease().await?.shared().await?;
        controls.replace(pb::CacheControls::decode(&shared.controls[..])?, asked);
        let (backlog, pending) = if redis.is_some() {
            (progress.point.step - shared.step, shared.oldest_pending)
        } else {
            (0, None)
        };
        metrics.sync_backlog.set(backlog.max(0));
        metrics.sync_oldest_age.set(age(pending).max(age(progress.oldest_waiting)));
        metrics.failed_deliveries.with_label_values(&["retrying"]).set(shared.retrying);
        metrics.failed_deliveries.with_label_values(&["dead"]).set(shared.dead);
        metrics.dead_letter_age.set(age(shared.oldest_dead));
        self.listing.report(progress).await?;
        Ok(PAUSE)
    }
}

pub struct RedisMonitor {
    pub redis: Arc<Redis>,
    pub metrics: Arc<Metrics>,
}

impl Periodic for RedisMonitor {
    const NAME: &'static str = "Redis monitor";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let answer = self.redis.ping().await;
        self.metrics.redis_up.set(answer.is_ok().into());
        answer?;
        Ok(PAUSE)
    }
}
