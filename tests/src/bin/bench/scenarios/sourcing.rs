//! Orders whose warehouses the service chooses: how fast, in how many shipments, and at what cost
//! to other orders.

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use stockade_api::v1;
use stockade_tests::harness::OWNER;

use super::network::{self, Network, hold};
use crate::{
    bench::Bench,
    link::Call,
    load::{CALLERS, Measured, Turn},
    report::{Figure, Row, Target, grouped},
    requests::random_id,
    site::Site,
};

const LINES: usize = 3;
/// Searches are hardest when each warehouse has a small part of a long order.
const HARD_LINES: usize = 60;
const HARD_CALLERS: usize = 4;

/// Holds of three lines in one warehouse, which has them all.
fn plain_holds(network: &Network) -> impl Fn(Turn) -> Call {
    let stock: Vec<_> = (0..network.warehouses).map(|at| network.skus_of(at)).collect();
    move |turn| {
        let at = fastrand::usize(..stock.len());
        let skus = [(); LINES].map(|()| stock[at][fastrand::usize(..stock[at].len())]);
        hold(turn, Some(at), &skus)
    }
}

/// Both sides of `rate` and `beside_hard_searches` are measured in this order, against drift.
const TURNS: [usize; 4] = [0, 1, 1, 0];

fn joined(turns: [Vec<Measured>; 2]) -> [Measured; 2] {
    turns.map(|turns| turns.into_iter().reduce(Measured::and).expect("each had turns"))
}

/// `least` is the target, as a share of the rate of holds in one warehouse.
pub async fn rate(bench: &Bench, (warehouses, share, least): (usize, f64, f64)) -> Result<()> {
    let network = Network::new(warehouses, share, bench.size(10_000));
    let site = network.open(bench).await?;
    let sourced = |turn| hold(turn, None, &network.order(&mut Rng::new(), LINES));
    let calls: [&dyn Fn(Turn) -> Call; 2] = [&plain_holds(&network), &sourced];
    let (load, mut turns) = (site.load().lasting(bench.time() / 2), [Vec::new(), Vec::new()]);
    // A replica in service has sourced each SKU before, and the two sides then start alike.
    let skus: Vec<_> = (0..network.skus()).collect();
    let first_orders: Vec<_> = skus.chunks(LINES).collect();
    site.prepare(first_orders.len() as u64, |turn| {
        hold(turn, None, first_orders[turn.index as usize])
    })
    .await?;
    for side in TURNS {
        turns[side].push(site.measure_writes(&load, calls[side]).await?);
    }
    let [plain, sourced] = joined(turns);
    let plain = Figure::new("holds in one warehouse", plain.rate());
    let row = Row::rate("Sourced orders", &sourced).against(&plain, Target::AtLeast(least));
    bench
        .report
        .add(row.workload(network.workload()).workload(format!("3 lines; {CALLERS} callers")));
    site.verify().await
}

pub async fn beside_hard_searches(bench: &Bench) -> Result<()> {
    let network = Network::new(45, 0.15, bench.size(10_000));
    let site = network.open(bench).await?;
    let (plain, time) = (plain_holds(&network), bench.time() / 2);
    let steady = site.load().lasting(time).rate(bench.size(500) as f64);
    let searching = site.load().lasting(time).callers(HARD_CALLERS);
    let hard = |turn| hold(turn, None, &network.order(&mut Rng::new(), HARD_LINES));
    let (mut turns, mut searches) = ([Vec::new(), Vec::new()], Vec::new());
    for side in TURNS {
        let others =
            async { if side == 1 { searching.run(hard).await.map(Some) } else { Ok(None) } };
        let (measured, meanwhile) = steady.beside(others, &plain).await?;
        turns[side].push(measured);
        searches.extend(meanwhile);
    }
    let [alone, beside] = joined(turns);
    let searches = searches.into_iter().reduce(Measured::and).expect("there were searches");
    let row = Row::new("Plain orders' p99 beside hard searches", beside.latency.p99_ms(), "ms");
    let row = row.against(&Figure::new("alone", alone.latency.p99_ms()), Target::None);
    let workload = format!("{} orders/s of 3 lines", bench.size(500));
    bench.report.add(row.during(&beside).workload(workload));
    let row = Row::rate("Hard searches meanwhile", &searches).workload(network.workload());
    bench.report.add(row.workload(format!("{HARD_LINES} lines; {HARD_CALLERS} callers")));
    site.verify().await
}

/// The same orders through the service, and through the two ways in which other systems choose.
pub async fn shipments(bench: &Bench) -> Result<()> {
    for (warehouses, share) in [(10, 0.75), (10, 0.5), (45, 0.25)] {
        let (network, mut rng) = (Network::new(warehouses, share, 1000), Rng::with_seed(2));
        let orders: Vec<_> = (0..bench.size(3000))
            .map(|_| {
                let lines = rng.usize(1..=10);
                network.order(&mut rng, lines)
            })
            .collect();
        let site = network.open(bench).await?;
        let chosen = stream::iter(&orders).map(|order| shipments_of(&site, order)).buffered(32);
        let chosen: Vec<_> = chosen.try_collect().await?;

        let mean = |counts: &[usize]| counts.iter().sum::<usize>() as f64 / counts.len() as f64;
        let listed: Vec<_> = (0..warehouses).collect();
        let in_order = |order: &Vec<u64>| fill_in_order(&network, &listed, order);
        let by_rank = |order: &Vec<u64>| fill_in_order(&network, &ranked(&network, order), order);
        let baselines = [
            ("fixed order", orders.iter().map(in_order).collect::<Vec<_>>()),
            ("ranked", orders.iter().map(by_rank).collect()),
        ];
        for (name, theirs) in baselines {
            let is_no_worse = chosen.iter().zip(&theirs).all(|(ours, theirs)| ours <= theirs);
            ensure!(is_no_worse, "an order has more shipments than with {name} filling");
            let row = Row::new("Mean shipments", mean(&chosen), "an order");
            let row = row.against(&Figure::new(name, mean(&theirs)), Target::None);
            let workload = format!("{} orders of 1 to 10 lines", grouped(orders.len() as f64));
            bench.report.add(row.workload(network.workload()).workload(workload));
        }
        site.verify().await?;
    }
    Ok(())
}

async fn shipments_of(site: &Site<'_>, order: &[u64]) -> Result<usize> {
    let request = v1::AuthorizeReservationRequest {
        request_id: random_id(),
        owner_id: OWNER.into(),
        biz_no: random_id(),
        sourcing: Some(network::sourcing()),
        lines: network::lines(order),
        ..Default::default()
    };
    let reservation = site.replica.send(request).await?.reservation;
    Ok(reservation.context("no reservation")?.warehouse_ids.len())
}

/// How many warehouses ship, when each in turn takes all the remaining lines that it has.
fn fill_in_order(network: &Network, warehouses: &[usize], order: &[u64]) -> usize {
    let mut left = order.to_vec();
    let ships = |&&at: &&usize| left.extract_if(.., |sku| network.has(at, *sku)).count() > 0;
    warehouses.iter().filter(ships).count()
}

/// The warehouses that have the most of the order's lines come first.
fn ranked(network: &Network, order: &[u64]) -> Vec<usize> {
    let mut warehouses: Vec<_> = (0..network.warehouses).collect();
    warehouses
        .sort_by_key(|&at| Reverse(order.iter().filter(|&&sku| network.has(at, sku)).count()));
    warehouses
}
