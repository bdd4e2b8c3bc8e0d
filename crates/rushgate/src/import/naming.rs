//! Trains and codes for the runs that are not stored yet.
//!
//! New dates go to a stored train where they fit. Otherwise patterns of one number on different dates
//! are one train with several timetables. Where two share a date, the code adds the time of departure
//! (`26-0930`). A train without a number is named for its ends and that time (`Ash-Cedar-0800`).

use std::collections::{BTreeMap, HashMap, HashSet};

use rushgate_domain::train::MAX_VARIANTS;

use super::dates::DateSet;
use super::likeness::Comparison;
use super::matching::{Matching, Piece};
use super::patterns::{Call, Pattern};
use super::source::shortened;
use super::time_index::TimeIndex;

/// This leaves room for stored timetables that are kept, and for dates that need several variants.
const MAX_PIECES: usize = MAX_VARIANTS / 2;
const MAX_NUMBER_BYTES: usize = 48;
const MAX_STATION_LETTERS: usize = 12;
/// How many trains of one name a piece tries to join.
const MAX_TRIES: usize = 32;

pub struct NewTrain {
    pub code: String,
    pub pieces: Vec<Piece>,
    dates: DateSet,
}

/// Gives further dates to the stored trains that have the same timetable, or else the same number.
/// Only trains that are `eligible` get any.
pub fn extend_stored(comparison: &Comparison<'_>, eligible: &[bool], matching: &mut Matching) {
    let Comparison {
        patterns, stored, ..
    } = comparison;
    for pattern in 0..patterns.len() {
        let mut related = std::mem::take(&mut matching.related[pattern]);
        related.retain(|train| eligible[*train]);
        give_open_dates(comparison, matching, pattern, &related);
    }
    let ours = (0..stored.trains.len()).filter(|train| eligible[*train]);
    let by_number = TimeIndex::new(ours.map(|train| match matching.pieces[train].first() {
        Some(piece) => {
            let pattern = &patterns[piece.pattern];
            (shortened(pattern.number), pattern.departs(), train)
        }
        None => {
            let timetable = &stored.timetables[stored.trains[train].timetables.start];
            (
                &*comparison.source(train).number,
                timetable.calls[0].departs,
                train,
            )
        }
    }));
    for (at, pattern) in patterns.iter().enumerate() {
        if !pattern.number.is_empty() && !matching.open[at].is_empty() {
            let trains = by_number.near(
                shortened(pattern.number),
                pattern.departs(),
                u32::MAX,
                |_| true,
            );
            give_open_dates(comparison, matching, at, &trains);
        }
    }
}

/// Gives a pattern's open dates to the first of `trains` that has room for them all.
fn give_open_dates(
    comparison: &Comparison<'_>,
    matching: &mut Matching,
    pattern: usize,
    trains: &[usize],
) {
    let dates = &matching.open[pattern];
    let has_room = |train: &&usize| {
        let pieces = &matching.pieces[**train];
        let has_number = |it: &Piece| {
            comparison.patterns[it.pattern].number == comparison.patterns[pattern].number
        };
        (pieces.is_empty() || pieces.iter().any(has_number))
            && pieces.len() < MAX_PIECES
            && !dates.overlaps(&matching.taken[**train])
            // Tickets that found no match were sold for another train.
            && !dates.overlaps(&comparison.stored.trains[**train].ticket_dates)
    };
    if let Some(train) = trains.iter().find(has_room).filter(|_| !dates.is_empty()) {
        let piece = Piece {
            pattern,
            dates: dates.clone(),
            replaces: None,
        };
        matching.give(*train, piece);
    }
}

/// Makes trains of the `open` dates of each pattern. A code that is just a number can be that of a
/// train from elsewhere, which the caller has to refuse.
pub fn new_trains(
    comparison: &Comparison<'_>,
    is_ours: &[bool],
    open: Vec<DateSet>,
) -> Vec<NewTrain> {
    let Comparison {
        patterns,
        stored,
        prefix,
        ..
    } = comparison;
    let mut by_number = BTreeMap::<&str, Vec<Piece>>::new();
    for (pattern, dates) in open
        .into_iter()
        .enumerate()
        .filter(|(_, it)| !it.is_empty())
    {
        by_number
            .entry(patterns[pattern].number)
            .or_default()
            .push(Piece {
                pattern,
                dates,
                replaces: None,
            });
    }
    let codes = stored.trains.iter().map(|it| it.code.to_string());
    let ours = codes.clone().zip(is_ours).filter(|(_, is_ours)| **is_ours);
    let mut our_codes: HashSet<String> = ours.map(|(code, _)| code).collect();
    let mut trains = Vec::new();
    let mut by_name = BTreeMap::<(String, &str), Vec<Piece>>::new();
    for (number, pieces) in by_number {
        let code = format!("{prefix}{}", code_part(number));
        if let Some(dates) = dates_as_one_train(&pieces)
            && !number.is_empty()
            && our_codes.insert(code.clone())
        {
            trains.push(NewTrain {
                code,
                pieces,
                dates,
            });
            continue;
        }
        for piece in pieces {
            let name = name_with_time(comparison, &patterns[piece.pattern]);
            by_name.entry((name, number)).or_default().push(piece);
        }
    }
    let mut used = our_codes;
    used.extend(codes);
    let mut counts = HashMap::<String, usize>::new();
    for ((name, _), pieces) in by_name {
        let count = counts.entry(name.clone()).or_insert(1);
        for mut train in pack(pieces) {
            train.code = name.clone();
            while !used.insert(train.code.clone()) {
                *count += 1;
                train.code = format!("{name}-{count}");
            }
            trains.push(train);
        }
    }
    trains
}

fn dates_as_one_train(pieces: &[Piece]) -> Option<DateSet> {
    let mut dates = DateSet::default();
    for piece in pieces {
        if pieces.len() > MAX_PIECES || dates.overlaps(&piece.dates) {
            return None;
        }
        dates.add(&piece.dates);
    }
    Some(dates)
}

/// Puts pieces together that share no date. The trains have no codes yet.
fn pack(pieces: Vec<Piece>) -> Vec<NewTrain> {
    let mut trains = Vec::<NewTrain>::new();
    for piece in pieces {
        let has_room =
            |it: &&mut NewTrain| it.pieces.len() < MAX_PIECES && !it.dates.overlaps(&piece.dates);
        match trains.iter_mut().rev().take(MAX_TRIES).find(has_room) {
            Some(train) => {
                train.dates.add(&piece.dates);
                train.pieces.push(piece);
            }
            None => trains.push(NewTrain {
                code: String::new(),
                dates: piece.dates.clone(),
                pieces: vec![piece],
            }),
        }
    }
    trains
}

fn code_part(number: &str) -> String {
    let start = &number[..number.floor_char_boundary(MAX_NUMBER_BYTES)];
    start.replace(|letter: char| letter == '/' || letter.is_control(), "-")
}

fn name_with_time(comparison: &Comparison<'_>, pattern: &Pattern<'_>) -> String {
    let station = |call: &Call| -> String {
        let name = &comparison.feed.stations.all[call.station as usize].name;
        // A code is short, so what is in brackets is left out.
        let name = name.split_once(" (").map_or(&**name, |(base, _)| base);
        let letters = name.chars().filter(|letter| letter.is_alphanumeric());
        letters.take(MAX_STATION_LETTERS).collect()
    };
    let name = if pattern.number.is_empty() {
        let last = &pattern.calls[pattern.calls.len() - 1];
        format!("{}-{}", station(&pattern.calls[0]), station(last))
    } else {
        code_part(pattern.number)
    };
    let minute = pattern.departs() / 60;
    format!(
        "{}{name}-{:02}{:02}",
        comparison.prefix,
        minute / 60,
        minute % 60
    )
}
