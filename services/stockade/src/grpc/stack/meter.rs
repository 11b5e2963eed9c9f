//! The metrics of one method.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use prometheus::{Histogram, IntCounter};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::metrics::Metrics;

/// The canonical name of each gRPC code, by its number.
#[rustfmt::skip]
const CODES: [&str; 17] = [
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
    "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
    "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
];

pub fn code_name(code: Code) -> &'static str {
    CODES[code as usize]
}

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

    pub fn time(&self, elapsed: Duration) {
        let series = || self.metrics.call_duration.with_label_values(&[self.name]);
        self.duration.get_or_init(series).observe(elapsed.as_secs_f64());
    }

    pub fn count(&self, failure: Option<&Status>) {
        match failure {
            None => self.successes.get_or_init(|| self.counter(Code::Ok, "")).inc(),
            Some(status) => {
                let reason = status.get_details_error_info().map_or_default(|info| info.reason);
                self.counter(status.code(), &reason).inc();
            }
        }
    }

    fn counter(&self, code: Code, reason: &str) -> IntCounter {
        self.metrics.calls.with_label_values(&[self.name, code_name(code), reason])
    }
}
