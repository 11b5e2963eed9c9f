//! The search for the fewest warehouses, alone: in this process, with the service's bound on work.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use stockade_core::{
    Quantity,
    sourcing::{
        FULL_SEARCH,
        search::{Budget, Demand, Site, fewest},
    },
};

use super::network::Network;
use crate::{
    bench::Bench,
    load::Latency,
    report::{Figure, Row, Target, grouped},
};

const WAREHOUSES: usize = 45;
const LINES: usize = 20;

pub async fn alone(bench: &Bench) -> Result<()> {
    let (orders, one) = (bench.size(2000), Quantity::from(1));
    for share in [0.05, 0.1, 0.15, 0.25, 0.5, 0.75] {
        let (network, mut rng) = (Network::new(WAREHOUSES, share, 10_000), Rng::with_seed(2));
        let (mut latency, mut exact) = (Latency::new(), 0_u32);
        for _ in 0..orders {
            let order = network.order(&mut rng, LINES);
            // Distances differ, so the search must also find the nearest of the smallest sets.
            let site = |_| Site { distance: rng.u64(..3_000_000), ..Site::default() };
            let sites: Vec<_> = (0..WAREHOUSES).map(site).collect();
            let demand = |&sku: &u64| {
                let stocked = (0..WAREHOUSES).filter(|&at| network.has(at, sku));
                Demand::new(one, stocked.map(|at| (at, one)))
            };
            let demands: Vec<_> = order.iter().map(demand).collect();

            let (budget, start) = (Budget::new(FULL_SEARCH), Instant::now());
            let chosen = fewest(&sites, &demands, usize::MAX, &|_| true, &budget);
            latency.record(start.elapsed());
            exact += u32::from(!budget.is_spent());
            let chosen = chosen.context("the search found no warehouses")?;
            let is_filled = order.iter().all(|&sku| chosen.iter().any(|&at| network.has(at, sku)));
            ensure!(is_filled, "the search left a line unfilled");
        }
        let workload =
            format!("{} orders of {LINES} lines; {}", grouped(orders as f64), network.workload());
        let row = Row::new("Exact searches", f64::from(exact), "orders");
        let all = Figure::new("all", orders as f64);
        bench.report.add(row.against(&all, Target::AtLeast(0.99)).workload(workload));
        let row = Row::new("p99", latency.p99_ms(), "ms").latency(&latency);
        bench.report.add(row.against(&Figure::new("the limit", 5.0), Target::AtMost(1.0)));
    }
    Ok(())
}
