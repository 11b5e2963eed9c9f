//! A lock: stock of one item that is withheld from sale under an id of its own.

use serde::{Deserialize, Serialize};

use crate::{
    Item, LockId, Place, Position, Quantity, Scope, Text, Time, is_default,
    tally::{add_at, quantity_at, total},
};

/// What placed a lock, which decides what it captures and what lifts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LockKind {
    /// Holds what it was given, and ends when that is gone.
    #[default]
    Quantity,
    /// Stands until it is lifted, and captures what enters its scope.
    Standing,
    /// Holds what the books show at a position that was found empty, until it is counted.
    ShortPick,
    /// Holds a batch that has expired.
    Expiry,
    /// Stands in each of the owner's warehouses, until the recall is lifted.
    Recall,
}

/// What one lock holds of one item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub lock_id: LockId,
    pub kind: LockKind,
    pub reason: Text,
    pub scope: Scope,
    /// In the order of their places.
    pub holdings: Vec<(Place, Quantity)>,
    pub create_time: Time,
    /// A standing lock that leaves reservations their stock, and takes it once they let go.
    #[serde(default, skip_serializing_if = "is_default")]
    pub free_only: bool,
}

impl Lock {
    /// Whether it lasts until it is lifted, and captures what enters its scope.
    pub fn stands(&self) -> bool {
        matches!(self.kind, LockKind::Standing | LockKind::Recall)
    }

    pub fn quantity(&self) -> Quantity {
        total(&self.holdings)
    }

    pub(crate) fn held_at(&self, place: &Place) -> Quantity {
        quantity_at(&self.holdings, place)
    }
}

impl Item {
    /// A recall may come to a warehouse that uses its id already, and then the id means the other lock.
    pub(crate) fn lock_index(&self, id: &LockId) -> Option<usize> {
        let named = self.locks.iter().enumerate().filter(|(_, lock)| lock.lock_id == *id);
        named.min_by_key(|(_, lock)| lock.kind == LockKind::Recall).map(|(index, _)| index)
    }

    pub(crate) fn add_lock(&mut self, lock: Lock) -> usize {
        self.locks.push(lock);
        self.locks.len() - 1
    }

    /// Changes what the lock at `index` holds at `place` by a signed quantity.
    pub(crate) fn lock_more(&mut self, index: usize, place: &Place, quantity: Quantity) {
        if quantity.is_zero() {
            return;
        }
        self.at(place).counts.locked += quantity;
        add_at(&mut self.locks[index].holdings, place, quantity);
    }

    /// Gives the lock at `index` up to `wanted` more of the stock in its scope, and says how much. It
    /// disturbs as little as it can: free stock goes first, and picked goods last.
    pub(crate) fn fill_lock(
        &mut self,
        index: usize,
        wanted: Quantity,
        free_only: bool,
    ) -> Quantity {
        let offers: [fn(&Position) -> Quantity; 3] = [
            |position| position.counts.free(),
            |position| position.counts.unlocked() - position.picked,
            |position| position.counts.unlocked(),
        ];
        let (scope, mut locked) = (self.locks[index].scope.clone(), Quantity::ZERO);
        for offer in &offers[..if free_only { 1 } else { offers.len() }] {
            let mut chosen = self.choose(wanted - locked, |position| {
                if scope.matches(&position.place) { offer(position) } else { Quantity::ZERO }
            });
            chosen.sort_unstable();
            locked += total(&chosen);
            for (place, quantity) in chosen {
                self.lock_more(index, &place, quantity);
            }
        }
        locked
    }

    /// Takes goods from the lock at `index`. Another standing lock that covers them gets them.
    pub(crate) fn unlock(&mut self, index: usize, place: &Place, quantity: Quantity) {
        let (id, kind) = (self.locks[index].lock_id.clone(), self.locks[index].kind);
        self.lock_more(index, place, -quantity);
        self.capture(place, quantity, |other| other.lock_id != id || other.kind != kind);
    }

    /// Ends the lock at `index`.
    pub(crate) fn lift(&mut self, index: usize) {
        for (place, quantity) in self.locks[index].holdings.clone().iter().rev() {
            self.unlock(index, place, *quantity);
        }
        self.locks.remove(index);
    }

    /// Gives stock that has turned up at `place` to the oldest standing lock that covers it and
    /// that `applies`.
    pub(crate) fn capture(
        &mut self,
        place: &Place,
        quantity: Quantity,
        applies: impl Fn(&Lock) -> bool,
    ) {
        let covers = |lock: &Lock| lock.stands() && !lock.free_only && lock.scope.matches(place);
        if let Some(index) = self.locks.iter().position(|lock| covers(lock) && applies(lock)) {
            self.lock_more(index, place, quantity);
        }
    }
}
