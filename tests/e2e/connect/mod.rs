//! The database URL: its parameters, its hosts, TLS to PostgreSQL, and poolers.

mod hosts;
mod parameters;
mod pooler;
mod tls;

use stockade_tests::harness::*;

/// Runs `stockade migrate`, which is the shortest way to one connection.
async fn migrate(url: &str, variables: &[(&str, &str)]) -> Ran {
    let (home, mut command) = (temp_folder(), stockade());
    command.env("HOME", home.path()).envs(variables.iter().copied());
    run(command.args(["migrate", "--database-url", url])).await
}

/// Asserts that the URL is refused with all of these words, and returns the error.
async fn assert_refused(url: &str, variables: &[(&str, &str)], words: &[&str]) -> String {
    let ran = migrate(url, variables).await;
    assert_eq!(ran.code, Some(1), "{url} with {variables:?}: {ran:?}");
    for word in words {
        assert!(ran.stderr.contains(word), "{url} with {variables:?}: {}", ran.stderr);
    }
    ran.stderr
}

/// Receives one unit of X, and retries while the replica finds its way to a server.
async fn receive_one(replica: &Replica) {
    let receipt = receive("X", 1);
    eventually("a write is taken", async || replica.send(receipt.clone()).await.is_ok()).await;
}
