//! A whole feed, read and cross-checked.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use jiff::civil::Date;
use rushgate_domain::train::find_zone;

use super::dates::DateSet;
use super::services::Span;
use super::source::RouteNames;
use super::stations::Stations;
use super::stops::FeedStop;
use super::table::{Files, Row};
use super::trips::{self, Trip};
use super::{services, stops, transfers};

const MAX_ROWS: usize = 2_000_000;
const AIR_ROUTE_TYPES: std::ops::Range<u32> = 1100..1200;

pub struct Route {
    pub names: RouteNames,
    pub agency: usize,
    pub is_by_air: bool,
}

pub struct Feed {
    pub timezone: String,
    pub agencies: Vec<String>,
    pub routes: Vec<Route>,
    pub stations: Stations,
    pub stops: Vec<FeedStop>,
    pub services: Vec<DateSet>,
    pub trips: Vec<Trip>,
    /// Today, in the feed's zone.
    pub today: Date,
    /// The feed says nothing about the dates before this one.
    pub first_date: Date,
    /// Whether `feed_info.txt` or the operator said when the feed starts.
    pub is_start_stated: bool,
    /// The span of the services that trips use.
    pub span: Option<Span>,
    /// How many rows of `transfers.txt` forbid only some of the changes at a station.
    pub partial_transfer_bans: usize,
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
    pub fn read(
        path: &Path,
        number_column: Option<&str>,
        start: Option<Date>,
        bar: &ProgressBar,
    ) -> Result<Self> {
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
            let names = RouteNames::new(
                ["route_id", "route_short_name", "route_long_name"].map(|column| row.get(column)),
            );
            routes.push(Route {
                names,
                agency: agency_ids.get(row.get("agency_id")).copied().unwrap_or(0),
                is_by_air: row
                    .get("route_type")
                    .parse()
                    .is_ok_and(|kind| AIR_ROUTE_TYPES.contains(&kind)),
            });
            Ok(())
        })?;
        let (stops, stop_ids) = stops::read(&mut files, &timezone)?;
        let (services, spans, service_ids) = services::read(&mut files)?;
        let trips = trips::read(
            &mut files,
            [&route_ids, &service_ids, &stop_ids],
            number_column,
        )?;
        anyhow::ensure!(
            trips.iter().any(|trip| !trip.visits.is_empty()),
            "stop_times.txt has no stop of any trip"
        );
        let mut stations = Stations::new(&stops, &trips)?;
        let partial_transfer_bans = transfers::read(&mut files, &stops, &stop_ids, &mut stations)?;
        let zone = find_zone(&timezone).context("the feed's zone")?;
        let today = zone.to_datetime(jiff::Timestamp::now()).date();
        let start = start.or(services::read_start_date(&mut files)?);
        let in_use: HashSet<usize> = trips.iter().map(|trip| trip.service).collect();
        let first_dates = in_use.iter().filter_map(|it| services[*it].first());
        let first_date = first_dates.fold(start.unwrap_or(today), Date::min);
        let unused_services = services::unused(&service_ids, &trips)?;
        Ok(Self {
            timezone,
            agencies,
            routes,
            stations,
            stops,
            services,
            trips,
            today,
            first_date,
            is_start_stated: start.is_some(),
            span: in_use.iter().map(|it| spans[*it]).reduce(services::joined),
            partial_transfer_bans,
            unused_services,
        })
    }

    /// The stations that `--trust-stop` names, each by its name or by the id of one of its stops.
    pub fn trusted_stations(&self, names: &[String]) -> Result<HashSet<usize>> {
        let find = |name: &String| {
            let by_id = || self.stops.iter().position(|stop| stop.id == *name);
            (self.stations.all.iter().position(|it| *it.name == **name))
                .or_else(|| self.stations.of_stop(by_id()?))
                .with_context(|| format!("--trust-stop {name}: no trip calls at such a stop"))
        };
        names.iter().map(find).collect()
    }

    /// The index of the station at each of a trip's stops.
    pub fn stations_of<'a>(&'a self, trip: &'a Trip) -> impl Iterator<Item = usize> + 'a {
        trip.visits.iter().map(|visit| {
            let station = self.stations.of_stop(visit.stop as usize);
            station.expect("every stop that a trip calls at has a station")
        })
    }
}
