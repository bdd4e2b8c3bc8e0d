//! The networks of trains that are searched, and the pairs of stations that are asked for.

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;

use crate::load::{Load, request};
use crate::rig::Rig;
use crate::workloads::{
    DATE, MINUTES_PER_LEG, STATIONS, TRAINS, first_departure, seats, stations_of, store_trains,
    train_leaving_at, two_of,
};

const HUBS: usize = 40;
const LINES: usize = 200;
/// A line has a hub at each end and two between, with six small stations from each to the next.
const LINE_LENGTH: usize = 22;
const HUB_SPACING: usize = 7;
const MINUTES_TO_CHANGE: usize = 5;
const SAMPLE: usize = 500;

/// Each has 10,000 trains with 16 stops, among 2,000 stations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// Lines that cross at random, so that every station has about 80 trains.
    Even,
    /// Lines that run both ways all day, and meet at 40 hubs. The largest has about 3,000 trains.
    Hubs,
}

struct Route {
    stations: Vec<usize>,
    /// In minutes after midnight.
    departure: usize,
}

impl Route {
    fn time_at(&self, stop: usize) -> usize {
        self.departure + stop * MINUTES_PER_LEG
    }
}

/// What searches with a change find, as means over a sample.
#[derive(Clone, Copy, Default)]
pub struct Found {
    pub connections: f64,
    pub share_with_a_connection: f64,
    pub share_without_a_direct_train: f64,
}

fn line_through_hubs(random: &mut StdRng) -> Vec<usize> {
    let mut line = Vec::new();
    while line.len() < LINE_LENGTH {
        let station = if line.len() % HUB_SPACING == 0 {
            // A hub's share of the lines is inverse to its rank plus four.
            (4.0 * (HUBS as f64 / 4.0 + 1.0).powf(random.random()) - 4.0) as usize
        } else {
            random.random_range(HUBS..STATIONS)
        };
        if !line.contains(&station) {
            line.push(station);
        }
    }
    line
}

/// Each line has a train every half hour in each direction, which calls at two in three of the small stations.
fn routes_through_hubs() -> Vec<Route> {
    let random = &mut StdRng::seed_from_u64(1);
    let mut routes = Vec::new();
    for _ in 0..LINES {
        let mut line = line_through_hubs(random);
        for _direction in 0..2 {
            let first = 300 + random.random_range(0..30);
            for number in 0..TRAINS / LINES / 2 {
                let calls = |at: &usize| match at % HUB_SPACING {
                    0 => true,
                    after_hub => after_hub % 3 != number % 3,
                };
                routes.push(Route {
                    stations: (0..LINE_LENGTH).filter(calls).map(|at| line[at]).collect(),
                    departure: first + number * 30,
                });
            }
            line.reverse();
        }
    }
    routes
}

impl Network {
    fn routes(self) -> Vec<Route> {
        let even = |number| Route {
            stations: stations_of(number).collect(),
            departure: first_departure(number),
        };
        match self {
            Self::Even => (0..TRAINS).map(even).collect(),
            Self::Hubs => routes_through_hubs(),
        }
    }

    /// Every fifth train has sold a seat.
    pub fn set_up(self, rig: &Rig) -> Result<()> {
        let routes = self.routes();
        store_trains(rig, 0..TRAINS, |number| {
            train_leaving_at(routes[number].departure, routes[number].stations.clone())
        })?;
        for (number, Route { stations, .. }) in routes.iter().enumerate().step_by(5) {
            let (path, mut body) = seats(number, (stations[0], stations[5]), 1);
            body["buyer"] = format!("buyer-{number}").into();
            rig.call(Method::POST, &path, &body)?;
        }
        Ok(())
    }

    /// Searches for two stations of a random train.
    pub fn direct_searches(self, nodes: usize) -> Result<Load> {
        let routes = self.routes();
        Load::new("cycle", nodes, 200_000, |_, random| {
            let pair = two_of(&routes[random.random_range(0..TRAINS)].stations, random);
            request("GET", &path(pair), "", None, "")
        })
    }

    pub fn searches_with_a_change(self, nodes: usize) -> Result<Load> {
        let timetable = Timetable::of(self);
        Load::new("cycle", nodes, 200_000, |_, random| {
            request("GET", &timetable.search_with_a_change(random), "", None, "")
        })
    }

    /// Reads the answers to searches like those of the load, which wrk throws away.
    pub fn sample_connections(self, rig: &Rig) -> Result<Found> {
        let timetable = Timetable::of(self);
        let random = &mut StdRng::seed_from_u64(2);
        let mut found = Found::default();
        let share = 1.0 / SAMPLE as f64;
        for _ in 0..SAMPLE {
            let answer = rig.get(&timetable.search_with_a_change(random))?;
            let count = |list: &str| answer[list].as_array().map(Vec::len).context("a list");
            let connections = count("connections")?;
            found.connections += connections as f64 * share;
            if connections > 0 {
                found.share_with_a_connection += share;
            }
            if count("journeys")? == 0 {
                found.share_without_a_direct_train += share;
            }
        }
        ensure!(
            found.share_with_a_connection > 0.9,
            "only {:.0}% of the searches found a connection",
            found.share_with_a_connection * 100.0
        );
        Ok(found)
    }
}

fn path((from, to): (usize, usize)) -> String {
    format!("/v1/journeys?from=S{from}&to=S{to}&date={DATE}")
}

struct Timetable {
    routes: Vec<Route>,
    /// For each station, the trains that leave it, each with the number of that stop.
    departures: Vec<Vec<(usize, usize)>>,
}

impl Timetable {
    fn of(network: Network) -> Self {
        let routes = network.routes();
        let mut departures = vec![Vec::new(); STATIONS];
        for (number, Route { stations, .. }) in routes.iter().enumerate() {
            for (stop, station) in stations[..stations.len() - 1].iter().enumerate() {
                departures[*station].push((number, stop));
            }
        }
        Self { routes, departures }
    }

    /// The ends of a random journey on two trains, neither of which would do alone. Some third train may.
    fn search_with_a_change(&self, random: &mut StdRng) -> String {
        loop {
            let first = &self.routes[random.random_range(0..TRAINS)];
            let leaves = random.random_range(1..first.stations.len());
            let onward = &self.departures[first.stations[leaves]];
            if onward.is_empty() {
                continue;
            }
            let (second, boards) = onward[random.random_range(0..onward.len())];
            let second = &self.routes[second];
            let from = first.stations[random.random_range(0..leaves)];
            let to = second.stations[random.random_range(boards + 1..second.stations.len())];
            if first.time_at(leaves) + MINUTES_TO_CHANGE <= second.time_at(boards)
                && !first.stations.contains(&to)
                && !second.stations.contains(&from)
            {
                return path((from, to)) + "&changes=1";
            }
        }
    }
}
