//! Keeps what was read from files in step with them.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};

use crate::periodic::{Periodic, repeat};

const INTERVAL: Duration = Duration::from_secs(1);

/// Gives the contents of `paths` to `apply` now, and returns the work that does so whenever they
/// change. From then on, a failure is logged and leaves the last good contents in force.
pub async fn follow<A>(
    what: &'static str,
    paths: Vec<PathBuf>,
    apply: A,
) -> anyhow::Result<impl Future<Output = ()>>
where
    A: FnMut(&[Vec<u8>]) -> anyhow::Result<()> + Send + 'static,
{
    let mut files = Files { what, paths, apply, applied: Vec::new() };
    files.load().await?;
    Ok(repeat(files))
}

struct Files<A> {
    what: &'static str,
    paths: Vec<PathBuf>,
    apply: A,
    applied: Vec<Vec<u8>>,
}

impl<A: FnMut(&[Vec<u8>]) -> anyhow::Result<()>> Files<A> {
    /// Compares contents, since Kubernetes swaps a Secret by way of symbolic links, which changes
    /// neither the path's own inode nor its time. Says whether anything changed.
    async fn load(&mut self) -> anyhow::Result<bool> {
        let (what, mut contents) = (self.what, Vec::new());
        for path in &self.paths {
            let read = tokio::fs::read(path).await;
            contents.push(read.with_context(|| format!("cannot read {}", path.display()))?);
        }
        if contents == self.applied {
            return Ok(false);
        }
        (self.apply)(&contents).with_context(|| {
            let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy()).collect();
            format!("cannot use the {what} in {}", paths.join(", "))
        })?;
        self.applied = contents;
        Ok(true)
    }
}

impl<A: FnMut(&[Vec<u8>]) -> anyhow::Result<()> + Send + 'static> Periodic for Files<A> {
    const NAME: &'static str = "reloader";

    async fn round(&mut self) -> anyhow::Result<Duration> {
        let (what, loaded) = (self.what, self.load().await);
        if loaded.map_err(|error| anyhow!("keeping the last good {what}: {error:#}"))? {
            tracing::info!("reloaded the {what}");
        }
        Ok(INTERVAL)
    }
}
