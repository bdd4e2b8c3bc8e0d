//! From stops to stations. Passengers book between stations, so a platform takes its station's name.
//!
//! Only stops that a trip calls at count, so that an unused namesake cannot change a name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use rushgate_domain::values::Station as StationName;

use super::stops::{FeedStop, Position};
use super::table::fault;
use super::trips::Trip;

/// Two stops of one name that are further apart than this are different stations.
pub const SAME_STATION_METRES: f64 = 1000.0;
/// A longer id would not be readable in a name.
const MAX_ID_IN_NAME: usize = 24;
/// A platform name that more stations share, such as "Platform 1", says nothing about the place.
const MAX_STATIONS_PER_ALIAS: usize = 3;

pub struct Station {
    pub name: StationName,
    /// The names of its platforms, shortest first.
    pub aliases: Vec<StationName>,
    pub timezone: Option<String>,
    pub position: Option<Position>,
    /// The stops that trips call at.
    pub platforms: Vec<usize>,
    pub change_seconds: Option<u32>,
    pub changing: bool,
    pub line: u64,
}

pub struct Stations {
    pub all: Vec<Station>,
    /// For each stop without a parent, its station, if a trip calls there.
    by_root: HashMap<usize, usize>,
    roots: Vec<usize>,
}

/// A stop without a parent, and those of its platforms that trips call at.
struct Root {
    stop: usize,
    position: Option<Position>,
    platforms: Vec<usize>,
}

impl Stations {
    pub fn new(stops: &[FeedStop], trips: &[Trip]) -> Result<Self> {
        let mut stations = Self {
            all: Vec::new(),
            by_root: HashMap::new(),
            roots: stops.iter().map(|stop| stop.root).collect(),
        };
        let namesakes = roots_by_name(stops, trips);
        let on_one_trip = namesakes_on_one_trip(stops, trips, &namesakes);
        let mut names: HashSet<String> = namesakes.keys().map(|it| (*it).to_owned()).collect();
        for (name, roots) in namesakes {
            let groups = group(roots, &on_one_trip);
            for (ordinal, group) in (1..).zip(&groups) {
                let ids = group.iter().map(|root| &stops[root.stop].id);
                let first = &stops[group[0].stop];
                let mut full_name = name.to_owned();
                if groups.len() > 1 && !name.is_empty() {
                    full_name = match ids.min().filter(|id| id.len() <= MAX_ID_IN_NAME) {
                        Some(id) => format!("{name} ({id})"),
                        None => format!("{name} ({ordinal})"),
                    };
                    while !names.insert(full_name.clone()) {
                        full_name += &format!(" ({ordinal})");
                    }
                }
                for root in group {
                    stations.by_root.insert(root.stop, stations.all.len());
                }
                stations.all.push(Station {
                    name: full_name.parse().map_err(|why| {
                        fault("stops.txt", first.line, format!("stop_name: {why}"))
                    })?,
                    aliases: Vec::new(),
                    timezone: first.timezone.clone(),
                    position: group[0].position,
                    platforms: group
                        .iter()
                        .flat_map(|root| &root.platforms)
                        .copied()
                        .collect(),
                    change_seconds: None,
                    changing: true,
                    line: first.line,
                });
            }
        }
        stations.add_aliases(stops);
        Ok(stations)
    }

    /// The index of a stop's station, if any trip calls there.
    pub fn of_stop(&self, stop: usize) -> Option<usize> {
        self.by_root.get(&self.roots[stop]).copied()
    }

    fn add_aliases(&mut self, stops: &[FeedStop]) {
        let mut bearers = BTreeMap::<(usize, &str), BTreeSet<usize>>::new();
        for (index, stop) in stops.iter().enumerate() {
            let is_word = stop.name.chars().filter(|it| it.is_alphabetic()).count() > 1;
            if let Some(station) = self.of_stop(index)
                && stop.is_platform
                && is_word
                && stop.name != stops[stop.root].name
            {
                let key = (stop.name.len(), &*stop.name);
                bearers.entry(key).or_default().insert(station);
            }
        }
        for ((_, name), stations) in bearers {
            if stations.len() <= MAX_STATIONS_PER_ALIAS {
                for station in stations {
                    self.all[station].aliases.extend(name.parse().ok());
                }
            }
        }
    }
}

fn roots_by_name<'a>(stops: &'a [FeedStop], trips: &[Trip]) -> BTreeMap<&'a str, Vec<Root>> {
    let mut is_used = vec![false; stops.len()];
    for visit in trips.iter().flat_map(|trip| &trip.visits) {
        is_used[visit.stop as usize] = true;
    }
    let mut platforms = BTreeMap::<usize, Vec<usize>>::new();
    for stop in (0..stops.len()).filter(|stop| is_used[*stop]) {
        platforms.entry(stops[stop].root).or_default().push(stop);
    }
    let mut roots = BTreeMap::<&str, Vec<Root>>::new();
    for (stop, platforms) in platforms {
        let of_platform = || platforms.iter().find_map(|it| stops[*it].position);
        roots.entry(&stops[stop].name).or_default().push(Root {
            stop,
            position: stops[stop].position.or_else(of_platform),
            platforms,
        });
    }
    roots
}

/// The pairs of namesakes that one trip calls at.
fn namesakes_on_one_trip(
    stops: &[FeedStop],
    trips: &[Trip],
    namesakes: &BTreeMap<&str, Vec<Root>>,
) -> HashSet<(usize, usize)> {
    let shared = namesakes.values().filter(|roots| roots.len() > 1);
    let shared: HashSet<usize> = shared.flatten().map(|root| root.stop).collect();
    let mut pairs = HashSet::new();
    for trip in trips {
        let roots = trip.visits.iter().map(|it| stops[it.stop as usize].root);
        let roots: BTreeSet<usize> = roots.filter(|root| shared.contains(root)).collect();
        for one in &roots {
            let alike = roots
                .iter()
                .filter(|it| stops[**it].name == stops[*one].name);
            pairs.extend(alike.map(|other| (*one, *other)));
        }
    }
    pairs
}

/// Sorts namesakes into stations. Without coordinates, they are one unless a trip calls at both.
fn group(mut roots: Vec<Root>, on_one_trip: &HashSet<(usize, usize)>) -> Vec<Vec<Root>> {
    let north = |root: &Root| {
        root.position
            .map_or(f64::MAX, Position::metres_from_equator)
    };
    roots.sort_by(|one, other| north(one).total_cmp(&north(other)));
    let mut groups = Vec::<Vec<Root>>::new();
    for root in roots {
        let found = match root.position {
            Some(position) => groups
                .iter_mut()
                .rev()
                .take_while(|group| north(&root) - north(&group[0]) <= SAME_STATION_METRES)
                .find(|group| {
                    let metres = group[0].position.map(|it| it.metres_to(position));
                    metres <= Some(SAME_STATION_METRES)
                }),
            None => groups.iter_mut().find(|group| {
                !group
                    .iter()
                    .any(|other| on_one_trip.contains(&(root.stop, other.stop)))
            }),
        };
        match found {
            Some(group) => group.push(root),
            None => groups.push(vec![root]),
        }
    }
    groups
}
