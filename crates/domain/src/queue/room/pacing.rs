//! How far a room has called, and how fast it may go on.

use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::queue::Rank;
use crate::sale::Opening;
use crate::terms::State;

/// How long those who are called have to check in. They are advised to ask at least every two seconds.
pub(super) const CALL_SECONDS: u32 = 5;
/// Deadlines are rounded up to this, so that a room has only a few calls under way.
const DEADLINE_STEP_MILLIS: i64 = 500;
/// A deadline that is noticed this late fell in an outage, during which nobody could check in.
const OUTAGE_MILLIS: i64 = 4000;
/// Calling fewer would take many rounds to get past a stretch of absent buyers.
pub(super) const MIN_CALL: u32 = 50;
/// The turnout is taken from about this many of the latest places to be called.
const TURNOUT_SAMPLE: u32 = 1000;
/// Until it is known, the room calls as if this share were there.
const ASSUMED_TURNOUT: f64 = 0.05;

/// Whether this many seconds have passed since a time. One that lies far ahead is from before the clock went back.
pub(super) fn is_older_than(seconds: u32, since: Moment, now: Moment) -> bool {
    since.plus_seconds(seconds) <= now || since.millis() - now.millis() > OUTAGE_MILLIS
}

/// What a room's movement depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    pub now: Moment,
    pub state: State,
    /// Admissions a second.
    pub rate: u32,
    /// It is zero unless the inventory is open.
    pub free: u64,
}

impl Conditions {
    /// While `is_list_due`, the free units may be owed to entries.
    pub fn new(opening: &Opening, is_list_due: bool, now: Moment) -> Self {
        let state = State::of(&opening.terms, opening.supply, now);
        let rate = opening.terms.gate.room();
        let admits = state == State::Open && rate.is_some() && !is_list_due;
        Self {
            now,
            state,
            rate: rate.map_or(1, |rate| rate.0),
            free: if admits { opening.supply.free } else { 0 },
        }
    }

    /// For a room whose phase or run is gone.
    pub fn closed(now: Moment) -> Self {
        Self {
            now,
            state: State::Closed,
            rate: 1,
            free: 0,
        }
    }

    /// The most places that are being called at one time. This bounds how fast the calls move along the
    /// queue, and so lets those who are far back ask seldom.
    pub(super) fn max_calling(&self) -> u32 {
        self.rate.saturating_mul(20).clamp(2500, 25_000)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Call {
    /// It begins where the call before it ends.
    pub end: Rank,
    pub deadline: Deadline,
}

/// In milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Deadline(i64);

impl Deadline {
    pub fn starting(now: Moment) -> Self {
        let end = now.plus_seconds(CALL_SECONDS).millis();
        Self(end + (-end).rem_euclid(DEADLINE_STEP_MILLIS))
    }

    pub fn moment(self) -> Moment {
        Moment::from_millis(self.0)
    }

    pub fn has_passed(self, now: Moment) -> bool {
        self.moment() <= now
    }
}

/// This is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pacing {
    /// Everyone below this rank has had their time to check in.
    pub passed: Rank,
    /// The calls from there on, oldest first.
    pub(super) calls: Vec<Call>,
    /// Those whose check-in is stale have until then to check in again.
    pub(super) recall: Option<Deadline>,
    /// The pace has been used up to this time, in microseconds since 1970.
    paced_until: i64,
    /// How many places were called lately, and how many of those answered.
    sample_called: u32,
    sample_answered: u32,
}

impl Pacing {
    /// Everyone below this rank has been called.
    pub(super) fn called(&self) -> Rank {
        self.calls.last().map_or(self.passed, |call| call.end)
    }

    /// When the room must move, whether or not anyone asks.
    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        let first_call = self.calls.first().map(|call| call.deadline);
        first_call
            .into_iter()
            .chain(self.recall)
            .map(Deadline::moment)
            .min()
    }

    /// The share of the places whose buyers are there, once a call has shown it. It is never zero.
    pub(super) fn turnout(&self) -> Option<f64> {
        let answered = f64::from(self.sample_answered).max(0.1);
        (self.sample_called > 0).then(|| answered / f64::from(self.sample_called))
    }

    pub(super) fn turnout_or_assumed(&self) -> f64 {
        self.turnout().unwrap_or(ASSUMED_TURNOUT)
    }

    /// Starts every call again after an outage, and after the clock has gone back.
    pub(super) fn restart_if_interrupted(&mut self, now: Moment) {
        let anew = Deadline::starting(now);
        let is_interrupted = |deadline: Moment| {
            now.millis() - deadline.millis() > OUTAGE_MILLIS
                || deadline.millis() - anew.0 > OUTAGE_MILLIS
        };
        if self.next_deadline().is_some_and(is_interrupted) {
            let end = self.calls.last().map(|call| call.end);
            self.calls = Vec::from_iter(end.map(|end| Call {
                end,
                deadline: anew,
            }));
            self.recall = self.recall.map(|_| anew);
        }
    }

    pub(super) fn call_up_to(&mut self, end: Rank, now: Moment) {
        let deadline = Deadline::starting(now);
        self.calls.pop_if(|last| last.deadline == deadline);
        self.calls.push(Call { end, deadline });
    }

    pub(super) fn finish_first_call(&mut self, unanswered: u32) {
        let end = self.calls.remove(0).end;
        let size = end - self.passed;
        self.passed = end;
        let kept = TURNOUT_SAMPLE.saturating_sub(size).min(self.sample_called);
        self.sample_answered =
            self.sample_answered * kept / self.sample_called.max(1) + size - unanswered;
        self.sample_called = kept + size;
    }

    /// A second's worth of the pace can be saved up, so that a short queue moves at once.
    fn pace_start(&self, now: Moment) -> i64 {
        let now = now.millis() * 1000;
        let has_clock_gone_back = self.paced_until - now > OUTAGE_MILLIS * 1000;
        if has_clock_gone_back {
            return now - 1_000_000;
        }
        self.paced_until.clamp(now - 1_000_000, now)
    }

    /// How many the pace allows to be admitted.
    pub(super) fn earned(&self, conditions: Conditions) -> u64 {
        let micros = conditions.now.millis() * 1000 - self.pace_start(conditions.now);
        micros as u64 * u64::from(conditions.rate) / 1_000_000
    }

    pub(super) fn spend(&mut self, admitted: usize, conditions: Conditions) {
        let micros = (admitted as u64 * 1_000_000).div_ceil(conditions.rate.into());
        self.paced_until = self.pace_start(conditions.now) + micros as i64;
    }
}
