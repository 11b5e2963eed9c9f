//! `ReceiveTransfer`: takes goods in at the destination.

use crate::{
    ChangeKind, Item, Key, LockId, Parcel, Quantity, Transfer, TransferId, TransferLine,
    WarehouseId,
    refusal::refuse,
    rules::{At, Rule, floor::arrival::arrival_lock},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct ReceiveTransfer {
    /// The destination.
    pub warehouse_id: WarehouseId,
    pub transfer_id: TransferId,
    pub lines: Vec<ReceiveTransferLine>,
    pub close: bool,
}

#[derive(Clone, Debug)]
pub struct ReceiveTransferLine {
    pub at: At,
    pub quantity: Quantity,
    pub lock_id: Option<LockId>,
}

impl Rule for ReceiveTransfer {
    const KIND: Option<ChangeKind> = Some(ChangeKind::ReceiveTransfer);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (id, warehouse) = (&self.transfer_id, &self.warehouse_id);
        let key = Key::transfer(&tx.origin.owner_id, id);
        let Some(mut transfer) =
            tx.get::<Transfer>(&key)?.filter(|t| t.to_warehouse_id == *warehouse).cloned()
        else {
            refuse!(TransferNotFound, "there is no transfer {id} to warehouse {warehouse}");
        };
        if transfer.is_closed() {
            refuse!(TransferClosed, "transfer {id} is closed");
        }
        tx.require_arrivals(warehouse, self.lines.iter().map(|line| &line.at))?;
        tx.require_units(self.lines.iter().map(|line| (&line.at.sku_id, line.quantity)))?;
        for &ReceiveTransferLine { ref at, quantity, ref lock_id } in &self.lines {
            let Some(index) = transfer.line_index(at) else {
                refuse!(
                    LineNotFound,
                    "transfer {id} has no batch \"{}\" of SKU {}",
                    at.place.batch_no,
                    at.sku_id
                );
            };
            let line = &mut transfer.lines[index];
            if quantity > line.in_transit() {
                refuse!(
                    ExceedsTransfer,
                    "transfer {id} has {} of SKU {} in transit, not {quantity}",
                    line.in_transit(),
                    at.sku_id
                );
            }
            tx.check_units_of(&at.sku_id, quantity, line.in_transit())?;
            let item = tx.item_key(warehouse, &at.sku_id);
            tx.edit::<Item>(&item)?.expect_transfer(-quantity, transfer.expect_time);
            for parcel in line.receive(quantity, lock_id.as_ref()) {
                tx.unload(&item, &at.place, line, parcel, false)?;
            }
        }
        if self.close {
            let missing: Vec<_> =
                transfer.lines.iter_mut().filter(|line| line.in_transit().is_positive()).collect();
            tx.require_items(warehouse, missing.iter().map(|line| &line.sku_id))?;
            for line in missing {
                let item = tx.edit::<Item>(&tx.item_key(warehouse, &line.sku_id))?;
                item.expect_transfer(-line.in_transit(), transfer.expect_time);
                line.written_off += line.in_transit();
                line.parcels.clear();
            }
        }
        tx.put_transfer(id, transfer)
    }
}

impl TransferLine {
    /// The goods that have arrived, each with the lock that it comes under. A receipt cannot say which
    /// they are, so those of the lock that it names come first, and free ones last.
    fn receive(&mut self, mut quantity: Quantity, lock_id: Option<&LockId>) -> Vec<Parcel> {
        self.received += quantity;
        self.parcels.sort_by_key(|Parcel { lock, .. }| {
            (lock.is_none(), lock.as_ref().map(|(id, _)| id) != lock_id)
        });
        let mut arrived = Vec::new();
        self.parcels.retain_mut(|parcel| {
            let part = parcel.quantity.supply(&mut quantity);
            if part.is_positive() {
                let lock = parcel.lock.clone().or_else(|| arrival_lock(lock_id));
                arrived.push(Parcel { quantity: part, lock, ..parcel.clone() });
            }
            parcel.quantity -= part;
            parcel.quantity.is_positive()
        });
        arrived
    }
}
