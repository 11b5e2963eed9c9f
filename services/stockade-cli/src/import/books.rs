//! What the service holds of the file's items now, read with as few calls as the sizes allow.

use std::collections::BTreeMap;

use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use stockade_api::v1::{ErrorReason, GetStockRequest, Stock};
use stockade_core::{BatchNo, LocationId, Place, Quantity, QuantityError, SkuId, Time, Version};

use super::job::Job;
use crate::{
    api::{CallError, Inventory},
    sheet::date,
};

/// How many items are looked up at once.
pub const LOOKUPS: usize = 16;
/// About how many single look-ups cost as much as one page of a list.
const LOOKUPS_PER_PAGE: u64 = 50;

/// A point in an item's ledger.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Point(pub Version, pub Time);

/// One item's stock. The default is that of an unknown item.
#[derive(Default)]
pub struct Books {
    pub point: Point,
    pub last_biz_no: String,
    pub on_hand: BTreeMap<Place, Quantity>,
    /// Of each batch that is in stock.
    pub expiries: BTreeMap<BatchNo, Option<Time>>,
}

impl Books {
    pub async fn fetch(job: &Job<'_>, sku: &SkuId) -> anyhow::Result<Self> {
        let request = GetStockRequest {
            owner_id: job.owner.clone(),
            warehouse_id: job.warehouse.clone(),
            sku_id: sku.into(),
        };
        match job.api.inventory.call(Inventory::get_stock, request).await {
            Err(error) if error.reason() == Some(ErrorReason::ItemNotFound) => Ok(Self::default()),
            reply => Ok(reply?.stock.unwrap_or_default().try_into()?),
        }
    }

    pub fn at(&self, place: &Place) -> Quantity {
        self.on_hand.get(place).copied().unwrap_or_default()
    }
}

impl TryFrom<Stock> for Books {
    type Error = QuantityError;

    fn try_from(stock: Stock) -> Result<Self, QuantityError> {
        let point = Point(stock.version, stock.update_time.map_or_default(date::from_wire));
        let mut books = Self { point, last_biz_no: stock.last_biz_no, ..Self::default() };
        for position in stock.positions {
            let place = place(&position.location_id, &position.batch_no);
            books
                .expiries
                .insert(place.batch_no.clone(), position.expire_time.map(date::from_wire));
            books.on_hand.insert(place, position.on_hand.parse()?);
        }
        Ok(books)
    }
}

pub fn place(location: &str, batch: &str) -> Place {
    Place::new(LocationId::trusted(location), BatchNo::trusted(batch))
}

/// Walks the warehouse's list beside the sorted file. A small file would wait for all of a large
/// warehouse, so the walk stops when it has cost as much as looking each row up.
pub struct Walk<S> {
    pages: S,
    pages_left: u64,
    page: std::vec::IntoIter<Stock>,
    ended: bool,
}

impl<S: Stream<Item = Result<Vec<Stock>, CallError>> + Unpin> Walk<S> {
    pub fn new(pages: S, rows: u64) -> Self {
        Self {
            pages,
            pages_left: 1 + rows / LOOKUPS_PER_PAGE,
            page: Vec::new().into_iter(),
            ended: false,
        }
    }

    /// The books of the next SKU in byte order; `None` if the walk stopped short of it.
    pub async fn seek(&mut self, sku: &SkuId) -> anyhow::Result<Option<Books>> {
        loop {
            match self.page.as_slice().first() {
                Some(next) if next.sku_id.as_str() <= sku.as_str() => {
                    if let Some(stock) =
                        self.page.next().filter(|stock| stock.sku_id == sku.as_str())
                    {
                        return Ok(Some(stock.try_into()?));
                    }
                }
                None if !self.ended && self.pages_left == 0 => return Ok(None),
                None if !self.ended => {
                    let page = self.pages.try_next().await?;
                    self.ended = page.is_none();
                    self.page = page.unwrap_or_default().into_iter();
                    self.pages_left -= u64::from(self.page.len() > 0);
                }
                _ => return Ok(Some(Books::default())),
            }
        }
    }
}
