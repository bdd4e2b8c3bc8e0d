//! How alike a pattern of the feed and a stored timetable are.

use std::collections::{HashMap, HashSet};

use super::feed::Feed;
use super::patterns::Pattern;
use super::places::Places;
use super::source::{Source, shortened};
use super::stored::Stored;

/// How far a train's times may move if it has no number to be known by.
pub const MAX_SHIFT_SECONDS: u32 = 30 * 60;
/// Beyond half a day, a run is closer to that of another date.
pub const MAX_NUMBERED_SHIFT_SECONDS: u32 = 12 * 3600;
/// A number that is really the name of a line can have thousands of patterns.
const MAX_PATTERNS_TRIED: usize = 32;

/// Why the two are taken for one train, best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The operator said so with `--match`.
    Stated,
    /// The same stations and times.
    Identical,
    SameNumber,
    CloseTimes,
}

/// The smaller of two is the better match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Likeness {
    pub reason: Reason,
    is_other_prefix: bool,
    pub is_other_number: bool,
    /// The mean difference between the times at the stations that both call at.
    pub shift_seconds: u32,
    unshared_calls: usize,
    pub is_other_route: bool,
}

/// A feed's patterns beside the stored trains.
pub struct Comparison<'a> {
    pub feed: &'a Feed,
    pub patterns: &'a [Pattern<'a>],
    pub stored: &'a Stored,
    pub prefix: &'a str,
    pub places: Places,
    /// The patterns of each number.
    numbers: HashMap<&'a str, Vec<usize>>,
    route_keys: HashSet<[&'a str; 3]>,
    no_source: Source,
}

impl<'a> Comparison<'a> {
    pub fn new(
        feed: &'a Feed,
        patterns: &'a [Pattern<'a>],
        stored: &'a Stored,
        prefix: &'a str,
        places: Places,
    ) -> Self {
        let mut numbers = HashMap::<_, Vec<_>>::new();
        for (at, pattern) in patterns.iter().enumerate() {
            numbers
                .entry(shortened(pattern.number))
                .or_default()
                .push(at);
        }
        numbers.remove("");
        let routes = feed.routes.iter().map(|route| &route.names);
        Self {
            feed,
            patterns,
            stored,
            prefix,
            places,
            numbers,
            route_keys: routes.flat_map(|it| it.distinctive_keys()).collect(),
            no_source: Source::default(),
        }
    }

    /// A stored train's source, which is blank if it was not imported.
    pub fn source(&self, train: usize) -> &Source {
        let source = self.stored.trains[train].source.as_ref();
        source.unwrap_or(&self.no_source)
    }

    /// Whether the feed has a route of a stored train.
    pub fn has_route_of(&self, train: usize) -> bool {
        let routes = self.source(train).routes.iter();
        let mut keys = routes.flat_map(|it| it.distinctive_keys());
        keys.any(|key| self.route_keys.contains(&key))
    }

    /// Whether the feed has a stored train's number at most of its stations, on whatever dates.
    pub fn has_number_of(&self, train: usize) -> bool {
        let old = &self.stored.timetables[self.stored.trains[train].timetables.start].calls;
        let patterns = self.numbers.get(&*self.source(train).number);
        let mut patterns = patterns.into_iter().flatten().take(MAX_PATTERNS_TRIED);
        patterns.any(|it| self.places.align(&self.patterns[*it].calls, old).len() * 2 > old.len())
    }

    /// Gives nothing if the two cannot be one train. Their dates play no part.
    pub fn likeness(&self, pattern: usize, timetable: usize, is_stated: bool) -> Option<Likeness> {
        let pattern = &self.patterns[pattern];
        let timetable = &self.stored.timetables[timetable];
        let source = self.source(timetable.train);
        let (new, old) = (&pattern.calls, &timetable.calls);
        let pairs = self.places.align(new, old);
        let shift = |(at, was): &(usize, usize)| {
            let (new, old) = (new[*at], old[*was]);
            new.arrives
                .abs_diff(old.arrives)
                .max(new.departs.abs_diff(old.departs))
        };
        let shift_seconds = pairs
            .iter()
            .map(shift)
            .sum::<u32>()
            .div_ceil(pairs.len().max(1) as u32);
        let unshared_calls = new.len() + old.len() - 2 * pairs.len();
        let is_same_number = source.has_number(pattern.number);
        let is_same_prefix = source.prefix == self.prefix;
        let is_same_route = pattern.trips.iter().any(|trip| {
            let route = &self.feed.routes[trip.route].names;
            source.routes.iter().any(|it| it.is_same_route(route))
        });

        let number_lives_on = !is_same_number && self.numbers.contains_key(&*source.number);
        let reason = if is_stated {
            Reason::Stated
        } else if pairs.len() < 2 {
            return None;
        } else if shift_seconds == 0 && unshared_calls == 0 {
            Reason::Identical
        } else if is_same_number && shift_seconds < MAX_NUMBERED_SHIFT_SECONDS {
            Reason::SameNumber
        } else if shift_seconds <= MAX_SHIFT_SECONDS
            && pairs.len() * 2 > new.len().min(old.len())
            && !number_lives_on
        {
            Reason::CloseTimes
        } else {
            return None;
        };
        Some(Likeness {
            reason,
            is_other_prefix: !is_same_prefix,
            is_other_number: !is_same_number,
            shift_seconds,
            unshared_calls,
            is_other_route: !is_same_route,
        })
    }
}
