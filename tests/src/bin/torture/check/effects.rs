//! Whether each change moved the quantities that its request asked for, and no others.

use std::collections::HashMap;

use stockade_api::v1::ChangeKind;

use super::{
    Ledger,
    ledger::{Entry, State},
};
use crate::{
    history::{Answer, Document, Term, Write, WriteId, request_id},
    items::{Item, Quantity, SHELVES, Shelf, text},
    verdict::{Promise, Verdict},
};

/// One change, the state before it, and the request that it carried out.
struct Step<'a> {
    item: Item,
    version: u64,
    before: &'a State,
    entry: &'a Entry,
    /// Absent for an expiry, which no request describes.
    write: Option<&'a Write>,
}

fn steps<'a>(writes: &'a [Write], ledgers: &'a [Ledger]) -> impl Iterator<Item = Step<'a>> {
    ledgers.iter().filter(|ledger| !ledger.item.is_product()).flat_map(move |ledger| {
        ledger.changes().zip(&ledger.entries).map(move |((version, entry), before)| {
            let write = entry.write.and_then(|id| writes.get(id));
            let write = write.filter(|_| entry.kind != ChangeKind::Expire);
            Step { item: ledger.item, version, before: &before.after, entry, write }
        })
    })
}

pub fn as_asked(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    for step in steps(writes, ledgers) {
        let near = Some((step.item, step.version));
        let fault = step.fault();
        verdict.check(Promise::DoesWhatWasAsked, fault.is_none(), near, || {
            let terms = step.write.map(|write| &write.terms);
            format!("{} is not what was asked for: {terms:?}", fault.unwrap_or_default())
        });
        let (taken, available) = (step.rise(|state| state.total.reserved), step.before.available());
        let may_take = matches!(step.entry.kind, ChangeKind::Reserve | ChangeKind::Amend);
        verdict.check(
            Promise::NoOversell,
            taken <= if may_take { available } else { 0 },
            near,
            || format!("reserved rose by {} when {} was available", text(taken), text(available)),
        );
    }

    // A request applies wholly: every item that it was to change has a change.
    for (id, write) in writes.iter().enumerate() {
        let Answer::Granted { changes, .. } = &write.answer else { continue };
        let whole = write.terms.iter().all(|(item, term)| {
            matches!(term, Term::Needs(..) | Term::ExpectsVersion(_))
                || changes.iter().any(|change| change.item == *item)
        });
        verdict.check(Promise::DoesWhatWasAsked, whole, None, || {
            format!("{} was applied in part: {write:?}", request_id(id))
        });
    }
}

impl Step<'_> {
    fn rise(&self, of: impl Fn(&State) -> Quantity) -> Quantity {
        of(&self.entry.after) - of(self.before)
    }

    fn document(&self) -> Option<&Document> {
        match &self.write?.answer {
            Answer::Granted { document, .. } => document.as_ref(),
            _ => None,
        }
    }

    /// The first thing that differs from the request's terms.
    fn fault(&self) -> Option<&'static str> {
        use ChangeKind::{Commit, ReceiveTransfer, Reserve};
        let (before, after, kind) = (self.before, &self.entry.after, self.entry.kind);
        let (mut on_hand, mut shelves, mut in_transit) = (0, [0; SHELVES], 0);
        let (mut reserves, mut locks, mut safety_stock) = (None, None, before.safety_stock);
        let (mut writes_off, mut as_expected) = (false, true);
        for term in self.write.iter().flat_map(|write| write.terms_on(self.item)) {
            match term {
                Term::Adds(place, quantity) => {
                    on_hand += quantity;
                    if let Some(place) = place {
                        shelves[place.index()] += quantity;
                    }
                }
                Term::Counts { shelf: place, expected, counted } => {
                    let booked = before.shelves[place.index()].on_hand;
                    as_expected &= expected.is_none_or(|expected| expected == booked);
                    (on_hand, shelves[place.index()]) = (counted - booked, counted - booked);
                }
                Term::MovesAll(from) => {
                    let all = before.shelves[from.index()].on_hand;
                    (shelves[from.index()], shelves[from.next().index()]) = (-all, all);
                }
                Term::InTransit(quantity) => in_transit += quantity,
                Term::Reserves(quantity) => *reserves.get_or_insert(0) += quantity,
                Term::Locks(place, quantity) => locks = Some((place, quantity)),
                Term::WritesOffLocked => writes_off = true,
                Term::SafetyStock(quantity) => safety_stock = quantity,
                Term::ExpectsVersion(version) => as_expected &= version + 1 == self.version,
                Term::Needs(..) => {}
            }
        }

        let rose = self.rise(|state| state.total.on_hand);
        let shelves_rose = std::array::from_fn(|n| self.rise(|state| state.shelves[n].on_hand));
        let locked = self.rise(|state| state.total.locked);
        let lines = self.document().iter().flat_map(|document| &document.lines).collect::<Vec<_>>();
        let told: Quantity =
            lines.iter().filter(|line| line.item == self.item).map(|l| l.reserved).sum();
        // A batch that has just expired is locked, and its holders moved, in the same change.
        let is_exact = !before.may_spoil();
        // What a commit ships and a transfer writes off is held against their documents.
        let on_hand_is_right = match kind {
            Commit => rose <= 0,
            _ if writes_off => rose <= 0 && (!is_exact || rose == locked),
            _ => (rose, shelves_rose) == (on_hand, shelves),
        };
        // What was not for sale showed as locked already.
        let is_locked = |(place, asked): (Shelf, Quantity)| {
            (asked - before.shelves[place.index()].locked..=asked).contains(&locked)
        };
        let reserved_is_right = kind != Reserve
            || reserves.is_none_or(|asked| asked == told)
                && (!is_exact || self.rise(|state| state.total.reserved) == told);
        [
            ("the kind of change", self.write.is_none_or(|write| write.kind == kind)),
            ("the state that it was granted on", as_expected),
            ("on_hand", on_hand_is_right),
            ("reserved", reserved_is_right),
            ("locked", !is_exact || locks.is_none_or(is_locked)),
            ("in_transit", kind == ReceiveTransfer || self.rise(|s| s.in_transit) == in_transit),
            ("safety_stock", after.safety_stock == safety_stock),
        ]
        .into_iter()
        .find_map(|(what, is_right)| (!is_right).then_some(what))
    }
}

/// What each reservation says that it has shipped, and each transfer that it has ended, is what the
/// ledger took out for it so far.
pub fn documents_agree(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    let mut taken = HashMap::<(WriteId, Item), Quantity>::new();
    for step in steps(writes, ledgers) {
        let Some(document) = step.document() else { continue };
        let gone = match step.entry.kind {
            ChangeKind::Commit => -step.rise(|state| state.total.on_hand),
            ChangeKind::ReceiveTransfer => -step.rise(|state| state.in_transit),
            _ => continue,
        };
        let taken = taken.entry((document.id, step.item)).or_default();
        *taken += gone;
        let lines = document.lines.iter().filter(|line| line.item == step.item);
        let told: Quantity = lines.map(|line| line.settled).sum();
        verdict.check(
            Promise::DoesWhatWasAsked,
            told == *taken,
            Some((step.item, step.version)),
            || {
                let (id, told, taken) = (request_id(document.id), text(told), text(*taken));
                format!("{id} says that {told} has gone, but the ledger has taken {taken} for it")
            },
        );
    }
}
