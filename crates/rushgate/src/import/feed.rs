//! A whole feed, read and cross-checked.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use rushgate_domain::train::find_zone;

use super::services::{self, Service};
use super::stations::{self, Station};
use super::table::{Files, Row};
use super::trips::{self, Trip};

const MAX_ROWS: usize = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DistanceUnit {
    M,
    Km,
    Mi,
    Ft,
}

impl DistanceUnit {
    pub fn metres(self) -> f64 {
        [1.0, 1000.0, 1609.344, 0.3048][self as usize]
    }
}

/// The unit of the feed's own distances, if they are used.
#[derive(Clone, Copy)]
pub struct Distances(pub Option<DistanceUnit>);

impl fmt::Display for Distances {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(unit) => write!(
                to,
                "the feed's own, in {}, where a trip has them",
                format!("{unit:?}").to_lowercase()
            ),
            None => write!(to, "straight lines from stop to stop"),
        }
    }
}

pub struct Route {
    /// Its id, its short name and its long name.
    pub names: [String; 3],
    pub agency: usize,
}

pub struct Feed {
    pub timezone: String,
    pub agencies: Vec<String>,
    pub routes: Vec<Route>,
    pub stations: Vec<Station>,
    pub services: Vec<Service>,
    pub trips: Vec<Trip>,
    pub distances: Distances,
    /// The ids of services that no trip uses.
    pub unused_services: Vec<String>,
}

/// The positions of the rows of one file, by id.
pub struct Ids {
    column: &'static str,
    file: &'static str,
    pub positions: HashMap<String, usize>,
}

impl Ids {
    pub fn new(column: &'static str, file: &'static str) -> Self {
        Self {
            column,
            file,
            positions: HashMap::new(),
        }
    }

    /// Gives the row's id the next position.
    pub fn add(&mut self, row: &Row<'_>) -> Result<usize> {
        let next = self.positions.len();
        let id = row.required(self.column)?;
        match self.positions.entry(id.to_owned()) {
            _ if next >= MAX_ROWS => {
                Err(row.fault(format!("the limit is {MAX_ROWS} ids in a file")))
            }
            Entry::Occupied(_) => Err(row.fault(format!("{} `{id}` stands twice", self.column))),
            Entry::Vacant(entry) => Ok(*entry.insert(next)),
        }
    }

    /// The position of what a row of another file refers to.
    pub fn find(&self, row: &Row<'_>) -> Result<usize> {
        let id = row.required(self.column)?;
        self.positions
            .get(id)
            .copied()
            .ok_or_else(|| row.fault(format!("{} `{id}` is not in {}", self.column, self.file)))
    }
}

pub fn zone(name: &str) -> Option<String> {
    find_zone(name).map(|_| name.to_owned())
}

impl Feed {
    pub fn read(path: &Path, unit: Option<DistanceUnit>, bar: &ProgressBar) -> Result<Self> {
        let mut files = Files::open(path, bar)?;
        let mut timezone = None;
        let mut agencies = Vec::new();
        let mut agency_ids = HashMap::new();
        files.each("agency.txt", &["agency_timezone"], |row| {
            let own = row.parsed("agency_timezone", "an IANA zone", zone)?;
            if *timezone.get_or_insert_with(|| own.clone()) != own {
                bail!(row.fault("all agencies of a feed must have the same agency_timezone"));
            }
            agency_ids.insert(row.get("agency_id").to_owned(), agencies.len());
            agencies.push(row.get("agency_name").chars().take(100).collect());
            Ok(())
        })?;
        let timezone = timezone.context("agency.txt has no agency")?;
        let (mut routes, mut route_ids) = (Vec::new(), Ids::new("route_id", "routes.txt"));
        files.each("routes.txt", &["route_id"], |row| {
            route_ids.add(row)?;
            let names = ["route_id", "route_short_name", "route_long_name"]
                .map(|column| row.get(column).to_owned());
            routes.push(Route {
                names,
                agency: agency_ids.get(row.get("agency_id")).copied().unwrap_or(0),
            });
            Ok(())
        })?;
        let (stations, stop_ids) = stations::read(&mut files, &timezone)?;
        let (services, service_ids) = services::read(&mut files)?;
        let trips = trips::read(&mut files, [&route_ids, &service_ids, &stop_ids])?;
        anyhow::ensure!(
            trips.iter().any(|trip| !trip.visits.is_empty()),
            "stop_times.txt has no stop of any trip"
        );
        let distances = Distances(unit.or_else(|| evident_unit(&trips, &stations)));
        let unused_services = services::unused(&service_ids, &trips)?;
        Ok(Self {
            timezone,
            agencies,
            routes,
            stations,
            services,
            trips,
            distances,
            unused_services,
        })
    }
}

/// GTFS leaves the unit open. A line is a little longer than the straight way between its stops, which
/// tells kilometres and metres from miles and feet.
fn evident_unit(trips: &[Trip], stations: &[Station]) -> Option<DistanceUnit> {
    let both = |trip: &Trip| {
        Some((
            *trip.own_distances(stations)?.last()?,
            *trip.straight_metres(stations)?.last()?,
        ))
    };
    let (own, straight) = trips
        .iter()
        .filter_map(both)
        .fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    let fits = |(unit, longest): &(DistanceUnit, f64)| {
        (0.98..*longest).contains(&(own * unit.metres() / straight))
    };
    [(DistanceUnit::Km, 1.55), (DistanceUnit::M, 3.0)]
        .into_iter()
        .find(fits)
        .map(|(unit, _)| unit)
}
