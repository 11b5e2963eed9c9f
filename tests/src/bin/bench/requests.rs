//! The requests that several scenarios send, and the items that they name.

use stockade_api::v1;
use stockade_tests::harness::{OWNER, WAREHOUSE};

use crate::{
    link::Call,
    load::{Turn, uuid_from},
};

pub const PLENTY: u64 = 1_000_000_000;
pub const BATCH: &str = "L-2041";
pub const OTHER_WAREHOUSE: &str = "west";

/// `call!(Service.Method, Request { field: value })` encodes a request of the benchmark's owner.
macro_rules! call {
    ($service:ident.$method:ident, $request:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        #[allow(clippy::needless_update, reason = "some requests set every field")]
        let request = stockade_api::v1::$request {
            owner_id: String::from(stockade_tests::harness::OWNER).into(),
            $($field $(: $value)?,)*
            ..Default::default()
        };
        let path = concat!("/inventory.v1.", stringify!($service), "/", stringify!($method));
        $crate::link::Call::new(path, &request)
    }};
}
pub(crate) use call;

pub fn sku(number: u64) -> String {
    format!("sku-{number:07}")
}

pub fn any_sku(items: u64) -> String {
    sku(fastrand::u64(..items))
}

/// Visits each item once in `items` turns, far from the order of any index.
pub fn nth_sku(turn: Turn, items: u64) -> String {
    const PRIME: u64 = 2_654_435_761;
    sku(turn.index % items * PRIME % items)
}

pub fn location(number: u64) -> String {
    format!("A-{number:05}")
}

/// The id of the reservation, lock or transfer that was prepared for this turn.
pub fn prepared_id(index: u64) -> String {
    format!("prepared-{index:08}")
}

/// [`prepared_id`] as a random UUID.
pub fn prepared_uuid(index: u64) -> String {
    uuid_from(index)
}

pub fn random_id() -> String {
    uuid_from(fastrand::u64(..))
}

pub fn biz_no(turn: Turn) -> String {
    format!("SO-{}", &turn.uuid()[..13])
}

pub fn seconds(seconds: i64) -> prost_types::Duration {
    prost_types::Duration { seconds, nanos: 0 }
}

pub fn line(sku_id: String, quantity: &str) -> v1::RequestedLine {
    v1::RequestedLine { sku_id, quantity: quantity.into(), ..Default::default() }
}

/// Reserves 1 of each SKU. The reservation's id is the turn's.
pub fn reserve(turn: Turn, skus: impl IntoIterator<Item = String>) -> Call {
    call!(
        InventoryService.AuthorizeReservation,
        AuthorizeReservationRequest {
            request_id: turn.id(),
            warehouse_id: WAREHOUSE.into(),
            lines: skus.into_iter().map(|sku| line(sku, "1")).collect(),
        }
    )
}

/// Reserves 1 under [`prepared_id`].
pub fn prepare_reservation(turn: Turn, sku: String, ttl: Option<prost_types::Duration>) -> Call {
    call!(
        InventoryService.AuthorizeReservation,
        AuthorizeReservationRequest {
            request_id: turn.id(),
            biz_no: prepared_id(turn.index),
            warehouse_id: WAREHOUSE.into(),
            reservation_id: Some(prepared_id(turn.index)),
            ttl,
            lines: vec![line(sku, "1")],
        }
    )
}

pub fn commit(turn: Turn, reservation_id: String) -> Call {
    call!(
        InventoryService.CommitReservation,
        CommitReservationRequest { request_id: turn.id(), reservation_id, all: true }
    )
}

pub fn release(turn: Turn, reservation_id: String) -> Call {
    call!(
        InventoryService.ReleaseReservation,
        ReleaseReservationRequest { request_id: turn.id(), reservation_id, all: true }
    )
}

/// Receives [`PLENTY`] at each `(sku, location)`.
pub fn receive(turn: Turn, positions: impl IntoIterator<Item = (String, String)>) -> Call {
    let line = |(sku_id, location_id)| v1::ReceiveLine {
        sku_id,
        location_id,
        quantity: PLENTY.to_string(),
        ..Default::default()
    };
    call!(
        WarehouseService.ReceiveStock,
        ReceiveStockRequest {
            request_id: turn.id(),
            warehouse_id: WAREHOUSE.into(),
            lines: positions.into_iter().map(line).collect(),
        }
    )
}

/// Locks 1 under [`prepared_id`].
pub fn lock(turn: Turn, sku_id: String) -> Call {
    call!(
        WarehouseService.LockStock,
        LockStockRequest {
            request_id: turn.id(),
            warehouse_id: WAREHOUSE.into(),
            lock_id: prepared_id(turn.index),
            reason: "damaged".into(),
            sku_id,
            quantity: "1".into(),
        }
    )
}

/// Sends 1 to [`OTHER_WAREHOUSE`] under [`prepared_id`].
pub fn dispatch(turn: Turn, sku_id: String) -> Call {
    let (location_id, quantity) = (location(0), "1".into());
    call!(
        WarehouseService.DispatchTransfer,
        DispatchTransferRequest {
            request_id: turn.id(),
            warehouse_id: WAREHOUSE.into(),
            transfer_id: prepared_id(turn.index),
            to_warehouse_id: OTHER_WAREHOUSE.into(),
            lines: vec![v1::DispatchLine { sku_id, location_id, quantity, ..Default::default() }],
        }
    )
}

/// Receives 10 of [`BATCH`].
pub fn receive_batch(turn: Turn, sku_id: String) -> Call {
    let (location_id, batch_no, quantity) = (location(0), BATCH.into(), "10".into());
    let line = v1::ReceiveLine { sku_id, location_id, batch_no, quantity, ..Default::default() };
    call!(
        WarehouseService.ReceiveStock,
        ReceiveStockRequest {
            request_id: turn.id(),
            warehouse_id: WAREHOUSE.into(),
            lines: vec![line]
        }
    )
}

/// Recalls [`BATCH`] under [`prepared_id`].
pub fn recall(turn: Turn, sku_id: String) -> Call {
    call!(
        WarehouseService.RecallBatch,
        RecallBatchRequest {
            request_id: turn.id(),
            lock_id: prepared_id(turn.index),
            sku_id,
            batch_no: BATCH.into(),
            reason: "listeria".into()
        }
    )
}

pub fn put_product(turn: Turn, sku_id: String) -> Call {
    call!(
        CatalogService.PutProduct,
        PutProductRequest {
            request_id: turn.id(),
            sku_id,
            name: "Steel shelf bracket, 200 mm".into(),
            unit: "piece".into(),
            price: (turn.index + 1).to_string(),
            currency: "EUR".into(),
        }
    )
}

pub fn display(sku_id: String) -> Call {
    call!(
        InventoryService.DisplayStock,
        DisplayStockRequest { warehouse_id: WAREHOUSE.into(), sku_id }
    )
}

pub fn batch_display(skus: impl IntoIterator<Item = String>) -> Call {
    let item = |sku_id| v1::DisplayItem { sku_id, min_version: None };
    call!(
        InventoryService.BatchDisplayStock,
        BatchDisplayStockRequest {
            warehouse_id: WAREHOUSE.into(),
            items: skus.into_iter().map(item).collect(),
        }
    )
}

pub fn get_stock(sku_id: String) -> Call {
    call!(InventoryService.GetStock, GetStockRequest { warehouse_id: WAREHOUSE.into(), sku_id })
}

pub fn list_changes(sku_id: String, start_time: Option<prost_types::Timestamp>) -> Call {
    call!(
        InventoryService.ListChanges,
        ListChangesRequest { warehouse_id: WAREHOUSE.into(), sku_id, start_time }
    )
}

pub fn health_check() -> Call {
    Call::new("/grpc.health.v1.Health/Check", &tonic_health::pb::HealthCheckRequest::default())
}

pub fn watch() -> v1::WatchChangesRequest {
    v1::WatchChangesRequest { owner_id: Some(OWNER.into()), ..Default::default() }
}
