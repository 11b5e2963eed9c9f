//! Random writes about supply that has not arrived: inbounds, receipts against them, and limits.

use fastrand::Rng;
use stockade_api::v1::{self, ChangeKind};

use super::{
    draft::{Desk, Draft, Paper, request, take_any},
    floor::in_seconds,
};
use crate::{
    history::{Term, WriteId, request_id, write_id},
    items::{Item, ONE, Shelf, some, text},
};

pub fn any(rng: &mut Rng, desk: &mut Desk, id: WriteId) -> Draft {
    let (item, choice) = (Item::to_write(rng), rng.u8(..10));
    if choice == 0 {
        return set_backorder_limit(rng, id, item);
    }
    let open = if choice > 2 { take_any(rng, &mut desk.inbounds) } else { None };
    let Some(open) = open else {
        let mut items = vec![item, item.neighbour(rng)];
        items.dedup();
        return put(rng, id, id, &items);
    };
    let inbound = write_id(&open.inbound_id).expect("one of the run's inbounds");
    let items: Vec<_> =
        open.lines.iter().map(|line| Item::named(&open.warehouse_id, &line.sku_id)).collect();
    let draft = match choice {
        3 => put(rng, id, inbound, &items),
        4..7 => receive(rng, id, inbound, &items),
        _ => close(id, inbound, &items),
    };
    Draft { borrowed: Some(Paper::Inbound(open)), ..draft }
}

/// Some dates pass at once, and a SKU but the first may be left out.
fn put(rng: &mut Rng, id: WriteId, inbound: WriteId, items: &[Item]) -> Draft {
    let (mut terms, mut lines) = (Vec::new(), Vec::new());
    for &item in items {
        if item == items[0] || rng.u8(..4) > 0 {
            let quantity = some(rng, 6);
            terms.push((item, Term::Expects(inbound, quantity)));
            lines.push(v1::ExpectedLine { sku_id: item.sku(), quantity: text(quantity) });
        } else if inbound != id {
            terms.push((item, Term::Expects(inbound, 0)));
        }
    }
    let request = request!(
        id,
        PutInboundRequest {
            warehouse_id: items[0].warehouse().into(),
            inbound_id: request_id(inbound),
            expect_time: Some(in_seconds(rng.i64(0..5))),
            lines,
        }
    );
    Draft::new(ChangeKind::PutInbound, terms, request)
}

/// It may be more than is expected.
fn receive(rng: &mut Rng, id: WriteId, inbound: WriteId, items: &[Item]) -> Draft {
    let (item, shelf, quantity) = (items[rng.usize(..items.len())], Shelf::any(rng), some(rng, 4));
    let terms =
        vec![(item, Term::Adds(Some(shelf), quantity)), (item, Term::Delivers(inbound, quantity))];
    let request = request!(
        id,
        ReceiveStockRequest {
            warehouse_id: item.warehouse().into(),
            inbound_id: Some(request_id(inbound)),
            lines: vec![v1::ReceiveLine {
                sku_id: item.sku(),
                location_id: shelf.location().into(),
                batch_no: shelf.batch().into(),
                quantity: text(quantity),
                ..Default::default()
            }],
        }
    );
    Draft::new(ChangeKind::Receive, terms, request)
}

fn close(id: WriteId, inbound: WriteId, items: &[Item]) -> Draft {
    let terms = items.iter().map(|&item| (item, Term::ClosesInbound(inbound))).collect();
    let (warehouse_id, inbound_id) = (items[0].warehouse().into(), request_id(inbound));
    let request = request!(id, CloseInboundRequest { warehouse_id, inbound_id });
    Draft::new(ChangeKind::CloseInbound, terms, request)
}

fn set_backorder_limit(rng: &mut Rng, id: WriteId, item: Item) -> Draft {
    let quantity = rng.i32(0..6) * ONE;
    let request = request!(
        id,
        SetBackorderLimitRequest {
            warehouse_id: item.warehouse().into(),
            sku_id: item.sku(),
            quantity: text(quantity),
        }
    );
    Draft::new(ChangeKind::SetBackorderLimit, vec![(item, Term::BackorderLimit(quantity))], request)
}
