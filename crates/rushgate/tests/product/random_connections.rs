//! The search for connections, held against trying every pair of rides on random timetables.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;
use crate::train_connections::connections;
use crate::travel::*;

const STATIONS: u32 = 7;
const TRAINS: usize = 16;
const DAY: i64 = 24 * 60;

/// Times are minutes from the start of [`DATE`].
#[derive(Clone, Copy)]
struct Ride {
    /// The train's number, and the day of its run.
    run: (usize, i64),
    from: u32,
    to: u32,
    departs: i64,
    arrives: i64,
}

/// The departure, the arrival, and the wait between the two trains.
type Times = (i64, i64, i64);

/// Returns the trains by code, and every ride on them. Times are multiples of five minutes, so that ties are common.
fn timetable(seed: u64) -> (Value, Vec<Ride>) {
    let mut random = StdRng::seed_from_u64(seed);
    let (mut trains, mut rides) = (json!({}), Vec::new());
    for train in 0..TRAINS {
        let mut calls = Vec::new();
        let mut minute = 22 * 60 + 5 * random.random_range(0..24);
        let mut station = random.random_range(0..STATIONS);
        for _ in 0..random.random_range(2..6) {
            calls.push((station, minute));
            minute += 5 * random.random_range(1..8);
            station = (station + random.random_range(1..STATIONS)) % STATIONS;
        }
        let text = calls
            .iter()
            .map(|(station, minute)| format!("S{station} {}:{:02}", minute / 60, minute % 60));
        trains[format!("T{train}")] = line(&text.collect::<Vec<_>>().join(", "), "A");
        for day in 0..2 {
            for (index, &(from, departs)) in calls.iter().enumerate() {
                // A ride does not pass its own origin.
                let onward = calls[index + 1..]
                    .iter()
                    .take_while(|(station, _)| *station != from);
                rides.extend(onward.map(|&(to, arrives)| Ride {
                    run: (train, day),
                    from,
                    to,
                    departs: departs + day * DAY,
                    arrives: arrives + day * DAY,
                }));
            }
        }
    }
    (trains, rides)
}

fn brute_force(rides: &[Ride], from: u32, to: u32) -> BTreeSet<Times> {
    let direct = Vec::from_iter(rides.iter().filter(|it| (it.from, it.to) == (from, to)));
    let firsts = rides
        .iter()
        .filter(|it| it.from == from && it.to != from && it.to != to && it.departs < DAY);
    let mut possible = BTreeSet::new();
    for first in firsts {
        for second in rides.iter().filter(|it| (it.from, it.to) == (first.to, to)) {
            let wait = second.departs - first.arrives;
            let one_train_will_do = direct.iter().any(|it| {
                [first.run, second.run].contains(&it.run)
                    && it.departs >= first.departs
                    && it.arrives <= second.arrives
            });
            if (5..=DAY).contains(&wait) && !one_train_will_do {
                possible.insert((first.departs, second.arrives, wait));
            }
        }
    }
    let beats = |one: &Times, other: &Times| {
        if (one.0, one.1) == (other.0, other.1) {
            return one.2 > other.2;
        }
        one.0 >= other.0 && one.1 <= other.1
    };
    let is_unbeaten = |times: &Times| !possible.iter().any(|other| beats(other, times));
    possible.iter().copied().filter(is_unbeaten).collect()
}

fn times(connection: &Value) -> Times {
    let midnight = instant(&at("00:00").into());
    let minutes = |time| instant(time).duration_since(midnight).as_mins();
    (
        minutes(&connection["trips"][0]["departs_at"]),
        minutes(&connection["trips"][1]["arrives_at"]),
        connection["wait_seconds"].as_i64().unwrap() / 60,
    )
}

#[test]
fn the_search_gives_exactly_the_connections_that_trying_every_pair_of_rides_finds() {
    let shop = alone().start();
    let mut total = 0;
    for seed in 0..5 {
        let (trains, rides) = timetable(seed);
        shop.admin()
            .post("/v1/trains", json!({"trains": trains}))
            .expect(200);
        for from in 0..STATIONS {
            for to in (0..STATIONS).filter(|to| *to != from) {
                let query = format!("from=S{from}&to=S{to}&date={DATE}");
                let offered = connections(&shop.on(0), &query);
                assert_eq!(
                    Vec::from_iter(offered.iter().map(times)),
                    Vec::from_iter(brute_force(&rides, from, to)),
                    "seed {seed}, {query}: {trains}"
                );
                total += offered.len();
            }
        }
    }
    assert!(total > 200, "only {total} connections were compared");
}
