//! The sweeper's command for an item. It does nothing unless something is due, so any replica may send it.

use crate::{
    ChangeKind, Item, Key, Need, SkuId, WarehouseId,
    rules::Rule,
    tx::{Stop, Tx},
};

/// Locks an item's expired batches, sees to some of its holders and waiting lines, and brings it up to its layout.
#[derive(Clone, Debug)]
pub struct SweepItem {
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
}

impl Rule for SweepItem {
    const KIND: Option<ChangeKind> = Some(ChangeKind::ExpireBatch);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = tx.item_key(&self.warehouse_id, &self.sku_id);
        // A sweep that changes nothing has no commit to correct a wrong guess that there is no layout.
        tx.require(
            [key.clone(), Key::warehouse(&key.owner_id, &key.warehouse_id)].map(Need::Record),
        )?;
        tx.is_sweep = true;
        let Some(item) = tx.get::<Item>(&key)? else { return Ok(()) };
        if item.next_expiry().is_some_and(|expiry| expiry <= tx.moment.now) {
            return tx.apply_losses(&key);
        }
        let has_holders = item.has_holders_to_reach();
        tx.kind = Some(if has_holders || item.owed.is_empty() && item.is_behind() {
            ChangeKind::Evict
        } else if item.is_behind() {
            ChangeKind::Fill
        } else {
            ChangeKind::Rezone
        });
        tx.apply_losses(&key)?;
        // Those who were evicted before are heard first, which keeps the item's list of them short.
        if has_holders && tx.get::<Item>(&key)?.is_some_and(|item| item.claimants.is_empty()) {
            tx.evict(&key)?;
            tx.review_holders(&key)?;
        }
        Ok(())
    }
}
