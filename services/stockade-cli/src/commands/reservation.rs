//! `stockade reservation`: look-ups, and every step of a reservation's life.

use clap::{Args, Subcommand, ValueEnum};
use stockade_api::v1::{
    CommitLine, GetReservationRequest, ListReservationsRequest, ReleaseLine, RequestedLine,
    Reservation, ReservationLine, ReservationState, ShortagePolicy,
};

use super::picks::Picks;
use crate::{
    api::{Api, FULL_PAGE, Inventory},
    arguments::{
        Group, Limit, Owner, Place, WriteOptions, occurrences, wire_duration, write_request,
    },
    output::{Output, grid, table},
    printable::printable,
    tables::{affected, cells, outcome},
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
    /// Reserve stock
    Authorize(Authorize),
    /// Remove the deadline, as when an order is paid
    Confirm(Target),
    /// Move the deadline
    Extend(Extend),
    /// Change or add lines
    Amend(Amend),
    /// The goods have left: take them out of stock
    Commit(Commit),
    /// Give stock back
    Release(Release),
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
}

#[derive(Args)]
pub struct Authorize {
    /// By default the request's id
    reservation_id: Option<String>,
    #[command(flatten)]
    place: Place,
    /// What to reserve; may be repeated, and lines are numbered from 1
    #[arg(long, required = true, num_args = 2, allow_hyphen_values = true, value_names = ["SKU", "QUANTITY"])]
    line: Vec<String>,
    #[command(flatten)]
    constraints: Constraints,
    /// Give the stock back after this long, unless confirmed
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    ttl: Option<prost_types::Duration>,
    /// What to do when there is not enough
    #[arg(long, default_value = "all-or-nothing")]
    policy: Policy,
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

#[derive(Args)]
pub struct Extend {
    #[command(flatten)]
    target: Target,
    /// The new deadline is this long from now
    #[arg(long, value_name = "DURATION", value_parser = wire_duration)]
    ttl: prost_types::Duration,
}

#[derive(Args)]
pub struct Amend {
    #[command(flatten)]
    target: Target,
    /// A line's new total; may be repeated
    #[arg(long, required = true, num_args = 3, allow_hyphen_values = true, value_names = ["LINE_ID", "SKU", "QUANTITY"])]
    line: Vec<String>,
    #[command(flatten)]
    constraints: Constraints,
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
pub struct ShortPick {
    #[command(flatten)]
    target: Target,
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

/// Prints the reservation in a write's reply, and what the write did.
macro_rules! show {
    ($output:expr, $reply:expr) => {
        $output.show(&$reply, |reply| {
            [describe(reply.reservation.as_ref()), outcome(reply.outcome.as_ref())]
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
        Action::Confirm(target) => {
            let reply = step!(api, target, confirm_reservation, ConfirmReservationRequest {});
            show!(output, reply)
        }
        Action::Extend(Extend { target, ttl }) => {
            let reply =
                step!(api, target, extend_reservation, ExtendReservationRequest { ttl: Some(ttl) });
            show!(output, reply)
        }
        Action::Amend(Amend { target, line, constraints }) => {
            let lines = occurrences(&line)
                .map(|[id, sku, quantity]| constraints.line(Some(id), sku, quantity));
            let reply = step!(
                api,
                target,
                amend_reservation,
                AmendReservationRequest { lines: lines.collect() }
            );
            show!(output, reply)
        }
        Action::Commit(Commit {
            target,
            part: Part { line, all },
            location,
            batch,
            release_remainder,
        }) => {
            let lines = occurrences(&line).map(|[line_id, quantity]| CommitLine {
                line_id,
                quantity,
                location_id: location.clone(),
                batch_no: batch.clone(),
            });
            let reply = step!(
                api,
                target,
                commit_reservation,
                CommitReservationRequest { lines: lines.collect(), all, release_remainder }
            );
            output.show(&reply, |reply| {
                [
                    describe(reply.reservation.as_ref()),
                    outcome(reply.outcome.as_ref()),
                    affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
                ]
            })
        }
        Action::Release(Release {
            target,
            part: Part { line, all },
            location,
            batch,
            allow_missing,
        }) => {
            let lines = occurrences(&line).map(|[line_id, quantity]| ReleaseLine {
                line_id,
                quantity,
                location_id: location.clone(),
                batch_no: batch.clone(),
            });
            let reply = step!(
                api,
                target,
                release_reservation,
                ReleaseReservationRequest { lines: lines.collect(), all, allow_missing }
            );
            show!(output, reply)
        }
        Action::ShortPick(ShortPick { target, line_id, location, batch }) => {
            let reply = step!(
                api,
                target,
                report_short_pick,
                ReportShortPickRequest { line_id, location_id: location, batch_no: batch }
            );
            output.show(&reply, |reply| {
                [
                    describe(reply.reservation.as_ref()),
                    outcome(reply.outcome.as_ref()),
                    format!(
                        "Lock {} holds the position until it is counted.",
                        printable(&reply.lock_id)
                    ),
                    affected(&reply.affected_reservation_ids, reply.affected_reservation_count),
                ]
            })
        }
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
        let request = write_request!(
            self.options,
            self.place.owner,
            AuthorizeReservationRequest {
                warehouse_id: self.place.warehouse,
                reservation_id: self.reservation_id,
                ttl: self.ttl,
                policy: self.policy as i32,
                lines: lines.collect()
            }
        );
        let reply =
            self.options.send(&api.inventory, Inventory::authorize_reservation, request).await?;
        show!(output, reply)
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
            expected_version: None,
        }
    }
}

fn describe(reservation: Option<&Reservation>) -> String {
    let Some(reservation) = reservation else { return String::new() };
    let lines = grid(
        &["LINE", "SKU", "REQUESTED", "RESERVED", "COMMITTED", "RELEASED", "SHORT", "RESERVED AT"],
        reservation.lines.iter().map(|line| {
            cells![
                line.line_id,
                line.sku_id,
                line.requested,
                line.reserved,
                line.committed,
                line.released,
                line.short,
                whereabouts(line)
            ]
        }),
    );
    format!("{}\n\n{lines}", table(std::slice::from_ref(reservation))).trim_end().to_owned()
}

fn whereabouts(line: &ReservationLine) -> String {
    let places = line.allocations.iter().map(|allocation| {
        let location =
            if allocation.location_id.is_empty() { "-" } else { &allocation.location_id };
        let batch = if allocation.batch_no.is_empty() { "" } else { " batch " };
        let picked = if allocation.picked { " picked" } else { "" };
        format!("{location}{batch}{}: {}{picked}", allocation.batch_no, allocation.quantity)
    });
    let lost = line.pick_lost.iter().map(|quantity| format!("{quantity} to pick again"));
    places.chain(lost).collect::<Vec<_>>().join(", ")
}
