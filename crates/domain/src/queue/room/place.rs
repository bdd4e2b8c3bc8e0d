//! What a buyer is told about their place. All of it comes from memory.

use serde::Serialize;
use utoipa::ToSchema;

use super::pacing::{CALL_SECONDS, Conditions, MIN_CALL};
use super::{Room, Uncommitted};
use crate::Moment;
use crate::queue::{Arrival, MemberStatus, Rank};
use crate::terms::State;

/// Those with fewer than this ahead of them ask every second.
const FRONT: u32 = 50;
/// The longest that anyone who may be called waits between two requests.
const NEAR_SECONDS: u32 = 2;
/// Above this turnout, absent buyers hold nobody up.
const FULL_TURNOUT: f64 = 0.9;
/// A buyer learns of their admission at their next request, which is about this much later.
const NOTICE_SECONDS: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    BeforeOpening,
    Waiting,
    Admitted,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub progress: Progress,
    pub inventory_state: State,
    /// From 1. Before the opening it is the worst that the shuffle can give: the size of the room.
    pub position: u32,
    /// How many are still to be admitted first.
    pub ahead: u32,
    pub estimate_seconds: Option<u32>,
    pub ask_again_seconds: u32,
}

impl Place {
    /// The position is 0 where there is no room.
    pub fn admitted(position: u32, inventory_state: State) -> Self {
        Self {
            progress: Progress::Admitted,
            inventory_state,
            position,
            ahead: 0,
            estimate_seconds: Some(0),
            ask_again_seconds: 1,
        }
    }
}

fn seconds_between(start: Moment, end: Moment) -> f64 {
    (end.millis() - start.millis()).max(0) as f64 / 1000.0
}

impl Room {
    pub(crate) fn place(
        &self,
        arrival: Arrival,
        opens_at: Option<Moment>,
        conditions: Conditions,
    ) -> Place {
        if conditions.state == State::NotOpen || self.queue.lot(arrival).is_some() {
            return self.place_before_opening(arrival, opens_at, conditions);
        }
        let rank = self.queue.rank(arrival);
        if self.queue.status(arrival) == MemberStatus::Served {
            return Place::admitted(rank + 1, conditions.state);
        }
        let ahead = self.checked_in.count_below(rank.min(self.pacing.passed))
            + self.queue.waiting.count_between(self.pacing.passed, rank);
        let estimate_seconds = self
            .estimate(rank, conditions)
            .map(|seconds| (seconds + NOTICE_SECONDS).ceil() as u32);
        let is_nearly_due =
            ahead < FRONT || estimate_seconds.is_some_and(|seconds| seconds <= 2 * NEAR_SECONDS);
        Place {
            progress: Progress::Waiting,
            inventory_state: conditions.state,
            position: rank + 1,
            ahead,
            estimate_seconds,
            ask_again_seconds: if is_nearly_due {
                1
            } else {
                (NEAR_SECONDS + self.seconds_until_called(rank, conditions))
                    .min(self.longest_interval())
            },
        }
    }

    /// The advice hints at a buyer's lot, but only in their last answer before the opening. Without that, a
    /// million people would all have to ask in its first seconds.
    fn place_before_opening(
        &self,
        arrival: Arrival,
        opens_at: Option<Moment>,
        conditions: Conditions,
    ) -> Place {
        let size = self.queue.count_waiting().max(1);
        let share_ahead = self
            .queue
            .lot(arrival)
            .map_or(0.0, |lot| lot as f64 / u64::MAX as f64);
        // Chance can put a buyer further forward than their lot suggests.
        let earliest_rank = (share_ahead * f64::from(size) * 0.75) as Rank;
        let until_opening = seconds_between(conditions.now, opens_at.unwrap_or(conditions.now));
        let until_called =
            until_opening.ceil() + f64::from(self.seconds_until_called(earliest_rank, conditions));
        Place {
            progress: Progress::BeforeOpening,
            inventory_state: conditions.state,
            position: size,
            ahead: size - 1,
            estimate_seconds: None,
            ask_again_seconds: (until_called as u32).clamp(1, self.longest_interval()),
        }
    }

    /// It grows with the root of the room's size, and so do the requests that the room gets each second.
    fn longest_interval(&self) -> u32 {
        NEAR_SECONDS + self.queue.count_waiting().isqrt() / 12
    }

    /// The soonest that the calls can reach a rank.
    fn seconds_until_called(&self, rank: Rank, conditions: Conditions) -> u32 {
        rank.saturating_sub(self.pacing.called()) / conditions.max_calling() * CALL_SECONDS
    }

    /// The share of the places whose buyers are there. The first call shows it once everyone has had time to ask.
    fn turnout(&self, now: Moment) -> Option<f64> {
        self.pacing.turnout().or_else(|| {
            let call = self.pacing.calls.first()?;
            let is_answered = now
                >= call
                    .deadline
                    .moment()
                    .plus_seconds(i64::from(NEAR_SECONDS) - i64::from(CALL_SECONDS));
            is_answered
                .then(|| f64::from(self.checked_in.count_below(call.end)) / f64::from(call.end))
        })
    }

    /// The seconds until a waiting buyer is admitted, by the pace and by how many of those ahead are there.
    fn estimate(&self, rank: Rank, conditions: Conditions) -> Option<f64> {
        let pacing = &self.pacing;
        let now = conditions.now;
        let waiting = &self.queue.waiting;
        let is_called = rank < pacing.called();
        let mut present_ahead = f64::from(self.checked_in.count_below(rank));
        if !is_called {
            let not_passed = f64::from(waiting.count_between(pacing.passed, rank));
            let passed = f64::from(self.checked_in.count_below(pacing.passed));
            present_ahead = present_ahead.max(passed + self.turnout(now)? * not_passed);
        }
        let vacancies = self
            .allowance(conditions.free, 0)
            .saturating_sub(self.reservations.len() as u64);
        if present_ahead >= vacancies as f64 {
            return None;
        }
        let rate = f64::from(conditions.rate);
        let mut seconds = (present_ahead + 1.0 - pacing.earned(conditions) as f64).max(0.0) / rate;
        if self
            .turnout(now)
            .is_some_and(|turnout| turnout > FULL_TURNOUT)
        {
            return Some(seconds);
        }

        // A call with absent buyers in it holds up everyone from there on until its time is up.
        let mut start = pacing.passed;
        for call in &pacing.calls {
            let end = call.end.min(rank);
            if waiting.count_between(start, end) > self.checked_in.count_between(start, end) {
                let held_up = present_ahead - f64::from(self.checked_in.count_below(start));
                let after_call = (held_up / rate - 1.0).max(0.0);
                seconds = seconds.max(seconds_between(now, call.deadline.moment()) + after_call);
            }
            start = call.end;
        }
        if !is_called {
            let next_call = pacing
                .next_deadline()
                .map_or(0.0, |deadline| seconds_between(now, deadline));
            seconds = seconds.max(
                next_call + f64::from(self.seconds_until_called(rank, conditions) + CALL_SECONDS),
            );
        }
        Some(seconds)
    }

    /// Whether this buyer's request must go to the database, to check them in or to move the room on. Working
    /// out the second takes some time, so most requests do it only if `may_look` allows.
    pub(crate) fn needs_visit(
        &self,
        arrival: Arrival,
        conditions: Conditions,
        may_look: impl FnOnce() -> bool,
    ) -> bool {
        if self.queue.awaits_shuffle() {
            return conditions.state != State::NotOpen;
        }
        if self.queue.status(arrival) != MemberStatus::Waiting {
            return false;
        }
        let rank = self.queue.rank(arrival);
        let called = self.pacing.called();
        if rank < called && self.should_check_in(rank, conditions) {
            return true;
        }
        let is_next = self.check_ins.keys().next() == Some(&rank)
            || (called..called + MIN_CALL).contains(&rank);
        if !is_next && !may_look() {
            return false;
        }
        let visit = Uncommitted {
            asking: [rank].into(),
            ..Uncommitted::default()
        };
        self.plan(&visit, conditions).is_some()
    }
}
