//! Answers against the ledger: each grant once, no refusal, in real-time order, and for true reasons.

use std::collections::HashMap;

use stockade_api::v1::{ChangeKind, ErrorReason};

use super::{Ledger, Timeline, ledger::State};
use crate::{
    history::{Answer, Term, Write, WriteId, request_id},
    items::{Item, text},
    verdict::{Promise, Verdict},
};

type Made = HashMap<WriteId, Vec<((Item, u64), ChangeKind)>>;

pub fn exactly_once(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    let made_by_refused = trace_changes(writes, ledgers, verdict);
    for (id, write) in writes.iter().enumerate() {
        let name = || request_id(id);
        match &write.answer {
            Answer::Unknown => verdict.check(Promise::Convergence, false, None, || {
                format!("{} never got an answer", name())
            }),
            Answer::Refused { reason, .. } => {
                // A request that finds a deadline passed performs the expiry, and is then refused.
                let made = made_by_refused.get(&id).into_iter().flatten();
                let mut made = made.filter(|(_, kind)| {
                    (*kind, *reason) != (ChangeKind::Expire, ErrorReason::ReservationExpired)
                });
                let near = made.next().map(|(near, _)| *near);
                verdict.check(Promise::RefusalsChangeNothing, near.is_none(), near, || {
                    format!("{} was refused with {reason:?}, yet made this version", name())
                });
            }
            Answer::Granted { changes, .. } => {
                for &change in changes {
                    let entry = ledgers[change.item.index()].find(change);
                    let is_there = entry.is_some_and(|entry| entry.write == Some(id));
                    let near = Some((change.item, change.version));
                    verdict.check(Promise::ExactlyOnce, is_there, near, || {
                        format!("{} was told that it made this version", name())
                    });
                }
                // Only releasing what is already closed may succeed and change nothing.
                let mut touched: Vec<_> =
                    changes.iter().map(|change| change.item.index()).collect();
                touched.sort_unstable();
                let is_sound = touched.windows(2).all(|pair| pair[0] != pair[1])
                    && (!touched.is_empty() || write.kind == ChangeKind::Release);
                verdict.check(Promise::ExactlyOnce, is_sound, None, || {
                    format!("{}, a {:?}, was granted with {changes:?}", name(), write.kind)
                });
            }
        }
    }
}

/// Finds each change's request, and gives the changes of those that were refused.
fn trace_changes(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) -> Made {
    let mut made_by_refused = Made::new();
    for ledger in ledgers {
        for (version, entry) in ledger.changes() {
            let near = (ledger.item, version);
            match entry.write.and_then(|id| Some((id, &writes.get(id)?.answer))) {
                Some((_, Answer::Granted { changes, .. })) => {
                    let told = changes.iter().any(|change| (change.item, change.version) == near);
                    verdict.check(Promise::ExactlyOnce, told, Some(near), || {
                        "this change is not among those that its request was told of".into()
                    });
                }
                Some((id, _)) => made_by_refused.entry(id).or_default().push((near, entry.kind)),
                None => {
                    let expires = matches!(
                        entry.kind,
                        ChangeKind::Expire | ChangeKind::ExpireBatch | ChangeKind::Rezone
                    );
                    verdict.check(Promise::ExactlyOnce, expires, Some(near), || {
                        "nobody asked for this change".into()
                    });
                }
            }
        }
    }
    made_by_refused
}

pub fn in_real_time_order(ledgers: &[Ledger], timelines: &[Timeline], verdict: &mut Verdict) {
    for (ledger, timeline) in ledgers.iter().zip(timelines) {
        for (version, (asked, known)) in (0..).zip(timeline.spans()).skip(1) {
            verdict.check(
                Promise::RealTimeOrder,
                asked <= known,
                Some((ledger.item, version)),
                || {
                    "a later version was acknowledged before this or an earlier one was asked for"
                        .into()
                },
            );
        }
    }
}

pub fn refusals_are_true(
    writes: &[Write],
    ledgers: &[Ledger],
    timelines: &[Timeline],
    verdict: &mut Verdict,
) {
    use ErrorReason::{InsufficientStock, InvalidField, RequestIdReused, Unspecified};
    for (id, write) in writes.iter().enumerate() {
        let Answer::Refused { reason, short } = write.answer else { continue };
        let Some((item, version)) = short else {
            // The clients send only valid requests, and a shortage must say where it was found.
            if matches!(reason, InsufficientStock | InvalidField | RequestIdReused | Unspecified) {
                verdict.check(Promise::TrueRefusals, false, None, || {
                    format!("{} was refused with {reason:?}: {write:?}", request_id(id))
                });
            }
            continue;
        };
        let (timeline, near) = (&timelines[item.index()], Some((item, version)));
        let current = timeline.at_least(write.sent)..=timeline.at_most(write.answered);
        verdict.check(Promise::RealTimeOrder, current.contains(&version), near, || {
            format!(
                "{} was refused on this version, while {current:?} were current",
                request_id(id)
            )
        });
        // Allocation passes over what has just expired, and over fractions of whole units.
        let is_exact =
            |state: &State| !(state.may_spoil() || item.has_product() && state.has_fraction());
        if let Some(entry) = ledgers[item.index()].at(version).filter(|e| is_exact(&e.after)) {
            // A request's needs of one item all draw on the same supply.
            let (mut needed, mut there) = (0, 0);
            for term in write.terms_on(item) {
                if let Term::Needs(supply, shelf, quantity) = term {
                    (needed, there) = (needed + quantity, entry.after.supply(supply, shelf));
                }
            }
            verdict.check(Promise::TrueRefusals, there < needed, near, || {
                let (id, needed, there) = (request_id(id), text(needed), text(there));
                format!(
                    "{id}, a {:?}, needed {needed} and was refused with {there} there",
                    write.kind
                )
            });
        }
    }
}
