//! What must hold after every request of waiting lines, precedence, supply and the feed.

use std::collections::BTreeMap;

use super::store::{Records, items, reservations};
use crate::{
    Command, Decision, Item, Key, Line, Moment, Place, Position, Product, Quantity, Rank, Record,
    Request, ShortagePolicy, Time, ZoneUse,
};

const ZERO: Quantity = Quantity::ZERO;

pub fn check(
    before: &Records,
    (request, moment): (&Request, Moment),
    decision: &Decision,
    after: &Records,
) {
    queues_equal_their_lines(after);
    supply_equals_its_records(after);
    steps_can_be_found(decision, after);
    for change in &decision.effects.changes {
        let (key, item) = (&change.key, after[&change.key].item().unwrap());
        let product =
            after.get(&Key::product(&key.owner_id, &key.sku_id)).and_then(Record::product);
        let was_behind = before.get(key).and_then(Record::item).is_some_and(Item::is_behind);
        let whole_units = product.is_some_and(Product::has_whole_units);
        let step = Step { key, item, before, after, now: moment.now, whole_units };
        if product.is_none_or(Product::is_on_sale) {
            step.no_waiting_line_could_use_what_is_on_sale();
            if !was_behind
                && !item.is_behind()
                && matches!(
                    request.command,
                    Command::Authorize(_)
                        | Command::Receive(_)
                        | Command::Release(_)
                        | Command::Unlock(_)
                )
            {
                step.nobody_is_served_before_a_line_that_lost_such_stock(&request.command);
            }
        }
        if !was_behind && !item.is_behind() {
            step.whoever_has_just_lost_stock_ranks_after_all_who_keep_any();
        }
    }
    if let (Command::Authorize(order), Ok(reply)) = (&request.command, &decision.result) {
        let granted = reply.subject.as_ref().unwrap().1.reservation().unwrap();
        for wanted in &order.lines {
            let parts = || granted.lines.iter().filter(|part| part.line_id == wanted.line_id);
            let sum = |of: fn(&Line) -> Quantity| parts().map(of).sum::<Quantity>();
            assert_eq!(sum(Line::requested), wanted.quantity);
            assert!(
                parts().all(|part| wanted.warehouse_id.iter().all(|pin| *pin == part.warehouse_id))
            );
            let (reserved, waiting) = (sum(Line::reserved), sum(Line::waiting));
            assert!(match order.policy {
                ShortagePolicy::AllOrNothing => reserved == wanted.quantity,
                ShortagePolicy::WholeLines =>
                    waiting == ZERO && [ZERO, wanted.quantity].contains(&reserved),
                ShortagePolicy::AsAvailable => waiting == ZERO,
                ShortagePolicy::Backorder => reserved + waiting == wanted.quantity,
            });
        }
    }
}

fn queues_equal_their_lines(records: &Records) {
    let mut waiting = BTreeMap::<_, Quantity>::new();
    for (key, reservation) in reservations(records) {
        for line in &reservation.lines {
            assert!(line.lost >= ZERO && line.backordered >= ZERO && line.waiting() <= line.short);
            assert!(!line.is_vacated || line.requested() == ZERO, "{line:?}");
            for (queue, quantity) in line.queues() {
                *waiting.entry((line.item(&key.owner_id), queue)).or_default() += quantity;
            }
        }
    }
    let queues = items(records).flat_map(|(key, item)| {
        item.queues.iter().map(|(queue, quantity)| ((key.clone(), queue.clone()), *quantity))
    });
    assert_eq!(queues.collect::<BTreeMap<_, _>>(), waiting);
}

fn supply_equals_its_records(records: &Records) {
    let (mut incoming, mut dated) =
        (BTreeMap::<_, Quantity>::new(), BTreeMap::<_, Quantity>::new());
    for (key, record) in records {
        if let Some(inbound) = record.inbound() {
            for sku in inbound.lines.keys() {
                let item = Key::item(&key.owner_id, &key.warehouse_id, sku);
                *incoming.entry(item.clone()).or_default() += inbound.incoming(sku);
                *dated.entry((item, inbound.expect_time)).or_default() += inbound.incoming(sku);
            }
        }
        if let Some((transfer, time)) =
            record.transfer().and_then(|found| Some((found, found.expect_time?)))
        {
            for line in &transfer.lines {
                let item = Key::item(&key.owner_id, &transfer.to_warehouse_id, &line.sku_id);
                *dated.entry((item, time)).or_default() += line.in_transit();
            }
        }
    }
    dated.retain(|_, quantity| *quantity != ZERO);
    let mut expected = BTreeMap::new();
    for (key, item) in items(records) {
        assert_eq!(item.incoming, incoming.get(key).copied().unwrap_or_default());
        expected
            .extend(item.expected.iter().map(|(time, quantity)| ((key.clone(), *time), *quantity)));
    }
    assert_eq!(expected, dated);
}

/// The feed has each new version of a reservation, and its trails lead to each change that names it.
fn steps_can_be_found(Decision { effects, .. }: &Decision, after: &Records) {
    let written = effects.records.iter().filter_map(|(key, record)| {
        Some((key.reservation_id(), record.as_ref()?.reservation()?.version))
    });
    assert!(
        written.eq(effects
            .reservation_changes
            .iter()
            .map(|change| (change.reservation_id.clone(), change.version)))
    );
    for change in &effects.changes {
        for id in &change.detail.reservation_ids {
            let reservation =
                after[&Key::reservation(&change.key.owner_id, id)].reservation().unwrap();
            let spans = reservation.lines_on(&change.key).flat_map(|line| &line.trail);
            let covering =
                spans.filter(|span| (span.first..=span.last).contains(&change.event_id.version()));
            assert_eq!(covering.count(), 1);
        }
    }
}

/// What one request did to one item.
struct Step<'a> {
    key: &'a Key,
    item: &'a Item,
    before: &'a Records,
    after: &'a Records,
    now: Time,
    whole_units: bool,
}

impl Step<'_> {
    /// Each line on the item, with its rank and what it was before.
    fn lines(&self) -> impl Iterator<Item = (Rank, Line, &Line)> {
        reservations(self.after).flat_map(move |(key, new)| {
            let old = self.before.get(key).and_then(Record::reservation);
            let lines = new.lines.iter().enumerate().filter(|(_, line)| line.is_on(self.key));
            lines.map(move |(index, line)| {
                let was = old.and_then(|old| old.lines.get(index)).cloned().unwrap_or_default();
                (new.rank(key.reservation_id(), false), was, line)
            })
        })
    }

    /// Whether a line could use `offered` at this position towards `wanted`.
    fn could_use(
        &self,
        line: &Line,
        wanted: Quantity,
        position: &Position,
        offered: Quantity,
    ) -> bool {
        line.constraints.accepts(position, self.now)
            && wanted.min(offered).in_units(self.whole_units) > ZERO
    }

    fn no_waiting_line_could_use_what_is_on_sale(&self) {
        let available = self.item.totals().available();
        for (rank, _, line) in self.lines() {
            for position in &self.item.positions {
                let on_sale = (position.for_sale()
                    - crate::tally::quantity_at(&self.item.owed, &position.place))
                .min(available);
                let is_owed = self.item.owed.iter().any(|(place, _)| {
                    line.constraints.accepts(self.item.position(place).unwrap(), self.now)
                });
                let wanted = line.lost.max(line.backordered);
                assert!(
                    is_owed || !self.could_use(line, wanted, position, on_sale),
                    "{rank:?} is neglected"
                );
            }
        }
    }

    fn nobody_is_served_before_a_line_that_lost_such_stock(&self, command: &Command) {
        if matches!(command, Command::Authorize(order) if order.from_reservation_id.is_some()) {
            return;
        }
        for (rank, was, line) in
            self.lines().filter(|(_, was, line)| line.reserved() > was.reserved())
        {
            for held in &line.allocations {
                let gain = held.quantity - was.held_at(&held.place, held.picked);
                let position = self.item.position(&held.place).unwrap();
                let is_newcomer = was.line_id.is_empty();
                for (other, other_was, waiting) in
                    self.lines().filter(|(other, ..)| is_newcomer || *other < rank)
                {
                    let has_waited = waiting.lost.min(other_was.lost);
                    assert!(
                        !self.could_use(waiting, has_waited, position, gain),
                        "{rank:?} came before {other:?}"
                    );
                }
            }
        }
    }

    fn whoever_has_just_lost_stock_ranks_after_all_who_keep_any(&self) {
        let can_be_passed_on = |place: &Place| {
            let position = self.item.position(place).unwrap();
            (position.zone_use != ZoneUse::NotForSale && position.to_put_back == ZERO)
                .then_some(position)
        };
        // Fractions of a product that is sold in whole units are left where they are.
        let is_whole = |line: &Line| {
            line.lost.is_whole() && line.allocations.iter().all(|held| held.quantity.is_whole())
        };
        if self.whole_units && !self.lines().all(|(_, was, line)| is_whole(&was) && is_whole(line))
        {
            return;
        }
        // An amendment may carry an older loss to this item.
        let has_just_lost =
            |was: &Line, line: &Line| line.lost > was.lost && line.reserved() < was.reserved();
        for (rank, _, loser) in self.lines().filter(|(_, was, line)| has_just_lost(was, line)) {
            for (other, _, keeper) in self.lines().filter(|(other, ..)| *other > rank) {
                for held in keeper.allocations.iter().filter(|held| !held.picked) {
                    let is_wanted = can_be_passed_on(&held.place)
                        .is_some_and(|at| self.could_use(loser, loser.lost, at, held.quantity));
                    assert!(!is_wanted, "{rank:?} went short while {other:?} kept {held:?}");
                }
            }
        }
    }
}
