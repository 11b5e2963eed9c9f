//! The jobs that wait in a lane, in the order of their coming.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use super::Job;

pub struct Queue {
    /// Jobs that a group has looked at and left. They came before any in the channel.
    passed_over: VecDeque<Job>,
    channel: mpsc::Receiver<Job>,
}

impl Queue {
    pub fn new(channel: mpsc::Receiver<Job>) -> Self {
        Self { passed_over: VecDeque::new(), channel }
    }

    pub fn waiting(&mut self) -> Option<Job> {
        self.passed_over.pop_front().or_else(|| self.channel.try_recv().ok())
    }

    /// Waits for a job. It may be cancelled without losing one.
    pub async fn next(&mut self) -> Option<Job> {
        match self.passed_over.pop_front() {
            Some(job) => Some(job),
            None => self.channel.recv().await,
        }
    }

    /// Hands `take` up to `most` waiting jobs. Those that it gives back keep their places.
    pub fn offer(&mut self, most: usize, take: impl FnMut(Job) -> Option<Job>) {
        let offered = std::iter::from_fn(|| self.waiting()).take(most);
        let mut left: VecDeque<_> = offered.filter_map(take).collect();
        left.append(&mut self.passed_over);
        self.passed_over = left;
    }
}
