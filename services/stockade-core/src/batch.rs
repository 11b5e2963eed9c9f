//! What is remembered of a named batch, which outlives its positions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{BatchNo, LockId, SkuId, Text, Time, TransferId, WarehouseId, is_default};

/// The expiry with which a batch first came to one warehouse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub expire_time: Time,
}

/// One batch across all of its owner's warehouses. Its first arrival in a warehouse rewrites this, and
/// so do a recall and a correction. The optimistic lock therefore lets neither miss the other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchIndex {
    /// Those that it has been in or been sent to.
    pub warehouse_ids: BTreeSet<WarehouseId>,
    /// Those that have some of it in transit.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub transfer_ids: BTreeSet<TransferId>,
    /// The recalls in force, each with its reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recalls: Vec<(LockId, Text)>,
    /// It holds in every warehouse, whatever [`Batch`] says.
    #[serde(skip_serializing_if = "is_default")]
    pub correction: Option<Correction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Correction {
    pub expire_time: Option<Time>,
}

/// The batch that a recall is in force on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recall {
    pub sku_id: SkuId,
    pub batch_no: BatchNo,
}
