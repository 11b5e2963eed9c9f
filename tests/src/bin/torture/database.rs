//! The primary and its synchronous standby, as one server after another takes each role.

use std::{cell::RefCell, sync::Arc, time::Duration};

use stockade_tests::harness::Postgres;
use tokio::time::timeout;

const STANDBY_CATCHES_UP: Duration = Duration::from_secs(20);

pub const SETTINGS: [&str; 4] = [
    // A short log keeps PostgreSQL's own crash recovery from taking up the run.
    "max_wal_size=192MB",
    // A standby that was down or is new finds the log that it has missed.
    "wal_keep_size=512MB",
    // PostgreSQL looks for a deadlock only after this long, and Stockade stops waiting at 200 ms.
    "deadlock_timeout=20ms",
    // The default would leave files in /dev/shm for each primary that is killed for good.
    "dynamic_shared_memory_type=mmap",
];

pub struct Database {
    primary: RefCell<Arc<Postgres>>,
    standby: RefCell<Arc<Postgres>>,
    /// Of the servers that are gone, oldest first.
    retired_logs: RefCell<Vec<String>>,
}

/// A standby of the standby. It lets a promoted server wait for a synchronous standby from its
/// first commit, so that no acknowledged write is ever on one server alone.
pub struct Spare(Postgres);

impl Database {
    pub async fn start(primary: Arc<Postgres>) -> Self {
        let standby = Arc::new(primary.start_synchronous_standby().await);
        Self { primary: primary.into(), standby: standby.into(), retired_logs: RefCell::default() }
    }

    pub fn primary(&self) -> Arc<Postgres> {
        self.primary.borrow().clone()
    }

    pub fn standby(&self) -> Arc<Postgres> {
        self.standby.borrow().clone()
    }

    pub async fn start_spare(&self) -> Spare {
        Spare(self.standby().start_synchronous_standby().await)
    }

    /// Makes the standby the primary, and `spare` its standby.
    pub async fn promote(&self, Spare(spare): Spare) {
        self.standby().promote().await;
        self.primary.replace(self.standby.replace(Arc::new(spare)));
    }

    /// Returns once commits are confirmed again, and says whether the standby had to be replaced. Now
    /// and then one does not rejoin after a fault, and an operator would take a new copy too.
    pub async fn restore_standby(&self) -> bool {
        let (primary, standby) = (self.primary(), self.standby());
        let is_stuck = timeout(STANDBY_CATCHES_UP, primary.streams_to(&standby)).await.is_err();
        if is_stuck {
            self.retire(standby).await;
            self.standby.replace(Arc::new(primary.start_synchronous_standby().await));
        }
        is_stuck
    }

    /// Kills a server if it is running, and keeps only its log.
    pub async fn retire(&self, former: Arc<Postgres>) {
        former.kill().await;
        self.retired_logs.borrow_mut().push(former.log());
        // Deleting its data would hold up the clients, which share this thread.
        tokio::task::spawn_blocking(move || drop(former));
    }

    /// The log of every server that there has been, oldest first.
    pub fn logs(&self) -> Vec<String> {
        let mut logs = self.retired_logs.borrow().clone();
        logs.extend([self.primary().log(), self.standby().log()]);
        logs
    }
}
