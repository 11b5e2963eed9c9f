//! One `WatchChanges` stream. It moves through the feed at its client's pace and keeps no content
//! between messages but a few products, so a slow client costs little memory and holds up nobody.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    Interest, Progress, Tail,
    batch::{Batch, ChangeId, Due, Subject},
    cursor::{Cursor, expired},
    reader::Lag,
    tail::Head,
};
use crate::{
    store::Store,
    wire::{Failure, Result},
};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// The bytes of changes in a message. A change that is larger has a message to itself, which is sent
/// in pieces of this size.
const MESSAGE_BYTES: usize = 32 << 10;
/// How many changes are picked from the feed ahead of being sent.
const MOST_DUE: usize = 256;
/// A watcher that is further than this behind the tail is catching up.
const CURRENT_WITHIN: Duration = Duration::from_secs(2);

pub struct Watcher {
    tail: Arc<Tail>,
    interest: Arc<Interest>,
    /// Just after the last change that was handed out.
    pub cursor: Cursor,
    /// The changes of interest between `cursor` and `scanned`.
    due: VecDeque<Due>,
    scanned: Cursor,
    /// The batch that `scanned` is in the middle of, for as long as the cache keeps it.
    batch: Weak<Batch>,
    /// The generation in which the cursor was last found in the feed.
    generation: i64,
}

/// The changes of one message, as encoded fields of a `WatchChangesResponse`.
#[derive(Default)]
pub struct Changes {
    pub small: Vec<Bytes>,
    pub large: Option<LargeChange>,
}

/// A change of which a stream holds only the piece that it is sending. Whole, the largest changes
/// would take half a gigabyte behind a thousand stalled clients.
pub struct LargeChange {
    pub size: usize,
    id: ChangeId,
    tail: Arc<Tail>,
    lag: Lag,
}

impl LargeChange {
    pub fn pieces(self) -> impl Stream<Item = Result<Bytes>> {
        let Self { size, id, tail, lag } = self;
        stream::iter((0..size).step_by(MESSAGE_BYTES)).then(move |start| {
            let tail = tail.clone();
            async move {
                let whole = tail.reader.changes(&[id], lag).await?.pop();
                let whole = whole.filter(|whole| whole.len() == size);
                let whole = whole.ok_or_else(|| Failure::internal(&"a change has been altered"))?;
                // A slice would keep all of the change in memory.
                Ok(Bytes::copy_from_slice(&whole[start..size.min(start + MESSAGE_BYTES)]))
            }
        })
    }
}

impl Watcher {
    /// Starts after `cursor`, or from now.
    pub async fn start(
        store: &Store,
        tail: Arc<Tail>,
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
        let Head { generation, cursor: now } = (*progress.borrow()).into();
        if generation == 0 {
            return Err(crate::store::Error::Unavailable(String::new()).into());
        }
        let cursor = cursor.unwrap_or(now);
        if !store.reads.get().await?.is_in_feed(cursor.point).await? {
            return Err(expired());
        }
        let (interest, due, batch) = (Arc::new(interest), VecDeque::new(), Weak::new());
        Ok(Self { tail, interest, cursor, due, scanned: cursor, batch, generation })
    }

    /// The next changes, or none if it is time for a heartbeat.
    pub async fn next(&mut self) -> Result<Changes> {
        let heartbeat = Instant::now() + HEARTBEAT;
        loop {
            let head = self.tail.head();
            let is_current = head.cursor.as_of.since(self.cursor.as_of) <= CURRENT_WITHIN;
            let lag = if is_current { Lag::Current } else { Lag::CatchingUp };
            if head.generation != self.generation {
                // What was picked may have been lost, while the cursor is still good.
                self.due.clear();
                (self.scanned, self.batch) = (self.cursor, Weak::new());
                self.scan(head, lag).await?;
            } else if self.due.is_empty() {
                self.look_ahead(head, lag, heartbeat).await?;
            }
            if !self.due.is_empty() {
                return self.take_due(lag).await;
            }
            self.cursor = self.scanned;
            if Instant::now() >= heartbeat {
                return Ok(Changes::default());
            }
        }
    }

    /// Scans the steps that the tail has passed or, if there are none, sleeps.
    async fn look_ahead(&mut self, head: Head, lag: Lag, heartbeat: Instant) -> Result<()> {
        let Cursor { point, passed, .. } = self.scanned;
        if passed.is_some() || point.step < head.cursor.point.step {
            return self.scan(head, lag).await;
        }
        let slept = self.tail.sleep(self.generation, point, &self.interest, heartbeat).await;
        if let Some(Cursor { point, as_of, .. }) = slept {
            self.scanned.pass(point, as_of);
        }
        Ok(())
    }

    /// Picks changes from the next batch, and from any after it that are in the cache.
    async fn scan(&mut self, Head { generation, cursor: head }: Head, lag: Lag) -> Result<()> {
        let reader = &self.tail.reader;
        let mut next = std::mem::take(&mut self.batch).upgrade();
        if next.is_none() {
            let batch = reader.batch(generation, &self.scanned, head.point.step, lag).await?;
            (next, self.generation) = (Some(batch.ok_or_else(expired)?), generation);
        }
        let mut encoded_bytes = 0;
        let mut take = |due: Due| {
            if let Subject::Encoded(change) = &due.subject {
                encoded_bytes += change.len();
            }
            self.due.push_back(due);
            self.due.len() < MOST_DUE && encoded_bytes < MESSAGE_BYTES
        };
        while let Some(batch) = next {
            if !batch.select(&mut self.scanned, &self.interest, &mut take) {
                self.batch = Arc::downgrade(&batch);
                return Ok(());
            }
            next = reader.cached_batch(generation, &self.scanned);
        }
        if self.scanned.point == head.point {
            self.scanned.pass(head.point, head.as_of);
        }
        Ok(())
    }

    /// Hands out the first changes that are due, as many as a message holds.
    async fn take_due(&mut self, lag: Lag) -> Result<Changes> {
        let id = |due: &Due| match due.subject {
            Subject::Item(id) => Some(id),
            Subject::Encoded(_) => None,
        };
        let ids: Vec<_> = self.due.iter().filter_map(id).collect();
        let mut recorded = self.tail.reader.changes(&ids, lag).await?.into_iter();

        let (mut changes, mut bytes) = (Changes::default(), 0);
        while let Some(due) = self.due.front().filter(|_| changes.large.is_none()) {
            let change = match &due.subject {
                Subject::Item(_) => recorded.next(),
                Subject::Encoded(change) => Some(change.clone()),
            };
            let Some(change) = change else { break };
            bytes += change.len();
            match id(due) {
                _ if bytes > MESSAGE_BYTES && !changes.small.is_empty() => break,
                Some(id) if bytes > MESSAGE_BYTES => {
                    changes.large =
                        Some(LargeChange { size: change.len(), id, tail: self.tail.clone(), lag });
                }
                _ => changes.small.push(change),
            }
            self.cursor = due.after;
            self.due.pop_front();
        }
        if self.due.is_empty() {
            self.cursor = self.scanned;
        }
        Ok(changes)
    }
}
