//! Why a lock was not granted, or not kept.

use std::time::Duration;

/// Why a lock was not granted, or not kept. No message contains a password.
///
/// ```
/// # use rushgate_lock::{Error, Locks};
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let locks = Locks::memory();
/// let _guard = locks.acquire("report").await?;
/// assert!(matches!(locks.try_acquire("report").await, Err(Error::Busy)));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend works, and somebody else had the lock for as long as the caller would wait.
    #[error("the lock is busy")]
    Busy,

    /// The backend is down, frozen, full, or refuses this client.
    #[error("cannot use {server}: {cause}")]
    Unreachable {
        /// The kind of server and its address.
        server: String,
        /// What went wrong.
        cause: String,
    },

    /// The server has just started or been promoted, so it may have lost locks that are still held.
    /// It grants nothing until their leases are over. On a quorum, that goes for too many nodes.
    #[error(
        "no lock is granted for another {:.1} s: a server that has just started or been promoted \
         sits out the leases that it may have lost",
        ready_in.as_secs_f64()
    )]
    SittingOut {
        /// The time until locks are granted again.
        ready_in: Duration,
    },

    /// The lease ran out, or the lock was broken or deleted, while a guard was alive.
    #[error("the lock was lost")]
    Lost,

    /// The guard was held to its end, but the backend could not confirm that it had kept the lock.
    /// Nobody else has had the lock unless its key was deleted or flushed.
    #[error("the lock may have been lost: the backend did not confirm it at the release")]
    Unconfirmed,

    /// A name, lease, URL or setting cannot work. Trying again will not help.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn unreachable(server: impl ToString, cause: impl ToString) -> Self {
        Self::Unreachable {
            server: server.to_string(),
            cause: cause.to_string(),
        }
    }
}
