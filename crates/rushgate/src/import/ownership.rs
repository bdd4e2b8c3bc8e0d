//! Telling which stored trains came from earlier releases of this feed. An import touches no others.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::likeness::{Comparison, Reason};
use super::matching::{Matching, Piece};
use super::notes::Notes;
use super::places::place_name;

/// Under another prefix, a train whose times moved further is no sign of the same feed.
const MAX_SHIFT_ACROSS_PREFIXES: u32 = 15 * 60;

pub struct Ownership {
    /// For each stored train, whether it belongs to this feed.
    pub is_ours: Vec<bool>,
    /// The `feed` of the trains' source.
    pub feed_id: String,
    pub matching: Matching,
    /// By pattern, a train of another feed with the same prefix that it may well be.
    pub lookalikes: HashMap<usize, usize>,
}

impl Ownership {
    /// `stated` has the pairs of a pattern and a train that the operator named.
    pub fn new(
        comparison: &Comparison<'_>,
        agencies: &[String],
        stated: &[(usize, usize)],
        notes: &mut Notes,
    ) -> Self {
        let trains = &comparison.stored.trains;
        let feeds = feeds_of(comparison, agencies);
        let mut eligible = vec![false; trains.len()];
        for train in feeds.iter().flatten() {
            eligible[*train] = true;
        }
        let trial = Matching::new(comparison, &eligible, stated);
        let routes = comparison.feed.routes.iter().flat_map(|it| it.names.keys());
        let routes: HashSet<_> = routes.collect();
        let mut is_ours = vec![false; trains.len()];
        for feed in feeds
            .iter()
            .filter(|it| is_this_feed(comparison, it, &trial, &routes))
        {
            for train in feed.iter().copied() {
                // Release 0.1.0 did not keep the feeds of one agency apart.
                is_ours[train] = !comparison.source(train).is_legacy()
                    || !trial.pieces[train].is_empty()
                    || shares_stations(comparison, train);
            }
        }
        let ids = (0..trains.len())
            .filter(|it| is_ours[*it])
            .map(|it| &comparison.source(it).feed);
        let feed_id = ids.filter(|id| !id.is_empty()).min().cloned();
        for (_, train) in stated {
            is_ours[*train] = true;
        }

        let others: Vec<usize> = (0..trains.len())
            .filter(|it| eligible[*it] && !is_ours[*it])
            .collect();
        for train in others
            .iter()
            .map(|it| &trains[*it])
            .filter(|it| !it.dates.is_empty())
        {
            notes.list(
                "trains of this agency come from another feed, and are left alone",
                &train.code,
            );
        }
        let mut ownership = Self {
            is_ours,
            feed_id: feed_id.unwrap_or_else(|| format!("{:08x}", rand::random::<u32>())),
            matching: trial,
            lookalikes: HashMap::new(),
        };
        if !others.is_empty() {
            let matching = Matching::new(comparison, &ownership.is_ours, stated);
            let trial = std::mem::replace(&mut ownership.matching, matching);
            for train in others {
                ownership.leave_to_other_feed(comparison, train, &trial.pieces[train], notes);
            }
        }
        ownership
    }

    /// Deals with the `pieces` that would have gone to a train of another feed. A run that both feeds
    /// have stays with the one that was imported first.
    fn leave_to_other_feed(
        &mut self,
        comparison: &Comparison<'_>,
        train: usize,
        pieces: &[Piece],
        notes: &mut Notes,
    ) {
        for piece in pieces {
            let pattern = &comparison.patterns[piece.pattern];
            let open = &mut self.matching.open[piece.pattern];
            let Some((_, likeness)) = piece.replaces else {
                continue;
            };
            if comparison.source(train).contradicts(pattern.number) || !open.overlaps(&piece.dates)
            {
                continue;
            }
            if likeness.reason == Reason::Identical {
                open.remove(&piece.dates);
                let code = &comparison.stored.trains[train].code;
                let reason = format!("another feed already has as train {code}");
                notes.skipped.add(reason, &pattern.trips[0].id);
            } else if !likeness.is_other_prefix {
                self.lookalikes.insert(piece.pattern, train);
            }
        }
    }
}

/// The trains of each stored feed that has one of these agencies.
fn feeds_of(comparison: &Comparison<'_>, agencies: &[String]) -> Vec<Vec<usize>> {
    let mut feeds = BTreeMap::<[&str; 3], Vec<usize>>::new();
    for (at, train) in comparison.stored.trains.iter().enumerate() {
        let key = match &train.source {
            None => continue,
            Some(source) if source.is_legacy() => ["", &*source.agency, &*source.prefix],
            Some(source) => [&*source.feed, "", ""],
        };
        feeds.entry(key).or_default().push(at);
    }
    let agencies: HashSet<&String> = agencies.iter().collect();
    let has_agency = |train: &usize| agencies.contains(&comparison.source(*train).agency);
    feeds
        .into_values()
        .filter(|trains| trains.iter().any(has_agency))
        .collect()
}

/// Under the same prefix it takes a shared route, or half of the trains of the smaller feed. Under
/// another prefix it takes most of the stored trains, which shows that only the prefix has changed.
fn is_this_feed(
    comparison: &Comparison<'_>,
    trains: &[usize],
    matching: &Matching,
    routes: &HashSet<[&str; 3]>,
) -> bool {
    let is_shared = |train: &&usize| {
        matching.pieces[**train]
            .iter()
            .any(|piece| is_evidence(comparison, **train, piece))
    };
    let shared = trains.iter().filter(is_shared).count();
    let has_prefix = |train: &usize| comparison.source(*train).prefix == comparison.prefix;
    if !trains.iter().any(has_prefix) {
        let is_running = |train: &&usize| !comparison.stored.trains[**train].dates.is_empty();
        return shared * 2 > trains.iter().filter(is_running).count();
    }
    // Route ids such as `1` recur in unrelated feeds, so the stations have to agree too.
    let shares_route = |train: &usize| {
        let mut keys = comparison
            .source(*train)
            .routes
            .iter()
            .flat_map(|it| it.keys());
        keys.any(|key| routes.contains(&key)) && shares_stations(comparison, *train)
    };
    // Release 0.1.0 recorded no routes, so one shared train has to do, whatever its dates.
    let is_legacy = comparison.source(trains[0]).is_legacy();
    let continues = || {
        let related: HashSet<&usize> = matching.related.iter().flatten().collect();
        trains.iter().any(|train| related.contains(train))
    };
    trains.iter().any(shares_route)
        || is_legacy && continues()
        || shared > 0 && shared * 2 >= trains.len().min(comparison.patterns.len())
}

/// Close times alone are no evidence, since two feeds can serve one line.
fn is_evidence(comparison: &Comparison<'_>, train: usize, piece: &Piece) -> bool {
    let Some((_, likeness)) = piece.replaces else {
        return false;
    };
    let number = comparison.patterns[piece.pattern].number;
    let is_doubtful = likeness.shift_seconds > MAX_SHIFT_ACROSS_PREFIXES
        || comparison.source(train).contradicts(number);
    match likeness.reason {
        Reason::Stated => !likeness.is_other_prefix,
        _ if likeness.is_other_prefix && is_doubtful => false,
        Reason::Identical | Reason::SameNumber => true,
        Reason::CloseTimes => !likeness.is_other_route,
    }
}

/// Whether the feed has most of a stored train's stations.
fn shares_stations(comparison: &Comparison<'_>, train: usize) -> bool {
    let Comparison { feed, stored, .. } = comparison;
    let calls = || stored.calls_of(&stored.trains[train]);
    let names = calls().map(|call| place_name(&stored.stations[call.station as usize]));
    names.filter(|name| feed.place_names.contains(name)).count() * 2 > calls().count()
}
