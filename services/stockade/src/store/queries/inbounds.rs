//! Lists an owner's inbounds, and adds up what they are still to bring.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{Grant, Inbound, InboundId, Item, Key, OwnerId, WarehouseId};

use crate::store::{
    error::Result,
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::granted,
};

pub type InboundPageKey = (WarehouseId, InboundId);

impl Connection<'_> {
    pub async fn inbounds(
        &mut self,
        owner: &OwnerId,
        warehouses: &Grant<WarehouseId>,
        open_only: bool,
        after: Option<&InboundPageKey>,
        limit: usize,
    ) -> Result<Page<(Key, Inbound), InboundPageKey>> {
        // Each order is that of one index, whose other columns are fixed.
        macro_rules! inbounds {
            ($rest:literal) => {
                concat!(
                    "SELECT warehouse_id, id, state FROM stockade.documents
                     WHERE (owner_id, kind) = ($owner, 'inbound') AND ($warehouses IS NULL OR warehouse_id = ANY ($warehouses)) AND ",
                    $rest,
                    " LIMIT $limit"
                )
            };
        }
        let sql = if open_only {
            inbounds!(
                "strpos(state, '\"is_open\":true') > 0 AND (warehouse_id, id) > ($warehouse, $id) ORDER BY warehouse_id, id"
            )
        } else {
            inbounds!(
                "(warehouse_id, sku_id, id) > ($warehouse, '', $id) ORDER BY warehouse_id, sku_id, id"
            )
        };
        let statement = query(sql)
            .bind("owner", owner.as_str())
            .bind("warehouses", granted(warehouses))
            .bind("warehouse", after.map_or("", |(warehouse, _)| warehouse.as_str()))
            .bind("id", after.map_or("", |(_, id)| id.as_str()))
            .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let (warehouse, id) =
                (WarehouseId::trusted(row.try_get(0)?), InboundId::trusted(row.try_get(1)?));
            Ok((Key::inbound(owner, &warehouse, &id), serde_json::from_str(row.try_get(2)?)?))
        };
        Ok(Page::new(self.page(statement, parse).await?, limit, |(key, _)| {
            (key.warehouse_id.clone(), InboundId::trusted(&key.id))
        }))
    }

    /// The indexes of those `items` whose `incoming` is not what the inbounds say.
    pub async fn misstated_incoming(&mut self, items: &[(Key, Item)]) -> Result<Vec<usize>> {
        let statement = query(
            "WITH k AS (SELECT * FROM unnest($owners, $warehouses, $skus, $incomings::numeric[]) WITH ORDINALITY k (owner, warehouse, sku, incoming, n)),
             expected AS MATERIALIZED (
                 SELECT owner, warehouse, line.key AS sku,
                        sum(greatest((line.value ->> 'quantity')::numeric - coalesce((line.value ->> 'received')::numeric, 0), 0)) AS incoming
                 FROM (SELECT DISTINCT owner, warehouse FROM k) w,
                      LATERAL (SELECT state FROM stockade.documents WHERE (owner_id, kind, warehouse_id) = (owner, 'inbound', warehouse)
                               AND strpos(state, '\"is_open\":true') > 0 OFFSET 0) d, jsonb_each(state::jsonb -> 'lines') line
                 GROUP BY 1, 2, 3)
             SELECT n - 1 FROM k FULL JOIN expected USING (owner, warehouse, sku) WHERE k.incoming <> coalesce(expected.incoming, 0)",
        );
        let incomings = crate::store::types::column(items, |(_, item)| String::from(item.incoming));
        let rows = self
            .all::<(i64,)>(statement.bind_keys(items, |(key, _)| key).bind("incomings", incomings))
            .await?;
        Ok(rows.into_iter().map(|(index,)| usize::try_from(index).unwrap_or_default()).collect())
    }
}
