//! Moves stock between the reservations of one item, by their order of precedence. A loss is taken to
//! the holders that it displaced, which then wait. Free stock fills those that wait (`fill.rs`). Those
//! that are still short of what they lost take it from any that rank after them (`claims.rs`).
//!
//! One request does a bounded amount of this. The item says what is left, and the sweeper does that.

mod claims;
mod fill;
mod holders;
mod reallocation;
mod review;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

pub use self::holders::Work;
use self::holders::{FIRST_PAGE, Ranked, Unlisted, page_sizes};
use crate::{
    Among, HoldClass, Item, Key, Line, Need, Place, Product, Quantity, Rank, Reservation,
    Undecided,
    tx::{INCONSISTENT, Stop, Tx},
};

/// The work on one item's reservations, while it runs.
struct Eviction<'t, 'w> {
    tx: &'t mut Tx<'w>,
    key: &'t Key,
    unlisted: Unlisted,
    /// Those that have lost stock to it.
    losers: BTreeSet<Rank>,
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
        let reservation = item.map(|_| self.get::<Reservation>(holder)).transpose()?.flatten();
        let (Some(item), Some(reservation)) = (item, reservation) else { return Ok(()) };
        let mut listed = BTreeMap::<_, Quantity>::new();
        for allocation in reservation.lines_on(key).flat_map(|line| &line.allocations) {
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
        let Some(rank) = eviction.losers.pop_first() else { return Ok(()) };
        // A firm order that is being worked on does not wait its turn for other stock.
        let item = eviction.item()?;
        let is_firm = rank.precedence.class == HoldClass::Firm;
        let most = if is_firm { item.totals().counts.free() } else { item.spare() };
        eviction.replace_lost(&rank, None, most, |_| true).map(drop)
    }

    fn eviction<'t>(&'t mut self, key: &'t Key) -> Eviction<'t, 'w> {
        let (unlisted, (losers, settled)) = (self.unlisted(key), Default::default());
        Eviction { tx: self, key, unlisted, losers, settled }
    }
}

impl Line {
    /// Goes short of what it holds at `place`, against its will, and waits for as much.
    fn lose(&mut self, item: &mut Item, place: &Place, picked: bool, quantity: Quantity) {
        item.displace(place, -quantity.min(item.displaced_at(place)));
        self.give_up(item, place, picked, quantity);
        self.wait(item, false, quantity);
        if picked {
            self.pick_lost += quantity;
        }
    }
}

impl Eviction<'_, '_> {
    fn run(mut self) -> Result<(), Stop> {
        let places: Vec<_> = self.item()?.displaced.iter().map(|(at, _)| at.clone()).collect();
        let first_page = |place| self.page_key(&Among::position(place), FIRST_PAGE, None);
        self.tx.require(places.iter().map(|place| Need::Holders(first_page(place).into())))?;
        // If there is no time for all, those with a deadline go first, at whichever position.
        let mut turns = Vec::new();
        for place in &places {
            let first = self.page(&first_page(place))?.first;
            for class in [HoldClass::Expiring, HoldClass::Firm, HoldClass::Picked] {
                if class == HoldClass::Picked || first.is_some_and(|first| class <= first.class) {
                    turns.push((class, first, place));
                }
            }
        }
        turns.sort_by_key(|(class, first, _)| Reverse((*class, *first)));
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
        self.tx.require(needs)
    }

    fn item(&self) -> Result<&Item, Stop> {
        self.tx.get(self.key)?.ok_or(INCONSISTENT)
    }

    fn holder_key(&self, rank: &Rank) -> Key {
        Key::reservation(&self.key.owner_id, &rank.reservation_id)
    }

    fn holder(&self, rank: &Rank) -> Result<&Reservation, Stop> {
        self.tx.get(&self.holder_key(rank))?.ok_or(INCONSISTENT)
    }

    /// Lets `shift` change a holder's allocations, and names the holder as affected if it does.
    /// `shift` returns the quantity that it shifted, and so does this.
    fn with_holder(
        &mut self,
        rank: &Rank,
        shift: impl FnOnce(&mut Item, &mut Reservation) -> Quantity,
    ) -> Result<Quantity, Stop> {
        let shifted = self.tx.edit_claims(self.key, &self.holder_key(rank), shift)?;
        if shifted.is_positive() {
            self.name_as_affected(rank);
        }
        Ok(shifted)
    }

    /// A step of a split order may reach a warehouse that its caller is not to hear of.
    fn name_as_affected(&mut self, rank: &Rank) {
        if self.tx.origin.warehouses.allows(&self.key.warehouse_id) {
            self.tx.reply.affected.insert(rank.reservation_id.clone());
        }
    }

    /// Notes that a holder has lost stock, and may claim other stock for it.
    fn note_loss(&mut self, rank: &Rank, quantity: Quantity) -> Result<(), Stop> {
        let id = rank.reservation_id.clone();
        self.losers.insert(self.holder(rank)?.rank(id.clone(), false));
        *self.tx.edit::<Item>(self.key)?.claimants.entry(id).or_default() += quantity;
        self.name_as_affected(rank);
        Ok(())
    }

    /// The most that a holder may get back. While its product is off sale nothing that waits is filled, so
    /// that is only what it has just lost.
    fn claim_of(&self, rank: &Rank) -> Result<Quantity, Stop> {
        if self.tx.product(&self.key.sku_id)?.is_none_or(Product::is_on_sale) {
            return Ok(Quantity::MAX);
        }
        Ok(self.item()?.claimants.get(&rank.reservation_id).copied().unwrap_or_default())
    }

    /// Makes the holders of `place` short, down to those of `class`, until nothing there is
    /// displaced. Says whether there was time for that.
    fn evict(&mut self, place: &Place, class: HoldClass) -> Result<bool, Stop> {
        let (mut left, among) = (self.item()?.displaced_at(place), Among::position(place));
        for limit in page_sizes() {
            if left.is_zero() {
                break;
            }
            let Some(Ranked { ranks, cut_at }) = self.holders(&among, limit)? else {
                return Ok(false);
            };
            for rank in ranks {
                if left.is_zero() || rank.precedence.class < class {
                    return Ok(true);
                }
                left -= self.take_from(&rank, place, left)?;
                self.tx.eviction_work.has_begun = true;
            }
            if cut_at.is_none() {
                break;
            }
        }
        if left.is_zero() || class > HoldClass::Picked { Ok(true) } else { Err(INCONSISTENT) }
    }

    /// Makes one holder short of up to `most` at `place`, and says how much.
    fn take_from(&mut self, rank: &Rank, place: &Place, most: Quantity) -> Result<Quantity, Stop> {
        let (key, mut left, mut taken) = (self.key, most, Quantity::ZERO);
        let whole_units = !most.is_whole() && self.tx.has_whole_units(&key.sku_id)?;
        self.tx.edit_claims(key, &self.holder_key(rank), |item, reservation| {
            for line in reservation.lines.iter_mut().rev().filter(|line| line.is_on(key)) {
                let held = line.held_at(place, rank.is_picked());
                let lost = held.supply(&mut left);
                if lost.is_positive() {
                    // Part of a whole unit is of no use to it.
                    let quantity = held - (held - lost).in_units(whole_units);
                    line.lose(item, place, rank.is_picked(), quantity);
                    taken += quantity;
                }
            }
        })?;
        if left < most {
            self.note_loss(rank, taken)?;
        }
        Ok(most - left)
    }
}
