//! Flags that several commands take, and the sending of a write made by hand.

use clap::{Args, Subcommand};
use jiff::tz::TimeZone;
use stockade_api::v1::ItemFilter;
use tonic::{Response, Status};
use uuid::Uuid;

use crate::{api::Service, duration::duration, sheet::date};

/// A command that has subcommands.
#[derive(Args)]
pub struct Group<T: Subcommand> {
    #[command(subcommand)]
    pub action: T,
}

#[derive(Args)]
pub struct Owner {
    /// Whose stock it is
    #[arg(id = "owner", long, env = "STOCKADE_OWNER", value_name = "OWNER")]
    pub id: String,
}

#[derive(Args)]
pub struct Place {
    #[command(flatten)]
    pub owner: Owner,
    /// Where the stock is
    #[arg(long, env = "STOCKADE_WAREHOUSE")]
    pub warehouse: String,
}

#[derive(Args)]
pub struct Item {
    /// Which item
    pub sku: String,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Position {
    #[command(flatten)]
    pub item: Item,
    /// The bin; by default the unnamed one
    #[arg(long, default_value = "", hide_default_value = true)]
    pub location: String,
    /// The batch; by default the unnamed one
    #[arg(long, default_value = "", hide_default_value = true)]
    pub batch: String,
}

// These ignore the variables, so that a leftover one cannot narrow a check unnoticed.
#[derive(Args)]
pub struct Selection {
    /// Only this owner's
    #[arg(long)]
    pub owner: Option<String>,
    /// Only in this warehouse
    #[arg(long)]
    pub warehouse: Option<String>,
    /// Only this SKU
    #[arg(long)]
    pub sku: Option<String>,
}

#[derive(Args)]
pub struct Filter {
    #[command(flatten)]
    selection: Selection,
    /// Only items with stock in this bin, aisle or zone
    #[arg(long, value_name = "PREFIX")]
    location_prefix: Option<String>,
    /// Only items with stock of this batch
    #[arg(long)]
    batch: Option<String>,
}

impl From<Filter> for ItemFilter {
    fn from(Filter { selection, location_prefix, batch }: Filter) -> Self {
        Self {
            owner_id: selection.owner,
            warehouse_id: selection.warehouse,
            sku_id: selection.sku,
            location_prefix,
            batch_no: batch,
        }
    }
}

#[derive(Args)]
pub struct Limit {
    /// Print at most this many
    #[arg(id = "limit", long, value_name = "COUNT")]
    pub count: Option<usize>,
}

#[derive(Args)]
pub struct Justification {
    /// Why this is done; it is recorded
    #[arg(long)]
    pub reason: String,
    #[command(flatten)]
    pub operator: Operator,
}

#[derive(Args)]
pub struct Operator {
    /// Who does this; it is recorded
    #[arg(
        id = "operator",
        long,
        env = "STOCKADE_OPERATOR",
        value_name = "NAME",
        default_value = "",
        hide_default_value = true
    )]
    pub id: String,
}

#[derive(Args)]
pub struct WriteOptions {
    /// Names this write, so that running it again applies it once; by default a new UUID
    #[arg(long, default_value_t = Uuid::now_v7().to_string(), hide_default_value = true)]
    pub request_id: String,
    /// The business document behind the write
    #[arg(long, default_value = "", hide_default_value = true)]
    pub biz_no: String,
    /// The kind of that document
    #[arg(long, default_value = "", hide_default_value = true)]
    pub biz_type: String,
    #[command(flatten)]
    pub operator: Operator,
}

/// Builds a write's request from its `WriteOptions`, its `Owner` and its own fields.
macro_rules! write_request {
    ($options:expr, $owner:expr, $request:ident { $($fields:tt)* }) => {
        stockade_api::v1::$request {
            request_id: $options.request_id.clone(),
            owner_id: $owner.id,
            biz_no: $options.biz_no.clone(),
            biz_type: $options.biz_type.clone(),
            operator_id: $options.operator.id.clone(),
            $($fields)*
        }
    };
}
pub(crate) use write_request;

impl WriteOptions {
    /// Sends a write. If its outcome stays unknown, the error says how to settle it.
    pub async fn send<C: Clone, Q: Clone, A>(
        &self,
        service: &Service<C>,
        method: impl AsyncFn(&mut C, Q) -> Result<Response<A>, Status>,
        request: Q,
    ) -> anyhow::Result<A> {
        service.call(method, request).await.map_err(|error| {
            if error.outcome_unknown() {
                let id = &self.request_id;
                anyhow::anyhow!(
                    "{error}. The write may have been applied: run it again with --request-id {id}"
                )
            } else {
                error.into()
            }
        })
    }
}

/// The values of a flag that takes `N` each time that it is given.
pub fn occurrences<const N: usize>(values: &[String]) -> impl Iterator<Item = [String; N]> {
    values.as_chunks().0.iter().cloned()
}

/// Parses a duration for a request. Zero needs no unit.
pub fn wire_duration(text: &str) -> Result<prost_types::Duration, String> {
    duration(if text == "0" { "0s" } else { text })?.try_into().map_err(|error| format!("{error}"))
}

/// Parses a time, or a date as its start in UTC, for a request.
pub fn wire_time(text: &str) -> Result<prost_types::Timestamp, String> {
    date::parse(text, None, &TimeZone::UTC).map(date::to_wire).map_err(|_| {
        "write a date or time such as 2027-03-31 or 2027-03-31T18:00:00+08:00".to_owned()
    })
}
