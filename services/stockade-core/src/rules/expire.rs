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
}

/// Locks an item's expired batches.
#[derive(Clone, Debug)]
pub struct ExpireBatches {
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
}

impl Rule for Expire {
    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.look_up(&Key::reservation(&tx.origin.owner_id, &self.reservation_id)).map(drop)
    }
}

impl Rule for ExpireBatches {
    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.kind = ChangeKind::ExpireBatch;
        tx.face_facts(&tx.item_key(&self.warehouse_id, &self.sku_id))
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
