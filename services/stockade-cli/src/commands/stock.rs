//! `stockade stock`: the look-ups, and the way to the floor's writes.

use clap::{ArgGroup, Args, Subcommand};
use stockade_api::v1::{
    DisplayStockRequest, GetStockRequest, ItemFilter, ListChangesRequest, ListLocksRequest,
    ListStockRequest, Stock,
};

use super::{availability, floor, inbound, transfer};
use crate::{
    api::{Api, FULL_PAGE, Inventory, Warehouse},
    arguments::{Filter, Group, Item, Limit, Owner, Place, wire_duration, wire_time},
    output::{Output, table},
    printable::printable,
    tables::provenance,
};

#[derive(Subcommand)]
pub enum Action {
    /// Show an item and its positions, from the primary
    Get(Item),
    /// Show an item as a shop's page would see it, from the caches
    Display(Display),
    /// Show what can be had of some SKUs across warehouses, from the caches
    Availability(availability::Query),
    /// List items
    List(List),
    /// Read the ledger of an item, a request, an event, a document or a reservation
    Changes(Changes),
    /// List the locks in force
    Locks(Locks),
    #[command(flatten)]
    Floor(floor::Action),
    /// Send stock to another warehouse, and take it in there
    #[command(subcommand)]
    Transfer(transfer::Action),
    /// Record what purchase orders are to bring
    #[command(subcommand)]
    Inbound(inbound::Action),
}

#[derive(Args)]
pub struct Display {
    #[command(flatten)]
    item: Item,
    /// Show this location's quantities
    #[arg(long)]
    location: Option<String>,
    /// Show this version or a later one
    #[arg(long, value_name = "VERSION")]
    min_version: Option<u64>,
    /// Accept no older answer; 0 reads the primary
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    max_staleness: Option<prost_types::Duration>,
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true))]
pub struct Changes {
    /// This item's changes, oldest first
    #[arg(group = "subject", requires = "warehouse")]
    sku: Option<String>,
    #[command(flatten)]
    owner: Owner,
    /// Where the item is
    #[arg(long, env = "STOCKADE_WAREHOUSE")]
    warehouse: Option<String>,
    /// Only the item's changes that moved this batch
    #[arg(long, requires = "sku")]
    batch: Option<String>,
    /// Only the item's changes from this time on
    #[arg(long, requires = "sku", value_name = "TIME", value_parser = wire_time)]
    since: Option<prost_types::Timestamp>,
    /// Only the item's changes before this time
    #[arg(long, requires = "sku", value_name = "TIME", value_parser = wire_time)]
    until: Option<prost_types::Timestamp>,
    /// The changes that this request made
    #[arg(long, group = "subject")]
    request_id: Option<String>,
    /// This one change
    #[arg(long, group = "subject")]
    event_id: Option<String>,
    /// The changes made for this document
    #[arg(long, group = "subject")]
    biz_no: Option<String>,
    /// This reservation's steps, and the changes that took stock from it or filled it
    #[arg(long, group = "subject")]
    reservation_id: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Args)]
pub struct Locks {
    /// Only this SKU's
    sku: Option<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    limit: Limit,
}

pub async fn run(group: Group<Action>, api: &Api, output: Output) -> anyhow::Result<()> {
    match group.action {
        Action::Get(Item { sku, place }) => {
            let request = GetStockRequest {
                owner_id: place.owner.id,
                warehouse_id: place.warehouse,
                sku_id: sku,
            };
            let reply = api.inventory.call(Inventory::get_stock, request).await?;
            output.show(&reply, |reply| [describe(reply.stock.as_ref())])
        }
        Action::Display(Display { item, location, min_version, max_staleness }) => {
            let request = DisplayStockRequest {
                owner_id: item.place.owner.id,
                warehouse_id: item.place.warehouse,
                sku_id: item.sku,
                location_id: location,
                include_positions: true,
                min_version,
                max_staleness,
            };
            let reply = api.inventory.call(Inventory::display_stock, request).await?;
            output.show(&reply, |reply| {
                [describe(reply.stock.as_ref()), reply.freshness.iter().map(provenance).collect()]
            })
        }
        Action::Availability(query) => query.run(api, output).await,
        Action::List(List { filter, limit }) => {
            let ItemFilter { owner_id, warehouse_id, sku_id, location_prefix, batch_no } =
                filter.into();
            let request = ListStockRequest {
                owner_id,
                warehouse_id,
                sku_id,
                location_prefix,
                batch_no,
                page_size: FULL_PAGE,
                ..Default::default()
            };
            output.list(api.inventory.pages(Inventory::list_stock, request), limit.count).await
        }
        Action::Changes(changes) => {
            let request = ListChangesRequest {
                owner_id: changes.owner.id,
                warehouse_id: changes
                    .warehouse
                    .filter(|_| changes.sku.is_some())
                    .unwrap_or_default(),
                sku_id: changes.sku.unwrap_or_default(),
                batch_no: changes.batch,
                start_time: changes.since,
                end_time: changes.until,
                request_id: changes.request_id.unwrap_or_default(),
                event_id: changes.event_id.unwrap_or_default(),
                biz_no: changes.biz_no.unwrap_or_default(),
                reservation_id: changes.reservation_id.unwrap_or_default(),
                page_size: FULL_PAGE,
                ..Default::default()
            };
            output
                .list(api.inventory.pages(Inventory::list_changes, request), changes.limit.count)
                .await
        }
        Action::Locks(Locks { sku, place, limit }) => {
            let request = ListLocksRequest {
                owner_id: place.owner.id,
                warehouse_id: place.warehouse,
                sku_id: sku,
                page_size: FULL_PAGE,
                ..Default::default()
            };
            output.list(api.warehouse.pages(Warehouse::list_locks, request), limit.count).await
        }
        Action::Floor(action) => floor::run(action, api, output).await,
        Action::Transfer(action) => transfer::run(action, api, output).await,
        Action::Inbound(action) => inbound::run(action, api, output).await,
    }
}

fn describe(stock: Option<&Stock>) -> String {
    let Some(stock) = stock else { return "No such item.".to_owned() };
    let limit = match stock.backorder_limit.as_str() {
        "" | "0" => String::new(),
        limit => format!("The backorder limit is {}.\n\n", printable(limit)),
    };
    format!("{}\n\n{limit}{}", table(std::slice::from_ref(stock)), table(&stock.positions))
        .trim_end()
        .to_owned()
}
