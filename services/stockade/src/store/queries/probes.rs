//! Answers the rules' questions about where records of some sort exist.

use stockade_core::{Probe, Question, WarehouseId};

use crate::store::{error::Result, pool::Connection, query::query};

/// The condition on an item that shows that its warehouse exists. An id or a reason cannot hold an
/// unescaped quote, so this text occurs only as the field.
macro_rules! is_stocked {
    () => {
        " strpos(state, '\"is_only_awaited\":true') = 0 "
    };
}

pub(super) use is_stocked;

impl Connection<'_> {
    pub async fn probe(
        &mut self,
        Probe { owner_id, question }: &Probe,
    ) -> Result<Vec<WarehouseId>> {
        let statement = match question {
            Question::AnyWarehouse => query(
                "SELECT warehouse_id FROM stockade.documents WHERE (owner_id, kind) = ($owner, 'warehouse') ORDER BY warehouse_id LIMIT 1",
            ),
            Question::StockIn(warehouse) => query(concat!(
                "SELECT warehouse_id FROM stockade.items WHERE (owner_id, warehouse_id) = ($owner, $warehouse) AND",
                is_stocked!(),
                "ORDER BY sku_id LIMIT 1"
            ))
            .bind("warehouse", warehouse.as_str()),
            Question::StockAt(warehouse, location) => query(
                "SELECT warehouse_id FROM stockade.places WHERE (owner_id, warehouse_id, location_id) = ($owner, $warehouse, $location) LIMIT 1",
            )
            .bind("warehouse", warehouse.as_str())
            .bind("location", location.as_str()),
            Question::ItemOf(sku) => {
                query("SELECT warehouse_id FROM stockade.items WHERE (owner_id || '', sku_id) = ($owner, $sku)").bind("sku", sku.as_str())
            }
        };
        let rows = self.all::<(String,)>(statement.bind("owner", owner_id.as_str())).await?;
        Ok(rows.iter().map(|(id,)| WarehouseId::trusted(id)).collect())
    }
}
