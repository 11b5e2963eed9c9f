//! Runs a call's handler, and makes a response of what it returns.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, future, stream};
use http::{HeaderMap, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::StreamBody;
use tonic::{Status, body::Body, metadata::GRPC_CONTENT_TYPE};

use super::{
    call::Call,
    codec::frame,
    routes::{Handler, Route},
};
use crate::wire::Result;

/// Answers a request that has arrived whole, and tells the size of a unary reply.
///
/// The caller's role has been checked; the handler checks its owners and warehouses.
pub async fn serve(
    route: &Route,
    call: &Call,
    message: Bytes,
) -> Result<(http::Response<Body>, usize)> {
    Ok(match route.handler {
        Handler::Unary(handle) => {
            let reply = handle(call, message).await?;
            let size = reply.len();
            (respond(stream::once(future::ok(frame(&[reply], 0)))), size)
        }
        Handler::Stream(handle) => (respond(handle(call, message).await?), 0),
    })
}

/// The response that carries `frames`, and then their first failure or else `OK`.
fn respond(
    frames: impl Stream<Item = Result<Bytes>> + Send + Unpin + 'static,
) -> http::Response<Body> {
    let body = stream::unfold(Some(frames), |frames| async {
        let mut frames = frames?;
        Some(match frames.next().await {
            Some(Ok(data)) => (Ok(Frame::data(data)), Some(frames)),
            Some(Err(failure)) => (trailers(&failure.into()), None),
            None => (trailers(&Status::ok("")), None),
        })
    });
    let mut response = http::Response::new(Body::new(StreamBody::new(body)));
    response.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    response
}

/// The frame that ends a response with `status`.
pub fn trailers(status: &Status) -> Result<Frame<Bytes>, Status> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
}
