//! Feeds the checks histories that are sound, and histories with one thing wrong.

mod draws;
mod history;
mod lists;
mod rooms;

use super::evidence::History;

#[track_caller]
fn assert_sound(history: &History) {
    assert_eq!(history.findings(), [""; 0]);
}

/// The history must be sound until it is spoiled.
#[track_caller]
fn assert_found(mut history: History, finding: &str, spoil: impl FnOnce(&mut History)) {
    assert_sound(&history);
    spoil(&mut history);
    let findings = history.findings();
    assert!(
        findings.iter().any(|it| it.starts_with(finding)),
        "{findings:#?}"
    );
}
