//! Finding the stored train that each run of the feed belongs to.
//!
//! Tickets belong to a code and a date, so matching goes date by date. That way a run keeps its code
//! however the feed regroups its trips.

use std::collections::{BTreeMap, HashMap};

use super::dates::DateSet;
use super::likeness::{
    Comparison, Likeness, MAX_NUMBERED_SHIFT_SECONDS, MAX_SHIFT_SECONDS, Reason,
};
use super::notes::Notes;
use super::source::shortened;
use super::time_index::TimeIndex;

/// Each round looks at a few neighbours of each pattern, among those that are still free.
const MAX_ROUNDS: usize = 8;
const MAX_IDENTICAL: usize = 512;

/// Some dates of a pattern, as part of one train.
pub struct Piece {
    pub pattern: usize,
    pub dates: DateSet,
    /// The stored timetable that these runs kept to until now.
    pub replaces: Option<(usize, Likeness)>,
}

/// A pattern and a stored timetable that may be one train.
#[derive(Clone, Copy)]
struct Candidate {
    pattern: usize,
    timetable: usize,
    train: usize,
    likeness: Likeness,
}

pub struct Matching {
    /// For each stored train, what it becomes.
    pub pieces: Vec<Vec<Piece>>,
    /// For each stored train, the dates of its pieces.
    pub taken: Vec<DateSet>,
    /// For each pattern, the dates that no stored train has taken.
    pub open: Vec<DateSet>,
    /// For each pattern, the trains that could take its further dates, best first.
    pub related: Vec<Vec<usize>>,
    /// Why it is unclear what a stored train with tickets has become.
    pub ambiguities: BTreeMap<usize, String>,
}

impl Matching {
    /// Matches the stored trains that are `eligible`. `stated` has pairs of a pattern and a train.
    pub fn new(comparison: &Comparison<'_>, eligible: &[bool], stated: &[(usize, usize)]) -> Self {
        let Comparison {
            patterns, stored, ..
        } = comparison;
        let mut matching = Self {
            pieces: stored.trains.iter().map(|_| Vec::new()).collect(),
            taken: vec![DateSet::default(); stored.trains.len()],
            open: patterns.iter().map(|it| it.dates.clone()).collect(),
            related: vec![Vec::new(); patterns.len()],
            ambiguities: BTreeMap::new(),
        };
        let stated = stated.iter().flat_map(|(pattern, train)| {
            let timetables = stored.trains[*train].timetables.clone();
            timetables.filter_map(|it| candidate(comparison, *pattern, it, true))
        });
        matching.assign(comparison, stated.collect());
        for by_number in [true, false] {
            let identical = matching.identical(comparison, eligible, by_number);
            matching.assign(comparison, identical);
        }
        for _ in 0..MAX_ROUNDS {
            let similar = matching.similar(comparison, eligible);
            if similar.is_empty() {
                break;
            }
            matching.assign(comparison, similar);
        }
        matching
    }

    pub fn give(&mut self, train: usize, piece: Piece) {
        self.open[piece.pattern].remove(&piece.dates);
        self.taken[train].add(&piece.dates);
        self.pieces[train].push(piece);
    }

    /// Leaves to a train of another feed those of `pieces` that it already sells.
    pub fn leave_to(
        &mut self,
        comparison: &Comparison<'_>,
        train: usize,
        pieces: &[Piece],
        notes: &mut Notes,
    ) {
        let stored = &comparison.stored.trains[train];
        for piece in pieces {
            let pattern = &comparison.patterns[piece.pattern];
            let dates = piece.dates.intersection(&stored.dates);
            if piece
                .replaces
                .is_some_and(|(_, it)| it.reason == Reason::Identical)
                && !comparison.source(train).contradicts(pattern.number)
                && self.open[piece.pattern].overlaps(&dates)
            {
                self.open[piece.pattern].remove(&dates);
                let reason = format!("another feed already has as train {}", stored.code);
                notes.skipped.add(reason, &pattern.trips[0].id);
            }
        }
    }

    fn open_patterns(&self) -> impl Iterator<Item = usize> {
        (0..self.open.len()).filter(|pattern| !self.open[*pattern].is_empty())
    }

    fn identical(
        &self,
        comparison: &Comparison<'_>,
        eligible: &[bool],
        by_number: bool,
    ) -> Vec<Candidate> {
        let Comparison {
            patterns,
            stored,
            places,
            ..
        } = comparison;
        let mut index = HashMap::<(u64, &str), Vec<usize>>::new();
        for (at, timetable) in stored.timetables.iter().enumerate() {
            let number = &comparison.source(timetable.train).number;
            if eligible[timetable.train] {
                let key = (
                    places.stored_hash(&timetable.calls),
                    if by_number { &**number } else { "" },
                );
                index.entry(key).or_default().push(at);
            }
        }
        let mut candidates = Vec::new();
        for at in self.open_patterns() {
            let pattern = &patterns[at];
            if by_number && pattern.number.is_empty() {
                continue;
            }
            let number = if by_number {
                shortened(pattern.number)
            } else {
                ""
            };
            let found = index.get(&(places.feed_hash(&pattern.calls), number));
            let found = found.into_iter().flatten().take(MAX_IDENTICAL);
            candidates.extend(found.filter_map(|it| candidate(comparison, at, *it, false)));
        }
        candidates
    }

    /// Candidates that share a free date, and either a number or a station at about the same time.
    fn similar(&self, comparison: &Comparison<'_>, eligible: &[bool]) -> Vec<Candidate> {
        let Comparison {
            patterns,
            stored,
            places,
            ..
        } = comparison;
        let timetables = &stored.timetables;
        let free = timetables
            .iter()
            .map(|it| it.dates.without(&self.taken[it.train]));
        let free: Vec<DateSet> = free.collect();
        let available = || {
            let all = timetables.iter().enumerate();
            all.filter(|(at, it)| eligible[it.train] && !free[*at].is_empty())
        };
        let by_number = TimeIndex::new(available().map(|(at, it)| {
            (
                &*comparison.source(it.train).number,
                it.calls[0].departs,
                at,
            )
        }));
        let by_place = TimeIndex::new(available().flat_map(|(at, it)| {
            it.calls
                .iter()
                .map(move |call| (places.of_stored(call), call.departs, at))
        }));
        let mut candidates = Vec::new();
        for at in self.open_patterns() {
            let pattern = &patterns[at];
            let shares_date = |timetable: usize| free[timetable].overlaps(&self.open[at]);
            let mut found = Vec::new();
            if !pattern.number.is_empty() {
                let (number, window) = (shortened(pattern.number), MAX_NUMBERED_SHIFT_SECONDS);
                found = by_number.near(number, pattern.departs(), window, shares_date);
            }
            for call in &pattern.calls {
                let place = Some(call.station);
                found.extend(by_place.near(place, call.departs, MAX_SHIFT_SECONDS, shares_date));
            }
            found.sort_unstable();
            found.dedup();
            candidates.extend(
                found
                    .into_iter()
                    .filter_map(|it| candidate(comparison, at, it, false)),
            );
        }
        candidates
    }

    /// Gives each date to its best candidate. Among equals, runs with tickets come first.
    fn assign(&mut self, comparison: &Comparison<'_>, mut candidates: Vec<Candidate>) {
        let tickets = |it: &Candidate| &comparison.stored.trains[it.train].ticket_dates;
        candidates.sort_by_key(|it| (it.likeness, tickets(it).is_empty()));
        for equals in candidates.chunk_by(|one, other| one.likeness == other.likeness) {
            let with_tickets = equals.iter().filter(|it| !tickets(it).is_empty());
            let claims = with_tickets.map(|it| {
                (
                    *it,
                    self.free_dates(comparison, it).intersection(tickets(it)),
                )
            });
            let claims: Vec<_> = claims.filter(|(_, dates)| !dates.is_empty()).collect();
            self.note_ambiguities(comparison, &claims);
            for (candidate, dates) in claims {
                let dates = self.free_dates(comparison, &candidate).intersection(&dates);
                self.accept(&candidate, dates);
            }
            for candidate in equals {
                let dates = self.free_dates(comparison, candidate);
                let number = comparison.patterns[candidate.pattern].number;
                let is_related = match candidate.likeness.reason {
                    Reason::Stated => true,
                    Reason::Identical => !comparison.source(candidate.train).contradicts(number),
                    _ => false,
                };
                if is_related || !dates.is_empty() {
                    self.related[candidate.pattern].push(candidate.train);
                }
                self.accept(candidate, dates);
            }
        }
    }

    fn free_dates(&self, comparison: &Comparison<'_>, candidate: &Candidate) -> DateSet {
        let timetable = &comparison.stored.timetables[candidate.timetable];
        let shared = self.open[candidate.pattern].intersection(&timetable.dates);
        shared.without(&self.taken[candidate.train])
    }

    fn accept(&mut self, candidate: &Candidate, dates: DateSet) {
        if !dates.is_empty() {
            let piece = Piece {
                pattern: candidate.pattern,
                dates,
                replaces: Some((candidate.timetable, candidate.likeness)),
            };
            self.give(candidate.train, piece);
        }
    }

    /// Finds the runs with tickets that equally good candidates compete for.
    fn note_ambiguities(&mut self, comparison: &Comparison<'_>, claims: &[(Candidate, DateSet)]) {
        let mut by_pattern = HashMap::<usize, Vec<usize>>::new();
        let mut by_train = HashMap::<usize, Vec<usize>>::new();
        for (at, (one, dates)) in claims.iter().enumerate() {
            let same_pattern = by_pattern.entry(one.pattern).or_default();
            let same_train = by_train.entry(one.train).or_default();
            let rival = same_pattern.iter().chain(&*same_train).find_map(|other| {
                let (other, other_dates) = &claims[*other];
                let is_same = (one.pattern, one.train) == (other.pattern, other.train);
                Some((other, dates.intersection(other_dates).first()?)).filter(|_| !is_same)
            });
            same_pattern.push(at);
            same_train.push(at);
            let Some((other, date)) = rival else { continue };
            let code = |it: &Candidate| &comparison.stored.trains[it.train].code;
            let trip = |it: &Candidate| &comparison.patterns[it.pattern].trips[0].id;
            let cause = if one.train == other.train {
                format!(
                    "train {} has tickets on {date}, and could now be trip `{}` or trip `{}`",
                    code(one),
                    trip(other),
                    trip(one)
                )
            } else {
                format!(
                    "trains {} and {} both have tickets on {date}, and trip `{}` could be either",
                    code(other),
                    code(one),
                    trip(one)
                )
            };
            self.ambiguities.insert(other.train, cause.clone());
            self.ambiguities.insert(one.train, cause);
        }
    }
}

fn candidate(
    comparison: &Comparison<'_>,
    pattern: usize,
    timetable: usize,
    is_stated: bool,
) -> Option<Candidate> {
    Some(Candidate {
        pattern,
        timetable,
        train: comparison.stored.timetables[timetable].train,
        likeness: comparison.likeness(pattern, timetable, is_stated)?,
    })
}
