//! A seeded working day. The test keeps its own model of where each physical unit is, and moves goods
//! in it only as a person would have moved them.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
};

use ZoneUse::{NotForSale, Pick as PickFace, Reserve};
use fastrand::Rng;

use super::*;

const SKUS: u32 = 8;
const BATCHES: [&str; 2] = ["L1", "L2"];
const ORDERS: usize = 200;
/// A trolley takes this many totes round at once.
const TOTES_A_ROUND: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    location: String,
    sku: String,
    batch: String,
}

impl Spot {
    fn at(&self, location: &str) -> Self {
        Self { location: location.into(), ..self.clone() }
    }

    fn path(&self) -> String {
        format!("{}/{}/{}", self.sku, self.location, self.batch)
    }

    fn lot(&self) -> Lot {
        (self.sku.clone(), self.batch.clone())
    }

    fn is_shelf(&self) -> bool {
        self.location.starts_with("PICK") || self.location.starts_with("BULK")
    }
}

/// A SKU and one of its batches.
type Lot = (String, String);

struct Day {
    replicas: [Replica; 2],
    calls: Cell<usize>,
    rng: Rng,
    /// What a person would find.
    goods: BTreeMap<Spot, u32>,
    /// What has gone from there, and nobody has noticed yet.
    stolen: BTreeMap<Spot, u32>,
    /// What left the building, by order.
    shipped: BTreeMap<Lot, BTreeMap<String, u32>>,
    recalled: Option<Lot>,
    cancelled: BTreeSet<String>,
    /// What has happened at least once.
    events: BTreeSet<&'static str>,
}

fn tote(order: &str) -> String {
    format!("TOTE-{order}")
}

impl Day {
    fn replica(&self) -> &Replica {
        &self.replicas[self.calls.replace(self.calls.get() + 1) % 2]
    }

    async fn send<C: Call>(&self, request: C) -> C::Response {
        self.replica().send(request).await.unwrap()
    }

    fn there(&self, spot: &Spot) -> u32 {
        self.goods.get(spot).copied().unwrap_or(0)
    }

    fn lying_in(&self, location: &str) -> Vec<(Spot, u32)> {
        let here = self.goods.iter().filter(|(spot, _)| spot.location == location);
        here.map(|(spot, quantity)| (spot.clone(), *quantity)).collect()
    }

    fn shift(&mut self, from: &Spot, to: Option<&str>, quantity: u32) {
        let left = self.there(from).checked_sub(quantity);
        self.goods.insert(
            from.clone(),
            left.unwrap_or_else(|| panic!("there are not {quantity} at {from:?}")),
        );
        self.goods.retain(|_, quantity| *quantity > 0);
        if let Some(to) = to {
            *self.goods.entry(from.at(to)).or_default() += quantity;
        }
    }

    /// Receives at the dock, puts most of it away, and fills the pick faces from bulk.
    async fn stock_the_shelves(&mut self) {
        self.send(layout(&[("PICK", PickFace), ("BULK", Reserve), ("", NotForSale)])).await;
        for number in 0..SKUS {
            for (batch, days) in BATCHES.into_iter().zip([100, 200]) {
                let dock = Spot {
                    location: "DOCK".into(),
                    sku: format!("S{number}"),
                    batch: batch.into(),
                };
                let (quantity, bulk) =
                    (self.rng.u32(70..110), format!("BULK-{}", self.rng.u32(1..30)));
                self.send(perishable(&dock.path(), quantity, from_now(days * DAY))).await;
                self.goods.insert(dock.clone(), quantity);
                let (away, forward) = (quantity - self.rng.u32(0..10), self.rng.u32(10..30));
                self.send(carry(&dock.path(), &bulk, away)).await;
                self.shift(&dock, Some(&bulk), away);
                let face = format!("PICK-{}", number + 1);
                self.send(carry(&dock.at(&bulk).path(), &face, forward)).await;
                self.shift(&dock.at(&bulk), Some(&face), forward);
            }
        }
    }

    async fn take_orders(&mut self) -> Vec<String> {
        let orders: Vec<_> = (0..ORDERS).map(|number| format!("o{number}")).collect();
        for order in &orders {
            let skus: Vec<_> =
                (0..self.rng.u32(1..=3)).map(|_| format!("S{}", self.rng.u32(..SKUS))).collect();
            let lines: Vec<_> =
                skus.iter().map(|sku| (sku.as_str(), self.rng.u32(1..=3))).collect();
            self.send(cart(order, &lines, HOUR).with(|request| request.biz_no = "wave".into()))
                .await;
        }
        // Meanwhile a pallet is moved with the claims on it, and two pick faces are robbed.
        let spots = |prefix: &str| {
            self.goods
                .keys()
                .filter(|spot| spot.location.starts_with(prefix))
                .cloned()
                .collect::<Vec<_>>()
        };
        let (bulk, faces) = (spots("BULK").remove(0), spots("PICK"));
        self.send(pallet(&bulk.path(), "BULK-99")).await;
        self.shift(&bulk, Some("BULK-99"), self.there(&bulk));
        for face in
            self.rng.choose_multiple(faces.into_iter().filter(|face| face.batch == BATCHES[0]), 2)
        {
            self.stolen.insert(face.clone(), self.goods.remove(&face).unwrap());
        }
        orders
    }

    /// Walks the list until it is empty. It is fetched again whenever something may have changed it.
    async fn pick_round(&mut self, orders: &[String], recall_after: Option<usize>) {
        let list = message!(ListPicksRequest {
            owner_id: OWNER,
            warehouse_id: WAREHOUSE,
            reservation_ids: orders.to_vec(),
            page_size: 20
        });
        let mut done = 0;
        while let Some(picks) =
            Some(self.send(list.clone()).await.picks).filter(|picks| !picks.is_empty())
        {
            for told in picks {
                done += 1;
                if Some(done) == recall_after {
                    self.recall().await;
                } else if self.rng.u8(..25) == 0 {
                    let order = self.rng.choice(orders).unwrap();
                    self.send(release(order)).await;
                    self.cancelled.insert(order.clone());
                } else if self.pick(told).await {
                    continue;
                }
                break;
            }
        }
    }

    /// Says whether it went as told.
    async fn pick(&mut self, told: Pick) -> bool {
        let spot = Spot { location: told.location_id, sku: told.sku_id, batch: told.batch_no };
        let (order, quantity) = (told.reservation_id, told.quantity.parse().unwrap());
        assert!(spot.is_shelf(), "{order} is sent to {spot:?}");
        assert_ne!(Some(spot.lot()), self.recalled, "{order} is sent for recalled goods");
        if self.stolen.remove(&spot).is_some() {
            let report = write_request!(ReportShortPickRequest {
                reservation_id: order,
                line_id: told.line_id,
                location_id: spot.location.clone(),
                batch_no: spot.batch.clone(),
            });
            self.send(report).await;
            let count_time = item(self.replica(), &spot.sku).await.update_time;
            self.send(
                count(&spot.path(), "", 0).with(|request| request.lines[0].count_time = count_time),
            )
            .await;
            self.events.insert("a short pick and its count");
            return false;
        }

        // Now and then the picker takes the same goods from a shelf that is handier.
        let is_other = |(other, there): &(&Spot, &u32)| {
            other.is_shelf() && other.lot() == spot.lot() && **other != spot && **there >= quantity
        };
        let handier = self.goods.iter().find(is_other).map(|(other, _)| other.clone());
        let from = handier.filter(|_| self.rng.u8(..8) == 0).unwrap_or_else(|| spot.clone());
        let request = pick(&order, &from.path(), &tote(&order), quantity)
            .with(|r| r.lines[0].line_id = Some(told.line_id));
        if self.send(request).await.affected_reservation_count > 0 {
            self.events.insert("a swap");
        }
        self.shift(&from, Some(&tote(&order)), quantity);
        from == spot
    }

    /// Recalls a batch that is in an open order's tote.
    async fn recall(&mut self) {
        let open = |spot: &Spot| {
            let order = spot.location.strip_prefix("TOTE-")?;
            (!self.cancelled.contains(order)).then(|| (order.to_owned(), spot.lot()))
        };
        let (order, lot) = self.goods.keys().find_map(open).unwrap();
        self.send(recall_batch("recall", &lot.0, &lot.1)).await;
        assert_eq!(refusal(self.replica().send(commit(&order)).await), "PICK_LOST");
        self.recalled = Some(lot);
        self.events.insert("a recall of picked goods");
    }

    /// Ships what is in the tote, or puts it back if the order was cancelled. Recalled goods stay.
    async fn empty_tote(&mut self, order: &str) {
        let mut contents = self.lying_in(&tote(order));
        contents.retain(|(spot, _)| Some(spot.lot()) != self.recalled);
        if self.cancelled.contains(order) {
            for (spot, quantity) in contents {
                self.send(carry(&spot.path(), "PICK-returns", quantity)).await;
                self.shift(&spot, Some("PICK-returns"), quantity);
                self.events.insert("a cancelled tote");
            }
            return;
        }
        for (spot, quantity) in contents {
            self.send(pick(order, &spot.path(), "PACK", quantity)).await;
            self.shift(&spot, None, quantity);
            *self.shipped.entry(spot.lot()).or_default().entry(order.into()).or_default() +=
                quantity;
        }
        for line in
            reservation(self.replica(), order).await.lines.iter().filter(|line| line.short != "0")
        {
            self.send(release_part(order, &line.line_id, &line.short)).await;
        }
        if reservation(self.replica(), order).await.state() == ReservationState::Active {
            self.send(commit(order)).await;
        }
    }

    async fn books_match(&self) {
        let mut booked = BTreeMap::new();
        for stock in rows(self.replica(), &ListStockRequest::default(), 100).await {
            for position in stock.positions {
                let spot = Spot {
                    location: position.location_id,
                    sku: stock.sku_id.clone(),
                    batch: position.batch_no,
                };
                let may_sell = spot.is_shelf() && Some(spot.lot()) != self.recalled;
                assert!(may_sell || position.available == "0", "{spot:?} is on sale");
                booked.insert(spot, position.on_hand.parse().unwrap());
            }
        }
        let mut expected = self.goods.clone();
        expected.extend(self.stolen.clone());
        assert_eq!(booked, expected);
    }

    async fn traces_match(&self) {
        for (sku, batch) in
            (0..SKUS).flat_map(|number| BATCHES.map(|batch| (format!("S{number}"), batch)))
        {
            let shipments = rows(self.replica(), &trace_batch(&sku, batch), 25).await;
            let traced = shipments
                .into_iter()
                .map(|shipped| (shipped.reservation_id, shipped.quantity.parse().unwrap()));
            let shipped = self.shipped.get(&(sku, batch.into())).cloned().unwrap_or_default();
            assert_eq!(traced.collect::<BTreeMap<_, u32>>(), shipped);
        }
    }
}

#[tokio::test]
async fn the_books_follow_the_floor_through_a_working_day() {
    let (stack, a, b) = two_replicas().await;
    let (calls, goods, stolen, shipped, recalled, cancelled, events) = Default::default();
    let rng = Rng::with_seed(13);
    let mut day =
        Day { replicas: [a, b], calls, rng, goods, stolen, shipped, recalled, cancelled, events };
    day.stock_the_shelves().await;
    let orders = day.take_orders().await;
    for (round, orders) in orders.chunks(TOTES_A_ROUND).enumerate() {
        day.pick_round(orders, (round == 2).then_some(60)).await;
        day.books_match().await;
        for order in orders {
            day.empty_tote(order).await;
        }
        day.books_match().await;
    }
    day.traces_match().await;
    let events =
        ["a cancelled tote", "a recall of picked goods", "a short pick and its count", "a swap"];
    assert_eq!(day.events, events.into());
    assert!(day.shipped.contains_key(&day.recalled.unwrap()), "nobody got the recalled batch");
    stack.finish().await;
}
