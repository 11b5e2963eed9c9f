//! The longest queue for one item, and the longest order.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use stockade_api::v1;
use stockade_tests::harness::{self, Call, OWNER, WAREHOUSE};

use super::{
    large::{ONE_LANE, beside_another_owner, millis_since, until, within_a_second},
    supply::backorder,
};
use crate::{
    bench::{Bench, Stocked},
    load::Latency,
    report::{Row, grouped},
    requests::{OTHER_WAREHOUSE, line, location, random_id, seconds, sku},
    site::Site,
};

/// How many of the longest orders are timed.
const ORDERS: usize = 5;

pub async fn fill(bench: &Bench) -> Result<()> {
    let (waiting, site) = (bench.size(100_000), bench.site(Stocked::NOTHING).await?);
    let warehouse_id = || OTHER_WAREHOUSE.to_owned();
    let limit = v1::SetBackorderLimitRequest {
        request_id: random_id(),
        owner_id: OWNER.into(),
        warehouse_id: warehouse_id(),
        sku_id: sku(0),
        quantity: waiting.to_string(),
        ..Default::default()
    };
    site.replica.send(limit).await?;
    site.prepare(waiting, |turn| backorder(turn, sku(0))).await?;
    let replica = site.add_replica(&ONE_LANE).await;

    let receipt = v1::ReceiveStockRequest {
        request_id: random_id(),
        biz_no: random_id(),
        warehouse_id: warehouse_id(),
        ..harness::receive(&sku(0), waiting)
    };
    let get = v1::GetStockRequest { warehouse_id: warehouse_id(), ..harness::get_stock(&sku(0)) };
    let filling = async {
        let start = Instant::now();
        replica.send(receipt).await?;
        let replied = millis_since(start);
        until(async || {
            let stock = replica.send(get.clone()).await?.stock.context("no stock")?;
            ensure!(stock.available == "0", "{} went on sale", stock.available);
            Ok(stock.waiting == "0")
        })
        .await?;
        Ok((replied, start.elapsed()))
    };
    let ((replied, filled), others) = beside_another_owner(&replica, filling).await?;
    let workload = format!("{} waiting lines of one item", grouped(waiting as f64));
    bench.report.add(Row::new("Until the receipt is answered", replied, "ms").workload(workload));
    bench.report.add(Row::new("Until every line is filled", filled.as_secs_f64(), "s"));
    bench.report.add(within_a_second("Another owner's longest wait", others.longest_ms()));
    site.verify().await
}

/// The times of each step, in the order in which the steps first came.
struct Steps<'a> {
    site: &'a Site<'a>,
    times: Vec<(&'static str, Latency)>,
}

impl Steps<'_> {
    async fn time(&mut self, name: &'static str, request: impl Call) -> Result<()> {
        let start = Instant::now();
        self.site.replica.send(request).await.context(name)?;
        let known = self.times.iter().position(|(step, _)| *step == name);
        let at = known.unwrap_or_else(|| {
            self.times.push((name, Latency::new()));
            self.times.len() - 1
        });
        self.times[at].1.record(start.elapsed());
        Ok(())
    }
}

/// `step!(id, Type { field: value })` is a write about this reservation.
macro_rules! step {
    ($id:expr, $type:ident { $($field:ident: $value:expr),* $(,)? }) => {
        v1::$type {
            request_id: random_id(),
            owner_id: OWNER.into(),
            biz_no: format!("SO-{}", &$id[..13]),
            reservation_id: $id.clone().into(),
            $($field: $value,)*
            ..Default::default()
        }
    };
}

pub async fn steps(bench: &Bench) -> Result<()> {
    let items = bench.size(5000);
    let site = bench.running_site(Stocked { items, positions: 1 }).await?;
    let lines = |quantity| (0..items).map(|number| line(sku(number), quantity)).collect();
    let returned = |number: u64| v1::ReverseLine {
        line_id: number.to_string(),
        quantity: "1".into(),
        location_id: location(0),
        batch_no: None,
    };
    let mut steps = Steps { site: &site, times: Vec::new() };
    for _ in 0..ORDERS {
        let id = random_id();
        let hold = step!(
            id,
            AuthorizeReservationRequest {
                warehouse_id: WAREHOUSE.into(),
                ttl: Some(seconds(900)),
                lines: lines("1")
            }
        );
        steps.time("Hold", hold).await?;
        steps.time("Amend", step!(id, AmendReservationRequest { lines: lines("2") })).await?;
        steps.time("Confirm", step!(id, ConfirmReservationRequest {})).await?;
        steps.time("Ship", step!(id, CommitReservationRequest { all: true })).await?;
        let reverse =
            step!(id, ReverseCommitRequest { lines: (1..=items).map(returned).collect() });
        steps.time("Return", reverse).await?;

        let id = random_id();
        let sourced = step!(
            id,
            AuthorizeReservationRequest {
                sourcing: Some(v1::Sourcing::default()),
                lines: lines("1")
            }
        );
        steps.time("Hold, sourced", sourced).await?;
        steps.time("Release", step!(id, ReleaseReservationRequest { all: true })).await?;
    }
    let workload = format!("{} lines; the median of {ORDERS} orders", grouped(items as f64));
    for (name, latency) in steps.times {
        bench
            .report
            .add(Row::new(name, latency.p50_ms(), "ms").latency(&latency).workload(&workload));
    }
    site.drain().await?;
    site.verify().await
}
