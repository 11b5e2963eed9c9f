//! The state of delivery: the Redis writer's cursor and failed keys, and what replicas tell each other.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{EventId, Key, Time, Version};

use super::{
    Lease, Result,
    lease::Query,
    lists::{ItemFilter, ItemPosition, Page, item_position, key_conditions, rows_for},
    types::{At, column, published_key},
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

/// What the replicas share.
pub struct Shared {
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
        key: published_key(
            row.try_get("owner_id")?,
            row.try_get("warehouse_id")?,
            row.try_get("sku_id")?,
        ),
        version: row.try_get::<i64, _>("version")?.cast_unsigned(),
        event_id: EventId(row.try_get("event_id")?),
        attempts: row.try_get("attempts")?,
        last_error: row.try_get("last_error")?,
        create_time: row.try_get::<At, _>("create_time")?.0,
        next_attempt_time: row.try_get::<Option<At>, _>("next_attempt_time")?.map(|at| at.0),
    })
}

fn by_keys<R>(sql: &'static str, rows: &[R], key: impl Fn(&R) -> &Key) -> Query<'static> {
    sqlx::query(sql)
        .bind(column(rows, |row| key(row).owner_id.as_str()))
        .bind(column(rows, |row| key(row).warehouse_id.as_str()))
        .bind(column(rows, |row| key(row).sku_id.as_str()))
}

impl Lease<'_> {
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
        let query = sqlx::query(
            "UPDATE stockade.delivery
             SET step = CASE WHEN step = $2 THEN least($3, (SELECT max(step) FROM stockade.feed)) ELSE step END,
                 holder = CASE WHEN is_free THEN $1 ELSE holder END,
                 lease_end = CASE WHEN holder = $1 OR is_free THEN $4 + interval '2 seconds' ELSE lease_end END
             FROM (SELECT lease_end NOT BETWEEN $4 AND $4 + interval '4 seconds' AS is_free
                   FROM stockade.delivery WHERE only_row) lease
             WHERE only_row AND (holder = $1 OR is_free OR step = $2)
             RETURNING holder = $1, step, EXISTS (SELECT FROM stockade.failed_deliveries)",
        );
        let (from, to) = delivered.unzip();
        let query = query.bind(holder).bind(from).bind(to).bind(self.now());
        let row = self.all::<(bool, _, _)>(query).await?.pop();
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
                       (owner_id, warehouse_id, sku_id, version, event_id, attempts, last_error, next_attempt_time, create_time)
                   SELECT *, $10 FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::uuid[], $6::int[],
                                        $7::text[], $8::timestamptz[])
                   ON CONFLICT (owner_id, warehouse_id, sku_id) DO UPDATE
                   SET last_error = excluded.last_error,
                       version = CASE WHEN $9 THEN f.version ELSE excluded.version END,
                       event_id = CASE WHEN $9 THEN f.event_id ELSE excluded.event_id END,
                       attempts = CASE WHEN $9 THEN excluded.attempts ELSE f.attempts END,
                       next_attempt_time = CASE WHEN $9 THEN excluded.next_attempt_time ELSE f.next_attempt_time END";
        let query = by_keys(sql, failures, |failure| &failure.key)
            .bind(column(failures, |failure| failure.version.cast_signed()))
            .bind(column(failures, |failure| failure.event_id.0))
            .bind(column(failures, |failure| failure.attempts))
            .bind(column(failures, |failure| failure.last_error.as_str()))
            .bind(column(failures, |failure| failure.next_attempt_time.map(At)));
        self.execute(query.bind(is_retry).bind(self.now())).await
    }

    pub async fn clear_failures(&mut self, keys: &[Key]) -> Result<()> {
        let sql = "DELETE FROM stockade.failed_deliveries WHERE ctid = ANY (ARRAY(
                       SELECT (SELECT ctid FROM stockade.failed_deliveries WHERE (owner_id, warehouse_id, sku_id) = (o, w, s))
                       FROM unnest($1::text[], $2::text[], $3::text[]) k (o, w, s)))";
        self.execute(by_keys(sql, keys, |key| key)).await
    }

    /// Takes the failures whose next attempt is due, keeping other replicas off them for a while.
    pub async fn claim_retries(&mut self) -> Result<Vec<FailedDelivery>> {
        let query = sqlx::query(
            "UPDATE stockade.failed_deliveries SET next_attempt_time = $1 + interval '5 seconds'
             WHERE ctid = ANY (ARRAY(SELECT ctid FROM stockade.failed_deliveries WHERE next_attempt_time <= $1
                                     ORDER BY next_attempt_time LIMIT 500 FOR UPDATE SKIP LOCKED))
             RETURNING *",
        );
        self.map(query.bind(self.now()), parse).await
    }

    /// Makes the selected failures due now, with their attempts reset, and returns them.
    pub async fn retry_failures(&mut self, filter: &ItemFilter) -> Result<Vec<FailedDelivery>> {
        let sql = concat!(
            "UPDATE stockade.failed_deliveries SET next_attempt_time = $9, attempts = 0 WHERE",
            key_conditions!(),
            "RETURNING *"
        );
        self.map(filter.bind(sql, None).bind(self.now()), parse).await
    }

    /// `is_dead` selects dead letters or keys that are still retried.
    pub async fn failures(
        &mut self,
        filter: &ItemFilter,
        is_dead: Option<bool>,
        after: Option<&ItemPosition>,
        limit: usize,
    ) -> Result<Page<FailedDelivery, ItemPosition>> {
        let sql = concat!(
            "SELECT * FROM stockade.failed_deliveries WHERE",
            key_conditions!(),
            "AND ($9::boolean IS NULL OR (next_attempt_time IS NULL) = $9) ORDER BY 1, 2, 3 LIMIT $10"
        );
        let query = filter.bind(sql, after).bind(is_dead).bind(rows_for(limit));
        Ok(Page::new(self.page(query, parse).await?, limit, |failure| item_position(&failure.key)))
    }

    pub async fn shared(&mut self) -> Result<Shared> {
        let query = sqlx::query(
            "SELECT d.step, f.*, d.controls
             FROM stockade.delivery d,
                  (SELECT count(next_attempt_time), count(*) - count(next_attempt_time),
                          min(create_time) FILTER (WHERE next_attempt_time IS NULL)
                   FROM stockade.failed_deliveries) f",
        );
        let (step, retrying, dead, oldest, controls) =
            self.one::<(_, _, _, Option<At>, _)>(query).await?;
        Ok(Shared { step, retrying, dead, oldest_dead: oldest.map(|at| at.0), controls })
    }

    pub async fn set_controls(&mut self, controls: &[u8]) -> Result<()> {
        self.execute(sqlx::query("UPDATE stockade.delivery SET controls = $1").bind(controls)).await
    }

    pub async fn report(&mut self, replica: &str, step: i64, as_of_time: Time) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO stockade.replicas VALUES ($1, $2, $3, $4)
             ON CONFLICT (replica) DO UPDATE SET step = $2, as_of_time = $3, report_time = $4",
        );
        self.execute(query.bind(replica).bind(step).bind(At(as_of_time)).bind(self.now())).await
    }

    pub async fn withdraw(&mut self, replica: &str) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM stockade.replicas WHERE replica = $1").bind(replica))
            .await
    }

    pub async fn replicas(&mut self) -> Result<Vec<ReplicaReport>> {
        let rows = self
            .all(sqlx::query("SELECT * FROM stockade.replicas ORDER BY replica LIMIT 1000"))
            .await?;
        let report = |(replica, step, At(as_of_time), At(report_time))| ReplicaReport {
            replica,
            step,
            as_of_time,
            report_time,
        };
        Ok(rows.into_iter().map(report).collect())
    }
}
