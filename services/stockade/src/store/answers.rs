//! Each write's row in `requests`, and its stored first answer.

use bytes::Bytes;
use prost::Message;
use stockade_core::{Change, Origin};

use super::{Error, Lease, Result, statement::Statement, types::column};

#[derive(Clone, Message)]
pub struct Answer {
    /// A hash of the call's name and content.
    #[prost(fixed64, tag = "1")]
    pub fingerprint: u64,
    #[prost(bool, tag = "2")]
    pub is_refusal: bool,
    /// The warehouse that the answer reveals, if the request does not name it.
    #[prost(string, tag = "3")]
    pub warehouse_id: String,
    /// The encoded reply, or a `google.rpc.Status`.
    #[prost(bytes = "bytes", tag = "4")]
    pub body: Bytes,
}

/// A request that a commit stores.
pub struct Decided<'a> {
    pub origin: &'a Origin,
    pub reuse_count: i32,
    pub answer: &'a Answer,
    pub changes: &'a [Change],
}

/// What became of a request id that has been used.
pub enum Earlier {
    Answered(Answer),
    /// Its answer is past its retention, so it may be used again, with this `reuse_count`.
    Forgotten(i32),
}

/// `requests` are in the order of deciding.
pub(super) fn write(requests: &[Decided], statement: &mut Statement) {
    let int = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
    let bytes = requests.iter().map(|request| request.answer.encoded_len()).sum();
    let (mut bodies, mut change_count) = (Vec::with_capacity(bytes), 0);
    let rows = requests.iter().map(|request| {
        let (start, first) = (bodies.len(), change_count);
        request.answer.encode(&mut bodies).expect("a vector grows");
        change_count += request.changes.len();
        (request, start..bodies.len(), first..change_count)
    });
    let mut rows: Vec<_> = rows.collect();
    // Two commits with the same new ids then wait for each other in the same order.
    rows.sort_unstable_by_key(|(Decided { origin, .. }, ..)| {
        (&origin.request_id, &origin.owner_id)
    });

    let changes = requests.iter().flat_map(|request| request.changes);
    let events: Vec<_> = changes.map(|change| change.event_id).collect();
    let idle: Vec<_> = requests.iter().filter(|request| request.changes.is_empty()).collect();
    statement
        .call("insert_requests", &rows)
        .column(|(request, ..)| request.origin.owner_id.as_str())
        .column(|(request, ..)| request.origin.request_id.as_str())
        .column(|(request, ..)| request.reuse_count)
        .column(|(request, ..)| request.origin.biz_no.as_str())
        .column(|(_, answer, _)| int(answer.start + 1))
        .column(|(_, answer, _)| int(answer.len()))
        .column(|(.., changes)| int(changes.start + 1))
        .column(|(.., changes)| int(changes.end))
        .value(column(&events, |event| event.item_no()))
        .value(column(&events, |event| event.version().cast_signed()))
        .value(bodies)
        .value(column(&idle, |request| request.origin.owner_id.as_str()))
        .value(column(&idle, |request| request.origin.request_id.as_str()));
}

impl Lease<'_> {
    /// The last use of each request's id, in their order.
    pub async fn earlier(&mut self, origins: &[&Origin]) -> Result<Vec<Option<Earlier>>> {
        let query = sqlx::query(
            "SELECT r.reuse_count, (SELECT substr(bodies, r.answer_start, r.answer_bytes) FROM stockade.answers
                                    WHERE commit_no = r.commit_no)
             FROM unnest($1::text[], $2::text[]) k (owner, request)
             LEFT JOIN LATERAL (SELECT * FROM stockade.requests WHERE (owner_id, request_id) = (k.owner, k.request)
                                ORDER BY reuse_count DESC LIMIT 1) r ON true",
        )
        .bind(column(origins, |origin| origin.owner_id.as_str()))
        .bind(column(origins, |origin| origin.request_id.as_str()));
        let rows = self.all::<(Option<i32>, Option<Vec<u8>>)>(query).await?;
        let earlier = rows.into_iter().map(|(reuse_count, answer)| match answer {
            Some(answer) => Answer::decode(Bytes::from(answer))
                .map(|answer| Some(Earlier::Answered(answer)))
                .map_err(|error| Error::Unreadable(error.to_string())),
            None => Ok(reuse_count.map(|count| Earlier::Forgotten(count + 1))),
        });
        earlier.collect()
    }
}
