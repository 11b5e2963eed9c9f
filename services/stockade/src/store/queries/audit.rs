//! Reads everything that the books of some items are checked against, in one snapshot.

use std::{ops::ControlFlow, sync::Arc};

use sqlx::Row;
use stockade_core::{ChangeDetail, Counts, EventId, Item, Key, Quantity, Reservation};

use crate::store::{
    error::Result,
    format::LedgerLine,
    pool::Connection,
    query::query,
    types::{column, item_key},
};

/// What is known of one item beside the item itself.
#[derive(Clone)]
pub enum Evidence {
    /// The version and totals in the columns of the item's row.
    Columns(u64, Counts),
    /// In version order.
    Change(EventId, Box<ChangeDetail>),
    /// An active reservation that the index lists under the item.
    Holder(Arc<Reservation>),
    /// A change or reservation that cannot be parsed, and why.
    Unreadable(String),
}

impl Connection<'_> {
    /// From now until [`Connection::commit`], every read sees one snapshot.
    pub async fn begin_snapshot(&mut self) -> Result<()> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        // It holds no locks that matter, and checking the rows takes time.
        self.execute(query("SET LOCAL idle_in_transaction_session_timeout = '1min'")).await
    }

    /// The next `limit` items that the ledger has changes of, by their numbers after `after`, and
    /// whether each still has its row. It skips from one item to the next, whatever their histories.
    pub async fn ledger_items(
        &mut self,
        after: i64,
        limit: usize,
    ) -> Result<Vec<(i64, Key, bool)>> {
        let statement = query(
            "WITH RECURSIVE firsts AS (
                 (SELECT item_no, owner_id, warehouse_id, sku_id FROM stockade.ledger
                  WHERE item_no > $after ORDER BY item_no LIMIT 1)
                 UNION ALL
                 SELECT next.* FROM firsts,
                 LATERAL (SELECT item_no, owner_id, warehouse_id, sku_id FROM stockade.ledger
                          WHERE item_no > firsts.item_no ORDER BY item_no LIMIT 1) next)
             SELECT f.*, (SELECT true FROM stockade.items WHERE item_no = f.item_no) IS NOT NULL
             FROM firsts f LIMIT $limit",
        );
        let statement =
            statement.bind("after", after).bind("limit", i64::try_from(limit).unwrap_or(i64::MAX));
        self.map(statement, |row| {
            let (number, owner, warehouse, sku, has_row) = sqlx::FromRow::from_row(row)?;
            Ok((number, item_key(owner, warehouse, sku), has_row))
        })
        .await
    }

    /// Streams the evidence on `items` to `take`, with the index of the item that it concerns.
    pub async fn evidence(
        &mut self,
        items: &[(Key, Item)],
        take: &mut (dyn FnMut(usize, Evidence) + Send),
    ) -> Result<()> {
        let changes: u64 = items.iter().map(|(_, item)| item.version()).sum();
        self.allow_for(changes.try_into().unwrap_or(usize::MAX));
        let evidence = query(include_str!("audit.sql"))
            .bind_keys(items, |(key, _)| key)
            .bind("item_nos", column(items, |(_, item)| item.last_event_id.item_no()));
        self.each(evidence, &mut |row| {
            let numbers: Vec<i64> = row.try_get(0)?;
            let mut take = |evidence| {
                for (number, evidence) in
                    numbers.iter().zip(std::iter::repeat_n(evidence, numbers.len()))
                {
                    take(usize::try_from(number - 1).unwrap_or_default(), evidence);
                }
            };
            let (kind, text): (&str, &str) = (row.try_get(1)?, row.try_get(2)?);
            let unreadable =
                |error| Evidence::Unreadable(format!("a {kind} cannot be read: {error}"));
            match kind {
                "change" => text.lines().map(serde_json::from_str).for_each(|line| {
                    let change =
                        |line: LedgerLine| Evidence::Change(line.event_id, line.detail.into());
                    take(line.map_or_else(unreadable, change));
                }),
                "holder" => take(
                    serde_json::from_str(text)
                        .map(Arc::new)
                        .map_or_else(unreadable, Evidence::Holder),
                ),
                _ => {
                    let (version, quantities): (u64, [Quantity; 3]) = serde_json::from_str(text)?;
                    take(Evidence::Columns(version, quantities.into()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
        .await
        .map(drop)
    }
}
