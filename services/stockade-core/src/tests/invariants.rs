//! What must hold after every request, whatever it was.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    floor_invariants, order_invariants,
    store::{Records, items, reservations},
};
use crate::{
    Change, ChangeKind, Command, Counts, Decision, Item, Key, Kind, LockKind, Moment, Place,
    Quantity, Record, Request, Reservation, ReservationState, Scope, Time, rules::Portion,
    tally::total,
};

const ZERO: Quantity = Quantity::ZERO;

pub fn check(
    before: &Records,
    (request, moment): &(Request, Moment),
    decision: &Decision,
    after: &Records,
) {
    quantities_add_up(after);
    claims_equal_their_records(after);
    lock_indexes_agree(after);
    in_transit_agrees(after);
    floor_invariants::check(before, decision, after);

    order_invariants::check(before, (request, *moment), decision, after);
    let step = Step { before, command: &request.command, now: moment.now, decision, after };
    step.versions_rise_by_one();
    step.records_survive_serde();
    step.goods_are_conserved();
    step.changed_holders_are_named();
    if decision.result.is_err() {
        step.only_an_expiry_happened();
    }
    let no_item = Item::default();
    for change in &decision.effects.changes {
        let old = before.get(&change.key).and_then(Record::item).unwrap_or(&no_item);
        let new = after[&change.key].item().unwrap();
        assert_eq!(new.last_request_id, request.origin.request_id);
        change_replays(old, change, new);
        step.nothing_leaks(old, new);
    }
}

fn quantities_add_up(records: &Records) {
    for (_, item) in items(records) {
        assert!(item.positions.is_sorted_by(|a, b| a.place < b.place), "positions are in order");
        let mut expiries = BTreeMap::new();
        for position in &item.positions {
            let Counts { on_hand, reserved, locked } = position.counts;
            let is_listed = item.displaced_at(&position.place) > ZERO;
            assert!(
                (on_hand > ZERO || is_listed) && reserved >= ZERO && locked >= ZERO,
                "{position:?}"
            );
            assert!(reserved + locked <= on_hand, "oversold: {position:?}");
            let expiry = expiries.entry(&position.place.batch_no).or_insert(position.expire_time);
            assert_eq!(*expiry, position.expire_time, "a batch has one expiry");
        }
    }
    for (_, reservation) in reservations(records) {
        let lines = || reservation.lines.iter();
        for line in lines() {
            assert!(line.short >= ZERO && line.released >= ZERO, "{line:?}");
            assert!(line.allocations.iter().chain(&line.committed_from).all(|a| a.quantity > ZERO));
        }
        let is_open = lines().any(|line| line.reserved() + line.short > ZERO);
        let has_shipped = lines().any(|line| line.committed() > ZERO);
        let is_right = match reservation.state {
            ReservationState::Active => is_open,
            ReservationState::Committed => !is_open && has_shipped,
            ReservationState::Released | ReservationState::Expired => !is_open && !has_shipped,
        };
        assert!(is_right, "the state does not fit the lines: {reservation:?}");
    }
}

fn claims_equal_their_records(records: &Records) {
    let (mut claimed, mut counted) = (BTreeMap::<_, (Quantity, Quantity)>::new(), BTreeMap::new());
    for (key, reservation) in reservations(records) {
        for line in &reservation.lines {
            let item = line.item(&key.owner_id);
            for allocation in &line.allocations {
                let stock = records[&item].item().unwrap();
                let position = stock.position(&allocation.place).unwrap();
                let awaits_review =
                    stock.reviews.iter().any(|review| review.place == position.place);
                assert!(position.expire_time == allocation.expire_time || awaits_review);
                claimed.entry((item.clone(), &allocation.place)).or_default().0 +=
                    allocation.quantity;
            }
        }
    }
    for (key, item) in items(records) {
        for (place, quantity) in item.locks.iter().flat_map(|lock| &lock.holdings) {
            assert!(*quantity > ZERO);
            claimed.entry((key.clone(), place)).or_default().1 += *quantity;
        }
        for position in &item.positions {
            let Counts { reserved, locked, .. } = position.counts;
            if reserved + locked > ZERO {
                counted.insert((key.clone(), &position.place), (reserved, locked));
            }
        }
        for (place, quantity) in &item.displaced {
            assert!(
                *quantity > ZERO && item.counts_at(place).free() == ZERO,
                "needlessly displaced"
            );
            counted.entry((key.clone(), place)).or_insert((ZERO, ZERO)).0 += *quantity;
        }
    }
    assert_eq!(counted, claimed, "reserved, displaced and locked equal the reservations and locks");
}

fn lock_indexes_agree(records: &Records) {
    let (mut in_force, mut indexed) = (Vec::new(), Vec::new());
    for (key, record) in records {
        let locks = record.item().into_iter().flat_map(|item| &item.locks);
        for lock in locks.filter(|lock| lock.kind != LockKind::Recall) {
            in_force
                .push((Key::lock(&key.owner_id, &key.warehouse_id, &lock.lock_id), &key.sku_id));
        }
        if let Some(index) = record.lock_index() {
            assert!(!index.sku_ids.is_empty(), "a spent lock's id is free again");
            indexed.extend(index.sku_ids.iter().map(|sku| (key.clone(), sku)));
        }
    }
    in_force.sort();
    indexed.sort();
    assert_eq!(in_force, indexed, "the lock indexes list the locks in force");
}

fn in_transit_agrees(records: &Records) {
    let mut travelling = BTreeMap::<_, Quantity>::new();
    for (key, record) in records {
        let Some(transfer) = record.transfer() else { continue };
        for line in &transfer.lines {
            assert_eq!(line.in_transit(), line.parcels.iter().map(|parcel| parcel.quantity).sum());
        }
        for line in transfer.lines.iter().filter(|line| line.in_transit() != ZERO) {
            assert!(line.in_transit() > ZERO);
            let item = Key::item(&key.owner_id, &transfer.to_warehouse_id, &line.sku_id);
            *travelling.entry(item).or_default() += line.in_transit();
        }
    }
    let awaiting = items(records).filter(|(_, item)| item.in_transit != ZERO);
    let awaited: BTreeMap<_, _> = awaiting.map(|(key, i)| (key.clone(), i.in_transit)).collect();
    assert_eq!(awaited, travelling, "in_transit equals the open transfers");
}

fn change_replays(old: &Item, change: &Change, new: &Item) {
    let counts = |item: &Item| -> BTreeMap<Place, Counts> {
        item.stocked_positions()
            .map(|position| (position.place.clone(), position.shown()))
            .collect()
    };
    let mut replayed = counts(old);
    for movement in &change.detail.movements {
        assert_ne!(movement.before, movement.after);
        assert_eq!(replayed.remove(&movement.place).unwrap_or_default(), movement.before);
        if movement.after != Counts::default() {
            replayed.insert(movement.place.clone(), movement.after);
        }
    }
    assert_eq!(replayed, counts(new), "the movements replay to the state");
    assert_eq!((change.detail.totals, change.event_id), (new.totals(), new.last_event_id));
    assert!(old.version() == 0 || old.last_event_id.item_no() == change.event_id.item_no());
}

struct Step<'a> {
    before: &'a Records,
    command: &'a Command,
    now: Time,
    decision: &'a Decision,
    after: &'a Records,
}

impl Step<'_> {
    fn written(&self) -> impl Iterator<Item = (&Key, &Record)> {
        self.decision.effects.records.iter().filter_map(|(key, new)| Some((key, new.as_ref()?)))
    }

    fn changed_reservations(&self) -> impl Iterator<Item = (&Key, &Reservation, &Reservation)> {
        self.written().filter_map(|(key, new)| {
            Some((key, self.before.get(key)?.reservation()?, new.reservation()?))
        })
    }

    fn versions_rise_by_one(&self) {
        let version = |record: &Record| match record {
            Record::Item(item) => Some(item.version()),
            Record::Reservation(reservation) => Some(reservation.version),
            Record::Product(product) => Some(product.version),
            Record::Transfer(transfer) => Some(transfer.version),
            Record::Inbound(inbound) => Some(inbound.version),
            Record::Warehouse(warehouse) => Some(warehouse.version),
            Record::Batch(_) | Record::BatchIndex(_) | Record::Lock(_) | Record::Recall(_) => None,
        };
        for (key, record) in self.written() {
            let next = self.before.get(key).and_then(version).unwrap_or(0) + 1;
            assert!(version(record).is_none_or(|new| new == next), "{key:?} is not at {next}");
        }
        let items = self.written().map(|(key, _)| key).filter(|key| key.kind == Kind::Item);
        let changed = self.decision.effects.changes.iter().map(|change| &change.key);
        assert!(items.eq(changed), "each written item has one change");
    }

    fn records_survive_serde(&self) {
        for (key, record) in self.written() {
            let text = serde_json::to_string(record).unwrap();
            let mut reader = serde_json::Deserializer::from_str(&text);
            let mut read = Record::deserialize(key.kind, &mut reader).unwrap();
            if let (Record::Item(read), Some(item)) = (&mut read, record.item()) {
                std::sync::Arc::make_mut(read).last_event_id = item.last_event_id;
            }
            assert_eq!(read, *record);
        }
        for Change { detail, .. } in &self.decision.effects.changes {
            let text = serde_json::to_string(detail).unwrap();
            assert_eq!(serde_json::from_str(&text).ok().as_ref(), Some(detail));
        }
    }

    /// Goods are on hand, in transit, shipped or lost on the way, and appear or vanish only as told.
    fn goods_are_conserved(&self) {
        let goods = |record: &Record| match record {
            Record::Item(item) => item.totals().counts.on_hand + item.in_transit,
            Record::Reservation(reservation) => {
                reservation.lines.iter().map(|line| line.committed() - total(&line.returns)).sum()
            }
            Record::Transfer(transfer) => transfer.lines.iter().map(|line| line.written_off).sum(),
            _ => ZERO,
        };
        let gain = |(key, new)| goods(new) - self.before.get(key).map_or(ZERO, goods);
        let gained: Quantity = self.written().map(gain).sum();
        let expected = match self.command {
            _ if self.decision.result.is_err() => ZERO,
            Command::Receive(receive) => receive.lines.iter().map(|line| line.quantity).sum(),
            Command::Adjust(adjust) => adjust.lines.iter().map(|line| line.delta).sum(),
            Command::Count(count) => (count.lines.iter())
                .map(|line| {
                    let owner = &self.decision.effects.changes[0].key.owner_id;
                    let key = Key::item(owner, &count.warehouse_id, &line.at.sku_id);
                    let item = self.before.get(&key).and_then(Record::item);
                    line.counted - item.map_or(ZERO, |item| item.counts_at(&line.at.place).on_hand)
                })
                .sum(),
            Command::Unlock(unlock) if unlock.write_off => match unlock.quantity {
                Portion::Part(quantity) => -quantity,
                Portion::All => -(self.written())
                    .filter_map(|(key, _)| self.before.get(key)?.item())
                    .filter_map(|item| Some(&item.locks[item.lock_index(&unlock.lock_id)?]))
                    .flat_map(|lock| &lock.holdings)
                    .filter(|(place, _)| unlock.scope.matches(place))
                    .map(|(_, quantity)| *quantity)
                    .sum::<Quantity>(),
            },
            _ => ZERO,
        };
        assert_eq!(gained, expected, "goods are conserved");
    }

    /// An item's version guards its holders, so no entry may change without a change that names it.
    fn changed_holders_are_named(&self) {
        for (key, old, new) in self.changed_reservations() {
            let is_return = matches!(self.command, Command::ReverseCommit(_));
            assert!(old.is_active() || is_return, "only a return changes a closed reservation");
            assert!(old.expire_time.is_some() || new.expire_time.is_none(), "a deadline appeared");
            for (old_line, new_line) in old.lines.iter().zip(&new.lines) {
                let is_reranked = old.precedence(false) != new.precedence(false)
                    && old_line.reserved() + old_line.waiting() > ZERO;
                if is_reranked
                    || old_line.allocations != new_line.allocations
                    || !old_line.queues().eq(new_line.queues())
                {
                    let item = new_line.item(&key.owner_id);
                    let change = self.decision.effects.changes.iter().find(|c| c.key == item);
                    let named = change.map(|change| &change.detail.reservation_ids);
                    assert!(
                        named.is_some_and(|ids| ids.contains(&key.reservation_id())),
                        "{key:?}"
                    );
                }
                for shipped in &new_line.committed_from {
                    let is_good = shipped.expire_time.is_none_or(|expiry| expiry > self.now);
                    assert!(
                        is_good || is_return || old_line.committed_from.contains(shipped),
                        "shipped expired"
                    );
                }
            }
        }
        let changed: BTreeSet<_> =
            self.changed_reservations().map(|(key, ..)| key.reservation_id()).collect();
        assert!(self.decision.result.iter().all(|reply| reply.affected.is_subset(&changed)));
    }

    fn only_an_expiry_happened(&self) {
        let is_due = |(_, old, new): (_, &Reservation, &Reservation)| {
            old.expire_time.is_some_and(|deadline| deadline <= self.now)
                && new.state == ReservationState::Expired
        };
        if self.changed_reservations().any(is_due) {
            let changes = &self.decision.effects.changes;
            assert!(changes.iter().all(|change| change.detail.kind == ChangeKind::Expire));
        } else {
            assert!(self.before == self.after, "a refusal changes nothing");
        }
    }

    fn nothing_leaks(&self, old: &Item, new: &Item) {
        for position in &new.positions {
            let is_good = position.expire_time.is_none_or(|expiry| expiry > self.now);
            assert!(
                is_good || position.counts.locked == position.counts.on_hand,
                "expired, unlocked"
            );
        }
        let unlocked = |item: &Item, scope: &Scope| -> Quantity {
            let within = item.positions.iter().filter(|position| scope.matches(&position.place));
            within.map(|position| position.counts.on_hand - position.counts.locked).sum()
        };
        let standing = new.locks.iter().filter(|lock| lock.kind == LockKind::Standing);
        for lock in standing.filter(|lock| !lock.free_only) {
            let allowed = match self.command {
                Command::Unlock(unlock) if unlock.lock_id == lock.lock_id => continue,
                Command::LockStock(placed) if placed.lock_id == lock.lock_id => ZERO,
                _ => unlocked(old, &lock.scope),
            };
            assert!(unlocked(new, &lock.scope) <= allowed, "{lock:?} leaks");
        }
    }
}
