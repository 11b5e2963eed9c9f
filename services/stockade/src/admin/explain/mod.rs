//! Answers "why does the page show the wrong stock?" for one item.

mod diagnosis;
mod facts;

use prost::Message;
use stockade_api::v1::{self as pb, Source};
use stockade_core::Key;

use self::facts::{Held, gather};
use crate::{
    cache::Entry,
    context::AppContext,
    feed::Progress,
    store::ledger::Recorded,
    wire::{
        Result,
        messages::{self, timestamp},
    },
};

pub async fn explain(
    context: &AppContext,
    key: &Key,
    progress: Progress,
) -> Result<pb::ExplainStockResponse> {
    let facts = gather(context, key, progress).await?;
    let changes = facts.changes.iter().map(|Recorded { change, request_id }| {
        let mut message = messages::change(change, request_id);
        // Eight changes with a thousand of each would not fit in a reply.
        message.movements.truncate(20);
        message.reservation_ids.truncate(20);
        let state = facts.delivery_state(message.version, change.create_time);
        pb::DeliveredChange { change: Some(message), delivery_state: state.into() }
    });
    let replicas = facts.replicas.iter().map(|report| pb::ReplicaProgress {
        replica: report.replica.clone(),
        feed_step: report.step.cast_unsigned(),
        as_of_time: Some(timestamp(report.as_of_time)),
        report_time: Some(timestamp(report.report_time)),
    });
    let primary = Held::Entry(facts.truth.clone());
    Ok(pb::ExplainStockResponse {
        diagnosis: facts.diagnose(),
        copies: [
            (Source::Primary, &primary),
            (Source::Redis, &facts.redis),
            (Source::Local, &facts.local),
        ]
        .map(tier_copy)
        .into(),
        replicas: replicas.collect(),
        changes: changes.collect(),
        feed_step: facts.truth.content.step.cast_unsigned(),
        redis_step: facts.shared.step.cast_unsigned(),
        controls: facts.controls.clone(),
        served_by: context.replica.to_string(),
    })
}

fn tier_copy((source, held): (Source, &Held)) -> pb::TierCopy {
    let bare = |state: &str| pb::TierCopy {
        source: source.into(),
        state: state.into(),
        ..Default::default()
    };
    match held {
        Held::Empty => bare("empty"),
        Held::Garbage => bare("garbage"),
        Held::Unreachable => bare("unreachable"),
        Held::NotConfigured => bare("not configured"),
        Held::Entry(Entry { content, read_time, .. }) => pb::TierCopy {
            stock: pb::Stock::decode(&content.message[..]).ok().filter(|_| content.found),
            written_by: String::from_utf8_lossy(&content.written_by).into_owned(),
            read_time: Some(timestamp(*read_time)),
            ..bare("present")
        },
    }
}
