//! Deadlines, and requests that are not what gRPC says they should be.

use std::collections::BTreeSet;

use bytes::Bytes;
use stockade_api::v1::WatchChangesRequest;
use stockade_tests::harness::*;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;

use super::{
    patient,
    raw::{CHECK, Connection, DISPLAY, RESERVE, WATCH, framed},
};
use crate::shutdown::hold_items;

#[tokio::test]
async fn a_call_ends_at_its_own_deadline_or_at_the_default() {
    let stack = patient().start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 10)).await.unwrap();
    let hasty = stack.add_replica(&[("STOCKADE_DEFAULT_DEADLINE", "50ms")]).await;
    let mut watcher = hasty.send(WatchChangesRequest::default()).await.unwrap();
    let (connection, order) = (Connection::open(&replica).await, reserve("order", &[("X", 1)]));

    let holder = hold_items(&stack).await;
    for (path, timeout, request) in
        [(RESERVE, "50m", framed(&order)), (WATCH, "2S", framed(&())), (DISPLAY, "0S", framed(&()))]
    {
        let call = connection.begin(path, &[("grpc-timeout", timeout)]).await;
        assert_eq!(call.send(request).outcome().await, "DEADLINE_EXCEEDED", "{path}");
    }
    assert_eq!(refusal(hasty.send(order.clone()).await), "DEADLINE_EXCEEDED");
    drop(holder);

    let longest = [("grpc-timeout", "99999999H")];
    let retry = Connection::open(&hasty).await.begin(RESERVE, &longest).await;
    assert_eq!(retry.send(framed(&order)).outcome().await, "OK");
    assert_eq!(replica.stock("X").await, (10, 1, 9));
    eventually("the stream has outlived the default", async || {
        !watcher.message().await.unwrap().unwrap().changes.is_empty()
    })
    .await;
    stack.finish().await;
}

#[tokio::test]
async fn every_error_has_a_reason_and_is_counted_under_it() {
    let stack = patient().start().await;
    let replica = stack.replica(0);
    let connection = Connection::open(&replica).await;
    let good = framed(&display("X"));
    let (twice, bytes) = (Bytes::from([&good[..], &good].concat()), Bytes::from_static);
    let health = |service: String| framed(&HealthCheckRequest { service });
    let plain = ("te", "trailers");
    let invalid = (Code::InvalidArgument, "INVALID_FIELD");
    let too_large = (Code::InvalidArgument, "LIMIT_EXCEEDED");
    let unsupported = (Code::Unimplemented, "UNSUPPORTED");

    let cases = [
        (DISPLAY, plain, bytes(b""), invalid),
        (DISPLAY, plain, good.slice(..good.len() - 1), invalid),
        (DISPLAY, plain, twice, invalid),
        (DISPLAY, plain, bytes(b"\x01\0\0\0\0"), invalid),
        (DISPLAY, plain, bytes(b"\0\0\0\0\x01\xff"), invalid),
        (DISPLAY, plain, bytes(b"\0\0\x40\0\x01"), too_large),
        (DISPLAY, ("grpc-timeout", "soon"), good.clone(), invalid),
        (DISPLAY, ("grpc-encoding", "snappy"), good.clone(), unsupported),
        ("/inventory.v1.InventoryService/Guess", plain, good.clone(), unsupported),
        ("/", plain, good.clone(), unsupported),
        (CHECK, plain, health("other".into()), (Code::NotFound, "SERVICE_NOT_FOUND")),
        (CHECK, plain, health("x".repeat(5000)), too_large),
    ];
    for (path, header, body, expected) in cases.clone() {
        let status = connection.begin(path, &[header]).await.send(body).status().await;
        assert_eq!((status.code(), &*reason(&status)), expected, "{status:?}");
    }
    assert_eq!(connection.call(DISPLAY, good).await, "OK");

    let metrics = replica.metrics().await;
    let calls = metrics.samples.iter().filter(|sample| sample.name == "stockade_calls_total");
    let counted: BTreeSet<_> = calls
        .map(|sample| {
            let [method, code, reason] = ["method", "code", "reason"].map(|l| &sample.labels[l]);
            format!("{method} {code} {reason} {}", sample.value)
        })
        .collect();
    let expected = [
        "Check INVALID_ARGUMENT LIMIT_EXCEEDED 1",
        "Check NOT_FOUND SERVICE_NOT_FOUND 1",
        "DisplayStock INVALID_ARGUMENT INVALID_FIELD 6",
        "DisplayStock INVALID_ARGUMENT LIMIT_EXCEEDED 1",
        "DisplayStock OK  1",
        "DisplayStock UNIMPLEMENTED UNSUPPORTED 1",
        "unknown UNIMPLEMENTED UNSUPPORTED 2",
    ];
    assert_eq!(Vec::from_iter(counted), expected);
    let timed = metrics.sum("stockade_call_duration_seconds_count", &[]);
    assert_eq!(timed.to_string(), (cases.len() + 1).to_string());
    stack.finish().await;
}

#[tokio::test]
async fn a_damaged_request_in_any_pieces_gets_an_answer_with_a_reason() {
    let stack = patient().start().await;
    let connection = Connection::open(&stack.replica(0)).await;
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(4), BTreeSet::new());

    for _ in 0..500 {
        let mut bytes = framed(&display("X")).to_vec();
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at] = random.u8(..),
            2 => bytes.insert(at, random.u8(..)),
            _ => {}
        }
        let (mut rest, mut call) = (Bytes::from(bytes), connection.begin(DISPLAY, &[]).await);
        while !rest.is_empty() && random.bool() {
            let _ = call.body.send_data(rest.split_to(random.usize(1..=rest.len())), false);
        }
        outcomes.insert(call.send(rest).outcome().await);
    }
    assert_eq!(Vec::from_iter(outcomes), ["INVALID_FIELD", "LIMIT_EXCEEDED", "OK"]);
    stack.finish().await;
}
