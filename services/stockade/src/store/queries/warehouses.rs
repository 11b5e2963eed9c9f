//! Lists an owner's warehouses, and keeps track of those whose items are following a new layout.

use std::time::Duration;

use sqlx::{Row, postgres::PgRow};
use stockade_core::{Grant, Key, OwnerId, SkuId, Warehouse, WarehouseId};

use super::probes::is_stocked;
use crate::store::{
    error::Result,
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::{At, granted},
};

/// How far a warehouse's items have been brought up to a layout.
pub struct Rezoning {
    pub warehouse: Key,
    pub after: SkuId,
    layout_version: i64,
}

impl Connection<'_> {
    /// One that is known only by its stock comes as a record of version 0.
    pub async fn warehouses(
        &mut self,
        owner: &OwnerId,
        warehouses: &Grant<WarehouseId>,
        after: Option<&WarehouseId>,
        limit: usize,
    ) -> Result<Page<(Key, Warehouse), WarehouseId>> {
        // Those with items are found by skipping through the index, one probe each.
        let statement = query(concat!(
            "WITH RECURSIVE stocked (id) AS (
                 SELECT $after COLLATE \"C\"
                 UNION ALL
                 SELECT next.* FROM stocked, LATERAL (
                     SELECT warehouse_id FROM stockade.items WHERE owner_id = $owner AND warehouse_id > id
                     ORDER BY warehouse_id LIMIT 1) next),
             named AS (SELECT id FROM stocked
                       UNION SELECT warehouse_id FROM stockade.documents WHERE (owner_id, kind) = ($owner, 'warehouse'))
             SELECT id, record.state
             FROM (SELECT id FROM named WHERE id > $after AND ($warehouses IS NULL OR id = ANY ($warehouses)) ORDER BY id) granted
             LEFT JOIN stockade.record('warehouse', $owner, id, '', '') record ON true
             WHERE CASE WHEN record.stamp IS NOT NULL THEN true ELSE (
                 SELECT true FROM stockade.items WHERE (owner_id, warehouse_id) = ($owner, id) AND",
            is_stocked!(),
            "ORDER BY sku_id LIMIT 1) END ORDER BY id LIMIT $limit"
        ))
        .bind("owner", owner.as_str())
        .bind("after", after.map_or("", WarehouseId::as_str))
        .bind("warehouses", granted(warehouses))
        .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let key = Key::warehouse(owner, &WarehouseId::trusted(row.try_get(0)?));
            let record =
                row.try_get::<Option<&str>, _>(1)?.map(serde_json::from_str).transpose()?;
            Ok((key, record.unwrap_or_default()))
        };
        Ok(Page::new(self.page(statement, parse).await?, limit, |(key, _)| {
            key.warehouse_id.clone()
        }))
    }

    /// The rezoning that has waited longest, which other replicas then leave alone for `lease`.
    pub async fn lease_rezoning(&mut self, lease: Duration) -> Result<Option<Rezoning>> {
        let At(now) = self.now();
        let statement = query(
            "UPDATE stockade.rezonings SET lease_time = $until
             WHERE ctid = (SELECT ctid FROM stockade.rezonings WHERE lease_time <= $now
                           ORDER BY lease_time LIMIT 1 FOR UPDATE SKIP LOCKED)
             RETURNING owner_id, warehouse_id, after_sku_id, layout_version",
        );
        let parse = |row: &PgRow| {
            let (owner, warehouse, after, layout_version) = sqlx::FromRow::from_row(row)?;
            let warehouse =
                Key::warehouse(&OwnerId::trusted(owner), &WarehouseId::trusted(warehouse));
            Ok(Rezoning { warehouse, after: SkuId::trusted(after), layout_version })
        };
        Ok(self
            .map(statement.bind("now", At(now)).bind("until", At(now + lease)), parse)
            .await?
            .pop())
    }

    /// Notes that the items up to `reached` have followed, or all of them. It leaves a later layout alone.
    pub async fn advance_rezoning(
        &mut self,
        rezoning: &Rezoning,
        reached: Option<&SkuId>,
    ) -> Result<()> {
        let statement = match reached {
            Some(sku) => query(
                "UPDATE stockade.rezonings SET after_sku_id = greatest(after_sku_id, $sku), lease_time = $now
                 WHERE (owner_id, warehouse_id, layout_version) = ($owner, $warehouse, $layout)",
            )
            .bind("sku", sku.as_str())
            .bind("now", self.now()),
            None => query(
                "DELETE FROM stockade.rezonings WHERE (owner_id, warehouse_id, layout_version) = ($owner, $warehouse, $layout)",
            ),
        };
        let statement = statement
            .bind("owner", rezoning.warehouse.owner_id.as_str())
            .bind("warehouse", rezoning.warehouse.warehouse_id.as_str())
            .bind("layout", rezoning.layout_version);
        self.execute(statement).await
    }
}
