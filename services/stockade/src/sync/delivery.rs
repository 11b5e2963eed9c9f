//! Writes keys to Redis, and retries those that Redis refuses. Each entry says which step and time
//! vouch for it, so deliveries may repeat or come in any order.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use stockade_core::{Key, Time};

use crate::{
    cache::{Entry, Redis, Stored},
    display::Tiers,
    periodic::{Periodic, jittered},
    store::delivery::FailedDelivery,
};

#[derive(Clone)]
pub struct Delivery {
    pub tiers: Tiers,
    pub redis: Arc<Redis>,
    retry_delays: Vec<Duration>,
    pub written_by: Bytes,
}

impl Delivery {
    pub fn new(tiers: Tiers, redis: Arc<Redis>, retry_delays: Vec<Duration>) -> Self {
        Self { written_by: tiers.written_by("Redis writer"), tiers, redis, retry_delays }
    }

    pub fn is_paused(&self) -> bool {
        self.tiers.controls.pauses_redis_writer(self.tiers.store.clock.now())
    }

    /// Reads the keys that come without an entry. An error is an outage of Redis or the primary,
    /// which is no key's fault.
    pub async fn deliver(
        &self,
        keys: &[Key],
        mut entries: Vec<Option<Entry>>,
    ) -> anyhow::Result<Vec<Stored>> {
        let (unknown, gaps): (Vec<_>, Vec<_>) = (keys.iter().zip(&mut entries))
            .filter(|(_, entry)| entry.is_none())
            .map(|(key, gap)| (key.clone(), gap))
            .unzip();
        if !unknown.is_empty() {
            let snapshot = self.tiers.store.background.lease().await?.snapshot(&unknown).await?;
            for (gap, entry) in
                gaps.into_iter().zip(Entry::all_of(&unknown, &snapshot, &self.written_by))
            {
                *gap = Some(entry);
            }
        }
        Ok(self.redis.store(&keys.iter().zip(entries.iter().flatten()).collect::<Vec<_>>()).await?)
    }

    /// When to try again after `attempts` failures; never, if that was the last.
    pub fn next_attempt(&self, attempts: i32) -> Option<Time> {
        let delay = self.retry_delays.get(usize::try_from(attempts - 1).ok()?)?;
        Some(self.tiers.store.clock.now() + jittered(*delay))
    }
}

/// Retries each failed key on its own schedule, so that none blocks another.
pub struct Retrier(pub Delivery);

impl Periodic for Retrier {
    const NAME: &'static str = "Redis retries";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        const PAUSE: Duration = Duration::from_millis(250);
        let (delivery, pool) = (&self.0, &self.0.tiers.store.background);
        if delivery.is_paused() {
            return Ok(PAUSE);
        }
        let due = pool.lease().await?.claim_retries().await?;
        if due.is_empty() {
            return Ok(PAUSE);
        }
        let keys: Vec<_> = due.iter().map(|failure| failure.key.clone()).collect();
        let (mut delivered, mut failed) = (Vec::new(), Vec::new());
        for (failure, stored) in
            due.into_iter().zip(delivery.deliver(&keys, vec![None; keys.len()]).await?)
        {
            let count =
                |result| delivery.tiers.metrics.sync_retries.with_label_values(&[result]).inc();
            let Err(last_error) = stored else {
                count("delivered");
                delivered.push(failure.key);
                continue;
            };
            let attempts = failure.attempts + 1;
            let next_attempt_time = delivery.next_attempt(attempts);
            count(if next_attempt_time.is_some() { "failed" } else { "dead" });
            if next_attempt_time.is_none() {
                let (Key { owner_id, warehouse_id, sku_id, .. }, event_id) =
                    (&failure.key, failure.event_id);
                tracing::error!(%owner_id, %warehouse_id, %sku_id, %event_id, last_error, "a delivery to Redis is dead");
            }
            failed.push(FailedDelivery { attempts, last_error, next_attempt_time, ..failure });
        }
        let mut lease = pool.lease().await?;
        lease.clear_failures(&delivered).await?;
        lease.record_failures(&failed, true).await?;
        Ok(Duration::ZERO)
    }
}
