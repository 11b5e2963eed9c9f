//! Answers the rules' questions about whether any record of some sort exists.

use stockade_core::{Probe, Question};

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
    pub async fn probe(&mut self, Probe { owner_id, question }: &Probe) -> Result<bool> {
        let statement = match question {
            Question::AnyWarehouse => query(
                "SELECT FROM stockade.documents WHERE (owner_id, kind) = ($owner, 'warehouse') ORDER BY warehouse_id LIMIT 1",
            ),
            Question::StockIn(warehouse) => query(concat!(
                "SELECT FROM stockade.items WHERE (owner_id, warehouse_id) = ($owner, $warehouse) AND",
                is_stocked!(),
                "ORDER BY sku_id LIMIT 1"
            ))
            .bind("warehouse", warehouse.as_str()),
            Question::StockAt(warehouse, location) => query(
                "SELECT FROM stockade.places WHERE (owner_id, warehouse_id, location_id) = ($owner, $warehouse, $location) LIMIT 1",
            )
            .bind("warehouse", warehouse.as_str())
            .bind("location", location.as_str()),
            Question::ItemOf(sku) => {
                query("SELECT FROM stockade.items WHERE (owner_id, sku_id) = ($owner, $sku) LIMIT 1").bind("sku", sku.as_str())
            }
        };
        Ok(!self.all::<()>(statement.bind("owner", owner_id.as_str())).await?.is_empty())
    }
}
