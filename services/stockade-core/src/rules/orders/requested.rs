//! A line as a request asks for it.

use crate::{
    Constraints, Line, LineId, Quantity, SkuId, Time, Version, WarehouseId,
    refusal::refuse,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug, Default)]
pub struct RequestedLine {
    pub line_id: LineId,
    pub sku_id: SkuId,
    pub quantity: Quantity,
    pub constraints: Constraints,
    /// The warehouse that it is pinned to.
    pub warehouse_id: Option<WarehouseId>,
    pub need_time: Option<Time>,
    pub expected_version: Option<Version>,
}

impl RequestedLine {
    /// Its part in a warehouse, which is short of `quantity`.
    pub(super) fn part(&self, warehouse: &WarehouseId, quantity: Quantity) -> Line {
        Line {
            line_id: self.line_id.clone(),
            sku_id: self.sku_id.clone(),
            warehouse_id: warehouse.clone(),
            is_pinned: self.warehouse_id.is_some(),
            constraints: self.constraints.clone(),
            short: quantity,
            ..Line::default()
        }
    }

    /// Refuses a line that its product does not allow to take stock.
    pub(super) fn check_product(&self, tx: &Tx) -> Result<(), Stop> {
        let sku = &self.sku_id;
        match tx.product(sku)?.map(|product| &product.fields) {
            Some(None) => refuse!(ProductUnavailable, "product {sku} is deleted"),
            Some(Some(fields)) if fields.disabled => {
                refuse!(ProductUnavailable, "product {sku} is disabled")
            }
            _ => tx.check_units(sku, self.quantity),
        }
    }
}
