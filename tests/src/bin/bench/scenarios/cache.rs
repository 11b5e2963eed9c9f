//! Display reads while the caches are in trouble, against reads while all is well.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join;
use stockade_tests::{harness, relay::Stall};
use tokio::time::sleep;

use super::display::{self, popular, warm};
use crate::{
    bench::Bench,
    load::Load,
    report::Target,
    requests::{self, any_sku, location, receive, reserve, sku},
};

/// The default, after which an entry that nothing vouches for is stale.
const FRESHNESS_WINDOW: Duration = Duration::from_secs(2);
const WRITES_PER_SECOND: f64 = 2000.0;

#[derive(Clone, Copy)]
pub enum Trouble {
    ColdStart,
    HotKey,
    MassExpiry,
    StalledRelay,
    RedisDown,
}

pub async fn during(bench: &Bench, trouble: Trouble) -> Result<()> {
    let local = display::usual(bench).await?;
    let stocked = match trouble {
        Trouble::ColdStart | Trouble::RedisDown => bench.spread(),
        _ => popular(bench),
    };
    let items = if matches!(trouble, Trouble::HotKey) { 1 } else { stocked.items };
    let site = bench.site(stocked).await?;
    // The first moments are the point, so they are not left out.
    let load = site.load().without_warm_up().sampled();
    let reads = site.measure(&load, |_| requests::display(any_sku(items)));

    let (what, measured) = match trouble {
        Trouble::ColdStart => ("a new replica and an empty Redis", reads.await?),
        Trouble::RedisDown => {
            bench.stack.redis().kill().await;
            ("a new replica, and Redis killed", reads.await?)
        }
        Trouble::HotKey => {
            let writes = Load::new(&site.add_replica(&[]).await, bench.time());
            let writes = writes.without_warm_up().rate(WRITES_PER_SECOND);
            let (_, reads) = writes.beside(reads, |turn| reserve(turn, [sku(0)])).await?;
            ("another replica changes it 2,000 times a second", reads)
        }
        Trouble::MassExpiry => {
            let writes = Load::exactly(&site.add_replica(&[]).await, items / 100).callers(4);
            warm(&site.replica, items).await?;
            bench.stack.redis().query::<()>(&["FLUSHALL"]).await;
            let writes = writes.run(|turn| {
                receive(turn, (0..100).map(|n| (sku(turn.index * 100 + n), location(0))))
            });
            let (reads, _) = try_join(reads, writes).await?;
            ("Redis is flushed and another replica changes every item", reads)
        }
        Trouble::StalledRelay => {
            warm(&site.replica, items).await?;
            let _stall = Stall::begin(site.connect().await?).await?;
            // With nothing waiting to be moved, the feed would still be complete.
            site.replica.send(harness::receive("unrelayed", 1)).await?;
            sleep(FRESHNESS_WINDOW).await;
            ("the relay has stood still for 2 s", reads.await?)
        }
    };
    let row = display::row("DisplayStock", items, &measured)?.workload(what);
    bench.report.add(row.against(&local, Target::None));
    Ok(())
}
