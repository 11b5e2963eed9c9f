//! Takes a corrected expiry to the reservations that hold the batch. An allocation has its own copy of
//! the expiry, so one that differs from its position's has not been reviewed yet.

use super::{
    Eviction,
    holders::{LAST_PAGE, page_sizes},
};
use crate::{
    Allocation, Among, Item, Key, Quantity, Reservation, Review,
    tx::{INCONSISTENT, Stop, Tx},
};

/// Each position costs a round trip, so one request sees to no more than this many.
const MOST_POSITIONS: usize = 8;

impl Tx<'_> {
    /// Reviews as many of the item's holders as the request still has time for.
    pub fn review_holders(&mut self, key: &Key) -> Result<(), Stop> {
        let mut eviction = self.eviction(key);
        for _ in 0..MOST_POSITIONS {
            let Some(review) = eviction.item()?.reviews.last().cloned() else { break };
            if !eviction.review_position(review)? {
                break;
            }
        }
        Ok(())
    }
}

impl Eviction<'_, '_> {
    /// Works on the last of the item's reviews, and says whether there was time to end it.
    fn review_position(&mut self, Review { place, mut from }: Review) -> Result<bool, Stop> {
        let among = Among::position(&place);
        for limit in page_sizes().take_while(|limit| *limit <= LAST_PAGE) {
            let Some(page) = self.affordable_page(&among, limit, from)? else { break };
            for holder in self.candidates(&among, page) {
                self.review(&holder)?;
            }
            self.tx.eviction_work.has_begun = true;
            let reviews = &mut self.tx.edit::<Item>(self.key)?.reviews;
            reviews.pop();
            from = page.cut_at;
            if from.is_none() {
                return Ok(true);
            }
            reviews.push(Review { place: place.clone(), from });
        }
        Ok(false)
    }

    /// Gives a holder's allocations their positions' expiries. It loses those that have become too
    /// short for its lines.
    pub(super) fn review(&mut self, holder: &Key) -> Result<(), Stop> {
        let (key, now, item) = (self.key, self.tx.moment.now, self.item()?);
        let Some(reservation) = self.tx.get::<Reservation>(holder)? else { return Ok(()) };
        let is_current = |held: &Allocation| {
            item.position(&held.place).is_some_and(|there| there.expire_time == held.expire_time)
        };
        if reservation.lines_on(key).flat_map(|line| &line.allocations).all(is_current) {
            return Ok(());
        }
        let rank = reservation.rank(holder.reservation_id(), false);
        let lost = self.tx.edit_claims(key, holder, |item, reservation| {
            let mut lost = Quantity::ZERO;
            for line in reservation.lines.iter_mut().filter(|line| line.is_on(key)) {
                for at in (0..line.allocations.len()).rev() {
                    let Allocation { place, quantity, expire_time, picked } =
                        line.allocations[at].clone();
                    let position = item.position(&place)?;
                    line.allocations[at].expire_time = position.expire_time;
                    let is_sooner = position
                        .expire_time
                        .is_some_and(|new| expire_time.is_none_or(|old| new < old));
                    if is_sooner && !line.constraints.anywhere().accepts(position, now) {
                        line.lose(item, &place, picked, quantity);
                        lost += quantity;
                    }
                }
            }
            Some(lost)
        })?;
        let lost = lost.ok_or(INCONSISTENT)?;
        if lost.is_positive() { self.note_loss(&rank, lost) } else { Ok(()) }
    }
}
