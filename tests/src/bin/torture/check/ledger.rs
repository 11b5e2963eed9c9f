//! Replays an item's ledger from its movements, and keeps the state after each change.

use std::collections::HashMap;

use stockade_api::v1::{self, ChangeKind};

use crate::{
    history::{Answer, ChangeRef, SECOND, Supply, Time, Write, WriteId, digest, time_of, write_id},
    items::{DOCK, Item, LOT, ONE, Quantity, SHELVES, Shelf, batch_expiry, parse},
    verdict::{Promise, Verdict},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub on_hand: Quantity,
    pub reserved: Quantity,
    pub locked: Quantity,
}

impl Counts {
    fn free(self) -> Quantity {
        self.on_hand - self.reserved - self.locked
    }

    fn plus(self, other: Self) -> Self {
        Self {
            on_hand: self.on_hand + other.on_hand,
            reserved: self.reserved + other.reserved,
            locked: self.locked + other.locked,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    pub total: Counts,
    pub shelves: [Counts; SHELVES],
    pub in_transit: Quantity,
    pub safety_stock: Quantity,
    pub incoming: Quantity,
    pub waiting: Quantity,
    pub backorder_limit: Quantity,
    /// Free stock that is kept from sale because waiting lines are about to get it.
    pub kept_for_waiting: Quantity,
}

impl State {
    pub fn available(&self) -> Quantity {
        (self.total.free() - self.safety_stock).max(0) - self.kept_for_waiting
    }

    pub fn promisable(&self) -> Quantity {
        let supply = self.available() + self.incoming + self.in_transit + self.backorder_limit;
        (supply - self.waiting).max(0)
    }

    /// What reservations hold or wait for.
    pub fn claimed(&self) -> Quantity {
        self.total.reserved + self.waiting
    }

    /// In the order in which readers digest them.
    pub fn totals(&self) -> [Quantity; 11] {
        let Counts { on_hand, reserved, locked } = self.total;
        let buffered = self.total.free() - self.available();
        let Self { in_transit, safety_stock, incoming, waiting, backorder_limit, .. } = *self;
        [
            on_hand,
            self.available(),
            reserved,
            locked,
            buffered,
            self.promisable(),
            in_transit,
            safety_stock,
            incoming,
            waiting,
            backorder_limit,
        ]
    }

    /// Some stock that is not locked has an expiry, so the next request may find less than this.
    pub fn may_spoil(&self) -> bool {
        let unlocked = |counts: &Counts| counts.on_hand - counts.locked;
        unlocked(&self.total) > self.shelves.iter().map(unlocked).sum()
    }

    pub fn has_fraction(&self) -> bool {
        self.shelves.iter().any(|counts| counts.free() % ONE != 0)
    }

    pub fn supply(&self, supply: Supply, place: Option<Shelf>) -> Quantity {
        let counts = place.map_or(self.total, |place| self.shelves[place.index()]);
        match supply {
            Supply::Available => counts.free().min(self.available()),
            Supply::Promisable => self.promisable(),
            Supply::Assured => self.available().min(self.promisable()),
            Supply::Free => counts.free(),
            Supply::Unlocked => counts.on_hand - counts.locked,
            Supply::OnHand => counts.on_hand,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub event: u64,
    /// Absent if the service made the change of its own accord.
    pub write: Option<WriteId>,
    pub kind: ChangeKind,
    pub time: Time,
    pub after: State,
}

/// A change that ended a reservation at its deadline, and the reservations that it touched.
pub struct Expiry {
    pub version: u64,
    pub reservations: Vec<WriteId>,
}

pub struct Ledger {
    pub item: Item,
    /// By version. The first stands for the item before it existed.
    pub entries: Vec<Entry>,
    pub expiries: Vec<Expiry>,
    positions: HashMap<(String, String), Counts>,
    /// At least this many recalls of the lot are in force.
    recalls: u32,
}

impl Ledger {
    pub fn new(item: Item) -> Self {
        Self {
            item,
            entries: vec![Entry::default()],
            expiries: Vec::new(),
            positions: HashMap::new(),
            recalls: 0,
        }
    }

    pub fn version(&self) -> u64 {
        self.entries.len() as u64 - 1
    }

    pub fn at(&self, version: u64) -> Option<&Entry> {
        self.entries.get(usize::try_from(version).ok()?)
    }

    pub fn last(&self) -> &Entry {
        &self.entries[self.entries.len() - 1]
    }

    /// Each entry but the first, with its version.
    pub fn changes(&self) -> impl Iterator<Item = (u64, &Entry)> {
        (0..).zip(&self.entries).skip(1)
    }

    /// The entry that `change` names, if it is the same event.
    pub fn find(&self, change: ChangeRef) -> Option<&Entry> {
        self.at(change.version).filter(|entry| entry.event == change.event)
    }

    pub fn append(&mut self, mut change: v1::Change, verdict: &mut Verdict) {
        let (version, kind, time) =
            (self.version() + 1, change.kind(), time_of(change.create_time));
        let near = Some((self.item, version));
        verdict.check(Promise::LedgerAddsUp, change.version == version, near, || {
            format!("version {} stands where version {version} should", change.version)
        });

        for v1::Movement { location_id, batch_no, before, after } in
            std::mem::take(&mut change.movements)
        {
            let (before, after) = (counts(before), counts(after));
            let place = (location_id, batch_no);
            let known = self.positions.remove(&place).unwrap_or_default();
            let follows = before == (known, known.free()) && after.1 == after.0.free();
            verdict.check(Promise::LedgerAddsUp, follows, near, || {
                format!("{place:?} had {known:?}, but is said to go from {before:?} to {after:?}")
            });
            let after = after.0;
            let covered = after.free() >= 0 && after.reserved >= 0 && after.locked >= 0;
            verdict
                .check(Promise::NoOversell, covered, near, || format!("{place:?} has {after:?}"));
            let brings_claims = matches!(kind, ChangeKind::Move | ChangeKind::ReverseCommit);
            let is_kept = after.free() == 0 && (after.reserved <= known.reserved || brings_claims);
            if place.0 == DOCK {
                verdict.check(Promise::NotForSale, is_kept, near, || {
                    format!("{place:?} went from {known:?} to {after:?}")
                });
            }
            // Off the dock, the clients lock a batch that expires only by reporting a short pick of it.
            if let Some(expiry) = batch_expiry(&place.1).map(|second| second * SECOND)
                && after.locked > known.locked
                && kind != ChangeKind::ShortPick
                && place.0 != DOCK
            {
                verdict.check(Promise::NoEarlyExpiry, expiry <= time, near, || {
                    format!("{place:?} was locked {} µs before it expired", expiry - time)
                });
            }
            if after != Counts::default() {
                self.positions.insert(place, after);
            }
        }

        match kind {
            ChangeKind::RecallBatch => self.recalls += 1,
            ChangeKind::LiftRecall => self.recalls = self.recalls.saturating_sub(1),
            _ => {}
        }
        if self.recalls > 0 {
            let leak = self
                .positions
                .iter()
                .find(|((_, batch), counts)| batch == LOT && counts.locked < counts.on_hand);
            verdict.check(Promise::NotForSale, leak.is_none(), near, || {
                format!("{leak:?} is recalled")
            });
        }
        if kind == ChangeKind::Expire {
            let reservations =
                change.reservation_ids.iter().filter_map(|id| write_id(id)).collect();
            self.expiries.push(Expiry { version, reservations });
        }

        let after = self.state_after(&change, verdict);
        let (event, write) = (digest(&change.event_id), write_id(&change.request_id));
        self.entries.push(Entry { event, write, kind, time, after });
    }

    /// Sums the positions, and holds the change's own totals to that.
    fn state_after(&self, change: &v1::Change, verdict: &mut Verdict) -> State {
        let mut after = State {
            in_transit: parse(&change.in_transit),
            safety_stock: parse(&change.safety_stock),
            incoming: parse(&change.incoming),
            waiting: parse(&change.waiting),
            backorder_limit: parse(&change.backorder_limit),
            ..State::default()
        };
        for ((location, batch), &counts) in &self.positions {
            after.total = after.total.plus(counts);
            if let Some(shelf) = Shelf::named(location, batch) {
                after.shelves[shelf.index()] = counts;
            }
        }
        let v1::Change { on_hand, available, reserved, locked, buffered, promisable, .. } = change;
        after.kept_for_waiting = (after.available() - parse(available)).min(after.waiting).max(0);
        let stated = [on_hand, available, reserved, locked, buffered, promisable].map(|q| parse(q));
        let adds_up = after.totals().starts_with(&stated)
            && after.in_transit.min(after.incoming).min(after.waiting) >= 0;
        let near = Some((self.item, self.version() + 1));
        verdict.check(Promise::LedgerAddsUp, adds_up, near, || {
            format!("the totals are {stated:?}, but the positions add up to {:?}", after.totals())
        });
        after
    }
}

/// A position's counts, and what is said to be available there.
fn counts(stated: Option<v1::PositionQuantities>) -> (Counts, Quantity) {
    stated.map_or_else(Default::default, |stated| {
        let [on_hand, reserved, locked, available] =
            [stated.on_hand, stated.reserved, stated.locked, stated.available].map(|q| parse(&q));
        (Counts { on_hand, reserved, locked }, available)
    })
}

/// Products have no ledger to list, so theirs is their answers in version order. Where a version is
/// missing or given twice, an answer then fails to match its entry.
pub fn add_products(writes: &[Write], ledgers: &mut [Ledger]) {
    let mut changes = Vec::new();
    for (id, write) in writes.iter().enumerate() {
        if let Answer::Granted { changes: made, .. } = &write.answer {
            changes.extend(made.iter().filter(|c| c.item.is_product()).map(|change| (change, id)));
        }
    }
    changes.sort_by_key(|(change, _)| change.version);
    for (change, id) in changes {
        let entry = Entry { event: change.event, write: Some(id), ..Entry::default() };
        ledgers[change.item.index()].entries.push(entry);
    }
}
