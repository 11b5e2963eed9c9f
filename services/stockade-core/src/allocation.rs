//! Which stock a line gets: the earliest expiry, then pick zones before reserve zones, then the oldest
//! receipt, then the first location.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{Constraints, Item, Line, Place, Position, Quantity, Time};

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
}

pub fn total(chosen: &[(Place, Quantity)]) -> Quantity {
    chosen.iter().map(|(_, quantity)| *quantity).sum()
}

/// What the allocation of one item depends on, beside the line.
#[derive(Clone, Copy)]
pub struct Allocator {
    pub now: Time,
    pub whole_units: bool,
}

impl Allocator {
    /// The stock for sale, up to `wanted`, that a line with these constraints would get from the
    /// positions that are `eligible`.
    pub fn find(
        self,
        item: &Item,
        constraints: &Constraints,
        wanted: Quantity,
        eligible: impl Fn(&Place) -> bool,
    ) -> Vec<(Place, Quantity)> {
        item.choose(wanted.in_units(self.whole_units), |position| {
            if eligible(&position.place) && constraints.accepts(position, self.now) {
                position.for_sale().in_units(self.whole_units)
            } else {
                Quantity::ZERO
            }
        })
    }
}

impl Line {
    pub(crate) fn hold_all(&mut self, item: &mut Item, chosen: &[(Place, Quantity)]) {
        for (place, quantity) in chosen {
            self.hold(item, place, false, *quantity);
        }
    }
}
