//! A lane: one queue, and the two committers that take turns at it. While one's group is being
//! written, the other decides the next on the state that it will leave. Should the first fail, the
//! second's guards fail too.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, OwnedMutexGuard, mpsc},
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
    writing: Arc<Mutex<()>>,
    /// Look up stored answers and vacancies rather than assume them.
    pub careful: Wariness,
    /// Lock items before deciding on them.
    pub locking: Wariness,
    pub is_for_imports: bool,
}

/// One committer's place in its lane. Dropping it gives the place up.
pub struct Turn {
    /// Held from taking a group until it is sent, so groups are decided in the order of writing.
    queue: Option<OwnedMutexGuard<mpsc::Receiver<Job>>>,
    writing: Arc<Mutex<()>>,
    held: Option<OwnedMutexGuard<()>>,
}

impl Lane {
    pub fn new(queue: mpsc::Receiver<Job>, is_for_imports: bool) -> Self {
        let (careful, locking) = (Wariness::new(), Wariness::new());
        Self {
            queue: Arc::new(queue.into()),
            writing: Arc::default(),
            careful,
            locking,
            is_for_imports,
        }
    }

    /// A turn for jobs that have already left the queue.
    pub fn turn(&self) -> Turn {
        Turn { queue: None, writing: self.writing.clone(), held: None }
    }

    /// Waits for the next job. It may be cancelled without losing one.
    pub async fn next(&self) -> Option<(Job, Turn)> {
        let mut queue = self.queue.clone().lock_owned().await;
        Some((queue.recv().await?, Turn { queue: Some(queue), ..self.turn() }))
    }
}

impl Turn {
    /// Another job for this group: one that is waiting or, if `may_wait`, one that arrives while the
    /// group before is still being written.
    pub async fn another_job(&mut self, may_wait: bool) -> Option<Job> {
        let queue = self.queue.as_mut()?;
        match queue.try_recv() {
            Ok(job) => Some(job),
            Err(_) if !may_wait || self.held.is_some() => None,
            Err(_) => tokio::select! {
                biased;
                held = self.writing.clone().lock_owned() => {
                    self.held = Some(held);
                    queue.try_recv().ok()
                }
                job = queue.recv() => job,
            },
        }
    }

    /// Whether it is for jobs fresh from the queue, which may be decided ahead of their turn.
    pub fn is_in_order(&self) -> bool {
        self.queue.is_some()
    }

    /// Waits until the group before has been written.
    pub async fn wait(&mut self) {
        if self.held.is_none() {
            self.held = Some(self.writing.clone().lock_owned().await);
        }
    }

    /// Waits likewise, and then lets the other committer start on the next group.
    pub async fn start_writing(&mut self) {
        self.wait().await;
        self.queue = None;
    }
}
