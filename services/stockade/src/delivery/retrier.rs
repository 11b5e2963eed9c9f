//! Retries each key that Redis has refused on its own schedule, so that none blocks another.

use std::time::Duration;

use stockade_core::Key;

use super::sender::Delivery;
use crate::{periodic::Periodic, store::delivery::FailedDelivery};

pub struct Retrier {
    pub delivery: Delivery,
}

impl Periodic for Retrier {
    const NAME: &'static str = "Redis retries";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        const PAUSE: Duration = Duration::from_millis(250);
        let (delivery, pool) = (&self.delivery, &self.delivery.context.store.background);
        if delivery.is_paused() {
            return Ok(PAUSE);
        }
        let due = pool.get().await?.claim_retries().await?;
        if due.is_empty() {
            return Ok(PAUSE);
        }
        let keys: Vec<_> = due.iter().map(|failure| failure.key.clone()).collect();
        let (mut delivered, mut failed) = (Vec::new(), Vec::new());
        for (failure, stored) in
            due.into_iter().zip(delivery.deliver(&keys, vec![None; keys.len()]).await?)
        {
            let count =
                |result| delivery.context.metrics.sync_retries.with_label_values(&[result]).inc();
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
        let mut connection = pool.get().await?;
        connection.clear_failures(&delivered).await?;
        connection.record_failures(&failed, true).await?;
        Ok(Duration::ZERO)
    }
}
