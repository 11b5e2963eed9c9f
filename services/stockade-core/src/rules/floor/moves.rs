//! `MoveStock`: moves free stock, or claimed stock with its claim. For a reservation, that is the pick.

use std::collections::BTreeSet;

use crate::{
    ChangeKind, Item, Key, Line, LineId, LocationId, LockId, Need, Place, Position, Quantity,
    Reservation, ReservationId, Scope, WarehouseId,
    refusal::refuse,
    rules::{At, Rule, picking::Picker},
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Move {
    pub warehouse_id: WarehouseId,
    pub lines: Vec<MoveLine>,
}

#[derive(Clone, Debug)]
pub struct MoveLine {
    pub at: At,
    pub to_location_id: LocationId,
    pub goods: Goods,
}

#[derive(Clone, Debug)]
pub enum Goods {
    Part(Quantity, Claim),
    /// The whole position with every claim on it, provided that it has this much if that is stated.
    Position(Option<Quantity>),
}

/// Whose stock is moved.
#[derive(Clone, Debug)]
pub enum Claim {
    Free,
    Reservation(ReservationId, Option<LineId>),
    Lock(LockId),
}

impl Rule for Move {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Move);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let owner = &tx.origin.owner_id;
        let items: Vec<_> = self
            .lines
            .iter()
            .map(|line| Key::item(owner, &self.warehouse_id, &line.at.sku_id))
            .collect();
        let reservations = self.lines.iter().filter_map(|line| match &line.goods {
            Goods::Part(_, Claim::Reservation(id, _)) => Some(Key::reservation(owner, id)),
            _ => None,
        });
        tx.require(items.iter().cloned().chain(reservations.clone()).map(Need::Record))?;
        tx.require_units(self.lines.iter().filter_map(|line| match line.goods {
            Goods::Part(quantity, _) => Some((&line.at.sku_id, quantity)),
            Goods::Position(_) => None,
        }))?;
        // Before any edit, since the refusal for a passed deadline keeps the edits so far.
        for key in reservations {
            tx.check_active(&key, Some(&self.warehouse_id))?;
        }
        tx.for_all(items.iter().collect::<BTreeSet<_>>(), Tx::apply_losses)?;
        let mut contested = Vec::new();
        for (line, key) in self.lines.iter().zip(&items) {
            contested.extend(line.concerns_holders(tx, key)?.then_some((key, &line.at.place)));
        }
        tx.require_holders(&contested)?;
        for (index, (line, key)) in self.lines.iter().zip(&items).enumerate() {
            line.run(tx, index, key)?;
        }
        Ok(())
    }
}

impl MoveLine {
    /// Whether it is likely to move other reservations' claims.
    fn concerns_holders(&self, tx: &Tx, key: &Key) -> Result<bool, Stop> {
        let position = tx.get::<Item>(key)?.and_then(|item| item.position(&self.at.place));
        let Some(position) = position.filter(|found| found.counts.reserved.is_positive()) else {
            return Ok(false);
        };
        Ok(match &self.goods {
            Goods::Position(_) => true,
            Goods::Part(quantity, Claim::Reservation(id, _)) => {
                let holder = tx
                    .get::<Reservation>(&Key::reservation(&key.owner_id, id))?
                    .ok_or(INCONSISTENT)?;
                let (lines, here) = (holder.lines_on(key), Scope::from(&position.place));
                lines.map(|line| line.held_in(&here)).sum::<Quantity>() + position.for_sale()
                    < *quantity
            }
            Goods::Part(..) => false,
        })
    }

    fn run(&self, tx: &mut Tx, index: usize, key: &Key) -> Result<(), Stop> {
        let zone_use = tx.admit(key, &self.to_location_id, false)?;
        let source = tx.edit::<Item>(key)?.at(&self.at.place).clone();
        let (from, place) = (
            &self.at.place,
            Place::new(self.to_location_id.clone(), source.place.batch_no.clone()),
        );
        let way = Way {
            key,
            from,
            to: &Position { place, zone_use, move_time: Some(tx.moment.now), ..source },
        };
        let unlocked = match &self.goods {
            Goods::Part(quantity, Claim::Free) => {
                tx.check_units(&key.sku_id, *quantity)?;
                tx.check_covered_at(index, (key, from), *quantity, source.counts.free())?;
                let item = tx.edit::<Item>(key)?;
                item.at(from).remove_free(*quantity);
                item.put(*quantity, way.to);
                *quantity
            }
            Goods::Part(quantity, Claim::Reservation(id, line_id)) => {
                way.pick(tx, &Key::reservation(&key.owner_id, id), line_id.as_ref(), *quantity)?;
                *quantity
            }
            Goods::Part(quantity, Claim::Lock(id)) => {
                tx.check_units(&key.sku_id, *quantity)?;
                let item = tx.edit::<Item>(key)?;
                let lock = item.lock_holding(key, id, from, *quantity)?;
                way.carry(item, *quantity);
                way.carry_to_put_back(
                    item,
                    (source.to_put_back - source.counts.free()).clamp(Quantity::ZERO, *quantity),
                );
                way.carry_locked(item, lock, *quantity);
                return Ok(());
            }
            Goods::Position(stated) => {
                let on_hand = source.counts.on_hand;
                // With no quantity, any is enough but none.
                let wanted = stated.unwrap_or(if on_hand.is_zero() { 1.into() } else { on_hand });
                tx.check_covered_at(index, (key, from), wanted, on_hand)?;
                if wanted < on_hand {
                    refuse!(
                        InvalidField("lines.quantity"),
                        "with_claims moves a whole position, and SKU {} at {from} has {on_hand}, not {wanted}",
                        key.sku_id
                    );
                }
                way.carry_all(tx)?;
                source.counts.unlocked()
            }
        };
        // Stock that a lock has let go of stays free while it moves within that lock's scope.
        let item = tx.edit::<Item>(key)?;
        item.capture(&way.to.place, unlocked, |lock| !lock.scope.matches(from));
        // A reservation loses captured stock now, before a later line can move it on.
        if item.counts_at(&way.to.place).free() < Quantity::ZERO {
            tx.apply_losses(key)?;
        }
        Ok(())
    }
}

impl Item {
    /// The index of a lock that holds at least `quantity` at `place`.
    pub(super) fn lock_holding(
        &self,
        key: &Key,
        id: &LockId,
        place: &Place,
        quantity: Quantity,
    ) -> Result<usize, Stop> {
        let Some(index) = self.lock_index(id) else {
            refuse!(LockNotFound, "there is no lock {id} on SKU {}", key.sku_id);
        };
        let held = self.locks[index].held_at(place);
        if quantity > held {
            refuse!(ExceedsLock, "lock {id} holds {held} at {place}, not {quantity}");
        }
        Ok(index)
    }
}

/// The two ends of a move within one item.
#[derive(Clone, Copy)]
struct Way<'a> {
    key: &'a Key,
    from: &'a Place,
    /// The goods as they will be at the destination.
    to: &'a Position,
}

impl Way<'_> {
    fn carry(self, item: &mut Item, quantity: Quantity) {
        item.at(self.from).counts.on_hand -= quantity;
        item.put(quantity, self.to);
    }

    /// Only a plain move puts goods back.
    fn carry_to_put_back(self, item: &mut Item, quantity: Quantity) {
        item.at(self.from).to_put_back -= quantity;
        item.at(&self.to.place).to_put_back += quantity;
    }

    fn carry_locked(self, item: &mut Item, lock: usize, quantity: Quantity) {
        item.lock_more(lock, self.from, -quantity);
        item.lock_more(lock, &self.to.place, quantity);
    }

    fn carry_all(self, tx: &mut Tx) -> Result<(), Stop> {
        let Self { key, from, to } = self;
        let item = tx.edit::<Item>(key)?;
        let holders =
            if item.is_held_at(from) { tx.all_holders(key, from)? } else { BTreeSet::new() };
        let item = tx.edit::<Item>(key)?;
        self.carry(item, item.counts_at(from).on_hand);
        let to_put_back = item.at(from).to_put_back;
        self.carry_to_put_back(item, to_put_back);
        for lock in 0..item.locks.len() {
            self.carry_locked(item, lock, item.locks[lock].held_at(from));
        }
        // Those who are displaced come along, and are displaced again at the destination.
        item.displace(from, -item.displaced_at(from));
        if item.reviews.iter().any(|review| review.place == *from) {
            item.review(&to.place);
        }
        for holder in &holders {
            tx.edit_claims(key, holder, |item, reservation| {
                for line in reservation.lines.iter_mut().filter(|line| line.is_on(key)) {
                    line.carry(item, from, &to.place);
                }
            })?;
        }
        if tx.edit::<Item>(key)?.counts_at(from).reserved.is_zero() {
            Ok(())
        } else {
            Err(INCONSISTENT)
        }
    }

    fn pick(
        self,
        tx: &mut Tx,
        holder: &Key,
        line_id: Option<&LineId>,
        quantity: Quantity,
    ) -> Result<(), Stop> {
        let Self { key, from, to } = self;
        tx.catch_up(key, holder)?;
        let reservation = tx.get::<Reservation>(holder)?.ok_or(INCONSISTENT)?;
        let is_named = |line: &Line| line_id.is_none_or(|id| *id == line.line_id);
        let is_here = |line: &Line| !line.is_vacated && line.warehouse_id == key.warehouse_id;
        if let Some(id) = line_id
            .filter(|_| !reservation.lines.iter().any(|line| is_named(line) && is_here(line)))
        {
            refuse!(
                LineNotFound,
                "reservation {} has no line {id} in warehouse {}",
                holder.id,
                key.warehouse_id
            );
        }
        let lines = reservation.lines.iter().enumerate();
        let mut lines: Vec<_> =
            lines.filter(|(_, line)| line.is_on(key) && is_named(line)).collect();
        let pickable =
            lines.iter().map(|(_, line)| line.unpicked() + line.held_at(from, true)).sum();
        if quantity > pickable {
            refuse!(
                ExceedsReservation,
                "reservation {} has {pickable} of SKU {} to take from {from}, not {quantity}",
                holder.id,
                key.sku_id
            );
        }
        tx.check_units_of(&key.sku_id, quantity, pickable)?;
        lines.sort_by_key(|(_, line)| !line.constraints.anywhere().accepts(to, tx.moment.now));
        let mut parts: Vec<_> = lines.iter().map(|(index, _)| (*index, Quantity::ZERO)).collect();

        let (scope, mut left) = (Scope::from(from), quantity);
        tx.edit_claims(key, holder, |item, reservation| {
            for (index, part) in &mut parts {
                *part = reservation.lines[*index].pick(item, &scope, left);
                left -= *part;
            }
        })?;
        for (line, part) in &mut parts {
            let more = tx.edit::<Reservation>(holder)?.lines[*line].unpicked().min(left);
            if more.is_positive() {
                let picker = Picker { item: key, holder, line: *line };
                picker.take_over(tx, &scope, more, quantity - left + more)?;
                (*part, left) = (*part + more, left - more);
            }
        }
        let had_deadline = tx.edit_claims(key, holder, |item, reservation| {
            self.carry(item, quantity);
            for (index, part) in parts {
                reservation.lines[index].hold(item, from, true, -part);
                reservation.lines[index].hold(item, &to.place, true, part);
            }
            reservation.expire_time.take().is_some()
        })?;
        if had_deadline {
            let items = tx.edit::<Reservation>(holder)?.outstanding_items(&key.owner_id);
            tx.acts_in = Some([key.warehouse_id.clone()].into());
            tx.touch(&items)?;
        }
        Ok(())
    }
}
