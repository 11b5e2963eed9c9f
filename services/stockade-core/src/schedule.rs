//! When waiting lines can expect their stock. That depends on how much waits ahead of them, which
//! changes with every step of every other order, so it is worked out when it is asked for.

use foldhash::HashMap;

use crate::{
    BehindKey, Item, Key, Line, Moment, Need, Origin, Precedence, Quantity, Reservation, Time,
    Undecided, WorkingSet,
    tx::{INCONSISTENT, Stop, Tx},
};

/// For each line of the reservation at `key`, when all that it waits for is expected. It is empty if
/// no line waits.
pub fn expect_times(
    working_set: &WorkingSet,
    key: &Key,
    now: Time,
) -> Result<Vec<Option<Time>>, Undecided> {
    let origin = Origin { owner_id: key.owner_id.clone(), ..Origin::default() };
    let tx = Tx::new(working_set, &origin, Moment { now, entropy: 0 });
    tx.expect_times(key).map_err(|stop| match stop {
        Stop::Undecided(undecided) => undecided,
        Stop::Refused(_) | Stop::RefusedAfterExpiry(_) => Undecided::Inconsistent,
    })
}

impl Item {
    /// The question of how much waits behind `precedence` here; none if nothing waits at all.
    pub fn behind_key(&self, key: &Key, precedence: Precedence) -> Option<BehindKey> {
        let queues: Vec<_> = self.queues.iter().map(|(queue, _)| queue.clone()).collect();
        (!queues.is_empty()).then(|| BehindKey { item: key.clone(), queues, precedence })
    }
}

impl Tx<'_> {
    pub(crate) fn expect_times(&self, holder: &Key) -> Result<Vec<Option<Time>>, Stop> {
        let Some(reservation) = self.get::<Reservation>(holder)? else { return Ok(Vec::new()) };
        let waits = |line: &&Line| {
            line.waiting().is_positive() && self.origin.warehouses.allows(&line.warehouse_id)
        };
        let items = reservation.lines.iter().filter(waits).map(|line| line.item(&holder.owner_id));
        let items: Vec<_> = items.collect();
        if items.is_empty() {
            return Ok(Vec::new());
        }
        self.require(items.iter().cloned().map(Need::Record))?;
        let mut behind = self.behind(holder, reservation.precedence(false), items)?;
        let mut times = vec![None; reservation.lines.len()];
        // A reservation's own lines on one item are filled in their order.
        for (line, time) in reservation.lines.iter().zip(&mut times).rev().filter(|(l, _)| waits(l))
        {
            let key = line.item(&holder.owner_id);
            let item = self.get::<Item>(&key)?.ok_or(INCONSISTENT)?;
            let behind = behind.entry(key).or_default();
            *time = item.expect_time(*behind, self.moment.now);
            *behind += line.waiting();
        }
        Ok(times)
    }

    /// How much waits behind `holder`, were it to have `precedence`, in those of `items` that expect
    /// dated supply. For the others it makes no difference.
    pub(crate) fn behind(
        &self,
        holder: &Key,
        mut precedence: Precedence,
        items: impl IntoIterator<Item = Key>,
    ) -> Result<HashMap<Key, Quantity>, Stop> {
        let mut behind = HashMap::default();
        for key in items {
            if self.get::<Item>(&key)?.and_then(|i| i.next_supply_time(self.moment.now)).is_some() {
                behind.insert(key, Quantity::ZERO);
            }
        }
        if behind.is_empty() {
            return Ok(behind);
        }
        // The new reservations of a group then all ask the same question.
        if self.before(holder)?.is_none() {
            precedence.create_time = Time::LATEST;
        }
        let question = |key| self.stored::<Item>(key)?.behind_key(key, precedence);
        let questions: Vec<_> = behind.keys().filter_map(question).collect();
        self.require(questions.iter().map(|key| Need::Behind(key.clone().into())))?;
        for question in questions {
            let stored = self.working_set.behind[&question];
            behind.insert(question.item, stored);
        }
        let mut add = |reservation: Option<&Reservation>, sign: fn(Quantity) -> Quantity| {
            let later = reservation.filter(|found| found.precedence(false) > precedence);
            let lines = later.into_iter().flat_map(|found| &found.lines);
            for line in lines.filter(|line| line.waiting().is_positive()) {
                behind
                    .entry(line.item(&holder.owner_id))
                    .and_modify(|sum| *sum += sign(line.waiting()));
            }
        };
        add(self.stored(holder), |waiting| -waiting);
        for (key, reservation) in self.changed_reservations().filter(|(key, _)| *key != holder) {
            add(self.stored(key), |waiting| -waiting);
            add(Some(reservation), |waiting| waiting);
        }
        Ok(behind)
    }
}
