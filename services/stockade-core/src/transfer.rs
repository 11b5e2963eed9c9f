//! Goods on their way between two warehouses.

use serde::{Deserialize, Serialize};

use crate::{BatchNo, Quantity, SkuId, Time, Version, WarehouseId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub warehouse_id: WarehouseId,
    pub to_warehouse_id: WarehouseId,
    pub version: Version,
    pub lines: Vec<TransferLine>,
    pub create_time: Time,
}

impl Transfer {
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
}

impl TransferLine {
    pub fn in_transit(&self) -> Quantity {
        self.dispatched - self.received - self.written_off
    }
}
