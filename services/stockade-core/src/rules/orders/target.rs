//! What every step of a reservation's life starts with: finding it, and honouring its deadline.

use crate::{
    Item, Key, LineId, Reason, Refusal, Reservation, ReservationId, ReservationState, SkuId,
    Version, WarehouseId,
    refusal::refuse,
    tx::{INCONSISTENT, Stop, Tx, expect_version},
};

/// The reservation that a request is about.
#[derive(Clone, Debug)]
pub struct Target {
    pub reservation_id: ReservationId,
    pub expected_version: Option<Version>,
}

impl Target {
    pub(super) fn key(&self, tx: &Tx) -> Key {
        Key::reservation(&tx.origin.owner_id, &self.reservation_id)
    }

    pub(super) fn check_version(&self, reservation: &Reservation) -> Result<(), Stop> {
        let what = format_args!("reservation {}", self.reservation_id);
        expect_version(&what, reservation.version, self.expected_version)
    }

    /// The active reservation, to be edited and put back. `skus` says which of its items the rule
    /// works on: their losses are dealt with first, so that nothing expired or recalled is ever shipped.
    pub(super) fn open(
        &self,
        tx: &mut Tx,
        skus: impl FnOnce(&Reservation) -> Vec<SkuId>,
    ) -> Result<(Key, Reservation), Stop> {
        let key = self.key(tx);
        tx.check_active(&key)?;
        let reservation = tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?;
        self.check_version(reservation)?;
        let (warehouse, skus) = (reservation.warehouse_id.clone(), skus(reservation));
        tx.require_items(&warehouse, &skus)?;
        tx.subject = Some(key.clone());
        for sku in &skus {
            tx.apply_losses(&tx.item_key(&warehouse, sku))?;
        }
        let reservation = tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?.clone();
        Ok((key, reservation))
    }
}

/// For [`Target::open`]: every item of which something is reserved or short.
pub(super) fn outstanding(reservation: &Reservation) -> Vec<SkuId> {
    reservation.outstanding_skus().cloned().collect()
}

pub(crate) fn line_index(key: &Key, reservation: &Reservation, id: &LineId) -> Result<usize, Stop> {
    match reservation.lines.iter().position(|line| line.line_id == *id) {
        Some(index) => Ok(index),
        None => refuse!(LineNotFound, "reservation {} has no line {id}", key.id),
    }
}

impl Tx<'_> {
    /// The reservation's state, if there is one and the caller may see it, having performed its
    /// expiry if that is due. Says whether it did.
    pub(super) fn look_up(&mut self, key: &Key) -> Result<Option<(ReservationState, bool)>, Stop> {
        let Some(reservation) = self.get::<Reservation>(key)? else { return Ok(None) };
        let warehouse = reservation.warehouse_id.clone();
        if !warehouse.is_empty() && !self.origin.warehouses.allows(&warehouse) {
            refuse!(
                PermissionDenied,
                "reservation {} is in a warehouse that this token may not touch",
                key.id
            );
        }
        let (state, is_overdue) = (reservation.state, reservation.is_overdue(self.moment.now));
        self.revealed_warehouse = warehouse;
        if is_overdue {
            self.expire(key)?;
            return Ok(Some((ReservationState::Expired, true)));
        }
        Ok(Some((state, false)))
    }

    pub(crate) fn check_active(&mut self, key: &Key) -> Result<(), Stop> {
        let id = &key.id;
        match self.look_up(key)? {
            None => refuse!(ReservationNotFound, "there is no reservation {id}"),
            Some((ReservationState::Active, _)) => Ok(()),
            Some((ReservationState::Expired, just_now)) => {
                let cause =
                    format!("reservation {id} passed its deadline and its stock was returned");
                Err(stop(Refusal::new(Reason::ReservationExpired, cause), just_now))
            }
            Some((state, _)) => {
                refuse!(ReservationClosed, "reservation {id} is already {}", state.as_str())
            }
        }
    }

    /// Gives a change to each of these items that exists, so that watchers see the step, and so
    /// that the item's version guards its list of holders.
    pub(crate) fn touch<'s>(
        &mut self,
        warehouse: &WarehouseId,
        skus: impl IntoIterator<Item = &'s SkuId>,
    ) -> Result<(), Stop> {
        let skus: Vec<_> = skus.into_iter().collect();
        self.require_items(warehouse, skus.iter().copied())?;
        for sku in skus {
            let key = self.item_key(warehouse, sku);
            if self.get::<Item>(&key)?.is_some() {
                self.edit::<Item>(&key)?;
            }
        }
        Ok(())
    }
}

pub(super) fn stop(refusal: Refusal, has_expired: bool) -> Stop {
    if has_expired { Stop::RefusedAfterExpiry(refusal) } else { Stop::Refused(refusal) }
}
