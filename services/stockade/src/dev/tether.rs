//! Cleaning up after this process however it ends, SIGKILL included.

use std::{
    ffi::OsStr,
    fs::Permissions,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::Context;
use tempfile::TempDir;

/// A shell that runs a script if this process ends without dropping the tether.
///
/// The shell reads a pipe that only this process holds open, and the kernel closes it at death.
pub(super) struct Tether(Child);

impl Tether {
    /// `script` sees `argument` as `$1`.
    pub(super) fn new(script: &str, argument: impl AsRef<OsStr>) -> anyhow::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", &format!("read -r _; {script}"), "stockade-tether"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Outlives a signal to this process's whole group.
            .process_group(0)
            .spawn()
            .map(Self)
            .context("cannot start /bin/sh")
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A private folder that is deleted when dropped, or when this process dies.
pub struct TempFolder {
    folder: TempDir,
    _tether: Tether,
}

impl TempFolder {
    pub fn new_in(parent: &Path) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("stockade-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .with_context(|| format!("cannot create a folder in {}", parent.display()))?;
        // A server that is still dying can add a file during the first attempt.
        let tether = Tether::new(r#"rm -rf "$1" || { sleep 2; rm -rf "$1"; }"#, folder.path())?;
        Ok(Self { folder, _tether: tether })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
