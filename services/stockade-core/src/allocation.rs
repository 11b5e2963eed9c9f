//! Which stock a line gets: the earliest expiry, then pick zones before reserve zones, then the oldest
//! receipt, then the first location.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    Constraints, Counts, Item, Key, Line, Place, Position, Quantity, Reservation, Time, ZoneUse,
    tally::quantity_at,
};

impl Item {
    /// Takes up to `wanted` from the positions in the order of allocation. `offer` says how much
    /// each may give.
    pub(crate) fn choose(
        &self,
        mut wanted: Quantity,
        offer: impl Fn(&Position) -> Quantity,
    ) -> Vec<(Place, Quantity)> {
        // Positions are in the order of their places, so the index breaks ties. A heap keeps the
        // usual case, where the first position is enough, linear.
        let mut offers: BinaryHeap<_> = (self.positions.iter().enumerate())
            .map(|(index, p)| {
                let expiry = p.expire_time.unwrap_or(Time(i64::MAX));
                (expiry, p.zone_use, p.receive_time, index, offer(p))
            })
            .filter(|(.., offered)| offered.is_positive())
            .map(Reverse)
            .collect();
        let mut chosen = Vec::new();
        while wanted.is_positive()
            && let Some(Reverse((.., index, offered))) = offers.pop()
        {
            chosen.push((self.positions[index].place.clone(), offered.supply(&mut wanted)));
        }
        chosen
    }

    /// An item whose stock for sale is just what `holder` has here and has not picked. Drawing on a
    /// reservation is allocating from that.
    pub(crate) fn held_by(&self, key: &Key, holder: &Reservation) -> Self {
        let mut allotted = Self::default();
        for held in
            holder.lines_on(key).flat_map(|line| &line.allocations).filter(|held| !held.picked)
        {
            let Some(there) = self.position(&held.place) else { continue };
            let position = allotted.at(&held.place);
            let on_hand = (position.counts.on_hand + held.quantity).min(there.counts.reserved);
            *position = Position {
                counts: Counts { on_hand, ..Counts::default() },
                zone_use: there.zone_use.min(ZoneUse::Reserve),
                to_put_back: Quantity::ZERO,
                ..there.clone()
            };
        }
        allotted
    }
}

/// What the allocation of one item depends on, beside the line.
#[derive(Clone, Copy)]
pub struct Allocator {
    pub now: Time,
    pub whole_units: bool,
}

impl Allocator {
    /// The stock for sale, up to `wanted`, that a line with these constraints would get from the
    /// positions that are `eligible`. It leaves what the item owes to waiting lines.
    pub fn find(
        self,
        item: &Item,
        constraints: &Constraints,
        wanted: Quantity,
        eligible: impl Fn(&Place) -> bool,
    ) -> Vec<(Place, Quantity)> {
        item.choose(wanted.in_units(self.whole_units), |position| {
            if eligible(&position.place) {
                self.offer(position, constraints, &item.owed)
            } else {
                Quantity::ZERO
            }
        })
    }

    /// The same from every position, leaving the tally `taken` instead.
    pub fn find_beside(
        self,
        item: &Item,
        constraints: &Constraints,
        wanted: Quantity,
        taken: &[(Place, Quantity)],
    ) -> Vec<(Place, Quantity)> {
        item.choose(wanted.in_units(self.whole_units), |at| self.offer(at, constraints, taken))
    }

    /// How much [`Allocator::find_beside`] would find.
    pub fn measure(
        self,
        item: &Item,
        constraints: &Constraints,
        wanted: Quantity,
        taken: &[(Place, Quantity)],
    ) -> Quantity {
        let offers = item.positions.iter().map(|at| self.offer(at, constraints, taken));
        offers.sum::<Quantity>().min(wanted.in_units(self.whole_units)).max(Quantity::ZERO)
    }

    fn offer(
        self,
        position: &Position,
        constraints: &Constraints,
        taken: &[(Place, Quantity)],
    ) -> Quantity {
        if !constraints.accepts(position, self.now) {
            return Quantity::ZERO;
        }
        let left = position.for_sale() - quantity_at(taken, &position.place);
        left.max(Quantity::ZERO).in_units(self.whole_units)
    }
}

impl Line {
    pub(crate) fn hold_all(&mut self, item: &mut Item, chosen: &[(Place, Quantity)]) {
        for (place, quantity) in chosen {
            self.hold(item, place, false, *quantity);
        }
    }
}
