//! The sweeper's command for an item. It does nothing unless its time has come, so any replica may send it.

use crate::{
    ChangeKind, SkuId, WarehouseId,
    rules::Rule,
    tx::{Stop, Tx},
};

/// Locks an item's expired batches, and evicts some of its displaced holders.
#[derive(Clone, Debug)]
pub struct SweepItem {
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
}

impl Rule for SweepItem {
    const KIND: Option<ChangeKind> = Some(ChangeKind::ExpireBatch);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = tx.item_key(&self.warehouse_id, &self.sku_id);
        tx.apply_losses(&key)?;
        if tx.edits.is_empty() && tx.has_displaced(&key)? {
            tx.kind = Some(ChangeKind::Evict);
            tx.evict(&key)?;
        }
        Ok(())
    }
}
