//! `SetSafetyStock` and `SetBackorderLimit`: how much new reservations must leave, and how much more
//! than there is they may be promised.

use crate::{
    ChangeKind, Item, Quantity, SkuId, WarehouseId,
    rules::Rule,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct SetSafetyStock {
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
    pub quantity: Quantity,
}

impl Rule for SetSafetyStock {
    const KIND: Option<ChangeKind> = Some(ChangeKind::SetSafetyStock);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.check_units(&self.sku_id, self.quantity)?;
        tx.edit::<Item>(&tx.item_key(&self.warehouse_id, &self.sku_id))?.safety_stock =
            self.quantity;
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct SetBackorderLimit {
    pub warehouse_id: WarehouseId,
    pub sku_id: SkuId,
    pub quantity: Quantity,
}

impl Rule for SetBackorderLimit {
    const KIND: Option<ChangeKind> = Some(ChangeKind::SetBackorderLimit);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        tx.check_units(&self.sku_id, self.quantity)?;
        let item = tx.edit::<Item>(&tx.item_key(&self.warehouse_id, &self.sku_id))?;
        item.backorder_limit = self.quantity;
        Ok(())
    }
}
