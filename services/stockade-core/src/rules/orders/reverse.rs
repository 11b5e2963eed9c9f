//! `ReverseCommit`: undoes a shipment, or takes a return.

use std::collections::BTreeMap;

use super::{Target, parts::PartsByLine, target::stop};
use crate::{
    BatchNo, ChangeKind, Item, Line, LineId, LocationId, LockId, Place, Quantity, Reason, Refusal,
    Reservation, ReservationState, Time, ZoneUse,
    refusal::{check_total, refuse},
    rules::{
        At, Rule,
        floor::arrival::{Arrival, arrival_lock},
    },
    tally::add_at,
    tx::{INCONSISTENT, Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct ReverseCommit {
    pub target: Target,
    pub lines: Vec<ReverseLine>,
    pub return_as: ReturnAs,
}

#[derive(Clone, Debug)]
pub struct ReverseLine {
    pub line_id: LineId,
    pub quantity: Quantity,
    /// Where the goods are put.
    pub location_id: LocationId,
    pub batch_no: Option<BatchNo>,
}

/// What becomes of the goods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReturnAs {
    ForSale,
    Reserved,
    Locked(LockId),
}

/// Goods of one batch that come back to one part of a line.
struct Return {
    line: usize,
    at: At,
    quantity: Quantity,
    expire_time: Option<Time>,
}

impl Rule for ReverseCommit {
    const KIND: Option<ChangeKind> = Some(ChangeKind::ReverseCommit);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let key = self.target.key(tx);
        match tx.look_up(&key, self.target.warehouse_id.as_ref())? {
            None => refuse!(ReservationNotFound, "there is no reservation {}", key.id),
            Some((_, true)) => {
                let cause = format!("reservation {} has expired, and shipped nothing", key.id);
                return Err(stop(Refusal::new(Reason::ExceedsCommitted, cause), true));
            }
            Some(_) => {}
        }
        let mut reservation = tx.get::<Reservation>(&key)?.ok_or(INCONSISTENT)?.clone();
        self.target.check_version(&reservation)?;
        let (mut returns, parts) = (Vec::new(), self.target.parts(tx).by_line(&key, &reservation));
        for line in &self.lines {
            returns.extend(self.book(tx, &parts, &mut reservation, line)?);
        }
        tx.require_units(returns.iter().map(|back| (&back.at.sku_id, back.quantity)))?;
        tx.for_all(&returns, |tx, back| {
            tx.require_arrivals(&reservation.lines[back.line].warehouse_id, [&back.at])
        })?;
        for back in returns {
            self.take_in(tx, &mut reservation.lines[back.line], &back)?;
        }
        if self.return_as == ReturnAs::Reserved {
            reservation.state = ReservationState::Active;
        }
        tx.subject = Some(key.clone());
        tx.put(key, reservation);
        Ok(())
    }
}

impl Line {
    /// What it has shipped and not had back, by batch, or of one batch.
    fn returnable(&self, only: Option<&BatchNo>) -> BTreeMap<BatchNo, Quantity> {
        let shipped = self.committed_from.iter().map(|from| (&from.place.batch_no, from.quantity));
        let mut left = BTreeMap::<_, Quantity>::new();
        for (batch, quantity) in
            shipped.chain(self.returns.iter().map(|(batch, back)| (batch, -*back)))
        {
            *left.entry(batch.clone()).or_default() += quantity;
        }
        left.retain(|batch, left| left.is_positive() && only.is_none_or(|only| only == batch));
        left
    }

    /// Counts goods as never having left, the last that were shipped first.
    fn unship(&mut self, batch: &BatchNo, mut quantity: Quantity) {
        self.unshipped += quantity;
        self.short += quantity;
        for from in
            self.committed_from.iter_mut().rev().filter(|from| from.place.batch_no == *batch)
        {
            from.quantity -= from.quantity.supply(&mut quantity);
        }
        self.committed_from.retain(|from| from.quantity.is_positive());
    }
}

impl ReverseCommit {
    /// Finds the part and batches that a line's goods were shipped from, and books their return there.
    fn book(
        &self,
        tx: &Tx,
        parts: &PartsByLine,
        reservation: &mut Reservation,
        wanted: &ReverseLine,
    ) -> Result<Vec<Return>, Stop> {
        let ReverseLine { line_id: id, quantity, location_id, batch_no } = wanted;
        let batch_no = batch_no.as_ref();
        let of_part = |index: usize| reservation.lines[index].returnable(batch_no).into_values();
        let most: Quantity = parts.all(id)?.iter().copied().flat_map(of_part).sum();
        if *quantity > most {
            let of_batch = batch_no.map_or_default(|batch| format!(" of batch \"{batch}\""));
            refuse!(
                ExceedsCommitted,
                "line {id} has shipped {most}{of_batch} that has not come back, not {quantity}"
            );
        }
        let index = parts.one(reservation, id, |line| !line.returnable(batch_no).is_empty())?;
        let line = &mut reservation.lines[index];
        tx.check_units_of(&line.sku_id, *quantity, most)?;
        let batches = line.returnable(batch_no);
        if batches.len() > 1 && *quantity < most {
            refuse!(
                InvalidField("lines.batch_no"),
                "line {id} has shipped {} batches: give batch_no to say which has come back",
                batches.len()
            );
        }
        let mut returns = Vec::new();
        for (batch, quantity) in
            batches.into_iter().map(|(batch, left)| (batch, left.min(*quantity)))
        {
            // A named batch's expiry is remembered, and may have been corrected since.
            let mut unnamed = line
                .committed_from
                .iter()
                .filter(|from| batch.is_empty() && from.place.batch_no == batch);
            let expire_time = unnamed.next_back().and_then(|from| from.expire_time);
            if self.return_as == ReturnAs::Reserved {
                line.unship(&batch, quantity);
            } else {
                add_at(&mut line.returns, &batch, quantity);
            }
            let at =
                At { sku_id: line.sku_id.clone(), place: Place::new(location_id.clone(), batch) };
            returns.push(Return { line: index, at, quantity, expire_time });
        }
        check_total(&line.sku_id, line.returned())?;
        Ok(returns)
    }

    fn take_in(&self, tx: &mut Tx, line: &mut Line, back: &Return) -> Result<(), Stop> {
        let &Return { at: At { ref place, .. }, quantity, expire_time, .. } = back;
        let key = line.item(&tx.origin.owner_id);
        let lock = if let ReturnAs::Locked(id) = &self.return_as { Some(id) } else { None };
        let arrival = Arrival::new(place, quantity, tx.moment.now);
        match tx.arrive(&key, Arrival { expire_time, lock: arrival_lock(lock), ..arrival }) {
            Err(Stop::Refused(Refusal { reason: Reason::BatchExpiryConflict, .. })) => refuse!(
                BatchExpiryConflict,
                "line {} shipped goods with no batch_no, and those in stock now have another expiry: take these in with ReceiveStock, under a batch_no of their own",
                line.line_id
            ),
            other => other?,
        }
        if self.return_as == ReturnAs::Reserved {
            // At a pack bench or a dock they are as good as picked, and no picker is sent there.
            let item = tx.edit::<Item>(&key)?;
            let picked = item.at(place).zone_use == ZoneUse::NotForSale;
            line.hold(item, place, picked, quantity);
        }
        Ok(())
    }
}
