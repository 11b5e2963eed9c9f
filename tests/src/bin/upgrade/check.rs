//! Migrates under the release's replicas while they are busy, leaves them running beside the new
//! ones, and then compares what clients were told with the ledger.

use std::{
    collections::HashMap,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use futures_util::{
    StreamExt, TryStreamExt,
    future::{join_all, try_join_all},
    stream,
};
use stockade_api::v1::{AdjustLine, AdjustStockRequest, Change, WatchChangesRequest};
use stockade_tests::harness::{
    OWNER, Replica, Stack, WAREHOUSE, eventually, receive, request_id, reserve,
};
use tokio::time::sleep;

use crate::load::{Load, OLD_REPLICAS, Read, SKUS, Write};

/// Longer than the freshness window.
const PHASE: Duration = Duration::from_secs(3);
const FRESHNESS_WINDOW: Duration = Duration::from_secs(2);
/// How far a replica's reading of the time may be from the clients'.
const SLACK: Duration = Duration::from_millis(50);

/// The changes that [`lose_reserved_stock`] makes.
const LOSS_CHANGES: usize = 3;

/// Each SKU's changes, in the order of their versions from 1.
type Ledger = HashMap<String, Vec<Change>>;

pub async fn run(release: PathBuf) -> Result<()> {
    let stack = Stack::builder().replicas(OLD_REPLICAS).program(release).start().await;
    let first = stack.replica(0).send(WatchChangesRequest::default()).await?.message().await?;
    let cursor = first.context("the stream ended")?.cursor;
    for sku in SKUS {
        stack.replica(0).send(receive(sku, 1_000_000)).await?;
    }

    lose_reserved_stock(&stack.replica(0)).await?;

    let load = Load::default();
    let upgrade = async {
        sleep(PHASE).await;
        stack.upgrade().await;
        let migrated = SystemTime::now();
        for old in stack.replicas() {
            eventually("the release's replicas are unready", async || !old.is_ready().await).await;
        }
        sleep(PHASE).await;
        let (new, _) = tokio::join!(stack.add_replica(&[]), stack.add_replica(&[]));
        sleep(PHASE).await;
        load.is_stopped.set(true);
        Ok((migrated, new))
    };
    let orders = try_join_all((0..32).map(|_| load.order(&stack)));
    let looks = async { Ok(join_all((0..4).map(|_| load.look(&stack))).await) };
    let ((migrated, new), ..) = tokio::try_join!(upgrade, orders, looks)?;

    let (writes, reads) = (load.writes.into_inner(), load.reads.into_inner());
    let ledger = follow(&new, cursor, SKUS.len() + LOSS_CHANGES + writes.len()).await?;
    check_writes(&writes, &ledger, migrated, &new).await?;
    reads.iter().try_for_each(|read| check_read(read, &writes, &ledger))?;
    check_loss_is_filled(&new).await?;

    let by_release = writes.iter().filter(|write| write.is_by_release).count();
    let late_reads = reads.iter().filter(|read| read.is_by_release && read.sent > migrated).count();
    let counts = [by_release, writes.len() - by_release, late_reads];
    ensure!(!counts.contains(&0), "a phase had no answers: {counts:?}");
    stack.finish().await;
    println!(
        "PASSED: {by_release} writes before the upgrade and {} after it; {} display reads, {late_reads} of \
         them from the release after the migration.",
        writes.len() - by_release,
        reads.len(),
    );
    Ok(())
}

/// Leaves an order for 5 with only 2.
async fn lose_reserved_stock(old: &Replica) -> Result<()> {
    old.send(receive("lost", 5)).await?;
    old.send(reserve("short", &[("lost", 5)])).await?;
    let loss = AdjustStockRequest {
        request_id: request_id(),
        owner_id: OWNER.into(),
        warehouse_id: WAREHOUSE.into(),
        reason: "broken".into(),
        lines: vec![AdjustLine { sku_id: "lost".into(), delta: "-3".into(), ..Default::default() }],
        ..Default::default()
    };
    old.send(loss).await?;
    Ok(())
}

async fn check_loss_is_filled(new: &Replica) -> Result<()> {
    new.send(receive("lost", 4)).await?;
    let stock = new.stock("lost").await;
    ensure!(
        stock == (6, 5, 1),
        "an order that lost stock under the release was not filled: {stock:?}"
    );
    Ok(())
}

/// Reads `count` changes from a cursor that the release issued, and checks that there are no more.
async fn follow(replica: &Replica, cursor: String, count: usize) -> Result<Ledger> {
    let watch = WatchChangesRequest { cursor: Some(cursor), ..Default::default() };
    let (mut stream, mut ledger) = (replica.send(watch).await?, Ledger::new());
    for heartbeats in 0.. {
        let seen = || ledger.values().map(Vec::len).sum::<usize>();
        ensure!(heartbeats < 3, "the feed has {} changes for {count} writes", seen());
        if heartbeats > 0 && seen() == count {
            break;
        }
        while let Some(message) = stream.message().await?.filter(|next| !next.changes.is_empty()) {
            for change in message.changes {
                let changes = ledger.entry(change.sku_id.clone()).or_default();
                ensure!(change.version == changes.len() as u64 + 1, "out of order: {change:?}");
                changes.push(change);
            }
        }
    }
    Ok(ledger)
}

fn change_at<'l>(ledger: &'l Ledger, sku: &str, version: u64) -> Result<&'l Change> {
    let found = ledger[sku].get(usize::try_from(version)?.wrapping_sub(1));
    found.with_context(|| format!("the ledger lacks version {version} of {sku}"))
}

async fn check_writes(
    writes: &[Write],
    ledger: &Ledger,
    migrated: SystemTime,
    new: &Replica,
) -> Result<()> {
    let check = async |Write { request, change, is_replay, is_by_release, sent, .. }: &Write| {
        let is_late = *is_by_release && !is_replay && *sent > migrated;
        ensure!(!is_late, "the release wrote after the migration: {change:?}");
        let stored = change_at(ledger, &change.sku_id, change.version)?;
        ensure!(stored.event_id == change.event_id, "{change:?} was lost");
        let again = request.clone().send(new).await?;
        ensure!(again.replayed && again.changes == [change.clone()], "replayed as {again:?}");
        Ok(())
    };
    stream::iter(writes).map(check).buffer_unordered(256).try_collect::<()>().await?;
    let mut shipped = 0;
    for sku in SKUS {
        let (on_hand, reserved, _) = new.stock(sku).await;
        ensure!(reserved == 0, "{sku} has {reserved} reserved");
        shipped += usize::try_from(1_000_000 - on_hand)?;
    }
    ensure!(shipped == writes.len() / 2, "{shipped} shipped for {} orders", writes.len() / 2);
    Ok(())
}

fn check_read(Read { reply, sent, .. }: &Read, writes: &[Write], ledger: &Ledger) -> Result<()> {
    let freshness = reply.freshness.as_ref().context("no freshness")?;
    let as_of = SystemTime::try_from(freshness.as_of_time.context("no as_of_time")?)?;
    ensure!(
        freshness.stale || as_of + FRESHNESS_WINDOW + SLACK >= *sent,
        "not marked stale: {reply:?}"
    );
    let Some(stock) = &reply.stock else { return Ok(()) };
    let stored = change_at(ledger, &stock.sku_id, stock.version)?;
    let is_true = (&stock.on_hand, &stock.available) == (&stored.on_hand, &stored.available);
    ensure!(is_true, "{stock:?} is not {stored:?}");
    let is_missed = |write: &Write| {
        write.answered + SLACK < as_of
            && write.change.version > stock.version
            && write.change.sku_id == stock.sku_id
    };
    ensure!(!writes.iter().any(is_missed), "a write before its as_of_time is missing: {reply:?}");
    Ok(())
}
