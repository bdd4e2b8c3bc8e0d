//! `stops.txt`. Passengers book between stations, so a platform takes its station's name.

use std::collections::HashMap;

use anyhow::Result;

use super::feed::{Ids, zone};
use super::table::{Files, fault};

/// Two stops of one name that are further apart than this are different stations.
const SAME_PLACE_METRES: f64 = 10_000.0;
const EARTH_RADIUS_METRES: f64 = 6_371_008.8;

#[derive(Clone)]
pub struct Station {
    pub name: String,
    /// Absent where it is the agency's.
    pub timezone: Option<String>,
    /// Latitude and longitude, in radians.
    position: Option<(f64, f64)>,
    pub line: u64,
}

impl Station {
    /// The great-circle distance, by the haversine formula.
    pub fn metres_to(&self, other: &Self) -> Option<f64> {
        let (lat, lon) = self.position?;
        let (to_lat, to_lon) = other.position?;
        let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
        let arc = haversine(to_lat - lat) + lat.cos() * to_lat.cos() * haversine(to_lon - lon);
        Some(2.0 * EARTH_RADIUS_METRES * arc.sqrt().min(1.0).asin())
    }
}

/// The station of every stop, by the stop's position.
pub fn read(files: &mut Files<'_>, agency_zone: &str) -> Result<(Vec<Station>, Ids)> {
    let mut stations = Vec::new();
    let mut links = Vec::new();
    let mut ids = Ids::new("stop_id", "stops.txt");
    files.each("stops.txt", &["stop_id", "stop_name"], |row| {
        ids.add(row)?;
        let degrees = |column, most: f64| {
            row.optional(column, "degrees", |it| {
                it.parse::<f64>().ok().filter(|it| it.abs() <= most)
            })
        };
        let position = degrees("stop_lat", 90.0)?
            .zip(degrees("stop_lon", 180.0)?)
            .filter(|it| *it != (0.0, 0.0));
        stations.push(Station {
            name: row.get("stop_name").to_owned(),
            timezone: row
                .optional("stop_timezone", "an IANA zone", zone)?
                .filter(|zone| zone != agency_zone),
            position: position.map(|(lat, lon)| (lat.to_radians(), lon.to_radians())),
            line: row.line,
        });
        links.push((
            row.get("stop_id").to_owned(),
            row.get("parent_station").to_owned(),
        ));
        Ok(())
    })?;
    let mut namesakes = HashMap::<String, Vec<usize>>::new();
    for (index, station) in stations
        .iter()
        .enumerate()
        .filter(|(index, _)| links[*index].1.is_empty())
    {
        namesakes
            .entry(station.name.clone())
            .or_default()
            .push(index);
    }
    for namesakes in namesakes.into_values() {
        let is_far = |index: &usize| {
            stations[namesakes[0]].metres_to(&stations[*index]) > Some(SAME_PLACE_METRES)
        };
        if namesakes.iter().any(is_far) {
            namesakes
                .into_iter()
                .for_each(|index| stations[index].name += &format!(" ({})", links[index].0));
        }
    }
    for (index, (_, parent)) in links
        .iter()
        .enumerate()
        .filter(|(_, (_, parent))| !parent.is_empty())
    {
        let missing = || {
            fault(
                "stops.txt",
                stations[index].line,
                format!("parent_station `{parent}` is not a stop_id"),
            )
        };
        let parent = stations[*ids.positions.get(parent).ok_or_else(missing)?].clone();
        stations[index] = Station {
            position: parent.position.or(stations[index].position),
            ..parent
        };
    }
    Ok((stations, ids))
}
