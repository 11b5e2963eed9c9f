//! Random commands on few, scarce items. Most aim at what is in the store, so that they succeed.

use fastrand::Rng;

use super::{
    commands::{amount, cancel, id, layout, lift, pallet, recall, seconds, update_batch},
    store::{Store, items, reservations},
};
use crate::{
    Command, Constraints, Line, LineId, LockId, Place, ProductFields, Quantity, ReservationId,
    Scope, ShortagePolicy, SkuId, Text, Time, TransferId, Version, WarehouseId, ZoneUse,
    rules::{
        Adjust, AdjustLine, Amend, At, Authorize, Claim, CloseInbound, Commit, CommitLine, Confirm,
        Count, CountLine, DeleteProduct, DispatchLine, DispatchTransfer, Expire, Extend, Goods,
        LockStock, Move, MoveLine, Portion, PutInbound, PutProduct, PutWarehouse, RecallBatch,
        Receive, ReceiveLine, ReceiveTransfer, ReceiveTransferLine, Release, ReleaseLine,
        RequestedLine, ReturnAs, ReverseCommit, ReverseLine, SetBackorderLimit, SetSafetyStock,
        ShortPick, Source, SweepItem, Target, Unlock, line_number,
    },
    sourcing::Sourcing,
};

pub struct Generator<'a> {
    rng: &'a mut Rng,
    store: &'a Store,
    warehouse: WarehouseId,
}

pub fn command(rng: &mut Rng, store: &Store) -> Command {
    let warehouse = id(if rng.u8(..5) == 0 { "west" } else { "east" });
    let mut generator = Generator { rng, store, warehouse };
    match generator.rng.u8(..24) {
        0..5 => generator.authorize().into(),
        5..11 => generator.on_a_reservation(),
        11..14 => generator.receive().into(),
        14..19 => generator.on_the_floor(),
        19 => generator.on_the_layout_or_a_batch(),
        20 => generator.on_supply(),
        21 => generator.reverse().into(),
        _ => generator.elsewhere(),
    }
}

impl Generator<'_> {
    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn maybe<T>(&mut self, odds: u8, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(odds).then(|| make(self))
    }

    /// Usually one of `known`, if there are any.
    fn aim<T>(&mut self, known: impl Iterator<Item = T>) -> Option<T> {
        let known: Vec<_> = known.collect();
        self.rng.choice(known).filter(|_| !self.one_in(12))
    }

    fn several<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = if self.one_in(2) { 1 } else { self.rng.usize(1..4) };
        (0..count).map(|_| make(self)).collect()
    }

    fn word<T: std::str::FromStr<Err: std::fmt::Debug>>(&mut self, words: &[&str]) -> T {
        id(words[self.rng.usize(..words.len())])
    }

    fn quantity(&mut self) -> Quantity {
        self.word(&["0.5", "1", "1", "1", "2", "2", "3", "5"])
    }

    fn portion(&mut self) -> Portion<Quantity> {
        self.maybe(2, Self::quantity).map_or(Portion::All, Portion::Part)
    }

    fn version(&mut self) -> Option<Version> {
        self.maybe(25, |g| g.rng.u64(..3))
    }

    fn sku(&mut self) -> SkuId {
        self.word(&["X", "X", "Y"])
    }

    fn any_position(&mut self) -> At {
        let place = Place::new(self.word(&["", "A", "B"]), self.word(&["", "", "p", "q"]));
        At { sku_id: self.sku(), place }
    }

    fn position(&mut self) -> At {
        let warehouse = self.warehouse.clone();
        let here = items(&self.store.records).filter(|(key, _)| key.warehouse_id == warehouse);
        let stocked = here.flat_map(|(key, item)| {
            item.positions.iter().map(|p| At { sku_id: key.sku_id.clone(), place: p.place.clone() })
        });
        self.aim(stocked).unwrap_or_else(|| self.any_position())
    }

    fn scope(&mut self, Place { location_id: location, batch_no: batch }: Place) -> Scope {
        Scope { location_id: self.maybe(3, |_| location), batch_no: self.maybe(3, |_| batch) }
    }

    fn expiry(&mut self) -> Option<Time> {
        self.maybe(6, |g| g.store.now + seconds(g.rng.u64(..150)))
    }

    fn new_lock(&mut self) -> LockId {
        self.word(&["k", "l", "m", "n"])
    }

    /// A lock, and a position at which it may hold something.
    fn lock(&mut self) -> (LockId, At) {
        let locks = items(&self.store.records)
            .flat_map(|(key, item)| item.locks.iter().map(move |lock| (key, lock)));
        let Some((key, lock)) = self.aim(locks) else { return (self.new_lock(), self.position()) };
        self.warehouse = key.warehouse_id.clone();
        let place = self.rng.choice(&lock.holdings).map(|(place, _)| place.clone());
        (lock.lock_id.clone(), At { sku_id: key.sku_id.clone(), place: place.unwrap_or_default() })
    }

    fn any_reservation(&mut self) -> ReservationId {
        id(&format!("r{}", self.rng.u8(..150)))
    }

    fn reservation(&mut self) -> (ReservationId, Vec<Line>) {
        let active = reservations(&self.store.records).filter(|(_, r)| r.is_active());
        let Some((key, found)) = self.aim(active) else { return (self.any_reservation(), vec![]) };
        self.warehouse = self.rng.choice(&found.lines).unwrap().warehouse_id.clone();
        (key.reservation_id(), found.lines.clone())
    }

    /// One of `lines`, and a position at which it may hold something.
    fn line(&mut self, lines: &[Line]) -> (LineId, At) {
        let Some(line) = self.aim(lines.iter()) else {
            return (line_number(self.rng.usize(..5)), self.position());
        };
        let held = self.aim(line.allocations.iter()).map(|allocation| allocation.place.clone());
        let place = held.unwrap_or_else(|| self.position().place);
        (line.line_id.clone(), At { sku_id: line.sku_id.clone(), place })
    }

    fn requested(&mut self, line_id: LineId, At { sku_id, place }: At) -> RequestedLine {
        let constraints = Constraints {
            scope: self.scope(place),
            min_shelf_life: self.maybe(8, |_| seconds(40)),
        };
        let (quantity, expected_version) = (self.quantity(), self.version());
        let need_time = self.maybe(4, |g| g.store.now + seconds(g.rng.u64(..200)));
        RequestedLine {
            line_id,
            sku_id,
            quantity,
            constraints,
            warehouse_id: None,
            need_time,
            expected_version,
        }
    }

    fn policy(&mut self) -> ShortagePolicy {
        use ShortagePolicy::{AllOrNothing, AsAvailable, Backorder, WholeLines};
        self.rng.choice([AllOrNothing, AsAvailable, WholeLines, Backorder]).unwrap()
    }

    fn priority(&mut self) -> Option<i32> {
        self.maybe(3, |g| g.rng.i32(-1..2))
    }

    /// It also pins some of `lines`, as the API allows.
    fn sourcing(&mut self, lines: &mut [RequestedLine]) -> Box<Sourcing> {
        let named = self.maybe(3, |g| g.word(&["east", "west"]));
        for line in &mut *lines {
            line.expected_version = None;
            line.warehouse_id = self.maybe(5, |g| named.clone().unwrap_or(g.warehouse.clone()));
        }
        let (warehouse_ids, max_warehouses) = (named.into_iter().collect(), self.maybe(5, |_| 1));
        Box::new(Sourcing { warehouse_ids, max_warehouses, ..Sourcing::default() })
    }

    fn on_supply(&mut self) -> Command {
        let (warehouse_id, inbound_id) =
            (self.warehouse.clone(), self.word(&["po-1", "po-2", "po-3"]));
        match self.rng.u8(..8) {
            0 => CloseInbound { warehouse_id, inbound_id }.into(),
            1 | 2 => SetBackorderLimit {
                warehouse_id,
                sku_id: self.sku(),
                quantity: amount(self.rng.u8(..12)),
            }
            .into(),
            _ => {
                let lines = self.several(|g| (g.sku(), g.quantity() + g.quantity()));
                let (expect_time, expected_version) =
                    (self.store.now + seconds(self.rng.u64(..200)), self.version());
                PutInbound { warehouse_id, inbound_id, expect_time, lines, expected_version }.into()
            }
        }
    }

    fn reverse(&mut self) -> ReverseCommit {
        let all = reservations(&self.store.records)
            .flat_map(|(key, found)| found.lines.iter().map(move |line| (key, line)));
        let shipped = self.aim(all.filter(|(_, line)| !line.committed_from.is_empty()));
        let reservation_id =
            shipped.map_or_else(|| self.any_reservation(), |(key, _)| key.reservation_id());
        let warehouse_id =
            self.maybe(2, |_| shipped.map(|(_, line)| line.warehouse_id.clone())).flatten();
        let lines = self.several(|g| {
            let (line_id, place) = (
                shipped.map_or(line_number(0), |(_, line)| line.line_id.clone()),
                g.any_position().place,
            );
            let batch_no = g.maybe(4, |_| place.batch_no);
            ReverseLine {
                line_id,
                quantity: g.word(&["0.5", "1"]),
                location_id: place.location_id,
                batch_no,
            }
        });
        let locked = ReturnAs::Locked(self.new_lock());
        let return_as = self.rng.choice([ReturnAs::ForSale, ReturnAs::Reserved, locked]).unwrap();
        ReverseCommit {
            target: Target { reservation_id, warehouse_id, expected_version: None },
            lines,
            return_as,
        }
    }

    fn authorize(&mut self) -> Authorize {
        let wanted = self.several(Self::position).into_iter().enumerate();
        let mut lines: Vec<_> =
            wanted.map(|(index, at)| self.requested(line_number(index), at)).collect();
        let (reservation_id, policy) = (self.any_reservation(), self.policy());
        let drawn_on = self.maybe(8, |g| g.reservation().0);
        let sourcing = self.maybe(3, |g| g.sourcing(&mut lines));
        Authorize {
            source: sourcing.map_or(Source::Warehouse(self.warehouse.clone()), Source::Chosen),
            ttl: self.maybe(2, |g| seconds(g.rng.u64(1..60))),
            priority: self.priority().unwrap_or(0),
            from_reservation_id: drawn_on
                .filter(|id| *id != reservation_id && policy != ShortagePolicy::Backorder),
            lines,
            reservation_id,
            policy,
        }
    }

    fn on_a_reservation(&mut self) -> Command {
        let (reservation_id, lines) = self.reservation();
        let target = Target {
            reservation_id: reservation_id.clone(),
            warehouse_id: None,
            expected_version: self.version(),
        };
        let part_there =
            Target { warehouse_id: self.maybe(3, |g| g.warehouse.clone()), ..target.clone() };
        let mut parts = self.several(|g| g.line(&lines));
        match self.rng.u8(..14) {
            0..3 => {
                let parts = parts.into_iter().map(|(line_id, held)| {
                    let place = self.maybe(2, Self::position).unwrap_or(held).place;
                    CommitLine { line_id, quantity: self.quantity(), scope: self.scope(place) }
                });
                let part = Portion::Part(parts.collect());
                let lines = if self.one_in(3) { Portion::All } else { part };
                Commit { target: part_there, lines, release_remainder: self.one_in(4) }.into()
            }
            3..5 => {
                let parts = parts.into_iter();
                let parts = parts.map(|(line_id, held)| ReleaseLine {
                    line_id,
                    quantity: self.quantity(),
                    scope: self.scope(held.place),
                });
                let part = Portion::Part(parts.collect());
                let lines = if self.one_in(3) { Portion::All } else { part };
                Release { target: part_there, lines, allow_missing: self.one_in(2) }.into()
            }
            5 if self.one_in(2) => Confirm { target, allow_short: self.one_in(2) }.into(),
            5 => Extend { target, ttl: seconds(self.rng.u64(1..60)) }.into(),
            6 => Expire { reservation_id, most_lines: self.rng.bool().then_some(1) }.into(),
            7 => {
                let (line_id, At { place, .. }) = parts.remove(0);
                ShortPick { target, line_id, place }.into()
            }
            8 | 9 => {
                parts.sort_by(|a, b| a.0.cmp(&b.0));
                parts.dedup_by(|a, b| a.0 == b.0);
                let lines = parts.into_iter().map(|(line_id, at)| {
                    let line = self.requested(line_id, at);
                    if self.one_in(6) {
                        RequestedLine { quantity: Quantity::ZERO, ..line }
                    } else {
                        line
                    }
                });
                let mut lines: Vec<_> = lines.collect();
                for line in &mut lines {
                    line.warehouse_id = self.maybe(5, |g| g.word(&["east", "west"]));
                }
                let sourcing = self.maybe(3, |g| g.sourcing(&mut lines));
                let (policy, priority) = (self.maybe(5, Self::policy), self.priority());
                Amend { target, lines, sourcing, policy, priority }.into()
            }
            _ => {
                let (line_id, held) = parts.remove(0);
                let at = self.maybe(3, Self::position).unwrap_or(held);
                let claim = Claim::Reservation(reservation_id, self.maybe(2, |_| line_id));
                self.carry(at, &claim).into()
            }
        }
    }

    /// Each line goes on from where the one before ended, by preference into a locked location.
    fn carry(&mut self, mut at: At, claim: &Claim) -> Move {
        let quantity = self.maybe(2, Self::quantity).unwrap_or(amount("0.5"));
        let lines = self.several(|g| {
            let (from, claim) = (at.clone(), claim.clone());
            let locks = items(&g.store.records).flat_map(|(_, item)| &item.locks);
            let locked = locks.filter_map(|lock| lock.scope.location_id.clone());
            let to = g.aim(locked.filter(|location| *location != from.place.location_id));
            at.place.location_id = to.unwrap_or_else(|| g.any_position().place.location_id);
            MoveLine {
                at: from,
                to_location_id: at.place.location_id.clone(),
                goods: Goods::Part(quantity, claim),
            }
        });
        Move { warehouse_id: self.warehouse.clone(), lines }
    }

    fn receive(&mut self) -> Receive {
        let lines = self.several(|g| ReceiveLine {
            at: g.any_position(),
            quantity: g.quantity() + g.quantity(),
            expire_time: g.expiry(),
            lock_id: g.maybe(8, Self::new_lock),
            expected_version: g.version(),
        });
        let inbound_id = self.maybe(6, |g| g.word(&["po-1", "po-2"]));
        Receive { warehouse_id: self.warehouse.clone(), lines, inbound_id }
    }

    fn on_the_floor(&mut self) -> Command {
        let (warehouse_id, reason) = (self.warehouse.clone(), Text::trusted("audit"));
        match self.rng.u8(..12) {
            0 | 1 => {
                let lines = self.several(|g| AdjustLine {
                    at: g.position(),
                    delta: if g.one_in(3) { g.quantity() } else { -g.quantity() },
                    expected_version: g.version(),
                });
                Adjust { warehouse_id, reason, lines }.into()
            }
            2 | 3 => {
                let mut lines = self.several(|g| CountLine {
                    at: g.maybe(4, Self::any_position).unwrap_or_else(|| g.position()),
                    counted: amount(g.rng.u8(..5)),
                    expected_on_hand: g.maybe(8, Self::quantity),
                    count_time: g.maybe(6, |g| g.store.now - seconds(g.rng.u64(..20))),
                    expire_time: g.expiry(),
                });
                lines.sort_by_key(|line| (line.at.sku_id.clone(), line.at.place.clone()));
                lines.dedup_by(|a, b| a.at == b.at);
                Count { warehouse_id, lines }.into()
            }
            4 if self.one_in(2) => {
                let mut whole =
                    Move { warehouse_id, ..pallet("X", self.rng.choice(["A", "B", "C"]).unwrap()) };
                whole.lines[0].at = self.position();
                let MoveLine { at, to_location_id, .. } = &mut whole.lines[0];
                if at.place.location_id == *to_location_id {
                    *to_location_id = id("");
                }
                whole.into()
            }
            4 => {
                let at = self.position();
                self.carry(at, &Claim::Free).into()
            }
            5 => {
                let (lock_id, at) = self.lock();
                self.carry(at, &Claim::Lock(lock_id)).into()
            }
            6 | 7 => {
                let At { sku_id, place } = self.position();
                let (lock_id, scope, quantity) =
                    (self.new_lock(), self.scope(place), self.portion());
                let free_only = self.one_in(4);
                LockStock { warehouse_id, lock_id, reason, sku_id, scope, quantity, free_only }
                    .into()
            }
            8..11 => {
                let (lock_id, at) = self.lock();
                let (warehouse_id, sku_id) = (self.warehouse.clone(), self.maybe(3, |_| at.sku_id));
                let (quantity, write_off) = (self.portion(), self.one_in(3));
                let scope = self.maybe(3, |g| g.scope(at.place)).unwrap_or_default();
                Unlock { warehouse_id, lock_id, sku_id, scope, quantity, write_off }.into()
            }
            _ => SweepItem { warehouse_id, sku_id: self.sku() }.into(),
        }
    }

    fn on_the_layout_or_a_batch(&mut self) -> Command {
        let batch = self.rng.choice(["p", "q"]).unwrap();
        let lock = self.rng.choice(["k", "recall-1", "recall-2"]).unwrap();
        match self.rng.u8(..10) {
            0..3 => {
                let uses = [ZoneUse::Pick, ZoneUse::Pick, ZoneUse::Reserve, ZoneUse::NotForSale];
                let mut zones =
                    ["A", "B", ""].map(|prefix| (prefix, self.rng.choice(uses).unwrap())).to_vec();
                zones.truncate(self.rng.choice([0, 2, 3, 3, 3]).unwrap());
                PutWarehouse { warehouse_id: self.warehouse.clone(), ..layout(&zones) }.into()
            }
            3..6 => {
                let second = self.store.now.0.unsigned_abs() / 1_000_000 + self.rng.u64(..100);
                update_batch(batch, (!self.one_in(4)).then_some(second.saturating_sub(10))).into()
            }
            6 | 7 => RecallBatch { allow_missing: self.one_in(2), ..recall(lock, batch) }.into(),
            _ => lift(lock).into(),
        }
    }

    /// Transfers, safety stock and products.
    fn elsewhere(&mut self) -> Command {
        let (warehouse_id, sku_id) = (self.warehouse.clone(), self.sku());
        let transfer_id: TransferId = self.word(&["s", "t", "u", "v"]);
        match self.rng.u8(..24) {
            0..8 => {
                let to_warehouse_id = id(if warehouse_id == id("east") { "west" } else { "east" });
                let lines = self.several(|g| {
                    let (lock_id, at) = g.maybe(4, Self::lock).unzip();
                    DispatchLine {
                        at: at.unwrap_or_else(|| g.position()),
                        quantity: g.quantity(),
                        lock_id,
                    }
                });
                let expect_time = self.maybe(2, |g| g.store.now + seconds(g.rng.u64(..200)));
                DispatchTransfer { warehouse_id, transfer_id, to_warehouse_id, lines, expect_time }
                    .into()
            }
            8..10 => cancel(transfer_id.as_str()).into(),
            10..17 => self.deliver(transfer_id).into(),
            17..19 => {
                SetSafetyStock { warehouse_id, sku_id, quantity: amount(self.rng.u8(..3)) }.into()
            }
            19 => DeleteProduct { sku_id, expected_version: self.version() }.into(),
            _ => {
                let (disabled, whole_units) = (self.one_in(6), self.one_in(3));
                let fields = ProductFields { disabled, whole_units, ..ProductFields::default() };
                PutProduct { sku_id, fields, expected_version: self.version() }.into()
            }
        }
    }

    fn deliver(&mut self, transfer_id: TransferId) -> ReceiveTransfer {
        let (warehouse_id, close) = (self.warehouse.clone(), self.one_in(4));
        let records = self.store.records.iter();
        let transfers = records.filter_map(|(key, record)| Some((key, record.transfer()?)));
        let Some((key, transfer)) = self.aim(transfers) else {
            return ReceiveTransfer { warehouse_id, transfer_id, lines: Vec::new(), close: true };
        };
        let lines = self.several(|g| {
            let mut at = g.any_position();
            if let Some(line) = g.aim(transfer.lines.iter()) {
                (at.sku_id, at.place.batch_no) = (line.sku_id.clone(), line.batch_no.clone());
            }
            ReceiveTransferLine { at, quantity: g.quantity(), lock_id: g.maybe(6, Self::new_lock) }
        });
        let warehouse_id = transfer.to_warehouse_id.clone();
        ReceiveTransfer { warehouse_id, transfer_id: id(&key.id), lines, close }
    }
}
