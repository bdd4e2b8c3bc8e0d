//! Deciding a room's next step: whom to call, who checks in, and whom to admit.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pacing::{CALL_SECONDS, Conditions, Deadline, MIN_CALL, Pacing, is_older_than};
use super::{RESERVATION_SECONDS, Room};
use crate::Moment;
use crate::queue::Rank;

/// A buyer who has waited this long since checking in does so again when they next ask.
const RENEW_SECONDS: u32 = 15;
/// After this long, a check-in no longer shows that its buyer is there.
const STALE_SECONDS: u32 = 20;
/// The room calls this many more than it expects to need.
const CALL_MARGIN: f64 = 1.25;

/// One step of a room. This is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Movement {
    pub pacing: Pacing,
    /// Those whose check-in went stale, and who did not answer a recall.
    pub gone: Vec<Rank>,
    pub checked_in: Vec<Rank>,
    pub admitted: Vec<Rank>,
    /// How many reservations ran out while their buyers could have ordered.
    pub unused_reservations: u32,
}

/// What a batch has done to a room so far.
#[derive(Default)]
pub(crate) struct Uncommitted {
    pub joined: u32,
    /// The waiting buyers who have asked in this batch.
    pub asking: BTreeSet<Rank>,
    /// Those who were waiting and have left.
    pub left: BTreeSet<Rank>,
}

struct Step<'a> {
    room: &'a Room,
    batch: &'a Uncommitted,
    conditions: Conditions,
    movement: Movement,
    /// Those who are waiting and known to be there, in order.
    present: Vec<Rank>,
    /// Those whose check-in is stale, in order.
    stale: Vec<Rank>,
}

fn count_between(sorted: &[Rank], start: Rank, end: Rank) -> u32 {
    let below = |limit| sorted.partition_point(|rank| *rank < limit) as u32;
    below(end).saturating_sub(below(start))
}

impl Room {
    /// Whether a waiting buyer who asks now checks in, given that they have been called. While nobody can be
    /// admitted, check-ins are left to go stale, so that a room that stands still writes nothing.
    pub(super) fn should_check_in(&self, rank: Rank, conditions: Conditions) -> bool {
        self.check_ins.get(&rank).is_none_or(|last| {
            is_older_than(RENEW_SECONDS, *last, conditions.now)
                && (conditions.free > 0 || self.pacing.recall.is_some())
        })
    }

    /// How many admitted buyers may be yet to order. Were it much more than the free units, the quickest
    /// among them would win, and not the first.
    pub(super) fn allowance(&self, free: u64, newly_unused: u32) -> u64 {
        if free == 0 {
            return 0;
        }
        free.saturating_add((self.unused_reservations + newly_unused).div_ceil(2).into())
    }

    /// The room's next step, if it has one to make. Its ranks must not have been shuffled in this batch.
    pub(crate) fn plan(&self, batch: &Uncommitted, conditions: Conditions) -> Option<Movement> {
        let mut step = Step {
            room: self,
            batch,
            conditions,
            movement: Movement {
                pacing: self.pacing.clone(),
                ..Movement::default()
            },
            present: Vec::new(),
            stale: Vec::new(),
        };
        let lapsed = self.count_lapsed_reservations(conditions.now);
        if conditions.free > 0 {
            step.movement.unused_reservations = lapsed;
        }
        let allowance = self.allowance(conditions.free, step.movement.unused_reservations);
        step.movement.pacing.restart_if_interrupted(conditions.now);
        step.take_attendance();
        step.finish_calls();
        step.call(allowance);
        step.finish_calls();
        step.recall();
        step.admit(allowance.saturating_sub(self.reservations.len() as u64 - u64::from(lapsed)));

        let movement = step.movement;
        let is_idle = lapsed == 0
            && movement.pacing == self.pacing
            && movement.gone.is_empty()
            && movement.checked_in.is_empty()
            && movement.admitted.is_empty();
        (!is_idle).then_some(movement)
    }

    fn count_lapsed_reservations(&self, now: Moment) -> u32 {
        let ended = self
            .admissions
            .iter()
            .take_while(|(since, _)| is_older_than(RESERVATION_SECONDS, *since, now));
        ended
            .filter(|(_, rank)| self.reservations.contains(rank))
            .count() as u32
    }
}

impl Step<'_> {
    fn take_attendance(&mut self) {
        let Self {
            room,
            batch,
            conditions,
            ..
        } = *self;
        let checking_in = batch.asking.range(..room.pacing.called());
        self.movement.checked_in = checking_in
            .copied()
            .filter(|rank| room.should_check_in(*rank, conditions))
            .collect();
        self.present = self.movement.checked_in.clone();
        for (rank, last) in &room.check_ins {
            if batch.left.contains(rank) || self.movement.checked_in.binary_search(rank).is_ok() {
                continue;
            }
            if is_older_than(STALE_SECONDS, *last, conditions.now) {
                self.stale.push(*rank);
            } else {
                self.present.push(*rank);
            }
        }
        self.present.sort();
    }

    /// How many of these ranks are waiting, and not known to be there.
    fn count_unanswered(&self, start: Rank, end: Rank) -> u32 {
        if end <= start {
            return 0;
        }
        let queue = &self.room.queue;
        let committed = queue.waiting.count_between(start, end);
        let joined = end.saturating_sub(start.max(queue.len()));
        let left = self.batch.left.range(start..end).count() as u32;
        committed + joined - left - count_between(&self.present, start, end)
    }

    /// A call is over when its time is up, or when everyone has answered.
    fn finish_calls(&mut self) {
        while let Some(call) = self.movement.pacing.calls.first() {
            let unanswered = self.count_unanswered(self.movement.pacing.passed, call.end);

            if unanswered > 0 && !call.deadline.has_passed(self.conditions.now) {
                break;
            }
            self.movement.pacing.finish_first_call(unanswered);
        }
    }

    /// Calls enough to keep the room admitting through this call and the next.
    fn call(&mut self, allowance: u64) {
        let pacing = &mut self.movement.pacing;
        let called = pacing.called();
        let calling = called - pacing.passed;
        let turnout = pacing.turnout_or_assumed();
        let answered = count_between(&self.present, pacing.passed, called);
        let expected = f64::from(count_between(&self.present, 0, pacing.passed))
            + f64::from(answered).max(turnout * f64::from(calling));
        let needed = allowance.min(u64::from(self.conditions.rate * 2 * CALL_SECONDS));
        let missing = needed as f64 - expected;
        if missing <= 0.0 {
            return;
        }
        let more = ((missing * CALL_MARGIN / turnout) as u32)
            .max(MIN_CALL)
            .min(self.conditions.max_calling().saturating_sub(calling))
            .min(self.room.queue.len() + self.batch.joined - called);
        if more > 0 {
            pacing.call_up_to(called + more, self.conditions.now);
            let checking_in = self.batch.asking.range(called..called + more);
            self.movement.checked_in.extend(checking_in.clone());
            self.present.extend(checking_in);
        }
    }

    /// Gives those whose check-in is stale the time of a call to check in again, and then goes on without them.
    fn recall(&mut self) {
        let now = self.conditions.now;
        let recall = &mut self.movement.pacing.recall;
        if recall.is_some_and(|deadline| deadline.has_passed(now)) {
            let was_recalled = |rank: &mut Rank| {
                is_older_than(STALE_SECONDS + CALL_SECONDS, self.room.check_ins[rank], now)
            };
            self.movement.gone = self.stale.extract_if(.., was_recalled).collect();
            *recall = None;
        }
        if self.stale.is_empty() {
            *recall = None;
        } else if recall.is_none() && self.conditions.free > 0 {
            *recall = Some(Deadline::starting(now));
        }
    }

    /// Admits in order, and keeps a turn for each buyer ahead who may still check in.
    fn admit(&mut self, vacancies: u64) {
        let turns = vacancies.min(self.movement.pacing.earned(self.conditions));
        let passed = self.movement.pacing.passed;
        let turns_before = |index: usize| {
            let rank = self.present[index];
            let recalled = count_between(&self.stale, 0, rank.min(passed));
            index as u64 + u64::from(recalled + self.count_unanswered(passed, rank))
        };
        let count = (0..self.present.len())
            .take_while(|index| turns_before(*index) < turns)
            .count();
        if count > 0 {
            self.movement.admitted = self.present[..count].to_vec();
            self.movement.pacing.spend(count, self.conditions);
        }
    }
}
