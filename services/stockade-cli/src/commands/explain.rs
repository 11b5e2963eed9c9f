//! `stockade explain`: why an item is displayed as it is, on one screen.

use clap::Args;
use stockade_api::v1::{ExplainStockRequest, ExplainStockResponse};

use crate::{
    api::{Admin, Api},
    arguments::Item,
    output::{Output, grid},
    printable::printable,
    tables::{cells, controls, time, words},
};

/// How many changes and replicas fit on the screen; `--json` has them all.
const ROWS: usize = 5;

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    item: Item,
}

pub async fn run(Explain { item }: Explain, api: &Api, output: Output) -> anyhow::Result<()> {
    let request = ExplainStockRequest {
        owner_id: item.place.owner.id,
        warehouse_id: item.place.warehouse,
        sku_id: item.sku,
    };
    let reply = api.admin.call(Admin::explain_stock, request).await?;
    output.show(&reply, |reply| {
        let diagnosis: Vec<_> =
            reply.diagnosis.iter().map(|sentence| printable(sentence)).collect();
        [
            diagnosis.join("\n"),
            reply.controls.iter().map(controls).collect(),
            copies(reply),
            feed(reply),
            changes(reply),
        ]
    })
}

fn copies(reply: &ExplainStockResponse) -> String {
    let rows = reply.copies.iter().map(|copy| {
        let stock = copy.stock.clone().unwrap_or_default();
        let version = copy.stock.as_ref().map_or_default(|stock| stock.version.to_string());
        cells![
            words(copy.source()),
            copy.state,
            version,
            stock.on_hand,
            stock.available,
            stock.reserved,
            stock.locked,
            time(copy.read_time),
            copy.written_by
        ]
    });
    grid(
        &[
            "COPY",
            "STATE",
            "VERSION",
            "ON HAND",
            "AVAILABLE",
            "RESERVED",
            "LOCKED",
            "READ",
            "WRITTEN BY",
        ],
        rows,
    )
}

fn feed(reply: &ExplainStockResponse) -> String {
    let mut replicas: Vec<_> = reply.replicas.iter().collect();
    replicas.sort_by_key(|replica| replica.feed_step);
    let rows = replicas.iter().take(ROWS).map(|replica| {
        cells![
            replica.replica,
            replica.feed_step,
            time(replica.as_of_time),
            time(replica.report_time)
        ]
    });
    let slowest = if replicas.len() > ROWS {
        format!(" The slowest {ROWS} of {} replicas:", replicas.len())
    } else {
        String::new()
    };
    format!(
        "The feed is at step {} and Redis at step {}. The local copy is {}'s.{slowest}\n{}",
        reply.feed_step,
        reply.redis_step,
        printable(&reply.served_by),
        grid(&["REPLICA", "STEP", "AS OF", "REPORTED"], rows)
    )
}

fn changes(reply: &ExplainStockResponse) -> String {
    let rows = reply.changes.iter().take(ROWS).filter_map(|delivered| {
        let change = delivered.change.as_ref()?;
        Some(cells![
            change.version,
            time(change.create_time),
            words(change.kind()),
            change.available,
            words(delivered.delivery_state()),
            change.request_id,
            change.event_id,
            change.trace_id
        ])
    });
    grid(&["VERSION", "TIME", "KIND", "AVAILABLE", "DELIVERY", "REQUEST", "EVENT", "TRACE"], rows)
}
