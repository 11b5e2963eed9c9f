//! A page's availability over many warehouses in one call, against a call for each warehouse.

use std::cell::Cell;

use anyhow::Result;
use stockade_api::v1;

use super::network::{Network, warehouse};
use crate::{
    bench::Bench,
    link::Call,
    load::Turn,
    report::{Figure, Row, Target},
    requests::{call, sku},
};

const WAREHOUSES: usize = 45;
/// The SKUs of one page of a shop.
const PAGE: u64 = 48;
const PAGES: u64 = 10;

fn page(number: u64) -> impl Iterator<Item = String> {
    (0..PAGE).map(move |n| sku(number % PAGES * PAGE + n))
}

fn availability(turn: Turn, per_warehouse: bool) -> Call {
    call!(
        InventoryService.DisplayAvailability,
        DisplayAvailabilityRequest { sku_ids: page(turn.index).collect(), per_warehouse }
    )
}

/// A lone caller makes the calls one after another, so each side's time is the sum of its calls'.
pub async fn totals(bench: &Bench) -> Result<()> {
    let network = Network::new(WAREHOUSES, 1.0, PAGE * PAGES);
    let site = network.open(bench).await?;
    let sent = Cell::new(0);
    let batch = |_| {
        let number = sent.replace(sent.get() + 1);
        let item = |sku_id| v1::DisplayItem { sku_id, min_version: None };
        call!(
            InventoryService.BatchDisplayStock,
            BatchDisplayStockRequest {
                warehouse_id: warehouse(number % WAREHOUSES),
                items: page((number / WAREHOUSES) as u64).map(item).collect(),
            }
        )
    };
    site.prepare(PAGES * WAREHOUSES as u64, batch).await?;
    site.prepare(PAGES, |turn| availability(turn, false)).await?;

    let load = site.load().callers(1);
    let [batches, totals] =
        site.in_turns([(&load, &batch), (&load, &|turn| availability(turn, false))]).await?;
    let shares = site.measure(&load, |turn| availability(turn, true)).await?;
    let name = format!("{WAREHOUSES} calls of BatchDisplayStock");
    let batches = Figure::new(name, WAREHOUSES as f64 * 1e6 / batches.rate());
    for (name, measured, target) in [
        ("DisplayAvailability, totals", totals, Target::AtMost(0.05)),
        ("DisplayAvailability, per warehouse", shares, Target::None),
    ] {
        let row = Row::new(name, 1e6 / measured.rate(), "µs").during(&measured);
        let row = row.against(&batches, target).workload(network.workload());
        bench.report.add(row.workload(format!("{PAGE} SKUs a call, all read before; 1 caller")));
    }
    Ok(())
}
