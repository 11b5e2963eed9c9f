//! The calls about future supply and handing stock over. Each write is measured against one-line
//! reservations with the same random ids, on the same spread of SKUs.

use anyhow::Result;
use stockade_api::v1::{self, ShortagePolicy};
use stockade_tests::harness::WAREHOUSE;

use super::{
    reads::{READERS, briefly},
    reserve::Skew,
    writes::PREPARED_PER_SECOND,
};
use crate::{
    bench::Bench,
    link::Call,
    load::Turn,
    report::{Row, Target, grouped},
    requests::{OTHER_WAREHOUSE, biz_no, call, line, location, nth_sku, prepared_uuid, sku},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    PutInbound,
    CloseInbound,
    ReceiveInbound,
    BackorderLimit,
    Backorder,
    Draw,
    MoveOrder,
    ReverseCommit,
}

pub async fn measure(bench: &Bench, write: Write) -> Result<()> {
    let reservations = Skew::Spread.usual_with_uuids(bench).await?;
    let items = bench.spread().items;
    let site = bench.running_site(bench.spread()).await?;
    let calls = items.min(PREPARED_PER_SECOND * bench.options.seconds);
    let mut load = site.load();
    for prepare in write.preparation() {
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
            Self::PutInbound | Self::BackorderLimit => &[],
            Self::CloseInbound | Self::ReceiveInbound | Self::Backorder => &[put_inbound],
            Self::Draw => &[reserve],
            Self::MoveOrder => &[reserve, |turn, sku| receive(turn, sku, None)],
            Self::ReverseCommit => &[reserve, commit],
        }
    }

    fn call(self, turn: Turn, sku_id: String) -> Call {
        let (request_id, biz_no, prepared) = (turn.uuid(), biz_no(turn), prepared_uuid(turn.index));
        match self {
            Self::PutInbound => put_inbound(turn, sku_id),
            Self::ReceiveInbound => receive(turn, sku_id, Some(prepared)),
            Self::Backorder => backorder(turn, sku_id),
            Self::CloseInbound => call!(
                WarehouseService.CloseInbound,
                CloseInboundRequest {
                    request_id,
                    biz_no,
                    warehouse_id: OTHER_WAREHOUSE.into(),
                    inbound_id: prepared
                }
            ),
            Self::BackorderLimit => call!(
                WarehouseService.SetBackorderLimit,
                SetBackorderLimitRequest {
                    request_id,
                    biz_no,
                    warehouse_id: WAREHOUSE.into(),
                    sku_id,
                    quantity: (turn.index + 1).to_string(),
                }
            ),
            Self::Draw => call!(
                InventoryService.AuthorizeReservation,
                AuthorizeReservationRequest {
                    request_id,
                    biz_no,
                    warehouse_id: WAREHOUSE.into(),
                    from_reservation_id: Some(prepared),
                    lines: vec![line(sku_id, "1")],
                }
            ),
            Self::MoveOrder => call!(
                InventoryService.AmendReservation,
                AmendReservationRequest {
                    request_id,
                    biz_no,
                    reservation_id: prepared,
                    sourcing: Some(v1::Sourcing {
                        warehouse_ids: vec![OTHER_WAREHOUSE.into()],
                        ..Default::default()
                    }),
                }
            ),
            Self::ReverseCommit => call!(
                InventoryService.ReverseCommit,
                ReverseCommitRequest {
                    request_id,
                    biz_no,
                    reservation_id: prepared,
                    lines: vec![v1::ReverseLine {
                        line_id: "1".into(),
                        quantity: "1".into(),
                        location_id: location(0),
                        batch_no: None,
                    }],
                }
            ),
        }
    }
}

/// Reserves 2 under [`prepared_uuid`].
fn reserve(turn: Turn, sku_id: String) -> Call {
    call!(
        InventoryService.AuthorizeReservation,
        AuthorizeReservationRequest {
            request_id: turn.uuid(),
            biz_no: biz_no(turn),
            warehouse_id: WAREHOUSE.into(),
            reservation_id: Some(prepared_uuid(turn.index)),
            lines: vec![line(sku_id, "2")],
        }
    )
}

fn commit(turn: Turn, _: String) -> Call {
    let reservation_id = prepared_uuid(turn.index);
    call!(
        InventoryService.CommitReservation,
        CommitReservationRequest { request_id: turn.uuid(), reservation_id, all: true }
    )
}

/// Expects 10 under [`prepared_uuid`] in [`OTHER_WAREHOUSE`], which has nothing on its shelves.
fn put_inbound(turn: Turn, sku_id: String) -> Call {
    call!(
        WarehouseService.PutInbound,
        PutInboundRequest {
            request_id: turn.uuid(),
            biz_no: biz_no(turn),
            warehouse_id: OTHER_WAREHOUSE.into(),
            inbound_id: prepared_uuid(turn.index),
            expect_time: Some(prost_types::Timestamp { seconds: 4_000_000_000, nanos: 0 }),
            lines: vec![v1::ExpectedLine { sku_id, quantity: "10".into() }],
        }
    )
}

/// Receives 10 in [`OTHER_WAREHOUSE`].
fn receive(turn: Turn, sku_id: String, inbound_id: Option<String>) -> Call {
    let (location_id, quantity) = (location(0), "10".into());
    call!(
        WarehouseService.ReceiveStock,
        ReceiveStockRequest {
            request_id: turn.uuid(),
            biz_no: biz_no(turn),
            warehouse_id: OTHER_WAREHOUSE.into(),
            inbound_id,
            lines: vec![v1::ReceiveLine { sku_id, location_id, quantity, ..Default::default() }],
        }
    )
}

/// Waits for 1 in [`OTHER_WAREHOUSE`] under [`prepared_uuid`].
pub fn backorder(turn: Turn, sku_id: String) -> Call {
    call!(
        InventoryService.AuthorizeReservation,
        AuthorizeReservationRequest {
            request_id: turn.uuid(),
            biz_no: biz_no(turn),
            warehouse_id: OTHER_WAREHOUSE.into(),
            reservation_id: Some(prepared_uuid(turn.index)),
            policy: ShortagePolicy::Backorder.into(),
            lines: vec![line(sku_id, "1")],
        }
    )
}

pub async fn reads(bench: &Bench) -> Result<()> {
    let each = bench.size(10_000);
    let site = bench.site(bench.spread()).await?;
    for make in [put_inbound, backorder] {
        site.prepare(each, |turn| make(turn, sku(turn.index))).await?;
    }
    let id = || prepared_uuid(fastrand::u64(..each));
    let calls: &[(&str, &dyn Fn() -> Call)] = &[
        ("GetInbound", &|| {
            call!(
                WarehouseService.GetInbound,
                GetInboundRequest { warehouse_id: OTHER_WAREHOUSE.into(), inbound_id: id() }
            )
        }),
        ("ListInbounds, a page of 100", &|| {
            call!(WarehouseService.ListInbounds, ListInboundsRequest { open_only: true })
        }),
        ("GetReservation, with its expect_time", &|| {
            call!(InventoryService.GetReservation, GetReservationRequest { reservation_id: id() })
        }),
        ("ListReservations that wait, a page of 100", &|| {
            call!(InventoryService.ListReservations, ListReservationsRequest { waiting_only: true })
        }),
        ("ListChanges by reservation", &|| {
            call!(InventoryService.ListChanges, ListChangesRequest { reservation_id: id() })
        }),
    ];
    let workload = format!("{} inbounds and backorders; {READERS} callers", grouped(each as f64));
    for row in briefly(bench, &site, READERS, calls).await? {
        bench.report.add(row.workload(&workload));
    }
    Ok(())
}
