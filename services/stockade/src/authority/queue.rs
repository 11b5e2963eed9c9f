//! The jobs that wait in a lane. Owners take turns, so one's backlog delays no other.

use std::collections::VecDeque;

use foldhash::HashMap;
use parking_lot::Mutex;
use stockade_core::OwnerId;
use tokio::sync::Notify;

use super::Job;

/// How many of the sweeper's jobs may wait for one owner. It finds the others again later.
const MOST_SWEEPS: usize = 512;

/// Jobs that are served in the order of their coming: one owner's calls, or its expiries.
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
    /// None is empty.
    flows: HashMap<Flow, VecDeque<Job>>,
    /// Each of `flows`, in the order of their next turns.
    turns: VecDeque<Flow>,
    /// The jobs that have a caller.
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
            let State { flows, turns, calls } = &mut *self.state.lock();
            let jobs = flows.entry(flow.clone()).or_default();
            let is_full =
                if flow.is_sweep { jobs.len() >= MOST_SWEEPS } else { *calls >= self.most_calls };
            if is_full && !jobs.is_empty() {
                return false;
            }
            *calls += usize::from(!flow.is_sweep);
            if jobs.is_empty() {
                turns.push_back(flow);
            }
            jobs.push_back(job);
        }
        self.arrival.notify_one();
        true
    }

    pub fn waiting(&self) -> Option<Job> {
        let State { flows, turns, calls } = &mut *self.state.lock();
        let flow = turns.pop_front()?;
        let jobs = flows.get_mut(&flow)?;
        let job = jobs.pop_front();
        *calls -= usize::from(!flow.is_sweep);
        if jobs.is_empty() {
            flows.remove(&flow);
        } else {
            turns.push_back(flow);
        }
        job
    }

    /// Waits for a job. It may be cancelled without losing one.
    pub async fn next(&self) -> Job {
        loop {
            match self.waiting() {
                Some(job) => return job,
                None => self.arrival.notified().await,
            }
        }
    }

    /// Gives jobs the places back that they had, before all that have come since.
    pub fn give_back(&self, jobs: Vec<Job>) {
        if jobs.is_empty() {
            return;
        }
        let State { flows, turns, calls } = &mut *self.state.lock();
        for job in jobs.into_iter().rev() {
            let flow = Flow::of(&job);
            *calls += usize::from(!flow.is_sweep);
            flows.entry(flow.clone()).or_default().push_front(job);
            turns.retain(|other| *other != flow);
            turns.push_front(flow);
        }
        self.arrival.notify_one();
    }
}
