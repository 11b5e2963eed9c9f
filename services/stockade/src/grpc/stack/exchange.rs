//! What the stages of the stack hand to each other.

use std::sync::Arc;

use hyper::body::Incoming;
use stockade_core::Label;
use tokio::time::Instant;
use tonic::{Status, body::Body};
use tower::Service;
use tracing::Span;

use super::method::Method;
use crate::access::Caller;

pub type Response = http::Response<Body>;

/// A call on its way down the stack.
pub struct Exchange {
    pub method: Arc<Method>,
    pub request: http::Request<Incoming>,
    pub start: Instant,
    /// Known from `authorize` on, for a method that needs a token.
    pub caller: Option<Arc<Caller>>,
    /// Set by `observe` if the call is traced.
    pub span: Span,
    /// The caller's trace context, which `observe` reads whether or not the call is traced.
    pub remote: Label,
}

/// The rest of the stack, as a stage sees it. It is always ready: a call is refused, never queued.
pub trait Next:
    Service<Exchange, Response = Response, Error = Status, Future: Send + 'static> + Send + 'static
{
}

impl<S> Next for S where
    S: Service<Exchange, Response = Response, Error = Status, Future: Send + 'static>
        + Send
        + 'static
{
}
