//! A lane: one queue of jobs, and the two committers that pipeline it.
//!
//! While one committer's group is being written, the other decides the next group on the state that
//! the first will leave. If the first commit fails, the optimistic lock fails the second too. The second
//! waits for the first before it writes, unless it uses nothing that the first writes.

use std::{hash::BuildHasher, time::Duration};

use foldhash::{HashSet, fast::RandomState};
use stockade_core::Key;
use tokio::{
    sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use super::{job::Job, queue::Queue, retry::Precautions};

pub const COMMITTERS_PER_LANE: usize = 2;
/// How long a precaution lasts after a failure. That may have been a one-off, and this is long enough
/// to find out.
const TRIAL: Duration = Duration::from_millis(30);
/// How long a precaution lasts after it has prevented a failure.
const RENEWAL: Duration = Duration::from_millis(500);

pub struct Lane {
    pub queue: Queue,
    pub is_background: bool,
    /// Held from taking a group off the queue until its statement is sent, so that groups are written
    /// in the order in which they were decided.
    deciding: Mutex<()>,
    /// Each group that is being written holds this shared. So to take it exclusively is to wait until
    /// all of those have ended.
    writing: RwLock<()>,
    /// Hashes of the keys that those groups write.
    written: parking_lot::Mutex<HashSet<u64>>,
    hasher: RandomState,
    precautions: parking_lot::Mutex<PrecautionsUntil>,
}

/// When each of the [`Precautions`] ends.
struct PrecautionsUntil {
    check_ids: Instant,
    lock_first: Instant,
}

/// The lane's locks that a committer holds for one attempt. Dropping it releases them.
pub struct Turn<'a> {
    lane: &'a Lane,
    /// Present while it may take jobs from the queue.
    deciding: Option<MutexGuard<'a, ()>>,
    /// Present once it may write.
    writing: Option<Writing<'a>>,
    /// Those in force when the turn was asked for, which could otherwise end while it waits.
    precautions: Precautions,
    /// Its part of [`Lane::written`].
    written: Vec<u64>,
}

/// A hold on [`Lane::writing`].
#[expect(dead_code, reason = "a guard is only held")]
enum Writing<'a> {
    Shared(RwLockReadGuard<'a, ()>),
    Exclusive(RwLockWriteGuard<'a, ()>),
}

impl Lane {
    pub fn new(capacity: usize, is_background: bool) -> Self {
        let now = Instant::now();
        Self {
            queue: Queue::new(capacity),
            is_background,
            deciding: Mutex::default(),
            writing: RwLock::default(),
            written: parking_lot::Mutex::default(),
            hasher: RandomState::default(),
            precautions: PrecautionsUntil { check_ids: now, lock_first: now }.into(),
        }
    }

    /// Takes precautions briefly, after a failure.
    pub fn start_precautions(&self, precautions: Precautions) {
        self.extend(precautions, TRIAL);
    }

    /// Goes on taking precautions that have just proved necessary.
    pub fn renew_precautions(&self, precautions: Precautions) {
        self.extend(precautions, RENEWAL);
    }

    fn extend(&self, Precautions { check_ids, lock_first }: Precautions, by: Duration) {
        let (mut until, end) = (self.precautions.lock(), Instant::now() + by);
        if check_ids {
            until.check_ids = until.check_ids.max(end);
        }
        if lock_first {
            until.lock_first = until.lock_first.max(end);
        }
    }

    fn precautions(&self) -> Precautions {
        let (until, now) = (self.precautions.lock(), Instant::now());
        Precautions { check_ids: now < until.check_ids, lock_first: now < until.lock_first }
    }

    /// Waits for the first job of the next group. It may be cancelled without losing one.
    pub async fn next(&self) -> (Job, Turn<'_>) {
        let deciding = self.deciding.lock().await;
        (self.queue.next().await, self.turn(Some(deciding)))
    }

    /// A turn for jobs that left the queue earlier. They have lost their place in the pipeline, so
    /// nothing else is written while they are decided and written.
    pub async fn exclusive_turn(&self) -> Turn<'_> {
        let mut turn = self.turn(None);
        turn.writing = Some(Writing::Exclusive(self.writing.write().await));
        turn
    }

    fn turn<'a>(&'a self, deciding: Option<MutexGuard<'a, ()>>) -> Turn<'a> {
        let precautions = self.precautions();
        Turn { lane: self, deciding, writing: None, precautions, written: Vec::new() }
    }

    /// The right to write at once, if no group that is being written writes any of `keys`.
    fn try_write_beside<'k>(
        &self,
        mut keys: impl Iterator<Item = &'k Key>,
    ) -> Option<RwLockReadGuard<'_, ()>> {
        let (guard, written) = (self.writing.try_read().ok()?, self.written.lock());
        let is_disjoint =
            written.is_empty() || keys.all(|key| !written.contains(&self.hasher.hash_one(key)));
        is_disjoint.then_some(guard)
    }
}

impl<'a> Turn<'a> {
    pub fn precautions(&self) -> Precautions {
        let now = self.lane.precautions();
        Precautions {
            check_ids: self.precautions.check_ids || now.check_ids,
            lock_first: self.precautions.lock_first || now.lock_first,
        }
    }

    /// Another job for this group: one that is waiting or, if `may_wait`, one that arrives while the
    /// group before is still being written.
    pub async fn another_job(&mut self, may_wait: bool) -> Option<Job> {
        let queue = self.queue()?;
        match queue.try_next() {
            Some(job) => Some(job),
            None if !may_wait || self.writing.is_some() => None,
            None => tokio::select! {
                biased;
                () = self.wait_for_earlier() => queue.try_next(),
                job = queue.next() => Some(job),
            },
        }
    }

    /// The lane's queue, if this turn may take jobs from it.
    pub fn queue(&self) -> Option<&'a Queue> {
        self.deciding.is_some().then_some(&self.lane.queue)
    }

    /// Waits until the group before has been written.
    pub async fn wait_for_earlier(&mut self) {
        if self.writing.is_none() {
            self.writing = Some(Writing::Shared(self.lane.writing.write().await.downgrade()));
        }
    }

    /// Waits until the group before has been written, if it may write any of `keys`.
    pub async fn wait_for_writes_to<'k>(&mut self, keys: impl Iterator<Item = &'k Key>) {
        if self.lane.try_write_beside(keys).is_none() {
            self.wait_for_earlier().await;
        }
    }

    /// Waits for the group before if it has to, and then lets the other committer start on the next.
    /// `keys` are all that this group has read, each with whether it writes that record.
    pub async fn start_writing<'k>(&mut self, keys: impl Iterator<Item = (&'k Key, bool)> + Clone) {
        let lane = self.lane;
        if self.writing.is_none() {
            self.writing =
                lane.try_write_beside(keys.clone().map(|(key, _)| key)).map(Writing::Shared);
        }
        let written = keys.filter(|(_, is_written)| *is_written);
        let written = written.map(|(key, _)| lane.hasher.hash_one(key)).collect();
        self.wait_for_earlier().await;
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
