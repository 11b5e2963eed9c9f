//! Takes in a request's one message, within the limits on its size, its time and its class's memory.

use std::{pin::pin, time::Duration};

use bytes::{Bytes, BytesMut};
use futures_util::FutureExt;
use http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use stockade_api::v1::ErrorReason;
use stockade_core::limits::MESSAGE_BYTES;
use tonic::{Code, Status, Streaming, codec::CompressionEncoding, metadata::MetadataValue};

use super::budget::{Capacity, Share};
use crate::{
    grpc::codec::{Encoded, PREFIX, announced},
    wire::Failure,
};

static ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

/// The request's message, decompressed, and the share of memory that it takes.
pub async fn message(
    request: http::Request<Incoming>,
    capacity: &Capacity,
    limit: Duration,
) -> Result<(Bytes, Option<Share>), Status> {
    let encoding = encoding(request.headers())?;
    let (body, mut share) = whole(request.into_body(), capacity, limit).await?;
    // With the whole body at hand nothing here waits, so each thread holds at most one request that
    // is decompressed and not yet counted.
    let mut messages =
        Streaming::new_request(Encoded, Full::new(body), encoding, Some(MESSAGE_BYTES));
    let message = messages.message().await.map_err(|status| match status.code() {
        Code::ResourceExhausted => too_large(),
        _ => status,
    })?;
    let message = message.ok_or_else(|| Status::internal("it is empty"))?;
    if messages.message().await?.is_some() {
        return Err(Status::internal("there are several"));
    }
    capacity.cover(&mut share, message.len())?;
    Ok((message, share))
}

fn encoding(headers: &HeaderMap) -> Result<Option<CompressionEncoding>, Status> {
    match headers.get(&ENCODING).map(http::HeaderValue::as_bytes) {
        None | Some(b"identity") => Ok(None),
        Some(b"gzip") => Ok(Some(CompressionEncoding::Gzip)),
        Some(_) => {
            let message = "the request's compression is not supported: use gzip, or none";
            let mut status = Status::from(Failure::new(ErrorReason::Unsupported, message));
            let accepted = MetadataValue::from_static("gzip,identity");
            status.metadata_mut().insert("grpc-accept-encoding", accepted);
            Err(status)
        }
    }
}

fn too_large() -> Status {
    let message = format!("the request is larger than the limit of {} MiB", MESSAGE_BYTES >> 20);
    Failure::new(ErrorReason::LimitExceeded, message).into()
}

/// The whole body, and the share of memory that it takes.
async fn whole(
    body: Incoming,
    capacity: &Capacity,
    limit: Duration,
) -> Result<(Bytes, Option<Share>), Status> {
    let mut reading = pin!(read(body, capacity));
    // A request nearly always comes with its headers, and then needs no timer.
    if let Some(read) = reading.as_mut().now_or_never() {
        return read;
    }
    tokio::time::timeout(limit, reading).await.unwrap_or_else(|_| {
        let message = format!("the request did not arrive whole within {limit:?}");
        Err(Failure::new(ErrorReason::DeadlineExceeded, message).into())
    })
}

/// Memory is counted as bytes arrive, so announcing a large message reserves none.
async fn read(mut body: Incoming, capacity: &Capacity) -> Result<(Bytes, Option<Share>), Status> {
    let (mut received, mut share) = (BytesMut::new(), None);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Status::cancelled("the request was cut short"))?;
        let Some(data) = frame.data_ref() else { continue };
        capacity.cover(&mut share, received.len() + data.len())?;
        received.extend_from_slice(data);
        if announced(&received) > Some(MESSAGE_BYTES) || received.len() > PREFIX + MESSAGE_BYTES {
            return Err(too_large());
        }
    }
    Ok((received.freeze(), share))
}
