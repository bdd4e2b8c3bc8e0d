//! Small things that many tests do.

use std::time::{Duration, Instant};

use rushgate_lock::{Error, Guard, Locks};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// Far longer than any test, so a lock that frees was released and did not expire.
pub const ENDLESS: Duration = Duration::from_secs(600);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A name that no other test on a shared server uses.
pub fn fresh_name() -> String {
    format!("test:{:016x}", rand::random::<u64>())
}

/// Fails the test unless `future` completes within a generous limit.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(ms(8_000), future)
        .await
        .expect("it did not happen in time")
}

pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !check().await {
        assert!(began.elapsed() < ms(30_000), "gave up waiting for {what}");
        sleep(ms(10)).await;
    }
}

pub async fn is_busy(locks: &Locks, name: &str) -> bool {
    match locks.try_acquire(name).await {
        Ok(guard) => guard.release().await.map(|()| false).unwrap(),
        Err(Error::Busy) => true,
        Err(error) => panic!("neither free nor busy: {error}"),
    }
}

pub fn assert_unreachable<T: std::fmt::Debug>(outcome: Result<T, Error>, mention: &str) {
    let error = outcome.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }), "{error:?}");
    assert!(error.to_string().contains(mention), "{error}");
}

pub fn spawn_waiter(locks: &Locks, name: &str) -> JoinHandle<Result<Guard, Error>> {
    let (locks, name) = (locks.clone(), name.to_owned());
    tokio::spawn(async move { locks.acquire(name).await })
}

pub async fn wait_for_waiters(locks: &Locks, name: &str, count: usize) {
    let counted = async || {
        locks
            .status(name)
            .await
            .is_ok_and(|status| status.waiters == count)
    };
    eventually(&format!("{count} waiters"), counted).await;
}
