//! A watcher. It follows `WatchChanges`, and takes its cursor to the next replica whenever a stream
//! fails or falls silent, and now and then for no reason.

use std::{cell::Cell, time::Duration};

use fastrand::Rng;
use stockade_api::v1;
use stockade_tests::harness::OWNER;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use crate::{
    cluster::REPLICAS,
    history::{ChangeRef, Time, Watch, digest, time_of},
    items::Item,
    run::Run,
    verdict::Promise,
};

/// Longer than the pause between heartbeats.
const SILENCE: Duration = Duration::from_millis(2500);

pub struct Watcher<'a> {
    run: &'a Run,
    number: usize,
    warehouse: Option<&'static str>,
    /// It has every change that was acknowledged before this.
    pub as_of: Cell<Time>,
}

impl<'a> Watcher<'a> {
    pub fn new(run: &'a Run, warehouse: Option<&'static str>) -> Self {
        let watches = &mut run.history.borrow_mut().watches;
        watches.push(Watch { warehouse, changes: Vec::new() });
        Self { run, number: watches.len() - 1, warehouse, as_of: Cell::new(0) }
    }

    /// Goes on until it is dropped.
    pub async fn watch(&self, mut rng: Rng) {
        let mut cursor = None;
        for replica in (0..REPLICAS).cycle().skip(self.number) {
            let Err(status) = self.follow(replica, &mut cursor, rng.u32(1..1000)).await else {
                continue;
            };
            self.run.count("watch streams that broke, and were resumed");
            let refused = matches!(status.code(), Code::OutOfRange | Code::InvalidArgument);
            self.run.check(Promise::WholeFeed, !refused, None, || {
                format!("a cursor was refused: {}", status.message())
            });
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn follow(
        &self,
        replica: usize,
        cursor: &mut Option<String>,
        messages: u32,
    ) -> Result<(), Status> {
        let request = v1::WatchChangesRequest {
            owner_id: Some(OWNER.into()),
            warehouse_id: self.warehouse.map(Into::into),
            sku_ids: Vec::new(),
            cursor: cursor.clone(),
        };
        let silent = |_| Status::deadline_exceeded("the stream fell silent");
        let opening = self.run.cluster.nodes[replica].client.send(request);
        let mut stream = timeout(SILENCE, opening).await.map_err(silent)??;
        for _ in 0..messages {
            let message = timeout(SILENCE, stream.message()).await.map_err(silent)??;
            let message = message.ok_or_else(|| Status::unavailable("the stream ended"))?;
            self.record(&message);
            *cursor = Some(message.cursor);
        }
        Ok(())
    }

    fn record(&self, message: &v1::WatchChangesResponse) {
        let stock = message.changes.iter().map(|change| ChangeRef {
            item: Item::named(&change.warehouse_id, &change.sku_id),
            version: change.version,
            event: digest(&change.event_id),
        });
        let products = message.product_changes.iter().filter_map(|change| {
            let product = change.product.as_ref()?;
            let (item, event) = (Item::named("", &product.sku_id), digest(&change.event_id));
            Some(ChangeRef { item, version: product.version, event })
        });
        let promised = self.as_of.get();
        let watch = &mut self.run.history.borrow_mut().watches[self.number];
        watch.changes.extend(stock.chain(products).map(|change| (change, promised)));

        self.as_of.set(promised.max(time_of(message.as_of_time)));
        let progress = &mut self.run.progress.borrow_mut();
        progress.feed = progress.feed.max(self.as_of.get());
    }
}
