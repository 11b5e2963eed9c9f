//! Clients that order and look at stock through every replica, old and new, and note what they are told.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use stockade_api::v1::{self, ChangeRef, DisplayStockResponse};
use stockade_tests::harness::{PATIENCE, Replica, Stack, commit, display, request_id, reserve};
use tokio::time::{sleep, timeout};
use tonic::Code;

pub const SKUS: [&str; 4] = ["A", "B", "C", "D"];
/// The replicas of the release are the first this many.
pub const OLD_REPLICAS: usize = 2;

#[derive(Clone)]
pub enum Request {
    Reserve(v1::AuthorizeReservationRequest),
    Commit(v1::CommitReservationRequest),
}

impl Request {
    pub async fn send(self, replica: &Replica) -> Result<v1::Outcome, tonic::Status> {
        let outcome = match self {
            Self::Reserve(request) => replica.send(request).await?.outcome,
            Self::Commit(request) => replica.send(request).await?.outcome,
        };
        Ok(outcome.unwrap_or_default())
    }
}

/// The attempt at a write that got its answer.
pub struct Write {
    pub request: Request,
    pub change: ChangeRef,
    pub is_replay: bool,
    pub is_by_release: bool,
    pub sent: SystemTime,
    pub answered: SystemTime,
}

pub struct Read {
    pub reply: DisplayStockResponse,
    pub is_by_release: bool,
    pub sent: SystemTime,
}

#[derive(Default)]
pub struct Load {
    pub writes: RefCell<Vec<Write>>,
    pub reads: RefCell<Vec<Read>>,
    pub is_stopped: Cell<bool>,
}

/// A replica, and whether it runs the release.
fn any_replica(stack: &Stack) -> (Replica, bool) {
    let index = fastrand::usize(..stack.replicas().len());
    (stack.replica(index), index < OLD_REPLICAS)
}

fn any_sku() -> &'static str {
    SKUS[fastrand::usize(..SKUS.len())]
}

impl Load {
    pub async fn order(&self, stack: &Stack) -> Result<()> {
        while !self.is_stopped.get() {
            let id = request_id();
            let steps =
                [Request::Reserve(reserve(&id, &[(any_sku(), 1)])), Request::Commit(commit(&id))];
            for request in steps {
                let write = timeout(PATIENCE, write(stack, request)).await;
                self.writes.borrow_mut().push(write.context("a write got no answer")??);
            }
        }
        Ok(())
    }

    pub async fn look(&self, stack: &Stack) {
        while !self.is_stopped.get() {
            let ((replica, is_by_release), sent) = (any_replica(stack), SystemTime::now());
            if let Ok(reply) = replica.send(display(any_sku())).await {
                self.reads.borrow_mut().push(Read { reply, is_by_release, sent });
            }
            sleep(Duration::from_millis(2)).await;
        }
    }
}

/// Retries on any replica, as the manual says to.
async fn write(stack: &Stack, request: Request) -> Result<Write> {
    loop {
        let ((replica, is_by_release), sent) = (any_replica(stack), SystemTime::now());
        match request.clone().send(&replica).await {
            Ok(v1::Outcome { mut changes, replayed: is_replay, .. }) => {
                let (change, answered) = (changes.pop().context("no change")?, SystemTime::now());
                return Ok(Write { request, change, is_replay, is_by_release, sent, answered });
            }
            Err(status) => ensure!(status.code() == Code::Unavailable, "a write failed: {status}"),
        }
        sleep(Duration::from_millis(20)).await;
    }
}
