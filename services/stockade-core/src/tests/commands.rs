//! Commands in few words. A position is `SKU/location/batch`; what is left out is unnamed, except
//! in a scope, where it is any, as `*` is.

use std::{fmt::Display, time::Duration};

use crate::{
    BatchNo, Constraints, LocationId, Place, ProductFields, Quantity, Scope, ShortagePolicy, SkuId,
    Text, Time, WarehouseFields, WarehouseId, Zone, ZoneUse,
    rules::{
        Adjust, AdjustLine, Amend, At, Authorize, CancelTransfer, Claim, Commit, CommitLine,
        Confirm, Count, CountLine, DispatchLine, DispatchTransfer, Extend, Goods, LiftRecall,
        LockStock, Move, MoveLine, Portion, PutInbound, PutProduct, PutWarehouse, RecallBatch,
        Receive, ReceiveLine, ReceiveTransfer, ReceiveTransferLine, Release, ReleaseLine,
        RequestedLine, ReturnAs, ReverseCommit, ReverseLine, SetBackorderLimit, SetSafetyStock,
        ShortPick, Source, SweepItem, Target, Unlock, UpdateBatch, line_number,
    },
};

pub const OWNER: &str = "acme";
pub const LARGEST: &str = "99999999999999.9999";

pub fn id<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub fn east() -> WarehouseId {
    id("east")
}

pub fn amount(quantity: impl Display) -> Quantity {
    Quantity::parse_signed(&quantity.to_string()).unwrap()
}

fn portion(quantity: impl Display) -> Portion<Quantity> {
    if quantity.to_string() == "all" { Portion::All } else { Portion::Part(amount(quantity)) }
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn scope(text: &str) -> (SkuId, Scope) {
    let mut parts = text.split('/').map(|part| Some(part).filter(|part| *part != "*"));
    let mut next = || parts.next().flatten();
    let (sku, location, batch) = (next().unwrap(), next(), next());
    let location_id = location.map(LocationId::trusted);
    (id(sku), Scope { location_id, batch_no: batch.map(BatchNo::trusted) })
}

pub fn at(text: &str) -> At {
    let (sku_id, Scope { location_id, batch_no }) = scope(text);
    At { sku_id, place: Place::new(location_id.unwrap_or_default(), batch_no.unwrap_or_default()) }
}

pub fn target(reservation: &str) -> Target {
    Target { reservation_id: id(reservation), warehouse_id: None, expected_version: None }
}

/// Changes a command in passing.
pub trait With: Sized {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

impl<T> With for T {}

pub fn receive(position: &str, quantity: impl Display) -> Receive {
    let (at, quantity) = (at(position), amount(quantity));
    let line =
        ReceiveLine { at, quantity, expire_time: None, lock_id: None, expected_version: None };
    Receive { warehouse_id: east(), lines: vec![line], inbound_id: None }
}

/// Receives a batch that expires `second`s after the story starts.
pub fn perishable(position: &str, quantity: u32, second: u64) -> Receive {
    receive(position, quantity).with(|r| r.lines[0].expire_time = Some(Time(0) + seconds(second)))
}

pub fn quarantine(position: &str, quantity: u32, lock: &str) -> Receive {
    receive(position, quantity).with(|receive| receive.lines[0].lock_id = Some(id(lock)))
}

fn requested(index: usize, wanted: &str, quantity: impl Display) -> RequestedLine {
    let (sku_id, scope) = scope(wanted);
    let (line_id, constraints) = (line_number(index), Constraints { scope, min_shelf_life: None });
    RequestedLine {
        line_id,
        sku_id,
        quantity: amount(quantity),
        constraints,
        ..RequestedLine::default()
    }
}

pub fn reserve(reservation: &str, lines: &[(&str, impl Display)]) -> Authorize {
    let lines = lines.iter().enumerate();
    Authorize {
        source: Source::Warehouse(east()),
        priority: 0,
        from_reservation_id: None,
        reservation_id: id(reservation),
        ttl: None,
        policy: ShortagePolicy::AllOrNothing,
        lines: lines
            .map(|(index, (wanted, quantity))| requested(index, wanted, quantity))
            .collect(),
    }
}

/// A reservation with a deadline 100 seconds away.
pub fn cart(reservation: &str, lines: &[(&str, u32)]) -> Authorize {
    Authorize { ttl: Some(seconds(100)), ..reserve(reservation, lines) }
}

pub fn as_available(reservation: &str, lines: &[(&str, impl Display)]) -> Authorize {
    Authorize { policy: ShortagePolicy::AsAvailable, ..reserve(reservation, lines) }
}

/// Lines are `(line number, scope, target)`.
pub fn amend(reservation: &str, lines: &[(usize, &str, impl Display)]) -> Amend {
    let lines = lines.iter().map(|(number, wanted, to)| requested(number - 1, wanted, to));
    Amend {
        target: target(reservation),
        lines: lines.collect(),
        sourcing: None,
        policy: None,
        priority: None,
    }
}

pub fn commit(reservation: &str) -> Commit {
    Commit { target: target(reservation), lines: Portion::All, release_remainder: false }
}

/// Lines are `(line number, scope, quantity)`.
pub fn commit_part(reservation: &str, lines: &[(usize, &str, u32)]) -> Commit {
    let lines = lines.iter().map(|&(number, from, quantity)| CommitLine {
        line_id: line_number(number - 1),
        quantity: quantity.into(),
        scope: scope(from).1,
    });
    Commit { lines: Portion::Part(lines.collect()), ..commit(reservation) }
}

pub fn release(reservation: &str) -> Release {
    Release { target: target(reservation), lines: Portion::All, allow_missing: false }
}

pub fn release_part(reservation: &str, number: usize, quantity: impl Display) -> Release {
    let line = ReleaseLine {
        line_id: line_number(number - 1),
        quantity: amount(quantity),
        scope: Scope::default(),
    };
    Release { lines: Portion::Part(vec![line]), ..release(reservation) }
}

pub fn confirm(reservation: &str) -> Confirm {
    Confirm { target: target(reservation), allow_short: false }
}

pub fn extend(reservation: &str, ttl: u64) -> Extend {
    Extend { target: target(reservation), ttl: seconds(ttl) }
}

pub fn short_pick(reservation: &str, position: &str) -> ShortPick {
    ShortPick { target: target(reservation), line_id: line_number(0), place: at(position).place }
}

pub fn adjust(lines: &[(&str, impl Display)]) -> Adjust {
    let lines = lines.iter().map(|(position, delta)| AdjustLine {
        at: at(position),
        delta: amount(delta),
        expected_version: None,
    });
    Adjust { warehouse_id: east(), reason: Text::trusted("audit"), lines: lines.collect() }
}

/// A forced count.
pub fn count(lines: &[(&str, u32)]) -> Count {
    let lines = lines.iter().map(|&(position, counted)| CountLine {
        at: at(position),
        counted: counted.into(),
        expected_on_hand: None,
        count_time: None,
        expire_time: None,
    });
    Count { warehouse_id: east(), lines: lines.collect() }
}

/// Lines are `(position, to location, quantity)`.
pub fn carry(claim: &Claim, lines: &[(&str, &str, u32)]) -> Move {
    let lines = lines.iter().map(|&(position, to, quantity)| MoveLine {
        at: at(position),
        to_location_id: id(to),
        goods: Goods::Part(quantity.into(), claim.clone()),
    });
    Move { warehouse_id: east(), lines: lines.collect() }
}

pub fn pick(reservation: &str, lines: &[(&str, &str, u32)]) -> Move {
    carry(&Claim::Reservation(id(reservation), None), lines)
}

/// `quantity` may be `"all"`.
pub fn lock(lock: &str, within: &str, quantity: impl Display) -> LockStock {
    let ((sku_id, scope), reason) = (scope(within), Text::trusted("suspect"));
    let quantity = portion(quantity);
    LockStock {
        warehouse_id: east(),
        lock_id: id(lock),
        reason,
        sku_id,
        scope,
        quantity,
        free_only: false,
    }
}

/// `quantity` may be `"all"`.
pub fn unlock(lock: &str, quantity: impl Display) -> Unlock {
    let quantity = portion(quantity);
    Unlock {
        warehouse_id: east(),
        lock_id: id(lock),
        sku_id: None,
        scope: Scope::default(),
        quantity,
        write_off: false,
    }
}

pub fn sweep(sku: &str) -> SweepItem {
    SweepItem { warehouse_id: east(), sku_id: id(sku) }
}

pub fn safety_stock(sku: &str, quantity: u32) -> SetSafetyStock {
    SetSafetyStock { warehouse_id: east(), sku_id: id(sku), quantity: quantity.into() }
}

/// From east to west.
pub fn dispatch(transfer: &str, position: &str, quantity: u32) -> DispatchTransfer {
    DispatchTransfer {
        warehouse_id: east(),
        transfer_id: id(transfer),
        to_warehouse_id: id("west"),
        expect_time: None,
        lines: vec![DispatchLine { at: at(position), quantity: quantity.into(), lock_id: None }],
    }
}

pub fn deliver(transfer: &str, position: &str, quantity: u32) -> ReceiveTransfer {
    let line = ReceiveTransferLine { at: at(position), quantity: quantity.into(), lock_id: None };
    let (warehouse_id, transfer_id) = (id("west"), id(transfer));
    ReceiveTransfer { warehouse_id, transfer_id, lines: vec![line], close: false }
}

pub fn product(sku: &str, set: impl FnOnce(&mut ProductFields)) -> PutProduct {
    let fields = ProductFields::default().with(set);
    PutProduct { sku_id: id(sku), fields, expected_version: None }
}

/// Moves a whole position with its claims.
pub fn pallet(position: &str, to: &str) -> Move {
    let line = MoveLine { at: at(position), to_location_id: id(to), goods: Goods::Position(None) };
    Move { warehouse_id: east(), lines: vec![line] }
}

/// Gives east one zone for each `(prefix, use)`.
pub fn layout(zones: &[(&str, ZoneUse)]) -> PutWarehouse {
    let zones = zones.iter().map(|&(prefix, zone_use)| Zone {
        zone_id: id(&format!("zone-{prefix}")),
        location_prefixes: vec![id(prefix)],
        zone_use,
        sequence: 0,
    });
    let fields = WarehouseFields { layout: Vec::from_iter(zones).into(), ..Default::default() };
    PutWarehouse { warehouse_id: east(), fields: fields.into(), expected_version: None }
}

/// Of SKU X, to `second`s after the story starts.
pub fn update_batch(batch: &str, second: Option<u64>) -> UpdateBatch {
    let (expire_time, reason) = (second.map(|second| Time(0) + seconds(second)), id("typo"));
    UpdateBatch { sku_id: id("X"), batch_no: id(batch), expire_time, reason }
}

/// Of SKU X.
pub fn recall(lock: &str, batch: &str) -> RecallBatch {
    let (lock_id, sku_id, batch_no, reason) = (id(lock), id("X"), id(batch), id("listeria"));
    RecallBatch { lock_id, sku_id, batch_no, reason, allow_missing: false }
}

pub fn lift(lock: &str) -> LiftRecall {
    LiftRecall { lock_id: id(lock), sku_id: None, batch_no: None, reason: Text::default() }
}

pub fn cancel(transfer: &str) -> CancelTransfer {
    CancelTransfer { warehouse_id: None, transfer_id: id(transfer), location_id: None }
}

pub fn receive_in(warehouse: &str, position: &str, quantity: u32) -> Receive {
    Receive { warehouse_id: id(warehouse), ..receive(position, quantity) }
}

/// From any warehouse.
pub fn sourced(reservation: &str, lines: &[(&str, u32)]) -> Authorize {
    Authorize { source: Source::Chosen(Box::default()), ..reserve(reservation, lines) }
}

pub fn backorder(reservation: &str, lines: &[(&str, u32)]) -> Authorize {
    Authorize { policy: ShortagePolicy::Backorder, ..reserve(reservation, lines) }
}

/// Of SKU X, expected `second`s after the story starts.
pub fn inbound(inbound: &str, quantity: u32, second: u64) -> PutInbound {
    PutInbound {
        warehouse_id: east(),
        inbound_id: id(inbound),
        expect_time: Time(0) + seconds(second),
        lines: vec![(id("X"), quantity.into())],
        expected_version: None,
    }
}

/// Of SKU X.
pub fn backorder_limit(quantity: u32) -> SetBackorderLimit {
    SetBackorderLimit { warehouse_id: east(), sku_id: id("X"), quantity: quantity.into() }
}

/// Of the first line, to location R.
pub fn reverse(reservation: &str, quantity: u32, return_as: ReturnAs) -> ReverseCommit {
    let line = ReverseLine {
        line_id: line_number(0),
        quantity: quantity.into(),
        location_id: id("R"),
        batch_no: None,
    };
    ReverseCommit { target: target(reservation), lines: vec![line], return_as }
}
