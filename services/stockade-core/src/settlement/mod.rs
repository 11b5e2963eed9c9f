//! Turns a request's edits into effects. Every rule ends here, so none can forget an eviction, a
//! limit, a version or the ledger.

mod reservations;

use std::collections::BTreeSet;

use crate::{
    Change, ChangeDetail, ChangeKind, Effects, EventId, Item, Key, Kind, Label, Lock, LockId,
    LockIndex, LockKind, Movement, Need, Position, Record, Reply, Reservation, ReservationId,
    limits,
    refusal::{check_total, refuse},
    tx::{INCONSISTENT, Stop, Tx},
};

impl Tx<'_> {
    pub fn settle(&mut self) -> Result<(Reply, Effects), Stop> {
        self.show_step()?;
        // Applying one item's losses edits no other item.
        let items = self.edited(Kind::Item);
        self.for_all(&items, Self::apply_losses)?;
        let (named, reservation_changes) = self.settle_reservations(&items)?;
        let mut changes = Vec::with_capacity(items.len());
        for ((number, key), reservation_ids) in (0..).zip(items).zip(named) {
            changes.push(self.settle_item(key, number, reservation_ids)?);
        }
        self.index_locks(&changes)?;
        let reply = self.reply(&changes)?;
        let records = std::mem::take(&mut self.edits).into_iter().collect();
        Ok((reply, Effects { records, changes, biz_no: self.biz_no(), reservation_changes }))
    }

    fn reply(&mut self, changes: &[Change]) -> Result<Reply, Stop> {
        let (mut reply, warehouses) = (std::mem::take(&mut self.reply), &self.origin.warehouses);
        reply.warehouses = warehouses.clone();
        if let Some(key) = self.subject.take() {
            reply.subject = self.record(&key)?.cloned().map(|record| (key, record));
        }
        if let Some((key, Record::Reservation(reservation))) = &reply.subject {
            reply.expect_times = self.expect_times(key)?;
            let lines = reservation.lines_in(warehouses);
            self.revealed.extend(lines.map(|line| line.warehouse_id.clone()));
        }
        // A step of a reservation may change items in warehouses that the request does not name.
        if self.inherited_biz_no.is_some() {
            let reached = changes.iter().map(|change| &change.key.warehouse_id);
            self.revealed.extend(reached.filter(|id| warehouses.allows(id)).cloned());
        }
        Ok(reply)
    }

    /// A step that concerns only SKUs which the warehouse has never held would leave no change. It is
    /// shown on the reservation's other items instead, so that watchers see it.
    fn show_step(&mut self) -> Result<(), Stop> {
        if self.edits.keys().any(|key| key.kind == Kind::Item) {
            return Ok(());
        }
        for key in self.edited(Kind::Reservation) {
            let reservation = self.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?;
            let lines = reservation.lines_in(&self.origin.warehouses);
            self.touch(&lines.map(|line| line.item(&key.owner_id)).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn settle_item(
        &mut self,
        key: Key,
        number: u128,
        reservation_ids: Vec<ReservationId>,
    ) -> Result<Change, Stop> {
        let before = self.before(&key)?.and_then(Record::item);
        let (origin, moment) = (self.origin, self.moment);
        let (mut kind, mut biz_no) = (self.kind.ok_or(INCONSISTENT)?, self.biz_no());
        let mut work = [&origin.biz_type, &origin.operator_id, &origin.caller].map(Label::clone);
        let mut reason = self.reason.clone();
        // Whoever watches another part's warehouse learns what became of the order, and nothing of the work.
        if self.is_bystander(&key.warehouse_id) {
            kind = if kind == ChangeKind::Expire { kind } else { ChangeKind::Confirm };
            biz_no = self.inherited_biz_no.clone().unwrap_or_default();
            (work, reason) = Default::default();
        }
        let [biz_type, operator_id, caller] = work;
        self.check_new_item(&key)?;
        let layout_version = self.warehouse_of(&key)?.map_or(0, |found| found.layout_version);
        let (transfer_id, inbound_id) = (self.transfer_id.clone(), self.inbound_id.clone());
        let item = self.edit::<Item>(&key)?;
        item.tidy();
        let (totals, sku) = (item.totals(), &key.sku_id);
        check_total(sku, totals.counts.on_hand.max(totals.in_transit))?;
        check_total(sku, totals.incoming.max(totals.waiting))?;
        if item.expected.len() > limits::PROMISES {
            refuse!(
                LimitExceeded,
                "SKU {sku} would expect supply on more than {} dates",
                limits::PROMISES
            );
        }
        if item.positions.len() > limits::POSITIONS {
            refuse!(
                LimitExceeded,
                "SKU {sku} would have more than {} non-empty positions",
                limits::POSITIONS
            );
        }
        // An expired or recalled batch is locked however many locks there are already.
        let is_counted = |lock: &&Lock| !matches!(lock.kind, LockKind::Expiry | LockKind::Recall);
        if item.locks.iter().filter(is_counted).count() > limits::LOCKS {
            refuse!(LimitExceeded, "SKU {sku} would have more than {} locks", limits::LOCKS);
        }
        if !item.adds_up() {
            return Err(INCONSISTENT);
        }

        // New items of one request get consecutive numbers, which keeps the ledger's index compact.
        // Should a number be taken, a unique key refuses the commit and another is drawn.
        let item_no = match before {
            Some(before) => u128::from(before.last_event_id.item_no().unsigned_abs()),
            None => (moment.entropy >> 64) + number,
        };
        item.last_event_id = EventId::new(item_no, item.version() + 1, moment.entropy);
        item.last_request_id = origin.request_id.clone();
        item.last_biz_no = biz_no.clone();
        item.layout_version = layout_version;
        item.forgotten_before.get_or_insert(item.update_time);
        item.update_time = item.update_time.max(moment.now);
        let movements = movements(before.unwrap_or(&Item::default()), item);
        let moved = movements.iter().filter(|moved| moved.before.on_hand != moved.after.on_hand);
        item.note_moves(moved.map(|moved| &moved.place));
        let detail = ChangeDetail {
            kind,
            biz_type,
            operator_id,
            caller,
            traceparent: origin.traceparent.clone(),
            reason,
            reservation_ids,
            transfer_id,
            inbound_id,
            totals,
            movements,
        };
        Ok(Change {
            event_id: item.last_event_id,
            create_time: item.update_time,
            biz_no,
            detail,
            key,
        })
    }

    /// Keeps each lock's list of SKUs in step with the items. A recall has a record of its own.
    fn index_locks(&mut self, changes: &[Change]) -> Result<(), Stop> {
        let lock_ids = |item: Option<&Item>| -> BTreeSet<LockId> {
            let locks = item.iter().flat_map(|item| &item.locks);
            locks
                .filter(|lock| lock.kind != LockKind::Recall)
                .map(|lock| lock.lock_id.clone())
                .collect()
        };
        let mut updates = Vec::new();
        for Change { key, .. } in changes {
            let (before, after) =
                (lock_ids(self.before(key)?.and_then(Record::item)), lock_ids(self.get(key)?));
            for id in before.symmetric_difference(&after) {
                updates.push((
                    Key::lock(&key.owner_id, &key.warehouse_id, id),
                    &key.sku_id,
                    after.contains(id),
                ));
            }
        }
        self.require(updates.iter().map(|(key, _, is_added)| {
            if *is_added { Need::Vacancy(key.clone()) } else { Need::Record(key.clone()) }
        }))?;
        for (key, sku, is_added) in updates {
            let skus = &mut self.edit::<LockIndex>(&key)?.sku_ids;
            skus.retain(|listed| listed != sku);
            skus.extend(is_added.then(|| sku.clone()));
            if skus.len() > limits::LINES {
                refuse!(
                    LimitExceeded,
                    "lock {} would hold more than {} SKUs",
                    key.id,
                    limits::LINES
                );
            }
            if skus.is_empty() {
                self.edits.insert(key, None);
            }
        }
        Ok(())
    }
}

/// The positions whose quantities differ, found in one pass over the two sorted lists.
fn movements(before: &Item, after: &Item) -> Vec<Movement> {
    let (mut old, mut new) =
        (before.positions.iter().peekable(), after.positions.iter().peekable());
    let mut movements = Vec::new();
    while let Some(place) =
        [old.peek().copied(), new.peek().copied()].into_iter().flatten().map(|p| &p.place).min()
    {
        let counts = |next: Option<&Position>| next.map_or_default(Position::shown);
        let before = counts(old.next_if(|position| position.place == *place));
        let after = counts(new.next_if(|position| position.place == *place));
        if before != after {
            movements.push(Movement { place: place.clone(), before, after });
        }
    }
    movements
}
