//! The Markdown table, printed a row at a time, and the progress display beside it.

use std::{
    cell::{Cell, RefCell},
    process::ExitCode,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    load::{Latency, Measured},
    scenarios::{Scenario, Set},
    usage::Cpu,
};

/// A named number.
#[derive(Clone)]
pub struct Figure {
    pub name: String,
    pub value: f64,
}

impl Figure {
    pub fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value }
    }
}

/// What the ratio of a figure to its baseline should be.
#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Clone)]
#[must_use]
pub struct Row {
    pub figure: Figure,
    pub unit: &'static str,
    pub baseline: Option<Figure>,
    target: Target,
    workload: Vec<String>,
    latency: Option<Latency>,
    resident_mib: Option<f64>,
    drain: Option<Duration>,
    cpu: Option<Cpu>,
}

impl Row {
    pub fn new(name: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self {
            figure: Figure::new(name, value),
            unit,
            baseline: None,
            target: Target::None,
            workload: Vec::new(),
            latency: None,
            resident_mib: None,
            drain: None,
            cpu: None,
        }
    }

    /// Calls a second.
    pub fn rate(name: impl Into<String>, measured: &Measured) -> Self {
        Self::new(name, measured.rate(), "/s").during(measured)
    }

    /// Takes the latency, memory and costs of a load.
    pub fn during(self, measured: &Measured) -> Self {
        let Measured { resident_mib, drain, cpu, .. } = *measured;
        Self { resident_mib, drain, cpu, ..self.latency(&measured.latency) }
    }

    pub fn latency(self, latency: &Latency) -> Self {
        Self { latency: Some(latency.clone()), ..self }
    }

    pub fn against(self, baseline: &Figure, target: Target) -> Self {
        Self { baseline: Some(baseline.clone()), target, ..self }
    }

    pub fn workload(mut self, words: impl Into<String>) -> Self {
        self.workload.push(words.into());
        self
    }

    pub fn ratio(&self) -> Option<f64> {
        self.baseline.as_ref().map(|baseline| self.figure.value / baseline.value)
    }

    /// The target in words, and whether it was met.
    fn verdict(&self) -> Option<(String, bool)> {
        match (self.target, self.ratio()?) {
            (Target::None, _) => None,
            (Target::AtLeast(least), ratio) => Some((format!("≥ {least}×"), ratio >= least)),
            (Target::AtMost(most), ratio) => Some((format!("≤ {most}×"), ratio <= most)),
        }
    }

    fn cells(&self) -> Vec<String> {
        let amount = |value| match self.unit {
            "/s" => format!("{}/s", grouped(value)),
            unit => format!("{} {unit}", grouped(value)),
        };
        let cells = [
            Some(self.figure.name.clone()),
            Some(amount(self.figure.value)),
            self.baseline.as_ref().map(|base| format!("{} ({})", amount(base.value), base.name)),
            // A small ratio needs a third decimal to be read against its target.
            self.ratio().map(|ratio| format!("{ratio:.*}×", if ratio < 0.1 { 3 } else { 2 })),
            (self.verdict()).map(|(target, met)| {
                format!("{target} {}", if met { "met" } else { "**missed**" })
            }),
            self.latency.as_ref().map(|latency| grouped(latency.p50_ms())),
            self.latency.as_ref().map(|latency| grouped(latency.p99_ms())),
            self.resident_mib.map(|mib| format!("{mib:.0}")),
            self.drain.map(|drain| drain.as_millis().to_string()),
            Some(self.workload.join("; ")),
        ];
        cells.map(Option::unwrap_or_default).into()
    }
}

/// With thousands separated, and decimals only where they matter.
pub fn grouped(value: f64) -> String {
    if value < 10.0 && value.fract() != 0.0 {
        format!("{value:.2}")
    } else {
        indicatif::HumanCount(value.round() as u64).to_string()
    }
}

pub struct Report {
    bar: ProgressBar,
    with_cpu: bool,
    start: Instant,
    scenario: Cell<&'static str>,
    /// The next row is a headline.
    leading: Cell<bool>,
    headlines: RefCell<Vec<Row>>,
    verdicts: RefCell<Vec<bool>>,
    failures: RefCell<Vec<String>>,
}

impl Report {
    pub fn new(scenarios: usize, with_cpu: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {prefix}: {msg}");
        let bar = ProgressBar::new(scenarios as u64).with_style(style.expect("a valid template"));
        let mut columns = vec!["Scenario", "Figure", "Stockade", "Baseline", "Ratio", "Target"];
        columns.extend(["p50 ms", "p99 ms", "MiB", "Drain ms", "Workload"]);
        columns.extend(with_cpu.then_some("CPU µs a call: replica + PostgreSQL + Redis + load"));
        println!("| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
        Self {
            bar,
            with_cpu,
            start: Instant::now(),
            scenario: Cell::new(""),
            leading: Cell::new(false),
            headlines: RefCell::default(),
            verdicts: RefCell::default(),
            failures: RefCell::default(),
        }
    }

    pub fn begin(&self, scenario: &Scenario) {
        self.scenario.set(scenario.name);
        self.leading.set(scenario.set == Set::Headline);
        self.bar.set_prefix(scenario.name);
    }

    /// Says what is going on.
    pub fn step(&self, what: &str) {
        self.bar.set_message(what.to_owned());
    }

    pub fn add(&self, row: Row) {
        let mut cells = row.cells();
        if self.with_cpu {
            let micros = row.cpu.map(|cpu| cpu.0.map(|micros| format!("{micros:.1}")).join(" + "));
            cells.push(micros.unwrap_or_default());
        }
        self.bar.suspend(|| println!("| {} | {} |", self.scenario.get(), cells.join(" | ")));
        self.verdicts.borrow_mut().extend(row.verdict().map(|(_, met)| met));
        if self.leading.take() {
            self.headlines.borrow_mut().push(row);
        }
    }

    pub fn end(&self, result: anyhow::Result<()>) {
        if let Err(error) = result {
            let name = self.scenario.get();
            self.bar.suspend(|| println!("| {name} | **failed** |"));
            self.failures.borrow_mut().push(format!("`{name}` failed: {error:#}"));
        }
        self.bar.inc(1);
    }

    pub fn headlines(&self) -> Vec<Row> {
        self.headlines.borrow().clone()
    }

    pub fn finish(&self) -> ExitCode {
        self.bar.finish_and_clear();
        let (verdicts, failures) = (self.verdicts.borrow(), self.failures.borrow());
        println!(
            "\n{} of {} targets met, in {} s on {} cores shared by the servers and the load.",
            verdicts.iter().filter(|&&met| met).count(),
            verdicts.len(),
            self.start.elapsed().as_secs(),
            std::thread::available_parallelism().map_or(1, usize::from),
        );
        for failure in &*failures {
            println!("\n{failure}");
        }
        if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
