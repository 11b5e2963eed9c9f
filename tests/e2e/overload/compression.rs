//! Requests that are compressed, and the limits on what they grow to.

use futures_util::{StreamExt, stream::FuturesUnordered};
use prost::Message;
use stockade_api::v1::{DisplayStockRequest, ReceiveStockRequest, WatchChangesRequest};
use stockade_core::limits::MESSAGE_BYTES;
use stockade_tests::harness::*;
use tonic::codec::CompressionEncoding::Gzip;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{
    patient,
    raw::{Connection, DISPLAY, framed},
};
use crate::shutdown::hold_items;

#[tokio::test]
async fn gzip_is_accepted_up_to_the_limit_on_the_decompressed_size() {
    let stack = patient().start().await;
    let replica = stack.replica(0);
    let mut inventory = replica.inventory().send_compressed(Gzip);
    let watch = inventory.watch_changes(WatchChangesRequest::default()).await;
    let mut watch = watch.unwrap().into_inner();
    replica.warehouse().send_compressed(Gzip).receive_stock(receive("X", 7)).await.unwrap();
    let shown = inventory.display_stock(display("X")).await.unwrap().into_inner();
    assert_eq!(totals(&shown.stock.unwrap()), (7, 0, 7));
    while watch.message().await.unwrap().unwrap().changes.is_empty() {}

    // A request that fits gets as far as the check of its fields.
    let of_size = |size: usize| {
        let request = DisplayStockRequest { sku_id: "x".repeat(size - 5), ..Default::default() };
        assert_eq!(request.encoded_len(), size);
        request
    };
    assert_eq!(refusal(inventory.display_stock(of_size(MESSAGE_BYTES)).await), "INVALID_FIELD");
    assert_eq!(
        refusal(inventory.display_stock(of_size(MESSAGE_BYTES + 1)).await),
        "LIMIT_EXCEEDED"
    );

    let mut health = HealthClient::new(replica.transport()).send_compressed(Gzip);
    health.check(HealthCheckRequest::default()).await.unwrap();
    let long_name = HealthCheckRequest { service: "x".repeat(5000) };
    assert_eq!(refusal(health.check(long_name).await), "LIMIT_EXCEEDED");

    // Naming an encoding does not oblige a message to use it.
    let (connection, plain) = (Connection::open(&replica).await, framed(&display("X")));
    let send = async |encoding, body| {
        connection.begin(DISPLAY, &[("grpc-encoding", encoding)]).await.send(body)
    };
    assert_eq!(send("gzip", plain.clone()).await.outcome().await, "OK");
    let not_gzip = [&[1], &plain[1..]].concat().into();
    assert_eq!(send("gzip", not_gzip).await.outcome().await, "INVALID_FIELD");
    let refused = send("snappy", plain).await.status().await;
    assert_eq!(refused.metadata().get("grpc-accept-encoding").unwrap(), "gzip,identity");
    stack.finish().await;
}

#[tokio::test]
async fn compressed_requests_take_memory_by_their_decompressed_size() {
    let stack = patient().env("STOCKADE_MESSAGE_MEMORY_MIB", "10").start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 1)).await.unwrap();
    // This is 270 KiB, and 3 KiB when it is compressed.
    let long = "x".repeat(128);
    let lines = vec![receive_at("X", &long, &long, 1).lines.remove(0); 1000];
    let request = || ReceiveStockRequest { lines: lines.clone(), ..receive("", 1) };
    let fitting = (10 << 20) / request().encoded_len();

    let holder = hold_items(&stack).await;
    let warehouse = replica.warehouse().send_compressed(Gzip);
    let send = async |_| warehouse.clone().receive_stock(request()).await;
    let mut calls: FuturesUnordered<_> = (0..=fitting).map(send).collect();
    let shed = calls.next().await.unwrap().unwrap_err();
    assert!(reason(&shed) == "OVERLOADED" && shed.message().contains("10 MiB"), "{shed:?}");

    drop(holder);
    assert_eq!(calls.filter_map(async |answer| answer.ok()).count().await, fitting);
    stack.finish().await;
}
