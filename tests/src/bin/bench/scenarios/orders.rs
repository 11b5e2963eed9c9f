//! Whole orders as callers send them: hold three lines, confirm and ship, with random ids.

use anyhow::Result;
use stockade_tests::harness::WAREHOUSE;

use super::reserve::Orders;
use crate::{
    bench::Bench,
    link::Call,
    load::{CALLERS, Turn},
    report::{Row, grouped},
    requests::{call, line, seconds},
};

pub const CALLS_AN_ORDER: u64 = 3;

#[derive(Clone, Copy)]
pub struct Setup {
    pub replicas: usize,
    /// Each commit takes 2 ms longer, as on a cloud disk or with a synchronous standby.
    pub has_slow_commits: bool,
}

impl Setup {
    pub const PLAIN: Self = Self { replicas: 1, has_slow_commits: false };
    pub const SLOW: Self = Self { replicas: 1, has_slow_commits: true };
    pub const THREE_REPLICAS: Self = Self { replicas: 3, has_slow_commits: true };
}

pub async fn whole(bench: &Bench, setup: Setup) -> Result<()> {
    let (orders, postgres) = (Orders::new(bench), bench.stack.postgres());
    let site = bench.running_site(orders.stocked).await?;
    let mut load = site.load().roaming();
    for _ in 1..setup.replicas {
        load = load.and(&site.add_replica(&[]).await);
    }
    postgres.reload("commit_siblings", "0").await;
    postgres.reload("commit_delay", if setup.has_slow_commits { "2000" } else { "0" }).await;
    let measured = site.measure_writes(&load, |turn| step(&orders, turn)).await;
    postgres.reload("commit_delay", "0").await;

    let measured = measured?;
    let skus = grouped(orders.stocked.items as f64);
    let row = Row::new("Whole orders", measured.rate() / CALLS_AN_ORDER as f64, "/s");
    let workload = format!("3 lines, Zipf over {skus} SKUs of 5 positions; {CALLERS} callers");
    bench.report.add(row.during(&measured).workload(workload));
    site.verify().await
}

pub fn step(orders: &Orders, turn: Turn) -> Call {
    let (step, request_id) = (turn.count % CALLS_AN_ORDER, turn.uuid());
    let reservation_id = turn.earlier(step).uuid();
    let biz_no = format!("SO-{}", &reservation_id[..13]);
    match step {
        0 => call!(
            InventoryService.AuthorizeReservation,
            AuthorizeReservationRequest {
                request_id,
                biz_no,
                warehouse_id: WAREHOUSE.into(),
                ttl: Some(seconds(900)),
                lines: (0..3).map(|_| line(orders.popular_sku(), "1")).collect(),
            }
        ),
        1 => call!(
            InventoryService.ConfirmReservation,
            ConfirmReservationRequest { request_id, biz_no, reservation_id }
        ),
        _ => call!(
            InventoryService.CommitReservation,
            CommitReservationRequest { request_id, biz_no, reservation_id, all: true }
        ),
    }
}
