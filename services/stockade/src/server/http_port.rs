//! Serves `/metrics`, `/livez` and `/readyz`, one request a connection.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use axum::{Router, http::StatusCode, routing::get};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::probes::Readiness;
use crate::metrics::Metrics;

/// Far more than probes and scrapers open at once.
const CONNECTIONS: usize = 64;

pub fn routes(readiness: Readiness, metrics: Arc<Metrics>) -> Router {
    let ready = async move || {
        if readiness.is_ready() {
            (StatusCode::OK, "ready\n")
        } else if readiness.draining.is_cancelled() {
            (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the primary is out of reach, or not migrated\n")
        }
    };
    let text_format = [(http::header::CONTENT_TYPE, prometheus::TEXT_FORMAT)];
    Router::new()
        .route("/metrics", get(async move || (text_format, metrics.render())))
        .route("/livez", get(async || "alive\n"))
        .route("/readyz", get(ready))
}

/// A connection has `patience` to send its request and take the reply. `axum::serve` limits neither
/// that time nor the number of connections.
pub async fn serve(mut socket: TcpListener, routes: Router, patience: Duration) {
    let mut open = VecDeque::<AbortOnDropHandle<_>>::new();
    loop {
        // axum's `accept` logs and waits out errors, such as running out of file descriptors.
        let (stream, _) = axum::serve::Listener::accept(&mut socket).await;
        open.retain(|connection| !connection.is_finished());
        // Were the newest refused, silent clients could fail the probes and have the replica killed.
        if open.len() == CONNECTIONS {
            open.pop_front();
        }
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        open.push_back(AbortOnDropHandle::new(tokio::spawn(timeout(patience, connection))));
    }
}
