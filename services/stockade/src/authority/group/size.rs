//! Bounds a group by the records that its jobs turn out to concern. A request of a hundred bytes can
//! release a thousand lines, so the size of the requests says too little.

use stockade_core::{Reason, Refusal, limits::WORK_BYTES};

use crate::{authority::resolution::Resolution, wire::Failure};

/// The records, changes and answers of a group may take this much. Making the commit takes about four
/// times that.
const GROUP_BYTES: usize = 8 << 20;

/// `may_be_oversize` says that the group's only job holds the replica's one permit to be larger.
pub fn is_full(bytes: usize, may_be_oversize: bool) -> bool {
    bytes > if may_be_oversize { WORK_BYTES } else { GROUP_BYTES }
}

pub fn resolve_in_full_group(bytes: usize, is_alone: bool, has_checked_id: bool) -> Resolution {
    if !is_alone {
        return Resolution::Deferred;
    }
    if bytes <= WORK_BYTES {
        return Resolution::Oversize;
    }
    // It may be the retry of a write that was applied while its records were smaller.
    if !has_checked_id {
        return Resolution::Pending;
    }
    let cause = format!(
        "the request concerns more than {} MiB of positions, locks and allocations: split it",
        WORK_BYTES >> 20
    );
    Resolution::Failed(Failure::from(&Refusal::new(Reason::LimitExceeded, cause)))
}
