//! A call's span, by OpenTelemetry's stable conventions for gRPC servers.

use std::net::SocketAddr;

use http::HeaderName;
use opentelemetry::{
    KeyValue,
    trace::{self, TraceContextExt},
};
use stockade_core::Label;
use tonic::{Code, Status};
use tracing::{Span, field::Empty};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{exchange::Exchange, meter::code_name, method::Target};
use crate::telemetry::{Sampling, remote_context, traceparent};

static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");

/// What the calls of one connection are traced with.
pub struct Tracer {
    pub sampling: Sampling,
    pub peer: SocketAddr,
}

impl Tracer {
    /// Gives an API call its caller's trace context and, if it is sampled, its span. Probes and
    /// reflection are not traced.
    pub fn begin(&self, exchange: &mut Exchange) {
        let Target::Api(route) = exchange.method.target else { return };
        let (headers, uri) = (exchange.request.headers(), exchange.request.uri());
        let header = |name: &HeaderName| headers.get(name).and_then(|value| value.to_str().ok());
        let parent = header(&TRACEPARENT).map(|parent| remote_context(parent, header(&TRACESTATE)));
        exchange.remote = parent
            .as_ref()
            .map_or_else(Label::default, |parent| traceparent(parent.span().span_context()));
        if !self.sampling.takes(parent.as_ref(), route.path) {
            return;
        }
        let name = route.path.trim_start_matches('/');
        exchange.span = tracing::info_span!(
            parent: None,
            "call",
            otel.name = name,
            otel.kind = "server",
            rpc.system.name = "grpc",
            rpc.method = name,
            server.address = uri.host().map(|host| host.trim_matches(['[', ']'])),
            server.port = uri.port_u16().map(i64::from),
            network.peer.address = %self.peer.ip().to_canonical(),
            network.peer.port = i64::from(self.peer.port()),
            caller = Empty,
            request_id = Empty,
            biz_no = Empty,
            event_id = Empty,
            event_ids = Empty,
            data_version = Empty,
            replayed = Empty,
            owner_id = Empty,
            warehouse_id = Empty,
            sku_id = Empty,
            source = Empty,
            cache_version = Empty,
            fallback_reason = Empty,
            stale = Empty,
        );
        let _ = parent.map(|parent| exchange.span.set_parent(parent));
    }
}

/// Records how a call ended, which was well if there is no `failure`, and ends its span.
pub fn end(span: &Span, failure: Option<&Status>) {
    if span.is_disabled() {
        return;
    }
    let context = span.context();
    let (span, code) = (context.span(), code_name(failure.map_or(Code::Ok, Status::code)));
    span.set_attribute(KeyValue::new("rpc.status_code", code));
    if let Some(failure) = failure.filter(|failure| is_server_error(failure.code())) {
        span.set_attribute(KeyValue::new("error.type", code));
        span.set_status(trace::Status::error(failure.message().to_owned()));
    }
    // A write that has timed out stays queued with a handle on this span, which must not prolong it.
    span.end();
}

/// Any other code is a refusal, which is the service working and not failing.
fn is_server_error(code: Code) -> bool {
    matches!(
        code,
        Code::Unknown
            | Code::DeadlineExceeded
            | Code::Unimplemented
            | Code::Internal
            | Code::Unavailable
            | Code::DataLoss
    )
}
