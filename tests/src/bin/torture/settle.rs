//! After the faults: waits for every copy to agree, and reads the ledger for the checker.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use stockade_api::v1::{self, ReservationState, Source};
use stockade_tests::harness::{Client, OWNER, PATIENCE, display};

use crate::{
    check::Ledger,
    clients::{parts, totals_digest},
    cluster::Cluster,
    history::{SECOND, digest, now, time_of},
    items::{Item, Quantity, parse},
    run::{Run, wait},
    verdict::Promise,
};

/// Checks that `look` comes to succeed without anybody's help.
pub async fn converges(run: &Run, mut look: impl AsyncFnMut() -> Result<()>) {
    let mut last = Ok(());
    let succeeds = async || {
        last = look().await;
        last.is_ok()
    };
    wait(PATIENCE, succeeds).await;
    let fault = last.err().map(|error| format!("{error:#}"));
    run.check(Promise::Convergence, fault.is_none(), None, || fault.unwrap_or_default());
}

/// Returns once nothing is left to expire within the hour, so that the ledger is complete.
pub async fn deadlines_pass(client: &Client) -> Result<()> {
    for reservation in open_reservations(client).await? {
        let is_due = reservation.expire_time.is_some()
            && time_of(reservation.expire_time) < now() + 3600 * SECOND;
        ensure!(!is_due, "{} never expired", reservation.reservation_id);
    }
    for item in Item::stocks().filter(|item| item.is_perishable()) {
        let positions = stock(client, item).await?.positions;
        let spoils = |p: &v1::Position| p.expire_time.is_some() && p.locked != p.on_hand;
        ensure!(!positions.iter().any(spoils), "an expired batch of {item} was never locked");
    }
    Ok(())
}

/// Every position has the use that its warehouse's last layout gives it.
pub async fn layouts_are_followed(run: &Run) -> Result<()> {
    let lagging = "SELECT count(*) FROM stockade.positions p JOIN stockade.zones z USING (owner_id, warehouse_id)
                   WHERE p.location_id = z.location_prefix AND p.zone_use <> z.zone_use";
    let lagging = run.cluster.database.primary().number(lagging).await;
    ensure!(lagging == 0, "{lagging} positions do not follow their layout");
    Ok(())
}

pub async fn open_reservations(client: &Client) -> Result<Vec<v1::Reservation>> {
    let state = Some(ReservationState::Active.into());
    let mut request = v1::ListReservationsRequest {
        owner_id: OWNER.into(),
        state,
        page_size: 1000,
        ..Default::default()
    };
    let mut open = Vec::new();
    loop {
        let page = client.send(request.clone()).await?;
        open.extend(page.reservations);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(open);
        }
    }
}

/// What the open inbounds are still to bring of each item.
async fn incoming(client: &Client) -> Result<HashMap<Item, Quantity>> {
    let mut request =
        v1::ListInboundsRequest { owner_id: OWNER.into(), open_only: true, ..Default::default() };
    let mut incoming = HashMap::new();
    loop {
        let page = client.send(request.clone()).await?;
        for inbound in page.inbounds {
            for line in inbound.lines {
                let item = Item::named(&inbound.warehouse_id, &line.sku_id);
                *incoming.entry(item).or_default() += parse(&line.incoming);
            }
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(incoming);
        }
    }
}

/// An item that was never written is at version 0.
async fn stock(client: &Client, item: Item) -> Result<v1::Stock> {
    match client.send(item.get_stock()).await {
        Err(status) if status.code() == tonic::Code::NotFound => Ok(v1::Stock::default()),
        answer => answer?.stock.context("no stock"),
    }
}

pub async fn read_ledger(run: &Run, client: &Client, item: Item) -> Result<Ledger> {
    let mut ledger = Ledger::new(item);
    let mut request = v1::ListChangesRequest {
        owner_id: OWNER.into(),
        warehouse_id: item.warehouse().into(),
        sku_id: item.sku(),
        page_size: 1000,
        ..Default::default()
    };
    while !item.is_product() {
        let page =
            client.send(request.clone()).await.with_context(|| format!("{item}'s ledger"))?;
        for change in page.changes {
            ledger.append(change, &mut run.verdict.borrow_mut());
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    Ok(ledger)
}

/// The stock, the open reservations and the inbounds are what the ledger comes to.
pub async fn books_agree(client: &Client, ledgers: &[Ledger]) -> Result<()> {
    let mut held = HashMap::<Item, (Quantity, Quantity)>::new();
    for reservation in open_reservations(client).await? {
        for part in reservation.lines.iter().flat_map(|line| parts(&reservation, line)) {
            let (reserved, waiting) = held.entry(part.item).or_default();
            *reserved += part.reserved;
            *waiting += part.waiting;
        }
    }
    let incoming = incoming(client).await?;
    for item in Item::stocks() {
        let (ledger, stock) = (&ledgers[item.index()], stock(client, item).await?);
        let last = ledger.last().after;
        let agrees = stock.version == ledger.version()
            && (stock.version == 0 || totals_digest(&stock) == digest(last.totals()));
        ensure!(agrees, "{item}'s ledger comes to {last:?}, but its stock is {stock:?}");
        let (held, waiting) = held.get(&item).copied().unwrap_or_default();
        ensure!(held == last.total.reserved, "reservations hold {held} hundredths of {stock:?}");
        ensure!(waiting == last.waiting, "reservations wait for {waiting} hundredths of {stock:?}");
        let incoming = incoming.get(&item).copied().unwrap_or(0);
        ensure!(incoming == last.incoming, "inbounds bring {incoming} hundredths of {stock:?}");
    }
    let found = client.discrepancies().await?;
    ensure!(found.is_empty(), "VerifyLedger found {found:?}");
    Ok(())
}

/// The replica shows the last version of everything as fresh, and Redis has no other.
pub async fn caches_agree(client: &Client, ledgers: &[Ledger]) -> Result<()> {
    let waiting = client.send(v1::ListSyncEventsRequest::default()).await?.events;
    ensure!(waiting.is_empty(), "{} deliveries wait, such as {:?}", waiting.len(), waiting[0]);
    for item in Item::stocks() {
        let last = ledgers[item.index()].version();
        let display = v1::DisplayStockRequest {
            warehouse_id: item.warehouse().into(),
            ..display(&item.sku())
        };
        let shown = client.send(display).await?;
        let is_fresh = shown.freshness.as_ref().is_some_and(|freshness| !freshness.stale);
        let version = shown.stock.as_ref().map_or(0, |stock| stock.version);
        ensure!(is_fresh && version == last, "{item} is at version {last}, but shows {shown:?}");

        let copies = client.send(item.explain()).await?.copies;
        let in_redis =
            copies.iter().find(|copy| copy.source() == Source::Redis).context("no Redis")?;
        let is_current = in_redis.stock.as_ref().map_or(0, |stock| stock.version) == last;
        ensure!(
            is_current || in_redis.state == "empty",
            "{item} is at {last}; Redis has {in_redis:?}"
        );
    }
    Ok(())
}

/// No server panicked or ended of itself, and no PostgreSQL broke a deadlock. Its logs tell that,
/// because its counters do not outlast a crash or a promotion.
pub fn logs_are_clean(run: &Run) {
    let Cluster { nodes, database, .. } = &run.cluster;
    let replicas = nodes.iter().map(|node| (node.replica.log(), "panicked at"));
    let databases = database.logs().into_iter().map(|log| (log, "deadlock detected"));
    for (log, alarm) in replicas.chain(databases) {
        let found =
            log.find(alarm).map(|at| log[at..].lines().take(6).collect::<Vec<_>>().join("\n"));
        run.check(Promise::Convergence, found.is_none(), None, || found.unwrap_or_default());
    }

    let (primary, standby) = (database.primary(), database.standby());
    for server in nodes.iter().map(|node| node.replica.server()).chain([&**primary, &**standby]) {
        run.check(Promise::Convergence, server.is_running(), None, || {
            format!("a server has ended:\n{}", server.process().log_tail())
        });
    }
}
