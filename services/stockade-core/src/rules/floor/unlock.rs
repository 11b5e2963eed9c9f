//! `UnlockStock`: lifts a lock, or part of one.

use crate::{
    ChangeKind, Item, Key, LockId, LockIndex, LockKind, Place, Quantity, Recall, Scope, SkuId,
    WarehouseId,
    refusal::refuse,
    rules::{Portion, Rule},
    tally::total,
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Unlock {
    pub warehouse_id: WarehouseId,
    pub lock_id: LockId,
    pub sku_id: Option<SkuId>,
    /// Only what it holds there.
    pub scope: Scope,
    pub quantity: Portion<Quantity>,
    pub write_off: bool,
}

impl Rule for Unlock {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Unlock);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let id = &self.lock_id;
        let skus = self.skus(tx)?;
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
        let mut held = Quantity::ZERO;
        for sku in &skus {
            let key = tx.item_key(&self.warehouse_id, sku);
            let item = tx.get::<Item>(&key)?.ok_or(INCONSISTENT)?;
            let index = item.lock_index(id).ok_or(INCONSISTENT)?;
            let mut holdings = item.locks[index].holdings.clone();
            holdings.retain(|(place, _)| self.scope.matches(place));
            held += total(&holdings);
            if self.is_whole_lock() || !holdings.is_empty() {
                self.lift(tx, &key, index, &holdings)?;
            }
        }
        let there = if self.scope == Scope::default() {
            String::new()
        } else {
            format!(" at {}", self.scope)
        };
        match self.quantity {
            Portion::Part(quantity) if quantity > held => {
                refuse!(ExceedsLock, "lock {id} holds {held}{there}, not {quantity}")
            }
            Portion::Part(quantity) => tx.check_units_of(&skus[0], quantity, held),
            Portion::All if held.is_zero() && !self.is_whole_lock() => {
                refuse!(ExceedsLock, "lock {id} holds nothing{there}")
            }
            Portion::All => Ok(()),
        }
    }
}

impl Unlock {
    /// Those that it is to act on: the lock's, or else the SKU of a recall that stands here.
    fn skus(&self, tx: &Tx) -> Result<Vec<SkuId>, Stop> {
        let (owner, id) = (&tx.origin.owner_id, &self.lock_id);
        let is_wanted = |sku: &&SkuId| self.sku_id.as_ref().is_none_or(|wanted| wanted == *sku);
        let index = tx.get::<LockIndex>(&Key::lock(owner, &self.warehouse_id, id))?;
        let listed = index.iter().flat_map(|index| &index.sku_ids);
        let mut skus: Vec<_> = listed.filter(is_wanted).cloned().collect();
        if skus.is_empty() {
            let recalled = tx.get::<Recall>(&Key::recall(owner, id))?.map(|recall| &recall.sku_id);
            if let Some(sku) = recalled.filter(is_wanted)
                && let Some(item) = tx.get::<Item>(&tx.item_key(&self.warehouse_id, sku))?
            {
                skus.extend(item.lock_index(id).map(|_| sku.clone()));
            }
        }
        Ok(skus)
    }

    fn is_whole_lock(&self) -> bool {
        matches!(self.quantity, Portion::All) && self.scope == Scope::default()
    }

    fn lift(
        &self,
        tx: &mut Tx,
        key: &Key,
        index: usize,
        holdings: &[(Place, Quantity)],
    ) -> Result<(), Stop> {
        let item = tx.edit::<Item>(key)?;
        let lock = &item.locks[index];
        let (is_recall, reason) = (lock.kind == LockKind::Recall, lock.reason.clone());
        if is_recall && !self.write_off {
            refuse!(
                InvalidField("lock_id"),
                "lock {} is a recall: lift it with LiftRecall, or set write_off",
                self.lock_id
            );
        }
        if lock.free_only && !self.write_off && !self.is_whole_lock() {
            refuse!(
                InvalidField("all"),
                "lock {} takes whatever is free in its scope, so it can only be lifted as a whole",
                self.lock_id
            );
        }
        let mut left =
            if let Portion::Part(quantity) = self.quantity { quantity } else { Quantity::MAX };
        let parts: Vec<_> =
            holdings.iter().map(|(place, held)| (place, held.supply(&mut left))).collect();
        for (place, part) in parts.into_iter().rev() {
            if self.write_off {
                item.lock_more(index, place, -part);
                item.at(place).counts.on_hand -= part;
            } else {
                item.unlock(index, place, part);
            }
        }
        if self.is_whole_lock() && !is_recall {
            item.locks.remove(index);
        }
        tx.reason = reason;
        Ok(())
    }
}
