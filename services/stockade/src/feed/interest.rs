//! Which changes a stream carries.

use foldhash::{HashMap, HashSet};
use stockade_core::{Key, Kind, SkuId};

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
pub(super) struct Changed(HashMap<Key, HashSet<SkuId>>);

impl<'a> FromIterator<&'a Key> for Changed {
    fn from_iter<I: IntoIterator<Item = &'a Key>>(keys: I) -> Self {
        let mut groups = HashMap::<_, HashSet<_>>::default();
        for key in keys {
            let group = Key { sku_id: SkuId::default(), ..key.clone() };
            groups.entry(group).or_default().insert(key.sku_id.clone());
        }
        Self(groups)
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

    pub(super) fn covers_any(&self, Changed(groups): &Changed) -> bool {
        groups.iter().any(|(group, skus)| {
            self.covers_group(group) && (self.skus.is_empty() || !self.skus.is_disjoint(skus))
        })
    }

    fn covers_group(&self, key: &Key) -> bool {
        if key.kind == Kind::Product { &self.products } else { &self.items }.covers(key)
    }
}
