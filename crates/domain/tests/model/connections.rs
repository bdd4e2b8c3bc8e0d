//! The search for connections, against one that tries every pair of rides.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use proptest::prelude::*;
use rushgate_domain::Moment;
use rushgate_domain::train::{ClockTime, ConnectionSearch, Ride, Schedule, Train};
use rushgate_domain::values::Station;
use serde_json::{Value, json};

use crate::seeded;

/// The clocks change in New York on this night.
const DATE: Date = Date::constant(2040, 3, 11);
const ZONES: [&str; 5] = [
    "UTC",
    "America/New_York",
    "Asia/Kolkata",
    "Pacific/Kiritimati",
    "Etc/GMT+12",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const ORIGIN: &str = "0";
const DESTINATION: &str = "1";

/// Times are multiples of five minutes, so that many changes are just long enough.
fn definition() -> impl Strategy<Value = Value> {
    let running = prop_oneof![3 => 0..4u32, 3 => 0..40u32, 1 => 0..400u32];
    let stop = (
        0..5usize,
        running,
        0..3u32,
        prop::bool::weighted(0.9),
        prop::bool::weighted(0.9),
    );
    let change = prop_oneof![
        4 => Just(json!({})),
        1 => Just(json!({"changing": false})),
        2 => (0..4u32).prop_map(|steps| json!({"change_seconds": steps * 300})),
    ];
    let start = prop_oneof![0..288u32, 100..110u32];
    let zone = prop_oneof![Just(0), 0..ZONES.len()];
    let weekdays = prop::sample::subsequence(&WEEKDAYS[..], 3..=7);
    (prop::collection::vec(stop, 2..6), start, zone, weekdays, change).prop_map(|(calls, mut time, zone, weekdays, change)| {
        let mut stops = Vec::new();
        for (station, running, dwell, boarding, leaving) in calls {
            let arrives = ClockTime((time + running) * 300);
            time += running + dwell;
            stops.push(json!({"station": station.to_string(), "timezone": ZONES[station], "arrives": arrives,
                "departs": ClockTime(time * 300), "boarding": boarding, "leaving": leaving}));
        }
        let second_station = stops[1]["station"].as_str().unwrap().to_owned();
        json!({"timezone": ZONES[zone], "calendar": {"weekdays": weekdays}, "stops": stops, "stations": {second_station: change},
            "cars": [{"number": 1, "class": "any", "rows": 1, "columns": "A"}]})
    })
}

/// One ride of one run.
#[derive(Clone, Debug, PartialEq)]
struct Trip {
    run: (String, Date),
    stops: (usize, usize),
    from: Station,
    to: Station,
    departs: Moment,
    arrives: Moment,
}

impl Trip {
    fn new(schedule: &Schedule, Ride { from, to }: Ride) -> Self {
        let calls = &schedule.timetable().calls;
        Self {
            run: (schedule.train.code.to_string(), schedule.date),
            stops: (from, to),
            from: calls[from].station.clone(),
            to: calls[to].station.clone(),
            departs: schedule.departure(from).at,
            arrives: schedule.arrival(to).at,
        }
    }

    /// Stands for a run that is cancelled, or a stretch that is full.
    fn is_usable(&self, share_of_unusable: usize) -> bool {
        let number: usize = self.run.0.parse().unwrap();
        (number * 7 + self.run.1.day() as usize * 3 + self.stops.0 + self.stops.1) % 4
            >= share_of_unusable
    }
}

/// Every ride that an order could ask for: it passes neither of its stations on the way.
fn rides(schedule: &Schedule) -> Vec<Trip> {
    let calls = &schedule.timetable().calls;
    let mut rides = Vec::new();
    for (from, first) in calls.iter().enumerate().filter(|(_, call)| call.boarding) {
        for (to, last) in calls
            .iter()
            .enumerate()
            .skip(from + 1)
            .filter(|(_, call)| call.leaving)
        {
            let passes_either = calls[from + 1..to].iter().any(|call| {
                call.boarding && call.station == first.station
                    || call.leaving && call.station == last.station
            });
            if !passes_either && first.station != last.station {
                rides.push(Trip::new(schedule, Ride { from, to }));
            }
        }
    }
    rides
}

fn can_change(first: (&Schedule, &Trip), second: (&Schedule, &Trip), least: u32) -> bool {
    let details = [first.0, second.0].map(|it| it.train.definition.stations.get(&first.1.to));
    let given = details
        .iter()
        .flatten()
        .filter_map(|details| details.change_seconds)
        .max();
    let needed = given.map_or(300, |seconds| seconds.0).max(least);
    let wait = (second.1.departs.millis() - first.1.arrives.millis()) / 1000;
    first.1.to == second.1.from
        && first.1.run != second.1.run
        && details.iter().flatten().all(|details| details.changing)
        && (i64::from(needed)..=86_400).contains(&wait)
}

/// The direct rides that would do as well: the first train's next one, and the second train's last one.
fn rivals<'a>([first, second]: &[Trip; 2], direct: &[&'a Trip]) -> impl Iterator<Item = &'a Trip> {
    let next = direct
        .iter()
        .find(|it| it.run == first.run && it.stops.0 >= first.stops.0);
    let last = direct
        .iter()
        .rfind(|it| it.run == second.run && it.stops.1 <= second.stops.1);
    let next = next.filter(|it| it.arrives <= second.arrives);
    let last = last.filter(|it| it.departs >= first.departs);
    next.copied().into_iter().chain(last.copied())
}

/// Whether the first train passes the destination.
fn overshoots(run: &Schedule, first: &Trip) -> bool {
    let mut calls = run.timetable().calls[first.stops.0 + 1..=first.stops.1].iter();
    calls.any(|call| call.leaving && *call.station == *DESTINATION)
}

fn all_connections(trains: &[Arc<Train>], least: u32, share_of_unusable: usize) -> Vec<[Trip; 2]> {
    let dates = || (-12..12).map(|days| DATE + days.days());
    let runs: Vec<_> = trains
        .iter()
        .flat_map(|train| dates().filter_map(|date| train.on(date)))
        .collect();
    let trips: Vec<_> = runs
        .iter()
        .flat_map(|run| rides(run).into_iter().map(move |trip| (run, trip)))
        .collect();
    let direct: Vec<_> = trips
        .iter()
        .map(|(_, trip)| trip)
        .filter(|trip| *trip.from == *ORIGIN && *trip.to == *DESTINATION)
        .collect();
    let mut found = Vec::new();
    for (first_run, first) in &trips {
        if *first.from != *ORIGIN || first_run.boarding_date(first.stops.0) != DATE {
            continue;
        }
        for (second_run, second) in trips.iter().filter(|(_, trip)| *trip.to == *DESTINATION) {
            let (one, other) = ((*first_run, first), (*second_run, second));
            if can_change(one, other, least) && !overshoots(first_run, first) {
                found.push([first.clone(), second.clone()]);
            }
        }
    }
    let is_usable = |trip: &Trip| trip.is_usable(share_of_unusable);
    found.retain(|connection| {
        connection.iter().all(is_usable) && !rivals(connection, &direct).any(is_usable)
    });
    found
}

/// The departure, the arrival, and the time to change.
fn times([first, second]: &[Trip; 2]) -> (Moment, Moment, i64) {
    (
        first.departs,
        second.arrives,
        second.departs.millis() - first.arrives.millis(),
    )
}

fn unbeaten(connections: &[[Trip; 2]]) -> Vec<(Moment, Moment, i64)> {
    let all: Vec<_> = connections.iter().map(times).collect();
    let is_beaten = |&(departs, arrives, wait): &(Moment, Moment, i64)| {
        all.iter().any(|other| {
            other.0 >= departs
                && other.1 <= arrives
                && (other.0 > departs || other.1 < arrives || other.2 > wait)
        })
    };
    let mut best: Vec<_> = all.iter().copied().filter(|it| !is_beaten(it)).collect();
    best.sort_unstable();
    best.dedup();
    best
}

fn search(trains: &[Arc<Train>], least: u32, share_of_unusable: usize) -> Vec<[Trip; 2]> {
    let mut departures = Vec::new();
    let mut arrivals = Vec::new();
    for train in trains {
        for (stop, call) in train.timetables[0].calls.iter().enumerate() {
            if call.boarding && *call.station == *ORIGIN {
                departures.extend(train.boarding_on(0, stop, DATE).map(|run| (run, stop)));
            }
            if call.leaving && *call.station == *DESTINATION {
                arrivals.push((train, 0, stop));
            }
        }
    }
    let stations = [ORIGIN, DESTINATION].map(|name| name.parse::<Station>().unwrap());
    let search = ConnectionSearch::new(
        stations.each_ref(),
        &departures,
        arrivals.into_iter(),
        least,
    );
    let best = search.best(|run, ride| Trip::new(run, ride).is_usable(share_of_unusable));
    best.into_iter()
        .map(|it| it.map(|(run, ride)| Trip::new(run, ride)))
        .collect()
}

#[test]
fn the_search_finds_the_same_connections_as_trying_every_pair_of_rides() {
    let cases = (
        prop::collection::vec(definition(), 10..40),
        prop_oneof![Just(0), Just(900u32)],
        0..3usize,
    );
    let count_found = std::cell::Cell::new(0);
    proptest!(seeded(400), |((definitions, least, share_of_unusable) in cases)| {
        let build = |(number, definition): (usize, Value)| {
            Arc::new(Train::new(number.to_string().parse().unwrap(), serde_json::from_value(definition).unwrap()).unwrap())
        };
        let trains: Vec<_> = definitions.into_iter().enumerate().map(build).collect();
        let possible = all_connections(&trains, least, share_of_unusable);
        let found = search(&trains, least, share_of_unusable);
        prop_assert!(found.iter().all(|connection| possible.contains(connection)));
        prop_assert_eq!(found.iter().map(times).collect::<Vec<_>>(), unbeaten(&possible));
        count_found.set(count_found.get() + found.len());
    });
    assert!(
        count_found.get() > 300,
        "the networks have too few connections to prove much"
    );
}
