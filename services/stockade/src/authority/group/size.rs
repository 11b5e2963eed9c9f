//! Bounds a group by the work that its jobs turn out to be. A request of a hundred bytes can release
//! a thousand lines, so the size of the requests says too little.

use stockade_core::{Reason, Refusal, limits::WORK_BYTES};

use super::Group;
use crate::{authority::verdict::Verdict, wire::Failure};

/// Several jobs together may take this much. It is about four times that in memory by the commit.
const GROUP_BYTES: usize = 8 << 20;

impl Group<'_> {
    pub(super) fn is_full(&self) -> bool {
        self.bytes > if self.oversize.is_some() { WORK_BYTES } else { GROUP_BYTES }
    }

    /// Says whether deciding can go on. If not, the group is given up and each job has a verdict.
    pub(super) fn make_room(&mut self) -> bool {
        let is_alone = self.jobs.len() == 1;
        if self.is_full() && is_alone && self.oversize.is_none() {
            self.oversize = self.shared.oversize.try_acquire().ok();
        }
        if !self.is_full() {
            return true;
        }
        let is_too_large = self.bytes > WORK_BYTES;
        self.start_again();
        for verdict in self.verdicts.iter_mut().filter(|v| matches!(v, Verdict::Pending)) {
            *verdict = match (is_alone, is_too_large) {
                (false, _) => Verdict::Deferred,
                (true, false) => Verdict::Oversize,
                (true, true) => Verdict::Failed(too_large()),
            };
        }
        false
    }
}

fn too_large() -> Failure {
    let cause = format!(
        "the request concerns more than {} MiB of positions, locks and allocations: split it",
        WORK_BYTES >> 20
    );
    Failure::from(&Refusal::new(Reason::LimitExceeded, cause))
}
