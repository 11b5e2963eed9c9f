//! Seeded random histories of every command, with time passing. [`Store`] checks the invariants.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{
    commands::{cart, receive, reserve},
    generator,
    store::{Store, items},
};
use crate::{Command, Decision, Key, Moment, Reason, Request, rules::SweepItem};

const STEPS: usize = 150;

/// Prints itself if its test fails.
struct History {
    seed: u64,
    requests: Vec<(Request, Moment)>,
    decisions: Vec<Decision>,
    store: Store,
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (request, moment) in &self.requests {
                eprintln!("{:?}: {:?}", moment.now, request.command);
            }
            eprintln!("seed {}", self.seed);
        }
    }
}

impl History {
    fn run(&mut self, command: impl Into<Command>) {
        let request = self.store.request(command);
        let due = |item: &crate::Item| item.due_time().is_some_and(|time| time <= self.store.now);
        let is_current = !items(&self.store.records).any(|(key, item)| {
            let warehouse =
                self.store.records.get(&Key::warehouse(&key.owner_id, &key.warehouse_id));
            due(item)
                || warehouse
                    .and_then(crate::Record::warehouse)
                    .is_some_and(|found| item.lags(found))
        });
        self.requests.push(request.clone());
        let decision = self.store.run_request(&request);
        // A plan that failed on the very stock that it was made from would be made again for ever.
        let is_outdated =
            decision.result.as_ref().is_err_and(|refusal| refusal.reason == Reason::PlanOutdated);
        assert!(!(is_outdated && is_current), "the plan does not fit the rule");
        self.decisions.push(decision);
    }

    fn random(seed: u64) -> Self {
        Self::within(seed, None)
    }

    fn within(seed: u64, eviction_bytes: Option<usize>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut history =
            Self { seed, requests: vec![], decisions: vec![], store: Store::default() };
        history.store.eviction_bytes = eviction_bytes;
        // Some start with more holders at one position than eviction's first page lists.
        if seed.is_multiple_of(4) {
            history.run(receive("X/A", 30));
            for holder in 0..30 {
                let (id, lines) =
                    (format!("r{holder}"), [(if rng.bool() { "X" } else { "X/A" }, 1)]);
                history.run(if rng.bool() { cart(&id, &lines) } else { reserve(&id, &lines) });
            }
        }
        for _ in 0..STEPS {
            if rng.u8(..25) == 0 {
                history.store.wait(rng.u64(..30));
            }
            let command = generator::command(&mut rng, &history.store);
            history.run(command);
        }
        history
    }
}

/// The variant's name in a `Debug` form.
fn name(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

#[test]
fn random_histories_keep_the_invariants() {
    let (mut granted, mut refused, mut evictions) = (BTreeSet::new(), BTreeSet::new(), 0);
    for seed in 0..200 {
        let history = History::random(seed);
        for ((request, _), decision) in history.requests.iter().zip(&history.decisions) {
            match &decision.result {
                Ok(reply) => {
                    granted.insert(name(&request.command));
                    evictions += usize::from(!reply.affected.is_empty());
                }
                Err(refusal) => drop(refused.insert(name(&refusal.reason))),
            }
        }
    }
    // The histories prove little unless they reach every command, and every reason but the limits
    // and permissions.
    assert_eq!((granted.len(), refused.len()), (29, 30), "{granted:?}, {refused:?}");
    assert!(evictions > 500, "only {evictions} evictions");
}

#[test]
fn histories_keep_the_invariants_while_evictions_are_unfinished_and_the_sweeper_ends_them() {
    let displacing = |store: &Store| {
        let found = items(&store.records).find(|(_, item)| item.is_behind());
        found.map(|(key, _)| key.clone())
    };
    let mut unfinished = 0;
    for seed in 2000..2200 {
        let mut history = History::within(seed, Some(0));
        let changes = history.decisions.iter().flat_map(|decision| &decision.effects.changes);
        unfinished += changes.filter(|change| change.detail.totals.displaced.is_positive()).count();
        while let Some(Key { warehouse_id, sku_id, .. }) = displacing(&history.store) {
            history.run(SweepItem { warehouse_id, sku_id });
            assert!(!history.decisions.last().unwrap().effects.changes.is_empty(), "no progress");
        }
    }
    assert!(unfinished > 500, "only {unfinished} changes met an unfinished eviction");
}

#[test]
fn deciding_in_groups_is_the_same_as_one_by_one() {
    for seed in 1000..1100 {
        let history = History::random(seed);
        let (mut rng, mut store) = (Rng::with_seed(seed), Store::default());
        let (mut rest, mut decisions) = (history.requests.as_slice(), Vec::new());
        while !rest.is_empty() {
            let group = rest.split_off(..rng.usize(1..=rest.len().min(40))).unwrap();
            decisions.extend(store.run_group(group));
        }
        for (step, (grouped, alone)) in decisions.iter().zip(&history.decisions).enumerate() {
            assert_eq!(format!("{grouped:?}"), format!("{alone:?}"), "step {step}");
        }
        assert_eq!(store.records, history.store.records);
    }
}
