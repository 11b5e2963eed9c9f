//! What readers and watchers were shown, against what had been acknowledged by then.

use std::collections::HashSet;

use super::{
    Ledger, Timeline,
    ledger::{Entry, State},
};
use crate::{
    history::{CLOCK_SLACK, ChangeRef, DeadEnd, Loss, Read, SECOND, Sum, Time, Watch, digest},
    items::{ITEMS, Quantity, text},
    verdict::{Promise, Verdict},
};

/// The default, past which nothing is shown.
const STALE_LIMIT: Time = 60 * SECOND;

pub fn is_fresh(
    read: &Read,
    losses: &[Loss],
    ledger: &Ledger,
    timeline: &Timeline,
    verdict: &mut Verdict,
) {
    let (shown, is_product) = (read.shown, ledger.item.is_product());
    let entry = if read.is_availability { ledger.at(shown.version) } else { ledger.find(shown) };
    let is_in_ledger = entry.is_some_and(|Entry { after, .. }| {
        let totals =
            if read.is_availability { digest(availability(after)) } else { digest(after.totals()) };
        shown.version == 0 || is_product || totals == read.totals
    });
    // Without an event, a void version cannot be told from the one that took its number.
    let may_be_void = entry.is_none() || read.is_availability;
    let explains = |loss: &&Loss| loss.covers(read.received, read.as_of) && loss.voids(shown);
    let loss = losses.iter().find(explains).filter(|_| may_be_void);
    let promised = timeline.at_least(read.as_of);
    let latest = if read.max_staleness == Some(0) { timeline.at_least(read.sent) } else { 0 };
    let oldest = read.sent - read.max_staleness.unwrap_or(STALE_LIMIT) - CLOCK_SLACK;
    // A replica that has not reached the new primary can go only by a version's number for `min_version`.
    let fault_as = |version: u64, is_known: bool| {
        [
            ("is not what the ledger has for that version", is_known),
            ("misses a write acknowledged before its as_of_time", version >= promised),
            ("is below its min_version", read.shown.version >= read.min_version),
            ("misses a write that the same replica had acknowledged", version >= read.own_version),
            ("misses a write, although it was to come from the primary", version >= latest),
            ("shows a write before it was sent", version <= timeline.at_most(read.received)),
            ("is older than allowed", read.as_of >= oldest),
            ("has an as_of_time in the future", read.as_of <= read.received + CLOCK_SLACK),
            (
                "is stale and does not say so",
                read.stale || read.logical_expiry >= read.sent - CLOCK_SLACK,
            ),
        ]
        .into_iter()
        .find_map(|(fault, holds)| (!holds).then_some(fault))
    };
    let fault = fault_as(shown.version, is_in_ledger).and_then(|fault| match loss {
        // Of the writes that count, a void version includes those that the new primary kept.
        Some(loss) => fault_as(loss.kept[ledger.item.index()], true),
        None => Some(fault),
    });
    verdict.check(Promise::Freshness, fault.is_none(), Some((ledger.item, shown.version)), || {
        format!(
            "replica-{} showed this version from {:?}, and it {}. The call took {} µs; as_of_time was \
             {} µs before it was sent, when version {promised} had been acknowledged; min_version \
             was {}, and the replica had acknowledged {}",
            read.replica,
            read.source,
            fault.unwrap_or_default(),
            read.received - read.sent,
            read.sent - read.as_of,
            read.min_version,
            read.own_version,
        )
    });
}

fn availability(state: &State) -> [Quantity; 2] {
    [state.available(), state.promisable()]
}

/// A sum over warehouses is that of some version of each item that is fresh enough.
pub fn sum_is_fresh(
    sum: &Sum,
    losses: &[Loss],
    ledgers: &[Ledger],
    timelines: &[Timeline],
    verdict: &mut Verdict,
) {
    // The ledger does not have the void versions that it may be the sum of.
    if losses.iter().any(|loss| loss.covers(sum.received, sum.as_of)) {
        return;
    }
    let versions = sum.items.map(|(item, own_version)| {
        let timeline = &timelines[item.index()];
        timeline.at_least(sum.as_of).max(own_version)..=timeline.at_most(sum.received)
    });
    let [first, mut second] = [0, 1].map(|side| {
        let (item, _) = sum.items[side];
        let entries =
            versions[side].clone().filter_map(move |version| ledgers[item.index()].at(version));
        entries.map(|entry| availability(&entry.after))
    });
    let rests: HashSet<_> = first
        .map(|[available, promisable]| [sum.available - available, sum.promisable - promisable])
        .collect();
    let [(item, _), _] = sum.items;
    let near = Some((item, *versions[0].start()));
    verdict.check(Promise::Freshness, second.any(|share| rests.contains(&share)), near, || {
        let (available, promisable) = (text(sum.available), text(sum.promisable));
        format!("{available} available and {promisable} promisable is no sum of this item and its twin at {versions:?}")
    });
}

pub fn feed_is_whole(
    watch: &Watch,
    losses: &[Loss],
    ledgers: &[Ledger],
    timelines: &[Timeline],
    verdict: &mut Verdict,
) {
    let mut follow = |seen: &mut [u64; ITEMS],
                      changes: &[(ChangeRef, Time)],
                      loss: Option<&Loss>| {
        for &(change, promised) in changes {
            let (item, near) = (change.item.index(), Some((change.item, change.version)));
            let last = std::mem::replace(&mut seen[item], change.version);
            let is_void = loss.is_some_and(|loss| loss.voids(change));
            let fault = if change.version != last + 1 {
                Some(format!("a watcher got this version after version {last}"))
            } else if ledgers[item].find(change).is_none() && !is_void {
                Some("a watcher got another event as this version".into())
            } else if change.version <= timelines[item].at_least(promised) {
                Some("a watcher got this version after an as_of_time that covers it".into())
            } else {
                None
            };
            verdict.check(Promise::WholeFeed, fault.is_none(), near, || fault.unwrap_or_default());
        }
    };
    let (mut seen, mut done) = ([0; ITEMS], 0);
    for DeadEnd { loss, after, changes } in &watch.dead_ends {
        follow(&mut seen, &watch.changes[done..*after], None);
        // Only a watcher that is then told that its cursor has expired may get a void change.
        follow(&mut seen.clone(), changes, Some(&losses[*loss]));
        done = *after;
    }
    follow(&mut seen, &watch.changes[done..], None);

    for Ledger { item, .. } in ledgers {
        let wanted =
            item.is_product() || watch.warehouse.is_none_or(|only| only == item.warehouse());
        let (last, end) = (seen[item.index()], ledgers[item.index()].version());
        let end = if wanted { end } else { 0 };
        verdict.check(Promise::WholeFeed, last == end, Some((*item, last)), || {
            format!("a watcher ended at this version, and not at {end}")
        });
    }
}
