//! What to do after a transaction has failed. This does no I/O.

use std::time::Duration;

use rushgate_store::Error;

use crate::clock::{SECOND, Tick};

/// How long work is tried again before its commands are refused.
const RETRY_FOR: Tick = 2 * SECOND;
/// How often one batch is tried when the database refuses it.
const MAX_REJECTIONS: u32 = 4;

pub(super) enum Next {
    RetryAfter(Duration),
    /// One batch may be the cause, and must not fail the others with it.
    Split,
    GiveUp,
}

pub(super) struct Retries {
    began: Tick,
    failures: u32,
    rejections: u32,
}

impl Retries {
    pub fn new(now: Tick) -> Self {
        Self {
            began: now,
            failures: 0,
            rejections: 0,
        }
    }

    pub fn after_failure(&mut self, error: &Error, batches: usize, now: Tick) -> Next {
        self.failures += 1;
        if error.may_concern_one_row() {
            if batches > 1 {
                return Next::Split;
            }
            self.rejections += 1;
        }
        // The first failure may have used up the time by itself, waiting on a dead connection.
        let is_out_of_time = self.failures > 1 && now - self.began > RETRY_FOR;
        if is_out_of_time || self.rejections == MAX_REJECTIONS {
            return Next::GiveUp;
        }
        Next::RetryAfter(Duration::from_millis(self.failures.pow(2).into()))
    }
}
