//! `AuthorizeReservation`: claims stock.

use std::time::Duration;

use super::{
    RequestedLine,
    serve::{Planned, Take, outdated, serve},
    target::stop,
};
use crate::{
    ChangeKind, Key, Line, Need, Reason, Refusal, Reservation, ReservationId, ReservationState,
    ShortagePolicy, WarehouseId,
    refusal::refuse,
    rules::Rule,
    sourcing::Sourcing,
    tx::{Stop, Tx},
};

#[derive(Clone, Debug)]
pub struct Authorize {
    pub source: Source,
    pub reservation_id: ReservationId,
    pub ttl: Option<Duration>,
    pub policy: ShortagePolicy,
    pub priority: i32,
    /// The reservation to draw on. The policy is then not to backorder.
    pub from_reservation_id: Option<ReservationId>,
    /// Their ids differ.
    pub lines: Vec<RequestedLine>,
}

/// Where an order is to ship from.
#[derive(Clone, Debug)]
pub enum Source {
    Warehouse(WarehouseId),
    Chosen(Box<Sourcing>),
}

impl Rule for Authorize {
    const KIND: Option<ChangeKind> = Some(ChangeKind::Reserve);

    fn run(&self, tx: &mut Tx) -> Result<(), Stop> {
        let owner = &tx.origin.owner_id;
        let key = Key::reservation(owner, &self.reservation_id);
        let source = self.from_reservation_id.as_ref().map(|id| Key::reservation(owner, id));
        let (mut reservation, takes) = self.draft(tx);
        let items: Vec<_> = reservation.lines.iter().map(|line| line.item(owner)).collect();
        let products = self.lines.iter().map(|line| Key::product(owner, &line.sku_id));
        let records = items.iter().chain(&source).cloned().map(Need::Record);
        tx.require(records.chain(products.chain([key.clone()]).map(Need::Vacancy)))?;
        check_unused(tx, &key)?;
        if let Some(source) = &source {
            tx.check_active(source, self.warehouse())?;
            tx.inherited_biz_no = None;
        }
        for line in &self.lines {
            if let Some(warehouse) = line.warehouse_id.as_ref().or(self.warehouse()) {
                tx.expect_item_version(
                    &tx.item_key(warehouse, &line.sku_id),
                    line.expected_version,
                )?;
            }
            line.check_product(tx)?;
        }
        if let Source::Chosen(sourcing) = &self.source {
            tx.accept(&sourcing.plan)?;
            // The plan was made before there was a reservation to draw on.
            if takes.is_empty() {
                return Err(outdated());
            }
        }
        tx.for_all(&items, |tx, item| {
            tx.apply_losses(item)?;
            source.as_ref().map_or(Ok(()), |source| tx.catch_up(item, source))
        })?;
        serve(tx, (&key, &mut reservation), &takes, source.as_ref())?.refuse_under(self.policy)?;
        tx.subject = Some(key.clone());
        tx.put(key, reservation);
        Ok(())
    }
}

fn check_unused(tx: &mut Tx, key: &Key) -> Result<(), Stop> {
    match tx.look_up(key, None)? {
        None => Ok(()),
        Some((ReservationState::Active, _)) => refuse!(
            ReservationExists,
            "reservation {} exists: amend it, or use another reservation_id",
            key.id
        ),
        Some((state, has_expired)) => {
            let cause = format!("reservation {} is already {}", key.id, state.as_str());
            Err(stop(Refusal::new(Reason::ReservationClosed, cause), has_expired))
        }
    }
}

impl Authorize {
    fn warehouse(&self) -> Option<&WarehouseId> {
        if let Source::Warehouse(id) = &self.source { Some(id) } else { None }
    }

    /// The reservation while all of it is short, and the order in which to serve it.
    fn draft(&self, tx: &Tx) -> (Reservation, Vec<Take>) {
        let mut reservation = Reservation {
            biz_no: tx.origin.biz_no.clone(),
            policy: self.policy,
            priority: self.priority,
            expire_time: self.ttl.map(|ttl| tx.moment.now + ttl),
            create_time: tx.moment.now,
            ..Reservation::default()
        };
        let mut takes = Vec::with_capacity(self.lines.len());
        let mut add = |part: Line, need_time, planned| {
            takes.push(Take { line: reservation.lines.len(), need_time, planned });
            reservation.lines.push(part);
        };
        match &self.source {
            Source::Warehouse(id) => {
                self.lines
                    .iter()
                    .for_each(|line| add(line.part(id, line.quantity), line.need_time, None));
                Take::sort(&mut takes, &reservation);
            }
            Source::Chosen(sourcing) => {
                let mut shares = sourcing.plan.shares_by_line();
                let mut turns = Vec::new();
                for line in &self.lines {
                    for (turn, share) in shares.remove(&line.line_id).unwrap_or_default() {
                        let planned = Planned {
                            from_shelf: share.from_shelf,
                            is_named: sourcing.names(line),
                        };
                        add(
                            line.part(&share.warehouse_id, share.quantity),
                            line.need_time,
                            Some(planned),
                        );
                        turns.push(turn);
                    }
                }
                takes.sort_by_key(|take| turns[take.line]);
            }
        }
        (reservation, takes)
    }
}
