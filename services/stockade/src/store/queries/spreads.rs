//! Reads all the records of a SKU across warehouses, or all of an owner's warehouse records.

use std::{fmt::Write, ops::ControlFlow, sync::Arc};

use sqlx::Row;
use stockade_core::{Key, Kind, Record, WarehouseId, sourcing::Spread};
use uuid::Uuid;

use crate::store::{
    clock::Uptime,
    error::{Error, Result},
    format::{Parsed, parse_record},
    pool::Connection,
    query::query,
    types::column,
};

/// A [`Spread`], and the etag of each of its records.
#[derive(Clone, Default)]
pub struct Tagged {
    pub spread: Arc<Spread>,
    pub etags: Vec<Uuid>,
}

impl Tagged {
    fn find(&self, warehouse: &WarehouseId) -> std::result::Result<usize, usize> {
        self.spread.records.binary_search_by(|(id, _)| id.cmp(warehouse))
    }

    /// Takes a record in, unless it has that version or a later one.
    pub fn keep_newer(&mut self, warehouse: &WarehouseId, etag: Uuid, record: &Record) {
        match self.find(warehouse) {
            Ok(at)
                if self.spread.records[at].1.published_version() >= record.published_version() => {}
            Ok(at) => {
                (Arc::make_mut(&mut self.spread).records[at].1, self.etags[at]) =
                    (record.clone(), etag);
            }
            Err(at) => {
                Arc::make_mut(&mut self.spread)
                    .records
                    .insert(at, (warehouse.clone(), record.clone()));
                self.etags.insert(at, etag);
            }
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&WarehouseId, Uuid, &Record)> {
        self.spread.records.iter().zip(&self.etags).map(|((id, record), etag)| (id, *etag, record))
    }
}

/// Spreads that were read in one snapshot.
pub struct SpreadSnapshot {
    pub generation: i64,
    /// It includes every write acknowledged before this.
    pub as_of: Uptime,
    pub spreads: Vec<Parsed<Tagged>>,
}

impl Connection<'_> {
    /// Each key has only an owner and a SKU, and comes with what is known of it, which is not sent again.
    pub async fn spreads(&mut self, asked: &[(&Key, &Tagged)]) -> Result<SpreadSnapshot> {
        let known = |(_, known): &(&Key, &Tagged)| {
            let mut text = String::with_capacity(48 * known.etags.len());
            known
                .members()
                .for_each(|(warehouse, etag, _)| _ = writeln!(text, "{etag}{warehouse}"));
            text
        };
        let statement = query(include_str!("spreads.sql"))
            .bind("owners", column(asked, |(key, _)| key.owner_id.as_str()))
            .bind("skus", column(asked, |(key, _)| key.sku_id.as_str()))
            .bind("knowns", column(asked, known));
        let spreads = vec![Ok(Tagged::default()); asked.len()];
        let mut snapshot = SpreadSnapshot { generation: 0, as_of: self.clock().uptime(), spreads };
        self.allow_for(10 * asked.len());
        self.each(statement, &mut |row| {
            let text: Option<&str> = row.try_get(4)?;
            let Ok(index) = usize::try_from(row.try_get::<i64, _>(0)? - 1) else {
                snapshot.generation = text.and_then(|text| text.parse().ok()).unwrap_or_default();
                return Ok(ControlFlow::Continue(()));
            };
            let ((of, known), etag) = (asked[index], row.try_get(3)?);
            let kind = match row.try_get(1)? {
                "item" => Kind::Item,
                "product" => Kind::Product,
                _ => Kind::Warehouse,
            };
            let key =
                Key { kind, warehouse_id: WarehouseId::trusted(row.try_get(2)?), ..of.clone() };
            let record = match (text, known.spread.get(&key.warehouse_id)) {
                (Some(text), _) => parse_record(&key, etag, text),
                (None, Some(known)) => Ok(known.clone()),
                (None, None) => {
                    return Err(Error::Unreadable("a record came without its text".into()));
                }
            };
            match (&mut snapshot.spreads[index], record) {
                (Ok(spread), Ok(record)) => spread.keep_newer(&key.warehouse_id, etag, &record),
                (spread, Err(damage)) => *spread = Err(damage),
                (Err(_), Ok(_)) => {}
            }
            Ok(ControlFlow::Continue(()))
        })
        .await?;
        Ok(snapshot)
    }
}
