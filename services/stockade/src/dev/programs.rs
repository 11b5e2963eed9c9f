//! Finds the installed PostgreSQL and Redis, on PATH or where installers put them.

use std::{
    cmp::Reverse,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};
use nix::unistd::Uid;

const OLDEST_POSTGRES: u32 = 15;

/// Folders whose entries with this prefix each hold one version: Debian, Red Hat and Homebrew.
const POSTGRES_PLACES: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
];
const REDIS_PLACES: &str =
    "/usr/bin:/usr/local/bin:/opt/homebrew/bin:/home/linuxbrew/.linuxbrew/bin";

/// Where `scripts/install` puts the servers' programs. Root runs PostgreSQL under another account,
/// which cannot enter root's home.
pub fn private_programs() -> Option<PathBuf> {
    if Uid::effective().is_root() {
        return Some("/opt/stockade/servers/bin".into());
    }
    Some(env::home_dir()?.join(".cache/stockade/servers/bin"))
}

/// One installed version of the PostgreSQL server.
#[derive(Debug)]
pub(super) struct Installation {
    pub(super) bin: PathBuf,
    pub(super) major: u32,
}

impl Installation {
    /// Finds the version that wrote existing data, or else the one on PATH, or else the system's
    /// newest, or else the private one.
    pub(super) fn find(data_major: Option<u32>) -> anyhow::Result<Self> {
        let on_path = (which::which_all("initdb").into_iter().flatten())
            .filter_map(|initdb| Self::at(fs::canonicalize(initdb).ok()?.parent()?));
        let mut packaged: Vec<_> = (POSTGRES_PLACES.iter())
            .flat_map(|(parent, prefix)| {
                (fs::read_dir(parent).into_iter().flatten().flatten())
                    .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
            })
            .filter_map(|entry| Self::at(&entry.path().join("bin")))
            .collect();
        packaged.sort_by_key(|installation| Reverse(installation.major));
        let private = private_programs().into_iter().filter_map(|bin| Self::at(&bin));
        choose(on_path.chain(packaged).chain(private), data_major)
    }

    fn at(bin: &Path) -> Option<Self> {
        let output = Command::new(bin.join("postgres")).arg("--version").output().ok()?;
        Some(Self { bin: bin.into(), major: major(&String::from_utf8_lossy(&output.stdout))? })
    }
}

fn choose(
    mut installed: impl Iterator<Item = Installation>,
    data_major: Option<u32>,
) -> anyhow::Result<Installation> {
    match data_major {
        Some(major) if major < OLDEST_POSTGRES => bail!(
            "this data was written by PostgreSQL {major}, and Stockade needs {OLDEST_POSTGRES} or \
             later; convert it with `pg_upgrade`, or choose another --data-dir"
        ),
        Some(major) => installed.find(|found| found.major == major).with_context(|| {
            format!(
                "this data was written by PostgreSQL {major}, which is not installed; install it \
                 (`apt install postgresql-{major}` or `brew install postgresql@{major}`), or \
                 choose another --data-dir"
            )
        }),
        None => installed.find(|found| found.major >= OLDEST_POSTGRES).with_context(|| {
            format!(
                "no PostgreSQL server of version {OLDEST_POSTGRES} or later was found; run \
                 `scripts/install run`, or put the folder with its `initdb` on PATH"
            )
        }),
    }
}

/// The first number in the output of `postgres --version` or in a `PG_VERSION` file.
pub(super) fn major(version: &str) -> Option<u32> {
    version.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

pub(super) fn redis_server() -> Option<PathBuf> {
    let installed = ["redis-server", "valkey-server"].into_iter().find_map(|name| {
        which::which(name).or_else(|_| which::which_in(name, Some(REDIS_PLACES), "/")).ok()
    });
    installed.or_else(|| which::which_in("redis-server", private_programs(), "/").ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(installed: &[u32], data_major: Option<u32>) -> Result<u32, String> {
        let installed = installed.iter().map(|&major| Installation { bin: PathBuf::new(), major });
        choose(installed, data_major).map(|found| found.major).map_err(|error| error.to_string())
    }

    #[test]
    fn existing_data_keeps_its_version_after_a_newer_one_is_installed() {
        assert_eq!(chosen(&[14, 17, 15], None), Ok(17));
        assert_eq!(chosen(&[14, 17, 15], Some(15)), Ok(15));
    }

    #[test]
    fn a_missing_server_says_what_to_install() {
        assert!(chosen(&[], None).unwrap_err().contains("`scripts/install run`"));
        assert!(chosen(&[14], None).unwrap_err().contains("15 or later"));
        assert!(chosen(&[17], Some(16)).unwrap_err().contains("`apt install postgresql-16`"));
    }

    #[test]
    fn versions_are_read_as_packagers_write_them() {
        assert_eq!(major("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)\n"), Some(15));
        assert_eq!(major("postgres (PostgreSQL) 18beta1\n"), Some(18));
        assert_eq!(major("16\n"), Some(16));
        assert_eq!(major(""), None);
    }
}
