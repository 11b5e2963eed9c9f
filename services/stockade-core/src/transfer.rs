//! Goods on their way between two warehouses.

use serde::{Deserialize, Serialize};

use crate::{
    BatchNo, Key, LocationId, LockId, Quantity, SkuId, Text, Time, Version, WarehouseId, is_default,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub warehouse_id: WarehouseId,
    pub to_warehouse_id: WarehouseId,
    pub version: Version,
    pub lines: Vec<TransferLine>,
    pub create_time: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect_time: Option<Time>,
}

impl Transfer {
    /// How much of a batch it has on its way to an item.
    pub fn in_transit_to(&self, item: &Key, batch: &BatchNo) -> Quantity {
        let is_it = |line: &&TransferLine| line.sku_id == item.sku_id && line.batch_no == *batch;
        let line =
            self.lines.iter().find(is_it).filter(|_| self.to_warehouse_id == item.warehouse_id);
        line.map_or(Quantity::ZERO, TransferLine::in_transit)
    }

    pub fn is_closed(&self) -> bool {
        self.lines.iter().all(|line| line.in_transit().is_zero())
    }
}

/// One batch of one SKU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransferLine {
    pub sku_id: SkuId,
    pub batch_no: BatchNo,
    pub expire_time: Option<Time>,
    pub dispatched: Quantity,
    pub received: Quantity,
    pub written_off: Quantity,
    /// Given back to the source when the transfer was cancelled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub returned: Quantity,
    /// What is still in transit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parcels: Vec<Parcel>,
}

/// Goods that left one position together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    pub location_id: LocationId,
    pub quantity: Quantity,
    pub receive_time: Time,
    /// How much of them was still to be put back, and is so again if they return there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_put_back: Quantity,
    /// The lock that they travel under, and its reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<(LockId, Text)>,
}

impl TransferLine {
    pub fn in_transit(&self) -> Quantity {
        self.dispatched - self.received - self.written_off - self.returned
    }
}
