//! The jobs that wait in a lane. Owners are served round robin, so one's backlog delays no other.

use std::collections::VecDeque;

use foldhash::HashMap;
use parking_lot::Mutex;
use stockade_core::OwnerId;
use tokio::sync::Notify;

use super::job::Job;

/// How many of the sweeper's jobs may wait for one owner. It finds the others again later.
const MOST_SWEEPS: usize = 512;

/// Jobs that are served first in, first out: one owner's calls, or the sweeper's jobs for that owner.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Flow {
    owner_id: OwnerId,
    is_sweep: bool,
}

impl Flow {
    fn of(job: &Job) -> Self {
        Self { owner_id: job.submission.request.origin.owner_id.clone(), is_sweep: job.is_sweep }
    }
}

#[derive(Default)]
struct State {
    /// A flow is removed when it has no jobs left.
    flows: HashMap<Flow, VecDeque<Job>>,
    /// Each of `flows`, in the order in which they are served next.
    rotation: VecDeque<Flow>,
    /// How many of the jobs are not the sweeper's.
    calls: usize,
}

pub struct Queue {
    state: Mutex<State>,
    arrival: Notify,
    most_calls: usize,
}

impl Queue {
    pub fn new(most_calls: usize) -> Self {
        Self { state: Mutex::default(), arrival: Notify::new(), most_calls }
    }

    /// Says whether there was room. An owner with nothing waiting always finds some.
    pub fn push(&self, job: Job) -> bool {
        let flow = Flow::of(&job);
        {
            let State { flows, rotation, calls } = &mut *self.state.lock();
            let jobs = flows.entry(flow.clone()).or_default();
            let is_full =
                if flow.is_sweep { jobs.len() >= MOST_SWEEPS } else { *calls >= self.most_calls };
            if is_full && !jobs.is_empty() {
                return false;
            }
            *calls += usize::from(!flow.is_sweep);
            if jobs.is_empty() {
                rotation.push_back(flow);
            }
            jobs.push_back(job);
        }
        self.arrival.notify_one();
        true
    }

    /// The next job, if one is waiting.
    pub fn try_next(&self) -> Option<Job> {
        let State { flows, rotation, calls } = &mut *self.state.lock();
        let flow = rotation.pop_front()?;
        let jobs = flows.get_mut(&flow)?;
        let job = jobs.pop_front();
        *calls -= usize::from(!flow.is_sweep);
        if jobs.is_empty() {
            flows.remove(&flow);
        } else {
            rotation.push_back(flow);
        }
        job
    }

    /// Waits for a job. It may be cancelled without losing one.
    pub async fn next(&self) -> Job {
        loop {
            match self.try_next() {
                Some(job) => return job,
                None => self.arrival.notified().await,
            }
        }
    }

    /// Puts jobs back at the front, in the order that they had.
    pub fn give_back(&self, jobs: Vec<Job>) {
        if jobs.is_empty() {
            return;
        }
        let State { flows, rotation, calls } = &mut *self.state.lock();
        for job in jobs.into_iter().rev() {
            let flow = Flow::of(&job);
            *calls += usize::from(!flow.is_sweep);
            flows.entry(flow.clone()).or_default().push_front(job);
            rotation.retain(|other| *other != flow);
            rotation.push_front(flow);
        }
        self.arrival.notify_one();
    }
}
