//! A wall clock for one PostgreSQL server, which libfaketime sets apart from the machine's.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::{Duration, UNIX_EPOCH},
};

use stockade::dev::{PostgresHome, Process};
use tokio::time::sleep;

const LIBRARY: &str = "libfaketime.so.1";
const OFFSET_FILE: &str = "clock-offset";

pub(super) struct FakeClock {
    file: PathBuf,
    /// How many seconds it is ahead of the machine's.
    offset: AtomicI64,
}

impl FakeClock {
    /// Gives the server a clock that starts out right.
    pub(super) fn install(home: &mut PostgresHome) -> Self {
        // The server's account may be unable to reach the library where it is installed.
        let tools = env::home_dir().expect("a home folder").join(".cache/stockade/tools/lib");
        let library = fs::read(tools.join(LIBRARY)).expect("scripts/install provides libfaketime");
        publish(&home.folder().join(LIBRARY), library);
        let path = |name| home.path_for_server(name).display().to_string();
        for (name, value) in [
            ("LD_PRELOAD", &*path(LIBRARY)),
            ("FAKETIME_TIMESTAMP_FILE", &*path(OFFSET_FILE)),
            // Each process then reads the file once in each second, and not at every call.
            ("FAKETIME_CACHE_DURATION", "0"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ] {
            home.set_env(name, value);
        }
        let file = home.folder().join(OFFSET_FILE);
        publish(&file, "+0");
        Self { file, offset: AtomicI64::new(0) }
    }

    /// Unlinks the shared memory that libfaketime names after a server's process, since a server
    /// that is killed would leave it behind. The running server keeps its mapping.
    pub(super) fn unlink_shared_memory(server: &Process) {
        for prefix in ["faketime_shm", "sem.faketime_sem"] {
            let _ = fs::remove_file(format!("/dev/shm/{prefix}_{}", server.pid()));
        }
    }

    /// Returns the new offset, once no process can have the old one cached.
    pub(super) async fn step(&self, seconds: i64) -> i64 {
        let offset = self.offset.fetch_add(seconds, Relaxed) + seconds;
        publish(&self.file, format!("{offset:+}"));
        let written = real_seconds();
        while real_seconds() == written {
            sleep(Duration::from_millis(10)).await;
        }
        offset
    }
}

/// The machine's time, in whole seconds since 1970.
pub(super) fn real_seconds() -> i64 {
    UNIX_EPOCH.elapsed().expect("the clock is past 1970").as_secs().cast_signed()
}

/// Replaces a file in one step, so that the server never reads half of it.
fn publish(path: &Path, contents: impl AsRef<[u8]>) {
    let draft = path.with_extension("draft");
    fs::write(&draft, contents)
        .and_then(|()| fs::set_permissions(&draft, Permissions::from_mode(0o644)))
        .and_then(|()| fs::rename(&draft, path))
        .expect("the server's folder is writable");
}
