//! Many warehouses that each stock a share of the SKUs, and the orders that are sourced from them.

use anyhow::Result;
use fastrand::Rng;
use stockade_api::v1;

use crate::{
    bench::{Bench, Stocked},
    link::Call,
    load::{Load, Turn},
    report::grouped,
    requests::{PLENTY, biz_no, call, line, location, seconds, sku},
    site::Site,
};

/// Lines of one receipt.
const RECEIPT: usize = 1000;

pub struct Network {
    pub warehouses: usize,
    /// The chance that a warehouse stocks a SKU.
    share: f64,
    /// For each SKU, a bit for each warehouse that has it. At least one is set.
    stocked: Vec<u64>,
}

pub fn warehouse(number: usize) -> String {
    format!("site-{number:02}")
}

impl Network {
    /// The same arguments always give the same stock.
    pub fn new(warehouses: usize, share: f64, skus: u64) -> Self {
        let mut rng = Rng::with_seed(1);
        let draw = || (0..warehouses).fold(0, |bits, at| bits | u64::from(rng.f64() < share) << at);
        let stocked = std::iter::repeat_with(draw).filter(|&bits| bits != 0).take(skus as usize);
        Self { warehouses, share, stocked: stocked.collect() }
    }

    pub fn has(&self, warehouse: usize, sku: u64) -> bool {
        self.stocked[sku as usize] >> warehouse & 1 == 1
    }

    pub fn skus(&self) -> u64 {
        self.stocked.len() as u64
    }

    pub fn skus_of(&self, warehouse: usize) -> Vec<u64> {
        (0..self.skus()).filter(|&sku| self.has(warehouse, sku)).collect()
    }

    /// So many different SKUs.
    pub fn order(&self, rng: &mut Rng, lines: usize) -> Vec<u64> {
        let mut order = Vec::new();
        while order.len() < lines.min(self.stocked.len()) {
            let sku = rng.u64(..self.skus());
            if !order.contains(&sku) {
                order.push(sku);
            }
        }
        order
    }

    pub fn workload(&self) -> String {
        let (warehouses, share, skus) =
            (self.warehouses, self.share * 100.0, grouped(self.skus() as f64));
        format!("{warehouses} warehouses, each with {share:.0}% of {skus} SKUs")
    }

    /// A replica that has received this stock, and has a point for each warehouse.
    pub async fn open<'a>(&self, bench: &'a Bench) -> Result<Site<'a>> {
        let site = bench.site(Stocked::NOTHING).await?;
        let put = |turn: Turn| {
            call!(
                WarehouseService.PutWarehouse,
                PutWarehouseRequest {
                    request_id: turn.uuid(),
                    warehouse_id: warehouse(turn.index as usize),
                    point: Some(point(&mut Rng::with_seed(turn.index))),
                }
            )
        };
        site.prepare(self.warehouses as u64, put).await?;

        let mut receipts = Vec::new();
        for at in 0..self.warehouses {
            receipts.extend(self.skus_of(at).chunks(RECEIPT).map(|skus| (at, skus.to_vec())));
        }
        let receive = |turn: Turn| {
            let (at, skus) = &receipts[turn.index as usize];
            let line = |&number| v1::ReceiveLine {
                sku_id: sku(number),
                location_id: location(0),
                quantity: PLENTY.to_string(),
                ..Default::default()
            };
            call!(
                WarehouseService.ReceiveStock,
                ReceiveStockRequest {
                    request_id: turn.uuid(),
                    warehouse_id: warehouse(*at),
                    lines: skus.iter().map(line).collect(),
                }
            )
        };
        Load::exactly(&site.replica, receipts.len() as u64).callers(4).run(receive).await?;
        site.execute("ANALYZE").await?;
        site.drain().await?;
        Ok(site)
    }
}

/// Somewhere in Europe.
fn point(rng: &mut Rng) -> v1::Point {
    v1::Point { latitude: 40.0 + 20.0 * rng.f64(), longitude: 30.0 * rng.f64() }
}

/// Any warehouse, for a customer at a random point.
pub fn sourcing() -> v1::Sourcing {
    v1::Sourcing { destination: Some(point(&mut Rng::new())), ..Default::default() }
}

pub fn lines(skus: &[u64]) -> Vec<v1::RequestedLine> {
    skus.iter().map(|&number| line(sku(number), "1")).collect()
}

/// Holds 1 of each SKU in this warehouse, or else wherever the service chooses.
pub fn hold(turn: Turn, at: Option<usize>, skus: &[u64]) -> Call {
    call!(
        InventoryService.AuthorizeReservation,
        AuthorizeReservationRequest {
            request_id: turn.uuid(),
            biz_no: biz_no(turn),
            warehouse_id: at.map_or_default(warehouse),
            sourcing: at.is_none().then(sourcing),
            ttl: Some(seconds(900)),
            lines: lines(skus),
        }
    )
}
