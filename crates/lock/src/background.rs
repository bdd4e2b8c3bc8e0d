//! The library's own thread. Work that a whole client depends on runs here, because a caller's
//! runtime can go idle, be blocked or end while other threads still use the client.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle};

/// One thread serves every client of the process. It starts at first use and never ends.
pub(crate) fn runtime() -> &'static Handle {
    static RUNTIME: OnceLock<Handle> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.expect("start the lock's runtime");
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name("rushgate-lock".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))
            .expect("start the lock's thread");
        handle
    })
}

/// Runs `work` on the library's thread. It goes on if this future is dropped.
pub(crate) async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let outcome = runtime().spawn(work).await;
    outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
