//! `ReceiveStock`: adds stock, creating the item on first sight.

use super::arrival::{Arrival, arrival_lock};
use crate::{
    ChangeKind, InboundId, LockId, Quantity, Time, Version, WarehouseId,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Receive {
    pub warehouse_id: WarehouseId,
    pub lines: Vec<ReceiveLine>,
    pub inbound_id: Option<InboundId>,
}

#[derive(Clone, Debug)]
pub struct ReceiveLine {
    pub at: At,
    pub quantity: Quantity,
    pub expire_time: Option<Time>,
    pub lock_id: Option<LockId>,
    pub expected_version: Option<Version>,
}

impl Rule for Receive {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Receive);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.require_arrivals(&self.warehouse_id, self.lines.iter().map(|line| &line.at))?;
        tx.require_units(self.lines.iter().map(|line| (&line.at.sku_id, line.quantity)))?;
        if let Some(id) = &self.inbound_id {
            let received = self.lines.iter().map(|line| (&line.at.sku_id, line.quantity));
            tx.receive_inbound(&self.warehouse_id, id, received)?;
        }
        // A line that states its batch's expiry goes first, so that the others inherit it.
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by_key(|line| line.expire_time.is_none());
        for &ReceiveLine { ref at, quantity, expire_time, ref lock_id, expected_version } in lines {
            let key = tx.item_key(&self.warehouse_id, &at.sku_id);
            tx.expect_item_version(&key, expected_version)?;
            tx.check_units(&at.sku_id, quantity)?;
            let (lock, now) = (arrival_lock(lock_id.as_ref()), tx.moment.now);
            tx.arrive(
                &key,
                Arrival { expire_time, lock, ..Arrival::new(&at.place, quantity, now) },
            )?;
        }
        Ok(())
    }
}
