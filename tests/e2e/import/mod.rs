//! `import` and `export`.

mod again;
mod export;
mod files;
mod traffic;

use std::{fmt::Write, path::PathBuf};

use stockade_api::v1::ListStockRequest;
use stockade_tests::harness::*;
use tokio::process::Command;

use crate::cli::{assert_says, command};

/// A service, and a folder for the files that are imported into it.
struct Site {
    stack: Stack,
    replica: Replica,
    folder: tempfile::TempDir,
}

impl Site {
    async fn start() -> Self {
        let stack = Stack::builder().without_redis().start().await;
        Self { replica: stack.replica(0), stack, folder: tempfile::tempdir().unwrap() }
    }

    fn new_path(&self) -> PathBuf {
        self.folder.path().join(format!("{}.csv", request_id()))
    }

    fn command(&self, file: impl AsRef<[u8]>, flags: &str) -> Command {
        let path = self.new_path();
        std::fs::write(&path, file).unwrap();
        let mut import = command(&self.replica, &format!("import {flags}"));
        import.arg(path);
        import
    }

    async fn import(&self, file: impl AsRef<[u8]>, flags: &str) -> Ran {
        run(&mut self.command(file, flags)).await
    }

    async fn applies(&self, file: impl AsRef<[u8]>, flags: &str, applied: usize, unchanged: usize) {
        let summary = self.import(file, flags).await.success();
        assert_says(&summary, &[&format!(": {applied} applied, {unchanged} unchanged")]);
    }

    async fn sell(&self, sku: &str, quantity: u32) {
        let order = request_id();
        self.replica.send(reserve(&order, &[(sku, quantity)])).await.unwrap();
        self.replica.send(commit(&order)).await.unwrap();
    }

    /// Every item as `sku=on_hand@version`.
    async fn books(&self) -> Vec<String> {
        let mut request = ListStockRequest { page_size: 1000, ..Default::default() };
        let mut books = Vec::new();
        loop {
            let page = self.replica.send(request.clone()).await.unwrap();
            books.extend(
                page.stocks
                    .iter()
                    .map(|stock| format!("{}={}@{}", stock.sku_id, stock.on_hand, stock.version)),
            );
            if page.next_page_token.is_empty() {
                return books;
            }
            request.page_token = page.next_page_token;
        }
    }

    async fn finish(self) {
        self.stack.finish().await;
    }
}

/// A file of `count` rows of `sku_id,quantity,location_id`.
fn generated(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).fold("sku_id,quantity,location_id\n".to_owned(), |mut file, number| {
        writeln!(file, "{}", row(number)).unwrap();
        file
    })
}
