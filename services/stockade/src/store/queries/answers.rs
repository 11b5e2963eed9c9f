//! Finds what became of request ids that have been used before.

use bytes::Bytes;
use stockade_core::Origin;

use super::records::READ_BYTES;
use crate::store::{error::Result, pool::Connection, query::query, types::column};

/// What became of a request id that has been used.
pub enum Earlier {
    /// What was stored as its answer.
    Answered(Bytes),
    /// It was applied, and its answer is past its retention.
    Applied,
    /// It did nothing but perform an expiry that was due, and its answer is past its retention. So it
    /// is decided again, with this `reuse_count`.
    Forgotten(i32),
}

impl Connection<'_> {
    /// The last use of each request's id, in their order. It stops early once the answers come to
    /// [`READ_BYTES`].
    pub async fn earlier(&mut self, origins: &[&Origin]) -> Result<Vec<Option<Earlier>>> {
        let statement = query(
            "SELECT r.reuse_count, a.body, a.body IS NULL AND EXISTS (
                 SELECT FROM stockade.runs(item_nos[1], versions[1], versions[1])
                 WHERE split_part(changes, E'\\n', (versions[1] - first_version + 1)::int)::json #>> '{detail,kind}' = 'expire')
             FROM (SELECT n, r.*, sum(r.answer_bytes) OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier
                   FROM unnest($owners, $request_ids) WITH ORDINALITY k (owner, request, n)
                   LEFT JOIN LATERAL (SELECT * FROM stockade.requests WHERE (owner_id, request_id) = (k.owner, k.request)
                                      ORDER BY reuse_count DESC LIMIT 1) r ON true) r
             LEFT JOIN LATERAL (SELECT substr(bodies, r.answer_start, r.answer_bytes) AS body FROM stockade.answers
                                WHERE commit_no = r.commit_no LIMIT 1) a ON true
             WHERE coalesce(earlier, 0) < $bytes ORDER BY n",
        )
        .bind("bytes", READ_BYTES)
        .bind("owners", column(origins, |origin| origin.owner_id.as_str()))
        .bind("request_ids", column(origins, |origin| origin.request_id.as_str()));
        let rows = self.all::<(Option<i32>, Option<Vec<u8>>, bool)>(statement).await?;
        let earlier = rows.into_iter().map(|(reuse_count, answer, was_expiry)| match answer {
            Some(answer) => Some(Earlier::Answered(answer.into())),
            None if was_expiry => reuse_count.map(|count| Earlier::Forgotten(count + 1)),
            None => reuse_count.map(|_| Earlier::Applied),
        });
        Ok(earlier.collect())
    }
}
