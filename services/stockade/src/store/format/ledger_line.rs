//! A change as the ledger stores it: one line of a run, whose row has the item's key.

use serde::{Deserialize, Serialize};
use stockade_core::{ChangeDetail, EventId, Label, RequestId, Time};

/// A run of this many ordinary changes is still stored within its page, uncompressed.
pub const MOST_A_RUN: u8 = 10;

/// It borrows its detail to be written, and owns it when it is read.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerLine<D = ChangeDetail> {
    pub event_id: EventId,
    pub create_time: Time,
    pub request_id: RequestId,
    #[serde(default, skip_serializing_if = "Label::is_empty")]
    pub biz_no: Label,
    pub detail: D,
}
