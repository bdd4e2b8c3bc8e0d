//! Finding journeys with one change of train. This file gathers the trains that could be part of one.

mod best;

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::ToSpan;
use jiff::civil::Date;

use super::{Call, Ride, Schedule, Train};
use crate::Moment;
use crate::values::Station;

pub const MAX_WAIT_SECONDS: u32 = 24 * 3600;

/// Two rides, of which the second leaves from the station where the first ends.
pub type Connection<'a> = [(&'a Schedule, Ride); 2];

/// A run that can be boarded at the origin.
struct FirstTrain {
    schedule: Schedule,
    boards: usize,
    departs: Moment,
    /// Its own ride to the destination, if it goes there.
    direct: Option<Ride>,
    /// Its part of the search's `exits`.
    exits: Range<usize>,
}

/// A stop at which a first train can be left.
struct Exit {
    stop: usize,
    /// The position of its station among the search's `interchanges`.
    interchange: usize,
    arrives: Moment,
    change_seconds: Option<u32>,
}

/// A run that can be left at the destination.
struct SecondTrain {
    schedule: Schedule,
    leaves: usize,
    arrives: Moment,
    /// Its own ride from the origin, if it comes from there.
    direct: Option<Ride>,
}

/// A stop at which a second train can be boarded.
#[derive(Clone, Copy)]
struct Boarding {
    train: usize,
    stop: usize,
    departs: Moment,
    change_seconds: Option<u32>,
}

struct Interchange {
    /// From the earliest arrival of a first train to the latest.
    arrivals: RangeInclusive<Moment>,
    /// In the order of their departure.
    boardings: Vec<Boarding>,
}

/// The trains that could be part of a connection between two stations.
#[derive(Default)]
pub struct ConnectionSearch {
    /// The latest departure comes first.
    first_trains: Vec<FirstTrain>,
    exits: Vec<Exit>,
    second_trains: Vec<SecondTrain>,
    interchanges: Vec<Interchange>,
    min_change_seconds: u32,
}

impl ConnectionSearch {
    /// `departures` are the runs that can be boarded at the origin, each with that stop. `arrivals` are the timetables
    /// that can be left at the destination, each as its train, its variant and that stop.
    pub fn new<'a>(
        stations: [&Station; 2],
        departures: &[(Schedule, usize)],
        arrivals: impl Iterator<Item = (&'a Arc<Train>, usize, usize)>,
        min_change_seconds: u32,
    ) -> Self {
        let mut search = Self {
            min_change_seconds,
            ..Self::default()
        };
        let mut positions = HashMap::default();
        for (schedule, boards) in departures {
            search.add_first_train(schedule, *boards, stations, &mut positions);
        }
        for (train, variant, leaves) in arrivals {
            search.add_second_trains(train, variant, leaves, stations, &positions);
        }
        search
            .first_trains
            .sort_by_key(|train| Reverse(train.departs));
        for interchange in &mut search.interchanges {
            interchange
                .boardings
                .sort_by_key(|boarding| boarding.departs);
        }
        search
    }

    fn add_first_train<'a>(
        &mut self,
        schedule: &'a Schedule,
        boards: usize,
        [origin, destination]: [&Station; 2],
        positions: &mut HashMap<&'a Station, usize>,
    ) {
        let first_exit = self.exits.len();
        let mut direct = None;
        let calls = schedule.timetable().calls.iter().enumerate();
        for (stop, call) in calls.skip(boards + 1).filter(|(_, call)| call.leaving) {
            let arrives = schedule.arrives_at(stop);
            if call.station == *destination {
                direct = schedule
                    .timetable()
                    .rides(origin, destination)
                    .find(|ride| ride.to == stop);
                break;
            }
            if !call.changing {
                continue;
            }
            let interchange = *positions.entry(&call.station).or_insert_with(|| {
                self.interchanges.push(Interchange {
                    arrivals: arrives..=arrives,
                    boardings: Vec::new(),
                });
                self.interchanges.len() - 1
            });
            let arrivals = &mut self.interchanges[interchange].arrivals;
            *arrivals = arrives.min(*arrivals.start())..=arrives.max(*arrivals.end());
            self.exits.push(Exit {
                stop,
                interchange,
                arrives,
                change_seconds: call.change_seconds,
            });
        }
        self.first_trains.push(FirstTrain {
            schedule: schedule.clone(),
            boards,
            departs: schedule.departs_at(boards),
            direct,
            exits: first_exit..self.exits.len(),
        });
    }

    /// Adds the runs of one timetable that leave an interchange while somebody could be waiting there.
    fn add_second_trains(
        &mut self,
        train: &Arc<Train>,
        variant: usize,
        leaves: usize,
        [origin, destination]: [&Station; 2],
        positions: &HashMap<&Station, usize>,
    ) {
        let timetable = &train.timetables[variant];
        let calls = &timetable.calls[..leaves];
        let direct = timetable
            .rides(origin, destination)
            .take_while(|ride| ride.to <= leaves)
            .last();
        // The runs so far, by their service date in days since 1970.
        let mut runs = Vec::<(i64, Option<usize>)>::new();
        for (stop, call) in calls.iter().enumerate() {
            let Some(&interchange) = positions
                .get(&call.station)
                .filter(|_| call.boarding && call.changing)
            else {
                continue;
            };
            let arrivals = &self.interchanges[interchange].arrivals;
            let departures = *arrivals.start()..=arrivals.end().plus_seconds(MAX_WAIT_SECONDS);
            for day in service_days(call, &departures) {
                let known = runs.iter().position(|(known, _)| *known == day);
                let run = known.unwrap_or_else(|| {
                    let schedule = date_of(day).and_then(|date| train.variant_on(variant, date));
                    runs.push((
                        day,
                        schedule.map(|schedule| self.add_second_train(schedule, leaves, direct)),
                    ));
                    runs.len() - 1
                });
                let Some(train) = runs[run].1 else { continue };
                let departs = self.second_trains[train].schedule.departs_at(stop);
                if departures.contains(&departs) {
                    let change_seconds = call.change_seconds;
                    self.interchanges[interchange].boardings.push(Boarding {
                        train,
                        stop,
                        departs,
                        change_seconds,
                    });
                }
            }
        }
    }

    fn add_second_train(
        &mut self,
        schedule: Schedule,
        leaves: usize,
        direct: Option<Ride>,
    ) -> usize {
        self.second_trains.push(SecondTrain {
            leaves,
            arrives: schedule.arrives_at(leaves),
            direct,
            schedule,
        });
        self.second_trains.len() - 1
    }
}

/// The service dates, in days since 1970, of the runs that may make a call at one of these times in any zone.
fn service_days(call: &Call, departures: &RangeInclusive<Moment>) -> RangeInclusive<i64> {
    // Zones lie between 12 hours behind UTC and 14 ahead. So a service day begins no later than 12 hours after
    // midnight in UTC, and no earlier than 14 hours before. An hour is added to each for a change of the clocks.
    let [earliest, latest] = [departures.start(), departures.end()]
        .map(|departs| departs.millis() / 1000 - i64::from(call.departs));
    (earliest - 13 * 3600).div_euclid(86_400) + 1..=(latest + 15 * 3600).div_euclid(86_400)
}

fn date_of(days_since_1970: i64) -> Option<Date> {
    Date::constant(1970, 1, 1)
        .checked_add(days_since_1970.days())
        .ok()
}
