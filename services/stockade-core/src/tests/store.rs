//! Plays the database and the committer: supplies what a rule needs, and keeps what it decides.

use std::{collections::BTreeMap, time::Duration};

use super::{commands::OWNER, invariants};
use crate::{
    Command, Decision, HoldClass, Holders, HoldersKey, Item, Key, Kind, Moment, Need, Origin,
    OwnerId, Question, Rank, Record, Request, RequestId, Reservation, Time, Undecided, WorkingSet,
    decide,
};

pub type Records = BTreeMap<Key, Record>;

pub fn items(records: &Records) -> impl Iterator<Item = (&Key, &Item)> {
    records.iter().filter_map(|(key, record)| Some((key, record.item()?)))
}

pub fn reservations(records: &Records) -> impl Iterator<Item = (&Key, &Reservation)> {
    records.iter().filter_map(|(key, record)| Some((key, record.reservation()?)))
}

#[derive(Default)]
pub struct Store {
    pub records: Records,
    pub now: Time,
    requests: u64,
    /// What the last group cost.
    pub reads: Reads,
    /// A smaller limit than the real one, so that a few holders are already too many.
    pub eviction_bytes: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Reads {
    pub round_trips: usize,
    pub reservations: usize,
}

impl Store {
    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    /// Makes a request of `command`, a second after the one before.
    pub fn request(&mut self, command: impl Into<Command>) -> (Request, Moment) {
        self.wait(1);
        self.requests += 1;
        let origin = Origin {
            owner_id: OwnerId::trusted(OWNER),
            request_id: RequestId::trusted(&format!("request-{}", self.requests)),
            ..Origin::default()
        };
        let entropy = fastrand::Rng::with_seed(self.requests).u128(..);
        (Request { origin, command: command.into() }, Moment { now: self.now, entropy })
    }

    pub fn run(&mut self, command: impl Into<Command>) -> Decision {
        let request = self.request(command);
        self.run_request(&request)
    }

    /// Decides one request, and checks the invariants.
    pub fn run_request(&mut self, request: &(Request, Moment)) -> Decision {
        let before = self.records.clone();
        let decision = self.run_group(std::slice::from_ref(request)).remove(0);
        invariants::check(&before, request, &decision, &self.records);
        decision
    }

    /// Decides requests in one working set, and stores nothing until the last is decided.
    pub fn run_group(&mut self, group: &[(Request, Moment)]) -> Vec<Decision> {
        self.reads = Reads::default();
        let mut working_set = WorkingSet::default();
        working_set.eviction_bytes = self.eviction_bytes.unwrap_or(working_set.eviction_bytes);
        let mut decisions = Vec::new();
        for (request, moment) in group {
            let decision = loop {
                match decide(&working_set, request, *moment) {
                    Ok(decision) => break decision,
                    Err(Undecided::Needs(needs)) => self.supply(&mut working_set, needs),
                    Err(Undecided::Inconsistent) => {
                        panic!("torn on a consistent working set: {request:?}")
                    }
                }
            };
            working_set.apply(decision.effects.records.iter().cloned());
            decisions.push(decision);
        }
        for (key, slot) in working_set.slots().filter(|(_, slot)| slot.is_changed) {
            match &slot.current {
                Some(record) => self.records.insert(key.clone(), record.clone()),
                None => self.records.remove(key),
            };
        }
        decisions
    }

    fn supply(&mut self, working_set: &mut WorkingSet, needs: Vec<Need>) {
        // The committer assumes a vacancy, and does not read it.
        self.reads.round_trips +=
            usize::from(needs.iter().any(|need| !matches!(need, Need::Vacancy(_))));
        let known = |working_set: &WorkingSet| {
            working_set.slots.len() + working_set.holders.len() + working_set.probes.len()
        };
        let known_before = known(working_set);
        for need in needs {
            match need {
                Need::Record(key) | Need::Vacancy(key) => {
                    let is_new = key.kind == Kind::Reservation && !working_set.contains(&key);
                    self.reads.reservations += usize::from(is_new);
                    let record = self.records.get(&key).cloned();
                    working_set.supply(key, record);
                }
                Need::Holders(key) => {
                    let holders = self.holders(&key);
                    working_set.supply_holders(*key, holders);
                }
                Need::Probe(probe) => {
                    let answer = self.answer(&probe.question);
                    working_set.supply_probe(*probe, answer);
                }
            }
        }
        assert!(known(working_set) > known_before, "a rule asked only for what it already had");
    }

    fn answer(&self, question: &Question) -> bool {
        let mut items = items(&self.records);
        match question {
            Question::AnyWarehouse => self.records.keys().any(|key| key.kind == Kind::Warehouse),
            Question::StockIn(id) => {
                items.any(|(key, item)| key.warehouse_id == *id && !item.is_only_awaited)
            }
            Question::StockAt(id, location) => items.any(|(key, item)| {
                key.warehouse_id == *id
                    && item.positions.iter().any(|p| p.place.location_id == *location)
            }),
            Question::ItemOf(sku) => items.any(|(key, _)| key.sku_id == *sku),
        }
    }

    fn holders(&self, HoldersKey { item, place, limit, below }: &HoldersKey) -> Holders {
        let mut ranks = Vec::new();
        for (key, reservation) in reservations(&self.records) {
            if (&key.owner_id, &reservation.warehouse_id) == (&item.owner_id, &item.warehouse_id) {
                let holds = reservation.holds().into_iter();
                ranks.extend(
                    holds
                        .filter(|hold| *hold.sku_id == item.sku_id && hold.place == Some(place))
                        .map(|hold| {
                            reservation.rank(key.reservation_id(), hold.class == HoldClass::Picked)
                        }),
                );
            }
        }
        ranks.retain(|rank| below.is_none_or(|below| (rank.class, rank.create_time) < below));
        ranks.sort_by(|a, b| b.cmp(a));
        // Holders share rows in the database, so a page that is cut may bring an old one along.
        let limit = *limit as usize;
        let left_out =
            (ranks.len() > limit).then(|| ranks.drain(limit - 1..ranks.len() - 1).next());
        let above = |rank: Rank| Rank::just_above(rank.class, rank.create_time);
        Holders {
            first: ranks.first().map(|rank| (rank.class, rank.create_time)),
            cut_at: left_out.flatten().map(above),
            reservation_ids: ranks.into_iter().map(|rank| rank.reservation_id).collect(),
        }
    }
}
