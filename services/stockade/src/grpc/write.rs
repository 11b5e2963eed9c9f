//! The one handler of every write.

use stockade_api::v1 as pb;
use stockade_core::{OwnerId, Request, WarehouseId};

use super::{call::Call, reply::Raw};
use crate::{
    authority::{Answered, Submission},
    wire::{self, Failure, Result, Write, messages::referenced_key},
};

/// A span lists the events of this many items.
const TRACED_EVENTS: usize = 32;

pub async fn write<W: Write>(call: &Call, message: W) -> Result<Raw> {
    let mut request = Request { origin: message.origin()?, command: message.command()? };
    let (origin, caller) = (&mut request.origin, &call.caller);
    for warehouse in message.warehouses().filter(|id| !id.is_empty()) {
        caller.check_warehouse(&WarehouseId::trusted(warehouse))?;
    }
    if request.command.reaches_every_warehouse() {
        caller.check_every_warehouse()?;
    }
    caller.check_owner(&origin.owner_id)?;
    (origin.caller, origin.warehouses) = (caller.name.clone(), caller.warehouses.clone());
    origin.traceparent = call.traceparent();
    let owner = origin.owner_id.clone();
    if !call.span.is_disabled() {
        call.span
            .record("request_id", origin.request_id.as_str())
            .record("owner_id", owner.as_str());
        call.span.record("biz_no", origin.biz_no.as_str());
    }
    let fingerprint = message.fingerprint();
    drop(message);
    let submit = |request| {
        call.app.authority.submit(Submission {
            request,
            size: call.size,
            is_background: call.is_background,
            fingerprint,
            render: W::RENDER,
            span: call.span.clone(),
        })
    };
    let answered = if request.command.sourcing().is_some() {
        // Boxed, so that its size is not that of every write's future.
        Box::pin(call.app.planner.submit(request, submit)).await?
    } else {
        submit(request).await?
    };
    reply(call, &owner, answered)
}

fn reply(
    call: &Call,
    owner: &OwnerId,
    Answered { answer, is_replay, .. }: Answered,
) -> Result<Raw> {
    if is_replay {
        call.app.context.metrics.replays.inc();
    }
    if answer.is_refusal {
        return Err(Failure::from_bytes(answer.body, is_replay));
    }
    if is_replay || !call.span.is_disabled() {
        let changes = wire::changes_in(&answer.body);
        trace(call, &changes, is_replay);
        if is_replay {
            show_at_once(call, owner, &changes);
        }
    }
    Ok(Raw(if is_replay { wire::replayed(&answer.body) } else { answer.body }))
}

/// A replay may be the first acknowledgement that the caller gets, so this replica shows it at once too.
fn show_at_once(call: &Call, owner: &OwnerId, changes: &[pb::ChangeRef]) {
    let versions = changes.iter().map(|change| {
        let key = referenced_key(owner.as_str(), &change.warehouse_id, &change.sku_id);
        (key, change.version)
    });
    let context = &call.app.context;
    context.local.note_writes(versions, context.store.clock.uptime());
}

fn trace(Call { span, .. }: &Call, changes: &[pb::ChangeRef], is_replay: bool) {
    span.record("replayed", is_replay);
    if let Some(first) = changes.first() {
        span.record("event_id", &first.event_id)
            .record("data_version", first.version.cast_signed());
        span.record("warehouse_id", &first.warehouse_id).record("sku_id", &first.sku_id);
    }
    if changes.len() > 1 {
        let ids: Vec<_> =
            changes.iter().take(TRACED_EVENTS).map(|change| change.event_id.as_str()).collect();
        span.record("event_ids", ids.join(" "));
    }
}
