//! Lets a stage end a stream that is under way, with a status that says why.

use std::{
    future::pending,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use http_body::Frame;
use stockade_api::v1::ErrorReason;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};
use tower::service_fn;

use super::exchange::{Exchange, Next, Response};
use crate::{
    grpc::{
        codec::{PREFIX, announced},
        router::trailers,
    },
    wire::Failure,
};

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

/// The stream of `response`, which fails when `ending` has completed and no message is partly sent.
pub fn until(
    response: Response,
    ending: impl Future<Output = Failure> + Send + 'static,
) -> Response {
    response.map(|body| Body::new(Until { open: Some((body, ending.boxed())), unsent: 0 }))
}

/// The stream of `response`, which keeps `guard` for as long as it is open.
pub fn holding(response: Response, guard: impl Send + 'static) -> Response {
    let never = pending().map(move |failure| {
        drop(guard);
        failure
    });
    until(response, never)
}

struct Until {
    /// Empty once it has ended.
    open: Option<(Body, BoxFuture<'static, Failure>)>,
    /// The bytes that the current message still lacks. A client whose message is cut short reports
    /// that, and not the status.
    unsent: usize,
}

impl Until {
    /// No frame ends inside a prefix.
    fn note(&mut self, mut frame: &[u8]) {
        while let Some(length) = frame.get(self.unsent..).and_then(announced) {
            (frame, self.unsent) = (&frame[self.unsent..], PREFIX + length);
        }
        self.unsent = self.unsent.saturating_sub(frame.len());
    }
}

impl http_body::Body for Until {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let is_between_messages = self.unsent == 0;
        let Some((body, ending)) = &mut self.open else { return Poll::Ready(None) };
        if is_between_messages && let Poll::Ready(failure) = ending.poll_unpin(context) {
            self.open = None;
            return Poll::Ready(Some(trailers(&failure.into())));
        }
        let frame = ready!(Pin::new(body).poll_frame(context));
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.note(data);
        }
        Poll::Ready(frame)
    }
}
