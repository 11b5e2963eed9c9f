//! Every scenario, by name. Each opens a fresh [`Site`](crate::site::Site), so order is no matter.

mod availability;
mod cache;
mod display;
mod feed;
mod import;
mod large;
mod large_orders;
mod network;
mod orders;
mod reads;
mod reserve;
mod search;
mod size;
mod sourcing;
mod stress;
mod supply;
mod writes;
mod zones;

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use self::{cache::Trouble, orders::Setup, reserve::Skew, writes::Write};
use crate::bench::Bench;

pub struct Scenario {
    pub name: &'static str,
    pub set: Set,
    pub about: &'static str,
    pub run: for<'a> fn(&'a Bench) -> LocalBoxFuture<'a, Result<()>>,
}

#[derive(PartialEq)]
pub enum Set {
    /// Its first figure goes into the chart.
    Headline,
    Usual,
    /// It runs only when it is named.
    Long,
}

macro_rules! scenarios {
    ($($set:ident $name:literal $run:path $(, $argument:expr)?; $about:literal)*) => {
        pub static SCENARIOS: &[Scenario] = &[$(Scenario {
            name: $name,
            set: Set::$set,
            about: $about,
            run: |bench| Box::pin($run(bench $(, $argument)?)),
        }),*];
    };
}

scenarios! {
    Headline "hot" reserve::hot; "AuthorizeReservation on one SKU"
    Headline "spread" reserve::spread; "AuthorizeReservation across 100,000 SKUs"
    Usual "spread-cold" reserve::spread_cold; "spread, on a replica that has just started"
    Usual "hot-uuid" reserve::with_uuids, Skew::Hot; "hot, with random request ids and a biz_no"
    Usual "spread-uuid" reserve::with_uuids, Skew::Spread; "spread, with the same"
    Usual "textbook" reserve::against_textbook; "hot and spread beside a transaction a request"
    Usual "two-replicas" reserve::two_replicas; "One SKU through two replicas"
    Usual "two-spread" reserve::two_replicas_spread; "100,000 SKUs through two replicas"
    Usual "lone" reserve::lone; "One caller"
    Usual "sold-out" reserve::sold_out; "Refusals of one SKU"
    Headline "order-flow" reserve::order_flow; "Reserve 3 lines, then commit or release"
    Usual "orders" orders::whole, Setup::PLAIN; "Hold 3 lines, confirm and ship, with random ids"
    Usual "orders-slow" orders::whole, Setup::SLOW; "orders, with commits that take 2 ms longer"
    Usual "orders-three" orders::whole, Setup::THREE_REPLICAS; "orders-slow, through three replicas"
    Usual "commit" writes::measure, Write::Commit; "CommitReservation"
    Usual "release" writes::measure, Write::Release; "ReleaseReservation"
    Usual "confirm" writes::measure, Write::Confirm; "ConfirmReservation"
    Usual "extend" writes::measure, Write::Extend; "ExtendReservation"
    Usual "amend" writes::measure, Write::Amend; "AmendReservation"
    Usual "short-pick" writes::measure, Write::ShortPick; "ReportShortPick"
    Usual "receive" writes::measure, Write::Receive; "ReceiveStock"
    Usual "adjust" writes::measure, Write::Adjust; "AdjustStock"
    Usual "count" writes::measure, Write::Count; "CountStock"
    Usual "move" writes::measure, Write::Move; "MoveStock"
    Usual "lock" writes::measure, Write::Lock; "LockStock"
    Usual "unlock" writes::measure, Write::Unlock; "UnlockStock"
    Usual "dispatch" writes::measure, Write::Dispatch; "DispatchTransfer"
    Usual "receive-transfer" writes::measure, Write::ReceiveTransfer; "ReceiveTransfer"
    Usual "safety-stock" writes::measure, Write::SafetyStock; "SetSafetyStock"
    Usual "put-product" writes::measure, Write::PutProduct; "PutProduct"
    Usual "delete-product" writes::measure, Write::DeleteProduct; "DeleteProduct"
    Usual "pick" writes::measure, Write::Pick; "MoveStock for a reservation"
    Usual "move-position" writes::measure, Write::MovePosition; "MoveStock with all claims"
    Usual "cancel-transfer" writes::measure, Write::CancelTransfer; "CancelTransfer"
    Usual "put-warehouse" writes::measure, Write::PutWarehouse; "PutWarehouse"
    Usual "update-batch" writes::measure, Write::UpdateBatch; "UpdateBatch"
    Usual "recall-batch" writes::measure, Write::RecallBatch; "RecallBatch"
    Usual "lift-recall" writes::measure, Write::LiftRecall; "LiftRecall"
    Usual "zones" zones::orders; "Whole orders with 1,000 zones and with none"
    Usual "rezone" zones::rezone; "A new layout that affects 100,000 items"
    Usual "floor-reads" reads::floor; "The reads of warehouses, transfers, batches and pick lists"
    Usual "sourced-10" sourcing::rate, (10, 0.5, 0.5); "Sourced orders of 3 lines over 10 warehouses"
    Usual "sourced-45" sourcing::rate, (45, 0.25, 0.25); "The same over 45"
    Usual "search" search::alone; "The search alone, for 20 lines over 45 warehouses"
    Usual "hard-searches" sourcing::beside_hard_searches; "Plain orders while hard searches run"
    Usual "shipments" sourcing::shipments; "Mean shipments, beside fixed-order and ranked filling"
    Usual "availability" availability::totals; "DisplayAvailability of 48 SKUs over 45 warehouses"
    Usual "put-inbound" supply::measure, supply::Write::PutInbound; "PutInbound"
    Usual "close-inbound" supply::measure, supply::Write::CloseInbound; "CloseInbound"
    Usual "receive-inbound" supply::measure, supply::Write::ReceiveInbound; "ReceiveStock against an inbound"
    Usual "backorder-limit" supply::measure, supply::Write::BackorderLimit; "SetBackorderLimit"
    Usual "backorder" supply::measure, supply::Write::Backorder; "A backorder against an inbound"
    Usual "draw" supply::measure, supply::Write::Draw; "An order that draws on a reservation"
    Usual "move-order" supply::measure, supply::Write::MoveOrder; "AmendReservation to another warehouse"
    Usual "reverse-commit" supply::measure, supply::Write::ReverseCommit; "ReverseCommit"
    Usual "supply-reads" supply::reads; "The reads of inbounds and waiting orders"
    Usual "fill" large_orders::fill; "A receipt that fills 100,000 waiting lines"
    Usual "large-order" large_orders::steps; "Each step of an order of 5,000 lines"
    Headline "display-local" display::local; "DisplayStock from the replica's memory"
    Usual "display-redis" display::redis; "DisplayStock from Redis"
    Usual "display-database" display::database; "DisplayStock from the primary"
    Headline "display-batch" display::batch; "BatchDisplayStock of 1, 100 and 1,000"
    Usual "display-product" display::product; "DisplayProduct"
    Usual "reads" reads::primary; "Every Get and List call"
    Usual "admin" reads::admin; "Every AdminService call"
    Usual "lag" feed::lag; "From a commit to its display on another replica"
    Usual "watch" feed::watch; "WatchChanges behind a full write load"
    Usual "cold-start" cache::during, Trouble::ColdStart; "Reads from empty caches"
    Usual "hot-key" cache::during, Trouble::HotKey; "Reads of an item that changes constantly"
    Usual "mass-expiry" cache::during, Trouble::MassExpiry; "Reads as every entry dies at once"
    Usual "stalled-relay" cache::during, Trouble::StalledRelay; "Reads while the feed stands still"
    Usual "redis-down" cache::during, Trouble::RedisDown; "Reads from a cold replica without Redis"
    Usual "storm" stress::storm; "Reservations beside a read storm, and a Redis outage"
    Usual "overload" stress::overload; "Five times as much as the service can take"
    Usual "deadlines" stress::deadlines; "20,000 reservations that expire together"
    Usual "tracing" stress::tracing; "The cost of tracing 1% of calls"
    Usual "lines" size::lines; "Requests of 1 and 1,000 lines"
    Usual "positions" size::positions; "Items of 1 and 10,000 positions"
    Usual "history" size::history; "An item with 100,000 changes and open reservations"
    Usual "import" import::run; "stockade import and export of 1,000,000 rows"
    Usual "recall" large::recall; "A recall under 100,000 reservations, while the SKU sells"
    Usual "watchers" large::watchers; "1,000 idle watchers, and 200 that have stalled"
    Long "backlog" large::backlog; "One owner's expiry behind 215,000 of another's"
    Long "large-expiries" large::large_expiries; "1,024 due reservations of 1,000 lines"
    Long "memory" size::memory; "Resident memory after 1,000,000 items are read"
    Long "ten-times" size::ten_times; "1,000,000 items, then 10,000,000 changes"
    Long "soak" size::soak; "Ten minutes of orders, with autovacuum and pruning at work"
}
