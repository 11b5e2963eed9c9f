//! Logs the exports that fail, which the SDK would drop in silence.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Request, Response};
use opentelemetry_http::{Bytes, HttpClient, HttpError};
use opentelemetry_sdk::{
    Resource,
    error::{OTelSdkError, OTelSdkResult},
    trace::{SpanData, SpanExporter},
};
use parking_lot::Mutex;
use tokio::runtime::Handle;

/// The least time between two warnings, however often the collector comes and goes.
const WARNING_INTERVAL: Duration = Duration::from_mins(1);

/// An exporter that reports its failures.
#[derive(Debug)]
pub struct Logged {
    exporter: Arc<opentelemetry_otlp::SpanExporter>,
    runtime: Handle,
    network_error: NetworkError,
    outage: Mutex<Outage>,
}

#[derive(Debug, Default)]
struct Outage {
    warned_at: Option<Instant>,
    /// Whether the last line in the log is a warning.
    is_reported: bool,
    /// Spans that were lost since that line.
    lost_spans: usize,
}

impl Logged {
    pub fn new(exporter: opentelemetry_otlp::SpanExporter, network_error: NetworkError) -> Self {
        let (exporter, runtime) = (Arc::new(exporter), Handle::current());
        Self { exporter, runtime, network_error, outage: Mutex::default() }
    }

    fn report(&self, result: &OTelSdkResult, spans: usize) {
        let (mut outage, cause) = (self.outage.lock(), self.network_error.0.lock().take());
        let Err(error) = result else {
            if mem::take(&mut outage.is_reported) {
                let lost_spans = mem::take(&mut outage.lost_spans);
                tracing::info!(lost_spans, "traces are exported again");
            }
            return;
        };
        outage.lost_spans += spans;
        if outage.warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            let error = cause.unwrap_or_else(|| match error {
                OTelSdkError::InternalFailure(message) => message.clone(),
                _ => error.to_string(),
            });
            tracing::warn!(error, lost_spans = outage.lost_spans, "traces cannot be exported");
            *outage = Outage { warned_at: Some(Instant::now()), is_reported: true, lost_spans: 0 };
        }
    }
}

impl SpanExporter for Logged {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let (exporter, spans) = (self.exporter.clone(), batch.len());
        // The batch processor calls from a thread of its own, and the HTTP client needs the runtime.
        let export = self.runtime.spawn(async move { exporter.export(batch).await });
        let result = export.await.map_err(|_| OTelSdkError::AlreadyShutdown)?;
        self.report(&result, spans);
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        let exporter = Arc::get_mut(&mut self.exporter).expect("no export is in progress");
        exporter.set_resource(resource);
    }
}

/// Why the last HTTP request got no response. The exporter reports only that it did not.
#[derive(Clone, Debug, Default)]
pub struct NetworkError(Arc<Mutex<Option<String>>>);

impl NetworkError {
    pub fn watch<C: HttpClient>(&self, client: C) -> impl HttpClient + use<C> {
        Watched { client, error: self.clone() }
    }
}

#[derive(Debug)]
struct Watched<C> {
    client: C,
    error: NetworkError,
}

#[tonic::async_trait]
impl<C: HttpClient> HttpClient for Watched<C> {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.client.send_bytes(request).await;
        *self.error.0.lock() = result.as_ref().err().map(|error| {
            let causes = anyhow::Chain::new(error.as_ref()).map(ToString::to_string);
            causes.collect::<Vec<_>>().join(": ")
        });
        result
    }
}
