//! Synchronous standbys, and the commits that wait for them.
//!
//! A standby is a [`Postgres`], so it is stopped, restarted and promoted like any other.

use super::Postgres;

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
        self.standby_is_streaming().await;
        standby
    }

    /// Returns once its synchronous standby is connected and has caught up.
    pub async fn standby_is_streaming(&self) {
        self.until(&format!(
            "EXISTS (SELECT FROM pg_stat_replication WHERE application_name = '{NAME}'
                     AND state = 'streaming' AND (sync_state = 'sync' OR pg_is_in_recovery()))"
        ))
        .await;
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
