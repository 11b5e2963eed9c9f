//! `CancelTransfer`: gives what is in transit back to the source.

use crate::{
    ChangeKind, Item, Key, LocationId, Place, Transfer, TransferId, WarehouseId,
    refusal::refuse,
    rules::{At, Rule},
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct CancelTransfer {
    /// Either end, if the caller has named one.
    pub warehouse_id: Option<WarehouseId>,
    pub transfer_id: TransferId,
    /// Where the goods are put; by default, where each came from.
    pub location_id: Option<LocationId>,
}

impl Rule for CancelTransfer {
    const KIND: Option<ChangeKind> = Some(ChangeKind::CancelTransfer);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let id = &self.transfer_id;
        let is_meant = |transfer: &&Transfer| {
            let ends = [&transfer.warehouse_id, &transfer.to_warehouse_id];
            ends.iter().any(|end| tx.origin.warehouses.allows(end))
                && self.warehouse_id.as_ref().is_none_or(|named| ends.contains(&named))
        };
        let found = tx.get::<Transfer>(&Key::transfer(&tx.origin.owner_id, id))?;
        let Some(mut transfer) = found.filter(is_meant).cloned() else {
            refuse!(TransferNotFound, "there is no transfer {id} from or to there");
        };
        let (source, destination) =
            (transfer.warehouse_id.clone(), transfer.to_warehouse_id.clone());
        if !tx.origin.warehouses.allows(&source) {
            refuse!(
                PermissionDenied,
                "transfer {id} is from a warehouse that this token may not touch"
            );
        }
        tx.revealed.push(source.clone());
        if transfer.is_closed() {
            refuse!(TransferClosed, "transfer {id} is closed");
        }

        let open: Vec<_> =
            transfer.lines.iter_mut().filter(|line| line.in_transit().is_positive()).collect();
        let batches = open.iter().map(|line| At {
            sku_id: line.sku_id.clone(),
            place: Place::new(LocationId::default(), line.batch_no.clone()),
        });
        tx.require_arrivals(&source, &batches.collect::<Vec<_>>())?;
        tx.require_items(&destination, open.iter().map(|line| &line.sku_id))?;
        for line in open {
            let awaiting = tx.edit::<Item>(&tx.item_key(&destination, &line.sku_id))?;
            awaiting.expect_transfer(-line.in_transit(), transfer.expect_time);
            line.returned += line.in_transit();
            let item = tx.item_key(&source, &line.sku_id);
            for parcel in std::mem::take(&mut line.parcels) {
                let location = self.location_id.as_ref().unwrap_or(&parcel.location_id);
                let place = Place::new(location.clone(), line.batch_no.clone());
                let is_where_it_was = *location == parcel.location_id;
                if is_where_it_was {
                    tx.edit::<Item>(&item)?.at(&place).to_put_back +=
                        parcel.to_put_back.min(parcel.quantity);
                }
                tx.unload(&item, &place, line, parcel, is_where_it_was)?;
            }
        }
        tx.put_transfer(id, transfer)
    }
}
