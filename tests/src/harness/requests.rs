//! The common requests, for one owner and one warehouse. Each write gets a new `request_id`, so a
//! clone of it is a retry. Change other fields with `Request { ttl, ..reserve(..) }`.

use std::fmt::Display;

use stockade_api::v1::{
    AuthorizeReservationRequest, CommitReservationRequest, DisplayStockRequest, GetStockRequest,
    ReceiveLine, ReceiveStockRequest, ReleaseReservationRequest, RequestedLine,
};

pub const OWNER: &str = "acme";
pub const WAREHOUSE: &str = "east";

pub fn request_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Receives into the unnamed location and batch.
pub fn receive(sku: &str, quantity: impl Display) -> ReceiveStockRequest {
    receive_at(sku, "", "", quantity)
}

pub fn receive_at(
    sku: &str,
    location: &str,
    batch: &str,
    quantity: impl Display,
) -> ReceiveStockRequest {
    ReceiveStockRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        lines: vec![ReceiveLine {
            sku_id: sku.into(),
            location_id: location.into(),
            batch_no: batch.into(),
            quantity: quantity.to_string(),
            ..ReceiveLine::default()
        }],
        ..ReceiveStockRequest::default()
    }
}

/// Reserves `(sku, quantity)` lines, all or nothing. Their ids are "1", "2" and so on.
pub fn reserve(reservation: &str, lines: &[(&str, impl Display)]) -> AuthorizeReservationRequest {
    AuthorizeReservationRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        reservation_id: Some(reservation.into()),
        lines: lines.iter().map(|(sku, quantity)| requested_line(sku, quantity)).collect(),
        ..AuthorizeReservationRequest::default()
    }
}

pub fn requested_line(sku: &str, quantity: impl Display) -> RequestedLine {
    RequestedLine { sku_id: sku.into(), quantity: quantity.to_string(), ..RequestedLine::default() }
}

/// Commits all of a reservation.
pub fn commit(reservation: &str) -> CommitReservationRequest {
    CommitReservationRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        reservation_id: reservation.into(),
        all: true,
        ..CommitReservationRequest::default()
    }
}

/// Releases all of a reservation.
pub fn release(reservation: &str) -> ReleaseReservationRequest {
    ReleaseReservationRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        reservation_id: reservation.into(),
        all: true,
        ..ReleaseReservationRequest::default()
    }
}

pub fn get_stock(sku: &str) -> GetStockRequest {
    GetStockRequest { owner_id: OWNER.into(), warehouse_id: WAREHOUSE.into(), sku_id: sku.into() }
}

pub fn display(sku: &str) -> DisplayStockRequest {
    DisplayStockRequest {
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        sku_id: sku.into(),
        ..DisplayStockRequest::default()
    }
}
