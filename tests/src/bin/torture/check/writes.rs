//! Answers against the ledger: each grant once, no refusal, in real-time order, and for true reasons.

use std::collections::HashMap;

use stockade_api::v1::{ChangeKind, ErrorReason};

use super::{Ledger, Timeline, ledger::State, orders::is_sourced};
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
                // A reservation that is released may be closed already, and an inbound may bring no more
                // and no less than before.
                let may_change_nothing = matches!(
                    write.kind,
                    ChangeKind::Release | ChangeKind::PutInbound | ChangeKind::CloseInbound
                );
                let mut touched: Vec<_> =
                    changes.iter().map(|change| change.item.index()).collect();
                touched.sort_unstable();
                let is_sound = touched.windows(2).all(|pair| pair[0] != pair[1])
                    && (!touched.is_empty() || may_change_nothing);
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
                    let is_its_own = matches!(
                        entry.kind,
                        ChangeKind::Expire
                            | ChangeKind::ExpireBatch
                            | ChangeKind::Rezone
                            | ChangeKind::Fill
                    );
                    verdict.check(Promise::ExactlyOnce, is_its_own, Some(near), || {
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
        // A shortage across warehouses is at no one version, and `orders` judges it. What a draw needs,
        // or an amendment that names no line, depends on a reservation that others change.
        let has_no_needs =
            write.source().is_some() || write.kind == ChangeKind::Amend && write.terms.is_empty();
        if reason == InsufficientStock && (is_sourced(write) || has_no_needs) {
            continue;
        }
        let Some((asked, version)) = short else {
            // The clients send only valid requests, and a shortage must say where it was found.
            if matches!(reason, InsufficientStock | InvalidField | RequestIdReused | Unspecified) {
                verdict.check(Promise::TrueRefusals, false, None, || {
                    format!("{} was refused with {reason:?}: {write:?}", request_id(id))
                });
            }
            continue;
        };
        let current = |item: Item| {
            let timeline = &timelines[item.index()];
            timeline.at_least(write.sent)..=timeline.at_most(write.answered)
        };
        // How much was needed, and how much was there, if the ledger can tell.
        let shortage = |item: Item| {
            // Allocation passes over what has just expired, and over fractions of whole units.
            let is_exact =
                |state: &State| !(state.may_spoil() || item.has_product() && state.has_fraction());
            let entry = ledgers[item.index()].at(version).filter(|e| is_exact(&e.after))?;
            // A request's needs of one item all draw on the same supply.
            let (mut needed, mut there) = (0, 0);
            for term in write.terms_on(asked) {
                if let Term::Needs(supply, shelf, quantity) = term {
                    (needed, there) = (needed + quantity, entry.after.supply(supply, shelf));
                }
            }
            Some((needed, there))
        };
        // An amended line may have been split or moved, and a refusal does not name the warehouse.
        let twin = asked.in_other_warehouse();
        let is_of_twin = write.kind == ChangeKind::Amend
            && current(twin).contains(&version)
            && shortage(twin).is_none_or(|(needed, there)| there < needed);
        let item = if is_of_twin { twin } else { asked };

        let (near, current) = (Some((item, version)), current(item));
        verdict.check(Promise::RealTimeOrder, current.contains(&version), near, || {
            format!(
                "{} was refused on this version, while {current:?} were current",
                request_id(id)
            )
        });
        if let Some((needed, there)) = shortage(item) {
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
