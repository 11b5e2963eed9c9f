//! What every server under test has in common: it can be killed, frozen and replaced.

use std::{
    process::{Command, ExitStatus},
    sync::Arc,
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use parking_lot::Mutex;
use stockade::dev::Process;

use super::PATIENCE;

/// The current process of a server. Its log is printed if it is dropped by a panic.
pub struct Server(Mutex<Arc<Process>>);

impl Server {
    pub fn new(process: Process) -> Self {
        Self(Mutex::new(Arc::new(process)))
    }

    pub fn process(&self) -> Arc<Process> {
        self.0.lock().clone()
    }

    pub(super) fn replace(&self, process: Process) {
        *self.0.lock() = Arc::new(process);
    }

    pub fn is_running(&self) -> bool {
        self.process().exit_status().is_none()
    }

    /// Everything that it has logged, across restarts.
    pub fn log(&self) -> String {
        self.process().log()
    }

    /// SIGSTOP to all of its processes.
    pub fn freeze(&self) {
        // The parent first, so that it starts no more children.
        self.process().signal(Signal::SIGSTOP);
        self.signal_children(Signal::SIGSTOP);
    }

    /// SIGCONT to all of its processes.
    pub fn thaw(&self) {
        self.signal_children(Signal::SIGCONT);
        self.process().signal(Signal::SIGCONT);
    }

    /// SIGKILL to all of its processes; returns when they are gone.
    pub async fn kill(&self) {
        let process = self.process();
        process.signal(Signal::SIGSTOP);
        // PostgreSQL does not start while a process of its last run holds the shared memory.
        while self.signal_children(Signal::SIGKILL) > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        process.signal(Signal::SIGKILL);
        process.exited().await;
    }

    /// Sends `signal` to its main process and waits for the exit.
    pub async fn stop_with(&self, signal: Signal) -> ExitStatus {
        let process = self.process();
        process.signal(signal);
        tokio::time::timeout(PATIENCE, process.exited()).await.expect("the server exits")
    }

    /// PostgreSQL's children each start a session, so no process group holds them all.
    fn signal_children(&self, signal: Signal) -> usize {
        if !self.is_running() {
            return 0;
        }
        let children = descendants(self.process().pid());
        children.into_iter().filter(|&child| kill(child, signal).is_ok()).count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("\n{}", self.process().log_tail());
        }
    }
}

/// The living processes that descend from `ancestor`.
pub fn descendants(ancestor: Pid) -> Vec<Pid> {
    let living = living_processes();
    let mut found = vec![ancestor];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(living.iter().filter(|(_, of)| *of == parent).map(|(pid, _)| pid));
        next += 1;
    }
    found.split_off(1)
}

/// Whether a process exists and is not a zombie.
pub fn is_alive(pid: Pid) -> bool {
    living_processes().iter().any(|&(living, _)| living == pid)
}

/// Each one's id and its parent's.
fn living_processes() -> Vec<(Pid, Pid)> {
    let ps = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]).output();
    let id = |text: &str| text.parse().ok().map(Pid::from_raw);
    (String::from_utf8_lossy(&ps.expect("ps is installed").stdout).lines())
        .filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [pid, parent, state] if !state.starts_with('Z') => Some((id(pid)?, id(parent)?)),
            _ => None,
        })
        .collect()
}
