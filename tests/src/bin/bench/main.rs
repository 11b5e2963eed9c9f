//! The benchmark: each figure beside its baseline from the same run, as a Markdown table.
//!
//! It starts its own PostgreSQL, Redis and replicas on loopback, and reads `/proc`, so it needs
//! Linux. All load comes from this one thread, which shares the cores with what it measures.

#![allow(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "figures are measurements, far inside the exact range of either type"
)]

mod baseline;
mod bench;
mod chart;
mod link;
mod load;
mod report;
mod requests;
mod scenarios;
mod site;
mod usage;

use std::{fs, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{
    bench::Bench,
    report::Report,
    scenarios::{SCENARIOS, Scenario, Set},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Stockade beside baselines from the same run. It fails if a call fails or a ledger does
/// not verify; a missed target is only marked.
#[derive(Parser)]
struct Options {
    /// Which to run; by default, all but the long ones.
    scenarios: Vec<String>,
    /// List the scenarios and stop.
    #[arg(long)]
    list: bool,
    /// How long to measure each figure, after its warm-up.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// Make every data set this many times smaller, to try a scenario quickly.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=100))]
    shrink: u64,
    /// Also print the CPU microseconds that each process spends on a call.
    #[arg(long)]
    cpu: bool,
    /// Write a chart of the headline figures to this file.
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// An extra PostgreSQL setting, such as `shared_preload_libraries=pg_stat_statements`.
    #[arg(long, value_name = "NAME=VALUE")]
    postgres: Vec<String>,
    /// An extra variable for every replica.
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Options {
    fn time(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    fn chosen(&self) -> Result<Vec<&'static Scenario>> {
        if self.scenarios.is_empty() {
            return Ok(SCENARIOS.iter().filter(|scenario| scenario.set != Set::Long).collect());
        }
        let find = |name: &String| {
            (SCENARIOS.iter().find(|scenario| scenario.name == name))
                .with_context(|| format!("there is no scenario {name:?}; --list shows them"))
        };
        self.scenarios.iter().map(find).collect()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if options.list {
        for Scenario { name, about, set, .. } in SCENARIOS {
            let only = if *set == Set::Long { " (long: only when named)" } else { "" };
            println!("{name:18}{about}{only}");
        }
        return Ok(ExitCode::SUCCESS);
    }

    let chosen = options.chosen()?;
    let report = Report::new(chosen.len(), options.cpu);
    let bench = Bench::start(options, report).await;
    for scenario in chosen {
        bench.report.begin(scenario);
        let result = (scenario.run)(&bench).await;
        bench.clear().await;
        bench.report.end(result);
    }
    if let Some(path) = &bench.options.chart {
        fs::write(path, chart::draw(&bench.report.headlines()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(bench.report.finish())
}
