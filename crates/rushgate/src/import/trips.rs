//! `trips.txt`, `stop_times.txt` and `frequencies.txt`.

use anyhow::{Result, bail, ensure};
use rushgate_domain::train::{ClockTime, Distance, Stop};

use super::feed::{Feed, Ids};
use super::stations::Station;
use super::table::{Files, Row, fault};

const MAX_STOP_TIMES: usize = 10_000_000;
const MAX_DEPARTURES: usize = 2000;
const ON_DEMAND: &str = "run on demand";

pub struct Trip {
    pub id: String,
    /// The train's number, or else the trip's id.
    pub number: String,
    pub route: usize,
    pub service: usize,
    pub visits: Vec<Visit>,
    /// The fixed departures of a trip that repeats through the day.
    pub departures: Vec<u32>,
    /// Why no seat can be booked on it, if that is so.
    pub unsellable: Option<&'static str>,
}

pub struct Visit {
    sequence: u32,
    stop: u32,
    /// Arrival and departure, in seconds.
    pub times: Option<(u32, u32)>,
    distance: Option<f64>,
    pub boarding: bool,
    pub leaving: bool,
    line: u32,
}

fn time(row: &Row<'_>, column: &str) -> Result<Option<u32>> {
    row.optional(
        column,
        "a time such as 06:43:00, or 25:10:00 for the next day",
        |text| text.parse().ok().map(|ClockTime(it)| it),
    )
}

fn is_allowed(row: &Row<'_>, column: &str) -> Result<bool> {
    let kind = row.optional(column, "0, 1, 2 or 3", |text| {
        text.parse::<u8>().ok().filter(|kind| *kind <= 3)
    })?;
    Ok(kind != Some(1))
}

pub fn read(files: &mut Files<'_>, [routes, services, stops]: [&Ids; 3]) -> Result<Vec<Trip>> {
    let (mut trips, mut ids, mut count) = (Vec::new(), Ids::new("trip_id", "trips.txt"), 0);
    files.each("trips.txt", &["route_id", "service_id", "trip_id"], |row| {
        ids.add(row)?;
        let id = row.get("trip_id").to_owned();
        let number = row.get("trip_short_name");
        let number = if number.is_empty() { &id } else { number }.to_owned();
        let (visits, departures) = Default::default();
        trips.push(Trip {
            id,
            number,
            route: routes.find(row)?,
            service: services.find(row)?,
            visits,
            departures,
            unsellable: None,
        });
        Ok(())
    })?;
    files.each("stop_times.txt", &["trip_id", "stop_sequence"], |row| {
        let trip = &mut trips[ids.find(row)?];
        if !row.get("start_pickup_drop_off_window").is_empty() {
            trip.unsellable = Some(ON_DEMAND);
            return Ok(());
        }
        count += 1;
        ensure!(
            count <= MAX_STOP_TIMES,
            row.fault(format!("the limit is {MAX_STOP_TIMES} stop times"))
        );
        let arrives = time(row, "arrival_time")?;
        let departs = time(row, "departure_time")?;
        trip.visits.push(Visit {
            sequence: row.parsed("stop_sequence", "a whole number", |text| text.parse().ok())?,
            stop: stops.find(row)? as u32,
            times: arrives.or(departs).zip(departs.or(arrives)),
            distance: row.optional("shape_dist_traveled", "a number", |text| {
                text.parse()
                    .ok()
                    .filter(|it: &f64| (0.0..1e12).contains(it))
            })?,
            boarding: is_allowed(row, "pickup_type")?,
            leaving: is_allowed(row, "drop_off_type")?,
            line: row.line as u32,
        });
        Ok(())
    })?;
    files.each_if_present(
        "frequencies.txt",
        &["trip_id", "start_time", "end_time", "headway_secs"],
        |row| {
            let trip = &mut trips[ids.find(row)?];
            let headway = row.parsed("headway_secs", "a number of seconds", |text| {
                text.parse().ok().filter(|it: &usize| *it > 0)
            })?;
            let (Some(start), Some(end)) = (time(row, "start_time")?, time(row, "end_time")?)
            else {
                bail!(row.fault("start_time or end_time is empty"));
            };
            match row.get("exact_times") {
                "1" => trip
                    .departures
                    .extend((start..end).step_by(headway).take(MAX_DEPARTURES + 1)),
                _ => trip.unsellable = Some("run at intervals, not at fixed times"),
            }
            ensure!(
                trip.departures.len() <= MAX_DEPARTURES,
                row.fault(format!(
                    "the limit is {MAX_DEPARTURES} departures for a trip"
                ))
            );
            Ok(())
        },
    )?;
    trips
        .iter_mut()
        .filter(|trip| trip.unsellable != Some(ON_DEMAND))
        .try_for_each(Trip::check)?;
    Ok(trips)
}

impl Trip {
    fn check(&mut self) -> Result<()> {
        self.visits.sort_by_key(|visit| visit.sequence);
        let mut latest = 0;
        for (index, visit) in self.visits.iter().enumerate() {
            let fault = |problem: &str| {
                Err(fault(
                    "stop_times.txt",
                    visit.line.into(),
                    format!("trip `{}` {problem}", self.id),
                ))
            };
            match visit.times {
                _ if index > 0 && self.visits[index - 1].sequence == visit.sequence => {
                    return fault("has this stop_sequence twice");
                }
                None if index == 0 || index + 1 == self.visits.len() => {
                    return fault("needs a time at its first and last stop");
                }
                Some((arrives, departs)) if arrives < latest || departs < arrives => {
                    return fault("goes back in time here; after midnight, count on: 25:10:00");
                }
                times => latest = times.map_or(latest, |(_, departs)| departs),
            }
        }
        Ok(())
    }

    /// The feed's own distances from the first stop, if it gives the last and they never fall. A blank
    /// one goes by the straight way between those around it.
    pub fn own_distances(&self, stations: &[Station]) -> Option<Vec<f64>> {
        let start = self.visits.first()?.distance.unwrap_or(0.0);
        let straight = self.straight_metres(stations);
        let given = |at: usize| {
            if at == 0 {
                Some(0.0)
            } else {
                Some(self.visits[at].distance? - start)
            }
        };
        let distance =
            |at| given(at).or_else(|| self.between(at, straight.as_deref(), given, given));
        (0..self.visits.len())
            .map(distance)
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.is_sorted())
    }

    /// A value for a stop that has none: between the nearest before and after it, in proportion to
    /// `metres` or else to the number of stops.
    fn between(
        &self,
        index: usize,
        metres: Option<&[f64]>,
        before: impl Fn(usize) -> Option<f64>,
        after: impl Fn(usize) -> Option<f64>,
    ) -> Option<f64> {
        let (from, low) = (0..index).rev().find_map(|at| Some((at, before(at)?)))?;
        let (to, high) = (index..self.visits.len()).find_map(|at| Some((at, after(at)?)))?;
        let by_distance = metres.map(|it| (it[index] - it[from]) / (it[to] - it[from]));
        let by_count = (index - from) as f64 / (to - from) as f64;
        Some(
            low + (high - low)
                * by_distance
                    .filter(|share| share.is_finite())
                    .unwrap_or(by_count),
        )
    }

    /// Fails unless every stop has a distance that the train could cover, since fares will rest on it.
    pub fn check_distances(&self, stops: &[Stop]) -> Result<()> {
        for (pair, visit) in stops.windows(2).zip(&self.visits[1..]) {
            let from = &pair[0];
            let to = &pair[1];
            let hop = from
                .km
                .zip(to.km)
                .map(|(from, to)| to.metres() - from.metres());
            let seconds = to
                .departs
                .zip(from.departs)
                .map_or(0, |(end, start)| end.0 - start.0);
            let problem = match hop {
                None => "has a stop without coordinates, and fares need distances; give --distance-unit \
                    if it has shape_dist_traveled, or leave `fares` out".to_owned(),
                // Faster than an airliner, with ten minutes to spare.
                Some(metres) if metres / (seconds + 600) > 330 => format!(
                    "would cover {} km from {} to {} in {} minutes; check their coordinates, or the unit of distance",
                    metres / 1000, from.station, to.station, seconds / 60
                ),
                Some(_) => continue,
            };
            bail!(fault(
                "stop_times.txt",
                visit.line.into(),
                format!("trip `{}` {problem}", self.id)
            ));
        }
        Ok(())
    }

    pub fn straight_metres(&self, stations: &[Station]) -> Option<Vec<f64>> {
        let mut total = 0.0;
        let hops = self.visits.windows(2).map(|pair| {
            total += stations[pair[0].stop as usize].metres_to(&stations[pair[1].stop as usize])?;
            Some(total)
        });
        [Some(0.0)].into_iter().chain(hops).collect()
    }

    /// The trip as a train's stops, `shift` seconds later than the feed has it.
    pub fn stops(&self, feed: &Feed, shift: i64) -> Result<Vec<Stop>> {
        let scaled = |unit: super::feed::DistanceUnit| {
            Some(
                self.own_distances(&feed.stations)?
                    .iter()
                    .map(|it| it * unit.metres())
                    .collect(),
            )
        };
        let metres: Option<Vec<f64>> = feed
            .distances
            .0
            .and_then(scaled)
            .or_else(|| self.straight_metres(&feed.stations));
        let stop = |(index, visit): (usize, &Visit)| {
            let station = &feed.stations[visit.stop as usize];
            let (arrives, departs) = visit
                .times
                .unwrap_or_else(|| [self.estimate(index, metres.as_deref()); 2].into());
            let clock = |seconds: u32| ClockTime((i64::from(seconds) + shift).max(0) as u32);
            Ok(Stop {
                station: station
                    .name
                    .parse()
                    .map_err(|why| fault("stops.txt", station.line, format!("stop_name: {why}")))?,
                arrives: (arrives != departs).then(|| clock(arrives)),
                departs: Some(clock(departs)),
                km: metres
                    .as_ref()
                    .map(|metres| Distance::from_metres(metres[index].round() as u32)),
                boarding: visit.boarding,
                leaving: visit.leaving,
                timezone: station.timezone.as_deref().map(Into::into),
            })
        };
        self.visits.iter().enumerate().map(stop).collect()
    }

    /// The time at a stop that has none, to the minute.
    fn estimate(&self, index: usize, metres: Option<&[f64]>) -> u32 {
        let departs = |at: usize| self.visits[at].times.map(|(_, departs)| f64::from(departs));
        let arrives = |at: usize| self.visits[at].times.map(|(arrives, _)| f64::from(arrives));
        let left = (0..index).rev().find_map(departs).unwrap_or(0.0) as u32;
        (self.between(index, metres, departs, arrives).unwrap_or(0.0) as u32 / 60 * 60).max(left)
    }
}
