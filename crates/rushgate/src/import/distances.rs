//! How far a trip goes. Fares rest on this, so the feed's own distances, its coordinates and its
//! times are held against each other.

use super::feed::Feed;
use super::stations::Station;
use super::trips::Trip;

/// 360 km/h, which no train averages from stop to stop.
const MAX_METRES_PER_SECOND: f64 = 100.0;
const MAX_METRES_PER_SECOND_BY_AIR: f64 = 330.0;
/// Timetables are rounded to the minute, and some give neighbouring stops the same one.
const SPARE_SECONDS: f64 = 180.0;
/// 1 km/h, over a whole trip.
const MIN_METRES_PER_SECOND: f64 = 0.28;
/// The fare for less would round to nothing.
const MIN_HOP_METRES: f64 = 50.0;
/// A stop is misplaced if calling there makes the way this much longer, and also three times as long.
const MAX_DETOUR_METRES: f64 = 100_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DistanceUnit {
    M,
    Km,
    Mi,
    Ft,
}

impl DistanceUnit {
    fn metres(self) -> f64 {
        [1.0, 1000.0, 1609.344, 0.3048][self as usize]
    }
}

/// GTFS leaves the unit open. A line is a little longer than the straight way between its stops, which
/// tells kilometres and metres from miles and feet. The median keeps a few wrong trips from deciding.
pub fn evident_unit(feed: &Feed) -> Option<DistanceUnit> {
    let ratio = |trip: &Trip| {
        let path = Path::new(feed, trip);
        let straight = path.straight().ok()?;
        Some(path.own(1.0, Some(&straight))?.last()? / straight.last()?)
    };
    let ratios = feed.trips.iter().filter_map(ratio);
    let mut ratios: Vec<f64> = ratios.filter(|ratio| ratio.is_normal()).collect();
    ratios.sort_by(f64::total_cmp);
    let median = ratios.get(ratios.len() / 2)?;
    [(DistanceUnit::Km, 1.55), (DistanceUnit::M, 3.0)]
        .into_iter()
        .find(|(unit, longest)| (0.98..*longest).contains(&(median * unit.metres())))
        .map(|(unit, _)| unit)
}

/// A value for a stop that has none: between the nearest before and after it, in proportion to
/// `metres` or else to the number of stops.
pub fn interpolate(
    index: usize,
    count: usize,
    metres: Option<&[f64]>,
    before: impl Fn(usize) -> Option<f64>,
    after: impl Fn(usize) -> Option<f64>,
) -> Option<f64> {
    let (from, low) = (0..index).rev().find_map(|at| Some((at, before(at)?)))?;
    let (to, high) = (index..count).find_map(|at| Some((at, after(at)?)))?;
    let by_distance = metres.map(|it| (it[index] - it[from]) / (it[to] - it[from]));
    let by_count = (index - from) as f64 / (to - from) as f64;
    let share = by_distance.filter(|it| it.is_finite()).unwrap_or(by_count);
    Some(low + (high - low) * share)
}

/// A problem completes the sentence "trips that ...".
type Problem = String;

pub struct Measured {
    /// From the first stop to each.
    pub metres: Vec<f64>,
    /// What was wrong with the source of distances that was not used.
    pub correction: Option<Problem>,
}

/// A trip's believable distances: its own, or else straight lines.
pub fn measure(feed: &Feed, trip: &Trip, unit: Option<DistanceUnit>) -> Result<Measured, Problem> {
    let path = Path::new(feed, trip);
    let straight = path.straight();
    let own = unit.and_then(|unit| path.own(unit.metres(), straight.as_deref().ok()));
    let measured = |metres, correction| Ok(Measured { metres, correction });
    let checked = |straight: Vec<f64>| {
        path.check_detours()?;
        path.check(&straight, "coordinates").map(|()| straight)
    };
    let Some(own) = own else {
        return measured(checked(straight?)?, None);
    };
    let own_check = path.check(&own, "shape_dist_traveled");
    let Ok(straight) = straight else {
        return own_check.and_then(|()| measured(own, None));
    };
    let hop = |metres: &[f64], to: usize| metres[to] - metres[to - 1];
    let is_short = |to: &usize| hop(&own, *to) < hop(&straight, *to) * 0.7 - 1000.0;
    let is_long = |to: &usize| hop(&own, *to) > hop(&straight, *to) * 4.0 + 20_000.0;
    let disagreement = (1..own.len())
        .find(|to| is_short(to) || is_long(to))
        .map(|to| {
            format!(
                "go {:.0} km {} by shape_dist_traveled, but {:.0} km by the coordinates",
                hop(&own, to) / 1000.0,
                path.between(to - 1, to),
                hop(&straight, to) / 1000.0
            )
        });
    // If the trip's own distances are in the right unit and add up to far less than straight lines,
    // either could be the wrong one, and straight lines might overcharge.
    let share = own[own.len() - 1] / straight[own.len() - 1];
    let is_unclear = (0.01..0.7).contains(&share);
    match (own_check, disagreement) {
        (Ok(()), None) => measured(own, None),
        (Ok(()), Some(disagreement)) => match checked(straight) {
            Err(problem) => measured(own, Some(problem)),
            Ok(_) if is_unclear => Err(disagreement),
            Ok(straight) => measured(straight, Some(disagreement)),
        },
        (Err(problem), _) => measured(checked(straight)?, Some(problem)),
    }
}

/// A trip's stations, in order.
struct Path<'a> {
    trip: &'a Trip,
    stations: Vec<&'a Station>,
    top_speed: f64,
}

impl<'a> Path<'a> {
    fn new(feed: &'a Feed, trip: &'a Trip) -> Self {
        let stations = feed.stations_of(trip).map(|it| &feed.stations.all[it]);
        Self {
            trip,
            stations: stations.collect(),
            top_speed: if feed.routes[trip.route].is_by_air {
                MAX_METRES_PER_SECOND_BY_AIR
            } else {
                MAX_METRES_PER_SECOND
            },
        }
    }

    fn describe(&self, at: usize) -> String {
        let Station { name, line, .. } = self.stations[at];
        format!("{name} (stops.txt, line {line})")
    }

    fn between(&self, from: usize, to: usize) -> String {
        format!("from {} to {}", self.describe(from), self.describe(to))
    }

    fn straight_between(&self, from: usize, to: usize) -> Option<f64> {
        Some(
            self.stations[from]
                .position?
                .metres_to(self.stations[to].position?),
        )
    }

    fn straight(&self) -> Result<Vec<f64>, Problem> {
        if let Some(at) = self.stations.iter().position(|it| it.position.is_none()) {
            return Err(format!(
                "call at {}, which has no coordinates; give --distance-unit if they have shape_dist_traveled",
                self.describe(at)
            ));
        }
        let mut total = 0.0;
        let totals = (0..self.stations.len()).map(|to| {
            total += self
                .straight_between(to.saturating_sub(1), to)
                .unwrap_or(0.0);
            total
        });
        Ok(totals.collect())
    }

    /// The feed's own distances, if it gives the last. A blank one goes by the straight way between
    /// those around it.
    fn own(&self, unit_metres: f64, straight: Option<&[f64]>) -> Option<Vec<f64>> {
        let visits = &self.trip.visits;
        let start = visits.first()?.distance.unwrap_or(0.0);
        let given = |at: usize| match at {
            0 => Some(0.0),
            _ => Some((visits[at].distance? - start) * unit_metres),
        };
        (0..visits.len())
            .map(|at| given(at).or_else(|| interpolate(at, visits.len(), straight, given, given)))
            .collect()
    }

    /// Fails unless the train could cover these distances in its time, and each is worth a fare.
    fn check(&self, metres: &[f64], origin: &str) -> Result<(), Problem> {
        let problem = |from: usize, to: usize, time: &str| {
            let km = (metres[to] - metres[from]) / 1000.0;
            let between = self.between(from, to);
            Err(format!(
                "would cover {km:.1} km {between}{time}, going by the {origin}"
            ))
        };
        let in_minutes = |seconds: u32| format!(" in {} minutes", seconds / 60);
        let start = self.trip.visits[0].times.map_or(0, |(_, departs)| departs);
        let (mut last_timed, mut left) = (0, start);
        for (to, visit) in self.trip.visits.iter().enumerate().skip(1) {
            let is_same_station = std::ptr::eq(self.stations[to - 1], self.stations[to]);
            let least = if is_same_station { 0.0 } else { MIN_HOP_METRES };
            if metres[to] - metres[to - 1] < least {
                return problem(to - 1, to, "");
            }
            if let Some((arrives, departs)) = visit.times {
                let seconds = arrives - left;
                let reach = self.top_speed * (f64::from(seconds) + SPARE_SECONDS);
                if metres[to] - metres[last_timed] > reach {
                    return problem(last_timed, to, &in_minutes(seconds));
                }
                (last_timed, left) = (to, departs);
            }
        }
        if metres[last_timed] < MIN_METRES_PER_SECOND * f64::from(left - start) {
            return problem(0, last_timed, &in_minutes(left - start));
        }
        Ok(())
    }

    /// Fails if a stop lies far off the way between its neighbours, unless the trip turns back there.
    fn check_detours(&self) -> Result<(), Problem> {
        let extra_metres = |at: usize| {
            let direct = self.straight_between(at - 1, at + 1)?;
            let extra =
                self.straight_between(at - 1, at)? + self.straight_between(at, at + 1)? - direct;
            let turns_back = std::ptr::eq(self.stations[at - 1], self.stations[at + 1]);
            (!turns_back && extra > MAX_DETOUR_METRES.max(direct * 2.0)).then_some((at, extra))
        };
        let detours = (1..self.stations.len() - 1).filter_map(extra_metres);
        match detours.max_by(|one, other| one.1.total_cmp(&other.1)) {
            None => Ok(()),
            Some((at, extra)) => Err(format!(
                "would go {:.0} km out of their way to call at {}, going by its coordinates",
                extra / 1000.0,
                self.describe(at)
            )),
        }
    }
}
