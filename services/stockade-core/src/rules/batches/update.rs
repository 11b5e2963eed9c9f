//! `UpdateBatch`: corrects, adds or removes a batch's expiry.

use super::batch_not_found;
use crate::{
    BatchIndex, BatchNo, ChangeKind, Correction, Item, Key, Lock, LockKind, SkuId, Text, Time,
    Transfer,
    rules::Rule,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct UpdateBatch {
    pub sku_id: SkuId,
    /// Not empty.
    pub batch_no: BatchNo,
    pub expire_time: Option<Time>,
    pub reason: Text,
}

impl Rule for UpdateBatch {
    const KIND: Option<ChangeKind> = Some(ChangeKind::UpdateBatch);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let &Self { ref sku_id, ref batch_no, expire_time, .. } = self;
        let index_key = Key::batch_index(&tx.origin.owner_id, sku_id, batch_no);
        let found = tx.whereabouts(&index_key)?;
        if found.items.is_empty() {
            return Err(batch_not_found(sku_id, batch_no).into());
        }
        tx.reason = self.reason.clone();
        tx.edit::<BatchIndex>(&index_key)?.correction = Some(Correction { expire_time });
        for key in &found.transfers {
            let transfer = tx.edit::<Transfer>(key)?;
            transfer.version += 1;
            let lines = transfer.lines.iter_mut();
            for line in lines.filter(|line| line.sku_id == *sku_id && line.batch_no == *batch_no) {
                line.expire_time = expire_time;
            }
        }
        let now = tx.moment.now;
        for key in &found.items {
            self.correct(tx.edit(key)?, now);
            tx.apply_losses(key)?;
            tx.review_holders(key)?;
        }
        Ok(())
    }
}

impl UpdateBatch {
    fn correct(&self, item: &mut Item, now: Time) {
        let mut changed = Vec::new();
        for position in item.positions.iter_mut().filter(|p| p.place.batch_no == self.batch_no) {
            if std::mem::replace(&mut position.expire_time, self.expire_time) != self.expire_time {
                changed.push(position.place.clone());
            }
        }
        for place in changed {
            if item.is_held_at(&place) {
                item.review(&place);
            }
        }
        let holds_batch = |lock: &Lock| {
            lock.kind == LockKind::Expiry && lock.scope.batch_no.as_ref() == Some(&self.batch_no)
        };
        if self.expire_time.is_none_or(|expiry| expiry > now)
            && let Some(index) = item.locks.iter().position(holds_batch)
        {
            item.lift(index);
        }
    }
}
