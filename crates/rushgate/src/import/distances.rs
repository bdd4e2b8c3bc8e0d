//! How far a trip goes. Fares rest on this, so the feed's own distances, its coordinates and its
//! times are held against each other.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::feed::Feed;
use super::path::{Path, Problem};
use super::trips::Trip;

/// Short hops can differ by any factor, as when a line goes round a lake.
const SPARE_METRES: f64 = 20_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DistanceUnit {
    M,
    Km,
    Mi,
    Ft,
    /// Ignore shape_dist_traveled
    None,
}

impl DistanceUnit {
    fn metres(self) -> Option<f64> {
        match self {
            Self::M => Some(1.0),
            Self::Km => Some(1000.0),
            Self::Mi => Some(1609.344),
            Self::Ft => Some(0.3048),
            Self::None => None,
        }
    }
}

/// GTFS leaves the unit open. A line is a little longer than the straight way between its stops, which
/// tells kilometres and metres from miles and feet. The median keeps a few wrong trips from deciding.
pub fn evident_unit(feed: &Feed) -> Result<DistanceUnit> {
    let ratio = |trip: &Trip| {
        let path = Path::new(feed, trip);
        let straight = path.straight().ok()?;
        let ratio = path.own(1.0, Some(&straight))?.last()? / straight.last()?;
        path.misplaced().is_empty().then_some(ratio)
    };
    let ratios = feed.trips.iter().filter_map(ratio);
    let mut ratios: Vec<f64> = ratios.filter(|ratio| ratio.is_normal()).collect();
    ratios.sort_by(f64::total_cmp);
    match ratios.get(ratios.len() / 2).map(|median| median * 1000.0) {
        None => Ok(DistanceUnit::None),
        Some(0.98..1.55) => Ok(DistanceUnit::Km),
        Some(980.0..3000.0) => Ok(DistanceUnit::M),
        Some(per_km) => bail!(
            "shape_dist_traveled counts {per_km:.2} for each km between the stops' coordinates, \
             which fits neither km nor m. Give its unit with --distance-unit, or \
             --distance-unit none to go by the coordinates"
        ),
    }
}

/// Whether two lengths of the way between the same stations are too far apart to both be right.
pub fn is_far_longer(metres: f64, than: f64) -> bool {
    metres > than * 2.0 && metres > than + SPARE_METRES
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

pub struct Measured {
    /// From the first stop to each.
    pub metres: Vec<f64>,
    /// What was wrong with the source of distances that was not used.
    pub correction: Option<Problem>,
}

/// What all the trips of a feed show about its distances.
pub struct Distances<'a> {
    feed: &'a Feed,
    unit: DistanceUnit,
    /// The stations whose coordinates no trip may go by, since one trip shows them to be wrong.
    misplaced: HashSet<usize>,
    /// The median of the feed's own distances between two stations.
    usual: HashMap<[usize; 2], f64>,
}

fn hop(metres: &[f64], to: usize) -> f64 {
    metres[to] - metres[to - 1]
}

/// The stations at the ends of each of a trip's hops, whatever its direction.
fn hop_ends(feed: &Feed, trip: &Trip) -> Vec<[usize; 2]> {
    let stations: Vec<usize> = feed.stations_of(trip).collect();
    let ends = |it: &[usize]| [it[0].min(it[1]), it[0].max(it[1])];
    stations.windows(2).map(ends).collect()
}

/// The first hop whose own distance is far from the straight line.
fn disagreement(path: &Path<'_>, own: &[f64], straight: &[f64]) -> Option<Problem> {
    let is_short = |to: &usize| hop(own, *to) < hop(straight, *to) * 0.7 - 1000.0;
    let is_long = |to: &usize| hop(own, *to) > hop(straight, *to) * 3.0 + SPARE_METRES;
    let to = (1..own.len()).find(|to| is_short(to) || is_long(to))?;
    Some(format!(
        "go {:.0} km {} by shape_dist_traveled, but {:.0} km by the coordinates",
        hop(own, to) / 1000.0,
        path.between(to - 1, to),
        hop(straight, to) / 1000.0
    ))
}

impl<'a> Distances<'a> {
    /// `trusted` has the stations whose coordinates the operator vouches for.
    pub fn new(feed: &'a Feed, unit: DistanceUnit, trusted: &HashSet<usize>) -> Self {
        let mut misplaced = HashSet::new();
        let mut lengths = HashMap::<[usize; 2], Vec<f64>>::new();
        for trip in feed.trips.iter().filter(|trip| trip.unsellable.is_none()) {
            let path = Path::new(feed, trip);
            let straight = path.straight().ok();
            let own = (unit.metres()).and_then(|unit| path.own(unit, straight.as_deref()));
            let own = own.filter(|own| {
                path.check(own, "").is_ok()
                    && (straight.as_ref()).is_none_or(|it| disagreement(&path, own, it).is_none())
            });
            if let Some(own) = own {
                for (to, ends) in (1..).zip(hop_ends(feed, trip)) {
                    lengths.entry(ends).or_default().push(hop(&own, to));
                }
            } else {
                let stations = path.misplaced().into_iter();
                misplaced.extend(stations.filter_map(|at| feed.stations_of(trip).nth(at)));
            }
        }
        let median = |(ends, mut lengths): (_, Vec<f64>)| {
            lengths.sort_by(f64::total_cmp);
            (ends, lengths[(lengths.len() - 1) / 2])
        };
        Self {
            feed,
            unit,
            misplaced: &misplaced - trusted,
            usual: lengths.into_iter().map(median).collect(),
        }
    }

    /// A trip's believable distances: its own, or else straight lines.
    pub fn measure(&self, trip: &Trip) -> Result<Measured, Problem> {
        let path = Path::new(self.feed, trip);
        let straight = path.straight();
        let own = (self.unit.metres()).and_then(|unit| path.own(unit, straight.as_deref().ok()));
        let measured = |metres, correction| Ok(Measured { metres, correction });
        let checked = |straight: Vec<f64>| {
            self.check_coordinates(&path, trip)?;
            self.check(&path, trip, &straight, "coordinates")?;
            Ok::<_, Problem>(straight)
        };
        let Some(own) = own else {
            return measured(checked(straight?)?, None);
        };
        let own_check = self.check(&path, trip, &own, "shape_dist_traveled");
        let Ok(straight) = straight else {
            return own_check.and_then(|()| measured(own, None));
        };
        // If the trip's own distances are in the right unit and add up to far less than straight lines,
        // either could be the wrong one, and straight lines might overcharge.
        let share = own[own.len() - 1] / straight[own.len() - 1];
        let is_unclear = (0.01..0.7).contains(&share);
        match (own_check, disagreement(&path, &own, &straight)) {
            (Ok(()), None) => measured(own, None),
            (Ok(()), Some(disagreement)) => match checked(straight) {
                Err(problem) => measured(own, Some(problem)),
                Ok(_) if is_unclear => Err(disagreement),
                Ok(straight) => measured(straight, Some(disagreement)),
            },
            (Err(problem), _) => measured(checked(straight)?, Some(problem)),
        }
    }

    /// Fails if the distances do not fit the trip's times, or the other trips.
    fn check(
        &self,
        path: &Path<'_>,
        trip: &Trip,
        metres: &[f64],
        origin: &str,
    ) -> Result<(), Problem> {
        path.check(metres, origin)?;
        for (to, ends) in (1..).zip(hop_ends(self.feed, trip)) {
            let usual = self.usual.get(&ends);
            if let Some(usual) = usual.filter(|it| is_far_longer(hop(metres, to), **it)) {
                return Err(format!(
                    "would go {:.0} km {} by the {origin}, where other trips go {:.0} km",
                    hop(metres, to) / 1000.0,
                    path.between(to - 1, to),
                    usual / 1000.0
                ));
            }
        }
        Ok(())
    }

    fn check_coordinates(&self, path: &Path<'_>, trip: &Trip) -> Result<(), Problem> {
        let mut stations = self.feed.stations_of(trip);
        let Some(at) = stations.position(|it| self.misplaced.contains(&it)) else {
            return Ok(());
        };
        let has_own = trip.visits.last().is_some_and(|it| it.distance.is_some());
        let other_remedy = if has_own && self.unit == DistanceUnit::None {
            ", or --distance-unit to go by shape_dist_traveled"
        } else {
            ""
        };
        Err(format!(
            "call at {}, whose coordinates are far off the line (give --trust-stop if they are right{other_remedy})",
            path.describe(at)
        ))
    }
}
