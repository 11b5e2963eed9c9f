//! Finds other stock for a claim: for one that has lost its own, and for one that is in another's way.

use super::{
    Eviction,
    holders::{LARGE_PAGE, Ranked, page_sizes},
};
use crate::{
    Among, Item, Key, Place, Position, Quantity, Rank, Reservation, ZoneUse,
    limits::ALLOCATION_BYTES,
    tally::total,
    tx::{INCONSISTENT, Stop, Tx},
};

/// The bytes of allocations that a holder may still gain. Past them it goes short, because it would
/// no longer fit in a reply.
pub(super) struct Room(usize);

impl Room {
    pub fn of(reservation: &Reservation) -> Self {
        let lines = reservation.lines.iter();
        let listed = lines.flat_map(|line| line.allocations.iter().chain(&line.committed_from));
        Self(ALLOCATION_BYTES.saturating_sub(listed.map(|entry| Self::bytes(&entry.place)).sum()))
    }

    /// The most that an allocation at a place takes in a reply.
    fn bytes(Place { location_id: location, batch_no: batch }: &Place) -> usize {
        location.as_str().len() + batch.as_str().len() + 50
    }

    /// The first of `chosen`, as many as fit.
    pub fn fill(&mut self, chosen: Vec<(Place, Quantity)>) -> Vec<(Place, Quantity)> {
        let fits = |(place, _): &(Place, Quantity)| {
            self.0.checked_sub(Self::bytes(place)).map(|left| self.0 = left).is_some()
        };
        chosen.into_iter().take_while(fits).collect()
    }
}

impl Position {
    /// Whether stock here would go on sale if a holder that has not picked it let go.
    pub(super) fn could_yield(&self) -> bool {
        self.zone_use != ZoneUse::NotForSale
            && self.to_put_back <= self.counts.free()
            && self.counts.reserved > self.picked
    }
}

impl Tx<'_> {
    /// Frees up to `wanted` at `place` by moving claims that are not picked to other stock that they accept.
    pub fn make_way(&mut self, key: &Key, place: &Place, wanted: Quantity) -> Result<(), Stop> {
        self.eviction(key).make_way(place, wanted).map(drop)
    }
}

impl Eviction<'_, '_> {
    /// Gives one line of a holder, or else each, free stock for what it lost: up to `most` in all, from
    /// the positions that are `eligible`. Says how much.
    pub(super) fn replace_lost(
        &mut self,
        rank: &Rank,
        only_line: Option<usize>,
        most: Quantity,
        eligible: impl Fn(&Place) -> bool,
    ) -> Result<Quantity, Stop> {
        if !most.is_positive() {
            return Ok(Quantity::ZERO);
        }
        let most = most.min(self.claim_of(rank)?);
        let (key, allocator, mut left) = (self.key, self.tx.allocator(self.key)?, most);
        self.tx.edit_claims(key, &self.holder_key(rank), |item, reservation| {
            let mut room = Room::of(reservation);
            for (index, line) in reservation.lines.iter_mut().enumerate() {
                if line.is_on(key) && only_line.is_none_or(|only| only == index) {
                    let wanted = line.lost.min(left);
                    let chosen =
                        room.fill(allocator.find(item, &line.constraints, wanted, &eligible));
                    line.hold_all(item, &chosen);
                    line.wait(item, false, -total(&chosen));
                    left -= total(&chosen);
                }
            }
            if let Some(claim) = item.claimants.get_mut(&rank.reservation_id) {
                *claim -= (most - left).min(*claim);
            }
            most - left
        })
    }

    /// Whether moving holders away from `place` might put stock there on sale.
    fn could_free(&self, place: &Place) -> Result<bool, Stop> {
        let item: &Item = self.item()?;
        Ok(!self.settled.contains(place)
            && item.displaced_at(place).is_zero()
            && item.position(place).ok_or(INCONSISTENT)?.could_yield()
            && item.totals().counts.free().is_positive())
    }

    /// Moves up to `wanted` of the claims on `place` to free stock elsewhere, and says how much.
    pub(super) fn make_way(&mut self, place: &Place, wanted: Quantity) -> Result<Quantity, Stop> {
        if !wanted.is_positive() || !self.could_free(place)? {
            return Ok(Quantity::ZERO);
        }
        let (key, allocator, mut left) = (self.key, self.tx.allocator(self.key)?, wanted);
        let among = Among::position(place);
        for limit in page_sizes().take_while(|limit| *limit <= LARGE_PAGE) {
            let Some(Ranked { ranks, cut_at }) = self.holders(&among, limit)? else { break };
            for rank in ranks.iter().filter(|rank| !rank.is_picked()) {
                self.with_holder(rank, |item, reservation| {
                    let (before, mut room) = (left, Room::of(reservation));
                    for line in reservation.lines.iter_mut().filter(|line| line.is_on(key)) {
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
            if cut_at.is_none() {
                break;
            }
        }
        self.settled.insert(place.clone());
        Ok(wanted - left)
    }
}
