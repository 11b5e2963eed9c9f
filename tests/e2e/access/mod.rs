//! Tokens: what each may do, what it may see, and how it comes and goes.

mod http_port;
mod leaks;
mod parts;
mod table;
mod tokens;

use std::path::PathBuf;

use stockade::dev::TempFolder;
use stockade_tests::harness::*;

const EVERY_ROLE: &str = "--role reader,orders,picking,warehouse,admin";
const EVERYWHERE: &str = "--all-owners --all-warehouses";

/// A tokens file, kept with `stockade token`.
pub struct Tokens(TempFolder);

impl Tokens {
    pub fn new() -> Self {
        Self(temp_folder())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("tokens.yaml")
    }

    pub async fn run(&self, arguments: &str) -> Ran {
        let arguments = arguments.split_whitespace();
        run(stockade().env("STOCKADE_TOKENS_FILE", self.path()).arg("token").args(arguments)).await
    }

    pub async fn create(&self, arguments: &str) -> String {
        self.run(&format!("create {arguments}")).await.success().trim_end().to_owned()
    }

    /// A stack that uses this file, and whose own clients have a token named root for everything.
    pub async fn stack(&self) -> StackBuilder {
        let root = self.create(&format!("root {EVERY_ROLE} {EVERYWHERE}")).await;
        Stack::builder().env("STOCKADE_TOKENS_FILE", self.path().to_str().unwrap()).token(&root)
    }
}
