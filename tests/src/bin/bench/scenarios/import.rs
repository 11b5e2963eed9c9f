//! `stockade import` against `COPY`, and `stockade export`.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;
use stockade_tests::harness::{OWNER, WAREHOUSE, temp_folder};
use tokio::{process::Command, time::timeout};

use crate::{
    baseline,
    bench::{Bench, Stocked},
    report::{Figure, Row, Target, grouped},
    requests::{location, sku},
    usage::peak_resident_mib,
};

const POSITIONS: u64 = 5;

pub async fn run(bench: &Bench) -> Result<()> {
    let (folder, rows) = (temp_folder(), bench.size(1_000_000));
    let (file, exported) = (folder.path().join("stock.csv"), folder.path().join("export.csv"));
    let scope = ["--owner", OWNER, "--warehouse", WAREHOUSE];
    let import = async |rows| {
        write_rows(&file, rows)?;
        let site = bench.site(Stocked::NOTHING).await?;
        bench.report.step("importing");
        let mut command = site.replica.command();
        let ran = time(command.arg("import").arg(&file).args(scope).stdout(Stdio::null())).await?;
        anyhow::Ok((site, ran))
    };

    let (_, (_, small_mib)) = import(rows / 10).await?;
    let (site, (seconds, mib)) = import(rows).await?;
    let drain = site.drain().await?;
    let replica_mib = site.resident_mib().context("no replica")?;

    bench.report.step("exporting");
    let mut command = site.replica.command();
    let export = command.arg("export").args(scope).stdout(File::create(&exported)?);
    let (export_seconds, _) = time(export).await?;
    let lines = fs::read_to_string(&exported)?.lines().count() as u64;
    ensure!(lines > rows, "{rows} rows went in, but only {lines} lines came out");
    site.verify().await?;

    let copy = baseline::copy(bench, &file).await?;
    let workload = format!("{} rows, {POSITIONS} a SKU", grouped(rows as f64));
    let after = format!("then the replica held {replica_mib:.0} MiB, and drained in {drain:.1?}");
    let row = Row::new("Import", seconds, "s").workload(&workload).workload(after);
    bench.report.add(row.against(&copy, Target::AtMost(10.0)));
    let tenth = Figure::new("a tenth of the rows", small_mib);
    bench
        .report
        .add(Row::new("The import's peak memory", mib, "MiB").against(&tenth, Target::None));
    bench.report.add(Row::new("Export", export_seconds, "s").workload(workload));
    Ok(())
}

fn write_rows(path: &Path, rows: u64) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "sku_id,location_id,quantity")?;
    for row in 0..rows {
        let (sku, location) = (sku(row / POSITIONS), location(fastrand::u64(..2000) * 5 + row % 5));
        writeln!(file, "{sku},{location},{}", fastrand::u32(1..1000))?;
    }
    Ok(file.flush()?)
}

/// Runs a command, and gives its seconds and its peak memory in MiB.
async fn time(command: &mut Command) -> Result<(f64, f64)> {
    let start = Instant::now();
    let child = command.stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let pid = Pid::from_raw(child.id().context("it has no id")?.try_into()?);
    let (mut ended, mut peak) = (std::pin::pin!(child.wait_with_output()), 0.0);
    loop {
        if let Ok(output) = timeout(Duration::from_millis(50), &mut ended).await {
            let output = output?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            return Ok((start.elapsed().as_secs_f64(), peak));
        }
        peak = peak_resident_mib(pid).unwrap_or(peak);
    }
}
