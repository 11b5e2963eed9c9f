//! Offers calls to replicas, from a number of callers or at a rate, and counts the answers.

use std::{
    cell::{Cell, RefCell},
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures_util::{
    StreamExt,
    future::{try_join, try_join_all},
    stream::FuturesUnordered,
};
use hdrhistogram::Histogram;
use stockade_tests::harness::{PATIENCE, Replica};
use tokio::time::{interval, timeout};
use tonic::Code;

use crate::{
    link::{Call, Link},
    usage::Cpu,
};

pub const CALLERS: usize = 256;
const CALLERS_PER_LINK: usize = 128;
const SAMPLE_EVERY: u64 = 127;
const MOST_SAMPLES: usize = 10_000;
/// At a set rate, no more are sent while this many are unanswered.
const MOST_IN_FLIGHT: usize = 50_000;

/// One caller's next call.
#[derive(Clone, Copy)]
pub struct Turn {
    /// Counts the calls of all callers, from 0.
    pub index: u64,
    /// Counts this caller's calls, from 0.
    pub count: u64,
    prefix: u32,
}

impl Turn {
    /// The caller's prefix and its counter.
    pub fn id(self) -> String {
        format!("{:08x}-{:08}", self.prefix, self.count)
    }

    /// A random UUID, which is the same each time that it is asked for.
    pub fn uuid(self) -> String {
        uuid_from(u64::from(self.prefix) << 32 | self.count)
    }

    /// The same caller's turn that was `calls` before this one.
    pub fn earlier(self, calls: u64) -> Self {
        Self { count: self.count - calls, ..self }
    }
}

pub fn uuid_from(seed: u64) -> String {
    let bytes = fastrand::Rng::with_seed(seed).u128(..).to_le_bytes();
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

/// What to offer. It ends when the time or the calls run out.
#[derive(Clone)]
pub struct Load {
    replicas: Vec<SocketAddr>,
    callers: usize,
    rate: Option<f64>,
    warm_up: Duration,
    time: Duration,
    calls: u64,
    expected: Code,
    may_shed: bool,
    sampled: bool,
    is_roaming: bool,
}

fn warm_up_for(time: Duration) -> Duration {
    (time / 3).min(Duration::from_secs(2))
}

impl Load {
    /// [`CALLERS`] callers, each of which sends its next call as soon as it has an answer.
    pub fn new(replica: &Replica, time: Duration) -> Self {
        Self {
            replicas: vec![replica.address()],
            callers: CALLERS,
            rate: None,
            warm_up: warm_up_for(time),
            time,
            calls: u64::MAX,
            expected: Code::Ok,
            may_shed: false,
            sampled: false,
            is_roaming: false,
        }
    }

    /// Exactly this many calls, however long they take.
    pub fn exactly(replica: &Replica, calls: u64) -> Self {
        Self::new(replica, Duration::from_hours(1)).at_most(calls).without_warm_up()
    }

    /// Shares the callers with another replica.
    pub fn and(mut self, replica: &Replica) -> Self {
        self.replicas.push(replica.address());
        self
    }

    /// Sends each call to any of the replicas, where a caller would otherwise keep to one.
    pub fn roaming(self) -> Self {
        Self { is_roaming: true, ..self }
    }

    pub fn lasting(self, time: Duration) -> Self {
        Self { warm_up: warm_up_for(time), time, ..self }
    }

    pub fn callers(self, callers: usize) -> Self {
        Self { callers, ..self }
    }

    /// Sends this many a second whether or not they are answered. Latency counts from when a call
    /// was due, so a stall shows in every call that it delays.
    pub fn rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// For calls that use something up. The warm-up takes no more than a fifth of them.
    pub fn at_most(self, calls: u64) -> Self {
        Self { calls, ..self }
    }

    pub fn without_warm_up(self) -> Self {
        Self { warm_up: Duration::ZERO, ..self }
    }

    pub fn expecting(self, expected: Code) -> Self {
        Self { expected, ..self }
    }

    /// `UNAVAILABLE` is counted as shed. Any other unexpected status is always an error.
    pub fn may_shed(self) -> Self {
        Self { may_shed: true, ..self }
    }

    /// Keeps some replies, to be decoded afterwards.
    pub fn sampled(self) -> Self {
        Self { sampled: true, ..self }
    }

    pub async fn run(&self, next: impl Fn(Turn) -> Call) -> Result<Measured> {
        let links = self.callers.div_ceil(CALLERS_PER_LINK).next_multiple_of(self.replicas.len());
        let addresses = self.replicas.iter().cycle().take(links);
        let run = Run {
            load: self,
            next: &next,
            links: try_join_all(addresses.map(|&address| Link::open(address))).await?,
            start: Instant::now(),
            warm: Cell::new(None),
            sent: Cell::new(0),
            measured: RefCell::new(Measured::new(self.callers)),
        };
        let offer = async {
            match self.rate {
                Some(rate) => run.paced(rate).await,
                None => try_join_all((0..self.callers).map(|n| run.caller(n))).await.map(drop),
            }
        };
        let limit = self.warm_up + self.time + PATIENCE;
        timeout(limit, offer).await.context("calls went unanswered")??;

        let mut measured = run.measured.into_inner();
        measured.elapsed = run.warm.get().context("the warm-up took all the time")?.elapsed();
        measured.sent = run.sent.get();
        Ok(measured)
    }

    /// Runs `self` while `other` goes on, and gives both results.
    pub async fn beside<T>(
        &self,
        other: impl Future<Output = Result<T>>,
        next: impl Fn(Turn) -> Call,
    ) -> Result<(Measured, T)> {
        try_join(self.run(next), other).await
    }
}

struct Run<'a> {
    load: &'a Load,
    next: &'a dyn Fn(Turn) -> Call,
    links: Vec<Link>,
    start: Instant,
    /// When the warm-up ended.
    warm: Cell<Option<Instant>>,
    sent: Cell<u64>,
    measured: RefCell<Measured>,
}

impl Run<'_> {
    /// The next call's index, unless the run is over.
    fn admit(&self, now: Instant) -> Option<u64> {
        let (load, index) = (self.load, self.sent.get());
        if self.warm.get().is_none() && (now - self.start >= load.warm_up || index > load.calls / 5)
        {
            self.warm.set(Some(now));
        }
        let in_time = self.warm.get().is_none_or(|warm| now < warm + load.time);
        (in_time && index < load.calls).then(|| self.sent.replace(index + 1))
    }

    async fn caller(&self, caller: usize) -> Result<()> {
        let (prefix, mut now) = (fastrand::u32(..), Instant::now());
        for count in 0.. {
            let Some(index) = self.admit(now) else { break };
            now = self.call(caller, Turn { index, count, prefix }, now).await?;
        }
        Ok(())
    }

    async fn paced(&self, rate: f64) -> Result<()> {
        let callers = self.load.callers;
        let prefixes: Vec<_> = (0..callers).map(|_| fastrand::u32(..)).collect();
        let mut ticks = interval(Duration::from_millis(1));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        let mut in_flight = FuturesUnordered::new();
        'offering: loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {}
                Some(answered) = in_flight.next() => {
                    let _: Instant = answered?;
                    continue;
                }
            }
            let now = Instant::now();
            while in_flight.len() < MOST_IN_FLIGHT {
                let due = self.start + Duration::from_secs_f64(self.sent.get() as f64 / rate);
                if due > now {
                    break;
                }
                let Some(index) = self.admit(now) else { break 'offering };
                let (caller, count) = (index as usize % callers, index / callers as u64);
                let turn = Turn { index, count, prefix: prefixes[caller] };
                in_flight.push(self.call(caller, turn, due));
            }
        }
        self.measured.borrow_mut().offered =
            self.sent.get() as f64 / self.start.elapsed().as_secs_f64();
        while in_flight.next().await.transpose()?.is_some() {}
        Ok(())
    }

    /// Returns the time of the answer.
    async fn call(&self, caller: usize, turn: Turn, due: Instant) -> Result<Instant> {
        let sample = self.load.sampled && turn.index.is_multiple_of(SAMPLE_EVERY);
        let link = if self.load.is_roaming { fastrand::usize(..) } else { caller };
        let reply = self.links[link % self.links.len()].send(&(self.next)(turn), sample).await?;
        let now = Instant::now();
        let shed = self.load.may_shed && reply.code == Code::Unavailable;
        if reply.code != self.load.expected && !shed {
            bail!("expected {:?}, but a call ended with {}", self.load.expected, reply.error());
        }
        if self.warm.get().is_some() {
            let measured = &mut *self.measured.borrow_mut();
            if shed {
                measured.shed.record(now - due);
            } else {
                measured.latency.record(now - due);
                measured.by_caller[caller] += 1;
                if sample && measured.samples.len() < MOST_SAMPLES {
                    measured.samples.push(reply.message);
                }
            }
        }
        Ok(now)
    }
}

/// What a load saw after its warm-up.
#[derive(Clone)]
pub struct Measured {
    /// Of the calls that got the expected answer. Only they count towards the rate.
    pub latency: Latency,
    pub shed: Latency,
    pub by_caller: Vec<u64>,
    pub samples: Vec<Vec<u8>>,
    pub elapsed: Duration,
    /// With the warm-up.
    pub sent: u64,
    /// The rate that was really sent, if one was set.
    pub offered: f64,
    pub cpu: Option<Cpu>,
    /// The largest replica's, at the end.
    pub resident_mib: Option<f64>,
    /// How long after the last write the feed and Redis had it.
    pub drain: Option<Duration>,
}

impl Measured {
    fn new(callers: usize) -> Self {
        Self {
            latency: Latency::new(),
            shed: Latency::new(),
            by_caller: vec![0; callers],
            samples: Vec::new(),
            elapsed: Duration::ZERO,
            sent: 0,
            offered: 0.0,
            cpu: None,
            resident_mib: None,
            drain: None,
        }
    }

    /// The answers and time of both, with the CPU and memory of the later.
    pub fn and(self, mut later: Self) -> Self {
        later.latency.0 += self.latency.0;
        later.elapsed += self.elapsed;
        later.samples.extend(self.samples);
        later
    }

    pub fn rate(&self) -> f64 {
        self.latency.count() as f64 / self.elapsed.as_secs_f64()
    }
}

/// A distribution of durations.
#[derive(Clone)]
pub struct Latency(Histogram<u64>);

impl Latency {
    pub fn new() -> Self {
        Self(Histogram::new(3).expect("a valid precision"))
    }

    pub fn record(&mut self, time: Duration) {
        self.0.record(time.as_micros() as u64).expect("the histogram grows");
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn p50_ms(&self) -> f64 {
        self.0.value_at_quantile(0.5) as f64 / 1e3
    }

    pub fn longest_ms(&self) -> f64 {
        self.0.max() as f64 / 1e3
    }

    pub fn p99_ms(&self) -> f64 {
        self.0.value_at_quantile(0.99) as f64 / 1e3
    }
}
