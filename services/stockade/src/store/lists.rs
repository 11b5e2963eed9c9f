//! Lists of items and reservations, in pages. An absent filter is a NULL argument, which the planner
//! folds away before it picks an index.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{
    BatchNo, Grant, Item, Key, Label, LocationId, OwnerId, Position, Reservation, ReservationId,
    ReservationState, SkuId, WarehouseId,
};

use super::{
    Lease, Result,
    lease::Query,
    records::{Parsed, parse_item},
    types::{granted, published_key},
};

/// Rows, each with the position that the list would go on from after it.
pub struct Page<T, P> {
    pub rows: Vec<(T, P)>,
    /// Where the next page starts, if there may be one.
    pub next: Option<P>,
}

/// One row more than a page holds is read, to tell whether it is the last.
pub(super) fn rows_for(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(0) + 1
}

impl<T, P: Clone> Page<T, P> {
    pub fn new((rows, is_whole): (Vec<T>, bool), limit: usize, position: impl Fn(&T) -> P) -> Self {
        let has_more = !is_whole || rows.len() > limit;
        let rows: Vec<_> = rows
            .into_iter()
            .take(limit)
            .map(|row| {
                let at = position(&row);
                (row, at)
            })
            .collect();
        Self { next: rows.last().filter(|_| has_more).map(|(_, at)| at.clone()), rows }
    }
}

/// Selects items, within what a caller may see.
#[derive(Clone, Default)]
pub struct ItemFilter {
    pub owners: Grant<OwnerId>,
    pub warehouses: Grant<WarehouseId>,
    pub owner_id: Option<OwnerId>,
    pub warehouse_id: Option<WarehouseId>,
    pub sku_id: Option<SkuId>,
    pub location_prefix: Option<LocationId>,
    pub batch_no: Option<BatchNo>,
    pub only_with_locks: bool,
}

/// An item's key, in the order of the lists.
pub type ItemPosition = (OwnerId, WarehouseId, SkuId);

pub fn item_position(key: &Key) -> ItemPosition {
    (key.owner_id.clone(), key.warehouse_id.clone(), key.sku_id.clone())
}

/// The conditions on a key's three columns that [`ItemFilter::bind`] fills in, as `$1` to `$8`.
macro_rules! key_conditions {
    () => {
        " ($1::text[] IS NULL OR owner_id = ANY ($1)) AND ($2::text[] IS NULL OR warehouse_id = ANY ($2) OR warehouse_id = '')
          AND ($3::text IS NULL OR owner_id = $3) AND ($4::text IS NULL OR warehouse_id = $4)
          AND ($5::text IS NULL OR sku_id = $5)
          AND CASE WHEN $6::text IS NULL THEN true
                   WHEN $3 IS NOT NULL AND $4 IS NOT NULL THEN sku_id > $8
                   WHEN $3 IS NOT NULL THEN (warehouse_id, sku_id) > ($7, $8)
                   ELSE (owner_id, warehouse_id, sku_id) > ($6, $7, $8) END "
    };
}

pub(super) use key_conditions;

/// Selects the first `$9` items that a table lists in rows that meet `$conditions`.
macro_rules! items_in {
    ($table:literal, $conditions:literal) => {
        concat!(
            "SELECT owner_id, warehouse_id, sku_id, last_event_id, state
             FROM (SELECT DISTINCT owner_id, warehouse_id, sku_id FROM stockade.",
            $table,
            " WHERE",
            key_conditions!(),
            $conditions,
            " ORDER BY 1, 2, 3 LIMIT $9) listed JOIN stockade.items USING (owner_id, warehouse_id, sku_id)
             ORDER BY 1, 2, 3"
        )
    };
}

impl ItemFilter {
    /// Whether the key is selected, leaving aside where its stock lies.
    pub fn covers(&self, key: &Key) -> bool {
        let in_warehouse = self.warehouses.allows(&key.warehouse_id) || key.warehouse_id.is_empty();
        self.owners.allows(&key.owner_id)
            && in_warehouse
            && self.owner_id.as_ref().is_none_or(|id| *id == key.owner_id)
            && self.warehouse_id.as_ref().is_none_or(|id| *id == key.warehouse_id)
            && self.sku_id.as_ref().is_none_or(|id| *id == key.sku_id)
    }

    pub fn selects_positions(&self) -> bool {
        self.location_prefix.is_some() || self.batch_no.is_some()
    }

    fn matches(&self, Position { place, .. }: &Position) -> bool {
        self.location_prefix
            .as_ref()
            .is_none_or(|prefix| place.0.as_str().starts_with(prefix.as_str()))
            && self.batch_no.as_ref().is_none_or(|batch| *batch == place.1)
    }

    /// The positions of `item` that are selected.
    pub fn positions<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Position> {
        item.stocked_positions().filter(|position| self.matches(position))
    }

    pub(super) fn bind(&self, sql: &'static str, after: Option<&ItemPosition>) -> Query<'static> {
        sqlx::query(sql)
            .bind(granted(&self.owners))
            .bind(granted(&self.warehouses))
            .bind(self.owner_id.as_ref().map(OwnerId::as_str))
            .bind(self.warehouse_id.as_ref().map(WarehouseId::as_str))
            .bind(self.sku_id.as_ref().map(SkuId::as_str))
            .bind(after.map(|after| after.0.as_str()))
            .bind(after.map(|after| after.1.as_str()))
            .bind(after.map(|after| after.2.as_str()))
    }
}

pub struct ReservationFilter {
    pub owner_id: OwnerId,
    pub warehouses: Grant<WarehouseId>,
    pub warehouse_id: Option<WarehouseId>,
    pub biz_no: Option<Label>,
    pub sku_id: Option<SkuId>,
    pub state: Option<ReservationState>,
}

impl Lease<'_> {
    pub async fn items(
        &mut self,
        filter: &ItemFilter,
        after: Option<&ItemPosition>,
        limit: usize,
    ) -> Result<Page<(Key, Parsed<Item>), ItemPosition>> {
        let prefix = filter
            .location_prefix
            .as_ref()
            .map(LocationId::as_str)
            .filter(|prefix| !prefix.is_empty());
        let batch = filter.batch_no.as_ref().map(BatchNo::as_str);
        let is_by_place = prefix.is_some() || batch.is_some_and(|batch| !batch.is_empty());
        let query = if filter.only_with_locks {
            filter.bind(items_in!("locked_items", ""), after).bind(rows_for(limit))
        } else if is_by_place && filter.sku_id.is_none() {
            let sql = items_in!(
                "places",
                "AND ($10::text IS NULL OR location_id ^@ $10) AND ($11::text IS NULL OR batch_no = $11)"
            );
            filter.bind(sql, after).bind(rows_for(limit)).bind(prefix).bind(batch)
        } else {
            let sql = concat!(
                "SELECT owner_id, warehouse_id, sku_id, last_event_id, state FROM stockade.items WHERE",
                key_conditions!(),
                "ORDER BY 1, 2, 3 LIMIT $9"
            );
            filter.bind(sql, after).bind(rows_for(limit))
        };
        let parse = |row: &PgRow| {
            let key = published_key(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            let item = parse_item(&key, row.try_get(3)?, row.try_get(4)?);
            Ok((key, item))
        };
        let mut page =
            Page::new(self.page(query, parse).await?, limit, |(key, _)| item_position(key));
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
        let sql = if !by_document && by_holds && !self.are_dense(filter).await? {
            include_str!("lists_reservations_by_holds.sql")
        } else {
            include_str!("lists_reservations.sql")
        };
        let query = sqlx::query(sql)
            .bind(filter.owner_id.as_str())
            .bind(after.map_or("", ReservationId::as_str))
            .bind(granted(&filter.warehouses))
            .bind(filter.warehouse_id.as_ref().map(WarehouseId::as_str))
            .bind(filter.biz_no.as_ref().map(Label::as_str))
            .bind(filter.sku_id.as_ref().map(SkuId::as_str))
            .bind(filter.state.map(ReservationState::as_str))
            .bind(rows_for(limit));
        let parse = |row: &PgRow| {
            let key = Key::reservation(&filter.owner_id, &ReservationId::trusted(row.try_get(0)?));
            Ok((key, serde_json::from_str(row.try_get(1)?)?))
        };
        Ok(Page::new(self.page(query, parse).await?, limit, |(key, _)| key.reservation_id()))
    }

    /// Whether so many active reservations match that walking all of the owner's finds a page sooner
    /// than sorting the matches does.
    async fn are_dense(&mut self, filter: &ReservationFilter) -> Result<bool> {
        let query = sqlx::query(
            "SELECT count(*) = 20000 FROM (
                 SELECT unnest(reservation_ids) FROM stockade.holds_of($1, $2) LIMIT 20000) h",
        );
        let query =
            query.bind(filter.owner_id.as_str()).bind(filter.sku_id.as_ref().map(SkuId::as_str));
        Ok(filter.state.is_none_or(|state| state == ReservationState::Active)
            && self.one::<(bool,)>(query).await?.0)
    }
}
