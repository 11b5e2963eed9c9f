//! Knows whether the replica is ready, and says so through `grpc.health.v1`.
//!
//! It is ready while its follower reaches the primary and it is not shutting down. Redis has no say.

use std::collections::BTreeSet;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{feed::Progress, grpc::ROUTES};

#[derive(Clone)]
pub struct Readiness {
    pub progress: watch::Receiver<Progress>,
    pub draining: CancellationToken,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.progress.borrow().is_connected && !self.draining.is_cancelled()
    }

    /// Completes when readiness is `wanted`.
    pub async fn becomes(&mut self, wanted: bool) {
        while self.is_ready() != wanted {
            tokio::select! {
                Ok(()) = self.progress.changed() => {}
                () = self.draining.cancelled(), if !wanted => {}
                else => std::future::pending().await,
            }
        }
    }

    /// Marks every service as not serving, and returns the work that keeps `health` true from then on.
    pub async fn report_to(mut self, health: HealthReporter) -> impl Future<Output = ()> {
        report(&health, ServingStatus::NotServing).await;
        async move {
            loop {
                self.becomes(true).await;
                report(&health, ServingStatus::Serving).await;
                self.becomes(false).await;
                report(&health, ServingStatus::NotServing).await;
            }
        }
    }
}

async fn report(health: &HealthReporter, status: ServingStatus) {
    let services = ROUTES.iter().filter_map(|route| route.path.split('/').nth(1));
    for service in services.chain([""]).collect::<BTreeSet<_>>() {
        health.set_service_status(service, status).await;
    }
}
