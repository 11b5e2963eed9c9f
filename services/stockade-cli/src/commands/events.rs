//! `stockade events`: the deliveries to Redis that are pending, retrying or dead.

use clap::{Args, Subcommand, ValueEnum};
use stockade_api::v1::{DeliveryState, ListSyncEventsRequest, RetrySyncEventsRequest};

use crate::{
    api::{Admin, Api, FULL_PAGE},
    arguments::{Justification, Limit, Selection},
    output::Output,
};

#[derive(Args)]
pub struct Events {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List undelivered changes (the default)
    List {
        /// Only this owner's
        #[arg(long)]
        owner: Option<String>,
        /// Only in this state
        #[arg(long)]
        state: Option<State>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Send retrying and dead deliveries again, now
    Retry {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        why: Justification,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum State {
    Pending = DeliveryState::Pending as isize,
    Retrying = DeliveryState::Retrying as isize,
    Dead = DeliveryState::Dead as isize,
}

pub async fn run(events: Events, api: &Api, output: Output) -> anyhow::Result<()> {
    match events.action.unwrap_or(Action::List {
        owner: None,
        state: None,
        limit: Limit { count: None },
    }) {
        Action::List { owner, state, limit } => {
            let request = ListSyncEventsRequest {
                owner_id: owner,
                state: state.map(|state| state as i32),
                page_size: FULL_PAGE,
                ..Default::default()
            };
            output.list(api.admin.pages(Admin::list_sync_events, request), limit.count).await
        }
        Action::Retry { selection, why } => {
            let request = RetrySyncEventsRequest {
                reason: why.reason,
                operator_id: why.operator.id,
                owner_id: selection.owner,
                warehouse_id: selection.warehouse,
                sku_id: selection.sku,
            };
            let reply = api.admin.call(Admin::retry_sync_events, request).await?;
            output.show(&reply, |reply| [format!("Deliveries to be sent again: {}.", reply.count)])
        }
    }
}
