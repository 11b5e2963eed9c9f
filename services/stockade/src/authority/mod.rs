//! The write path: group commit under an optimistic lock.
//!
//! Every write, an expiry or an import included, becomes a *job* in the queue of a *lane*. A *committer*
//! takes the jobs that are waiting as one *group*, has the core decide each in turn, and writes them in
//! one transaction. That transaction fails if any record has changed since it was read, and the group
//! is then decided again.
//!
//! To read it, start with `job.rs` and `committer.rs`. `group/` does the deciding, `retry.rs` says what
//! follows a failure, and `lane.rs` lets one group be decided while another is written.

mod committer;
mod group;
mod job;
mod lane;
mod parked;
mod queue;
mod resolution;
mod retry;
mod rezoner;
mod shared;
mod sweeper;
mod write_cache;

use std::{
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use stockade_core::Request;
use tokio::{
    sync::{Semaphore, oneshot},
    task::JoinSet,
};
use tracing::Span;

use self::{
    committer::Committer,
    job::Job,
    lane::{COMMITTERS_PER_LANE, Lane},
    shared::{AfterCommit, Shared},
};
pub use self::{
    job::{Answered, Submission},
    rezoner::Rezoner,
    sweeper::Sweeper,
};
use crate::{
    metrics::Metrics,
    settings::Tuning,
    store::{FeedEntry, Store},
    wire::{Failure, Result},
};

/// The lanes that take only background writes, such as an import's, so that no order waits behind one.
const BACKGROUND_LANES: usize = 2;
const BACKGROUND_QUEUE: usize = 16;

pub struct Authority {
    shared: Arc<Shared>,
    /// One owner's writes all take the same lane, so two of these never contend for an item.
    /// A background lane may contend with any.
    lanes: Vec<Arc<Lane>>,
    background_lanes: Vec<Arc<Lane>>,
    background_count: AtomicUsize,
    hasher: foldhash::fast::RandomState,
}

impl Authority {
    /// How many connections it needs: one for each committer, so that none waits for another's.
    pub fn connections(tuning: &Tuning) -> usize {
        tuning.write_lanes * COMMITTERS_PER_LANE + BACKGROUND_LANES
    }

    pub fn start(
        store: Arc<Store>,
        metrics: Arc<Metrics>,
        tuning: &Tuning,
        after_commit: AfterCommit,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let write_cache = write_cache::with_capacity(u64::from(tuning.write_cache_mib) << 20);
        let shared = Arc::new(Shared {
            store,
            metrics,
            write_cache,
            after_commit,
            busy_count: AtomicUsize::new(0),
            oversize: Semaphore::new(1),
        });
        let mut start = |capacity, is_background| {
            let lane = Arc::new(Lane::new(capacity, is_background));
            for _ in 0..if is_background { 1 } else { COMMITTERS_PER_LANE } {
                tasks.spawn(Committer::new(shared.clone(), lane.clone()).run());
            }
            lane
        };
        Self {
            lanes: (0..tuning.write_lanes).map(|_| start(tuning.write_queue, false)).collect(),
            background_lanes: (0..BACKGROUND_LANES)
                .map(|_| start(BACKGROUND_QUEUE, true))
                .collect(),
            background_count: AtomicUsize::new(0),
            shared,
            hasher: foldhash::fast::RandomState::default(),
        }
    }

    /// Drops from the write cache what other replicas have changed. The next write to such an item
    /// would otherwise fail its optimistic lock once.
    pub fn invalidate(&self, entries: &[FeedEntry]) {
        for entry in entries {
            self.shared
                .write_cache
                .remove_if(&entry.key(), |found| found.record.published_version() < entry.version);
        }
    }

    fn lane_for(&self, Submission { request, is_background, .. }: &Submission) -> &Lane {
        if *is_background {
            return &self.background_lanes
                [self.background_count.fetch_add(1, Relaxed) % BACKGROUND_LANES];
        }
        let hash = self.hasher.hash_one(&request.origin.owner_id) % self.lanes.len() as u64;
        &self.lanes[usize::try_from(hash).unwrap_or(0)]
    }

    /// Answers after the durable commit. Dropping the future withdraws a write that is still queued,
    /// and never cancels a commit.
    pub fn submit(&self, submission: Submission) -> impl Future<Output = Result<Answered>> + use<> {
        let lane = self.lane_for(&submission);
        let (job, answer) = Job::new(submission, false);
        let is_queued = lane.queue.push(job);
        async move {
            if !is_queued {
                return Err(Failure::overloaded("writes"));
            }
            answer.await.unwrap_or_else(|_| Err(Failure::shutting_down()))
        }
    }

    /// Queues a command of the sweeper's, if there is room. `size` is that of the record that is due.
    fn sweep(&self, request: Request, size: usize) -> Option<oneshot::Receiver<Result<Answered>>> {
        let submission = Submission {
            request,
            size,
            is_background: false,
            fingerprint: 0,
            render: |_, _| Vec::new(),
            span: Span::none(),
        };
        let lane = self.lane_for(&submission);
        let (job, answer) = Job::new(submission, true);
        lane.queue.push(job).then_some(answer)
    }
}
