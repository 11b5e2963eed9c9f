//! Each write's row in `requests`, and its stored first answer.

use bytes::Bytes;
use prost::Message;
use stockade_core::{Change, Origin, Time};

use super::{
    Error, Lease, Result,
    statement::Statement,
    types::{At, column},
};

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
    /// Whether it changed any record. The row of one that did is kept for ever.
    pub has_effect: bool,
}

/// What became of a request id that has been used.
pub enum Earlier {
    Answered(Answer),
    /// It was applied, and its answer is past its retention.
    Applied,
    /// It did nothing but perform an expiry that was due, and its answer is past its retention. So it
    /// is decided again, with this `reuse_count`.
    Forgotten(i32),
}

/// `requests` are in the order of deciding.
pub(super) fn write(requests: &[Decided], time: Time, statement: &mut Statement) {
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
    let idle: Vec<_> = requests.iter().filter(|request| !request.has_effect).collect();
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
        .value(column(&idle, |request| request.origin.request_id.as_str()))
        .value(At(time));
}

impl Lease<'_> {
    /// The last use of each request's id, in their order.
    pub async fn earlier(&mut self, origins: &[&Origin]) -> Result<Vec<Option<Earlier>>> {
        let query = sqlx::query(
            "SELECT r.reuse_count, a.body, a.body IS NULL AND EXISTS (
                 SELECT FROM stockade.runs(item_nos[1], versions[1], versions[1])
                 WHERE split_part(changes, E'\\n', (versions[1] - first_version + 1)::int)::json #>> '{detail,kind}' = 'expire')
             FROM unnest($1::text[], $2::text[]) k (owner, request)
             LEFT JOIN LATERAL (SELECT * FROM stockade.requests WHERE (owner_id, request_id) = (k.owner, k.request)
                                ORDER BY reuse_count DESC LIMIT 1) r ON true
             LEFT JOIN LATERAL (SELECT substr(bodies, r.answer_start, r.answer_bytes) AS body FROM stockade.answers
                                WHERE commit_no = r.commit_no LIMIT 1) a ON true",
        )
        .bind(column(origins, |origin| origin.owner_id.as_str()))
        .bind(column(origins, |origin| origin.request_id.as_str()));
        let rows = self.all::<(Option<i32>, Option<Vec<u8>>, bool)>(query).await?;
        let earlier = rows.into_iter().map(|(reuse_count, answer, was_expiry)| match answer {
            Some(answer) => Answer::decode(Bytes::from(answer))
                .map(|answer| Some(Earlier::Answered(answer)))
                .map_err(|error| Error::Unreadable(error.to_string())),
            None => Ok(reuse_count.map(|count| {
                if was_expiry { Earlier::Forgotten(count + 1) } else { Earlier::Applied }
            })),
        });
        earlier.collect()
    }
}
