//! Reads the movements of one batch, in the order of time.

use sqlx::{Row, postgres::PgRow};
use stockade_core::{ChangeKind, EventId, Key, Quantity, Time};

use crate::store::{
    error::{Error, Result},
    page::{Page, rows_for},
    pool::Connection,
    query::query,
    types::At,
};

/// A change that brought some of a batch into a warehouse, or took some out.
pub struct BatchMovement {
    pub event_id: EventId,
    pub create_time: Time,
    pub kind: ChangeKind,
    /// Negative for goods that left.
    pub quantity: Quantity,
    pub warehouse_id: String,
    pub reservation_id: String,
    pub biz_no: String,
    pub transfer_id: String,
    pub request_id: String,
}

pub type MovementPageKey = (Time, EventId);

impl Connection<'_> {
    /// `batch` is the key of the batch's index.
    pub async fn batch_movements(
        &mut self,
        batch: &Key,
        after: Option<MovementPageKey>,
        limit: usize,
    ) -> Result<Page<BatchMovement, MovementPageKey>> {
        let (time, event) = after.unwrap_or_default();
        let statement = query(
            "SELECT event_id, create_time, to_json(kind)::text AS kind, quantity::text,
                    warehouse_id, reservation_id, biz_no, transfer_id, request_id
             FROM stockade.batch_movements
             WHERE (owner_id, sku_id, batch_no) = ($owner, $sku, $batch) AND (create_time, event_id) > ($time, $event)
             ORDER BY create_time, event_id LIMIT $limit",
        )
        .bind("owner", batch.owner_id.as_str())
        .bind("sku", batch.sku_id.as_str())
        .bind("batch", batch.id.as_str())
        .bind("time", At(time))
        .bind("event", event.0)
        .bind("limit", rows_for(limit));
        let parse = |row: &PgRow| {
            let quantity = Quantity::parse_signed(row.try_get("quantity")?)
                .map_err(|error| Error::Unreadable(format!("a batch's movement {error}")))?;
            let At(create_time) = row.try_get("create_time")?;
            Ok(BatchMovement {
                event_id: EventId(row.try_get("event_id")?),
                create_time,
                kind: serde_json::from_str(row.try_get("kind")?)?,
                quantity,
                warehouse_id: row.try_get("warehouse_id")?,
                reservation_id: row.try_get("reservation_id")?,
                biz_no: row.try_get("biz_no")?,
                transfer_id: row.try_get("transfer_id")?,
                request_id: row.try_get("request_id")?,
            })
        };
        Ok(Page::new(self.page(statement, parse).await?, limit, |row| {
            (row.create_time, row.event_id)
        }))
    }
}
