//! What an import does to each train, and the checks that need no node.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::Args;
use super::dates::DateSet;
use super::likeness::Comparison;
use super::matching::Piece;
use super::naming;
use super::notes::Notes;
use super::ownership::Ownership;
use super::patterns::Pattern;
use super::selection::Selection;
use super::source::Source;

pub struct Planned {
    pub code: String,
    /// The index of the stored train with this code.
    pub stored: Option<usize>,
    /// Empty if the feed no longer has the train.
    pub pieces: Vec<Piece>,
    /// The dates that are on sale now and will not be.
    pub lost: DateSet,
}

impl Planned {
    pub fn is_dropped(&self) -> bool {
        self.pieces.is_empty() && !self.lost.is_empty()
    }

    pub fn patterns<'a>(
        &'a self,
        comparison: &'a Comparison<'a>,
    ) -> impl Iterator<Item = &'a Pattern<'a>> {
        self.pieces
            .iter()
            .map(|it| &comparison.patterns[it.pattern])
    }
}

pub struct Plan {
    /// What the sources of the trains have in common.
    pub source: Source,
    /// The selected trains, in the order in which they are stored.
    pub trains: Vec<Planned>,
    /// The feed's other trains.
    pub unselected: Vec<Planned>,
}

impl Plan {
    pub fn new(comparison: &Comparison<'_>, args: &Args, notes: &mut Notes) -> Result<Self> {
        let stated = stated_matches(comparison, &args.matches)?;
        let selection = Selection::new(comparison, &args.route, &args.train);
        let Ownership {
            is_ours,
            source,
            mut matching,
        } = Ownership::new(comparison, &selection, args, &stated, notes)?;
        // Otherwise a train of a chosen route would take along the runs of its number on other routes.
        let mut left_out = Vec::new();
        for (pattern, open) in comparison.patterns.iter().zip(&mut matching.open) {
            if !selection.allows(pattern) {
                *open = DateSet::default();
                left_out.push(pattern);
            }
        }
        let eligible: Vec<bool> = (matching.pieces.iter().enumerate())
            .map(|(at, pieces)| is_ours[at] && selection.may_extend(at, pieces))
            .collect();
        naming::extend_stored(comparison, &eligible, &mut matching);
        let mut trains = Vec::new();
        for (at, pieces) in matching
            .pieces
            .into_iter()
            .enumerate()
            .filter(|(at, _)| is_ours[*at])
        {
            let stored = &comparison.stored.trains[at];
            let lost = stored
                .dates
                .since(comparison.feed.first_date)
                .without(&matching.taken[at]);
            trains.push(Planned {
                code: stored.code.to_string(),
                stored: Some(at),
                pieces,
                lost,
            });
        }
        // Sales stop before others start. So even if a dropped train and a new one are the same, and
        // the import breaks off, they are never on sale together.
        trains.sort_by_key(|train| (train.lost.is_empty(), !train.pieces.is_empty()));
        let new_trains = naming::new_trains(comparison, &is_ours, matching.open);
        trains.extend(new_trains.into_iter().map(|train| Planned {
            code: train.code,
            stored: None,
            pieces: train.pieces,
            lost: DateSet::default(),
        }));

        selection.check_names(&trains)?;
        let (trains, unselected): (Vec<_>, Vec<_>) =
            trains.into_iter().partition(|it| selection.includes(it));
        let plan = Self {
            source,
            trains,
            unselected,
        };
        plan.trains
            .iter()
            .try_for_each(|it| selection.check_whole(it))?;
        plan.add_notes(comparison, left_out, notes);
        let mut stored = plan.trains.iter().filter_map(|train| train.stored);
        if let Some(cause) = stored.find_map(|train| matching.ambiguities.get(&train)) {
            bail!("{cause}; say which is which with --match CODE=TRIP");
        }
        plan.check_codes(comparison, &is_ours)?;
        Ok(plan)
    }

    fn add_notes(
        &self,
        comparison: &Comparison<'_>,
        left_out: Vec<&Pattern<'_>>,
        notes: &mut Notes,
    ) {
        for (trains, is_selected) in [(&self.trains, true), (&self.unselected, false)] {
            for train in trains.iter().filter(|train| train.is_dropped()) {
                let is_skipped =
                    (train.stored).is_some_and(|it| comparison.stored.trains[it].is_skipped);
                let text = match (is_skipped, is_selected) {
                    (true, true) => "Trains whose trips are skipped, and that stop selling",
                    (false, true) => "Trains that are no longer in the feed, and stop selling",
                    (true, false) => {
                        "Trains whose trips are skipped, but that stay on sale since the filter leaves them out"
                    }
                    (false, false) => {
                        "Trains that are no longer in the feed, but stay on sale since the filter leaves them out"
                    }
                };
                notes.list(text, &train.code);
            }
        }
        let mut seen = HashSet::new();
        let patterns = self
            .unselected
            .iter()
            .flat_map(|it| it.patterns(comparison));
        for trip in patterns
            .chain(left_out)
            .flat_map(|it| &it.trips)
            .filter(|it| seen.insert(&it.id))
        {
            notes.skipped.add("the filter leaves out", &trip.id);
        }
    }

    /// Fails if a new train has the code of a train from elsewhere.
    fn check_codes(&self, comparison: &Comparison<'_>, is_ours: &[bool]) -> Result<()> {
        let stored = comparison.stored.trains.iter().zip(is_ours);
        let others = stored.filter(|(_, is_ours)| !**is_ours);
        let others: HashMap<_, _> = others.map(|(it, _)| (&*it.code, it)).collect();
        for train in self.trains.iter().filter(|it| it.stored.is_none()) {
            let Some(other) = others.get(&*train.code) else {
                continue;
            };
            let code = &train.code;
            let trip = &comparison.patterns[train.pieces[0].pattern].trips[0].id;
            let (origin, remedy) = match &other.source {
                Some(source) => (
                    format!("came from another source, a feed of `{}`", source.agency),
                    format!(", or --same-feed-as '{code}' if this feed replaces that one"),
                ),
                None => ("was not imported".to_owned(), String::new()),
            };
            bail!(
                "trip `{trip}` has the code of train {code}, which {origin}. If they are different \
                 trains, keep them apart with --prefix. If they are the same, give \
                 --match '{code}={trip}'{remedy}"
            );
        }
        Ok(())
    }
}

/// The pairs of a pattern and a stored train that `--match` names.
fn stated_matches(
    comparison: &Comparison<'_>,
    matches: &[(String, String)],
) -> Result<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    for (code, name) in matches {
        let train = comparison
            .stored
            .trains
            .iter()
            .position(|it| *it.code == **code);
        let train =
            train.with_context(|| format!("--match {code}={name}: there is no train {code}"))?;
        let count = pairs.len();
        let patterns = comparison.patterns.iter().enumerate();
        pairs.extend(
            patterns
                .filter(|(_, it)| it.is_named(name))
                .map(|(at, _)| (at, train)),
        );
        ensure!(
            pairs.len() > count,
            "--match {code}={name}: the feed has no such trip that can be sold"
        );
    }
    Ok(pairs)
}
