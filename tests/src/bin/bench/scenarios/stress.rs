//! Reservations while something else weighs on the service.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
    trace_service_server::{TraceService, TraceServiceServer},
};
use stockade_api::v1::ListStockRequest;
use stockade_tests::harness::PATIENCE;
use tokio::time::{sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Request, Response, Status,
    transport::{Server, server::TcpIncoming},
};

use super::{
    display::{popular, sources, warm},
    reserve::Skew,
};
use crate::{
    bench::{Bench, Stocked},
    load::{Load, Measured},
    report::{Figure, Row, Target, grouped},
    requests::{any_sku, display, nth_sku, prepare_reservation, reserve, sku},
    usage::peak_resident_mib,
};

#[derive(Clone, Copy, PartialEq)]
enum Reads {
    Warm,
    Cold,
    ColdWithoutRedis,
}

pub async fn storm(bench: &Bench) -> Result<()> {
    let (calm, _) = beside_reads(bench, Reads::Warm).await?;
    let calm = Figure::new("beside warm reads", calm.latency.p99_ms());
    for (name, kind) in [
        ("Reservations' p99 beside cold reads", Reads::Cold),
        ("Reservations' p99 beside cold reads, with Redis frozen", Reads::ColdWithoutRedis),
    ] {
        let (writes, reads) = beside_reads(bench, kind).await?;
        let row = Row::new(name, writes.latency.p99_ms(), "ms")
            .during(&writes)
            .workload(format!("{} reservations/s", grouped(writes.rate())))
            .workload(format!("{} reads/s: {}", grouped(reads.rate()), sources(&reads)?))
            .workload(format!("{} reads shed", reads.shed.count()));
        bench.report.add(row.against(&calm, Target::AtMost(3.0)));
    }
    Ok(())
}

/// The writes and the reads, each offered at the same rate whatever the kind.
async fn beside_reads(bench: &Bench, kind: Reads) -> Result<(Measured, Measured)> {
    let (items, popular) = (bench.spread().items, popular(bench).items);
    let site = bench.site(bench.spread()).await?;
    match kind {
        Reads::Warm => warm(&site.replica, popular).await?,
        Reads::Cold => {}
        Reads::ColdWithoutRedis => bench.stack.redis().freeze(),
    }
    let load = site.load().rate(1000.0);
    let writes = site.measure(&load, |turn| reserve(turn, [any_sku(items)]));
    let read = |turn| display(nth_sku(turn, if kind == Reads::Warm { popular } else { items }));
    let reads = site.load().rate(10_000.0).may_shed().sampled();
    let (reads, mut writes) = reads.beside(writes, read).await?;
    bench.stack.redis().thaw();
    writes.drain = Some(site.drain().await?);
    site.verify().await?;
    Ok((writes, reads))
}

/// Orders have 20 lines here: of smaller ones, the load generator could not offer five times as
/// many as the service takes without starving it of the cores that they share.
pub async fn overload(bench: &Bench) -> Result<()> {
    let items = bench.spread().items;
    let order = |turn| reserve(turn, (0..20).map(|_| any_sku(items)));
    let site = bench.site(bench.spread()).await?;
    let capacity = site.measure_writes(&site.load().may_shed(), order).await?.rate();
    site.verify().await?;

    let site = bench.site(bench.spread()).await?;
    let load = Load::new(&site.replica, bench.time() * 2).callers(4096).rate(capacity * 5.0);
    let measured = site.measure_writes(&load.may_shed(), order).await?;
    let offered = format!("{:.1}× capacity offered", measured.offered / capacity);
    let row = Row::rate("Grants under overload", &measured).workload(offered).workload("20 lines");
    bench.report.add(row.against(&Figure::new("capacity", capacity), Target::AtLeast(0.8)));

    let shed = &measured.shed;
    let row = Row::new("Time to shed a call, p99", shed.p99_ms(), "ms").latency(shed);
    bench.report.add(row.workload(format!("{} shed", grouped(shed.count() as f64))));
    let peak = peak_resident_mib(site.replica.server().process().pid());
    bench.report.add(Row::new("Peak memory", peak.unwrap_or(f64::NAN), "MiB"));
    site.verify().await
}

pub async fn deadlines(bench: &Bench) -> Result<()> {
    let (items, reservations) = (1000, bench.size(20_000));
    let site = bench.site(Stocked { items, positions: 1 }).await?;
    let deadline = Instant::now() + Duration::from_secs(4);
    let hold = |turn| {
        let ttl = (deadline - Instant::now()).max(Duration::from_millis(1));
        prepare_reservation(turn, nth_sku(turn, items), ttl.try_into().ok())
    };
    site.prepare(reservations, hold).await?;
    ensure!(Instant::now() < deadline, "the reservations were not all made before their deadline");
    sleep_until(deadline.into()).await;

    let all = ListStockRequest { page_size: 1000, ..Default::default() };
    while site.replica.send(all.clone()).await?.stocks.iter().any(|stock| stock.reserved != "0") {
        ensure!(deadline.elapsed() < PATIENCE, "the stock was not returned");
        sleep(Duration::from_millis(100)).await;
    }
    let row = Row::new("Time to return all the stock", deadline.elapsed().as_secs_f64(), "s");
    let workload = format!("{} reservations on 1,000 SKUs", grouped(reservations as f64));
    bench.report.add(row.workload(workload));
    site.verify().await
}

/// Two replicas take turns, as off, on, on, off, so that drift favours neither.
pub async fn tracing(bench: &Bench) -> Result<()> {
    let spans = Arc::new(AtomicUsize::new(0));
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?;
    let endpoint = format!("http://{}", incoming.local_addr()?);
    let collector = TraceServiceServer::new(Collector(spans.clone()));
    let collector = Server::builder().serve_with_incoming(collector, incoming);
    let _collector = AbortOnDropHandle::new(tokio::spawn(collector));

    let site = bench.site(Stocked::ONE_ITEM).await?;
    let env = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0.01"),
    ];
    // Neither is the first replica, which is the Redis writer.
    let (traced, untraced) = (site.add_replica(&env).await, site.add_replica(&[]).await);
    let (loads, order) =
        ([&traced, &untraced].map(|replica| Load::new(replica, bench.time())), |turn| {
            reserve(turn, [sku(0)])
        });
    let [with, without] = site.in_turns([(&loads[0], &order), (&loads[1], &order)]).await?;
    site.drain().await?;
    traced.terminate().await;
    let spans = spans.load(Ordering::Relaxed);
    ensure!(spans > 0, "no span reached the collector");

    let row = Row::rate("Reservations with 1% traced", &with)
        .workload(Skew::Hot.workload(bench))
        .workload(format!("{} spans exported", grouped(spans as f64)));
    bench.report.add(row.against(&Figure::new("untraced", without.rate()), Target::AtLeast(0.95)));
    site.verify().await
}

/// Counts the spans that it is sent.
struct Collector(Arc<AtomicUsize>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request.get_ref().resource_spans.iter().flat_map(|spans| &spans.scope_spans);
        self.0.fetch_add(scopes.map(|scope| scope.spans.len()).sum(), Ordering::Relaxed);
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}
