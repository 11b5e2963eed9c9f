//! A write of any kind, ready to be sent any number of times, and what its replies come down to.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use futures_util::future::LocalBoxFuture;
use prost::Message;
use stockade_api::v1::{self, ChangeKind, ErrorReason, ReservationState};
use stockade_tests::harness::{Call, Client};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::attempt;
use crate::{
    history::{
        Answer, ChangeRef, Deadline, Document, DocumentLine, Term, digest, time_of, write_id,
    },
    items::{ITEMS, Item, Quantity, SHELVES, parse},
};

/// What the writers know and may act on. It is often out of date, as a real client's knowledge is.
pub struct Desk {
    pub reservations: Vec<v1::Reservation>,
    pub transfers: Vec<v1::Transfer>,
    pub locks: Vec<(Item, String)>,
    pub recalls: Vec<String>,
    /// Each item's version and its shelves' `on_hand`, as a reader last saw them.
    pub shown: [(u64, [Quantity; SHELVES]); ITEMS],
}

impl Default for Desk {
    fn default() -> Self {
        let shown = [Default::default(); ITEMS];
        let (reservations, transfers, locks, recalls) = Default::default();
        Self { reservations, transfers, locks, recalls, shown }
    }
}

impl Desk {
    pub fn file(&mut self, paper: Paper) {
        match paper {
            Paper::Reservation(open) if open.state() == ReservationState::Active => {
                self.reservations.push(open);
            }
            Paper::Transfer(open) if !open.closed => self.transfers.push(open),
            _ => {}
        }
    }
}

pub fn take_any<T>(rng: &mut Rng, pile: &mut Vec<T>) -> Option<T> {
    (!pile.is_empty()).then(|| pile.swap_remove(rng.usize(..pile.len())))
}

/// A document that further writes can act on.
#[derive(Clone)]
pub enum Paper {
    Reservation(v1::Reservation),
    Transfer(v1::Transfer),
}

type Send = dyn Fn(Client, Duration) -> LocalBoxFuture<'static, Result<Reply, Status>>;

pub struct Draft {
    pub kind: ChangeKind,
    pub terms: Vec<(Item, Term)>,
    /// What it took from the desk, to go back if it is refused.
    pub borrowed: Option<Paper>,
    /// Its paper stays on the desk, so that other writers act on it at the same time.
    pub races: bool,
    /// Gives a reply, or the status that left the outcome unknown.
    pub send: Box<Send>,
}

impl Draft {
    pub fn new<C: Call<Response: Granted> + Clone>(
        kind: ChangeKind,
        terms: Vec<(Item, Term)>,
        request: C,
    ) -> Self {
        let warehouse = terms.first().map(|(item, _)| item.warehouse());
        let send: Box<Send> = Box::new(move |client, limit| {
            let answer = attempt(client, request.clone(), limit);
            Box::pin(async move {
                answer.await.map(Reply::granted).or_else(|status| Reply::refused(status, warehouse))
            })
        });
        Self { kind, terms, borrowed: None, races: false, send }
    }
}

/// `request!(id, Type { field: value })` is a write of the run's owner.
macro_rules! request {
    ($id:expr, $type:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        stockade_api::v1::$type {
            request_id: $crate::history::request_id($id),
            owner_id: stockade_tests::harness::OWNER.into(),
            $($field $(: $value)?,)*
            ..Default::default()
        }
    };
}
pub(super) use request;

/// A definite answer.
pub struct Reply {
    pub answer: Answer,
    /// Of everything but `replayed`.
    pub digest: u64,
    /// A refusal does not say.
    pub replayed: Option<bool>,
    pub paper: Option<Paper>,
}

impl Reply {
    fn granted(mut response: impl Granted) -> Self {
        let outcome = response.outcome().get_or_insert_default();
        let replayed = Some(std::mem::take(&mut outcome.replayed));
        let changes = outcome.changes.iter().map(|change| ChangeRef {
            item: Item::named(&change.warehouse_id, &change.sku_id),
            version: change.version,
            event: digest(&change.event_id),
        });
        let (changes, digest) = (changes.collect(), digest(response.encode_to_vec()));
        let paper = response.paper();
        let document = paper.as_ref().and_then(Paper::document);
        Self { answer: Answer::Granted { changes, document }, digest, replayed, paper }
    }

    fn refused(status: Status, warehouse: Option<&str>) -> Result<Self, Status> {
        use Code::{Aborted, AlreadyExists, FailedPrecondition, InvalidArgument, NotFound};
        let code = status.code();
        let definite = [FailedPrecondition, Aborted, AlreadyExists, NotFound, InvalidArgument];
        let Some(info) = status.get_details_error_info().filter(|_| definite.contains(&code))
        else {
            return Err(status);
        };
        let reason = ErrorReason::from_str_name(&format!("ERROR_REASON_{}", info.reason));
        let reason = reason.unwrap_or_default();
        let metadata: BTreeMap<_, _> = info.metadata.into_iter().collect();
        let short = warehouse.filter(|_| reason == ErrorReason::InsufficientStock).and_then(|at| {
            Some((Item::named(at, metadata.get("sku_id")?), metadata.get("version")?.parse().ok()?))
        });
        let digest = digest((code, reason, status.message(), metadata));
        Ok(Self { answer: Answer::Refused { reason, short }, digest, replayed: None, paper: None })
    }
}

impl Paper {
    fn document(&self) -> Option<Document> {
        let (id, lines, deadline) = match self {
            Self::Reservation(reservation) => {
                let lines = reservation.lines.iter().map(|line| DocumentLine {
                    item: Item::named(&reservation.warehouse_id, &line.sku_id),
                    reserved: parse(&line.reserved),
                    settled: parse(&line.committed),
                });
                let deadline = Deadline {
                    version: reservation.version,
                    time: reservation.expire_time.map(|time| time_of(Some(time))),
                };
                let is_open = reservation.state() == ReservationState::Active;
                (&reservation.reservation_id, lines.collect(), is_open.then_some(deadline))
            }
            Self::Transfer(transfer) => {
                let lines = transfer.lines.iter().map(|line| DocumentLine {
                    item: Item::named(&transfer.to_warehouse_id, &line.sku_id),
                    reserved: 0,
                    settled: parse(&line.received) + parse(&line.written_off),
                });
                (&transfer.transfer_id, lines.collect(), None)
            }
        };
        Some(Document { id: write_id(id)?, lines, deadline })
    }
}

/// The reply to a write.
pub trait Granted: Message + 'static {
    fn outcome(&mut self) -> &mut Option<v1::Outcome>;
    fn paper(self) -> Option<Paper>;
}

macro_rules! granted {
    ($paper:expr => $($response:ident),*) => {$(
        impl Granted for v1::$response {
            fn outcome(&mut self) -> &mut Option<v1::Outcome> {
                &mut self.outcome
            }

            fn paper(self) -> Option<Paper> {
                let paper: fn(Self) -> Option<Paper> = $paper;
                paper(self)
            }
        }
    )*};
}

granted!(|reply| reply.reservation.map(Paper::Reservation) =>
    AuthorizeReservationResponse, CommitReservationResponse, ReleaseReservationResponse,
    ConfirmReservationResponse, ExtendReservationResponse, AmendReservationResponse,
    ReportShortPickResponse);
granted!(|reply| reply.transfer.map(Paper::Transfer) =>
    DispatchTransferResponse, ReceiveTransferResponse, CancelTransferResponse);
granted!(|_| None =>
    ReceiveStockResponse, AdjustStockResponse, CountStockResponse, MoveStockResponse,
    LockStockResponse, UnlockStockResponse, SetSafetyStockResponse, PutProductResponse,
    DeleteProductResponse, RecallBatchResponse, LiftRecallResponse);
