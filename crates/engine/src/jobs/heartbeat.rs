//! The heartbeat, a small write that shows whether the database takes writes.
//!
//! While no node can write, no payment can be confirmed. So after a gap in the heartbeat, no hold
//! expires until the shop has had time to repeat its confirmations.

use std::sync::Arc;

use rushgate_domain::Moment;
use rushgate_store::{DatabaseSession, Heartbeat, Poll, Result};

use super::latest::Publisher;
use super::poller::{Sample, Samples};
use super::supervisor::Job;
use crate::clock::{Clock, SECOND, Tick};
use crate::health::DatabaseHealth;
use crate::metrics::Metrics;

/// Heartbeats that fail for this long mean that writes have stalled, and not that one was unlucky.
const WRITES_STALL_AFTER: Tick = SECOND;
/// A longer gap in the heartbeat is an outage.
const OUTAGE_MILLIS: i64 = 6000;
const GRACE_MILLIS: i64 = 60_000;
const INTERVAL_MILLIS: i64 = 2000;
/// A gap is longer than its outage by the heartbeat's age, so it beats faster while that matters.
const INTERVAL_WITH_HOLDS_MILLIS: i64 = 400;

pub(crate) struct HeartbeatKeeper {
    pub samples: Samples,
    pub session: Box<dyn DatabaseSession>,
    pub clock: Arc<Clock>,
    pub health: Arc<DatabaseHealth>,
    pub metrics: Arc<Metrics>,
    /// Tells the job that ends holds when some are overdue and may end.
    pub expiry_cutoffs: Publisher<Moment>,
    pub failing_since: Option<Tick>,
}

impl Job for HeartbeatKeeper {
    const NAME: &str = "keeping the heartbeat";

    async fn step(&mut self) -> Result<()> {
        let Sample { poll, began } = self.samples.next().await;
        // The time of the poll, and not of its reply: a hold that fell due during a stall in between
        // may be owed a grace.
        let now = self.clock.at(began);
        let overdue_since = poll.next_expiry.filter(|deadline| *deadline <= now);
        // An unfinished cancellation is due at once, and has no deadline to lag behind.
        let deadline = overdue_since.filter(|deadline| *deadline != Moment::default());
        let lag_millis = deadline.map_or(0, |deadline| now.millis() - deadline.millis());
        self.metrics.expiry_lag.set(lag_millis as f64 / 1000.0);
        let heartbeat = self.beat(&poll, now).await?;
        self.failing_since = None;
        self.health.writes.reset();
        if overdue_since.is_some() && now >= heartbeat.grace_until {
            self.expiry_cutoffs.publish(now);
        }
        Ok(())
    }
}

impl HeartbeatKeeper {
    async fn beat(&mut self, poll: &Poll, now: Moment) -> Result<Heartbeat> {
        let Some(next) = next_heartbeat(poll.heartbeat, now, poll.next_expiry.is_some()) else {
            return Ok(poll.heartbeat);
        };
        let began = self.clock.tick();
        if let Err(error) = self.session.write_heartbeat(poll.heartbeat, next).await {
            if self.clock.tick() - *self.failing_since.get_or_insert(began) >= WRITES_STALL_AFTER {
                self.health.writes.trip(&error);
            }
            return Err(error);
        }
        if next.grace_until > poll.heartbeat.grace_until.max(now) {
            tracing::warn!(until = %next.grace_until, "after an outage, holds wait for confirmations");
        }
        Ok(next)
    }
}

/// The heartbeat to store in place of `last`, if one is due.
fn next_heartbeat(last: Heartbeat, now: Moment, has_holds: bool) -> Option<Heartbeat> {
    let gap = now.millis() - last.at.millis();
    let interval = if has_holds {
        INTERVAL_WITH_HOLDS_MILLIS
    } else {
        INTERVAL_MILLIS
    };
    let clock_went_back = gap < -INTERVAL_MILLIS;
    let grace_millis = if gap > OUTAGE_MILLIS && has_holds {
        GRACE_MILLIS
    } else if clock_went_back {
        // What was left of the grace is measured on the clock that set it.
        (last.grace_until.millis() - last.at.millis()).min(GRACE_MILLIS)
    } else if gap > interval {
        return Some(Heartbeat { at: now, ..last });
    } else {
        return None;
    };
    Some(Heartbeat {
        at: now,
        grace_until: Moment::from_millis(now.millis() + grace_millis),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;

    fn grace_left(at: i64, grace_until: i64, now: i64) -> i64 {
        let last = Heartbeat {
            at: Moment::from_millis(at),
            grace_until: Moment::from_millis(grace_until),
        };
        let next = next_heartbeat(last, Moment::from_millis(now), true).unwrap();
        (next.grace_until.millis() - now).max(0)
    }

    #[test]
    fn only_a_gap_of_over_six_seconds_starts_the_grace() {
        assert_eq!(grace_left(HOUR, 0, HOUR + 6000), 0);
        assert_eq!(grace_left(HOUR, 0, HOUR + 6001), 60_000);
    }

    #[test]
    fn a_clock_that_goes_back_takes_the_grace_with_it() {
        assert_eq!(grace_left(2 * HOUR, 2 * HOUR + 57_000, HOUR), 57_000);
        assert_eq!(grace_left(2 * HOUR, 2 * HOUR - 1000, HOUR), 0);
    }
}
