//! The write path. Every write, expiry and import included, is queued for a committer, which decides
//! whatever is waiting as one group and commits it in one transaction.

mod aside;
mod committer;
mod group;
mod lane;
mod queue;
mod recent;
mod sweeper;
mod verdict;

use std::{
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use stockade_core::{OwnerId, Request, RequestId};
use tokio::{
    sync::{Semaphore, oneshot},
    task::JoinSet,
};
use tracing::Span;

pub use self::sweeper::Sweeper;
use self::{
    committer::Committer,
    lane::{COMMITTERS_A_LANE, Lane},
};
use crate::{
    metrics::Metrics,
    settings::Tuning,
    store::{Store, answers::Answer, commit::Commit, outbox::FeedEntry},
    wire::{Failure, Render, Result},
};

/// The lanes that take only background writes, such as an import's, so that no order waits behind one.
const IMPORT_LANES: usize = 2;
const IMPORT_QUEUE: usize = 16;

/// Told of each commit before its callers are.
pub type AfterCommit = Box<dyn Fn(&Commit) + Send + Sync>;

/// A request, and what its answer needs.
pub struct Submission {
    pub request: Request,
    /// The bytes of the request as it was sent. It is raised if the work turns out to be larger.
    pub size: usize,
    pub is_background: bool,
    pub fingerprint: u64,
    pub render: Render,
    pub span: Span,
}

pub struct Answered {
    pub answer: Answer,
    pub is_replay: bool,
}

struct Job {
    submission: Submission,
    /// The sweeper's commands are harmless to repeat, so those that change nothing are not stored.
    is_sweep: bool,
    /// How often its records have contradicted each other.
    torn_count: u8,
    /// Whether it has held up a group for a reason that could not be found.
    has_stalled: bool,
    reply: oneshot::Sender<Result<Answered>>,
}

impl Job {
    fn new(submission: Submission, is_sweep: bool) -> (Self, oneshot::Receiver<Result<Answered>>) {
        let (reply, answer) = oneshot::channel();
        (Self { submission, is_sweep, torn_count: 0, has_stalled: false, reply }, answer)
    }

    fn id(&self) -> (&RequestId, &OwnerId) {
        let origin = &self.submission.request.origin;
        (&origin.request_id, &origin.owner_id)
    }
}

/// What a replica's committers share.
struct Shared {
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    recent: recent::Recent,
    after_commit: AfterCommit,
    /// How many committers of orders are at work.
    busy_count: AtomicUsize,
    /// Held by a job that alone is more than a group may be, so that a replica has one at a time.
    oversize: Semaphore,
}

pub struct Authority {
    shared: Arc<Shared>,
    /// One owner's writes share a lane, so a replica's lanes never contend for an item.
    lanes: Vec<Arc<Lane>>,
    import_lanes: Vec<Arc<Lane>>,
    import_turn: AtomicUsize,
    hasher: foldhash::fast::RandomState,
}

impl Authority {
    /// One for each committer, so that none waits for another's.
    pub fn connections(tuning: &Tuning) -> usize {
        tuning.write_lanes * COMMITTERS_A_LANE + IMPORT_LANES
    }

    pub fn start(
        store: Arc<Store>,
        metrics: Arc<Metrics>,
        tuning: &Tuning,
        after_commit: AfterCommit,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let recent = recent::holding(u64::from(tuning.write_cache_mib) << 20);
        let shared = Arc::new(Shared {
            store,
            metrics,
            recent,
            after_commit,
            busy_count: AtomicUsize::new(0),
            oversize: Semaphore::new(1),
        });
        let mut start = |capacity, is_for_imports| {
            let lane = Arc::new(Lane::new(capacity, is_for_imports));
            for _ in 0..if is_for_imports { 1 } else { COMMITTERS_A_LANE } {
                tasks.spawn(Committer::new(shared.clone(), lane.clone()).run());
            }
            lane
        };
        Self {
            lanes: (0..tuning.write_lanes).map(|_| start(tuning.write_queue, false)).collect(),
            import_lanes: (0..IMPORT_LANES).map(|_| start(IMPORT_QUEUE, true)).collect(),
            import_turn: AtomicUsize::new(0),
            shared,
            hasher: foldhash::fast::RandomState::default(),
        }
    }

    /// Forgets what other replicas have outdated, which saves the next write to it a failed commit.
    pub fn hear(&self, entries: &[FeedEntry]) {
        for entry in entries {
            self.shared
                .recent
                .remove_if(&entry.key(), |found| found.record.published_version() < entry.version);
        }
    }

    fn lane_for(&self, Submission { request, is_background, .. }: &Submission) -> &Lane {
        if *is_background {
            return &self.import_lanes[self.import_turn.fetch_add(1, Relaxed) % IMPORT_LANES];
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
