//! Records as the messages that callers see.

use prost_types::Timestamp;
use stockade_api::v1 as pb;
use stockade_core::{
    Allocation, Change, ChangeKind, Counts, Freed, Item, Key, Label, Lock, LockKind, OwnerId,
    Position, Product, Reply, RequestId, Reservation, ReservationState, SkuId, Time, Transfer,
    WarehouseId, limits::LISTED,
};

use crate::telemetry::trace_id;

pub fn timestamp(Time(micros): Time) -> Timestamp {
    stockade_api::timestamp(micros)
}

pub fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

pub fn item_ref(Key { owner_id, warehouse_id, sku_id, .. }: &Key) -> pb::ItemRef {
    pb::ItemRef {
        owner_id: owner_id.into(),
        warehouse_id: warehouse_id.into(),
        sku_id: sku_id.into(),
    }
}

/// The reverse of [`item_ref`], for ids that have been checked. The API names a product as an item
/// without a warehouse.
pub fn referenced_key(owner: &str, warehouse: &str, sku: &str) -> Key {
    let (owner, sku) = (OwnerId::trusted(owner), SkuId::trusted(sku));
    match warehouse {
        "" => Key::product(&owner, &sku),
        _ => Key::item(&owner, &WarehouseId::trusted(warehouse), &sku),
    }
}

/// An item, without its positions.
pub fn stock(key: &Key, item: &Item) -> pb::Stock {
    let totals = item.totals();
    pb::Stock {
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&key.warehouse_id).into(),
        sku_id: (&key.sku_id).into(),
        version: item.version(),
        on_hand: totals.counts.on_hand.into(),
        available: totals.available().into(),
        reserved: totals.counts.reserved.into(),
        locked: totals.counts.locked.into(),
        buffered: totals.buffered().into(),
        in_transit: totals.in_transit.into(),
        safety_stock: totals.safety_stock.into(),
        displaced: totals.displaced.is_positive().then(|| totals.displaced.into()),
        positions: Vec::new(),
        last_request_id: (&item.last_request_id).into(),
        last_event_id: item.last_event_id.into(),
        last_biz_no: (&item.last_biz_no).into(),
        update_time: Some(timestamp(item.update_time)),
    }
}

pub fn position(Position { place, counts, expire_time, receive_time }: &Position) -> pb::Position {
    let pb::PositionQuantities { on_hand, available, reserved, locked } = quantities(*counts);
    pb::Position {
        location_id: (&place.location_id).into(),
        batch_no: (&place.batch_no).into(),
        on_hand,
        available,
        reserved,
        locked,
        expire_time: expire_time.map(timestamp),
        receive_time: Some(timestamp(*receive_time)),
    }
}

pub fn quantities(counts: Counts) -> pb::PositionQuantities {
    pb::PositionQuantities {
        on_hand: counts.on_hand.into(),
        available: counts.free().into(),
        reserved: counts.reserved.into(),
        locked: counts.locked.into(),
    }
}

fn allocation(Allocation { place, quantity, expire_time }: &Allocation) -> pb::Allocation {
    pb::Allocation {
        location_id: (&place.location_id).into(),
        batch_no: (&place.batch_no).into(),
        quantity: (*quantity).into(),
        expire_time: expire_time.map(timestamp),
    }
}

pub fn reservation(key: &Key, reservation: &Reservation) -> pb::Reservation {
    let state = match reservation.state {
        ReservationState::Active => pb::ReservationState::Active,
        ReservationState::Committed => pb::ReservationState::Committed,
        ReservationState::Released => pb::ReservationState::Released,
        ReservationState::Expired => pb::ReservationState::Expired,
    };
    let lines = reservation.lines.iter().map(|line| pb::ReservationLine {
        line_id: (&line.line_id).into(),
        sku_id: (&line.sku_id).into(),
        requested: line.requested().into(),
        reserved: line.reserved().into(),
        committed: line.committed().into(),
        released: line.released.into(),
        short: line.short.into(),
        allocations: line.allocations.iter().map(allocation).collect(),
        committed_from: line.committed_from.iter().map(allocation).collect(),
    });
    pb::Reservation {
        reservation_id: key.id.as_str().into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&reservation.warehouse_id).into(),
        biz_no: (&reservation.biz_no).into(),
        state: state.into(),
        version: reservation.version,
        expire_time: reservation.expire_time.map(timestamp),
        create_time: Some(timestamp(reservation.create_time)),
        lines: lines.collect(),
    }
}

pub(super) fn freed(Freed { line_id, sku_id, quantity }: &Freed) -> pb::FreedLine {
    pb::FreedLine { line_id: line_id.into(), sku_id: sku_id.into(), quantity: (*quantity).into() }
}

pub(super) fn affected(reply: &Reply) -> Vec<String> {
    reply.affected.iter().take(LISTED).map(Into::into).collect()
}

pub fn lock(key: &Key, item: &Item, lock: &Lock) -> pb::Lock {
    let positions = lock.holdings.iter().cloned().map(|(place, quantity)| {
        let expire_time = item.position(&place).and_then(|position| position.expire_time);
        allocation(&Allocation { place, quantity, expire_time })
    });
    pb::Lock {
        lock_id: (&lock.lock_id).into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&key.warehouse_id).into(),
        sku_id: (&key.sku_id).into(),
        reason: (&lock.reason).into(),
        quantity: lock.quantity().into(),
        all: matches!(lock.kind, LockKind::Standing | LockKind::Expiry),
        location_id: lock.scope.location_id.as_ref().map(Into::into),
        batch_no: lock.scope.batch_no.as_ref().map(Into::into),
        positions: positions.collect(),
        create_time: Some(timestamp(lock.create_time)),
    }
}

pub fn transfer(key: &Key, transfer: &Transfer) -> pb::Transfer {
    let lines = transfer.lines.iter().map(|line| pb::TransferLine {
        sku_id: (&line.sku_id).into(),
        batch_no: (&line.batch_no).into(),
        expire_time: line.expire_time.map(timestamp),
        dispatched: line.dispatched.into(),
        in_transit: line.in_transit().into(),
        received: line.received.into(),
        written_off: line.written_off.into(),
    });
    pb::Transfer {
        transfer_id: key.id.as_str().into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&transfer.warehouse_id).into(),
        to_warehouse_id: (&transfer.to_warehouse_id).into(),
        closed: transfer.is_closed(),
        version: transfer.version,
        lines: lines.collect(),
        create_time: Some(timestamp(transfer.create_time)),
    }
}

pub fn product(key: &Key, product: &Product) -> pb::Product {
    let update_time = Some(timestamp(product.update_time));
    let common = pb::Product {
        owner_id: (&key.owner_id).into(),
        sku_id: (&key.sku_id).into(),
        version: product.version,
        last_event_id: product.last_event_id.into(),
        update_time,
        ..Default::default()
    };
    let Some(fields) = &product.fields else {
        return pb::Product { delete_time: update_time, ..common };
    };
    pb::Product {
        name: (&fields.name).into(),
        unit: (&fields.unit).into(),
        price: fields.price.map_or_default(Into::into),
        currency: (&fields.currency).into(),
        status: if fields.disabled {
            pb::ProductStatus::Disabled
        } else {
            pb::ProductStatus::Active
        }
        .into(),
        whole_units: fields.whole_units,
        ..common
    }
}

pub fn change(
    Change { key, event_id, create_time, detail }: &Change,
    request_id: &RequestId,
    biz_no: &Label,
) -> pb::Change {
    macro_rules! same_name {
        ($($name:ident),*) => { match detail.kind { $(ChangeKind::$name => pb::ChangeKind::$name),* } };
    }
    let kind = same_name!(
        Receive,
        Reserve,
        Commit,
        Release,
        Confirm,
        Extend,
        Amend,
        ShortPick,
        Expire,
        Adjust,
        Count,
        Move,
        Lock,
        Unlock,
        DispatchTransfer,
        ReceiveTransfer,
        SetSafetyStock,
        ExpireBatch,
        Evict
    );
    let movements = detail.movements.iter().take(LISTED).map(|movement| pb::Movement {
        location_id: (&movement.place.location_id).into(),
        batch_no: (&movement.place.batch_no).into(),
        before: Some(quantities(movement.before)),
        after: Some(quantities(movement.after)),
    });
    let totals = detail.totals;
    pb::Change {
        event_id: (*event_id).into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&key.warehouse_id).into(),
        sku_id: (&key.sku_id).into(),
        version: event_id.version(),
        kind: kind.into(),
        request_id: request_id.into(),
        biz_no: biz_no.into(),
        biz_type: (&detail.biz_type).into(),
        operator_id: (&detail.operator_id).into(),
        caller: (&detail.caller).into(),
        trace_id: trace_id(&detail.traceparent).into(),
        reason: (&detail.reason).into(),
        reservation_ids: detail.reservation_ids.iter().take(LISTED).map(Into::into).collect(),
        create_time: Some(timestamp(*create_time)),
        on_hand: totals.counts.on_hand.into(),
        available: totals.available().into(),
        reserved: totals.counts.reserved.into(),
        locked: totals.counts.locked.into(),
        buffered: totals.buffered().into(),
        in_transit: totals.in_transit.into(),
        safety_stock: totals.safety_stock.into(),
        movements: movements.collect(),
        movement_count: count(detail.movements.len()),
        reservation_count: count(detail.reservation_ids.len()),
    }
}
