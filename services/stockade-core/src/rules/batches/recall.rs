//! `RecallBatch` and `LiftRecall`. A recall is a standing lock in each warehouse that the batch comes to.

use super::batch_not_found;
use crate::{
    BatchIndex, BatchNo, ChangeKind, Item, Key, Lock, LockId, LockKind, Locked, Need, Quantity,
    Recall, Scope, SkuId, Text, Transfer,
    refusal::refuse,
    rules::Rule,
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct RecallBatch {
    pub lock_id: LockId,
    pub sku_id: SkuId,
    /// Not empty.
    pub batch_no: BatchNo,
    pub reason: Text,
    pub allow_missing: bool,
}

#[derive(Clone, Debug)]
pub struct LiftRecall {
    pub lock_id: LockId,
    /// What the caller takes the recall to be of.
    pub sku_id: Option<SkuId>,
    pub batch_no: Option<BatchNo>,
    pub reason: Text,
}

impl Rule for RecallBatch {
    const KIND: Option<ChangeKind> = Some(ChangeKind::RecallBatch);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let Self { lock_id, sku_id, batch_no, reason, allow_missing } = self.clone();
        let owner = &tx.origin.owner_id;
        let (key, index_key) =
            (Key::recall(owner, &lock_id), Key::batch_index(owner, &sku_id, &batch_no));
        tx.require([Need::Record(index_key.clone()), Need::Vacancy(key.clone())])?;
        let found = tx.whereabouts(&index_key)?;
        let locks = found.items.iter().map(|item| Key::lock(owner, &item.warehouse_id, &lock_id));
        tx.require(locks.clone().map(Need::Vacancy))?;
        for taken in locks.chain([key.clone()]) {
            if tx.record(&taken)?.is_some() {
                refuse!(LockExists, "lock {lock_id} is still in force: use another lock_id");
            }
        }
        if found.items.is_empty() && !allow_missing {
            return Err(batch_not_found(&sku_id, &batch_no).into());
        }

        for item in &found.items {
            let quantity = tx.place_recall(item, &batch_no, lock_id.clone(), reason.clone())?;
            let mut in_transit = Quantity::ZERO;
            for transfer in &found.transfers {
                let transfer = tx.get::<Transfer>(transfer)?.ok_or(INCONSISTENT)?;
                in_transit += transfer.in_transit_to(item, &batch_no);
            }
            tx.reply.locked.push(Locked {
                warehouse_id: item.warehouse_id.clone(),
                quantity,
                in_transit,
            });
        }
        tx.edit::<BatchIndex>(&index_key)?.recalls.push((lock_id, reason.clone()));
        tx.put(key, Recall { sku_id, batch_no });
        tx.reason = reason;
        Ok(())
    }
}

impl Tx<'_> {
    /// Says how much it has locked.
    pub(crate) fn place_recall(
        &mut self,
        key: &Key,
        batch: &BatchNo,
        lock_id: LockId,
        reason: Text,
    ) -> Result<Quantity, Stop> {
        let scope = Scope { location_id: None, batch_no: Some(batch.clone()) };
        let (kind, create_time) = (LockKind::Recall, self.moment.now);
        let item = self.edit::<Item>(key)?;
        let index =
            item.add_lock(Lock { lock_id, kind, reason, scope, create_time, ..Lock::default() });
        Ok(item.fill_lock(index, Quantity::MAX, false))
    }
}

impl Rule for LiftRecall {
    const KIND: Option<ChangeKind> = Some(ChangeKind::LiftRecall);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (owner, id) = (&tx.origin.owner_id, &self.lock_id);
        let key = Key::recall(owner, id);
        let Some(Recall { sku_id, batch_no }) = tx.get::<Recall>(&key)?.cloned() else {
            refuse!(LockNotFound, "no recall {id} is in force");
        };
        if self.sku_id.as_ref().is_some_and(|named| *named != sku_id)
            || self.batch_no.as_ref().is_some_and(|named| *named != batch_no)
        {
            refuse!(LockNotFound, "recall {id} is of batch \"{batch_no}\" of SKU {sku_id}");
        }
        let index_key = Key::batch_index(owner, &sku_id, &batch_no);
        for item in tx.whereabouts(&index_key)?.items {
            let item = tx.edit::<Item>(&item)?;
            let is_it = |lock: &Lock| lock.lock_id == *id && lock.kind == LockKind::Recall;
            item.lift(item.locks.iter().position(is_it).ok_or(INCONSISTENT)?);
        }
        tx.edit::<BatchIndex>(&index_key)?.recalls.retain(|(listed, _)| listed != id);
        tx.edits.insert(key, None);
        tx.reason = self.reason.clone();
        Ok(())
    }
}
