//! Reads the ledger: by item and version, by time, by request or by business document.

use std::ops::RangeInclusive;

use sqlx::{Row, postgres::PgRow};
use stockade_core::{
    BatchNo, Change, EventId, Grant, Label, OwnerId, RequestId, ReservationId, Time, Version,
    WarehouseId,
};

use crate::store::{
    error::Result,
    format::{LedgerLine, MOST_A_RUN},
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::{At, column, granted, item_key, serialize},
};

/// A change, and the request that made it.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub change: Change,
    pub request_id: RequestId,
}

/// Which of an item's changes to list.
pub struct History<'a> {
    /// The item's last event, which says where its changes are.
    pub last: EventId,
    pub after: Version,
    pub up_to: Version,
    pub reservation_id: Option<&'a ReservationId>,
    pub batch_no: Option<&'a BatchNo>,
    pub start_time: Option<Time>,
    pub end_time: Option<Time>,
}

/// Selects changes to any items by where they came from.
pub enum ByOrigin<'a> {
    Request(&'a RequestId),
    BizNo(&'a Label),
}

/// Where a list of a [`ByOrigin`] goes on from: a commit, a request in it, and a change of that.
pub type OriginPageKey = (i64, i32, i64);

/// How many versions one page of a filtered history looks through.
const SCAN: u64 = 20_000;

/// Reads a row that starts with an item's three ids and lines of its changes.
fn parse(row: &PgRow, skip: usize, take: usize) -> Result<Vec<Recorded>> {
    let key = item_key(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let lines = row.try_get::<&str, _>(3)?.lines().skip(skip).take(take);
    let changes = lines.map(|line| {
        let LedgerLine { event_id, create_time, request_id, biz_no, detail } =
            serde_json::from_str(line)?;
        let change = Change { key: key.clone(), event_id, create_time, biz_no, detail };
        Ok(Recorded { change, request_id })
    });
    changes.collect()
}

/// Selects a run `l` for [`parse_part`], which takes its versions from `$first` to `$last`.
macro_rules! select_part {
    ($first:literal, $last:literal) => {
        concat!(
            "SELECT l.owner_id, l.warehouse_id, l.sku_id, l.changes, greatest(",
            $first,
            " - l.first_version, 0), ",
            $last,
            " + 1 - greatest(",
            $first,
            ", l.first_version) "
        )
    };
}

fn parse_part(row: &PgRow) -> Result<Vec<Recorded>> {
    let count = |index| row.try_get::<i64, _>(index).map(|n| usize::try_from(n).unwrap_or(0));
    parse(row, count(4)?, count(5)?)
}

impl Connection<'_> {
    /// The changes in each range of an item's versions, in order, as far as one page holds them.
    pub async fn changes_in(
        &mut self,
        ranges: &[(i64, RangeInclusive<Version>)],
    ) -> Result<Vec<Recorded>> {
        let statement = query(concat!(
            select_part!("k.first", "k.last"),
            "FROM unnest($item_nos, $firsts, $lasts) k (item, first, last),
             LATERAL (SELECT * FROM stockade.runs(k.item, k.first, k.last) ORDER BY first_version) l"
        ))
        .bind("item_nos", column(ranges, |(item_no, _)| *item_no))
        .bind("firsts", column(ranges, |(_, versions)| versions.start().cast_signed()))
        .bind("lasts", column(ranges, |(_, versions)| versions.end().cast_signed()));
        Ok(self.page(statement, parse_part).await?.0.into_iter().flatten().collect())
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
        let (item_no, mut newest) =
            (history.last.item_no(), history.last.version().min(history.up_to));
        let mut first = history.after.min(newest) + 1;
        if history.start_time.or(history.end_time).is_some() {
            let statement = query(
                "SELECT stockade.first_run_at($item_no, $newest, $start_time), stockade.first_run_at($item_no, $newest, $end_time)",
            )
            .bind("item_no", item_no)
            .bind("newest", newest.cast_signed())
            .bind("start_time", history.start_time.map(At))
            .bind("end_time", history.end_time.map(At));
            let (start, end): (Option<i64>, Option<i64>) = self.one(statement).await?;
            first = first.max(start.map_or(1, i64::cast_unsigned));
            newest =
                end.map_or(newest, |end| newest.min(end.cast_unsigned() + u64::from(MOST_A_RUN)));
        }
        // The first run may begin before the start time.
        let is_filtered = history.batch_no.is_some() || history.reservation_id.is_some();
        let span = if is_filtered { SCAN } else { limit as u64 + u64::from(MOST_A_RUN) };
        let last = newest.min(first + span);

        // An id cannot hold an unescaped quote, so this text occurs only as a movement's batch.
        let batch = history.batch_no.map(|batch| format!(r#",{}],"before""#, serialize(batch)));
        let text = batch.or(history.reservation_id.map(serialize));
        let statement = query(concat!(
            select_part!("$first", "$last"),
            "FROM stockade.runs($item_no, $first, $last) l WHERE $text IS NULL OR strpos(l.changes, $text) > 0
             ORDER BY l.first_version LIMIT $limit"
        ));
        let most_runs = rows_for(limit + 1);
        let statement = statement
            .bind("item_no", item_no)
            .bind("first", first.cast_signed())
            .bind("last", last.cast_signed());
        let (runs, is_whole) =
            self.page(statement.bind("text", text).bind("limit", most_runs), parse_part).await?;

        let is_cut = !is_whole || runs.len() > limit + 1;
        let mut changes: Vec<Recorded> = runs.into_iter().flatten().collect();
        let end = changes.last().map(|row| &row.change);
        let is_past_end =
            |change: &Change| history.end_time.is_some_and(|end| change.create_time >= end);
        let scanned = end.filter(|_| is_cut).map_or(last, |change| change.event_id.version());
        let has_more = scanned < newest && !end.is_some_and(is_past_end);
        changes.retain(|Recorded { change, .. }| {
            let moves = |batch: &BatchNo| {
                change.detail.movements.iter().any(|moved| moved.place.batch_no == *batch)
            };
            history.start_time.is_none_or(|start| change.create_time >= start)
                && !is_past_end(change)
                && history.batch_no.is_none_or(moves)
                && history
                    .reservation_id
                    .is_none_or(|id| change.detail.reservation_ids.contains(id))
        });
        let mut page = Page::new((changes, true), limit, |row| row.change.event_id.version());
        page.next = page.next.or(has_more.then_some(scanned));
        Ok(page)
    }

    pub async fn changes_by(
        &mut self,
        owner: &OwnerId,
        warehouses: &Grant<WarehouseId>,
        origin: ByOrigin<'_>,
        after: Option<OriginPageKey>,
        limit: usize,
    ) -> Result<Page<Recorded, OriginPageKey>> {
        let (request_id, biz_no) = match origin {
            ByOrigin::Request(id) => (Some(id.as_str()), None),
            ByOrigin::BizNo(biz_no) => (None, Some(biz_no.as_str())),
        };
        let (commit_no, start, number) = after.unwrap_or_default();
        let statement = query(include_str!("ledger_by_origin.sql"))
            .bind("owner", owner.as_str())
            .bind("granted_warehouses", granted(warehouses))
            .bind("request_id", request_id)
            .bind("biz_no", biz_no)
            .bind("after_commit", commit_no)
            .bind("after_request", start)
            .bind("after_change", number)
            .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let page_key = (row.try_get(4)?, row.try_get(5)?, row.try_get(6)?);
            Ok(parse(row, 0, 1)?.pop().map(|recorded| (recorded, page_key)))
        };
        let (rows, is_whole) = self.page(statement, parse).await?;
        let rows: Vec<(_, OriginPageKey)> = rows.into_iter().flatten().collect();
        let Page { rows, next } = Page::new((rows, is_whole), limit, |(_, page_key)| *page_key);
        Ok(Page { rows: rows.into_iter().map(|(row, _)| row).collect(), next })
    }
}
