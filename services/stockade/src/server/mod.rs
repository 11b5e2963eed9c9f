//! Serves a replica over gRPC and HTTP, until it is told to stop.

use std::{collections::HashMap, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{http::StatusCode, routing::get};
use clap::Args;
use tokio::net::TcpListener;
use tonic::{body::Body, service::Routes, transport::server::TcpIncoming};
use tower::ServiceExt;

use crate::{
    access::Caller,
    app::App,
    grpc::{ROUTES, Router},
    settings::{Storage, Tuning},
    telemetry::Telemetry,
};

/// Everything about a replica but where its data is.
#[derive(Args, Clone)]
pub struct Settings {
    /// The address of the gRPC service
    #[arg(long, env = "STOCKADE_LISTEN", default_value = "127.0.0.1:50051")]
    pub listen: SocketAddr,

    /// The address of /metrics, /livez and /readyz
    #[arg(long, env = "STOCKADE_HTTP_LISTEN", default_value = "127.0.0.1:9464")]
    pub http_listen: SocketAddr,

    /// What to log: a level, or a filter such as info,stockade=debug
    #[arg(long, env = "STOCKADE_LOG", default_value = "info")]
    pub log: String,

    #[command(flatten)]
    pub tuning: Tuning,
}

/// Runs a replica until `stop` completes. `on_ready` is given its gRPC address when it first is ready.
pub async fn run(
    storage: &Storage,
    settings: &Settings,
    on_ready: impl FnOnce(SocketAddr) + Send + 'static,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    anyhow::ensure!(
        settings.listen.ip().is_loopback(),
        "beyond loopback, the service needs authentication"
    );
    let telemetry = Telemetry::install(&settings.log)?;
    let bind = |address| async move {
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
    };
    let (grpc, http) = (bind(settings.listen).await?, bind(settings.http_listen).await?);
    let address = grpc.local_addr()?;
    tracing::info!(grpc = %address, http = %http.local_addr()?, "listening");
    let (app, mut tasks) = App::start(storage, &settings.tuning, telemetry.sampling())?;

    let mut progress = app.progress.clone();
    tasks.spawn(async move {
        if progress.wait_for(|progress| progress.is_connected).await.is_ok() {
            on_ready(address);
        }
    });
    let (metrics, progress) = (app.tiers.metrics.clone(), app.progress.clone());
    let ready = move || {
        if progress.borrow().is_connected {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        }
    };
    let probes = axum::Router::new()
        .route("/metrics", get(async move || metrics.render()))
        .route("/livez", get(async || StatusCode::OK))
        .route("/readyz", get(async move || ready()));
    tasks.spawn(async { drop(axum::serve(http, probes).await) });

    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(stockade_api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let (_, health) = tonic_health::server::health_reporter();
    let standard = Routes::new(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .prepare();
    let by_path: Arc<HashMap<_, _>> =
        Arc::new(ROUTES.iter().map(|route| (route.path, route)).collect());
    let (router, caller) = (Router { app: app.clone() }, Arc::new(Caller::default()));
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let found = by_path.get(request.uri().path()).copied();
        let (router, caller, standard) = (router.clone(), caller.clone(), standard.clone());
        async move {
            match found {
                Some(found) => Ok::<_, Infallible>(router.serve(found, caller, request).await),
                None => standard.oneshot(request).await,
            }
        }
    });
    let stop = async {
        stop.await;
        app.stopping.cancel();
    };
    let incoming = TcpIncoming::from(grpc).with_nodelay(Some(true));
    tonic::transport::Server::builder()
        .serve_with_incoming_shutdown(service, incoming, stop)
        .await?;
    tasks.shutdown().await;
    app.withdraw().await;
    telemetry.flush(Duration::from_secs(2)).await;
    Ok(())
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
