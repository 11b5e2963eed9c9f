//! The few items that a run fights over, their shelves, and quantities as whole hundredths.

use std::fmt;

use fastrand::Rng;
use stockade_api::v1::{ExplainStockRequest, GetStockRequest};
use stockade_tests::harness::get_stock;

pub const WAREHOUSES: [&str; 2] = ["east", "west"];
pub const LOCATIONS: [&str; 4] = ["A", "B", "C", DOCK];
/// The one location that is not for sale.
pub const DOCK: &str = "D";
/// The batch that gets recalled.
pub const LOT: &str = "lot";
const BATCHES: [&str; 2] = ["", LOT];
pub const SHELVES: usize = LOCATIONS.len() * BATCHES.len();

const SKUS: usize = 24;
/// These take nearly every write. On the rest, a cache that misses a change stays wrong for long
/// enough to be seen.
const BUSY_SKUS: usize = 4;
/// The last few SKUs have products.
const PRODUCTS: usize = 4;
const STOCKS: usize = WAREHOUSES.len() * SKUS;
pub const ITEMS: usize = STOCKS + PRODUCTS;

/// Something with a version: a SKU in a warehouse, or a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Item(usize);

impl Item {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ITEMS).map(Self)
    }

    pub fn stocks() -> impl Iterator<Item = Self> {
        (0..STOCKS).map(Self)
    }

    /// A product has no warehouse.
    pub fn named(warehouse: &str, sku: &str) -> Self {
        let number: usize = sku.trim_start_matches("sku-").parse().expect("one of the run's SKUs");
        match WAREHOUSES.iter().position(|name| *name == warehouse) {
            Some(warehouse) => Self(warehouse * SKUS + number),
            None => Self(ITEMS - (SKUS - number)),
        }
    }

    pub fn to_write(rng: &mut Rng) -> Self {
        Self(rng.usize(..WAREHOUSES.len()) * SKUS).neighbour(rng)
    }

    /// An item to write in the same warehouse; perhaps this one.
    pub fn neighbour(self, rng: &mut Rng) -> Self {
        let among = if rng.u8(..50) == 0 { SKUS } else { BUSY_SKUS };
        Self(self.0 / SKUS * SKUS + rng.usize(..among))
    }

    pub fn to_read(rng: &mut Rng) -> Self {
        if rng.bool() { Self::to_write(rng) } else { Self(rng.usize(..STOCKS)) }
    }

    pub fn product(rng: &mut Rng) -> Self {
        Self(rng.usize(STOCKS..ITEMS))
    }

    pub fn in_other_warehouse(self) -> Self {
        Self((self.0 + SKUS) % STOCKS)
    }

    pub fn index(self) -> usize {
        self.0
    }

    pub fn is_product(self) -> bool {
        self.0 >= STOCKS
    }

    pub fn is_busy(self) -> bool {
        self.sku_number() < BUSY_SKUS
    }

    /// Its product may be sold in whole units.
    pub fn has_product(self) -> bool {
        self.sku_number() >= SKUS - PRODUCTS
    }

    /// Some of its lines name a shelf, and so may wait while other shelves have stock.
    pub fn has_particular_lines(self) -> bool {
        self.sku_number().is_multiple_of(2)
    }

    /// It also gets batches that expire within seconds.
    pub fn is_perishable(self) -> bool {
        self.sku_number() == 0
    }

    pub fn warehouse(self) -> &'static str {
        WAREHOUSES.get(self.0 / SKUS).unwrap_or(&"")
    }

    pub fn sku(self) -> String {
        format!("sku-{}", self.sku_number())
    }

    pub fn get_stock(self) -> GetStockRequest {
        GetStockRequest { warehouse_id: self.warehouse().into(), ..get_stock(&self.sku()) }
    }

    pub fn explain(self) -> ExplainStockRequest {
        let GetStockRequest { owner_id, warehouse_id, sku_id } = self.get_stock();
        ExplainStockRequest { owner_id, warehouse_id, sku_id }
    }

    fn sku_number(self) -> usize {
        if self.is_product() { SKUS - (ITEMS - self.0) } else { self.0 % SKUS }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.is_product() { "product" } else { self.warehouse() };
        write!(f, "{place}/{}", self.sku())
    }
}

/// A position whose batch never expires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shelf(usize);

impl Shelf {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SHELVES).map(Self)
    }

    pub fn any(rng: &mut Rng) -> Self {
        Self(rng.usize(..SHELVES))
    }

    pub fn named(location: &str, batch: &str) -> Option<Self> {
        Self::all().find(|shelf| shelf.location() == location && shelf.batch() == batch)
    }

    /// The same batch in the next location.
    pub fn next(self) -> Self {
        Self((self.0 + BATCHES.len()) % SHELVES)
    }

    pub fn index(self) -> usize {
        self.0
    }

    pub fn location(self) -> &'static str {
        LOCATIONS[self.0 / BATCHES.len()]
    }

    pub fn batch(self) -> &'static str {
        BATCHES[self.0 % BATCHES.len()]
    }
}

/// The name of a batch that expires at this second of the wall clock.
pub fn expiring_batch(second: i64) -> String {
    format!("until-{second}")
}

/// The second in a name from [`expiring_batch`].
pub fn batch_expiry(batch: &str) -> Option<i64> {
    batch.strip_prefix("until-")?.parse().ok()
}

/// In hundredths.
pub type Quantity = i32;
pub const ONE: Quantity = 100;

/// From 1 to `most`, and now and then with a fraction.
pub fn some(rng: &mut Rng, most: Quantity) -> Quantity {
    rng.i32(1..=most) * ONE - if rng.u8(..10) == 0 { rng.i32(1..4) * 25 } else { 0 }
}

pub fn text(quantity: Quantity) -> String {
    (f64::from(quantity) / f64::from(ONE)).to_string()
}

/// The run sends nothing finer than hundredths, so nothing finer may come back.
pub fn parse(text: &str) -> Quantity {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let hundredths = format!("{whole}{fraction:0<2}").parse().ok().filter(|_| fraction.len() <= 2);
    hundredths.unwrap_or_else(|| panic!("{text:?} is not a quantity that this run could lead to"))
}
