//! The folder of one Redis server, and starting the server there.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::Context;
use nix::sys::signal::Signal;

use super::{Process, create_private_folder, programs};

/// A folder that holds one Redis server's configuration, log and socket.
pub struct RedisHome {
    folder: PathBuf,
    program: PathBuf,
}

impl RedisHome {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let program = programs::redis_server()
            .context("redis-server was not found; run `scripts/install run`, or put it on PATH")?;
        create_private_folder(folder)?;
        Ok(Self { folder: folder.into(), program })
    }

    /// Starts a server with `config` as its redis.conf, or a Sentinel if `config` has Sentinel's
    /// directives. It holds only copies, so it saves nothing unless told to.
    pub fn start(&self, config: &str) -> anyhow::Result<Process> {
        fs::write(self.folder.join("redis.conf"), format!("save \"\"\n{config}\n"))?;
        let mut command = Command::new(&self.program);
        command.arg("redis.conf").current_dir(&self.folder).env("LC_ALL", "C").stdin(Stdio::null());
        if config.lines().any(|line| line.starts_with("sentinel ")) {
            command.arg("--sentinel");
        }
        Process::spawn("Redis", &mut command, &self.folder.join("redis.log"), Signal::SIGKILL)
    }
}
