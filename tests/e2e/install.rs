//! What `scripts/install` asks for on a machine that has only Rust and a package manager.
//!
//! A test must not change its machine, so the package manager and Python are scripts that record
//! their arguments.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use stockade_tests::harness::*;
use tokio::process::Command;

/// Python works once the package manager has run, and makes a virtual environment with a copy of
/// itself. It fills a folder with an empty program for each conda-forge package.
const PYTHON: &str = r#"
[ -f "$HOME/calls" ] || exit 127
echo "python $*" >>"$HOME/calls"
case "$1 $2" in
  "-m venv") mkdir -p "$3/bin" && ln -sf "$0" "$3/bin/python" ;;
  *conda_forge.py*" $HOME"*) mkdir -p "$2/bin" && ln -sf "$0" "$2/bin/$3" ;;
esac"#;

fn write_script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Runs `scripts/install run`, and returns what it did and the calls that it made.
async fn install_with(manager: Option<&str>) -> (Ran, String) {
    let home = temp_folder();
    let bin = home.path().join("bin");
    fs::create_dir(&bin).unwrap();
    for program in ["bash", "cargo", "dirname", "env", "grep", "ln", "mkdir"] {
        symlink(tool(program), bin.join(program)).unwrap();
    }
    write_script(&bin.join("sudo"), r#"exec "$@""#);
    write_script(&bin.join("python3"), PYTHON);
    if let Some(manager) = manager {
        write_script(&bin.join(manager), r#"echo "system $*" >>"$HOME/calls""#);
    }
    let mut install = Command::new(repository().join("scripts/install"));
    let ran = run(install.arg("run").env_clear().env("HOME", home.path()).env("PATH", &bin)).await;
    (ran, fs::read_to_string(home.path().join("calls")).unwrap_or_default())
}

#[tokio::test]
async fn any_package_manager_will_do_and_none_is_asked_for_a_server() {
    for (manager, compiler) in [
        ("apt-get", "build-essential"),
        ("dnf", "gcc"),
        ("zypper", "gcc"),
        ("pacman", "gcc"),
        ("brew", "gcc"),
    ] {
        let (ran, calls) = install_with(Some(manager)).await;

        ran.success();
        let system: String = calls.lines().filter(|call| call.starts_with("system ")).collect();
        assert!(system.contains(compiler), "{manager}: {calls}");
        assert!(!system.contains("postgres") && !system.contains("redis"), "{manager}: {calls}");
        assert!(
            calls.contains("py-rattler") && calls.contains("/tools grpcurl"),
            "{manager}: {calls}"
        );
    }
}

#[tokio::test]
async fn with_no_package_manager_it_says_what_to_install() {
    let error = install_with(None).await.0.failure();

    assert!(error.contains("install these yourself: gcc procps"), "{error}");
}
