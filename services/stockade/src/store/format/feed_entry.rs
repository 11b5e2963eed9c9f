//! What the outbox and the feed carry.

use serde::{Deserialize, Serialize};
use stockade_core::{
    EventId, Key, Kind, Label, OwnerId, Product, RequestId, SkuId, Time, Version, WarehouseId,
};

/// Says that an item, product or warehouse has new versions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FeedEntry {
    /// Nearly all are items, for which it is not stored.
    #[serde(default, skip_serializing_if = "is_item")]
    pub kind: Kind,
    pub owner: OwnerId,
    pub warehouse: WarehouseId,
    pub sku: SkuId,
    /// The commit made the versions from `first` to `version`.
    pub first: Version,
    pub version: Version,
    /// The event of `version`, and its time.
    pub event: EventId,
    pub time: Time,
    /// Those of the changes whose requests are traced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traces: Vec<Traced>,
    /// A product has no ledger, so its content travels here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product: Option<Box<Product>>,
    /// Present if this is no change, but an instruction to every replica.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traced {
    pub traceparent: Label,
    pub request_id: RequestId,
    pub event_id: EventId,
    pub version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Drop the local copy.
    Evict,
    /// Load a local copy.
    Warm,
}

impl FeedEntry {
    /// Format 1 stored no kind, and days of the feed are too much to rewrite while writes wait.
    pub fn parse(line: &str) -> serde_json::Result<Self> {
        let entry: Self = serde_json::from_str(line)?;
        Ok(if entry.product.is_some() { Self { kind: Kind::Product, ..entry } } else { entry })
    }

    /// An entry that says nothing yet of the record at `key`.
    pub fn about(key: &Key) -> Self {
        let Key { kind, owner_id: owner, warehouse_id: warehouse, sku_id: sku, .. } = key.clone();
        Self { kind, owner, warehouse, sku, ..Self::default() }
    }

    pub fn key(&self) -> Key {
        Key { kind: self.kind, ..Key::item(&self.owner, &self.warehouse, &self.sku) }
    }
}

#[allow(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_item(kind: &Kind) -> bool {
    *kind == Kind::Item
}
