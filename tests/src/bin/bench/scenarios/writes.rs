//! Each other write, against `AuthorizeReservation` on the same spread of SKUs.

use anyhow::Result;
use stockade_api::v1;
use stockade_tests::harness::WAREHOUSE;

use super::reserve::Skew;
use crate::{
    bench::Bench,
    link::Call,
    load::Turn,
    report::{Row, Target},
    requests::{
        self, BATCH, OTHER_WAREHOUSE, PLENTY, call, line, location, nth_sku, prepared_id, seconds,
    },
};

/// How many things are prepared for each second of a write that uses them up.
pub const PREPARED_PER_SECOND: u64 = 16_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    Commit,
    Release,
    Confirm,
    Extend,
    Amend,
    ShortPick,
    Receive,
    Adjust,
    Count,
    Move,
    Lock,
    Unlock,
    Dispatch,
    ReceiveTransfer,
    SafetyStock,
    PutProduct,
    DeleteProduct,
    Pick,
    MovePosition,
    CancelTransfer,
    PutWarehouse,
    UpdateBatch,
    RecallBatch,
    LiftRecall,
}

pub async fn measure(bench: &Bench, write: Write) -> Result<()> {
    let reservations = Skew::Spread.usual(bench).await?;
    let items = bench.spread().items;
    let site = bench.running_site(bench.spread()).await?;
    let mut load = site.load();
    for prepare in write.preparation() {
        let calls = items.min(PREPARED_PER_SECOND * bench.options.seconds);
        site.prepare(calls, |turn| prepare(turn, nth_sku(turn, items))).await?;
        load = load.at_most(calls);
    }
    let measured =
        site.measure_writes(&load, |turn| write.call(turn, nth_sku(turn, items))).await?;
    let row = Row::rate(format!("{write:?}"), &measured).workload(Skew::Spread.workload(bench));
    bench.report.add(row.against(&reservations, Target::AtLeast(0.5)));
    site.verify().await
}

impl Write {
    /// The calls that make what this write acts on.
    fn preparation(self) -> &'static [fn(Turn, String) -> Call] {
        match self {
            Self::Commit
            | Self::Release
            | Self::Amend
            | Self::ShortPick
            | Self::Pick
            | Self::MovePosition => &[|turn, sku| requests::prepare_reservation(turn, sku, None)],
            Self::Confirm | Self::Extend => {
                &[|turn, sku| requests::prepare_reservation(turn, sku, Some(seconds(3600)))]
            }
            Self::Unlock => &[requests::lock],
            Self::ReceiveTransfer | Self::CancelTransfer => &[requests::dispatch],
            Self::DeleteProduct => &[requests::put_product],
            Self::UpdateBatch | Self::RecallBatch => &[requests::receive_batch],
            Self::LiftRecall => &[requests::receive_batch, requests::recall],
            _ => &[],
        }
    }

    #[allow(clippy::too_many_lines, reason = "a table with one entry for each write")]
    fn call(self, turn: Turn, sku_id: String) -> Call {
        let (request_id, prepared) = (turn.id(), prepared_id(turn.index));
        let (warehouse_id, location_id) = (WAREHOUSE.to_owned(), location(0));
        match self {
            Self::Commit => requests::commit(turn, prepared),
            Self::Release => requests::release(turn, prepared),
            Self::Receive => requests::receive(turn, [(sku_id, location_id)]),
            Self::Lock => requests::lock(turn, sku_id),
            Self::Dispatch => requests::dispatch(turn, sku_id),
            Self::PutProduct => requests::put_product(turn, sku_id),
            Self::Confirm => call!(
                InventoryService.ConfirmReservation,
                ConfirmReservationRequest { request_id, reservation_id: prepared }
            ),
            Self::Extend => call!(
                InventoryService.ExtendReservation,
                ExtendReservationRequest {
                    request_id,
                    reservation_id: prepared,
                    ttl: Some(seconds(7200)),
                }
            ),
            Self::Amend => call!(
                InventoryService.AmendReservation,
                AmendReservationRequest {
                    request_id,
                    reservation_id: prepared,
                    lines: vec![line(sku_id, "2")],
                }
            ),
            Self::ShortPick => call!(
                InventoryService.ReportShortPick,
                ReportShortPickRequest {
                    request_id,
                    reservation_id: prepared,
                    line_id: "1".into(),
                    location_id,
                }
            ),
            Self::Adjust => call!(
                WarehouseService.AdjustStock,
                AdjustStockRequest {
                    request_id,
                    warehouse_id,
                    reason: "breakage".into(),
                    lines: vec![v1::AdjustLine {
                        sku_id,
                        location_id,
                        delta: "-1".into(),
                        ..Default::default()
                    }],
                }
            ),
            Self::Count => call!(
                WarehouseService.CountStock,
                CountStockRequest {
                    request_id,
                    warehouse_id,
                    force: true,
                    lines: vec![v1::CountLine {
                        sku_id,
                        location_id,
                        counted_quantity: (PLENTY - 1 - turn.index).to_string(),
                        ..Default::default()
                    }],
                }
            ),
            Self::Move | Self::Pick | Self::MovePosition => call!(
                WarehouseService.MoveStock,
                MoveStockRequest {
                    request_id,
                    warehouse_id,
                    lines: vec![v1::MoveLine {
                        sku_id,
                        location_id,
                        to_location_id: location(1),
                        quantity: if self == Self::MovePosition { "" } else { "1" }.into(),
                        with_claims: self == Self::MovePosition,
                        reservation_id: (self == Self::Pick).then_some(prepared),
                        ..Default::default()
                    }],
                }
            ),
            Self::Unlock => call!(
                WarehouseService.UnlockStock,
                UnlockStockRequest { request_id, warehouse_id, lock_id: prepared, all: true }
            ),
            Self::ReceiveTransfer => call!(
                WarehouseService.ReceiveTransfer,
                ReceiveTransferRequest {
                    request_id,
                    warehouse_id: OTHER_WAREHOUSE.into(),
                    transfer_id: prepared,
                    lines: vec![v1::ReceiveTransferLine {
                        sku_id,
                        location_id,
                        quantity: "1".into(),
                        ..Default::default()
                    }],
                }
            ),
            Self::SafetyStock => call!(
                WarehouseService.SetSafetyStock,
                SetSafetyStockRequest {
                    request_id,
                    warehouse_id,
                    sku_id,
                    quantity: (turn.index + 1).to_string(),
                }
            ),
            Self::CancelTransfer => call!(
                WarehouseService.CancelTransfer,
                CancelTransferRequest { request_id, transfer_id: prepared }
            ),
            Self::PutWarehouse => call!(
                WarehouseService.PutWarehouse,
                PutWarehouseRequest {
                    request_id,
                    warehouse_id: sku_id,
                    name: turn.index.to_string()
                }
            ),
            Self::UpdateBatch => call!(
                WarehouseService.UpdateBatch,
                UpdateBatchRequest {
                    request_id,
                    sku_id,
                    batch_no: BATCH.into(),
                    expire_time: Some(prost_types::Timestamp { seconds: 4_000_000_000, nanos: 0 }),
                    reason: "mistyped".into(),
                }
            ),
            Self::RecallBatch => requests::recall(turn, sku_id),
            Self::LiftRecall => call!(
                WarehouseService.LiftRecall,
                LiftRecallRequest { request_id, lock_id: prepared }
            ),
            Self::DeleteProduct => {
                call!(CatalogService.DeleteProduct, DeleteProductRequest { request_id, sku_id })
            }
        }
    }
}
