//! What falls due with time: deadlines, expiring batches, and rows past their retention.

use stockade_core::{Key, OwnerId, ReservationId, Time};

use super::{
    Lease, Result,
    types::{At, published_key},
};

/// The tables that would otherwise grow without bound.
#[derive(Clone, Copy, Debug)]
pub enum Prunable {
    Answers,
    Feed,
    Repairs,
    Replicas,
}

impl Lease<'_> {
    /// Reservations whose deadline has passed and items with an expired batch, the longest due first.
    pub async fn due(&mut self, limit: i64) -> Result<Vec<Key>> {
        let query = sqlx::query(
            "(SELECT owner_id, NULL, reservation_id FROM stockade.reservations
              WHERE due_time <= now() ORDER BY due_time LIMIT $1)
             UNION ALL
             (SELECT owner_id, warehouse_id, sku_id FROM stockade.items
              WHERE next_expire_time <= now() ORDER BY next_expire_time LIMIT $1)",
        );
        let rows = self.all::<(String, Option<String>, String)>(query.bind(limit)).await?;
        let keys = rows.iter().map(|(owner, warehouse, id)| match warehouse {
            Some(warehouse) => published_key(owner, warehouse, id),
            None => Key::reservation(&OwnerId::trusted(owner), &ReservationId::trusted(id)),
        });
        Ok(keys.collect())
    }

    /// Removes a bounded number of rows from before `cutoff`, and says how much that was: hundreds
    /// if there may be more.
    pub async fn prune(&mut self, table: Prunable, cutoff: Time) -> Result<i64> {
        macro_rules! delete {
            ($table:literal, $rows:literal) => {
                concat!(
                    "WITH gone AS (DELETE FROM stockade.",
                    $table,
                    " WHERE ctid = ANY (ARRAY(SELECT ctid FROM stockade.",
                    $table,
                    " ",
                    $rows,
                    " FOR UPDATE SKIP LOCKED)) RETURNING 1) SELECT count(*) FROM gone"
                )
            };
        }
        let sql = match table {
            Prunable::Answers => include_str!("upkeep_answers.sql"),
            // The newest old step stays: an idle watcher's cursor points at it, however old it is.
            Prunable::Feed => delete!(
                "feed",
                "WHERE step < (SELECT max(step) FROM (SELECT step, stamp FROM stockade.feed ORDER BY step LIMIT 500) oldest
                               WHERE stamp < $1)"
            ),
            Prunable::Repairs => delete!("repairs", "WHERE create_time < $1 LIMIT 5000"),
            Prunable::Replicas => delete!("replicas", "WHERE report_time < $1"),
        };
        Ok(self.one::<(i64,)>(sqlx::query(sql).bind(At(cutoff))).await?.0)
    }
}
