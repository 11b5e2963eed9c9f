//! Waiting for a condition instead of for a time.

use std::{fmt::Debug, time::Duration};

use tokio::time::{sleep, timeout};

/// How long anything may take before a test fails; generous, for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `condition` holds. `what` completes "gave up waiting until".
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || condition().await.then_some(())).await;
}

/// Waits until `look` finds something, and returns it.
pub async fn eventually_some<T>(what: &str, look: impl AsyncFnMut() -> Option<T>) -> T {
    poll(look).await.unwrap_or_else(|| panic!("gave up waiting until {what}"))
}

/// Waits until `look` gives `expected`; a failure shows the last value seen.
pub async fn eventually_eq<T: PartialEq + Debug>(expected: T, mut look: impl AsyncFnMut() -> T) {
    let mut last = None;
    let found = poll(async || (*last.insert(look().await) == expected).then_some(())).await;
    assert!(found.is_some(), "gave up waiting for {expected:?}; last saw {last:?}");
}

pub(super) async fn poll<T>(mut look: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let looking = async {
        let mut pause = Duration::from_millis(5);
        loop {
            if let Some(found) = look().await {
                return found;
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    };
    timeout(PATIENCE, looking).await.ok()
}
