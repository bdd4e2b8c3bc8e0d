//! Changes that are more often a mistake than a new timetable. Each stops the import until the
//! operator confirms it.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::Args;
use super::dates::DateSet;
use super::distances::is_far_longer;
use super::likeness::Comparison;
use super::notes::some_of;
use super::patterns::Call;
use super::plan::{Plan, Planned};

/// A smaller feed can lose most of its trains in an ordinary release.
const MIN_TRAINS_TO_GUARD: usize = 10;

pub fn check(comparison: &Comparison<'_>, plan: &Plan, args: &Args) -> Result<()> {
    check_namesakes(comparison, plan)?;
    if !args.allow_drops {
        check_span(comparison, plan)?;
        check_share_dropped(comparison, plan)?;
        check_unknown_stations(comparison, plan)?;
    }
    Ok(())
}

/// The selected trains that are stored, each with its index there.
fn stored_trains(plan: &Plan) -> impl Iterator<Item = (&Planned, usize)> {
    plan.trains.iter().filter_map(|it| Some((it, it.stored?)))
}

/// A feed may drop the dates outside its calendar, or merely not cover them. It counts as dropping
/// them if the trains that go on lose at most one date there, and the calendar has not moved on.
fn check_span(comparison: &Comparison<'_>, plan: &Plan) -> Result<()> {
    let Comparison { feed, stored, .. } = comparison;
    let Some((start, end)) = feed.span else {
        return Ok(());
    };
    let lost_where = |outside: &dyn Fn(&DateSet) -> DateSet| {
        let (mut of_continuing, mut with_tickets) = (DateSet::default(), Vec::new());
        for (train, at) in stored_trains(plan) {
            let lost = outside(&train.lost);
            let date = lost.intersection(&stored.trains[at].ticket_dates).first();
            with_tickets.extend(date.map(|date| format!("{} on {date}", train.code)));
            if !train.pieces.is_empty() {
                of_continuing.add(&lost);
            }
        }
        (of_continuing.len() > 1, with_tickets)
    };
    let (is_cut, with_tickets) = lost_where(&|lost| lost.before(start));
    let last_dates = stored_trains(plan).filter_map(|(_, at)| stored.trains[at].dates.last());
    let has_moved_on = last_dates.max().is_some_and(|last| last < end);
    let is_doubtful = if with_tickets.is_empty() {
        is_cut && has_moved_on
    } else {
        is_cut || has_moved_on
    };
    ensure!(
        feed.is_start_stated || !is_doubtful,
        "the feed's services start on {start}, and it does not say whether earlier runs still take \
         place. To keep them on sale, give --start-date {start}. To stop them, give --allow-drops"
    );
    let (is_cut, with_tickets) = lost_where(&|lost| lost.after(end));
    ensure!(
        !is_cut || with_tickets.is_empty(),
        "the feed's services end on {end}, so it may be an old release. Later runs have tickets: \
         {}. To discontinue them, give --allow-drops",
        some_of(&with_tickets)
    );
    Ok(())
}

fn check_share_dropped(comparison: &Comparison<'_>, plan: &Plan) -> Result<()> {
    let ours = plan.trains.iter().chain(&plan.unselected);
    let running = (ours.filter_map(|train| train.stored))
        .filter(|at| !comparison.stored.trains[*at].dates.is_empty())
        .count();
    let dropped = plan.trains.iter().filter(|train| train.is_dropped());
    let dropped: Vec<_> = dropped.map(|train| train.code.clone()).collect();
    ensure!(
        running < MIN_TRAINS_TO_GUARD || dropped.len() * 2 <= running,
        "{} of the feed's {running} stored trains would stop selling: {}. If that is right, give \
         --allow-drops. If they belong to another feed, name this one with --feed NAME",
        dropped.len(),
        some_of(&dropped)
    );
    Ok(())
}

/// A ticket names its stations, so a node cannot see that a name now stands for another place.
fn check_namesakes(comparison: &Comparison<'_>, plan: &Plan) -> Result<()> {
    let Comparison {
        feed,
        patterns,
        stored,
        places,
        ..
    } = comparison;
    for (train, at) in stored_trains(plan) {
        for piece in &train.pieces {
            let with_tickets = piece.dates.intersection(&stored.trains[at].ticket_dates);
            let Some(((timetable, _), date)) = piece.replaces.zip(with_tickets.first()) else {
                continue;
            };
            let calls = &patterns[piece.pattern].calls;
            for old in &stored.timetables[timetable].calls {
                let name = &stored.stations[old.station as usize].name;
                let has_name = |it: &Call| feed.stations.all[it.station as usize].name == *name;
                let is_there = |it: &Call| places.of_stored(old) == Some(it.station);
                ensure!(
                    calls.iter().any(is_there) || !calls.iter().any(has_name),
                    "train {} has tickets on {date}, and now calls at another stop named {name}. \
                     Exchange or refund those orders first, or give --renamed '{name}={name}' if \
                     they hold for the new stop",
                    train.code
                );
            }
        }
    }
    Ok(())
}

/// Finds a run with tickets that is lost only because its stations have unknown names.
fn check_unknown_stations(comparison: &Comparison<'_>, plan: &Plan) -> Result<()> {
    let Comparison {
        feed,
        patterns,
        stored,
        places,
        ..
    } = comparison;
    let times = |calls: &[Call]| calls.iter().map(|it| it.departs).collect::<Vec<_>>();
    let pieces = plan.trains.iter().flat_map(|train| &train.pieces);
    let new_runs: HashMap<_, _> = (pieces.filter(|piece| piece.replaces.is_none()))
        .map(|piece| &patterns[piece.pattern].calls)
        .map(|calls| (times(calls), calls))
        .collect();
    for (train, at) in stored_trains(plan) {
        let stranded = train.lost.intersection(&stored.trains[at].ticket_dates);
        let timetables = stored.timetables[stored.trains[at].timetables.clone()].iter();
        for timetable in timetables.filter(|it| it.dates.overlaps(&stranded)) {
            let new = new_runs.get(&times(&timetable.calls)).copied();
            let mut calls = timetable.calls.iter().zip(new.into_iter().flatten());
            if let Some((old, new)) = calls.find(|(old, _)| !places.is_listed(old)) {
                bail!(
                    "train {0} has tickets and calls at {1}, and the feed has its times at {2} \
                     instead. If that is a new name, give --renamed '{1}={2}'. If not, give \
                     --allow-drops to discontinue the train",
                    train.code,
                    stored.stations[old.station as usize].name,
                    feed.stations.all[new.station as usize].name
                );
            }
        }
    }
    Ok(())
}

/// Fails if the way between two stations is far longer or shorter than on every stored train.
pub fn check_distances(
    comparison: &Comparison<'_>,
    plan: &Plan,
    trusted: &HashSet<usize>,
) -> Result<()> {
    let Comparison {
        feed,
        stored,
        places,
        ..
    } = comparison;
    let metres = |hop: &[Call]| Some(f64::from(hop[1].metres?.abs_diff(hop[0].metres?)));
    let key = |from: u32, to: u32| (from.min(to), from.max(to));
    let mut known = HashMap::<_, (f64, f64)>::new();
    let ours = plan.trains.iter().chain(&plan.unselected);
    let timetables = (ours.filter_map(|train| train.stored))
        .flat_map(|at| &stored.timetables[stored.trains[at].timetables.clone()]);
    for hop in timetables.flat_map(|it| it.calls.windows(2)) {
        let ends = places.of_stored(&hop[0]).zip(places.of_stored(&hop[1]));
        if let Some(((from, to), metres)) = ends.zip(metres(hop)) {
            let range = known.entry(key(from, to)).or_insert((metres, metres));
            *range = (range.0.min(metres), range.1.max(metres));
        }
    }
    let patterns = plan.trains.iter().flat_map(|it| it.patterns(comparison));
    for hop in patterns.flat_map(|pattern| pattern.calls.windows(2)) {
        let ends = [hop[0].station, hop[1].station];
        let Some((&(least, most), new)) = known.get(&key(ends[0], ends[1])).zip(metres(hop)) else {
            continue;
        };
        let [from, to] = ends.map(|it| &feed.stations.all[it as usize].name);
        ensure!(
            !is_far_longer(new, most) && !is_far_longer(least, new)
                || ends.iter().any(|it| trusted.contains(&(*it as usize))),
            "the way from {from} to {to} would be {:.0} km, but is {:.0} km on the stored trains. \
             Check the coordinates and distances. If the feed is right, give --trust-stop '{to}'",
            new / 1000.0,
            new.clamp(least, most) / 1000.0
        );
    }
    Ok(())
}
