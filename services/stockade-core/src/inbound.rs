//! Goods that a warehouse expects from outside, as for a purchase order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Quantity, SkuId, Time, Version, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inbound {
    pub version: Version,
    pub expect_time: Time,
    pub create_time: Time,
    /// What has not come has been dropped.
    #[serde(skip_serializing_if = "is_default")]
    pub is_closed: bool,
    /// Whether anything is incoming. The lines tell that too, but an index cannot ask them.
    #[serde(skip_serializing_if = "is_default")]
    pub is_open: bool,
    pub lines: BTreeMap<SkuId, InboundLine>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InboundLine {
    pub quantity: Quantity,
    #[serde(skip_serializing_if = "is_default")]
    pub received: Quantity,
}

impl Inbound {
    pub fn incoming(&self, sku: &SkuId) -> Quantity {
        let line = self.lines.get(sku).filter(|_| !self.is_closed);
        line.map_or_default(|line| (line.quantity - line.received).max(Quantity::ZERO))
    }
}
