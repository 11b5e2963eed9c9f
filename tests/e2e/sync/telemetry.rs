//! Traces as a collector receives them, and logs.

use std::sync::Arc;

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::any_value::Value,
    trace::v1::Span,
};
use parking_lot::Mutex;
use stockade_api::v1 as pb;
use stockade_tests::harness::*;
use tonic::{Request, Response, Status, transport::server::TcpIncoming};

use super::probe::*;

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
    steady()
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
    let url = stack.postgres().url_via(&link).replace('@', ":database-secret@")
        + "?pasword=mistyped-secret";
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
