//! `stockade stock inbound`: goods that a warehouse expects from outside.

use clap::{Args, Subcommand};
use stockade_api::v1::{
    ExpectedLine, GetInboundRequest, Inbound, InboundLine, ListInboundsRequest,
};

use crate::{
    api::{Api, FULL_PAGE, Warehouse},
    arguments::{Limit, Owner, Place, WriteOptions, occurrences, wire_time, write_request},
    output::{Output, Tabular, table},
    tables::{cells, outcome, time},
};

#[derive(Subcommand)]
pub enum Action {
    /// Record or replace what a purchase order is to bring, and when
    Put {
        #[command(flatten)]
        target: Target,
        /// All that was ordered of a SKU, received or not; may be repeated
        #[arg(long, required = true, num_args = 2, allow_hyphen_values = true, value_names = ["SKU", "QUANTITY"])]
        line: Vec<String>,
        /// When the goods should arrive
        #[arg(long, value_name = "TIME", value_parser = wire_time)]
        expect_time: prost_types::Timestamp,
        /// Refuse unless the inbound is at this version; 0 if there is none
        #[arg(long, value_name = "VERSION")]
        expected_version: Option<u64>,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// Stop expecting what has not come
    Close {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// Show an inbound
    Get(Target),
    /// List inbounds
    List {
        #[command(flatten)]
        owner: Owner,
        /// Only to this warehouse
        #[arg(long)]
        warehouse: Option<String>,
        /// Only those with goods incoming
        #[arg(long)]
        open: bool,
        #[command(flatten)]
        limit: Limit,
    },
}

#[derive(Args)]
pub struct Target {
    inbound_id: String,
    #[command(flatten)]
    place: Place,
}

pub async fn run(action: Action, api: &Api, output: Output) -> anyhow::Result<()> {
    match action {
        Action::Put {
            target: Target { inbound_id, place },
            line,
            expect_time,
            expected_version,
            options,
        } => {
            let lines =
                occurrences(&line).map(|[sku_id, quantity]| ExpectedLine { sku_id, quantity });
            let request = write_request!(
                options,
                place.owner,
                PutInboundRequest {
                    warehouse_id: place.warehouse,
                    inbound_id,
                    expect_time: Some(expect_time),
                    lines: lines.collect(),
                    expected_version
                }
            );
            let reply = options.send(&api.warehouse, Warehouse::put_inbound, request).await?;
            output.show(&reply, |reply| {
                [describe(reply.inbound.as_ref()), outcome(reply.outcome.as_ref())]
            })
        }
        Action::Close { target: Target { inbound_id, place }, options } => {
            let request = write_request!(
                options,
                place.owner,
                CloseInboundRequest { warehouse_id: place.warehouse, inbound_id }
            );
            let reply = options.send(&api.warehouse, Warehouse::close_inbound, request).await?;
            output.show(&reply, |reply| {
                [describe(reply.inbound.as_ref()), outcome(reply.outcome.as_ref())]
            })
        }
        Action::Get(Target { inbound_id, place }) => {
            let request = GetInboundRequest {
                owner_id: place.owner.id,
                warehouse_id: place.warehouse,
                inbound_id,
            };
            let reply = api.warehouse.call(Warehouse::get_inbound, request).await?;
            output.show(&reply, |reply| [describe(reply.inbound.as_ref())])
        }
        Action::List { owner, warehouse, open, limit } => {
            let request = ListInboundsRequest {
                owner_id: owner.id,
                warehouse_id: warehouse,
                open_only: open,
                page_size: FULL_PAGE,
                page_token: String::new(),
            };
            output.list(api.warehouse.pages(Warehouse::list_inbounds, request), limit.count).await
        }
    }
}

fn describe(inbound: Option<&Inbound>) -> String {
    let Some(inbound) = inbound else { return String::new() };
    format!("{}\n\n{}", table(std::slice::from_ref(inbound)), table(&inbound.lines))
        .trim_end()
        .to_owned()
}

impl Tabular for Inbound {
    const HEADER: &[&str] =
        &["INBOUND", "WAREHOUSE", "STATE", "VERSION", "LINES", "EXPECTED", "CREATED"];

    fn cells(&self) -> Vec<String> {
        cells![
            self.inbound_id,
            self.warehouse_id,
            if self.closed { "closed" } else { "open" },
            self.version,
            self.lines.len(),
            time(self.expect_time),
            time(self.create_time)
        ]
    }
}

impl Tabular for InboundLine {
    const HEADER: &[&str] = &["SKU", "ORDERED", "RECEIVED", "INCOMING"];

    fn cells(&self) -> Vec<String> {
        cells![self.sku_id, self.quantity, self.received, self.incoming]
    }
}
