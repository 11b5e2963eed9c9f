//! Traces as a collector receives them, and logs.

use std::{sync::Arc, time::Duration};

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::any_value::Value,
    trace::v1::{Span, status::StatusCode},
};
use parking_lot::Mutex;
use stockade_api::v1 as pb;
use stockade_tests::harness::*;
use tonic::{Request, Response, Status, transport::server::TcpIncoming};

use super::probe::*;
use crate::{
    access::Tokens,
    overload::raw::{Connection, RESERVE, framed},
    shutdown::hold_items,
};

const TRACE: u128 = 0x0af7_6519_16cd_43dd_8448_eb21_1c80_319c;
const CALLER: u64 = 0xb7ad_6b71_6920_3331;

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes =
            request.into_inner().resource_spans.into_iter().flat_map(|spans| spans.scope_spans);
        self.0.lock().extend(scopes.flat_map(|scope| scope.spans));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Collector {
    /// Serves until the test ends, behind a link that can be broken.
    async fn start() -> (Self, Proxy) {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (collector, link) =
            (Self::default(), Proxy::start(incoming.local_addr().unwrap()).await);
        let service = TraceServiceServer::new(collector.clone());
        tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
        (collector, link)
    }

    fn find(&self, name: &str, request_id: &str) -> Option<Span> {
        let is_wanted =
            |span: &&Span| span.name.ends_with(name) && attribute(span, "request_id") == request_id;
        self.0.lock().iter().find(is_wanted).cloned()
    }

    async fn span(&self, name: &str, request_id: &str) -> Span {
        eventually_some(&format!("a {name} span is exported"), async || self.find(name, request_id))
            .await
    }
}

fn attribute(span: &Span, name: &str) -> String {
    let found = span.attributes.iter().find(|attribute| attribute.key == name);
    match found.and_then(|attribute| attribute.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        Some(Value::BoolValue(flag)) => flag.to_string(),
        _ => String::new(),
    }
}

fn exporting_to(link: &Proxy) -> StackBuilder {
    exporting(steady(), link)
}

fn exporting(stack: StackBuilder, link: &Proxy) -> StackBuilder {
    stack
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", link.address()))
        .env("OTEL_BSP_SCHEDULE_DELAY", "50")
}

async fn traced<C: Call>(client: &Client, message: C, flags: &str) -> C::Response {
    let mut request = Request::new(message);
    let traceparent = format!("00-{TRACE:032x}-{CALLER:016x}-{flags}");
    request.metadata_mut().insert("traceparent", traceparent.parse().unwrap());
    C::call(client.clone(), request).await.unwrap()
}

#[tokio::test]
async fn one_trace_leads_from_the_caller_through_the_commit_to_redis() {
    let (collector, link) = Collector::start().await;
    let stack = exporting_to(&link).replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    let unsampled = traced(&a, receive("X", 10), "00").await.outcome.unwrap().request_id;
    let order =
        pb::AuthorizeReservationRequest { biz_no: "SO-1".into(), ..reserve("o", &[("X", 3)]) };
    let outcome = traced(&a, order, "01").await.outcome.unwrap();
    let (request_id, event_id) = (&outcome.request_id, &outcome.changes[0].event_id);

    let call = collector.span("InventoryService/AuthorizeReservation", request_id).await;
    assert_eq!(call.parent_span_id, CALLER.to_be_bytes());
    let ids = ["biz_no", "owner_id", "warehouse_id", "sku_id"].map(|name| attribute(&call, name));
    assert_eq!(ids, ["SO-1", OWNER, WAREHOUSE, "X"]);
    let (commit, write) = (
        collector.span("commit", request_id).await,
        collector.span("cache_write", request_id).await,
    );
    for span in [&call, &commit, &write] {
        assert_eq!(span.trace_id, TRACE.to_be_bytes(), "{}", span.name);
        assert_eq!(
            (&attribute(span, "event_id"), &*attribute(span, "data_version")),
            (event_id, "2")
        );
    }
    assert_eq!(
        [&commit.parent_span_id, &write.parent_span_id, &write.links[0].span_id],
        [&call.span_id; 3]
    );
    let [created, consumed] = ["event_created_at", "event_consumed_at"]
        .map(|name| time(attribute(&write, name).parse().ok()));
    assert!(created < consumed && attribute(&write, "tier") == "redis");
    assert_eq!(Slot::of(&stack, "X").await.version().await, Some(2));

    traced(&b, display("X"), "01").await;
    let shown = collector.span("InventoryService/DisplayStock", request_id).await;
    let facts = ["event_id", "source", "cache_version", "fallback_reason"]
        .map(|name| attribute(&shown, name));
    assert_eq!(facts, [event_id, "SOURCE_REDIS", "2", "local_miss"]);

    for change in explain(&b, "X").await.changes {
        assert_eq!(change.change.unwrap().trace_id, format!("{TRACE:032x}"));
    }
    assert_eq!(collector.find("", &unsampled), None);
    stack.finish().await;
}

/// A call's status code, its class of error, and whether its span is marked as failed.
fn ending(span: &Span) -> (String, String, bool) {
    let is_error = span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
    (attribute(span, "rpc.status_code"), attribute(span, "error.type"), is_error)
}

#[tokio::test]
async fn the_span_of_a_call_follows_the_stable_rpc_conventions() {
    let (collector, link) = Collector::start().await;
    let tokens = Tokens::new();
    let stack = exporting(tokens.stack().await, &link).env("STOCKADE_MAX_WATCHERS", "1");
    let stack = stack.start().await;
    let (a, receipt, order) = (stack.replica(0), receive("X", 1), reserve("o", &[("X", 2)]));
    a.send(receipt.clone()).await.unwrap();
    let span = collector.span("ReceiveStock", &receipt.request_id).await;
    let (method, port) = ("inventory.v1.WarehouseService/ReceiveStock", a.address().port());
    for (name, value) in [
        ("rpc.system.name", "grpc"),
        ("rpc.method", method),
        ("server.address", "127.0.0.1"),
        ("server.port", &port.to_string()),
        ("network.peer.address", "127.0.0.1"),
        ("caller", "root"),
        ("rpc.system", ""),
        ("rpc.service", ""),
        ("rpc.grpc.status_code", ""),
    ] {
        assert_eq!(attribute(&span, name), value, "{name}");
    }
    assert_eq!((&*span.name, ending(&span)), (method, ("OK".into(), String::new(), false)));

    a.send(order.clone()).await.unwrap_err();
    let refused = collector.span("AuthorizeReservation", &order.request_id).await;
    assert_eq!(ending(&refused), ("FAILED_PRECONDITION".into(), String::new(), false));

    // No handler sees the second stream, and the span of the first lasts until it ends.
    let open = Watch::all(&a).await;
    assert_eq!(refusal(a.send(pb::WatchChangesRequest::default()).await), "OVERLOADED");
    let has_ended = async |expected| {
        let is_expected =
            |span: &Span| span.name.ends_with("WatchChanges") && ending(span) == expected;
        let is_exported = async || collector.0.lock().iter().any(is_expected);
        eventually(&format!("a stream's span ends with {expected:?}"), is_exported).await;
    };
    has_ended(("UNAVAILABLE".into(), "UNAVAILABLE".into(), true)).await;
    drop(open);
    has_ended(("CANCELLED".into(), String::new(), false)).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_call_that_its_client_times_out_is_a_timeout_with_its_duration() {
    const TIMEOUT: Duration = Duration::from_secs(10);
    let (collector, link) = Collector::start().await;
    let stack = exporting_to(&link).start().await;
    let a = stack.replica(0);
    a.send(receive("X", 10)).await.unwrap();
    let (holder, connection) = (hold_items(&stack).await, Connection::open(&a).await);
    let (order, other) = (reserve("o", &[("X", 1)]), reserve("p", &[("X", 1)]));

    // A client's timer starts first, so it resets a call a little before the replica would end it.
    let deadline = format!("{}m", (TIMEOUT + TIMEOUT / 20).as_millis());
    let deadline = [("grpc-timeout", &*deadline)];
    let mut calls = [
        connection.begin(RESERVE, &deadline).await.send(framed(&order)),
        connection.begin(RESERVE, &deadline).await,
        connection.begin(RESERVE, &[("grpc-timeout", "1H")]).await.send(framed(&other)),
    ];
    connection.settle().await;
    tokio::time::sleep(TIMEOUT).await;
    for call in &mut calls {
        call.body.send_reset(h2::Reason::CANCEL);
    }

    let method = ("method", "AuthorizeReservation");
    eventually_eq(3, async || count(&a, "calls_total", &[method]).await).await;
    let timeouts = [method, ("code", "DEADLINE_EXCEEDED"), ("reason", "DEADLINE_EXCEEDED")];
    assert_eq!(count(&a, "calls_total", &timeouts).await, 2);
    assert_eq!(count(&a, "calls_total", &[method, ("code", "CANCELLED")]).await, 1);
    let seconds = a.metric("stockade_call_duration_seconds_sum", &[method]).await;
    assert!(seconds >= 3.0 * TIMEOUT.as_secs_f64(), "{seconds}");

    // The spans end with the calls, though the writes still wait for the item.
    let span = collector.span("AuthorizeReservation", &order.request_id).await;
    assert_eq!(ending(&span), ("DEADLINE_EXCEEDED".into(), "DEADLINE_EXCEEDED".into(), true));
    let lasted = Duration::from_nanos(span.end_time_unix_nano - span.start_time_unix_nano);
    assert!(lasted >= TIMEOUT, "{lasted:?}");
    let span = collector.span("AuthorizeReservation", &other.request_id).await;
    assert_eq!(ending(&span), ("CANCELLED".into(), String::new(), false));
    drop(holder);
    stack.finish().await;
}

#[tokio::test]
async fn a_silent_or_dead_collector_harms_nothing() {
    let (collector, link) = Collector::start().await;
    link.black_hole();
    let stack = exporting_to(&link).env("OTEL_BSP_MAX_QUEUE_SIZE", "16").replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    for version in 1..=60 {
        if version == 30 {
            link.cut();
        }
        assert_eq!(bump(&a, "X").await, version);
        assert_eq!(ask(&b, at_least("X", version)).await.unwrap().version, version);
    }
    settled(&stack).await;
    assert!(a.terminate().await.success());

    link.heal();
    let is_exported = async || {
        bump(&b, "after").await;
        collector.0.lock().iter().any(|span| attribute(span, "sku_id") == "after")
    };
    eventually("traces flow again", is_exported).await;
    stack.finish().await;
}

#[tokio::test]
async fn logs_are_json_and_hold_no_password_whatever_fails() {
    let stack = steady().replicas(0).redis_setting("requirepass redis-secret").start().await;
    let link = Proxy::start(stack.postgres().address()).await;
    let url = stack.postgres().url_via(&link).replace('@', ":database-secret@");
    let redis_url = stack.redis().url().replace("//", "//:redis-secret@");
    let env = [
        ("STOCKADE_DATABASE_URL", &*url),
        ("STOCKADE_STANDBY_URL", &url),
        ("STOCKADE_REDIS_URL", &redis_url),
        ("STOCKADE_LOG", "debug"),
    ];
    let a = stack.add_replica(&env).await;
    bump(&a, "a \"quoted\" \\ SKU").await;
    settled(&stack).await;

    stack.redis().kill().await;
    link.cut();
    let refused = a.send(receive("X", 1)).await.unwrap_err();
    assert!(
        !refused.message().contains("secret") && !refused.message().contains("127.0.0.1"),
        "{refused}"
    );
    let has_logged = |log: &str, task: &str| log.contains(&format!(r#""task":"{task}""#));
    eventually("both outages are logged", async || {
        has_logged(&a.log(), "follower") && has_logged(&a.log(), "Redis monitor")
    })
    .await;
    link.heal();
    eventually("the recovery is logged", async || a.log().contains("has recovered")).await;
    assert!(!a.metrics().await.text.contains("secret"));
    a.terminate().await;

    for line in a.log().lines() {
        let event: serde_json::Value =
            serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert!(
            event["timestamp"].is_string()
                && event["level"].is_string()
                && !line.contains("-secret"),
            "{line}"
        );
    }
    stack.finish().await;
}
