//! A child process that writes to a log file and never outlives its parent.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use parking_lot::Mutex;

use super::tether::Tether;

const POLL: Duration = Duration::from_millis(10);
/// Long enough for crash recovery on a busy machine.
const START_LIMIT: Duration = Duration::from_mins(3);
const STOP_LIMIT: Duration = Duration::from_secs(30);
const LOG_TAIL_LINES: usize = 40;

/// A running program. It gets its stop signal when this is dropped or this process dies.
pub struct Process {
    name: String,
    log: PathBuf,
    stop: Signal,
    pid: Pid,
    /// The tether goes when the child is reaped, because its id may then be given to a stranger.
    child: Mutex<(Child, Option<Tether>)>,
}

impl Process {
    /// Starts `command` with its output appended to `log`.
    pub fn spawn(
        name: &str,
        command: &mut Command,
        log: &Path,
        stop: Signal,
    ) -> anyhow::Result<Self> {
        let output = (File::options().create(true).append(true).open(log))
            .with_context(|| format!("cannot write {}", log.display()))?;
        let child = command
            .stdout(output.try_clone()?)
            .stderr(output)
            // Ctrl-C then reaches only the parent, which stops its children in order.
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        let pid = Pid::from_raw(child.id().cast_signed());
        let process = Self {
            name: name.into(),
            log: log.into(),
            stop,
            pid,
            child: Mutex::new((child, None)),
        };
        let script = format!(r#"kill -{} "$1"; kill -CONT "$1""#, stop as i32);
        process.child.lock().1 = Some(Tether::new(&script, pid.to_string())?);
        Ok(process)
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Sends a signal, unless the process has ended.
    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        if reap(&mut child).is_none() {
            let _ = kill(self.pid, signal);
        }
    }

    /// How the process ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        reap(&mut self.child.lock())
    }

    pub async fn exited(&self) -> ExitStatus {
        let mut pause = POLL;
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            tokio::time::sleep(pause).await;
            pause = (pause + POLL / 10).min(POLL * 20);
        }
    }

    /// Waits for the process to end, and fails with its log unless it succeeded.
    pub async fn succeeded(&self) -> anyhow::Result<()> {
        let status = self.exited().await;
        if status.success() { Ok(()) } else { Err(self.failure(status)) }
    }

    /// Waits until `ready` holds, and fails with the log if the process ends first.
    pub async fn wait_until<F>(&self, ready: impl Fn() -> F) -> anyhow::Result<()>
    where
        F: Future<Output = bool>,
    {
        let start = Instant::now();
        while !ready().await {
            if let Some(status) = self.exit_status() {
                return Err(self.failure(status));
            }
            if start.elapsed() > START_LIMIT {
                bail!("{} was not ready within {START_LIMIT:?}. {}", self.name, self.log_tail());
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Everything in the log file, earlier runs included.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The log file's name and last lines.
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        format!("The end of {}:\n{tail}", self.log.display())
    }

    pub(super) fn failure(&self, status: ExitStatus) -> anyhow::Error {
        anyhow!("{} ended with {status}. {}", self.name, self.log_tail())
    }
}

fn reap((child, tether): &mut (Child, Option<Tether>)) -> Option<ExitStatus> {
    let status = child.try_wait().ok().flatten()?;
    *tether = None;
    Some(status)
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.stop);
        self.signal(Signal::SIGCONT);
        let start = Instant::now();
        while self.exit_status().is_none() {
            if start.elapsed() > STOP_LIMIT {
                self.signal(Signal::SIGKILL);
            }
            thread::sleep(POLL);
        }
    }
}
