//! Stores each request's id, which is its idempotency key, and its answer.

use stockade_core::Time;

use super::{parts::DecidedRequest, statement::Statement};
use crate::store::types::{At, column};

/// `requests` are in the order of deciding.
pub(super) fn write(requests: &[DecidedRequest], time: Time, statement: &mut Statement) {
    let int = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
    let bytes = requests.iter().map(|request| request.answer.len()).sum();
    let (mut bodies, mut change_count) = (Vec::with_capacity(bytes), 0);
    let rows = requests.iter().map(|request| {
        let (start, first) = (bodies.len(), change_count);
        bodies.extend_from_slice(request.answer);
        change_count += request.changes.len();
        (request, start..bodies.len(), first..change_count)
    });
    let mut rows: Vec<_> = rows.collect();
    // Two commits with the same new ids then wait for each other in the same order.
    rows.sort_unstable_by_key(|(DecidedRequest { origin, .. }, ..)| {
        (&origin.request_id, &origin.owner_id)
    });

    let changes = requests.iter().flat_map(|request| request.changes);
    let events: Vec<_> = changes.map(|change| change.event_id).collect();
    let idle: Vec<_> = requests.iter().filter(|request| !request.has_effect).collect();
    statement
        .call("insert_requests", &rows)
        .column("owners", |(request, ..)| request.origin.owner_id.as_str())
        .column("request_ids", |(request, ..)| request.origin.request_id.as_str())
        .column("reuse_counts", |(request, ..)| request.reuse_count)
        .column("biz_nos", |(request, ..)| request.biz_no.as_str())
        .column("starts", |(_, answer, _)| int(answer.start + 1))
        .column("sizes", |(_, answer, _)| int(answer.len()))
        .column("firsts", |(.., changes)| int(changes.start + 1))
        .column("lasts", |(.., changes)| int(changes.end))
        .value("item_nos", column(&events, |event| event.item_no()))
        .value("versions", column(&events, |event| event.version().cast_signed()))
        .value("bodies", bodies)
        .value("idle_owners", column(&idle, |request| request.origin.owner_id.as_str()))
        .value("idle_ids", column(&idle, |request| request.origin.request_id.as_str()))
        .value("caller_time", At(time));
}
