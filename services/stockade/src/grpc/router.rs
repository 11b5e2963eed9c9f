//! Runs a call's handler through tonic.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::Full;
use tonic::{Code, Status, body::Body, server::Grpc};
use tower::service_fn;

use super::{Route, call::Call, codec::Encoded, routes::Handler};
use crate::{access::Caller, app::App, wire::Result};

/// Answers a request that has arrived whole, and tells the size of a unary reply.
///
/// The caller's role has been checked; the handler checks its owners and warehouses. A response that
/// is an error has its `Status` among its extensions.
pub async fn serve(
    app: Arc<App>,
    route: &Route,
    caller: Arc<Caller>,
    request: http::Request<Full<Bytes>>,
) -> (http::Response<Body>, usize) {
    let mut call = Call::new(app, caller, route, request.headers());
    call.size = http_body::Body::size_hint(request.body()).lower().try_into().unwrap_or(usize::MAX);
    let (call, size) = (&call, &AtomicUsize::new(0));
    let response = match route.handler {
        Handler::Unary(handle) => {
            let service = service_fn(move |request: tonic::Request<Bytes>| {
                let reply = handle(call, request.into_inner());
                async move {
                    let reply = reply.await;
                    size.store(reply.as_ref().map_or(0, Bytes::len), Relaxed);
                    finish(call, reply)
                }
            });
            Grpc::new(Encoded).unary(service, request).await
        }
        Handler::Stream(handle) => {
            let service = service_fn(move |request: tonic::Request<Bytes>| {
                let opening = handle(call, request.into_inner());
                async move { finish(call, opening.await.map(|messages| messages.map_err(Status::from))) }
            });
            Grpc::new(Encoded).server_streaming(service, request).await
        }
    };
    (response, size.load(Relaxed))
}

fn finish<T>(call: &Call, result: Result<T>) -> Result<tonic::Response<T>, Status> {
    let result = result.map(tonic::Response::new).map_err(Status::from);
    if !call.span.is_disabled() {
        let status = result.as_ref().err();
        call.span.record("rpc.grpc.status_code", status.map_or(0, |status| status.code() as i64));
        // A refusal is the service working, not failing.
        let failure =
            status.filter(|status| matches!(status.code(), Code::Internal | Code::Unavailable));
        call.span.record("otel.status_description", failure.map(Status::message));
    }
    result
}
