//! Lets a stage end a stream that is under way, with a status that says why.

use std::{
    future::pending,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use http::HeaderMap;
use http_body::Frame;
use stockade_api::v1::ErrorReason;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};
use tower::service_fn;

use super::{Exchange, Next, Response};
use crate::wire::Failure;

/// Left open, a stream would keep its connection from ever closing.
pub fn end_on_closing(closing: CancellationToken, mut next: impl Next) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let closing = exchange.method.is_stream.then(|| closing.clone());
        next.call(exchange).map_ok(|response| match closing {
            Some(closing) => until(response, closing.cancelled_owned().map(|()| closed())),
            None => response,
        })
    })
}

fn closed() -> Failure {
    Failure::new(
        ErrorReason::ShuttingDown,
        "this replica is shutting down, or closing an old connection: resume the stream",
    )
}

/// The stream of `response`, which fails as soon as `ending` completes.
pub fn until(
    response: Response,
    ending: impl Future<Output = Failure> + Send + 'static,
) -> Response {
    response.map(|body| Body::new(Until(Some((body, ending.boxed())))))
}

/// The stream of `response`, which keeps `guard` for as long as it is open.
pub fn holding(response: Response, guard: impl Send + 'static) -> Response {
    let never = pending().map(move |failure| {
        drop(guard);
        failure
    });
    until(response, never)
}

/// Empty once it has ended.
struct Until(Option<(Body, BoxFuture<'static, Failure>)>);

impl http_body::Body for Until {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some((body, ending)) = &mut self.0 else { return Poll::Ready(None) };
        // tonic's frames hold whole messages, so this never cuts one.
        let Poll::Ready(failure) = ending.poll_unpin(context) else {
            return Pin::new(body).poll_frame(context);
        };
        self.0 = None;
        let mut trailers = HeaderMap::new();
        let written = Status::from(failure).add_header(&mut trailers);
        Poll::Ready(Some(written.map(|()| Frame::trailers(trailers))))
    }
}
