//! What a whole run shares: the servers, the stocked databases and the figures measured so far.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use stockade_tests::harness::Stack;

use crate::{
    Options,
    report::{Figure, Report, grouped},
    site::Site,
};

/// The database in which a scenario runs.
const SCRATCH: &str = "scenario";
/// Of 16 MiB each.
const WAL_FILES: usize = 56;
/// A shared machine's speed drifts, so an older figure is no fair baseline.
const BASELINE_AGE: Duration = Duration::from_secs(45);

/// The stock that a scenario starts with. Every position holds more than any run can take.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stocked {
    pub items: u64,
    pub positions: u64,
}

impl Stocked {
    pub const NOTHING: Self = Self { items: 0, positions: 1 };
    pub const ONE_ITEM: Self = Self { items: 1, positions: 1 };

    fn database(self) -> String {
        format!("stocked_{}_{}", self.items, self.positions)
    }
}

pub struct Bench {
    pub options: Options,
    pub report: Report,
    pub stack: Stack,
    templates: RefCell<HashSet<Stocked>>,
    figures: RefCell<HashMap<String, (Figure, Instant)>>,
}

impl Bench {
    pub async fn start(options: Options, report: Report) -> Self {
        let mut stack = Stack::builder()
            .replicas(0)
            .postgres_setting("shared_buffers=1GB")
            .postgres_setting("min_wal_size=1GB");
        for setting in &options.postgres {
            stack = stack.postgres_setting(setting);
        }
        for (name, value) in &options.env {
            stack = stack.env(name, value);
        }
        let stack = stack.start().await;
        // A server in service reuses its log files. A new one stalls every commit while it makes each.
        for _ in 0..WAL_FILES {
            stack
                .postgres()
                .execute("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")
                .await;
        }
        Self { options, report, stack, templates: RefCell::default(), figures: RefCell::default() }
    }

    pub fn time(&self) -> Duration {
        self.options.time()
    }

    /// A data set's size in this run.
    pub fn size(&self, usual: u64) -> u64 {
        usual / self.options.shrink
    }

    pub fn spread(&self) -> Stocked {
        Stocked { items: self.size(100_000), positions: 1 }
    }

    /// A figure that several scenarios compare with. It is measured unless it was lately, so no
    /// [`Site`] may be open.
    pub async fn recent(
        &self,
        name: &str,
        measure: impl Future<Output = Result<Figure>>,
    ) -> Result<Figure> {
        if let Some((known, time)) = self.figures.borrow().get(name)
            && time.elapsed() < BASELINE_AGE
        {
            return Ok(known.clone());
        }
        self.report.step(name);
        let figure = Box::pin(measure).await?;
        self.remember(name, figure.clone());
        Ok(figure)
    }

    pub fn remember(&self, name: &str, figure: Figure) {
        self.figures.borrow_mut().insert(name.into(), (figure, Instant::now()));
    }

    /// A replica in service: [`Bench::site`], where each item has since been written once.
    pub async fn running_site(&self, stocked: Stocked) -> Result<Site<'_>> {
        let site = self.site(stocked).await?;
        site.break_in(stocked).await?;
        Ok(site)
    }

    /// A new replica on a new copy of the stocked database, with an empty Redis.
    pub async fn site(&self, stocked: Stocked) -> Result<Site<'_>> {
        if !self.templates.borrow().contains(&stocked) {
            self.stock(stocked).await?;
            self.templates.borrow_mut().insert(stocked);
        }
        self.report.step("starting");
        Ok(self.open_copy(&stocked.database()).await)
    }

    async fn open_copy(&self, template: &str) -> Site<'_> {
        self.clear().await;
        let copy = format!("CREATE DATABASE {SCRATCH} TEMPLATE {template} STRATEGY FILE_COPY");
        self.stack.postgres().execute(&copy).await;
        Site::open(self, self.url(SCRATCH)).await
    }

    /// Receives the stock through the API, and keeps the database as a template.
    async fn stock(&self, stocked: Stocked) -> Result<()> {
        self.report.step(&format!("stocking {} items", grouped(stocked.items as f64)));
        let site = self.open_copy("postgres").await;
        if stocked.items > 0 {
            site.receive_all(stocked).await?;
            site.execute("VACUUM ANALYZE").await?;
        }
        self.stop_replicas().await;
        let keep = format!("ALTER DATABASE {SCRATCH} RENAME TO {}", stocked.database());
        self.stack.postgres().execute(&keep).await;
        Ok(())
    }

    /// Removes whatever a scenario left, so that none of it competes with the next.
    pub async fn clear(&self) {
        self.stop_replicas().await;
        self.stack.redis().restart().await;
        let drop = format!("DROP DATABASE IF EXISTS {SCRATCH} WITH (FORCE)");
        self.stack.postgres().execute(&drop).await;
    }

    async fn stop_replicas(&self) {
        for replica in self.stack.replicas() {
            replica.kill().await;
        }
    }

    fn url(&self, database: &str) -> String {
        let default = self.stack.postgres().url();
        let (server, _) = default.rsplit_once('/').expect("the URL names a database");
        format!("{server}/{database}")
    }
}
