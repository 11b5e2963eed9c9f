//! Writes a group: one statement that guards what was read and stores what was decided. It calls the
//! database functions of `migrations/0002_commit.sql`.

mod batch_movements;
mod finders;
mod holds;
mod layouts;
mod ledger;
mod parts;
mod requests;
mod statement;

use stockade_core::{Key, Kind, Record, Time, WarehouseId};
use uuid::Uuid;

pub use self::parts::{DecidedRequest, TouchedRecord};
use self::statement::{Call, Statement};
use super::{
    format::{FeedEntry, OutboxLine},
    types::{At, JsonLines},
};

pub struct Commit<'a> {
    /// The new etag of every record but an item, whose etag is its last event id.
    pub etag: Uuid,
    pub time: Time,
    /// In key order, which is the order of locking.
    pub records: Vec<TouchedRecord<'a>>,
    /// In the order of deciding.
    pub requests: Vec<DecidedRequest<'a>>,
    /// The outbox row, but for the requests' changes to reservations.
    pub feed_entries: &'a [FeedEntry],
}

impl Call<'_, '_, &TouchedRecord<'_>> {
    fn guards(self) -> Self {
        self.column("kinds", |row| row.key.kind.as_str())
            .item_keys(|row| row.key)
            .column("ids", |row| row.key.id.as_str())
            .column("seens", |row| row.seen)
    }
}

impl Commit<'_> {
    pub fn statement(&self) -> Statement {
        let positions: usize =
            self.current(Record::item).map(|(_, item)| item.positions.len()).sum();
        let mut statement = Statement::new(self.records.len() + positions / 10);
        self.items(&mut statement);
        self.reservations(&mut statement);
        self.others(&mut statement);
        requests::write(&self.requests, self.time, &mut statement);
        layouts::write(&self.records, &mut statement);
        self.guards(&mut statement);
        ledger::write(&self.requests, &mut statement);
        batch_movements::write(&self.requests, &mut statement);
        holds::write(self.changed(Record::reservation), &mut statement);
        finders::write(self.changed(Record::item), &mut statement);
        let reservations = self.requests.iter().flat_map(|request| request.reservation_changes);
        let entries = self.feed_entries.iter().map(OutboxLine::Entry);
        let lines: Vec<_> = entries.chain(reservations.map(OutboxLine::Reservation)).collect();
        statement.call("publish", &lines).value("new_entries", JsonLines(&lines));
        statement
    }

    /// The records that it writes.
    pub fn written(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|row| row.slot.is_changed).flat_map(|row| &row.slot.current)
    }

    /// The items, products and warehouses that it writes, each with its new etag.
    pub fn published(&self) -> impl Iterator<Item = (&Key, Uuid, &Record)> {
        self.records.iter().filter(|row| row.slot.is_changed).filter_map(|row| {
            let record = row.slot.current.as_ref().filter(|record| record.published().is_some())?;
            Some((row.key, record.item().map_or(self.etag, |item| item.last_event_id.0), record))
        })
    }

    /// The records that exist afterwards and that `view` selects.
    fn current<T: 'static>(
        &self,
        view: fn(&Record) -> Option<&T>,
    ) -> impl Iterator<Item = (&TouchedRecord<'_>, &T)> {
        self.records.iter().filter_map(move |row| Some((row, view(row.slot.current.as_ref()?)?)))
    }

    fn changed<T: 'static>(
        &self,
        view: fn(&Record) -> Option<&T>,
    ) -> impl Iterator<Item = (&TouchedRecord<'_>, &T)> {
        self.current(view).filter(|(row, _)| row.slot.is_changed)
    }

    fn items(&self, statement: &mut Statement) {
        let rows = self.current(Record::item).map(|(row, item)| (row, item, item.totals().counts));
        let (old, new): (Vec<_>, Vec<_>) = rows.partition(|(row, ..)| row.seen.is_some());
        for (function, rows, is_update) in
            [("update_items", &old, true), ("insert_items", &new, false)]
        {
            let call = statement
                .call(function, rows)
                .column("item_nos", |(_, item, _)| item.last_event_id.item_no())
                .column("event_ids", |(_, item, _)| item.last_event_id.0)
                .column("versions", |(_, item, _)| item.version().cast_signed())
                .column("frees", |(.., counts)| counts.free().ten_thousandths())
                .column("reserveds", |(.., counts)| counts.reserved.ten_thousandths())
                .column("lockeds", |(.., counts)| counts.locked.ten_thousandths())
                .column("expiries", |(_, item, _)| item.due_time().map(At))
                .column("states", |(row, item, _)| {
                    row.slot.is_changed.then(|| JsonLines::one(*item))
                });
            if is_update {
                call.column("seens", |(row, ..)| row.seen);
            } else {
                call.item_keys(|(row, ..)| row.key);
            }
        }
    }

    fn reservations(&self, statement: &mut Statement) {
        let (old, new): (Vec<_>, Vec<_>) =
            self.changed(Record::reservation).partition(|(row, _)| row.seen.is_some());
        for (function, rows, is_update) in
            [("update_reservations", &old, true), ("insert_reservations", &new, false)]
        {
            let call = statement
                .call(function, rows)
                .value("new_stamp", self.etag)
                .column("owners", |(row, _)| row.key.owner_id.as_str())
                .column("ids", |(row, _)| row.key.id.as_str())
                .column("due_times", |(_, reservation)| {
                    reservation.expire_time.filter(|_| reservation.is_active()).map(At)
                })
                .column("statuses", |(_, reservation)| reservation.state.as_str())
                .column("states", |(_, reservation)| JsonLines::one(*reservation))
                .column("warehouses", |(_, reservation)| {
                    reservation.only_warehouse().map_or("", WarehouseId::as_str)
                });
            if is_update {
                call.column("seens", |(row, _)| row.seen);
            } else {
                call.column("biz_nos", |(_, reservation)| reservation.biz_no.as_str());
            }
        }
    }

    /// The records that are only ever found by their key. They share the table `documents`.
    fn others(&self, statement: &mut Statement) {
        let is_other =
            |row: &TouchedRecord| !matches!(row.key.kind, Kind::Item | Kind::Reservation);
        let others: Vec<_> =
            self.records.iter().filter(|row| row.is_written() && is_other(row)).collect();
        statement
            .call("write_documents", &others)
            .guards()
            .column("states", |row| row.slot.current.as_ref().map(JsonLines::one))
            .value("new_stamp", self.etag);
    }

    fn guards(&self, statement: &mut Statement) {
        let is_locked = |row: &TouchedRecord| row.key.kind == Kind::Item && row.seen.is_some();
        let only_read: Vec<_> =
            self.records.iter().filter(|row| !row.is_written() && !is_locked(row)).collect();
        statement.call("check_unchanged", &only_read).guards();
    }
}
