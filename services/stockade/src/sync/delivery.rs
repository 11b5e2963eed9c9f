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
        entries: Vec<Option<Entry>>,
    ) -> anyhow::Result<Vec<Stored>> {
        let mut results = vec![Ok(()); keys.len()];
        let (mut ready, mut unread) = (Vec::new(), Vec::new());
        for (index, entry) in entries.into_iter().enumerate() {
            match entry {
                Some(entry) => ready.push((index, entry)),
                None => unread.push(index),
            }
        }
        // Large items are read and written a part at a time.
        while !ready.is_empty() || !unread.is_empty() {
            if !unread.is_empty() {
                let wanted: Vec<_> = unread.iter().map(|index| keys[*index].clone()).collect();
                let snapshot = self.tiers.store.background.lease().await?.snapshot(&wanted).await?;
                let read = Entry::all_of(&wanted, snapshot, &self.written_by);
                for (index, entry) in unread.drain(..read.len()).zip(read) {
                    match entry {
                        Ok(entry) => ready.push((index, entry)),
                        Err(damage) => results[index] = Err(damage.to_string()),
                    }
                }
            }
            let part: Vec<_> = ready.iter().map(|(index, entry)| (&keys[*index], entry)).collect();
            let stored = self.redis.store(&part).await?;
            for ((index, _), stored) in ready.drain(..).zip(stored) {
                results[index] = stored;
            }
        }
        Ok(results)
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
