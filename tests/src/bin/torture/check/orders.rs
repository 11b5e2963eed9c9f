//! Orders across warehouses: each is held, moved or refused as one.

use std::collections::HashSet;

use stockade_api::v1::ErrorReason;

use super::{Ledger, Timeline};
use crate::{
    history::{Answer, Document, Supply, Term, Write, request_id},
    items::{Item, Quantity, WAREHOUSES},
    verdict::{Promise, Verdict},
};

/// One line of a sourced order.
struct Line {
    /// The items that it may use.
    items: Vec<Item>,
    quantity: Quantity,
    is_whole: bool,
}

fn lines(write: &Write) -> impl Iterator<Item = Line> {
    write.terms.iter().filter_map(|&(item, term)| {
        let Term::Sourced { quantity, is_pinned, is_whole } = term else { return None };
        let items = if is_pinned { vec![item] } else { vec![item, item.in_other_warehouse()] };
        Some(Line { items, quantity, is_whole })
    })
}

pub fn is_sourced(write: &Write) -> bool {
    lines(write).next().is_some()
}

fn is_for_one_warehouse(write: &Write) -> bool {
    write.terms.iter().any(|(_, term)| matches!(term, Term::OneWarehouse))
}

/// A sourced order that is granted has its lines, and only in the warehouses that it may use.
pub fn are_whole(writes: &[Write], verdict: &mut Verdict) {
    for write in writes.iter().filter(|write| is_sourced(write)) {
        let Some(document) = write.document() else { continue };
        let has_its_lines = lines(write).all(|Line { items, quantity, is_whole }| {
            let claim: Quantity = items.iter().map(|&item| document.claim(item)).sum();
            claim == quantity || !is_whole && claim < quantity
        });
        let used =
            || document.lines.iter().map(|line| line.item).filter(|&item| document.claim(item) > 0);
        let keeps_pins = used().all(|item| lines(write).any(|line| line.items.contains(&item)));
        let is_split = WAREHOUSES.iter().all(|&at| used().any(|item| item.warehouse() == at));
        let holds = has_its_lines && keeps_pins && !(is_split && is_for_one_warehouse(write));
        verdict.check(Promise::WholeOrders, holds, None, || {
            format!("{} did not get what it asked for: {write:?}", request_id(document.id))
        });
    }
}

/// A step changes every item of which its reservation now claims more or less, in either warehouse.
/// That each such change is in the ledger, and is of the right size, is checked elsewhere.
pub fn steps_are_whole(writes: &[Write], verdict: &mut Verdict) {
    let drawn_on: HashSet<_> = writes.iter().filter_map(Write::source).collect();
    let mut steps = Vec::new();
    for write in writes {
        // A release of what is closed changes nothing, and shows what an earlier step or an expiry did.
        if let Answer::Granted { changes, document: Some(document) } = &write.answer
            && let Some(standing) = document.standing
            && !changes.is_empty()
        {
            steps.push((standing.version, document, changes));
        }
    }
    steps.sort_by_key(|&(version, document, _)| (document.id, version));

    let mut last: Option<&Document> = None;
    for (version, document, changes) in steps {
        let before = last.replace(document).filter(|last| last.id == document.id);
        let lines = document.lines.iter().chain(before.iter().flat_map(|before| &before.lines));
        let missed = lines.map(|line| line.item).find(|&item| {
            let rose = document.claim(item) - before.map_or(0, |before| before.claim(item));
            // A draw lowers its source's claim between that one's own steps.
            let moved = rose > 0 || rose < 0 && !drawn_on.contains(&document.id);
            moved && !changes.iter().any(|change| change.item == item)
        });
        verdict.check(Promise::WholeOrders, missed.is_none(), None, || {
            let (id, item) =
                (request_id(document.id), missed.map_or_default(|item| item.to_string()));
            format!(
                "version {version} of {id} claims more or less of {item}, which it did not change"
            )
        });
    }
}

/// A sourced order is not refused if the warehouses could have filled it all the while.
pub fn refusals_are_true(
    writes: &[Write],
    ledgers: &[Ledger],
    timelines: &[Timeline],
    verdict: &mut Verdict,
) {
    for (id, write) in writes.iter().enumerate() {
        let is_short =
            matches!(write.answer, Answer::Refused { reason: ErrorReason::InsufficientStock, .. });
        if !is_short || !is_sourced(write) || write.source().is_some() {
            continue;
        }
        let least = |item: Item| {
            let timeline = &timelines[item.index()];
            let current = timeline.at_least(write.sent)..=timeline.at_most(write.answered);
            let states = current.filter_map(|version| ledgers[item.index()].at(version));
            // Allocation passes over what has just expired, and over what a product forbids.
            let supplies = states.map(|entry| {
                let is_exact = !entry.after.may_spoil() && !item.has_product();
                if is_exact { entry.after.supply(Supply::Assured, None) } else { 0 }
            });
            supplies.min().unwrap_or(0)
        };
        let could_fill = |warehouses: &[&str]| {
            lines(write).all(|Line { items, quantity, .. }| {
                let allowed =
                    items.into_iter().filter(|item| warehouses.contains(&item.warehouse()));
                allowed.map(least).sum::<Quantity>() >= quantity
            })
        };
        let at_once = if is_for_one_warehouse(write) { 1 } else { WAREHOUSES.len() };
        verdict.check(
            Promise::TrueRefusals,
            !WAREHOUSES.chunks(at_once).any(could_fill),
            None,
            || {
                format!(
                    "{} was refused, although there was enough throughout: {write:?}",
                    request_id(id)
                )
            },
        );
    }
}
