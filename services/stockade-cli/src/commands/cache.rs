//! `stockade cache`: repairs, warming, their record, and the controls for an incident.

use clap::{ArgGroup, Args, Subcommand};
use stockade_api::v1::{
    ItemRef, ListRepairsRequest, Repair, RepairCacheRequest, SetCacheControlsRequest,
    WarmCacheRequest,
};

use crate::{
    api::{Admin, Api, FULL_PAGE},
    arguments::{Filter, Group, Justification, Limit, occurrences, wire_duration},
    output::{Output, grid, table},
    tables::{self, cells},
};

#[derive(Subcommand)]
pub enum Action {
    /// Rewrite Redis from the primary and drop every replica's copy
    Repair(Scope),
    /// Load items into Redis and every replica
    Warm(Scope),
    /// List operators' actions and the reconciler's findings, newest first
    Repairs {
        /// Only this owner's
        #[arg(long)]
        owner: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Replace the incident controls of every replica, or lift them
    Controls(Controls),
}

#[derive(Args)]
pub struct Scope {
    #[command(flatten)]
    filter: Filter,
    /// Take at most this many items, the busiest first
    #[arg(long, value_name = "COUNT", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    max_items: u32,
    #[command(flatten)]
    why: Justification,
}

#[derive(Args)]
#[command(group = ArgGroup::new("control").multiple(true).requires("duration"))]
pub struct Controls {
    /// Display this item from the primary; may be repeated
    #[arg(long, group = "control", num_args = 3, allow_hyphen_values = true, value_names = ["OWNER", "WAREHOUSE", "SKU"])]
    bypass: Vec<String>,
    /// Stop sending changes to Redis
    #[arg(long, group = "control")]
    pause_redis_writer: bool,
    /// Fail a display read rather than load it from the primary
    #[arg(long, group = "control")]
    forbid_primary_loads: bool,
    /// How long the controls last; at most 24h
    #[arg(long, value_parser = wire_duration)]
    duration: Option<prost_types::Duration>,
    /// Lift the controls in force
    #[arg(long, required_unless_present = "control", conflicts_with_all = ["control", "duration"])]
    lift: bool,
    #[command(flatten)]
    why: Justification,
}

pub async fn run(group: Group<Action>, api: &Api, output: Output) -> anyhow::Result<()> {
    match group.action {
        Action::Repair(scope) => {
            let reply = api.admin.call(Admin::repair_cache, scope.into_request()).await?;
            output.show(&reply, |reply| describe(reply.repair.as_slice()))
        }
        Action::Warm(scope) => {
            let RepairCacheRequest { reason, operator_id, filter, max_items } =
                scope.into_request();
            let request = WarmCacheRequest { reason, operator_id, filter, max_items };
            let reply = api.admin.call(Admin::warm_cache, request).await?;
            output.show(&reply, |reply| describe(reply.repair.as_slice()))
        }
        Action::Repairs { owner, limit } => {
            let request =
                ListRepairsRequest { owner_id: owner, page_size: FULL_PAGE, ..Default::default() };
            output.list(api.admin.pages(Admin::list_repairs, request), limit.count).await
        }
        Action::Controls(controls) => {
            let request = SetCacheControlsRequest {
                reason: controls.why.reason,
                operator_id: controls.why.operator.id,
                bypass_items: occurrences(&controls.bypass)
                    .map(|[owner_id, warehouse_id, sku_id]| ItemRef {
                        owner_id,
                        warehouse_id,
                        sku_id,
                    })
                    .collect(),
                pause_redis_writer: controls.pause_redis_writer,
                forbid_primary_loads: controls.forbid_primary_loads,
                duration: controls.duration,
            };
            let reply = api.admin.call(Admin::set_cache_controls, request).await?;
            output.show(&reply, |reply| {
                [tables::controls(&reply.controls.clone().unwrap_or_default())]
            })
        }
    }
}

impl Scope {
    fn into_request(self) -> RepairCacheRequest {
        RepairCacheRequest {
            reason: self.why.reason,
            operator_id: self.why.operator.id,
            filter: Some(self.filter.into()),
            max_items: self.max_items,
        }
    }
}

fn describe(repairs: &[Repair]) -> [String; 2] {
    let items = repairs.iter().flat_map(|repair| &repair.items).map(|repaired| {
        let before = repaired.version_before.map_or_default(|version| version.to_string());
        cells![tables::item(repaired.item.as_ref()), before, repaired.version_after]
    });
    [table(repairs), grid(&["ITEM", "VERSION BEFORE", "VERSION AFTER"], items)]
}
