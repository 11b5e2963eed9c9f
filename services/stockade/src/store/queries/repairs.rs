//! The record of what was done to the caches, by operators and by the reconciler.

use sqlx::postgres::PgRow;
use stockade_core::{OwnerId, Time};

use crate::store::{
    error::Result,
    filter::ItemFilter,
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::{At, granted},
};

#[derive(Clone, Default)]
pub struct Repair {
    /// Given when it is recorded, as is `create_time`.
    pub id: i64,
    pub create_time: Time,
    pub action: String,
    pub reason: String,
    pub caller: String,
    pub operator_id: String,
    /// The rest of its `Repair` message, encoded.
    pub detail: Vec<u8>,
}

impl Connection<'_> {
    /// `scope` is what the repair may concern, which decides who is shown it.
    pub async fn record_repair(&mut self, repair: Repair, scope: &ItemFilter) -> Result<Repair> {
        let owners =
            scope.owner_id.as_ref().map(|id| vec![id.into()]).or_else(|| granted(&scope.owners));
        let warehouses = scope
            .warehouse_id
            .as_ref()
            .map(|id| vec![id.into()])
            .or_else(|| granted(&scope.warehouses));
        let statement = query(
            "INSERT INTO stockade.repairs (action, reason, caller, operator_id, owner_ids, warehouse_ids, detail, create_time)
             VALUES ($action, $reason, $caller, $operator_id, $owners, $warehouses, $detail, $now) RETURNING repair_id, create_time",
        );
        let Repair { action, reason, caller, operator_id, detail, .. } = &repair;
        let statement = statement
            .bind("action", action)
            .bind("reason", reason)
            .bind("caller", caller)
            .bind("operator_id", operator_id)
            .bind("owners", owners)
            .bind("warehouses", warehouses)
            .bind("detail", detail)
            .bind("now", self.now());
        let (id, At(create_time)) = self.one(statement).await?;
        Ok(Repair { id, create_time, ..repair })
    }

    /// Newest first.
    pub async fn repairs(
        &mut self,
        ItemFilter { owner_id, owners, warehouses, .. }: &ItemFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<Repair, i64>> {
        let statement = query(
            "SELECT repair_id, create_time, action, reason, caller, operator_id, detail FROM stockade.repairs
             WHERE ($owner IS NULL OR owner_ids IS NULL OR $owner = ANY (owner_ids))
               AND ($granted_owners IS NULL OR owner_ids <@ $granted_owners) AND ($granted_warehouses IS NULL OR warehouse_ids <@ $granted_warehouses)
               AND repair_id < $before
             ORDER BY repair_id DESC LIMIT $limit",
        )
        .bind("owner", owner_id.as_ref().map(OwnerId::as_str))
        .bind("granted_owners", granted(owners))
        .bind("granted_warehouses", granted(warehouses))
        .bind("before", before.unwrap_or(i64::MAX))
        .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let (id, At(create_time), action, reason, caller, operator_id, detail) =
                sqlx::FromRow::from_row(row)?;
            Ok(Repair { id, create_time, action, reason, caller, operator_id, detail })
        };
        Ok(Page::new(self.page(statement, parse).await?, limit, |repair| repair.id))
    }
}
