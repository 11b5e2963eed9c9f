//! The processor time and memory of processes, from `/proc`.

use std::fs;

use nix::unistd::Pid;
use stockade_tests::harness::{Replica, Stack, descendants};

/// `/proc` counts in hundredths of a second on every Linux.
const TICK_MICROS: f64 = 10_000.0;

/// Microseconds of the replicas, PostgreSQL, Redis and the load generator, in that order.
#[derive(Clone, Copy)]
pub struct Cpu(pub [f64; 4]);

impl Cpu {
    pub fn so_far(stack: &Stack, replicas: &[Replica]) -> Self {
        let postmaster = stack.postgres().process().pid();
        let backends: f64 = descendants(postmaster).into_iter().map(|pid| micros(pid, false)).sum();
        Self([
            replicas.iter().map(|replica| micros(replica.server().process().pid(), false)).sum(),
            backends + micros(postmaster, true),
            micros(stack.redis().process().pid(), false),
            micros(Pid::this(), false),
        ])
    }

    pub fn per_call(self, before: Self, calls: u64) -> Self {
        Self(std::array::from_fn(|n| (self.0[n] - before.0[n]).max(0.0) / calls as f64))
    }
}

/// User and system time; 0 for a process that has gone.
fn micros(pid: Pid, with_ended_children: bool) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let times =
        after_name.split_whitespace().skip(11).take(if with_ended_children { 4 } else { 2 });
    times.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() * TICK_MICROS
}

pub fn resident_mib(pid: Pid) -> Option<f64> {
    status_mib(pid, "VmRSS:")
}

pub fn peak_resident_mib(pid: Pid) -> Option<f64> {
    status_mib(pid, "VmHWM:")
}

fn status_mib(pid: Pid, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}
