//! `ConfirmReservation` and `ExtendReservation`: remove or move the deadline.

use std::time::Duration;

use super::{Target, target::outstanding};
use crate::{
    ChangeKind, Time,
    rules::Rule,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Confirm {
    pub target: Target,
}

#[derive(Clone, Debug)]
pub struct Extend {
    pub target: Target,
    pub ttl: Duration,
}

impl Rule for Confirm {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Confirm);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        replace_deadline(tx, &self.target, None)
    }
}

impl Rule for Extend {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Extend);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        replace_deadline(tx, &self.target, Some(tx.moment.now + self.ttl))
    }
}

/// A reservation without a deadline never gets one: a delayed extend must not put a paid hold at risk.
fn replace_deadline(tx: &mut Tx, target: &Target, deadline: Option<Time>) -> Result<(), Stop> {
    let (key, mut reservation) = target.open(tx, outstanding)?;
    reservation.expire_time = reservation.expire_time.and(deadline);
    tx.touch(&reservation.warehouse_id, reservation.outstanding_skus())?;
    tx.put(key, reservation);
    Ok(())
}
