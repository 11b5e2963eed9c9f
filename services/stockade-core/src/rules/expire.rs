//! The sweeper's commands. Each does nothing unless its time has come, so any replica may send it.

use super::Rule;
use crate::{
    ChangeKind, Key, Reservation, ReservationId, ReservationState, SkuId, WarehouseId,
    tx::{Stop, TORN, Tx},
};

/// Returns the stock of a reservation that has passed its deadline.
#[derive(Clone, Debug)]
pub struct Expire {
    pub reservation_id: ReservationId,
    /// Return only this many lines, since the items of all would not fit in one request.
    pub most_lines: Option<usize>,
}

/// Locks an item's expired batches, and evicts some of its displaced holders.
#[derive(Clone, Debug)]
pub struct SweepItem {
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
}

impl Rule for Expire {
    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = Key::reservation(&tx.origin.owner_id, &self.reservation_id);
        let due = tx.get::<Reservation>(&key)?.filter(|found| found.is_overdue(tx.moment.now));
        match due.zip(self.most_lines) {
            Some((reservation, most)) if reservation.outstanding_skus().count() > most => {
                let mut reservation = reservation.clone();
                let Reservation { warehouse_id, lines, .. } = &mut reservation;
                tx.kind = ChangeKind::Expire;
                for line in
                    lines.iter_mut().filter(|line| line.outstanding().is_positive()).take(most)
                {
                    tx.touch(warehouse_id, [&line.sku_id])?;
                    tx.release(warehouse_id, line, line.outstanding())?;
                }
                tx.put(key, reservation);
                Ok(())
            }
            _ => tx.look_up(&key).map(drop),
        }
    }
}

impl Rule for SweepItem {
    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = tx.item_key(&self.warehouse_id, &self.sku_id);
        tx.kind = ChangeKind::ExpireBatch;
        tx.face_facts(&key)?;
        if tx.edits.is_empty() && tx.has_displaced(&key)? {
            tx.kind = ChangeKind::Evict;
            tx.evict(&key)?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    pub(super) fn expire(&mut self, key: &Key) -> Result<(), Stop> {
        let mut reservation = self.get::<Reservation>(key)?.ok_or(TORN)?.clone();
        self.kind = ChangeKind::Expire;
        self.release_all(&mut reservation)?;
        reservation.state = ReservationState::Expired;
        self.put(key.clone(), reservation);
        Ok(())
    }
}
