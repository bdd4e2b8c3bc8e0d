//! One trip's stations in order, and what its coordinates, distances and times say about each other.

use super::distances::interpolate;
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
/// Two stops can really be that close, if the timetable agrees.
const MAX_SECONDS_NEXT_DOOR: u32 = 300;
/// 250 km/h. A first or last stop is misplaced if it takes this, on a trip that is otherwise slow.
const MAX_END_METRES_PER_SECOND: f64 = 69.5;
/// A stop is misplaced if calling there makes the way this much longer, and also twice as long.
const MAX_DETOUR_METRES: f64 = 100_000.0;

/// A problem completes the sentence "trips that ...".
pub type Problem = String;

pub struct Path<'a> {
    trip: &'a Trip,
    stations: Vec<&'a Station>,
    top_speed: f64,
}

impl<'a> Path<'a> {
    pub fn new(feed: &'a Feed, trip: &'a Trip) -> Self {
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

    pub fn describe(&self, at: usize) -> String {
        let Station { name, line, .. } = self.stations[at];
        format!("{name} (stops.txt, line {line})")
    }

    pub fn between(&self, from: usize, to: usize) -> String {
        format!("from {} to {}", self.describe(from), self.describe(to))
    }

    fn straight_between(&self, from: usize, to: usize) -> Option<f64> {
        Some(
            self.stations[from]
                .position?
                .metres_to(self.stations[to].position?),
        )
    }

    pub fn straight(&self) -> Result<Vec<f64>, Problem> {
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
    pub fn own(&self, unit_metres: f64, straight: Option<&[f64]>) -> Option<Vec<f64>> {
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
    pub fn check(&self, metres: &[f64], origin: &str) -> Result<(), Problem> {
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
            let is_next_door = self
                .straight_between(to - 1, to)
                .is_some_and(|it| it < MIN_HOP_METRES)
                && self
                    .seconds_to(to)
                    .is_none_or(|it| it <= MAX_SECONDS_NEXT_DOOR);
            let least = if is_same_station || is_next_door {
                0.0
            } else {
                MIN_HOP_METRES
            };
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

    /// How long the hop to this stop takes, if both of its ends have times.
    fn seconds_to(&self, to: usize) -> Option<u32> {
        Some(self.trip.visits[to].times?.0 - self.trip.visits[to - 1].times?.1)
    }

    /// The positions of the stops whose coordinates do not fit this trip.
    pub fn misplaced(&self) -> Vec<usize> {
        (self.detour().map(|at| vec![at]))
            .or_else(|| self.excursion())
            .or_else(|| self.distant_end().map(|at| vec![at]))
            .unwrap_or_default()
    }

    /// The straight way between two stops, unless the trip comes back to the same station.
    fn direct(&self, from: usize, to: usize) -> Option<f64> {
        let turns_back = std::ptr::eq(self.stations[from], self.stations[to]);
        self.straight_between(from, to).filter(|_| !turns_back)
    }

    /// The stop that lies furthest off the way between its neighbours.
    fn detour(&self) -> Option<usize> {
        let extra_metres = |at: usize| {
            let direct = self.direct(at - 1, at + 1)?;
            let extra =
                self.straight_between(at - 1, at)? + self.straight_between(at, at + 1)? - direct;
            (extra > MAX_DETOUR_METRES.max(direct)).then_some((at, extra))
        };
        let detours = (1..self.stations.len().saturating_sub(1)).filter_map(extra_metres);
        Some(detours.max_by(|one, other| one.1.total_cmp(&other.1))?.0)
    }

    /// Several stops in a row that the trip would leap to, and then leap back from.
    fn excursion(&self) -> Option<Vec<usize>> {
        let hops = (1..self.stations.len()).filter_map(|to| Some((to, self.direct(to - 1, to)?)));
        let leaps: Vec<_> = hops.filter(|it| it.1 > MAX_DETOUR_METRES).collect();
        leaps.windows(2).find_map(|pair| {
            let [(first, out), (after, back)] = [pair[0], pair[1]];
            let direct = self.direct(first - 1, after)?;
            (out.min(back) > direct * 1.5).then(|| (first..after).collect())
        })
    }

    /// An end of the trip that it would reach very fast, and four times as fast as any other stop.
    fn distant_end(&self) -> Option<usize> {
        let last = self.stations.len().checked_sub(1).filter(|it| *it > 1)?;
        let speed = |to: usize| {
            let seconds = f64::from(self.seconds_to(to)?) + SPARE_SECONDS;
            Some(self.straight_between(to - 1, to)? / seconds)
        };
        let is_distant = |to: usize| {
            let others = (1..=last).filter(|it| *it != to).filter_map(speed);
            let limit = MAX_END_METRES_PER_SECOND.max(others.reduce(f64::max)? * 4.0);
            Some(speed(to)? > limit && self.straight_between(to - 1, to)? > MAX_DETOUR_METRES)
        };
        let mut ends = [(0, 1), (last, last)].into_iter();
        Some(ends.find(|(_, to)| is_distant(*to) == Some(true))?.0)
    }
}
