//! How stock enters a position from outside, whether received, found or transferred.

use crate::{
    Batch, BatchNo, Item, Key, Lock, LockId, Need, Place, Position, Quantity, Record, Text, Time,
    WarehouseId,
    refusal::{check_total, refuse},
    rules::At,
    tx::{Stop, Tx},
};

pub(super) struct Arrival<'a> {
    pub place: &'a Place,
    pub quantity: Quantity,
    pub expire_time: Option<Time>,
    pub lock_id: Option<&'a LockId>,
}

impl Tx<'_> {
    /// Asks for the items and batches that stock may arrive at.
    pub(super) fn require_arrivals<'s>(
        &self,
        warehouse: &WarehouseId,
        all: impl IntoIterator<Item = &'s At>,
    ) -> Result<(), Stop> {
        self.require(all.into_iter().flat_map(
            |At { sku_id, place: Place { batch_no: batch, .. } }| {
                let item = self.item_key(warehouse, sku_id);
                let batch = (!batch.is_empty()).then(|| Need::Record(Key::batch(&item, batch)));
                [Need::Record(item)].into_iter().chain(batch)
            },
        ))
    }

    /// The expiry of a batch that arrives stating `stated`. A named batch's is remembered for good,
    /// so that a late return inherits it; the unnamed batch has one only while it has stock.
    pub(super) fn batch_expiry(
        &mut self,
        key: &Key,
        batch: &BatchNo,
        stated: Option<Time>,
    ) -> Result<Option<Time>, Stop> {
        let batch_key = (!batch.is_empty()).then(|| Key::batch(key, batch));
        let remembered = match &batch_key {
            Some(batch_key) => self.get::<Batch>(batch_key)?.map(|batch| Some(batch.expire_time)),
            None => None,
        };
        // Stock that this request has removed counts too, or a correction could shed an expiry.
        let items = [self.before(key)?.and_then(Record::item), self.get(key)?];
        let in_stock = || {
            items.iter().flatten().find_map(|item| {
                item.positions.iter().find(|Position { place, counts, .. }| {
                    place.batch_no == *batch
                        && (counts.on_hand + item.displaced_at(place)).is_positive()
                })
            })
        };
        match (remembered.or_else(|| in_stock().map(|position| position.expire_time)), stated) {
            (Some(known), None) => Ok(known),
            (Some(known), Some(_)) if known == stated => Ok(known),
            (Some(known), Some(_)) => refuse!(
                BatchExpiryConflict,
                "batch \"{batch}\" of SKU {} is known in warehouse {} with {} expiry: goods with a different one need a batch_no of their own",
                key.sku_id,
                key.warehouse_id,
                if known.is_some() { "another" } else { "no" }
            ),
            (None, _) => {
                if let Some((batch_key, expire_time)) = batch_key.zip(stated) {
                    self.put(batch_key, Batch { expire_time });
                }
                Ok(stated)
            }
        }
    }

    pub(super) fn arrive(&mut self, key: &Key, arrival: &Arrival) -> Result<(), Stop> {
        let &Arrival { place, quantity, expire_time, lock_id } = arrival;
        let (expiry, now) =
            (self.batch_expiry(key, &place.batch_no, expire_time)?, self.moment.now);
        let item = self.edit::<Item>(key)?;
        item.put(place, quantity, expiry, now);
        // At once, since a later line could hide a sum that had saturated.
        check_total(&key.sku_id, item.counts_at(place).on_hand)?;
        let Some(lock_id) = lock_id else {
            item.capture(place, quantity, |_| true);
            return Ok(());
        };
        let index = item.lock_index(lock_id).unwrap_or_else(|| {
            let reason = Text::trusted("arrived locked");
            item.add_lock(Lock {
                lock_id: lock_id.clone(),
                reason,
                create_time: now,
                ..Lock::default()
            })
        });
        item.lock_more(index, place, quantity);
        Ok(())
    }
}
