//! The commands for orders that span warehouses or wait for supply.

use std::process::Stdio;

use serde_json::{Value, json};
use stockade_tests::harness::*;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{assert_says, cli, command, json};

/// Runs each line, and returns what the last one printed.
async fn script(replica: &Replica, lines: &[&str]) -> String {
    let mut printed = String::new();
    for line in lines {
        printed = cli(replica, line).await.success();
    }
    printed
}

/// A service with 5 of X in bin A of each of east and west.
async fn two_warehouses() -> (Stack, Replica) {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    script(
        &a,
        &["stock receive X 5 --location A", "stock receive X 5 --location A --warehouse west"],
    )
    .await;
    (stack, a)
}

async fn reservation(replica: &Replica, line: &str) -> Value {
    json(replica, &format!("reservation {line}")).await["reservation"].take()
}

#[tokio::test]
async fn the_flags_choose_the_warehouses() {
    let (stack, a) = two_warehouses().await;
    let folder = temp_folder();
    for (warehouse, latitude) in [("east", 40), ("west", -34)] {
        let file = folder.path().join(warehouse);
        let record = format!("zones: []\npoint: {{latitude: {latitude}, longitude: -60}}");
        std::fs::write(&file, record).unwrap();
        cli(&a, &format!("warehouse put {} --warehouse {warehouse}", file.display()))
            .await
            .success();
    }

    for (flags, chosen) in [
        ("--line X 1", json!(["east"])),
        ("--line X 1 --warehouse west", json!(["west"])),
        ("--line X 1 --from west --from east", json!(["west"])),
        ("--line X 1 --from-any --destination -33.9,-58.4", json!(["west"])),
        ("--line X 1 --from west --from east --destination 41,-74", json!(["east"])),
        ("--line X 1 --from-any --pin 1 west", json!(["west"])),
        ("--line X 6 --from-any --max-warehouses 2", json!(["east", "west"])),
    ] {
        let held = reservation(&a, &format!("authorize {flags}")).await;
        assert_eq!(held["warehouse_ids"], chosen, "{flags}");
        reservation(&a, &format!("release {} --all", held["reservation_id"])).await;
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_step_acts_on_one_warehouse_only_when_the_flag_says_so() {
    let (stack, a) = two_warehouses().await;

    let held = script(&a, &["reservation authorize o --from-any --line X 10"]).await;
    assert_says(&held, &["o east, west active", "east/A: 5, west/A: 5", "1 X west 5 0 0 0 0 0 -"]);
    let parts = script(
        &a,
        &[
            "reservation commit o --line 1 2 --warehouse west",
            "reservation release o --line 1 1 --warehouse east",
            "reservation reverse o --line 1 1 --warehouse west --location B --keep-reserved",
        ],
    )
    .await;
    assert_says(&parts, &["west/B: 1", "1 X east 4 0 1 0 0 0 -", "1 X west 4 1 0 0 0 1 -"]);
    let emptied =
        script(&a, &["reservation short-pick o --line-id 1 --location A --warehouse west"]).await;
    assert_says(&emptied, &["1 X east 4 0 1 0 0 0 -", "1 X west 1 1 0 3 3 1 -"]);

    // STOCKADE_WAREHOUSE says east, and must not narrow this.
    let closed = reservation(&a, "commit o --all --release-remainder").await;
    assert_eq!(closed["state"], "RESERVATION_STATE_COMMITTED");
    assert_eq!(closed["lines"][0]["committed"], "6");
    stack.finish().await;
}

#[tokio::test]
async fn an_order_is_amended_drawn_on_and_confirmed_short() {
    let (stack, a) = two_warehouses().await;
    assert_eq!(
        reservation(&a, "authorize o --line X 4 --priority -2 --ttl 1h").await["priority"],
        -2
    );

    assert_eq!(reservation(&a, "amend o --line 1 X 4 --pin 1 west").await["warehouse_id"], "west");
    reservation(&a, "authorize free --line X 1").await;
    assert_eq!(reservation(&a, "amend free --from west").await["warehouse_id"], "west");
    let amended = script(&a, &["reservation amend o --policy as-available --priority -1"]).await;
    assert_says(&amended, &["as available -1"]);

    reservation(&a, "authorize sale --warehouse west --line X 1 --from-reservation o").await;
    assert_eq!(reservation(&a, "get o").await["lines"][0]["released"], "1");

    script(&a, &["stock adjust X -1 --location A --warehouse west --reason broken"]).await;
    assert_says(&cli(&a, "reservation confirm o").await.failure(), &["RESERVATION_SHORT"]);
    let confirmed = reservation(&a, "confirm o --allow-short").await;
    assert_eq!(
        (confirmed.get("expire_time"), &confirmed["lines"][0]["waiting"]),
        (None, &json!("1"))
    );
    let waiting = json(&a, "reservation list --waiting").await;
    assert_eq!(
        (waiting.as_array().unwrap().len(), &waiting[0]["reservation_id"]),
        (1, &json!("o"))
    );
    assert_says(&script(&a, &["stock changes --reservation-id o"]).await, &["adjust", "broken"]);
    stack.finish().await;
}

#[tokio::test]
async fn supply_that_has_not_arrived_is_shown_and_promised() {
    let (stack, a) = two_warehouses().await;
    let item = script(
        &a,
        &[
            "stock inbound put PO-1 --line X 10 --expect-time 2099-03-01 --expected-version 0",
            "stock transfer dispatch T --warehouse west --to east --line X 2 --location A --expect-time 2099-02-01",
            "stock backorder-limit X 3",
            "stock get X",
        ],
    )
    .await;
    assert_says(&item, &["5 5 0 0 0 2 10 0 20", "The backorder limit is 3."]);
    assert_says(
        &script(&a, &["stock transfer get T"]).await,
        &["expected at 2099-02-01T00:00:00Z"],
    );

    let order = "reservation authorize o --line X 9 --policy backorder --need-time";
    assert_says(&cli(&a, &format!("{order} 2099-02-15")).await.failure(), &["INSUFFICIENT_STOCK"]);
    let held = script(&a, &[&format!("{order} 2099-03-15")]).await;
    assert_says(&held, &["1 (1 waiting)", "backorder 0", "1 X 9 5 0 0 4 4 0 2099-03-01T00:00:00Z"]);

    let shown = script(&a, &["stock availability X NONE --per-warehouse --max-staleness 0"]).await;
    assert_says(
        &shown,
        &[
            "X 3 14 2099-02-01T00:00:00Z NONE 0 0 -",
            "X east 0 11",
            "X west 3 3 -",
            "Source: primary",
        ],
    );
    let west = json(&a, "stock availability X --warehouse west --max-staleness 0").await;
    assert_eq!(west["results"][0]["promisable"], "3");

    let inbound =
        script(&a, &["stock receive X 6 --inbound-id PO-1", "stock inbound get PO-1"]).await;
    assert_says(&inbound, &["PO-1 east open", "X 10 6 4"]);
    assert_eq!(json(&a, "stock inbound list --open").await[0]["inbound_id"], "PO-1");
    assert_eq!(json(&a, "stock inbound list --warehouse west").await, json!([]));
    assert_says(
        &script(&a, &["stock inbound close PO-1"]).await,
        &["PO-1 east closed", "X 10 6 0"],
    );
    assert_eq!(json(&a, "stock inbound list --open").await, json!([]));
    assert_says(&script(&a, &["stock inbound list"]).await, &["PO-1 east closed"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_return_shows_in_its_batch_s_trace() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    let trace = script(
        &a,
        &[
            "stock receive X 2 --batch L1",
            "stock receive X 2 --batch L2",
            "reservation authorize o --line X 4",
            "reservation commit o --all",
            "reservation reverse o --line 1 1 --batch L2 --location R --lock-id inspect",
            "batch trace X L2",
        ],
    )
    .await;

    assert_says(trace.split_once("Returned:").unwrap().1, &["east reverse commit 1 o", "R: 1"]);
    assert_says(&script(&a, &["stock locks"]).await, &["X inspect 1"]);
    stack.finish().await;
}

#[tokio::test]
async fn watch_prints_a_reservation_s_changes() {
    let (stack, a) = two_warehouses().await;
    script(&a, &["stock backorder-limit X 1", "reservation authorize o --from-any --line X 11 --policy backorder --ttl 1h --biz-no SO-1"]).await;
    let watch = |flags: &str| {
        let mut watch = command(&a, &format!("watch {flags}"));
        let mut process = watch.stdout(Stdio::piped()).spawn().unwrap();
        (BufReader::new(process.stdout.take().unwrap()).lines(), process)
    };
    let (mut messages, _for_scripts) = watch("--json");
    let mut message = async || {
        serde_json::from_str::<Value>(&messages.next_line().await.unwrap().unwrap()).unwrap()
    };

    let seen = tokio::time::timeout(PATIENCE, async {
        let (mut lines, _for_people) = watch(&format!("--cursor {}", message().await["cursor"]));
        script(&a, &["reservation extend o --ttl 2h"]).await;
        while message().await["reservation_changes"][0]["version"] != "2" {}
        loop {
            let line = lines.next_line().await.unwrap().unwrap();
            if line.contains("acme/o  v2") {
                break line;
            }
        }
    });

    assert_says(
        &seen.await.unwrap(),
        &["reservation active, short, waiting in east, west document SO-1"],
    );
    stack.finish().await;
}

#[tokio::test]
async fn bad_flags_are_named_and_change_nothing() {
    let (stack, a) = two_warehouses().await;
    script(&a, &["reservation authorize o --line X 2", "reservation commit o --line 1 1"]).await;
    let before = json(&a, "stock list").await;

    for (line, cause) in [
        ("authorize --line X 1 --warehouse east --from west", "cannot be used with"),
        ("authorize --line X 1 --warehouse east --max-warehouses 1", "cannot be used with"),
        ("authorize --line X 1 --from-any --from west", "cannot be used with"),
        ("authorize --line X 1 --destination 1,2", "--from-any"),
        ("authorize --line X 1 --from-any --destination Paris", "a latitude and a longitude"),
        ("authorize --line X 1 --from-any --destination 91,0", "destination"),
        ("authorize --line X 1 --from-any --max-warehouses 0", "max_warehouses"),
        ("authorize --line X 6 --from-any --max-warehouses 1", "INSUFFICIENT_STOCK"),
        ("authorize --line X 1 --from-any --pin 2 west", "line 2, which no --line gives"),
        ("authorize --line X 1 --from-any --pin 1 west --pin 1 east", "twice"),
        ("amend o", "--line"),
        ("amend o --priority 1 --need-time 2099-01-01", "--line"),
        ("amend o --priority 1 --pin 1 west", "no --line gives"),
        ("reverse o --line 1 500", "EXCEEDS_COMMITTED"),
        ("reverse o --line 1 1 --keep-reserved --lock-id L", "cannot be used with"),
    ] {
        assert_says(&cli(&a, &format!("reservation {line}")).await.failure(), &[cause]);
    }
    for (line, cause) in [
        ("inbound put PO --line X 1", "--expect-time"),
        (
            "inbound put PO --line X 1 --expect-time 2099-01-01 --expected-version 3",
            "VERSION_CONFLICT",
        ),
        ("receive X 1 --inbound-id PO", "INBOUND_NOT_FOUND"),
    ] {
        assert_says(&cli(&a, &format!("stock {line}")).await.failure(), &[cause]);
    }
    let mut nowhere = command(&a, "reservation authorize --line X 1");
    let ran = run(nowhere.env_remove("STOCKADE_WAREHOUSE")).await;
    assert_eq!(ran.code, Some(2));
    assert_says(&ran.stderr, &["--warehouse"]);

    assert_eq!(json(&a, "stock list").await, before);
    run(nowhere.arg("--from-any")).await.success();
    stack.finish().await;
}
