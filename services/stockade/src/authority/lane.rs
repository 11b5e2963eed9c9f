//! A lane: one queue, and the two committers that take turns at it. While one's group is being
//! written, the other decides the next on the state that it will leave. Should the first fail, the
//! second's guards fail too. If the second needs nothing that the first writes, both are written at once.

use std::{hash::BuildHasher, time::Duration};

use foldhash::{HashSet, fast::RandomState};
use futures_util::future::Either;
use stockade_core::Key;
use tokio::{
    sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use super::{Job, queue::Queue};

pub const COMMITTERS_A_LANE: usize = 2;

/// A precaution that a lane takes for a while.
pub struct Wariness(parking_lot::Mutex<Instant>);

impl Wariness {
    fn new() -> Self {
        Self(Instant::now().into())
    }

    fn holds(&self) -> bool {
        Instant::now() < *self.0.lock()
    }

    /// After a failed commit, which may be a one-off: long enough to see whether the cause is there.
    pub fn suspect(&self) {
        self.extend(Duration::from_millis(30));
    }

    /// After the precaution has proved its worth.
    pub fn confirm(&self) {
        self.extend(Duration::from_millis(500));
    }

    fn extend(&self, by: Duration) {
        let mut until = self.0.lock();
        *until = until.max(Instant::now() + by);
    }
}

pub struct Lane {
    pub queue: Queue,
    /// Held from taking a group until it is sent, so groups are decided in the order of writing.
    deciding: Mutex<()>,
    /// A group that is being written holds a share, so whoever gets the whole knows that it has ended.
    writing: RwLock<()>,
    /// Hashes of the keys that those groups write.
    written: parking_lot::Mutex<HashSet<u64>>,
    hasher: RandomState,
    /// Look up stored answers and vacancies rather than assume them.
    pub careful: Wariness,
    /// Lock items before deciding on them.
    pub locking: Wariness,
    pub is_for_imports: bool,
}

/// One committer's place in its lane. Dropping it gives the place up.
pub struct Turn<'a> {
    lane: &'a Lane,
    /// Present while it may take jobs from the queue.
    deciding: Option<MutexGuard<'a, ()>>,
    /// Present once it may write.
    held: Option<Either<RwLockReadGuard<'a, ()>, RwLockWriteGuard<'a, ()>>>,
    /// The lane's precautions when the turn was asked for. A brief one would lapse in the waiting.
    was_careful: bool,
    was_locking: bool,
    /// Its part of [`Lane::written`].
    written: Vec<u64>,
}

impl Lane {
    pub fn new(capacity: usize, is_for_imports: bool) -> Self {
        let (careful, locking) = (Wariness::new(), Wariness::new());
        let (deciding, writing, written, hasher) = Default::default();
        Self {
            queue: Queue::new(capacity),
            deciding,
            writing,
            written,
            hasher,
            careful,
            locking,
            is_for_imports,
        }
    }

    /// Waits for the next job. It may be cancelled without losing one.
    pub async fn next(&self) -> (Job, Turn<'_>) {
        let deciding = self.deciding.lock().await;
        (self.queue.next().await, self.turn(Some(deciding)))
    }

    /// A turn for jobs that have already left the queue. They have no place in the order of
    /// deciding, so nothing else is written while they are decided and written.
    pub async fn later_turn(&self) -> Turn<'_> {
        let mut turn = self.turn(None);
        turn.held = Some(Either::Right(self.writing.write().await));
        turn
    }

    fn turn<'a>(&'a self, deciding: Option<MutexGuard<'a, ()>>) -> Turn<'a> {
        let (was_careful, was_locking) = (self.careful.holds(), self.locking.holds());
        Turn { lane: self, deciding, held: None, was_careful, was_locking, written: Vec::new() }
    }

    /// A share, if what is being written is known to have none of `keys`.
    fn share_apart_from<'k>(
        &self,
        mut keys: impl Iterator<Item = &'k Key>,
    ) -> Option<RwLockReadGuard<'_, ()>> {
        let (share, written) = (self.writing.try_read().ok()?, self.written.lock());
        let is_apart =
            written.is_empty() || keys.all(|key| !written.contains(&self.hasher.hash_one(key)));
        is_apart.then_some(share)
    }
}

impl<'a> Turn<'a> {
    pub fn is_careful(&self) -> bool {
        self.was_careful || self.lane.careful.holds()
    }

    pub fn is_locking(&self) -> bool {
        self.was_locking || self.lane.locking.holds()
    }

    /// Another job for this group: one that is waiting or, if `may_wait`, one that arrives while the
    /// group before is still being written.
    pub async fn another_job(&mut self, may_wait: bool) -> Option<Job> {
        let queue = self.queue()?;
        match queue.waiting() {
            Some(job) => Some(job),
            None if !may_wait || self.held.is_some() => None,
            None => tokio::select! {
                biased;
                whole = self.lane.writing.write() => {
                    self.held = Some(Either::Left(whole.downgrade()));
                    queue.waiting()
                }
                job = queue.next() => Some(job),
            },
        }
    }

    /// The lane's queue, unless this is a later turn.
    pub fn queue(&self) -> Option<&'a Queue> {
        self.deciding.is_some().then_some(&self.lane.queue)
    }

    /// Waits until the group before has been written.
    pub async fn wait(&mut self) {
        if self.held.is_none() {
            self.held = Some(Either::Left(self.lane.writing.write().await.downgrade()));
        }
    }

    /// Waits likewise, if that group may write any of `keys`.
    pub async fn wait_for<'k>(&mut self, keys: impl Iterator<Item = &'k Key>) {
        if self.lane.share_apart_from(keys).is_none() {
            self.wait().await;
        }
    }

    /// Waits for the group before if it has to, and then lets the other committer start on the next.
    /// Each key comes with whether this group writes it.
    pub async fn start_writing<'k>(&mut self, keys: impl Iterator<Item = (&'k Key, bool)> + Clone) {
        let lane = self.lane;
        if self.held.is_none() {
            self.held = lane.share_apart_from(keys.clone().map(|(key, _)| key)).map(Either::Left);
        }
        let written = keys.filter(|(_, is_written)| *is_written);
        let written = written.map(|(key, _)| lane.hasher.hash_one(key)).collect();
        self.wait().await;
        self.written = written;
        lane.written.lock().extend(&self.written);
        self.deciding = None;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut written = self.lane.written.lock();
        for hash in &self.written {
            written.remove(hash);
        }
    }
}
