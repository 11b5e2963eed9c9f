//! `MoveStock`: moves free stock, or claimed stock with its claim.

use std::collections::BTreeSet;

use crate::{
    ChangeKind, Item, Key, LineId, LocationId, LockId, Need, Place, Quantity, Reservation,
    ReservationId, WarehouseId,
    refusal::refuse,
    rules::{At, Rule, line_number, orders::target::line_index},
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
    pub quantity: Quantity,
    pub claim: Claim,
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
        let reservations = self.lines.iter().filter_map(|line| match &line.claim {
            Claim::Reservation(id, _) => Some(Key::reservation(owner, id)),
            _ => None,
        });
        tx.require(items.iter().cloned().chain(reservations.clone()).map(Need::Record))?;
        // Before any edit, since the refusal for a passed deadline keeps the edits so far.
        for key in reservations {
            tx.check_active(&key)?;
        }
        for key in items.iter().collect::<BTreeSet<_>>() {
            tx.apply_losses(key)?;
        }
        for (index, (line, key)) in self.lines.iter().zip(&items).enumerate() {
            line.run(tx, index, key)?;
        }
        Ok(())
    }
}

impl MoveLine {
    fn run(&self, tx: &mut Tx, index: usize, key: &Key) -> Result<(), Stop> {
        let (from, quantity) = (&self.at.place, self.quantity);
        let to = &Place::new(self.to_location_id.clone(), from.batch_no.clone());
        if let Claim::Reservation(id, _) = &self.claim {
            tx.evict_unbacked(key, &Key::reservation(&key.owner_id, id))?;
        }
        let item = tx.edit::<Item>(key)?;
        let source = item.at(from).clone();
        item.at(from).counts.on_hand -= quantity;
        item.put(to, quantity, source.expire_time, source.receive_time);

        match &self.claim {
            Claim::Free => {
                tx.check_covered(line_number(index), key, quantity, source.counts.free())?;
            }
            Claim::Reservation(id, line_id) => {
                self.move_allocations(
                    tx,
                    key,
                    &Key::reservation(&key.owner_id, id),
                    line_id.as_ref(),
                    to,
                )?;
            }
            Claim::Lock(id) => {
                let Some(lock) = item.lock_index(id) else {
                    refuse!(LockNotFound, "there is no lock {id} on SKU {}", key.sku_id);
                };
                let held = item.locks[lock].held_at(from);
                if quantity > held {
                    refuse!(ExceedsLock, "lock {id} holds {held} at {from}, not {quantity}");
                }
                item.lock_more(lock, from, -quantity);
                item.lock_more(lock, to, quantity);
                return Ok(());
            }
        }
        // Stock that a lock has let go of stays free while it moves within that lock's scope.
        let item = tx.edit::<Item>(key)?;
        item.capture(to, quantity, |lock| !lock.scope.matches(from));
        // A reservation loses captured stock now, before a later line can move it on.
        if item.counts_at(to).free() < Quantity::ZERO {
            tx.apply_losses(key)?;
        }
        Ok(())
    }

    fn move_allocations(
        &self,
        tx: &mut Tx,
        item: &Key,
        key: &Key,
        line_id: Option<&LineId>,
        to: &Place,
    ) -> Result<(), Stop> {
        let mut reservation = tx.get::<Reservation>(key)?.ok_or(INCONSISTENT)?.clone();
        if reservation.warehouse_id != item.warehouse_id {
            refuse!(
                ReservationNotFound,
                "reservation {} is not in warehouse {}",
                key.id,
                item.warehouse_id
            );
        }
        if let Some(line_id) = line_id {
            line_index(key, &reservation, line_id)?;
        }
        let (from, mut left) = (&self.at.place, self.quantity);
        let stock = tx.edit::<Item>(item)?;
        for line in &mut reservation.lines {
            if line.sku_id == item.sku_id && line_id.is_none_or(|id| *id == line.line_id) {
                let part = line.held_at(from).supply(&mut left);
                line.hold(stock, from, -part);
                line.hold(stock, to, part);
            }
        }
        if left.is_positive() {
            let (held, sku, quantity) = (self.quantity - left, &item.sku_id, self.quantity);
            refuse!(
                ExceedsReservation,
                "reservation {} holds {held} of SKU {sku} at {from}, not {quantity}",
                key.id
            );
        }
        tx.put(key.clone(), reservation);
        Ok(())
    }
}
