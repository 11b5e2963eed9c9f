//! `stockade reservation`: look-ups, and every step of a reservation's life.

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use stockade_api::v1::{
    CommitLine, GetReservationRequest, ListReservationsRequest, ReleaseLine, RequestedLine,
    ReservationState, ReverseLine, ShortagePolicy,
};

use super::{
    picks::Picks,
    sourcing::{OneWarehouse, Pins, Sources, search_note},
};
use crate::{
    api::{Api, FULL_PAGE, Inventory},
    arguments::{
        Group, Limit, Owner, WriteOptions, occurrences, wire_duration, wire_time, write_request,
    },
    output::Output,
    printable::printable,
    reservation_tables::describe,
    tables::{affected, outcome},
};

#[derive(Subcommand)]
pub enum Action {
    /// Show a reservation and where its stock lies
    Get {
        reservation_id: String,
        #[command(flatten)]
        owner: Owner,
    },
    /// List reservations
    List(List),
    /// List what a wave still has to pick, in walking order
    Picks(Picks),
    /// Reserve stock, in one warehouse or in the fewest that can fill the order
    Authorize(Authorize),
    /// Remove the deadline, as when an order is paid
    Confirm(Confirm),
    /// Move the deadline
    Extend(Extend),
    /// Change, add or move lines, or change the policy or the priority
    Amend(Amend),
    /// The goods have left: take them out of stock
    Commit(Commit),
    /// Give stock back
    Release(Release),
    /// Undo a shipment, or take a return
    Reverse(Reverse),
    /// Report that a position is empty
    ShortPick(ShortPick),
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    owner: Owner,
    /// Only in this warehouse
    #[arg(long)]
    warehouse: Option<String>,
    /// Only this document's
    #[arg(long)]
    biz_no: Option<String>,
    /// Only those with this SKU
    #[arg(long)]
    sku: Option<String>,
    /// Only in this state
    #[arg(long)]
    state: Option<State>,
    /// Only those with a line that is waiting for stock
    #[arg(long)]
    waiting: bool,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Clone, Copy, ValueEnum)]
enum State {
    Active = ReservationState::Active as isize,
    Committed = ReservationState::Committed as isize,
    Released = ReservationState::Released as isize,
    Expired = ReservationState::Expired as isize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    AllOrNothing = ShortagePolicy::AllOrNothing as isize,
    WholeLines = ShortagePolicy::WholeLines as isize,
    AsAvailable = ShortagePolicy::AsAvailable as isize,
    Backorder = ShortagePolicy::Backorder as isize,
}

#[derive(Args)]
struct Constraints {
    /// Take every line from this location only
    #[arg(long)]
    location: Option<String>,
    /// Take every line from this batch only
    #[arg(long)]
    batch: Option<String>,
    /// Take only batches that keep at least this long
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    min_shelf_life: Option<prost_types::Duration>,
    /// For a backorder, count only supply that is expected by then
    #[arg(long, value_name = "TIME", value_parser = wire_time)]
    need_time: Option<prost_types::Timestamp>,
}

#[derive(Args)]
pub struct Authorize {
    /// By default the request's id
    reservation_id: Option<String>,
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    warehouse: OneWarehouse,
    #[command(flatten)]
    sources: Sources,
    /// What to reserve; may be repeated, and lines are numbered from 1
    #[arg(long, required = true, num_args = 2, allow_hyphen_values = true, value_names = ["SKU", "QUANTITY"])]
    line: Vec<String>,
    #[command(flatten)]
    pins: Pins,
    #[command(flatten)]
    constraints: Constraints,
    /// Give the stock back after this long, unless confirmed
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    ttl: Option<prost_types::Duration>,
    /// What to do when there is not enough
    #[arg(long, default_value = "all-or-nothing")]
    policy: Policy,
    /// The higher keeps its stock longer and waits less
    #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
    priority: i32,
    /// Draw on what this reservation holds, and not on free stock
    #[arg(long, value_name = "RESERVATION_ID")]
    from_reservation: Option<String>,
    #[command(flatten)]
    options: WriteOptions,
}

#[derive(Args)]
pub struct Target {
    reservation_id: String,
    #[command(flatten)]
    owner: Owner,
    /// Refuse unless the reservation is at this version
    #[arg(long, value_name = "VERSION")]
    expected_version: Option<u64>,
    #[command(flatten)]
    options: WriteOptions,
}

// This ignores the variable, so that a leftover one cannot turn `--all` into a part of the order.
#[derive(Args)]
struct Scope {
    /// Act only on this warehouse's part of the reservation
    #[arg(long)]
    warehouse: Option<String>,
}

#[derive(Args)]
pub struct Confirm {
    #[command(flatten)]
    target: Target,
    /// Even if it has lost stock, for which it goes on waiting
    #[arg(long)]
    allow_short: bool,
}

#[derive(Args)]
pub struct Extend {
    #[command(flatten)]
    target: Target,
    /// The new deadline is this long from now
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    ttl: prost_types::Duration,
}

#[derive(Args)]
#[command(
    group = ArgGroup::new("change")
        .args(["line", "from", "from_any", "policy", "priority"])
        .required(true)
        .multiple(true),
    // The constraints are sent with the lines, so without one they would be dropped in silence.
    group = ArgGroup::new("of_lines")
        .args(["location", "batch", "min_shelf_life", "need_time"])
        .requires("line")
        .multiple(true)
)]
pub struct Amend {
    #[command(flatten)]
    target: Target,
    /// A line's new total; may be repeated
    #[arg(long, num_args = 3, allow_hyphen_values = true, value_names = ["LINE_ID", "SKU", "QUANTITY"])]
    line: Vec<String>,
    #[command(flatten)]
    pins: Pins,
    #[command(flatten)]
    constraints: Constraints,
    #[command(flatten)]
    sources: Sources,
    /// What to do from now on when there is not enough
    #[arg(long)]
    policy: Option<Policy>,
    /// The higher keeps its stock longer and waits less
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Part {
    /// This much of a line; may be repeated
    #[arg(long, num_args = 2, allow_hyphen_values = true, value_names = ["LINE_ID", "QUANTITY"])]
    line: Vec<String>,
    /// Everything that is reserved
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Commit {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    scope: Scope,
    /// The lines were taken from this location
    #[arg(long, conflicts_with = "all")]
    location: Option<String>,
    /// The lines were taken from this batch
    #[arg(long, conflicts_with = "all")]
    batch: Option<String>,
    /// Then release the rest, which closes the reservation
    #[arg(long)]
    release_remainder: bool,
}

#[derive(Args)]
pub struct Release {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    scope: Scope,
    /// Only what the lines hold in this location
    #[arg(long, conflicts_with = "all")]
    location: Option<String>,
    /// Only what they hold of this batch
    #[arg(long, conflicts_with = "all")]
    batch: Option<String>,
    /// Record an unknown reservation as released, so that it cannot be made later
    #[arg(long)]
    allow_missing: bool,
}

#[derive(Args)]
pub struct Reverse {
    #[command(flatten)]
    target: Target,
    /// This much of a line has come back; may be repeated
    #[arg(long, required = true, num_args = 2, allow_hyphen_values = true, value_names = ["LINE_ID", "QUANTITY"])]
    line: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    /// Where the goods are put; by default the unnamed bin
    #[arg(long, default_value = "", hide_default_value = true)]
    location: String,
    /// Their batch, if a line shipped several and only part of it comes back
    #[arg(long)]
    batch: Option<String>,
    /// The goods stay the order's, which reopens it, and do not go back on sale
    #[arg(long)]
    keep_reserved: bool,
    /// The goods arrive under this lock
    #[arg(long, conflicts_with = "keep_reserved")]
    lock_id: Option<String>,
}

#[derive(Args)]
pub struct ShortPick {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    scope: Scope,
    /// The line that could not be picked
    #[arg(long)]
    line_id: String,
    /// The empty bin; "" is the unnamed one
    #[arg(long)]
    location: String,
    /// The batch; by default the unnamed one
    #[arg(long, default_value = "", hide_default_value = true)]
    batch: String,
}

/// Sends one step to the reservation that a `Target` names.
macro_rules! step {
    ($api:expr, $target:expr, $method:ident, $request:ident { $($fields:tt)* }) => {{
        let Target { reservation_id, owner, expected_version, options } = $target;
        let request = write_request!(options, owner, $request { reservation_id, expected_version, $($fields)* });
        options.send(&$api.inventory, Inventory::$method, request).await?
    }};
}

/// Prints the reservation in a write's reply, what the write did, and any further paragraphs.
macro_rules! show {
    ($output:expr, $reply:expr $(, $paragraph:expr)*) => {
        $output.show(&$reply, |reply| {
            [describe(reply.reservation.as_ref()), outcome(reply.outcome.as_ref()) $(, $paragraph)*]
        })
    };
}

pub async fn run(group: Group<Action>, api: &Api, output: Output) -> anyhow::Result<()> {
    match group.action {
        Action::Get { reservation_id, owner } => {
            let request = GetReservationRequest { owner_id: owner.id, reservation_id };
            let reply = api.inventory.call(Inventory::get_reservation, request).await?;
            output.show(&reply, |reply| [describe(reply.reservation.as_ref())])
        }
        Action::List(list) => list.run(api, output).await,
        Action::Picks(picks) => picks.run(api, output).await,
        Action::Authorize(authorize) => authorize.run(api, output).await,
        Action::Confirm(Confirm { target, allow_short }) => {
            let reply =
                step!(api, target, confirm_reservation, ConfirmReservationRequest { allow_short });
            show!(output, reply)
        }
        Action::Extend(Extend { target, ttl }) => {
            let reply =
                step!(api, target, extend_reservation, ExtendReservationRequest { ttl: Some(ttl) });
            show!(output, reply)
        }
        Action::Amend(amend) => amend.run(api, output).await,
        Action::Commit(commit) => commit.run(api, output).await,
        Action::Release(release) => release.run(api, output).await,
        Action::Reverse(reverse) => reverse.run(api, output).await,
        Action::ShortPick(short_pick) => short_pick.run(api, output).await,
    }
}

impl List {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let request = ListReservationsRequest {
            owner_id: self.owner.id,
            warehouse_id: self.warehouse,
            biz_no: self.biz_no,
            sku_id: self.sku,
            state: self.state.map(|state| state as i32),
            waiting_only: self.waiting,
            page_size: FULL_PAGE,
            ..Default::default()
        };
        output
            .list(api.inventory.pages(Inventory::list_reservations, request), self.limit.count)
            .await
    }
}

impl Authorize {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let lines = occurrences(&self.line)
            .map(|[sku, quantity]| self.constraints.line(None, sku, quantity));
        let lines = self.pins.apply(lines.collect())?;
        let sourcing = self.sources.sourcing();
        let is_sourced = sourcing.is_some();
        let request = write_request!(
            self.options,
            self.owner,
            AuthorizeReservationRequest {
                warehouse_id: if is_sourced { String::new() } else { self.warehouse.id()? },
                sourcing,
                reservation_id: self.reservation_id,
                from_reservation_id: self.from_reservation,
                ttl: self.ttl,
                policy: self.policy as i32,
                priority: self.priority,
                lines
            }
        );
        let reply =
            self.options.send(&api.inventory, Inventory::authorize_reservation, request).await?;
        show!(output, reply, search_note(is_sourced, reply.sourcing_is_exact))
    }
}

impl Amend {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let lines = occurrences(&self.line)
            .map(|[id, sku, quantity]| self.constraints.line(Some(id), sku, quantity));
        let lines = self.pins.apply(lines.collect())?;
        let sourcing = self.sources.sourcing();
        let is_sourced = sourcing.is_some();
        let reply = step!(
            api,
            self.target,
            amend_reservation,
            AmendReservationRequest {
                lines,
                sourcing,
                policy: self.policy.map(|policy| policy as i32),
                priority: self.priority
            }
        );
        show!(output, reply, search_note(is_sourced, reply.sourcing_is_exact))
    }
}

impl Commit {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let lines = occurrences(&self.part.line).map(|[line_id, quantity]| CommitLine {
            line_id,
            quantity,
            location_id: self.location.clone(),
            batch_no: self.batch.clone(),
        });
        let reply = step!(
            api,
            self.target,
            commit_reservation,
            CommitReservationRequest {
                lines: lines.collect(),
                all: self.part.all,
                release_remainder: self.release_remainder,
                warehouse_id: self.scope.warehouse
            }
        );
        show!(
            output,
            reply,
            affected(&reply.affected_reservation_ids, reply.affected_reservation_count)
        )
    }
}

impl Release {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let lines = occurrences(&self.part.line).map(|[line_id, quantity]| ReleaseLine {
            line_id,
            quantity,
            location_id: self.location.clone(),
            batch_no: self.batch.clone(),
        });
        let reply = step!(
            api,
            self.target,
            release_reservation,
            ReleaseReservationRequest {
                lines: lines.collect(),
                all: self.part.all,
                allow_missing: self.allow_missing,
                warehouse_id: self.scope.warehouse
            }
        );
        show!(output, reply)
    }
}

impl Reverse {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let lines = occurrences(&self.line).map(|[line_id, quantity]| ReverseLine {
            line_id,
            quantity,
            location_id: self.location.clone(),
            batch_no: self.batch.clone(),
        });
        let reply = step!(
            api,
            self.target,
            reverse_commit,
            ReverseCommitRequest {
                lines: lines.collect(),
                keep_reserved: self.keep_reserved,
                lock_id: self.lock_id,
                warehouse_id: self.scope.warehouse
            }
        );
        show!(output, reply)
    }
}

impl ShortPick {
    async fn run(self, api: &Api, output: Output) -> anyhow::Result<()> {
        let reply = step!(
            api,
            self.target,
            report_short_pick,
            ReportShortPickRequest {
                line_id: self.line_id,
                location_id: self.location,
                batch_no: self.batch,
                warehouse_id: self.scope.warehouse
            }
        );
        show!(
            output,
            reply,
            format!("Lock {} holds the position until it is counted.", printable(&reply.lock_id)),
            affected(&reply.affected_reservation_ids, reply.affected_reservation_count)
        )
    }
}

impl Constraints {
    fn line(&self, line_id: Option<String>, sku_id: String, quantity: String) -> RequestedLine {
        RequestedLine {
            line_id,
            sku_id,
            quantity,
            location_id: self.location.clone(),
            batch_no: self.batch.clone(),
            min_shelf_life: self.min_shelf_life,
            need_time: self.need_time,
            expected_version: None,
            warehouse_id: None,
        }
    }
}
