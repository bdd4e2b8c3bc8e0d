//! The commands that are being committed.

use rushgate_domain::change::{Change, Version};
use rushgate_domain::command::Command;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::{Code, Refusal};
use rushgate_store::Heads;

use super::doubt::UnacknowledgedWrites;
use super::pending::{Outcome, Pending};
use crate::cache::CacheEntry;
use crate::health::unavailable;

/// One inventory's commands. More may be added at the end, until all are answered together.
pub(super) struct Batch {
    pub entry: CacheEntry,
    pub pending: Vec<Pending>,
    pub unacknowledged: UnacknowledgedWrites,
}

/// Batches that take effect together or not at all. A transaction holds several units, and may be
/// split between them but never within one.
pub(super) struct WorkUnit {
    pub batches: Vec<Batch>,
}

impl Batch {
    pub fn new(entry: CacheEntry) -> Self {
        Self {
            entry,
            pending: Vec::new(),
            unacknowledged: UnacknowledgedWrites::default(),
        }
    }

    /// The commands that no visible write has carried out.
    pub fn undecided_commands(&self) -> impl Iterator<Item = &Command> {
        let decided = self.unacknowledged.visible_answers().len();
        self.pending[decided..]
            .iter()
            .map(|pending| &pending.command)
    }

    pub fn answer(&mut self, answers: Vec<Outcome>) {
        assert_eq!(
            answers.len(),
            self.pending.len(),
            "each command has one answer"
        );
        self.unacknowledged = UnacknowledgedWrites::default();
        for (pending, answer) in self.pending.drain(..).zip(answers) {
            pending.responder.respond(answer);
        }
    }

    fn refuse(&mut self, refusal: Refusal) {
        let unknown = Code::OutcomeUnknown.because(
            "the database was lost during the commit; repeat the request, with the same Idempotency-Key",
        );
        let mut answers = vec![Err(unknown); self.unacknowledged.commands_at_stake()];
        answers.resize(self.pending.len(), Err(refusal));
        self.answer(answers);
    }
}

impl WorkUnit {
    /// Takes in which of the unacknowledged writes are among the stored `changes`. The caller must hold
    /// the rows' locks.
    pub fn resolve_doubt(&mut self, heads: &Heads, changes: &[(InventoryId, Change)]) {
        let is_stored = |id: InventoryId, version: Version| {
            changes
                .iter()
                .any(|(other, change)| *other == id && change.version == version)
        };
        // A change from before a checkpoint may have been pruned, so its absence proves nothing.
        let may_be_pruned = |batch: &Batch| {
            let id = batch.entry.id;
            let mut versions = batch.unacknowledged.versions();
            versions
                .any(|version| version.number < heads[&id].checkpoint && !is_stored(id, version))
        };
        if self.batches.iter().any(may_be_pruned) {
            return self.give_up();
        }
        for batch in &mut self.batches {
            batch
                .unacknowledged
                .resolve(|version| is_stored(batch.entry.id, version));
        }
    }

    /// Answers every command with what is known of it: that nothing was changed, or that this is unknown.
    pub fn give_up(&mut self) {
        self.refuse(&unavailable());
    }

    pub fn refuse(&mut self, refusal: &Refusal) {
        for batch in &mut self.batches {
            batch.refuse(refusal.clone());
        }
    }
}

pub(super) fn batches(units: &[WorkUnit]) -> impl Iterator<Item = &Batch> {
    units.iter().flat_map(|unit| &unit.batches)
}

pub(super) fn batches_mut(units: &mut [WorkUnit]) -> impl Iterator<Item = &mut Batch> {
    units.iter_mut().flat_map(|unit| &mut unit.batches)
}
