//! `WatchChanges`.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, future, stream};
use prometheus::IntGauge;
use prost::Message;
use stockade_api::v1 as pb;

use super::{call::Call, codec::frame, reply::Frames};
use crate::{
    feed::{Changes, Cursor, Interest, LargeChange, Watcher},
    wire::{Failure, Result, field, messages::timestamp, paging::Tokens},
};

/// Counts a stream for as long as it is open.
struct Open(IntGauge);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// A cursor is a point in the whole feed, so it holds under any filter.
fn cursors() -> Tokens {
    Tokens::of(&pb::WatchChangesRequest::default())
}

pub async fn changes(call: &Call, request: pb::WatchChangesRequest) -> Result<Frames> {
    let interest = Interest::new(
        call.filter(request.owner_id.as_ref(), request.warehouse_id.as_ref(), None)?,
        field("sku_ids").each(&request.sku_ids, |at, sku| at.parse(sku))?,
    );
    let cursor = request
        .cursor
        .filter(|cursor| !cursor.is_empty())
        .map(|cursor| cursors().read(field("cursor"), &cursor))
        .transpose()?;
    let app = &call.app;
    let watcher = Watcher::start(
        &app.context.store,
        app.tail.clone(),
        app.progress.clone(),
        interest,
        cursor,
    )
    .await?;
    app.context.metrics.watchers.inc();
    let open = Open(app.context.metrics.watchers.clone());

    let first = message(watcher.cursor, Changes::default());
    let rest = stream::try_unfold((watcher, open), |(mut watcher, open)| async move {
        let changes = watcher.next().await?;
        Ok::<_, Failure>(Some((message(watcher.cursor, changes), (watcher, open))))
    });
    Ok(first.chain(rest.try_flatten()).boxed())
}

/// The frames of the message that carries `changes` and the `cursor` after them.
fn message(
    cursor: Cursor,
    Changes { mut small, large }: Changes,
) -> impl Stream<Item = Result<Bytes>> {
    let place_in_feed = pb::WatchChangesResponse {
        cursor: cursors().write(&cursor),
        as_of_time: Some(timestamp(cursor.as_of)),
        ..Default::default()
    };
    small.push(place_in_feed.encode_to_vec().into());
    let first = frame(&small, large.as_ref().map_or(0, |large| large.size));
    stream::once(future::ok(first)).chain(stream::iter(large).flat_map(LargeChange::pieces))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cursors_that_the_first_release_issued_read_back_as_version_1() {
        let inside_a_step = "GDQv2iDo3zZ7InBvaW50Ijp7InN0ZXAiOjYsInN0YW1wIjoxNzk5MTc0NDMzMjEwODExfSwicGFzc2VkIjo5OTgsImFzX29mIjoxNzk5MTc0NDMyODcxMDYxfQ";
        let after_a_step = "Sv5GkOZi7NN7InBvaW50Ijp7InN0ZXAiOjExLCJzdGFtcCI6MTc5OTE3NDQzNDE1NzExMX0sInBhc3NlZCI6bnVsbCwiYXNfb2YiOjE3OTkxNzQ0MzYwNTMwNjF9";
        for issued in [inside_a_step, after_a_step] {
            let cursor: Cursor = cursors().read(field("cursor"), issued).unwrap();
            assert_eq!(cursors().write(&cursor), format!("1.{issued}"));
            let later = cursors().read::<Cursor>(field("cursor"), &format!("2.{issued}"));
            assert_eq!(tonic::Status::from(later.unwrap_err()).code(), tonic::Code::Unimplemented);
        }
    }
}
