//! What an import does to each train, and the checks that need no node.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::Args;
use super::likeness::Comparison;
use super::matching::Piece;
use super::naming;
use super::notes::Notes;
use super::ownership::Ownership;
use super::patterns::Pattern;
use super::selection::Selection;

pub struct Planned {
    pub code: String,
    /// The index of the stored train with this code.
    pub stored: Option<usize>,
    /// Empty if the feed no longer has the train.
    pub pieces: Vec<Piece>,
    /// Whether a run that is on sale now will not be.
    pub loses_runs: bool,
}

impl Planned {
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
    pub feed_id: String,
    /// The selected trains, in the order in which they are stored.
    pub trains: Vec<Planned>,
    /// The feed's other trains.
    pub unselected: Vec<Planned>,
}

impl Plan {
    pub fn new(
        comparison: &Comparison<'_>,
        agencies: &[String],
        args: &Args,
        notes: &mut Notes,
    ) -> Result<Self> {
        let stated = stated_matches(comparison, &args.matches)?;
        let Ownership {
            is_ours,
            feed_id,
            mut matching,
            lookalikes,
        } = Ownership::new(comparison, agencies, &stated, notes);
        naming::extend_stored(comparison, &is_ours, &mut matching);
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
                loses_runs: !lost.is_empty(),
            });
        }
        // Sales stop before others start. So even if a dropped train and a new one are the same, and
        // the import breaks off, they are never on sale together.
        trains.sort_by_key(|train| (!train.loses_runs, !train.pieces.is_empty()));
        let new_trains = naming::new_trains(comparison, &is_ours, matching.open);
        trains.extend(new_trains.into_iter().map(|train| Planned {
            code: train.code,
            stored: None,
            pieces: train.pieces,
            loses_runs: false,
        }));

        let selection = Selection::new(comparison, &args.route, &args.train);
        selection.check_names(&trains)?;
        let (trains, unselected): (Vec<_>, Vec<_>) =
            trains.into_iter().partition(|it| selection.includes(it));
        let plan = Self {
            feed_id,
            trains,
            unselected,
        };
        plan.add_notes(comparison, notes);
        let mut stored = plan.trains.iter().filter_map(|train| train.stored);
        if let Some(cause) = stored.find_map(|train| matching.ambiguities.get(&train)) {
            bail!("{cause}; say which is which with --match CODE=TRIP");
        }
        plan.check_against_others(comparison, &is_ours, &lookalikes)?;
        Ok(plan)
    }

    fn add_notes(&self, comparison: &Comparison<'_>, notes: &mut Notes) {
        let is_dropped = |train: &&Planned| train.loses_runs && train.pieces.is_empty();
        for train in self.trains.iter().filter(is_dropped) {
            notes.list(
                "trains are no longer in the feed, and stop selling",
                &train.code,
            );
        }
        for train in self.unselected.iter().filter(is_dropped) {
            notes.list("trains are no longer in the feed, but stay on sale since the filter leaves them out", &train.code);
        }
        let mut seen = HashSet::new();
        let patterns = self
            .unselected
            .iter()
            .flat_map(|it| it.patterns(comparison));
        for trip in patterns
            .flat_map(|it| &it.trips)
            .filter(|it| seen.insert(&it.id))
        {
            notes.skipped.add("the filter leaves out", &trip.id);
        }
    }

    /// Fails if a new train has the code of a train from elsewhere, or seems to be that very train.
    fn check_against_others(
        &self,
        comparison: &Comparison<'_>,
        is_ours: &[bool],
        lookalikes: &HashMap<usize, usize>,
    ) -> Result<()> {
        let Comparison {
            stored,
            places,
            patterns,
            ..
        } = comparison;
        let mut by_code = HashMap::new();
        let mut by_times = HashMap::<u64, Vec<_>>::new();
        for timetable in stored.timetables.iter().filter(|it| !is_ours[it.train]) {
            by_code.insert(&*stored.trains[timetable.train].code, timetable.train);
            if comparison.source(timetable.train).prefix == comparison.prefix {
                by_times
                    .entry(places.stored_hash(&timetable.calls))
                    .or_default()
                    .push(timetable);
            }
        }
        for train in self.trains.iter().filter(|it| it.stored.is_none()) {
            let twin_of = |piece: &Piece| {
                let pattern = &patterns[piece.pattern];
                if let Some(other) = lookalikes.get(&piece.pattern) {
                    return Some((
                        *other,
                        "much the same stations and times as",
                        &pattern.trips[0].id,
                    ));
                }
                let alike = by_times.get(&places.feed_hash(&pattern.calls))?;
                let twin = alike.iter().find(|it| {
                    let source = comparison.source(it.train);
                    let is_numberless = pattern.number.is_empty()
                        || !source.is_legacy() && source.number.is_empty();
                    it.dates.overlaps(&piece.dates)
                        && (is_numberless || source.has_number(pattern.number))
                })?;
                Some((
                    twin.train,
                    "the stations, times and dates of",
                    &pattern.trips[0].id,
                ))
            };
            let first_trip = &patterns[train.pieces[0].pattern].trips[0].id;
            let same_code = by_code
                .get(&*train.code)
                .map(|it| (*it, "the code of", first_trip));
            let Some((other, shared, trip)) =
                same_code.or_else(|| train.pieces.iter().find_map(twin_of))
            else {
                continue;
            };
            let other = &stored.trains[other];
            let origin = match &other.source {
                Some(source) => format!("came from another source, a feed of `{}`", source.agency),
                None => "was not imported".to_owned(),
            };
            bail!(
                "trip `{trip}` has {shared} train {0}, which {origin}. If they are different trains, \
                 keep them apart with --prefix. If they are the same, give --match '{0}={trip}', or \
                 --former-agency for an agency that was renamed",
                other.code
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
