//! `stockade dev`: its private servers, its data folder and its sample stock.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use stockade::dev::{Process, TempFolder};
use stockade_api::v1::{AuthorizeReservationRequest, GetStockRequest};
use stockade_tests::harness::*;
use tokio::process::Command;

/// A running `stockade dev`, known only by what it prints.
struct Dev {
    server: Server,
    client: Client,
    _log: TempFolder,
}

fn command(data: &Path) -> Command {
    let mut command = stockade();
    command
        .args(["dev", "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0", "--data-dir"])
        .arg(data);
    command
}

impl Dev {
    async fn start(data: &Path, flags: &[&str]) -> Self {
        let log = temp_folder();
        let mut command = command(data);
        let process = Process::spawn(
            "dev",
            command.args(flags).as_std_mut(),
            &log.path().join("log"),
            Signal::SIGTERM,
        )
        .unwrap();
        process.wait_until(|| async { process.log().contains("grpcurl") }).await.unwrap();
        let address =
            printed(&process.log(), "Stockade is serving on ").replace(". Ctrl-C stops it.", "");
        Self {
            server: Server::new(process),
            client: Client::new(&format!("http://{address}"), None),
            _log: log,
        }
    }

    fn printed(&self, label: &str) -> String {
        printed(&self.server.log(), label)
    }

    /// The folder outside the data folder through which the sockets are reached.
    fn shortcut(&self) -> PathBuf {
        let socket = PathBuf::from(self.printed("Redis:").replace("redis+unix://", ""));
        socket.ancestors().nth(3).unwrap().into()
    }

    fn children(&self) -> Vec<Pid> {
        descendants(self.server.process().pid())
    }
}

fn printed(output: &str, label: &str) -> String {
    output.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim().into()
}

#[tokio::test]
async fn data_is_kept_and_a_stop_leaves_nothing_behind() {
    // Too long for a socket's path, and inside a folder that only this user can enter.
    let private = temp_folder();
    let data = private.path().join("my 'stock', \"库存\" $HOME 100%?".repeat(6));
    let dev = Dev::start(&data, &[]).await;
    dev.client.send(receive("X", 10)).await.unwrap();
    dev.client.send(reserve("A", &[("X", 3)])).await.unwrap();
    let redis = deadpool_redis::redis::Client::open(dev.printed("Redis:")).unwrap();
    let keys = || deadpool_redis::redis::cmd("DBSIZE").query::<u64>(&mut redis.get_connection()?);
    eventually("the item reaches Redis", async || keys().unwrap() > 0).await;
    let (children, shortcut) = (dev.children(), dev.shortcut());
    assert!(shortcut.exists());

    assert!(dev.server.stop_with(Signal::SIGINT).await.success());

    assert!(!children.into_iter().any(is_alive) && !shortcut.exists());
    for folder in [data.clone(), data.join("postgres"), data.join("redis")] {
        assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    }
    let dev = Dev::start(&data, &[]).await;
    assert_eq!(dev.client.stock("X").await, (10, 3, 7));
}

#[tokio::test]
async fn after_sigkill_nothing_keeps_running_and_it_starts_again_at_once() {
    let data = temp_folder();
    let first = Dev::start(data.path(), &[]).await;
    first.client.send(receive("X", 10)).await.unwrap();
    let (children, shortcut) = (first.children(), first.shortcut());

    first.server.stop_with(Signal::SIGKILL).await;
    let second = Dev::start(data.path(), &[]).await;

    assert_eq!(second.client.stock("X").await, (10, 0, 10));
    eventually("its children end", async || !children.iter().copied().any(is_alive)).await;
    assert!(!shortcut.exists());
}

#[tokio::test]
async fn a_second_one_on_the_same_folder_is_refused_and_harms_nothing() {
    let data = temp_folder();
    let dev = Dev::start(data.path(), &[]).await;

    let error = run(&mut command(data.path())).await.failure();

    assert!(error.contains("another `stockade dev` is using"), "{error}");
    dev.client.send(receive("X", 1)).await.unwrap();
}

#[tokio::test]
async fn the_printed_call_shows_sample_stock_that_is_loaded_once() {
    let data = temp_folder();
    let dev = Dev::start(data.path(), &["--demo"]).await;
    let line = format!("'{}' {}", tool("grpcurl").display(), dev.printed("grpcurl"));
    let shown = run(Command::new("sh").args(["-c", &line])).await.success();
    assert_eq!(serde_json::from_str::<Value>(&shown).unwrap()["stock"]["available"], "150");
    let (owner_id, warehouse_id) = (String::from("demo"), String::from("main"));
    let mugs = GetStockRequest {
        owner_id: owner_id.clone(),
        warehouse_id: warehouse_id.clone(),
        ..get_stock("MUG-BLUE")
    };
    let order =
        AuthorizeReservationRequest { owner_id, warehouse_id, ..reserve("A", &[("MUG-BLUE", 5)]) };
    dev.client.send(order).await.unwrap();
    drop(dev);

    let dev = Dev::start(data.path(), &["--demo"]).await;

    assert_eq!(totals(&dev.client.send(mugs).await.unwrap().stock.unwrap()), (150, 5, 145));
}

#[tokio::test]
async fn it_ends_with_an_error_if_its_postgres_dies() {
    let data = temp_folder();
    let dev = Dev::start(data.path(), &[]).await;
    let pid_file = fs::read_to_string(data.path().join("postgres/data/postmaster.pid")).unwrap();
    let postgres = Pid::from_raw(pid_file.lines().next().unwrap().parse().unwrap());
    assert!(dev.children().contains(&postgres));

    kill(postgres, Signal::SIGQUIT).unwrap();

    eventually("dev ends", async || !dev.server.is_running()).await;
    assert_eq!(dev.server.process().exit_status().unwrap().code(), Some(1));
    assert!(dev.server.log().contains("error: PostgreSQL ended"));
}

#[tokio::test]
async fn data_of_a_missing_postgres_says_what_to_install() {
    let data = temp_folder();
    fs::create_dir_all(data.path().join("postgres/data")).unwrap();
    fs::write(data.path().join("postgres/data/PG_VERSION"), "99\n").unwrap();

    let error = run(&mut command(data.path())).await.failure();

    assert!(error.contains("`apt install postgresql-99`"), "{error}");
}

#[tokio::test]
async fn data_of_postgres_14_is_refused() {
    let data = temp_folder();
    fs::create_dir_all(data.path().join("postgres/data")).unwrap();
    fs::write(data.path().join("postgres/data/PG_VERSION"), "14\n").unwrap();

    let error = run(&mut command(data.path())).await.failure();

    assert!(error.contains("needs 15 or later"), "{error}");
}

#[tokio::test]
async fn sample_stock_with_tokens_is_refused_before_anything_starts() {
    let data = temp_folder();

    let error = run(command(data.path()).args(["--demo", "--tokens-file=tokens"])).await.failure();

    assert!(error.contains("run it once without those"), "{error}");
    assert_eq!(fs::read_dir(data.path()).unwrap().count(), 0);
}
