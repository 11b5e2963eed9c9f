//! Whether speed holds as requests, items, history and the database grow.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use stockade_tests::harness::WAREHOUSE;

use super::{
    display::warm,
    reads::briefly,
    reserve::{Orders, Skew},
};
use crate::{
    bench::{Bench, Stocked},
    link::Call,
    load::{Load, Turn},
    report::{Figure, Row, Target, grouped},
    requests::{
        any_sku, call, commit, display, get_stock, list_changes, location, receive, reserve, sku,
    },
    usage::peak_resident_mib,
};

/// Reports the rows of a large input against the same rows of a small one.
fn compare(bench: &Bench, small: (&str, Vec<Row>), large: (&str, Vec<Row>)) {
    for (base, row) in small.1.into_iter().zip(large.1) {
        let base = Figure::new(small.0, base.figure.value);
        bench.report.add(row.against(&base, Target::None).workload(large.0));
    }
}

pub async fn lines(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let measure = async |lines: u64, callers| {
        let site = bench.site(bench.spread()).await?;
        let skus = || {
            let first = fastrand::u64(..items);
            (0..lines).map(move |n| sku((first + n) % items))
        };
        let reserve_then_commit = |turn: Turn| match turn.count % 2 {
            0 => reserve(turn, skus()),
            _ => commit(turn, turn.earlier(1).id()),
        };
        let calls: [(&str, &dyn Fn(Turn) -> Call); 2] = [
            ("ReceiveStock", &|turn| receive(turn, skus().map(|sku| (sku, location(0))))),
            ("AuthorizeReservation and CommitReservation in turn", &reserve_then_commit),
        ];
        let (load, mut rows) =
            (Load::new(&site.replica, bench.time() / 2).callers(callers), vec![]);
        for (name, call) in calls {
            let measured = site.measure_writes(&load, call).await?;
            rows.push(Row::new(name, measured.rate() * lines as f64, "lines/s").during(&measured));
        }
        site.verify().await.map(|()| rows)
    };
    let small = ("1 line, 256 callers", measure(1, 256).await?);
    compare(bench, small, ("1,000 lines; 4 callers", measure(1000, 4).await?));
    Ok(())
}

pub async fn positions(bench: &Bench) -> Result<()> {
    let measure = async |positions| {
        let site = bench.site(Stocked { items: 1, positions }).await?;
        let with_positions = || {
            call!(
                InventoryService.DisplayStock,
                DisplayStockRequest {
                    warehouse_id: WAREHOUSE.into(),
                    sku_id: sku(0),
                    include_positions: true,
                }
            )
        };
        let reads: [(&str, &dyn Fn() -> Call); 3] = [
            ("DisplayStock", &|| display(sku(0))),
            ("DisplayStock with positions", &with_positions),
            ("GetStock", &|| get_stock(sku(0))),
        ];
        // More readers of so large an item would outwait the replica's connections, and be shed.
        let mut rows = briefly(bench, &site, 4, &reads).await?;
        let writes: [(&str, &dyn Fn(Turn) -> Call); 2] = [
            ("AuthorizeReservation", &|turn| reserve(turn, [sku(0)])),
            ("ReceiveStock", &|turn| receive(turn, [(sku(0), location(turn.index % positions))])),
        ];
        // Many more receipts would pass the largest quantity.
        let load = Load::new(&site.replica, bench.time() / 3).callers(32).at_most(50_000);
        for (name, call) in writes {
            rows.push(Row::rate(name, &site.measure_writes(&load, call).await?));
        }
        site.verify().await.map(|()| rows)
    };
    let small = ("1 position", measure(1).await?);
    let large = ("1 item of 10,000 positions; 4 readers or 32 writers", measure(10_000).await?);
    compare(bench, small, large);
    Ok(())
}

pub async fn history(bench: &Bench) -> Result<()> {
    let usual = Skew::Hot.usual(bench).await?;
    let site = bench.site(Stocked::ONE_ITEM).await?;
    let (open, hold) = (bench.size(100_000), |turn| reserve(turn, [sku(0)]));
    let grow_and_read = async |by| {
        site.prepare(by, hold).await?;
        let recently = Some(SystemTime::now().into());
        site.prepare(100, hold).await?;
        let of_item = || {
            call!(
                InventoryService.ListReservations,
                ListReservationsRequest {
                    warehouse_id: Some(WAREHOUSE.into()),
                    sku_id: Some(sku(0)),
                }
            )
        };
        let reads: [(&str, &dyn Fn() -> Call); 4] = [
            ("GetStock", &|| get_stock(sku(0))),
            ("ListChanges, the first 100", &|| list_changes(sku(0), None)),
            ("ListChanges, the last 100 by time", &|| list_changes(sku(0), recently)),
            ("ListReservations, the first 100", &of_item),
        ];
        briefly(bench, &site, 8, &reads).await
    };
    let (short, long) = (grow_and_read(1).await?, grow_and_read(open).await?);
    let workload = format!("1 item with {} changes and open reservations", grouped(open as f64));
    compare(bench, ("with 100", short), (&format!("{workload}; 8 callers"), long));

    let row = Row::rate("AuthorizeReservation", &site.measure_writes(&site.load(), hold).await?);
    bench.report.add(row.against(&usual, Target::AtLeast(0.7)).workload(workload));
    site.verify().await
}

fn million(bench: &Bench) -> Stocked {
    Stocked { items: bench.size(1_000_000), positions: 1 }
}

pub async fn memory(bench: &Bench) -> Result<()> {
    let items = million(bench).items;
    let site = bench.site(million(bench)).await?;
    bench.report.step("reading");
    warm(&site.replica, items).await?;
    let peak = peak_resident_mib(site.replica.server().process().pid()).context("no replica")?;
    let row = Row::new("Peak resident memory", peak, "MiB")
        .workload(format!("{} items read", grouped(items as f64)));
    bench.report.add(row.against(&Figure::new("the limit", 256.0), Target::AtMost(1.0)));
    Ok(())
}

pub async fn ten_times(bench: &Bench) -> Result<()> {
    let usual = Skew::Spread.usual(bench).await?;
    let items = million(bench).items;
    let site = bench.running_site(million(bench)).await?;
    let measure = async |changes: u64| {
        let one_line = |turn| reserve(turn, [any_sku(items)]);
        let row = Row::rate("Reservations", &site.measure_writes(&site.load(), one_line).await?);
        let workload =
            format!("{} items, {} changes", grouped(items as f64), grouped(changes as f64));
        bench.report.add(row.against(&usual, Target::AtLeast(0.7)).workload(workload));
        anyhow::Ok(())
    };
    measure(items).await?;

    bench.report.step("writing the history");
    let receipts = Load::exactly(&site.replica, 9 * items / 1000).callers(4);
    let thousand = |first: u64| (first..first + 1000).map(|n| (sku(n % items), location(0)));
    receipts.run(|turn| receive(turn, thousand(turn.index * 1000))).await?;
    site.drain().await?;
    measure(10 * items).await?;
    site.verify().await
}

pub async fn soak(bench: &Bench) -> Result<()> {
    let orders = Orders::new(bench);
    let site = bench.site(orders.stocked).await?;
    // With the defaults, nothing would be old enough to prune.
    for name in ["STOCKADE_ANSWER_RETENTION", "STOCKADE_FEED_RETENTION"] {
        site.replica.set_env(name, "2m");
    }
    site.replica.restart().await;

    let minute = Duration::from_millis(bench.size(60_000));
    let (load, mut first) = (Load::new(&site.replica, minute).without_warm_up(), None);
    for number in 1..=10 {
        let measured = site.measure_writes(&load, |turn| orders.next(turn)).await?;
        let row = orders.row(&format!("Order flow, part {number} of 10"), &measured);
        let first = first.get_or_insert_with(|| Figure::new("part 1", row.figure.value));
        bench.report.add(row.against(first, Target::None));
    }
    site.verify().await
}
