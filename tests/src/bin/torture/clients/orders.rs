//! Random writes of an order service: reservations, and every step of their lives.

use std::time::Duration;

use fastrand::Rng;
use stockade_api::v1::{self, ChangeKind, ShortagePolicy};

use super::draft::{Desk, Draft, Paper, request, take_any};
use crate::{
    history::{Supply, Term, WriteId},
    items::{Item, ONE, Quantity, Shelf, parse, some, text},
};

/// The id of a line that names a shelf, which an amendment would have to honour.
const PARTICULAR: &str = "particular";
/// A deadline is either within this or a day away.
pub const LONGEST_SHORT_TTL: Duration = Duration::from_millis(1500);

pub fn authorize(rng: &mut Rng, desk: &Desk, id: WriteId) -> Draft {
    use ShortagePolicy::{AllOrNothing, AsAvailable, WholeLines};
    let policy = [AllOrNothing, AllOrNothing, WholeLines, AsAvailable][rng.usize(..4)];
    let first = Item::to_write(rng);
    let shelf = (rng.u8(..10) == 0).then(|| Shelf::any(rng));
    let more = if shelf.is_none() && rng.u8(..4) == 0 { rng.usize(1..=2) } else { 0 };
    let mut wanted = vec![(first, some(rng, 4))];
    wanted.extend((0..more).map(|_| (first.neighbour(rng), some(rng, 4))));

    let mut terms = Vec::new();
    let mut lines = Vec::new();
    for (item, quantity) in wanted {
        // Under AS_AVAILABLE, the least scrap of stock is reason to grant.
        let needed = if policy == AsAvailable { 1 } else { quantity };
        terms.push((item, Term::Needs(Supply::Available, shelf, needed)));
        terms.extend((policy == AllOrNothing).then_some((item, Term::Reserves(quantity))));
        lines.push(v1::RequestedLine {
            line_id: shelf.map(|_| PARTICULAR.into()),
            location_id: shelf.map(|shelf| shelf.location().into()),
            batch_no: shelf.map(|shelf| shelf.batch().into()),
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
            lines,
        }
    );
    Draft::new(ChangeKind::Reserve, terms, request)
}

fn line(item: Item, quantity: Quantity) -> v1::RequestedLine {
    v1::RequestedLine { sku_id: item.sku(), quantity: text(quantity), ..Default::default() }
}

/// Often so short that the next step races the deadline. A few outlast the run, so that only a
/// wrong clock can end them.
fn ttl(rng: &mut Rng) -> prost_types::Duration {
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
    let step = Step {
        id,
        reservation_id: reservation.reservation_id.clone(),
        expected_version: (rng.u8(..10) == 0).then_some(reservation.version),
        item: Item::named(&reservation.warehouse_id, &line.sku_id),
        line,
    };
    let draft = match (rng.u8(..100), line.allocations.first()) {
        (0..2, Some(allocation)) => step.short_pick(allocation),
        (2..7, Some(allocation)) => step.pick(rng, allocation),
        (7..15, _) if line.line_id != PARTICULAR => step.amend(rng),
        (15..21, _) => step.confirm(),
        (21..27, _) => step.extend(rng),
        (27..65, _) => step.commit(rng),
        _ => step.release(rng),
    };
    Some(Draft { borrowed: Some(Paper::Reservation(reservation)), races, ..draft })
}

/// A step, and the line that it is about if it is about one.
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
        let request =
            step!(self, CommitReservationRequest { all, lines, release_remainder: rng.bool() });
        Draft::new(ChangeKind::Commit, terms, request)
    }

    fn release(self, rng: &mut Rng) -> Draft {
        let all = rng.u8(..4) > 0;
        let part = v1::ReleaseLine {
            line_id: self.line.line_id.clone(),
            quantity: text(ONE),
            ..Default::default()
        };
        let lines = if all { Vec::new() } else { vec![part] };
        let request =
            step!(self, ReleaseReservationRequest { all, lines, allow_missing: rng.bool() });
        Draft::new(ChangeKind::Release, Vec::new(), request)
    }

    fn confirm(self) -> Draft {
        Draft::new(ChangeKind::Confirm, Vec::new(), step!(self, ConfirmReservationRequest {}))
    }

    fn extend(self, rng: &mut Rng) -> Draft {
        let request = step!(self, ExtendReservationRequest { ttl: Some(ttl(rng)) });
        Draft::new(ChangeKind::Extend, Vec::new(), request)
    }

    fn amend(self, rng: &mut Rng) -> Draft {
        let target = some(rng, 5);
        let line_id = Some(self.line.line_id.clone());
        let lines = vec![v1::RequestedLine { line_id, ..line(self.item, target) }];
        let terms = vec![(self.item, Term::Needs(Supply::Available, None, target))];
        Draft::new(ChangeKind::Amend, terms, step!(self, AmendReservationRequest { lines }))
    }

    fn short_pick(self, allocation: &v1::Allocation) -> Draft {
        let request = step!(
            self,
            ReportShortPickRequest {
                line_id: self.line.line_id.clone(),
                location_id: allocation.location_id.clone(),
                batch_no: allocation.batch_no.clone(),
            }
        );
        Draft::new(ChangeKind::ShortPick, Vec::new(), request)
    }

    /// Now and then from another shelf than it was told, where it may take another's stock.
    fn pick(self, rng: &mut Rng, allocation: &v1::Allocation) -> Draft {
        let Some(from) = Shelf::named(&allocation.location_id, &allocation.batch_no) else {
            return self.confirm();
        };
        let from = if rng.u8(..3) == 0 { Shelf::any(rng) } else { from };
        let quantity = parse(&allocation.quantity);
        let claim =
            v1::MoveLine { reservation_id: Some(self.reservation_id), ..Default::default() };
        super::floor::move_stock(self.id, self.item, from, quantity, claim)
    }
}
