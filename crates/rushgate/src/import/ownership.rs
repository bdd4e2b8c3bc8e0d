//! Telling which stored trains came from earlier releases of this feed. An import touches no others,
//! and stops if it cannot tell.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::Args;
use super::evidence::{Evidence, Overlap, StoredFeed, stored_feeds};
use super::likeness::Comparison;
use super::matching::Matching;
use super::notes::{Notes, some_of};
use super::selection::Selection;
use super::source::Source;

pub struct Ownership {
    /// For each stored train, whether it belongs to this feed.
    pub is_ours: Vec<bool>,
    /// What the sources of the feed's trains have in common.
    pub source: Source,
    pub matching: Matching,
}

impl Ownership {
    /// `stated` has the pairs of a pattern and a train that the operator named.
    pub fn new(
        comparison: &Comparison<'_>,
        selection: &Selection<'_>,
        args: &Args,
        stated: &[(usize, usize)],
        notes: &mut Notes,
    ) -> Result<Self> {
        let trains = &comparison.stored.trains;
        let is_imported: Vec<bool> = trains.iter().map(|it| it.source.is_some()).collect();
        let trial = Matching::new(comparison, &is_imported, stated);
        let overlap = Overlap {
            comparison,
            selection,
            trial: &trial,
        };
        let feeds = stored_feeds(comparison, args);
        let ours = our_trains(&overlap, &feeds, args)?;
        let sources = || ours.iter().map(|train| comparison.source(*train));
        let id = sources().map(|it| &it.feed).filter(|id| !id.is_empty());
        let name = || sources().map(|it| &it.name).max().cloned();
        let source = Source {
            feed: (id.min().cloned()).unwrap_or_else(|| format!("{:08x}", rand::random::<u32>())),
            name: args.feed_name.clone().or_else(name).unwrap_or_default(),
            prefix: args.prefix.clone(),
            ..Source::default()
        };
        let mut is_ours = vec![false; trains.len()];
        for train in ours.iter().chain(stated.iter().map(|(_, train)| train)) {
            is_ours[*train] = true;
        }
        if is_ours == is_imported {
            return Ok(Self {
                is_ours,
                source,
                matching: trial,
            });
        }
        let mut matching = Matching::new(comparison, &is_ours, stated);
        let of_agency = feeds.iter().filter(|feed| feed.has_agency);
        let of_agency: BTreeSet<usize> = of_agency.flat_map(|it| &it.trains).copied().collect();
        for train in of_agency {
            if !is_ours[train] && !trains[train].dates.is_empty() {
                let text = "Trains of this agency that come from another feed, and are left alone";
                notes.list(text, &trains[train].code);
                matching.leave_to(comparison, train, &trial.pieces[train], notes);
            }
        }
        Ok(Self {
            is_ours,
            source,
            matching,
        })
    }
}

fn our_trains(overlap: &Overlap<'_>, feeds: &[StoredFeed<'_>], args: &Args) -> Result<Vec<usize>> {
    let name = args.feed_name.as_deref();
    let stated = stated_trains(overlap.comparison, args)?;
    let is_stated = |feed: &StoredFeed<'_>| stated.iter().any(|it| feed.trains.contains(it));
    let is_named = |feed: &StoredFeed<'_>| is_stated(feed) || Some(feed.name) == name;
    let is_settled = feeds.iter().any(is_named);
    let evidence: Vec<_> = feeds.iter().map(|feed| overlap.evidence(feed)).collect();
    let is_found = evidence.contains(&Evidence::Firm);
    let mut ours = Vec::new();
    for (feed, evidence) in feeds.iter().zip(evidence) {
        let is_legacy = feed.source.is_legacy();
        if is_named(feed) {
            if !feed.has_prefix && !is_stated(feed) {
                return stop(overlap.comparison, feed, &feed.trains);
            }
            ours.extend(&feed.trains);
            continue;
        }
        let is_ours = match evidence {
            Evidence::None => false,
            _ if is_settled && !is_legacy => false,
            // A new name is given to a feed that had none only if that drops none of its trains.
            _ if name.is_some() || is_settled => {
                evidence == Evidence::Firm
                    && feed.name.is_empty()
                    && (overlap.has_all_of(feed) || is_legacy && overlap.has_half_of(feed))
            }
            // Earlier imports kept it apart from the feed that was found.
            Evidence::Weak | Evidence::Doubtful if is_found && !is_legacy => false,
            Evidence::Weak | Evidence::Firm if feed.name.is_empty() => true,
            _ => return stop(overlap.comparison, feed, &feed.trains),
        };
        if is_ours {
            // Release 0.1.0 did not keep the feeds of one agency apart.
            let (near, far): (Vec<usize>, Vec<usize>) = (feed.trains.iter())
                .partition(|train| !is_legacy || overlap.has_most_stations(**train));
            if name.is_none() && far.iter().any(|train| overlap.is_running(*train)) {
                return stop(overlap.comparison, feed, &far);
            }
            ours.extend(near);
        }
    }
    Ok(ours)
}

fn stated_trains(comparison: &Comparison<'_>, args: &Args) -> Result<Vec<usize>> {
    let trains = &comparison.stored.trains;
    let find = |code: &String| {
        (trains.iter())
            .position(|it| *it.code == **code && it.source.is_some())
            .with_context(|| format!("--same-feed-as {code}: no such train was imported"))
    };
    args.same_feed_as.iter().map(find).collect()
}

fn stop<T>(comparison: &Comparison<'_>, feed: &StoredFeed<'_>, trains: &[usize]) -> Result<T> {
    let stored = &comparison.stored.trains;
    let codes: Vec<_> = trains
        .iter()
        .map(|it| stored[*it].code.to_string())
        .collect();
    let mut origin = format!("a feed of `{}`", feed.source.agency);
    if !feed.name.is_empty() {
        origin += &format!(" with --feed '{}'", feed.name);
    }
    if !feed.has_prefix {
        origin += &format!(" with --prefix '{}'", feed.source.prefix);
    }
    bail!(
        "it is unclear whether this feed replaces these trains, which came from {origin}: {}. \
             If it does, give --same-feed-as '{}'. If they belong to another feed, give this one \
             a name of its own with --feed NAME",
        some_of(&codes),
        codes[0]
    )
}
