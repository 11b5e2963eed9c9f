//! The faults, and timing the recovery from each.
//!
//! Two strands run side by side, one breaking Redis and one everything else, so that faults overlap.

mod postgres;
mod stored;

use std::{cell::RefCell, collections::BTreeMap, fs, sync::Arc, time::Duration};

use fastrand::Rng;
use sqlx::{Connection, Executor};
use stockade_tests::{
    harness::{PATIENCE, Postgres, Proxy},
    relay::Stall,
};
use tokio::time::{Sleep, sleep, timeout};

use self::postgres::PostgresFault;
use crate::{
    cluster::{Cluster, Node, REPLICAS},
    history::{SECOND, Time, now},
    items::Item,
    run::{Run, wait},
    verdict::Promise,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    ReplicaKilled,
    ReplicaFrozen,
    Postgres(PostgresFault),
    DatabaseLink(Break),
    ClientLink(Break),
    IdleTransaction,
    RowHeld,
    RelayStalled,
    RedisKilled,
    RedisFrozen,
    RedisFlushed,
    RedisRewound,
    RedisOutOfMemory,
    RedisSlowFill,
    RedisLink(Break),
}

/// What happens to one replica's link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Break {
    Cut,
    Delayed,
    BlackHoled,
    /// Requests arrive and are carried out; their replies come late. This is also a slow fill.
    RepliesHeld,
    /// The same, but the replies never come: the link is cut between a commit and its reply.
    RepliesLost,
}

const AUTHORITY_FAULTS: &[Fault] = &[
    Fault::ReplicaKilled,
    Fault::ReplicaFrozen,
    Fault::Postgres(PostgresFault::Killed),
    Fault::Postgres(PostgresFault::Frozen),
    Fault::Postgres(PostgresFault::StandbyDown),
    Fault::Postgres(PostgresFault::Promotion),
    Fault::Postgres(PostgresFault::LossAfterRestart),
    Fault::Postgres(PostgresFault::LossAfterCancel),
    Fault::Postgres(PostgresFault::Switchover),
    Fault::Postgres(PostgresFault::ClockBack),
    Fault::Postgres(PostgresFault::ClockAhead),
    Fault::Postgres(PostgresFault::AsynchronousCrash),
    Fault::DatabaseLink(Break::Cut),
    Fault::DatabaseLink(Break::Delayed),
    Fault::DatabaseLink(Break::BlackHoled),
    Fault::DatabaseLink(Break::RepliesHeld),
    Fault::DatabaseLink(Break::RepliesLost),
    Fault::ClientLink(Break::BlackHoled),
    Fault::ClientLink(Break::RepliesLost),
    Fault::IdleTransaction,
    Fault::RowHeld,
    Fault::RelayStalled,
];

const REDIS_FAULTS: &[Fault] = &[
    Fault::RedisKilled,
    Fault::RedisFrozen,
    Fault::RedisFlushed,
    Fault::RedisRewound,
    Fault::RedisOutOfMemory,
    Fault::RedisSlowFill,
    Fault::RedisLink(Break::Cut),
    Fault::RedisLink(Break::Delayed),
    Fault::RedisLink(Break::BlackHoled),
];

/// Longer than the default freshness window, so that answers go stale.
const STALL: Duration = Duration::from_millis(2500);

fn a_while(rng: &mut Rng) -> Sleep {
    sleep(Duration::from_millis(rng.u64(150..900)))
}

/// The kinds of each strand whose names contain one of `words`; all of them if there are no words.
pub fn strands(words: &[String]) -> [Vec<Fault>; 2] {
    let is_chosen = |fault: &Fault| {
        words.is_empty() || words.iter().any(|word| format!("{fault:?}").contains(word))
    };
    [AUTHORITY_FAULTS, REDIS_FAULTS].map(|kinds| kinds.iter().copied().filter(is_chosen).collect())
}

/// What is left of a fault when the service can begin to recover.
#[derive(Default)]
struct Aftermath {
    /// See [`Recovery::held_up`].
    held_up: Option<Duration>,
    former_primary: Option<Arc<Postgres>>,
}

/// How long after a fault's end the service was whole again.
#[derive(Clone, Copy, Default)]
pub struct Recovery {
    /// Until every replica had granted a new write. Redis's faults are not timed by this.
    pub writes: Option<Duration>,
    /// Until the feed had reached a watcher, or after a fault of Redis's, Redis.
    pub feed: Duration,
    /// While a replica was frozen: until every busy item had changed and the feed had moved.
    pub held_up: Option<Duration>,
}

pub struct Faults<'a> {
    run: &'a Run,
    /// For writes to resume after PostgreSQL does, and for a frozen replica to stop mattering.
    limit: Duration,
    pub recoveries: RefCell<BTreeMap<Fault, Vec<Recovery>>>,
}

impl<'a> Faults<'a> {
    pub fn new(run: &'a Run, limit: Duration) -> Self {
        Self { run, limit, recoveries: RefCell::default() }
    }

    pub fn count(&self) -> usize {
        self.recoveries.borrow().values().map(Vec::len).sum()
    }

    pub fn each_has_run(&self, kinds: &[Fault]) -> bool {
        kinds.iter().all(|kind| self.recoveries.borrow().contains_key(kind))
    }

    /// Deals out `kinds`, shuffled again and again, until `enough`.
    pub async fn strand(&self, kinds: &[Fault], mut rng: Rng, enough: impl Fn() -> bool) {
        let mut deck = Vec::new();
        while !kinds.is_empty() && !enough() {
            if deck.is_empty() {
                deck.extend(kinds);
                rng.shuffle(&mut deck);
            }
            let fault: Fault = deck.pop().expect("there are faults");
            let began = now();
            let Aftermath { held_up, former_primary } = self.inflict(fault, &mut rng).await;
            let recovery = Recovery { held_up, ..self.recover(fault).await };
            self.judge(fault, recovery);
            if let Some(former) = former_primary {
                if former.is_running() {
                    // A replica that still listens to it has time to call old stock fresh.
                    sleep(STALL).await;
                }
                self.run.cluster.database.retire(former).await;
            }
            if let Fault::Postgres(kind) = fault {
                stored::answers_survive(self.run, &format!("{kind:?}"), began - SECOND).await;
            }
            self.recoveries.borrow_mut().entry(fault).or_default().push(recovery);
            sleep(Duration::from_millis(rng.u64(200..1200))).await;
        }
    }

    async fn inflict(&self, fault: Fault, rng: &mut Rng) -> Aftermath {
        let Cluster { nodes, database, stack } = &self.run.cluster;
        let (postgres, redis, node) =
            (database.primary(), stack.redis(), &nodes[rng.usize(..REPLICAS)]);
        let (a_while, mut aftermath) = (a_while(rng), Aftermath::default());
        match fault {
            Fault::ReplicaKilled => node.restart_after(a_while).await,
            Fault::ReplicaFrozen => aftermath.held_up = Some(self.freeze(node).await),
            Fault::Postgres(kind) => aftermath.former_primary = kind.inflict(self.run, rng).await,
            Fault::DatabaseLink(how) => how.apply(&node.database_link, rng, a_while).await,
            Fault::ClientLink(how) => how.apply(&node.client_link, rng, a_while).await,
            Fault::RedisLink(how) => how.apply(&node.redis_link, rng, a_while).await,
            Fault::IdleTransaction | Fault::RowHeld => {
                let mut session = postgres.connect().await;
                let mut outsider = session.begin().await.expect("a transaction");
                let item = Item::to_write(rng);
                let hold =
                    "SELECT FROM stockade.items WHERE (warehouse_id, sku_id) = ($1, $2) FOR UPDATE";
                let statement = match fault {
                    Fault::RowHeld => sqlx::query(hold).bind(item.warehouse()).bind(item.sku()),
                    _ => sqlx::query("SELECT pg_current_xact_id()"),
                };
                outsider.execute(statement).await.expect("the outsider's statement");
                sleep(Duration::from_millis(rng.u64(500..2000))).await;
                outsider.rollback().await.expect("a rollback");
            }
            Fault::RelayStalled => {
                let _stall =
                    Stall::begin(postgres.connect().await).await.expect("the relay's lock");
                sleep(STALL).await;
            }
            Fault::RedisKilled => {
                redis.kill().await;
                a_while.await;
                redis.restart().await;
            }
            Fault::RedisFrozen => {
                redis.freeze();
                a_while.await;
                redis.thaw();
            }
            Fault::RedisFlushed => redis.query(&["FLUSHALL"]).await,
            Fault::RedisRewound => {
                redis.query::<()>(&["SAVE"]).await;
                a_while.await;
                redis.restart().await;
                fs::remove_file(redis.folder().join("dump.rdb")).expect("Redis saved");
            }
            Fault::RedisOutOfMemory => {
                let set =
                    |bytes| ["CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", bytes];
                redis.query::<()>(&set("1")).await;
                a_while.await;
                redis.query::<()>(&set("0")).await;
            }
            // Old values are on their way to Redis, and find nothing there to be compared with.
            Fault::RedisSlowFill => {
                for node in nodes {
                    node.redis_link.hold_requests();
                }
                a_while.await;
                redis.query::<()>(&["FLUSHALL"]).await;
                for node in nodes {
                    node.redis_link.heal();
                }
            }
        }
        aftermath
    }

    /// Keeps a replica frozen until the others have got past whatever it holds.
    async fn freeze(&self, node: &Node) -> Duration {
        node.replica.freeze();
        let frozen = now();
        let got_past = async || {
            let progress = self.run.progress.borrow();
            let mut busy = Item::stocks().filter(|item| item.is_busy());
            progress.feed > frozen && busy.all(|item| progress.item_changed[item.index()] > frozen)
        };
        let held_up = wait(PATIENCE, got_past).await;
        // It wakes to find that its deadlines have passed and its knowledge is old.
        sleep(STALL.saturating_sub(held_up)).await;
        node.replica.thaw();
        held_up
    }

    async fn recover(&self, fault: Fault) -> Recovery {
        if REDIS_FAULTS.contains(&fault) {
            return Recovery { feed: self.redis_catches_up().await, ..Recovery::default() };
        }
        let (healed, progress) = (now(), &self.run.progress);
        let is_new = |time: &Time| *time > healed;
        let (writes, feed) = tokio::join!(
            wait(PATIENCE, async || progress.borrow().replica_wrote.iter().all(is_new)),
            wait(PATIENCE, async || is_new(&progress.borrow().feed) || self.run.feed_is_broken()),
        );
        Recovery { writes: Some(writes), feed, held_up: None }
    }

    /// Until the Redis writer has passed what is now the feed's head.
    async fn redis_catches_up(&self) -> Duration {
        let explain = Item::stocks().next().expect("there are items").explain();
        let (mut head, mut nodes) = (None, self.run.cluster.nodes.iter().cycle());
        let caught_up = async || {
            let asked = nodes.next().expect("a cycle").replica.send(explain.clone());
            let Ok(Ok(state)) = timeout(Duration::from_secs(1), asked).await else { return false };
            state.redis_step >= *head.get_or_insert(state.feed_step)
        };
        wait(PATIENCE, caught_up).await
    }

    fn judge(&self, fault: Fault, recovery: Recovery) {
        let is_postgres = matches!(fault, Fault::Postgres(_));
        for (what, took, limit) in [
            ("writes resumed", recovery.writes, if is_postgres { self.limit } else { PATIENCE }),
            ("the feed caught up", Some(recovery.feed), PATIENCE),
            ("the other replicas got past it", recovery.held_up, self.limit),
        ] {
            let Some(took) = took else { continue };
            self.run.check(Promise::Recovery, took < limit, None, || {
                format!("{fault:?}: {what} after {took:.1?} or more; the limit is {limit:?}")
            });
        }
    }
}

impl Break {
    async fn apply(self, link: &Proxy, rng: &mut Rng, a_while: impl Future<Output = ()>) {
        match self {
            Self::Cut => link.cut(),
            Self::Delayed => link.delay(Duration::from_millis(rng.u64(5..60))),
            Self::BlackHoled => link.black_hole(),
            Self::RepliesHeld | Self::RepliesLost => link.hold_replies(),
        }
        a_while.await;
        if self == Self::RepliesLost {
            link.cut();
        }
        link.heal();
    }
}
