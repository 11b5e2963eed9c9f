//! `stock` and `reservation`.

use std::process::Stdio;

use stockade_api::v1::ReceiveStockRequest;
use stockade_tests::harness::*;

use super::{assert_says, cli, command, json};

#[tokio::test]
async fn the_manual_s_commands_work_as_pasted() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    let manual = std::fs::read_to_string(repository().join("docs/commands.md")).unwrap();
    let lines = manual.lines().skip_while(|line| *line != "## Stock");
    let mut printed = String::new();
    for line in lines.filter_map(|line| line.split(" #").next()?.strip_prefix("stockade ")) {
        printed += &run(command(&a, line).current_dir(repository())).await.success();
    }

    assert_says(
        &printed,
        &[
            "A-01 L1 20 20 0 0 2099-03-31T00:00:00Z",
            "MUG recall-7 18 yes - L1",
            "Transfer T-1 from east to west is closed.",
            "1 MUG 4 4 0 0 0 0 0 - B-02 batch L1: 4",
            "Reservations that moved or went short (1): order-1",
            "order-1 east committed",
            "T-2 east wset in transit",
            "- B-02 MUG L1 4 2099-03-31T00:00:00Z order-1 1 Picked 0, to pick 4, short 0.",
            "order-2 east, west active 1 2 (1 waiting)",
            "2 POT 2 0 0 0 2 2 0 2099-03-01T00:00:00Z",
            "order-2 east, west committed",
            "racking reserve 2 R-*",
            "took warehouse east to version 1",
            "east commit 2 order-1",
            "Recalled under recall-8.",
            "acme/east/MUG bypasses the caches",
            "No controls are in force.",
            "Discrepancies: 0.",
        ],
    );
    // 10 are locked by the short pick, and 2 of the other 3 are safety stock.
    assert_eq!(a.stock("MUG").await, (13, 0, 1));
    stack.finish().await;
}

#[tokio::test]
async fn scripts_get_the_api_s_messages() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    let receipt = "stock receive 007 2.50 --request-id r-1 --biz-no PO-9 --operator night-shift";

    assert_eq!(json(&a, receipt).await["outcome"]["replayed"], false);
    assert_eq!(json(&a, receipt).await["outcome"]["replayed"], true);
    assert_says(&cli(&a, receipt).await.success(), &["nothing was applied now"]);

    assert_eq!(json(&a, "stock get 007").await["stock"]["on_hand"], "2.5");
    assert_eq!(json(&a, "stock display 7").await["found"], false);
    assert_eq!(json(&a, "stock changes --biz-no PO-9").await[0]["operator_id"], "night-shift");
    assert_eq!(json(&a, "stock locks").await, serde_json::json!([]));
    stack.finish().await;
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_changes_nothing() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    a.send(receive("X", 5)).await.unwrap();
    a.send(reserve("order-1", &[("X", 2)])).await.unwrap();

    for (line, cause) in [
        ("reservation authorize --line X 4", "INSUFFICIENT_STOCK"),
        ("reservation commit order-1", "--all"),
        ("reservation extend order-1 --ttl soon", "write a duration"),
        ("reservation release order-1 --all --expected-version 9", "VERSION_CONFLICT"),
        ("stock receive X 0.00001", "more than 4 decimals"),
        ("stock receive X 1 --expire-time 03/04/2099", "such as 2027-03-31"),
        ("stock count X 3", "--expected"),
        ("stock count X 3 --expected 4", "COUNT_CONFLICT"),
        ("stock get Y", "ITEM_NOT_FOUND"),
        ("cache controls --reason none", "--lift"),
    ] {
        assert_says(&cli(&a, line).await.failure(), &[cause]);
    }
    assert_eq!(a.stock("X").await, (5, 2, 3));
    stack.finish().await;
}

#[tokio::test]
async fn a_list_runs_over_pages_and_stops_when_told() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    for half in 0..2 {
        let lines = (0..600).flat_map(|n| receive(&format!("S{half}{n:03}"), 1).lines).collect();
        a.send(ReceiveStockRequest { lines, ..receive("", 0) }).await.unwrap();
    }

    let all = json(&a, "stock list").await;
    assert_eq!((all.as_array().unwrap().len(), &all[1199]["sku_id"]), (1200, &"S1599".into()));
    assert_eq!(json(&a, "stock list --limit 1001").await.as_array().unwrap().len(), 1001);

    let mut list = command(&a, "stock list --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(list.stdout.take());
    let ended = list.wait_with_output().await.unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    stack.finish().await;
}
