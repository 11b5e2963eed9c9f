//! What one run of the import is: where it writes, and which document.

use clap::ValueEnum;

use stockade_api::v1::{ErrorReason, GetWarehouseRequest};
use stockade_core::{Layout, LocationId, Zone, ZoneId, ZoneUse};

use crate::{
    api::{Api, Warehouse},
    arguments::Place,
};

/// Marks an import's changes in the ledger.
pub const BIZ_TYPE: &str = "import";
/// The most rows in one request, which is fewer than the service takes. A resumed import relies on
/// where the earlier run, perhaps of an earlier version, divided an item's rows, and on the ledger
/// listing every movement of a request.
pub const PART_LINES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// The first stock of each position; one that has other stock is reported
    Opening,
    /// Goods that arrived, on top of what is there
    Add,
    /// What is there, in place of what the books say
    Count,
}

impl Mode {
    /// How the `biz_no` starts of an import that was given none.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Opening => "import-opening-",
            Self::Add => "import-add-",
            Self::Count => "import-count-",
        }
    }
}

/// What is being imported, as the ledger knows it.
pub struct Document {
    pub mode: Mode,
    pub biz_no: String,
    /// The user chose the `biz_no`, and so has said whether this is a new document.
    pub named: bool,
}

/// One run: where it writes, and what.
pub struct Job<'a> {
    pub api: &'a Api,
    pub owner: String,
    pub warehouse: String,
    /// Only its prefixes count here.
    pub layout: Layout,
    pub operator: String,
    pub document: Document,
}

pub async fn layout(api: &Api, Place { owner, warehouse }: &Place) -> anyhow::Result<Layout> {
    let request =
        GetWarehouseRequest { owner_id: owner.id.clone(), warehouse_id: warehouse.clone() };
    let zones = match api.warehouse.call(Warehouse::get_warehouse, request).await {
        Err(error) if error.reason() == Some(ErrorReason::WarehouseNotFound) => Vec::new(),
        reply => reply?.warehouse.unwrap_or_default().zones,
    };
    let zones = zones.iter().map(|zone| Zone {
        zone_id: ZoneId::trusted(&zone.zone_id),
        location_prefixes: zone
            .location_prefixes
            .iter()
            .map(|prefix| LocationId::trusted(prefix))
            .collect(),
        zone_use: ZoneUse::default(),
        sequence: zone.sequence,
    });
    Ok(Vec::from_iter(zones).into())
}
