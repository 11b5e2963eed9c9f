//! Reads of one record from the primary.

use std::sync::Arc;

use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{Key, Need, Record, Reservation, Time, Undecided, WorkingSet, expect_times};

use super::call::Call;
use crate::{
    store::Parsed,
    wire::{Failure, Result, field, messages, reservations},
};

pub async fn stock(call: &Call, request: pb::GetStockRequest) -> Result<pb::GetStockResponse> {
    let key = call.item(&request.owner_id, &request.warehouse_id, &request.sku_id)?;
    let Some(Record::Item(item)) = call.app.getter.get(&key).await? else {
        let message = format!(
            "owner {} has no SKU {} in warehouse {}",
            key.owner_id, key.sku_id, key.warehouse_id
        );
        return Err(Failure::new(ErrorReason::ItemNotFound, message));
    };
    let positions = item.stocked_positions().map(messages::position).collect();
    Ok(pb::GetStockResponse {
        stock: Some(pb::Stock { positions, ..messages::stock(&key, &item) }),
    })
}

pub async fn reservation(
    call: &Call,
    request: pb::GetReservationRequest,
) -> Result<pb::GetReservationResponse> {
    let key = Key::reservation(
        &call.owner(&request.owner_id)?,
        &field("reservation_id").parse(&request.reservation_id)?,
    );
    let Some(Record::Reservation(mut reservation)) = call.app.getter.get(&key).await? else {
        return Err(Failure::new(
            ErrorReason::ReservationNotFound,
            format!("there is no reservation {}", key.id),
        ));
    };
    let (granted, mut expect_times) = (&call.caller.warehouses, Vec::new());
    if reservation.lines_in(granted).any(|line| line.waiting().is_positive()) {
        (reservation, expect_times) = with_expect_times(call, &key).await?;
    }
    if reservation.is_hidden_from(granted) {
        let message =
            format!("reservation {} is in a warehouse that this token may not touch", key.id);
        return Err(Failure::new(ErrorReason::PermissionDenied, message));
    }
    let reservation = reservations::reservation(&key, &reservation, granted, &expect_times);
    Ok(pb::GetReservationResponse { reservation: Some(reservation) })
}

/// Reads a reservation again, in one snapshot with its items and their queues.
async fn with_expect_times(
    call: &Call,
    key: &Key,
) -> Result<(Arc<Reservation>, Vec<Option<Time>>)> {
    let (mut primary, mut working_set) =
        (call.app.context.store.gets.get().await?, WorkingSet::default());
    primary.begin_snapshot().await?;
    let (record, now) = (primary.read_one(key).await?, call.app.context.store.clock.now());
    working_set.supply(key.clone(), record.clone());
    let times = loop {
        let needs = match expect_times(&working_set, key, now) {
            Err(Undecided::Needs(needs)) => needs,
            decided => break decided.ok(),
        };
        let (mut keys, mut questions) = (Vec::new(), Vec::new());
        for need in needs {
            match need {
                Need::Record(key) => keys.push(key),
                Need::Behind(question) => questions.push(*question),
                _ => {
                    return Err(Failure::internal(
                        &"a reservation's dates need more than is read for them",
                    ));
                }
            }
        }
        let take = |key: &Key, record: Parsed<Option<Record>>| {
            working_set.supply(key.clone(), record?);
            Ok(())
        };
        primary.read_all(&keys, take).await?;
        let sums = primary.waiting_behind(&questions).await?;
        questions.into_iter().zip(sums).for_each(|(key, sum)| working_set.supply_behind(key, sum));
    };
    primary.commit().await?;
    match (record, times) {
        (Some(Record::Reservation(reservation)), Some(times)) => Ok((reservation, times)),
        _ => Err(Failure::internal(&format_args!(
            "reservation {} does not add up: run `stockade verify`",
            key.id
        ))),
    }
}

pub async fn inbound(
    call: &Call,
    request: pb::GetInboundRequest,
) -> Result<pb::GetInboundResponse> {
    let (owner, warehouse) =
        (call.owner(&request.owner_id)?, call.warehouse(&request.warehouse_id)?);
    let key = Key::inbound(&owner, &warehouse, &field("inbound_id").parse(&request.inbound_id)?);
    let Some(Record::Inbound(inbound)) = call.app.getter.get(&key).await? else {
        let message = format!("warehouse {warehouse} has no inbound {}", key.id);
        return Err(Failure::new(ErrorReason::InboundNotFound, message));
    };
    Ok(pb::GetInboundResponse { inbound: Some(messages::inbound(&key, &inbound)) })
}

pub async fn transfer(
    call: &Call,
    request: pb::GetTransferRequest,
) -> Result<pb::GetTransferResponse> {
    let key = Key::transfer(
        &call.owner(&request.owner_id)?,
        &field("transfer_id").parse(&request.transfer_id)?,
    );
    let named = (!request.warehouse_id.is_empty())
        .then(|| call.warehouse(&request.warehouse_id))
        .transpose()?;
    let is_callers = |end| {
        named.as_ref().map_or_else(|| call.caller.warehouses.allows(end), |named| named == end)
    };
    match &call.app.getter.get(&key).await? {
        Some(Record::Transfer(transfer))
            if is_callers(&transfer.warehouse_id) || is_callers(&transfer.to_warehouse_id) =>
        {
            Ok(pb::GetTransferResponse { transfer: Some(messages::transfer(&key, transfer)) })
        }
        _ => Err(Failure::new(
            ErrorReason::TransferNotFound,
            format!("there is no transfer {} from or to there", key.id),
        )),
    }
}

pub async fn product(
    call: &Call,
    request: pb::GetProductRequest,
) -> Result<pb::GetProductResponse> {
    let key = call.product(&request.owner_id, &request.sku_id)?;
    match call.app.getter.get(&key).await? {
        Some(Record::Product(product)) if product.fields.is_some() => {
            Ok(pb::GetProductResponse { product: Some(messages::product(&key, &product)) })
        }
        _ => Err(Failure::new(
            ErrorReason::ProductNotFound,
            format!("there is no product {}", key.sku_id),
        )),
    }
}

pub async fn warehouse(
    call: &Call,
    request: pb::GetWarehouseRequest,
) -> Result<pb::GetWarehouseResponse> {
    let key = call.warehouse_key(&request.owner_id, &request.warehouse_id)?;
    let Some(Record::Warehouse(warehouse)) = call.app.getter.get(&key).await? else {
        let message =
            format!("owner {} has no record of warehouse {}", key.owner_id, key.warehouse_id);
        return Err(Failure::new(ErrorReason::WarehouseNotFound, message));
    };
    Ok(pb::GetWarehouseResponse { warehouse: Some(messages::warehouse(&key, &warehouse)) })
}
