//! What the clients asked and were told, and when. It is all that the checker knows of a run,
//! beside the ledger.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::{SystemTime, UNIX_EPOCH},
};

use prost_types::Timestamp;
use stockade_api::v1::{ChangeKind, ErrorReason, ReservationState, Source};

use crate::items::{ITEMS, Item, Quantity, Shelf};

/// Microseconds on the wall clock, which the clients share with the replicas.
pub type Time = i64;
pub const SECOND: Time = 1_000_000;
/// A replica knows the primary's clock only to within a round trip, which faults lengthen. This
/// allows for that in an age or a date. What an answer must include is checked with no slack.
pub const CLOCK_SLACK: Time = SECOND / 4;

pub fn now() -> Time {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970");
    elapsed.as_micros().try_into().expect("the clock is sane")
}

pub fn time_of(stamp: Option<Timestamp>) -> Time {
    stamp.map_or(0, |stamp| stamp.seconds * SECOND + Time::from(stamp.nanos / 1000))
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A write's place in [`History::writes`].
pub type WriteId = usize;

/// Also the id of the reservation, lock, transfer or inbound that the write makes.
pub fn request_id(write: WriteId) -> String {
    format!("w{write}")
}

pub fn write_id(request_id: &str) -> Option<WriteId> {
    request_id.strip_prefix('w')?.parse().ok()
}

#[derive(Default)]
pub struct History {
    pub writes: Vec<Write>,
    pub reads: Vec<Read>,
    pub sums: Vec<Sum>,
    pub watches: Vec<Watch>,
    pub losses: Vec<Loss>,
    /// The reservations that were open at the end.
    pub left_open: Vec<Standing>,
    /// When the ledger had been read.
    pub ended: Time,
}

/// A stretch in which a primary could show commits that its successor never got.
pub struct Loss {
    /// When the standby went down.
    pub from: Time,
    /// When the standby had been promoted. No replica had reached it yet.
    pub until: Time,
    /// Each item's version on the new primary.
    pub kept: [u64; ITEMS],
    /// Each item's version on the old one. Those above `kept` are void.
    pub reached: [u64; ITEMS],
}

impl Loss {
    /// Whether an answer with these times can have come from the old primary in this stretch.
    pub fn covers(&self, received: Time, as_of: Time) -> bool {
        received > self.from && as_of <= self.until
    }

    pub fn voids(&self, change: ChangeRef) -> bool {
        let item = change.item.index();
        self.kept[item] < change.version && change.version <= self.reached[item]
    }
}

/// One request, over all of its attempts.
#[derive(Debug)]
pub struct Write {
    /// Unspecified for a product.
    pub kind: ChangeKind,
    pub terms: Vec<(Item, Term)>,
    /// When the first attempt began.
    pub sent: Time,
    /// When the first answer came, or the end of time.
    pub answered: Time,
    pub answer: Answer,
}

impl Write {
    pub fn terms_on(&self, item: Item) -> impl Iterator<Item = Term> {
        self.terms.iter().filter(move |(of, _)| *of == item).map(|(_, term)| *term)
    }

    pub fn document(&self) -> Option<&Document> {
        match &self.answer {
            Answer::Granted { document, .. } => document.as_ref(),
            _ => None,
        }
    }

    /// The reservation that it draws on.
    pub fn source(&self) -> Option<WriteId> {
        self.terms.iter().find_map(|(_, term)| match term {
            Term::DrawsOn(source) => Some(*source),
            _ => None,
        })
    }
}

/// What the API says that a request does to one item, or needs of it.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// `on_hand` moves by this much, on this shelf or else in a batch that expires.
    Adds(Option<Shelf>, Quantity),
    InTransit(Quantity),
    /// All of this much is reserved.
    Reserves(Quantity),
    /// All of this much is reserved or waited for.
    Backorders(Quantity),
    /// A line of a sourced order, which may use this SKU in either warehouse unless it is pinned.
    Sourced {
        quantity: Quantity,
        is_pinned: bool,
        /// The policy allows no shortage, so all of it is reserved or waited for.
        is_whole: bool,
    },
    /// The order may use only one warehouse, whichever that is.
    OneWarehouse,
    /// What is reserved comes out of this reservation.
    DrawsOn(WriteId),
    /// The goods that come back stay the order's.
    KeepsReserved,
    /// This inbound is for this much in all.
    Expects(WriteId, Quantity),
    /// This much arrives against this inbound.
    Delivers(WriteId, Quantity),
    ClosesInbound(WriteId),
    BackorderLimit(Quantity),
    Locks(Shelf, Quantity),
    /// Everything on this shelf goes to the next.
    MovesAll(Shelf),
    WritesOffLocked,
    Counts {
        shelf: Shelf,
        expected: Option<Quantity>,
        counted: Quantity,
    },
    SafetyStock(Quantity),
    ExpectsVersion(u64),
    /// It is not refused for lack of stock while this much lies on the shelf, or on all of them.
    Needs(Supply, Option<Shelf>, Quantity),
}

/// The stock that a request may draw on.
#[derive(Clone, Copy, Debug)]
pub enum Supply {
    /// Free, and not kept back as safety stock.
    Available,
    Promisable,
    /// Both available and promisable, so that no policy has reason to refuse it.
    Assured,
    Free,
    Unlocked,
    OnHand,
}

#[derive(Debug)]
pub enum Answer {
    Unknown,
    Granted { changes: Vec<ChangeRef>, document: Option<Document> },
    Refused { reason: ErrorReason, short: Option<(Item, u64)> },
}

#[derive(Clone, Copy, Debug)]
pub struct ChangeRef {
    pub item: Item,
    pub version: u64,
    /// The digest of its `event_id`.
    pub event: u64,
}

/// The reservation or transfer in a reply.
#[derive(Debug, Default)]
pub struct Document {
    pub id: WriteId,
    pub lines: Vec<DocumentLine>,
    /// Present for a reservation that is open.
    pub deadline: Option<Deadline>,
    /// Present for a reservation.
    pub standing: Option<Standing>,
    pub may_backorder: bool,
}

impl Document {
    /// One quantity, summed over the lines of an item.
    pub fn total(&self, item: Item, of: impl Fn(&DocumentLine) -> Quantity) -> Quantity {
        self.lines.iter().filter(|line| line.item == item).map(of).sum()
    }

    /// What a reservation holds or waits for. A loss or a fill only turns one into the other.
    pub fn claim(&self, item: Item) -> Quantity {
        self.total(item, |line| line.reserved + line.waiting)
    }
}

/// What the feed says of one version of a reservation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub id: WriteId,
    pub version: u64,
    pub state: ReservationState,
    pub is_short: bool,
    pub is_waiting: bool,
}

/// When one version of a reservation expires, if it does.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    pub version: u64,
    pub time: Option<Time>,
}

/// A line, or its part in one warehouse.
#[derive(Clone, Copy, Debug)]
pub struct DocumentLine {
    pub item: Item,
    pub reserved: Quantity,
    pub waiting: Quantity,
    pub returned: Quantity,
    /// So far: what a reservation has committed, or what is no longer in transit.
    pub settled: Quantity,
}

/// One item's answer from a display call or from `GetStock`.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub shown: ChangeRef,
    /// The digest of the totals; 0 where there are none.
    pub totals: u64,
    /// `DisplayAvailability` names no event, and its only totals are `available` and `promisable`.
    pub is_availability: bool,
    pub replica: usize,
    pub source: Source,
    pub sent: Time,
    pub received: Time,
    pub as_of: Time,
    pub logical_expiry: Time,
    pub stale: bool,
    pub min_version: u64,
    pub max_staleness: Option<Time>,
    /// The newest version that the same process had acknowledged when the read was sent.
    pub own_version: u64,
}

/// One SKU's answer from `DisplayAvailability` over both warehouses, which names no versions.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    /// Each item, and the newest version that the same process had acknowledged.
    pub items: [(Item, u64); 2],
    pub available: Quantity,
    pub promisable: Quantity,
    pub received: Time,
    /// It must include every write that was acknowledged before this.
    pub as_of: Time,
}

/// What one watcher got, over all of its streams.
#[derive(Default)]
pub struct Watch {
    pub warehouse: Option<&'static str>,
    /// Each change, and the latest `as_of_time` of the messages before its own.
    pub changes: Vec<(ChangeRef, Time)>,
    /// The same for reservations, without those that it took back.
    pub reservations: Vec<(Standing, Time)>,
    pub dead_ends: Vec<DeadEnd>,
}

/// What a watcher got during a [`Loss`], and took back when its cursor expired.
pub struct DeadEnd {
    /// Its place in [`History::losses`].
    pub loss: usize,
    /// How many of the watcher's changes came before it.
    pub after: usize,
    pub changes: Vec<(ChangeRef, Time)>,
}
