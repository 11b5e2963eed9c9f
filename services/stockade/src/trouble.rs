//! Conditions of the primary that need an operator. Each is logged when it starts and ends, has a
//! gauge, and is named by `ExplainStock`.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus::IntGaugeVec;

/// A nearly full disk lets some commits through, so one that succeeds does not end a trouble.
const QUIET: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    WritesFailing,
    DiskFull,
    StandbyLost,
    NoSynchronousStandby,
    FsyncOff,
    ClockSkew,
}

impl Trouble {
    const ALL: [Self; 6] = [
        Self::WritesFailing,
        Self::DiskFull,
        Self::StandbyLost,
        Self::NoSynchronousStandby,
        Self::FsyncOff,
        Self::ClockSkew,
    ];

    /// Its label in the metrics, and what it means.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::WritesFailing => ("writes_failing", "Writes are failing in the database."),
            Self::DiskFull => ("disk_full", "The primary's disk is full."),
            Self::StandbyLost => (
                "standby_lost",
                "No synchronous standby confirms commits, so no write can be acknowledged.",
            ),
            Self::NoSynchronousStandby => (
                "no_synchronous_standby",
                "The primary has standbys and commits wait for none, so a failover can lose acknowledged writes.",
            ),
            Self::FsyncOff => (
                "fsync_off",
                "The primary has fsync = off, so a power cut can lose or corrupt anything.",
            ),
            Self::ClockSkew => ("clock_skew", "The primary's clock and this replica's disagree."),
        }
    }
}

pub struct Troubles {
    /// Each that holds, with when it was last seen.
    present: Mutex<BTreeMap<Trouble, Instant>>,
    gauges: IntGaugeVec,
}

impl Troubles {
    pub fn new(gauges: IntGaugeVec) -> Self {
        for trouble in Trouble::ALL {
            gauges.with_label_values(&[trouble.words().0]).set(0);
        }
        Self { present: Mutex::default(), gauges }
    }

    /// `cause` goes to the log alone, as it may hold what a caller must not see.
    pub fn raise(&self, trouble: Trouble, cause: &str) {
        let mut present = self.present.lock();
        if present.insert(trouble, Instant::now()).is_none() {
            let (kind, meaning) = trouble.words();
            self.gauges.with_label_values(&[kind]).set(1);
            tracing::error!(trouble = kind, cause, "{meaning}");
        }
    }

    pub fn clear(&self, trouble: Trouble) {
        self.clear_after(trouble, Duration::ZERO);
    }

    /// Ends the troubles that only failed commits reveal, if none has failed lately.
    pub fn lapse(&self) {
        self.clear_after(Trouble::WritesFailing, QUIET);
        self.clear_after(Trouble::DiskFull, QUIET);
    }

    fn clear_after(&self, trouble: Trouble, quiet: Duration) {
        let mut present = self.present.lock();
        if present.get(&trouble).is_some_and(|seen| seen.elapsed() >= quiet) {
            present.remove(&trouble);
            let (kind, _) = trouble.words();
            self.gauges.with_label_values(&[kind]).set(0);
            tracing::info!(trouble = kind, "the trouble has ended");
        }
    }

    pub fn holds(&self, trouble: Trouble) -> bool {
        self.present.lock().contains_key(&trouble)
    }

    /// A sentence for each that holds.
    pub fn describe(&self) -> Vec<&'static str> {
        self.present.lock().keys().map(|trouble| trouble.words().1).collect()
    }
}
