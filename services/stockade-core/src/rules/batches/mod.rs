//! What is done to a batch in all of its owner's warehouses at once.

mod recall;
mod update;

pub use self::{
    recall::{LiftRecall, RecallBatch},
    update::UpdateBatch,
};
use crate::{
    BatchIndex, BatchNo, Key, Need, Reason, Refusal, SkuId,
    tx::{Stop, Tx},
};

pub fn batch_not_found(sku: &SkuId, batch: &BatchNo) -> Refusal {
    let cause =
        format!("no warehouse has had batch \"{batch}\" of SKU {sku}: ids are case-sensitive");
    Refusal::new(Reason::BatchNotFound, cause)
}

/// The keys of the records that have some of a batch, or have had.
#[derive(Default)]
pub struct Whereabouts {
    pub items: Vec<Key>,
    pub transfers: Vec<Key>,
}

impl BatchIndex {
    /// `key` is its own.
    pub fn whereabouts(&self, Key { owner_id, sku_id, .. }: &Key) -> Whereabouts {
        Whereabouts {
            items: self.warehouse_ids.iter().map(|id| Key::item(owner_id, id, sku_id)).collect(),
            transfers: self.transfer_ids.iter().map(|id| Key::transfer(owner_id, id)).collect(),
        }
    }
}

impl Tx<'_> {
    /// Asks for all the records that the index at `key` lists.
    fn whereabouts(&self, key: &Key) -> Result<Whereabouts, Stop> {
        let found = self.get::<BatchIndex>(key)?.map_or_default(|index| index.whereabouts(key));
        self.require(found.items.iter().chain(&found.transfers).cloned().map(Need::Record))?;
        Ok(found)
    }
}
