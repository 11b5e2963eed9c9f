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
            Some((reservation, most))
                if reservation.outstanding_items(&key.owner_id).len() > most =>
            {
                let mut reservation = reservation.clone();
                tx.inherited_biz_no = Some(reservation.biz_no.clone());
                for line in
                    reservation.lines.iter_mut().filter(|line| line.is_outstanding()).take(most)
                {
                    tx.touch(&[line.item(&key.owner_id)])?;
                    tx.release(line, line.outstanding())?;
                }
                tx.put(key, reservation);
                Ok(())
            }
            _ => tx.look_up(&key, None).map(drop),
        }
    }
}

impl Tx<'_> {
    pub(super) fn expire(&mut self, key: &Key) -> Result<(), Stop> {
        let mut reservation = self.get::<Reservation>(key)?.ok_or(INCONSISTENT)?.clone();
        self.kind = Some(ChangeKind::Expire);
        self.release_all(&mut reservation, |_| true)?;
        reservation.state = ReservationState::Expired;
        self.put(key.clone(), reservation);
        Ok(())
    }
}
