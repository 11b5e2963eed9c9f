//! The folder of one PostgreSQL server, and running PostgreSQL's programs on it.
//!
//! PostgreSQL refuses to run as root, so root runs it as `postgres` or `nobody`. That account may
//! not be able to traverse the folders above, as under /root. It is handed the folder as an open
//! descriptor instead, so no permission outside the folder changes.

use std::{
    fs::{self, File},
    os::unix::{fs::lchown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User},
};

use super::{
    Process, Stop, create_private_folder,
    programs::{self, Installation},
};

const PREDECESSOR_LIMIT: Duration = Duration::from_secs(15);

/// A folder that holds one PostgreSQL server's data, in `data/`. The log lies beside the folder.
pub struct PostgresHome {
    folder: PathBuf,
    installation: Installation,
    /// Who runs the server when this process is root.
    account: Option<User>,
    /// The `NAME=value` variables that PostgreSQL's programs get beside this process's own.
    env: Vec<String>,
}

impl PostgresHome {
    /// The role that [`initialize`](Self::initialize) creates. It needs no password.
    pub const SUPERUSER: &str = "stockade";

    /// Creates the folder if need be, and finds a PostgreSQL that suits what is in it.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let data_version = fs::read_to_string(folder.join("data/PG_VERSION")).unwrap_or_default();
        let installation = Installation::find(programs::major(&data_version))?;
        let account = Uid::effective().is_root().then(unprivileged_account).transpose()?;
        create_private_folder(folder)?;
        let folder = std::path::absolute(folder)?;
        let home = Self { folder, installation, account, env: Vec::new() };
        home.give_to_server(&home.folder)?;
        Ok(home)
    }

    /// Sets a variable for the programs that are started from now on.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push(format!("{name}={value}"));
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path by which the server reaches `name` in the folder.
    pub fn path_for_server(&self, name: &str) -> PathBuf {
        if self.account.is_some() { Path::new("/proc/self/fd/9") } else { &self.folder }.join(name)
    }

    pub fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    pub fn major_version(&self) -> u32 {
        self.installation.major
    }

    /// The path of one of PostgreSQL's programs, in the server's version.
    pub fn program(&self, name: &str) -> PathBuf {
        self.installation.bin.join(name)
    }

    /// Makes the account that runs the server the owner of `path`.
    pub fn give_to_server(&self, path: &Path) -> anyhow::Result<()> {
        let Some(account) = &self.account else { return Ok(()) };
        lchown(path, Some(account.uid.as_raw()), Some(account.gid.as_raw()))
            .with_context(|| format!("cannot give {} to {}", path.display(), account.name))
    }

    /// Creates an empty database, unless there is data already.
    pub async fn initialize(&self) -> anyhow::Result<()> {
        let options =
            ["--username", Self::SUPERUSER, "--auth=trust", "--encoding=UTF8", "--locale=C"];
        self.create_data("initdb", &options).await
    }

    /// Fills `data/` with `initdb` or `pg_basebackup`, unless it exists. The data gets its name
    /// last, so an interrupted run is never mistaken for a database.
    pub async fn create_data(&self, program: &str, options: &[&str]) -> anyhow::Result<()> {
        if self.data().exists() {
            return Ok(());
        }
        let unfinished = self.folder.join("unfinished");
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        let mut command = self.command(program, "unfinished")?;
        Process::spawn(program, command.args(options), &self.log(), Signal::SIGTERM)?
            .succeeded()
            .await?;
        Ok(fs::rename(unfinished, self.data())?)
    }

    /// Starts the server with `name=value` settings, and waits until it takes connections.
    pub async fn start(&self, settings: &[impl AsRef<str>], stop: Stop) -> anyhow::Result<Process> {
        // The server of a parent that was killed a moment ago may still be shutting down.
        let start = Instant::now();
        while self.postmaster().is_some_and(|(pid, _)| kill(pid, None).is_ok())
            && start.elapsed() < PREDECESSOR_LIMIT
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }

        let mut command = self.command("postgres", "data")?;
        command.args(settings.iter().flat_map(|setting| ["-c", setting.as_ref()]));
        let signal = match stop {
            Stop::Clean => Signal::SIGINT,
            Stop::Immediate => Signal::SIGQUIT,
        };
        let server = Process::spawn("PostgreSQL", &mut command, &self.log(), signal)?;
        server.wait_until(|| async { self.postmaster() == Some((server.pid(), true)) }).await?;
        Ok(server)
    }

    /// The process that postmaster.pid names, and whether it is ready: lines 1 and 8.
    fn postmaster(&self) -> Option<(Pid, bool)> {
        let file = fs::read_to_string(self.data().join("postmaster.pid")).ok()?;
        let mut lines = file.lines().map(str::trim);
        let pid = Pid::from_raw(lines.next()?.parse().ok()?);
        Some((pid, lines.nth(6) == Some("ready")))
    }

    fn log(&self) -> PathBuf {
        self.folder.with_extension("log")
    }

    fn command(&self, program: &str, data: &str) -> anyhow::Result<Command> {
        let mut command;
        if let Some(account) = &self.account {
            command = Command::new("/bin/sh");
            command
                .args(["-c", r#"exec env "$@" 9<&0 </dev/null"#, "sh"])
                .stdin(File::open(&self.folder)?)
                .uid(account.uid.as_raw())
                .gid(account.gid.as_raw());
        } else {
            command = Command::new("env");
            command.stdin(Stdio::null());
        }
        // `env` sets the variables, since they may name files that the shell cannot reach yet.
        command.args(&self.env).arg(self.program(program));
        command.arg("-D").arg(self.path_for_server(data));
        command.current_dir("/").env("LC_ALL", "C");
        Ok(command)
    }
}

fn unprivileged_account() -> anyhow::Result<User> {
    ensure!(cfg!(target_os = "linux"), "PostgreSQL refuses to run as root; run this without sudo");
    ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?).context(
        "PostgreSQL refuses to run as root, and there is no `postgres` or `nobody` account",
    )
}
