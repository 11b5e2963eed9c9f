//! Random reversals of what a reservation has shipped.

use fastrand::Rng;
use stockade_api::v1::{self, ChangeKind};

use super::draft::{Desk, Draft, request};
use crate::{
    history::{Term, WriteId, request_id},
    items::{Item, Shelf, parse, some, text},
};

/// The goods go on sale, under a lock or back to the order. Some may have come back already.
pub fn reverse(
    rng: &mut Rng,
    desk: &mut Desk,
    id: WriteId,
    reservation: &v1::Reservation,
) -> Option<Draft> {
    let line = rng.choice(&reservation.lines)?;
    let shipped = rng.choice(&line.committed_from)?;
    let shelf = Shelf::named(Shelf::any(rng).location(), &shipped.batch_no)?;
    let item = Item::named(&shipped.warehouse_id, &line.sku_id);
    let quantity = parse(&shipped.quantity).min(some(rng, 3));
    let keep_reserved = rng.u8(..3) == 0;
    let lock_id = (!keep_reserved && rng.u8(..4) == 0).then(|| request_id(id));
    desk.locks.extend(lock_id.clone().map(|lock_id| (item, lock_id)));

    let mut terms = vec![(item, Term::Adds(Some(shelf), quantity))];
    terms.extend(keep_reserved.then_some((item, Term::KeepsReserved)));
    let request = request!(
        id,
        ReverseCommitRequest {
            reservation_id: reservation.reservation_id.clone(),
            warehouse_id: Some(item.warehouse().into()),
            keep_reserved,
            lock_id,
            lines: vec![v1::ReverseLine {
                line_id: line.line_id.clone(),
                quantity: text(quantity),
                location_id: shelf.location().into(),
                batch_no: Some(shelf.batch().into()),
            }],
        }
    );
    Some(Draft::new(ChangeKind::ReverseCommit, terms, request))
}
