//! From trips to patterns. A *pattern* is one list of stations and times under one train number, with
//! the dates of all the trips that keep to it. Nothing in it depends on the feed's ids.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use rushgate_domain::train::MAX_STOPS;

use super::dates::{DateSet, first_live_date};
use super::distances::{Distances, interpolate};
use super::feed::Feed;
use super::notes::Notes;
use super::source::shortened;
use super::trips::Trip;

const MAX_PATTERNS: usize = 200_000;
/// Of all trips together, where one that repeats through the day counts each time.
const MAX_DEPARTURES: usize = 2_000_000;

#[derive(Clone, Copy)]
pub struct Call {
    /// An index into the feed's stations, or into those of the stored trains.
    pub station: u32,
    /// Seconds into the service day.
    pub arrives: u32,
    pub departs: u32,
    pub metres: Option<u32>,
    pub boarding: bool,
    pub leaving: bool,
}

pub struct Pattern<'a> {
    /// Empty if the trips have none.
    pub number: &'a str,
    pub trips: Vec<&'a Trip>,
    pub calls: Vec<Call>,
    /// The dates of runs that are under way or still to come. There is at least one.
    pub dates: DateSet,
    pub past_dates: DateSet,
}

impl Pattern<'_> {
    pub fn departs(&self) -> u32 {
        self.calls[0].departs
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.number == name || self.trips.iter().any(|trip| trip.id == name)
    }
}

/// The trips that the feed runs but that cannot be sold: by number, or else by their first and last time.
#[derive(Default)]
pub struct SkippedTrips<'a> {
    numbers: HashSet<&'a str>,
    times: HashSet<(u32, u32)>,
}

impl<'a> SkippedTrips<'a> {
    fn add(&mut self, feed: &Feed, trip: &'a Trip) {
        if feed.services[trip.service].last() < Some(feed.today) {
            return;
        }
        let times = || trip.visits.iter().filter_map(|visit| visit.times);
        if !trip.number.is_empty() {
            self.numbers.insert(shortened(&trip.number));
        } else if let Some((first, last)) = times().next().zip(times().next_back()) {
            self.times.insert((first.1, last.0));
        }
    }

    pub fn includes(&self, number: &str, calls: &[Call]) -> bool {
        let times = (calls[0].departs, calls[calls.len() - 1].arrives);
        self.numbers.contains(number) || self.times.contains(&times)
    }
}

/// The patterns that can be sold, in an order that does not depend on the order of the feed's rows.
pub fn collect<'a>(
    feed: &'a Feed,
    distances: &Distances<'_>,
    needs_distances: bool,
    unwanted: &[String],
    notes: &mut Notes,
) -> Result<(Vec<Pattern<'a>>, SkippedTrips<'a>)> {
    for id in unwanted {
        let is_known = feed.trips.iter().any(|trip| trip.id == *id);
        ensure!(is_known, "--skip-trip {id}: the feed has no such trip");
    }
    let mut skipped = SkippedTrips::default();
    let mut by_times = BTreeMap::<Vec<[u32; 3]>, Vec<Pattern<'a>>>::new();
    let mut count = 0;
    for trip in &feed.trips {
        let is_unwanted = unwanted.contains(&trip.id);
        if let Some(reason) = obstacle(trip, feed).or(is_unwanted.then_some("--skip-trip names")) {
            skipped.add(feed, trip);
            notes.skipped.add(reason, &trip.id);
            continue;
        }
        let metres = match distances.measure(trip) {
            Ok(measured) => {
                if let Some(problem) = measured.correction {
                    notes.corrected.add(problem, &trip.id);
                }
                Some(measured.metres)
            }
            Err(problem) if needs_distances => {
                skipped.add(feed, trip);
                notes.skipped.add(problem, &trip.id);
                continue;
            }
            Err(_) => None,
        };
        let count_before = count;
        for calls in departures(trip, calls(feed, trip, metres.as_deref())) {
            let service = &feed.services[trip.service];
            let first_live = first_live_date(feed.today, calls[calls.len() - 1].arrives);
            let dates = service.since(first_live);
            if dates.is_empty() {
                continue;
            }
            count += 1;
            ensure!(
                count <= MAX_DEPARTURES,
                "the feed has more than {MAX_DEPARTURES} departures"
            );
            let times = calls.iter().map(|it| [it.departs, it.station, it.arrives]);
            let alike = by_times.entry(times.collect());
            alike
                .or_insert_with(|| Vec::with_capacity(1))
                .push(Pattern {
                    number: &trip.number,
                    trips: vec![trip],
                    calls,
                    dates,
                    past_dates: service.before(first_live),
                });
            ensure!(
                by_times.len() <= MAX_PATTERNS,
                "the feed has more than {MAX_PATTERNS} trains"
            );
        }
        if count == count_before {
            notes.skipped.add("have no date still to come", &trip.id);
        }
    }
    let patterns = by_times.into_values().flat_map(|alike| merge(alike, notes));
    Ok((patterns.collect(), skipped))
}

fn obstacle(trip: &Trip, feed: &Feed) -> Option<&'static str> {
    let first_boarding = trip.visits.iter().position(|visit| visit.boarding);
    let last_leaving = trip.visits.iter().rposition(|visit| visit.leaving);
    let has_ride = first_boarding.is_some() && first_boarding < last_leaving;
    trip.unsellable.or(match trip.visits.len() {
        0 | 1 => Some("have fewer than two stops"),
        stops if stops > MAX_STOPS => Some("have more than 129 stops"),
        _ if !has_ride => Some("carry no passengers"),
        _ if feed.services[trip.service].is_empty() => Some("run on no date"),
        _ => None,
    })
}

fn calls(feed: &Feed, trip: &Trip, metres: Option<&[f64]>) -> Vec<Call> {
    let stops = trip.visits.iter().zip(feed.stations_of(trip)).enumerate();
    let calls = stops.map(|(index, (visit, station))| {
        let estimated = || [estimate(trip, index, metres); 2].into();
        let (arrives, departs) = visit.times.unwrap_or_else(estimated);
        Call {
            station: station as u32,
            arrives,
            departs,
            metres: metres.map(|metres| metres[index].round() as u32),
            boarding: visit.boarding,
            leaving: visit.leaving,
        }
    });
    calls.collect()
}

/// The time at a stop that has none, to the minute.
fn estimate(trip: &Trip, index: usize, metres: Option<&[f64]>) -> u32 {
    let departs = |at: usize| trip.visits[at].times.map(|(_, departs)| f64::from(departs));
    let arrives = |at: usize| trip.visits[at].times.map(|(arrives, _)| f64::from(arrives));
    let left = (0..index).rev().find_map(departs).unwrap_or(0.0) as u32;
    let exact = interpolate(index, trip.visits.len(), metres, departs, arrives);
    (exact.unwrap_or(0.0) as u32 / 60 * 60).max(left)
}

/// The calls of each departure of a trip, which has several if it repeats through the day.
fn departures(trip: &Trip, calls: Vec<Call>) -> Vec<Vec<Call>> {
    if trip.departures.is_empty() {
        return vec![calls];
    }
    let starting_at = |start: &u32| {
        let shifted = |time: u32| (time + start).saturating_sub(calls[0].departs);
        let call = |call: &Call| Call {
            arrives: shifted(call.arrives),
            departs: shifted(call.departs),
            ..*call
        };
        calls.iter().map(call).collect()
    };
    trip.departures.iter().map(starting_at).collect()
}

/// Merges patterns with the same stations and times. On one date they are different trains, such as
/// coupled portions, only if they have different numbers.
fn merge<'a>(mut alike: Vec<Pattern<'a>>, notes: &mut Notes) -> Vec<Pattern<'a>> {
    if alike.len() == 1 {
        return alike;
    }
    let access = |it: &Pattern<'_>| -> Vec<_> {
        it.calls
            .iter()
            .map(|call| (call.boarding, call.leaving))
            .collect()
    };
    alike.sort_by_cached_key(|it| (it.number.is_empty(), it.number, access(it)));
    let mut merged = Vec::<Pattern<'a>>::new();
    let mut taken_by_any = DateSet::default();
    let mut taken_by_number = HashMap::<&str, DateSet>::new();
    for mut pattern in alike {
        let taken_by_same = taken_by_number.entry(pattern.number).or_default();
        let taken = if pattern.number.is_empty() {
            &taken_by_any
        } else {
            &*taken_by_same
        };
        if pattern.dates.overlaps(taken) {
            let reason = "repeat the stations, times and date of another, and have no other number";
            notes.merged.add(reason, &pattern.trips[0].id);
            pattern.dates.remove(taken);
        }
        taken_by_same.add(&pattern.dates);
        taken_by_any.add(&pattern.dates);
        match merged.last_mut() {
            Some(last) if last.number == pattern.number && access(last) == access(&pattern) => {
                last.dates.add(&pattern.dates);
                last.past_dates.add(&pattern.past_dates);
                last.trips.extend(pattern.trips);
            }
            _ => merged.push(pattern),
        }
    }
    merged.retain(|pattern| !pattern.dates.is_empty());
    merged
}
