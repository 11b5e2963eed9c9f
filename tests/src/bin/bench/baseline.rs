//! What Stockade is compared with: plain SQL through pgbench, `COPY`, and Redis's own benchmark.
//! They use the same servers as the replicas, over the same loopback TCP.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result};
use stockade_tests::harness::{repository, run, tool};
use tokio::process::Command;

use crate::{bench::Bench, report::Figure};

/// A way to reserve in plain SQL; each is a file in `sql/`.
#[derive(Clone, Copy)]
pub enum Design {
    Textbook,
    Tuned,
}

impl Design {
    fn name(self) -> &'static str {
        match self {
            Self::Textbook => "textbook",
            Self::Tuned => "tuned",
        }
    }
}

/// Reservations granted a second on `skus` SKUs, at the best number of clients.
pub async fn best_sql(bench: &Bench, design: Design, skus: u64) -> Result<Figure> {
    let best = async {
        let mut tried = Vec::new();
        for clients in [2, 8, 32] {
            tried.push(sql(bench, design, skus, clients).await?);
        }
        tried.into_iter().max_by(|a, b| a.value.total_cmp(&b.value)).context("no run")
    };
    bench.recent(&format!("{} SQL on {skus} SKUs", design.name()), best).await
}

pub async fn sql(bench: &Bench, design: Design, skus: u64, clients: u32) -> Result<Figure> {
    let (tries, per_second) = pgbench(bench, design.name(), skus, clients).await?;
    let grants = bench.stack.postgres().number("SELECT count(*) FROM plain.journal").await;
    drop_schema(bench).await;
    let name = format!("{} SQL, concurrency {clients}", design.name());
    Ok(Figure::new(name, per_second * grants as f64 / tries))
}

/// Rows read a second by primary key.
pub async fn select(bench: &Bench) -> Result<Figure> {
    let measure = async {
        let (_, per_second) = pgbench(bench, "select", bench.spread().items, 8).await?;
        drop_schema(bench).await;
        Ok(Figure::new("SELECT of one row", per_second))
    };
    bench.recent("plain SELECT", measure).await
}

/// Runs a script on fresh tables, and gives its transactions in all and a second.
async fn pgbench(bench: &Bench, script: &str, skus: u64, clients: u32) -> Result<(f64, f64)> {
    bench.clear().await;
    let postgres = bench.stack.postgres();
    let stocked = format!("--set=skus={}", bench.spread().items);
    run(psql(bench).arg(stocked).arg("--file").arg(sql_file("schema"))).await.success();

    let mut pgbench = Command::new(postgres.program("pgbench"));
    pgbench.args(["--no-vacuum", "--protocol=prepared", "--file"]).arg(sql_file(script));
    pgbench.args([format!("--define=skus={skus}"), format!("--client={clients}")]);
    pgbench.args([format!("--time={}", bench.options.seconds.min(60)), postgres.url()]);
    let report = run(&mut pgbench).await.success();
    Ok((number_after(&report, "actually processed: ")?, number_after(&report, "tps = ")?))
}

/// Unpipelined `GET`s a second, of values about as large as a cached item.
pub async fn redis_gets(bench: &Bench) -> Result<Figure> {
    let measure = async {
        let port = bench.stack.redis().address().port().to_string();
        bench.stack.redis().query::<()>(&["SET", "item", &"x".repeat(200)]).await;
        let calls = (bench.options.seconds.min(60) * 80_000).to_string();
        let mut command = Command::new(tool("redis-benchmark"));
        command.args(["-h", "127.0.0.1", "-p", &port, "-n", &calls, "--csv", "GET", "item"]);
        let report = run(&mut command).await.success();
        Ok(Figure::new("Redis GET", number_after(&report, "\"GET item\",\"")?))
    };
    bench.recent("Redis GET", measure).await
}

/// Seconds to `COPY` a file of `sku_id,location_id,quantity` into one table with a primary key.
pub async fn copy(bench: &Bench, file: &Path) -> Result<Figure> {
    let create = "CREATE SCHEMA plain;
        CREATE TABLE plain.opening (sku_id text, location_id text, quantity numeric(18, 4),
                                    PRIMARY KEY (sku_id, location_id))";
    bench.stack.postgres().execute(create).await;
    let mut copy = psql(bench);
    copy.args(["--command", "COPY plain.opening FROM STDIN (FORMAT csv, HEADER)"]);
    let start = Instant::now();
    run(copy.stdin(std::fs::File::open(file)?)).await.success();
    let seconds = start.elapsed().as_secs_f64();
    drop_schema(bench).await;
    Ok(Figure::new("COPY", seconds))
}

fn psql(bench: &Bench) -> Command {
    let postgres = bench.stack.postgres();
    let mut psql = Command::new(postgres.program("psql"));
    psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname", &postgres.url()]);
    psql
}

/// Left in place, the tables would be vacuumed during another measurement.
async fn drop_schema(bench: &Bench) {
    bench.stack.postgres().execute("DROP SCHEMA plain CASCADE").await;
}

fn sql_file(name: &str) -> PathBuf {
    repository().join(format!("tests/src/bin/bench/sql/{name}.sql"))
}

fn number_after(report: &str, label: &str) -> Result<f64> {
    let number = report.split_once(label).and_then(|(_, rest)| {
        rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()
    });
    number.with_context(|| format!("no number after {label:?} in {report:?}"))
}
