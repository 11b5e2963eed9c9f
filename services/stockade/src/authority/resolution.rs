//! What one attempt makes of one job: an answer, or the reason why it has none yet.

use bytes::Bytes;
use prost::Message;
use stockade_api::v1::ErrorReason;
use stockade_core::{
    Change, Decision, Effects, Label, Reason, Refusal, ReservationChange, WarehouseId,
    limits::MESSAGE_BYTES,
};

use super::job::{Job, Submission};
use crate::wire::{self, Answer, Failure};

/// Room in a reply for the mark of a replay.
const REPLAY_MARK_BYTES: usize = 16;

pub enum Resolution {
    /// It has not been decided yet. If an attempt leaves it so, the next looks up its request id first.
    Pending,
    /// To be stored with its changes, and sent once that is committed.
    Decided {
        answer: Answer,
        /// The answer, encoded.
        stored: Vec<u8>,
        changes: Vec<Change>,
        biz_no: Label,
        reservation_changes: Vec<ReservationChange>,
        /// Whether it wrote any record.
        has_effect: bool,
    },
    /// Its request id has this stored answer.
    Replayed(Answer),
    /// An error that is not stored.
    Failed(Failure),
    /// Another job of this group has the same request id. It is carried over, and then finds that
    /// one's answer stored.
    Duplicate,
    /// Its records contradicted each other, so it is decided again on fresh ones.
    Inconsistent,
    /// It needs a row that another transaction is holding.
    Blocked,
    /// Its group was more work than one commit should be, so it goes back into a smaller one.
    Deferred,
    /// It is larger than a group may be, and another such job is being decided.
    Oversize,
}

impl Resolution {
    /// Renders a decision, and returns its effects unless the reply would be too large to send.
    pub fn of_decision(
        decision: Decision,
        Submission { request, fingerprint, render, .. }: &Submission,
    ) -> (Self, Effects) {
        let Decision { result, mut effects, revealed } = decision;
        let result = result.map(|reply| render(wire::outcome(&request.origin, &effects), &reply));
        let (is_refusal, body) = match result {
            Ok(body) if body.len() + REPLAY_MARK_BYTES <= MESSAGE_BYTES => (false, body.into()),
            Ok(_) => {
                effects = Effects::default();
                let cause = "the reply would be larger than the limit of 4 MiB: split the request"
                    .to_owned();
                (true, Failure::from(&Refusal::new(Reason::LimitExceeded, cause)).to_bytes())
            }
            Err(refusal) if !refusal.reason.is_final() => {
                return (Self::Failed(Failure::from(&refusal)), Effects::default());
            }
            Err(refusal) => (true, Failure::from(&refusal).to_bytes()),
        };
        let warehouse_ids = revealed.iter().map(Into::into).collect();
        let answer = Answer { fingerprint: *fingerprint, is_refusal, warehouse_ids, body };
        let changes = std::mem::take(&mut effects.changes);
        let (biz_no, reservation_changes) =
            (effects.biz_no.clone(), std::mem::take(&mut effects.reservation_changes));
        let (stored, has_effect) = (answer.encode_to_vec(), !effects.records.is_empty());
        (
            Self::Decided { answer, stored, changes, biz_no, reservation_changes, has_effect },
            effects,
        )
    }

    /// About how much memory it takes. A small request may have a large answer.
    pub fn rough_bytes(&self) -> usize {
        let Self::Decided { stored, changes, reservation_changes, .. } = self else { return 0 };
        let of_reservations = reservation_changes.iter().map(ReservationChange::rough_bytes);
        stored.len() + changes.iter().map(Change::rough_bytes).chain(of_reservations).sum::<usize>()
    }

    /// For a job that was applied so long ago that its answer is gone.
    pub fn already_applied(job: &Job) -> Self {
        let id = &job.submission.request.origin.request_id;
        let message = format!(
            "a write with request_id {id} has been applied, and its answer is no longer kept: read what it did, or use a new request_id for a new write"
        );
        Self::Failed(Failure::new(ErrorReason::RequestAlreadyApplied, message))
    }

    /// Whether a caller will be told of what an earlier commit did.
    pub fn reveals_earlier_commit(&self) -> bool {
        matches!(self, Self::Replayed(_) | Self::Failed(_))
    }

    /// For a job whose request id already has a stored answer.
    pub fn of_retry(job: &Job, stored: Bytes) -> Self {
        let first = match Answer::decode(stored) {
            Ok(first) => first,
            Err(error) => return Self::Failed(Failure::internal(&error)),
        };
        let origin = &job.submission.request.origin;
        let id = &origin.request_id;
        if first.fingerprint != job.submission.fingerprint {
            let message =
                format!("request_id {id} was used for a different request: use a new one");
            Self::Failed(Failure::new(ErrorReason::RequestIdReused, message))
        } else if first
            .warehouse_ids
            .iter()
            .all(|id| origin.warehouses.allows(&WarehouseId::trusted(id)))
        {
            Self::Replayed(first)
        } else {
            let message =
                format!("request {id} concerns a warehouse that this token may not touch");
            Self::Failed(Failure::new(ErrorReason::PermissionDenied, message))
        }
    }
}
