//! One scenario's deployment: its own database and replicas, and measuring on them.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use stockade_api::v1::{DeliveryState, ExplainStockRequest};
use stockade_tests::harness::{self, OWNER, Replica, WAREHOUSE};
use tokio::time::{sleep, timeout};

use crate::{
    bench::{Bench, Stocked},
    link::Call,
    load::{Load, Measured, Turn},
    requests::{location, receive, sku},
    usage::{Cpu, resident_mib},
};

const LONGEST_DRAIN: Duration = Duration::from_mins(5);

pub struct Site<'a> {
    bench: &'a Bench,
    url: String,
    /// The first one.
    pub replica: Replica,
    replicas: RefCell<Vec<Replica>>,
}

impl<'a> Site<'a> {
    pub async fn open(bench: &'a Bench, url: String) -> Self {
        let replica = bench.stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
        Self { bench, url, replicas: RefCell::new(vec![replica.clone()]), replica }
    }

    pub async fn add_replica(&self, env: &[(&str, &str)]) -> Replica {
        let env = [&[("STOCKADE_DATABASE_URL", self.url.as_str())], env].concat();
        let replica = self.bench.stack.add_replica(&env).await;
        self.replicas.borrow_mut().push(replica.clone());
        replica
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.url).await?)
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connect().await?).await?;
        Ok(())
    }

    /// The usual load on the first replica.
    pub fn load(&self) -> Load {
        Load::new(&self.replica, self.bench.time())
    }

    /// Makes calls that set a scenario up, and lets the feed catch up with them.
    pub async fn prepare(&self, calls: u64, next: impl Fn(Turn) -> Call) -> Result<()> {
        self.bench.report.step("preparing");
        Load::exactly(&self.replica, calls).run(next).await?;
        self.drain().await.map(drop)
    }

    /// Writes each item once, as a replica that has been in service has. An item's first write on a
    /// new replica has to read it, and PostgreSQL logs each page whole after the copy's checkpoint.
    pub async fn break_in(&self, stocked: Stocked) -> Result<()> {
        self.bench.report.step("writing each item once");
        self.receive_all(Stocked { positions: 1, ..stocked }).await
    }

    /// Receives stock at every position, and lets the feed catch up.
    pub async fn receive_all(&self, Stocked { items, positions }: Stocked) -> Result<()> {
        let lines = items * positions;
        let receipts = Load::exactly(&self.replica, lines.div_ceil(1000)).callers(4);
        let receipts = receipts.run(|turn| {
            let part = turn.index * 1000..lines.min((turn.index + 1) * 1000);
            receive(turn, part.map(|n| (sku(n / positions), location(n % positions))))
        });
        receipts.await?;
        self.drain().await.map(drop)
    }

    /// Runs a load, and adds what it cost.
    pub async fn measure(&self, load: &Load, next: impl Fn(Turn) -> Call) -> Result<Measured> {
        self.bench.report.step("measuring");
        let replicas = self.replicas.borrow().clone();
        let cpu = || self.bench.options.cpu.then(|| Cpu::so_far(&self.bench.stack, &replicas));
        let before = cpu();
        let mut measured = load.run(next).await?;
        measured.cpu = cpu().zip(before).map(|(now, before)| now.per_call(before, measured.sent));
        measured.resident_mib = self.resident_mib();
        Ok(measured)
    }

    /// [`measure`](Self::measure), and then how far behind the feed and Redis were.
    pub async fn measure_writes(
        &self,
        load: &Load,
        next: impl Fn(Turn) -> Call,
    ) -> Result<Measured> {
        let mut measured = self.measure(load, next).await?;
        measured.drain = Some(self.drain().await?);
        Ok(measured)
    }

    /// Measures two loads whose difference is smaller than the machine's drift, in many short turns.
    pub async fn in_turns(
        &self,
        loads: [(&Load, &dyn Fn(Turn) -> Call); 2],
    ) -> Result<[Measured; 2]> {
        let mut turns = [Vec::new(), Vec::new()];
        for side in [0, 1, 1, 0].repeat(20) {
            let (load, next) = loads[side];
            turns[side]
                .push(self.measure(&load.clone().lasting(self.bench.time() / 10), next).await?);
        }
        Ok(turns.map(|turns| turns.into_iter().reduce(Measured::and).expect("each had turns")))
    }

    pub fn resident_mib(&self) -> Option<f64> {
        (self.replicas.borrow().iter())
            .filter_map(|replica| resident_mib(replica.server().process().pid()))
            .max_by(f64::total_cmp)
    }

    /// How long one more write takes to reach Redis. The feed is in order, so all others have then.
    pub async fn drain(&self) -> Result<Duration> {
        const MARKER: &str = "drain-marker";
        self.bench.report.step("draining the feed");
        let start = Instant::now();
        self.replica.send(harness::receive(MARKER, 1)).await?;
        let explain = ExplainStockRequest {
            owner_id: OWNER.into(),
            warehouse_id: WAREHOUSE.into(),
            sku_id: MARKER.into(),
        };
        let delivered = async {
            loop {
                let changes = self.replica.send(explain.clone()).await?.changes;
                if changes.first().is_some_and(|c| c.delivery_state() == DeliveryState::Delivered) {
                    return Ok(start.elapsed());
                }
                sleep(Duration::from_millis(10).max(start.elapsed() / 20)).await;
            }
        };
        timeout(LONGEST_DRAIN, delivered).await.context("the feed did not reach Redis")?
    }

    /// Ends a scenario that wrote.
    pub async fn verify(self) -> Result<()> {
        self.bench.report.step("verifying the ledger");
        let found = self.replica.discrepancies().await?;
        ensure!(found.is_empty(), "the ledger does not verify: {:?}", found[0]);
        self.bench.clear().await;
        Ok(())
    }
}
