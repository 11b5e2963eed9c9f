//! Takes a loss to the reservations that it displaced: they move to other stock, or go short. One
//! request does a bounded amount of this, starting with those that give way first.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    HoldClass, Holders, HoldersKey, Item, Key, Line, Need, Place, Quantity, Rank, Record,
    Reservation, ReservationId, Undecided, WorkingSet,
    allocation::total,
    limits::ALLOCATION_BYTES,
    tx::{INCONSISTENT, Stop, Tx},
};

/// The holders of a position are read in pages of this size, then eight times as many, and so on.
const FIRST_PAGE: u32 = 16;
const LAST_PAGE: u32 = 1024;
/// The least that a holder counts for, since even the smallest is a row to read and write.
const HOLDER_BYTES: usize = 1024;

fn page_sizes() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(FIRST_PAGE), |size| size.checked_mul(8))
}

/// What one request has spent on eviction, over all of its items.
#[derive(Default)]
pub struct Work {
    holders: BTreeSet<ReservationId>,
    bytes: usize,
    /// Until it has evicted someone, no limit stops it. So every step gets further.
    has_begun: bool,
}

impl Work {
    fn count(&mut self, holder: &Key, working_set: &WorkingSet) {
        if self.holders.insert(holder.reservation_id()) {
            let record = working_set.slots.get(holder).and_then(|slot| slot.current.as_ref());
            self.bytes += record.map_or(0, Record::rough_bytes).max(HOLDER_BYTES);
        }
    }

    fn is_spent(&self, working_set: &WorkingSet) -> bool {
        self.has_begun && self.bytes > working_set.eviction_bytes
    }
}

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

/// What one line lost at one position.
struct Loss {
    line: usize,
    place: Place,
    quantity: Quantity,
}

/// One item's eviction, while it runs.
struct Eviction<'t, 'w> {
    tx: &'t mut Tx<'w>,
    key: &'t Key,
    /// The holders that this group or this request has changed, which the stored lists may lack.
    unlisted: BTreeMap<Place, Vec<Key>>,
    losses: BTreeMap<Rank, Vec<Loss>>,
    /// The positions whose holders have made all the way that they can.
    settled: BTreeSet<Place>,
}

impl<'w> Tx<'w> {
    /// Evicts as many of the item's displaced holders as the request still has time for.
    pub fn evict(&mut self, key: &Key) -> Result<(), Stop> {
        if self.eviction_work.is_spent(self.working_set) {
            Ok(())
        } else {
            self.eviction(key).run()
        }
    }

    /// Evicts one reservation out of turn from whatever it lists beyond what is reserved there. All
    /// that it lists afterwards can be shipped.
    pub fn evict_unbacked(&mut self, key: &Key, holder: &Key) -> Result<(), Stop> {
        let (Some(item), Some(reservation)) = (self.get::<Item>(key)?, self.get(holder)?) else {
            return Ok(());
        };
        let mut listed = BTreeMap::<_, Quantity>::new();
        for allocation in lines_on(reservation, key).flat_map(|line| &line.allocations) {
            *listed.entry(allocation.place.clone()).or_default() += allocation.quantity;
        }
        let unbacked = listed.into_iter().filter_map(|(place, quantity)| {
            let excess =
                (quantity - item.counts_at(&place).reserved).min(item.displaced_at(&place));
            excess.is_positive().then_some((place, excess))
        });
        let (unbacked, rank): (Vec<_>, _) =
            (unbacked.collect(), reservation.rank(holder.reservation_id()));
        if unbacked.is_empty() {
            return Ok(());
        }
        let mut eviction = self.eviction(key);
        for (place, excess) in unbacked {
            eviction.take_from(&rank, &place, excess)?;
        }
        // A firm order that is being worked on does not wait its turn for other stock.
        eviction.reallocate_all(rank.class == HoldClass::Firm)
    }

    fn eviction<'t>(&'t mut self, key: &'t Key) -> Eviction<'t, 'w> {
        let (unlisted, (losses, settled)) = (self.changed_holders(key), Default::default());
        Eviction { tx: self, key, unlisted, losses, settled }
    }

    /// It may also list one that this request has since moved away.
    fn changed_holders(&self, key: &Key) -> BTreeMap<Place, Vec<Key>> {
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
}

fn lines_on<'r>(reservation: &'r Reservation, item: &Key) -> impl Iterator<Item = &'r Line> {
    let is_here = reservation.warehouse_id == item.warehouse_id;
    reservation.lines.iter().filter(move |line| is_here && line.sku_id == item.sku_id)
}

impl<'w> Eviction<'_, 'w> {
    fn run(mut self) -> Result<(), Stop> {
        let places: Vec<_> = self.item()?.displaced.iter().map(|(at, _)| at.clone()).collect();
        let first_page = |place| Need::Holders(Box::new(self.page_key(place, FIRST_PAGE)));
        self.tx.require(places.iter().map(first_page))?;

        // If there is no time for all, those with a deadline go first, at whichever position.
        let mut turns = Vec::new();
        for place in &places {
            let Some((class, time)) = self.page(place, FIRST_PAGE)?.first else {
                turns.push((HoldClass::Firm, None, place));
                continue;
            };
            turns.extend((class > HoldClass::Firm).then_some((class, Some(time), place)));
            turns.push((HoldClass::Firm, Some(time), place));
        }
        turns.sort_by_key(|(class, time, _)| Reverse((*class, *time)));

        // All positions ask together, so that round trips do not grow with their number.
        let mut needs = Vec::new();
        for (class, _, place) in turns {
            match self.evict(place, class) {
                Err(Stop::Undecided(Undecided::Needs(more))) => {
                    needs.extend(more);
                    self.tx.eviction_work.has_begun = true;
                }
                Ok(false) => break,
                other => _ = other?,
            }
        }
        self.tx.require(needs)?;
        self.reallocate_all(false)
    }

    fn item(&self) -> Result<&Item, Stop> {
        self.tx.get(self.key)?.ok_or(INCONSISTENT)
    }

    fn page_key(&self, place: &Place, limit: u32) -> HoldersKey {
        HoldersKey { item: self.key.clone(), place: place.clone(), limit }
    }

    fn page(&self, place: &Place, limit: u32) -> Result<&'w Holders, Stop> {
        let key = self.page_key(place, limit);
        self.tx.require([Need::Holders(Box::new(key.clone()))])?;
        Ok(&self.tx.working_set.holders[&key])
    }

    /// The first holders of a position in the order of eviction, and whether they are all of them.
    /// Nothing, if the request has no time left for them.
    fn holders(&mut self, place: &Place, limit: u32) -> Result<Option<(Vec<Rank>, bool)>, Stop> {
        let (key, working_set) = (self.key, self.tx.working_set);
        let work = &self.tx.eviction_work;
        if work.is_spent(working_set) || work.has_begun && limit > LAST_PAGE {
            return Ok(None);
        }
        let page = self.page(place, limit)?;
        let listed = || page.reservation_ids.iter().map(|id| Key::reservation(&key.owner_id, id));
        listed().for_each(|holder| self.tx.eviction_work.count(&holder, working_set));
        if self.tx.eviction_work.is_spent(working_set) {
            return Ok(None);
        }
        self.tx.require(listed().map(Need::Record))?;

        let mut ranks = Vec::new();
        for candidate in listed().chain(self.unlisted.get(place).into_iter().flatten().cloned()) {
            let Some(reservation) = self.tx.get::<Reservation>(&candidate)? else { continue };
            let holds_here =
                lines_on(reservation, key).any(|line| line.held_at(place).is_positive());
            let rank = reservation.rank(candidate.reservation_id());
            if holds_here && page.cut_at.as_ref().is_none_or(|cut| rank >= *cut) {
                ranks.push(rank);
            }
        }
        ranks.sort_unstable_by(|a, b| b.cmp(a));
        ranks.dedup();
        Ok(Some((ranks, page.cut_at.is_none())))
    }

    /// Lets `shift` change a holder's allocations, and names the holder as affected if it does.
    /// `shift` returns the quantity that it shifted, and so does this.
    fn with_holder(
        &mut self,
        Rank { reservation_id: id, .. }: &Rank,
        shift: impl FnOnce(&mut Reservation, &mut Item) -> Quantity,
    ) -> Result<Quantity, Stop> {
        let key = Key::reservation(&self.key.owner_id, id);
        let mut reservation = self.tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?.clone();
        let shifted = shift(&mut reservation, self.tx.edit(self.key)?);
        if shifted.is_positive() {
            self.tx.put(key, reservation);
            self.tx.reply.affected.insert(id.clone());
        }
        Ok(shifted)
    }

    /// Makes the holders of `place` short, down to those of `class`, until nothing there is
    /// displaced. Says whether there was time for that.
    fn evict(&mut self, place: &Place, class: HoldClass) -> Result<bool, Stop> {
        let mut left = self.item()?.displaced_at(place);
        for limit in page_sizes() {
            if left.is_zero() {
                break;
            }
            let Some((ranks, is_complete)) = self.holders(place, limit)? else { return Ok(false) };
            for rank in ranks {
                if left.is_zero() || rank.class < class {
                    return Ok(true);
                }
                left -= self.take_from(&rank, place, left)?;
                self.tx.eviction_work.has_begun = true;
            }
            if is_complete {
                break;
            }
        }
        if left.is_zero() || class > HoldClass::Firm { Ok(true) } else { Err(INCONSISTENT) }
    }

    /// Makes one holder short of up to `most` at `place`, and says how much.
    fn take_from(
        &mut self,
        rank: &Rank,
        place: &Place,
        mut most: Quantity,
    ) -> Result<Quantity, Stop> {
        let (sku, mut losses) = (&self.key.sku_id, Vec::new());
        let taken = self.with_holder(rank, |reservation, item| {
            let lines = reservation.lines.iter_mut().enumerate().rev();
            for (index, line) in lines.filter(|(_, line)| line.sku_id == *sku) {
                let quantity = line.held_at(place).supply(&mut most);
                if quantity.is_positive() {
                    item.displace(place, -quantity);
                    line.hold(item, place, -quantity);
                    losses.push(Loss { line: index, place: place.clone(), quantity });
                }
            }
            losses.iter().map(|loss| loss.quantity).sum()
        })?;
        self.losses.entry(rank.clone()).or_default().extend(losses);
        Ok(taken)
    }

    /// Those who would have been evicted last choose first, and that includes those who are still
    /// displaced, unless these losses `go_first`. Safety stock keeps out new claims only.
    fn reallocate_all(mut self, go_first: bool) -> Result<(), Stop> {
        let totals = self.item()?.totals();
        let mut spare =
            totals.counts.free() - if go_first { Quantity::ZERO } else { totals.displaced };
        for (rank, losses) in std::mem::take(&mut self.losses) {
            for loss in losses {
                if spare.is_positive() {
                    spare -= self
                        .reallocate(&rank, &Loss { quantity: loss.quantity.min(spare), ..loss })?;
                }
            }
        }
        Ok(())
    }

    /// Finds other stock for what a holder lost, and says how much.
    fn reallocate(&mut self, rank: &Rank, loss: &Loss) -> Result<Quantity, Stop> {
        let mut found = self.take_free(rank, loss.line, loss.quantity)?;
        if found < loss.quantity && self.could_return(rank, loss)? {
            let room = self.make_way(&loss.place, loss.quantity - found)?;
            found += self.take_free(rank, loss.line, room)?;
        }
        Ok(found)
    }

    fn take_free(&mut self, rank: &Rank, line: usize, wanted: Quantity) -> Result<Quantity, Stop> {
        let now = self.tx.moment.now;
        self.with_holder(rank, |reservation, item| {
            let (mut room, line) = (Room::of(reservation), &mut reservation.lines[line]);
            let chosen = room.fill(line.find_stock(item, wanted, now));
            line.hold_all(item, &chosen);
            total(&chosen)
        })
    }

    /// Whether the line could have its position back if another holder left it.
    fn could_return(
        &self,
        Rank { reservation_id: id, .. }: &Rank,
        loss: &Loss,
    ) -> Result<bool, Stop> {
        let key = Key::reservation(&self.key.owner_id, id);
        let reservation = self.tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?;
        let (line, item) = (&reservation.lines[loss.line], self.item()?);
        let position = item.position(&loss.place).ok_or(INCONSISTENT)?;
        Ok(!self.settled.contains(&loss.place)
            && item.displaced_at(&loss.place).is_zero()
            && position.counts.reserved.is_positive()
            && Room::of(reservation).0 >= Room::bytes(&loss.place)
            && line.constraints.accepts(position, self.tx.moment.now)
            && item.totals().counts.free().is_positive())
    }

    /// Moves up to `wanted` of the claims on `place` to free stock elsewhere, and says how much.
    fn make_way(&mut self, place: &Place, wanted: Quantity) -> Result<Quantity, Stop> {
        let (sku, now, mut left) = (&self.key.sku_id, self.tx.moment.now, wanted);
        for limit in page_sizes().take_while(|limit| *limit <= LAST_PAGE) {
            let Some((ranks, is_complete)) = self.holders(place, limit)? else { break };
            for rank in ranks {
                self.with_holder(&rank, |reservation, item| {
                    let (before, mut room) = (left, Room::of(reservation));
                    for line in reservation.lines.iter_mut().filter(|line| line.sku_id == *sku) {
                        let chosen = item.choose(line.held_at(place).min(left), |other| {
                            let is_usable =
                                other.place != *place && line.constraints.accepts(other, now);
                            if is_usable { other.counts.free() } else { Quantity::ZERO }
                        });
                        let chosen = room.fill(chosen);
                        line.hold(item, place, -total(&chosen));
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
