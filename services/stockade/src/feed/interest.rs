//! Which changes a stream carries.

use foldhash::{HashMap, HashSet};
use stockade_core::{Grant, Key, Kind, OwnerId, ReservationChange, SkuId, WarehouseId};

use crate::store::ItemFilter;

pub struct Interest {
    items: ItemFilter,
    /// A product belongs to no warehouse, so this filter names none.
    products: ItemFilter,
    /// Empty for all.
    skus: HashSet<SkuId>,
}

/// The SKUs that have changed, under a key that has only their owner and warehouse. Grouped so, they
/// can be checked against a thousand interests without a pass over every change for each.
#[derive(Default)]
pub(super) struct Changed(HashMap<Key, HashSet<SkuId>>);

fn group(owner: &OwnerId, warehouse: &WarehouseId) -> Key {
    Key::item(owner, warehouse, &SkuId::default())
}

impl Changed {
    pub fn add(&mut self, key: &Key) {
        let group = Key { sku_id: SkuId::default(), ..key.clone() };
        self.0.entry(group).or_default().insert(key.sku_id.clone());
    }

    /// One that was released before it was made is in no warehouse.
    pub fn add_reservation(
        &mut self,
        ReservationChange { owner_id, parts, .. }: &ReservationChange,
    ) {
        if parts.is_empty() {
            self.add(&group(owner_id, &WarehouseId::default()));
        }
        for part in parts {
            self.0
                .entry(group(owner_id, &part.warehouse_id))
                .or_default()
                .extend(part.sku_ids.iter().cloned());
        }
    }
}

impl Interest {
    /// `filter` selects owners and warehouses. With no `skus`, every SKU is of interest.
    pub fn new(filter: ItemFilter, skus: impl IntoIterator<Item = SkuId>) -> Self {
        let products = ItemFilter { warehouse_id: None, ..filter.clone() };
        Self { items: filter, products, skus: skus.into_iter().collect() }
    }

    pub(super) fn covers(&self, key: &Key) -> bool {
        self.covers_group(key) && (self.skus.is_empty() || self.skus.contains(&key.sku_id))
    }

    /// The warehouses whose parts of a reservation to show, if this change is of interest. A change to
    /// parts that the caller may not see is not, since it would tell of them.
    pub(super) fn view_of(&self, change: &ReservationChange) -> Option<&Grant<WarehouseId>> {
        let granted = &self.items.warehouses;
        let parts = || change.parts.iter().filter(|part| granted.allows(&part.warehouse_id));
        let is_of_interest = |warehouse, skus: &[SkuId]| {
            self.covers_group(&group(&change.owner_id, warehouse))
                && (self.skus.is_empty() || skus.iter().any(|sku| self.skus.contains(sku)))
        };
        let is_shown = if change.parts.is_empty() {
            is_of_interest(&WarehouseId::default(), &[])
        } else {
            (*granted == Grant::All || parts().any(|part| part.is_changed))
                && parts().any(|part| is_of_interest(&part.warehouse_id, &part.sku_ids))
        };
        is_shown.then_some(granted)
    }

    pub(super) fn covers_any(&self, Changed(groups): &Changed) -> bool {
        groups.iter().any(|(group, skus)| {
            self.covers_group(group) && (self.skus.is_empty() || !self.skus.is_disjoint(skus))
        })
    }

    fn covers_group(&self, key: &Key) -> bool {
        if key.kind == Kind::Product { &self.products } else { &self.items }.covers(key)
    }
}
