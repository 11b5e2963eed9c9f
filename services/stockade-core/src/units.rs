//! Products that are sold in whole units. Their records are read only once a fraction turns up.

use crate::{
    Item, Key, Need, Product, Quantity, SkuId,
    allocation::Allocator,
    refusal::refuse,
    tx::{Stop, Tx},
};

impl Tx<'_> {
    /// Asks at once for the products of all these lines that have a fraction.
    pub fn require_units<'s>(
        &self,
        lines: impl IntoIterator<Item = (&'s SkuId, Quantity)>,
    ) -> Result<(), Stop> {
        let fractional = lines.into_iter().filter(|(_, quantity)| !quantity.is_whole());
        self.require(
            fractional.map(|(sku, _)| Need::Vacancy(Key::product(&self.origin.owner_id, sku))),
        )
    }

    pub fn product(&self, sku: &SkuId) -> Result<Option<&Product>, Stop> {
        let key = Key::product(&self.origin.owner_id, sku);
        self.require([Need::Vacancy(key.clone())])?;
        self.get(&key)
    }

    pub fn has_whole_units(&self, sku: &SkuId) -> Result<bool, Stop> {
        Ok(self.product(sku)?.is_some_and(Product::has_whole_units))
    }

    /// Refuses a fraction of a product that is sold in whole units.
    pub fn check_units(&self, sku: &SkuId, quantity: Quantity) -> Result<(), Stop> {
        if !quantity.is_whole() && self.has_whole_units(sku)? {
            refuse!(
                ProductUnavailable,
                "product {sku} is sold in whole units, and {quantity} is not one"
            );
        }
        Ok(())
    }

    /// The same, but it allows the very fraction that is `there` already, so that it can be cleared.
    pub fn check_units_of(
        &self,
        sku: &SkuId,
        quantity: Quantity,
        there: Quantity,
    ) -> Result<(), Stop> {
        if (there - quantity).is_whole() { Ok(()) } else { self.check_units(sku, quantity) }
    }

    /// For moving claims about within an item.
    pub fn allocator(&self, key: &Key) -> Result<Allocator, Stop> {
        let has_fraction = self.get::<Item>(key)?.is_some_and(|item| {
            let of_positions =
                item.positions.iter().flat_map(|p| [p.for_sale(), p.counts.reserved]);
            let displaced = item.displaced.iter().map(|(_, quantity)| *quantity);
            !of_positions.chain(displaced).all(Quantity::is_whole)
        });
        let whole_units = has_fraction && self.has_whole_units(&key.sku_id)?;
        Ok(Allocator { now: self.moment.now, whole_units })
    }
}
