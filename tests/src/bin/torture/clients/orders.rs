//! Random writes of an order service: reservations, and every step of their lives.

use std::time::Duration;

use fastrand::Rng;
use stockade_api::v1::{self, ChangeKind, ShortagePolicy};

use super::{
    draft::{Desk, Draft, Paper, parts, request, take_any},
    floor::in_seconds,
    returns,
    sourcing::sourcing,
};
use crate::{
    history::{Supply, Term, WriteId},
    items::{Item, ONE, Quantity, Shelf, parse, some, text},
};

/// The id of a line that names a shelf, which an amendment would have to honour.
const PARTICULAR: &str = "particular";
/// A deadline is either within this or a day away.
pub const LONGEST_SHORT_TTL: Duration = Duration::from_millis(1500);

pub fn policy(rng: &mut Rng) -> ShortagePolicy {
    use ShortagePolicy::{AllOrNothing, AsAvailable, Backorder, WholeLines};
    [AllOrNothing, AllOrNothing, WholeLines, AsAvailable, Backorder][rng.usize(..5)]
}

pub fn priority(rng: &mut Rng) -> i32 {
    [-1, 0, 0, 0, 1, 2][rng.usize(..6)]
}

/// An order in one warehouse.
pub fn authorize(rng: &mut Rng, desk: &Desk, id: WriteId) -> Draft {
    use ShortagePolicy::{AllOrNothing, AsAvailable, Backorder};
    let (policy, first) = (policy(rng), Item::to_write(rng));
    let is_particular = first.has_particular_lines() && policy != Backorder && rng.u8(..5) == 0;
    let shelf = is_particular.then(|| Shelf::any(rng));
    let need_time = (policy == Backorder && rng.u8(..4) == 0).then(|| in_seconds(rng.i64(1..4)));
    let more = if shelf.is_none() && rng.u8(..4) == 0 { rng.usize(1..=2) } else { 0 };
    let mut wanted = vec![(first, some(rng, 4))];
    wanted.extend((0..more).map(|_| (first.neighbour(rng), some(rng, 4))));

    let mut terms = Vec::new();
    let mut lines = Vec::new();
    for (item, quantity) in wanted {
        // Under AS_AVAILABLE, the least scrap of stock is reason to grant.
        let needed = if policy == AsAvailable { 1 } else { quantity };
        let supply = match policy {
            Backorder if need_time.is_none() => Supply::Promisable,
            Backorder => Supply::Assured,
            _ => Supply::Available,
        };
        terms.push((item, Term::Needs(supply, shelf, needed)));
        terms.extend((policy == Backorder).then_some((item, Term::Backorders(quantity))));
        terms.extend((policy == AllOrNothing).then_some((item, Term::Reserves(quantity))));
        lines.push(v1::RequestedLine {
            line_id: shelf.map(|_| PARTICULAR.into()),
            location_id: shelf.map(|shelf| shelf.location().into()),
            batch_no: shelf.map(|shelf| shelf.batch().into()),
            need_time,
            ..line(item, quantity)
        });
    }
    if rng.u8(..if first.is_busy() { 40 } else { 3 }) == 0 {
        let version = desk.shown[first.index()].0;
        lines[0].expected_version = Some(version);
        terms.push((first, Term::ExpectsVersion(version)));
    }
    let request = request!(
        id,
        AuthorizeReservationRequest {
            warehouse_id: first.warehouse().into(),
            ttl: (rng.u8(..3) == 0).then(|| ttl(rng)),
            policy: policy.into(),
            priority: priority(rng),
            lines,
        }
    );
    Draft::new(ChangeKind::Reserve, terms, request)
}

pub fn line(item: Item, quantity: Quantity) -> v1::RequestedLine {
    v1::RequestedLine { sku_id: item.sku(), quantity: text(quantity), ..Default::default() }
}

/// Often so short that the next step races the deadline. A few outlast the run, so that only a
/// wrong clock can end them.
pub fn ttl(rng: &mut Rng) -> prost_types::Duration {
    let ttl = match rng.u8(..10) {
        0 => Duration::from_hours(24),
        1..5 => LONGEST_SHORT_TTL * rng.u32(1..=150) / 150,
        _ => Duration::from_millis(rng.u64(10..100)),
    };
    ttl.try_into().expect("a short duration")
}

/// The next step of an open reservation, if there is one.
pub fn advance(rng: &mut Rng, desk: &mut Desk, id: WriteId) -> Option<Draft> {
    let reservation = take_any(rng, &mut desk.reservations)?;
    let races = rng.u8(..8) == 0;
    if races {
        desk.reservations.push(reservation.clone());
    }
    let line = &reservation.lines[rng.usize(..reservation.lines.len())];
    let parts = parts(&reservation, line);
    let open = parts.iter().filter(|part| part.reserved + part.waiting > 0);
    let item = rng
        .choice(open.collect::<Vec<_>>())
        .or(parts.first())
        .map_or_else(|| Item::named(&reservation.warehouse_ids[0], &line.sku_id), |part| part.item);
    let allocation = line.allocations.iter().find(|held| held.warehouse_id == item.warehouse());
    let step = Step {
        id,
        reservation_id: reservation.reservation_id.clone(),
        expected_version: (rng.u8(..10) == 0).then_some(reservation.version),
        item,
        line,
    };
    let draft = match (rng.u8(..100), allocation) {
        (0..2, Some(allocation)) => step.short_pick(allocation),
        (2..7, Some(allocation)) => step.pick(rng, allocation),
        (7..13, _) if line.line_id != PARTICULAR => step.amend(rng),
        (13..16, _) if line.line_id != PARTICULAR => step.move_line(),
        (16..21, _) => step.amend_order(rng),
        (21..26, _) => step.confirm(rng),
        (26..30, _) => step.extend(rng),
        (30..33, _) => {
            returns::reverse(rng, desk, id, &reservation).unwrap_or_else(|| step.commit(rng))
        }
        (33..68, _) => step.commit(rng),
        _ => step.release(rng),
    };
    Some(Draft { borrowed: Some(Paper::Reservation(reservation)), races, ..draft })
}

/// A step, and the line and item that it is about if it is about one.
struct Step<'a> {
    id: WriteId,
    reservation_id: String,
    expected_version: Option<u64>,
    item: Item,
    line: &'a v1::ReservationLine,
}

/// `step!(self, Type { field: value })` is a write about the step's reservation.
macro_rules! step {
    ($step:ident, $type:ident { $($fields:tt)* }) => {
        request!($step.id, $type {
            reservation_id: $step.reservation_id,
            expected_version: $step.expected_version,
            $($fields)*
        })
    };
}

impl Step<'_> {
    fn warehouse(&self) -> String {
        self.item.warehouse().into()
    }

    fn commit(self, rng: &mut Rng) -> Draft {
        let all = rng.u8(..4) > 0;
        let place = (rng.u8(..3) == 0).then(|| Shelf::any(rng));
        let part = v1::CommitLine {
            line_id: self.line.line_id.clone(),
            quantity: text(ONE),
            location_id: place.map(|place| place.location().into()),
            batch_no: place.map(|place| place.batch().into()),
        };
        let terms = vec![(self.item, Term::Needs(Supply::Free, place, ONE))];
        let lines = if all { Vec::new() } else { vec![part] };
        // Another writer may have split the line by now, and then some of it needs a warehouse.
        let is_for_a_part = !all || rng.u8(..4) == 0;
        let (warehouse_id, release_remainder) =
            (is_for_a_part.then(|| self.warehouse()), rng.bool());
        let request =
            step!(self, CommitReservationRequest { all, lines, release_remainder, warehouse_id });
        Draft { is_for_a_part, ..Draft::new(ChangeKind::Commit, terms, request) }
    }

    fn release(self, rng: &mut Rng) -> Draft {
        let all = rng.u8(..4) > 0;
        let part = v1::ReleaseLine {
            line_id: self.line.line_id.clone(),
            quantity: text(ONE),
            ..Default::default()
        };
        let lines = if all { Vec::new() } else { vec![part] };
        let is_for_a_part = rng.u8(..5) == 0;
        let (warehouse_id, allow_missing) = (is_for_a_part.then(|| self.warehouse()), rng.bool());
        let request =
            step!(self, ReleaseReservationRequest { all, lines, allow_missing, warehouse_id });
        Draft { is_for_a_part, ..Draft::new(ChangeKind::Release, Vec::new(), request) }
    }

    fn confirm(self, rng: &mut Rng) -> Draft {
        let request = step!(self, ConfirmReservationRequest { allow_short: rng.bool() });
        Draft::new(ChangeKind::Confirm, Vec::new(), request)
    }

    fn extend(self, rng: &mut Rng) -> Draft {
        let request = step!(self, ExtendReservationRequest { ttl: Some(ttl(rng)) });
        Draft::new(ChangeKind::Extend, Vec::new(), request)
    }

    fn amend(self, rng: &mut Rng) -> Draft {
        let target = some(rng, 5);
        let line_id = Some(self.line.line_id.clone());
        let lines = vec![v1::RequestedLine { line_id, ..line(self.item, target) }];
        let terms = vec![(self.item, Term::Needs(Supply::Assured, None, target))];
        Draft::new(ChangeKind::Amend, terms, step!(self, AmendReservationRequest { lines }))
    }

    /// To the other warehouse, with the same quantity.
    fn move_line(self) -> Draft {
        let v1::ReservationLine { line_id, committed, reserved, short, .. } = self.line;
        let (to, target) =
            (self.item.in_other_warehouse(), parse(committed) + parse(reserved) + parse(short));
        let lines = vec![v1::RequestedLine {
            line_id: Some(line_id.clone()),
            warehouse_id: Some(to.warehouse().into()),
            ..line(to, target)
        }];
        let terms = vec![(to, Term::Needs(Supply::Assured, None, target))];
        Draft::new(ChangeKind::Amend, terms, step!(self, AmendReservationRequest { lines }))
    }

    /// Changes the warehouses, the policy or the priority, and no quantity.
    fn amend_order(self, rng: &mut Rng) -> Draft {
        let mut request = step!(self, AmendReservationRequest {});
        match rng.u8(..5) {
            0 => request.priority = Some(priority(rng)),
            1 => request.policy = Some(policy(rng).into()),
            2 => request.sourcing = Some(sourcing(rng)),
            _ => {
                let warehouse_ids = vec![self.item.in_other_warehouse().warehouse().into()];
                request.sourcing = Some(v1::Sourcing { warehouse_ids, ..Default::default() });
            }
        }
        Draft::new(ChangeKind::Amend, Vec::new(), request)
    }

    fn short_pick(self, allocation: &v1::Allocation) -> Draft {
        let request = step!(
            self,
            ReportShortPickRequest {
                line_id: self.line.line_id.clone(),
                location_id: allocation.location_id.clone(),
                batch_no: allocation.batch_no.clone(),
                warehouse_id: Some(allocation.warehouse_id.clone()),
            }
        );
        Draft { is_for_a_part: true, ..Draft::new(ChangeKind::ShortPick, Vec::new(), request) }
    }

    /// Now and then from another shelf than it was told, where it may take another's stock.
    fn pick(self, rng: &mut Rng, allocation: &v1::Allocation) -> Draft {
        let Some(from) = Shelf::named(&allocation.location_id, &allocation.batch_no) else {
            return self.confirm(rng);
        };
        let from = if rng.u8(..3) == 0 { Shelf::any(rng) } else { from };
        let quantity = parse(&allocation.quantity);
        let claim =
            v1::MoveLine { reservation_id: Some(self.reservation_id), ..Default::default() };
        let pick = super::floor::move_stock(self.id, self.item, from, quantity, claim);
        Draft { is_for_a_part: true, ..pick }
    }
}
