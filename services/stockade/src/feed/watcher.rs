//! One `WatchChanges` stream. It reads the feed from the database at its reader's pace, so a slow
//! reader costs one message of memory and holds up nobody.

use std::{collections::HashSet, sync::Arc, time::Duration};

use prost::Message;
use serde::{Deserialize, Serialize};
use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{Key, SkuId, Time, Version};
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};

use super::Progress;
use crate::{
    store::{
        Lease, Store,
        feed::{Point, Step},
        lists::ItemFilter,
        outbox::FeedEntry,
    },
    wire::{Failure, Result, messages, paging::PAGE_BYTES},
};

const HEARTBEAT: Duration = Duration::from_secs(2);
const READ_BYTES: i64 = 256 << 10;
const MOST_CHANGES: usize = 1000;

/// Where a stream goes on from.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cursor {
    point: Point,
    /// How many of the step's changes are behind the cursor, if not all. It counts those that a
    /// filter leaves out too, so it means the same under any filter.
    passed: Option<u64>,
    pub as_of: Time,
}

/// Which changes a stream carries.
pub struct Interest {
    pub filter: ItemFilter,
    /// Empty for all.
    pub skus: HashSet<SkuId>,
}

impl Interest {
    fn covers(&self, key: &Key) -> bool {
        let in_any_warehouse =
            || ItemFilter { warehouse_id: None, ..self.filter.clone() }.covers(key);
        (self.filter.covers(key) || key.warehouse_id.is_empty() && in_any_warehouse())
            && (self.skus.is_empty() || self.skus.contains(&key.sku_id))
    }
}

/// A change to send, and the cursor just after it.
struct Due {
    what: Subject,
    after: Cursor,
}

enum Subject {
    /// An item's number and version.
    Item(i64, Version),
    Product(Box<pb::ProductChange>),
}

pub struct Watcher {
    store: Arc<Store>,
    progress: watch::Receiver<Progress>,
    interest: Interest,
    pub cursor: Cursor,
    /// The generation in which the cursor was last found in the feed.
    generation: i64,
}

fn expired() -> Failure {
    let message =
        "the feed no longer holds this cursor: watch without one, then read the stock afresh";
    Failure::new(ErrorReason::CursorExpired, message)
}

impl Watcher {
    /// Starts after `cursor`, or from now.
    pub async fn start(
        store: Arc<Store>,
        mut progress: watch::Receiver<Progress>,
        interest: Interest,
        cursor: Option<Cursor>,
    ) -> Result<Self> {
        if cursor.is_none() {
            // Should the relay be stalled, starting a little early skips nothing.
            let now = store.clock.now();
            let _ = timeout(
                Duration::from_secs(1),
                progress.wait_for(|progress| progress.as_of >= now),
            )
            .await;
        }
        let Progress { point, as_of, generation, .. } = *progress.borrow();
        if generation == 0 {
            return Err(crate::store::Error::Unavailable(String::new()).into());
        }
        let cursor = cursor.unwrap_or(Cursor { point, passed: None, as_of });
        if !store.reads.lease().await?.is_in_feed(cursor.point).await? {
            return Err(expired());
        }
        Ok(Self { store, progress, interest, cursor, generation })
    }

    /// The next changes, or none if it is time for a heartbeat.
    pub async fn next(&mut self) -> Result<pb::WatchChangesResponse> {
        let (heartbeat, store) = (Instant::now() + HEARTBEAT, self.store.clone());
        loop {
            let (cursor, generation) = (self.cursor, self.generation);
            let has_news = |p: &Progress| {
                p.point.step > cursor.point.step
                    || cursor.passed.is_some()
                    || p.generation != generation
            };
            let has_news = timeout_at(heartbeat, self.progress.wait_for(has_news))
                .await
                .is_ok_and(|woken| woken.is_ok());
            let progress = *self.progress.borrow();
            let mut message = pb::WatchChangesResponse::default();
            if has_news {
                message = self.read(&mut store.reads.lease().await?, &progress).await?;
            }
            if self.cursor.passed.is_none() && self.cursor.point == progress.point {
                self.cursor.as_of = self.cursor.as_of.max(progress.as_of);
            }
            if !has_news
                || Instant::now() >= heartbeat
                || !message.changes.is_empty()
                || !message.product_changes.is_empty()
            {
                return Ok(message);
            }
        }
    }

    async fn read(
        &mut self,
        lease: &mut Lease<'_>,
        progress: &Progress,
    ) -> Result<pb::WatchChangesResponse> {
        let Cursor { point, passed, .. } = self.cursor;
        let first = point.step + i64::from(passed.is_none());
        let steps = lease.steps(first - 1, progress.point.step.max(point.step), READ_BYTES).await?;
        // Replicas that prune at once can leave a hole for a moment.
        let is_unbroken = steps.iter().zip(first..).all(|(step, number)| step.point.step == number);
        if !is_unbroken || !lease.is_in_feed(point).await? {
            return Err(expired());
        }
        self.generation = progress.generation;
        let (due, end) = self.select(&steps)?;

        let mut ranges: Vec<(i64, std::ops::RangeInclusive<Version>)> = Vec::new();
        for Due { what, .. } in &due {
            match (what, ranges.last_mut()) {
                (Subject::Item(item, version), Some((last, range)))
                    if last == item && *version == range.end() + 1 =>
                {
                    *range = *range.start()..=*version;
                }
                (Subject::Item(item, version), _) => ranges.push((*item, *version..=*version)),
                (Subject::Product(_), _) => {}
            }
        }
        let mut recorded =
            if ranges.is_empty() { Vec::new() } else { lease.changes_in(&ranges).await? }
                .into_iter();

        let (mut message, mut bytes) = (pb::WatchChangesResponse::default(), 0);
        let mut has_room = |size: usize| {
            bytes += size + 5;
            bytes <= PAGE_BYTES
        };
        for (index, Due { what, after }) in due.into_iter().enumerate() {
            match what {
                Subject::Product(change) if has_room(change.encoded_len()) => {
                    message.product_changes.push(*change);
                }
                Subject::Product(_) => return Ok(message),
                Subject::Item(item, version) => {
                    let is_due = |id: stockade_core::EventId| {
                        (id.item_no(), id.version()) == (item, version)
                    };
                    let Some(row) = recorded.next().filter(|row| is_due(row.change.event_id))
                    else {
                        // The page was full; unless this is its first row, which the ledger must hold.
                        return if index > 0 {
                            Ok(message)
                        } else {
                            Err(Failure::internal(&"the feed names a change that the ledger lacks"))
                        };
                    };
                    let change = messages::change(&row.change, &row.request_id, &row.biz_no);
                    if !has_room(change.encoded_len()) {
                        return Ok(message);
                    }
                    message.changes.push(change);
                }
            }
            self.cursor = after;
        }
        self.cursor = end;
        Ok(message)
    }

    /// The changes of interest in `steps`, and the cursor after the last one looked at.
    fn select(&self, steps: &[Step]) -> Result<(Vec<Due>, Cursor)> {
        let (mut due, mut cursor) = (Vec::new(), self.cursor);
        for step in steps {
            let already = cursor.passed.unwrap_or(0);
            let mut passed = 0;
            for entry in step.entries() {
                let entry = entry.map_err(|_| expired())?;
                let is_wanted = entry.action.is_none() && self.interest.covers(&entry.key());
                for version in entry.first..=entry.version {
                    passed += 1;
                    if is_wanted && passed > already {
                        cursor =
                            Cursor { point: step.point, passed: Some(passed), as_of: cursor.as_of };
                        due.push(Due { what: subject(&entry, version), after: cursor });
                        if due.len() == MOST_CHANGES {
                            return Ok((due, cursor));
                        }
                    }
                }
            }
            cursor = Cursor {
                point: step.point,
                passed: None,
                as_of: cursor.as_of.max(step.complete_time),
            };
        }
        Ok((due, cursor))
    }
}

fn subject(entry: &FeedEntry, version: Version) -> Subject {
    let Some(product) = &entry.product else {
        return Subject::Item(entry.event.item_no(), version);
    };
    Subject::Product(Box::new(pb::ProductChange {
        event_id: entry.event.into(),
        request_id: (&product.last_request_id).into(),
        product: Some(messages::product(&entry.key(), product)),
    }))
}
