//! How traces get to a collector: the protocol, TLS, and what is logged when they do not.

use std::{
    fs,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use http::StatusCode;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
    trace_service_server::{TraceService, TraceServiceServer},
};
use prost::Message;
use stockade_tests::harness::*;
use tonic::{
    Request, Response, Status,
    service::Routes,
    transport::{Certificate, Identity, ServerTlsConfig, server::TcpIncoming},
};

use crate::tls::Authority;

const PROTOCOLS: [&str; 2] = ["grpc", "http/protobuf"];
const FAILING: &str = "traces cannot be exported";

/// Speaks one protocol, and counts the exports that hold spans.
#[derive(Default)]
struct Collector {
    exports: AtomicUsize,
    refuses: AtomicBool,
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let is_taken = self.take(request.get_ref());
        is_taken
            .then(|| Response::new(ExportTraceServiceResponse::default()))
            .ok_or_else(|| Status::permission_denied(""))
    }
}

impl Collector {
    /// Serves until the test ends.
    fn start(protocol: &str, tls: Option<ServerTlsConfig>) -> (Arc<Self>, SocketAddr) {
        let collector = Arc::new(Self::default());
        let routes = if protocol == "grpc" {
            Routes::new(TraceServiceServer::from_arc(collector.clone()))
        } else {
            let collector = collector.clone();
            let export = async move |body: Bytes| {
                let is_taken = collector.take(&Message::decode(body).unwrap());
                if is_taken { StatusCode::OK } else { StatusCode::FORBIDDEN }
            };
            axum::Router::new().route("/v1/traces", axum::routing::post(export)).into()
        };
        let mut server = tonic::transport::Server::builder().accept_http1(true);
        if let Some(tls) = tls {
            server = server.tls_config(tls).unwrap();
        }
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = incoming.local_addr().unwrap();
        tokio::spawn(server.add_routes(routes).serve_with_incoming(incoming));
        (collector, address)
    }

    fn take(&self, request: &ExportTraceServiceRequest) -> bool {
        let mut scopes = request.resource_spans.iter().flat_map(|spans| &spans.scope_spans);
        self.exports.fetch_add(scopes.any(|scope| !scope.spans.is_empty()).into(), SeqCst);
        !self.refuses.load(SeqCst)
    }

    async fn gets_exports(&self, count: usize, replica: &Replica) {
        let wanted = self.exports.load(SeqCst) + count;
        calls_until(replica, "spans arrive", || self.exports.load(SeqCst) >= wanted).await;
    }
}

async fn calls_until(replica: &Replica, what: &str, condition: impl Fn() -> bool) {
    eventually(what, async || replica.send(receive("X", 1)).await.is_ok() && condition()).await;
}

async fn stack() -> Stack {
    Stack::builder().replicas(0).without_redis().env("OTEL_BSP_SCHEDULE_DELAY", "50").start().await
}

fn serving_tls(authority: &Authority) -> ServerTlsConfig {
    let (certificate, key) = authority.issue("127.0.0.1");
    ServerTlsConfig::new().identity(Identity::from_pem(certificate, key))
}

#[tokio::test]
async fn traces_go_over_http_and_the_variables_for_traces_come_first() {
    let (stack, (collector, address)) = (stack().await, Collector::start("http/protobuf", None));
    let (base, whole) = (format!("http://{address}"), format!("http://{address}/v1/traces"));
    let general =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*base), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")];
    let for_traces = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*whole),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ];
    for variables in [&general[..], &for_traces] {
        let replica = stack.add_replica(variables).await;
        collector.gets_exports(1, &replica).await;
        assert!(replica.terminate().await.success());
    }
    stack.finish().await;
}

#[tokio::test]
async fn the_certificate_variables_decide_who_is_trusted_and_identify_the_replica() {
    let (stack, ours, folder) = (stack().await, Authority::new("ours"), temp_folder());
    let (certificate, key) = ours.issue("client");
    let [our_root, their_root, certificate, key] =
        [ours.pem(), Authority::new("theirs").pem(), certificate, key].map(|pem| {
            let path = folder.path().join(request_id());
            fs::write(&path, pem).unwrap();
            path.to_str().unwrap().to_owned()
        });
    for protocol in PROTOCOLS {
        let tls = serving_tls(&ours).client_ca_root(Certificate::from_pem(ours.pem()));
        let (collector, address) = Collector::start(protocol, Some(tls));
        let endpoint = format!("https://{address}");
        let start = async |trust: &[(&str, &str)]| {
            let shared = [
                ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
                ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
                ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &certificate),
                ("OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY", &key),
            ];
            stack.add_replica(&[&shared, trust].concat()).await
        };

        for variable in ["OTEL_EXPORTER_OTLP_CERTIFICATE", "SSL_CERT_FILE"] {
            let replica = start(&[(variable, &our_root)]).await;
            collector.gets_exports(1, &replica).await;
            replica.kill().await;
        }

        let doubter = start(&[
            ("OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE", &their_root),
            ("OTEL_EXPORTER_OTLP_CERTIFICATE", &our_root),
            ("SSL_CERT_FILE", &our_root),
        ])
        .await;
        calls_until(&doubter, "it logs why", || doubter.log().contains("UnknownIssuer")).await;
        doubter.kill().await;
    }
    stack.finish().await;
}

#[tokio::test]
async fn traces_reach_a_collector_over_tls_when_its_address_has_no_scheme() {
    let (stack, authority, folder) = (stack().await, Authority::new("ours"), temp_folder());
    let (collector, address) = Collector::start("grpc", Some(serving_tls(&authority)));
    let (address, root) = (address.to_string(), folder.path().join("ca.crt"));
    fs::write(&root, authority.pem()).unwrap();

    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*address), ("SSL_CERT_FILE", root.to_str().unwrap())];
    collector.gets_exports(1, &stack.add_replica(&variables).await).await;
    stack.finish().await;
}

#[tokio::test]
async fn failed_exports_are_logged_once_and_so_is_the_recovery() {
    let stack = stack().await;
    for (protocol, cause) in PROTOCOLS.into_iter().zip(["PermissionDenied", "403"]) {
        let (collector, address) = Collector::start(protocol, None);
        collector.refuses.store(true, SeqCst);
        let link = Proxy::start(address).await;
        let endpoint = format!("http://{}", link.address());
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
        ];
        let replica = stack.add_replica(&variables).await;

        collector.gets_exports(5, &replica).await;
        let log = replica.log();
        let warnings: Vec<_> = log.lines().filter(|line| line.contains(FAILING)).collect();
        assert!(matches!(warnings[..], [only] if only.contains(cause)), "{warnings:?}");

        collector.refuses.store(false, SeqCst);
        calls_until(&replica, "it recovers", || replica.log().contains("exported again")).await;

        // An export that is still waiting at the end must not spoil the exit.
        link.black_hole();
        replica.send(receive("X", 1)).await.unwrap();
        assert!(replica.terminate().await.success());
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_setting_that_cannot_be_honoured_stops_the_start() {
    let (stack, port) = (stack().await, Port::reserve());
    let endpoint = format!("https://{}", port.address());
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE", "/nowhere/ca.crt"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/dev/null"),
    ] {
        let replica =
            stack.spawn_replica(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint), (name, value)]);
        eventually("it ends", async || !replica.server().is_running()).await;
        assert!(replica.log().contains(name), "{}", replica.log());
    }
}
