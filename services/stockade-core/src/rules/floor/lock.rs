//! `LockStock`: keeps stock from sale.

use crate::{
    ChangeKind, Item, Key, Lock, LockId, LockKind, Locked, Need, Quantity, Scope, SkuId, Text,
    WarehouseId,
    refusal::refuse,
    rules::{Portion, Rule, line_number, shortage::Wanted},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct LockStock {
    pub warehouse_id: WarehouseId,
    pub lock_id: LockId,
    pub reason: Text,
    pub sku_id: SkuId,
    pub scope: Scope,
    pub quantity: Portion<Quantity>,
    pub free_only: bool,
}

impl Rule for LockStock {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Lock);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = tx.item_key(&self.warehouse_id, &self.sku_id);
        let lock_key = Key::lock(&key.owner_id, &self.warehouse_id, &self.lock_id);
        tx.require([Need::Record(key.clone()), Need::Vacancy(lock_key.clone())])?;
        let is_on_item =
            tx.get::<Item>(&key)?.and_then(|item| item.lock_index(&self.lock_id)).is_some();
        if is_on_item || tx.record(&lock_key)?.is_some() {
            refuse!(LockExists, "lock {} is still in force: use another lock_id", self.lock_id);
        }
        tx.reason = self.reason.clone();
        tx.apply_losses(&key)?;

        let (kind, wanted) = match self.quantity {
            Portion::All => (LockKind::Standing, None),
            Portion::Part(quantity) => (LockKind::Quantity, Some(quantity)),
        };
        let Self { warehouse_id, lock_id, reason, scope, free_only, .. } = self.clone();
        let lock = Lock {
            lock_id,
            kind,
            reason,
            scope: scope.clone(),
            holdings: Vec::new(),
            create_time: tx.moment.now,
            free_only: free_only && kind == LockKind::Standing,
        };
        let mut item = tx.get::<Item>(&key)?.cloned().unwrap_or_default();
        let index = item.add_lock(lock);
        let quantity = item.fill_lock(index, wanted.unwrap_or(Quantity::MAX), free_only);
        if let Some(wanted) = wanted {
            tx.check_units(&self.sku_id, wanted)?;
            let (line_id, constraints) = (line_number(0), &scope.into());
            tx.check_covered(
                Wanted { line_id, item: &key, constraints, quantity: wanted },
                quantity,
            )?;
        }
        tx.put(key, item);
        tx.reply.locked.push(Locked { warehouse_id, quantity, in_transit: Quantity::ZERO });
        Ok(())
    }
}
