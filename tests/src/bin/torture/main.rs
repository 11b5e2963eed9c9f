//! The torture run: clients fight over a few scarce items while everything breaks, and a checker
//! then holds all that they were told against the ledger. `docs/testing.md` describes it.

mod check;
mod clients;
mod cluster;
mod database;
mod faults;
mod history;
mod items;
mod report;
mod run;
mod settle;
mod verdict;

use std::{
    fs,
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use futures_util::{
    FutureExt,
    future::{join_all, try_join_all},
};
use indicatif::{HumanCount, ProgressBar};
use stockade_tests::harness::PATIENCE;
use tokio::{runtime::Builder, time::sleep};

use crate::{
    check::Ledger,
    clients::{Watcher, Writer},
    cluster::{Cluster, REPLICAS},
    faults::Faults,
    history::now,
    items::{Item, WAREHOUSES},
    run::Run,
    settle::converges,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Breaks three replicas, PostgreSQL and Redis under load, and checks every answer. It goes on
/// until it has enough writes, reads and faults, and every kind of fault has run.
#[derive(Parser)]
struct Options {
    /// The one-minute version. It sets no limits on recovery, so a slow machine passes.
    #[arg(long)]
    quick: bool,
    /// Draws the same faults and the same clients' choices again. Timing still differs.
    #[arg(long, default_value_t = fastrand::u64(..1 << 32), hide_default_value = true)]
    seed: u64,
    #[arg(long, default_value = "1000000", default_value_if("quick", "true", "1000"))]
    writes: usize,
    /// Calls of DisplayStock.
    #[arg(long, default_value = "1000000", default_value_if("quick", "true", "1000"))]
    #[allow(clippy::doc_markdown, reason = "this is the text of --help")]
    reads: u64,
    #[arg(long, default_value = "200", default_value_if("quick", "true", "0"))]
    faults: usize,
    /// More writers make larger groups, and so more writes a second.
    #[arg(long, default_value = "768", default_value_if("quick", "true", "24"))]
    writers: usize,
    #[arg(long, default_value = "40", default_value_if("quick", "true", "9"))]
    readers: usize,
    /// Run only the faults whose names in the report contain one of these words.
    #[arg(long, value_name = "WORD", value_delimiter = ',', value_parser = fault_word)]
    only: Vec<String>,
    /// Keep the servers' logs in this folder.
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
}

fn fault_word(word: &str) -> Result<String> {
    let is_known = !faults::strands(&[word.into()]).concat().is_empty();
    ensure!(is_known, "the faults are {:?}", faults::strands(&[]).concat());
    Ok(word.into())
}

fn main() -> Result<ExitCode> {
    let (options, start) = (Options::parse(), Instant::now());
    println!("Seed {}", options.seed);
    let links = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let passed = Builder::new_current_thread().enable_all().build()?.block_on(async {
        torture(&options, &Run::new(Cluster::start(links.handle()).await)).await
    })?;
    let (verdict, seconds) = (if passed { "PASSED" } else { "FAILED" }, start.elapsed().as_secs());
    println!("\n{verdict} in {seconds} s, with --seed {}", options.seed);
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn torture(options: &Options, run: &Run) -> Result<bool> {
    let mut rng = Rng::with_seed(options.seed);
    for warehouse in WAREHOUSES {
        run.cluster.nodes[0].replica.send(clients::layout(warehouse, &mut rng)).await?;
    }
    let faults = Faults::new(run, if options.quick { PATIENCE } else { Duration::from_secs(5) });
    let watchers = [None, Some(WAREHOUSES[1])].map(|warehouse| Watcher::new(run, warehouse));
    let watching = join_all(watchers.iter().map(|watcher| watcher.watch(rng.fork())));
    let watchers_reach = async |time| {
        let caught_up = async || {
            let have_reached = watchers.iter().all(|watcher| watcher.as_of.get() > time);
            ensure!(have_reached || run.feed_is_broken(), "a watcher is stuck");
            Ok(())
        };
        converges(run, caught_up).await;
    };

    let bar = ProgressBar::new_spinner();
    let client = &run.cluster.nodes[0].replica;
    let story = async {
        watchers_reach(0).await;
        storm(options, run, &faults, &mut rng, &bar).await;
        bar.set_message("letting everything settle");
        converges(run, async || settle::deadlines_pass(client).await).await;
        converges(run, async || settle::layouts_are_followed(run).await).await;
        watchers_reach(now()).await;
    };
    tokio::select! {
        () = story => {}
        _ = watching => unreachable!("watchers go on until they are dropped"),
    }

    bar.set_message("checking");
    let mut ledgers = read_ledgers(run).await?;
    let left_open = settle::open_reservations(client).await?;
    run.history.borrow_mut().left_open = left_open.iter().filter_map(clients::standing).collect();
    run.history.borrow_mut().ended = now();
    check::check(&run.history.borrow(), &mut ledgers, &mut run.verdict.borrow_mut());
    // After a violation, there is no telling what the copies should come to.
    if run.verdict.borrow().broken().next().is_none() {
        converges(run, async || settle::books_agree(client, &ledgers).await).await;
        for node in &run.cluster.nodes {
            converges(run, async || settle::caches_agree(&node.replica, &ledgers).await).await;
        }
    }
    settle::logs_are_clean(run);
    bar.finish_and_clear();

    println!("{}", summary(run, &faults));
    report::print_activity(run, &ledgers);
    report::print_faults(&faults);
    keep_logs(options, run)?;
    Ok(report::print_verdict(run, &ledgers, options.only.is_empty()))
}

/// Runs the clients and the faults until there has been enough of each, or a promise is broken.
async fn storm(
    options: &Options,
    run: &Run,
    faults: &Faults<'_>,
    rng: &mut Rng,
    bar: &ProgressBar,
) {
    let Options { writers, readers, .. } = *options;
    let mut clients = vec![
        clients::list_locks(run, rng.fork()).boxed_local(),
        clients::change_layouts(run, rng.fork()).boxed_local(),
    ];
    clients.extend((0..writers).map(|n| Writer::new(run, n).write(rng.fork()).boxed_local()));
    clients.extend((0..readers).map(|n| clients::read(run, n, rng.fork()).boxed_local()));

    let strands = faults::strands(&options.only);
    let enough = || {
        run.verdict.borrow().broken().next().is_some()
            || run.history.borrow().writes.len() >= options.writes
                && run.progress.borrow().read_calls >= options.reads
                && faults.count() >= options.faults
                && strands.iter().all(|kinds| faults.each_has_run(kinds))
    };
    let strands = strands.each_ref().map(|kinds| faults.strand(kinds, rng.fork(), enough));
    let breaking = async {
        join_all(strands).await;
        run.stopped.set(Some(tokio::time::Instant::now()));
    };
    let showing = async {
        while run.is_going() {
            bar.set_message(summary(run, faults));
            sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::join!(join_all(clients), breaking, showing);
}

fn summary(run: &Run, faults: &Faults) -> String {
    let (writes, reads) =
        (run.history.borrow().writes.len() as u64, run.progress.borrow().read_calls);
    let (writes, reads) = (HumanCount(writes), HumanCount(reads));
    format!("{writes} writes, {reads} calls of DisplayStock and {} faults", faults.count())
}

async fn read_ledgers(run: &Run) -> Result<Vec<Ledger>> {
    let client = |item: Item| &run.cluster.nodes[item.index() % REPLICAS].replica;
    try_join_all(Item::all().map(|item| settle::read_ledger(run, client(item), item))).await
}

fn keep_logs(options: &Options, run: &Run) -> Result<()> {
    let Some(folder) = &options.logs else { return Ok(()) };
    fs::create_dir_all(folder)?;
    for (number, log) in run.cluster.database.logs().into_iter().enumerate() {
        fs::write(folder.join(format!("postgres-{number}.log")), log)?;
    }
    for node in &run.cluster.nodes {
        fs::write(folder.join(format!("{}.log", node.replica.name())), node.replica.log())?;
    }
    Ok(())
}
