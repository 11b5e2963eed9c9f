//! `LockStock`: keeps stock from sale.

use crate::{
    ChangeKind, Counts, Item, Key, Lock, LockId, LockKind, Need, Quantity, Scope, SkuId, Text,
    WarehouseId,
    allocation::total,
    refusal::refuse,
    rules::{Portion, Rule, line_number},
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
}

impl Rule for LockStock {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Lock);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = tx.item_key(&self.warehouse_id, &self.sku_id);
        let lock_key = Key::lock(&key.owner_id, &self.warehouse_id, &self.lock_id);
        tx.require([Need::Record(key.clone()), Need::Vacancy(lock_key.clone())])?;
        if tx.record(&lock_key)?.is_some() {
            refuse!(LockExists, "lock {} is still in force: use another lock_id", self.lock_id);
        }
        tx.reason = self.reason.clone();
        tx.apply_losses(&key)?;

        let (kind, wanted) = match self.quantity {
            Portion::All => (LockKind::Standing, Quantity::MAX),
            Portion::Part(quantity) => (LockKind::Quantity, quantity),
        };
        let Self { lock_id, reason, scope, .. } = self.clone();
        let lock =
            Lock { lock_id, kind, reason, scope, holdings: Vec::new(), create_time: tx.moment.now };
        let item = tx.edit::<Item>(&key)?;
        let index = item.add_lock(lock);
        let mut locked = Quantity::ZERO;
        // Free stock first, so that as few reservations as possible are disturbed.
        for offer in [Counts::free, Counts::unlocked] {
            let mut chosen = item.choose(wanted - locked, |position| {
                if self.scope.matches(&position.place) {
                    offer(position.counts)
                } else {
                    Quantity::ZERO
                }
            });
            chosen.sort_unstable();
            locked += total(&chosen);
            for (place, quantity) in chosen {
                item.lock_more(index, &place, quantity);
            }
        }
        if kind == LockKind::Standing {
            Ok(())
        } else {
            tx.check_covered(line_number(0), &key, wanted, locked)
        }
    }
}
