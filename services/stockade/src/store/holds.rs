//! The index from SKUs and positions to reservations: keeping it, and reading a position's holders.

use stockade_core::{
    Hold, Holders, HoldersKey, Key, Place, Rank, Record, Reservation, ReservationId, Standing, Time,
};

use super::{
    Lease, Result,
    commit::Touched,
    statement::Statement,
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
        (self.may_share, &self.hold, &self.reservation.warehouse_id, &self.key.owner_id)
    }
}

/// Brings the index in step with reservations that have changed.
pub(super) fn write<'a>(
    changed: impl Iterator<Item = (&'a Touched<'a>, &'a Reservation)>,
    statement: &mut Statement,
) {
    let (mut gone, mut new, mut past) = (Vec::new(), Vec::new(), Vec::new());
    for (&Touched { key, slot, .. }, reservation) in changed {
        let read = slot.read.as_ref().and_then(Record::reservation);
        let (before, after) = (read.map_or_default(Reservation::holds), reservation.holds());
        let entry = |hold: &Hold<'a>| {
            let may_share = read.is_none() && hold.place.is_some();
            Entry { key, reservation, hold: hold.clone(), may_share }
        };
        gone.extend(before.iter().filter(|hold| after.binary_search(hold).is_err()).map(entry));
        new.extend(after.iter().filter(|hold| before.binary_search(hold).is_err()).map(entry));
        if !reservation.is_active() {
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
    let nowhere = Place::default();
    for (function, rows) in [("delete_holds", gone), ("insert_holds", new)] {
        let place = |row: &[Entry<'a>]| row[0].hold.place.unwrap_or(&nowhere);
        statement
            .call(function, &rows)
            .column(|row| At(row[row.len() - 1].reservation.create_time))
            .column(|row| row[0].hold.standing as i16)
            .column(|row| row[0].key.owner_id.as_str())
            .column(|row| row[0].hold.sku_id.as_str())
            .column(|row| row[0].reservation.warehouse_id.as_str())
            .column(|row| place(row).0.as_str())
            .column(|row| place(row).1.as_str())
            .column(|row| column(row, |entry| entry.key.id.as_str()).join("\n"));
    }

    past.sort_unstable();
    past.dedup();
    statement
        .call("insert_past_holds", &past)
        .column(|(key, _)| key.owner_id.as_str())
        .column(|(_, sku)| sku.as_str())
        .column(|(key, _)| key.id.as_str());
}

impl Lease<'_> {
    pub async fn holders(&mut self, keys: &[HoldersKey]) -> Result<Vec<Holders>> {
        let query = sqlx::query(
            "SELECT k.n, h.standing, h.create_time, h.reservation_ids
             FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[])
                  WITH ORDINALITY k (owner, sku, warehouse, location, batch, most, n),
             LATERAL (SELECT * FROM stockade.holds
                      WHERE stockade.sku_key(owner_id, sku_id) = stockade.sku_key(k.owner, k.sku)
                        AND stockade.place_key(warehouse_id, location_id, batch_no)
                          = stockade.place_key(k.warehouse, k.location, k.batch)
                        AND (owner_id, sku_id, warehouse_id, location_id, batch_no)
                          = (k.owner, k.sku, k.warehouse, k.location, k.batch) AND standing > 0
                      ORDER BY standing DESC, create_time DESC LIMIT k.most + 1) h
             ORDER BY k.n, h.standing DESC, h.create_time DESC",
        )
        .bind(column(keys, |key| key.item.owner_id.as_str()))
        .bind(column(keys, |key| key.item.sku_id.as_str()))
        .bind(column(keys, |key| key.item.warehouse_id.as_str()))
        .bind(column(keys, |key| key.place.0.as_str()))
        .bind(column(keys, |key| key.place.1.as_str()))
        .bind(column(keys, |key| i64::from(key.limit)));
        let mut pages = vec![Holders::default(); keys.len()];
        let rows = self.all::<(i64, i16, At, Vec<String>)>(query).await?;
        for (number, standing, At(time), ids) in rows {
            let index = usize::try_from(number - 1).unwrap_or_default();
            let page = &mut pages[index];
            let is_expiring = standing == Standing::Expiring as i16;
            let standing = if is_expiring { Standing::Expiring } else { Standing::Firm };
            page.first.get_or_insert((standing, time));
            if page.reservation_ids.len() < keys[index].limit as usize {
                page.reservation_ids.extend(ids.iter().map(|id| ReservationId::trusted(id)));
            } else {
                // The page has every holder that ranks above all of the first row left out.
                page.cut_at.get_or_insert(Rank(
                    standing,
                    Time(time.0 + 1),
                    ReservationId::default(),
                ));
            }
        }
        Ok(pages)
    }
}
