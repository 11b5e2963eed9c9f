//! A lane: one queue, and the two committers that take turns at it. While one's group is being
//! written, the other decides the next on the state that it will leave. Should the first fail, the
//! second's guards fail too. If the second needs nothing that the first writes, both are written at once.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use foldhash::{HashSet, fast::RandomState};
use stockade_core::Key;
use tokio::{
    sync::{Mutex, OwnedMutexGuard, OwnedRwLockReadGuard, RwLock, mpsc},
    time::Instant,
};

use super::Job;

pub const COMMITTERS_A_LANE: usize = 2;

/// A precaution that a lane takes for a while.
pub struct Wariness(parking_lot::Mutex<Instant>);

impl Wariness {
    fn new() -> Self {
        Self(Instant::now().into())
    }

    pub fn holds(&self) -> bool {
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
    queue: Arc<Mutex<mpsc::Receiver<Job>>>,
    writes: Writes,
    /// Look up stored answers and vacancies rather than assume them.
    pub careful: Wariness,
    /// Lock items before deciding on them.
    pub locking: Wariness,
    pub is_for_imports: bool,
}

/// The groups that are being written.
#[derive(Default)]
struct Writes {
    /// Each holds a share. Whoever gets the whole knows that all before it have ended.
    under_way: Arc<RwLock<()>>,
    /// Hashes of the keys that they write.
    keys: parking_lot::Mutex<HashSet<u64>>,
    hasher: RandomState,
}

/// One committer's place in its lane. Dropping it gives the place up.
pub struct Turn<'a> {
    /// Held from taking a group until it is sent, so groups are decided in the order of writing.
    queue: Option<OwnedMutexGuard<mpsc::Receiver<Job>>>,
    writes: &'a Writes,
    share: Option<OwnedRwLockReadGuard<()>>,
    /// Its part of [`Writes::keys`].
    keys: Vec<u64>,
}

impl Lane {
    pub fn new(queue: mpsc::Receiver<Job>, is_for_imports: bool) -> Self {
        let (careful, locking) = (Wariness::new(), Wariness::new());
        Self {
            queue: Arc::new(queue.into()),
            writes: Writes::default(),
            careful,
            locking,
            is_for_imports,
        }
    }

    fn turn(&self, queue: Option<OwnedMutexGuard<mpsc::Receiver<Job>>>) -> Turn<'_> {
        Turn { queue, writes: &self.writes, share: None, keys: Vec::new() }
    }

    /// A turn for jobs that have already left the queue. They have lost their place in the order of
    /// deciding, so they wait for what is being written.
    pub async fn later_turn(&self) -> Turn<'_> {
        let mut turn = self.turn(None);
        turn.wait().await;
        turn
    }

    /// Waits for the next job. It may be cancelled without losing one.
    pub async fn next(&self) -> Option<(Job, Turn<'_>)> {
        let mut queue = self.queue.clone().lock_owned().await;
        Some((queue.recv().await?, self.turn(Some(queue))))
    }
}

impl Writes {
    async fn after_all(&self) -> OwnedRwLockReadGuard<()> {
        self.under_way.clone().write_owned().await.downgrade()
    }
}

impl Turn<'_> {
    /// Another job for this group: one that is waiting or, if `may_wait`, one that arrives while the
    /// group before is still being written.
    pub async fn another_job(&mut self, may_wait: bool) -> Option<Job> {
        let queue = self.queue.as_mut()?;
        match queue.try_recv() {
            Ok(job) => Some(job),
            Err(_) if !may_wait || self.share.is_some() => None,
            Err(_) => tokio::select! {
                biased;
                share = self.writes.after_all() => {
                    self.share = Some(share);
                    queue.try_recv().ok()
                }
                job = queue.recv() => job,
            },
        }
    }

    /// Waits until the group before has been written.
    pub async fn wait(&mut self) {
        if self.share.is_none() {
            self.share = Some(self.writes.after_all().await);
        }
    }

    /// Waits likewise if that group writes any of `keys`, and then lets the other committer start on
    /// the next group. Each key comes with whether this group writes it.
    pub async fn start_writing(&mut self, keys: impl Iterator<Item = (&Key, bool)>) {
        let mut is_apart = true;
        {
            let written = self.writes.keys.lock();
            for (key, is_written) in keys {
                let hash = self.writes.hasher.hash_one(key);
                is_apart &= !written.contains(&hash);
                self.keys.extend(is_written.then_some(hash));
            }
        }
        if is_apart && self.share.is_none() {
            self.share = self.writes.under_way.clone().try_read_owned().ok();
        }
        self.wait().await;
        self.writes.keys.lock().extend(&self.keys);
        self.queue = None;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut written = self.writes.keys.lock();
        self.keys.iter().for_each(|hash| _ = written.remove(hash));
    }
}
