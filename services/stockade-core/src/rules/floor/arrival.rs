//! How stock enters a position from outside, whether received, found or transferred.

use crate::{
    Batch, BatchIndex, BatchNo, Item, Key, LocationId, Lock, LockId, Need, Place, Position,
    Quantity, Question, Reason, Record, Refusal, Text, Time, WarehouseId, ZoneUse, invisible,
    refusal::{check_total, refuse},
    rules::At,
    tx::{Stop, Tx},
};

pub(in crate::rules) struct Arrival<'a> {
    pub place: &'a Place,
    pub quantity: Quantity,
    pub expire_time: Option<Time>,
    pub receive_time: Time,
    /// The lock that it arrives under, and the reason for a lock that is new.
    pub lock: Option<(LockId, Text)>,
    /// The goods were at this location all along, so it needs no zone.
    pub was_there: bool,
}

impl<'a> Arrival<'a> {
    pub fn new(place: &'a Place, quantity: Quantity, now: Time) -> Self {
        Self { place, quantity, expire_time: None, receive_time: now, lock: None, was_there: false }
    }
}

pub(in crate::rules) fn arrival_lock(id: Option<&LockId>) -> Option<(LockId, Text)> {
    id.map(|id| (id.clone(), Text::trusted("arrived locked")))
}

impl Tx<'_> {
    /// Asks for the items and batches that stock may arrive at.
    pub(in crate::rules) fn require_arrivals<'s>(
        &self,
        warehouse: &WarehouseId,
        all: impl IntoIterator<Item = &'s At>,
    ) -> Result<(), Stop> {
        self.require(all.into_iter().flat_map(|At { sku_id, place }| {
            let (item, batch) = (self.item_key(warehouse, sku_id), &place.batch_no);
            let of_batch =
                || [Key::batch(&item, batch), Key::batch_index(&item.owner_id, sku_id, batch)];
            let of_batch = (!batch.is_empty()).then(of_batch).into_iter().flatten();
            of_batch.chain([item]).map(Need::Record)
        }))
    }

    /// Refuses an id with a character that cannot be seen, unless it is stored already.
    fn check_visible(
        &self,
        field: &'static str,
        id: &str,
        is_stored: impl FnOnce() -> Question,
    ) -> Result<(), Stop> {
        match invisible::first_in(id) {
            Some(found) if !self.ask(is_stored())? => Err(invisible_in(field, id, found)),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_new_item(&self, key: &Key) -> Result<(), Stop> {
        match self.before(key)? {
            Some(_) => Ok(()),
            None => self.check_visible("sku_id", key.sku_id.as_str(), || {
                Question::ItemOf(key.sku_id.clone())
            }),
        }
    }

    /// An item that goods are on their way to, to be edited.
    pub(crate) fn awaiting(&mut self, key: &Key) -> Result<&mut Item, Stop> {
        let is_new = self.record(key)?.is_none();
        let item = self.edit::<Item>(key)?;
        item.is_only_awaited |= is_new;
        Ok(item)
    }

    /// The use of a location that goods are to arrive at.
    pub(in crate::rules) fn admit(
        &self,
        key: &Key,
        location: &LocationId,
        was_there: bool,
    ) -> Result<ZoneUse, Stop> {
        let layout = self.warehouse_of(key)?.map(|warehouse| &warehouse.fields.layout);
        let layout = layout.filter(|layout| !layout.zones().is_empty());
        let zone = layout.and_then(|layout| layout.zone_of(location));
        if !was_there {
            let is_stored = || Question::StockAt(key.warehouse_id.clone(), location.clone());
            self.check_visible("location_id", location.as_str(), is_stored)?;
            if layout.is_some() && zone.is_none() {
                refuse!(
                    LocationNotFound,
                    "location \"{location}\" is in no zone of warehouse {}",
                    key.warehouse_id
                );
            }
        }
        Ok(zone.map_or_default(|zone| zone.zone_use))
    }

    /// The expiry of a batch that arrives stating `stated`. A named batch's is remembered for good,
    /// so that a late return inherits it; the unnamed batch has one only while it has stock.
    pub(in crate::rules) fn batch_expiry(
        &mut self,
        key: &Key,
        batch: &BatchNo,
        stated: Option<Time>,
    ) -> Result<Option<Time>, Stop> {
        let batch_key = (!batch.is_empty()).then(|| Key::batch(key, batch));
        let mut remembered = None;
        if let Some(batch_key) = &batch_key {
            self.list_in_index(key, batch)?;
            let first = self.get::<Batch>(batch_key)?.map(|batch| Some(batch.expire_time));
            let index =
                self.get::<BatchIndex>(&Key::batch_index(&key.owner_id, &key.sku_id, batch))?;
            remembered =
                index.and_then(|index| index.correction).map(|fixed| fixed.expire_time).or(first);
        }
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
                "batch \"{batch}\" of SKU {} is known in warehouse {} with {}: {}goods with a different one need a batch_no of their own",
                key.sku_id,
                key.warehouse_id,
                known.map_or("no expiry".into(), |known| format!("the expiry {known}")),
                if batch.is_empty() { "" } else { "UpdateBatch corrects that, and " }
            ),
            (None, _) => {
                if let Some((batch_key, expire_time)) = batch_key.zip(stated) {
                    self.put(batch_key, Batch { expire_time });
                }
                Ok(stated)
            }
        }
    }

    /// On a batch's first way to a warehouse, notes that, and extends its recalls to there.
    fn list_in_index(&mut self, key: &Key, batch: &BatchNo) -> Result<(), Stop> {
        let index_key = Key::batch_index(&key.owner_id, &key.sku_id, batch);
        match (self.get::<BatchIndex>(&index_key)?, invisible::first_in(batch.as_str())) {
            (Some(index), _) if index.warehouse_ids.contains(&key.warehouse_id) => return Ok(()),
            (None, Some(found)) => return Err(invisible_in("batch_no", batch.as_str(), found)),
            _ => {}
        }
        let index = self.edit::<BatchIndex>(&index_key)?;
        index.warehouse_ids.insert(key.warehouse_id.clone());
        for (lock_id, reason) in index.recalls.clone() {
            self.place_recall(key, batch, lock_id, reason)?;
        }
        Ok(())
    }

    pub(in crate::rules) fn arrive(&mut self, key: &Key, arrival: Arrival) -> Result<(), Stop> {
        let Arrival { place, quantity, expire_time, receive_time, lock, was_there } = arrival;
        self.check_new_item(key)?;
        let zone_use = self.admit(key, &place.location_id, was_there)?;
        let (expire_time, now) =
            (self.batch_expiry(key, &place.batch_no, expire_time)?, self.moment.now);
        let item = self.edit::<Item>(key)?;
        let like = Position {
            place: place.clone(),
            expire_time,
            receive_time,
            zone_use,
            move_time: Some(now),
            ..Position::default()
        };
        item.put(quantity, &like);
        // At once, since a later line could hide a sum that had saturated.
        check_total(&key.sku_id, item.counts_at(place).on_hand)?;
        let Some((lock_id, reason)) = lock else {
            item.capture(place, quantity, |_| true);
            return Ok(());
        };
        let index = item.lock_index(&lock_id).unwrap_or_else(|| {
            item.add_lock(Lock { lock_id, reason, create_time: now, ..Lock::default() })
        });
        item.lock_more(index, place, quantity);
        Ok(())
    }
}

fn invisible_in(field: &'static str, id: &str, found: char) -> Stop {
    let (id, code) = (id.escape_debug(), u32::from(found));
    let cause = format!("{field} \"{id}\" has the invisible character U+{code:04X}: remove it");
    Refusal::new(Reason::InvalidField(field), cause).into()
}
