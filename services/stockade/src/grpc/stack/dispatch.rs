//! The bottom of the stack: hands a call to its handler, or to the health or reflection service.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{FutureExt, future};
use http_body_util::Full;
use hyper::body::Incoming;
use stockade_api::v1::ErrorReason;
use tonic::Status;
use tonic_health::{
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};
use tower::{Service, service_fn, util::BoxCloneSyncService};

use super::{Exchange, Next, Response, method::Target, receive};
use crate::{
    app::App,
    grpc::{Route, router},
    wire::Failure,
};

/// A request to the health or reflection service holds one name.
const NAME_BYTES: usize = 4 << 10;

type Reflection = BoxCloneSyncService<http::Request<Incoming>, Response, Infallible>;

#[derive(Clone)]
pub struct Services {
    app: Arc<App>,
    receive_timeout: Duration,
    health: HealthServer<HealthService>,
    reflection: Reflection,
    reflection_alpha: Reflection,
}

impl Services {
    pub fn new(
        app: Arc<App>,
        health: HealthReporter,
        receive_timeout: Duration,
    ) -> anyhow::Result<Self> {
        let described = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(stockade_api::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let health = HealthServer::new(HealthService::from_health_reporter(health));
        let (v1, alpha) = (described().build_v1()?, described().build_v1alpha()?);
        Ok(Self {
            app,
            receive_timeout,
            health: health.max_decoding_message_size(NAME_BYTES),
            reflection: Reflection::new(v1.max_decoding_message_size(NAME_BYTES)),
            reflection_alpha: Reflection::new(alpha.max_decoding_message_size(NAME_BYTES)),
        })
    }
}

pub fn to(mut services: Services) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let answer = match exchange.method.target {
            Target::Api(route) => {
                let app = services.app.clone();
                // Each stage and the runtime would otherwise copy this large future as they wrap it.
                return Box::pin(handle(app, route, exchange, services.receive_timeout))
                    .left_future();
            }
            Target::Health => services.health.call(exchange.request),
            Target::Reflection => services.reflection.call(exchange.request),
            Target::ReflectionAlpha => services.reflection_alpha.call(exchange.request),
            Target::Unknown => {
                let message = "there is no such method: reflection lists those that there are";
                let status = Status::from(Failure::new(ErrorReason::Unsupported, message));
                future::ok(status.into_http()).boxed()
            }
        };
        answer.map(|Ok(response)| or_status(response)).right_future()
    })
}

async fn handle(
    app: Arc<App>,
    route: &'static Route,
    Exchange { method, request, caller, .. }: Exchange,
    receive_timeout: Duration,
) -> Result<Response, Status> {
    let caller = caller.ok_or_else(|| Failure::internal(&"a call has no caller"))?;
    let (head, body) = request.into_parts();
    let (message, share) = receive::whole(body, &method.capacity, receive_timeout).await?;
    let request = http::Request::from_parts(head, Full::new(message));
    let (response, size) = router::serve(app, route, caller, request).await;
    drop(share);
    method.capacity.cover_reply(or_status(response)?, size)
}

/// tonic answers an error with a response, and the stages want to tell the two apart.
fn or_status(mut response: Response) -> Result<Response, Status> {
    response.extensions_mut().remove().map_or(Ok(response), Err)
}
