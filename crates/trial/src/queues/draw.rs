//! Checks that a draw took place once, not before its time, with the seed that was committed to, and in the
//! order that the seed gives.

use std::collections::{BTreeSet, HashSet};

use aws_lc_rs::digest::{SHA256, digest};

use super::evidence::History;
use super::notes::Status;

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// Entries are served in ascending order of this.
pub fn rank(seed: &[u8], entry: &str) -> String {
    sha256(&[seed, entry.as_bytes()].concat())
}

/// The seed that was shown last.
pub fn seed(history: &History) -> Option<Vec<u8>> {
    let mut shown = history.notes.draws.iter().rev();
    hex::decode(shown.find_map(|draw| draw.seed.as_ref())?).ok()
}

pub fn check(history: &History) -> Vec<String> {
    let shown = || history.notes.draws.iter();
    let lists: BTreeSet<&Vec<String>> = shown().filter_map(|it| it.order.as_ref()).collect();
    let (Some(seed), Some(list)) = (seed(history), lists.first()) else {
        return vec!["no draw: its seed or its list was never shown".into()];
    };
    let mut findings = Vec::new();
    let seeds: BTreeSet<&String> = shown().filter_map(|it| it.seed.as_ref()).collect();
    if seeds.len() > 1 || lists.len() > 1 {
        findings.push(format!(
            "drawn twice: {} seeds and {} lists were shown",
            seeds.len(),
            lists.len()
        ));
    }
    if let Some(draw) = shown().find(|draw| draw.commitment != sha256(&seed)) {
        findings.push(format!(
            "wrong seed: it does not match the commitment {}",
            draw.commitment
        ));
    }
    if !list.is_sorted_by(|one, next| rank(&seed, one) < rank(&seed, next)) {
        findings.push("wrong draw: the list is not in the order of the seed".into());
    }
    let mut listed: HashSet<&String> = list.iter().collect();
    for entry in &history.entries {
        // An entry that was withdrawn in time took no part.
        if !listed.remove(&entry.id) && entry.status != Status::Withdrawn {
            findings.push(format!("wrong draw: entry {} took no part", entry.id));
        }
    }
    for id in listed {
        findings.push(format!("wrong draw: {id} took part, and is not an entry"));
    }
    for order in &history.orders {
        if order.created_at < history.inventory.starts_at {
            findings.push(format!("early draw: order {} was made before it", order.id));
        }
    }
    findings
}
