//! What falls due with time: deadlines, expiring batches, and rows past their retention.

use sqlx::FromRow;
use stockade_core::{Key, OwnerId, ReservationId, Time};

use super::{
    Lease, Result,
    types::{At, column, published_key},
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
    /// The reservations and items that are due, other than `skipped`, each with its stored size. About
    /// `limit` of each kind are shared evenly among their owners, the longest due first.
    pub async fn due(&mut self, limit: i64, skipped: &[&Key]) -> Result<Vec<(Key, usize)>> {
        // The owners are found by skipping through the index, one probe each.
        macro_rules! due_in {
            ($table:literal, $time:literal, $warehouse:literal, $id:literal) => {
                concat!(
                    "(WITH RECURSIVE owners (owner, since) AS (
                         SELECT '' COLLATE \"C\", 'infinity'::timestamptz
                         UNION ALL
                         SELECT next.* FROM owners, LATERAL (
                             SELECT owner_id, ", $time, " FROM stockade.", $table, "
                             WHERE ", $time, " IS NOT NULL AND owner_id > owner ORDER BY 1, 2 LIMIT 1) next),
                      waiting AS (SELECT owner FROM owners WHERE since <= $1 ORDER BY since LIMIT $2)
                      SELECT due.* FROM waiting, LATERAL (
                          SELECT owner_id, ", $warehouse, ", ", $id, ", octet_length(state) FROM stockade.", $table, "
                          WHERE owner_id = owner AND ", $time, " <= $1
                            AND concat_ws(E'\\n', owner_id, ", $warehouse, ", ", $id, ") <> ALL ($3)
                          ORDER BY ", $time, " LIMIT $2 / (SELECT greatest(count(*), 1) FROM waiting)) due)"
                )
            };
        }
        let sql = concat!(
            due_in!("reservations", "due_time", "''", "reservation_id"),
            " UNION ALL ",
            due_in!("items", "next_expire_time", "warehouse_id", "sku_id")
        );
        // A reservation's key has no warehouse or SKU, and an item's has no id.
        let name = |key: &&Key| {
            format!("{}\n{}\n{}{}", key.owner_id, key.warehouse_id, key.sku_id, key.id)
        };
        let query = sqlx::query(sql).bind(self.now()).bind(limit).bind(column(skipped, name));
        self.map(query, |row| {
            let (owner, warehouse, id, size): (_, &str, _, i32) = FromRow::from_row(row)?;
            let key = match warehouse {
                "" => Key::reservation(&OwnerId::trusted(owner), &ReservationId::trusted(id)),
                _ => published_key(owner, warehouse, id),
            };
            Ok((key, size.try_into().unwrap_or(0)))
        })
        .await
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
