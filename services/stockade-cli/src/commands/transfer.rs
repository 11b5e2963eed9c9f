//! `stockade stock transfer`: goods on their way between warehouses.

use clap::{Args, Subcommand};
use stockade_api::v1::{
    DispatchLine, GetTransferRequest, ListTransfersRequest, ReceiveTransferLine, Transfer,
};

use crate::{
    api::{Api, FULL_PAGE, Warehouse},
    arguments::{Limit, Owner, Place, WriteOptions, occurrences, wire_time, write_request},
    output::{Output, Tabular, grid},
    printable::printable,
    tables::{cells, outcome, time},
};

#[derive(Subcommand)]
pub enum Action {
    /// Show a transfer
    Get {
        transfer_id: String,
        #[command(flatten)]
        owner: Owner,
    },
    /// List transfers
    List {
        #[command(flatten)]
        owner: Owner,
        /// Only from or to this warehouse
        #[arg(long)]
        warehouse: Option<String>,
        /// Only those with goods in transit
        #[arg(long)]
        open: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// Give what is in transit back to the source
    Cancel {
        transfer_id: String,
        #[command(flatten)]
        owner: Owner,
        /// Where the goods are put; by default, where each came from
        #[arg(long)]
        location: Option<String>,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// Send stock from --warehouse
    #[command(mut_arg("line", |line| line.required(true)))]
    Dispatch {
        #[command(flatten)]
        goods: Goods,
        /// Where the goods go
        #[arg(long, value_name = "WAREHOUSE")]
        to: String,
        /// Send this lock's goods, which arrive locked
        #[arg(long)]
        lock_id: Option<String>,
        /// When the goods should arrive; it gives a date to the lines that wait for them
        #[arg(long, value_name = "TIME", value_parser = wire_time)]
        expect_time: Option<prost_types::Timestamp>,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// Take goods in at --warehouse
    Receive {
        #[command(flatten)]
        goods: Goods,
        /// The goods arrive under this lock
        #[arg(long)]
        lock_id: Option<String>,
        /// Then write off whatever is still in transit
        #[arg(long, required_unless_present = "line")]
        close: bool,
        #[command(flatten)]
        options: WriteOptions,
    },
}

#[derive(Args)]
pub struct Goods {
    transfer_id: String,
    #[command(flatten)]
    place: Place,
    /// The goods; may be repeated
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["SKU", "QUANTITY"])]
    line: Vec<String>,
    /// The bin of every line; by default the unnamed one
    #[arg(long, default_value = "", hide_default_value = true)]
    location: String,
    /// The batch of every line; by default the unnamed one
    #[arg(long, default_value = "", hide_default_value = true)]
    batch: String,
}

pub async fn run(action: Action, api: &Api, output: Output) -> anyhow::Result<()> {
    match action {
        Action::Get { transfer_id, owner } => {
            let request =
                GetTransferRequest { owner_id: owner.id, warehouse_id: String::new(), transfer_id };
            let reply = api.warehouse.call(Warehouse::get_transfer, request).await?;
            output.show(&reply, |reply| [describe(reply.transfer.as_ref())])
        }
        Action::List { owner, warehouse, open, limit } => {
            let request = ListTransfersRequest {
                owner_id: owner.id,
                warehouse_id: warehouse,
                open_only: open,
                page_size: FULL_PAGE,
                page_token: String::new(),
            };
            output.list(api.warehouse.pages(Warehouse::list_transfers, request), limit.count).await
        }
        Action::Cancel { transfer_id, owner, location, options } => {
            let request = write_request!(
                options,
                owner,
                CancelTransferRequest {
                    warehouse_id: String::new(),
                    transfer_id,
                    location_id: location
                }
            );
            let reply = options.send(&api.warehouse, Warehouse::cancel_transfer, request).await?;
            output.show(&reply, |reply| {
                [describe(reply.transfer.as_ref()), outcome(reply.outcome.as_ref())]
            })
        }
        Action::Dispatch {
            goods: Goods { transfer_id, place, line, location, batch },
            to,
            lock_id,
            expect_time,
            options,
        } => {
            let lines = occurrences(&line).map(|[sku_id, quantity]| DispatchLine {
                sku_id,
                location_id: location.clone(),
                batch_no: batch.clone(),
                quantity,
                lock_id: lock_id.clone(),
            });
            let request = write_request!(
                options,
                place.owner,
                DispatchTransferRequest {
                    warehouse_id: place.warehouse,
                    transfer_id,
                    to_warehouse_id: to,
                    expect_time,
                    lines: lines.collect()
                }
            );
            let reply = options.send(&api.warehouse, Warehouse::dispatch_transfer, request).await?;
            output.show(&reply, |reply| {
                [describe(reply.transfer.as_ref()), outcome(reply.outcome.as_ref())]
            })
        }
        Action::Receive {
            goods: Goods { transfer_id, place, line, location, batch },
            lock_id,
            close,
            options,
        } => {
            let lines = occurrences(&line).map(|[sku_id, quantity]| ReceiveTransferLine {
                sku_id,
                location_id: location.clone(),
                batch_no: batch.clone(),
                quantity,
                lock_id: lock_id.clone(),
            });
            let request = write_request!(
                options,
                place.owner,
                ReceiveTransferRequest {
                    warehouse_id: place.warehouse,
                    transfer_id,
                    lines: lines.collect(),
                    close
                }
            );
            let reply = options.send(&api.warehouse, Warehouse::receive_transfer, request).await?;
            output.show(&reply, |reply| {
                [describe(reply.transfer.as_ref()), outcome(reply.outcome.as_ref())]
            })
        }
    }
}

fn describe(transfer: Option<&Transfer>) -> String {
    let Some(transfer) = transfer else { return String::new() };
    let Transfer { transfer_id, warehouse_id, to_warehouse_id, lines, .. } = transfer;
    let state = match (transfer.closed, transfer.expect_time) {
        (true, _) => "closed".to_owned(),
        (false, None) => "in transit".to_owned(),
        (false, expected) => format!("in transit, and expected at {}", time(expected)),
    };
    let title =
        format!("Transfer {transfer_id} from {warehouse_id} to {to_warehouse_id} is {state}.");
    let lines = grid(
        &["SKU", "BATCH", "DISPATCHED", "IN TRANSIT", "RECEIVED", "WRITTEN OFF", "RETURNED"],
        lines.iter().map(|line| {
            cells![
                line.sku_id,
                line.batch_no,
                line.dispatched,
                line.in_transit,
                line.received,
                line.written_off,
                line.returned
            ]
        }),
    );
    format!("{}\n\n{lines}", printable(&title))
}

impl Tabular for Transfer {
    const HEADER: &[&str] = &["TRANSFER", "FROM", "TO", "STATE", "LINES", "DISPATCHED", "EXPECTED"];

    fn cells(&self) -> Vec<String> {
        let state = if self.closed { "closed" } else { "in transit" };
        cells![
            self.transfer_id,
            self.warehouse_id,
            self.to_warehouse_id,
            state,
            self.lines.len(),
            time(self.create_time),
            time(self.expect_time)
        ]
    }
}
