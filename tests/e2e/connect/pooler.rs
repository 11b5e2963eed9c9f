//! `PgBouncer`, with its default settings but for the pool mode.

use std::{fs, process::Command};

use nix::{sys::signal::Signal, unistd::Uid};
use stockade::dev::{Process, TempFolder};
use stockade_tests::harness::*;
use tokio::net::TcpStream;

use super::{assert_refused, migrate};

struct PgBouncer {
    _server: Server,
    port: Port,
    _folder: TempFolder,
}

impl PgBouncer {
    async fn start(postgres: &Postgres, settings: &str) -> Self {
        let (folder, port) = (temp_folder(), Port::reserve());
        // It refuses to run as root.
        let user = if Uid::effective().is_root() { "user = nobody" } else { "" };
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=stockade\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = any\n{user}\n{settings}\n",
            postgres.address().port(),
            port.number()
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, config).unwrap();
        let (mut command, log) = (Command::new(tool("pgbouncer")), folder.path().join("log"));
        let process =
            Process::spawn("PgBouncer", command.arg(file), &log, Signal::SIGKILL).unwrap();
        let listens = || async { TcpStream::connect(port.address()).await.is_ok() };
        process.wait_until(listens).await.unwrap();
        Self { _server: Server::new(process), port, _folder: folder }
    }

    fn url(&self) -> String {
        format!("postgres://stockade@{}/postgres", self.port.address())
    }
}

#[tokio::test]
async fn session_mode_works_also_on_sessions_that_are_used_again() {
    let stack = Stack::builder().replicas(0).start().await;
    let pooler = PgBouncer::start(stack.postgres(), "pool_mode = session").await;
    migrate(&pooler.url(), &[]).await.success();

    let replica = stack.add_replica(&[("STOCKADE_DATABASE_URL", &pooler.url())]).await;
    replica.send(receive("X", 10)).await.unwrap();
    replica.restart().await;
    replica.send(reserve("A", &[("X", 3)])).await.unwrap();

    assert_eq!(replica.stock("X").await, (10, 3, 7));
    eventually_eq((10, 3, 7), async || replica.displayed("X").await).await;
    assert!(!replica.log().contains("transaction mode"));
    stack.finish().await;
}

#[tokio::test]
async fn transaction_mode_is_refused_by_name() {
    let stack = Stack::builder().replicas(0).without_redis().start().await;
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 5",
        "pool_mode = transaction\nserver_reset_query_always = 1",
        "pool_mode = statement",
    ] {
        let pooler = PgBouncer::start(stack.postgres(), settings).await;
        assert_refused(&pooler.url(), &[], &["transaction mode", "pool_mode = session"]).await;
    }

    let pooler = PgBouncer::start(stack.postgres(), "pool_mode = transaction").await;
    let replica = stack.spawn_replica(&[("STOCKADE_DATABASE_URL", &pooler.url())]);
    eventually("it logs why", async || replica.log().contains("transaction mode")).await;
    assert!(!replica.is_ready().await);
    stack.finish().await;
}
