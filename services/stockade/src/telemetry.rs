//! JSON logs, and OTLP traces configured by the standard `OTEL_*` variables.

mod exporter;
mod failures;

use std::{collections::HashMap, env, time::Duration};

use opentelemetry::{
    Context, TraceId,
    propagation::TextMapPropagator,
    trace::{SpanContext, SpanKind, TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{Config, Sampler, SamplingDecision, SdkTracerProvider, ShouldSample},
};
use stockade_core::Label;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, LevelFilter, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

/// The process's logs and traces.
pub struct Telemetry {
    provider: Option<SdkTracerProvider>,
}

/// Decides which calls are traced before any span is made, so the others cost nothing.
#[derive(Clone)]
pub struct Sampling(Option<Box<dyn ShouldSample>>);

impl Telemetry {
    /// Logs go to standard error, at the levels that `filter` names. Traces are exported in the
    /// background, and dropped when the collector cannot keep up.
    pub fn install(filter: &str) -> anyhow::Result<Self> {
        let is = |name, value| env::var(name).is_ok_and(|set| set.eq_ignore_ascii_case(value));
        let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
        let provider = if is_off { None } else { exporter::from_env()?.map(provider) };

        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("stockade"));
            let ours = filter_fn(|meta| {
                meta.target().starts_with("stockade") && *meta.level() <= Level::INFO
            });
            (layer.with_location(false).with_threads(false).with_tracked_inactivity(false))
                .with_filter(ours.with_max_level_hint(Level::INFO))
        });
        let logs =
            tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
        let logs = logs.with_current_span(false).with_writer(std::io::stderr);
        // Spans are for traces. Left in, the log layer would format each one's fields.
        let events = filter_fn(|meta| !meta.is_span()).with_max_level_hint(Level::TRACE);
        let filter = EnvFilter::try_new(filter)?;
        // A layer's filter is asked at run time. Only this one switches off, once and for all, the
        // spans that the HTTP/2 library would make for every frame.
        let most = filter.max_level_hint().unwrap_or(LevelFilter::TRACE).max(LevelFilter::INFO);
        let logs = logs.with_filter(filter.and(events));
        tracing_subscriber::registry().with(traces).with(logs).with(most).try_init()?;
        Ok(Self { provider })
    }

    pub fn sampling(&self) -> Sampling {
        Sampling(self.provider.as_ref().map(|_| Config::default().sampler))
    }

    /// Sends the spans that are still waiting, for at most `limit`.
    pub async fn flush(self, limit: Duration) {
        let Some(provider) = self.provider else { return };
        if let Ok(Err(error)) =
            tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(limit)).await
        {
            tracing::warn!(%error, "the last traces were not sent");
        }
    }
}

fn provider(exporter: failures::Logged) -> SdkTracerProvider {
    let named = env::var("OTEL_SERVICE_NAME").is_ok()
        || env::var("OTEL_RESOURCE_ATTRIBUTES")
            .is_ok_and(|attributes| attributes.contains("service.name="));
    let resource =
        if named { Resource::builder() } else { Resource::builder().with_service_name("stockade") };
    let builder = SdkTracerProvider::builder().with_batch_exporter(exporter);
    builder.with_resource(resource.build()).with_sampler(Sampler::AlwaysOn).build()
}

/// The trace context in a W3C `traceparent`; empty if that is malformed.
pub fn remote_context(traceparent: &str, tracestate: Option<&str>) -> Context {
    let mut headers = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
    headers.extend(tracestate.map(|state| ("tracestate".to_owned(), state.to_owned())));
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}

pub fn traceparent(context: &SpanContext) -> Label {
    if !context.is_valid() {
        return Label::default();
    }
    Label::trusted(&format!(
        "00-{}-{}-{:02x}",
        context.trace_id(),
        context.span_id(),
        context.trace_flags()
    ))
}

/// The trace id within a stored `traceparent`.
pub fn trace_id(traceparent: &Label) -> &str {
    traceparent.as_str().split('-').nth(1).unwrap_or_default()
}

/// Makes `span` a child of the stored context, and links it there too, for tools that draw work
/// done later as a link.
pub fn continue_trace(span: &Span, traceparent: &Label) {
    let context = remote_context(traceparent.as_str(), None);
    let origin = context.span().span_context().clone();
    if span.set_parent(context).is_ok() {
        span.add_link(origin);
    }
}

impl Sampling {
    pub fn takes(&self, parent: Option<&Context>, name: &str) -> bool {
        let Some(sampler) = &self.0 else { return false };
        let inherited = parent.map(|parent| parent.span().span_context().trace_id());
        let trace_id = inherited
            .filter(|id| *id != TraceId::INVALID)
            .unwrap_or_else(|| fastrand::u128(..).into());
        let result = sampler.should_sample(parent, trace_id, name, &SpanKind::Server, &[], &[]);
        result.decision == SamplingDecision::RecordAndSample
    }
}
