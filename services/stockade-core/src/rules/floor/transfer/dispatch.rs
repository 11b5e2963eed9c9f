//! `DispatchTransfer`: sends goods on their way.

use crate::{
    ChangeKind, Item, Key, LockId, LockKind, Need, Parcel, Quantity, Question, Record, Time,
    Transfer, TransferId, TransferLine, WarehouseId,
    refusal::refuse,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct DispatchTransfer {
    pub warehouse_id: WarehouseId,
    pub transfer_id: TransferId,
    /// Differs from `warehouse_id`.
    pub to_warehouse_id: WarehouseId,
    pub lines: Vec<DispatchLine>,
    pub expect_time: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct DispatchLine {
    pub at: At,
    pub quantity: Quantity,
    /// Send this lock's goods, and not free ones.
    pub lock_id: Option<LockId>,
}

impl Rule for DispatchTransfer {
    const KIND: Option<ChangeKind> = Some(ChangeKind::DispatchTransfer);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = Key::transfer(&tx.origin.owner_id, &self.transfer_id);
        let sources = self
            .lines
            .iter()
            .map(|line| Need::Record(tx.item_key(&self.warehouse_id, &line.at.sku_id)));
        tx.require(sources.chain([Need::Vacancy(key.clone())]))?;
        tx.require_arrivals(&self.to_warehouse_id, self.lines.iter().map(|line| &line.at))?;
        tx.require_units(self.lines.iter().map(|line| (&line.at.sku_id, line.quantity)))?;
        if tx.record(&key)?.is_some() {
            refuse!(
                TransferExists,
                "transfer {} exists: use another transfer_id",
                self.transfer_id
            );
        }
        self.check_destination(tx)?;
        let mut transfer = Transfer {
            warehouse_id: self.warehouse_id.clone(),
            to_warehouse_id: self.to_warehouse_id.clone(),
            create_time: tx.moment.now,
            expect_time: self.expect_time,
            ..Transfer::default()
        };
        for (index, line) in self.lines.iter().enumerate() {
            let At { sku_id, place } = line.at.clone();
            let (parcel, expire_time) =
                line.load(tx, index, &tx.item_key(&self.warehouse_id, &sku_id))?;
            let destination = tx.item_key(&self.to_warehouse_id, &sku_id);
            tx.awaiting(&destination)?.expect_transfer(line.quantity, self.expect_time);
            // A batch that the destination would refuse is refused before it travels.
            tx.batch_expiry(&destination, &place.batch_no, expire_time)?;

            let index = transfer.line_index(&line.at).unwrap_or_else(|| {
                let batch_no = place.batch_no;
                transfer.lines.push(TransferLine {
                    sku_id,
                    batch_no,
                    expire_time,
                    ..TransferLine::default()
                });
                transfer.lines.len() - 1
            });
            transfer.lines[index].dispatched += line.quantity;
            transfer.lines[index].parcels.push(parcel);
        }
        tx.put_transfer(&self.transfer_id, transfer)
    }
}

impl DispatchTransfer {
    /// An owner who keeps warehouse records can send goods only to a warehouse that is known.
    fn check_destination(&self, tx: &Tx) -> Result<(), Stop> {
        let (owner, to) = (&tx.origin.owner_id, &self.to_warehouse_id);
        let first = tx.item_key(to, &self.lines[0].at.sku_id);
        let is_stocked = |record: &Record| record.item().is_some_and(|item| !item.is_only_awaited);
        if tx.record(&first)?.is_some_and(is_stocked) || tx.warehouse_of(&first)?.is_some() {
            return Ok(());
        }
        let in_group = || {
            let changed = tx
                .working_set
                .slots()
                .filter(|(key, slot)| slot.is_changed && key.owner_id == *owner);
            changed.filter_map(|(key, slot)| Some((key, slot.current.as_ref()?)))
        };
        let has_records = tx.ask(Question::AnyWarehouse)?
            || in_group().any(|(_, record)| record.warehouse().is_some());
        if has_records
            && !tx.ask(Question::StockIn(to.clone()))?
            && !in_group().any(|(key, record)| key.warehouse_id == *to && is_stocked(record))
        {
            refuse!(
                WarehouseNotFound,
                "warehouse {to} has neither a record nor stock: check its id, or use PutWarehouse"
            );
        }
        Ok(())
    }
}

impl DispatchLine {
    /// Takes the goods out of their position, and gives their expiry too.
    fn load(&self, tx: &mut Tx, index: usize, key: &Key) -> Result<(Parcel, Option<Time>), Stop> {
        let (place, quantity) = (&self.at.place, self.quantity);
        tx.check_units(&key.sku_id, quantity)?;
        tx.apply_losses(key)?;
        let source = tx.edit::<Item>(key)?.at(place).clone();
        let mut lock = None;
        if let Some(id) = &self.lock_id {
            let item = tx.edit::<Item>(key)?;
            let index = item.lock_holding(key, id, place, quantity)?;
            // A recall or an expiry locks them wherever they arrive, for as long as it holds.
            if !matches!(item.locks[index].kind, LockKind::Recall | LockKind::Expiry) {
                lock = Some((id.clone(), item.locks[index].reason.clone()));
            }
            item.lock_more(index, place, -quantity);
            item.at(place).counts.on_hand -= quantity;
        } else {
            tx.check_covered_at(index, (key, place), quantity, source.counts.free())?;
            tx.edit::<Item>(key)?.at(place).remove_free(quantity);
        }
        let (location_id, receive_time) = (source.place.location_id, source.receive_time);
        let to_put_back = source.to_put_back.min(quantity);
        Ok((Parcel { location_id, quantity, receive_time, to_put_back, lock }, source.expire_time))
    }
}
