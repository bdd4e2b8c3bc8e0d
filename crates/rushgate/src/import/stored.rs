//! The trains that a node has, in the compact form that matching needs.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use jiff::civil::Date;
use reqwest::Method;
use rushgate_domain::train::{Stop, TrainDefinition, Variant};
use rushgate_domain::values::{Station, TrainCode};
use serde::Deserialize;

use super::dates::{DateSet, first_live_date};
use super::feed::Feed;
use super::patterns::{Call, SkippedTrips};
use super::source::Source;
use super::stops::Position;
use crate::client::Node;

const TRAINS_PER_PAGE: &str = "200";

pub struct StoredTrain {
    pub code: TrainCode,
    /// The text of its `source`. A train that was made by hand has none.
    pub source_text: Option<String>,
    pub source: Option<Source>,
    pub timezone: String,
    /// Whether the feed seems to have it as a trip that cannot be sold.
    pub is_skipped: bool,
    /// The dates of runs that are under way or still to come.
    pub dates: DateSet,
    /// The dates of such runs with held or sold tickets, including runs that are discontinued.
    pub ticket_dates: DateSet,
    /// Indexes into [`Stored::timetables`].
    pub timetables: Range<usize>,
    /// Its definition as JSON, if the import may have to keep a part of it.
    pub json: Option<Box<str>>,
}

pub struct Timetable {
    pub train: usize,
    pub calls: Vec<Call>,
    /// Its own dates, and those of the train's discontinued runs with tickets: if such a run comes
    /// back, it must come back to the same train.
    pub dates: DateSet,
}

pub struct StoredStation {
    pub name: Station,
    pub first_alias: Option<Station>,
    /// Where an earlier import recorded it.
    pub position: Option<Position>,
}

#[derive(Default)]
pub struct Stored {
    pub trains: Vec<StoredTrain>,
    pub timetables: Vec<Timetable>,
    pub stations: Vec<StoredStation>,
    station_indexes: HashMap<Station, u32>,
}

#[derive(Deserialize)]
struct Page {
    trains: Vec<Listed>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    code: TrainCode,
    definition: TrainDefinition,
    runs_with_tickets: Vec<Date>,
}

/// A definition's main timetable, and then its variants.
pub fn timetables_of(definition: TrainDefinition) -> impl Iterator<Item = Variant> {
    let main = Variant {
        dates: definition.dates,
        calendar: definition.calendar,
        stops: definition.stops,
    };
    [main].into_iter().chain(definition.variants)
}

/// The dates of a timetable's runs that are under way or still to come.
pub fn live_dates(timetable: &Variant, today: Date) -> DateSet {
    let last = timetable
        .stops
        .last()
        .and_then(|it| it.arrives.or(it.departs));
    DateSet::of_service(&timetable.dates, timetable.calendar.as_ref())
        .since(first_live_date(today, last.map_or(0, |time| time.0)))
}

impl Stored {
    pub async fn fetch(
        node: &Node,
        key: &str,
        feed: &Feed,
        skipped: &SkippedTrips<'_>,
        read_source: impl Fn(&str) -> Option<Source>,
    ) -> Result<Self> {
        let mut stored = Self::default();
        let mut after = String::new();
        loop {
            let query = [
                ("details", "true"),
                ("limit", TRAINS_PER_PAGE),
                ("after", &after),
            ];
            let request = node.request(Method::GET, &["trains"], key).query(&query);
            let page: Page = (node.send(request).await?.json().await)
                .context("cannot read the node's trains; is it of the same release?")?;
            for train in page.trains {
                stored.add(train, feed, skipped, &read_source)?;
            }
            match page.next {
                Some(next) => after = next,
                None => return Ok(stored),
            }
        }
    }

    fn add(
        &mut self,
        listed: Listed,
        feed: &Feed,
        skipped: &SkippedTrips<'_>,
        read_source: impl Fn(&str) -> Option<Source>,
    ) -> Result<()> {
        let first = self.timetables.len();
        let mut dates = DateSet::default();
        let mut longest = 0;
        for timetable in timetables_of(listed.definition.clone()) {
            let calls: Vec<Call> = timetable.stops.iter().map(|it| self.call(it)).collect();
            longest = calls.iter().map(|it| it.arrives).fold(longest, u32::max);
            let own_dates = live_dates(&timetable, feed.today);
            dates.add(&own_dates);
            self.timetables.push(Timetable {
                train: self.trains.len(),
                calls,
                dates: own_dates,
            });
        }
        let ticket_dates: DateSet = listed.runs_with_tickets.into_iter().collect();
        let ticket_dates = ticket_dates.since(first_live_date(feed.today, longest));
        let discontinued = ticket_dates.without(&dates);
        for timetable in &mut self.timetables[first..] {
            timetable.dates.add(&discontinued);
        }
        let source_text = listed.definition.source.as_ref().map(|it| it.to_string());
        let mut source = source_text.as_deref().and_then(read_source);
        let positions = source.as_mut().map(|it| std::mem::take(&mut it.stations));
        for call in self.timetables[first..].iter().flat_map(|it| &it.calls) {
            let station = &mut self.stations[call.station as usize];
            let degrees = positions.as_ref().and_then(|it| it.get(&*station.name));
            station.position = (station.position).or(degrees.copied().map(Position::from_degrees));
            if station.first_alias.is_none() {
                let details = listed.definition.stations.get(&station.name);
                station.first_alias = details.and_then(|it| it.aliases.first().cloned());
            }
        }
        let is_skipped = source.as_ref().is_some_and(|source| {
            let mut timetables = self.timetables[first..].iter();
            timetables.any(|it| skipped.includes(&source.number, &it.calls))
        });
        let may_be_kept =
            is_skipped || !ticket_dates.is_empty() || !dates.before(feed.first_date).is_empty();
        let json = may_be_kept.then(|| serde_json::to_string(&listed.definition));
        self.trains.push(StoredTrain {
            code: listed.code,
            timezone: listed.definition.timezone,
            is_skipped,
            source,
            source_text,
            dates,
            ticket_dates,
            timetables: first..self.timetables.len(),
            json: json.transpose()?.map(Into::into),
        });
        Ok(())
    }

    fn call(&mut self, stop: &Stop) -> Call {
        let known = self.station_indexes.entry(stop.station.clone());
        let station = *known.or_insert_with(|| {
            self.stations.push(StoredStation {
                name: stop.station.clone(),
                first_alias: None,
                position: None,
            });
            self.stations.len() as u32 - 1
        });
        Call {
            station,
            arrives: stop.arrives.or(stop.departs).map_or(0, |time| time.0),
            departs: stop.departs.or(stop.arrives).map_or(0, |time| time.0),
            metres: stop.km.map(|km| km.metres()),
            boarding: stop.boarding,
            leaving: stop.leaving,
        }
    }

    pub fn station_index(&self, name: &Station) -> Option<usize> {
        self.station_indexes.get(name).map(|it| *it as usize)
    }

    /// The calls of all the timetables of a train.
    pub fn calls_of(&self, train: &StoredTrain) -> impl Iterator<Item = &Call> {
        let timetables = self.timetables[train.timetables.clone()].iter();
        timetables.flat_map(|timetable| &timetable.calls)
    }
}
