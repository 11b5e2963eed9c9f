//! `stockade stock availability`: what can be had of some SKUs across warehouses.

use clap::Args;
use stockade_api::v1::{Availability, DisplayAvailabilityRequest};

use crate::{
    api::{Api, Inventory},
    arguments::{Owner, wire_duration},
    output::{Output, Tabular, grid, table},
    tables::{cells, provenance, time},
};

#[derive(Args)]
pub struct Query {
    /// Which SKUs
    #[arg(required = true, value_name = "SKU")]
    skus: Vec<String>,
    #[command(flatten)]
    owner: Owner,
    /// Only in this warehouse; may be repeated. By default all that are not paused
    #[arg(long = "warehouse", value_name = "WAREHOUSE")]
    warehouses: Vec<String>,
    /// Also show each warehouse's share
    #[arg(long)]
    per_warehouse: bool,
    /// Accept no older answer; 0 reads the primary
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    max_staleness: Option<prost_types::Duration>,
}

impl Query {
    pub async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let request = DisplayAvailabilityRequest {
            owner_id: self.owner.id,
            sku_ids: self.skus,
            warehouse_ids: self.warehouses,
            per_warehouse: self.per_warehouse,
            max_staleness: self.max_staleness,
        };
        let reply = api.inventory.call(Inventory::display_availability, request).await?;
        output.show(&reply, |reply| {
            [
                table(&reply.results),
                shares(&reply.results),
                reply.freshness.iter().map(provenance).collect(),
            ]
        })
    }
}

fn shares(results: &[Availability]) -> String {
    let rows = results.iter().flat_map(|result| {
        result.warehouses.iter().map(|share| {
            cells![
                result.sku_id,
                share.warehouse_id,
                share.available,
                share.promisable,
                time(share.next_supply_time),
                share.version
            ]
        })
    });
    grid(&["SKU", "WAREHOUSE", "AVAILABLE", "PROMISABLE", "NEXT SUPPLY", "VERSION"], rows)
}

impl Tabular for Availability {
    const HEADER: &[&str] = &["SKU", "AVAILABLE", "PROMISABLE", "NEXT SUPPLY"];

    fn cells(&self) -> Vec<String> {
        cells![self.sku_id, self.available, self.promisable, time(self.next_supply_time)]
    }
}
