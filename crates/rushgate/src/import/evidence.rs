//! The feeds that earlier imports came from, and what speaks for one of them being this feed.

use std::collections::{BTreeMap, HashSet};

use super::Args;
use super::likeness::{Comparison, MAX_SHIFT_SECONDS, Reason};
use super::matching::{Matching, Piece};
use super::selection::Selection;
use super::source::{Source, folded};

/// Weakest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// The two share stations, or a new agency or prefix comes with the same trains.
    Doubtful,
    /// The feed serves all the stations of its only train, or the filter names what it dropped.
    Weak,
    /// The feed has one of its routes, or half of its trains.
    Firm,
}

/// The trains of one earlier feed.
pub struct StoredFeed<'a> {
    pub trains: Vec<usize>,
    /// That of its first train.
    pub source: &'a Source,
    /// Empty unless it was imported with `--feed`.
    pub name: &'a str,
    /// Whether it has an agency of this import.
    pub has_agency: bool,
    /// Whether it has the prefix of this import.
    pub has_prefix: bool,
}

pub fn stored_feeds<'a>(comparison: &'a Comparison<'a>, args: &Args) -> Vec<StoredFeed<'a>> {
    let mut feeds = BTreeMap::<[&str; 3], Vec<usize>>::new();
    for (at, train) in comparison.stored.trains.iter().enumerate() {
        let key = match &train.source {
            None => continue,
            Some(source) if source.is_legacy() => ["", &*source.agency, &*source.prefix],
            Some(source) => [&*source.feed, "", ""],
        };
        feeds.entry(key).or_default().push(at);
    }
    let agencies = comparison.feed.agencies.iter().chain(&args.former_agency);
    let agencies: HashSet<String> = agencies.map(|name| folded(name)).collect();
    let describe = |trains: Vec<usize>| {
        let sources = || trains.iter().map(|train| comparison.source(*train));
        StoredFeed {
            source: comparison.source(trains[0]),
            name: sources().map(|it| &*it.name).max().unwrap_or_default(),
            has_agency: sources().any(|it| agencies.contains(&folded(&it.agency))),
            has_prefix: sources().any(|it| it.prefix == args.prefix),
            trains,
        }
    };
    feeds.into_values().map(describe).collect()
}

pub struct Overlap<'a> {
    pub comparison: &'a Comparison<'a>,
    pub selection: &'a Selection<'a>,
    /// How the feed would match if every imported train were its own.
    pub trial: &'a Matching,
}

impl Overlap<'_> {
    pub fn evidence(&self, feed: &StoredFeed<'_>) -> Evidence {
        let Comparison { stored, places, .. } = self.comparison;
        let calls = |train: usize| stored.calls_of(&stored.trains[train]);
        let any = |test: &dyn Fn(usize) -> bool| feed.trains.iter().any(|train| test(*train));
        if !feed.has_agency || !feed.has_prefix {
            // With a filter, one feed can be imported in parts, each under its own prefix.
            let is_doubtful = self.selection.is_everything()
                && any(&|train| self.is_running(train))
                && self.has_half_of(feed);
            return if is_doubtful {
                Evidence::Doubtful
            } else {
                Evidence::None
            };
        }
        // Route ids such as `1` recur in unrelated feeds, so the stations have to agree too.
        let has_route =
            |train| self.comparison.has_route_of(train) && self.has_most_stations(train);
        // Release 0.1.0 recorded no routes, so one shared train has to do, whatever its dates.
        let continues = || {
            let related: HashSet<&usize> = self.trial.related.iter().flatten().collect();
            any(&|train| related.contains(&train))
        };
        let is_served = |train| calls(train).all(|call| places.of_stored(call).is_some());
        let shares_line = |train| {
            let listed = calls(train).filter(|call| places.is_listed(call));
            listed
                .map(|call| call.station)
                .collect::<HashSet<_>>()
                .len()
                >= 2
        };
        let is_asked_for = |train| self.selection.names_dropped(train);
        if any(&has_route) || self.has_half_of(feed) || feed.source.is_legacy() && continues() {
            Evidence::Firm
        } else if feed.trains.len() == 1 && any(&is_served)
            || any(&|train| is_asked_for(train) && shares_line(train))
        {
            Evidence::Weak
        } else if any(&|train| {
            self.is_running(train) && (shares_line(train) || is_asked_for(train))
        }) {
            Evidence::Doubtful
        } else {
            Evidence::None
        }
    }

    pub fn has_half_of(&self, feed: &StoredFeed<'_>) -> bool {
        let (shared, running) = self.count_shared(feed);
        shared > 0 && shared * 2 >= running
    }

    pub fn has_all_of(&self, feed: &StoredFeed<'_>) -> bool {
        let (shared, running) = self.count_shared(feed);
        shared > 0 && shared >= running
    }

    /// How many trains of a stored feed this one has too, and how many that feed still runs.
    fn count_shared(&self, feed: &StoredFeed<'_>) -> (usize, usize) {
        let is_familiar = feed.has_agency && feed.has_prefix;
        let is_shared = |train: usize| {
            let is_evidence = |piece: &Piece| {
                let number = self.comparison.patterns[piece.pattern].number;
                let contradicts = self.comparison.source(train).contradicts(number);
                piece.replaces.is_some_and(|(_, it)| match it.reason {
                    Reason::Stated => is_familiar,
                    _ if !is_familiar => !contradicts && it.shift_seconds <= MAX_SHIFT_SECONDS,
                    // Close times alone are no evidence, since two feeds can serve one line.
                    Reason::CloseTimes => !it.is_other_route,
                    Reason::Identical | Reason::SameNumber => true,
                })
            };
            self.trial.pieces[train].iter().any(is_evidence)
                || is_familiar && self.comparison.has_number_of(train)
        };
        let trains = || feed.trains.iter().copied();
        let shared = trains().filter(|train| is_shared(*train)).count();
        (
            shared,
            trains().filter(|train| self.is_running(*train)).count(),
        )
    }

    pub fn is_running(&self, train: usize) -> bool {
        !self.comparison.stored.trains[train].dates.is_empty()
    }

    pub fn has_most_stations(&self, train: usize) -> bool {
        let Comparison { stored, places, .. } = self.comparison;
        let calls = || stored.calls_of(&stored.trains[train]);
        !self.trial.pieces[train].is_empty()
            || calls().filter(|call| places.is_listed(call)).count() * 2 > calls().count()
    }
}
