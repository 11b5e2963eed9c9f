//! The state of delivery: the Redis writer's cursor and failed keys, and what replicas tell each other.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{EventId, Key, Time, Version};

use crate::store::{
    error::Result,
    filter::{ItemFilter, ItemPageKey, item_page_key, key_conditions},
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::{self, At, column},
};

/// A key that Redis would not take.
#[derive(Clone, Debug)]
pub struct FailedDelivery {
    pub key: Key,
    pub version: Version,
    pub event_id: EventId,
    pub attempts: i32,
    pub last_error: String,
    pub create_time: Time,
    /// Absent for a dead letter.
    pub next_attempt_time: Option<Time>,
}

/// The Redis writer's cursor, its failures, and the incident controls.
pub struct DeliverySummary {
    /// Everything up to this step has been offered to Redis.
    pub step: i64,
    pub retrying: i64,
    pub dead: i64,
    pub oldest_dead: Option<Time>,
    /// An encoded `CacheControls`.
    pub controls: Vec<u8>,
}

pub struct ReplicaReport {
    pub replica: String,
    pub step: i64,
    pub as_of_time: Time,
    pub report_time: Time,
}

fn parse(row: &PgRow) -> Result<FailedDelivery> {
    Ok(FailedDelivery {
        key: types::key(row)?,
        version: row.try_get::<i64, _>("version")?.cast_unsigned(),
        event_id: EventId(row.try_get("event_id")?),
        attempts: row.try_get("attempts")?,
        last_error: row.try_get("last_error")?,
        create_time: row.try_get::<At, _>("create_time")?.0,
        next_attempt_time: row.try_get::<Option<At>, _>("next_attempt_time")?.map(|at| at.0),
    })
}

impl Connection<'_> {
    /// Takes or renews the Redis writer's lease, and moves its cursor over the steps that were
    /// `delivered`. Returns the cursor and whether any key has failed, or nothing if another
    /// replica holds the lease. The lease only saves work: two writers at once would do no harm.
    /// One that ends too far ahead was given by a clock that has since been set back.
    ///
    /// The cursor moves even for a writer that has lost the lease. Otherwise two writers that are
    /// each slower than the lease would take it from each other for ever, and get nowhere.
    pub async fn hold_delivery(
        &mut self,
        holder: &str,
        delivered: Option<(i64, i64)>,
    ) -> Result<Option<(i64, bool)>> {
        let statement = query(
            "UPDATE stockade.delivery
             SET step = CASE WHEN step = $delivered_from THEN least($delivered_to, (SELECT max(step) FROM stockade.feed)) ELSE step END,
                 holder = CASE WHEN is_free THEN $holder ELSE holder END,
                 lease_end = CASE WHEN holder = $holder OR is_free THEN $now + interval '2 seconds' ELSE lease_end END
             FROM (SELECT lease_end NOT BETWEEN $now AND $now + interval '4 seconds' AS is_free
                   FROM stockade.delivery WHERE only_row) lease
             WHERE only_row AND (holder = $holder OR is_free OR step = $delivered_from)
             RETURNING holder = $holder, step, EXISTS (SELECT FROM stockade.failed_deliveries)",
        );
        let (from, to) = delivered.unzip();
        let statement = statement
            .bind("holder", holder)
            .bind("delivered_from", from)
            .bind("delivered_to", to)
            .bind("now", self.now());
        let row = self.all::<(bool, _, _)>(statement).await?.pop();
        Ok(row.and_then(|(is_held, step, any_failures)| is_held.then_some((step, any_failures))))
    }

    /// Records failures. Of a key that has already failed, a retry changes the schedule, and a new
    /// change the version.
    pub async fn record_failures(
        &mut self,
        failures: &[FailedDelivery],
        is_retry: bool,
    ) -> Result<()> {
        let sql = "INSERT INTO stockade.failed_deliveries AS f
                       (kind, owner_id, warehouse_id, sku_id, version, event_id, attempts, last_error, next_attempt_time, create_time)
                   SELECT *, $now FROM unnest($kinds, $owners, $warehouses, $skus, $versions, $event_ids, $attempts,
                                              $errors, $next_attempt_times)
                   ON CONFLICT (owner_id, warehouse_id, sku_id) DO UPDATE
                   SET last_error = excluded.last_error,
                       version = CASE WHEN $is_retry THEN f.version ELSE excluded.version END,
                       event_id = CASE WHEN $is_retry THEN f.event_id ELSE excluded.event_id END,
                       attempts = CASE WHEN $is_retry THEN excluded.attempts ELSE f.attempts END,
                       next_attempt_time = CASE WHEN $is_retry THEN excluded.next_attempt_time ELSE f.next_attempt_time END";
        let statement = query(sql)
            .bind_keys(failures, |failure| &failure.key)
            .bind("versions", column(failures, |failure| failure.version.cast_signed()))
            .bind("event_ids", column(failures, |failure| failure.event_id.0))
            .bind("attempts", column(failures, |failure| failure.attempts))
            .bind("errors", column(failures, |failure| failure.last_error.as_str()))
            .bind(
                "next_attempt_times",
                column(failures, |failure| failure.next_attempt_time.map(At)),
            );
        self.execute(statement.bind("is_retry", is_retry).bind("now", self.now())).await
    }

    pub async fn clear_failures(&mut self, keys: &[Key]) -> Result<()> {
        let sql = "DELETE FROM stockade.failed_deliveries WHERE ctid = ANY (ARRAY(
                       SELECT (SELECT ctid FROM stockade.failed_deliveries WHERE (owner_id, warehouse_id, sku_id) = (o, w, s))
                       FROM unnest($owners, $warehouses, $skus) k (o, w, s)))";
        self.execute(query(sql).bind_keys(keys, |key| key)).await
    }

    /// Takes the failures whose next attempt is due, keeping other replicas off them for a while.
    pub async fn claim_retries(&mut self) -> Result<Vec<FailedDelivery>> {
        let statement = query(
            "UPDATE stockade.failed_deliveries SET next_attempt_time = $now + interval '5 seconds'
             WHERE ctid = ANY (ARRAY(SELECT ctid FROM stockade.failed_deliveries WHERE next_attempt_time <= $now
                                     ORDER BY next_attempt_time LIMIT 500 FOR UPDATE SKIP LOCKED))
             RETURNING *, '' AS id",
        );
        self.map(statement.bind("now", self.now()), parse).await
    }

    /// Makes the selected failures due now, with their attempts reset, and returns them.
    pub async fn retry_failures(&mut self, filter: &ItemFilter) -> Result<Vec<FailedDelivery>> {
        let sql = concat!(
            "UPDATE stockade.failed_deliveries SET next_attempt_time = $now, attempts = 0 WHERE",
            key_conditions!(" OR kind = 'product'"),
            "RETURNING *, '' AS id"
        );
        self.map(filter.bind(sql, None).bind("now", self.now()), parse).await
    }

    /// `is_dead` selects dead letters or keys that are still retried.
    pub async fn failures(
        &mut self,
        filter: &ItemFilter,
        is_dead: Option<bool>,
        after: Option<&ItemPageKey>,
        limit: usize,
    ) -> Result<Page<FailedDelivery, ItemPageKey>> {
        let sql = concat!(
            "SELECT *, '' AS id FROM stockade.failed_deliveries WHERE",
            key_conditions!(" OR kind = 'product'"),
            "AND ($is_dead IS NULL OR (next_attempt_time IS NULL) = $is_dead) ORDER BY 1, 2, 3 LIMIT $limit"
        );
        let statement =
            filter.bind(sql, after).bind("is_dead", is_dead).bind("limit", rows_for(limit));
        Ok(Page::new(self.page(statement, parse).await?, limit, |failure| {
            item_page_key(&failure.key)
        }))
    }

    pub async fn delivery_summary(&mut self) -> Result<DeliverySummary> {
        let statement = query(
            "SELECT d.step, f.*, d.controls
             FROM stockade.delivery d,
                  (SELECT count(next_attempt_time), count(*) - count(next_attempt_time),
                          min(create_time) FILTER (WHERE next_attempt_time IS NULL)
                   FROM stockade.failed_deliveries) f",
        );
        let (step, retrying, dead, oldest, controls) =
            self.one::<(_, _, _, Option<At>, _)>(statement).await?;
        Ok(DeliverySummary { step, retrying, dead, oldest_dead: oldest.map(|at| at.0), controls })
    }

    pub async fn set_controls(&mut self, controls: &[u8]) -> Result<()> {
        self.execute(
            query("UPDATE stockade.delivery SET controls = $controls").bind("controls", controls),
        )
        .await
    }

    pub async fn report(&mut self, replica: &str, step: i64, as_of_time: Time) -> Result<()> {
        let statement = query(
            "INSERT INTO stockade.replicas VALUES ($replica, $step, $as_of_time, $now)
             ON CONFLICT (replica) DO UPDATE SET step = $step, as_of_time = $as_of_time, report_time = $now",
        );
        self.execute(
            statement
                .bind("replica", replica)
                .bind("step", step)
                .bind("as_of_time", At(as_of_time))
                .bind("now", self.now()),
        )
        .await
    }

    pub async fn withdraw(&mut self, replica: &str) -> Result<()> {
        self.execute(
            query("DELETE FROM stockade.replicas WHERE replica = $replica")
                .bind("replica", replica),
        )
        .await
    }

    pub async fn replicas(&mut self) -> Result<Vec<ReplicaReport>> {
        let rows =
            self.all(query("SELECT * FROM stockade.replicas ORDER BY replica LIMIT 1000")).await?;
        let report = |(replica, step, At(as_of_time), At(report_time))| ReplicaReport {
            replica,
            step,
            as_of_time,
            report_time,
        };
        Ok(rows.into_iter().map(report).collect())
    }
}
