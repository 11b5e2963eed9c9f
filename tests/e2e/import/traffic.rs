//! Imports that crash, race each other, or meet other writers half way.

use std::{process::Stdio, time::Duration};

use stockade_tests::harness::*;
use tokio::process::Child;

use super::{Site, generated};
use crate::cli::assert_says;

/// Items of ten rows each.
const FILLERS: usize = 1_200;

/// Rows that are applied before `last`, and so put time between its check and its write.
fn file_ending_in(last: &str) -> String {
    generated(FILLERS * 10, |row| format!("F{:04},1,{}", row / 10, row % 10)) + last
}

/// Starts an import, and holds its requests once the check is over and the first rows are in.
async fn held_half_way(site: &Site, file: &str, flags: &str) -> (Child, Proxy) {
    let proxy = Proxy::start(site.replica.address()).await;
    proxy.delay(Duration::from_millis(500));
    let mut import = site.command(file, &format!("{flags} --endpoint {}", proxy.address()));
    let import = import.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the import writes", async || site.replica.send(get_stock("F0000")).await.is_ok())
        .await;
    proxy.hold_requests();
    assert_eq!(refusal(site.replica.send(get_stock("F1199")).await), "ITEM_NOT_FOUND");
    (import, proxy)
}

/// Lets a held import run to its end, which must be a failure, and returns its report.
async fn report_of((import, proxy): (Child, Proxy)) -> String {
    proxy.heal();
    let ended = import.wait_with_output().await.unwrap();
    assert_eq!(ended.status.code(), Some(1), "{ended:?}");
    String::from_utf8(ended.stderr).unwrap()
}

#[tokio::test]
async fn a_killed_import_is_finished_by_two_at_once() {
    let site = Site::start().await;
    let file = file_ending_in("");
    let (mut import, proxy) = held_half_way(&site, &file, "--mode add").await;
    import.kill().await.unwrap();
    site.sell("F0000", 10).await;
    // What the dead process had sent arrives while the others work.
    proxy.heal();

    let (one, other) =
        tokio::join!(site.import(&file, "--mode add"), site.import(&file, "--mode add"));

    one.success();
    other.success();
    let books = site.books().await;
    assert_eq!((books.len(), books[0].as_str()), (FILLERS, "F0000=0@3"));
    assert_eq!(books[1..].iter().find(|item| !item.ends_with("=10@1")), None);
    site.finish().await;
}

#[tokio::test]
async fn stock_that_arrives_after_the_check_is_not_loaded_over() {
    let site = Site::start().await;
    let held = held_half_way(&site, &file_ending_in("X,5,A\nY,5,A\nZ,5,A\n"), "").await;

    site.replica.send(receive_at("X", "A", "", 2)).await.unwrap();
    site.replica.send(receive_at("Y", "B", "", 2)).await.unwrap();

    assert_says(
        &report_of(held).await,
        &[
            "line 12002: SKU X at A already has other stock: 2",
            "1 problem arose",
            "12002 other rows applied",
        ],
    );
    assert_eq!(site.books().await[FILLERS..], ["X=2@1", "Y=7@2", "Z=5@1"]);
    site.finish().await;
}

#[tokio::test]
async fn a_sale_after_the_check_is_not_counted_away() {
    let site = Site::start().await;
    site.applies("sku,qty\nX,10\nY,10\n", "", 2, 0).await;
    let held = held_half_way(&site, &file_ending_in("X,9\nY,9\n"), "--mode count").await;

    site.sell("X", 2).await;
    site.replica.send(reserve("order-1", &[("Y", 2)])).await.unwrap();

    assert_says(
        &report_of(held).await,
        &["line 12002: SKU X went from 10 to 8", "1 problem arose"],
    );
    assert_eq!(site.books().await[FILLERS..], ["X=8@3", "Y=9@3"]);
    site.finish().await;
}
