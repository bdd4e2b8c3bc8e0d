//! `stops.txt`.

use anyhow::Result;

use super::feed::{Ids, zone};
use super::table::{Files, fault};

const EARTH_RADIUS_METRES: f64 = 6_371_008.8;

/// Latitude and longitude, in radians.
#[derive(Clone, Copy)]
pub struct Position(f64, f64);

impl Position {
    pub fn from_degrees([latitude, longitude]: [f64; 2]) -> Self {
        Self(latitude.to_radians(), longitude.to_radians())
    }

    pub fn degrees(self) -> [f64; 2] {
        [self.0, self.1].map(f64::to_degrees)
    }

    /// The great-circle distance, by the haversine formula.
    pub fn metres_to(self, other: Self) -> f64 {
        let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
        let arc = haversine(other.0 - self.0)
            + self.0.cos() * other.0.cos() * haversine(other.1 - self.1);
        2.0 * EARTH_RADIUS_METRES * arc.sqrt().min(1.0).asin()
    }

    pub fn metres_from_equator(self) -> f64 {
        self.0 * EARTH_RADIUS_METRES
    }
}

pub struct FeedStop {
    pub id: String,
    pub name: String,
    /// Absent where it is the agency's.
    pub timezone: Option<String>,
    pub position: Option<Position>,
    /// The index of its parent station, or its own if it has none.
    pub root: usize,
    /// False for stations, entrances and the like.
    pub is_platform: bool,
    pub line: u64,
}

pub fn read(files: &mut Files<'_>, agency_zone: &str) -> Result<(Vec<FeedStop>, Ids)> {
    let mut stops = Vec::new();
    let mut parents = Vec::new();
    let mut ids = Ids::new("stop_id", "stops.txt");
    files.each("stops.txt", &["stop_id", "stop_name"], |row| {
        let index = ids.add(row)?;
        let degrees = |column, most: f64| {
            row.optional(column, "degrees", |it| {
                it.parse::<f64>().ok().filter(|it| it.abs() <= most)
            })
        };
        let position = degrees("stop_lat", 90.0)?
            .zip(degrees("stop_lon", 180.0)?)
            .filter(|it| *it != (0.0, 0.0));
        stops.push(FeedStop {
            id: row.get("stop_id").to_owned(),
            name: row.get("stop_name").to_owned(),
            timezone: row
                .optional("stop_timezone", "an IANA zone", zone)?
                .filter(|zone| zone != agency_zone),
            position: position.map(|it| Position::from_degrees(it.into())),
            root: index,
            is_platform: matches!(row.get("location_type"), "" | "0"),
            line: row.line,
        });
        if !row.get("parent_station").is_empty() {
            parents.push((index, row.get("parent_station").to_owned()));
        }
        Ok(())
    })?;
    for (index, parent) in &parents {
        let stop = &mut stops[*index];
        stop.root = *ids.positions.get(parent).ok_or_else(|| {
            let problem = format!("parent_station `{parent}` is not a stop_id");
            fault("stops.txt", stop.line, problem)
        })?;
    }
    // A boarding area's parent is a platform, which has a parent of its own.
    for (index, _) in parents {
        stops[index].root = stops[stops[index].root].root;
    }
    Ok((stops, ids))
}
