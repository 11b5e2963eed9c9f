//! `stockade stock`'s writes: the floor operations, one position at a time.

use clap::{Args, Subcommand};
use stockade_api::v1::{AdjustLine, CountLine, MoveLine, ReceiveLine};

use crate::{
    api::{Api, Warehouse},
    arguments::{Item, Place, Position, WriteOptions, wire_time, write_request},
    output::Output,
    tables::{affected, outcome},
};

#[derive(Subcommand)]
pub enum Action {
    /// Add stock
    Receive(Receive),
    /// Correct stock by a signed quantity
    Adjust(Adjust),
    /// Set a position's stock to what was counted
    Count(Count),
    /// Move stock to another location
    Move(Move),
    /// Keep stock from sale
    Lock(Quarantine),
    /// Lift a lock, or write its stock off
    Unlock(Unlock),
    /// Set how much free stock new reservations must leave
    Safety(Level),
    /// Set how much may be promised with no supply in sight
    BackorderLimit(Level),
}

#[derive(Args)]
pub struct Receive {
    #[command(flatten)]
    at: Position,
    quantity: String,
    /// When the batch expires
    #[arg(long, value_name = "TIME", value_parser = wire_time)]
    expire_time: Option<prost_types::Timestamp>,
    /// The goods arrive under this lock, as a return does
    #[arg(long)]
    lock_id: Option<String>,
    /// Take the goods off what this inbound is to bring
    #[arg(long)]
    inbound_id: Option<String>,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
pub struct Adjust {
    #[command(flatten)]
    at: Position,
    /// Negative for a loss
    #[arg(allow_negative_numbers = true)]
    delta: String,
    /// Why; it goes into the ledger
    #[arg(long)]
    reason: String,
    /// Refuse unless the item is at this version
    #[arg(long, value_name = "VERSION")]
    expected_version: Option<u64>,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
pub struct Count {
    #[command(flatten)]
    at: Position,
    counted: String,
    /// What the books showed when the counter looked
    #[arg(long, value_name = "QUANTITY", required_unless_present_any = ["force", "counted_at"])]
    expected: Option<String>,
    /// When the counter looked; any move since is a conflict
    #[arg(long, value_name = "TIME", value_parser = wire_time)]
    counted_at: Option<prost_types::Timestamp>,
    /// Post the count even if goods have moved since
    #[arg(long)]
    force: bool,
    /// When the batch expires
    #[arg(long, value_name = "TIME", value_parser = wire_time)]
    expire_time: Option<prost_types::Timestamp>,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
pub struct Move {
    #[command(flatten)]
    at: Position,
    #[arg(required_unless_present = "with_claims")]
    quantity: Option<String>,
    /// Where the goods go
    #[arg(long, value_name = "LOCATION")]
    to: String,
    /// Move this reservation's stock with its claim: a pick
    #[arg(long)]
    reservation_id: Option<String>,
    /// Which of that reservation's lines
    #[arg(long, requires = "reservation_id")]
    line_id: Option<String>,
    /// Move this lock's stock with its claim
    #[arg(long, conflicts_with = "reservation_id")]
    lock_id: Option<String>,
    /// Move the whole position with its reservations and locks
    #[arg(long, conflicts_with_all = ["reservation_id", "lock_id"])]
    with_claims: bool,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Amount {
    /// This much
    #[arg(long)]
    quantity: Option<String>,
    /// Everything; such a lock also captures what arrives later
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Quarantine {
    #[command(flatten)]
    item: Item,
    /// Names the lock, for lifting it
    #[arg(long)]
    lock_id: String,
    /// Why; it goes into the ledger
    #[arg(long)]
    reason: String,
    /// Only in this location
    #[arg(long)]
    location: Option<String>,
    /// Only of this batch
    #[arg(long)]
    batch: Option<String>,
    #[command(flatten)]
    amount: Amount,
    /// Take nothing from a reservation
    #[arg(long)]
    free_only: bool,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
pub struct Unlock {
    lock_id: String,
    #[command(flatten)]
    place: Place,
    /// Only this SKU, if the lock holds several
    #[arg(long)]
    sku: Option<String>,
    /// Only what it holds in this location
    #[arg(long)]
    location: Option<String>,
    /// Only what it holds of this batch
    #[arg(long)]
    batch: Option<String>,
    #[command(flatten)]
    amount: Amount,
    /// The goods are destroyed, not returned to sale
    #[arg(long)]
    write_off: bool,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
pub struct Level {
    #[command(flatten)]
    item: Item,
    quantity: String,
    #[command(flatten)]
    options: WriteOptions,
}

pub async fn run(action: Action, api: &Api, output: Output) -> anyhow::Result<()> {
    match action {
        Action::Receive(action) => action.run(api, output).await,
        Action::Adjust(action) => action.run(api, output).await,
        Action::Count(action) => action.run(api, output).await,
        Action::Move(action) => action.run(api, output).await,
        Action::Lock(action) => action.run(api, output).await,
        Action::Unlock(action) => action.run(api, output).await,
        Action::Safety(level) => level.set_safety_stock(api, output).await,
        Action::BackorderLimit(level) => level.set_backorder_limit(api, output).await,
    }
}

impl Receive {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Position { item: Item { sku, place }, location, batch } = self.at;
        let line = ReceiveLine {
            sku_id: sku,
            location_id: location,
            batch_no: batch,
            quantity: self.quantity,
            expire_time: self.expire_time,
            lock_id: self.lock_id,
            expected_version: None,
        };
        let request = write_request!(
            self.options,
            place.owner,
            ReceiveStockRequest {
                warehouse_id: place.warehouse,
                lines: vec![line],
                inbound_id: self.inbound_id
            }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::receive_stock, request).await?;
        output.show(&reply, |reply| [outcome(reply.outcome.as_ref())])
    }
}

impl Adjust {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Position { item: Item { sku, place }, location, batch } = self.at;
        let line = AdjustLine {
            sku_id: sku,
            location_id: location,
            batch_no: batch,
            delta: self.delta,
            expected_version: self.expected_version,
        };
        let request = write_request!(
            self.options,
            place.owner,
            AdjustStockRequest {
                warehouse_id: place.warehouse,
                reason: self.reason,
                lines: vec![line]
            }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::adjust_stock, request).await?;
        output.show(&reply, |reply| {
            [
                outcome(reply.outcome.as_ref()),
                affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
            ]
        })
    }
}

impl Count {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Position { item: Item { sku, place }, location, batch } = self.at;
        let line = CountLine {
            sku_id: sku,
            location_id: location,
            batch_no: batch,
            counted_quantity: self.counted,
            expected_on_hand: self.expected.unwrap_or_default(),
            count_time: self.counted_at,
            expire_time: self.expire_time,
        };
        let request = write_request!(
            self.options,
            place.owner,
            CountStockRequest {
                warehouse_id: place.warehouse,
                lines: vec![line],
                force: self.force
            }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::count_stock, request).await?;
        output.show(&reply, |reply| {
            [
                outcome(reply.outcome.as_ref()),
                affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
            ]
        })
    }
}

impl Move {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Position { item: Item { sku, place }, location, batch } = self.at;
        let line = MoveLine {
            sku_id: sku,
            location_id: location,
            batch_no: batch,
            to_location_id: self.to,
            quantity: self.quantity.unwrap_or_default(),
            with_claims: self.with_claims,
            reservation_id: self.reservation_id,
            line_id: self.line_id,
            lock_id: self.lock_id,
        };
        let request = write_request!(
            self.options,
            place.owner,
            MoveStockRequest { warehouse_id: place.warehouse, lines: vec![line] }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::move_stock, request).await?;
        output.show(&reply, |reply| {
            [
                outcome(reply.outcome.as_ref()),
                affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
            ]
        })
    }
}

impl Quarantine {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Item { sku, place } = self.item;
        let request = write_request!(
            self.options,
            place.owner,
            LockStockRequest {
                warehouse_id: place.warehouse,
                lock_id: self.lock_id,
                reason: self.reason,
                sku_id: sku,
                location_id: self.location,
                batch_no: self.batch,
                quantity: self.amount.quantity.unwrap_or_default(),
                all: self.amount.all,
                free_only: self.free_only
            }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::lock_stock, request).await?;
        output.show(&reply, |reply| {
            [
                format!("Locked {}.", reply.quantity),
                outcome(reply.outcome.as_ref()),
                affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
            ]
        })
    }
}

impl Unlock {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let request = write_request!(
            self.options,
            self.place.owner,
            UnlockStockRequest {
                warehouse_id: self.place.warehouse,
                lock_id: self.lock_id,
                quantity: self.amount.quantity.unwrap_or_default(),
                all: self.amount.all,
                write_off: self.write_off,
                sku_id: self.sku,
                location_id: self.location,
                batch_no: self.batch
            }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::unlock_stock, request).await?;
        output.show(&reply, |reply| [outcome(reply.outcome.as_ref())])
    }
}

impl Level {
    async fn set_safety_stock(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Item { sku, place } = self.item;
        let request = write_request!(
            self.options,
            place.owner,
            SetSafetyStockRequest {
                warehouse_id: place.warehouse,
                sku_id: sku,
                quantity: self.quantity
            }
        );
        let reply = self.options.send(&api.warehouse, Warehouse::set_safety_stock, request).await?;
        output.show(&reply, |reply| [outcome(reply.outcome.as_ref())])
    }

    async fn set_backorder_limit(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let Item { sku, place } = self.item;
        let request = write_request!(
            self.options,
            place.owner,
            SetBackorderLimitRequest {
                warehouse_id: place.warehouse,
                sku_id: sku,
                quantity: self.quantity
            }
        );
        let reply =
            self.options.send(&api.warehouse, Warehouse::set_backorder_limit, request).await?;
        output.show(&reply, |reply| [outcome(reply.outcome.as_ref())])
    }
}
