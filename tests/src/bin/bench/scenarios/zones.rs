//! What zones cost an order, and how long a warehouse's items take to follow new ones.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use stockade_api::v1::{PutWarehouseRequest, Zone, ZoneUse};
use stockade_tests::harness::{self, OWNER, WAREHOUSE, request_id};
use tokio::time::sleep;

use super::{
    orders::{CALLS_AN_ORDER, step},
    reserve::Orders,
};
use crate::{
    bench::Bench,
    load::{Latency, Measured},
    report::{Figure, Row, Target, grouped},
    requests::{any_sku, location},
    site::Site,
};

pub const ZONES: u16 = 1000;

/// A zone for each of the first `count` locations, and every other location in the last.
pub fn layout(count: u16, zone_use: ZoneUse) -> PutWarehouseRequest {
    let zones = (1..=count).map(|number| Zone {
        zone_id: format!("zone-{number}"),
        location_prefixes: vec![if number < count {
            location(u64::from(number) - 1)
        } else {
            String::new()
        }],
        r#use: zone_use.into(),
        sequence: number.into(),
    });
    let (owner_id, warehouse_id) = (OWNER.into(), WAREHOUSE.into());
    PutWarehouseRequest {
        request_id: request_id(),
        owner_id,
        warehouse_id,
        zones: zones.collect(),
        ..Default::default()
    }
}

/// Returns once the items have followed.
async fn put(site: &Site<'_>, layout: PutWarehouseRequest) -> Result<()> {
    let mut connection = site.connect().await?;
    site.replica.send(layout).await?;
    while sqlx::query("SELECT FROM stockade.rezonings")
        .fetch_optional(&mut connection)
        .await?
        .is_some()
    {
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

pub async fn orders(bench: &Bench) -> Result<()> {
    let orders = Orders::new(bench);
    let site = bench.running_site(orders.stocked).await?;
    let mut turns = [Vec::new(), Vec::new()];
    for side in [0, 1, 1, 0, 0, 1, 1, 0] {
        put(&site, layout([0, ZONES][side], ZoneUse::Pick)).await?;
        let load = site.load().lasting(bench.time() / 2);
        turns[side].push(site.measure_writes(&load, |turn| step(&orders, turn)).await?);
    }
    let [none, zoned] =
        turns.map(|turns| turns.into_iter().reduce(Measured::and).expect("each had turns"));
    let rate = |measured: &Measured| measured.rate() / CALLS_AN_ORDER as f64;
    let row = Row::new("Whole orders with 1,000 zones", rate(&zoned), "/s").during(&zoned);
    bench.report.add(row.against(&Figure::new("no zones", rate(&none)), Target::AtLeast(0.9)));
    site.verify().await
}

pub async fn rezone(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let site = bench.site(bench.spread()).await?;
    let (start, mut latency) = (Instant::now(), Latency::new());
    let ordering = async {
        loop {
            let sent = Instant::now();
            site.replica.send(harness::reserve(&request_id(), &[(&any_sku(items), 1)])).await?;
            latency.record(sent.elapsed());
            sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        done = put(&site, layout(ZONES, ZoneUse::Reserve)) => done?,
        failed = ordering => return failed,
    }
    site.drain().await?;
    let row = Row::new("Until Redis has every item", start.elapsed().as_secs_f64(), "s");
    let row = row.workload(format!("{} items, all affected", grouped(items as f64)));
    bench.report.add(row.against(&Figure::new("the limit", 10.0), Target::AtMost(1.0)));
    bench
        .report
        .add(Row::new("The longest order meanwhile", latency.longest_ms(), "ms").latency(&latency));

    let lagging = sqlx::query(
        "SELECT FROM stockade.positions WHERE zone_use <> 'reserve' AND sku_id LIKE 'sku-%'",
    );
    ensure!(
        lagging.fetch_optional(&mut site.connect().await?).await?.is_none(),
        "an item was missed"
    );
    site.verify().await
}
