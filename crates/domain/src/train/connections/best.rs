//! Choosing the connections that are worth showing.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Boarding, Connection, ConnectionSearch, Exit, FirstTrain, MAX_WAIT_SECONDS, SecondTrain,
};
use crate::Moment;
use crate::train::{Ride, Schedule};
use crate::values::TrainCode;

const DEFAULT_CHANGE_SECONDS: u32 = 5 * 60;

/// The least of these is the best connection for one time of departure.
type Rank<'a> = (Moment, Reverse<i64>, &'a TrainCode, &'a TrainCode);

impl ConnectionSearch {
    /// The connections of usable rides that no other such connection beats by leaving no earlier and arriving no
    /// later, in the order of their departure. `is_usable` is asked only about rides that could be among them.
    pub fn best(&self, mut is_usable: impl FnMut(&Schedule, Ride) -> bool) -> Vec<Connection<'_>> {
        let mut answers = HashMap::default();
        let mut is_usable = |schedule: &Schedule, ride: Ride| {
            *answers
                .entry((std::ptr::from_ref(schedule), ride.from, ride.to))
                .or_insert_with(|| schedule.timetable().offers(ride) && is_usable(schedule, ride))
        };
        let mut found = Vec::new();
        let mut earliest_arrival = Moment::NEVER;
        for trains in self
            .first_trains
            .chunk_by(|one, other| one.departs == other.departs)
        {
            let mut best = None;
            for train in trains {
                self.improve(&mut best, train, earliest_arrival, &mut is_usable);
            }
            if let Some(((arrives, ..), connection)) = best {
                earliest_arrival = arrives;
                found.push(connection);
            }
        }
        found.reverse();
        found
    }

    /// Looks for a better connection than `best` that starts with this train and arrives before `deadline`.
    fn improve<'a>(
        &'a self,
        best: &mut Option<(Rank<'a>, Connection<'a>)>,
        first: &'a FirstTrain,
        deadline: Moment,
        is_usable: &mut impl FnMut(&Schedule, Ride) -> bool,
    ) {
        // Nobody changes to arrive no sooner than by staying on board.
        let direct = first
            .direct
            .filter(|ride| is_usable(&first.schedule, *ride));
        let deadline = direct.map_or(deadline, |ride| {
            deadline.min(first.schedule.arrives_at(ride.to))
        });
        for exit in &self.exits[first.exits.clone()] {
            let boardings = &self.interchanges[exit.interchange].boardings;
            let soonest = boardings.partition_point(|boarding| boarding.departs < exit.arrives);
            let latest = deadline.min(exit.arrives.plus_seconds(MAX_WAIT_SECONDS));
            for boarding in &boardings[soonest..] {
                if boarding.departs > best.map_or(latest, |((arrives, ..), _)| latest.min(arrives))
                {
                    break;
                }
                let second = &self.second_trains[boarding.train];
                if second.arrives >= deadline || !self.can_change(first, exit, second, boarding) {
                    continue;
                }
                let wait = boarding.departs.millis() - exit.arrives.millis();
                let rank = (
                    second.arrives,
                    Reverse(wait),
                    &first.schedule.train.code,
                    &second.schedule.train.code,
                );
                if best.is_some_and(|(best, _)| best <= rank) {
                    continue;
                }
                let first_ride = Ride {
                    from: first.boards,
                    to: exit.stop,
                };
                let second_ride = Ride {
                    from: boarding.stop,
                    to: second.leaves,
                };
                if !is_usable(&first.schedule, first_ride) {
                    break;
                }
                // Nor does anybody change to a train that they could as well board at the origin.
                let direct = second
                    .direct
                    .filter(|ride| second.schedule.departs_at(ride.from) >= first.departs);
                let is_pointless = direct.is_some_and(|ride| is_usable(&second.schedule, ride));
                if !is_pointless && is_usable(&second.schedule, second_ride) {
                    *best = Some((
                        rank,
                        [
                            (&first.schedule, first_ride),
                            (&second.schedule, second_ride),
                        ],
                    ));
                }
            }
        }
    }

    fn can_change(
        &self,
        first: &FirstTrain,
        exit: &Exit,
        second: &SecondTrain,
        boarding: &Boarding,
    ) -> bool {
        let at_station = exit.change_seconds.max(boarding.change_seconds);
        let needed = at_station
            .unwrap_or(DEFAULT_CHANGE_SECONDS)
            .max(self.min_change_seconds);
        let is_same_run = Arc::ptr_eq(&first.schedule.train, &second.schedule.train)
            && first.schedule.date == second.schedule.date;
        exit.arrives.plus_seconds(needed) <= boarding.departs && !is_same_run
    }
}
