//! Counts, times and traces every call, and sees to it that every error has a reason.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use http_body_util::BodyExt;
use stockade_api::v1::ErrorReason;
use tokio::time::Instant;
use tonic::{Code, Status, body::Body};
use tower::service_fn;
use tracing::Span;

use super::{
    deadline,
    exchange::{Exchange, Next, Response},
    method::Method,
    trace::{self, Tracer},
};
use crate::wire::{Failure, field};

/// A call that has not been counted yet. Dropped so, it is one that its caller gave up.
struct Tally {
    method: Arc<Method>,
    span: Span,
    start: Instant,
    /// A caller that gives up after this long has timed out, and not cancelled.
    client_timeout: Option<Duration>,
    is_timed: bool,
    is_counted: bool,
}

impl Tally {
    fn time(&mut self) {
        if !std::mem::replace(&mut self.is_timed, true) {
            self.method.meter.time(self.start.elapsed());
        }
    }

    fn count(&mut self, status: Option<&Status>) {
        self.time();
        let has_timed_out = status.is_some_and(|status| status.code() == Code::Cancelled)
            && self.client_timeout.is_some_and(|timeout| self.start.elapsed() >= timeout);
        let timeout = has_timed_out.then(|| Status::from(deadline::exceeded()));
        let failure = timeout.as_ref().or(status).filter(|status| status.code() != Code::Ok);
        self.method.meter.count(failure);
        trace::end(&self.span, failure);
        self.is_counted = true;
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        if !self.is_counted {
            self.count(Some(&Status::cancelled("")));
        }
    }
}

/// A stream is timed until it opens. It is counted, and its span ends, when it ends.
pub fn count(tracer: Tracer, mut next: impl Next) -> impl Next {
    service_fn(move |mut exchange: Exchange| {
        tracer.begin(&mut exchange);
        let mut tally = Tally {
            method: exchange.method.clone(),
            span: exchange.span.clone(),
            start: exchange.start,
            client_timeout: deadline::client_timeout(&exchange),
            is_timed: false,
            is_counted: false,
        };
        next.call(exchange).map(move |answer| {
            tally.time();
            let answer = answer.map_err(with_reason);
            match answer {
                Ok(response) if tally.method.is_stream => return Ok(count_at_end(response, tally)),
                _ => tally.count(answer.as_ref().err()),
            }
            answer
        })
    })
}

fn count_at_end(response: Response, mut tally: Tally) -> Response {
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            if let Some(trailers) = frame.trailers_ref() {
                tally.count(Status::from_header_map(trailers).as_ref());
            }
            frame
        }))
    })
}

/// A status without details is tonic's own, about a request that no handler saw.
fn with_reason(status: Status) -> Status {
    let reason = match status.code() {
        _ if !status.details().is_empty() => return status,
        Code::Cancelled => return status,
        Code::Unimplemented => ErrorReason::Unsupported,
        Code::NotFound => ErrorReason::ServiceNotFound,
        // tonic gives the second for a message that is too large once it is decompressed.
        Code::OutOfRange | Code::ResourceExhausted => ErrorReason::LimitExceeded,
        _ => {
            let problem = format_args!("is not one gRPC message: {}", status.message());
            return field("request").invalid(problem).into();
        }
    };
    let mut explained = Status::from(Failure::new(reason, status.message()));
    // This is where tonic lists the encodings that it accepts.
    *explained.metadata_mut() = status.metadata().clone();
    explained
}
