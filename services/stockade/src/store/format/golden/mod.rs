//! Each stored form, with every field set, beside the file that has it as this format stores it.
//!
//! A new field stops this from compiling, and a renamed one fails it. Both change the format.

use std::{cmp::Reverse, fmt::Debug, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use stockade_core::*;

use super::{
    Action, FeedEntry, LedgerLine, OutboxLine, SpotColumns, Traced, parse_reservation_entry,
};

#[track_caller]
fn is_stored_as<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T, file: &str) {
    assert_eq!(serde_json::to_string(value).unwrap(), file.trim_end());
    assert_eq!(&serde_json::from_str::<T>(file).unwrap(), value);
}

fn of<T: std::str::FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn event() -> EventId {
    of("01234567-89ab-8000-8000-000700000009")
}

fn place() -> Place {
    Place { location_id: of("A-1"), batch_no: of("B7") }
}

fn scope() -> Scope {
    Scope { location_id: Some(of("A-1")), batch_no: Some(of("B7")) }
}

fn queue() -> Queue {
    let constraints = Constraints { scope: scope(), min_shelf_life: Some(Duration::from_secs(60)) };
    Queue { is_backorder: true, constraints }
}

fn counts() -> Counts {
    Counts { on_hand: of("10.5"), reserved: of("3"), locked: of("2") }
}

fn product() -> Product {
    let fields = ProductFields {
        name: of("Green tea"),
        unit: of("tin"),
        price: Some(of("4.95")),
        currency: of("EUR"),
        disabled: true,
        whole_units: true,
    };
    let (last_event_id, last_request_id) = (event(), of("put-1"));
    Product {
        fields: Some(fields),
        version: 7,
        last_event_id,
        last_request_id,
        update_time: Time(1),
    }
}

#[test]
fn an_item() {
    let lock = |kind| Lock {
        lock_id: of("lock-1"),
        kind,
        reason: of("damp"),
        scope: scope(),
        holdings: vec![(place(), of("0.5"))],
        create_time: Time(3),
        free_only: true,
    };
    let kinds = [
        LockKind::Quantity,
        LockKind::Standing,
        LockKind::ShortPick,
        LockKind::Expiry,
        LockKind::Recall,
    ];
    let item = Item {
        positions: vec![Position {
            place: place(),
            counts: counts(),
            expire_time: Some(Time(1)),
            receive_time: Time(2),
            move_time: Some(Time(5)),
            zone_use: ZoneUse::NotForSale,
            picked: of("1"),
            to_put_back: of("1.5"),
        }],
        locks: kinds.map(lock).into(),
        displaced: vec![(place(), of("4"))],
        reviews: vec![Review {
            place: place(),
            from: Some(Precedence {
                class: HoldClass::Picked,
                priority: Reverse(2),
                create_time: Time(6),
            }),
        }],
        queues: vec![(queue(), of("2"))],
        owed: vec![(place(), of("1"))],
        claimants: [(of("so-1"), of("2"))].into(),
        shelved_safety_stock: of("3"),
        incoming: of("7"),
        backorder_limit: of("8"),
        expected: vec![(Time(10), of("9"))],
        emptied: vec![(place(), Time(7))],
        forgotten_before: Some(Time(8)),
        layout_version: 9,
        is_only_awaited: true,
        in_transit: of("5"),
        safety_stock: of("6"),
        last_event_id: EventId::default(),
        last_request_id: of("order-1"),
        last_biz_no: of("SO-1"),
        update_time: Time(4),
    };
    is_stored_as(&item, include_str!("item.json"));
}

#[test]
fn a_reservation() {
    let allocation = |quantity| Allocation {
        place: place(),
        quantity: of(quantity),
        expire_time: Some(Time(1)),
        picked: true,
    };
    let line = Line {
        line_id: of("1"),
        sku_id: of("TEA"),
        warehouse_id: of("east"),
        is_pinned: true,
        is_vacated: true,
        lost: of("0.25"),
        backordered: of("0.75"),
        returns: vec![(of("B7"), of("1.5"))],
        unshipped: of("2.5"),
        trail: vec![Span { step: 1, first: 2, last: 3 }],
        constraints: queue().constraints,
        released: of("1"),
        short: of("2"),
        pick_lost: of("0.5"),
        allocations: vec![allocation("3")],
        committed_from: vec![allocation("4")],
    };
    let reservation = Reservation {
        priority: -4,
        biz_no: of("SO-1"),
        state: ReservationState::Expired,
        version: 5,
        policy: ShortagePolicy::AsAvailable,
        expire_time: Some(Time(2)),
        create_time: Time(3),
        lines: vec![line],
    };
    is_stored_as(&reservation, include_str!("reservation.json"));
}

#[test]
fn the_records_that_are_found_only_by_key() {
    is_stored_as(&product(), include_str!("product.json"));
    is_stored_as(&Batch { expire_time: Time(1) }, include_str!("batch.json"));
    is_stored_as(&LockIndex { sku_ids: vec![of("TEA")] }, include_str!("lock.json"));
    let line = TransferLine {
        sku_id: of("TEA"),
        batch_no: of("B7"),
        expire_time: Some(Time(1)),
        dispatched: of("9"),
        received: of("3"),
        written_off: of("2"),
        returned: of("1"),
        parcels: vec![Parcel {
            location_id: of("A-1"),
            quantity: of("3"),
            receive_time: Time(3),
            to_put_back: of("0.5"),
            lock: Some((of("lock-1"), of("damp"))),
        }],
    };
    let transfer = Transfer {
        warehouse_id: of("east"),
        to_warehouse_id: of("west"),
        version: 4,
        lines: vec![line],
        create_time: Time(2),
        expect_time: Some(Time(5)),
    };
    is_stored_as(&transfer, include_str!("transfer.json"));
    let inbound = Inbound {
        version: 3,
        expect_time: Time(1),
        create_time: Time(2),
        is_closed: true,
        is_open: true,
        lines: [(of("TEA"), InboundLine { quantity: of("9"), received: of("4") })].into(),
    };
    is_stored_as(&inbound, include_str!("inbound.json"));
}

#[test]
fn a_batch_across_warehouses() {
    let index = BatchIndex {
        warehouse_ids: [of("east")].into(),
        transfer_ids: [of("van-1")].into(),
        recalls: vec![(of("recall-1"), of("listeria"))],
        correction: Some(Correction { expire_time: Some(Time(1)) }),
    };
    is_stored_as(&index, include_str!("batch_index.json"));
    is_stored_as(&Recall { sku_id: of("TEA"), batch_no: of("B7") }, include_str!("recall.json"));
}

#[test]
fn a_warehouse() {
    let zone = Zone {
        zone_id: of("bulk"),
        location_prefixes: vec![of("B-")],
        zone_use: ZoneUse::Reserve,
        sequence: 2,
    };
    let fields = WarehouseFields {
        name: of("East"),
        layout: vec![zone].into(),
        priority: 3,
        point: Some(Point { latitude: 4, longitude: -5 }),
        paused: true,
    };
    let warehouse = Warehouse {
        fields,
        version: 7,
        layout_version: 6,
        last_event_id: event(),
        update_time: Time(1),
    };
    is_stored_as(&warehouse, include_str!("warehouse.json"));
}

#[test]
fn a_change() {
    let detail = ChangeDetail {
        kind: ChangeKind::ShortPick,
        biz_type: of("sale"),
        operator_id: of("scanner-4"),
        caller: of("picking"),
        traceparent: of("00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"),
        reason: of("short pick"),
        reservation_ids: vec![of("so-1")],
        transfer_id: of("van-1"),
        inbound_id: of("po-1"),
        totals: Totals {
            counts: counts(),
            in_transit: of("4"),
            safety_stock: of("5"),
            displaced: of("6"),
            incoming: of("7"),
            backorder_limit: of("8"),
            waiting: of("9"),
            owed: of("1"),
        },
        movements: vec![Movement { place: place(), before: Counts::default(), after: counts() }],
    };
    let (event_id, request_id, biz_no) = (event(), of("order-1"), of("SO-1"));
    let line = LedgerLine { event_id, create_time: Time(1), request_id, biz_no, detail };
    is_stored_as(&line, include_str!("change.json"));
}

#[test]
fn a_feed_entry() {
    let (traceparent, request_id) = (of("00-1-2-01"), of("put-1"));
    let entry = FeedEntry {
        kind: Kind::Product,
        owner: of("acme"),
        warehouse: of("east"),
        sku: of("TEA"),
        first: 6,
        version: 7,
        event: event(),
        time: Time(1),
        traces: vec![Traced { traceparent, request_id, event_id: event(), version: 7 }],
        product: Some(product().into()),
        action: Some(Action::Evict),
    };
    is_stored_as(&entry, include_str!("feed_entry.json"));
}

#[test]
fn a_reservation_in_the_feed() {
    let part = |warehouse, is_set| PartSummary {
        warehouse_id: of(warehouse),
        sku_ids: vec![of("TEA")],
        state: ReservationState::Active,
        is_short: is_set,
        is_waiting: true,
        is_changed: is_set,
        is_vacated: !is_set,
    };
    let change = ReservationChange {
        owner_id: of("acme"),
        reservation_id: of("so-1"),
        version: 2,
        biz_no: of("SO-1"),
        create_time: Time(3),
        parts: vec![part("east", true), part("west", false)],
    };
    let file = include_str!("reservation_entry.json").trim_end();
    assert_eq!(serde_json::to_string(&OutboxLine::Reservation(&change)).unwrap(), file);
    assert_eq!(parse_reservation_entry(file).unwrap(), change);
}

#[test]
fn a_queue_in_the_index_of_holders() {
    let columns = |queue: &Queue| {
        let SpotColumns { location, batch } = queue.into();
        [location, batch].map(String::from)
    };
    assert_eq!(columns(&queue()), [" backordered 60=A-1", "=B7"]);
    assert_eq!(columns(&Queue::default()), [" lost ", ""]);
}

#[test]
fn the_names_of_kinds_and_states() {
    use ChangeKind::*;
    let changes = [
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
        ReverseCommit,
    ];
    let states =
        [ReservationState::Active, ReservationState::Committed, ReservationState::Released];
    let policies =
        [ShortagePolicy::AllOrNothing, ShortagePolicy::WholeLines, ShortagePolicy::Backorder];
    is_stored_as(
        &(
            changes,
            states,
            policies,
            Action::Warm,
            [ZoneUse::Pick, ZoneUse::NotForSale],
            [HoldClass::Firm, HoldClass::Expiring],
        ),
        include_str!("names.json"),
    );
}
