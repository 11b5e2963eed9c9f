//! Which items a call concerns, as a test of a key and as conditions in SQL.

use stockade_core::{
    BatchNo, Grant, Item, Key, Kind, LocationId, OwnerId, Position, SkuId, WarehouseId,
};

use super::{
    query::{Query, query},
    types::granted,
};

/// Selects items, within what a caller may see.
#[derive(Clone, Default)]
pub struct ItemFilter {
    pub owners: Grant<OwnerId>,
    pub warehouses: Grant<WarehouseId>,
    pub owner_id: Option<OwnerId>,
    pub warehouse_id: Option<WarehouseId>,
    pub sku_id: Option<SkuId>,
    pub location_prefix: Option<LocationId>,
    pub batch_no: Option<BatchNo>,
    pub only_with_locks: bool,
}

/// An item's key, in the order of the lists.
pub type ItemPageKey = (OwnerId, WarehouseId, SkuId);

pub fn item_page_key(key: &Key) -> ItemPageKey {
    (key.owner_id.clone(), key.warehouse_id.clone(), key.sku_id.clone())
}

/// The conditions on a key's three columns that [`ItemFilter::bind`] fills in.
macro_rules! key_conditions {
    () => {
        key_conditions!("")
    };
    // `$or` selects further rows, whichever warehouses are granted.
    ($or:literal) => {
        concat!(" ($granted_owners IS NULL OR owner_id = ANY ($granted_owners)) AND ($granted_warehouses IS NULL OR warehouse_id = ANY ($granted_warehouses)", $or, ")
          AND ($owner IS NULL OR owner_id = $owner) AND ($warehouse IS NULL OR warehouse_id = $warehouse)
          AND ($sku IS NULL OR sku_id = $sku)
          AND CASE WHEN $after_owner IS NULL THEN true
                   WHEN $owner IS NOT NULL AND $warehouse IS NOT NULL THEN sku_id > $after_sku
                   WHEN $owner IS NOT NULL THEN (warehouse_id, sku_id) > ($after_warehouse, $after_sku)
                   ELSE (owner_id, warehouse_id, sku_id) > ($after_owner, $after_warehouse, $after_sku) END ")
    };
}

pub(super) use key_conditions;

impl ItemFilter {
    /// Whether the key is selected, leaving aside where its stock lies.
    pub fn covers(&self, key: &Key) -> bool {
        let in_warehouse = self.warehouses.allows(&key.warehouse_id) || key.kind == Kind::Product;
        self.owners.allows(&key.owner_id)
            && in_warehouse
            && self.owner_id.as_ref().is_none_or(|id| *id == key.owner_id)
            && self.warehouse_id.as_ref().is_none_or(|id| *id == key.warehouse_id)
            && self.sku_id.as_ref().is_none_or(|id| *id == key.sku_id)
    }

    pub fn selects_positions(&self) -> bool {
        self.location_prefix.is_some() || self.batch_no.is_some()
    }

    fn matches(&self, Position { place, .. }: &Position) -> bool {
        self.location_prefix
            .as_ref()
            .is_none_or(|prefix| place.location_id.as_str().starts_with(prefix.as_str()))
            && self.batch_no.as_ref().is_none_or(|batch| *batch == place.batch_no)
    }

    /// The positions of `item` that are selected.
    pub fn positions<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Position> {
        item.stocked_positions().filter(|position| self.matches(position))
    }

    pub(super) fn bind(&self, sql: &'static str, after: Option<&ItemPageKey>) -> Query {
        query(sql)
            .bind("granted_owners", granted(&self.owners))
            .bind("granted_warehouses", granted(&self.warehouses))
            .bind("owner", self.owner_id.as_ref().map(OwnerId::as_str))
            .bind("warehouse", self.warehouse_id.as_ref().map(WarehouseId::as_str))
            .bind("sku", self.sku_id.as_ref().map(SkuId::as_str))
            .bind("after_owner", after.map(|after| after.0.as_str()))
            .bind("after_warehouse", after.map(|after| after.1.as_str()))
            .bind("after_sku", after.map(|after| after.2.as_str()))
    }
}
