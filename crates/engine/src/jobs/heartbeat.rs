//! Noticing outages. While no node can write, no payment can be confirmed, so afterwards no hold
//! expires until the shop has had time to repeat its confirmations. This does no I/O.

use rushgate_domain::Moment;
use rushgate_store::Heartbeat;

/// A longer gap in the heartbeat is an outage.
const OUTAGE_MILLIS: i64 = 6000;
const GRACE_MILLIS: i64 = 60_000;
const INTERVAL_MILLIS: i64 = 2000;
/// A gap is longer than its outage by the heartbeat's age, so it beats faster while that matters.
const INTERVAL_WITH_HOLDS_MILLIS: i64 = 400;

/// The heartbeat to store in place of `last`, if one is due.
pub(super) fn next_heartbeat(last: Heartbeat, now: Moment, has_holds: bool) -> Option<Heartbeat> {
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
