//! When stock vanishes under reservations, the physical truth wins: they move or go short.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    HoldersKey, Item, Key, Line, Lock, LockKind, Need, Place, Quantity, Rank, Record, Reservation,
    Scope, Text, Undecided,
    allocation::total,
    limits::ALLOCATION_BYTES,
    tx::{Stop, TORN, Tx},
};

/// The holders of a position are read in pages of this size, then eight times as many, and so on.
const FIRST_PAGE: u32 = 16;
/// How many other holders of a position are asked to make way for a line that can go nowhere else.
const NEIGHBOURS: u32 = 1024;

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
    fn bytes(Place(location, batch): &Place) -> usize {
        location.as_str().len() + batch.as_str().len() + 50
    }

    /// The first of `picked`, as many as fit.
    fn fill(&mut self, picked: Vec<(Place, Quantity)>) -> Vec<(Place, Quantity)> {
        let fits = |(place, _): &(Place, Quantity)| {
            self.0.checked_sub(Self::bytes(place)).map(|left| self.0 = left).is_some()
        };
        picked.into_iter().take_while(fits).collect()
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
        let (unlisted, (losses, settled)) = (self.changed_holders(key), Default::default());
        Eviction { tx: self, key, unlisted, losses, settled }.run(&deficits)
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

    /// It may also list one that this request has since moved away.
    fn changed_holders(&self, key: &Key) -> BTreeMap<Place, Vec<Key>> {
        let in_group = self.world.slots().filter(|(_, slot)| slot.is_changed);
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

impl Eviction<'_, '_> {
    fn run(mut self, deficits: &[(Place, Quantity)]) -> Result<(), Stop> {
        // All positions ask together, so that round trips do not grow with their number.
        let mut needs = Vec::new();
        for (place, deficit) in deficits {
            match self.evict(place, *deficit) {
                Err(Stop::Undecided(Undecided::Needs(more))) => needs.extend(more),
                other => other?,
            }
        }
        self.tx.require(needs)?;

        // Those who would have been evicted last choose first. Safety stock keeps out new claims
        // only, so all free stock is theirs to take.
        let mut free = self.item()?.totals().counts.free();
        for (rank, losses) in std::mem::take(&mut self.losses) {
            for loss in &losses {
                if free.is_positive() {
                    free -= self.rehouse(&rank, loss)?;
                }
            }
        }
        Ok(())
    }

    fn item(&self) -> Result<&Item, Stop> {
        self.tx.get(self.key)?.ok_or(TORN)
    }

    /// The first holders of a position in the order of eviction, and whether they are all of them.
    fn holders(&self, place: &Place, limit: u32) -> Result<(Vec<Rank>, bool), Stop> {
        let Self { tx, key, .. } = self;
        let page_key = HoldersKey { item: (*key).clone(), place: place.clone(), limit };
        tx.require([Need::Holders(Box::new(page_key.clone()))])?;
        let page = &tx.world.holders[&page_key];
        let listed = || page.reservation_ids.iter().map(|id| Key::reservation(&key.owner_id, id));
        tx.require(listed().map(Need::Record))?;

        let mut ranks = Vec::new();
        for candidate in listed().chain(self.unlisted.get(place).into_iter().flatten().cloned()) {
            let Some(reservation) = tx.get::<Reservation>(&candidate)? else { continue };
            let holds_here =
                lines_on(reservation, key).any(|line| line.held_at(place).is_positive());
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

    /// Lets `shift` change a holder's allocations, and names the holder as affected if it does.
    /// `shift` returns the quantity that it shifted, and so does this.
    fn with_holder(
        &mut self,
        Rank(.., id): &Rank,
        shift: impl FnOnce(&mut Reservation, &mut Item) -> Quantity,
    ) -> Result<Quantity, Stop> {
        let key = Key::reservation(&self.key.owner_id, id);
        let mut reservation = self.tx.get::<Reservation>(&key)?.ok_or(TORN)?.clone();
        let shifted = shift(&mut reservation, self.tx.edit(self.key)?);
        if shifted.is_positive() {
            self.tx.put(key, reservation);
            self.tx.reply.affected.insert(id.clone());
        }
        Ok(shifted)
    }

    /// Makes holders of `place` short until they have given up `deficit`.
    fn evict(&mut self, place: &Place, mut deficit: Quantity) -> Result<(), Stop> {
        let (sku, mut limit) = (&self.key.sku_id, FIRST_PAGE);
        loop {
            let (ranks, is_complete) = self.holders(place, limit)?;
            for rank in ranks {
                let mut losses = Vec::new();
                self.with_holder(&rank, |reservation, item| {
                    let lines = reservation.lines.iter_mut().enumerate().rev();
                    for (index, line) in lines.filter(|(_, line)| line.sku_id == *sku) {
                        let quantity = line.held_at(place).supply(&mut deficit);
                        if quantity.is_positive() {
                            line.hold(item, place, -quantity);
                            losses.push(Loss { line: index, place: place.clone(), quantity });
                        }
                    }
                    losses.iter().map(|loss| loss.quantity).sum()
                })?;
                self.losses.entry(rank).or_default().extend(losses);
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

    /// Finds other stock for what a holder lost, and says how much.
    fn rehouse(&mut self, rank: &Rank, loss: &Loss) -> Result<Quantity, Stop> {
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
            let picked = room.fill(line.find_stock(item, wanted, now));
            line.hold_all(item, &picked);
            total(&picked)
        })
    }

    /// Whether the line could have its position back if another holder left it.
    fn could_return(&self, Rank(.., id): &Rank, loss: &Loss) -> Result<bool, Stop> {
        let key = Key::reservation(&self.key.owner_id, id);
        let reservation = self.tx.get::<Reservation>(&key)?.ok_or(TORN)?;
        let (line, item) = (&reservation.lines[loss.line], self.item()?);
        let position = item.position(&loss.place).ok_or(TORN)?;
        Ok(!self.settled.contains(&loss.place)
            && position.counts.reserved.is_positive()
            && Room::of(reservation).0 >= Room::bytes(&loss.place)
            && line.wish.accepts(position, self.tx.moment.now)
            && item.totals().counts.free().is_positive())
    }

    /// Moves up to `wanted` of the claims on `place` to free stock elsewhere, and says how much.
    fn make_way(&mut self, place: &Place, wanted: Quantity) -> Result<Quantity, Stop> {
        let (sku, now, mut left) = (&self.key.sku_id, self.tx.moment.now, wanted);
        for rank in self.holders(place, NEIGHBOURS)?.0 {
            self.with_holder(&rank, |reservation, item| {
                let (before, mut room) = (left, Room::of(reservation));
                for line in reservation.lines.iter_mut().filter(|line| line.sku_id == *sku) {
                    let picked = item.pick(line.held_at(place).min(left), |other| {
                        let is_usable = other.place != *place && line.wish.accepts(other, now);
                        if is_usable { other.counts.free() } else { Quantity::ZERO }
                    });
                    let picked = room.fill(picked);
                    line.hold(item, place, -total(&picked));
                    line.hold_all(item, &picked);
                    left -= total(&picked);
                }
                before - left
            })?;
            if left.is_zero() {
                return Ok(wanted);
            }
        }
        self.settled.insert(place.clone());
        Ok(wanted - left)
    }
}
