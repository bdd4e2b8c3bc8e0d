//! Finds broken promises in a history. It shares no code with the lock.

use std::collections::BTreeMap;
use std::fmt;

use crate::history::{Entry, Hold, SECOND};

/// Once the faults are over, a waiter must not go without a lock that nobody holds for this long.
const LONGEST_IDLE_WAIT: u64 = 5 * SECOND;

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Overlap(Hold, Hold),
    TokenDidNotRise(Hold, Hold),
    Leak(String),
    Stuck(String),
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overlap(first, second) => {
                let length = (first.until.min(second.until) - second.from) as f64 / 1e6;
                write!(
                    formatter,
                    "two holders for {length:.1} ms: {first:?} and {second:?}"
                )
            }
            Self::TokenDidNotRise(first, second) => {
                write!(
                    formatter,
                    "a token did not rise: {first:?} and then {second:?}"
                )
            }
            Self::Leak(name) => write!(formatter, "{name} was left locked or queued for"),
            Self::Stuck(what) => write!(formatter, "stuck: {what}"),
        }
    }
}

/// Each name's holds in the order in which they began, with each guard once.
pub fn holds_by_name(entries: &[Entry]) -> BTreeMap<&str, Vec<&Hold>> {
    let mut names = BTreeMap::<&str, Vec<&Hold>>::new();
    for entry in entries {
        // A process that is paused at its grant can wake to a guard that has already run out.
        if let Entry::Hold(hold) = entry
            && hold.from < hold.until
        {
            names.entry(&hold.name).or_default().push(hold);
        }
    }
    for holds in names.values_mut() {
        holds.sort_by_key(|hold| (hold.from, hold.asked, std::cmp::Reverse(hold.until)));
        holds.dedup_by_key(|hold| (hold.from, hold.asked, hold.token));
    }
    names
}

/// `calm_from` is when the backend had recovered from the last fault.
pub fn check(entries: &[Entry], calm_from: u64) -> Vec<Finding> {
    let mut findings = Vec::new();
    for holds in holds_by_name(entries).values() {
        let mut last_to_end = holds[0];
        for pair in holds.windows(2) {
            let (previous, hold) = (pair[0], pair[1]);
            if hold.from < last_to_end.until {
                findings.push(Finding::Overlap(last_to_end.clone(), hold.clone()));
            } else if hold.token <= previous.token {
                findings.push(Finding::TokenDidNotRise(previous.clone(), hold.clone()));
            } else if hold.from
                > hold.asked.max(last_to_end.until).max(calm_from) + LONGEST_IDLE_WAIT
            {
                findings.push(Finding::Stuck(format!(
                    "a free lock was waited for: {hold:?}"
                )));
            }
            if hold.until > last_to_end.until {
                last_to_end = hold;
            }
        }
    }
    // A busy machine makes requests time out, and such a request may take a lock for one lease.
    let was_calm = !entries
        .iter()
        .any(|it| matches!(it, Entry::Failure(time) if *time > calm_from));
    for entry in entries {
        if let Entry::Leftover {
            name,
            outlived_lease,
        } = entry
            && (was_calm || *outlived_lease)
        {
            findings.push(Finding::Leak(name.clone()));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::parse;

    fn findings(file: &str) -> Vec<Finding> {
        check(&parse(file), 100)
    }

    #[test]
    fn turns_repeated_lines_empty_holds_and_other_names_are_no_finding() {
        let file = "hold a 1 0 10 15\nhold a 1 0 10 20\nhold b 1 0 12 30\nhold a 2 0 20 30\n\
                    hold a 1 0 25 24\nhold a 1 0 2";
        assert_eq!(findings(file), []);
    }

    #[test]
    fn an_overlap_is_found_with_a_holder_that_is_not_the_latest() {
        let found = findings("hold a 1 0 10 50\nhold a 2 1 20 21\nhold a 3 2 30 31\n");
        assert!(
            matches!(found[..], [Finding::Overlap(..), Finding::Overlap(..)]),
            "{found:?}"
        );
    }

    #[test]
    fn a_token_that_falls_or_repeats_is_found() {
        for token in [4, 5] {
            let found = findings(&format!("hold a 5 0 10 20\nhold a {token} 0 30 40\n"));
            assert!(
                matches!(found[..], [Finding::TokenDidNotRise(..)]),
                "{found:?}"
            );
        }
    }

    #[test]
    fn a_long_wait_is_found_only_if_the_lock_was_free() {
        let late = 10 * SECOND;
        let second = format!("hold a 2 15 {late} {}\n", late + 1);
        let found = findings(&format!("hold a 1 0 10 20\n{second}"));
        assert!(matches!(found[..], [Finding::Stuck(_)]), "{found:?}");
        assert_eq!(findings(&format!("hold a 1 0 10 {late}\n{second}")), []);
    }

    #[test]
    fn a_leftover_is_a_leak_unless_a_failure_explains_it_for_one_lease() {
        let leak = [Finding::Leak("a".into())];
        assert_eq!(findings("failure 99\nleftover a false\n"), leak);
        assert_eq!(findings("failure 101\nleftover a false\n"), []);
        assert_eq!(findings("failure 101\nleftover a true\n"), leak);
    }
}
