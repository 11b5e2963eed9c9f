//! `AdminService`.

use std::time::{Duration, Instant};

use prost::Message;
use stockade_api::v1::{self as pb, DeliveryState};
use stockade_core::{Key, Label, OwnerId, SkuId, WarehouseId};

use super::{call::Call, lists::location_prefix};
use crate::{
    admin::{
        events, explain,
        repair::{self, Audit, MOST_ITEMS, Repaired},
        verify,
    },
    store::{Action, ItemFilter},
    wire::{
        Failure, Result, field,
        messages::{referenced_key, timestamp},
        paging::{Paging, paging},
    },
};

const DEFAULT_ITEMS: u32 = 10_000;
const LONGEST_CONTROL: Duration = Duration::from_hours(24);

fn audit(call: &Call, reason: &str, operator_id: &str) -> Result<Audit> {
    Ok(Audit {
        reason: field("reason").words(reason)?.to_string(),
        caller: call.caller.name.to_string(),
        operator_id: field("operator_id").parse::<Label>(operator_id)?.to_string(),
    })
}

pub async fn explain_stock(
    call: &Call,
    request: pb::ExplainStockRequest,
) -> Result<pb::ExplainStockResponse> {
    let key = call.item(&request.owner_id, &request.warehouse_id, &request.sku_id)?;
    let progress = *call.app.progress.borrow();
    explain::explain(&call.app.context, &key, progress).await
}

pub async fn list_sync_events(
    call: &Call,
    mut request: pb::ListSyncEventsRequest,
) -> Result<pb::ListSyncEventsResponse> {
    let filter = call.filter(request.owner_id.as_ref(), None, None)?;
    let state = Some(field("state").variant(request.state.unwrap_or(0))?)
        .filter(|state| *state != DeliveryState::Unspecified);
    let paging = paging!(request)?;
    let rows =
        events::list(&call.app.context, &filter, state, paging.after.as_ref(), paging.size).await?;
    let (events, next_page_token) = paging.fill(rows, None);
    Ok(pb::ListSyncEventsResponse { events, next_page_token })
}

pub async fn retry_sync_events(
    call: &Call,
    request: pb::RetrySyncEventsRequest,
) -> Result<pb::RetrySyncEventsResponse> {
    let filter = call.filter(
        request.owner_id.as_ref(),
        request.warehouse_id.as_ref(),
        request.sku_id.as_ref(),
    )?;
    let (audit, store) =
        (audit(call, &request.reason, &request.operator_id)?, &call.app.context.store);
    let failures = store.admin.get().await?.retry_failures(&filter).await?;
    let retried = failures.into_iter().map(|failure| Repaired {
        key: failure.key,
        before: None,
        after: failure.version,
    });
    let recorded = repair::record(store, "retry", audit, &filter, retried.collect()).await?;
    Ok(pb::RetrySyncEventsResponse { count: recorded.item_count })
}

async fn run(call: &Call, action: Action, request: pb::RepairCacheRequest) -> Result<pb::Repair> {
    let pb::RepairCacheRequest { reason, operator_id, filter, max_items } = request;
    let given = filter.unwrap_or_default();
    let filter = ItemFilter {
        location_prefix: location_prefix(given.location_prefix.as_ref())?,
        batch_no: field("batch_no").optional(given.batch_no.as_ref())?,
        ..call.filter(
            given.owner_id.as_ref(),
            given.warehouse_id.as_ref(),
            given.sku_id.as_ref(),
        )?
    };
    if max_items > MOST_ITEMS {
        return Err(field("max_items").invalid(format_args!("is more than {MOST_ITEMS}")));
    }
    let limit = if max_items == 0 { DEFAULT_ITEMS } else { max_items };
    let (app, audit) = (call.app.clone(), audit(call, &reason, &operator_id)?);
    // In a task of its own, so that it is finished and recorded even if its caller leaves.
    let task =
        tokio::spawn(async move { app.repairer.run(action, audit, &filter, limit as usize).await });
    task.await.map_err(|error| Failure::internal(&error))?
}

pub async fn repair_cache(
    call: &Call,
    request: pb::RepairCacheRequest,
) -> Result<pb::RepairCacheResponse> {
    Ok(pb::RepairCacheResponse { repair: Some(run(call, Action::Evict, request).await?) })
}

pub async fn warm_cache(
    call: &Call,
    request: pb::WarmCacheRequest,
) -> Result<pb::WarmCacheResponse> {
    let pb::WarmCacheRequest { reason, operator_id, filter, max_items } = request;
    let request = pb::RepairCacheRequest { reason, operator_id, filter, max_items };
    Ok(pb::WarmCacheResponse { repair: Some(run(call, Action::Warm, request).await?) })
}

pub async fn list_repairs(
    call: &Call,
    mut request: pb::ListRepairsRequest,
) -> Result<pb::ListRepairsResponse> {
    let filter = call.filter(request.owner_id.as_ref(), None, None)?;
    let paging = paging!(request)?;
    let mut connection = call.app.context.store.admin.get().await?;
    let page = connection.repairs(&filter, paging.after, paging.size).await?;
    let (repairs, next_page_token) =
        paging.fill(page.rows.into_iter().map(|(row, id)| (repair::message(row), id)), page.next);
    Ok(pb::ListRepairsResponse { repairs, next_page_token })
}

pub async fn set_cache_controls(
    call: &Call,
    request: pb::SetCacheControlsRequest,
) -> Result<pb::SetCacheControlsResponse> {
    call.caller.check_unrestricted()?;
    let (mut audit, context) =
        (audit(call, &request.reason, &request.operator_id)?, &call.app.context);
    let bypassed = field("bypass_items").each(&request.bypass_items, |at, item| {
        at.dot("owner_id").parse::<OwnerId>(&item.owner_id)?;
        at.dot("warehouse_id").unless_empty::<WarehouseId>(&item.warehouse_id)?;
        at.dot("sku_id").parse::<SkuId>(&item.sku_id)?;
        Ok(referenced_key(&item.owner_id, &item.warehouse_id, &item.sku_id))
    })?;
    let pb::SetCacheControlsRequest {
        bypass_items,
        pause_redis_writer,
        forbid_primary_loads,
        duration,
        ..
    } = request;
    let mut controls = pb::CacheControls {
        bypass_items,
        pause_redis_writer,
        forbid_primary_loads,
        end_time: None,
    };
    if controls == pb::CacheControls::default() {
        audit.reason += " (all controls lifted)";
    } else {
        let duration = field("duration")
            .positive_duration(duration)?
            .filter(|duration| *duration <= LONGEST_CONTROL);
        let duration = duration
            .ok_or_else(|| field("duration").invalid("is required, and at most 24 hours"))?;
        controls.end_time = Some(timestamp(context.store.clock.now() + duration));
        let (count, seconds) = (bypassed.len(), duration.as_secs());
        audit.reason = format!(
            "{} (for {seconds} s: {count} items bypassed, pause_redis_writer {pause_redis_writer}, forbid_primary_loads {forbid_primary_loads})",
            audit.reason
        );
    }
    context.store.admin.get().await?.set_controls(&controls.encode_to_vec()).await?;
    context.controls.replace(controls.clone(), Instant::now());
    let cached = |key: Key| {
        let version = context.local.peek(&key).map(|copy| copy.entry().version);
        Repaired { key, before: version, after: version.unwrap_or(0) }
    };
    repair::record(
        &context.store,
        "controls",
        audit,
        &ItemFilter::default(),
        bypassed.into_iter().map(cached).collect(),
    )
    .await?;
    Ok(pb::SetCacheControlsResponse { controls: Some(controls) })
}

pub async fn verify_ledger(
    call: &Call,
    mut request: pb::VerifyLedgerRequest,
) -> Result<pb::VerifyLedgerResponse> {
    let filter = call.filter(
        request.owner_id.as_ref(),
        request.warehouse_id.as_ref(),
        request.sku_id.as_ref(),
    )?;
    let token = std::mem::take(&mut request.page_token);
    let paging = Paging::new(&request, 0, &token)?;
    let (response, next) =
        verify::verify(&call.app.context.store, &filter, paging.after.as_ref()).await?;
    Ok(pb::VerifyLedgerResponse { next_page_token: paging.token(next), ..response })
}
