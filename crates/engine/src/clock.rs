//! The one clock of a cluster: the database's, carried between samples by the monotonic clock. This
//! node's own wall clock is never read.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rushgate_domain::Moment;

/// Microseconds since the node started. Zero is "never".
pub(crate) type Tick = i64;

pub(crate) const MILLISECOND: Tick = 1000;
pub(crate) const SECOND: Tick = 1000 * MILLISECOND;

pub(crate) struct Clock {
    started: Instant,
    /// The database's time at `started`, in microseconds.
    origin: AtomicI64,
    /// Time stands still here until a small correction backwards has been made up.
    floor: AtomicI64,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            origin: AtomicI64::new(0),
            floor: AtomicI64::new(0),
        }
    }

    pub fn tick(&self) -> Tick {
        self.started.elapsed().as_micros() as Tick + 1
    }

    pub fn now(&self) -> Moment {
        self.at(self.tick())
    }

    pub fn at(&self, tick: Tick) -> Moment {
        Moment::from_millis((self.origin.load(Relaxed) + tick).max(self.floor.load(Relaxed)) / 1000)
    }

    /// Takes note that the database said `time` at some point between two ticks. The clock moves only
    /// as far as it must to agree with that, so a slow reply does no harm.
    pub fn sample(&self, time: Moment, asked: Tick, answered: Tick) {
        let (time, origin) = (time.millis() * MILLISECOND, self.origin.load(Relaxed));
        let corrected = origin.clamp(time - answered, time + MILLISECOND - asked);
        // After a real step back, standing still for as long would stop every sale's clock.
        let floor = if origin - corrected < SECOND {
            origin + answered
        } else {
            0
        };
        self.floor.store(floor, Relaxed);
        self.origin.store(corrected, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: i64 = 1_900_000_000_000;

    #[test]
    fn a_slow_reply_does_not_move_the_clock() {
        let clock = Clock::new();
        clock.sample(Moment::from_millis(NOON), 0, 0);
        clock.sample(Moment::from_millis(NOON + 1000), SECOND, 4 * SECOND);
        assert_eq!(clock.at(5 * SECOND).millis(), NOON + 5000);
    }

    #[test]
    fn a_small_correction_never_turns_time_back_and_a_large_one_is_followed() {
        let clock = Clock::new();
        clock.sample(Moment::from_millis(NOON), 0, 0);
        clock.sample(Moment::from_millis(NOON + 900), SECOND, SECOND);
        assert_eq!(clock.at(SECOND + 50 * MILLISECOND).millis(), NOON + 1000);
        clock.sample(Moment::from_millis(NOON - 60_000), 2 * SECOND, 2 * SECOND);
        assert_eq!(clock.at(2 * SECOND).millis(), NOON - 59_999);
    }
}
