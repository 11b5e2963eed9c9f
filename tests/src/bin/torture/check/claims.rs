//! What reservations hold or wait for, against each item's totals.
//!
//! A loss turns reserved stock into waiting, and a fill turns it back. So their sum, the claim,
//! moves only with a reservation's own steps, whose replies say what it has become.

use std::collections::HashMap;

use stockade_api::v1::ChangeKind;

use super::{Ledger, effects::steps, ledger::State};
use crate::{
    history::{Write, WriteId, request_id},
    items::{Item, Quantity, text},
    verdict::{Promise, Verdict},
};

/// No change claims more than there was to claim.
pub fn are_backed(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    for step in steps(writes, ledgers) {
        let (available, promisable) = (step.before.available(), step.before.promisable());
        let may_backorder = step.document().is_some_and(|document| document.may_backorder);
        let most = match step.entry.kind {
            ChangeKind::Reserve | ChangeKind::Amend if may_backorder => available.max(promisable),
            ChangeKind::Reserve | ChangeKind::Amend => available,
            _ if step.keeps_reserved() => step.rise(|state| state.total.on_hand),
            _ => 0,
        };
        let (claimed, taken) = (step.rise(State::claimed), step.newly_taken());
        let is_backed = claimed <= most && taken <= available;
        verdict.check(Promise::NoOversell, is_backed, Some(step.near()), || {
            let [claimed, most, taken, available] = [claimed, most, taken, available].map(text);
            format!("claims rose by {claimed} of at most {most}, and a new order took {taken} of {available}")
        });
    }
}

/// Each change moves the item's `reserved` and `waiting` together by what its reservation's claim moved.
pub fn add_up(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    let mut claims = HashMap::<(WriteId, Item), Quantity>::new();
    for step in steps(writes, ledgers) {
        let (item, rose) = (step.item, step.rise(State::claimed));
        if step.entry.kind == ChangeKind::Expire {
            // The change names the reservation that expired among those that got its stock.
            let expiries = &ledgers[item.index()].expiries;
            let expiry =
                &expiries[expiries.partition_point(|expiry| expiry.version < step.version)];
            let claim = |id: &WriteId| claims.get(&(*id, item)).copied().unwrap_or(0);
            let adds_up = expiry.reservations.iter().any(|id| claim(id) == -rose);
            verdict.check(Promise::ClaimsAddUp, adds_up, Some(step.near()), || {
                format!(
                    "an expiry ended a claim of {}, which none of its reservations had",
                    text(-rose)
                )
            });
            continue;
        }
        let mut told = step.document().map_or(0, |document| {
            let claim = document.claim(item);
            claim - claims.insert((document.id, item), claim).unwrap_or(0)
        });
        if let Some(source) = step.write.and_then(Write::source) {
            let left = claims.entry((source, item)).or_default();
            *left -= std::mem::take(&mut told);
            verdict.check(Promise::ClaimsAddUp, *left >= 0, Some(step.near()), || {
                format!("{} was overdrawn by {}", request_id(source), text(-*left))
            });
        }
        verdict.check(Promise::ClaimsAddUp, rose == told, Some(step.near()), || {
            format!(
                "claims rose by {}, but by {} in the reservations: {:?}",
                text(rose),
                text(told),
                step.write
            )
        });
    }
}

/// While a line waits, nothing that it could use is on sale, or goes to a new order.
pub fn waiting_lines_come_first(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    // On these, any waiting line can use any stock: it names no shelf, and no product restricts it.
    let is_plain = |item: Item| !item.has_particular_lines() && !item.has_product();
    for step in steps(writes, ledgers).filter(|step| is_plain(step.item)) {
        let (before, after, near) = (step.before, &step.entry.after, Some(step.near()));
        if before.waiting > 0 {
            verdict.check(Promise::WaitingFirst, step.newly_taken() == 0, near, || {
                format!("a new order took {} while others waited", text(step.newly_taken()))
            });
        }
        if after.waiting > 0 {
            verdict.check(Promise::WaitingFirst, after.available() == 0, near, || {
                format!("{} is on sale while lines wait", text(after.available()))
            });
        }
    }
}
