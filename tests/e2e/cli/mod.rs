//! The operator commands, run as a person or a script would run them.

mod connection;
mod operations;
mod orders;
mod stock;

use serde_json::Value;
use stockade_tests::harness::{OWNER, Ran, Replica, WAREHOUSE, run};
use tokio::process::Command;

/// `stockade LINE` for the usual owner and warehouse. Double quotes keep words together.
pub fn command(replica: &Replica, line: &str) -> Command {
    let mut command = replica.command();
    command.env("STOCKADE_OWNER", OWNER).env("STOCKADE_WAREHOUSE", WAREHOUSE).kill_on_drop(true);
    for (index, part) in line.split('"').enumerate() {
        if index % 2 == 0 {
            command.args(part.split_whitespace());
        } else {
            command.arg(part);
        }
    }
    command
}

pub async fn cli(replica: &Replica, line: &str) -> Ran {
    run(&mut command(replica, line)).await
}

pub async fn json(replica: &Replica, line: &str) -> Value {
    serde_json::from_str(&cli(replica, &format!("{line} --json")).await.success()).unwrap()
}

/// Asserts that `text` has each of `parts`, however wide the gaps between its words are.
#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(words.contains(part), "{part:?} is not in:\n{text}");
    }
}
