//! Reads the holders of positions and queues, within what one request may spend on them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::Eviction;
use crate::{
    Among, Holders, HoldersKey, Item, Key, Line, Need, Place, Precedence, Quantity, Rank, Record,
    Reservation, ReservationId, WorkingSet,
    limits::CARRIED_HOLDERS,
    refusal::refuse,
    tx::{Stop, Tx},
};

/// Holders are read in a page of this size, and then in larger ones that start at the same place.
pub const FIRST_PAGE: u32 = 16;
/// The largest that is read for holders who could make way, since none of them may.
pub const LARGE_PAGE: u32 = 1024;
/// The largest that a request reads once it has got anywhere.
pub const LAST_PAGE: u32 = 2048;
/// The least that a holder counts for, since even the smallest is a row to read and write.
const HOLDER_BYTES: usize = 1024;
/// A holder of this size has a hundred lines or so.
const LARGE_BYTES: usize = 32 * HOLDER_BYTES;
/// What a page counts for beside its holders, since even an empty one is a query.
const PAGE_BYTES: usize = 1024;

static NO_HOLDERS: Holders = Holders { reservation_ids: Vec::new(), cut_at: None, first: None };

pub fn page_sizes() -> impl Iterator<Item = u32> {
    let larger = std::iter::successors(Some(LAST_PAGE), |size| size.checked_mul(4));
    [FIRST_PAGE, 128, LARGE_PAGE].into_iter().chain(larger)
}

/// What one request has spent on other reservations, over all of its items.
#[derive(Default)]
pub struct Work {
    holders: BTreeSet<ReservationId>,
    /// Those of them that are likely to wait for others of its items too.
    large: Vec<Key>,
    /// Those that it has paid for, and may read again.
    pages: HashSet<HoldersKey>,
    bytes: usize,
    /// Until it has seen to someone, no limit stops it. So every step gets further.
    pub has_begun: bool,
}

impl Work {
    pub(super) fn count(&mut self, holder: &Key, working_set: &WorkingSet) {
        if self.holders.insert(holder.reservation_id()) {
            let record = working_set.slots.get(holder).and_then(|slot| slot.current.as_ref());
            let bytes = record.map_or(0, Record::rough_bytes);
            self.bytes += bytes.max(HOLDER_BYTES);
            self.large.extend((bytes >= LARGE_BYTES).then(|| holder.clone()));
        }
    }

    pub(super) fn is_spent(&self, working_set: &WorkingSet) -> bool {
        self.has_begun && self.bytes >= working_set.eviction_bytes
    }
}

/// The holders of an item that this group or this request has changed, which the stored lists may lack,
/// and the large ones that it has read.
#[derive(Default)]
pub(super) struct Unlisted {
    holding: BTreeMap<Place, Vec<Key>>,
    waiting: Vec<Key>,
    /// Whether no other waits.
    has_all_waiting: bool,
}

/// The first holders of some positions or queues, in the order in which they are to be seen to.
pub(super) struct Ranked {
    pub ranks: Vec<Rank>,
    /// Absent if they are all of them.
    pub cut_at: Option<Precedence>,
}

impl Among {
    pub(super) fn position(place: &Place) -> Self {
        Self::Positions(vec![place.clone()])
    }

    /// Whether the line has a claim here on goods that are picked, or else one that is not.
    fn has(&self, line: &Line, picked: bool) -> bool {
        match self {
            Self::Positions(places) => (line.allocations.iter())
                .any(|held| held.picked == picked && places.binary_search(&held.place).is_ok()),
            Self::Queues(queues) => {
                !picked && line.queues().any(|(queue, _)| queues.binary_search(&queue).is_ok())
            }
        }
    }
}

impl Tx<'_> {
    pub(super) fn unlisted(&self, key: &Key) -> Unlisted {
        let (mut unlisted, mut awaited) = (Unlisted::default(), Quantity::ZERO);
        let large = self.eviction_work.large.iter().filter(|large| !self.is_changed(large));
        let large = large.filter_map(|large| Some((large, self.get(large).ok()??)));
        for (changed, reservation) in self.changed_reservations().chain(large) {
            for line in reservation.lines_on(key) {
                for held in &line.allocations {
                    unlisted.holding.entry(held.place.clone()).or_default().push(changed.clone());
                }
                unlisted.waiting.extend(line.waiting().is_positive().then(|| changed.clone()));
                awaited += line.waiting();
            }
        }
        let item = self.get::<Item>(key).ok().flatten();
        unlisted.has_all_waiting = item.is_some_and(|item| item.totals().waiting == awaited);
        unlisted
    }

    /// Asks at once for the first holders of all these positions, and then for their records.
    pub fn require_holders(&self, positions: &[(&Key, &Place)]) -> Result<(), Stop> {
        let pages = positions.iter().map(|&(item, place)| HoldersKey {
            item: item.clone(),
            among: Among::position(place),
            limit: FIRST_PAGE,
            from: None,
        });
        self.require(pages.clone().map(|page| Need::Holders(Box::new(page))))?;
        let listed = pages.flat_map(|page| &self.working_set.holders[&page].reservation_ids);
        self.require(listed.map(|id| Need::Record(Key::reservation(&self.origin.owner_id, id))))
    }

    /// Every reservation that may hold stock at `place`.
    pub fn all_holders(&mut self, key: &Key, place: &Place) -> Result<BTreeSet<Key>, Stop> {
        let (eviction, among) = (self.eviction(key), Among::position(place));
        for limit in page_sizes().take_while(|limit| *limit <= CARRIED_HOLDERS) {
            let page = eviction.page(&eviction.page_key(&among, limit, None))?;
            if page.cut_at.is_none() {
                eviction.tx.require(eviction.listed(page).map(Need::Record))?;
                return Ok(eviction.candidates(&among, page));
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
        among: &Among,
        limit: u32,
        from: Option<Precedence>,
    ) -> HoldersKey {
        HoldersKey { item: self.key.clone(), among: among.clone(), limit, from }
    }

    pub(super) fn page(&self, key: &HoldersKey) -> Result<&'w Holders, Stop> {
        self.tx.require([Need::Holders(Box::new(key.clone()))])?;
        Ok(&self.tx.working_set.holders[key])
    }

    fn listed(&self, page: &Holders) -> impl Iterator<Item = Key> {
        page.reservation_ids.iter().map(|id| Key::reservation(&self.key.owner_id, id))
    }

    /// Those of the page, and those that the stored list may lack.
    pub(super) fn candidates(&self, among: &Among, page: &Holders) -> BTreeSet<Key> {
        let unlisted: Vec<_> = match among {
            Among::Positions(places) => places
                .iter()
                .filter_map(|place| self.unlisted.holding.get(place))
                .flatten()
                .collect(),
            Among::Queues(_) => self.unlisted.waiting.iter().collect(),
        };
        self.listed(page).chain(unlisted.into_iter().cloned()).collect()
    }

    /// Whether the item shows that the index lists nobody there who is not known already. So an order
    /// that waits for thousands of items is read and filled once, and not once for each.
    fn is_unlisted(&self, among: &Among) -> bool {
        matches!(among, Among::Queues(_)) && self.unlisted.has_all_waiting
            || self.tx.stored::<Item>(self.key).is_none_or(|item| match among {
                Among::Positions(places) => !places.iter().any(|place| item.is_held_at(place)),
                Among::Queues(queues) => {
                    !item.queues.iter().any(|(queue, _)| queues.binary_search(queue).is_ok())
                }
            })
    }

    /// A page whose reservations have been read. Nothing, if the request has no time left for them.
    pub(super) fn affordable_page(
        &mut self,
        among: &Among,
        limit: u32,
        from: Option<Precedence>,
    ) -> Result<Option<&'w Holders>, Stop> {
        if self.is_unlisted(among) {
            return Ok(Some(&NO_HOLDERS));
        }
        let key = self.page_key(among, limit, from);
        let (working_set, work) = (self.tx.working_set, &mut self.tx.eviction_work);
        if work.pages.contains(&key) {
            return self.page(&key).map(Some);
        }
        if work.is_spent(working_set) || work.has_begun && limit > LAST_PAGE {
            return Ok(None);
        }
        work.bytes += PAGE_BYTES;
        let page = self.page(&key)?;
        let listed: Vec<_> = self.listed(page).collect();
        for holder in &listed {
            self.tx.eviction_work.count(holder, working_set);
        }
        if self.tx.eviction_work.is_spent(working_set) {
            return Ok(None);
        }
        self.tx.require(listed.into_iter().map(Need::Record))?;
        self.tx.eviction_work.pages.insert(key);
        Ok(Some(page))
    }

    /// Nothing, if the request has no time left for them. `among` is sorted.
    pub(super) fn holders(&mut self, among: &Among, limit: u32) -> Result<Option<Ranked>, Stop> {
        let Some(page) = self.affordable_page(among, limit, None)? else { return Ok(None) };
        let mut ranks = Vec::new();
        for candidate in self.candidates(among, page) {
            let Some(reservation) = self.tx.get::<Reservation>(&candidate)? else { continue };
            for picked in [false, true] {
                if reservation.lines_on(self.key).any(|line| among.has(line, picked)) {
                    ranks.push(reservation.rank(candidate.reservation_id(), picked));
                }
            }
        }
        ranks.sort_unstable();
        let is_backwards = matches!(among, Among::Positions(_));
        if is_backwards {
            ranks.reverse();
        }
        if let Some(cut) = page.cut_at {
            ranks.retain(
                |Rank { precedence, .. }| {
                    if is_backwards { *precedence > cut } else { *precedence < cut }
                },
            );
        }
        Ok(Some(Ranked { ranks, cut_at: page.cut_at }))
    }
}
