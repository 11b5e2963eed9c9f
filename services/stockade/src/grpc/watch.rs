//! `WatchChanges`.

use futures_util::{StreamExt, stream};
use prometheus::IntGauge;
use prost::Message;
use stockade_api::v1 as pb;

use super::{call::Call, routes::Messages};
use crate::{
    feed::{Interest, Watcher},
    wire::{Failure, Result, field, messages::timestamp, paging::Tokens},
};

/// Counts a stream for as long as it is open.
struct Open(IntGauge);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub async fn changes(call: &Call, request: pb::WatchChangesRequest) -> Result<Messages> {
    let interest = Interest {
        filter: call.filter(request.owner_id.as_ref(), request.warehouse_id.as_ref(), None)?,
        skus: field("sku_ids")
            .each(&request.sku_ids, |at, sku| at.parse(sku))?
            .into_iter()
            .collect(),
    };
    // A cursor is a point in the whole feed, so it holds under any filter.
    let tokens = Tokens::of(&pb::WatchChangesRequest::default());
    let cursor = request
        .cursor
        .filter(|cursor| !cursor.is_empty())
        .map(|cursor| tokens.read(field("cursor"), &cursor))
        .transpose()?;
    let app = call.app.clone();
    let watcher =
        Watcher::start(app.tiers.store.clone(), app.progress.clone(), interest, cursor).await?;
    app.tiers.metrics.watchers.inc();
    let open = Open(app.tiers.metrics.watchers.clone());

    let messages =
        stream::try_unfold((watcher, open, true), move |(mut watcher, open, is_first)| {
            let app = app.clone();
            async move {
                let mut message = pb::WatchChangesResponse::default();
                if !is_first {
                    let next = app.stopping.run_until_cancelled(watcher.next()).await;
                    message = next.unwrap_or_else(|| Err(Failure::shutting_down()))?;
                }
                (message.cursor, message.as_of_time) =
                    (tokens.write(&watcher.cursor), Some(timestamp(watcher.cursor.as_of)));
                Ok(Some((message.encode_to_vec().into(), (watcher, open, false))))
            }
        });
    Ok(messages.boxed())
}
