//! Finding and running `stockade` and the tools that `scripts/install` provides.

use std::{
    env,
    path::{Path, PathBuf},
    process::{self, Stdio},
    sync::LazyLock,
};

use stockade::dev::{TempFolder, private_programs};
use tokio::process::Command;

use super::PATIENCE;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests lie in the workspace")
}

/// A private folder that is deleted when dropped, or when the test binary dies.
pub fn temp_folder() -> TempFolder {
    TempFolder::new_in(&env::temp_dir()).expect("a temporary folder")
}

/// `target/debug` or `target/release`, whichever holds the running test or tool.
pub(super) fn profile_folder() -> PathBuf {
    let program = env::current_exe().expect("the running program's path");
    let folder = program.ancestors().find(|folder| folder.join(".cargo-lock").exists());
    folder.expect("it runs from cargo's target folder").into()
}

/// `STOCKADE_BIN`, or else `stockade` built from this checkout in the running program's profile.
pub fn stockade_bin() -> &'static Path {
    static BIN: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("STOCKADE_BIN").map_or_else(build_stockade, PathBuf::from));
    &BIN
}

/// Cargo builds another package's binary for no test, so without this a stale one would be tested.
fn build_stockade() -> PathBuf {
    let folder = profile_folder();
    let profile = folder.file_name().and_then(|name| name.to_str()).expect("a profile's name");
    let mut cargo = process::Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--bin", "stockade", "--profile"]);
    cargo.arg(if profile == "debug" { "dev" } else { profile });
    cargo.arg("--target-dir").arg(folder.parent().expect("the target folder"));
    if env::current_exe().is_ok_and(|running| running.starts_with(folder.join("build"))) {
        // Dependencies then get the features that they have under test, and are not built twice.
        cargo.args(["--test", "e2e"]);
    }
    // Build scripts watch the variables that cargo sets for a test, and would all run again.
    remove_env(&mut cargo, &["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]);
    let built = cargo.current_dir(repository()).output().expect("cargo starts");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    folder.join("stockade")
}

fn remove_env(command: &mut process::Command, prefixes: &[&str]) {
    for (name, _) in env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

/// A `stockade` command that inherits none of the developer's own settings.
pub fn stockade() -> Command {
    stockade_at(stockade_bin())
}

/// The same, of any build.
pub(super) fn stockade_at(program: &Path) -> Command {
    let mut command = Command::new(program);
    remove_env(command.as_std_mut(), &["STOCKADE_", "OTEL_", "PG", "RUST_LOG"]);
    command.stdin(Stdio::null());
    command
}

/// The path of a program that `scripts/install` provides, such as `helm`, `grpcurl` or `python`.
pub fn tool(name: &str) -> PathBuf {
    let cache = env::home_dir().expect("a home folder").join(".cache/stockade");
    [cache.join("venv/bin"), cache.join("tools/bin")]
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()))
        .chain(private_programs())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not installed; run scripts/install test"))
}

/// What a finished command did.
#[derive(Debug)]
pub struct Ran {
    /// Absent if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Asserts that it succeeded, and returns its standard output.
    #[track_caller]
    #[allow(clippy::must_use_candidate, reason = "often called for the assertion alone")]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "the command failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that it refused, without a panic, and returns its standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        let refused = !matches!(self.code, None | Some(0 | 101));
        assert!(
            refused,
            "expected a refusal, got {:?}:\n{}{}",
            self.code, self.stdout, self.stderr
        );
        self.stderr
    }
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Ran {
    let output = tokio::time::timeout(PATIENCE * 2, command.kill_on_drop(true).output())
        .await
        .unwrap_or_else(|_| panic!("{command:?} did not end"))
        .unwrap_or_else(|error| panic!("{command:?} did not start: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}
