//! A reader. It asks any replica for stock and products, in every way that the API allows.

use std::time::Duration;

use fastrand::Rng;
use stockade_api::v1::{self, Source};
use stockade_tests::harness::{OWNER, reason};
use tokio::time::sleep;
use tonic::{Code, Status};

use super::attempt;
use crate::{
    cluster::REPLICAS,
    history::{ChangeRef, Read, SECOND, Sum, Time, digest, now, time_of},
    items::{Item, Quantity, Shelf, parse},
    run::Run,
    verdict::Promise,
};

/// Longer than any fault that holds a reply, so that slow answers are checked too.
const DEADLINE: Duration = Duration::from_millis(1500);
/// Between calls, to leave the writers their share of the processor.
const PAUSE: Duration = Duration::from_millis(2);

/// The digest of every total, in the order in which the checker lists them.
pub fn totals_digest(stock: &v1::Stock) -> u64 {
    let v1::Stock { on_hand, available, reserved, locked, buffered, .. } = stock;
    let v1::Stock { promisable, in_transit, safety_stock, incoming, waiting, .. } = stock;
    let totals = [
        on_hand,
        available,
        reserved,
        locked,
        buffered,
        promisable,
        in_transit,
        safety_stock,
        incoming,
        waiting,
        &stock.backorder_limit,
    ];
    digest(totals.map(|text| parse(text)))
}

pub async fn read(run: &Run, number: usize, mut rng: Rng) {
    let replica = number % REPLICAS;
    while run.is_going() {
        let item =
            if rng.u8(..25) == 0 { Item::product(&mut rng) } else { Item::to_read(&mut rng) };
        let max_staleness = [0, SECOND / 20, SECOND / 2].get(rng.usize(..60)).copied();
        let life = run.cluster.nodes[replica].life.get();
        let call = Asking { run, replica, life, max_staleness, sent: now() };
        let answered = match rng.u8(..100) {
            _ if item.is_product() => call.display_product(&mut rng, item).await,
            0 => call.get_stock(&mut rng, item).await,
            1..4 => call.batch_display(&mut rng, item).await,
            4..12 => call.display_availability(&mut rng, item).await,
            _ => call.display(&mut rng, item).await,
        };
        if let Err(status) = answered {
            let reason = reason(&status);
            run.check(Promise::Freshness, reason != "VERSION_NOT_REACHED", None, || {
                format!("an acknowledged version of {item} is gone: {}", status.message())
            });
            run.count(format!("reads that ended in {:?} {reason}", status.code()).trim_end());
            sleep(Duration::from_millis(20)).await;
        }
        sleep(PAUSE).await;
    }
}

struct Asking<'a> {
    run: &'a Run,
    replica: usize,
    life: u32,
    max_staleness: Option<Time>,
    sent: Time,
}

/// What was known of an item when it was asked for.
#[derive(Clone, Copy)]
struct Wanted {
    item: Item,
    min_version: Option<u64>,
    own_version: u64,
    is_availability: bool,
}

impl Asking<'_> {
    fn want(&self, rng: &mut Rng, item: Item) -> Wanted {
        let progress = self.run.progress.borrow();
        let min_version = (rng.u8(..12) == 0).then_some(progress.acknowledged[item.index()]);
        let (life, version) = progress.own[self.replica][item.index()];
        let own_version = if life == self.life { version } else { 0 };
        Wanted { item, min_version, own_version, is_availability: false }
    }

    /// A replica that has been restarted since need not show what it had acknowledged.
    fn own_version(&self, wanted: Wanted) -> u64 {
        let same_process = self.run.cluster.nodes[self.replica].life.get() == self.life;
        if same_process { wanted.own_version } else { 0 }
    }

    fn client(&self) -> stockade_tests::harness::Client {
        self.run.cluster.nodes[self.replica].client.clone()
    }

    fn max_staleness(&self) -> Option<prost_types::Duration> {
        Duration::from_micros(self.max_staleness?.unsigned_abs()).try_into().ok()
    }

    async fn display(&self, rng: &mut Rng, item: Item) -> Result<(), Status> {
        let (wanted, include_positions) = (self.want(rng, item), rng.u8(..5) == 0);
        let request = v1::DisplayStockRequest {
            owner_id: OWNER.into(),
            warehouse_id: item.warehouse().into(),
            sku_id: item.sku(),
            location_id: None,
            include_positions,
            min_version: wanted.min_version,
            max_staleness: self.max_staleness(),
        };
        let reply = attempt(self.client(), request, DEADLINE).await?;
        self.run.progress.borrow_mut().read_calls += 1;
        if let Some(stock) = reply.stock.as_ref().filter(|_| include_positions) {
            self.run.desk.borrow_mut().shown[item.index()] = (stock.version, on_shelves(stock));
        }
        self.record_stock(wanted, reply.stock, reply.freshness.as_ref());
        Ok(())
    }

    async fn batch_display(&self, rng: &mut Rng, first: Item) -> Result<(), Status> {
        let items = [first, first.neighbour(rng), first.neighbour(rng)];
        let wanted = items.map(|item| self.want(rng, item));
        let ask = |w: Wanted| v1::DisplayItem { sku_id: w.item.sku(), min_version: w.min_version };
        let request = v1::BatchDisplayStockRequest {
            owner_id: OWNER.into(),
            warehouse_id: first.warehouse().into(),
            items: wanted.map(ask).into(),
            max_staleness: self.max_staleness(),
        };
        let results = attempt(self.client(), request, DEADLINE).await?.results;
        for (wanted, result) in wanted.into_iter().zip(results) {
            self.record_stock(wanted, result.stock, result.freshness.as_ref());
        }
        Ok(())
    }

    async fn display_availability(&self, rng: &mut Rng, first: Item) -> Result<(), Status> {
        let items = [first, first.neighbour(rng)];
        let wanted = items.map(|item| {
            [item, item.in_other_warehouse()].map(|item| Wanted {
                min_version: None,
                is_availability: true,
                ..self.want(rng, item)
            })
        });
        let (per_warehouse, named) = (rng.u8(..3) > 0, rng.bool());
        let warehouses = wanted[0].map(|wanted| wanted.item.warehouse().into());
        let request = v1::DisplayAvailabilityRequest {
            owner_id: OWNER.into(),
            sku_ids: items.map(Item::sku).into(),
            warehouse_ids: if named { warehouses.into() } else { Vec::new() },
            per_warehouse,
            max_staleness: self.max_staleness(),
        };
        let reply = attempt(self.client(), request, DEADLINE).await?;
        let in_order =
            reply.results.iter().map(|result| result.sku_id.clone()).eq(items.map(Item::sku));
        self.run.check(Promise::Freshness, in_order, None, || {
            format!("the availability of {items:?} was answered with {reply:?}")
        });
        let as_of = time_of(reply.freshness.as_ref().and_then(|fresh| fresh.as_of_time));
        for (wanted, result) in wanted.into_iter().zip(&reply.results) {
            let sum = Sum {
                items: wanted.map(|wanted| (wanted.item, self.own_version(wanted))),
                available: parse(&result.available),
                promisable: parse(&result.promisable),
                received: now(),
                as_of: if self.max_staleness == Some(0) { as_of.max(self.sent) } else { as_of },
            };
            self.run.history.borrow_mut().sums.push(sum);
            for wanted in wanted.into_iter().filter(|_| per_warehouse) {
                let mut shares = result.warehouses.iter();
                let shown = shares.find(|share| share.warehouse_id == wanted.item.warehouse());
                let shown = shown.map(|share| {
                    (share.version, 0, digest([parse(&share.available), parse(&share.promisable)]))
                });
                self.record(wanted, shown, reply.freshness.as_ref());
            }
        }
        Ok(())
    }

    /// The primary's answer is as good as a display that allows no staleness.
    async fn get_stock(&self, rng: &mut Rng, item: Item) -> Result<(), Status> {
        let wanted = Wanted { min_version: None, ..self.want(rng, item) };
        let stock = match attempt(self.client(), item.get_stock(), DEADLINE).await {
            Err(status) if status.code() == Code::NotFound => None,
            answer => answer?.stock,
        };
        Self { max_staleness: Some(0), ..*self }.record_stock(wanted, stock, None);
        Ok(())
    }

    async fn display_product(&self, rng: &mut Rng, item: Item) -> Result<(), Status> {
        let wanted = self.want(rng, item);
        let request = v1::DisplayProductRequest {
            owner_id: OWNER.into(),
            sku_id: item.sku(),
            min_version: wanted.min_version,
            max_staleness: self.max_staleness(),
        };
        let reply = attempt(self.client(), request, DEADLINE).await?;
        let shown = reply.product.map(|p| (p.version, digest(p.last_event_id), 0));
        self.record(wanted, shown, reply.freshness.as_ref());
        Ok(())
    }

    fn record_stock(
        &self,
        wanted: Wanted,
        stock: Option<v1::Stock>,
        fresh: Option<&v1::Freshness>,
    ) {
        let shown = stock.map(|s| (s.version, digest(&s.last_event_id), totals_digest(&s)));
        self.record(wanted, shown, fresh);
    }

    fn record(
        &self,
        wanted: Wanted,
        shown: Option<(u64, u64, u64)>,
        fresh: Option<&v1::Freshness>,
    ) {
        let (version, event, totals) = shown.unwrap_or_default();
        self.run.history.borrow_mut().reads.push(Read {
            shown: ChangeRef { item: wanted.item, version, event },
            totals,
            is_availability: wanted.is_availability,
            replica: self.replica,
            source: fresh.map_or(Source::Unspecified, v1::Freshness::source),
            sent: self.sent,
            received: now(),
            as_of: fresh.map_or(self.sent, |fresh| time_of(fresh.as_of_time)),
            logical_expiry: fresh.map_or(self.sent, |fresh| time_of(fresh.logical_expire_time)),
            stale: fresh.is_some_and(|fresh| fresh.stale),
            min_version: wanted.min_version.unwrap_or(0),
            max_staleness: self.max_staleness,
            own_version: self.own_version(wanted),
        });
    }
}

fn on_shelves<const N: usize>(stock: &v1::Stock) -> [Quantity; N] {
    let mut on_hand = [0; N];
    for position in &stock.positions {
        if let Some(shelf) = Shelf::named(&position.location_id, &position.batch_no) {
            on_hand[shelf.index()] = parse(&position.on_hand);
        }
    }
    on_hand
}
