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
        Answer, ChangeRef, Deadline, Document, DocumentLine, Standing, Term, digest, time_of,
        write_id,
    },
    items::{ITEMS, Item, Quantity, SHELVES, parse},
};

/// How many shipped reservations are kept for returns.
const SHIPPED: usize = 64;

/// What the writers know and may act on. It is often out of date, as a real client's knowledge is.
pub struct Desk {
    pub reservations: Vec<v1::Reservation>,
    pub shipped: Vec<v1::Reservation>,
    pub transfers: Vec<v1::Transfer>,
    pub inbounds: Vec<v1::Inbound>,
    pub locks: Vec<(Item, String)>,
    pub recalls: Vec<String>,
    /// Each item's version and its shelves' `on_hand`, as a reader last saw them.
    pub shown: [(u64, [Quantity; SHELVES]); ITEMS],
}

impl Default for Desk {
    fn default() -> Self {
        let shown = [Default::default(); ITEMS];
        let (reservations, shipped, transfers, inbounds, locks, recalls) = Default::default();
        Self { reservations, shipped, transfers, inbounds, locks, recalls, shown }
    }
}

impl Desk {
    pub fn file(&mut self, paper: Paper) {
        match paper {
            Paper::Reservation(open) if open.state() == ReservationState::Active => {
                self.reservations.push(open);
            }
            Paper::Reservation(shipped)
                if shipped.state() == ReservationState::Committed
                    && self.shipped.len() < SHIPPED =>
            {
                self.shipped.push(shipped);
            }
            Paper::Inbound(open) if !open.closed => self.inbounds.push(open),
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
    Inbound(v1::Inbound),
}

type Send = dyn Fn(Client, Duration) -> LocalBoxFuture<'static, Result<Reply, Status>>;

pub struct Draft {
    pub kind: ChangeKind,
    pub terms: Vec<(Item, Term)>,
    /// What it took from the desk, to go back if it is refused.
    pub borrowed: Option<Paper>,
    /// Its paper stays on the desk, so that other writers act on it at the same time.
    pub races: bool,
    /// It is about one warehouse's part, so its reservation may be open although that is closed.
    pub is_for_a_part: bool,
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
        Self { kind, terms, borrowed: None, races: false, is_for_a_part: false, send }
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
    /// Absent for a malformed request, whose refusal is not stored.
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
        let mut metadata: BTreeMap<_, _> = info.metadata.into_iter().collect();
        let replayed = (code != InvalidArgument).then_some(metadata.remove("replayed").is_some());
        let short = warehouse.filter(|_| reason == ErrorReason::InsufficientStock).and_then(|at| {
            Some((Item::named(at, metadata.get("sku_id")?), metadata.get("version")?.parse().ok()?))
        });
        let digest = digest((code, reason, status.message(), metadata));
        Ok(Self { answer: Answer::Refused { reason, short }, digest, replayed, paper: None })
    }
}

/// What a line has in each warehouse.
pub fn parts(reservation: &v1::Reservation, line: &v1::ReservationLine) -> Vec<DocumentLine> {
    let part = |warehouse: &str, quantities: [&String; 4]| {
        let [reserved, waiting, settled, returned] = quantities.map(|text| parse(text));
        let item = Item::named(warehouse, &line.sku_id);
        DocumentLine { item, reserved, waiting, returned, settled }
    };
    if reservation.warehouse_id.is_empty() {
        (line.parts.iter())
            .map(|p| part(&p.warehouse_id, [&p.reserved, &p.waiting, &p.committed, &p.returned]))
            .collect()
    } else {
        let quantities = [&line.reserved, &line.waiting, &line.committed, &line.returned];
        vec![part(&reservation.warehouse_id, quantities)]
    }
}

pub fn standing(reservation: &v1::Reservation) -> Option<Standing> {
    Some(Standing {
        id: write_id(&reservation.reservation_id)?,
        version: reservation.version,
        state: reservation.state(),
        is_short: reservation.lines.iter().any(|line| parse(&line.short) > 0),
        is_waiting: reservation.lines.iter().any(|line| parse(&line.waiting) > 0),
    })
}

impl Paper {
    fn document(&self) -> Option<Document> {
        match self {
            Self::Reservation(reservation) => {
                let lines = reservation.lines.iter().flat_map(|line| parts(reservation, line));
                let deadline = Deadline {
                    version: reservation.version,
                    time: reservation.expire_time.map(|time| time_of(Some(time))),
                };
                let is_open = reservation.state() == ReservationState::Active;
                Some(Document {
                    id: write_id(&reservation.reservation_id)?,
                    lines: lines.collect(),
                    deadline: is_open.then_some(deadline),
                    standing: standing(reservation),
                    may_backorder: reservation.policy()
                        == v1::reservation::ShortagePolicy::Backorder,
                })
            }
            Self::Transfer(transfer) => {
                let lines = transfer.lines.iter().map(|line| DocumentLine {
                    item: Item::named(&transfer.to_warehouse_id, &line.sku_id),
                    reserved: 0,
                    waiting: 0,
                    returned: 0,
                    settled: parse(&line.received) + parse(&line.written_off),
                });
                let (id, lines) = (write_id(&transfer.transfer_id)?, lines.collect());
                Some(Document { id, lines, deadline: None, standing: None, may_backorder: false })
            }
            // The checker keeps its own account of an inbound, since a receipt's reply has none.
            Self::Inbound(_) => None,
        }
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
    ReportShortPickResponse, ReverseCommitResponse);
granted!(|reply| reply.inbound.map(Paper::Inbound) => PutInboundResponse, CloseInboundResponse);
granted!(|reply| reply.transfer.map(Paper::Transfer) =>
    DispatchTransferResponse, ReceiveTransferResponse, CancelTransferResponse);
granted!(|_| None =>
    ReceiveStockResponse, AdjustStockResponse, CountStockResponse, MoveStockResponse,
    LockStockResponse, UnlockStockResponse, SetSafetyStockResponse, PutProductResponse,
    DeleteProductResponse, RecallBatchResponse, LiftRecallResponse, SetBackorderLimitResponse);
