//! Reads the ledger.

use std::ops::RangeInclusive;

use sqlx::{Row, postgres::PgRow};
use stockade_core::{
    BatchNo, Change, EventId, Grant, Label, OwnerId, RequestId, Time, Version, WarehouseId,
};

use super::{
    Lease, Result,
    lists::{Page, rows_for},
    types::{At, column, granted, published_key},
};

/// A change, and the request that made it.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub change: Change,
    pub request_id: RequestId,
    pub biz_no: Label,
}

/// Which of an item's changes to list.
pub struct History<'a> {
    /// The item's last event, which says where its changes are.
    pub last: EventId,
    pub after: Version,
    pub batch_no: Option<&'a BatchNo>,
    pub start_time: Option<Time>,
    pub end_time: Option<Time>,
}

/// What ties together changes to several items.
pub enum Thread<'a> {
    Request(&'a RequestId),
    Document(&'a Label),
}

/// Where a list of a [`Thread`] goes on from.
pub type ThreadPosition = (Time, i64, Version);

/// How many versions one page of a filtered history looks through.
const SCAN: u64 = 20_000;

macro_rules! select {
    ($($rest:expr),*) => {
        concat!("SELECT l.event_id, l.owner_id, l.warehouse_id, l.sku_id, l.create_time, l.request_id, l.biz_no, l.detail ", $($rest),*)
    };
}

fn parse(row: &PgRow) -> Result<Recorded> {
    let change = Change {
        event_id: EventId(row.try_get(0)?),
        key: published_key(row.try_get(1)?, row.try_get(2)?, row.try_get(3)?),
        create_time: row.try_get::<At, _>(4)?.0,
        detail: serde_json::from_str(row.try_get(7)?)?,
    };
    Ok(Recorded {
        change,
        request_id: RequestId::trusted(row.try_get(5)?),
        biz_no: Label::trusted(row.try_get(6)?),
    })
}

impl Lease<'_> {
    /// The changes in each range of an item's versions, in order, as far as one page holds them.
    pub async fn changes_in(
        &mut self,
        ranges: &[(i64, RangeInclusive<Version>)],
    ) -> Result<Vec<Recorded>> {
        let query = sqlx::query(select!(
            "FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) k (item, first, last),
             LATERAL (SELECT * FROM stockade.ledger WHERE item_no = k.item AND version BETWEEN k.first AND k.last
                      ORDER BY version) l"
        ))
        .bind(column(ranges, |(item_no, _)| *item_no))
        .bind(column(ranges, |(_, versions)| versions.start().cast_signed()))
        .bind(column(ranges, |(_, versions)| versions.end().cast_signed()));
        Ok(self.page(query, parse).await?.0)
    }

    pub async fn change(&mut self, id: EventId) -> Result<Option<Recorded>> {
        let found = self.changes_in(&[(id.item_no(), id.version()..=id.version())]).await?;
        Ok(found.into_iter().find(|recorded| recorded.change.event_id == id))
    }

    pub async fn history(
        &mut self,
        history: &History<'_>,
        limit: usize,
    ) -> Result<Page<Recorded, Version>> {
        let (item_no, last) = (history.last.item_no(), history.last.version());
        let bounds = sqlx::query(
            "SELECT stockade.first_version_at($1, $2, $3), stockade.first_version_at($1, $2, $4)",
        )
        .bind(item_no)
        .bind(last.cast_signed())
        .bind(history.start_time.map(At))
        .bind(history.end_time.map(At));
        let (start, end): (Option<i64>, Option<i64>) = self.one(bounds).await?;
        let first = start.map_or(1, i64::cast_unsigned).max(history.after.min(last) + 1);
        let last = end.map_or(last, |end| end.cast_unsigned() - 1);
        let scanned = last.min(first + SCAN);

        let query = sqlx::query(select!(
            "FROM stockade.ledger l WHERE item_no = $1 AND version BETWEEN $2 AND $3
               AND ($4::text IS NULL OR jsonb_path_exists(
                   detail::jsonb, '$.movements[*].place[1] ? (@ == $batch)', jsonb_build_object('batch', $4::text)))
             ORDER BY version LIMIT $5"
        ))
        .bind(item_no)
        .bind(first.cast_signed())
        .bind(scanned.cast_signed())
        .bind(history.batch_no.map(BatchNo::as_str))
        .bind(rows_for(limit));
        let mut page =
            Page::new(self.page(query, parse).await?, limit, |row| row.change.event_id.version());
        page.next = page.next.or((scanned < last).then_some(scanned));
        Ok(page)
    }

    pub async fn thread(
        &mut self,
        owner: &OwnerId,
        warehouses: &Grant<WarehouseId>,
        thread: Thread<'_>,
        after: Option<ThreadPosition>,
        limit: usize,
    ) -> Result<Page<Recorded, ThreadPosition>> {
        let (request_id, biz_no) = match thread {
            Thread::Request(id) => (Some(id.as_str()), None),
            Thread::Document(biz_no) => (None, Some(biz_no.as_str())),
        };
        let (time, item_no, version) = after.unwrap_or_default();
        let query = sqlx::query(select!(
            "FROM stockade.ledger l
             WHERE owner_id = $1 AND ($2::text[] IS NULL OR warehouse_id = ANY ($2))
               AND ($3::text IS NULL OR request_id = $3) AND ($4::text IS NULL OR biz_no = $4)
               AND create_time >= $5 AND (create_time, item_no, version) > ($5, $6, $7)
             ORDER BY create_time, item_no, version LIMIT $8"
        ))
        .bind(owner.as_str())
        .bind(granted(warehouses))
        .bind(request_id)
        .bind(biz_no)
        .bind(At(time.max(Time(0))))
        .bind(item_no)
        .bind(version.cast_signed())
        .bind(rows_for(limit));
        Ok(Page::new(self.page(query, parse).await?, limit, |Recorded { change, .. }| {
            (change.create_time, change.event_id.item_no(), change.event_id.version())
        }))
    }
}
