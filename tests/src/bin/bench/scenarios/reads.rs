//! The reads from the primary, and the operators' calls. They have no targets.

use std::time::Instant;

use anyhow::Result;
use stockade_api::v1;
use stockade_tests::harness::{OWNER, WAREHOUSE};

use super::zones;
use crate::{
    baseline,
    bench::Bench,
    link::Call,
    load::Load,
    report::{Row, Target, grouped},
    requests::{self, any_sku, call, prepared_id, sku},
    site::Site,
};

pub const READERS: usize = 32;

type Calls<'a> = [(&'a str, &'a dyn Fn() -> Call)];

pub async fn primary(bench: &Bench) -> Result<()> {
    let select = baseline::select(bench).await?;
    let (items, each) = (bench.spread().items, bench.size(10_000));
    let site = bench.site(bench.spread()).await?;
    site.prepare(each, |turn| requests::prepare_reservation(turn, sku(turn.index), None)).await?;
    for make in [requests::lock, requests::dispatch, requests::put_product] {
        site.prepare(each, |turn| make(turn, sku(turn.index))).await?;
    }

    let id = || prepared_id(fastrand::u64(..each));
    let warehouse = || WAREHOUSE.to_owned();
    let calls: &Calls = &[
        ("GetStock", &|| requests::get_stock(any_sku(items))),
        ("ListStock, a page of 100", &|| {
            call!(InventoryService.ListStock, ListStockRequest { warehouse_id: Some(warehouse()) })
        }),
        ("ListStock by a location that holds nothing", &|| {
            call!(
                InventoryService.ListStock,
                ListStockRequest {
                    warehouse_id: Some(warehouse()),
                    location_prefix: Some("Z".into()),
                }
            )
        }),
        ("GetReservation", &|| {
            call!(InventoryService.GetReservation, GetReservationRequest { reservation_id: id() })
        }),
        ("ListReservations by biz_no", &|| {
            call!(InventoryService.ListReservations, ListReservationsRequest { biz_no: Some(id()) })
        }),
        ("ListReservations by SKU", &|| {
            call!(
                InventoryService.ListReservations,
                ListReservationsRequest {
                    warehouse_id: Some(warehouse()),
                    sku_id: Some(any_sku(each)),
                }
            )
        }),
        ("ListChanges by item", &|| requests::list_changes(any_sku(each), None)),
        ("ListChanges by biz_no", &|| {
            call!(InventoryService.ListChanges, ListChangesRequest { biz_no: id() })
        }),
        ("ListLocks by SKU", &|| {
            call!(
                WarehouseService.ListLocks,
                ListLocksRequest { warehouse_id: warehouse(), sku_id: Some(any_sku(each)) }
            )
        }),
        ("GetTransfer", &|| {
            call!(WarehouseService.GetTransfer, GetTransferRequest { transfer_id: id() })
        }),
        ("GetProduct", &|| {
            call!(CatalogService.GetProduct, GetProductRequest { sku_id: any_sku(each) })
        }),
    ];
    let workload = format!(
        "{} items; {} reservations, locks, transfers and products; {READERS} callers",
        grouped(items as f64),
        grouped(each as f64),
    );
    for row in briefly(bench, &site, READERS, calls).await? {
        bench.report.add(row.against(&select, Target::None).workload(&workload));
    }
    Ok(())
}

pub async fn floor(bench: &Bench) -> Result<()> {
    let each = bench.size(10_000);
    let site = bench.site(bench.spread()).await?;
    site.replica.send(zones::layout(10, v1::ZoneUse::Pick)).await?;
    site.prepare(each, |turn| requests::prepare_reservation(turn, sku(turn.index), None)).await?;
    site.prepare(each, |turn| requests::receive_batch(turn, sku(turn.index % 100))).await?;
    site.replica
        .send(v1::PutWarehouseRequest {
            warehouse_id: requests::OTHER_WAREHOUSE.into(),
            ..zones::layout(0, v1::ZoneUse::Pick)
        })
        .await?;
    site.prepare(each, |turn| requests::dispatch(turn, sku(turn.index))).await?;

    let warehouse_id = || WAREHOUSE.to_owned();
    let wave = || (0..200).map(|_| prepared_id(fastrand::u64(..each))).collect();
    let calls: &Calls = &[
        ("GetWarehouse, of 10 zones", &|| {
            call!(
                WarehouseService.GetWarehouse,
                GetWarehouseRequest { warehouse_id: warehouse_id() }
            )
        }),
        ("DisplayWarehouse", &|| {
            call!(
                WarehouseService.DisplayWarehouse,
                DisplayWarehouseRequest { warehouse_id: warehouse_id() }
            )
        }),
        ("ListWarehouses", &|| call!(WarehouseService.ListWarehouses, ListWarehousesRequest {})),
        ("ListTransfers, a page of 100", &|| {
            call!(WarehouseService.ListTransfers, ListTransfersRequest { open_only: true })
        }),
        ("TraceBatch, a page of 100", &|| {
            call!(
                WarehouseService.TraceBatch,
                TraceBatchRequest { sku_id: any_sku(100), batch_no: requests::BATCH.into() }
            )
        }),
        ("ListPicks of 200 orders", &|| {
            call!(
                InventoryService.ListPicks,
                ListPicksRequest { warehouse_id: warehouse_id(), reservation_ids: wave() }
            )
        }),
    ];
    let workload = format!(
        "{} reservations, receipts of batches and transfers; {READERS} callers",
        grouped(each as f64)
    );
    for row in briefly(bench, &site, READERS, calls).await? {
        bench.report.add(row.workload(&workload));
    }
    Ok(())
}

pub async fn admin(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let site = bench.site(bench.spread()).await?;
    let reason = || "benchmark".to_owned();
    let one_item = || {
        Some(v1::ItemFilter {
            owner_id: Some(OWNER.into()),
            warehouse_id: Some(WAREHOUSE.into()),
            sku_id: Some(any_sku(items)),
            ..Default::default()
        })
    };
    let calls: &Calls = &[
        ("ExplainStock", &|| {
            call!(
                AdminService.ExplainStock,
                ExplainStockRequest { warehouse_id: WAREHOUSE.into(), sku_id: any_sku(items) }
            )
        }),
        ("ListSyncEvents", &|| call!(AdminService.ListSyncEvents, ListSyncEventsRequest {})),
        ("RetrySyncEvents", &|| {
            call!(AdminService.RetrySyncEvents, RetrySyncEventsRequest { reason: reason() })
        }),
        ("RepairCache of one item", &|| {
            let (reason, filter) = (reason(), one_item());
            let request = v1::RepairCacheRequest { reason, filter, ..Default::default() };
            Call::new("/inventory.v1.AdminService/RepairCache", &request)
        }),
        ("WarmCache of one item", &|| {
            let (reason, filter) = (reason(), one_item());
            let request = v1::WarmCacheRequest { reason, filter, ..Default::default() };
            Call::new("/inventory.v1.AdminService/WarmCache", &request)
        }),
        ("ListRepairs", &|| call!(AdminService.ListRepairs, ListRepairsRequest {})),
        ("SetCacheControls", &|| {
            let request = v1::SetCacheControlsRequest { reason: reason(), ..Default::default() };
            Call::new("/inventory.v1.AdminService/SetCacheControls", &request)
        }),
    ];
    let workload = format!("{} items; 1 caller", grouped(items as f64));
    for row in briefly(bench, &site, 1, calls).await? {
        bench.report.add(row.workload(&workload));
    }

    let start = Instant::now();
    site.replica.discrepancies().await?;
    let rate = items as f64 / start.elapsed().as_secs_f64();
    bench.report.add(Row::new("VerifyLedger", rate, "items/s").workload(workload));
    Ok(())
}

/// Measures each call for a quarter of the usual time.
pub async fn briefly(
    bench: &Bench,
    site: &Site<'_>,
    callers: usize,
    calls: &Calls<'_>,
) -> Result<Vec<Row>> {
    let load = Load::new(&site.replica, bench.time() / 4).callers(callers);
    let mut rows = Vec::new();
    for (name, call) in calls {
        let measured =
            site.measure(&load, |_| call()).await.map_err(|e| e.context(name.to_string()));
        rows.push(Row::rate(*name, &measured?));
    }
    Ok(rows)
}
