//! Synchronous standbys, and the commits that wait for them.
//!
//! A standby is a [`Postgres`], so it is stopped, restarted and promoted like any other.

use super::{Postgres, wait::poll};

/// A standby gives its `cluster_name` to the server that it follows.
const NAME: &str = "synchronous";
const WAITING: &str = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

impl Postgres {
    /// Starts a standby that every later commit waits for. Once promoted, it waits for no standby
    /// itself, unless this was called on it: then it does so from its first commit.
    pub async fn start_synchronous_standby(&self) -> Self {
        let settings = [&format!("cluster_name={NAME}"), "wal_retrieve_retry_interval=100ms"];
        let standby = self.start_standby_from(self.address(), &settings).await;
        self.reload("synchronous_standby_names", NAME).await;
        self.streams_to(&standby).await;
        standby
    }

    /// Returns once its synchronous standby is connected and has caught up.
    pub async fn streams_to(&self, standby: &Self) {
        let count = format!(
            "SELECT count(*) FROM pg_stat_replication WHERE application_name = '{NAME}'
             AND state = 'streaming' AND (sync_state = 'sync' OR pg_is_in_recovery())"
        );
        let streaming = poll(async || (self.number(&count).await > 0).then_some(())).await;
        // A release build aborts on a panic, so no server is dropped to print its log.
        let logs = || [self, standby].map(|server| server.process().log_tail()).join("\n");
        assert!(streaming.is_some(), "the standby does not stream\n{}", logs());
    }

    /// Returns once a commit is waiting for the synchronous standby.
    pub async fn commit_is_waiting(&self) {
        self.until(&format!("EXISTS (SELECT {WAITING})")).await;
    }

    /// Cancels those waits, which makes the commits visible on this server alone. Returns how many
    /// there were.
    pub async fn cancel_waiting_commits(&self) -> i64 {
        self.number(&format!("SELECT count(pg_cancel_backend(pid)) {WAITING}")).await
    }
}
