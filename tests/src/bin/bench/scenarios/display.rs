//! Display reads from each tier. A sample of the replies shows which tier really answered.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use prost::Message;
use stockade_api::v1::DisplayStockResponse;
use stockade_tests::harness::Replica;

use crate::{
    baseline,
    bench::{Bench, Stocked},
    load::{CALLERS, Load, Measured},
    report::{Figure, Row, Target, grouped},
    requests::{any_sku, batch_display, call, display, health_check, nth_sku, put_product, sku},
    site::Site,
};

const LOCAL_HITS: &str = "local hits";

/// The items that readers keep coming back to.
pub fn popular(bench: &Bench) -> Stocked {
    Stocked { items: bench.size(10_000), positions: 1 }
}

/// Has a replica read the first `items` items.
pub async fn warm(replica: &Replica, items: u64) -> Result<()> {
    let hundred = |first| batch_display((first..items.min(first + 100)).map(sku));
    let load = Load::exactly(replica, items.div_ceil(100)).callers(4);
    load.run(|turn| hundred(turn.index * 100)).await.map(drop)
}

/// The share of sampled `DisplayStock` replies that came from each tier, in words.
pub fn sources(measured: &Measured) -> Result<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for sample in &measured.samples {
        let reply = DisplayStockResponse::decode(sample.as_slice())?;
        let freshness = reply.freshness.filter(|_| reply.found).context("an item was not found")?;
        let stale = if freshness.stale { " and stale" } else { "" };
        let tier = format!("{:?}{stale}", freshness.source()).to_lowercase();
        *counts.entry(tier).or_default() += 1;
    }
    let share = |(tier, count): (String, usize)| {
        format!("{:.0}% {tier}", 100.0 * count as f64 / measured.samples.len() as f64)
    };
    Ok(counts.into_iter().map(share).collect::<Vec<_>>().join(", "))
}

pub fn row(name: &str, items: u64, measured: &Measured) -> Result<Row> {
    let plural = if items == 1 { "" } else { "s" };
    let workload = format!("{} SKU{plural}; {CALLERS} callers", grouped(items as f64));
    Ok(Row::rate(name, measured).workload(workload).workload(sources(measured)?))
}

/// The usual rate of local hits, with which other reads are compared.
pub async fn usual(bench: &Bench) -> Result<Figure> {
    let measure = async {
        let site = bench.site(popular(bench)).await?;
        let items = popular(bench).items;
        warm(&site.replica, items).await?;
        let hits = site.measure(&site.load(), |_| display(any_sku(items))).await?;
        Ok(Figure::new(LOCAL_HITS, hits.rate()))
    };
    bench.recent(LOCAL_HITS, measure).await
}

pub async fn local(bench: &Bench) -> Result<()> {
    let site = bench.site(popular(bench)).await?;
    let (items, load) = (popular(bench).items, site.load());
    warm(&site.replica, items).await?;
    let (check, show) = (|_| health_check(), |_| display(any_sku(items)));
    let [checks, hits] = site.in_turns([(&load, &check), (&load.clone().sampled(), &show)]).await?;
    let empty = Figure::new("Health/Check", checks.rate());
    bench.remember(LOCAL_HITS, Figure::new(LOCAL_HITS, hits.rate()));
    let row = row("DisplayStock, local hit", items, &hits)?;
    bench.report.add(row.against(&empty, Target::AtLeast(0.85)));
    Ok(())
}

/// Another replica has read every item, which leaves it in Redis.
pub async fn redis(bench: &Bench) -> Result<()> {
    let local = usual(bench).await?;
    let site = bench.site(bench.spread()).await?;
    let other = site.add_replica(&[]).await;
    warm(&other, bench.spread().items).await?;
    other.terminate().await;
    let row = each_once(bench, &site, "DisplayStock, Redis hit").await?;
    bench.report.add(row.against(&local, Target::AtLeast(0.5)));
    Ok(())
}

pub async fn database(bench: &Bench) -> Result<()> {
    let local = usual(bench).await?;
    let site = bench.site(bench.spread()).await?;
    let row = each_once(bench, &site, "DisplayStock, database load").await?;
    bench.report.add(row.against(&local, Target::AtLeast(0.3)));
    Ok(())
}

/// A second read of an item would be a local hit.
async fn each_once(bench: &Bench, site: &Site<'_>, name: &str) -> Result<Row> {
    let items = bench.spread().items;
    let load = site.load().at_most(items).sampled();
    let measured = site.measure(&load, |turn| display(nth_sku(turn, items))).await?;
    Ok(row(name, items, &measured)?.workload("each read once"))
}

pub async fn batch(bench: &Bench) -> Result<()> {
    let gets = baseline::redis_gets(bench).await?;
    let items = popular(bench).items;
    let site = bench.site(popular(bench)).await?;
    warm(&site.replica, items).await?;
    for (size, callers, target) in
        [(100, 32, Target::AtLeast(5.0)), (1, CALLERS, Target::None), (1000, 8, Target::None)]
    {
        let load = site.load().callers(callers);
        let next = |_| batch_display((0..size).map(|_| any_sku(items)));
        let measured = site.measure(&load, next).await?;
        let name = format!("BatchDisplayStock of {}", grouped(f64::from(size)));
        let row = Row::new(name, measured.rate() * f64::from(size), "items/s").during(&measured);
        let workload =
            format!("{} SKUs, all read before; {callers} callers", grouped(items as f64));
        bench.report.add(row.against(&gets, target).workload(workload));
    }
    Ok(())
}

pub async fn product(bench: &Bench) -> Result<()> {
    let local = usual(bench).await?;
    let items = popular(bench).items;
    let site = bench.site(Stocked::NOTHING).await?;
    let show = |sku_id| call!(CatalogService.DisplayProduct, DisplayProductRequest { sku_id });
    site.prepare(items, |turn| put_product(turn, sku(turn.index))).await?;
    site.prepare(items, |turn| show(sku(turn.index))).await?;
    let measured = site.measure(&site.load(), |_| show(any_sku(items))).await?;
    let workload = format!("{} SKUs, all read before; {CALLERS} callers", grouped(items as f64));
    let row = Row::rate("DisplayProduct", &measured).workload(workload);
    bench.report.add(row.against(&local, Target::None));
    Ok(())
}
