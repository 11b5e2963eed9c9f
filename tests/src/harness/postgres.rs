//! A private PostgreSQL on loopback, and its streaming standbys.

use std::{
    fs::{self, File, Permissions},
    net::SocketAddr,
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use nix::{sys::signal::Signal, unistd::Uid};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, postgres::PgPoolOptions};
use stockade::dev::{PostgresHome, Process, Stop, TempFolder};
use tokio::process::Command;

use super::{
    PATIENCE, Port, Proxy, Server, eventually,
    fake_clock::{FakeClock, real_seconds},
    programs::profile_folder,
    run, temp_folder,
};

/// A server with PostgreSQL's default settings, `fsync` included. It is a [`Server`].
pub struct Postgres {
    server: Server,
    home: PostgresHome,
    settings: Vec<String>,
    port: Port,
    clock: Option<FakeClock>,
    _folder: TempFolder,
}

impl Postgres {
    /// Starts an empty server with extra `name=value` settings.
    pub async fn start(settings: &[&str]) -> Self {
        Self::start_empty(settings, false).await
    }

    /// The same, for [`step_clock`](Self::step_clock). Each of its standbys gets a clock of its own.
    pub async fn start_with_fake_clock(settings: &[&str]) -> Self {
        Self::start_empty(settings, true).await
    }

    async fn start_empty(settings: &[&str], has_fake_clock: bool) -> Self {
        let (folder, home) = empty_home();
        let template = template(&home).await;
        run(Command::new("cp").arg("-Rp").arg(template).arg(home.data())).await.success();
        let settings = settings.iter().map(ToString::to_string).collect();
        Self::launch(folder, home, settings, has_fake_clock).await
    }

    /// Starts a streaming standby of this server.
    pub async fn start_standby(&self) -> Self {
        self.start_standby_from(self.address(), &["cluster_name="]).await
    }

    /// Starts a standby that streams through `proxy`, so that it can be left behind.
    pub async fn start_standby_via(&self, proxy: &Proxy) -> Self {
        self.start_standby_from(proxy.address(), &["cluster_name="]).await
    }

    /// The standby has this server's settings, and then `own`.
    pub(super) async fn start_standby_from(&self, source: SocketAddr, own: &[&str]) -> Self {
        let (folder, home) = empty_home();
        let url = url_at(source);
        let options = ["--dbname", &url, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
        home.create_data("pg_basebackup", &options).await.expect("a base backup");
        let settings = self.settings.iter().cloned().chain(own.iter().map(ToString::to_string));
        Self::launch(folder, home, settings.collect(), self.clock.is_some()).await
    }

    async fn launch(
        folder: TempFolder,
        mut home: PostgresHome,
        mut settings: Vec<String>,
        has_fake_clock: bool,
    ) -> Self {
        let clock = has_fake_clock.then(|| FakeClock::install(&mut home));
        let port = Port::reserve();
        // The last value of a setting counts, so these replace those that a standby inherits.
        settings.extend([
            format!("port={}", port.number()),
            "listen_addresses=127.0.0.1".into(),
            "unix_socket_directories=".into(),
        ]);
        let process = start_process(&home, &settings, has_fake_clock).await;
        Self { server: Server::new(process), home, settings, port, clock, _folder: folder }
    }

    /// Kills it if it is running, then starts it on the same port and data.
    pub async fn restart(&self) {
        self.kill().await;
        self.server.replace(start_process(&self.home, &self.settings, self.clock.is_some()).await);
    }

    /// A clean shutdown.
    pub async fn stop(&self) {
        self.stop_with(Signal::SIGINT).await;
    }

    /// Makes a standby a primary.
    pub async fn promote(&self) {
        // Until it has been promoted, replay can cancel any statement, even one that waits for that.
        let promote = "SELECT CASE WHEN pg_is_in_recovery() THEN pg_promote(true, 1) ELSE true END";
        eventually("the standby is promoted", async || {
            sqlx::query_scalar(promote).fetch_one(&mut self.connect().await).await.unwrap_or(false)
        })
        .await;
    }

    /// Changes a setting by `ALTER SYSTEM` and a reload, and returns when it is in force. `value` is
    /// written as `SHOW` prints it. It outlasts a restart, and later standbys inherit it.
    pub async fn reload(&self, name: &str, value: &str) {
        self.execute(&format!("ALTER SYSTEM SET {name} = '{value}'")).await;
        self.execute("SELECT pg_reload_conf()").await;
        self.until(&format!("current_setting('{name}') = '{value}'")).await;
    }

    /// Steps its wall clock, back if `seconds` is negative, and returns when the server shows the
    /// new time, which takes up to a second. Steps add up, and outlast a restart.
    pub async fn step_clock(&self, seconds: i64) {
        let offset = self.clock.as_ref().expect("the server has a fake clock").step(seconds).await;
        eventually("the server's clock has stepped", async || {
            let before = real_seconds();
            let shown = self.number("SELECT floor(extract(epoch FROM now()))::bigint").await;
            (before..=real_seconds()).contains(&(shown - offset))
        })
        .await;
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        url_at(self.address())
    }

    /// The URL that reaches it through `proxy`.
    pub fn url_via(&self, proxy: &Proxy) -> String {
        url_at(proxy.address())
    }

    /// A new pool, which connects on first use.
    pub fn pool(&self) -> PgPool {
        PgPoolOptions::new()
            .acquire_timeout(PATIENCE)
            .connect_lazy(&self.url())
            .expect("a valid URL")
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url()).await.expect("PostgreSQL takes a connection")
    }

    /// Runs statements that must succeed, on a connection of their own.
    pub async fn execute(&self, sql: &str) {
        let done = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connect().await).await;
        done.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    /// The one `bigint` that a query gives.
    pub async fn number(&self, sql: &str) -> i64 {
        let found =
            sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut self.connect().await).await;
        found.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Waits until an SQL condition holds.
    pub async fn until(&self, condition: &str) {
        let sql = format!("SELECT count(*) WHERE {condition}");
        eventually(condition, async || self.number(&sql).await == 1).await;
    }

    /// The path of `pg_dump`, `psql` or another program, in the server's version.
    pub fn program(&self, name: &str) -> PathBuf {
        self.home.program(name)
    }

    /// Writes a file that only the server can read into its data folder, such as `server.key`.
    pub fn put_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.home.data().join(name);
        fs::write(&path, contents).expect("the data folder is writable");
        fs::set_permissions(&path, Permissions::from_mode(0o600)).expect("the file is ours");
        self.home.give_to_server(&path).expect("the file is ours");
    }
}

impl Deref for Postgres {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

async fn start_process(home: &PostgresHome, settings: &[String], has_fake_clock: bool) -> Process {
    let process = home.start(settings, Stop::Immediate).await.expect("PostgreSQL starts");
    if has_fake_clock {
        FakeClock::unlink_shared_memory(&process);
    }
    process
}

fn url_at(address: SocketAddr) -> String {
    format!("postgres://{}@{address}/postgres", PostgresHome::SUPERUSER)
}

fn empty_home() -> (TempFolder, PostgresHome) {
    let folder = temp_folder();
    let home =
        PostgresHome::open(&folder.path().join("postgres")).expect("PostgreSQL is installed");
    (folder, home)
}

/// A data folder made once and kept with the build: a copy costs far less than `initdb`.
async fn template(like: &PostgresHome) -> PathBuf {
    let name = format!("postgres-{}-template-{}", like.major_version(), Uid::effective());
    let folder = profile_folder().join(name);
    let lock = File::create(folder.with_extension("lock")).expect("the target folder is writable");
    let locking = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock));
    let _lock = locking.await.expect("no panic").expect("the template's lock");
    let home = PostgresHome::open(&folder).expect("the target folder is writable");
    home.initialize().await.expect("initdb succeeds");
    home.data()
}
