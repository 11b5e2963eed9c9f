//! `UnlockStock`: lifts a lock, or part of one.

use crate::{
    ChangeKind, Item, Key, LockId, LockIndex, Quantity, SkuId, WarehouseId,
    refusal::refuse,
    rules::{Portion, Rule},
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Unlock {
    pub warehouse_id: WarehouseId,
    pub lock_id: LockId,
    pub sku_id: Option<SkuId>,
    pub quantity: Portion<Quantity>,
    pub write_off: bool,
}

impl Rule for Unlock {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Unlock);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let id = &self.lock_id;
        let index = tx.get::<LockIndex>(&Key::lock(&tx.origin.owner_id, &self.warehouse_id, id))?;
        let listed = index.iter().flat_map(|index| &index.sku_ids);
        let skus: Vec<_> = listed
            .filter(|sku| self.sku_id.as_ref().is_none_or(|wanted| wanted == *sku))
            .cloned()
            .collect();
        if skus.is_empty() {
            refuse!(LockNotFound, "no lock {id} is in force there");
        }
        if skus.len() > 1 && matches!(self.quantity, Portion::Part(_)) {
            refuse!(
                InvalidField("sku_id"),
                "lock {id} holds {} SKUs: give sku_id to say which",
                skus.len()
            );
        }
        tx.require_items(&self.warehouse_id, &skus)?;
        for sku in &skus {
            let item = tx.edit::<Item>(&tx.item_key(&self.warehouse_id, sku))?;
            let index = item.lock_index(id).ok_or(INCONSISTENT)?;
            let reason = item.locks[index].reason.clone();
            self.lift(item, index)?;
            tx.reason = reason;
        }
        Ok(())
    }
}

impl Unlock {
    fn lift(&self, item: &mut Item, index: usize) -> Result<(), Stop> {
        let (id, held) = (&self.lock_id, item.locks[index].quantity());
        let mut left = match self.quantity {
            Portion::All => held,
            Portion::Part(quantity) if quantity <= held => quantity,
            Portion::Part(quantity) => {
                refuse!(ExceedsLock, "lock {id} holds {held}, not {quantity}")
            }
        };
        let holdings = item.locks[index].holdings.iter();
        let parts: Vec<_> =
            holdings.map(|(place, quantity)| (place.clone(), quantity.supply(&mut left))).collect();
        for (place, part) in parts.into_iter().rev() {
            item.lock_more(index, &place, -part);
            if self.write_off {
                item.at(&place).counts.on_hand -= part;
            } else {
                item.capture(&place, part, |other| other.lock_id != *id);
            }
        }
        if matches!(self.quantity, Portion::All) {
            item.locks.remove(index);
        }
        Ok(())
    }
}
