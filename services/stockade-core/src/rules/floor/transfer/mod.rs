//! Transfers between warehouses, through `in_transit`.

mod cancel;
mod dispatch;
mod receive;

pub use self::{
    cancel::CancelTransfer,
    dispatch::{DispatchLine, DispatchTransfer},
    receive::{ReceiveTransfer, ReceiveTransferLine},
};
use super::arrival::Arrival;
use crate::{
    BatchIndex, Key, Need, Parcel, Place, Reason, Transfer, TransferId, TransferLine,
    rules::At,
    tx::{Stop, Tx},
};

impl Transfer {
    fn line_index(&self, at: &At) -> Option<usize> {
        self.lines
            .iter()
            .position(|line| line.sku_id == at.sku_id && line.batch_no == at.place.batch_no)
    }
}

impl Tx<'_> {
    /// Stores a step of a transfer, and keeps its batches' lists of open transfers in step.
    fn put_transfer(&mut self, id: &TransferId, mut transfer: Transfer) -> Result<(), Stop> {
        let owner = &self.origin.owner_id;
        let named = transfer.lines.iter().filter(|line| !line.batch_no.is_empty());
        let indexes =
            named.map(|line| (Key::batch_index(owner, &line.sku_id, &line.batch_no), line));
        self.require(indexes.clone().map(|(key, _)| Need::Record(key)))?;
        for (key, line) in indexes {
            let is_listed =
                self.get::<BatchIndex>(&key)?.is_some_and(|index| index.transfer_ids.contains(id));
            match (is_listed, line.in_transit().is_positive()) {
                (false, true) => _ = self.edit::<BatchIndex>(&key)?.transfer_ids.insert(id.clone()),
                (true, false) => _ = self.edit::<BatchIndex>(&key)?.transfer_ids.remove(id),
                _ => {}
            }
        }
        transfer.version += 1;
        let key = Key::transfer(owner, id);
        (self.subject, self.transfer_id) = (Some(key.clone()), id.clone());
        self.put(key, transfer);
        Ok(())
    }

    /// Takes goods of a transfer in, at either end.
    fn unload(
        &mut self,
        key: &Key,
        place: &Place,
        line: &TransferLine,
        parcel: Parcel,
        was_there: bool,
    ) -> Result<(), Stop> {
        let Parcel { quantity, receive_time, lock, .. } = parcel;
        let expire_time = line.expire_time;
        self.arrive(key, Arrival { place, quantity, expire_time, receive_time, lock, was_there })
            .map_err(with_way_out)
    }
}

/// A warehouse can take in other goods of the unnamed batch while these travel. They have then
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
