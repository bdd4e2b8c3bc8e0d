//! Runs a task on the runtime that connected, for as long as that runtime works.
//!
//! A task on the callers' own runtime spares every request two changes of thread. If that runtime
//! stops running tasks while there is work to do, the task is dropped and started again on the
//! library's thread, where it stays.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use crate::background;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A runtime has stalled if it runs no new task within this many steps. Counting steps, and not
/// time, keeps a pause of the whole process from looking like a stall.
const PROBE_STEPS: u32 = 5;
const PROBE_STEP: Duration = Duration::from_millis(40);

/// Runs the future that `start` makes. It must be safe to drop that future and make another.
pub(super) fn spawn<F: Future<Output = ()> + Send + 'static>(
    home: &Handle,
    start: impl Fn() -> F + Send + 'static,
    has_work: impl Fn() -> bool + Send + 'static,
) {
    let shared = Arc::new(Mutex::new(Some(Box::pin(start()))));
    let polled = shared.clone();
    let mut task = home.spawn(poll_fn(move |context| match polled.lock().as_mut() {
        Some(future) => future.as_mut().poll(context),
        None => Poll::Ready(()),
    }));
    let home = home.clone();
    background::runtime().spawn(async move {
        let stall = async move {
            while !(has_work() && has_stalled(&home).await) {
                sleep(CHECK_INTERVAL).await;
            }
        };
        tokio::select! {
            outcome = &mut task => {
                // A task is cancelled only when its runtime shuts down.
                if outcome.is_ok() {
                    return;
                }
            }
            () = stall => task.abort(),
        }
        tracing::debug!("the runtime that connected has stopped; moving to the lock's own thread");
        drop(shared.lock().take());
        start().await;
    });
}

async fn has_stalled(runtime: &Handle) -> bool {
    let mut probe = runtime.spawn(async {});
    for _ in 0..PROBE_STEPS {
        if let Ok(outcome) = timeout(PROBE_STEP, &mut probe).await {
            return outcome.is_err();
        }
    }
    true
}
