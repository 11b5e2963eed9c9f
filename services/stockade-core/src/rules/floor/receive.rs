//! `ReceiveStock`: adds stock, creating the item on first sight.

use super::arrival::Arrival;
use crate::{
    ChangeKind, LockId, Quantity, Time, Version, WarehouseId,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Receive {
    pub warehouse_id: WarehouseId,
    pub lines: Vec<ReceiveLine>,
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
        // A line that states its batch's expiry goes first, so that the others inherit it.
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by_key(|line| line.expire_time.is_none());
        for &ReceiveLine { ref at, quantity, expire_time, ref lock_id, expected_version } in lines {
            let key = tx.item_key(&self.warehouse_id, &at.sku_id);
            tx.expect_item_version(&key, expected_version)?;
            tx.arrive(
                &key,
                &Arrival { place: &at.place, quantity, expire_time, lock_id: lock_id.as_ref() },
            )?;
        }
        Ok(())
    }
}
