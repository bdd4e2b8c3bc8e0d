//! Writing a planned train as the JSON that a node takes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::Date;
use rushgate_domain::json::{self, Object};
use rushgate_domain::train::{ClockTime, Distance, MAX_ALIASES, Stop, TrainDefinition, Variant};
use rushgate_domain::values::Station;
use serde_json::{Value, json};

use super::dates::DateSet;
use super::likeness::Comparison;
use super::matching::Piece;
use super::plan::Planned;
use super::source::{Source, shortened};
use super::station_names::StationNames;
use super::stored::{live_dates, timetables_of};

/// A timetable needs a date, so one that no longer runs gets one that is long past.
const PLACEHOLDER_DATE: Date = Date::constant(1970, 1, 1);

pub struct Definitions<'a> {
    pub comparison: &'a Comparison<'a>,
    pub names: StationNames<'a>,
    pub template: &'a Object,
    /// What the sources of the trains have in common.
    pub source: &'a Source,
}

/// Lists of stops, each with its dates.
#[derive(Default)]
struct Timetables(Vec<(Vec<Stop>, DateSet)>);

impl Timetables {
    fn add(&mut self, stops: Vec<Stop>, dates: DateSet) {
        match self.0.iter_mut().find(|(known, _)| *known == stops) {
            Some((_, known)) => known.add(&dates),
            None => self.0.push((stops, dates)),
        }
    }

    /// In the order of their first dates, so that the same runs are always written the same way.
    fn into_variants(mut self) -> Vec<Variant> {
        self.0.sort_by_cached_key(|(_, dates)| dates.first());
        let mut variants = Vec::new();
        for (stops, dates) in self.0 {
            variants.extend(
                dates
                    .to_services()
                    .into_iter()
                    .map(|(dates, calendar)| Variant {
                        dates,
                        calendar,
                        stops: stops.clone(),
                    }),
            );
        }
        variants
    }
}

impl Definitions<'_> {
    /// Gives nothing for a train that is to be removed.
    pub fn of(&self, train: &Planned) -> Result<Option<Object>> {
        let stored = train.stored.map(|it| &self.comparison.stored.trains[it]);
        let old = stored.and_then(|it| it.json.as_deref());
        let old: Option<TrainDefinition> = old.map(serde_json::from_str).transpose()?;
        let mut variants = self.variants(train, old.clone());
        if variants.is_empty() {
            return Ok(None);
        }
        let source = self.source(train, &variants);
        let mut definition = match old.filter(|_| train.pieces.is_empty()) {
            Some(old) => stored_members(&old, &variants),
            None => self.new_members(train),
        };
        definition.extend(json::to_object(&variants.remove(0)));
        if !variants.is_empty() {
            definition.insert("variants".into(), serde_json::to_value(variants)?);
        }
        definition.insert("source".into(), source.into_text().into());
        Ok(Some(definition))
    }

    fn variants(&self, train: &Planned, old: Option<TrainDefinition>) -> Vec<Variant> {
        let Comparison {
            feed,
            patterns,
            stored,
            ..
        } = self.comparison;
        let mut timetables = Timetables::default();
        let mut used = DateSet::default();
        for piece in &train.pieces {
            used.add(&piece.dates);
            timetables.add(self.stops(piece), piece.dates.clone());
        }
        let mut discontinued = Vec::new();
        if let Some((old, train_index)) = old.zip(train.stored) {
            let stored_train = &stored.trains[train_index];
            let stranded = stored_train
                .ticket_dates
                .since(feed.first_date)
                .without(&used);
            let is_suspended = stored_train.is_skipped && train.pieces.is_empty();
            for (at, timetable) in stored_train.timetables.clone().zip(timetables_of(old)) {
                let before_feed = live_dates(&timetable, feed.today).before(feed.first_date);
                let is_replaced = |it: &Piece| it.replaces.is_some_and(|(old, _)| old == at);
                if !before_feed.is_empty() {
                    used.add(&before_feed);
                    timetables.add(timetable.stops, before_feed);
                } else if (stranded.overlaps(&stored.timetables[at].dates) || is_suspended)
                    && !train.pieces.iter().any(is_replaced)
                {
                    // It stays without a run, so that a release that brings it back finds its tickets
                    // and the operator's settings.
                    let date = PLACEHOLDER_DATE.saturating_add((discontinued.len() as i64).days());
                    used.insert(date);
                    discontinued.push(Variant {
                        dates: vec![date],
                        calendar: None,
                        stops: timetable.stops,
                    });
                }
            }
        }
        // Runs that are over stay readable for as long as the feed has them.
        for piece in &train.pieces {
            let past = patterns[piece.pattern].past_dates.without(&used);
            if !past.is_empty() {
                used.add(&past);
                timetables.add(self.stops(piece), past);
            }
        }
        let mut variants = timetables.into_variants();
        variants.extend(discontinued);
        variants
    }

    fn stops(&self, piece: &Piece) -> Vec<Stop> {
        let calls = self.comparison.patterns[piece.pattern].calls.iter();
        let stops = calls.zip(self.names.of_piece(piece)).map(|(call, name)| {
            let station = &self.comparison.feed.stations.all[call.station as usize];
            Stop {
                station: name.clone(),
                arrives: (call.arrives != call.departs).then_some(ClockTime(call.arrives)),
                departs: Some(ClockTime(call.departs)),
                km: call.metres.map(Distance::from_metres),
                boarding: call.boarding,
                leaving: call.leaving,
                timezone: station.timezone.as_deref().map(Into::into),
            }
        });
        stops.collect()
    }

    /// Everything but the timetables and the source.
    fn new_members(&self, train: &Planned) -> Object {
        let mut definition = Object::new();
        // A train keeps its code when its number changes, so travellers need the number elsewhere.
        let number = shortened(self.number(train));
        if !train.code.contains(number) {
            definition.insert("title".into(), number.into());
        }
        definition.insert(
            "timezone".into(),
            self.comparison.feed.timezone.clone().into(),
        );
        let stations = self.stations(train);
        if !stations.is_empty() {
            definition.insert("stations".into(), stations.into());
        }
        definition.extend(self.template.clone());
        definition
    }

    fn stations(&self, train: &Planned) -> Object {
        let mut stations = Object::new();
        for piece in &train.pieces {
            let calls = &self.comparison.patterns[piece.pattern].calls;
            for (call, name) in calls.iter().zip(self.names.of_piece(piece)) {
                let station = &self.comparison.feed.stations.all[call.station as usize];
                let mut details = Object::new();
                let feed_name = [&station.name].into_iter();
                let aliases = feed_name.chain(&station.aliases).filter(|it| *it != name);
                let aliases: Vec<&Station> = aliases.take(MAX_ALIASES).collect();
                // A search resolves an alias only if it stands for one name.
                if !aliases.is_empty() && name == self.names.of_station(call.station) {
                    details.insert("aliases".into(), json!(aliases));
                }
                if let Some(seconds) = station.change_seconds {
                    details.insert("change_seconds".into(), seconds.into());
                }
                if !station.changing {
                    details.insert("changing".into(), false.into());
                }
                if !details.is_empty() {
                    stations.insert(name.to_string(), details.into());
                }
            }
        }
        stations
    }

    fn number(&self, train: &Planned) -> &str {
        let numbers = train
            .pieces
            .iter()
            .map(|it| self.comparison.patterns[it.pattern].number);
        numbers.max().unwrap_or_default()
    }

    fn source(&self, train: &Planned, variants: &[Variant]) -> Source {
        let feed = self.comparison.feed;
        let trips = train.patterns(self.comparison).flat_map(|it| &it.trips);
        let routes = trips.map(|trip| &feed.routes[trip.route]);
        let routes: BTreeSet<_> = routes.map(|it| (&it.names, it.agency)).collect();
        let source = match routes.first() {
            Some((_, agency)) => Source {
                agency: feed.agencies[*agency].clone(),
                number: shortened(self.number(train)).into(),
                routes: routes.iter().map(|(names, _)| (*names).clone()).collect(),
                ..Source::default()
            },
            None => train
                .stored
                .map(|it| self.comparison.source(it).clone())
                .unwrap_or_default(),
        };
        Source {
            feed: self.source.feed.clone(),
            name: self.source.name.clone(),
            prefix: self.source.prefix.clone(),
            stations: self.positions(train, variants),
            ..source
        }
    }

    /// Where each station is, to about 100 m.
    fn positions(&self, train: &Planned, variants: &[Variant]) -> BTreeMap<String, [f64; 2]> {
        let Comparison {
            feed,
            patterns,
            stored,
            places,
            ..
        } = self.comparison;
        let of_stored = |name: &Station| {
            let station = stored.station_index(name)?;
            let place = places.of_stored_station(station);
            (place.and_then(|it| feed.stations.all[it as usize].position))
                .or(stored.stations[station].position)
        };
        let mut positions = BTreeMap::new();
        for stop in variants.iter().flat_map(|variant| &variant.stops) {
            positions.insert(&stop.station, of_stored(&stop.station));
        }
        for piece in &train.pieces {
            let calls = patterns[piece.pattern].calls.iter();
            for (call, name) in calls.zip(self.names.of_piece(piece)) {
                positions.insert(name, feed.stations.all[call.station as usize].position);
            }
        }
        let rounded = |degrees: f64| (degrees * 1000.0).round() / 1000.0;
        (positions.into_iter())
            .filter_map(|(name, it)| Some((name.to_string(), it?.degrees().map(rounded))))
            .collect()
    }
}

/// A stored definition, made ready to take only these of its timetables.
fn stored_members(old: &TrainDefinition, kept: &[Variant]) -> Object {
    let mut definition = json::to_object(old);
    for member in ["dates", "calendar", "variants"] {
        definition.shift_remove(member);
    }
    if let Some(Value::Object(stations)) = definition.get_mut("stations") {
        let stops = || kept.iter().flat_map(|variant| &variant.stops);
        stations.retain(|name, _| stops().any(|stop| *stop.station == **name));
    }
    definition
}
