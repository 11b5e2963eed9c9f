//! Reads records by their keys.

use std::ops::ControlFlow;

use sqlx::{Row, postgres::PgRow};
use stockade_core::{Key, Record, Time};
use uuid::Uuid;

use crate::store::{
    clock::Uptime,
    error::Result,
    format::{Parsed, parse_record},
    pool::Connection,
    query::{Query, query},
    types::At,
};

/// A read takes no further record once it has this many bytes of them, so it may answer only the
/// first of its keys. It always answers one.
pub(super) const READ_BYTES: i64 = 4 << 20;

/// A record, and its etag: a value that changes with every write, and that the optimistic lock compares.
#[derive(Clone, Debug)]
pub struct Found {
    pub etag: Uuid,
    pub record: Record,
}

/// Where the feed stood when something was read.
#[derive(Clone, Copy, Default)]
pub struct ReadPoint {
    pub generation: i64,
    pub step: i64,
    /// When it was read, or on a standby the time that its feed had reached.
    pub read_time: Time,
}

/// Records that were read in one snapshot.
#[derive(Default)]
pub struct Snapshot {
    pub point: ReadPoint,
    /// It includes every write acknowledged before this. A standby cannot promise that of any time.
    pub as_of: Uptime,
    /// For the first of the keys, in their order.
    pub records: Vec<Parsed<Option<Record>>>,
}

/// Reads a row that starts with an etag and a record's JSON.
fn parse(key: &Key, row: &PgRow) -> Result<Parsed<Option<Found>>> {
    let Some(etag) = row.try_get(0)? else { return Ok(Ok(None)) };
    Ok(parse_record(key, etag, row.try_get(1)?).map(|record| Some(Found { etag, record })))
}

fn by_keys(sql: &'static str, keys: &[Key]) -> Query {
    query(sql).bind_keys(keys, |key| key)
}

/// A `FROM` item with one row a key, in their order.
macro_rules! keys {
    () => {
        "(SELECT unnest($kinds) AS kind, unnest($owners) AS owner, unnest($warehouses) AS warehouse,
                 unnest($skus) AS sku, unnest($ids) AS id) k"
    };
}

/// A `FROM` item with the records of the first keys, up to `$bytes` bytes. A length is known without
/// fetching the text.
macro_rules! first_records {
    () => {
        concat!(
            "(SELECT r.*, sum(octet_length(r.state))
                          OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier
              FROM ",
            keys!(),
            " LEFT JOIN stockade.record(k.kind, k.owner, k.warehouse, k.sku, k.id) r ON true) r
             WHERE coalesce(earlier, 0) < $bytes"
        )
    };
}

impl Connection<'_> {
    /// Runs a statement that gives one row a key, in order, as a lateral join does.
    async fn read_each(
        &mut self,
        statement: Query,
        keys: &[Key],
    ) -> Result<Vec<Parsed<Option<Found>>>> {
        let mut found = Vec::with_capacity(keys.len());
        if !keys.is_empty() {
            self.allow_for(keys.len());
            self.each(statement, &mut |row| {
                found.push(parse(&keys[found.len()], &row)?);
                Ok(ControlFlow::Continue(()))
            })
            .await?;
        }
        Ok(found)
    }

    /// Reads the first of `keys` from the primary, as many as [`READ_BYTES`] allows.
    pub async fn read(&mut self, keys: &[Key]) -> Result<Vec<Parsed<Option<Found>>>> {
        let sql = concat!(
            "SELECT stamp, state FROM ",
            first_records!(),
            " AND stockade.require_writable()"
        );
        self.read_each(by_keys(sql, keys).bind("bytes", READ_BYTES), keys).await
    }

    /// Reads all of `keys`, and hands `take` each record in turn, so that few are in memory at once.
    pub async fn read_all(
        &mut self,
        mut keys: &[Key],
        mut take: impl FnMut(&Key, Parsed<Option<Record>>) -> Result<()>,
    ) -> Result<()> {
        while !keys.is_empty() {
            let read = self.read(keys).await?;
            let (answered, rest) = keys.split_at(read.len());
            for (key, found) in answered.iter().zip(read) {
                take(key, found.map(|found| found.map(|found| found.record)))?;
            }
            keys = rest;
        }
        Ok(())
    }

    pub async fn read_one(&mut self, key: &Key) -> Result<Option<Record>> {
        let found = self.read(std::slice::from_ref(key)).await?.pop().transpose()?;
        Ok(found.flatten().map(|found| found.record))
    }

    /// Begins a transaction, and locks and reads items in the order given.
    pub async fn lock_items(&mut self, keys: &[Key]) -> Result<Vec<Parsed<Option<Found>>>> {
        let sql = concat!(
            "SELECT i.last_event_id, i.state FROM ",
            keys!(),
            " LEFT JOIN LATERAL (
                SELECT last_event_id, state FROM stockade.items
                WHERE (owner_id, warehouse_id, sku_id) = (k.owner, k.warehouse, k.sku) FOR NO KEY UPDATE) i ON true"
        );
        self.begin("BEGIN").await?;
        self.read_each(by_keys(sql, keys), keys).await
    }

    /// Reads the first of `keys` for the caches, as many as [`READ_BYTES`] allows. `keys` is not empty.
    pub async fn snapshot(&mut self, keys: &[Key]) -> Result<Snapshot> {
        let sql = concat!(
            "WITH head AS MATERIALIZED (
                SELECT generation, step, complete_time FROM stockade.feed
                WHERE CASE WHEN $is_primary THEN stockade.require_writable() ELSE true END ORDER BY step DESC LIMIT 1)
             SELECT stamp, state, (SELECT generation FROM head), (SELECT step FROM head), (SELECT complete_time FROM head)
             FROM ",
            first_records!()
        );
        let asked = self.is_primary().then(|| self.clock().uptime());
        let asked_time = asked.map(|asked| self.clock().time_at(asked));
        let mut snapshot = Snapshot { as_of: asked.unwrap_or_default(), ..Snapshot::default() };
        self.allow_for(keys.len());
        self.each(
            by_keys(sql, keys).bind("bytes", READ_BYTES).bind("is_primary", asked.is_some()),
            &mut |row| {
                if snapshot.records.is_empty() {
                    let (generation, step, At(complete_time)) =
                        (row.try_get(2)?, row.try_get(3)?, row.try_get(4)?);
                    let read_time = asked_time.unwrap_or(complete_time);
                    snapshot.point = ReadPoint { generation, step, read_time };
                }
                let found = parse(&keys[snapshot.records.len()], &row)?;
                snapshot.records.push(found.map(|found| found.map(|found| found.record)));
                Ok(ControlFlow::Continue(()))
            },
        )
        .await?;
        Ok(snapshot)
    }

    /// For each key, the transaction that keeps its row locked, if one does.
    pub async fn lockers(&mut self, keys: &[Key]) -> Result<Vec<Option<String>>> {
        let statement = by_keys(include_str!("lockers.sql"), keys);
        Ok(self.all(statement).await?.into_iter().map(|(locker,)| locker).collect())
    }
}
