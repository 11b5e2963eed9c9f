//! Serves a replica over gRPC and HTTP until it is told to stop, and then stops it in order.

mod http_port;
mod listener;
mod probes;
mod reload;
mod security;
mod settings;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic_health::server::HealthReporter;

pub use self::settings::Settings;
use self::{listener::Listener, probes::Readiness};
use crate::{app::App, grpc::stack::Stack, settings::Storage, telemetry::Telemetry};

/// How long a connection gets to take its last answers. A client that is idle may never
/// acknowledge the request to close.
const LINGER: Duration = Duration::from_secs(1);
const WITHDRAW_TIMEOUT: Duration = Duration::from_secs(2);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs a replica until `stop` completes. `on_ready` is given its gRPC address when it first is ready.
pub async fn run(
    storage: &Storage,
    settings: &Settings,
    on_ready: impl FnOnce(SocketAddr) + Send + 'static,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    settings.check_exposure()?;
    let telemetry = Telemetry::install(&settings.log)?;
    allow_files(settings.lifecycle.max_connections)?;
    let mut tasks = JoinSet::new();
    let access = settings.security.access(settings.limits.rate_limit, &mut tasks).await?;
    let tls = settings.security.tls(&mut tasks).await?;
    let (grpc, http) = (bind(settings.listen)?, bind(settings.http_listen)?);
    let address = grpc.local_addr()?;
    tracing::info!(grpc = %address, http = %http.local_addr()?, "listening");

    let (app, mut background) = App::start(storage, &settings.tuning, telemetry.sampling())?;
    let (draining, stopping) = (CancellationToken::new(), CancellationToken::new());
    let mut readiness = Readiness { progress: app.progress.clone(), draining: draining.clone() };
    let health = HealthReporter::new();
    tasks.spawn(readiness.clone().report_to(health.clone()).await);
    let routes = http_port::routes(readiness.clone(), app.context.metrics.clone());
    tasks.spawn(http_port::serve(http, routes, settings.limits.receive_timeout));
    tasks.spawn(async move {
        readiness.becomes(true).await;
        on_ready(address);
    });
    let stack = Stack::new(&app, access, health, &settings.limits)?;
    let listener = Arc::new(Listener::new(stack, tls, stopping.clone(), settings));
    tasks.spawn(listener.clone().accept(grpc));

    stop.await;
    tracing::info!("shutting down");
    draining.cancel();
    sleep(settings.lifecycle.drain_delay).await;
    stopping.cancel();
    let (drained, _) = tokio::join!(
        timeout(settings.lifecycle.shutdown_timeout, drained(&listener)),
        timeout(WITHDRAW_TIMEOUT, app.heartbeat.withdraw()),
    );
    if drained.is_err() {
        tracing::warn!("calls were still in progress at the shutdown timeout");
        // Stopping the committers answers the writes that wait for them.
        background.abort_all();
        let _ = timeout(LINGER, listener.open.wait()).await;
    }
    background.shutdown().await;
    telemetry.flush(FLUSH_TIMEOUT).await;
    tracing::info!("stopped");
    Ok(())
}

/// A shell's usual limit is 1024, and callers could then take the descriptors that the database needs.
fn allow_files(connections: usize) -> anyhow::Result<()> {
    let (wanted, (soft, hard)) =
        ((connections as u64).saturating_add(512), getrlimit(Resource::RLIMIT_NOFILE)?);
    if soft < wanted
        && (setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard).is_err() || hard < wanted)
    {
        tracing::warn!(
            wanted,
            "too few open files are allowed: raise `ulimit -Hn`, or lower --max-connections"
        );
    }
    Ok(())
}

/// When a replica is lost, all of its clients come to the others at once. The usual backlog of 128
/// would have some of them reset.
fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    const BACKLOG: u32 = 4096;
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Completes when every connection has closed, or when those that are left have had their answers.
async fn drained(listener: &Listener) {
    loop {
        let was_idle = listener.stack.is_idle();
        let is_closed = timeout(LINGER, listener.open.wait()).await.is_ok();
        if is_closed || was_idle && listener.stack.is_idle() {
            return;
        }
    }
}

/// Completes on SIGTERM or SIGINT.
pub fn signalled() -> anyhow::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
