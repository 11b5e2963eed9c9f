//! Follows the end of the feed for all watchers that are up to date, and wakes only those that a new
//! change concerns. The others sleep until their heartbeats, however busy the feed is.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::{
    Interest, Progress,
    cursor::Cursor,
    reader::{Lag, Reader},
};
use crate::{
    periodic::{Periodic, repeat},
    store::{Error, Store, feed::Point},
};

pub struct Tail {
    pub(super) reader: Reader,
    state: Mutex<State>,
}

struct State {
    head: Head,
    sleepers: Vec<Sleeper>,
}

/// How far the tail has come.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub generation: i64,
    pub cursor: Cursor,
}

struct Sleeper {
    /// Absent if any step is to wake it.
    interest: Option<Arc<Interest>>,
    /// Carries the end of the steps that it has slept through.
    wake: oneshot::Sender<Cursor>,
}

impl From<Progress> for Head {
    fn from(Progress { generation, point, as_of, .. }: Progress) -> Self {
        Self { generation, cursor: Cursor::after(point, as_of) }
    }
}

impl Tail {
    pub fn start(
        store: Arc<Store>,
        progress: watch::Receiver<Progress>,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let state = State { head: (*progress.borrow()).into(), sleepers: Vec::new() };
        let tail = Arc::new(Self { reader: Reader::new(store), state: Mutex::new(state) });
        tasks.spawn(repeat(Following { tail: tail.clone(), progress }));
        tail
    }

    pub(super) fn head(&self) -> Head {
        self.state.lock().head
    }

    /// Sleeps until there may be something of interest after `point`, or at most until `limit`.
    /// Returns a cursor before which there is nothing, if that is known.
    pub(super) async fn sleep(
        &self,
        generation: i64,
        point: Point,
        interest: &Arc<Interest>,
        limit: Instant,
    ) -> Option<Cursor> {
        let (wake, mut woken) = oneshot::channel();
        let is_at_head = {
            let State { head, sleepers } = &mut *self.state.lock();
            if head.generation != generation || head.cursor.point.step > point.step {
                return None;
            }
            // A cursor from a faster replica is ahead, and may even be of another history.
            let is_at_head = head.cursor.point == point;
            if sleepers.len() == sleepers.capacity() {
                sleepers.retain(Sleeper::is_asleep);
            }
            sleepers.push(Sleeper { interest: is_at_head.then(|| interest.clone()), wake });
            is_at_head
        };
        let slept_through = timeout_at(limit, &mut woken).await.unwrap_or_else(|_| {
            // Sleepers are woken under this lock, so one that has not been has missed nothing.
            let state = self.state.lock();
            woken.close();
            Ok(woken.try_recv().unwrap_or(state.head.cursor))
        });
        slept_through.ok().filter(|_| is_at_head)
    }

    /// Brings the head up to `target`. The steps are read only if a watcher sleeps through them.
    async fn follow(&self, target: Head) -> Result<(), Error> {
        loop {
            let Some(mut head) = self.state.lock().skip_to(target) else { return Ok(()) };
            let last_step = target.cursor.point.step;
            let batch = self.reader.batch(head.generation, &head.cursor, last_step, Lag::Current);
            let Some(batch) = batch.await? else {
                // Each watcher then finds for itself that its cursor has expired.
                self.state.lock().advance(target, |_| true);
                return Ok(());
            };
            batch.skip(&mut head.cursor);
            let changed = batch.changed();
            self.state.lock().advance(head, |interest| interest.covers_any(&changed));
        }
    }
}

impl State {
    /// Moves the head to `target` if that needs no steps read, and otherwise returns the head.
    fn skip_to(&mut self, target: Head) -> Option<Head> {
        let (from, to) = (self.head.cursor.point, target.cursor.point);
        let is_same_generation = self.head.generation == target.generation;
        if is_same_generation && from == to {
            self.head = target;
        } else if is_same_generation
            && from.step < to.step
            && self.sleepers.iter().any(Sleeper::is_asleep)
        {
            return Some(self.head);
        } else {
            self.advance(target, |_| true);
        }
        None
    }

    fn advance(&mut self, head: Head, concerns: impl Fn(&Interest) -> bool) {
        let is_done = |sleeper: &mut Sleeper| {
            !sleeper.is_asleep() || sleeper.interest.as_deref().is_none_or(&concerns)
        };
        for sleeper in self.sleepers.extract_if(.., is_done) {
            let _ = sleeper.wake.send(self.head.cursor);
        }
        self.head = head;
    }
}

impl Sleeper {
    /// A sleeper stays in the list for a while after its heartbeat, or the end of its stream.
    fn is_asleep(&self) -> bool {
        !self.wake.is_closed()
    }
}

/// The task that keeps the tail level with the replica's follower.
struct Following {
    tail: Arc<Tail>,
    progress: watch::Receiver<Progress>,
}

impl Periodic for Following {
    const NAME: &'static str = "watchers";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let target = Head::from(*self.progress.borrow_and_update());
        let mut progress = self.progress.clone();
        // A read from a primary that has been replaced may hang, and is of no use any more.
        tokio::select! {
            followed = self.tail.follow(target) => followed?,
            _ = progress.wait_for(|progress| progress.generation != target.generation) => {}
        }
        self.progress.changed().await?;
        Ok(Duration::ZERO)
    }
}
