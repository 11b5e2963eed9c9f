//! Rebuilds one item from its ledger and its holders, and compares that with the item.

use std::collections::BTreeMap;

use stockade_core::{
    ChangeDetail, Counts, EventId, Item, Key, Place, Position, Quantity, Queue, Reservation, Totals,
};

/// One item's books, as rebuilt from the evidence.
#[derive(Default)]
pub struct Books {
    last_event: EventId,
    positions: BTreeMap<Place, Counts>,
    sums: Counts,
    last_totals: Totals,
    held: BTreeMap<Place, Quantity>,
    picked: BTreeMap<Place, Quantity>,
    waiting: BTreeMap<Queue, Quantity>,
    /// Only the first fault is kept: the others usually follow from it.
    fault: Option<String>,
}

impl Books {
    pub fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds && self.fault.is_none() {
            self.fault = Some(fault());
        }
    }

    pub fn replay(&mut self, event: EventId, change: &ChangeDetail) {
        let (version, expected) = (event.version(), self.last_event.version() + 1);
        self.require(version == expected, || {
            format!("the ledger has version {version} where {expected} should be")
        });
        for movement in &change.movements {
            let before = self.positions.remove(&movement.place).unwrap_or_default();
            self.require(before == movement.before, || {
                format!(
                    "version {version} does not start where the one before ended, at {}",
                    movement.place
                )
            });
            let after = movement.after;
            self.require(after.free() >= Quantity::ZERO, || {
                format!("version {version} claims more than is on hand at {}", movement.place)
            });
            let undone = Counts {
                on_hand: -before.on_hand,
                reserved: -before.reserved,
                locked: -before.locked,
            };
            self.sums = [self.sums, undone, after].into_iter().sum();
            if after != Counts::default() {
                self.positions.insert(movement.place.clone(), after);
            }
        }
        self.require(self.sums == change.totals.counts, || {
            format!("the totals of version {version} are not the sums of its positions")
        });
        (self.last_event, self.last_totals) = (event, change.totals);
    }

    pub fn add_holder(&mut self, key: &Key, reservation: &Reservation) {
        self.require(reservation.is_active(), || {
            "a closed reservation is listed as a holder".into()
        });
        for line in reservation.lines_on(key) {
            self.require(line.waiting() <= line.short, || {
                "a line waits for more than it is short".into()
            });
            line.queues()
                .for_each(|(queue, waiting)| *self.waiting.entry(queue).or_default() += waiting);
        }
        for allocation in reservation.lines_on(key).flat_map(|line| &line.allocations) {
            *self.held.entry(allocation.place.clone()).or_default() += allocation.quantity;
            if allocation.picked {
                *self.picked.entry(allocation.place.clone()).or_default() += allocation.quantity;
                self.require(reservation.expire_time.is_none(), || {
                    "picked goods have a deadline".into()
                });
            }
        }
    }

    pub fn close(mut self, item: &Item) -> Option<String> {
        let (version, last) = (item.version(), self.last_event.version());
        self.require(self.last_event == item.last_event_id, || format!("the item is at version {version}, and its ledger ends with another change, of version {last}"));
        let stored: BTreeMap<_, _> = item
            .stocked_positions()
            .map(|position| (position.place.clone(), position.shown()))
            .collect();
        // The upgrade from format 1 made lines wait without a change, and the holders vouch for those.
        let totals = Totals {
            waiting: self.last_totals.waiting,
            owed: self.last_totals.owed,
            ..item.totals()
        };
        self.require(stored == self.positions && totals == self.last_totals, || {
            "the ledger does not replay to the stock".into()
        });

        let mut locked = BTreeMap::<_, Quantity>::new();
        for (place, quantity) in item.locks.iter().flat_map(|lock| &lock.holdings) {
            *locked.entry(place.clone()).or_default() += *quantity;
        }
        let booked = |part: fn(&Position) -> Quantity| -> BTreeMap<_, _> {
            let parts =
                item.positions.iter().map(|position| (position.place.clone(), part(position)));
            parts.filter(|(_, quantity)| !quantity.is_zero()).collect()
        };
        let mut claimed = booked(|position| position.counts.reserved);
        for (place, quantity) in &item.displaced {
            *claimed.entry(place.clone()).or_default() += *quantity;
        }
        self.require(self.held == claimed, || {
            "reserved is not what the open reservations hold".into()
        });
        self.require(
            self.waiting.iter().eq(item.queues.iter().map(|(queue, waiting)| (queue, waiting))),
            || "waiting is not what the open reservations wait for".into(),
        );
        self.require(self.picked == booked(|position| position.picked), || {
            "picked is not what the open reservations have picked".into()
        });
        self.require(locked == booked(|position| position.counts.locked), || {
            "locked is not what the locks hold".into()
        });
        self.fault
    }
}
