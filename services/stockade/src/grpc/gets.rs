//! Reads of one record from the primary.

use stockade_api::v1::{self as pb, ErrorReason};
use stockade_core::{Key, Record};

use super::call::Call;
use crate::wire::{Failure, Result, field, messages};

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
    let Some(Record::Reservation(reservation)) = call.app.getter.get(&key).await? else {
        return Err(Failure::new(
            ErrorReason::ReservationNotFound,
            format!("there is no reservation {}", key.id),
        ));
    };
    if !reservation.warehouse_id.is_empty()
        && !call.caller.warehouses.allows(&reservation.warehouse_id)
    {
        let message =
            format!("reservation {} is in a warehouse that this token may not touch", key.id);
        return Err(Failure::new(ErrorReason::PermissionDenied, message));
    }
    Ok(pb::GetReservationResponse { reservation: Some(messages::reservation(&key, &reservation)) })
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
