//! What a first import loads, and what it reports.

use serde_json::Value;
use stockade_tests::harness::*;

use super::{Site, generated};
use crate::cli::{assert_says, cli};

#[tokio::test]
async fn a_spreadsheet_s_file_loads_once_its_doubts_are_settled() {
    let site = Site::start().await;
    // "\xc2\xdd\xcb\xbf" is 螺丝 in GBK.
    let file = b"Stock list\r\n\r\nExpiry;SKU;Qty;Bin;Lot\r\n03/04/2099; 007 ;1.800;A-1;L1\r\n;;;;\r\n;\xc2\xdd\xcb\xbf;2,5;;\r\n;007;1;A-1;L1\r\n";

    let report = site.import(file, "").await.failure();
    assert_says(
        &report,
        &["line 4: quantity \"1.800\" is ambiguous", "--date-order dmy", "line 6: is not UTF-8"],
    );
    let flags = "--encoding gbk --decimal comma --date-order dmy --time-zone Asia/Shanghai";
    assert_says(&site.import(file, flags).await.failure(), &["line 7:", "same position as line 4"]);
    let flags = format!("{flags} --sum-duplicates");
    assert_says(&site.import(file, &format!("{flags} --dry-run")).await.success(), &["2 to apply"]);
    assert_eq!(site.books().await, [""; 0]);

    site.applies(file, &flags, 2, 0).await;

    assert_eq!(
        cli(&site.replica, "export").await.success(),
        "sku_id,quantity,location_id,batch_no,expire_time\n007,1801,A-1,L1,2099-04-02T16:00:00Z\n螺丝,2.5,,,\n"
    );
    site.finish().await;
}

#[tokio::test]
async fn every_bad_row_is_reported_by_line_and_nothing_changes() {
    let site = Site::start().await;
    for sku in ["HELD", "SOLD", "TAKEN"] {
        cli(&site.replica, &format!("stock receive {sku} 5 --batch L1 --expire-time 2099-01-01"))
            .await
            .success();
    }
    site.sell("SOLD", 5).await;
    let before = site.books().await;
    let file = "sku_id,quantity,location_id,batch_no,expire_time
GOOD,1
NEGATIVE,-1
TWO,1,A,L1,2099-01-01
TWO,1,B,L1,2099-01-02
HELD,1,B,L1,2099-01-02
SOLD,1,B,L1,2099-01-02
SOLD,1,B,L2,2099-01-02
TAKEN,6,,L1
HUGE,99999999999999,A
HUGE,1,B
";

    let ran = site.import(file, "--json").await;

    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let expected = [
        (3, "is negative"),
        (5, "but line 4 gives 2099-01-01"),
        (6, "but the books have 2099-01-01"),
        (7, "BATCH_EXPIRY_CONFLICT"),
        (9, "already has other stock: 5 on hand"),
        (11, "past the largest total"),
    ];
    let problems = report["problems"].as_array().unwrap();
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (line, cause)) in problems.iter().zip(expected) {
        assert_eq!(problem["line"], line);
        assert_says(problem["message"].as_str().unwrap(), &[cause]);
    }
    assert_says(&ran.failure(), &["6 problems; nothing was changed"]);
    assert_eq!(site.books().await, before);
    site.finish().await;
}

#[tokio::test]
async fn an_item_may_fill_its_limit_of_positions_and_no_more() {
    let site = Site::start().await;
    site.replica.send(receive_at("X", "first", "", 1)).await.unwrap();
    let bins = |count| generated(count, |bin| format!("X,1,{bin}"));

    let report = site.import(bins(10_000), "").await.failure();
    assert_says(&report, &["line 10001:", "limit of 10000 positions", "1 problem;"]);
    site.applies(bins(9_999), "", 9_999, 0).await;
    assert_eq!(site.books().await, ["X=10000@11"]);

    // The new bins come first in the file, and fit only once the old ones are empty.
    let swap =
        generated(
            2_400,
            |row| if row < 1_200 { format!("X,2,new-{row}") } else { format!("X,0,{row}") },
        );
    site.applies(&swap, "--mode count", 2_400, 0).await;
    site.sell("X", 9_000).await;
    site.applies(&swap, "--mode count", 0, 2_400).await;
    site.applies(bins(9_999), "", 0, 9_999).await;
    assert_eq!(site.replica.stock("X").await, (2_200, 0, 2_200));
    site.finish().await;
}

#[tokio::test]
async fn a_small_file_finds_its_items_in_a_large_warehouse() {
    let site = Site::start().await;
    // Their order in bytes is not their order in any language.
    let sku = |number: usize| format!("{}{number}", ["a", "B", "_", "é", "螺"][number % 5]);
    let all = generated(2_500, |number| format!("{},7,", sku(number)));
    site.applies(&all, "", 2_500, 0).await;
    site.applies(&all, "", 0, 2_500).await;

    let report = site.import("sku,qty\nB1,8\n螺4,8\n螺,8\n", "").await.failure();

    assert_says(
        &report,
        &["line 2: SKU B1 already has", "line 3: SKU 螺4 already has", "2 problems"],
    );
    site.finish().await;
}

#[tokio::test]
async fn the_refusals_that_a_dry_run_leaves_bind_no_later_run() {
    let site = Site::start().await;
    site.applies("sku,qty\nX,1\n", "", 1, 0).await;
    let delivery = |batch, expiry| format!("sku,qty,lot,expiry\nX,5,{batch},{expiry}\n");
    for batch in ["L1", "L2"] {
        site.import(delivery(batch, "2099-01-01"), "--dry-run").await.success();
    }
    let refusals = "SELECT count(*) FROM stockade.requests WHERE item_nos = '{}'";
    assert_eq!(site.stack.postgres().number(refusals).await, 2);
    assert_eq!(site.books().await, ["X=1@1"]);

    site.applies(delivery("L1", "2099-01-01"), "", 1, 0).await;
    site.applies(delivery("L2", "2099-12-31"), "", 1, 0).await;

    assert_eq!(site.books().await, ["X=11@3"]);
    site.finish().await;
}
