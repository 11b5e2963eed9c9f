//! Gives a change to each item that a new layout affects, a page at a time, so that the caches follow.
//! Decisions do not wait for it, since each reads the layout itself.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use futures_util::{StreamExt, stream};
use stockade_core::{Key, Record, SkuId};
use tokio::time::timeout;
use tonic::{Code, Status};

use super::{
    Answered, Authority,
    sweeper::{own_request, sweep_item},
};
use crate::{
    periodic::{Periodic, jittered},
    store::{ItemFilter, Store, warehouses::Rezoning},
};

const ITEMS_A_PAGE: usize = 2000;
/// The jobs that it keeps in the owner's lane, which is the most that an order waits behind.
const JOBS_AT_ONCE: usize = 640;
const PAUSE: Duration = Duration::from_millis(200);
/// A page that takes longer is given up, for any replica to try again.
const LEASE: Duration = Duration::from_secs(3);

pub struct Rezoner {
    store: Arc<Store>,
    authority: Arc<Authority>,
}

impl Rezoner {
    pub fn new(store: Arc<Store>, authority: Arc<Authority>) -> Self {
        Self { store, authority }
    }

    /// Says whether the item needs no second look. A sweep that changed nothing may have been decided on
    /// an outdated copy. One that failed is passed over, so that it holds up no others.
    async fn sweep(&self, key: Key, size: usize) -> bool {
        let request = own_request("layout", &key, sweep_item(&key));
        let Some(answer) = self.authority.sweep(request, size) else { return false };
        match answer.await {
            Ok(Ok(Answered { answer, has_effect, .. })) => has_effect || answer.is_refusal,
            Ok(Err(failure)) => Status::from(failure).code() != Code::Unavailable,
            Err(_) => false,
        }
    }

    /// Sweeps the next page. Returns the last SKU that is done with, unless that is the last of all.
    async fn sweep_page(&self, rezoning: &Rezoning) -> anyhow::Result<Option<SkuId>> {
        let Key { owner_id, warehouse_id, .. } = rezoning.warehouse.clone();
        let after = (owner_id.clone(), warehouse_id.clone(), rezoning.after.clone());
        let filter = ItemFilter {
            owner_id: Some(owner_id),
            warehouse_id: Some(warehouse_id),
            ..ItemFilter::default()
        };
        loop {
            // Only the pools for lists plan a statement for its filter.
            let mut connection = self.store.reads.get().await?;
            let Some(Record::Warehouse(warehouse)) =
                connection.read_one(&rezoning.warehouse).await?
            else {
                return Ok(None);
            };
            let page = connection.items(&filter, Some(&after), ITEMS_A_PAGE).await?;
            drop(connection);

            // An item that cannot be read cannot be sold either.
            let lagging = page.rows.into_iter().filter_map(|((key, item), _)| {
                let item = item.ok().filter(|item| item.lags(&warehouse))?;
                Some(self.sweep(key, Record::Item(item.into()).rough_bytes()))
            });
            let sweeps = stream::iter(lagging.collect::<Vec<_>>()).buffer_unordered(JOBS_AT_ONCE);
            if sweeps.fold(true, async |all, one| all && one).await {
                return Ok(page.next.map(|(_, _, sku)| sku));
            }
        }
    }
}

impl Periodic for Rezoner {
    const NAME: &'static str = "rezoner";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let rezoning = self.store.background.get().await?.lease_rezoning(LEASE).await?;
        let Some(rezoning) = rezoning else { return Ok(jittered(PAUSE)) };
        let reached = timeout(LEASE, self.sweep_page(&rezoning)).await;
        let reached =
            reached.context("some items have not followed their warehouse's layout yet")??;
        self.store.background.get().await?.advance_rezoning(&rezoning, reached.as_ref()).await?;
        Ok(Duration::ZERO)
    }
}
