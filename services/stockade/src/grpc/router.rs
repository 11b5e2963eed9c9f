//! Runs a call's handler through tonic.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use stockade_api::v1::ErrorReason;
use stockade_core::limits::MESSAGE_BYTES;
use tonic::{Code, Status, body::Body, server::Grpc};
use tower::service_fn;

use super::{Route, call::Call, codec::Encoded, routes::Handler};
use crate::{
    access::Caller,
    app::App,
    wire::{Failure, Result},
};

#[derive(Clone)]
pub struct Router {
    pub app: Arc<App>,
}

impl Router {
    /// The caller's role has been checked; the handler checks its owners and warehouses. A response
    /// that is an error has its `Status` among its extensions.
    pub async fn serve(
        &self,
        route: &Route,
        caller: Arc<Caller>,
        request: http::Request<Body>,
    ) -> http::Response<Body> {
        let mut call = Some(Call::new(self.app.clone(), caller, route, request.headers()));
        let mut take = |request: tonic::Request<Bytes>| {
            let call = call.take().expect("tonic runs a handler once");
            (Call { size: request.get_ref().len(), ..call }, request.into_inner())
        };
        let mut grpc = Grpc::new(Encoded).max_decoding_message_size(MESSAGE_BYTES);
        let response = match route.handler {
            Handler::Unary(handle) => {
                let service = service_fn(|request| {
                    let (call, bytes) = take(request);
                    async move { finish(&call, handle(&call, bytes).await) }
                });
                grpc.unary(service, request).await
            }
            Handler::Stream(handle) => {
                let service = service_fn(|request| {
                    let (call, bytes) = take(request);
                    async move {
                        finish(
                            &call,
                            handle(&call, bytes)
                                .await
                                .map(|messages| messages.map_err(Status::from)),
                        )
                    }
                });
                grpc.server_streaming(service, request).await
            }
        };
        // If the handler never ran, this code is tonic's for a message that is too large.
        if call.is_some()
            && response
                .extensions()
                .get::<Status>()
                .is_some_and(|status| status.code() == Code::OutOfRange)
        {
            return Status::from(Failure::new(
                ErrorReason::LimitExceeded,
                "the request is larger than the limit of 4 MiB",
            ))
            .into_http();
        }
        response
    }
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
