//! Checks that a waiting room kept every place that it answered, at its position.

use std::collections::BTreeMap;

use super::evidence::History;
use super::notes::{Buyer, Leaving};

pub fn check(history: &History) -> Vec<String> {
    let mut findings = Vec::new();
    let mut by_position = BTreeMap::<u64, (&str, &Buyer)>::new();
    for (id, buyer) in &history.notes.buyers {
        let at_end = history.places.get(id);
        // Nothing is promised about a place once it has been given up or used.
        let has_stayed = buyer.leaving == Leaving::Never && !buyer.has_used_pass;
        if has_stayed && buyer.first_answered.is_some() && at_end.is_none() {
            findings.push(format!("place lost: buyer {id} has none"));
        }
        let mut positions = buyer.positions.clone();
        positions.extend(at_end.filter(|_| has_stayed));
        positions.dedup();
        if positions.len() > 1 {
            findings.push(format!("place moved: buyer {id} was at {positions:?}"));
        }
        if let Some(position) = positions.first()
            && let Some((other, _)) = by_position.insert(*position, (id, buyer))
        {
            findings.push(format!(
                "place shared: buyers {other} and {id} were both at {position}"
            ));
        }
    }
    // Those who came before the opening are shuffled, so only a later arrival has someone to stay behind.
    let is_late = |buyer: &Buyer| history.notes.opened.is_some_and(|at| at < buyer.first_sent);
    for (position, (id, buyer)) in by_position.iter().filter(|(_, (_, it))| is_late(it)) {
        let mut behind = by_position.range(position + 1..).map(|(_, other)| other);
        if let Some((other, _)) = behind.find(|(_, it)| it.was_answered_before(buyer.first_sent)) {
            findings.push(format!(
                "out of turn: buyer {id} came after buyer {other}, and has a place before them"
            ));
        }
    }
    findings
}
