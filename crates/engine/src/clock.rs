//! The one clock of a cluster: the database's, carried between samples by the monotonic clock.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rushgate_domain::Moment;
use tokio::time::Instant;

/// Microseconds since the node started. Zero means "never".
pub(crate) type Tick = i64;

pub(crate) const MILLISECOND: Tick = 1000;
pub(crate) const SECOND: Tick = 1000 * MILLISECOND;

/// How old an answer from memory may be. It leaves room below the promised second.
pub(crate) const MAX_AGE: Tick = 900 * MILLISECOND;

/// A larger difference from the database's clock is a jump, and not drift.
const MAX_DRIFT: Tick = 2 * SECOND;
/// A jump is ignored for this long, because a hold that was made or ended during a short one would
/// keep the wrong time for good.
const JUMP_MUST_LAST: Tick = 10 * SECOND;

/// What a node takes from its machine, apart from the monotonic clock. The simulator has its own.
pub trait Host: Send + Sync + 'static {
    fn random(&self) -> i64;

    /// Never used as the time. It only tells a node that was suspended from a database whose clock
    /// has jumped.
    fn wall_clock(&self) -> Moment;
}

pub(crate) struct RealHost;

impl Host for RealHost {
    fn random(&self) -> i64 {
        rand::random()
    }

    fn wall_clock(&self) -> Moment {
        jiff::Timestamp::now().into()
    }
}

pub(crate) struct Clock {
    started: Instant,
    /// The database's time at `started`, in microseconds.
    origin: AtomicI64,
    /// Time stands still here until a small correction backwards has been made up.
    floor: AtomicI64,
    last_accepted: Mutex<Option<AcceptedSample>>,
}

struct AcceptedSample {
    /// The host's time at `started`, as it seemed then.
    wall_origin: i64,
    /// When the database's clock was first seen to have jumped since.
    jumped_at: Option<Tick>,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            origin: AtomicI64::new(0),
            floor: AtomicI64::new(0),
            last_accepted: Mutex::default(),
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

    pub fn seconds_since(&self, tick: Tick) -> f64 {
        (self.tick() - tick) as f64 / SECOND as f64
    }

    /// Takes note that the database said `time` at some point between two ticks. The clock moves only
    /// as far as it must to agree with that, so a slow reply does no harm.
    pub fn sample(&self, time: Moment, asked: Tick, answered: Tick, wall_clock: Moment) {
        let time = time.millis() * MILLISECOND;
        let origin = self.origin.load(Relaxed);
        let corrected = origin.clamp(time - answered, time + MILLISECOND - asked);
        let step = corrected - origin;
        let wall_origin = wall_clock.millis() * MILLISECOND - answered;

        let mut last_accepted = self.last_accepted.lock();
        if let Some(last) = last_accepted.as_mut().filter(|_| step.abs() > MAX_DRIFT) {
            let host_made_same_step = (wall_origin - last.wall_origin - step).abs() < MAX_DRIFT;
            let jumped_at = *last.jumped_at.get_or_insert_with(|| {
                tracing::warn!(seconds = step / SECOND, "the database's clock has jumped");
                answered
            });
            if !host_made_same_step && answered - jumped_at < JUMP_MUST_LAST {
                return;
            }
        }
        *last_accepted = Some(AcceptedSample {
            wall_origin,
            jumped_at: None,
        });
        // After a real step back, standing still for as long would stop every sale's clock.
        let floor = if step > -SECOND { origin + answered } else { 0 };
        self.floor.store(floor, Relaxed);
        self.origin.store(corrected, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: i64 = 1_900_000_000_000;
    const HOUR: i64 = 3_600_000;

    /// Samples at a second after noon, with both clocks off by some milliseconds. Returns how far
    /// off the node's clock then is.
    fn sample(clock: &Clock, second: i64, database_off: i64, host_off: i64) -> i64 {
        let time = |off| Moment::from_millis(NOON + second * 1000 + off);
        clock.sample(
            time(database_off),
            second * SECOND,
            second * SECOND,
            time(host_off),
        );
        clock.at(second * SECOND).millis() - time(0).millis()
    }

    fn at_noon() -> Clock {
        let clock = Clock::new();
        assert_eq!(sample(&clock, 0, 0, 0), 0);
        clock
    }

    #[test]
    fn a_slow_reply_does_not_move_the_clock() {
        let clock = at_noon();
        clock.sample(
            Moment::from_millis(NOON + 1000),
            SECOND,
            4 * SECOND,
            Moment::from_millis(NOON + 4000),
        );
        assert_eq!(clock.at(5 * SECOND).millis(), NOON + 5000);
    }

    #[test]
    fn a_small_correction_never_turns_time_back() {
        let clock = at_noon();
        assert_eq!(sample(&clock, 1, -100, 0), 0);
        assert_eq!(clock.at(SECOND + 50 * MILLISECOND).millis(), NOON + 1000);
        assert_eq!(clock.at(2 * SECOND).millis(), NOON + 1901);
    }

    #[test]
    fn a_jump_is_followed_only_once_it_has_lasted() {
        let clock = at_noon();
        assert_eq!(sample(&clock, 1, HOUR, 0), 0);
        assert_eq!(sample(&clock, 4, 0, 0), 0);
        assert_eq!(sample(&clock, 12, HOUR, 0), 0);
        assert_eq!(sample(&clock, 22, HOUR, 0), HOUR);
    }

    #[test]
    fn a_node_that_was_suspended_catches_up_at_once() {
        assert_eq!(sample(&at_noon(), 1, HOUR, HOUR), HOUR);
    }
}
