//! `stockade batch`: one batch in all of its owner's warehouses.

use clap::{Args, Subcommand};
use stockade_api::v1::{
    BatchMovement, BatchStock, RecalledStock, TraceBatchRequest, TraceBatchResponse,
};

use crate::{
    api::{Api, FULL_PAGE, Warehouse},
    arguments::{Group, Owner, WriteOptions, wire_time, write_request},
    output::{Output, Tabular, table},
    printable::printable,
    tables::{affected, cells, outcome, time, words},
};

#[derive(Subcommand)]
pub enum Action {
    /// Correct, add or remove a batch's expiry
    Update {
        #[command(flatten)]
        batch: Batch,
        /// When the batch expires
        #[arg(long, value_name = "TIME", value_parser = wire_time, required_unless_present = "no_expiry")]
        expire_time: Option<prost_types::Timestamp>,
        /// The batch does not expire
        #[arg(long, conflicts_with = "expire_time")]
        no_expiry: bool,
        /// Why; it goes into the ledger
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// Lock a batch wherever it is, or arrives later
    Recall {
        #[command(flatten)]
        batch: Batch,
        /// Names the recall, for lifting it
        #[arg(long)]
        lock_id: String,
        /// Why; it goes into the ledger
        #[arg(long)]
        reason: String,
        /// Even if no warehouse has had the batch
        #[arg(long)]
        allow_missing: bool,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// End a recall
    Lift {
        lock_id: String,
        #[command(flatten)]
        owner: Owner,
        /// Why; it goes into the ledger
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
        #[command(flatten)]
        options: WriteOptions,
    },
    /// Show where a batch came from, where it is, and who got it
    Trace(Batch),
}

#[derive(Args)]
pub struct Batch {
    sku: String,
    #[arg(value_name = "BATCH")]
    number: String,
    #[command(flatten)]
    owner: Owner,
}

pub async fn run(group: Group<Action>, api: &Api, output: Output) -> anyhow::Result<()> {
    match group.action {
        Action::Update {
            batch: Batch { sku, number, owner },
            expire_time,
            reason,
            options,
            ..
        } => {
            let request = write_request!(
                options,
                owner,
                UpdateBatchRequest { sku_id: sku, batch_no: number, expire_time, reason }
            );
            let reply = options.send(&api.warehouse, Warehouse::update_batch, request).await?;
            output.show(&reply, |reply| {
                [
                    outcome(reply.outcome.as_ref()),
                    affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
                ]
            })
        }
        Action::Recall {
            batch: Batch { sku, number, owner },
            lock_id,
            reason,
            allow_missing,
            options,
        } => {
            let request = write_request!(
                options,
                owner,
                RecallBatchRequest {
                    lock_id,
                    sku_id: sku,
                    batch_no: number,
                    reason,
                    allow_missing
                }
            );
            let reply = options.send(&api.warehouse, Warehouse::recall_batch, request).await?;
            output.show(&reply, |reply| {
                [
                    table(&reply.warehouses),
                    outcome(reply.outcome.as_ref()),
                    affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
                ]
            })
        }
        Action::Lift { lock_id, owner, reason, options } => {
            let request = write_request!(
                options,
                owner,
                LiftRecallRequest { lock_id, sku_id: None, batch_no: None, reason }
            );
            let reply = options.send(&api.warehouse, Warehouse::lift_recall, request).await?;
            output.show(&reply, |reply| [outcome(reply.outcome.as_ref())])
        }
        Action::Trace(batch) => output.show(&trace(batch, api).await?, |trace| {
            let recalls =
                trace.recall_lock_ids.iter().map(|id| format!("Recalled under {}.", printable(id)));
            [
                recalls.collect::<Vec<_>>().join(" "),
                section("Received", &trace.receipts),
                section("Shipped", &trace.shipments),
                section("Returned", &trace.returns),
                section("Other movements", &trace.other_movements),
                section("Now", &trace.stocks),
            ]
        }),
    }
}

/// All pages, as one.
async fn trace(
    Batch { sku, number, owner }: Batch,
    api: &Api,
) -> anyhow::Result<TraceBatchResponse> {
    let request = TraceBatchRequest {
        owner_id: owner.id,
        sku_id: sku,
        batch_no: number,
        page_size: FULL_PAGE,
        page_token: String::new(),
    };
    let mut all = api.warehouse.call(Warehouse::trace_batch, request.clone()).await?;
    while !all.next_page_token.is_empty() {
        let request = TraceBatchRequest { page_token: all.next_page_token, ..request.clone() };
        let page = api.warehouse.call(Warehouse::trace_batch, request).await?;
        all.receipts.extend(page.receipts);
        all.shipments.extend(page.shipments);
        all.returns.extend(page.returns);
        all.other_movements.extend(page.other_movements);
        all.next_page_token = page.next_page_token;
    }
    Ok(all)
}

fn section<M: Tabular>(title: &str, rows: &[M]) -> String {
    if rows.is_empty() { format!("{title}: none.") } else { format!("{title}:\n{}", table(rows)) }
}

impl Tabular for RecalledStock {
    const HEADER: &[&str] = &["WAREHOUSE", "LOCKED", "IN TRANSIT"];

    fn cells(&self) -> Vec<String> {
        cells![self.warehouse_id, self.quantity, self.in_transit]
    }
}

impl Tabular for BatchMovement {
    const HEADER: &[&str] =
        &["TIME", "WAREHOUSE", "KIND", "QUANTITY", "RESERVATION", "DOCUMENT", "TRANSFER"];

    fn cells(&self) -> Vec<String> {
        cells![
            time(self.create_time),
            self.warehouse_id,
            words(self.kind()),
            self.quantity,
            self.reservation_id,
            self.biz_no,
            self.transfer_id
        ]
    }
}

impl Tabular for BatchStock {
    const HEADER: &[&str] =
        &["WAREHOUSE", "ON HAND", "RESERVED", "LOCKED", "IN TRANSIT", "LOCATIONS"];

    fn cells(&self) -> Vec<String> {
        let locations: Vec<_> = self
            .positions
            .iter()
            .map(|position| {
                let location =
                    if position.location_id.is_empty() { "-" } else { &position.location_id };
                format!("{location}: {}", position.on_hand)
            })
            .collect();
        cells![
            self.warehouse_id,
            self.on_hand,
            self.reserved,
            self.locked,
            self.in_transit,
            locations.join(", ")
        ]
    }
}
