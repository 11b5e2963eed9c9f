//! Takes an order from cart hold through payment, a short pick and packing to shipment.
//!
//! Start `stockade dev`, then: `cargo run --bin order`

use std::{env, time::Duration};

use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use stockade_api::v1::{
    AuthorizeReservationRequest, CommitReservationRequest, ConfirmReservationRequest,
    DisplayStockRequest, MoveLine, MoveStockRequest, ReceiveLine, ReceiveStockRequest,
    ReportShortPickRequest, RequestedLine, Reservation,
    inventory_service_client::InventoryServiceClient,
    warehouse_service_client::WarehouseServiceClient,
};
use tonic::{
    Code, Request, Response, Status,
    transport::{Channel, Endpoint},
};
use uuid::Uuid;

const OWNER: &str = "example";
const WAREHOUSE: &str = "main";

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
        sku: format!("MUG-{id}"),
        id,
    };

    order.stock_shelves(&[("A-01", "5"), ("B-07", "5")]).await?;
    println!("Held for 15 minutes: {}", places(&order.hold("3").await?));
    order.confirm().await?;
    println!("Paid: the hold has no deadline");

    // The picker finds one mug where the books show five, takes it, and reports the empty bin.
    order.pick("A-01", "1").await?;
    println!("After the short pick: {}", places(&order.report_empty("A-01").await?));
    order.pick("B-07", "2").await?;
    println!("Packed");

    let version = order.ship().await?;
    println!("Shipped: {}", order.display(version).await?);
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

fn places(reservation: &Reservation) -> String {
    let allocations = reservation.lines.iter().flat_map(|line| &line.allocations);
    let mut places: Vec<_> =
        allocations.map(|at| format!("{} at {}", at.quantity, at.location_id)).collect();
    places.sort();
    places.join(", ")
}

struct Order {
    inventory: Inventory,
    warehouse: Warehouse,
    id: String,
    sku: String,
}

impl Order {
    async fn stock_shelves(&self, bins: &[(&str, &str)]) -> anyhow::Result<()> {
        let lines = bins.iter().map(|&(bin, quantity)| ReceiveLine {
            sku_id: self.sku.clone(),
            location_id: bin.into(),
            quantity: quantity.into(),
            ..Default::default()
        });
        let request = ReceiveStockRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
            lines: lines.collect(),
            ..Default::default()
        };
        call(&self.warehouse, Warehouse::receive_stock, request).await.map(drop)
    }

    /// If the customer never pays, the stock goes back on sale by itself.
    async fn hold(&self, quantity: &str) -> anyhow::Result<Reservation> {
        let request = AuthorizeReservationRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
            reservation_id: Some(self.id.clone()),
            ttl: Some(Duration::from_mins(15).try_into()?),
            lines: vec![RequestedLine {
                line_id: Some("mugs".into()),
                sku_id: self.sku.clone(),
                quantity: quantity.into(),
                ..Default::default()
            }],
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
            sku_id: self.sku.clone(),
            location_id: bin.into(),
            to_location_id: "BENCH".into(),
            quantity: quantity.into(),
            reservation_id: Some(self.id.clone()),
            ..Default::default()
        };
        let request = MoveStockRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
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

    /// Returns the item's new version.
    async fn ship(&self) -> anyhow::Result<u64> {
        let request = CommitReservationRequest {
            request_id: new_id(),
            owner_id: OWNER.into(),
            reservation_id: self.id.clone(),
            all: true,
            ..Default::default()
        };
        let reply = call(&self.inventory, Inventory::commit_reservation, request).await?;
        let change = reply.outcome.and_then(|mut outcome| outcome.changes.pop());
        Ok(change.context("a reply without a change")?.version)
    }

    /// `min_version` makes any replica show the shipment.
    async fn display(&self, version: u64) -> anyhow::Result<String> {
        let request = DisplayStockRequest {
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
            sku_id: self.sku.clone(),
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
