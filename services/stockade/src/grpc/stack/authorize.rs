//! Finds the caller, and checks its role and its rate.

use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt, future};
use http::header::AUTHORIZATION;
use stockade_api::v1::ErrorReason;
use tower::service_fn;

use super::{
    exchange::{Exchange, Next},
    method::Target,
    stream,
};
use crate::{
    access::{Access, Caller},
    wire::{Failure, Result},
};

pub fn check(access: Arc<Access>, mut next: impl Next) -> impl Next {
    service_fn(move |mut exchange: Exchange| {
        exchange.caller = match caller(&access, &exchange) {
            Ok(caller) => caller,
            Err(refusal) => return future::err(refusal.into()).left_future(),
        };
        if let Some(caller) = &exchange.caller {
            exchange.span.record("caller", caller.name.as_str());
        }
        let streamer = exchange.caller.as_ref().filter(|_| exchange.method.is_stream).cloned();
        let answer = next.call(exchange).map_ok(|response| match streamer {
            Some(caller) => stream::until(response, revoked(caller)),
            None => response,
        });
        answer.right_future()
    })
}

fn caller(access: &Access, exchange: &Exchange) -> Result<Option<Arc<Caller>>> {
    let route = match exchange.method.target {
        // Probes and load balancers have no token.
        Target::Health | Target::Unknown => return Ok(None),
        Target::Reflection | Target::ReflectionAlpha => None,
        Target::Api(route) => Some(route),
    };
    let caller = access.authenticate(exchange.request.headers().get(AUTHORIZATION))?;
    if let Some(route) = route {
        caller.check_role(route.method, route.roles)?;
        caller.check_rate()?;
    }
    Ok(Some(caller))
}

async fn revoked(caller: Arc<Caller>) -> Failure {
    caller.revoked.cancelled().await;
    let message = format!("token {} has been revoked, or its grants have changed", caller.name);
    Failure::new(ErrorReason::Unauthenticated, message)
}
