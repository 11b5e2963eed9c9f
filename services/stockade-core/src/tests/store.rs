//! Plays the database and the committer: supplies what a rule needs, and keeps what it decides.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{commands::OWNER, invariants};
use crate::{
    Among, BehindKey, Command, Decision, HoldClass, Holders, HoldersKey, Item, Key, Kind, Line,
    Moment, Need, Origin, OwnerId, Quantity, Question, Record, Request, RequestId, Reservation,
    SkuId, Spot, Time, Undecided, WarehouseId, WorkingSet, decide,
    sourcing::{FULL_SEARCH, Spread, Survey, plan},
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
        let mut request = Request { origin, command: command.into() };
        if request.command.sourcing().is_some() {
            let plan = plan(&request, &self.survey(&request), self.now, FULL_SEARCH);
            request.command.sourcing().unwrap().plan = plan;
        }
        (request, Moment { now: self.now, entropy })
    }

    pub fn survey(&self, request: &Request) -> Survey {
        let spread = |sku: &SkuId| {
            let of_sku = self
                .records
                .iter()
                .filter(|(key, record)| key.sku_id == *sku && record.published().is_some());
            let records: BTreeMap<_, _> =
                of_sku.map(|(key, record)| (key.warehouse_id.clone(), record.clone())).collect();
            Arc::new(Spread { records: records.into_iter().collect() })
        };
        let id = request.command.surveyed_reservation();
        let record =
            id.and_then(|id| self.records.get(&Key::reservation(&request.origin.owner_id, id)));
        let reservation = record.and_then(Record::reservation).cloned().map(Arc::new);
        let mut survey =
            Survey { warehouses: spread(&SkuId::default()), reservation, ..Survey::default() };
        survey.skus =
            survey.skus_for(request).into_iter().map(|sku| (sku.clone(), spread(&sku))).collect();
        for question in survey.questions(request, self.now) {
            let waiting = self.behind(&question);
            survey.supply_behind(question, waiting);
        }
        survey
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
            let WorkingSet { slots, holders, behind, probes, .. } = working_set;
            slots.len() + holders.len() + behind.len() + probes.len()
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
                Need::Behind(key) => {
                    let waiting = self.behind(&key);
                    working_set.supply_behind(*key, waiting);
                }
                Need::Probe(probe) => {
                    let answer = self.answer(&probe.question);
                    working_set.supply_probe(*probe, answer);
                }
            }
        }
        assert!(known(working_set) > known_before, "a rule asked only for what it already had");
    }

    fn answer(&self, question: &Question) -> Vec<WarehouseId> {
        let found = self.records.iter().filter(|(key, record)| match (question, record.item()) {
            (Question::AnyWarehouse, _) => key.kind == Kind::Warehouse,
            (_, None) => false,
            (Question::StockIn(id), Some(item)) => key.warehouse_id == *id && !item.is_only_awaited,
            (Question::StockAt(id, location), Some(item)) => {
                key.warehouse_id == *id
                    && item.positions.iter().any(|p| p.place.location_id == *location)
            }
            (Question::ItemOf(sku), _) => key.sku_id == *sku,
        });
        found.map(|(key, _)| key.warehouse_id.clone()).collect()
    }

    fn behind(&self, BehindKey { item, queues, precedence }: &BehindKey) -> Quantity {
        let later =
            reservations(&self.records).filter(|(_, found)| found.precedence(false) > *precedence);
        let waiting = later.flat_map(|(_, found)| found.lines_on(item)).flat_map(Line::queues);
        waiting.filter(|(queue, _)| queues.contains(queue)).map(|(_, waiting)| waiting).sum()
    }

    fn holders(&self, HoldersKey { item, among, limit, from }: &HoldersKey) -> Holders {
        let mut ranks = Vec::new();
        for (key, reservation) in reservations(&self.records) {
            for hold in reservation.holds() {
                let is_among = match (among, &hold.spot) {
                    (Among::Positions(places), Spot::At(place)) => places.contains(place),
                    (Among::Queues(queues), Spot::In(queue)) => queues.contains(queue),
                    _ => false,
                };
                if is_among
                    && (hold.warehouse_id, hold.sku_id) == (&item.warehouse_id, &item.sku_id)
                {
                    ranks.push(
                        reservation.rank(key.reservation_id(), hold.class == HoldClass::Picked),
                    );
                }
            }
        }
        ranks.retain(|rank| from.is_none_or(|from| rank.precedence <= from));
        ranks.sort();
        let (limit, mut cut_at) = (*limit as usize, None);
        if matches!(among, Among::Positions(_)) {
            ranks.reverse();
            // Holders share rows in the database, so a page that is cut may bring an old one along.
            if ranks.len() > limit {
                cut_at = ranks.drain(limit - 1..ranks.len() - 1).next();
            }
        } else if ranks.len() > limit {
            cut_at = ranks.drain(limit..).next();
        }
        Holders {
            first: ranks.first().map(|rank| rank.precedence),
            cut_at: cut_at.map(|rank| rank.precedence),
            reservation_ids: ranks.into_iter().map(|rank| rank.reservation_id).collect(),
        }
    }
}
