//! Writes a group: one statement that guards what was read and stores what was decided.
//! `migrations/0002_commit.sql` has the other half.

use stockade_core::{Key, Kind, Record, Slot, Time};
use uuid::Uuid;

use super::{
    answers::{self, Decided},
    finders, holds, ledger,
    outbox::FeedEntry,
    statement::{Call, Statement},
    types::{At, JsonLines, kind_name},
};

/// A record that the group read or wrote.
pub struct Touched<'a> {
    pub key: &'a Key,
    pub slot: &'a Slot,
    /// The stamp that was read; absent if there was no record.
    pub seen: Option<Uuid>,
}

impl Touched<'_> {
    fn is_written(&self) -> bool {
        self.slot.is_changed && (self.seen.is_some() || self.slot.current.is_some())
    }
}

pub struct Commit<'a> {
    /// The new stamp of every record but an item, whose stamp is its last event id.
    pub stamp: Uuid,
    pub time: Time,
    /// In key order, which is the order of locking.
    pub records: Vec<Touched<'a>>,
    /// In the order of deciding.
    pub requests: Vec<Decided<'a>>,
    /// The outbox row; empty if nothing changed.
    pub feed_entries: &'a [FeedEntry],
}

impl Call<'_, '_, &Touched<'_>> {
    fn guards(self) -> Self {
        self.column(|row| kind_name(row.key.kind))
            .item_keys(|row| row.key)
            .column(|row| row.key.id.as_str())
            .column(|row| row.seen)
    }
}

impl Commit<'_> {
    pub fn statement(&self) -> Statement {
        let positions: usize =
            self.current(Record::item).map(|(_, item)| item.positions.len()).sum();
        let mut statement = Statement::new(self.records.len() + positions / 10);
        self.items(&mut statement);
        self.reservations(&mut statement);
        self.documents(&mut statement);
        answers::write(&self.requests, self.time, &mut statement);
        self.guards(&mut statement);
        ledger::write(&self.requests, &mut statement);
        holds::write(self.changed(Record::reservation), &mut statement);
        finders::write(self.changed(Record::item), &mut statement);
        statement.call("publish", self.feed_entries).value(JsonLines(self.feed_entries));
        statement
    }

    /// The records that it writes.
    pub fn written(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|row| row.slot.is_changed).flat_map(|row| &row.slot.current)
    }

    /// The records that exist afterwards and that `view` selects.
    fn current<T: 'static>(
        &self,
        view: fn(&Record) -> Option<&T>,
    ) -> impl Iterator<Item = (&Touched<'_>, &T)> {
        self.records.iter().filter_map(move |row| Some((row, view(row.slot.current.as_ref()?)?)))
    }

    fn changed<T: 'static>(
        &self,
        view: fn(&Record) -> Option<&T>,
    ) -> impl Iterator<Item = (&Touched<'_>, &T)> {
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
                .column(|(_, item, _)| item.last_event_id.item_no())
                .column(|(_, item, _)| item.last_event_id.0)
                .column(|(_, item, _)| item.version().cast_signed())
                .column(|(.., counts)| counts.free().ten_thousandths())
                .column(|(.., counts)| counts.reserved.ten_thousandths())
                .column(|(.., counts)| counts.locked.ten_thousandths())
                .column(|(_, item, _)| item.due_time().map(At))
                .column(|(row, item, _)| row.slot.is_changed.then(|| JsonLines::one(*item)));
            if is_update {
                call.column(|(row, ..)| row.seen);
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
                .value(self.stamp)
                .column(|(row, _)| row.key.owner_id.as_str())
                .column(|(row, _)| row.key.id.as_str())
                .column(|(_, reservation)| {
                    reservation.expire_time.filter(|_| reservation.is_active()).map(At)
                })
                .column(|(_, reservation)| reservation.state.as_str())
                .column(|(_, reservation)| JsonLines::one(*reservation));
            if is_update {
                call.column(|(row, _)| row.seen);
            } else {
                call.column(|(_, reservation)| reservation.warehouse_id.as_str())
                    .column(|(_, reservation)| reservation.biz_no.as_str());
            }
        }
    }

    fn documents(&self, statement: &mut Statement) {
        let is_document = |row: &Touched| !matches!(row.key.kind, Kind::Item | Kind::Reservation);
        let documents: Vec<_> =
            self.records.iter().filter(|row| row.is_written() && is_document(row)).collect();
        statement
            .call("write_documents", &documents)
            .guards()
            .column(|row| row.slot.current.as_ref().map(JsonLines::one))
            .value(self.stamp);
    }

    fn guards(&self, statement: &mut Statement) {
        let is_locked = |row: &Touched| row.key.kind == Kind::Item && row.seen.is_some();
        let only_read: Vec<_> =
            self.records.iter().filter(|row| !row.is_written() && !is_locked(row)).collect();
        statement.call("check_unchanged", &only_read).guards();
    }
}
