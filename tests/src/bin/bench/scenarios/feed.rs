//! How soon a write shows on another replica, and in a watcher's stream.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::future::{try_join, try_join_all};
use stockade_tests::harness::{self, PATIENCE, Replica};
use tokio::time::{sleep, timeout};

use super::reserve::Skew;
use crate::{
    bench::Bench,
    load::{Latency, Load},
    report::{Figure, Row, Target, grouped},
    requests::{self, any_sku, reserve},
};

const PROBES: usize = 4;

pub async fn lag(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let site = bench.site(bench.spread()).await?;
    let reader = site.add_replica(&[]).await;
    // A p99 needs several hundred probes.
    let time = bench.time() * 2;
    let (lags, end) = (RefCell::new(Latency::new()), Instant::now() + time);
    let probes =
        (0..PROBES).map(|n| probe(&site.replica, &reader, format!("probe-{n}"), end, &lags));
    let load = Load::new(&site.replica, time).without_warm_up().rate(2000.0);
    let writes = site.measure_writes(&load, |turn| reserve(turn, [any_sku(items)]));
    let (writes, _) = try_join(writes, try_join_all(probes)).await?;

    let lags = lags.into_inner();
    let row = Row::new("p99 from a write's answer to its display elsewhere", lags.p99_ms(), "ms")
        .during(&writes)
        .latency(&lags)
        .workload(format!("{} writes/s", grouped(writes.rate())))
        .workload(format!("{} probes of cached items, without min_version", lags.count()));
    bench.report.add(row.against(&Figure::new("the limit", 50.0), Target::AtMost(1.0)));
    site.verify().await
}

/// Changes an item that `reader` has cached, and reads it until the change shows.
async fn probe(
    writer: &Replica,
    reader: &Replica,
    sku: String,
    end: Instant,
    lags: &RefCell<Latency>,
) -> Result<()> {
    let shown = async || {
        let reply = reader.send(harness::display(&sku)).await?;
        anyhow::Ok(reply.stock.map_or(0, |stock| stock.version))
    };
    shown().await?;
    while Instant::now() < end {
        // Without a pause, each probe would start at the same point of the relay's cycle.
        sleep(Duration::from_millis(fastrand::u64(..25))).await;
        let outcome = writer.send(harness::receive(&sku, 1)).await?.outcome;
        let version = outcome.context("no outcome")?.changes[0].version;
        let answered = Instant::now();
        while shown().await? < version {
            ensure!(answered.elapsed() < PATIENCE, "version {version} of {sku} never showed");
            sleep(Duration::from_millis(1)).await;
        }
        lags.borrow_mut().record(answered.elapsed());
    }
    Ok(())
}

pub async fn watch(bench: &Bench) -> Result<()> {
    let unwatched = Skew::Spread.usual(bench).await?;
    let items = bench.spread().items;
    let site = bench.running_site(bench.spread()).await?;
    let mut stream = site.replica.send(requests::watch()).await?;
    stream.message().await?;

    let (start, written) = (Instant::now(), Cell::new(None));
    let load = site.load().without_warm_up();
    let writes = async {
        let measured = site.measure(&load, |turn| reserve(turn, [any_sku(items)])).await?;
        written.set(Some(measured.sent));
        Ok(measured)
    };
    let watcher = async {
        let (mut seen, mut last) = (0, start);
        while written.get().is_none_or(|written| seen < written) {
            let message =
                timeout(PATIENCE, stream.message()).await??.context("the stream ended")?;
            if !message.changes.is_empty() {
                seen += message.changes.len() as u64;
                last = Instant::now();
            }
            ensure!(last.elapsed() < PATIENCE, "the stream stopped after {seen} changes");
        }
        Ok(seen as f64 / (last - start).as_secs_f64())
    };
    let (writes, rate) = try_join(writes, watcher).await?;
    let row = Row::new("Changes written and watched", rate, "/s").during(&writes);
    let row = row.workload(Skew::Spread.workload(bench)).workload("1 watcher");
    bench.report.add(row.against(&unwatched, Target::None));
    site.verify().await
}
