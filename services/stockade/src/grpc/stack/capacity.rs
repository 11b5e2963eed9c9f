//! Bounds the calls in progress and the bytes that they hold, for each class apart, and sheds the rest.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::{FutureExt, TryFutureExt, future};
use http_body_util::BodyExt;
use stockade_api::v1::ErrorReason;
use tonic::{Status, body::Body};
use tower::service_fn;

use super::{Exchange, Next, Response, stream};
use crate::wire::Failure;

/// A message up to this size is bounded by the number of calls alone. So ordinary calls pass
/// whatever the large ones are holding, and touch one counter less.
const SMALL_BYTES: usize = 4 << 10;

/// The capacity of one class.
#[derive(Clone)]
pub struct Capacity {
    pub calls: Arc<Budget>,
    bytes: Arc<Budget>,
}

impl Capacity {
    pub fn new(what: &str, calls: usize, bytes: usize) -> Self {
        let budget = |limit, problem: String| {
            let message = format!("{problem}: try again shortly");
            let refusal = Failure::new(ErrorReason::Overloaded, message).into();
            Arc::new(Budget { used: AtomicUsize::new(0), limit, refusal })
        };
        Self {
            calls: budget(calls, format!("this replica has its limit of {calls} {what}")),
            bytes: budget(bytes, format!("large {what} fill their {} MiB", bytes >> 20)),
        }
    }

    /// Raises `held` to cover a message that has grown to `size`.
    pub fn cover(&self, held: &mut Option<Share>, size: usize) -> Result<(), Status> {
        match held {
            _ if size <= SMALL_BYTES => {}
            Some(share) => {
                self.bytes.spend(size - share.amount)?;
                share.amount = size;
            }
            None => *held = Some(self.bytes.take(size)?),
        }
        Ok(())
    }

    /// Counts a reply of `size` bytes until the connection has sent it, which a slow reader delays.
    pub fn cover_reply(&self, response: Response, size: usize) -> Result<Response, Status> {
        let mut share = None;
        self.cover(&mut share, size)?;
        if share.is_none() {
            return Ok(response);
        }
        let mut attach = move |bytes| Bytes::from_owner(Unsent { bytes, _share: share.take() });
        Ok(response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&mut attach)))))
    }
}

/// Unlike a semaphore, it has no waiters, so it needs no lock.
pub struct Budget {
    used: AtomicUsize,
    limit: usize,
    refusal: Status,
}

impl Budget {
    fn spend(&self, amount: usize) -> Result<(), Status> {
        let within = |used: usize| Some(used + amount).filter(|total| *total <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, within).map(drop).map_err(|_| self.refusal.clone())
    }

    fn take(self: &Arc<Self>, amount: usize) -> Result<Share, Status> {
        self.spend(amount).map(|()| Share { budget: self.clone(), amount })
    }

    pub fn is_unused(&self) -> bool {
        self.used.load(Relaxed) == 0
    }
}

/// Part of a budget, which is given back when this is dropped.
pub struct Share {
    budget: Arc<Budget>,
    amount: usize,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.amount, Relaxed);
    }
}

struct Unsent {
    bytes: Bytes,
    _share: Option<Share>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub fn admit(mut next: impl Next) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let place = match exchange.method.capacity.calls.take(1) {
            Ok(place) => place,
            Err(refusal) => return future::err(refusal).left_future(),
        };
        let is_stream = exchange.method.is_stream;
        let answer = next.call(exchange).map_ok(move |response| {
            if is_stream { stream::holding(response, place) } else { response }
        });
        answer.right_future()
    })
}
