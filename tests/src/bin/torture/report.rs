//! A run's report, in Markdown: what happened, how each fault went, and the verdict.

use std::{collections::BTreeMap, time::Duration};

use indicatif::HumanCount;
use stockade_api::v1::ChangeKind;

use crate::{
    check::Ledger,
    faults::{Faults, Recovery},
    history::{Answer, History, SECOND, Time, request_id},
    items::{WAREHOUSES, text},
    run::Run,
    verdict::{Promise, Tally, Violation},
};

/// How many versions are shown on each side of a violation.
const CONTEXT: u64 = 3;

pub fn print_activity(run: &Run, ledgers: &[Ledger]) {
    let History { writes, reads, sums, watches, losses, .. } = &*run.history.borrow();
    let mut counts = run.counts.borrow().clone();
    let mut count = |what: String, by| *counts.entry(what).or_default() += by;
    let mut tally = BTreeMap::new();
    for write in writes {
        let key = match write.answer {
            Answer::Granted { .. } => Ok(write.kind),
            Answer::Refused { reason, .. } => Err(reason),
            Answer::Unknown => continue,
        };
        *tally.entry(key).or_default() += 1;
    }
    for (outcome, times) in tally {
        let what = match outcome {
            Ok(ChangeKind::Unspecified) => "writes granted: a product's".into(),
            Ok(kind) => format!("writes granted: {kind:?}"),
            Err(reason) => format!("writes refused: {reason:?}"),
        };
        count(what, times);
        count(format!("writes {}", if outcome.is_ok() { "granted" } else { "refused" }), times);
    }
    for read in reads {
        let stale = if read.stale { ", marked stale" } else { "" };
        let tier = format!("{:?}{stale}", read.source).replace("Unspecified", "GetStock");
        count(format!("reads answered from {tier}"), 1);
    }
    let availability = reads.iter().filter(|read| read.is_availability).count() + sums.len();
    count("answers of DisplayAvailability".into(), availability as u64);
    for write in writes {
        let Some(document) = write.document() else { continue };
        let held = || document.lines.iter().filter(|line| line.reserved + line.waiting > 0);
        let is_split = WAREHOUSES.iter().all(|&at| held().any(|line| line.item.warehouse() == at));
        if write.kind == ChangeKind::Reserve {
            count("orders granted: split".into(), is_split.into());
            count("orders granted: waiting".into(), held().any(|line| line.waiting > 0).into());
            count("orders granted: drawn on another".into(), write.source().is_some().into());
        }
    }
    count("changes in the ledger".into(), ledgers.iter().map(Ledger::version).sum());
    let void = losses.iter().flat_map(|loss| loss.reached.iter().zip(loss.kept));
    count(
        "changes that a failover voided".into(),
        void.map(|(reached, kept)| reached - kept).sum(),
    );
    count("changes watched".into(), watches.iter().map(|watch| watch.changes.len() as u64).sum());

    println!("\n| What happened | Times |\n|---|--:|");
    for (what, times) in counts {
        println!("| {what} | {} |", HumanCount(times));
    }
}

pub fn print_faults(faults: &Faults) {
    println!("\nRecovery in seconds, as median / worst:\n");
    println!(
        "| Fault | Runs | Writes resume | Feed catches up | Others held up |\n|---|--:|--:|--:|--:|"
    );
    for (fault, runs) in &*faults.recoveries.borrow() {
        let spread = |of: fn(&Recovery) -> Option<Duration>| {
            let mut times: Vec<_> = runs.iter().filter_map(of).map(|t| t.as_secs_f64()).collect();
            times.sort_by(f64::total_cmp);
            times.last().map_or_else(String::new, |worst| {
                format!("{:.2} / {worst:.2}", times[times.len() / 2])
            })
        };
        let (writes, feed, held_up) =
            (spread(|r| r.writes), spread(|r| Some(r.feed)), spread(|r| r.held_up));
        println!("| {fault:?} | {} | {writes} | {feed} | {held_up} |", runs.len());
    }
}

/// Returns whether every promise was kept, and in a run of all faults, put to the test.
pub fn print_verdict(run: &Run, ledgers: &[Ledger], has_all_faults: bool) -> bool {
    let (verdict, nothing) = (run.verdict.borrow(), Tally::default());
    let tallies =
        Promise::ALL.map(|(promise, words)| (words, verdict.0.get(&promise).unwrap_or(&nothing)));
    println!("\n| Promise | Checks | Violations |\n|---|--:|--:|");
    for (words, tally) in tallies {
        println!("| {words} | {} | {} |", HumanCount(tally.checked), HumanCount(tally.broken));
    }
    for (words, tally) in tallies {
        for violation in &tally.examples {
            println!("\nBroken: {words}.");
            print_violation(run, ledgers, violation);
        }
    }
    tallies.iter().all(|(_, tally)| (tally.checked > 0 || !has_all_faults) && tally.broken == 0)
}

fn print_violation(run: &Run, ledgers: &[Ledger], Violation { what, near }: &Violation) {
    let Some((item, version)) = *near else { return println!("  {what}") };
    println!("  {item}, version {version}: {what}");
    let history = run.history.borrow();
    let clock =
        |time: Time| format!("{}.{:06}", (time - run.start) / SECOND, (time - run.start) % SECOND);
    for shown in version.saturating_sub(CONTEXT).max(1)..=version + CONTEXT {
        let Some(entry) = ledgers.get(item.index()).and_then(|ledger| ledger.at(shown)) else {
            break;
        };
        let by =
            entry.write.and_then(|id| Some((id, history.writes.get(id)?))).map(|(id, write)| {
                format!(
                    "{}, sent at {} s, answered at {} s",
                    request_id(id),
                    clock(write.sent),
                    clock(write.answered)
                )
            });
        let [on_hand, available, reserved, locked, ..] = entry.after.totals().map(text);
        let waiting = text(entry.after.waiting);
        println!(
            "  {} {shown} {:?}: {on_hand} on hand, {reserved} reserved, {locked} locked, {available} available, {waiting} waiting; {}",
            if shown == version { ">" } else { " " },
            entry.kind,
            by.as_deref().unwrap_or("by the service"),
        );
    }
}
