//! Runs background work again and again, through any outage.

use std::time::Duration;

/// How long to wait after a round that failed.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// Work that is done in rounds.
pub trait Periodic: Send + 'static {
    const NAME: &'static str;

    /// Does one round, and says how long to wait before the next.
    fn round(&mut self) -> impl Future<Output = anyhow::Result<Duration>> + Send;
}

/// An outage is logged when it starts, changes and ends, not on every round.
pub async fn repeat<P: Periodic>(mut work: P) {
    let mut last_error = None;
    loop {
        let (pause, error) = match work.round().await {
            Ok(pause) => (pause, None),
            Err(error) => (PAUSE_AFTER_FAILURE, Some(error.to_string())),
        };
        match &error {
            _ if error == last_error => {}
            Some(error) => tracing::warn!(task = P::NAME, error, "background work is failing"),
            None => tracing::info!(task = P::NAME, "background work has recovered"),
        }
        last_error = error;
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
    }
}

/// `time`, give or take a fifth, so that what began together does not recur together.
pub fn jittered(time: Duration) -> Duration {
    time.mul_f64(0.8 + 0.4 * fastrand::f64())
}
