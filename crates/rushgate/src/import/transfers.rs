//! `transfers.txt`: how long it takes to change trains at each station.
//!
//! A feed can have a rule for each pair of platforms, routes or trips, while a station has one time.
//! So any rule can make that time longer, but it is shorter than the default only if rules cover
//! every change at the station.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::feed::Ids;
use super::stations::Stations;
use super::stops::FeedStop;
use super::table::Files;

const DEFAULT_CHANGE_SECONDS: u32 = 300;
/// No connection waits longer than this.
const MAX_CHANGE_SECONDS: u32 = 86_400;
const NARROWING_COLUMNS: [&str; 4] = ["from_route_id", "to_route_id", "from_trip_id", "to_trip_id"];

/// The pairs of stops that have a rule for all their trains.
#[derive(Default)]
struct Coverage(HashSet<(usize, usize)>);

impl Coverage {
    /// A rule for a parent station applies to all its platforms.
    fn includes_all(&self, platforms: &[usize], stops: &[FeedStop]) -> bool {
        let with_parent = |stop: usize| [stop, stops[stop].root];
        let includes = |from: usize, to: usize| {
            with_parent(from).iter().any(|from| {
                with_parent(to)
                    .iter()
                    .any(|to| self.0.contains(&(*from, *to)))
            })
        };
        platforms
            .iter()
            .all(|from| platforms.iter().all(|to| includes(*from, *to)))
    }
}

#[derive(Default)]
struct Rules {
    longest: Option<u32>,
    timed: Coverage,
    banned: Coverage,
    bans: usize,
}

/// Returns the number of bans that cover only part of a station, and so are not applied.
pub fn read(
    files: &mut Files<'_>,
    stops: &[FeedStop],
    ids: &Ids,
    stations: &mut Stations,
) -> Result<usize> {
    let mut by_station = HashMap::<usize, Rules>::new();
    files.each_if_present("transfers.txt", &[], |row| {
        let kind = row.optional("transfer_type", "0 to 5", |text| {
            text.parse::<u8>().ok().filter(|kind| *kind <= 5)
        })?;
        let seconds = row.optional("min_transfer_time", "a number of seconds", |text| {
            text.parse::<u32>().ok()
        })?;
        let stop = |column| ids.positions.get(row.get(column)).copied();
        let Some((from, to)) = stop("from_stop_id").zip(stop("to_stop_id")) else {
            return Ok(());
        };
        let Some(station) = stations
            .of_stop(from)
            .filter(|it| Some(*it) == stations.of_stop(to))
        else {
            return Ok(());
        };
        let rules = by_station.entry(station).or_default();
        let coverage = match (kind.unwrap_or(0), seconds) {
            // In a timed transfer the second train waits, so it needs no time unless one is given.
            (0 | 2, Some(_)) | (1, _) => {
                rules.longest = rules.longest.max(seconds.or(Some(0)));
                &mut rules.timed
            }
            (3, _) => {
                rules.bans += 1;
                &mut rules.banned
            }
            _ => return Ok(()),
        };
        if NARROWING_COLUMNS.iter().all(|it| row.get(it).is_empty()) {
            coverage.0.insert((from, to));
        }
        Ok(())
    })?;
    let mut partial_bans = 0;
    for (station, rules) in by_station {
        let station = &mut stations.all[station];
        let is_covered = rules.timed.includes_all(&station.platforms, stops);
        station.change_seconds = rules
            .longest
            .filter(|seconds| is_covered || *seconds > DEFAULT_CHANGE_SECONDS)
            .map(|seconds| seconds.min(MAX_CHANGE_SECONDS));
        station.changing = !rules.banned.includes_all(&station.platforms, stops);
        if station.changing {
            partial_bans += rules.bans;
        }
    }
    Ok(partial_bans)
}
