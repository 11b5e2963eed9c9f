//! Keeps the index from SKUs, positions and queues to the reservations that hold or wait for stock there.

use stockade_core::{Hold, Key, Record, Reservation, Spot};

use super::{parts::TouchedRecord, statement::Statement};
use crate::store::{
    format::SpotColumns,
    types::{At, column},
};

/// A row is rewritten as each of its reservations leaves, so it is kept short.
const MOST_A_ROW: usize = 16;

/// One reservation's hold.
struct Entry<'a> {
    key: &'a Key,
    reservation: &'a Reservation,
    hold: Hold<'a>,
    /// Whether it may share a row. The reservation must be new, so that a row's are all about as
    /// old, and must hold stock, so that the item's lock covers the row.
    may_share: bool,
}

impl Entry<'_> {
    fn row(&self) -> impl Ord {
        (self.may_share, &self.hold, &self.key.owner_id)
    }
}

/// Brings the index in step with reservations that have changed.
pub(super) fn write<'a>(
    changed: impl Iterator<Item = (&'a TouchedRecord<'a>, &'a Reservation)>,
    statement: &mut Statement,
) {
    let (mut gone, mut new, mut past) = (Vec::new(), Vec::new(), Vec::new());
    for (&TouchedRecord { key, slot, .. }, reservation) in changed {
        let read = slot.read.as_ref().and_then(Record::reservation);
        let (before, after) = (read.map_or_default(Reservation::holds), reservation.holds());
        let entry = |hold: &Hold<'a>| {
            let may_share = read.is_none() && matches!(hold.spot, Spot::At(_));
            Entry { key, reservation, hold: hold.clone(), may_share }
        };
        gone.extend(before.iter().filter(|hold| after.binary_search(hold).is_err()).map(entry));
        new.extend(after.iter().filter(|hold| before.binary_search(hold).is_err()).map(entry));
        if !reservation.is_active() && read.is_none_or(Reservation::is_active) {
            past.extend(reservation.lines.iter().map(|line| (key, &line.sku_id)));
        }
    }

    new.sort_unstable_by(|a, b| {
        a.row().cmp(&b.row()).then(a.reservation.create_time.cmp(&b.reservation.create_time))
    });
    let sharing = new.chunk_by(|a, b| a.may_share && a.row() == b.row());
    let new: Vec<_> = sharing.flat_map(|entries| entries.chunks(MOST_A_ROW)).collect();
    // They leave one by one, so each has a row of arguments to itself.
    let gone: Vec<_> = gone.chunks(1).collect();
    for (function, rows, is_insert) in [("delete_holds", gone, false), ("insert_holds", new, true)]
    {
        let spot = |row: &[Entry<'a>]| SpotColumns::from(&row[0].hold.spot);
        let call = statement
            .call(function, &rows)
            .column("create_times", |row| At(row[row.len() - 1].reservation.create_time))
            .column("standings", |row| row[0].hold.class as i16)
            .column("owners", |row| row[0].key.owner_id.as_str())
            .column("skus", |row| row[0].hold.sku_id.as_str())
            .column("warehouses", |row| row[0].hold.warehouse_id.as_str())
            .column("locations", |row| spot(row).location)
            .column("batches", |row| spot(row).batch)
            .column("ids", |row| column(row, |entry| entry.key.id.as_str()).join("\n"))
            .column("priorities", |row| i64::from(row[0].hold.priority));
        if is_insert {
            let waiting = |row: &[Entry]| row[0].hold.waiting.ten_thousandths();
            call.column("waitings", |row| Some(waiting(row)).filter(|waiting| *waiting > 0));
        }
    }

    past.sort_unstable();
    past.dedup();
    statement
        .call("insert_past_holds", &past)
        .column("owners", |(key, _)| key.owner_id.as_str())
        .column("skus", |(_, sku)| sku.as_str())
        .column("ids", |(key, _)| key.id.as_str());
}
