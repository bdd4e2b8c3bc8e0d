//! What the holder knows of a lock that it was granted.

use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::attempt::Grant;
use crate::claim::{Claim, Request};
use crate::watchdog::Watchdog;

const RENEWALS_PER_LEASE: u32 = 4;

pub(crate) struct Hold {
    pub claim: Claim,
    pub token: u64,
    pub watchdog: Arc<Watchdog>,
    pub granted_at: Instant,
    /// The end of a lease that is not renewed.
    fixed_end: Option<Instant>,
    state: Mutex<State>,
    refused: Notify,
}

struct State {
    valid_until: Instant,
    refused: bool,
    guards: usize,
}

impl State {
    /// Reads the clock under the state's lock, so no renewal can follow an answer of "no".
    fn is_held(&self) -> bool {
        !self.refused && Instant::now() < self.valid_until
    }
}

impl Hold {
    pub fn new(claim: Claim, grant: &Grant, renewed: bool, watchdog: Arc<Watchdog>) -> Self {
        let fixed_end = (!renewed).then(|| grant.counted_from + claim.lease());
        let valid_until = grant.counted_from + claim.validity();
        let state = Mutex::new(State {
            valid_until,
            refused: false,
            guards: 1,
        });
        Self {
            claim,
            token: grant.token,
            watchdog,
            granted_at: Instant::now(),
            fixed_end,
            state,
            refused: Notify::new(),
        }
    }

    pub fn is_held(&self) -> bool {
        self.state.lock().is_held()
    }

    pub fn valid_until(&self) -> Instant {
        self.state.lock().valid_until
    }

    /// The request that keeps the lock. For a fixed lease it asks for what is left, and no more.
    pub fn renewal(&self) -> Request {
        let lease_ms = match self.fixed_end {
            Some(end) => end.duration_since(Instant::now()).as_millis() as u32 + 1,
            None => self.claim.lease_ms,
        };
        Request::Renew {
            lease_ms,
            token: self.token,
        }
    }

    /// When to renew, given when the last successful request was sent.
    pub fn next_renewal(&self, sent: Instant) -> Instant {
        self.fixed_end
            .unwrap_or(sent + self.claim.lease() / RENEWALS_PER_LEASE)
    }

    /// Records a renewal that was sent at `sent`. One that comes too late changes nothing.
    pub fn extend(&self, sent: Instant) {
        let mut state = self.state.lock();
        if state.is_held() && self.fixed_end.is_none() {
            state.valid_until = sent + self.claim.validity();
        }
    }

    pub fn refuse(&self) {
        self.state.lock().refused = true;
        self.refused.notify_waiters();
    }

    pub async fn lost(&self) {
        let mut refused = pin!(self.refused.notified());
        while self.is_held() {
            timeout_at(self.valid_until(), &mut refused).await.ok();
        }
    }

    /// Counts one more guard, unless the last has already gone.
    pub fn enter(&self) -> bool {
        let mut state = self.state.lock();
        if state.guards == 0 {
            return false;
        }
        state.guards += 1;
        true
    }

    /// Counts one guard fewer, and tells whether it was the last.
    pub fn leave(&self) -> bool {
        let mut state = self.state.lock();
        state.guards -= 1;
        state.guards == 0
    }

    pub fn has_several_guards(&self) -> bool {
        self.state.lock().guards > 1
    }

    pub fn is_guarded(&self) -> bool {
        self.state.lock().guards > 0
    }
}
