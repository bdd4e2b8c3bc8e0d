//! The last check against selling one train twice: the runs that an import would leave on sale are
//! compared with each other by the clock, whatever their service dates, zones and feeds.

use anyhow::{Result, bail};
use rushgate_domain::train::find_zone;

use super::Args;
use super::dates::DateSet;
use super::likeness::{Comparison, MAX_NUMBERED_SHIFT_SECONDS, MAX_SHIFT_SECONDS};
use super::matching::Piece;
use super::patterns::Call;
use super::places::{Place, align};
use super::plan::{Plan, Planned};
use super::source::shortened;
use super::time_index::TimeIndex;

const DAY: i32 = 86_400;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Written by this import, with the times that it had.
    Unchanged,
    /// Written by this import, and new or moved.
    Changed,
    /// Stays as it is stored, because it comes before the feed's first date.
    Earlier,
    /// Stays as it is stored, because the filter leaves it out.
    Unselected,
    /// The same, although the feed no longer has it.
    UnselectedDropped,
    /// From another feed, or made by hand.
    Foreign,
    /// Has tickets, and this import would discontinue it.
    Discontinued,
}

/// The runs of one timetable.
struct Runs<'a> {
    kind: Kind,
    /// The id of the trip, or the code of the stored train.
    name: &'a str,
    number: &'a str,
    /// False if the number may be the id of a trip, as in release 0.1.0.
    is_number_certain: bool,
    /// Each call's place, arrival and departure, in the feed's zone.
    calls: Vec<(Option<Place>, i32, i32)>,
    is_other_zone: bool,
    dates: DateSet,
}

pub fn check(comparison: &Comparison<'_>, plan: &Plan, args: &Args) -> Result<()> {
    let mut all = written(comparison, plan);
    let written_count = all.len();
    all.extend(staying(comparison, plan));
    all.retain(|runs| match runs.kind {
        Kind::Discontinued => !args.allow_drops,
        _ => true,
    });
    // Each entry is a departure: the index of its runs, its place and its time.
    let departures = all.iter().enumerate().flat_map(|(at, runs)| {
        let calls = runs.calls[..runs.calls.len() - 1].iter();
        calls.filter_map(move |(place, _, departs)| Some((at, (*place)?, *departs)))
    });
    let departures: Vec<_> = departures.collect();
    for (is_dropped, window) in [
        (false, MAX_SHIFT_SECONDS),
        (true, MAX_NUMBERED_SHIFT_SECONDS),
    ] {
        let entries = departures.iter().enumerate();
        let entries =
            entries.filter(|(_, it)| (all[it.0].kind == Kind::UnselectedDropped) == is_dropped);
        let index = TimeIndex::new(entries.map(|(entry, it)| (it.1, time_of_day(it.2), entry)));
        for (at, place, time) in departures.iter().take_while(|it| it.0 < written_count) {
            let one = &all[*at];
            let days_to = |entry: usize| (time - departures[entry].2 + DAY / 2).div_euclid(DAY);
            let is_wanted = |entry: usize| {
                let (other, _, other_time) = departures[entry];
                let days = days_to(entry);
                let gap = time.abs_diff(other_time + days * DAY);
                other != *at
                    && tolerance(one, &all[other], days).is_some_and(|most| gap <= most)
                    && one.dates.shifted(days).overlaps(&all[other].dates)
            };
            // The index is searched on both sides of midnight.
            let middle = time_of_day(*time);
            for around in [middle - DAY as u32, middle, middle + DAY as u32] {
                for entry in index.near(*place, around, window, is_wanted) {
                    let (other, days) = (&all[departures[entry].0], days_to(entry));
                    let is_allowed = args.allow_similar && other.kind != Kind::Discontinued;
                    if !is_allowed && is_same_train(one, other, days) {
                        return refuse(one, other, days);
                    }
                }
            }
        }
    }
    Ok(())
}

/// A day is added, so that the time of the day before is not negative.
fn time_of_day(seconds: i32) -> u32 {
    (seconds.rem_euclid(DAY) + DAY) as u32
}

/// How far apart two may be in time and yet be one train. Nothing if they cannot be.
fn tolerance(one: &Runs<'_>, other: &Runs<'_>, days: i32) -> Option<u32> {
    let is_same_number = !one.number.is_empty() && one.number == other.number;
    let is_numbered = |it: &Runs<'_>| it.is_number_certain && !it.number.is_empty();
    match other.kind {
        _ if !is_same_number && is_numbered(one) && is_numbered(other) => None,
        // On the same date and clock, matching has already judged it.
        Kind::Discontinued if days == 0 && !other.is_other_zone => None,
        Kind::Foreign | Kind::UnselectedDropped if one.kind == Kind::Unchanged => None,
        Kind::UnselectedDropped => Some(MAX_NUMBERED_SHIFT_SECONDS),
        Kind::Foreign => Some(MAX_SHIFT_SECONDS),
        _ if is_same_number => Some(MAX_SHIFT_SECONDS),
        // A line can have a train every minute or two.
        _ => Some(0),
    }
}

/// Whether the two share a stretch, and start and end it at about the same time. `other` has a
/// service date that is `days` later.
fn is_same_train(one: &Runs<'_>, other: &Runs<'_>, days: i32) -> bool {
    let pairs = align(&one.calls, &other.calls, |one, other| one.0 == other.0);
    let ([first, .., last], Some(most)) = (&pairs[..], tolerance(one, other, days)) else {
        return false;
    };
    let is_close = |one: i32, other: i32| one.abs_diff(other + days * DAY) <= most;
    let is_same_number = !one.number.is_empty() && one.number == other.number;
    (is_same_number || pairs.len() * 2 > one.calls.len().min(other.calls.len()))
        && is_close(one.calls[first.0].2, other.calls[first.1].2)
        && is_close(one.calls[last.0].1, other.calls[last.1].1)
}

fn refuse(one: &Runs<'_>, other: &Runs<'_>, days: i32) -> Result<()> {
    let shared = one.dates.shifted(days).intersection(&other.dates);
    let date = shared.first().expect("the two share a date");
    let (trip, name) = (one.name, other.name);
    let (what, remedy) = match other.kind {
        Kind::Unchanged | Kind::Changed => (
            format!("trip `{name}` on {date}"),
            "leave one of them out with --skip-trip".to_owned(),
        ),
        Kind::Earlier => (
            format!("train {name} on {date}, which comes before the feed's first date"),
            format!("give --start-date {date} to replace that run"),
        ),
        Kind::Unselected | Kind::UnselectedDropped => (
            format!("train {name} on {date}, which the filter leaves on sale"),
            format!("select that train too, or give --match '{name}={trip}'"),
        ),
        Kind::Foreign => (
            format!("train {name} on {date}, which came from another feed or was made by hand"),
            format!(
                "give --match '{name}={trip}' to take that train over, or --skip-trip '{trip}'"
            ),
        ),
        Kind::Discontinued => bail!(
            "trip `{trip}` seems to be train {name} on {date}, written with another service date or \
             time zone. That run's tickets cannot follow it, so their seats would be sold again. \
             Give --allow-drops to discontinue the run, and then exchange its orders"
        ),
    };
    bail!(
        "trip `{trip}` has much the same stations and times as {what}. If they are one train, \
         {remedy}. If they are two, give --allow-similar"
    )
}

fn written<'a>(comparison: &'a Comparison<'a>, plan: &Plan) -> Vec<Runs<'a>> {
    let runs = |piece: &Piece| {
        let pattern = &comparison.patterns[piece.pattern];
        let call = |it: &Call| (Some(it.station), it.arrives as i32, it.departs as i32);
        Runs {
            kind: match piece.replaces {
                Some((_, likeness)) if likeness.shift_seconds == 0 => Kind::Unchanged,
                _ => Kind::Changed,
            },
            name: &pattern.trips[0].id,
            number: shortened(pattern.number),
            is_number_certain: true,
            calls: pattern.calls.iter().map(call).collect(),
            is_other_zone: false,
            dates: piece.dates.clone(),
        }
    };
    let pieces = plan.trains.iter().flat_map(|train| &train.pieces);
    pieces.map(runs).collect()
}

/// The stored runs that the import does not replace.
fn staying<'a>(comparison: &'a Comparison<'a>, plan: &Plan) -> Vec<Runs<'a>> {
    let Comparison { feed, stored, .. } = comparison;
    let mut planned: Vec<Option<(&Planned, bool)>> = vec![None; stored.trains.len()];
    for (trains, is_selected) in [(&plan.trains, true), (&plan.unselected, false)] {
        for train in trains {
            if let Some(at) = train.stored {
                planned[at] = Some((train, is_selected));
            }
        }
    }
    let now = jiff::Timestamp::now();
    let offset = |zone: &str| find_zone(zone).map_or(0, |zone| zone.to_offset(now).seconds());
    let feed_offset = offset(&feed.timezone);
    let mut all = Vec::new();
    for timetable in &stored.timetables {
        let train = &stored.trains[timetable.train];
        let source = comparison.source(timetable.train);
        let dates = timetable.dates.intersection(&train.dates);
        let parts = match planned[timetable.train] {
            None => vec![(Kind::Foreign, dates)],
            Some((plan, true)) => {
                let stranded = plan.lost.intersection(&train.ticket_dates);
                vec![
                    (Kind::Earlier, dates.before(feed.first_date)),
                    (Kind::Discontinued, dates.intersection(&stranded)),
                ]
            }
            Some((plan, false)) => vec![
                (Kind::Unselected, dates.without(&plan.lost)),
                (Kind::UnselectedDropped, dates.intersection(&plan.lost)),
            ],
        };
        for (kind, dates) in parts.into_iter().filter(|(_, dates)| !dates.is_empty()) {
            let shift = feed_offset - offset(&train.timezone);
            let call = |it: &Call| {
                let place = comparison.places.of_stored(it);
                (place, it.arrives as i32 + shift, it.departs as i32 + shift)
            };
            all.push(Runs {
                kind,
                name: &train.code,
                number: &source.number,
                is_number_certain: !source.is_legacy(),
                calls: timetable.calls.iter().map(call).collect(),
                is_other_zone: shift != 0,
                dates,
            });
        }
    }
    all
}
