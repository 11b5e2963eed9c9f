//! The bottom of the stack: hands a call to its handler, or to the health or reflection service.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{FutureExt, future};
use hyper::body::Incoming;
use stockade_api::{BACKGROUND_PRIORITY, v1::ErrorReason};
use tonic::{Status, codec::CompressionEncoding::Gzip};
use tonic_health::{pb::health_server::HealthServer, server::HealthReporter};
use tower::{Service, service_fn, util::BoxCloneSyncService};

use super::{
    exchange::{Exchange, Next, Response},
    health::Health,
    method::Target,
    receive, stream,
};
use crate::{
    app::App,
    grpc::{Route, call::Call, router},
    wire::Failure,
};

/// A request to the health or reflection service holds one name.
const NAME_BYTES: usize = 4 << 10;

type Reflection = BoxCloneSyncService<http::Request<Incoming>, Response, Infallible>;

#[derive(Clone)]
pub struct Services {
    app: Arc<App>,
    receive_timeout: Duration,
    health: HealthServer<Health>,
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
        let health = HealthServer::new(Health::new(health)).accept_compressed(Gzip);
        let (v1, alpha) = (described().build_v1()?, described().build_v1alpha()?);
        let (v1, alpha) = (v1.accept_compressed(Gzip), alpha.accept_compressed(Gzip));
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
    Exchange { method, request, caller, span, remote, .. }: Exchange,
    receive_timeout: Duration,
) -> Result<Response, Status> {
    let caller = caller.ok_or_else(|| Failure::internal(&"a call has no caller"))?;
    let (header, background) = BACKGROUND_PRIORITY;
    let is_background = request.headers().get(header).is_some_and(|value| value == background);
    let (message, share) = receive::message(request, &method.capacity, receive_timeout).await?;
    let call = Call { app, caller, span, remote, size: message.len(), is_background };
    let (response, size) = router::serve(route, &call, message).await?;
    if method.is_stream {
        // A stream keeps its request's filter, which may name a thousand SKUs.
        return Ok(stream::holding(response, share));
    }
    drop(share);
    method.capacity.cover_reply(response, size)
}

/// tonic answers an error with a response, and the stages want to tell the two apart.
fn or_status(mut response: Response) -> Result<Response, Status> {
    response.extensions_mut().remove().map_or(Ok(response), Err)
}
