//! `ConfirmReservation` and `ExtendReservation`: remove or move the deadline.

use std::time::Duration;

use super::Target;
use crate::{
    ChangeKind, Key, Line, Reservation, Time,
    refusal::refuse,
    rules::Rule,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Confirm {
    pub target: Target,
    pub allow_short: bool,
}

#[derive(Clone, Debug)]
pub struct Extend {
    pub target: Target,
    pub ttl: Duration,
}

impl Rule for Confirm {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Confirm);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (key, reservation) = open_whole(tx, &self.target)?;
        let losing = reservation.lines.iter().find(|line| line.lost.is_positive());
        if let Some(Line { line_id, sku_id, lost, .. }) = losing.filter(|_| !self.allow_short) {
            refuse!(
                ReservationShort,
                "line {line_id} of reservation {} has lost {lost} of SKU {sku_id}: amend it, or set allow_short to wait for that",
                key.id
            );
        }
        replace_deadline(tx, key, reservation, None)
    }
}

impl Rule for Extend {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Extend);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (key, reservation) = open_whole(tx, &self.target)?;
        replace_deadline(tx, key, reservation, Some(tx.moment.now + self.ttl))
    }
}

/// All parts share the one deadline.
fn open_whole(tx: &mut Tx, target: &Target) -> Result<(Key, Reservation), Stop> {
    let parts = target.parts(tx);
    let (key, reservation) = target.open(tx, |key, found| parts.outstanding(key, found))?;
    parts.check_whole(&key, &reservation)?;
    Ok((key, reservation))
}

/// A reservation without a deadline never gets one: a delayed extend must not put a paid hold at risk.
fn replace_deadline(
    tx: &mut Tx,
    key: Key,
    mut reservation: Reservation,
    deadline: Option<Time>,
) -> Result<(), Stop> {
    reservation.expire_time = reservation.expire_time.and(deadline);
    tx.touch(&reservation.outstanding_items(&key.owner_id))?;
    tx.put(key, reservation);
    Ok(())
}
