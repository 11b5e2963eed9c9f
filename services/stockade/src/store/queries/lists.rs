//! Lists of items and reservations, in pages. An absent filter is a NULL argument, which the planner
//! folds away before it picks an index.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{
    BatchNo, Grant, Item, Key, Label, LocationId, OwnerId, Reservation, ReservationId,
    ReservationState, SkuId, WarehouseId,
};

use crate::store::{
    error::Result,
    filter::{ItemFilter, ItemPageKey, item_page_key, key_conditions},
    format::{Parsed, parse_item},
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::{granted, item_key},
};

/// Selects the first `$limit` items that a table lists in rows that meet `$conditions`.
macro_rules! items_in {
    ($table:literal, $conditions:literal) => {
        concat!(
            "SELECT owner_id, warehouse_id, sku_id, last_event_id, state
             FROM (SELECT DISTINCT owner_id, warehouse_id, sku_id FROM stockade.",
            $table,
            " WHERE",
            key_conditions!(),
            $conditions,
            " ORDER BY 1, 2, 3 LIMIT $limit) listed JOIN stockade.items USING (owner_id, warehouse_id, sku_id)
             ORDER BY 1, 2, 3"
        )
    };
}

pub struct ReservationFilter {
    pub owner_id: OwnerId,
    pub warehouses: Grant<WarehouseId>,
    pub warehouse_id: Option<WarehouseId>,
    pub biz_no: Option<Label>,
    pub sku_id: Option<SkuId>,
    pub state: Option<ReservationState>,
    pub waiting_only: bool,
}

impl Connection<'_> {
    pub async fn items(
        &mut self,
        filter: &ItemFilter,
        after: Option<&ItemPageKey>,
        limit: usize,
    ) -> Result<Page<(Key, Parsed<Item>), ItemPageKey>> {
        let prefix = filter
            .location_prefix
            .as_ref()
            .map(LocationId::as_str)
            .filter(|prefix| !prefix.is_empty());
        let batch = filter.batch_no.as_ref().map(BatchNo::as_str);
        let is_by_place = prefix.is_some() || batch.is_some_and(|batch| !batch.is_empty());
        let statement = if filter.only_with_locks {
            filter.bind(items_in!("locked_items", ""), after).bind("limit", rows_for(limit))
        } else if is_by_place && filter.sku_id.is_none() {
            let sql = items_in!(
                "places",
                "AND ($location_prefix IS NULL OR location_id ^@ $location_prefix) AND ($batch IS NULL OR batch_no = $batch)"
            );
            filter
                .bind(sql, after)
                .bind("limit", rows_for(limit))
                .bind("location_prefix", prefix)
                .bind("batch", batch)
        } else {
            let sql = concat!(
                "SELECT owner_id, warehouse_id, sku_id, last_event_id, state FROM stockade.items WHERE",
                key_conditions!(),
                "ORDER BY 1, 2, 3 LIMIT $limit"
            );
            filter.bind(sql, after).bind("limit", rows_for(limit))
        };
        let parse = |row: &PgRow| {
            let key = item_key(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            let item = parse_item(&key, row.try_get(3)?, row.try_get(4)?);
            Ok((key, item))
        };
        let mut page =
            Page::new(self.page(statement, parse).await?, limit, |(key, _)| item_page_key(key));
        page.rows.retain(|((_, item), _)| {
            let lies_elsewhere = |item| filter.positions(item).next().is_none();
            !(filter.selects_positions() && item.as_ref().is_ok_and(lies_elsewhere))
        });
        Ok(page)
    }

    pub async fn reservations(
        &mut self,
        filter: &ReservationFilter,
        after: Option<&ReservationId>,
        limit: usize,
    ) -> Result<Page<(Key, Reservation), ReservationId>> {
        let by_document = filter.biz_no.as_ref().is_some_and(|biz_no| !biz_no.is_empty());
        let by_holds = filter.sku_id.is_some() || filter.state == Some(ReservationState::Active);
        macro_rules! filtered {
            ($file:literal, $order:literal) => {
                concat!(
                    include_str!($file),
                    include_str!("lists_reservations_filter.sql"),
                    "ORDER BY ",
                    $order,
                    " LIMIT $limit"
                )
            };
        }
        let sql = if !by_document
            && (filter.waiting_only || by_holds && !self.are_dense(filter).await?)
        {
            filtered!("lists_reservations_by_holds.sql", "found.reservation_id")
        } else {
            filtered!("lists_reservations.sql", "reservation_id")
        };
        let statement = query(sql)
            .bind("owner", filter.owner_id.as_str())
            .bind("after", after.map_or("", ReservationId::as_str))
            .bind("granted_warehouses", granted(&filter.warehouses))
            .bind("warehouse", filter.warehouse_id.as_ref().map(WarehouseId::as_str))
            .bind("biz_no", filter.biz_no.as_ref().map(Label::as_str))
            .bind("sku", filter.sku_id.as_ref().map(SkuId::as_str))
            .bind("state", filter.state.map(ReservationState::as_str))
            .bind("waiting_only", filter.waiting_only)
            .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let key = Key::reservation(&filter.owner_id, &ReservationId::trusted(row.try_get(0)?));
            Ok((key, serde_json::from_str(row.try_get(1)?)?))
        };
        Ok(Page::new(self.page(statement, parse).await?, limit, |(key, _)| key.reservation_id()))
    }

    /// Whether so many active reservations match that walking all of the owner's finds a page sooner
    /// than sorting the matches does.
    async fn are_dense(&mut self, filter: &ReservationFilter) -> Result<bool> {
        let statement = query(
            "SELECT count(*) = 20000 FROM (
                 SELECT unnest(reservation_ids) FROM stockade.holds_of($owner, $sku) LIMIT 20000) h",
        );
        let statement = statement
            .bind("owner", filter.owner_id.as_str())
            .bind("sku", filter.sku_id.as_ref().map(SkuId::as_str));
        Ok(filter.state.is_none_or(|state| state == ReservationState::Active)
            && self.one::<(bool,)>(statement).await?.0)
    }
}
