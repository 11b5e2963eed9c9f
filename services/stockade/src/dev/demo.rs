//! Sample stock, received through the API like any other.

use std::{
    net::SocketAddr,
    time::{Duration, SystemTime},
};

use stockade_api::v1::{
    ReceiveLine, ReceiveStockRequest, warehouse_service_client::WarehouseServiceClient,
};
use tonic::Code;

const OWNER: &str = "demo";
const WAREHOUSE: &str = "main";

/// SKU, location, batch, quantity, and the days until the batch expires.
const SAMPLE: [(&str, &str, &str, &str, Option<u64>); 5] = [
    ("MUG-BLUE", "A-01", "", "120", None),
    ("MUG-BLUE", "A-02", "", "30", None),
    ("ROPE-8MM", "B-01", "", "87.5", None),
    ("TEA-GREEN", "C-01", "L1", "40", Some(90)),
    ("TEA-GREEN", "C-02", "L2", "200", Some(365)),
];

/// Receives each sample item that has never existed, so what was done to the others stays.
pub async fn load(address: SocketAddr) -> anyhow::Result<()> {
    let mut client = WarehouseServiceClient::connect(format!("http://{address}")).await?;
    for item in SAMPLE.chunk_by(|a, b| a.0 == b.0) {
        let lines = item.iter().map(|&(sku, location, batch, quantity, days)| ReceiveLine {
            sku_id: sku.into(),
            location_id: location.into(),
            batch_no: batch.into(),
            quantity: quantity.into(),
            expire_time: days
                .map(|days| (SystemTime::now() + Duration::from_hours(24 * days)).into()),
            lock_id: None,
            expected_version: Some(0),
        });
        let request = ReceiveStockRequest {
            request_id: uuid::Uuid::now_v7().to_string(),
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
            biz_no: "sample".into(),
            lines: lines.collect(),
            ..ReceiveStockRequest::default()
        };
        match client.receive_stock(request).await {
            Err(status) if status.code() != Code::Aborted => return Err(status.into()),
            _ => {}
        }
    }
    Ok(())
}

/// A shell command that shows a sample item.
pub fn example_call(address: SocketAddr) -> String {
    let sku = SAMPLE[0].0;
    format!(
        r#"grpcurl -plaintext -d '{{"owner_id":"{OWNER}","warehouse_id":"{WAREHOUSE}","sku_id":"{sku}"}}' {address} inventory.v1.InventoryService/DisplayStock"#
    )
}
