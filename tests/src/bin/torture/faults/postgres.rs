//! The faults of PostgreSQL's servers: crashes, failovers and steps of the clock.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use stockade_tests::harness::{Postgres, Proxy};
use tokio::time::{Instant, sleep};

use super::{STALL, a_while, stored};
use crate::{
    clients::{Gate, LONGEST_SHORT_TTL},
    cluster::REPLICAS,
    history::{Answer, Loss, now, request_id},
    run::Run,
    verdict::Promise,
};

/// Longer than the first attempt of a write may take.
const CLIENTS_TIME_OUT: Duration = Duration::from_secs(1);
/// Longer than the pause between two rounds of pruning.
const PRUNING: Duration = Duration::from_millis(5500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PostgresFault {
    Killed,
    Frozen,
    StandbyDown,
    /// The primary is killed, and the standby is promoted.
    Promotion,
    /// The standby is down, a restart makes the waiting commits visible, and a promotion loses them.
    LossAfterRestart,
    /// The same, but the commits become visible because their waits are cancelled.
    LossAfterCancel,
    /// The standby is promoted while the old primary stays up, read-only and with its sessions open.
    Switchover,
    ClockBack,
    ClockAhead,
    /// A reload turns `synchronous_commit` off, and the primary crashes.
    AsynchronousCrash,
}

impl PostgresFault {
    /// Returns when there is a primary with a synchronous standby again. A former primary that is
    /// given back may still be running, and is for the caller to retire.
    pub async fn inflict(self, run: &Run, rng: &mut Rng) -> Option<Arc<Postgres>> {
        let database = &run.cluster.database;
        let primary = database.primary();
        match self {
            Self::Killed => primary.restart().await,
            Self::Frozen => {
                primary.freeze();
                a_while(rng).await;
                primary.thaw();
            }
            Self::StandbyDown => {
                database.standby().kill().await;
                sleep(Duration::from_millis(rng.u64(1000..5000))).await;
                database.standby().restart().await;
            }
            Self::Promotion => {
                let spare = database.start_spare().await;
                primary.kill().await;
                database.promote(spare).await;
                point_links(run, Proxy::redirect);
            }
            Self::LossAfterRestart | Self::LossAfterCancel => self.lose_commits(run, rng).await,
            Self::Switchover => switch_over(run).await,
            Self::ClockBack => step_clock(run, rng, -10 * 60, STALL).await,
            Self::ClockAhead => step_clock(run, rng, 40 * 24 * 60 * 60, PRUNING).await,
            Self::AsynchronousCrash => crash_asynchronously(&primary, rng).await,
        }
        if database.restore_standby().await {
            run.count("standbys that did not rejoin, and were replaced");
        }
        (!Arc::ptr_eq(&primary, &database.primary())).then_some(primary)
    }

    /// Has clients retry writes that only the primary has, and then loses that primary.
    async fn lose_commits(self, run: &Run, rng: &mut Rng) {
        let database = &run.cluster.database;
        let (primary, spare) = (database.primary(), database.start_spare().await);
        if self == Self::LossAfterRestart {
            // Any new commit, even an expiry, would wait for the standby and keep the retries
            // queued behind it. A service that acknowledges too early would then never get to.
            run.gate.replace(Gate::CLOSED);
            sleep(LONGEST_SHORT_TTL + CLIENTS_TIME_OUT).await;
        }
        let from = now();
        database.standby().kill().await;
        if self == Self::LossAfterRestart {
            restart_under_waiting_commits(run, &primary).await;
        } else {
            cancel_waiting_commits(&primary, rng).await;
        }

        // With the links cut, no replica can have seen more than is read here.
        point_links(run, |link, _| link.cut());
        let unanswered = stored::writes(run, |_, write| write.answered > from);
        let committed = stored::answers(&primary, &unanswered).await;
        let reached = stored::versions(&primary).await;
        primary.kill().await;
        database.standby().restart().await;
        database.promote(spare).await;

        let survived = stored::answers(&database.primary(), &unanswered).await;
        let kept = stored::versions(&database.primary()).await;
        let history = &mut *run.history.borrow_mut();
        for &id in committed.difference(&survived) {
            let answer = &history.writes[id].answer;
            run.check(Promise::AwaitsStandby, matches!(answer, Answer::Unknown), None, || {
                format!("{self:?}: the standby never had {}, which got {answer:?}", request_id(id))
            });
        }
        history.losses.push(Loss { from, until: now(), kept, reached });
        point_links(run, |link, target| {
            link.redirect(target);
            link.heal();
        });
        run.gate.replace(Gate::OPEN);
    }
}

/// Calls `point` with each replica's link to the database, and the primary's address.
fn point_links(run: &Run, point: impl Fn(&Proxy, std::net::SocketAddr)) {
    for node in &run.cluster.nodes {
        point(&node.database_link, run.cluster.database.primary().address());
    }
}

/// A few writes time out, and after the restart only those that were committed are sent again.
async fn restart_under_waiting_commits(run: &Run, primary: &Postgres) {
    run.gate.replace(Gate::for_next(4));
    primary.commit_is_waiting().await;
    sleep(CLIENTS_TIME_OUT / 4).await;
    let sent = run.gate.replace(Gate::CLOSED).admitted();
    sleep(CLIENTS_TIME_OUT).await;
    primary.restart().await;
    run.gate.replace(Gate::only(stored::answers(primary, &sent).await));
    sleep(STALL).await;
}

/// Under the full load, both first attempts and retries find that their commits have gone through.
async fn cancel_waiting_commits(primary: &Postgres, rng: &mut Rng) {
    primary.commit_is_waiting().await;
    a_while(rng).await;
    let (start, pause) = (Instant::now(), Duration::from_millis(rng.u64(20..100)));
    while start.elapsed() < STALL {
        primary.cancel_waiting_commits().await;
        sleep(pause).await;
    }
}

async fn switch_over(run: &Run) {
    let database = &run.cluster.database;
    let (old, spare) = (database.primary(), database.start_spare().await);
    old.reload("default_transaction_read_only", "on").await;
    // A transaction that began before the reload can still write, and commits once it is replicated.
    old.until(
        "NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'client backend'
             AND (xact_start < pg_conf_load_time() OR backend_xid IS NOT NULL))",
    )
    .await;
    old.until("pg_current_wal_flush_lsn() <= (SELECT max(flush_lsn) FROM pg_stat_replication)")
        .await;
    database.promote(spare).await;
    point_links(run, Proxy::retarget);
}

/// One replica is cut off meanwhile, so that it has to judge the age of what it shows. Half of the
/// time another restarts, and so has to choose between the two clocks.
async fn step_clock(run: &Run, rng: &mut Rng, seconds: i64, lasting: Duration) {
    let (primary, nodes) = (run.cluster.database.primary(), &run.cluster.nodes);
    let (cut_off, restarts) = (rng.usize(..REPLICAS), rng.bool());
    primary.step_clock(seconds).await;
    if restarts {
        nodes[(cut_off + 1) % REPLICAS].restart_after(async {}).await;
    }
    a_while(rng).await;
    nodes[cut_off].database_link.black_hole();
    sleep(lasting).await;
    nodes[cut_off].database_link.heal();
    primary.step_clock(-seconds).await;
}

async fn crash_asynchronously(primary: &Postgres, rng: &mut Rng) {
    primary.reload("synchronous_commit", "off").await;
    a_while(rng).await;
    // As on a slow disk, commits that do not flush the log themselves now stay in memory.
    let find = "SELECT pid::bigint FROM pg_stat_activity WHERE backend_type = 'walwriter'";
    let wal_writer = primary.number(find).await.try_into().expect("a process id");
    kill(Pid::from_raw(wal_writer), Signal::SIGSTOP).expect("the WAL writer is running");
    sleep(Duration::from_millis(300)).await;
    primary.restart().await;
    primary.reload("synchronous_commit", "on").await;
}
