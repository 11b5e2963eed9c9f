//! Reads everything that the books of some items are checked against, in one snapshot.

use std::ops::ControlFlow;

use sqlx::Row;
use stockade_core::{ChangeDetail, Counts, EventId, Item, Key, Quantity, Reservation};

use super::{Error, Lease, Result, pool::Query, types::column};

/// What is known of one item beside the item itself.
pub enum Evidence {
    /// The version and totals in the columns of the item's row.
    Columns(u64, Counts),
    /// In version order.
    Change(EventId, Box<ChangeDetail>),
    /// An active reservation that the index lists under the item.
    Holder(Reservation),
}

fn by_keys(sql: &'static str, items: &[(Key, Item)]) -> Query<'static> {
    sqlx::query(sql)
        .bind(column(items, |(key, _)| key.owner_id.as_str()))
        .bind(column(items, |(key, _)| key.warehouse_id.as_str()))
        .bind(column(items, |(key, _)| key.sku_id.as_str()))
        .bind(column(items, |(_, item)| item.last_event_id.item_no()))
}

impl Lease<'_> {
    /// From now until [`Lease::commit`], every read sees one snapshot.
    pub async fn begin_snapshot(&mut self) -> Result<()> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        // It holds no locks that matter, and checking the rows takes time.
        self.execute(sqlx::query("SET LOCAL idle_in_transaction_session_timeout = '1min'")).await
    }

    /// Streams the evidence on `items` to `take`, with the index of the item that it concerns.
    pub async fn evidence(
        &mut self,
        items: &[(Key, Item)],
        take: &mut (dyn FnMut(usize, Evidence) + Send),
    ) -> Result<()> {
        let changes: u64 = items.iter().map(|(_, item)| item.version()).sum();
        self.allow_for(changes.try_into().unwrap_or(usize::MAX));
        self.each(by_keys(include_str!("audit.sql"), items), &mut |row| {
            let index = usize::try_from(row.try_get::<i64, _>(0)? - 1).unwrap_or_default();
            let text = row.try_get(3)?;
            let evidence = match row.try_get(1)? {
                "change" => Evidence::Change(EventId(row.try_get(2)?), serde_json::from_str(text)?),
                "holder" => Evidence::Holder(serde_json::from_str(text)?),
                _ => {
                    let (version, quantities): (u64, [&str; 3]) = serde_json::from_str(text)?;
                    let parse = |text| {
                        Quantity::parse_signed(text)
                            .map_err(|error| Error::Unreadable(error.to_string()))
                    };
                    let [on_hand, reserved, locked] = quantities.map(parse);
                    Evidence::Columns(version, [on_hand?, reserved?, locked?].into())
                }
            };
            take(index, evidence);
            Ok(ControlFlow::Continue(()))
        })
        .await
        .map(drop)
    }
}
