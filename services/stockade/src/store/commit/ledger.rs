//! Writes changes to the ledger in runs: a row holds consecutive versions of one item.

use stockade_core::{Change, ChangeDetail};

use super::{parts::DecidedRequest, statement::Statement};
use crate::store::{
    format::{LedgerLine, MOST_A_RUN},
    types::{At, JsonLines},
};

/// A change that moves more positions, or names more reservations, has a run to itself.
const ORDINARY: usize = 20;

/// `requests` are in the order of deciding, which is that of each item's versions.
pub(super) fn write(requests: &[DecidedRequest], statement: &mut Statement) {
    let mut changes: Vec<_> = (requests.iter())
        .flat_map(|request| request.changes.iter().map(move |change| (change, request)))
        .collect();
    changes.sort_by_key(|(change, _)| change.event_id.item_no());
    let lines =
        changes.iter().map(|(Change { event_id, create_time, biz_no, detail, .. }, request)| {
            LedgerLine {
                event_id: *event_id,
                create_time: *create_time,
                request_id: request.origin.request_id.clone(),
                biz_no: biz_no.clone(),
                detail,
            }
        });
    let lines: Vec<_> = lines.collect();

    let is_ordinary = |LedgerLine { detail, .. }: &LedgerLine<&ChangeDetail>| {
        detail.movements.len().max(detail.reservation_ids.len()) <= ORDINARY
    };
    let runs = lines.chunk_by(|a, b| {
        a.event_id.item_no() == b.event_id.item_no() && is_ordinary(a) && is_ordinary(b)
    });
    let mut start = 0;
    let runs = runs.flat_map(|run| run.chunks(MOST_A_RUN.into())).map(|run| {
        start += run.len();
        (&changes[start - 1].0.key, run)
    });
    statement
        .call("insert_runs", &runs.collect::<Vec<_>>())
        .column("item_nos", |(_, run)| run[0].event_id.item_no())
        .column("firsts", |(_, run)| run[0].event_id.version().cast_signed())
        .column("lasts", |(_, run)| run[run.len() - 1].event_id.version().cast_signed())
        .column("create_times", |(_, run)| At(run[run.len() - 1].create_time))
        .item_keys(|(key, _)| key)
        .column("changes", |(_, run)| JsonLines(run));
}
