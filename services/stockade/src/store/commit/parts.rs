//! The records and requests that a commit is made from.

use stockade_core::{Change, Key, Label, Origin, ReservationChange, Slot};
use uuid::Uuid;

/// A record that the group read or wrote.
pub struct TouchedRecord<'a> {
    pub key: &'a Key,
    pub slot: &'a Slot,
    /// The etag that was read; absent if there was no record.
    pub seen: Option<Uuid>,
}

impl TouchedRecord<'_> {
    pub(super) fn is_written(&self) -> bool {
        self.slot.is_changed && (self.seen.is_some() || self.slot.current.is_some())
    }
}

/// A request, with its answer and its changes.
pub struct DecidedRequest<'a> {
    pub origin: &'a Origin,
    pub reuse_count: i32,
    /// What a retry is answered from. The store does not look inside it.
    pub answer: &'a [u8],
    pub changes: &'a [Change],
    /// That of its changes, which may be its reservation's.
    pub biz_no: &'a Label,
    pub reservation_changes: &'a [ReservationChange],
    /// Whether it changed any record. The row of one that did is kept for ever.
    pub has_effect: bool,
}
