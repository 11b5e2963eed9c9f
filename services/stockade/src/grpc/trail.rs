//! `ListChanges` by reservation: follows the trails that its lines keep into the ledger.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use stockade_api::v1 as pb;
use stockade_core::{Grant, Key, Record, Reservation, SkuId, Span, Version, WarehouseId};

use super::call::Call;
use crate::{
    store::{
        Parsed,
        ledger::{History, Recorded},
    },
    wire::{
        Result, field, messages,
        paging::{Paging, paging},
    },
};

/// A span of many versions is a query of its own, and a page makes no more than this many.
const MOST_QUERIES: usize = 16;

/// A point in the list: the steps come in order, and each step's items in theirs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Stop {
    step: Version,
    warehouse_id: WarehouseId,
    sku_id: SkuId,
    version: Version,
}

/// The spans that are left after a page, each as its end and its first version.
fn spans(
    reservation: &Reservation,
    granted: &Grant<WarehouseId>,
    after: Option<&Stop>,
) -> BTreeSet<(Stop, Version)> {
    // Without trails, every change of its items since it was made has to be looked at.
    let everything = [Span { step: 0, first: 1, last: Version::MAX }];
    let has_trails = reservation.has_trails();
    let mut spans = BTreeSet::new();
    for line in reservation.lines.iter().filter(|line| granted.allows(&line.warehouse_id)) {
        for &Span { step, first, last } in if has_trails { &line.trail[..] } else { &everything } {
            let (warehouse_id, sku_id) = (line.warehouse_id.clone(), line.sku_id.clone());
            let end = Stop { step, warehouse_id, sku_id, version: last };
            let begun = after.filter(|after| Stop { version: last, ..(*after).clone() } == end);
            if after.is_none_or(|after| *after < end) {
                spans.insert((end, begun.map_or(first, |after| first.max(after.version + 1))));
            }
        }
    }
    spans
}

pub async fn changes(
    call: &Call,
    mut request: pb::ListChangesRequest,
) -> Result<pb::ListChangesResponse> {
    let (owner, id) =
        (call.owner(&request.owner_id)?, field("reservation_id").parse(&request.reservation_id)?);
    let paging: Paging<Stop> = paging!(request)?;
    let Some(Record::Reservation(reservation)) =
        call.app.getter.get(&Key::reservation(&owner, &id)).await?
    else {
        return Ok(pb::ListChangesResponse::default());
    };
    let spans = Vec::from_iter(spans(&reservation, &call.caller.warehouses, paging.after.as_ref()));
    let key = |stop: &Stop| Key::item(&owner, &stop.warehouse_id, &stop.sku_id);
    let mut left = &spans[..spans.len().min(paging.size)];
    let (mut primary, mut last_events) = (call.primary().await?, HashMap::default());
    let keys: BTreeSet<_> = left.iter().map(|(end, _)| key(end)).collect();
    let take = |key: &Key, record: Parsed<Option<Record>>| {
        let last_event = record?.and_then(|record| record.published()).map(|(_, event)| event);
        last_events.insert(key.clone(), last_event.unwrap_or_default());
        Ok(())
    };
    primary.read_all(&Vec::from_iter(keys), take).await?;
    let (mut rows, mut reached) = (Vec::<(Recorded, Stop)>::new(), None);
    for _ in 0..MOST_QUERIES {
        let Some((end, first)) = left.first().filter(|_| rows.len() < paging.size) else { break };
        let singles = left.iter().take_while(|(end, first)| end.version == *first);
        let ranges: Vec<_> = singles
            .map(|(end, _)| (last_events[&key(end)].item_no(), end.version..=end.version))
            .collect();
        let done = if ranges.is_empty() {
            let history = History {
                last: last_events[&key(end)],
                after: first - 1,
                up_to: end.version,
                reservation_id: Some(&id),
                batch_no: None,
                start_time: (end.step == 0).then_some(reservation.create_time),
                end_time: None,
            };
            let page = primary.history(&history, paging.size).await?;
            rows.extend(
                page.rows.into_iter().map(|(row, version)| (row, Stop { version, ..end.clone() })),
            );
            if let Some(version) = page.next {
                reached = Some(Stop { version, ..end.clone() });
                break;
            }
            1
        } else {
            let found = primary.changes_in(&ranges).await?;
            let count = found.len().max(1);
            rows.extend(found.into_iter().zip(left).map(|(row, (end, _))| (row, end.clone())));
            count
        };
        (reached, left) = (Some(left[done - 1].0.clone()), &left[done..]);
    }
    let next = reached.filter(|reached| spans.last().is_some_and(|(end, _)| reached < end));
    let rows =
        rows.into_iter().map(|(row, stop)| (messages::change(&row.change, &row.request_id), stop));
    let (mut changes, next_page_token) = paging.fill(rows, next);
    changes.sort_by_key(|change| change.create_time.map(|time| (time.seconds, time.nanos)));
    Ok(pb::ListChangesResponse { changes, next_page_token })
}
