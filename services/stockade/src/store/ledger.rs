//! The ledger: writing changes in runs, and reading them by item, request or document.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use sqlx::{Row, postgres::PgRow};
use stockade_core::{
    BatchNo, Change, ChangeDetail, EventId, Grant, Key, Label, OwnerId, RequestId, Time, Version,
    WarehouseId,
};

use super::{
    Lease, Result,
    answers::Decided,
    lists::{Page, rows_for},
    statement::Statement,
    types::{At, JsonLines, column, granted, published_key, serialize},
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

/// Where a list of a [`Thread`] goes on from: a commit, a request in it, and a change of that.
pub type ThreadPosition = (i64, i32, i64);

/// A change as a line of its run, whose row has the key.
#[derive(Serialize, Deserialize)]
pub(super) struct Line<K = (), D = ChangeDetail> {
    #[serde(skip)]
    key: K,
    pub event_id: EventId,
    create_time: Time,
    request_id: RequestId,
    #[serde(default, skip_serializing_if = "Label::is_empty")]
    biz_no: Label,
    pub detail: D,
}

/// A run of this many ordinary changes is still stored within its page, uncompressed.
const MOST_A_RUN: u8 = 10;
/// A change that moves more positions, or names more reservations, has a run to itself.
const ORDINARY: usize = 20;
/// How many versions one page of a filtered history looks through.
const SCAN: u64 = 20_000;

/// `requests` are in the order of deciding, which is that of each item's versions.
pub(super) fn write(requests: &[Decided], statement: &mut Statement) {
    let lines = requests.iter().flat_map(|Decided { origin, changes, .. }| {
        changes.iter().map(|Change { key, event_id, create_time, detail }| Line {
            key,
            event_id: *event_id,
            create_time: *create_time,
            request_id: origin.request_id.clone(),
            biz_no: origin.biz_no.clone(),
            detail,
        })
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort_by_key(|line| line.event_id.item_no());
    let is_ordinary = |Line { detail, .. }: &Line<&Key, &ChangeDetail>| {
        detail.movements.len().max(detail.reservation_ids.len()) <= ORDINARY
    };
    let runs = lines.chunk_by(|a, b| a.key == b.key && is_ordinary(a) && is_ordinary(b));
    let runs: Vec<_> = runs.flat_map(|run| run.chunks(MOST_A_RUN.into())).collect();
    statement
        .call("insert_runs", &runs)
        .column(|run| run[0].event_id.item_no())
        .column(|run| run[0].event_id.version().cast_signed())
        .column(|run| run[run.len() - 1].event_id.version().cast_signed())
        .column(|run| At(run[run.len() - 1].create_time))
        .item_keys(|run| run[0].key)
        .column(|run| JsonLines(run));
}

/// Reads a row that starts with an item's three ids and lines of its changes.
fn parse(row: &PgRow, skip: usize, take: usize) -> Result<Vec<Recorded>> {
    let key = published_key(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    let lines = row.try_get::<&str, _>(3)?.lines().skip(skip).take(take);
    let changes = lines.map(|line| {
        let Line { event_id, create_time, request_id, biz_no, detail, .. }: Line =
            serde_json::from_str(line)?;
        let change = Change { key: key.clone(), event_id, create_time, detail };
        Ok(Recorded { change, request_id, biz_no })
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

impl Lease<'_> {
    /// The changes in each range of an item's versions, in order, as far as one page holds them.
    pub async fn changes_in(
        &mut self,
        ranges: &[(i64, RangeInclusive<Version>)],
    ) -> Result<Vec<Recorded>> {
        let query = sqlx::query(concat!(
            select_part!("k.first", "k.last"),
            "FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) k (item, first, last),
             LATERAL (SELECT * FROM stockade.runs(k.item, k.first, k.last) ORDER BY first_version) l"
        ))
        .bind(column(ranges, |(item_no, _)| *item_no))
        .bind(column(ranges, |(_, versions)| versions.start().cast_signed()))
        .bind(column(ranges, |(_, versions)| versions.end().cast_signed()));
        Ok(self.page(query, parse_part).await?.0.into_iter().flatten().collect())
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
        let (item_no, mut newest) = (history.last.item_no(), history.last.version());
        let mut first = history.after.min(newest) + 1;
        if history.start_time.or(history.end_time).is_some() {
            let query = sqlx::query(
                "SELECT stockade.first_run_at($1, $2, $3), stockade.first_run_at($1, $2, $4)",
            )
            .bind(item_no)
            .bind(newest.cast_signed())
            .bind(history.start_time.map(At))
            .bind(history.end_time.map(At));
            let (start, end): (Option<i64>, Option<i64>) = self.one(query).await?;
            first = first.max(start.map_or(1, i64::cast_unsigned));
            newest =
                end.map_or(newest, |end| newest.min(end.cast_unsigned() + u64::from(MOST_A_RUN)));
        }
        // The first run may begin before the start time.
        let span =
            if history.batch_no.is_some() { SCAN } else { limit as u64 + u64::from(MOST_A_RUN) };
        let last = newest.min(first + span);

        // An id cannot hold an unescaped quote, so this text occurs only as a movement's batch.
        let batch = history.batch_no.map(|batch| format!(r#",{}],"before""#, serialize(batch)));
        let query = sqlx::query(concat!(
            select_part!("$2", "$3"),
            "FROM stockade.runs($1, $2, $3) l WHERE $4::text IS NULL OR strpos(l.changes, $4) > 0
             ORDER BY l.first_version LIMIT $5"
        ));
        let most_runs = rows_for(limit + 1);
        let query = query.bind(item_no).bind(first.cast_signed()).bind(last.cast_signed());
        let (runs, is_whole) = self.page(query.bind(batch).bind(most_runs), parse_part).await?;

        let is_cut = !is_whole || runs.len() > limit + 1;
        let mut changes: Vec<Recorded> = runs.into_iter().flatten().collect();
        let end = changes.last().map(|row| &row.change);
        let is_past_end =
            |change: &Change| history.end_time.is_some_and(|end| change.create_time >= end);
        let scanned = end.filter(|_| is_cut).map_or(last, |change| change.event_id.version());
        let has_more = scanned < newest && !end.is_some_and(is_past_end);
        changes.retain(|Recorded { change, .. }| {
            let moves = |batch: &BatchNo| {
                change.detail.movements.iter().any(|moved| moved.place.1 == *batch)
            };
            history.start_time.is_none_or(|start| change.create_time >= start)
                && !is_past_end(change)
                && history.batch_no.is_none_or(moves)
        });
        let mut page = Page::new((changes, true), limit, |row| row.change.event_id.version());
        page.next = page.next.or(has_more.then_some(scanned));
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
        let (commit_no, start, number) = after.unwrap_or_default();
        let query = sqlx::query(include_str!("ledger_thread.sql"))
            .bind(owner.as_str())
            .bind(granted(warehouses))
            .bind(request_id)
            .bind(biz_no)
            .bind(commit_no)
            .bind(start)
            .bind(number)
            .bind(rows_for(limit));
        let parse = |row: &PgRow| {
            let position = (row.try_get(4)?, row.try_get(5)?, row.try_get(6)?);
            Ok(parse(row, 0, 1)?.pop().map(|recorded| (recorded, position)))
        };
        let (rows, is_whole) = self.page(query, parse).await?;
        let rows: Vec<(_, ThreadPosition)> = rows.into_iter().flatten().collect();
        let Page { rows, next } = Page::new((rows, is_whole), limit, |(_, position)| *position);
        Ok(Page { rows: rows.into_iter().map(|(row, _)| row).collect(), next })
    }
}
