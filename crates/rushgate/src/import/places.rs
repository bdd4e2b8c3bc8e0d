//! Telling which stored stations are which stations of the feed.
//!
//! A station is known by its name. Another name is taken for the same station only on firm evidence:
//! the coordinates that an earlier import recorded, the id in the name, or `--renamed`.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result};

use super::feed::Feed;
use super::patterns::Call;
use super::stations::SAME_STATION_METRES;
use super::stops::Position;
use super::stored::{Stored, StoredStation};

/// How far a station may be from where it was, if it has another name.
const MAX_RENAMED_METRES: f64 = 250.0;

/// An index into the feed's stations.
pub type Place = u32;

pub struct Places {
    of_stored: Vec<Option<Place>>,
    /// For each stored station, whether `stops.txt` has it, even if no trip calls there.
    is_listed: Vec<bool>,
}

impl Places {
    /// `renamed` has the pairs of an old and a new name that the operator gave.
    pub fn new(feed: &Feed, stored: &Stored, renamed: &[(String, String)]) -> Result<Self> {
        let mut finder = Finder::new(feed);
        for (old, new) in renamed {
            let place = finder.by_name(new).with_context(|| {
                format!("--renamed {old}={new}: no trip of the feed calls at {new}")
            })?;
            finder.stated.insert(old, place);
        }
        let of_stored: Vec<_> = stored.stations.iter().map(|it| finder.find(it)).collect();
        let stations = stored.stations.iter().zip(&of_stored);
        let is_listed = stations
            .map(|(it, place)| place.is_some() || !finder.stops_named(&it.name).is_empty())
            .collect();
        Ok(Self {
            of_stored,
            is_listed,
        })
    }

    /// Gives nothing if no trip of the feed calls there.
    pub fn of_stored(&self, call: &Call) -> Option<Place> {
        self.of_stored[call.station as usize]
    }

    pub fn of_stored_station(&self, station: usize) -> Option<Place> {
        self.of_stored[station]
    }

    pub fn is_listed(&self, call: &Call) -> bool {
        self.is_listed[call.station as usize]
    }

    /// Equal for a pattern and a stored timetable that have the same places and times.
    pub fn feed_hash(&self, calls: &[Call]) -> u64 {
        hash(calls, |call| Some(call.station))
    }

    pub fn stored_hash(&self, calls: &[Call]) -> u64 {
        hash(calls, |call| self.of_stored(call))
    }

    /// The positions in a pattern and in a stored timetable of the calls that they have in common.
    pub fn align(&self, new: &[Call], old: &[Call]) -> Vec<(usize, usize)> {
        align(new, old, |new, old| {
            self.of_stored(old) == Some(new.station)
        })
    }
}

/// The positions in `new` and in `old` of the calls that they have in common, in order.
pub fn align<T>(new: &[T], old: &[T], is_at: impl Fn(&T, &T) -> bool) -> Vec<(usize, usize)> {
    let mut pairs = Vec::with_capacity(new.len());
    let mut next_old = 0;
    for (at, call) in new.iter().enumerate() {
        let Some(was) = (next_old..old.len()).find(|was| is_at(call, &old[*was])) else {
            continue;
        };
        // On a loop, this could be a later call at the same station.
        let is_still_to_come = |passed| new[at + 1..].iter().any(|it| is_at(it, passed));
        if !old[next_old..was].iter().any(is_still_to_come) {
            pairs.push((at, was));
            next_old = was + 1;
        }
    }
    pairs
}

fn hash(calls: &[Call], place: impl Fn(&Call) -> Option<Place>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for call in calls {
        (place(call), call.arrives, call.departs).hash(&mut hasher);
    }
    hasher.finish()
}

struct Finder<'a> {
    feed: &'a Feed,
    stated: HashMap<&'a str, Place>,
    stations: HashMap<&'a str, Place>,
    /// Every row of `stops.txt`, by its name in lower case.
    stops: HashMap<String, Vec<usize>>,
    /// The stations in each hundredth of a degree of latitude and longitude.
    grid: HashMap<[i32; 2], Vec<(Place, Position)>>,
}

fn cell_of(position: Position) -> [i32; 2] {
    position.degrees().map(|it| (it * 100.0).floor() as i32)
}

impl<'a> Finder<'a> {
    fn new(feed: &'a Feed) -> Self {
        let mut stations = HashMap::new();
        let mut grid = HashMap::<_, Vec<_>>::new();
        for (place, station) in (0..).zip(&feed.stations.all) {
            stations.insert(&*station.name, place);
            if let Some(position) = station.position {
                let cell = grid.entry(cell_of(position)).or_default();
                cell.push((place, position));
            }
        }
        let mut stops = HashMap::<_, Vec<_>>::new();
        for (at, stop) in feed.stops.iter().enumerate() {
            stops.entry(stop.name.to_lowercase()).or_default().push(at);
        }
        Self {
            feed,
            stated: HashMap::new(),
            stations,
            stops,
            grid,
        }
    }

    fn find(&self, station: &StoredStation) -> Option<Place> {
        let name = &*station.name;
        // While tickets keep an old name, the feed's name is the first alias.
        let by_alias = || {
            let alias = station.first_alias.as_deref()?;
            let place = self.stations.get(alias).copied();
            place.filter(|_| self.stops_named(name).is_empty())
        };
        (self.stated.get(name).copied())
            .or_else(|| (self.by_name(name)).filter(|it| !self.is_namesake(station, *it)))
            .or_else(|| self.by_position(name, station.position?))
            .or_else(|| self.by_added_id(name))
            .or_else(by_alias)
    }

    fn stops_named(&self, name: &str) -> &[usize] {
        self.stops.get(&name.to_lowercase()).map_or(&[], |it| it)
    }

    fn place_of(&self, stop: &usize) -> Option<Place> {
        self.feed.stations.of_stop(*stop).map(|it| it as Place)
    }

    /// The station of this name, or else the only one that has a stop of this name.
    fn by_name(&self, name: &str) -> Option<Place> {
        self.stations.get(name).copied().or_else(|| {
            let stops = self.stops_named(name).iter();
            let mut places = stops.filter_map(|stop| self.place_of(stop));
            let first = places.next()?;
            places.all(|it| it == first).then_some(first)
        })
    }

    /// Whether `place` is far from the stored station, while a stop of that name is still there.
    fn is_namesake(&self, station: &StoredStation, place: Place) -> bool {
        let is_near =
            |it: Option<Position>| Some(it?.metres_to(station.position?) <= SAME_STATION_METRES);
        is_near(self.feed.stations.all[place as usize].position) == Some(false)
            && (self.stops_named(&station.name).iter())
                .any(|stop| is_near(self.feed.stops[*stop].position) == Some(true))
    }

    /// The station that is where this one was, unless the name lives on only somewhere else.
    fn by_position(&self, name: &str, position: Position) -> Option<Place> {
        let [row, column] = cell_of(position);
        let cells = (-1..=1).flat_map(|up| (-1..=1).map(move |on| [row + up, column + on]));
        let (metres, place) = (cells.filter_map(|cell| self.grid.get(&cell)).flatten())
            .map(|(place, it)| (it.metres_to(position), *place))
            .min_by(|one, other| one.0.total_cmp(&other.0))?;
        let stops = self.stops_named(name);
        let has_name = stops.is_empty() || stops.iter().any(|it| self.place_of(it) == Some(place));
        (metres <= MAX_RENAMED_METRES && has_name).then_some(place)
    }

    /// The station of the stop `A2`, for `Ash (A2)`. Other brackets are part of a name.
    fn by_added_id(&self, name: &str) -> Option<Place> {
        let (name, id) = name.strip_suffix(')')?.rsplit_once(" (")?;
        let mut stops = self.stops_named(name).iter();
        self.place_of(stops.find(|it| self.feed.stops[**it].id == id)?)
    }
}
