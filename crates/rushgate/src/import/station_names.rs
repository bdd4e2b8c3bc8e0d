//! The names under which stations are stored. A ticket names its stations, so a station keeps its
//! stored name while a run with tickets calls there. The feed's name is then an alias.

use std::collections::{BTreeMap, HashMap, HashSet};

use rushgate_domain::values::Station;

use super::likeness::Comparison;
use super::matching::Piece;
use super::notes::Notes;
use super::plan::Plan;

pub struct StationNames<'a> {
    comparison: &'a Comparison<'a>,
    in_feed: HashSet<&'a Station>,
    /// The stored names that stations keep, by their index in the feed.
    kept: HashMap<u32, &'a Station>,
}

impl<'a> StationNames<'a> {
    pub fn new(comparison: &'a Comparison<'a>, plan: &Plan, notes: &mut Notes) -> Self {
        let stations = &comparison.feed.stations.all;
        let mut names = Self {
            comparison,
            in_feed: stations.iter().map(|station| &station.name).collect(),
            kept: HashMap::new(),
        };
        let mut uses = BTreeMap::<(u32, &Station), usize>::new();
        for piece in plan
            .trains
            .iter()
            .chain(&plan.unselected)
            .flat_map(|it| &it.pieces)
        {
            for (at, name) in names.on_tickets(piece) {
                let station = comparison.patterns[piece.pattern].calls[at].station;
                *uses.entry((station, name)).or_default() += 1;
            }
        }
        // All trains use one name where they can, or no connection between them would be found.
        let mut uses: Vec<_> = uses.into_iter().collect();
        uses.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let mut given = HashSet::new();
        for ((station, name), _) in uses {
            if !names.kept.contains_key(&station) && given.insert(name) {
                names.kept.insert(station, name);
            }
            let new_name = &stations[station as usize].name;
            if name != new_name {
                notes.list(
                    "Stations that keep their old names while tickets use them",
                    format!("{name} (now {new_name})"),
                );
            }
        }
        names
    }

    pub fn of_station(&self, station: u32) -> &'a Station {
        let in_feed = &self.comparison.feed.stations.all[station as usize].name;
        self.kept.get(&station).copied().unwrap_or(in_feed)
    }

    /// The name at each call of a piece.
    pub fn of_piece(&self, piece: &Piece) -> Vec<&'a Station> {
        let calls = &self.comparison.patterns[piece.pattern].calls;
        let mut names: Vec<_> = calls.iter().map(|it| self.of_station(it.station)).collect();
        for (at, name) in self.on_tickets(piece) {
            names[at] = name;
        }
        names
    }

    /// The stored names of a piece's calls, by position, if it has tickets.
    fn on_tickets(&self, piece: &Piece) -> Vec<(usize, &'a Station)> {
        let Comparison {
            feed,
            patterns,
            stored,
            places,
            ..
        } = self.comparison;
        let Some((timetable, _)) = piece.replaces else {
            return Vec::new();
        };
        let timetable = &stored.timetables[timetable];
        if !piece
            .dates
            .overlaps(&stored.trains[timetable.train].ticket_dates)
        {
            return Vec::new();
        }
        let calls = &patterns[piece.pattern].calls;
        let pairs = places.align(calls, &timetable.calls).into_iter();
        let names = pairs.map(|(at, was)| {
            (
                at,
                &stored.stations[timetable.calls[was].station as usize].name,
            )
        });
        // A name that another station of the feed has shows a change of route, and not of name.
        let is_free = |(at, name): &(usize, &Station)| {
            feed.stations.all[calls[*at].station as usize].name == **name
                || !self.in_feed.contains(name)
        };
        names.filter(is_free).collect()
    }
}
