//! Writes the current entries of keys to Redis. Each entry says which step and time
//! vouch for it, so deliveries may repeat or come in any order.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use stockade_core::{Key, Time};

use crate::{
    cache::{Entry, Redis, Stored},
    context::AppContext,
    periodic::jittered,
};

#[derive(Clone)]
pub struct Delivery {
    pub context: AppContext,
    pub redis: Arc<Redis>,
    retry_delays: Vec<Duration>,
    pub written_by: Bytes,
}

impl Delivery {
    pub fn new(context: AppContext, redis: Arc<Redis>, retry_delays: Vec<Duration>) -> Self {
        Self { written_by: context.written_by("Redis writer"), context, redis, retry_delays }
    }

    pub fn is_paused(&self) -> bool {
        self.context.controls.pauses_redis_writer(self.context.store.clock.now())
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
                let snapshot = self.context.store.background.get().await?.snapshot(&wanted).await?;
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
        Some(self.context.store.clock.now() + jittered(*delay))
    }
}
