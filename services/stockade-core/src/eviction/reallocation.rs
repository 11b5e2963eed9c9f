//! Finds other stock for a claim: for one that has lost its own, and for one that is in another's way.

use super::{
    Eviction, Loss,
    holders::{LAST_PAGE, page_sizes},
};
use crate::{
    Key, Place, Quantity, Rank, Reservation, ZoneUse,
    allocation::{Allocator, total},
    limits::ALLOCATION_BYTES,
    tx::{INCONSISTENT, Stop, Tx},
};

/// The bytes of allocations that a holder may still gain. Past them it goes short, because it would
/// no longer fit in a reply.
struct Room(usize);

impl Room {
    fn of(reservation: &Reservation) -> Self {
        let lines = reservation.lines.iter();
        let listed = lines.flat_map(|line| line.allocations.iter().chain(&line.committed_from));
        Self(ALLOCATION_BYTES.saturating_sub(listed.map(|entry| Self::bytes(&entry.place)).sum()))
    }

    /// The most that an allocation at a place takes in a reply.
    fn bytes(Place { location_id: location, batch_no: batch }: &Place) -> usize {
        location.as_str().len() + batch.as_str().len() + 50
    }

    /// The first of `chosen`, as many as fit.
    fn fill(&mut self, chosen: Vec<(Place, Quantity)>) -> Vec<(Place, Quantity)> {
        let fits = |(place, _): &(Place, Quantity)| {
            self.0.checked_sub(Self::bytes(place)).map(|left| self.0 = left).is_some()
        };
        chosen.into_iter().take_while(fits).collect()
    }
}

impl Tx<'_> {
    /// Frees up to `wanted` at `place` by moving claims that are not picked to other stock that they accept.
    pub fn make_way(&mut self, key: &Key, place: &Place, wanted: Quantity) -> Result<(), Stop> {
        let allocator = self.allocator(key)?;
        let mut eviction = self.eviction(key);
        if eviction.could_free(place)? {
            eviction.make_way(place, wanted, allocator)?;
        }
        Ok(())
    }
}

impl Eviction<'_, '_> {
    /// Those who would have been evicted last choose first, and that includes those who are still
    /// displaced, unless these losses `go_first`. Safety stock keeps out new claims only.
    pub(super) fn reallocate_all(mut self, go_first: bool) -> Result<(), Stop> {
        let totals = self.item()?.totals();
        let mut spare =
            totals.counts.free() - if go_first { Quantity::ZERO } else { totals.displaced };
        if !spare.is_positive() || self.losses.values().all(Vec::is_empty) {
            return Ok(());
        }
        let allocator = self.tx.allocator(self.key)?;
        for (rank, losses) in std::mem::take(&mut self.losses) {
            for loss in losses {
                if spare.is_positive() {
                    let loss = Loss { quantity: loss.quantity.min(spare), ..loss };
                    spare -= self.reallocate(&rank, &loss, allocator)?;
                }
            }
        }
        Ok(())
    }

    /// Finds other stock for what a holder lost, and says how much.
    fn reallocate(
        &mut self,
        rank: &Rank,
        loss: &Loss,
        allocator: Allocator,
    ) -> Result<Quantity, Stop> {
        let take_free = |eviction: &mut Self, wanted| {
            eviction.with_holder(rank, |reservation, item| {
                let (mut room, line) = (Room::of(reservation), &mut reservation.lines[loss.line]);
                let chosen = room.fill(allocator.find(item, &line.constraints, wanted, |_| true));
                line.hold_all(item, &chosen);
                total(&chosen)
            })
        };
        let mut found = take_free(self, loss.quantity)?;
        if found < loss.quantity && self.could_return(rank, loss)? {
            let room = self.make_way(&loss.place, loss.quantity - found, allocator)?;
            found += take_free(self, room)?;
        }
        Ok(found)
    }

    /// Whether the line could have its position back if another holder left it.
    fn could_return(&self, rank: &Rank, loss: &Loss) -> Result<bool, Stop> {
        let key = Key::reservation(&self.key.owner_id, &rank.reservation_id);
        let reservation = self.tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?;
        let position = self.item()?.position(&loss.place).ok_or(INCONSISTENT)?;
        Ok(!rank.is_picked()
            && Room::of(reservation).0 >= Room::bytes(&loss.place)
            && reservation.lines[loss.line].constraints.accepts(position, self.tx.moment.now)
            && self.could_free(&loss.place)?)
    }

    /// Whether moving holders away from `place` might put stock there on sale.
    fn could_free(&self, place: &Place) -> Result<bool, Stop> {
        let item = self.item()?;
        let position = item.position(place).ok_or(INCONSISTENT)?;
        Ok(!self.settled.contains(place)
            && item.displaced_at(place).is_zero()
            && position.zone_use != ZoneUse::NotForSale
            && position.to_put_back <= position.counts.free()
            && position.counts.reserved > position.picked
            && item.totals().counts.free().is_positive())
    }

    /// Moves up to `wanted` of the claims on `place` to free stock elsewhere, and says how much.
    fn make_way(
        &mut self,
        place: &Place,
        wanted: Quantity,
        allocator: Allocator,
    ) -> Result<Quantity, Stop> {
        let (sku, mut left) = (&self.key.sku_id, wanted);
        for limit in page_sizes().take_while(|limit| *limit <= LAST_PAGE) {
            let Some((ranks, is_complete)) = self.holders(place, limit)? else { break };
            for rank in ranks.iter().filter(|rank| !rank.is_picked()) {
                self.with_holder(rank, |reservation, item| {
                    let (before, mut room) = (left, Room::of(reservation));
                    for line in reservation.lines.iter_mut().filter(|line| line.sku_id == *sku) {
                        let held = line.held_at(place, false).min(left);
                        let elsewhere = |other: &Place| other != place;
                        let chosen =
                            room.fill(allocator.find(item, &line.constraints, held, elsewhere));
                        line.hold(item, place, false, -total(&chosen));
                        line.hold_all(item, &chosen);
                        left -= total(&chosen);
                    }
                    before - left
                })?;
                if left.is_zero() {
                    return Ok(wanted);
                }
            }
            if is_complete {
                break;
            }
        }
        self.settled.insert(place.clone());
        Ok(wanted - left)
    }
}
