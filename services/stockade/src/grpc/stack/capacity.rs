//! Bounds the calls in progress and the bytes that they hold, for each class apart, and sheds the rest.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::{FutureExt, TryFutureExt, future, stream};
use http_body_util::{BodyExt, StreamBody};
use stockade_api::v1::ErrorReason;
use tokio::sync::Mutex;
use tonic::{Status, body::Body};
use tower::service_fn;

use super::{Exchange, Next, Response};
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
            Some(share) if size <= share.amount => {}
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
        let mut attach = move |bytes| Bytes::from_owner(Unsent { bytes, _guard: share.take() });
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
        self.used.try_update(Relaxed, Relaxed, within).map(drop).map_err(|_| self.refusal.clone())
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

/// A frame, and what it holds until the connection has sent it.
struct Unsent<G> {
    bytes: Bytes,
    _guard: G,
}

impl<G> AsRef<[u8]> for Unsent<G> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Makes a stream's next frame only when the connection has sent the last. Left to itself, the
/// connection would queue 400 KiB and two more frames for each stream whose client is not reading.
///
/// An unsent frame keeps the stream's `place` even after the stream has ended, so the limit on streams
/// is also one on their frames.
fn paced(response: Response, place: Share) -> Response {
    response.map(|body| {
        let frames =
            stream::unfold((body, Arc::new(Mutex::new(place))), |(mut body, place)| async {
                let guard = place.clone().lock_owned().await;
                let attach = |bytes| Bytes::from_owner(Unsent { bytes, _guard: guard });
                let frame = body.frame().await?.map(|frame| frame.map_data(attach));
                Some((frame, (body, place)))
            });
        Body::new(StreamBody::new(frames))
    })
}

pub fn admit(mut next: impl Next) -> impl Next {
    service_fn(move |exchange: Exchange| {
        let place = match exchange.method.capacity.calls.take(1) {
            Ok(place) => place,
            Err(refusal) => return future::err(refusal).left_future(),
        };
        let is_stream = exchange.method.is_stream;
        let answer = next
            .call(exchange)
            .map_ok(move |response| if is_stream { paced(response, place) } else { response });
        answer.right_future()
    })
}
