//! What a committer does after a commit has failed. It is a pure function, so that the whole policy
//! can be read, and is tested, as one table.

use crate::store::Error;

/// A group that conflicts this often in a row is split, so that one job cannot hold up the rest.
const MOST_CONFLICTS: u32 = 10;

/// What is known of a group whose commit has failed.
#[derive(Clone, Copy, Debug, Default)]
#[allow(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct Situation {
    pub job_count: usize,
    /// How many attempts have found a record changed or an id taken since one last succeeded.
    pub conflicts: u32,
    /// Whether these jobs have already been sent again after a lost connection.
    pub has_reconnected: bool,
    /// Whether the rows that another transaction holds have been identified.
    pub has_found_locked_rows: bool,
    /// Whether these jobs have been parked before, for an unidentified lock or too many conflicts.
    pub has_stalled: bool,
    /// Whether the primary's commits are waiting for a synchronous standby that is not there.
    pub is_standby_lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Read, decide and write again. Jobs that need a row which is known to be locked are parked then.
    Retry,
    /// The same, on a new connection. If the lost commit did go through, its request ids are now
    /// taken, and the jobs get their stored answers.
    Reconnect,
    /// Try each half on its own, which in the end leaves the job that is at fault alone.
    Split,
    /// Try again in a while, apart from other jobs.
    Park,
    /// Answer these jobs with the error.
    Fail,
    /// Answer every job in hand with the error, since the database would take none of them.
    FailAll,
}

/// Contention alone never fails a job.
pub fn next(error: &Error, situation: Situation) -> Next {
    let is_alone = situation.job_count == 1;
    match error {
        Error::Stale | Error::Taken if situation.conflicts < MOST_CONFLICTS => Next::Retry,
        // The locks are those of commits that wait for the standby, and will not be freed soon.
        Error::Blocked if situation.is_standby_lost => Next::FailAll,
        Error::Blocked if situation.has_found_locked_rows => Next::Retry,
        Error::Stale | Error::Taken | Error::Blocked if is_alone || situation.has_stalled => {
            Next::Park
        }
        Error::Unavailable(_) if !situation.has_reconnected => Next::Reconnect,
        Error::Unavailable(_) | Error::Busy => Next::FailAll,
        _ if is_alone => Next::Fail,
        _ => Next::Split,
    }
}

/// The optimistic shortcuts that a lane gives up for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Precautions {
    /// Look up request ids, and the ids of new records, rather than assume that they are unused.
    pub check_ids: bool,
    /// Lock items before deciding on them, which is pessimistic locking.
    pub lock_first: bool,
}

impl Precautions {
    pub const CHECK_IDS: Self = Self { check_ids: true, lock_first: false };
    pub const LOCK_FIRST: Self = Self { check_ids: false, lock_first: true };
}

/// The precautions that would have prevented this failure.
pub fn precautions_after(error: &Error) -> Precautions {
    Precautions {
        // A stale read may be that of a record which was assumed not to exist. After a lost
        // connection, the request ids may have been stored.
        check_ids: matches!(error, Error::Stale | Error::Taken | Error::Unavailable(_)),
        lock_first: matches!(error, Error::Stale),
    }
}

#[cfg(test)]
mod tests {
    use super::{Next::*, *};
    use crate::store::Error::{Blocked, Busy, Stale, Taken};

    fn lost() -> Error {
        Error::Unavailable("connection lost".into())
    }

    fn refused() -> Error {
        Error::Refused("a constraint".into())
    }

    #[test]
    fn what_follows_each_failure() {
        let group = Situation { job_count: 8, conflicts: 1, ..Situation::default() };
        let alone = Situation { job_count: 1, ..group };
        for (error, situation, expected) in [
            (Stale, group, Retry),
            (Taken, group, Retry),
            (Stale, Situation { conflicts: 9, ..alone }, Retry),
            (Stale, Situation { conflicts: 10, ..group }, Split),
            (Taken, Situation { conflicts: 10, ..group }, Split),
            (Stale, Situation { conflicts: 10, ..alone }, Park),
            (Taken, Situation { conflicts: 99, ..alone }, Park),
            (Blocked, Situation { has_found_locked_rows: true, conflicts: 99, ..alone }, Retry),
            (Blocked, group, Split),
            (Blocked, alone, Park),
            (Blocked, Situation { has_stalled: true, ..group }, Park),
            (
                Blocked,
                Situation { is_standby_lost: true, has_found_locked_rows: true, ..group },
                FailAll,
            ),
            (Stale, Situation { is_standby_lost: true, ..group }, Retry),
            (lost(), group, Reconnect),
            (lost(), Situation { has_reconnected: true, ..group }, FailAll),
            (Busy, group, FailAll),
            (refused(), group, Split),
            (refused(), Situation { has_stalled: true, ..group }, Split),
            (refused(), alone, Fail),
        ] {
            assert_eq!(next(&error, situation), expected, "{error:?} in {situation:?}");
        }
    }

    #[test]
    fn which_precautions_each_failure_calls_for() {
        for (error, check_ids, lock_first) in [
            (Stale, true, true),
            (Taken, true, false),
            (lost(), true, false),
            (Blocked, false, false),
            (refused(), false, false),
        ] {
            assert_eq!(
                precautions_after(&error),
                Precautions { check_ids, lock_first },
                "{error:?}"
            );
        }
    }
}
