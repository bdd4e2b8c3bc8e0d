//! What all handles and guards of one connection share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use crate::backend::Backend;
use crate::claim::Claim;
use crate::lines::Lines;
use crate::watchdog::Watchdogs;

pub(crate) struct Client {
    pub backend: Backend,
    pub lines: Arc<Lines>,
    pub watchdogs: Watchdogs,
    pub max_lease: Duration,
    next_serial: AtomicU64,
}

impl Client {
    pub fn new(
        backend: Backend,
        lines: Arc<Lines>,
        watchdogs: Watchdogs,
        max_lease: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            backend,
            lines,
            watchdogs,
            max_lease,
            next_serial: AtomicU64::new(1),
        })
    }

    pub fn claim(&self, name: &str, lease: Duration) -> Claim {
        Claim {
            name: name.into(),
            serial: self.next_serial.fetch_add(1, Ordering::Relaxed),
            lease_ms: lease.as_millis() as u32,
            round: 0,
            may_have_queued: false,
            since: Instant::now(),
        }
    }

    /// Gives up the lock, or the wait for it, in the background.
    pub fn abandon(&self, claim: &Claim) {
        self.backend.abandon(claim);
        self.pass_on(claim);
    }

    /// After a release, wakes this process's next waiter unless the backend does that. If it does,
    /// it may yet hand the lock to this claim, which must then pass it on again.
    pub fn pass_on(&self, claim: &Claim) {
        if !self.backend.has_queue() {
            self.lines.wake_first(&claim.name);
        } else if claim.may_have_queued {
            self.lines.note_departure(claim);
        }
    }
}
