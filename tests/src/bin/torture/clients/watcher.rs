//! A watcher. It follows `WatchChanges`, and takes its cursor to the next replica whenever a stream
//! fails or falls silent, and now and then for no reason. If a failover voids its cursor, it goes
//! back to one from before the standby was lost.

use std::{cell::Cell, time::Duration};

use fastrand::Rng;
use stockade_api::v1;
use stockade_tests::harness::{OWNER, reason};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use crate::{
    cluster::REPLICAS,
    history::{ChangeRef, DeadEnd, Standing, Time, Watch, digest, now, time_of, write_id},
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

/// Where a watcher stood after one message.
struct Mark {
    cursor: String,
    received: Time,
    as_of: Time,
    /// How many changes of items it had, and of reservations.
    changes: usize,
    reservations: usize,
}

impl<'a> Watcher<'a> {
    pub fn new(run: &'a Run, warehouse: Option<&'static str>) -> Self {
        let watches = &mut run.history.borrow_mut().watches;
        watches.push(Watch { warehouse, ..Watch::default() });
        Self { run, number: watches.len() - 1, warehouse, as_of: Cell::new(0) }
    }

    /// Goes on until it is dropped.
    pub async fn watch(&self, mut rng: Rng) {
        let mut marks = Vec::new();
        for replica in (0..REPLICAS).cycle().skip(self.number) {
            let Err(status) = self.follow(replica, &mut marks, rng.u32(1..1000)).await else {
                continue;
            };
            if reason(&status) == "CURSOR_EXPIRED" && self.go_back(&mut marks).is_some() {
                self.run.count("cursors that a failover voided");
                continue;
            }
            self.run.count("watch streams that broke, and were resumed");
            let refused = matches!(status.code(), Code::OutOfRange | Code::InvalidArgument);
            self.run.check(Promise::WholeFeed, !refused, None, || {
                format!("a cursor was refused: {}", status.message())
            });
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Takes back what came since the start of the loss that the last cursor is from, if there is one.
    fn go_back(&self, marks: &mut Vec<Mark>) -> Option<()> {
        let (history, last) = (&mut *self.run.history.borrow_mut(), marks.last()?);
        let loss = history.losses.iter().position(|loss| loss.covers(last.received, last.as_of))?;
        marks.retain(|mark| mark.received <= history.losses[loss].from);
        let &Mark { as_of, changes: after, reservations, .. } = marks.last()?;
        self.as_of.set(as_of);
        let watch = &mut history.watches[self.number];
        watch.dead_ends.push(DeadEnd { loss, after, changes: watch.changes.split_off(after) });
        watch.reservations.truncate(reservations);
        Some(())
    }

    async fn follow(
        &self,
        replica: usize,
        marks: &mut Vec<Mark>,
        messages: u32,
    ) -> Result<(), Status> {
        let request = v1::WatchChangesRequest {
            owner_id: Some(OWNER.into()),
            warehouse_id: self.warehouse.map(Into::into),
            sku_ids: Vec::new(),
            cursor: marks.last().map(|mark| mark.cursor.clone()),
        };
        let silent = |_| Status::deadline_exceeded("the stream fell silent");
        let opening = self.run.cluster.nodes[replica].client.send(request);
        let mut stream = timeout(SILENCE, opening).await.map_err(silent)??;
        for _ in 0..messages {
            let message = timeout(SILENCE, stream.message()).await.map_err(silent)??;
            let message = message.ok_or_else(|| Status::unavailable("the stream ended"))?;
            marks.push(self.record(message));
        }
        Ok(())
    }

    fn record(&self, message: v1::WatchChangesResponse) -> Mark {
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
        watch.reservations.extend(message.reservation_changes.iter().map(|change| {
            let standing = Standing {
                id: write_id(&change.reservation_id).expect("one of the run's reservations"),
                version: change.version,
                state: change.state(),
                is_short: change.short,
                is_waiting: change.waiting,
            };
            (standing, promised)
        }));

        self.as_of.set(promised.max(time_of(message.as_of_time)));
        let progress = &mut self.run.progress.borrow_mut();
        progress.feed = progress.feed.max(self.as_of.get());
        Mark {
            cursor: message.cursor,
            received: now(),
            as_of: self.as_of.get(),
            changes: watch.changes.len(),
            reservations: watch.reservations.len(),
        }
    }
}
