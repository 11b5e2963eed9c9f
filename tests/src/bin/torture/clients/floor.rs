//! Random writes of the warehouse floor and the catalog. They keep stock flowing, and scarce.

use std::time::Duration;

use fastrand::Rng;
use prost_types::Timestamp;
use stockade_api::v1::{self, ChangeKind, ProductStatus};
use stockade_tests::harness::OWNER;
use tokio::time::sleep;

use super::{
    attempt,
    draft::{Desk, Draft, Paper, request, take_any},
};
use crate::{
    cluster::REPLICAS,
    history::{SECOND, Supply, Term, WriteId, now, request_id},
    items::{Item, LOT, ONE, Quantity, Shelf, WAREHOUSES, expiring_batch, parse, some, text},
    run::Run,
};

/// The reason of every recall, which tells its locks from others.
const RECALL: &str = "recall";
/// With more than this on hand, an item is written down instead of restocked.
const ENOUGH: Quantity = 60 * ONE;

pub fn restock(rng: &mut Rng, desk: &mut Desk, id: WriteId) -> Draft {
    let (item, shelf, quantity) = (Item::to_write(rng), Shelf::any(rng), some(rng, 6));
    if desk.shown[item.index()].1.iter().sum::<Quantity>() > ENOUGH {
        return adjust(id, item, shelf, -quantity);
    }
    if item.is_perishable() && rng.u8(..8) == 0 {
        return receive(id, item, shelf, quantity, expiring_in(1));
    }
    let lock_id = (rng.u8(..30) == 0).then(|| request_id(id));
    desk.locks.extend(lock_id.clone().map(|lock_id| (item, lock_id)));
    let line = v1::ReceiveLine { batch_no: shelf.batch().into(), lock_id, ..Default::default() };
    receive(id, item, shelf, quantity, line)
}

/// Gives a quiet item more than the run can sell of a batch that only a wrong clock can expire.
pub fn receive_good_batch(rng: &mut Rng, id: WriteId) -> Draft {
    let item = Item::stocks().find(|item| !item.is_busy()).expect("some items are quiet");
    receive(id, item, Shelf::any(rng), 10_000 * ONE, expiring_in(20 * 24 * 60 * 60))
}

pub fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp { seconds: now() / SECOND + seconds, nanos: 0 }
}

fn expiring_in(seconds: i64) -> v1::ReceiveLine {
    let expiry = in_seconds(seconds);
    let batch_no = expiring_batch(expiry.seconds);
    v1::ReceiveLine { batch_no, expire_time: Some(expiry), ..Default::default() }
}

/// `batch` names the batch that arrives in the shelf's location, and any lock on it.
fn receive(
    id: WriteId,
    item: Item,
    shelf: Shelf,
    quantity: Quantity,
    batch: v1::ReceiveLine,
) -> Draft {
    let line = v1::ReceiveLine {
        sku_id: item.sku(),
        location_id: shelf.location().into(),
        quantity: text(quantity),
        ..batch
    };
    let terms = vec![(item, Term::Adds(Shelf::named(&line.location_id, &line.batch_no), quantity))];
    let warehouse_id = item.warehouse().into();
    let request = request!(id, ReceiveStockRequest { warehouse_id, lines: vec![line] });
    Draft::new(ChangeKind::Receive, terms, request)
}

/// Any write of the floor's but a receipt.
pub fn other(rng: &mut Rng, desk: &mut Desk, id: WriteId) -> Option<Draft> {
    let (item, shelf, quantity) = (Item::to_write(rng), Shelf::any(rng), some(rng, 3));
    Some(match rng.u8(..100) {
        0..10 => adjust(id, item, shelf, if rng.bool() { quantity } else { -quantity }),
        10..20 => count(rng, desk, id, item, shelf),
        20..23 => move_position(id, item, shelf),
        23..35 => move_stock(id, item, shelf, quantity, v1::MoveLine::default()),
        35..45 => {
            desk.locks.push((item, request_id(id)));
            lock(id, item, shelf, (rng.u8(..5) > 0).then_some(quantity))
        }
        45 if rng.u8(..4) == 0 => recall(id, item),
        45..52 => lift_recall(id, take_any(rng, &mut desk.recalls)?),
        52..72 => take_any(rng, &mut desk.locks).map(|(item, lock)| unlock(rng, id, item, lock))?,
        72..80 => dispatch(id, item, shelf, quantity),
        80..83 => cancel_transfer(id, take_any(rng, &mut desk.transfers)?, shelf),
        83..95 => take_any(rng, &mut desk.transfers).map(|open| receive_transfer(rng, id, open))?,
        95..99 => set_safety_stock(id, item, rng.i32(0..4) * ONE),
        _ => change_product(rng, id),
    })
}

fn adjust(id: WriteId, item: Item, shelf: Shelf, delta: Quantity) -> Draft {
    let terms = [Term::Adds(Some(shelf), delta), Term::Needs(Supply::OnHand, Some(shelf), -delta)];
    let request = request!(
        id,
        AdjustStockRequest {
            warehouse_id: item.warehouse().into(),
            reason: "breakage".into(),
            lines: vec![v1::AdjustLine {
                sku_id: item.sku(),
                location_id: shelf.location().into(),
                batch_no: shelf.batch().into(),
                delta: text(delta),
                expected_version: None,
            }],
        }
    );
    Draft::new(ChangeKind::Adjust, on(item, terms), request)
}

fn on(item: Item, terms: impl IntoIterator<Item = Term>) -> Vec<(Item, Term)> {
    terms.into_iter().map(|term| (item, term)).collect()
}

fn count(rng: &mut Rng, desk: &Desk, id: WriteId, item: Item, shelf: Shelf) -> Draft {
    let expected = rng.bool().then(|| desk.shown[item.index()].1[shelf.index()]);
    let counted = rng.i32(0..10) * ONE;
    let request = request!(
        id,
        CountStockRequest {
            warehouse_id: item.warehouse().into(),
            force: expected.is_none(),
            lines: vec![v1::CountLine {
                sku_id: item.sku(),
                location_id: shelf.location().into(),
                batch_no: shelf.batch().into(),
                counted_quantity: text(counted),
                expected_on_hand: expected.map_or_default(text),
                ..Default::default()
            }],
        }
    );
    Draft::new(ChangeKind::Count, on(item, [Term::Counts { shelf, expected, counted }]), request)
}

/// `claim` says whose stock it is.
pub fn move_stock(
    id: WriteId,
    item: Item,
    from: Shelf,
    quantity: Quantity,
    claim: v1::MoveLine,
) -> Draft {
    let terms = [
        Term::Adds(Some(from), -quantity),
        Term::Adds(Some(from.next()), quantity),
        Term::Needs(Supply::Free, Some(from), quantity),
    ];
    let request = request!(
        id,
        MoveStockRequest {
            warehouse_id: item.warehouse().into(),
            lines: vec![v1::MoveLine {
                sku_id: item.sku(),
                location_id: from.location().into(),
                batch_no: from.batch().into(),
                to_location_id: from.next().location().into(),
                quantity: text(quantity),
                ..claim
            }],
        }
    );
    Draft::new(ChangeKind::Move, on(item, terms), request)
}

fn move_position(id: WriteId, item: Item, from: Shelf) -> Draft {
    let line = v1::MoveLine {
        sku_id: item.sku(),
        location_id: from.location().into(),
        batch_no: from.batch().into(),
        to_location_id: from.next().location().into(),
        with_claims: true,
        ..Default::default()
    };
    let request =
        request!(id, MoveStockRequest { warehouse_id: item.warehouse().into(), lines: vec![line] });
    Draft::new(
        ChangeKind::Move,
        on(item, [Term::MovesAll(from), Term::Needs(Supply::OnHand, Some(from), 1)]),
        request,
    )
}

fn recall(id: WriteId, item: Item) -> Draft {
    let request = request!(
        id,
        RecallBatchRequest {
            lock_id: request_id(id),
            sku_id: item.sku(),
            batch_no: LOT.into(),
            reason: RECALL.into()
        }
    );
    Draft::new(ChangeKind::RecallBatch, Vec::new(), request)
}

fn lift_recall(id: WriteId, lock_id: String) -> Draft {
    Draft::new(ChangeKind::LiftRecall, Vec::new(), request!(id, LiftRecallRequest { lock_id }))
}

/// Without a quantity, it stands over the shelf.
fn lock(id: WriteId, item: Item, shelf: Shelf, quantity: Option<Quantity>) -> Draft {
    let terms =
        quantity.map(|q| [Term::Locks(shelf, q), Term::Needs(Supply::Unlocked, Some(shelf), q)]);
    let request = request!(
        id,
        LockStockRequest {
            warehouse_id: item.warehouse().into(),
            lock_id: request_id(id),
            reason: "damaged".into(),
            sku_id: item.sku(),
            location_id: Some(shelf.location().into()),
            batch_no: Some(shelf.batch().into()),
            quantity: quantity.map_or_default(text),
            all: quantity.is_none(),
        }
    );
    Draft::new(ChangeKind::Lock, on(item, terms.into_iter().flatten()), request)
}

fn unlock(rng: &mut Rng, id: WriteId, item: Item, lock_id: String) -> Draft {
    let (all, write_off) = (rng.u8(..8) > 0, rng.bool());
    let request = request!(
        id,
        UnlockStockRequest {
            warehouse_id: item.warehouse().into(),
            lock_id,
            all,
            quantity: if all { String::new() } else { text(ONE) },
            write_off,
        }
    );
    Draft::new(ChangeKind::Unlock, on(item, write_off.then_some(Term::WritesOffLocked)), request)
}

fn dispatch(id: WriteId, item: Item, shelf: Shelf, quantity: Quantity) -> Draft {
    let terms = vec![
        (item, Term::Adds(Some(shelf), -quantity)),
        (item, Term::Needs(Supply::Free, Some(shelf), quantity)),
        (item.in_other_warehouse(), Term::InTransit(quantity)),
    ];
    let request = request!(
        id,
        DispatchTransferRequest {
            warehouse_id: item.warehouse().into(),
            transfer_id: request_id(id),
            expect_time: id.is_multiple_of(2).then(|| in_seconds(2)),
            to_warehouse_id: item.in_other_warehouse().warehouse().into(),
            lines: vec![v1::DispatchLine {
                sku_id: item.sku(),
                location_id: shelf.location().into(),
                batch_no: shelf.batch().into(),
                quantity: text(quantity),
                lock_id: None,
            }],
        }
    );
    Draft::new(ChangeKind::DispatchTransfer, terms, request)
}

fn receive_transfer(rng: &mut Rng, id: WriteId, transfer: v1::Transfer) -> Draft {
    let line = &transfer.lines[0];
    let item = Item::named(&transfer.to_warehouse_id, &line.sku_id);
    let location = Shelf::any(rng).location();
    let quantity = parse(&line.in_transit).min(some(rng, 3));
    let request = request!(
        id,
        ReceiveTransferRequest {
            warehouse_id: item.warehouse().into(),
            transfer_id: transfer.transfer_id.clone(),
            close: rng.u8(..3) == 0,
            lines: vec![v1::ReceiveTransferLine {
                sku_id: item.sku(),
                location_id: location.into(),
                batch_no: line.batch_no.clone(),
                quantity: text(quantity),
                lock_id: None,
            }],
        }
    );
    let terms = on(item, [Term::Adds(Shelf::named(location, &line.batch_no), quantity)]);
    let draft = Draft::new(ChangeKind::ReceiveTransfer, terms, request);
    Draft { borrowed: Some(Paper::Transfer(transfer)), ..draft }
}

/// The goods go to the location of `shelf`.
fn cancel_transfer(id: WriteId, transfer: v1::Transfer, shelf: Shelf) -> Draft {
    let line = &transfer.lines[0];
    let (source, quantity) =
        (Item::named(&transfer.warehouse_id, &line.sku_id), parse(&line.in_transit));
    let terms = vec![
        (source, Term::Adds(Shelf::named(shelf.location(), &line.batch_no), quantity)),
        (source.in_other_warehouse(), Term::InTransit(-quantity)),
    ];
    let request = request!(
        id,
        CancelTransferRequest {
            transfer_id: transfer.transfer_id.clone(),
            location_id: Some(shelf.location().into())
        }
    );
    Draft {
        borrowed: Some(Paper::Transfer(transfer)),
        ..Draft::new(ChangeKind::CancelTransfer, terms, request)
    }
}

fn set_safety_stock(id: WriteId, item: Item, quantity: Quantity) -> Draft {
    let request = request!(
        id,
        SetSafetyStockRequest {
            warehouse_id: item.warehouse().into(),
            sku_id: item.sku(),
            quantity: text(quantity),
        }
    );
    Draft::new(ChangeKind::SetSafetyStock, on(item, [Term::SafetyStock(quantity)]), request)
}

fn change_product(rng: &mut Rng, id: WriteId) -> Draft {
    let (kind, sku_id) = (ChangeKind::Unspecified, Item::product(rng).sku());
    if rng.u8(..5) == 0 {
        return Draft::new(kind, Vec::new(), request!(id, DeleteProductRequest { sku_id }));
    }
    let status = if rng.u8(..5) == 0 { ProductStatus::Disabled } else { ProductStatus::Active };
    let request = request!(
        id,
        PutProductRequest {
            sku_id,
            name: request_id(id),
            status: status.into(),
            whole_units: rng.bool(),
        }
    );
    Draft::new(kind, Vec::new(), request)
}

/// Keeps the desk's list of locks current, with those that the service placed itself.
pub async fn list_locks(run: &Run, mut rng: Rng) {
    while run.is_going() {
        sleep(Duration::from_millis(100)).await;
        let warehouse = WAREHOUSES[rng.usize(..WAREHOUSES.len())];
        let request = v1::ListLocksRequest {
            owner_id: OWNER.into(),
            warehouse_id: warehouse.into(),
            ..Default::default()
        };
        let client = run.cluster.nodes[rng.usize(..REPLICAS)].client.clone();
        if let Ok(page) = attempt(client, request, Duration::from_secs(1)).await {
            let Desk { locks, recalls, .. } = &mut *run.desk.borrow_mut();
            locks.retain(|(item, _)| item.warehouse() != warehouse);
            let (recalled, others): (Vec<_>, _) =
                page.locks.into_iter().partition(|lock| lock.reason == RECALL);
            *recalls = recalled.into_iter().map(|lock| lock.lock_id).collect();
            let listed = Vec::into_iter(others);
            locks.extend(listed.map(|lock| (Item::named(warehouse, &lock.sku_id), lock.lock_id)));
        }
    }
}
