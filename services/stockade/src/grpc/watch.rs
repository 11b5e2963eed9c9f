//! `WatchChanges`.

use futures_util::{StreamExt, stream};
use prometheus::IntGauge;
use prost::Message;
use stockade_api::v1 as pb;

use super::{call::Call, routes::Messages};
use crate::{
    feed::{Interest, Watcher},
    wire::{Result, field, messages::timestamp, paging::Tokens},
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
    let app = &call.app;
    let watcher =
        Watcher::start(app.tiers.store.clone(), app.progress.clone(), interest, cursor).await?;
    app.tiers.metrics.watchers.inc();
    let open = Open(app.tiers.metrics.watchers.clone());

    let start = (watcher, open, true);
    let messages = stream::try_unfold(start, move |(mut watcher, open, is_first)| async move {
        let mut message =
            if is_first { pb::WatchChangesResponse::default() } else { watcher.next().await? };
        (message.cursor, message.as_of_time) =
            (tokens.write(&watcher.cursor), Some(timestamp(watcher.cursor.as_of)));
        Ok(Some((message.encode_to_vec().into(), (watcher, open, false))))
    });
    Ok(messages.boxed())
}
