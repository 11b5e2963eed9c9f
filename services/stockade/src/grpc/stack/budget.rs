//! Counts the calls in progress and the bytes that they hold, for each class apart.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;
use stockade_api::v1::ErrorReason;
use tonic::{Status, body::Body};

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
    pub fn cover_reply(
        &self,
        response: Response<Body>,
        size: usize,
    ) -> Result<Response<Body>, Status> {
        let mut share = None;
        self.cover(&mut share, size)?;
        if share.is_none() {
            return Ok(response);
        }
        let mut attach = move |bytes| until_sent(bytes, share.take());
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

    pub fn take(self: &Arc<Self>, amount: usize) -> Result<Share, Status> {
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

/// A frame that holds `guard` until the connection has sent it.
pub fn until_sent(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    Bytes::from_owner(Unsent { bytes, _guard: guard })
}

struct Unsent<G> {
    bytes: Bytes,
    _guard: G,
}

impl<G> AsRef<[u8]> for Unsent<G> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
