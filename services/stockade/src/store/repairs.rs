//! The record of what was done to the caches, by operators and by the reconciler.

use sqlx::postgres::PgRow;
use stockade_core::{OwnerId, Time};

use super::{
    Lease, Result,
    lists::{ItemFilter, Page, rows_for},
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

impl Lease<'_> {
    /// `scope` is what the repair may concern, which decides who is shown it.
    pub async fn record_repair(&mut self, repair: Repair, scope: &ItemFilter) -> Result<Repair> {
        let owners =
            scope.owner_id.as_ref().map(|id| vec![id.into()]).or_else(|| granted(&scope.owners));
        let warehouses = scope
            .warehouse_id
            .as_ref()
            .map(|id| vec![id.into()])
            .or_else(|| granted(&scope.warehouses));
        let query = sqlx::query(
            "INSERT INTO stockade.repairs (action, reason, caller, operator_id, owner_ids, warehouse_ids, detail, create_time)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING repair_id, create_time",
        );
        let Repair { action, reason, caller, operator_id, detail, .. } = &repair;
        let query = query
            .bind(action)
            .bind(reason)
            .bind(caller)
            .bind(operator_id)
            .bind(owners)
            .bind(warehouses)
            .bind(detail)
            .bind(self.now());
        let (id, At(create_time)) = self.one(query).await?;
        Ok(Repair { id, create_time, ..repair })
    }

    /// Newest first.
    pub async fn repairs(
        &mut self,
        ItemFilter { owner_id, owners, warehouses, .. }: &ItemFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<Repair, i64>> {
        let query = sqlx::query(
            "SELECT repair_id, create_time, action, reason, caller, operator_id, detail FROM stockade.repairs
             WHERE ($1::text IS NULL OR owner_ids IS NULL OR $1 = ANY (owner_ids))
               AND ($2::text[] IS NULL OR owner_ids <@ $2) AND ($3::text[] IS NULL OR warehouse_ids <@ $3)
               AND repair_id < $4
             ORDER BY repair_id DESC LIMIT $5",
        )
        .bind(owner_id.as_ref().map(OwnerId::as_str))
        .bind(granted(owners))
        .bind(granted(warehouses))
        .bind(before.unwrap_or(i64::MAX))
        .bind(rows_for(limit));
        let parse = |row: &PgRow| {
            let (id, At(create_time), action, reason, caller, operator_id, detail) =
                sqlx::FromRow::from_row(row)?;
            Ok(Repair { id, create_time, action, reason, caller, operator_id, detail })
        };
        Ok(Page::new(self.page(query, parse).await?, limit, |repair| repair.id))
    }
}
