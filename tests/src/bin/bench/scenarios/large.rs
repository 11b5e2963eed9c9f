//! Work that is far larger than one commit, and what it costs everyone else.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use stockade_api::v1;
use stockade_tests::harness::{self, OWNER, PATIENCE, Replica, WAREHOUSE};
use tokio::time::{sleep, sleep_until};

use crate::{
    bench::{Bench, Stocked},
    load::{Latency, Load, Turn},
    report::{Figure, Row, Target, grouped},
    requests::{self, call, line, nth_sku, prepare_reservation, receive, reserve, sku},
    usage::peak_resident_mib,
};

const OTHER_OWNER: &str = "globex";
/// The memory limit in the chart's default values.
const POD_MIB: f64 = 1024.0;
/// Every owner then shares one queue, which is the worst case.
pub const ONE_LANE: [(&str, &str); 1] = [("STOCKADE_WRITE_LANES", "1")];

pub fn within_a_second(name: &str, millis: f64) -> Row {
    Row::new(name, millis, "ms").against(&Figure::new("the limit", 1000.0), Target::AtMost(1.0))
}

fn within_a_pod(replica: &Replica) -> Result<Row> {
    let peak = peak_resident_mib(replica.server().process().pid()).context("the replica ended")?;
    let limit = Figure::new("the chart's limit", POD_MIB);
    Ok(Row::new("Peak memory", peak, "MiB").against(&limit, Target::AtMost(1.0)))
}

pub fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

fn other_owners_receipt() -> v1::ReceiveStockRequest {
    v1::ReceiveStockRequest { owner_id: OTHER_OWNER.into(), ..harness::receive("X", 1) }
}

/// Runs `work` while another owner writes through `replica`, and gives that owner's latency.
pub async fn beside_another_owner<T>(
    replica: &Replica,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Latency)> {
    let mut latency = Latency::new();
    let writing = async {
        loop {
            let start = Instant::now();
            replica.send(other_owners_receipt()).await?;
            latency.record(start.elapsed());
            sleep(Duration::from_millis(10)).await;
        }
    };
    let done = tokio::select! {
        done = work => done?,
        failed = writing => return failed,
    };
    Ok((done, latency))
}

pub async fn until(mut is_done: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_done().await? {
        ensure!(start.elapsed() < PATIENCE * 2, "the work did not end");
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

pub async fn recall(bench: &Bench) -> Result<()> {
    let (holders, site) = (bench.size(100_000), bench.site(Stocked::NOTHING).await?);
    site.replica.send(harness::receive_at(&sku(0), "A", "bad", holders)).await?;
    site.prepare(holders, |turn| reserve(turn, [sku(0)])).await?;
    site.replica.send(harness::receive_at(&sku(0), "B", "good", requests::PLENTY)).await?;
    let replica = site.add_replica(&ONE_LANE).await;

    let recall = async {
        sleep(Duration::from_millis(500)).await;
        let (start, request) = (
            Instant::now(),
            v1::LockStockRequest {
                request_id: harness::request_id(),
                owner_id: OWNER.into(),
                warehouse_id: WAREHOUSE.into(),
                lock_id: "recall".into(),
                reason: "recall".into(),
                sku_id: sku(0),
                batch_no: Some("bad".into()),
                all: true,
                ..Default::default()
            },
        );
        replica.send(request).await?;
        let stopped = millis_since(start);
        until(async || {
            let stock = replica.send(harness::get_stock(&sku(0))).await?.stock;
            Ok(stock.is_some_and(|stock| stock.displaced.is_none()))
        })
        .await?;
        Ok((stopped, start.elapsed()))
    };
    let selling = Load::new(&site.replica, PATIENCE * 2).rate(1000.0);
    let ((stopped, ended), others) = tokio::select! {
        measured = beside_another_owner(&replica, recall) => measured?,
        sold = selling.run(|turn| reserve(turn, [sku(0)])) => return sold.map(drop),
    };
    let workload = format!(
        "{} holders; another replica sells the SKU 1,000 times a second",
        grouped(holders as f64)
    );
    bench.report.add(within_a_second("Until a recall stops sales", stopped).workload(workload));
    bench.report.add(Row::new("Until every holder has moved", ended.as_secs_f64(), "s"));
    bench.report.add(within_a_second("Another owner's longest wait", others.longest_ms()));
    site.verify().await
}

fn time_to(deadline: Instant) -> Option<prost_types::Duration> {
    (deadline - Instant::now()).max(Duration::from_millis(1)).try_into().ok()
}

/// Another owner's cart expires just after a great many of one owner's.
pub async fn backlog(bench: &Bench) -> Result<()> {
    let (items, carts) = (1000, bench.size(215_000));
    let site = bench.site(Stocked { items, positions: 1 }).await?;
    let deadline = Instant::now() + Duration::from_micros(100 * carts) + Duration::from_secs(2);
    let cart = |turn| prepare_reservation(turn, nth_sku(turn, items), time_to(deadline));
    site.prepare(carts, cart).await?;
    site.replica.kill().await;
    let replica = site.add_replica(&ONE_LANE).await;
    ensure!(Instant::now() < deadline, "the reservations were not all made before their deadline");

    let theirs = deadline + Duration::from_millis(500);
    replica.send(other_owners_receipt()).await?;
    let cart = harness::reserve("cart", &[("X", 1)]);
    let (owner_id, ttl) = (OTHER_OWNER.into(), time_to(theirs));
    replica.send(v1::AuthorizeReservationRequest { owner_id, ttl, ..cart }).await?;
    sleep_until(theirs.into()).await;
    let get = v1::GetStockRequest { owner_id: OTHER_OWNER.into(), ..harness::get_stock("X") };
    until(async || Ok(replica.send(get.clone()).await?.stock.is_some_and(|s| s.reserved == "0")))
        .await?;
    let row =
        within_a_second("Until another owner's expired unit is for sale", millis_since(theirs));
    bench.report.add(row.workload(format!("behind {} expiries", grouped(carts as f64))));
    site.replica.restart().await;
    site.verify().await
}

/// A replica starts, and finds that many of the largest reservations are due.
pub async fn large_expiries(bench: &Bench) -> Result<()> {
    let (items, carts) = (1000, bench.size(1024));
    let site = bench.site(Stocked { items, positions: 1 }).await?;
    let deadline = Instant::now() + Duration::from_millis(35 * carts) + Duration::from_secs(2);
    let cart = |turn: Turn| {
        call!(
            InventoryService.AuthorizeReservation,
            AuthorizeReservationRequest {
                request_id: turn.id(),
                warehouse_id: WAREHOUSE.into(),
                ttl: time_to(deadline),
                lines: (0..items).map(|number| line(sku(number), "1")).collect(),
            }
        )
    };
    Load::exactly(&site.replica, carts).callers(8).run(cart).await?;
    site.replica.kill().await;
    ensure!(Instant::now() < deadline, "the reservations were not all made before their deadline");
    sleep_until(deadline.into()).await;

    let (start, replica) = (Instant::now(), site.add_replica(&ONE_LANE).await);
    let expired = until(async || Ok(replica.stock(&sku(0)).await.1 == 0));
    let ((), others) = beside_another_owner(&replica, expired).await?;
    let workload = format!("{} due reservations of 1,000 lines", grouped(carts as f64));
    bench.report.add(within_a_pod(&replica)?.workload(workload));
    bench.report.add(Row::new("Until all have expired", start.elapsed().as_secs_f64(), "s"));
    bench.report.add(within_a_second("Another owner's longest wait", others.longest_ms()));
    site.replica.restart().await;
    site.verify().await
}

/// Many watchers have nothing to read, or have stopped reading.
pub async fn watchers(bench: &Bench) -> Result<()> {
    let site = bench.site(Stocked::ONE_ITEM).await?;
    let open = async |count, sku_ids: Vec<String>| {
        let watch = v1::WatchChangesRequest { sku_ids, ..requests::watch() };
        // Each has a connection to itself, so that one that has stalled holds up no other.
        let endpoint = format!("http://{}", site.replica.address());
        let streams = (0..count).map(|_| harness::Client::new(&endpoint, None).send(watch.clone()));
        try_join_all(streams).await
    };
    let idle = open(bench.size(1000), vec!["never".into()]).await?;
    let mut real = open(1, vec!["X".into()]).await?.remove(0);
    let mut latency = Latency::new();
    let probing = async {
        for _ in 0..100 {
            site.replica.send(harness::receive("X", 1)).await?;
            let start = Instant::now();
            while real.message().await?.context("the stream ended")?.changes.is_empty() {}
            latency.record(start.elapsed());
        }
        Ok(())
    };
    site.load().rate(1000.0).beside(probing, |turn| reserve(turn, [sku(0)])).await?;
    let row = within_a_second("p99 from a write's answer to a watcher", latency.p99_ms());
    let workload = format!("{} idle watchers; 1,000 writes/s", grouped(idle.len() as f64));
    bench.report.add(row.latency(&latency).workload(workload));
    drop((idle, real));

    let stalled = open(bench.size(200), Vec::new()).await?;
    let positions = || (0..1000).map(|number| (sku(1), format!("{number:0128}")));
    Load::exactly(&site.replica, 90).callers(1).run(|turn| receive(turn, positions())).await?;
    site.drain().await?;
    sleep(bench.time()).await;
    let workload = format!("{} stalled watchers; 90 receipts of 1,000 positions", stalled.len());
    bench.report.add(within_a_pod(&site.replica)?.workload(workload));
    drop(stalled);
    site.verify().await
}
