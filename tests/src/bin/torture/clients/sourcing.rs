//! Random orders that leave the choice of warehouses to the service, or draw on another order.

use fastrand::Rng;
use stockade_api::v1::{self, ChangeKind, ShortagePolicy};

use super::{
    draft::{Desk, Draft, parts, request},
    orders::{line, policy, priority, ttl},
};
use crate::{
    history::{Term, WriteId, write_id},
    items::{Item, WAREHOUSES, some},
};

/// Both warehouses, named in either order or not at all.
pub fn sourcing(rng: &mut Rng) -> v1::Sourcing {
    let mut warehouse_ids: Vec<String> = WAREHOUSES.map(Into::into).into();
    rng.shuffle(&mut warehouse_ids);
    if rng.bool() {
        warehouse_ids.clear();
    }
    let destination = rng.bool().then_some(v1::Point { latitude: 52.5, longitude: 13.4 });
    v1::Sourcing { warehouse_ids, destination, max_warehouses: None }
}

/// Its lines are large enough that many must be split, and each is for another SKU.
pub fn authorize(rng: &mut Rng, id: WriteId) -> Draft {
    let (policy, first) = (policy(rng), Item::to_write(rng));
    let mut items = vec![first];
    for _ in 0..rng.usize(..3) {
        let next = first.neighbour(rng);
        if !items.contains(&next) {
            items.push(next);
        }
    }

    let is_whole = matches!(policy, ShortagePolicy::AllOrNothing | ShortagePolicy::Backorder);
    let (mut terms, mut lines) = (Vec::new(), Vec::new());
    for item in items {
        let (quantity, is_pinned) = (some(rng, 6), rng.u8(..8) == 0);
        terms.push((item, Term::Sourced { quantity, is_pinned, is_whole }));
        let warehouse_id = is_pinned.then(|| item.warehouse().into());
        lines.push(v1::RequestedLine { warehouse_id, ..line(item, quantity) });
    }
    let max_warehouses = (rng.u8(..6) == 0).then_some(1);
    terms.extend(max_warehouses.map(|_| (first, Term::OneWarehouse)));
    let request = request!(
        id,
        AuthorizeReservationRequest {
            sourcing: Some(v1::Sourcing { max_warehouses, ..sourcing(rng) }),
            ttl: (rng.u8(..3) == 0).then(|| ttl(rng)),
            policy: policy.into(),
            priority: priority(rng),
            lines,
        }
    );
    Draft::new(ChangeKind::Reserve, terms, request)
}

/// The source stays on the desk, so that other writers act on it at the same time.
pub fn draw(rng: &mut Rng, desk: &Desk, id: WriteId) -> Option<Draft> {
    let source = rng.choice(&desk.reservations)?;
    let held = source.lines.iter().flat_map(|line| parts(source, line));
    let part = rng.choice(held.filter(|part| part.reserved > 0).collect::<Vec<_>>())?;
    let (item, quantity, is_sourced) = (part.item, part.reserved.min(some(rng, 3)), rng.bool());
    let asked = if is_sourced {
        Term::Sourced { quantity, is_pinned: false, is_whole: true }
    } else {
        Term::Reserves(quantity)
    };
    let terms = vec![(item, asked), (item, Term::DrawsOn(write_id(&source.reservation_id)?))];
    let request = request!(
        id,
        AuthorizeReservationRequest {
            warehouse_id: if is_sourced { "" } else { item.warehouse() }.into(),
            sourcing: is_sourced.then(|| sourcing(rng)),
            from_reservation_id: Some(source.reservation_id.clone()),
            ttl: (rng.u8(..3) == 0).then(|| ttl(rng)),
            lines: vec![line(item, quantity)],
        }
    );
    Some(Draft::new(ChangeKind::Reserve, terms, request))
}
