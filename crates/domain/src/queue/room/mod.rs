//! A waiting room: a queue whose head receives passes.
//!
//! Most of a long queue has gone home, and asking for a place writes nothing. So the room *calls* a stretch of
//! places at a time, and those who are called *check in*, with one write, when they next ask. Only those who
//! have checked in are admitted.

mod movement;
mod pacing;
mod place;

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashSet;
pub use movement::Movement;
pub(crate) use movement::Uncommitted;
pub(crate) use pacing::Conditions;
pub use pacing::Pacing;
use pacing::is_older_than;
pub use place::{Place, Progress};

use super::rank_set::RankSet;
use super::{Arrival, MemberStatus, Queue, Rank};
use crate::Moment;
use crate::keyring::Fingerprint;
use crate::values::PhaseName;

/// How long an admitted buyer who has not ordered counts against a free unit.
const RESERVATION_SECONDS: u32 = 15;

#[derive(Default)]
pub struct Room {
    pub(crate) phase: Option<PhaseName>,
    pub queue: Queue,
    pub(crate) pacing: Pacing,
    /// When each of those who are still waiting last checked in.
    check_ins: BTreeMap<Rank, Moment>,
    /// The same ranks, for counting.
    checked_in: RankSet,
    /// The recent admissions, oldest first.
    admissions: VecDeque<(Moment, Rank)>,
    /// Those of them who have neither ordered nor left.
    reservations: HashSet<Rank>,
    /// How many reservations have run out since the last order.
    unused_reservations: u32,
    pub count_admitted: u32,
}

impl Room {
    pub(super) fn new(phase: Option<PhaseName>) -> Self {
        Self {
            phase,
            ..Self::default()
        }
    }

    /// The buyer's place, unless they have none or have left.
    pub fn find(&self, buyer: Fingerprint) -> Option<Arrival> {
        let latest = self.queue.latest(buyer);
        latest.filter(|arrival| self.queue.status(*arrival) != MemberStatus::Withdrawn)
    }

    pub(super) fn apply(&mut self, movement: &Movement, at: Moment) -> Option<()> {
        self.pacing = movement.pacing.clone();
        self.unused_reservations += movement.unused_reservations;
        while let Some((_, rank)) = self
            .admissions
            .pop_front_if(|(since, _)| is_older_than(RESERVATION_SECONDS, *since, at))
        {
            self.reservations.remove(&rank);
        }
        for rank in &movement.gone {
            self.check_out(*rank);
        }
        for rank in &movement.checked_in {
            self.check_ins.insert(*rank, at);
            self.checked_in.insert(*rank);
        }
        for rank in &movement.admitted {
            self.queue
                .end(self.queue.at_rank(*rank), MemberStatus::Served)?;
            self.check_out(*rank);
            self.reservations.insert(*rank);
            self.admissions.push_back((at, *rank));
            self.count_admitted += 1;
        }
        Some(())
    }

    pub(super) fn shuffle(&mut self) {
        self.queue.give_last_lots_to_those_who_left();
        self.queue.shuffle();
    }

    pub(super) fn withdraw(&mut self, arrival: Arrival) -> Option<()> {
        let rank = self.queue.end(arrival, MemberStatus::Withdrawn)?;
        self.check_out(rank);
        self.reservations.remove(&rank);
        Some(())
    }

    pub(super) fn note_order(&mut self, buyer: Fingerprint) {
        self.unused_reservations = 0;
        if !self.reservations.is_empty()
            && let Some(arrival) = self.queue.latest(buyer)
        {
            self.reservations.remove(&self.queue.rank(arrival));
        }
    }

    fn check_out(&mut self, rank: Rank) {
        self.check_ins.remove(&rank);
        self.checked_in.remove(rank);
    }
}
