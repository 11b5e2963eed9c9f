//! Takes in a request's one message, within the limits on its size, its time and its class's memory.

use std::{pin::pin, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use stockade_api::v1::ErrorReason;
use stockade_core::limits::MESSAGE_BYTES;
use tonic::Status;

use super::capacity::{Capacity, Share};
use crate::wire::Failure;

/// A compression flag and a length come before the message.
const PREFIX: usize = 5;

/// The whole body, and the share of memory that it takes.
pub async fn whole(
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
        let announced = received.get(1..PREFIX).map_or(0, |mut length| length.get_u32());
        if announced as usize > MESSAGE_BYTES || received.len() > PREFIX + MESSAGE_BYTES {
            let message =
                format!("the request is larger than the limit of {} MiB", MESSAGE_BYTES >> 20);
            return Err(Failure::new(ErrorReason::LimitExceeded, message).into());
        }
    }
    Ok((received.freeze(), share))
}
