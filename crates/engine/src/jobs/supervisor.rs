//! Running a job for as long as the node runs.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use rushgate_store::Result;

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(1);

pub(crate) trait Job: Send + 'static {
    /// What the log calls it.
    const NAME: &str;

    /// Waits until there is work, and does one round of it.
    fn step(&mut self) -> impl Future<Output = Result<()>> + Send;
}

/// Logs when a job starts to fail and when it recovers.
pub(crate) async fn supervise<J: Job>(mut job: J) {
    let mut is_failing = false;
    loop {
        match AssertUnwindSafe(job.step()).catch_unwind().await {
            Ok(Ok(())) => {
                if is_failing {
                    tracing::info!(job = J::NAME, "a background job works again");
                }
                is_failing = false;
            }
            Ok(Err(error)) if is_failing => {
                tracing::debug!(job = J::NAME, %error, "a background job still fails")
            }
            Ok(Err(error)) => {
                tracing::warn!(job = J::NAME, %error, "a background job failed, and will keep trying");
                is_failing = true;
            }
            Err(_) => {
                tracing::error!(
                    job = J::NAME,
                    "a bug stopped a background job; starting it again"
                );
                tokio::time::sleep(PAUSE_AFTER_PANIC).await;
            }
        }
    }
}
