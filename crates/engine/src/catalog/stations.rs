//! The index of stations: their names, and where each train calls at them.

use std::cmp::Ordering;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rushgate_domain::train::{Ride, Train, pair_stops};
use rushgate_domain::values::Station;

#[derive(Default)]
pub(crate) struct Stations(HashMap<Station, Calls>);

struct Calls {
    folded: String,
    trains: usize,
    /// In order, so that two stations' lists can be merged without a look at any train.
    visits: Vec<Visit>,
}

struct Visit {
    train: Arc<Train>,
    variant: u16,
    stop: u16,
    boarding: bool,
    leaving: bool,
}

impl Visit {
    fn timetable(&self) -> (*const Train, u16) {
        (Arc::as_ptr(&self.train), self.variant)
    }
}

impl PartialEq for Visit {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Visit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.timetable(), self.stop).partial_cmp(&(other.timetable(), other.stop))
    }
}

/// A name in lower-case ASCII, so that case and accents do not count.
fn fold(name: &str) -> String {
    let words = deunicode::deunicode(name).to_lowercase();
    words.chars().filter(char::is_ascii_alphanumeric).collect()
}

impl Stations {
    pub fn add(&mut self, train: &Arc<Train>) {
        let mut by_station = HashMap::<&Station, Vec<Visit>>::default();
        for (timetable, variant) in train.timetables.iter().zip(0..) {
            for (call, stop) in timetable.calls.iter().zip(0..) {
                let train = train.clone();
                let boarding = call.boarding;
                let leaving = call.leaving;
                let visit = Visit {
                    train,
                    variant,
                    stop,
                    boarding,
                    leaving,
                };
                by_station.entry(&call.station).or_default().push(visit);
            }
        }
        let empty = |name: &Station| Calls {
            folded: fold(name),
            trains: 0,
            visits: Vec::new(),
        };
        for (station, visits) in by_station {
            let calls = self.0.entry(station.clone()).or_insert_with_key(empty);
            let at = calls.visits.partition_point(|other| *other < visits[0]);
            calls.visits.splice(at..at, visits);
            calls.trains += 1;
        }
    }

    pub fn remove(&mut self, train: &Arc<Train>) {
        let calls = train
            .timetables
            .iter()
            .flat_map(|timetable| &timetable.calls);
        for station in calls.map(|call| &call.station).collect::<HashSet<_>>() {
            let Some(calls) = self.0.get_mut(station) else {
                continue;
            };
            calls
                .visits
                .retain(|visit| !Arc::ptr_eq(&visit.train, train));
            calls.trains -= 1;
            if calls.trains == 0 {
                self.0.remove(station);
            }
        }
    }

    /// The station of this name or, failing that, the only one that differs in case and accents alone.
    pub fn named(&self, name: &Station) -> Option<Station> {
        let stations = &self.0;
        if stations.contains_key(name) {
            return Some(name.clone());
        }
        let folded = fold(name);
        let mut alike = stations
            .iter()
            .filter(|(_, calls)| calls.folded == folded && !folded.is_empty());
        // Different Chinese names can sound the same, so only letters with an alphabet are folded.
        let spelt = |station: &Station| station.chars().all(|letter| letter < '\u{2000}');
        alike
            .next()
            .filter(|(it, _)| spelt(it) && spelt(name) && alike.next().is_none())
            .map(|(it, _)| it.clone())
    }

    /// Stations whose name holds `part`, with their number of trains. Better matches come first.
    pub fn matching(&self, part: &str, limit: usize) -> Vec<(Station, usize)> {
        let folded = fold(part);
        // A part in Chinese or Japanese means those characters, not whatever sounds like them.
        let is_literal = part.chars().any(|letter| letter >= '\u{2e80}') || folded.is_empty();
        let rank = |(station, calls): (&Station, &Calls)| {
            let at = if is_literal {
                station.find(part)
            } else {
                calls.folded.find(&folded)
            }?;
            Some((
                at > 0,
                calls.folded.len() != folded.len(),
                std::cmp::Reverse(calls.trains),
                station.clone(),
            ))
        };
        let mut found: Vec<_> = self.0.iter().filter_map(rank).collect();
        found.sort_unstable();
        found
            .into_iter()
            .take(limit)
            .map(|(_, _, trains, station)| (station, trains.0))
            .collect()
    }

    /// Every ride between two stations, with its train and the variant of its timetable.
    pub fn rides(&self, from: &Station, to: &Station) -> Vec<(Arc<Train>, usize, Ride)> {
        let visits = |station| {
            self.0
                .get(station)
                .into_iter()
                .flat_map(|calls| &calls.visits)
        };
        let ride = |(from, to): (&Visit, &Visit)| {
            let ride = Ride {
                from: from.stop.into(),
                to: to.stop.into(),
            };
            (from.train.clone(), from.variant.into(), ride)
        };
        pair_stops(
            visits(from).filter(|it| it.boarding),
            visits(to).filter(|it| it.leaving),
        )
        .filter(|(from, to)| from.timetable() == to.timetable())
        .map(ride)
        .collect()
    }
}
