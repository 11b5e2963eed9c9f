//! When stock vanishes under reservations, the physical truth wins. The item shows it at once, however
//! many reservations there are; [`crate::eviction`] then takes the loss to them.

use crate::{
    Item, Key, Kind, Lock, LockKind, Quantity, Scope, Text,
    tx::{Stop, Tx},
};

impl Tx<'_> {
    /// Locks the item's expired batches, and takes from reservations whatever is no longer there.
    /// It edits the item only if there is something to do.
    ///
    /// Only the request that causes a loss starts on its holders. Later ones see to their own
    /// reservation alone, so that orders stay quick while the sweeper works through the rest.
    pub fn apply_losses(&mut self, key: &Key) -> Result<(), Stop> {
        self.lock_expired(key)?;
        if self.displace(key)? {
            self.evict(key)?;
        }
        match self.subject.as_ref().filter(|subject| subject.kind == Kind::Reservation) {
            Some(subject) if self.has_displaced(key)? => self.evict_unbacked(key, &subject.clone()),
            _ => Ok(()),
        }
    }

    pub fn has_displaced(&self, key: &Key) -> Result<bool, Stop> {
        Ok(self.get::<Item>(key)?.is_some_and(|item| !item.displaced.is_empty()))
    }

    /// Brings each position's `reserved` down to what is there, and says whether any was above. Where
    /// stock has become free again, displaced holders get it back untouched.
    fn displace(&mut self, key: &Key) -> Result<bool, Stop> {
        let Some(item) = self.get::<Item>(key)? else { return Ok(false) };
        let shifts = item.positions.iter().filter_map(|position| {
            let shift = -position.counts.free().min(item.displaced_at(&position.place));
            (!shift.is_zero()).then(|| (position.place.clone(), shift))
        });
        let shifts: Vec<(_, Quantity)> = shifts.collect();
        for (place, shift) in &shifts {
            self.edit::<Item>(key)?.displace(place, *shift);
        }
        Ok(shifts.iter().any(|(_, shift)| shift.is_positive()))
    }

    fn lock_expired(&mut self, key: &Key) -> Result<(), Stop> {
        let now = self.moment.now;
        let Some(item) = self.get::<Item>(key)? else { return Ok(()) };
        let expired: Vec<_> = (item.positions.iter())
            .filter(|position| {
                !position.keeps_past(now) && position.counts.unlocked().is_positive()
            })
            .map(|position| (position.place.clone(), position.counts.unlocked()))
            .collect();
        for (place, quantity) in expired {
            let lock_id = self.new_lock_id("expired");
            let item = self.edit::<Item>(key)?;
            let holds_batch =
                |lock: &Lock| lock.kind == LockKind::Expiry && lock.scope.matches(&place);
            let index = item.locks.iter().position(holds_batch).unwrap_or_else(|| {
                item.add_lock(Lock {
                    lock_id,
                    kind: LockKind::Expiry,
                    reason: Text::trusted("expired"),
                    scope: Scope { location_id: None, batch_no: Some(place.batch_no.clone()) },
                    holdings: Vec::new(),
                    create_time: now,
                })
            });
            item.lock_more(index, &place, quantity);
        }
        Ok(())
    }
}
