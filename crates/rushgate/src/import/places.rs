//! Telling which stations of a stored timetable are which stations of the feed.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::feed::Feed;
use super::patterns::Call;
use super::stored::Stored;

/// Stands for a station's name, without its case and without what was added to tell namesakes apart.
pub type Place = u32;

pub fn base_name(name: &str) -> &str {
    name.split_once(" (").map_or(name, |(base, _)| base)
}

pub fn place_name(name: &str) -> String {
    base_name(name).to_lowercase()
}

pub struct Places {
    of_feed: Vec<Place>,
    of_stored: Vec<Option<Place>>,
    is_stored: Vec<bool>,
}

impl Places {
    pub fn new(feed: &Feed, stored: &Stored) -> Self {
        let mut places = HashMap::new();
        let mut of_feed = Vec::new();
        for station in &feed.stations.all {
            let next = places.len() as Place;
            of_feed.push(*places.entry(place_name(&station.name)).or_insert(next));
        }
        let find = |name: &str| places.get(&place_name(name)).copied();
        let of_stored: Vec<_> = stored.stations.iter().map(|name| find(name)).collect();
        let mut is_stored = vec![false; places.len()];
        for place in of_stored.iter().flatten() {
            is_stored[*place as usize] = true;
        }
        Self {
            of_feed,
            of_stored,
            is_stored,
        }
    }

    pub fn of_feed(&self, call: &Call) -> Place {
        self.of_feed[call.station as usize]
    }

    /// Gives nothing if the feed has no such name, because the station was closed or renamed.
    pub fn of_stored(&self, call: &Call) -> Option<Place> {
        self.of_stored[call.station as usize]
    }

    pub fn is_new(&self, place: Place) -> bool {
        !self.is_stored[place as usize]
    }

    /// Equal for a pattern and a stored timetable that have the same places and times.
    pub fn feed_hash(&self, calls: &[Call]) -> u64 {
        hash(calls, |call| Some(self.of_feed(call)))
    }

    pub fn stored_hash(&self, calls: &[Call]) -> u64 {
        hash(calls, |call| self.of_stored(call))
    }

    /// The positions in `new` and in `old` of the calls that they have in common, in order. A station
    /// counts as renamed if a new name stands in its position and at its distance.
    pub fn align(&self, new: &[Call], old: &[Call]) -> Vec<(usize, usize)> {
        let mut pairs = Vec::with_capacity(new.len());
        let (mut next_new, mut next_old) = (0, 0);
        let is_at = |new: &Call, old: &Call| self.of_stored(old) == Some(self.of_feed(new));
        let add_renamed = |pairs: &mut Vec<_>, gap: [std::ops::Range<usize>; 2]| {
            let [in_new, in_old] = gap;
            if in_new.len() == in_old.len() {
                pairs.extend(in_new.zip(in_old).filter(|(at, was)| {
                    self.of_stored(&old[*was]).is_none() && is_as_far(new, *at, old, *was)
                }));
            }
        };
        for (at, call) in new.iter().enumerate() {
            let Some(was) = (next_old..old.len()).find(|was| is_at(call, &old[*was])) else {
                continue;
            };
            // On a loop, this could be a later call at the same station.
            let is_still_to_come = |passed| new[at + 1..].iter().any(|it| is_at(it, passed));
            if !old[next_old..was].iter().any(is_still_to_come) {
                add_renamed(&mut pairs, [next_new..at, next_old..was]);
                pairs.push((at, was));
                (next_new, next_old) = (at + 1, was + 1);
            }
        }
        add_renamed(&mut pairs, [next_new..new.len(), next_old..old.len()]);
        pairs
    }
}

fn hash(calls: &[Call], place: impl Fn(&Call) -> Option<Place>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for call in calls {
        (place(call), call.arrives, call.departs).hash(&mut hasher);
    }
    hasher.finish()
}

/// Whether two calls are about as far from their neighbours, or else are at the same time.
fn is_as_far(new: &[Call], at: usize, old: &[Call], was: usize) -> bool {
    let hop = |calls: &[Call], at: usize| {
        let to = at.max(1);
        Some(calls[to].metres?.abs_diff(calls[to - 1].metres?))
    };
    match hop(new, at).zip(hop(old, was)) {
        Some((new, old)) => new.abs_diff(old) <= 500 + old / 10,
        None => new[at].departs == old[was].departs,
    }
}
