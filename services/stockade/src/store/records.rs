//! Reads records by their keys.

use std::{ops::ControlFlow, sync::Arc};

use sqlx::{Row, postgres::PgRow};
use stockade_core::{EventId, Item, Key, Kind, Record, Time};
use uuid::Uuid;

use super::{
    Lease, Result,
    pool::Query,
    types::{At, column, kind_name},
};

/// A record, and the stamp by which a commit can tell that it is unchanged.
#[derive(Clone, Debug)]
pub struct Found {
    pub stamp: Uuid,
    pub record: Record,
}

/// Where the feed stood when something was read.
#[derive(Clone, Copy, Default)]
pub struct ReadPoint {
    pub generation: i64,
    pub step: i64,
    /// What was read includes every write acknowledged before this.
    pub read_time: Time,
}

/// Records that were read in one snapshot.
#[derive(Default)]
pub struct Snapshot {
    pub point: ReadPoint,
    /// In the order of the keys.
    pub records: Vec<Option<Record>>,
}

pub(super) fn parse_item(stamp: Uuid, state: &str) -> Result<Item> {
    Ok(Item { last_event_id: EventId(stamp), ..serde_json::from_str(state)? })
}

/// Reads a row that starts with a stamp and a state.
fn parse(kind: Kind, row: &PgRow) -> Result<Option<Found>> {
    let Some(stamp) = row.try_get(0)? else { return Ok(None) };
    let state = row.try_get(1)?;
    let record = match kind {
        Kind::Item => Record::Item(Arc::new(parse_item(stamp, state)?)),
        _ => Record::deserialize(kind, &mut serde_json::Deserializer::from_str(state))?,
    };
    Ok(Some(Found { stamp, record }))
}

/// Binds keys as the five arrays that `stockade.record` is called over.
fn by_keys(sql: &'static str, keys: &[Key]) -> Query<'static> {
    sqlx::query(sql)
        .bind(column(keys, |key| kind_name(key.kind)))
        .bind(column(keys, |key| key.owner_id.as_str()))
        .bind(column(keys, |key| key.warehouse_id.as_str()))
        .bind(column(keys, |key| key.sku_id.as_str()))
        .bind(column(keys, |key| key.id.as_str()))
}

/// A `FROM` item with one row a key, in their order.
macro_rules! keys {
    () => {
        "(SELECT unnest($1::text[]) AS kind, unnest($2::text[]) AS owner, unnest($3::text[]) AS warehouse,
                 unnest($4::text[]) AS sku, unnest($5::text[]) AS id) k"
    };
}

impl Lease<'_> {
    /// Runs a statement that gives one row a key, in order, as a lateral join does.
    async fn read_each(&mut self, sql: &'static str, keys: &[Key]) -> Result<Vec<Option<Found>>> {
        let mut found = Vec::with_capacity(keys.len());
        if !keys.is_empty() {
            self.allow_for(keys.len());
            self.each(by_keys(sql, keys), &mut |row| {
                found.push(parse(keys[found.len()].kind, &row)?);
                Ok(ControlFlow::Continue(()))
            })
            .await?;
        }
        Ok(found)
    }

    pub async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Found>>> {
        let sql = concat!(
            "SELECT r.stamp, r.state FROM ",
            keys!(),
            " LEFT JOIN stockade.record(k.kind, k.owner, k.warehouse, k.sku, k.id) r ON true"
        );
        self.read_each(sql, keys).await
    }

    pub async fn read_one(&mut self, key: &Key) -> Result<Option<Record>> {
        Ok(self.read(std::slice::from_ref(key)).await?.pop().flatten().map(|found| found.record))
    }

    /// Begins a transaction, and locks and reads items in the order given.
    pub async fn lock_items(&mut self, keys: &[Key]) -> Result<Vec<Option<Found>>> {
        let sql = concat!(
            "SELECT i.last_event_id, i.state FROM ",
            keys!(),
            " LEFT JOIN LATERAL (
                SELECT last_event_id, state FROM stockade.items
                WHERE (owner_id, warehouse_id, sku_id) = (k.owner, k.warehouse, k.sku) FOR NO KEY UPDATE) i ON true"
        );
        self.begin("BEGIN").await?;
        self.read_each(sql, keys).await
    }

    /// Reads for the caches; `keys` is not empty. On the primary the read time is the start of the
    /// transaction, which precedes the snapshot. A standby has only its feed's word for the time.
    pub async fn snapshot(&mut self, keys: &[Key]) -> Result<Snapshot> {
        let sql = concat!(
            "WITH head AS MATERIALIZED (
                SELECT generation, step, CASE WHEN $6 THEN now() ELSE complete_time END AS read_time
                FROM stockade.feed ORDER BY step DESC LIMIT 1)
             SELECT r.stamp, r.state, (SELECT generation FROM head), (SELECT step FROM head), (SELECT read_time FROM head)
             FROM ",
            keys!(),
            " LEFT JOIN stockade.record(k.kind, k.owner, k.warehouse, k.sku, k.id) r ON true"
        );
        let mut snapshot = Snapshot::default();
        self.allow_for(keys.len());
        self.each(by_keys(sql, keys).bind(self.is_primary()), &mut |row| {
            if snapshot.records.is_empty() {
                let (generation, step, At(read_time)) =
                    (row.try_get(2)?, row.try_get(3)?, row.try_get(4)?);
                snapshot.point = ReadPoint { generation, step, read_time };
            }
            snapshot
                .records
                .push(parse(keys[snapshot.records.len()].kind, &row)?.map(|found| found.record));
            Ok(ControlFlow::Continue(()))
        })
        .await?;
        Ok(snapshot)
    }

    /// For each key, the transaction that keeps its row locked, if one does.
    pub async fn lockers(&mut self, keys: &[Key]) -> Result<Vec<Option<String>>> {
        let query = by_keys(include_str!("lockers.sql"), keys);
        Ok(self.all(query).await?.into_iter().map(|(locker,)| locker).collect())
    }
}
