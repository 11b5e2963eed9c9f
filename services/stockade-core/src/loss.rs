//! When stock vanishes under reservations, the physical truth wins. The item shows it at once, however
//! many reservations there are; [`crate::eviction`] then takes the loss to them.

use crate::{
    Item, Key, Kind, Lock, LockKind, Quantity, Record, Scope, Text,
    tx::{Stop, Tx},
};

impl Tx<'_> {
    /// Brings the item up to its layout, locks its expired batches, takes from reservations whatever is
    /// no longer there, and fills those that wait. It edits the item only if there is something to do.
    ///
    /// Only the request that takes or brings stock starts on the holders. Later ones see to their own
    /// reservation alone, so that orders stay quick while the sweeper works through the rest.
    pub fn apply_losses(&mut self, key: &Key) -> Result<(), Stop> {
        self.follow_layout(key)?;
        self.lock_expired(key)?;
        let is_displaced = self.displace(key)?;
        self.lock_freed(key)?;
        if is_displaced {
            self.evict(key)?;
        }
        if let Some(subject) = self.subject.as_ref().filter(|key| key.kind == Kind::Reservation)
            && self.get::<Item>(key)?.is_some_and(Item::has_holders_to_reach)
        {
            self.catch_up(key, &subject.clone())?;
            self.displace(key)?;
        }
        self.lock_freed(key)?;
        let is_behind = self.before(key)?.and_then(Record::item).is_some_and(Item::is_behind);
        self.serve_queues(key, is_displaced || self.is_sweep || !is_behind)
    }

    /// Gives the standing locks that spare reservations whatever is free in their scopes.
    fn lock_freed(&mut self, key: &Key) -> Result<(), Stop> {
        let Some(item) = self.get::<Item>(key)? else { return Ok(()) };
        let has_free = |lock: &Lock| {
            let mut within = item.positions.iter().filter(|p| lock.scope.matches(&p.place));
            within.any(|position| position.counts.free().is_positive())
        };
        let locks = item.locks.iter().enumerate();
        let waiting = locks.filter(|(_, lock)| lock.free_only && has_free(lock));
        for index in waiting.map(|(index, _)| index).collect::<Vec<_>>() {
            self.edit::<Item>(key)?.fill_lock(index, Quantity::MAX, true);
        }
        Ok(())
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
                    create_time: now,
                    ..Lock::default()
                })
            });
            item.lock_more(index, &place, quantity);
        }
        Ok(())
    }
}
