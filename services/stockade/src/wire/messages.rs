//! Records as the messages that callers see.

use prost_types::Timestamp;
use stockade_api::v1 as pb;
use stockade_core::{
    Allocation, Change, ChangeKind, Counts, Inbound, Item, Key, Lock, LockKind, OwnerId, Point,
    Position, Product, Quantity, Reply, RequestId, SkuId, Time, Transfer, Warehouse,
    WarehouseFields, WarehouseId, ZoneUse, limits::LISTED,
};

use crate::telemetry::trace_id;

pub fn timestamp(Time(micros): Time) -> Timestamp {
    stockade_api::timestamp(micros)
}

pub fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

pub(super) fn unless_zero(quantity: Quantity) -> Option<String> {
    quantity.is_positive().then(|| quantity.into())
}

pub fn item_ref(Key { owner_id, warehouse_id, sku_id, .. }: &Key) -> pb::ItemRef {
    pb::ItemRef {
        owner_id: owner_id.into(),
        warehouse_id: warehouse_id.into(),
        sku_id: sku_id.into(),
    }
}

/// The reverse of [`item_ref`], for ids that have been checked. The API names a product as an item
/// without a warehouse, and a warehouse as one without a SKU.
pub fn referenced_key(owner: &str, warehouse: &str, sku: &str) -> Key {
    let (owner, sku) = (OwnerId::trusted(owner), SkuId::trusted(sku));
    match warehouse {
        "" => Key::product(&owner, &sku),
        _ if sku.is_empty() => Key::warehouse(&owner, &WarehouseId::trusted(warehouse)),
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
        displaced: unless_zero(totals.displaced),
        incoming: totals.incoming.into(),
        waiting: totals.waiting.into(),
        promisable: totals.promisable().into(),
        backorder_limit: totals.backorder_limit.into(),
        positions: Vec::new(),
        last_request_id: (&item.last_request_id).into(),
        last_event_id: item.last_event_id.into(),
        last_biz_no: (&item.last_biz_no).into(),
        update_time: Some(timestamp(item.update_time)),
    }
}

pub fn position(position: &Position) -> pb::Position {
    let Position { place, expire_time, receive_time, .. } = position;
    let pb::PositionQuantities { on_hand, available, reserved, locked } =
        quantities(position.shown());
    pb::Position {
        location_id: (&place.location_id).into(),
        batch_no: (&place.batch_no).into(),
        on_hand,
        available,
        reserved,
        locked,
        expire_time: expire_time.map(timestamp),
        receive_time: Some(timestamp(*receive_time)),
        not_for_sale: unless_zero(position.not_for_sale()),
        picked: unless_zero(position.picked.min(position.counts.reserved)),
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

pub(super) fn allocation(
    warehouse: &WarehouseId,
    Allocation { place, quantity, expire_time, picked }: &Allocation,
) -> pb::Allocation {
    pb::Allocation {
        warehouse_id: warehouse.into(),
        location_id: (&place.location_id).into(),
        batch_no: (&place.batch_no).into(),
        quantity: (*quantity).into(),
        expire_time: expire_time.map(timestamp),
        picked: *picked,
    }
}

pub(super) fn affected(reply: &Reply) -> Vec<String> {
    reply.affected.iter().take(LISTED).map(Into::into).collect()
}

pub fn lock(key: &Key, item: &Item, lock: &Lock) -> pb::Lock {
    let positions = lock.holdings.iter().cloned().map(|(place, quantity)| {
        let expire_time = item.position(&place).and_then(|position| position.expire_time);
        allocation(&key.warehouse_id, &Allocation { place, quantity, expire_time, picked: false })
    });
    pb::Lock {
        lock_id: (&lock.lock_id).into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&key.warehouse_id).into(),
        sku_id: (&key.sku_id).into(),
        reason: (&lock.reason).into(),
        quantity: lock.quantity().into(),
        all: lock.stands() || lock.kind == LockKind::Expiry,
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
        returned: line.returned.into(),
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
        expect_time: transfer.expect_time.map(timestamp),
    }
}

pub fn inbound(key: &Key, inbound: &Inbound) -> pb::Inbound {
    let lines = inbound.lines.iter().map(|(sku, line)| pb::InboundLine {
        sku_id: sku.into(),
        quantity: line.quantity.into(),
        received: line.received.into(),
        incoming: inbound.incoming(sku).into(),
    });
    pb::Inbound {
        inbound_id: key.id.as_str().into(),
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&key.warehouse_id).into(),
        closed: !inbound.is_open,
        version: inbound.version,
        expect_time: Some(timestamp(inbound.expect_time)),
        lines: lines.collect(),
        create_time: Some(timestamp(inbound.create_time)),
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

/// A degree, in the units of a [`Point`].
pub(super) const DEGREE: f64 = 1e9;

#[expect(clippy::cast_precision_loss, reason = "180 degrees are exact in a double")]
pub fn warehouse(key: &Key, warehouse: &Warehouse) -> pb::Warehouse {
    let WarehouseFields { name, layout, priority, point, paused } = &warehouse.fields;
    let zones = layout.zones().iter().map(|zone| pb::Zone {
        zone_id: (&zone.zone_id).into(),
        location_prefixes: zone.location_prefixes.iter().map(Into::into).collect(),
        r#use: match zone.zone_use {
            ZoneUse::Pick => pb::ZoneUse::Pick,
            ZoneUse::Reserve => pb::ZoneUse::Reserve,
            ZoneUse::NotForSale => pb::ZoneUse::NotForSale,
        }
        .into(),
        sequence: zone.sequence,
    });
    let has_record = warehouse.version > 0;
    pb::Warehouse {
        owner_id: (&key.owner_id).into(),
        warehouse_id: (&key.warehouse_id).into(),
        name: name.into(),
        zones: zones.collect(),
        priority: *priority,
        point: point.map(|Point { latitude, longitude }| pb::Point {
            latitude: latitude as f64 / DEGREE,
            longitude: longitude as f64 / DEGREE,
        }),
        paused: *paused,
        version: warehouse.version,
        last_event_id: if has_record { warehouse.last_event_id.into() } else { String::new() },
        update_time: has_record.then(|| timestamp(warehouse.update_time)),
    }
}

pub fn change_kind(kind: ChangeKind) -> pb::ChangeKind {
    macro_rules! same_name {
        ($($name:ident),*) => { match kind { $(ChangeKind::$name => pb::ChangeKind::$name),* } };
    }
    same_name!(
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
        Evict,
        Rezone,
        UpdateBatch,
        RecallBatch,
        LiftRecall,
        CancelTransfer,
        Fill,
        PutInbound,
        CloseInbound,
        SetBackorderLimit,
        ReverseCommit
    )
}

pub fn change(
    Change { key, event_id, create_time, biz_no, detail }: &Change,
    request_id: &RequestId,
) -> pb::Change {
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
        kind: change_kind(detail.kind).into(),
        transfer_id: (&detail.transfer_id).into(),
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
        incoming: totals.incoming.into(),
        waiting: totals.waiting.into(),
        promisable: totals.promisable().into(),
        backorder_limit: totals.backorder_limit.into(),
        inbound_id: (&detail.inbound_id).into(),
        movements: movements.collect(),
        movement_count: count(detail.movements.len()),
        reservation_count: count(detail.reservation_ids.len()),
    }
}
