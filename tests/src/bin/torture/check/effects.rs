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
pub struct Step<'a> {
    pub item: Item,
    pub version: u64,
    pub before: &'a State,
    pub entry: &'a Entry,
    /// Absent for an expiry, which no request describes.
    pub write: Option<&'a Write>,
}

/// Item by item, and in the order of their versions.
pub fn steps<'a>(writes: &'a [Write], ledgers: &'a [Ledger]) -> impl Iterator<Item = Step<'a>> {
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
    }

    // A request applies wholly: every item that it was to change has a change.
    for (id, write) in writes.iter().enumerate() {
        let Answer::Granted { changes, .. } = &write.answer else { continue };
        let whole = write.terms.iter().all(|(item, term)| {
            let may_leave_it = match term {
                Term::Needs(..)
                | Term::ExpectsVersion(_)
                | Term::Sourced { .. }
                | Term::OneWarehouse
                | Term::DrawsOn(_)
                | Term::ClosesInbound(_) => true,
                // An inbound that is replaced may be to bring what it was before.
                Term::Expects(inbound, _) => *inbound != id,
                _ => false,
            };
            may_leave_it || changes.iter().any(|change| change.item == *item)
        });
        verdict.check(Promise::DoesWhatWasAsked, whole, None, || {
            format!("{} was applied in part: {write:?}", request_id(id))
        });
    }
}

impl Step<'_> {
    pub fn rise(&self, of: impl Fn(&State) -> Quantity) -> Quantity {
        of(&self.entry.after) - of(self.before)
    }

    pub fn near(&self) -> (Item, u64) {
        (self.item, self.version)
    }

    pub fn document(&self) -> Option<&Document> {
        self.write?.document()
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.write.iter().flat_map(|write| write.terms_on(self.item))
    }

    pub fn keeps_reserved(&self) -> bool {
        self.terms().any(|term| matches!(term, Term::KeepsReserved))
    }

    /// What a new reservation took of the item's free stock.
    pub fn newly_taken(&self) -> Quantity {
        let is_new =
            self.entry.kind == ChangeKind::Reserve && self.write.and_then(Write::source).is_none();
        let document = self.document().filter(|_| is_new);
        document.map_or(0, |document| document.total(self.item, |line| line.reserved))
    }

    /// The first thing that differs from the request's terms.
    fn fault(&self) -> Option<&'static str> {
        use ChangeKind::{Commit, ReceiveTransfer, Reserve};
        let (before, after, kind) = (self.before, &self.entry.after, self.entry.kind);
        let (mut on_hand, mut shelves, mut in_transit) = (0, [0; SHELVES], 0);
        let (mut reserves, mut locks, mut safety_stock) = (None, None, before.safety_stock);
        let (mut writes_off, mut as_expected) = (false, true);
        let (mut backorders, mut backorder_limit) = (None, before.backorder_limit);
        for term in self.terms() {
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
                Term::Backorders(quantity) => *backorders.get_or_insert(0) += quantity,
                Term::BackorderLimit(quantity) => backorder_limit = quantity,
                Term::Needs(..)
                | Term::Sourced { .. }
                | Term::OneWarehouse
                | Term::DrawsOn(_)
                | Term::KeepsReserved
                | Term::Expects(..)
                | Term::Delivers(..)
                | Term::ClosesInbound(_) => {}
            }
        }

        let rose = self.rise(|state| state.total.on_hand);
        let shelves_rose = std::array::from_fn(|n| self.rise(|state| state.shelves[n].on_hand));
        let locked = self.rise(|state| state.total.locked);
        let (told, claim) = self.document().map_or((0, 0), |document| {
            (document.total(self.item, |line| line.reserved), document.claim(self.item))
        });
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
        // A product's write changes stock only by filling the lines that it stood in the way of.
        // A commit or pick shows as a confirmation in the order's other warehouses.
        let is_its_kind = |write: &Write| {
            write.kind == kind
                || matches!(
                    (write.kind, kind),
                    (ChangeKind::Unspecified, ChangeKind::Fill)
                        | (Commit | ChangeKind::Move, ChangeKind::Confirm)
                )
        };
        // The change may also fill lines that were waiting.
        let filled = self.rise(|state| state.total.reserved) - self.newly_taken();
        let reserved_is_right = kind != Reserve
            || reserves.is_none_or(|asked| asked == told)
                && backorders.is_none_or(|asked| asked == claim)
                && (!is_exact || (0..=before.waiting).contains(&filled));
        [
            ("the kind of change", self.write.is_none_or(is_its_kind)),
            ("the state that it was granted on", as_expected),
            ("on_hand", on_hand_is_right),
            ("reserved", reserved_is_right),
            ("locked", !is_exact || locks.is_none_or(is_locked)),
            ("in_transit", kind == ReceiveTransfer || self.rise(|s| s.in_transit) == in_transit),
            ("safety_stock", after.safety_stock == safety_stock),
            ("backorder_limit", after.backorder_limit == backorder_limit),
        ]
        .into_iter()
        .find_map(|(what, is_right)| (!is_right).then_some(what))
    }
}

/// What the ledger has taken out of one item for one document, and put back.
#[derive(Default)]
struct Account {
    gone: Quantity,
    returned: Quantity,
    /// The part of `returned` that stayed the order's, and so no longer counts as committed.
    kept: Quantity,
}

/// What each reservation says that it has shipped and had back, and each transfer that it has ended,
/// is what the ledger moved for it so far.
pub fn documents_agree(writes: &[Write], ledgers: &[Ledger], verdict: &mut Verdict) {
    let mut accounts = HashMap::<(WriteId, Item), Account>::new();
    for step in steps(writes, ledgers) {
        let Some(document) = step.document() else { continue };
        let (gone, returned) = match step.entry.kind {
            ChangeKind::Commit => (-step.rise(|state| state.total.on_hand), 0),
            ChangeKind::ReceiveTransfer => (-step.rise(|state| state.in_transit), 0),
            ChangeKind::ReverseCommit => (0, step.rise(|state| state.total.on_hand)),
            _ => continue,
        };
        let account = accounts.entry((document.id, step.item)).or_default();
        account.gone += gone;
        account.returned += returned;
        account.kept += if step.keeps_reserved() { returned } else { 0 };
        let booked = [account.gone - account.kept, account.returned];
        let told = [
            document.total(step.item, |line| line.settled),
            document.total(step.item, |line| line.returned),
        ];
        let agrees = told == booked && account.returned <= account.gone;
        verdict.check(Promise::DoesWhatWasAsked, agrees, Some(step.near()), || {
            let (id, told, booked) = (request_id(document.id), told.map(text), booked.map(text));
            format!("{id} says that {told:?} has gone and come back; the ledger has {booked:?}")
        });
    }
}
