//! `AuthorizeReservation`, against plain SQL.

use anyhow::Result;
use stockade_tests::harness::{self, WAREHOUSE};
use tonic::Code;

use crate::{
    baseline::{self, Design},
    bench::{Bench, Stocked},
    link::Call,
    load::{CALLERS, Measured, Turn},
    report::{Figure, Row, Target, grouped},
    requests::{any_sku, call, commit, line, release, reserve, sku},
};

#[derive(Clone, Copy)]
pub enum Skew {
    Hot,
    Spread,
}

impl Skew {
    fn name(self) -> &'static str {
        match self {
            Self::Hot => "one hot SKU",
            Self::Spread => "spread SKUs",
        }
    }

    fn stocked(self, bench: &Bench) -> Stocked {
        match self {
            Self::Hot => Stocked::ONE_ITEM,
            Self::Spread => bench.spread(),
        }
    }

    pub fn workload(self, bench: &Bench) -> String {
        match self {
            Self::Hot => format!("1 SKU; {CALLERS} callers"),
            Self::Spread => {
                format!("{} SKUs, uniform; {CALLERS} callers", grouped(bench.spread().items as f64))
            }
        }
    }

    /// The usual rate of one-line reservations, with which other figures are compared.
    pub async fn usual(self, bench: &Bench) -> Result<Figure> {
        let measure = async { Ok(self.figure(&self.measure(bench, one_line).await?)) };
        bench.recent(self.name(), measure).await
    }

    /// The same with random ids and a `biz_no`, for the writes that are measured with those.
    pub async fn usual_with_uuids(self, bench: &Bench) -> Result<Figure> {
        let name = format!("reservations of {}, with UUIDs", self.name());
        let measure =
            async { Ok(Figure::new(&name, self.measure(bench, one_line_with_uuid).await?.rate())) };
        bench.recent(&name, measure).await
    }

    fn figure(self, measured: &Measured) -> Figure {
        Figure::new(format!("reservations of {}", self.name()), measured.rate())
    }

    async fn measure(self, bench: &Bench, call: fn(Turn, String) -> Call) -> Result<Measured> {
        let stocked = self.stocked(bench);
        let site = bench.running_site(stocked).await?;
        let next = |turn| call(turn, any_sku(stocked.items));
        let measured = site.measure_writes(&site.load(), next).await?;
        site.verify().await?;
        Ok(measured)
    }

    async fn against_tuned(self, bench: &Bench, times: f64) -> Result<Measured> {
        let tuned = baseline::best_sql(bench, Design::Tuned, self.stocked(bench).items).await?;
        let measured = self.measure(bench, one_line).await?;
        bench.remember(self.name(), self.figure(&measured));
        let row = Row::rate(format!("Reservations of {}", self.name()), &measured);
        bench
            .report
            .add(row.against(&tuned, Target::AtLeast(times)).workload(self.workload(bench)));
        Ok(measured)
    }
}

fn one_line(turn: Turn, sku: String) -> Call {
    reserve(turn, [sku])
}

fn one_line_with_uuid(turn: Turn, sku: String) -> Call {
    call!(
        InventoryService.AuthorizeReservation,
        AuthorizeReservationRequest {
            request_id: turn.uuid(),
            biz_no: format!("SO-{:010}", turn.index),
            warehouse_id: WAREHOUSE.into(),
            lines: vec![line(sku, "1")],
        }
    )
}

pub async fn hot(bench: &Bench) -> Result<()> {
    let latency = Skew::Hot.against_tuned(bench, 10.0).await?.latency;
    let median = Figure::new("p50", latency.p50_ms());
    bench.report.add(Row::new("p99", latency.p99_ms(), "ms").against(&median, Target::AtMost(3.0)));
    Ok(())
}

pub async fn spread(bench: &Bench) -> Result<()> {
    Skew::Spread.against_tuned(bench, 2.0).await.map(drop)
}

/// Random ids land all over each index, where a prefix and a counter keep to a few pages.
pub async fn with_uuids(bench: &Bench, skew: Skew) -> Result<()> {
    let tuned = baseline::best_sql(bench, Design::Tuned, skew.stocked(bench).items).await?;
    let row = Row::rate("Reservations with UUIDs", &skew.measure(bench, one_line_with_uuid).await?);
    let row = row.against(&tuned, Target::None).workload(skew.workload(bench));
    bench.report.add(row.workload("random request ids, and a biz_no"));
    Ok(())
}

pub async fn against_textbook(bench: &Bench) -> Result<()> {
    for skew in [Skew::Hot, Skew::Spread] {
        let textbook =
            baseline::best_sql(bench, Design::Textbook, skew.stocked(bench).items).await?;
        let rate = skew.usual(bench).await?.value;
        let row = Row::new(format!("Reservations of {}", skew.name()), rate, "/s");
        bench.report.add(row.against(&textbook, Target::None).workload(skew.workload(bench)));
    }
    Ok(())
}

pub async fn two_replicas(bench: &Bench) -> Result<()> {
    let one = Skew::Hot.usual(bench).await?;
    let site = bench.site(Stocked::ONE_ITEM).await?;
    let load = site.load().and(&site.add_replica(&[]).await);
    let measured = site.measure_writes(&load, |turn| reserve(turn, [sku(0)])).await?;
    let row = Row::rate("Reservations through two replicas", &measured);
    bench.report.add(row.against(&one, Target::AtLeast(0.6)).workload(Skew::Hot.workload(bench)));

    let fewest = measured.by_caller.iter().copied().min().unwrap_or(0);
    let mean = Figure::new("the mean", measured.latency.count() as f64 / CALLERS as f64);
    let row = Row::new("The least served caller", fewest as f64, "grants");
    bench.report.add(row.against(&mean, Target::AtLeast(0.5)));
    site.verify().await
}

/// Nearly every item is being written for the first time, so the replica has to read it first.
pub async fn spread_cold(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let tuned = baseline::best_sql(bench, Design::Tuned, items).await?;
    let site = bench.site(bench.spread()).await?;
    let measured =
        site.measure_writes(&site.load(), |turn| reserve(turn, [any_sku(items)])).await?;
    let row = Row::rate("Reservations on a new replica", &measured).against(&tuned, Target::None);
    bench.report.add(row.workload(Skew::Spread.workload(bench)));
    site.verify().await
}

pub async fn two_replicas_spread(bench: &Bench) -> Result<()> {
    let (one, items) = (Skew::Spread.usual(bench).await?, bench.spread().items);
    let site = bench.running_site(bench.spread()).await?;
    let load = site.load().and(&site.add_replica(&[]).await);
    let measured = site.measure_writes(&load, |turn| reserve(turn, [any_sku(items)])).await?;
    let row = Row::rate("Reservations through two replicas", &measured).against(&one, Target::None);
    bench.report.add(row.workload(Skew::Spread.workload(bench)));
    site.verify().await
}

pub async fn lone(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let textbook = baseline::sql(bench, Design::Textbook, items, 1).await?;
    let site = bench.site(bench.spread()).await?;
    let load = site.load().callers(1);
    let measure = async |name, target| {
        let measured = site.measure_writes(&load, |turn| reserve(turn, [any_sku(items)])).await?;
        let workload = format!("{} SKUs, uniform; 1 caller", grouped(items as f64));
        bench.report.add(Row::rate(name, &measured).against(&textbook, target).workload(workload));
        anyhow::Ok(())
    };
    measure("Reservations of a lone caller, on a new replica", Target::None).await?;
    site.break_in(bench.spread()).await?;
    measure("Reservations of a lone caller", Target::AtLeast(1.0)).await?;
    site.verify().await
}

pub async fn sold_out(bench: &Bench) -> Result<()> {
    let grants = Skew::Hot.usual(bench).await?;
    let site = bench.site(Stocked::NOTHING).await?;
    site.replica.send(harness::receive(&sku(0), 1)).await?;
    site.replica.send(harness::reserve("the-last-one", &[(&sku(0), 1)])).await?;
    let load = site.load().expecting(Code::FailedPrecondition);
    let measured = site.measure_writes(&load, |turn| reserve(turn, [sku(0)])).await?;
    let row = Row::rate("Refusals", &measured).against(&grants, Target::AtLeast(1.0));
    bench.report.add(row.workload(Skew::Hot.workload(bench)));
    site.verify().await
}

pub async fn order_flow(bench: &Bench) -> Result<()> {
    let orders = Orders::new(bench);
    let tuned = baseline::best_sql(bench, Design::Tuned, orders.stocked.items).await?;
    let site = bench.running_site(orders.stocked).await?;
    let measured = site.measure_writes(&site.load(), |turn| orders.next(turn)).await?;
    bench.report.add(orders.row("Order flow", &measured).against(&tuned, Target::AtLeast(1.5)));
    site.verify().await
}

/// Each caller reserves three lines, then commits them, or one time in five releases them.
pub struct Orders {
    pub stocked: Stocked,
    /// The running sum of each SKU's Zipf weight.
    weights: Vec<f64>,
}

impl Orders {
    const LINES: usize = 3;

    pub fn new(bench: &Bench) -> Self {
        let stocked = Stocked { positions: 5, ..bench.spread() };
        let weights = (1..=stocked.items).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self { stocked, weights: weights.collect() }
    }

    pub fn next(&self, turn: Turn) -> Call {
        if turn.count.is_multiple_of(2) {
            reserve(turn, (0..Self::LINES).map(|_| self.popular_sku()))
        } else if fastrand::u8(..5) == 0 {
            release(turn, turn.earlier(1).id())
        } else {
            commit(turn, turn.earlier(1).id())
        }
    }

    pub fn popular_sku(&self) -> String {
        let drawn = fastrand::f64() * self.weights[self.weights.len() - 1];
        sku(self.weights.partition_point(|&sum| sum < drawn) as u64)
    }

    /// A line counts once, although it takes two calls.
    pub fn row(&self, name: &str, measured: &Measured) -> Row {
        let skus = grouped(self.stocked.items as f64);
        Row::new(name, measured.rate() / 2.0 * Self::LINES as f64, "lines/s")
            .during(measured)
            .workload(format!("3 lines, Zipf over {skus} SKUs of 5 positions; {CALLERS} callers"))
            .workload("80% committed, 20% released")
    }
}
