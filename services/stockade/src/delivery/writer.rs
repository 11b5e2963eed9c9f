//! The Redis writer: follows the feed from a shared cursor, and writes each changed key once, at its
//! newest version. An outage of Redis only pauses it.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use stockade_core::{EventId, Key, OwnerId, SkuId, Time};
use tokio::sync::watch;
use tracing::Span;

use super::{committed::Committed, sender::Delivery};
use crate::{
    cache::Entry,
    feed::Progress,
    periodic::Periodic,
    store::{FeedEntry, delivery::FailedDelivery, feed::Step, records::ReadPoint},
    telemetry::continue_trace,
};

const READ_BYTES: i64 = 2 << 20;
const KEYS_A_WRITE: usize = 1000;
/// After a failure, which very large items could otherwise repeat for ever by taking too long.
const KEYS_A_CAUTIOUS_WRITE: usize = 25;
/// Lets changes gather, so that a busy item is written once for many.
const PAUSE: Duration = Duration::from_millis(25);
/// How often to ask again while another replica is the writer, or an operator has paused it.
const STANDING_BY: Duration = Duration::from_millis(250);

pub struct Writer {
    committed: Arc<Committed>,
    delivery: Delivery,
    progress: watch::Receiver<Progress>,
    /// Names this process's lease.
    holder: String,
    /// The generation and step up to which there is known to be nothing to do.
    caught_up: (i64, i64),
    /// Steps that were delivered, and that the cursor has yet to move over.
    delivered: Option<(i64, i64)>,
    has_failed: bool,
}

impl Writer {
    pub fn new(
        delivery: Delivery,
        progress: watch::Receiver<Progress>,
        committed: Arc<Committed>,
    ) -> Self {
        let holder = format!("{} {:08x}", delivery.context.replica, fastrand::u32(..));
        Self {
            committed,
            delivery,
            progress,
            holder,
            caught_up: (0, 0),
            delivered: None,
            has_failed: false,
        }
    }

    async fn write(
        &self,
        generation: i64,
        steps: &[Step],
        keys_a_write: usize,
        may_clear: bool,
    ) -> anyhow::Result<()> {
        let Some(last) = steps.last() else { return Ok(()) };
        let (entries, mut failures) = coalesce(steps);
        let (store, mut delivered) = (&self.delivery.context.store, Vec::new());
        let lag = self.delivery.context.metrics.commit_to_cache.with_label_values(&["redis"]);
        for entries in entries.chunks(keys_a_write) {
            let spans: Vec<_> =
                entries.iter().flat_map(|entry| spans(entry, store.clock.now())).collect();
            let keys: Vec<_> = entries.iter().map(FeedEntry::key).collect();
            // Each entry is its key's newest up to the last step, so that step vouches for it.
            let point =
                ReadPoint { generation, step: last.point.step, read_time: last.complete_time };
            let recalled = keys.iter().zip(entries).map(|(key, entry)| {
                let record = self.committed.take(entry.event)?;
                Some(Entry::of(key, Some(&record), point, &self.delivery.written_by))
            });
            let stored = self
                .delivery
                .deliver(&keys, recalled.collect())
                .await
                .inspect_err(|error| mark_failed(&spans, None, &error.to_string()))?;
            let now = store.clock.now();
            for ((key, entry), stored) in keys.into_iter().zip(entries).zip(stored) {
                let Err(last_error) = stored else {
                    lag.observe(now.since(entry.time).as_secs_f64());
                    delivered.extend(may_clear.then_some(key));
                    continue;
                };
                mark_failed(&spans, Some(&key), &last_error);
                let (version, event_id, next_attempt_time) =
                    (entry.version, entry.event, self.delivery.next_attempt(1));
                failures.push(FailedDelivery {
                    key,
                    version,
                    event_id,
                    attempts: 1,
                    last_error,
                    create_time: now,
                    next_attempt_time,
                });
            }
        }
        if !failures.is_empty() || !delivered.is_empty() {
            let mut connection = store.background.get().await?;
            connection.record_failures(&failures, false).await?;
            connection.clear_failures(&delivered).await?;
        }
        Ok(())
    }
}

impl Periodic for Writer {
    const NAME: &'static str = "Redis writer";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let has_news = |progress: &Progress| {
            progress.generation != 0 && (progress.generation, progress.point.step) != self.caught_up
        };
        let Progress { generation, point, .. } = *self.progress.wait_for(has_news).await?;
        if self.delivery.is_paused() {
            return Ok(STANDING_BY);
        }
        let mut keys_a_write = KEYS_A_WRITE;
        // A replica that cannot reach Redis lets its lease go to one that can.
        if std::mem::replace(&mut self.has_failed, true) {
            self.delivery.redis.ping().await?;
            keys_a_write = KEYS_A_CAUTIOUS_WRITE;
        }
        let mut connection = self.delivery.context.store.background.get().await?;
        let Some((cursor, any_failures)) =
            connection.hold_delivery(&self.holder, self.delivered.take()).await?
        else {
            self.has_failed = false;
            return Ok(STANDING_BY);
        };
        let steps = connection.steps(cursor, point.step, READ_BYTES).await?;
        drop(connection);
        self.write(generation, &steps, keys_a_write, any_failures).await?;
        self.has_failed = false;
        let Some(last) = steps.last().map(|step| step.point.step) else {
            self.caught_up = (generation, point.step);
            return Ok(Duration::ZERO);
        };
        self.delivered = Some((cursor, last));
        Ok(if last < point.step { Duration::ZERO } else { PAUSE })
    }
}

/// The newest entry for each key, in key order, and a dead letter for each step that cannot be parsed.
fn coalesce(steps: &[Step]) -> (Vec<FeedEntry>, Vec<FailedDelivery>) {
    let (mut newest, mut unreadable) = (HashMap::<Key, FeedEntry>::default(), HashMap::default());
    for (step, entry) in
        steps.iter().flat_map(|step| step.entries().map(|entry| (step.point, entry)))
    {
        match entry {
            Ok(entry) if entry.action.is_some() => {}
            Ok(mut entry) => {
                let held = newest.entry(entry.key()).or_default();
                if held.version <= entry.version {
                    std::mem::swap(held, &mut entry);
                }
                held.traces.append(&mut entry.traces);
            }
            Err(error) => {
                let failure = FailedDelivery {
                    key: Key::product(
                        &OwnerId::default(),
                        &SkuId::trusted(&format!("feed step {}", step.step)),
                    ),
                    version: 0,
                    event_id: EventId::default(),
                    attempts: 1,
                    last_error: format!("an entry cannot be parsed: {error}"),
                    create_time: step.stamp,
                    next_attempt_time: None,
                };
                unreadable.insert(step.step, failure);
            }
        }
    }
    let mut entries: Vec<_> = newest.into_values().collect();
    entries.sort_unstable_by(|a, b| {
        (&a.owner, &a.warehouse, &a.sku).cmp(&(&b.owner, &b.warehouse, &b.sku))
    });
    (entries, unreadable.into_values().collect())
}

/// A span in the trace of each traced change that this write carries to Redis.
fn spans(entry: &FeedEntry, now: Time) -> impl Iterator<Item = (Key, Span)> {
    let text =
        |time: Time| jiff::Timestamp::from_microsecond(time.0).unwrap_or_default().to_string();
    entry.traces.iter().map(move |traced| {
        let span = tracing::info_span!(
            parent: None,
            "cache_write",
            otel.kind = "consumer",
            otel.status_description = tracing::field::Empty,
            tier = "redis",
            request_id = traced.request_id.as_str(),
            event_id = String::from(traced.event_id),
            data_version = traced.version.cast_signed(),
            owner_id = entry.owner.as_str(),
            warehouse_id = entry.warehouse.as_str(),
            sku_id = entry.sku.as_str(),
            event_created_at = text(entry.time),
            event_consumed_at = text(now),
        );
        continue_trace(&span, &traced.traceparent);
        (entry.key(), span)
    })
}

/// Marks the spans of one key, or of all.
fn mark_failed(spans: &[(Key, Span)], only: Option<&Key>, error: &str) {
    for (_, span) in spans.iter().filter(|(key, _)| only.is_none_or(|only| only == key)) {
        span.record("otel.status_description", error);
    }
}
