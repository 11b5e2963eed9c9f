//! What every step of a reservation's life starts with: finding it, and honouring its deadline.

use super::parts::Parts;
use crate::{
    Item, Key, Label, Need, Reason, Refusal, Reservation, ReservationId, ReservationState, Version,
    WarehouseId,
    refusal::refuse,
    tx::{INCONSISTENT, Stop, Tx, expect_version},
};

/// The reservation that a request is about.
#[derive(Clone, Debug)]
pub struct Target {
    pub reservation_id: ReservationId,
    /// Only its part there.
    pub warehouse_id: Option<WarehouseId>,
    pub expected_version: Option<Version>,
}

impl Target {
    pub(super) fn key(&self, tx: &Tx) -> Key {
        Key::reservation(&tx.origin.owner_id, &self.reservation_id)
    }

    pub(super) fn parts<'a>(&'a self, tx: &Tx<'a>) -> Parts<'a> {
        Parts::of(tx, self.warehouse_id.as_ref())
    }

    pub(super) fn check_version(&self, reservation: &Reservation) -> Result<(), Stop> {
        let what = format_args!("reservation {}", self.reservation_id);
        expect_version(&what, reservation.version, self.expected_version)
    }

    /// The active reservation, to be edited and put back. `items` says which the rule works on: their
    /// losses are dealt with first, so that nothing expired or recalled is ever shipped.
    pub(super) fn open(
        &self,
        tx: &mut Tx,
        items: impl FnOnce(&Key, &Reservation) -> Vec<Key>,
    ) -> Result<(Key, Reservation), Stop> {
        let key = self.key(tx);
        tx.check_active(&key, self.warehouse_id.as_ref())?;
        let reservation = tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?;
        self.check_version(reservation)?;
        let items = items(&key, reservation);
        tx.require(items.iter().cloned().map(Need::Record))?;
        tx.subject = Some(key.clone());
        tx.for_all(&items, Tx::apply_losses)?;
        let reservation = tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?.clone();
        Ok((key, reservation))
    }
}

impl Tx<'_> {
    /// The state of the reservation's parts that the caller means, if there is such a reservation,
    /// having performed its expiry if that is due. Says whether it did.
    pub(super) fn look_up(
        &mut self,
        key: &Key,
        only: Option<&WarehouseId>,
    ) -> Result<Option<(ReservationState, bool)>, Stop> {
        let Some(reservation) = self.get::<Reservation>(key)? else { return Ok(None) };
        let (id, granted, parts) = (&key.id, &self.origin.warehouses, Parts::of(self, only));
        if reservation.is_hidden_from(granted) {
            refuse!(
                PermissionDenied,
                "reservation {id} is in a warehouse that this token may not touch"
            );
        }
        let meant = reservation.lines.iter().filter(|line| parts.has(line));
        let is_elsewhere = !reservation.lines.is_empty() && meant.clone().next().is_none();
        let (state, is_overdue) =
            (reservation.state_of(meant), reservation.is_overdue(self.moment.now));
        let seen = reservation.lines_in(granted).map(|line| line.warehouse_id.clone());
        let (mut seen, biz_no): (Vec<_>, _) = (seen.collect(), reservation.biz_no.clone());
        self.revealed.append(&mut seen);
        if let Some(only) = only.filter(|_| is_elsewhere) {
            refuse!(ReservationNotFound, "reservation {id} is not in warehouse {only}");
        }
        let is_alone = self.inherited_biz_no.as_ref().is_none_or(|other| *other == biz_no);
        self.inherited_biz_no = Some(if is_alone { biz_no } else { Label::default() });
        if is_overdue {
            self.expire(key)?;
            return Ok(Some((ReservationState::Expired, true)));
        }
        Ok(Some((state, false)))
    }

    pub(crate) fn check_active(
        &mut self,
        key: &Key,
        only: Option<&WarehouseId>,
    ) -> Result<(), Stop> {
        let id = &key.id;
        match self.look_up(key, only)? {
            None => refuse!(ReservationNotFound, "there is no reservation {id}"),
            Some((ReservationState::Active, _)) => Ok(()),
            Some((ReservationState::Expired, just_now)) => {
                let cause =
                    format!("reservation {id} passed its deadline and its stock was returned");
                Err(stop(Refusal::new(Reason::ReservationExpired, cause), just_now))
            }
            Some((state, _)) => {
                let there = only.map_or_default(|only| format!(" in warehouse {only}"));
                refuse!(ReservationClosed, "reservation {id} is already {}{there}", state.as_str())
            }
        }
    }

    /// Gives a change to each of these items that exists, so that watchers see the step, and so
    /// that the item's version guards its list of holders.
    pub(crate) fn touch(&mut self, items: &[Key]) -> Result<(), Stop> {
        self.require(items.iter().cloned().map(Need::Record))?;
        for key in items {
            if self.get::<Item>(key)?.is_some() {
                self.edit::<Item>(key)?;
            }
        }
        Ok(())
    }
}

pub(super) fn stop(refusal: Refusal, has_expired: bool) -> Stop {
    if has_expired { Stop::RefusedAfterExpiry(refusal) } else { Stop::Refused(refusal) }
}
