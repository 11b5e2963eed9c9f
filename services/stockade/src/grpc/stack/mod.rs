//! The tower stack that every call goes through, one stage a file.
//!
//! A stage decides as it is called, which is in the connection's task, and wraps only the future. So
//! a refused call does no further work, and a call counts against capacity while it waits for a thread.

mod authorize;
mod budget;
mod capacity;
mod deadline;
mod dispatch;
mod exchange;
mod health;
mod meter;
mod method;
mod observe;
mod receive;
mod settings;
mod stream;
mod trace;

use std::{cell::RefCell, convert::Infallible, net::SocketAddr, sync::Arc};

use futures_util::FutureExt;
use hyper::body::Incoming;
use stockade_core::Label;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic_health::server::HealthReporter;
use tower::{Service, ServiceBuilder};
use tracing::Span;

use self::{
    dispatch::Services,
    exchange::{Exchange, Response},
    method::Methods,
    trace::Tracer,
};
pub use self::{method::LONGEST_CALL, settings::Limits};
use crate::{access::Access, app::App, telemetry::Sampling};

/// What the stacks of a replica's connections share.
pub struct Stack {
    methods: Arc<Methods>,
    access: Arc<Access>,
    sampling: Sampling,
    services: Services,
}

impl Stack {
    pub fn new(
        app: &Arc<App>,
        access: Access,
        health: HealthReporter,
        limits: &Limits,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            methods: Arc::new(Methods::new(limits, &app.context.metrics)),
            access: Arc::new(access),
            sampling: app.sampling.clone(),
            services: Services::new(app.clone(), health, limits.receive_timeout)?,
        })
    }

    /// The service of one connection. Its streams end when `closing` is cancelled.
    pub fn service(
        &self,
        peer: SocketAddr,
        closing: &CancellationToken,
    ) -> impl hyper::service::Service<
        http::Request<Incoming>,
        Response = Response,
        Error = Infallible,
        Future: Send + 'static,
    > + Send
    + use<> {
        let stack = ServiceBuilder::new()
            // Outermost, so that it counts the refusals of every other stage.
            .layer_fn(|next| observe::count(Tracer { sampling: self.sampling.clone(), peer }, next))
            // Before capacity, which callers without the right or over their rate must not use up.
            .layer_fn(|next| authorize::check(self.access.clone(), next))
            .layer_fn(capacity::admit)
            .layer_fn(deadline::enforce)
            .layer_fn(|next| stream::end_on_closing(closing.clone(), next))
            .service(dispatch::to(self.services.clone()));

        // hyper-util's adapter would clone the whole stack for every call.
        let (stack, methods) = (RefCell::new(stack), self.methods.clone());
        hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let method = methods.find(request.uri().path());
            let exchange = Exchange {
                method,
                request,
                start: Instant::now(),
                caller: None,
                span: Span::none(),
                remote: Label::default(),
            };
            stack
                .borrow_mut()
                .call(exchange)
                .map(|answer| Ok(answer.unwrap_or_else(Status::into_http)))
        })
    }

    /// Whether no call awaits its answer. Open streams do not count.
    pub fn is_idle(&self) -> bool {
        self.methods.all().all(|method| method.is_stream || method.capacity.calls.is_unused())
    }
}
