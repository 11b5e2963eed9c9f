//! The `grpc.health.v1` service. tonic's fails a watch of an unknown service, where the protocol has
//! it report `SERVICE_UNKNOWN` and stay open.

use futures_util::{
    StreamExt, future,
    stream::{self, BoxStream},
};
use tonic::{Code, Request, Response, Status};
use tonic_health::{
    pb::{
        HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus,
        health_server,
    },
    server::{HealthReporter, HealthService},
};

pub struct Health(HealthService);

impl Health {
    pub fn new(reporter: HealthReporter) -> Self {
        Self(HealthService::from_health_reporter(reporter))
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        self.0.check(request).await
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        match self.0.watch(request).await {
            // Every service is registered before the first call, so an unknown one stays unknown.
            Err(status) if status.code() == Code::NotFound => {
                let unknown = HealthCheckResponse { status: ServingStatus::ServiceUnknown.into() };
                let statuses = stream::once(future::ok(unknown)).chain(stream::pending());
                Ok(Response::new(statuses.boxed()))
            }
            watched => Ok(watched?.map(StreamExt::boxed)),
        }
    }
}
