//! Which stock a line gets: the earliest expiry, then the oldest receipt, then the first location.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{Item, Line, Place, Position, Quantity, Time};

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
                (p.expire_time.unwrap_or(Time(i64::MAX)), p.receive_time, index, offer(p))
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

impl Line {
    /// The free stock, up to `wanted`, that this line would get.
    pub(crate) fn find_stock(
        &self,
        item: &Item,
        wanted: Quantity,
        now: Time,
    ) -> Vec<(Place, Quantity)> {
        item.choose(wanted, |position| {
            if self.constraints.accepts(position, now) {
                position.counts.free()
            } else {
                Quantity::ZERO
            }
        })
    }

    pub(crate) fn hold_all(&mut self, item: &mut Item, chosen: &[(Place, Quantity)]) {
        for (place, quantity) in chosen {
            self.hold(item, place, *quantity);
        }
    }
}
