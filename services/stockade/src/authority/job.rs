//! A job: one write, from when it is queued until it is answered.

use stockade_core::{OwnerId, Request, RequestId};
use tokio::sync::oneshot;
use tracing::Span;

use crate::wire::{Answer, Render, Result};

/// A request, and what is needed to answer it.
pub struct Submission {
    pub request: Request,
    /// Its weight when groups are formed. It starts as the request's bytes, and is raised if the
    /// request turns out to concern large records.
    pub size: usize,
    pub is_background: bool,
    /// A hash of the request, which tells a retry from another request with the same id.
    pub fingerprint: u64,
    pub render: Render,
    pub span: Span,
}

pub struct Answered {
    pub answer: Answer,
    /// Whether the answer was stored by an earlier call with the same request id.
    pub is_replay: bool,
    /// Whether this call wrote any record.
    pub has_effect: bool,
}

pub struct Job {
    pub submission: Submission,
    /// Whether the sweeper sent it. Such a job is harmless to repeat, so it is not stored unless it
    /// changes something.
    pub is_sweep: bool,
    /// How often the records that it read have contradicted each other.
    pub inconsistent_reads: u8,
    /// Whether it has waited for a lock that could not be traced to a row, or conflicted too often. It
    /// is then tried apart from other jobs, so that it does not hold them up again.
    pub has_stalled: bool,
    /// It is closed once the caller has left.
    pub reply: oneshot::Sender<Result<Answered>>,
}

impl Job {
    pub fn new(
        submission: Submission,
        is_sweep: bool,
    ) -> (Self, oneshot::Receiver<Result<Answered>>) {
        let (reply, answer) = oneshot::channel();
        (Self { submission, is_sweep, inconsistent_reads: 0, has_stalled: false, reply }, answer)
    }

    /// A caller who has left finds the answer stored when it retries.
    pub fn answer(self, result: Result<Answered>) {
        let _ = self.reply.send(result);
    }

    pub fn idempotency_key(&self) -> (&RequestId, &OwnerId) {
        let origin = &self.submission.request.origin;
        (&origin.request_id, &origin.owner_id)
    }
}
