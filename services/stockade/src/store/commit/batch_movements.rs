//! Keeps the table that a batch is traced through, so that a trace need not read its SKU's ledger.

use std::collections::BTreeMap;

use stockade_core::{BatchNo, Change, Quantity, ReservationId};

use super::{parts::DecidedRequest, statement::Statement};
use crate::store::types::{At, serialize};

struct Row<'a> {
    request: &'a DecidedRequest<'a>,
    change: &'a Change,
    batch_no: &'a BatchNo,
    quantity: Quantity,
}

impl<'a> Row<'a> {
    fn shipped(&self) -> Option<&'a ReservationId> {
        let detail = &self.change.detail;
        detail.reservation_ids.first().filter(|_| detail.kind.ships())
    }
}

pub(super) fn write(requests: &[DecidedRequest], statement: &mut Statement) {
    let mut rows = Vec::new();
    for request in requests {
        for change in request.changes {
            let mut gains = BTreeMap::<_, Quantity>::new();
            for moved in change.detail.movements.iter().filter(|m| !m.place.batch_no.is_empty()) {
                *gains.entry(&moved.place.batch_no).or_default() +=
                    moved.after.on_hand - moved.before.on_hand;
            }
            let gains = gains.into_iter().filter(|(_, gain)| !gain.is_zero());
            rows.extend(gains.map(|(batch_no, quantity)| Row {
                request,
                change,
                batch_no,
                quantity,
            }));
        }
    }
    statement
        .call("insert_batch_movements", &rows)
        .column("event_ids", |row| row.change.event_id.0)
        .column("create_times", |row| At(row.change.create_time))
        .item_keys(|row| &row.change.key)
        .column("batches", |row| row.batch_no.as_str())
        .column("kinds", |row| serialize(&row.change.detail.kind).replace('"', ""))
        .column("quantities", |row| String::from(row.quantity))
        .column("reservation_ids", |row| row.shipped().map_or("", ReservationId::as_str))
        .column("biz_nos", |row| row.request.biz_no.as_str())
        .column("transfer_ids", |row| row.change.detail.transfer_id.as_str())
        .column("request_ids", |row| row.request.origin.request_id.as_str());
}
