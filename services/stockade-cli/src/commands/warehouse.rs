//! `stockade warehouse`: warehouses' records and their zones.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use stockade_api::v1::{
    self, DisplayWarehouseRequest, GetWarehouseRequest, ListWarehousesRequest, Zone,
};

use crate::{
    api::{Api, FULL_PAGE, Warehouse},
    arguments::{Group, Limit, Owner, Place, WriteOptions, wire_duration, write_request},
    layout_file::LayoutFile,
    output::{Output, Tabular, table},
    printable::printable,
    tables::{cells, outcome, provenance, time, words},
};

#[derive(Subcommand)]
pub enum Action {
    /// Create or replace a warehouse's record from a YAML or JSON file
    Put(Put),
    /// Show a warehouse and its zones, from the primary
    Get(Place),
    /// Show it from the caches
    Display {
        #[command(flatten)]
        place: Place,
        /// Accept no older answer; 0 reads the primary
        #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
        max_staleness: Option<prost_types::Duration>,
    },
    /// List the warehouses that have a record or have had stock
    List {
        #[command(flatten)]
        owner: Owner,
        #[command(flatten)]
        limit: Limit,
    },
}

#[derive(Args)]
pub struct Put {
    file: PathBuf,
    /// Whose record it is; may be repeated
    #[arg(long = "owner", env = "STOCKADE_OWNER", value_name = "OWNER", required = true)]
    owners: Vec<String>,
    /// Which warehouse, unless the file has a `warehouse_id`
    #[arg(long, env = "STOCKADE_WAREHOUSE")]
    warehouse: Option<String>,
    /// Refuse unless the record is at this version; 0 if there is none
    #[arg(long, value_name = "VERSION")]
    expected_version: Option<u64>,
    #[command(flatten)]
    options: WriteOptions,
}

pub async fn run(group: Group<Action>, api: &Api, output: Output) -> anyhow::Result<()> {
    match group.action {
        Action::Put(put) => put.run(api, output).await,
        Action::Get(Place { owner, warehouse }) => {
            let request = GetWarehouseRequest { owner_id: owner.id, warehouse_id: warehouse };
            let reply = api.warehouse.call(Warehouse::get_warehouse, request).await?;
            output.show(&reply, |reply| [describe(reply.warehouse.as_ref())])
        }
        Action::Display { place: Place { owner, warehouse }, max_staleness } => {
            let request = DisplayWarehouseRequest {
                owner_id: owner.id,
                warehouse_id: warehouse,
                min_version: None,
                max_staleness,
            };
            let reply = api.warehouse.call(Warehouse::display_warehouse, request).await?;
            output.show(&reply, |reply| {
                [
                    describe(reply.warehouse.as_ref()),
                    reply.freshness.iter().map(provenance).collect(),
                ]
            })
        }
        Action::List { owner, limit } => {
            let request = ListWarehousesRequest {
                owner_id: owner.id,
                page_size: FULL_PAGE,
                ..Default::default()
            };
            output.list(api.warehouse.pages(Warehouse::list_warehouses, request), limit.count).await
        }
    }
}

impl Put {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let file = LayoutFile::read(&self.file)?;
        if let Some((in_file, given)) = file.warehouse_id.as_ref().zip(self.warehouse.as_ref()) {
            let (in_file, given) = (printable(in_file), printable(given));
            ensure!(
                in_file == given,
                "the file is of warehouse {in_file}, and --warehouse or STOCKADE_WAREHOUSE says {given}"
            );
        }
        let warehouse_id = file
            .warehouse_id
            .or(self.warehouse)
            .context("give --warehouse, or a warehouse_id in the file")?;
        let request = write_request!(
            self.options,
            Owner { id: String::new() },
            PutWarehouseRequest {
                warehouse_id,
                name: file.name,
                zones: file.zones.into_iter().map(Into::into).collect(),
                priority: file.priority,
                point: file.point.map(Into::into),
                paused: file.paused,
                expected_version: self.expected_version
            }
        );
        for owner in &self.owners {
            let request = v1::PutWarehouseRequest { owner_id: owner.clone(), ..request.clone() };
            let reply = self.options.send(&api.warehouse, Warehouse::put_warehouse, request).await;
            let reply = reply.with_context(|| format!("owner {}", printable(owner)))?;
            output.show(&reply, |reply| {
                [table(reply.warehouse.as_slice()), outcome(reply.outcome.as_ref())]
            })?;
        }
        Ok(())
    }
}

fn describe(warehouse: Option<&v1::Warehouse>) -> String {
    let Some(warehouse) = warehouse else { return "There is no record of that warehouse.".into() };
    format!("{}\n\n{}", table(std::slice::from_ref(warehouse)), table(&warehouse.zones))
        .trim_end()
        .to_owned()
}

impl Tabular for v1::Warehouse {
    const HEADER: &[&str] = &[
        "OWNER",
        "WAREHOUSE",
        "NAME",
        "VERSION",
        "ZONES",
        "PRIORITY",
        "POINT",
        "PAUSED",
        "UPDATED",
    ];

    fn cells(&self) -> Vec<String> {
        cells![
            self.owner_id,
            self.warehouse_id,
            self.name,
            self.version,
            self.zones.len(),
            self.priority,
            self.point.map_or_default(|point| format!("{}, {}", point.latitude, point.longitude)),
            if self.paused { "yes" } else { "no" },
            time(self.update_time)
        ]
    }
}

impl Tabular for Zone {
    const HEADER: &[&str] = &["ZONE", "USE", "SEQUENCE", "LOCATIONS"];

    fn cells(&self) -> Vec<String> {
        let prefixes: Vec<_> =
            self.location_prefixes.iter().map(|prefix| format!("{prefix}*")).collect();
        cells![self.zone_id, words(self.r#use()), self.sequence, prefixes.join(", ")]
    }
}
