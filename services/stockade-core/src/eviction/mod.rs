//! Takes a loss to the reservations that it displaced: they move to other stock, or go short. One
//! request does a bounded amount of this, starting with those that give way first.

mod holders;
mod reallocation;
mod review;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

pub use self::holders::Work;
use self::holders::{FIRST_PAGE, page_sizes};
use crate::{
    HoldClass, Item, Key, Line, Need, Place, Quantity, Rank, Reservation, Undecided,
    tx::{INCONSISTENT, Stop, Tx},
};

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

    /// Sees to one reservation out of turn: it loses whatever it lists beyond what is reserved there,
    /// and learns of any corrected expiry. All that it lists afterwards can be shipped.
    pub fn catch_up(&mut self, key: &Key, holder: &Key) -> Result<(), Stop> {
        let item = self.get::<Item>(key)?.filter(|item| item.has_holders_to_reach());
        let (Some(item), Some(reservation)) = (item, self.get(holder)?) else { return Ok(()) };
        let mut listed = BTreeMap::<_, Quantity>::new();
        for allocation in lines_on(reservation, key).flat_map(|line| &line.allocations) {
            *listed.entry(allocation.place.clone()).or_default() += allocation.quantity;
        }
        let unbacked = listed.into_iter().filter_map(|(place, quantity)| {
            let excess =
                (quantity - item.counts_at(&place).reserved).min(item.displaced_at(&place));
            excess.is_positive().then_some((place, excess))
        });
        let unbacked: Vec<_> = unbacked.collect();
        let ranks = [false, true].map(|picked| reservation.rank(holder.reservation_id(), picked));
        let mut eviction = self.eviction(key);
        for (place, mut excess) in unbacked {
            for rank in &ranks {
                excess -= eviction.take_from(rank, &place, excess)?;
            }
        }
        eviction.review(holder)?;
        // A firm order that is being worked on does not wait its turn for other stock.
        eviction.reallocate_all(ranks[0].class == HoldClass::Firm)
    }

    fn eviction<'t>(&'t mut self, key: &'t Key) -> Eviction<'t, 'w> {
        let (unlisted, (losses, settled)) = (self.changed_holders(key), Default::default());
        Eviction { tx: self, key, unlisted, losses, settled }
    }
}

impl Line {
    /// Goes short of what it holds at `place`, against its will.
    fn lose(&mut self, item: &mut Item, place: &Place, picked: bool, quantity: Quantity) {
        item.displace(place, -quantity.min(item.displaced_at(place)));
        self.give_up(item, place, picked, quantity);
        if picked {
            self.pick_lost += quantity;
        }
    }
}

fn lines_on<'r>(reservation: &'r Reservation, item: &Key) -> impl Iterator<Item = &'r Line> {
    let is_here = reservation.warehouse_id == item.warehouse_id;
    reservation.lines.iter().filter(move |line| is_here && line.sku_id == item.sku_id)
}

impl Eviction<'_, '_> {
    fn run(mut self) -> Result<(), Stop> {
        let places: Vec<_> = self.item()?.displaced.iter().map(|(at, _)| at.clone()).collect();
        let first_page = |place| Need::Holders(Box::new(self.page_key(place, FIRST_PAGE, None)));
        self.tx.require(places.iter().map(first_page))?;

        // If there is no time for all, those with a deadline go first, at whichever position.
        let mut turns = Vec::new();
        for place in &places {
            let first = self.page(place, FIRST_PAGE, None)?.first;
            for class in [HoldClass::Expiring, HoldClass::Firm, HoldClass::Picked] {
                if class == HoldClass::Picked || first.is_some_and(|(first, _)| class <= first) {
                    turns.push((class, first.map(|(_, time)| time), place));
                }
            }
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
        if left.is_zero() || class > HoldClass::Picked { Ok(true) } else { Err(INCONSISTENT) }
    }

    /// Makes one holder short of up to `most` at `place`, and says how much.
    fn take_from(
        &mut self,
        rank: &Rank,
        place: &Place,
        mut most: Quantity,
    ) -> Result<Quantity, Stop> {
        let (sku, mut losses) = (&self.key.sku_id, Vec::new());
        let whole_units = !most.is_whole() && self.tx.has_whole_units(sku)?;
        let before = most;
        self.with_holder(rank, |reservation, item| {
            let lines = reservation.lines.iter_mut().enumerate().rev();
            for (index, line) in lines.filter(|(_, line)| line.sku_id == *sku) {
                let held = line.held_at(place, rank.is_picked());
                let lost = held.supply(&mut most);
                if lost.is_positive() {
                    // Part of a whole unit is of no use to it.
                    let quantity = held - (held - lost).in_units(whole_units);
                    line.lose(item, place, rank.is_picked(), quantity);
                    losses.push(Loss { line: index, place: place.clone(), quantity });
                }
            }
            before - most
        })?;
        self.losses.entry(rank.clone()).or_default().extend(losses);
        Ok(before - most)
    }
}
