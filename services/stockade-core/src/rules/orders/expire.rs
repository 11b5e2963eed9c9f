//! The expiry of a reservation. It does nothing before the deadline, so any replica's sweeper may send it.

use crate::{
    ChangeKind, Key, Reservation, ReservationId, ReservationState,
    rules::Rule,
    tx::{INCONSISTENT, Stop, Tx},
};

/// Returns the stock of a reservation that has passed its deadline.
#[derive(Clone, Debug)]
pub struct Expire {
    pub reservation_id: ReservationId,
    /// Return only this many lines, since the items of all would not fit in one request.
    pub most_lines: Option<usize>,
}

impl Rule for Expire {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Expire);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = Key::reservation(&tx.origin.owner_id, &self.reservation_id);
        let due = tx.get::<Reservation>(&key)?.filter(|found| found.is_overdue(tx.moment.now));
        match due.zip(self.most_lines) {
            Some((reservation, most)) if reservation.outstanding_skus().count() > most => {
                let mut reservation = reservation.clone();
                let Reservation { warehouse_id, lines, .. } = &mut reservation;
                for line in
                    lines.iter_mut().filter(|line| line.outstanding().is_positive()).take(most)
                {
                    tx.touch(warehouse_id, [&line.sku_id])?;
                    tx.release(warehouse_id, line, line.outstanding())?;
                }
                tx.put(key, reservation);
                Ok(())
            }
            _ => tx.look_up(&key).map(drop),
        }
    }
}

impl Tx<'_> {
    pub(super) fn expire(&mut self, key: &Key) -> Result<(), Stop> {
        let mut reservation = self.get::<Reservation>(key)?.ok_or(INCONSISTENT)?.clone();
        self.kind = Some(ChangeKind::Expire);
        self.release_all(&mut reservation)?;
        reservation.state = ReservationState::Expired;
        self.put(key.clone(), reservation);
        Ok(())
    }
}
