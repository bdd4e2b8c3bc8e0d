//! `trips.txt`, `stop_times.txt` and `frequencies.txt`.

use anyhow::{Result, bail, ensure};
use rushgate_domain::train::ClockTime;

use super::feed::Ids;
use super::table::{Files, Row, fault};

const MAX_STOP_TIMES: usize = 10_000_000;
const MAX_DEPARTURES: usize = 2000;
const ON_DEMAND: &str = "run on demand";

pub struct Trip {
    pub id: String,
    /// The train's number, which is empty if it has none.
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
    pub stop: u32,
    /// Arrival and departure, in seconds.
    pub times: Option<(u32, u32)>,
    pub distance: Option<f64>,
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

pub fn read(
    files: &mut Files<'_>,
    [routes, services, stops]: [&Ids; 3],
    number_column: Option<&str>,
) -> Result<Vec<Trip>> {
    let (mut trips, mut ids, mut count) = (Vec::new(), Ids::new("trip_id", "trips.txt"), 0);
    let mut columns = vec!["route_id", "service_id", "trip_id"];
    columns.extend(number_column);
    files.each("trips.txt", &columns, |row| {
        ids.add(row)?;
        let id = row.get("trip_id").to_owned();
        let number = row
            .get(number_column.unwrap_or("trip_short_name"))
            .to_owned();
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
}
