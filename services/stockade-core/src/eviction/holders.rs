//! Reads a position's holders, within what one request may spend on them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Eviction, lines_on};
use crate::{
    HoldClass, Holders, HoldersKey, Key, Need, Place, Rank, Record, Reservation, ReservationId,
    Time, WorkingSet,
    limits::CARRIED_HOLDERS,
    refusal::refuse,
    tx::{Stop, Tx},
};

/// The holders of a position are read in pages of this size, then eight times as many, and so on.
pub const FIRST_PAGE: u32 = 16;
pub const LAST_PAGE: u32 = 1024;
/// The least that a holder counts for, since even the smallest is a row to read and write.
const HOLDER_BYTES: usize = 1024;

pub fn page_sizes() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(FIRST_PAGE), |size| size.checked_mul(8))
}

/// What one request has spent on eviction, over all of its items.
#[derive(Default)]
pub struct Work {
    holders: BTreeSet<ReservationId>,
    bytes: usize,
    /// Until it has evicted someone, no limit stops it. So every step gets further.
    pub(super) has_begun: bool,
}

impl Work {
    fn count(&mut self, holder: &Key, working_set: &WorkingSet) {
        if self.holders.insert(holder.reservation_id()) {
            let record = working_set.slots.get(holder).and_then(|slot| slot.current.as_ref());
            self.bytes += record.map_or(0, Record::rough_bytes).max(HOLDER_BYTES);
        }
    }

    pub(super) fn is_spent(&self, working_set: &WorkingSet) -> bool {
        self.has_begun && self.bytes >= working_set.eviction_bytes
    }
}

impl Tx<'_> {
    /// The holders that this group or this request has changed, by position. It may also list
    /// one that this request has since moved away.
    pub(super) fn changed_holders(&self, key: &Key) -> BTreeMap<Place, Vec<Key>> {
        let in_group = self.working_set.slots().filter(|(_, slot)| slot.is_changed);
        let in_group = in_group.map(|(changed, slot)| (changed, &slot.current));
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        for (changed, record) in in_group.chain(&self.edits) {
            let reservation = record.as_ref().and_then(Record::reservation);
            let lines = reservation.into_iter().flat_map(|reservation| lines_on(reservation, key));
            for line in lines.filter(|_| changed.owner_id == key.owner_id) {
                for allocation in &line.allocations {
                    holders.entry(allocation.place.clone()).or_default().push(changed.clone());
                }
            }
        }
        holders
    }

    /// Asks at once for the first holders of all these positions, and then for their records.
    pub fn require_holders(&self, positions: &[(&Key, &Place)]) -> Result<(), Stop> {
        let pages = positions.iter().map(|&(item, place)| HoldersKey {
            item: item.clone(),
            place: place.clone(),
            limit: FIRST_PAGE,
            below: None,
        });
        self.require(pages.clone().map(|page| Need::Holders(Box::new(page))))?;
        let listed = pages.flat_map(|page| &self.working_set.holders[&page].reservation_ids);
        self.require(listed.map(|id| Need::Record(Key::reservation(&self.origin.owner_id, id))))
    }

    /// Every reservation that may hold stock at `place`.
    pub fn all_holders(&mut self, key: &Key, place: &Place) -> Result<BTreeSet<Key>, Stop> {
        let eviction = self.eviction(key);
        for limit in page_sizes().take_while(|limit| *limit <= CARRIED_HOLDERS) {
            let page = eviction.page(place, limit, None)?;
            if page.cut_at.is_none() {
                eviction.tx.require(eviction.listed(page).map(Need::Record))?;
                return Ok(eviction.candidates(place, page).collect());
            }
        }
        refuse!(
            LimitExceeded,
            "more than {CARRIED_HOLDERS} reservations hold SKU {} at {place}: move its free stock alone",
            key.sku_id
        )
    }
}

impl<'w> Eviction<'_, 'w> {
    pub(super) fn page_key(
        &self,
        place: &Place,
        limit: u32,
        below: Option<(HoldClass, Time)>,
    ) -> HoldersKey {
        HoldersKey { item: self.key.clone(), place: place.clone(), limit, below }
    }

    pub(super) fn page(
        &self,
        place: &Place,
        limit: u32,
        below: Option<(HoldClass, Time)>,
    ) -> Result<&'w Holders, Stop> {
        let key = self.page_key(place, limit, below);
        self.tx.require([Need::Holders(Box::new(key.clone()))])?;
        Ok(&self.tx.working_set.holders[&key])
    }

    fn listed(&self, page: &Holders) -> impl Iterator<Item = Key> {
        page.reservation_ids.iter().map(|id| Key::reservation(&self.key.owner_id, id))
    }

    /// Those of the page, and those that the stored list may lack.
    pub(super) fn candidates(&self, place: &Place, page: &Holders) -> impl Iterator<Item = Key> {
        self.listed(page).chain(self.unlisted.get(place).into_iter().flatten().cloned())
    }

    /// A page whose reservations have been read. Nothing, if the request has no time left for them.
    pub(super) fn affordable_page(
        &mut self,
        place: &Place,
        limit: u32,
        below: Option<(HoldClass, Time)>,
    ) -> Result<Option<&'w Holders>, Stop> {
        let (working_set, work) = (self.tx.working_set, &self.tx.eviction_work);
        if work.is_spent(working_set) || work.has_begun && limit > LAST_PAGE {
            return Ok(None);
        }
        let page = self.page(place, limit, below)?;
        let listed: Vec<_> = self.listed(page).collect();
        for holder in &listed {
            self.tx.eviction_work.count(holder, working_set);
        }
        if self.tx.eviction_work.is_spent(working_set) {
            return Ok(None);
        }
        self.tx.require(listed.into_iter().map(Need::Record))?;
        Ok(Some(page))
    }

    /// The first holders of a position in the order of eviction, and whether they are all of them.
    /// Nothing, if the request has no time left for them.
    pub(super) fn holders(
        &mut self,
        place: &Place,
        limit: u32,
    ) -> Result<Option<(Vec<Rank>, bool)>, Stop> {
        let Some(page) = self.affordable_page(place, limit, None)? else { return Ok(None) };
        let mut ranks = Vec::new();
        for candidate in self.candidates(place, page) {
            let Some(reservation) = self.tx.get::<Reservation>(&candidate)? else { continue };
            let allocations = lines_on(reservation, self.key).flat_map(|line| &line.allocations);
            let here = allocations.filter(|allocation| allocation.place == *place);
            let held = here.map(|held| reservation.rank(candidate.reservation_id(), held.picked));
            ranks.extend(held.filter(|rank| page.cut_at.as_ref().is_none_or(|cut| rank >= cut)));
        }
        ranks.sort_unstable_by(|a, b| b.cmp(a));
        ranks.dedup();
        Ok(Some((ranks, page.cut_at.is_none())))
    }
}
