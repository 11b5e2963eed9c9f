//! Lists an owner's transfers.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{Grant, Key, OwnerId, Transfer, TransferId, WarehouseId};

use crate::store::{
    error::Result,
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::granted,
};

impl Connection<'_> {
    /// Those that have either end among `warehouses`.
    pub async fn transfers(
        &mut self,
        owner: &OwnerId,
        warehouses: &Grant<WarehouseId>,
        open_only: bool,
        after: Option<&TransferId>,
        limit: usize,
    ) -> Result<Page<(Key, Transfer), TransferId>> {
        let statement = query(
            "SELECT id, state FROM stockade.documents
             WHERE (owner_id, kind, warehouse_id, sku_id) = ($owner, 'transfer', '', '') AND id > $after
               AND (NOT $open_only OR strpos(state, '\"parcels\":') > 0)
               AND ($warehouses IS NULL OR ARRAY[state::json ->> 'warehouse_id', state::json ->> 'to_warehouse_id'] && $warehouses)
             ORDER BY id LIMIT $limit",
        )
        .bind("owner", owner.as_str())
        .bind("after", after.map_or("", TransferId::as_str))
        .bind("open_only", open_only)
        .bind("warehouses", granted(warehouses))
        .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let key = Key::transfer(owner, &TransferId::trusted(row.try_get(0)?));
            Ok((key, serde_json::from_str(row.try_get(1)?)?))
        };
        Ok(Page::new(self.page(statement, parse).await?, limit, |(key, _)| {
            TransferId::trusted(&key.id)
        }))
    }
}
