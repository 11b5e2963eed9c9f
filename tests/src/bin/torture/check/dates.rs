//! The dates in the ledger against the clients' clock, and expiries against their deadlines.

use std::collections::HashMap;

use super::{Ledger, Timeline};
use crate::{
    history::{Answer, CLOCK_SLACK, Deadline, Document, History, SECOND, Time, Write, WriteId},
    verdict::{Promise, Verdict},
};

/// A group of writes shares one date, which a replica may take before it is frozen or kept waiting.
const LONGEST_DECISION: Time = 60 * SECOND;

pub fn are_true(history: &History, ledger: &Ledger, timeline: &Timeline, verdict: &mut Verdict) {
    for ((version, entry), (asked, known)) in ledger.changes().zip(timeline.spans().skip(1)) {
        let (near, known) = (Some((ledger.item, version)), known.min(history.ended));
        verdict.check(Promise::TrueDates, entry.time <= known + CLOCK_SLACK, near, || {
            format!("it is dated {} µs after it was known to exist", entry.time - known)
        });
        verdict.check(Promise::TrueDates, entry.time + LONGEST_DECISION >= asked, near, || {
            format!("it is dated {} µs before it was asked for", asked - entry.time)
        });
    }
}

/// The dates are checked on their own, so an early expiry has either a false date or one that is
/// before its deadline.
pub fn nothing_expires_early(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    let deadlines = last_deadlines(writes);
    for ledger in ledgers {
        for expiry in &ledger.expiries {
            let time = ledger.at(expiry.version).map_or(Time::MIN, |entry| entry.time);
            // The change also names the reservations that it moved off an expired batch.
            let due = expiry.reservations.iter().filter_map(|id| deadlines.get(id)?.time).min();
            let near = Some((ledger.item, expiry.version));
            verdict.check(Promise::NoEarlyExpiry, due.is_some_and(|due| due <= time), near, || {
                due.map_or_else(
                    || "a reservation with no deadline expired".into(),
                    |due| format!("a reservation expired {} µs early", due - time),
                )
            });
        }
    }
}

/// What the clients were last told of each reservation while it was open.
fn last_deadlines(writes: &[Write]) -> HashMap<WriteId, Deadline> {
    let mut deadlines = HashMap::<_, Deadline>::new();
    for write in writes {
        if let Answer::Granted { document: Some(document), .. } = &write.answer
            && let &Document { id, deadline: Some(told), .. } = document
            && deadlines.get(&id).is_none_or(|known| known.version < told.version)
        {
            deadlines.insert(id, told);
        }
    }
    deadlines
}
