//! The stored first answer to each write.

use bytes::Bytes;
use stockade_core::{Origin, WarehouseId};

use super::{Lease, Result, types::column};

#[derive(Clone, Debug)]
pub struct Answer {
    /// A hash of the call's name and content.
    pub fingerprint: i64,
    pub is_refusal: bool,
    /// The warehouse that the answer reveals, if the request does not name it.
    pub warehouse_id: WarehouseId,
    /// The encoded reply, or a `google.rpc.Status`.
    pub body: Bytes,
}

impl Lease<'_> {
    /// The answer that each request already has, in their order.
    pub async fn answers(&mut self, origins: &[&Origin]) -> Result<Vec<Option<Answer>>> {
        let query = sqlx::query(
            "SELECT a.fingerprint, a.is_refusal, a.warehouse_id, a.body
             FROM unnest($1::text[], $2::text[]) k (owner, request)
             LEFT JOIN LATERAL (SELECT * FROM stockade.answers
                                WHERE (owner_id, request_id) = (k.owner, k.request) LIMIT 1) a ON true",
        )
        .bind(column(origins, |origin| origin.owner_id.as_str()))
        .bind(column(origins, |origin| origin.request_id.as_str()));
        let rows =
            self.all::<(Option<i64>, Option<bool>, Option<String>, Option<Vec<u8>>)>(query).await?;
        let answers = rows.into_iter().map(|(fingerprint, is_refusal, warehouse, body)| {
            let (warehouse_id, body) = (WarehouseId::trusted(&warehouse?), body?.into());
            Some(Answer { fingerprint: fingerprint?, is_refusal: is_refusal?, warehouse_id, body })
        });
        Ok(answers.collect())
    }
}
