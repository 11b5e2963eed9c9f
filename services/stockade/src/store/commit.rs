//! Writes a group: one statement that guards what was read and stores what was decided.
//! `migrations/0002_commit.sql` has the other half.

use std::fmt::Write;

use sqlx::{
    Arguments, AssertSqlSafe, Encode, Postgres, Type,
    postgres::{PgArguments, PgHasArrayType},
};
use stockade_core::{Change, Hold, Item, Key, Kind, Origin, Place, Record, Reservation, Slot};
use uuid::Uuid;

use super::{
    Error, Lease, Result,
    answers::Answer,
    outbox::{FeedEntry, to_lines},
    types::{At, column, kind_name, serialize},
};

/// A record that the group read or wrote.
pub struct Touched<'a> {
    pub key: &'a Key,
    pub slot: &'a Slot,
    /// The stamp that was read; absent if there was no record.
    pub seen: Option<Uuid>,
}

pub struct Commit<'a> {
    /// The new stamp of every record but an item, whose stamp is its last event id.
    pub stamp: Uuid,
    /// In key order, which is the order of locking.
    pub records: Vec<Touched<'a>>,
    /// In the order of their keys.
    pub answers: Vec<(&'a Origin, &'a Answer)>,
    pub changes: Vec<(&'a Origin, &'a Change)>,
    /// The outbox row; empty if nothing changed.
    pub feed_entries: &'a [FeedEntry],
}

/// A `SELECT` of the functions that have rows to write.
#[derive(Default)]
pub struct Statement {
    /// About how much work it is.
    rows: usize,
    sql: String,
    arguments: PgArguments,
    failure: Option<sqlx::error::BoxDynError>,
}

/// The arguments of one function. With no rows, the call is left out.
struct Call<'s, 'r, R> {
    statement: &'s mut Statement,
    rows: &'r [R],
}

impl Statement {
    fn call<'r, R>(&mut self, function: &str, rows: &'r [R]) -> Call<'_, 'r, R> {
        if !rows.is_empty() {
            let separator = if self.arguments.len() == 0 { "SELECT " } else { "), " };
            let _ = write!(self.sql, "{separator}stockade.{function}(");
        }
        Call { statement: self, rows }
    }
}

impl<'r, R> Call<'_, 'r, R> {
    fn value<'q>(self, value: impl Encode<'q, Postgres> + Type<Postgres> + 'q) -> Self {
        if !self.rows.is_empty() {
            let Statement { sql, arguments, failure, .. } = &mut *self.statement;
            *failure = failure.take().or(arguments.add(value).err());
            let separator = if sql.ends_with('(') { "" } else { "," };
            let _ = write!(sql, "{separator}${}", arguments.len());
        }
        self
    }

    fn column<T>(self, of: impl Fn(&'r R) -> T) -> Self
    where
        T: Encode<'r, Postgres> + Type<Postgres> + PgHasArrayType + 'r,
    {
        let values = column(self.rows, of);
        self.value(values)
    }

    fn item_keys(self, key: impl Fn(&'r R) -> &'r Key) -> Self {
        self.column(|row| key(row).owner_id.as_str())
            .column(|row| key(row).warehouse_id.as_str())
            .column(|row| key(row).sku_id.as_str())
    }
}

impl Call<'_, '_, &Touched<'_>> {
    fn guards(self) -> Self {
        self.column(|row| kind_name(row.key.kind))
            .item_keys(|row| row.key)
            .column(|row| row.key.id.as_str())
            .column(|row| row.seen)
    }
}

impl Lease<'_> {
    pub async fn write(&mut self, statement: Statement) -> Result<()> {
        let Statement { sql, arguments, failure, rows } = statement;
        if let Some(failure) = failure {
            return Err(Error::Unreadable(failure.to_string()));
        }
        self.allow_for(rows);
        self.execute(sqlx::query_with(AssertSqlSafe(sql + ")"), arguments)).await
    }
}

impl Commit<'_> {
    pub fn statement(&self) -> Statement {
        let positions: usize =
            self.current(Record::item).map(|(_, item)| item.positions.len()).sum();
        let mut statement =
            Statement { rows: self.records.len() + positions / 10, ..Statement::default() };
        self.items(&mut statement);
        self.reservations(&mut statement);
        self.documents_and_answers(&mut statement);
        self.ledger(&mut statement);
        self.holds(&mut statement);
        self.places(&mut statement);
        statement.call("publish", self.feed_entries).value(to_lines(self.feed_entries));
        statement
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
                .item_keys(|(row, ..)| row.key)
                .column(|(_, item, _)| item.last_event_id.0)
                .column(|(_, item, _)| item.version().cast_signed())
                .column(|(.., counts)| counts.on_hand.ten_thousandths())
                .column(|(.., counts)| counts.reserved.ten_thousandths())
                .column(|(.., counts)| counts.locked.ten_thousandths())
                .column(|(_, item, _)| item.next_expire_time().map(At))
                .column(|(_, item, _)| !item.locks.is_empty())
                .column(|(row, item, _)| row.slot.is_changed.then(|| serialize(item)));
            if is_update {
                call.column(|(row, ..)| row.seen);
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
                .column(|(_, reservation)| serialize(reservation));
            if is_update {
                call.column(|(row, _)| row.seen);
            } else {
                call.column(|(_, reservation)| reservation.warehouse_id.as_str())
                    .column(|(_, reservation)| reservation.biz_no.as_str());
            }
        }
    }

    fn documents_and_answers(&self, statement: &mut Statement) {
        let is_written = |row: &Touched| {
            row.slot.is_changed && (row.seen.is_some() || row.slot.current.is_some())
        };
        let is_document = |row: &Touched| !matches!(row.key.kind, Kind::Item | Kind::Reservation);
        let documents: Vec<_> =
            self.records.iter().filter(|row| is_written(row) && is_document(row)).collect();
        statement
            .call("write_documents", &documents)
            .guards()
            .column(|row| row.slot.current.as_ref().map(serialize))
            .value(self.stamp);

        statement
            .call("insert_answers", &self.answers)
            .column(|(origin, _)| origin.owner_id.as_str())
            .column(|(origin, _)| origin.request_id.as_str())
            .column(|(_, answer)| answer.fingerprint)
            .column(|(_, answer)| answer.is_refusal)
            .column(|(_, answer)| answer.warehouse_id.as_str())
            .column(|(_, answer)| &answer.body[..]);

        let is_locked = |row: &Touched| row.key.kind == Kind::Item && row.seen.is_some();
        let only_read: Vec<_> =
            self.records.iter().filter(|row| !is_written(row) && !is_locked(row)).collect();
        statement.call("check_unchanged", &only_read).guards();
    }

    fn ledger(&self, statement: &mut Statement) {
        statement
            .call("insert_changes", &self.changes)
            .column(|(_, change)| change.event_id.item_no())
            .column(|(_, change)| change.event_id.version().cast_signed())
            .column(|(_, change)| At(change.create_time))
            .column(|(_, change)| change.event_id.0)
            .item_keys(|(_, change)| &change.key)
            .column(|(origin, _)| origin.request_id.as_str())
            .column(|(origin, _)| origin.biz_no.as_str())
            .column(|(_, change)| serialize(&change.detail));
    }

    fn holds(&self, statement: &mut Statement) {
        let (mut gone, mut new, mut past) = (Vec::new(), Vec::new(), Vec::new());
        for (row, reservation) in self.changed(Record::reservation) {
            let read = row.slot.read.as_ref().and_then(Record::reservation);
            let (before, after) =
                (read.map(Reservation::holds).unwrap_or_default(), reservation.holds());
            let entry = |hold: &Hold<'_>| {
                (row.key, reservation, hold.sku_id.clone(), hold.place.cloned(), hold.standing)
            };
            gone.extend(before.iter().filter(|hold| after.binary_search(hold).is_err()).map(entry));
            new.extend(after.iter().filter(|hold| before.binary_search(hold).is_err()).map(entry));
            if !reservation.is_active() {
                past.extend(reservation.lines.iter().map(|line| (row.key, &line.sku_id)));
            }
        }
        for (function, rows) in [("delete_holds", &gone), ("insert_holds", &new)] {
            statement
                .call(function, rows)
                .column(|(_, reservation, ..)| At(reservation.create_time))
                .column(|(.., standing)| *standing as i16)
                .column(|(key, ..)| key.owner_id.as_str())
                .column(|(_, _, sku, ..)| sku.as_str())
                .column(|(_, reservation, ..)| reservation.warehouse_id.as_str())
                .column(|(.., place, _)| place.as_ref().map_or("", |place| place.0.as_str()))
                .column(|(.., place, _)| place.as_ref().map_or("", |place| place.1.as_str()))
                .column(|(key, ..)| key.id.as_str());
        }
        past.sort_unstable();
        past.dedup();
        statement
            .call("insert_past_holds", &past)
            .column(|(key, _)| key.owner_id.as_str())
            .column(|(_, sku)| sku.as_str())
            .column(|(key, _)| key.id.as_str());
    }

    fn places(&self, statement: &mut Statement) {
        let (mut gone, mut new, nothing) = (Vec::new(), Vec::new(), Item::default());
        for (row, after) in self.changed(Record::item) {
            let before = row.slot.read.as_ref().and_then(Record::item).unwrap_or(&nothing);
            if !places(before).eq(places(after)) {
                gone.extend(
                    places(before)
                        .filter(|place| after.position(place).is_none())
                        .map(|place| (row.key, place)),
                );
                new.extend(
                    places(after)
                        .filter(|place| before.position(place).is_none())
                        .map(|place| (row.key, place)),
                );
            }
        }
        for (function, rows) in [("delete_places", &gone), ("insert_places", &new)] {
            statement
                .call(function, rows)
                .column(|(key, _)| key.owner_id.as_str())
                .column(|(key, _)| key.warehouse_id.as_str())
                .column(|(_, place)| place.0.as_str())
                .column(|(_, place)| place.1.as_str())
                .column(|(key, _)| key.sku_id.as_str());
        }
    }
}

/// The places that `stockade.places` lists.
fn places(item: &Item) -> impl Iterator<Item = &Place> {
    item.positions
        .iter()
        .map(|position| &position.place)
        .filter(|place| **place != Place::default())
}
