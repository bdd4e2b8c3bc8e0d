//! From trips to trains.
//!
//! Trips of one number on different dates are one train with several timetables. Where two run on the
//! same date they are different trains, and the code tells them apart: first by the time of departure
//! (`26-0930`), and then by the trip's id. A code depends on neither the filters nor today's date.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, anyhow, ensure};
use jiff::ToSpan;
use jiff::civil::Date;
use rushgate_domain::json::{self, Object};
use rushgate_domain::train::{MAX_STOPS, MAX_VARIANTS, Variant};
use rushgate_domain::values::TrainCode;

use super::Skipped;
use super::feed::Feed;
use super::services::Service;
use super::trips::Trip;

const MAX_TRAINS: usize = 200_000;

/// One timetable, and every trip that keeps to it.
struct Pattern<'a> {
    trips: Vec<&'a Trip>,
    /// Seconds after the times in the feed, for a trip that repeats through the day.
    shift: i64,
    service: Service,
}

impl Pattern<'_> {
    fn time(&self, visit: Option<&super::trips::Visit>) -> i64 {
        visit
            .and_then(|visit| visit.times)
            .map_or(0, |(_, departs)| i64::from(departs))
            + self.shift
    }

    fn departs(&self) -> i64 {
        self.time(self.trips[0].visits.first())
    }
}

pub struct Planned<'a> {
    pub code: TrainCode,
    pub number: String,
    /// The agency and the number, which stay the same when the code does not.
    pub source: String,
    patterns: Vec<Pattern<'a>>,
}

impl Planned<'_> {
    pub fn trips(&self) -> impl Iterator<Item = &Trip> {
        self.patterns
            .iter()
            .flat_map(|pattern| pattern.trips.iter().copied())
    }

    /// The day on which its last run ends.
    pub fn last_date(&self) -> Option<Date> {
        let end = |it: &Pattern<'_>| {
            Some(
                it.service
                    .last_date()?
                    .saturating_add((it.time(it.trips[0].visits.last()) / 86_400).days()),
            )
        };
        self.patterns.iter().filter_map(end).max()
    }

    pub fn definition(&self, feed: &Feed, template: &Object) -> Result<Object> {
        let mut variants = Vec::new();
        for Pattern {
            trips,
            shift,
            service,
        } in &self.patterns
        {
            let stops = trips[0].stops(feed, *shift)?;
            if template.contains_key("fares") {
                trips[0].check_distances(&stops)?;
            }
            variants.push(Variant {
                dates: service.dates.clone(),
                calendar: service.calendar.clone(),
                stops,
            });
        }
        let mut definition = json::to_object(&variants.remove(0));
        if !variants.is_empty() {
            definition.insert("variants".into(), serde_json::to_value(variants)?);
        }
        definition.insert("timezone".into(), feed.timezone.clone().into());
        definition.insert("source".into(), self.source.clone().into());
        definition.extend(template.clone());
        Ok(definition)
    }
}

fn obstacle(trip: &Trip, feed: &Feed) -> Option<&'static str> {
    let first_boarding = trip
        .visits
        .iter()
        .position(|visit| visit.boarding)
        .unwrap_or(usize::MAX);
    trip.unsellable.or(match trip.visits.len() {
        0 | 1 => Some("have fewer than two stops"),
        stops if stops > MAX_STOPS => Some("have more than 129 stops"),
        _ if trip
            .visits
            .iter()
            .rposition(|visit| visit.leaving)
            .unwrap_or(0)
            <= first_boarding =>
        {
            Some("carry no passengers")
        }
        _ if feed.services[trip.service].last_date().is_none() => Some("run on no date"),
        _ => None,
    })
}

pub fn plan<'a>(feed: &'a Feed, prefix: &str, skipped: &mut Skipped) -> Result<Vec<Planned<'a>>> {
    let mut by_number = BTreeMap::<&str, Vec<&Trip>>::new();
    for trip in &feed.trips {
        match obstacle(trip, feed) {
            Some(reason) => skipped.add(reason, &trip.id),
            None => by_number.entry(&trip.number).or_default().push(trip),
        }
    }
    let mut trains = Vec::new();
    let mut codes = HashSet::new();
    for (number, mut trips) in by_number {
        trips.sort_by_key(|trip| &trip.id);
        let name: String = number.replace(|letter: char| letter == '/' || letter.is_control(), "-");
        for (name, patterns) in split(format!("{prefix}{name}"), patterns(feed, &trips)?) {
            let first = patterns[0].trips[0];
            // Two numbers can come out alike once their slashes are gone.
            let name = if codes.contains(&name) {
                format!("{name}-{}", first.id.replace('/', "-"))
            } else {
                name
            };
            let code = name
                .parse()
                .map_err(|why| anyhow!("trip `{}` would be train `{name}`: {why}", first.id))?;
            ensure!(codes.insert(name), "two trips would both be train `{code}`");
            let source = format!(
                "{}: {prefix}{number}",
                feed.agencies[feed.routes[first.route].agency]
            );
            trains.push(Planned {
                code,
                number: number.into(),
                source,
                patterns,
            });
        }
        ensure!(
            trains.len() <= MAX_TRAINS,
            "the feed has more than {MAX_TRAINS} trains"
        );
    }
    Ok(trains)
}

/// The timetables of some trips. Those with the same stops and times are merged.
fn patterns<'a>(feed: &'a Feed, trips: &[&'a Trip]) -> Result<Vec<Pattern<'a>>> {
    let mut patterns = Vec::<Pattern<'a>>::new();
    let mut known = std::collections::HashMap::new();
    for trip in trips {
        let service = &feed.services[trip.service];
        let start = trip.visits[0].times.map_or(0, |(_, departs)| departs);
        let starts = if trip.departures.is_empty() {
            &[start][..]
        } else {
            &trip.departures
        };
        for shift in starts.iter().map(|at| i64::from(*at) - i64::from(start)) {
            let index = *known
                .entry(trip.stops(feed, shift)?)
                .or_insert(patterns.len());
            if patterns
                .get_mut(index)
                .is_some_and(|same| same.service.absorb(service))
            {
                patterns[index].trips.push(trip);
            } else {
                patterns.push(Pattern {
                    trips: vec![trip],
                    shift,
                    service: service.clone(),
                });
            }
        }
        ensure!(
            patterns.len() <= MAX_TRAINS,
            "the feed has more than {MAX_TRAINS} trains"
        );
    }
    Ok(patterns)
}

fn split(name: String, patterns: Vec<Pattern<'_>>) -> Vec<(String, Vec<Pattern<'_>>)> {
    let is_one_train = |patterns: &[Pattern<'_>]| {
        let clashes = |at: usize| {
            patterns[..at].iter().any(|it| {
                it.service
                    .days()
                    .shared_date(patterns[at].service.days())
                    .is_some()
            })
        };
        patterns.len() <= MAX_VARIANTS && !(1..patterns.len()).any(clashes)
    };
    if is_one_train(&patterns) {
        return vec![(name, patterns)];
    }
    let mut by_minute = BTreeMap::<i64, Vec<Pattern<'_>>>::new();
    patterns.into_iter().for_each(|pattern| {
        by_minute
            .entry(pattern.departs() / 60)
            .or_default()
            .push(pattern)
    });
    let mut trains = Vec::new();
    for (minute, patterns) in by_minute {
        let name = format!("{name}-{:02}{:02}", minute / 60, minute % 60);
        if is_one_train(&patterns) {
            trains.push((name, patterns))
        } else {
            trains.extend(patterns.into_iter().map(|it| {
                (
                    format!("{name}-{}", it.trips[0].id.replace('/', "-")),
                    vec![it],
                )
            }))
        }
    }
    trains
}
