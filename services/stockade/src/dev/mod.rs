//! A private PostgreSQL and Redis as children of this process, for `stockade dev` and the tests.

pub mod demo;
mod postgres;
mod process;
mod programs;
mod redis;
mod tether;

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    os::unix::fs::{DirBuilderExt, symlink},
    path::Path,
};

use anyhow::{Context, bail};
use tokio::net::UnixStream;

pub use self::{
    postgres::PostgresHome, process::Process, programs::private_programs, redis::RedisHome,
    tether::TempFolder,
};

/// The servers of one data folder, reachable only through Unix sockets inside it.
///
/// Dropping it stops them. The fields drop in order, so the folder stays locked until they are gone.
pub struct Servers {
    database_url: String,
    redis_url: Option<String>,
    postgres: Process,
    _redis: Option<Process>,
    _shortcut: TempFolder,
    _lock: File,
}

impl Servers {
    /// Starts PostgreSQL, and Redis if it is installed, on the data in `folder`.
    pub async fn start(folder: &Path) -> anyhow::Result<Self> {
        create_private_folder(folder)?;
        let folder = fs::canonicalize(folder)?;
        let lock = lock(&folder)?;

        // A socket's path may have about 100 bytes. The servers bind theirs by a relative name, and
        // clients come through a short link, so the folder's own path can be anything.
        let shortcut = TempFolder::new_in(Path::new("/tmp"))?;
        let link = shortcut.path().join("data");
        symlink(&folder, &link)?;

        let home = PostgresHome::open(&folder.join("postgres"))?;
        home.initialize().await?;
        let postgres = home
            .start(&["listen_addresses=", "port=5432", "unix_socket_directories=."], Stop::Clean)
            .await?;
        let database_url = format!(
            "postgres://{}@localhost:5432/postgres?sslmode=disable&host={}/postgres/data",
            PostgresHome::SUPERUSER,
            link.display()
        );

        let (mut redis, mut redis_url) = (None, None);
        if programs::redis_server().is_some() {
            let server =
                RedisHome::open(&folder.join("redis"))?.start("port 0\nunixsocket socket")?;
            let socket = link.join("redis/socket");
            server.wait_until(|| async { UnixStream::connect(&socket).await.is_ok() }).await?;
            (redis, redis_url) = (Some(server), Some(format!("redis+unix://{}", socket.display())));
        }
        Ok(Self {
            database_url,
            redis_url,
            postgres,
            _redis: redis,
            _shortcut: shortcut,
            _lock: lock,
        })
    }

    pub fn database_url(&self) -> &str {
        &self.database_url
    }

    /// Absent if Redis is not installed.
    pub fn redis_url(&self) -> Option<&str> {
        self.redis_url.as_deref()
    }

    /// Resolves only if PostgreSQL ends by itself, with the reason.
    pub async fn failure(&self) -> anyhow::Error {
        self.postgres.failure(self.postgres.exited().await)
    }
}

/// How PostgreSQL stops when its [`Process`] is dropped. No commit is lost either way.
#[derive(Clone, Copy)]
pub enum Stop {
    /// After a checkpoint, so that the next start is quick.
    Clean,
    /// At once, for data that is about to be deleted.
    Immediate,
}

fn create_private_folder(folder: &Path) -> anyhow::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))
}

fn lock(folder: &Path) -> anyhow::Result<File> {
    let path = folder.join("stockade.lock");
    let file = (File::options().create(true).append(true).open(&path))
        .with_context(|| format!("cannot write to the folder {}", folder.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "another `stockade dev` is using {}; stop it, or choose another --data-dir",
            folder.display()
        ),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", path.display()))
        }
    }
}
