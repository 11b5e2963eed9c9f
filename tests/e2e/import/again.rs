//! Running an import again, in each mode, after sales and after edits.

use stockade_tests::harness::*;

use super::{Site, generated};
use crate::cli::{assert_says, cli, json};

#[tokio::test]
async fn opening_stock_is_loaded_once() {
    let site = Site::start().await;
    site.applies("sku,qty\nA,10\nB,5\nC,3\nNONE,0\n", "", 3, 1).await;
    site.sell("A", 2).await;
    site.sell("B", 5).await;
    site.stack.postgres().execute("DELETE FROM stockade.answers").await;

    site.applies("sku,qty\nA,10\nB,5\nC,3\nNONE,0\n", "", 0, 4).await;
    site.applies("qty;sku;bin\n3;C\n1;D\n5;B\n4;B;TOP\n10,0;A\n", "", 2, 3).await;
    let report = site.import("sku,qty\nA,11\nB,6\nE,1\n", "").await.failure();

    assert_says(
        &report,
        &[
            "line 2: SKU A already has other stock: 8",
            "line 3: SKU B has had other stock",
            "--mode count",
        ],
    );
    assert_eq!(site.books().await, ["A=8@3", "B=4@4", "C=3@1", "D=1@1"]);
    site.finish().await;
}

#[tokio::test]
async fn a_delivery_is_added_once() {
    let site = Site::start().await;
    site.applies("sku,qty\nA,10\nB,5\n", "", 2, 0).await;
    site.applies("sku,qty\nA,10\nB,5\n", "--mode add", 2, 0).await;
    site.sell("A", 20).await;
    site.stack.postgres().execute("DELETE FROM stockade.answers").await;

    site.applies("sku,qty\nB,5\nA,10\n", "--mode add", 0, 2).await;
    assert_eq!(site.books().await, ["A=0@4", "B=10@2"]);

    let edited = "sku,qty\nA,10\nB,5\nC,1\n";
    let report = site.import(edited, "--mode add").await.failure();
    let biz_no =
        report.split([' ', ';']).find(|word| word.starts_with("import-add-")).expect(&report);
    let same_document = format!("--mode add --biz-no {biz_no}");
    site.applies(edited, &same_document, 1, 2).await;
    let report = site.import("sku,qty\nB,6\n", &same_document).await.failure();
    assert_says(&report, &["line 2: SKU B got 5 from this document before, not 6"]);

    site.applies(edited, "--mode add --biz-no PO-2", 3, 0).await;
    site.applies(edited, "--mode add --biz-no PO-2", 0, 3).await;
    site.applies("sku,qty\nB,2\n", "--mode add", 1, 0).await;
    assert_eq!(site.books().await, ["A=10@5", "B=17@4", "C=2@2"]);
    site.finish().await;
}

#[tokio::test]
async fn a_count_never_undoes_later_sales() {
    let site = Site::start().await;
    site.applies("sku,qty\nAGREES,10\nGONE,1\nSHORT,10\n", "", 3, 0).await;
    site.replica.send(reserve("order-1", &[("GONE", 1)])).await.unwrap();
    let count = "sku,qty\nAGREES,10\nGONE,0\nSHORT,7\n";
    assert_says(
        &site.import(count, "--mode count").await.success(),
        &["3 applied", "1 reservation moved or went short"],
    );
    site.sell("AGREES", 2).await;
    site.sell("SHORT", 7).await;

    site.applies(count, "--mode count", 0, 3).await;
    let report = site.import(format!("{count}FOUND,1\n"), "--mode count").await.failure();
    assert_says(
        &report,
        &["line 2: SKU AGREES had the same 10", "line 4: SKU SHORT had the same 7", "2 problems"],
    );
    assert_eq!(site.books().await, ["AGREES=8@4", "GONE=0@3", "SHORT=0@4"]);

    for corrected in [7, 9, 7] {
        site.applies(
            format!("sku,qty\nSHORT,{corrected}\n"),
            "--mode count --biz-no COUNT-2",
            1,
            0,
        )
        .await;
        assert_eq!(site.replica.stock("SHORT").await.0, corrected);
    }
    site.finish().await;
}

#[tokio::test]
async fn an_item_s_rows_go_in_requests_of_a_thousand() {
    let site = Site::start().await;
    let file = generated(2_001, |row| format!("A,1,{row:04}"));

    site.applies(&file, "--mode add", 2_001, 0).await;
    site.applies(&file, "--mode add", 0, 2_001).await;

    let changes = json(&site.replica, "stock changes A").await;
    let sizes: Vec<_> = changes.as_array().unwrap().iter().map(|c| &c["movement_count"]).collect();
    assert_eq!(sizes, [1_000, 1_000, 1]);
    site.finish().await;
}

#[tokio::test]
async fn opening_stock_fills_a_backorder_once() {
    let site = Site::start().await;
    for line in
        ["stock backorder-limit A 5", "reservation authorize o --line A 4 --policy backorder"]
    {
        cli(&site.replica, line).await.success();
    }

    site.applies("sku,qty\nA,10\n", "", 1, 0).await;
    site.applies("sku,qty\nA,10\n", "", 0, 1).await;

    assert_eq!(site.replica.stock("A").await, (10, 4, 6));
    site.finish().await;
}
