//! What an import tells the operator about trips and trains that it treated specially.

use std::collections::BTreeMap;

const MAX_NAMES: usize = 5;
const MAX_REASONS: usize = 50;

/// The ids of trips, by a reason that completes the sentence "trips that ...".
#[derive(Default)]
pub struct TripNotes(BTreeMap<String, Vec<String>>);

impl TripNotes {
    pub fn add(&mut self, reason: impl Into<String>, trip: &str) {
        self.0.entry(reason.into()).or_default().push(trip.into());
    }

    fn print(&self, verb: &str) {
        for (reason, trips) in self.0.iter().take(MAX_REASONS) {
            println!("{verb} trips that {reason}: {}", some_of(trips));
        }
        let rest: usize = self.0.values().skip(MAX_REASONS).map(Vec::len).sum();
        if rest > 0 {
            println!("{verb} {} for other reasons.", counted(rest, "more trip"));
        }
    }
}

#[derive(Default)]
pub struct Notes {
    pub skipped: TripNotes,
    pub corrected: TripNotes,
    pub merged: TripNotes,
    /// Names of trains, stations or services, by their heading.
    lists: BTreeMap<&'static str, Vec<String>>,
}

impl Notes {
    pub fn list(&mut self, text: &'static str, name: impl ToString) {
        self.lists.entry(text).or_default().push(name.to_string());
    }

    pub fn print(&self) {
        self.skipped.print("Skipped");
        self.corrected.print("Corrected the distances of");
        self.merged.print("Merged");
        for (text, names) in &self.lists {
            println!("{text}: {}", some_of(names));
        }
    }
}

pub fn some_of(names: &[String]) -> String {
    let first = names[..names.len().min(MAX_NAMES)].join(", ");
    match names.len().saturating_sub(MAX_NAMES) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// As in "1 train" and "2 trains".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
