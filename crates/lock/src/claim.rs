//! What the lock asks of a backend, and what a backend answers. Every request is safe to repeat.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::Error;

/// The longest that the first waiter in line goes without asking. Wake-ups can be lost, and a key
/// that expires or is deleted sends none.
pub(crate) const POLL: Duration = Duration::from_millis(300);

/// The pause before a failed request is sent again.
pub(crate) const RETRY: Duration = Duration::from_millis(50);

/// One acquisition of one name, from its first request to its release.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub name: Arc<str>,
    /// Unique within this client, and rising in order of arrival.
    pub serial: u64,
    pub lease_ms: u32,
    /// Rises each time that the claim asks for the lock again. A quorum releases the nodes of a
    /// round that failed, and such a release can arrive late. It must not undo a later round.
    pub round: u32,
    /// False for a claim that was granted at once, and so has never been in a queue.
    pub may_have_queued: bool,
    pub since: Instant,
}

impl Claim {
    pub fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms.into())
    }

    /// How long after a request was sent its grant can be trusted. A twentieth is kept back for
    /// clocks that run at different rates, and for telling the holder in time.
    pub fn validity(&self) -> Duration {
        Duration::from_micros(u64::from(self.lease_ms) * 950 - 2_000)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    /// Take the lock if it is free, and leave no trace if it is not.
    Try,
    /// Take the lock or a place in its queue.
    Join,
    /// The same, for a claim that has joined before.
    Return,
    /// Keep the lock for at least this long from now. A server that may have lost it takes it back.
    Renew { lease_ms: u32, token: u64 },
    /// Give up the lock, or the place in its queue.
    Release,
}

impl Request {
    /// Whether it can make a new holder.
    #[cfg(any(feature = "redis", feature = "sql"))]
    pub fn acquires(self) -> bool {
        matches!(self, Self::Try | Self::Join | Self::Return)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    /// `kept_place` is false if the backend did not know the claim yet, or had forgotten it.
    Granted {
        token: u64,
        kept_place: bool,
    },
    Busy {
        retry_in: Duration,
        wake: Wake,
        kept_place: bool,
    },
    /// The claim held the lock, which is now renewed or released.
    Done,
    NotHeld,
    /// The request may or may not have taken effect.
    Failed(Arc<Error>),
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::Failed(Arc::new(error))
    }
}

/// How a waiter will learn that its turn has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    /// It will be told. Only the first in line asks meanwhile.
    Pushed,
    /// Nobody will tell it, so the first in line asks often at first.
    #[cfg_attr(not(any(feature = "redis", feature = "sql")), expect(dead_code))]
    Polled,
    /// It holds part of a quorum, so it must keep asking wherever it is in line.
    #[cfg(feature = "redis")]
    Partial,
}
