//! Counts and times every call, and sees to it that every error has a reason.

use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use http_body_util::BodyExt;
use prometheus::{Histogram, IntCounter};
use stockade_api::v1::ErrorReason;
use tokio::time::Instant;
use tonic::{Code, Status, body::Body};
use tonic_types::StatusExt;
use tower::service_fn;

use super::{Exchange, Next, Response, method::Method};
use crate::{
    metrics::Metrics,
    wire::{Failure, field},
};

/// The canonical name of each gRPC code, by its number.
#[rustfmt::skip]
const CODES: [&str; 17] = [
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
    "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
    "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
];

/// One method's series. Those that every success needs are found once, at its first call.
pub struct Meter {
    name: &'static str,
    metrics: Arc<Metrics>,
    successes: OnceLock<IntCounter>,
    duration: OnceLock<Histogram>,
}

impl Meter {
    pub fn new(name: &'static str, metrics: Arc<Metrics>) -> Self {
        Self { name, metrics, successes: OnceLock::new(), duration: OnceLock::new() }
    }

    fn counter(&self, code: Code, reason: &str) -> IntCounter {
        self.metrics.calls.with_label_values(&[self.name, CODES[code as usize], reason])
    }
}

/// A call that has not been counted yet. Dropped so, it is one that its caller gave up.
struct Tally {
    method: Arc<Method>,
    is_counted: bool,
}

impl Tally {
    fn time(&self, start: Instant) {
        let Meter { name, metrics, duration, .. } = &self.method.meter;
        let duration = duration.get_or_init(|| metrics.call_duration.with_label_values(&[name]));
        duration.observe(start.elapsed().as_secs_f64());
    }

    fn count(&mut self, status: Option<&Status>) {
        let meter = &self.method.meter;
        match status.filter(|status| status.code() != Code::Ok) {
            None => meter.successes.get_or_init(|| meter.counter(Code::Ok, "")).inc(),
            Some(status) => {
                let reason = status.get_details_error_info().map(|info| info.reason);
                meter.counter(status.code(), &reason.unwrap_or_default()).inc();
            }
        }
        self.is_counted = true;
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        if !self.is_counted {
            self.method.meter.counter(Code::Cancelled, "").inc();
        }
    }
}

/// A stream is timed until it opens, and counted when it ends.
pub fn count(mut next: impl Next) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let start = exchange.start;
        let mut tally = Tally { method: exchange.method.clone(), is_counted: false };
        next.call(exchange).map(move |answer| {
            tally.time(start);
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
        Code::OutOfRange => ErrorReason::LimitExceeded,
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
