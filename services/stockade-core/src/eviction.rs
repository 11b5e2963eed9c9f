//! When stock vanishes under reservations, the physical truth wins: they move or go short.

use std::collections::BTreeMap;

use crate::{
    HoldersKey, Item, Key, Lock, LockKind, Need, Place, Quantity, Rank, Reservation, Scope, Text,
    allocation::total,
    tx::{Stop, TORN, Tx},
};

/// The holders of a position are read in pages of this size, then eight times as many, and so on.
const FIRST_PAGE: u32 = 16;
/// How many other holders of a position are asked to make way for a line that can go nowhere else.
const NEIGHBOURS: u32 = 1024;

/// What one line lost at one position.
struct Loss {
    line: usize,
    place: Place,
    quantity: Quantity,
}

impl Tx<'_> {
    /// Locks the item's expired batches, and takes from reservations whatever is no longer there.
    /// It edits the item only if there is something to do.
    pub fn face_facts(&mut self, key: &Key) -> Result<(), Stop> {
        self.lock_expired(key)?;
        let Some(item) = self.get::<Item>(key)? else { return Ok(()) };
        let overdrawn = item.positions.iter().filter(|p| p.counts.free() < Quantity::ZERO);
        let deficits: Vec<_> = overdrawn.map(|p| (p.place.clone(), -p.counts.free())).collect();
        if deficits.is_empty() {
            return Ok(());
        }
        let page = |place: &Place| holders_key(key, place, FIRST_PAGE);
        self.require(deficits.iter().map(|(place, _)| Need::Holders(Box::new(page(place)))))?;
        let listed = deficits
            .iter()
            .flat_map(|(place, _)| &self.world.holders[&page(place)].reservation_ids);
        self.require(listed.map(|id| Need::Record(Key::reservation(&key.owner_id, id))))?;

        let mut losses = BTreeMap::<Rank, Vec<Loss>>::new();
        for (place, deficit) in &deficits {
            self.evict(key, place, *deficit, &mut losses)?;
        }
        // Those who would have been evicted last choose first.
        for (rank, losses) in losses {
            self.rehouse(key, &rank, &losses)?;
        }
        Ok(())
    }

    fn lock_expired(&mut self, key: &Key) -> Result<(), Stop> {
        let now = self.moment.now;
        let Some(item) = self.get::<Item>(key)? else { return Ok(()) };
        let expired: Vec<_> = (item.positions.iter())
            .filter(|position| {
                !position.keeps_past(now) && position.counts.unlocked().is_positive()
            })
            .map(|position| (position.place.clone(), position.counts.unlocked()))
            .collect();
        for (place, quantity) in expired {
            let lock_id = self.new_lock_id("expired");
            let item = self.edit::<Item>(key)?;
            let holds_batch =
                |lock: &Lock| lock.kind == LockKind::Expiry && lock.scope.matches(&place);
            let index = item.locks.iter().position(holds_batch).unwrap_or_else(|| {
                item.add_lock(Lock {
                    lock_id,
                    kind: LockKind::Expiry,
                    reason: Text::trusted("expired"),
                    scope: Scope { location_id: None, batch_no: Some(place.1.clone()) },
                    holdings: Vec::new(),
                    create_time: now,
                })
            });
            item.lock_more(index, &place, quantity);
        }
        Ok(())
    }

    /// The first holders of a position in the order of eviction, and whether they are all of them.
    fn holders(&self, key: &Key, place: &Place, limit: u32) -> Result<(Vec<Rank>, bool), Stop> {
        let page_key = holders_key(key, place, limit);
        self.require([Need::Holders(Box::new(page_key.clone()))])?;
        let page = &self.world.holders[&page_key];
        let listed = || page.reservation_ids.iter().map(|id| Key::reservation(&key.owner_id, id));
        self.require(listed().map(Need::Record))?;

        // The stored list knows nothing of what this group and this request have changed so far.
        let in_group = self.world.slots().filter(|(_, slot)| slot.is_changed).map(|(key, _)| key);
        let changed =
            in_group.chain(self.edits.keys()).filter(|other| other.owner_id == key.owner_id);
        let mut ranks = Vec::new();
        for candidate in listed().chain(changed.cloned()) {
            let Some(reservation) = self.get::<Reservation>(&candidate)? else { continue };
            let holds_here = reservation.warehouse_id == key.warehouse_id
                && (reservation.lines.iter())
                    .any(|l| l.sku_id == key.sku_id && l.held_at(place).is_positive());
            let rank =
                Rank(reservation.standing(), reservation.create_time, candidate.reservation_id());
            if holds_here && page.cut_at.as_ref().is_none_or(|cut| rank >= *cut) {
                ranks.push(rank);
            }
        }
        ranks.sort_unstable_by(|a, b| b.cmp(a));
        ranks.dedup();
        Ok((ranks, page.cut_at.is_none()))
    }

    /// Lets `edit` change a holder together with the item, and names the holder as affected.
    fn with_holder(
        &mut self,
        key: &Key,
        Rank(.., id): &Rank,
        edit: impl FnOnce(&mut Reservation, &mut Item) -> bool,
    ) -> Result<(), Stop> {
        let reservation_key = Key::reservation(&key.owner_id, id);
        let mut reservation = self.get::<Reservation>(&reservation_key)?.ok_or(TORN)?.clone();
        if edit(&mut reservation, self.edit(key)?) {
            self.put(reservation_key, reservation);
            self.reply.affected.insert(id.clone());
        }
        Ok(())
    }

    /// Makes holders of `place` short until they have given up `deficit`.
    fn evict(
        &mut self,
        key: &Key,
        place: &Place,
        mut deficit: Quantity,
        losses: &mut BTreeMap<Rank, Vec<Loss>>,
    ) -> Result<(), Stop> {
        let mut limit = FIRST_PAGE;
        loop {
            let (ranks, is_complete) = self.holders(key, place, limit)?;
            for rank in ranks {
                let losses = losses.entry(rank.clone()).or_default();
                self.with_holder(key, &rank, |reservation, item| {
                    let lines = reservation.lines.iter_mut().enumerate().rev();
                    for (index, line) in lines.filter(|(_, line)| line.sku_id == key.sku_id) {
                        let quantity = line.held_at(place).supply(&mut deficit);
                        if quantity.is_positive() {
                            line.hold(item, place, -quantity);
                            losses.push(Loss { line: index, place: place.clone(), quantity });
                        }
                    }
                    true
                })?;
                if deficit.is_zero() {
                    return Ok(());
                }
            }
            if is_complete {
                return Err(TORN);
            }
            limit = limit.saturating_mul(8);
        }
    }

    /// Finds other stock for what a holder lost. Safety stock keeps out new claims only.
    fn rehouse(&mut self, key: &Key, rank: &Rank, losses: &[Loss]) -> Result<(), Stop> {
        let now = self.moment.now;
        for loss in losses {
            let mut wanted = loss.quantity;
            let take_free = |tx: &mut Self, wanted: &mut Quantity| {
                tx.with_holder(key, rank, |reservation, item| {
                    let line = &mut reservation.lines[loss.line];
                    let picked = line.find_stock(item, *wanted, now);
                    line.hold_all(item, &picked);
                    *wanted -= total(&picked);
                    !picked.is_empty()
                })
            };
            take_free(self, &mut wanted)?;
            if wanted.is_positive() && self.make_way(key, &loss.place, wanted, rank)? {
                take_free(self, &mut wanted)?;
            }
        }
        Ok(())
    }

    /// Moves other holders of `place` to free stock elsewhere, for a line that cannot use that stock.
    fn make_way(
        &mut self,
        key: &Key,
        place: &Place,
        wanted: Quantity,
        asker: &Rank,
    ) -> Result<bool, Stop> {
        let now = self.moment.now;
        let item = self.get::<Item>(key)?.ok_or(TORN)?;
        if item.counts_at(place).reserved.is_zero() || !item.totals().counts.free().is_positive() {
            return Ok(false);
        }
        let asking =
            self.get::<Reservation>(&Key::reservation(&key.owner_id, &asker.2))?.ok_or(TORN)?;
        let position = item.position(place).ok_or(TORN)?;
        let could_return =
            |line: &crate::Line| line.sku_id == key.sku_id && line.wish.accepts(position, now);
        if !asking.lines.iter().any(|line| line.short.is_positive() && could_return(line)) {
            return Ok(false);
        }
        let mut left = wanted;
        for rank in self.holders(key, place, NEIGHBOURS)?.0 {
            self.with_holder(key, &rank, |reservation, item| {
                let before = left;
                for line in reservation.lines.iter_mut().filter(|line| line.sku_id == key.sku_id) {
                    let picked = item.pick(line.held_at(place).min(left), |other| {
                        let is_usable = other.place != *place && line.wish.accepts(other, now);
                        if is_usable { other.counts.free() } else { Quantity::ZERO }
                    });
                    line.hold(item, place, -total(&picked));
                    line.hold_all(item, &picked);
                    left -= total(&picked);
                }
                left < before
            })?;
            if left.is_zero() {
                break;
            }
        }
        Ok(left < wanted)
    }
}

fn holders_key(item: &Key, place: &Place, limit: u32) -> HoldersKey {
    HoldersKey { item: item.clone(), place: place.clone(), limit }
}
