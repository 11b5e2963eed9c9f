//! Keeps the gauges and the incident controls current, and reports this replica's progress.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use prost::Message;
use stockade_api::v1 as pb;
use stockade_core::Time;
use tokio::sync::watch;

use super::heartbeat::Heartbeat;
use crate::{
    cache::Redis, context::AppContext, feed::Progress, metrics::Metrics, periodic::Periodic,
};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Monitor {
    pub context: AppContext,
    pub progress: watch::Receiver<Progress>,
    pub heartbeat: Arc<Heartbeat>,
}

impl Periodic for Monitor {
    const NAME: &'static str = "monitor";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let AppContext { store, metrics, local, redis, controls, .. } = &self.context;
        let progress = *self.progress.wait_for(|progress| progress.as_of > Time(0)).await?;
        let age = |time: Option<Time>| {
            time.map_or(0.0, |time| store.clock.now().since(time).as_secs_f64())
        };
        // These come before any statement, since they matter most while statements fail.
        let lag = store.clock.uptime().since(progress.complete_to);
        let relay_lag = if lag > PAUSE { lag.as_secs_f64() } else { 0.0 };
        metrics.feed_lag.set(lag.as_secs_f64());
        metrics.sync_oldest_age.set(metrics.sync_oldest_age.get().max(relay_lag));
        metrics.local_bytes.set(local.bytes().cast_signed());

        let (asked, mut connection) = (Instant::now(), store.background.get().await?);
        let shared = connection.delivery_summary().await?;
        controls.replace(pb::CacheControls::decode(&shared.controls[..])?, asked);
        let backlog = if redis.is_some() { progress.point.step - shared.step } else { 0 };
        let pending =
            if backlog > 0 { connection.first_point_from(shared.step + 1).await? } else { None };
        drop(connection);
        metrics.sync_backlog.set(backlog.max(0));
        metrics.sync_oldest_age.set(age(pending.map(|point| point.stamp)).max(relay_lag));
        metrics.failed_deliveries.with_label_values(&["retrying"]).set(shared.retrying);
        metrics.failed_deliveries.with_label_values(&["dead"]).set(shared.dead);
        metrics.dead_letter_age.set(age(shared.oldest_dead));
        self.heartbeat.report(progress).await?;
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
