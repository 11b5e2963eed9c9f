//! `DispatchTransfer` and `ReceiveTransfer`: between warehouses, through `in_transit`.

use super::arrival::Arrival;
use crate::{
    ChangeKind, Item, Key, LockId, Need, Quantity, Reason, Transfer, TransferId, TransferLine,
    WarehouseId,
    refusal::refuse,
    rules::{At, Rule, line_number},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct DispatchTransfer {
    pub warehouse_id: WarehouseId,
    pub transfer_id: TransferId,
    /// Differs from `warehouse_id`.
    pub to_warehouse_id: WarehouseId,
    pub lines: Vec<DispatchLine>,
}

#[derive(Clone, Debug)]
pub struct DispatchLine {
    pub at: At,
    pub quantity: Quantity,
}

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

impl Transfer {
    fn line_index(&self, at: &At) -> Option<usize> {
        self.lines
            .iter()
            .position(|line| line.sku_id == at.sku_id && line.batch_no == at.place.batch_no)
    }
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
        if tx.record(&key)?.is_some() {
            refuse!(
                TransferExists,
                "transfer {} exists: use another transfer_id",
                self.transfer_id
            );
        }
        let mut transfer = Transfer {
            warehouse_id: self.warehouse_id.clone(),
            to_warehouse_id: self.to_warehouse_id.clone(),
            version: 1,
            lines: Vec::new(),
            create_time: tx.moment.now,
        };
        for (index, &DispatchLine { ref at, quantity }) in self.lines.iter().enumerate() {
            let source = tx.item_key(&self.warehouse_id, &at.sku_id);
            tx.apply_losses(&source)?;
            let position = tx.edit::<Item>(&source)?.at(&at.place);
            let (free, expire_time) = (position.counts.free(), position.expire_time);
            position.counts.on_hand -= quantity;
            tx.check_covered(line_number(index), &source, quantity, free)?;

            // A batch that the destination would refuse is refused before it travels.
            let destination = tx.item_key(&self.to_warehouse_id, &at.sku_id);
            tx.batch_expiry(&destination, &at.place.batch_no, expire_time)?;
            tx.edit::<Item>(&destination)?.in_transit += quantity;
            let index = transfer.line_index(at).unwrap_or_else(|| {
                let (sku_id, batch_no) = (at.sku_id.clone(), at.place.batch_no.clone());
                transfer.lines.push(TransferLine {
                    sku_id,
                    batch_no,
                    expire_time,
                    ..TransferLine::default()
                });
                transfer.lines.len() - 1
            });
            transfer.lines[index].dispatched += quantity;
        }
        tx.subject = Some(key.clone());
        tx.put(key, transfer);
        Ok(())
    }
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
            line.received += quantity;
            let item = tx.item_key(warehouse, &at.sku_id);
            tx.edit::<Item>(&item)?.in_transit -= quantity;
            let arrival = Arrival {
                place: &at.place,
                quantity,
                expire_time: line.expire_time,
                lock_id: lock_id.as_ref(),
            };
            tx.arrive(&item, &arrival).map_err(with_way_out)?;
        }
        if self.close {
            let missing: Vec<_> =
                transfer.lines.iter_mut().filter(|line| line.in_transit().is_positive()).collect();
            tx.require_items(warehouse, missing.iter().map(|line| &line.sku_id))?;
            for line in missing {
                tx.edit::<Item>(&tx.item_key(warehouse, &line.sku_id))?.in_transit -=
                    line.in_transit();
                line.written_off += line.in_transit();
            }
        }
        transfer.version += 1;
        tx.subject = Some(key.clone());
        tx.put(key, transfer);
        Ok(())
    }
}

/// The destination can take in other goods of the unnamed batch while these travel. They have then
/// arrived, but a transfer keeps its batch, so the usual advice alone would lead nowhere.
fn with_way_out(mut stop: Stop) -> Stop {
    if let Stop::Refused(refusal) = &mut stop
        && refusal.reason == Reason::BatchExpiryConflict
    {
        for cause in &mut refusal.causes {
            cause.push_str(", so close the transfer without them and use ReceiveStock");
        }
    }
    stop
}
