//! The paged lists, from the primary.

use stockade_api::v1 as pb;
use stockade_core::{EventId, Label, LocationId, LockId, Record, ReservationState, SkuId, Version};

use super::{call::Call, trail};
use crate::{
    store::{
        ItemFilter, Page,
        ledger::{ByOrigin, History, Recorded},
        lists::ReservationFilter,
    },
    wire::{
        Result, field, messages,
        paging::{Paging, paging},
        reservations,
    },
};

pub fn location_prefix(prefix: Option<&String>) -> Result<Option<LocationId>> {
    prefix.map(|prefix| field("location_prefix").prefix(prefix)).transpose()
}

pub async fn stock(
    call: &Call,
    mut request: pb::ListStockRequest,
) -> Result<pb::ListStockResponse> {
    let filter = ItemFilter {
        location_prefix: location_prefix(request.location_prefix.as_ref())?,
        batch_no: field("batch_no").optional(request.batch_no.as_ref())?,
        ..call.filter(
            request.owner_id.as_ref(),
            request.warehouse_id.as_ref(),
            request.sku_id.as_ref(),
        )?
    };
    let paging = paging!(request)?;
    let page = call.primary().await?.items(&filter, paging.after.as_ref(), paging.size).await?;
    // A list that passed over a damaged item would look complete, so it fails and names the item.
    let items = page.rows.into_iter().map(|((key, item), page_key)| Ok((key, item?, page_key)));
    let rows = items.collect::<Result<Vec<_>>>()?.into_iter().map(|(key, item, page_key)| {
        let positions = filter.positions(&item).map(messages::position).collect();
        (pb::Stock { positions, ..messages::stock(&key, &item) }, page_key)
    });
    let (stocks, next_page_token) = paging.fill(rows, page.next);
    Ok(pb::ListStockResponse { stocks, next_page_token })
}

pub async fn reservations(
    call: &Call,
    mut request: pb::ListReservationsRequest,
) -> Result<pb::ListReservationsResponse> {
    let filter = ReservationFilter {
        owner_id: call.owner(&request.owner_id)?,
        warehouses: call.caller.warehouses.clone(),
        warehouse_id: request.warehouse_id.as_ref().map(|id| call.warehouse(id)).transpose()?,
        biz_no: field("biz_no").optional(request.biz_no.as_ref())?,
        sku_id: field("sku_id").optional(request.sku_id.as_ref())?,
        state: match field("state").variant(request.state.unwrap_or(0))? {
            pb::ReservationState::Unspecified => None,
            pb::ReservationState::Active => Some(ReservationState::Active),
            pb::ReservationState::Committed => Some(ReservationState::Committed),
            pb::ReservationState::Released => Some(ReservationState::Released),
            pb::ReservationState::Expired => Some(ReservationState::Expired),
        },
        waiting_only: request.waiting_only,
    };
    let paging = paging!(request)?;
    let page =
        call.primary().await?.reservations(&filter, paging.after.as_ref(), paging.size).await?;
    let rows = page.rows.into_iter().map(|((key, reservation), id)| {
        (reservations::reservation(&key, &reservation, &filter.warehouses, &[]), id)
    });
    let (reservations, next_page_token) = paging.fill(rows, page.next);
    Ok(pb::ListReservationsResponse { reservations, next_page_token })
}

pub async fn locks(
    call: &Call,
    mut request: pb::ListLocksRequest,
) -> Result<pb::ListLocksResponse> {
    let filter =
        call.filter(Some(&request.owner_id), Some(&request.warehouse_id), request.sku_id.as_ref())?;
    // A page key is the SKU before the one that the page ended in, and the last lock that it listed.
    let paging: Paging<(SkuId, Option<(SkuId, LockId)>)> = paging!(request)?;
    let (mut previous, last) = paging.after.clone().unwrap_or_default();
    let after =
        (call.owner(&request.owner_id)?, call.warehouse(&request.warehouse_id)?, previous.clone());
    let filter = ItemFilter { only_with_locks: true, ..filter };
    let page = call.primary().await?.items(&filter, Some(&after), paging.size + 1).await?;
    let mut rows = Vec::new();
    for ((key, item), _) in &page.rows {
        let item = item.as_ref().map_err(Clone::clone)?;
        let mut locks: Vec<_> = item
            .locks
            .iter()
            .map(|lock| (Some((key.sku_id.clone(), lock.lock_id.clone())), lock))
            .collect();
        locks.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let later =
            locks.into_iter().filter(|(id, _)| *id > last).take(paging.size + 1 - rows.len());
        rows.extend(
            later.map(|(id, lock)| (messages::lock(key, item, lock), (previous.clone(), id))),
        );
        previous = key.sku_id.clone();
    }
    let (locks, next_page_token) = paging.fill(rows, page.next.map(|_| (previous, None)));
    Ok(pb::ListLocksResponse { locks, next_page_token })
}

pub async fn transfers(
    call: &Call,
    mut request: pb::ListTransfersRequest,
) -> Result<pb::ListTransfersResponse> {
    let owner = call.owner(&request.owner_id)?;
    let warehouses = call.warehouses(request.warehouse_id.as_ref())?;
    let paging = paging!(request)?;
    let mut primary = call.primary().await?;
    let page = primary
        .transfers(&owner, &warehouses, request.open_only, paging.after.as_ref(), paging.size)
        .await?;
    let rows = page
        .rows
        .into_iter()
        .map(|((key, transfer), id)| (messages::transfer(&key, &transfer), id));
    let (transfers, next_page_token) = paging.fill(rows, page.next);
    Ok(pb::ListTransfersResponse { transfers, next_page_token })
}

pub async fn inbounds(
    call: &Call,
    mut request: pb::ListInboundsRequest,
) -> Result<pb::ListInboundsResponse> {
    let (owner, warehouses) =
        (call.owner(&request.owner_id)?, call.warehouses(request.warehouse_id.as_ref())?);
    let (paging, mut primary) = (paging!(request)?, call.primary().await?);
    let page = primary
        .inbounds(&owner, &warehouses, request.open_only, paging.after.as_ref(), paging.size)
        .await?;
    let rows =
        page.rows.into_iter().map(|((key, inbound), id)| (messages::inbound(&key, &inbound), id));
    let (inbounds, next_page_token) = paging.fill(rows, page.next);
    Ok(pb::ListInboundsResponse { inbounds, next_page_token })
}

pub async fn warehouses(
    call: &Call,
    mut request: pb::ListWarehousesRequest,
) -> Result<pb::ListWarehousesResponse> {
    let (owner, paging) = (call.owner(&request.owner_id)?, paging!(request)?);
    let mut primary = call.primary().await?;
    let page = primary
        .warehouses(&owner, &call.caller.warehouses, paging.after.as_ref(), paging.size)
        .await?;
    let rows = page
        .rows
        .into_iter()
        .map(|((key, warehouse), id)| (messages::warehouse(&key, &warehouse), id));
    let (warehouses, next_page_token) = paging.fill(rows, page.next);
    Ok(pb::ListWarehousesResponse { warehouses, next_page_token })
}

fn changes_page<P>(paging: &Paging<P>, page: Page<Recorded, P>) -> pb::ListChangesResponse
where
    P: serde::Serialize + serde::de::DeserializeOwned,
{
    let rows = page
        .rows
        .into_iter()
        .map(|(row, page_key)| (messages::change(&row.change, &row.request_id), page_key));
    let (changes, next_page_token) = paging.fill(rows, page.next);
    pb::ListChangesResponse { changes, next_page_token }
}

pub async fn changes(
    call: &Call,
    mut request: pb::ListChangesRequest,
) -> Result<pb::ListChangesResponse> {
    let owner = call.owner(&request.owner_id)?;
    let by_item = !request.sku_id.is_empty() || !request.warehouse_id.is_empty();
    let ways = [
        by_item,
        !request.request_id.is_empty(),
        !request.event_id.is_empty(),
        !request.biz_no.is_empty(),
        !request.reservation_id.is_empty(),
    ];
    if ways.iter().filter(|is_given| **is_given).count() != 1 {
        return Err(field("sku_id").invalid(
            "with warehouse_id, or request_id, or event_id, or biz_no, or reservation_id: give exactly one",
        ));
    }
    if by_item {
        return history(call, request).await;
    }
    let of_item = [
        ("batch_no", request.batch_no.is_some()),
        ("start_time", request.start_time.is_some()),
        ("end_time", request.end_time.is_some()),
    ];
    if let Some((name, _)) = of_item.iter().find(|(_, is_given)| *is_given) {
        return Err(field(name).invalid("goes only with warehouse_id and sku_id"));
    }

    if !request.reservation_id.is_empty() {
        return trail::changes(call, request).await;
    }
    let paging = paging!(request)?;
    if !request.event_id.is_empty() {
        // An id that is not one of Stockade's names no change, like any other unknown id.
        let id = field("event_id")
            .parse::<Label>(&request.event_id)?
            .as_str()
            .parse::<EventId>()
            .unwrap_or_default();
        let found = call.primary().await?.change(id).await?;
        let visible = found.filter(|row| {
            row.change.key.owner_id == owner
                && call.caller.warehouses.allows(&row.change.key.warehouse_id)
        });
        return Ok(changes_page(
            &paging,
            Page {
                rows: visible.map(|row| (row, Default::default())).into_iter().collect(),
                next: None,
            },
        ));
    }
    let (request_id, biz_no) = (
        field("request_id").unless_empty(&request.request_id)?,
        field("biz_no").parse(&request.biz_no)?,
    );
    let origin = request_id.as_ref().map_or(ByOrigin::BizNo(&biz_no), ByOrigin::Request);
    let page = call
        .primary()
        .await?
        .changes_by(&owner, &call.caller.warehouses, origin, paging.after, paging.size)
        .await?;
    Ok(changes_page(&paging, page))
}

async fn history(
    call: &Call,
    mut request: pb::ListChangesRequest,
) -> Result<pb::ListChangesResponse> {
    let key = call.item(&request.owner_id, &request.warehouse_id, &request.sku_id)?;
    let batch_no = field("batch_no").optional(request.batch_no.as_ref())?;
    let (start_time, end_time) =
        (field("start_time").time(request.start_time)?, field("end_time").time(request.end_time)?);
    let paging = paging!(request)?;
    let Some(Record::Item(item)) = call.app.getter.get(&key).await? else {
        return Ok(pb::ListChangesResponse::default());
    };
    let history = History {
        last: item.last_event_id,
        after: paging.after.unwrap_or(0),
        up_to: Version::MAX,
        reservation_id: None,
        batch_no: batch_no.as_ref(),
        start_time,
        end_time,
    };
    Ok(changes_page(&paging, call.primary().await?.history(&history, paging.size).await?))
}
