//! Says in words what is wrong with an item's copies, and what to do. The runbook in
//! `docs/operations.md` is keyed by these sentences.

use std::time::Duration;

use super::facts::{Facts, Held};
use crate::{
    admin::drift::Drift,
    store::{delivery::FailedDelivery, health::FeedBlocker},
};

/// A replica, the relay or the writer that is this far behind is worth a remark.
const NOTABLE_LAG: Duration = Duration::from_secs(2);

impl Facts {
    pub(super) fn diagnose(&self) -> Vec<String> {
        let (version, mut remarks) = (self.truth.version, Vec::new());
        if version == 0 {
            remarks.push("The primary has no such item. Ids are case-sensitive: check the owner, warehouse and SKU.".to_owned());
        }
        remarks.extend(self.troubles.iter().map(|trouble| (*trouble).to_owned()));
        remarks.extend(self.on_tier("Redis", &self.redis));
        remarks.extend(self.on_tier("This replica", &self.local));
        remarks.extend(self.failure.as_ref().map(on_failure));
        remarks.extend(self.on_lags());
        remarks.extend(self.on_controls());
        if remarks.is_empty() {
            remarks.push(format!(
                "All is well: the primary is at version {version}, and no cache holds anything else. A page that shows another version keeps a copy of its own."
            ));
        }
        remarks
    }

    fn on_tier(&self, name: &str, held: &Held) -> Option<String> {
        let truth = self.truth.version;
        Some(match held {
            Held::Empty | Held::NotConfigured => return None,
            Held::Garbage => format!(
                "{name} holds garbage, which counts as a miss. `stockade cache repair` replaces it."
            ),
            Held::Unreachable => {
                format!("{name} is unreachable, so replicas read the database instead.")
            }
            Held::Entry(entry) => match (Drift::between(entry, &self.truth)?, entry.version) {
                (Drift::Behind, version) => format!(
                    "{name} is behind: it has version {version}, and the primary {truth}. That is never shown as fresher than it is. If it lasts, run `stockade cache repair`."
                ),
                (Drift::Ahead, version) => format!(
                    "{name} is ahead: it has version {version}, and the primary only {truth}. Run `stockade cache repair`."
                ),
                (Drift::Content, version) => format!(
                    "{name} has version {version} with other content than the primary. Run `stockade cache repair`."
                ),
            },
        })
    }

    fn on_lags(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        let cause = match &self.blocker {
            Some(FeedBlocker { pid, table_name: Some(table) }) => {
                Some(format!("The session with pid {pid} has locked {table}."))
            }
            _ if self.relay_lag <= NOTABLE_LAG => None,
            Some(FeedBlocker { pid, table_name: None }) => {
                Some(format!("The session with pid {pid} holds its advisory lock."))
            }
            None => Some("The replica's log says why.".to_owned()),
        };
        if let Some(cause) = cause {
            let seconds = self.relay_lag.as_secs();
            remarks.push(format!("The relay has moved nothing for {seconds} s, so old answers are marked stale. {cause}"));
        }
        let writer_lag = self.oldest_pending.map_or(Duration::ZERO, |time| self.now.since(time));
        if writer_lag > NOTABLE_LAG && !matches!(self.redis, Held::NotConfigured) {
            let seconds = writer_lag.as_secs();
            remarks.push(format!("The Redis writer is {seconds} s behind. Replicas read changed items from the database meanwhile."));
        }
        for report in &self.replicas {
            let lag = self.now.since(report.as_of_time);
            if lag > NOTABLE_LAG + self.relay_lag {
                let (replica, seconds) = (&report.replica, lag.as_secs());
                remarks.push(format!("Replica {replica} is {seconds} s behind the feed. It has stopped, or marks its answers stale."));
            }
        }
        remarks
    }

    fn on_controls(&self) -> impl Iterator<Item = String> {
        let controls = self.controls.iter().flat_map(|controls| {
            [
                (!controls.bypass_items.is_empty(), "makes this item bypass the caches"),
                (controls.pause_redis_writer, "has paused the Redis writer"),
                (controls.forbid_primary_loads, "forbids display loads from the primary"),
            ]
        });
        controls.filter(|(holds, _)| *holds).map(|(_, what)| format!("An incident control {what}."))
    }
}

fn on_failure(failure: &FailedDelivery) -> String {
    let FailedDelivery { attempts, last_error, next_attempt_time, .. } = failure;
    let next = if next_attempt_time.is_some() {
        "It will be retried."
    } else {
        "It is dead: mend the cause, then run `stockade events retry`."
    };
    format!("Redis has refused this item {attempts} times ({last_error}). {next}")
}
