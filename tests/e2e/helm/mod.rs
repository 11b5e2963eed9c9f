//! The Helm chart and the Compose file, checked with the real tools and the real binary.

mod cluster;
mod compose;
mod monitoring;
mod pod;
mod release;
mod replicas;
mod values;

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use stockade_tests::harness::*;
use tokio::process::Command;

const NAMESPACE: &str = "warehouse";
const MESH: &str = "--values=ci/mesh-values.yaml";
const PRODUCTION: &str = "--values=ci/production-values.yaml";

fn chart() -> PathBuf {
    repository().join("helm/stockade")
}

/// Runs a `helm` command that needs no cluster, in the chart's folder.
async fn helm(command: &[&str], flags: &[&str]) -> Ran {
    let (home, mut helm) = (temp_folder(), Command::new(tool("helm")));
    helm.env_clear().env("HOME", home.path()).current_dir(chart());
    run(helm.args(command).args(["--namespace", NAMESPACE]).args(flags)).await
}

/// The objects of a release called `stockade`.
struct Manifest(Vec<Value>);

impl Manifest {
    async fn render(flags: &[&str]) -> Self {
        let yaml = helm(&["template", "stockade", "."], flags).await.success();
        let documents = serde_norway::Deserializer::from_str(&yaml);
        Self(documents.map(|document| Value::deserialize(document).unwrap()).collect())
    }

    fn one(&self, kind: &str) -> &Value {
        let found: Vec<_> = self.0.iter().filter(|object| object["kind"] == kind).collect();
        assert_eq!(found.len(), 1, "objects of the kind {kind}");
        found[0]
    }
}

/// A list's items; none if it is absent.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// Asserts that `stockade COMMAND` reads each `STOCKADE_*` variable; it would ignore a misspelt one.
async fn assert_reads(command: &[&str], variables: impl IntoIterator<Item = impl AsRef<str>>) {
    let help = run(stockade().args(command).arg("--help")).await.success();
    let read: Vec<_> = help.split(|c: char| !c.is_ascii_uppercase() && c != '_').collect();
    for variable in variables {
        let name = variable.as_ref();
        assert!(
            !name.starts_with("STOCKADE_") || read.contains(&name),
            "{command:?} ignores {name}"
        );
    }
}

/// Adds a token for everything that `role` allows to the file at `path`, and returns it.
async fn create_token(path: &std::path::Path, role: &str) -> String {
    let mut command = stockade();
    command.args(["token", "create", role, "--role", role, "--all-owners", "--all-warehouses"]);
    run(command.env("STOCKADE_TOKENS_FILE", path)).await.success().trim().into()
}
