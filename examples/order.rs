//! Takes an order from a cart through payment, a short pick and packing to two shipments and a
//! return. Its mugs are on the shelf in one warehouse, and its teapot is on backorder in another.
//!
//! Start `stockade dev`, then: `cargo run --bin order`

use std::{
    env,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use stockade_api::v1::{
    AuthorizeReservationRequest, CommitReservationRequest, ConfirmReservationRequest,
    DisplayStockRequest, ExpectedLine, MoveLine, MoveStockRequest, Outcome, PutInboundRequest,
    ReceiveLine, ReceiveStockRequest, ReportShortPickRequest, RequestedLine, Reservation,
    ReverseCommitRequest, ReverseLine, ShortagePolicy, Sourcing,
    inventory_service_client::InventoryServiceClient,
    warehouse_service_client::WarehouseServiceClient,
};
use tonic::{
    Code, Request, Response, Status,
    transport::{Channel, Endpoint},
};
use uuid::Uuid;

const OWNER: &str = "example";
const EAST: &str = "east";
const WEST: &str = "west";

type Inventory = InventoryServiceClient<Channel>;
type Warehouse = WarehouseServiceClient<Channel>;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let address = env::var("STOCKADE_ENDPOINT").unwrap_or_else(|_| "127.0.0.1:50051".into());
    let endpoint = Endpoint::new(format!("http://{}", address.trim_start_matches("http://")))?;
    let channel = endpoint.timeout(Duration::from_secs(30)).connect_lazy();
    let id = new_id();
    let order = Order {
        inventory: Inventory::new(channel.clone()),
        warehouse: Warehouse::new(channel),
        mug: format!("MUG-{id}"),
        teapot: format!("TEAPOT-{id}"),
        inbound: format!("PO-{id}"),
        id,
    };

    order.receive(EAST, &order.mug, "A-01", None).await?;
    order.receive(EAST, &order.mug, "B-07", None).await?;
    order.expect_teapots().await?;
    println!("Held for 15 minutes: {}", describe(&order.hold().await?));
    order.confirm().await?;
    println!("Paid: the hold has no deadline");

    // The picker finds one mug where the books show five, takes it, and reports the empty bin.
    order.pick("A-01", "1").await?;
    println!("After the short pick: {}", describe(&order.report_empty("A-01").await?));
    order.pick("B-07", "2").await?;
    println!("Packed");

    let version = order.ship(EAST).await?;
    println!("Shipped the mugs: {}", order.display(EAST, &order.mug, version).await?);

    // The receipt fills the waiting line, before any new order can take the teapots.
    order.receive(WEST, &order.teapot, "C-03", Some(&order.inbound)).await?;
    let version = order.ship(WEST).await?;
    println!("Shipped the teapot: {}", order.display(WEST, &order.teapot, version).await?);

    let version = order.take_back_a_mug().await?;
    println!("A mug came back: {}", order.display(EAST, &order.mug, version).await?);
    Ok(())
}

/// Does what `retry-policy.json` does for gRPC libraries that read a service config. Every attempt
/// carries the same `request_id`, so a write is applied once however many arrive.
async fn call<C: Clone, Q: Clone, A>(
    client: &C,
    method: impl AsyncFn(&mut C, Request<Q>) -> Result<Response<A>, Status>,
    message: Q,
) -> anyhow::Result<A> {
    let token = env::var("STOCKADE_TOKEN")
        .ok()
        .map(|token| format!("Bearer {token}").parse())
        .transpose()?;
    let attempt = || async {
        let mut request = Request::new(message.clone());
        if let Some(token) = token.clone() {
            request.metadata_mut().insert("authorization", token);
        }
        method(&mut client.clone(), request).await
    };
    let backoff = ExponentialBuilder::new()
        .with_max_times(4)
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(2))
        .with_factor(3.0)
        .with_jitter();
    // Where other libraries say UNAVAILABLE for a broken connection, tonic may say UNKNOWN or CANCELLED.
    let is_unavailable = |status: &Status| {
        matches!(status.code(), Code::Unavailable | Code::Unknown | Code::Cancelled)
    };
    Ok(attempt.retry(backoff).when(is_unavailable).await?.into_inner())
}

fn new_id() -> String {
    Uuid::now_v7().to_string()
}

fn describe(reservation: &Reservation) -> String {
    let mut parts = Vec::new();
    for line in &reservation.lines {
        for at in &line.allocations {
            parts.push(format!("{} at {} {}", at.quantity, at.warehouse_id, at.location_id));
        }
        if let Some(time) = line.expect_time {
            parts.push(format!("{} waiting until {time}", line.waiting));
        }
    }
    parts.join(", ")
}

/// The new version of the one item that a write changed.
fn new_version(outcome: Option<Outcome>) -> anyhow::Result<u64> {
    let change = outcome.and_then(|mut outcome| outcome.changes.pop());
    Ok(change.context("a reply without a change")?.version)
}

struct Order {
    inventory: Inventory,
    warehouse: Warehouse,
    id: String,
    mug: String,
    teapot: String,
    inbound: String,
}

impl Order {
    /// Puts five in a bin.
    async fn receive(
        &self,
        warehouse: &str,
        sku: &str,
        bin: &str,
        inbound: Option<&str>,
    ) -> anyhow::Result<()> {
        let request = ReceiveStockRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            warehouse_id: warehouse.into(),
            inbound_id: inbound.map(Into::into),
            lines: vec![ReceiveLine {
                sku_id: sku.into(),
                location_id: bin.into(),
                quantity: "5".into(),
                ..Default::default()
            }],
            ..Default::default()
        };
        call(&self.warehouse, Warehouse::receive_stock, request).await.map(drop)
    }

    /// Records a purchase order, whose goods can be promised before they arrive.
    async fn expect_teapots(&self) -> anyhow::Result<()> {
        let request = PutInboundRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            warehouse_id: WEST.into(),
            inbound_id: self.inbound.clone(),
            expect_time: Some((SystemTime::now() + Duration::from_hours(72)).into()),
            lines: vec![ExpectedLine { sku_id: self.teapot.clone(), quantity: "5".into() }],
            ..Default::default()
        };
        call(&self.warehouse, Warehouse::put_inbound, request).await.map(drop)
    }

    /// Stockade chooses the warehouses. If the customer never pays, the hold ends by itself.
    async fn hold(&self) -> anyhow::Result<Reservation> {
        let line = |id: &str, sku: &str, quantity: &str| RequestedLine {
            line_id: Some(id.into()),
            sku_id: sku.into(),
            quantity: quantity.into(),
            ..Default::default()
        };
        let request = AuthorizeReservationRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            reservation_id: Some(self.id.clone()),
            sourcing: Some(Sourcing::default()),
            policy: ShortagePolicy::Backorder.into(),
            ttl: Some(Duration::from_mins(15).try_into()?),
            lines: vec![line("mugs", &self.mug, "3"), line("teapot", &self.teapot, "1")],
            ..Default::default()
        };
        let reply = call(&self.inventory, Inventory::authorize_reservation, request).await?;
        reply.reservation.context("a reply without a reservation")
    }

    async fn confirm(&self) -> anyhow::Result<()> {
        let request = ConfirmReservationRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            reservation_id: self.id.clone(),
            ..Default::default()
        };
        call(&self.inventory, Inventory::confirm_reservation, request).await.map(drop)
    }

    /// Moves goods to the packing bench together with the order's claim on them.
    async fn pick(&self, bin: &str, quantity: &str) -> anyhow::Result<()> {
        let line = MoveLine {
            sku_id: self.mug.clone(),
            location_id: bin.into(),
            to_location_id: "BENCH".into(),
            quantity: quantity.into(),
            reservation_id: Some(self.id.clone()),
            ..Default::default()
        };
        let request = MoveStockRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            warehouse_id: EAST.into(),
            lines: vec![line],
            ..Default::default()
        };
        call(&self.warehouse, Warehouse::move_stock, request).await.map(drop)
    }

    /// Locks the bin until it is counted, and finds the rest of the order somewhere else.
    async fn report_empty(&self, bin: &str) -> anyhow::Result<Reservation> {
        let request = ReportShortPickRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            reservation_id: self.id.clone(),
            line_id: "mugs".into(),
            location_id: bin.into(),
            ..Default::default()
        };
        let reply = call(&self.inventory, Inventory::report_short_pick, request).await?;
        reply.reservation.context("a reply without a reservation")
    }

    /// Ships one warehouse's part of the order.
    async fn ship(&self, warehouse: &str) -> anyhow::Result<u64> {
        let request = CommitReservationRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            reservation_id: self.id.clone(),
            warehouse_id: Some(warehouse.into()),
            all: true,
            ..Default::default()
        };
        new_version(call(&self.inventory, Inventory::commit_reservation, request).await?.outcome)
    }

    /// The mug goes back on sale. More than was shipped would be refused.
    async fn take_back_a_mug(&self) -> anyhow::Result<u64> {
        let request = ReverseCommitRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            reservation_id: self.id.clone(),
            lines: vec![ReverseLine {
                line_id: "mugs".into(),
                quantity: "1".into(),
                location_id: "B-07".into(),
                batch_no: None,
            }],
            ..Default::default()
        };
        new_version(call(&self.inventory, Inventory::reverse_commit, request).await?.outcome)
    }

    /// `min_version` makes any replica show the write that made that version.
    async fn display(&self, warehouse: &str, sku: &str, version: u64) -> anyhow::Result<String> {
        let request = DisplayStockRequest {
            owner_id: OWNER.into(),
            warehouse_id: warehouse.into(),
            sku_id: sku.into(),
            min_version: Some(version),
            ..Default::default()
        };
        let reply = call(&self.inventory, Inventory::display_stock, request).await?;
        let stock = reply.stock.context("the item is not found")?;
        Ok(format!(
            "{} on hand, {} available, {} locked",
            stock.on_hand, stock.available, stock.locked
        ))
    }
}
