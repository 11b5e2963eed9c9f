//! What falls due with time: deadlines, expiring batches, and rows past their retention.

use sqlx::Row;
use stockade_core::{Key, Time};

use crate::store::{
    error::Result,
    pool::Connection,
    query::query,
    types::{self, At, column},
};

/// The tables that would otherwise grow without bound.
#[derive(Clone, Copy, Debug)]
pub enum Prunable {
    Answers,
    Feed,
    Repairs,
    Replicas,
}

impl Connection<'_> {
    /// The reservations and items that are due, other than `skipped`, each with its stored size. About
    /// `limit` of each kind are shared evenly among their owners, the longest due first.
    pub async fn due(&mut self, limit: i64, skipped: &[&Key]) -> Result<Vec<(Key, usize)>> {
        // The owners are found by skipping through the index, one probe each.
        macro_rules! due_in {
            ($table:literal, $time:literal, $key:literal) => {
                concat!(
                    "(WITH RECURSIVE owners (owner, since) AS (
                         SELECT '' COLLATE \"C\", 'infinity'::timestamptz
                         UNION ALL
                         SELECT next.* FROM owners, LATERAL (
                             SELECT owner_id, ", $time, " FROM stockade.", $table, "
                             WHERE ", $time, " IS NOT NULL AND owner_id > owner ORDER BY 1, 2 LIMIT 1) next),
                      waiting AS (SELECT owner FROM owners WHERE since <= $now ORDER BY since LIMIT $limit)
                      SELECT due.* FROM waiting, LATERAL (
                          SELECT owner_id, k.*, octet_length(state) AS size
                          FROM stockade.", $table, " t, LATERAL (SELECT ", $key, ") k (kind, warehouse_id, sku_id, id)
                          WHERE owner_id = owner AND ", $time, " <= $now
                            AND concat_ws(E'\\n', owner_id, k.warehouse_id, k.sku_id, k.id) <> ALL ($skipped)
                          ORDER BY ", $time, " LIMIT $limit / (SELECT greatest(count(*), 1) FROM waiting)) due)"
                )
            };
        }
        let sql = concat!(
            due_in!("reservations", "due_time", "'reservation', '', '', t.reservation_id"),
            " UNION ALL ",
            due_in!("items", "next_expire_time", "'item', t.warehouse_id, t.sku_id, ''")
        );
        let name = |key: &&Key| {
            format!("{}\n{}\n{}\n{}", key.owner_id, key.warehouse_id, key.sku_id, key.id)
        };
        let statement = query(sql)
            .bind("now", self.now())
            .bind("limit", limit)
            .bind("skipped", column(skipped, name));
        self.map(statement, |row| {
            Ok((types::key(row)?, row.try_get::<i32, _>("size")?.try_into().unwrap_or(0)))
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
                               WHERE stamp < $cutoff)"
            ),
            Prunable::Repairs => delete!("repairs", "WHERE create_time < $cutoff LIMIT 5000"),
            Prunable::Replicas => delete!("replicas", "WHERE report_time < $cutoff"),
        };
        Ok(self.one::<(i64,)>(query(sql).bind("cutoff", At(cutoff))).await?.0)
    }
}
