//! Locks within one process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::claim::{Claim, POLL, Reply, Request, Wake};
use crate::{Holder, Status};

pub(crate) struct Memory(Mutex<State>);

struct State {
    leases: HashMap<Arc<str>, Lease>,
    last_token: u64,
}

struct Lease {
    serial: u64,
    ends: Instant,
    broken: bool,
}

impl Memory {
    pub fn new() -> Self {
        // Starting from the clock makes tokens rise across restarts of the process.
        let last_token = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros() as u64;
        Self(Mutex::new(State {
            leases: HashMap::new(),
            last_token,
        }))
    }

    pub fn apply(&self, request: Request, claim: &Claim) -> Reply {
        let state = &mut *self.0.lock();
        let now = Instant::now();
        match (request, state.leases.get_mut(&claim.name)) {
            (Request::Release, Some(lease)) if lease.serial == claim.serial => {
                let in_time = lease.ends > now && !lease.broken;
                state.leases.remove(&claim.name);
                if in_time { Reply::Done } else { Reply::NotHeld }
            }
            (Request::Renew { lease_ms, .. }, Some(lease))
                if lease.serial == claim.serial && lease.ends > now && !lease.broken =>
            {
                lease.ends = lease.ends.max(now + Duration::from_millis(lease_ms.into()));
                Reply::Done
            }
            (Request::Release | Request::Renew { .. }, _) => Reply::NotHeld,
            (_, Some(lease)) if lease.ends > now => {
                let retry_in = POLL.min(lease.ends - now);
                Reply::Busy {
                    retry_in,
                    wake: Wake::Pushed,
                    kept_place: true,
                }
            }
            _ => {
                let lease = Lease {
                    serial: claim.serial,
                    ends: now + claim.lease(),
                    broken: false,
                };
                state.leases.insert(claim.name.clone(), lease);
                state.last_token += 1;
                Reply::Granted {
                    token: state.last_token,
                    kept_place: true,
                }
            }
        }
    }

    pub fn inspect(&self, name: &str, and_break: bool) -> Status {
        let mut state = self.0.lock();
        let now = Instant::now();
        let holder = state
            .leases
            .get_mut(name)
            .filter(|lease| lease.ends > now)
            .map(|lease| {
                lease.broken |= and_break;
                Holder {
                    id: lease.serial.to_string(),
                    time_left: Some(lease.ends - now),
                    broken: lease.broken,
                    foreign: false,
                }
            });
        Status { holder, waiters: 0 }
    }
}
