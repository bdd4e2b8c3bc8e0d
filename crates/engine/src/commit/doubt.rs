//! The writes of one batch that were sent and never acknowledged.
//!
//! Each is remembered until it is known not to be stored, or the batch is answered. One that is
//! forgotten too soon can commit unseen, and its commands are then carried out a second time.

use rushgate_domain::change::Version;
use rushgate_domain::keyring::InventoryId;

use super::pending::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WriteState {
    /// It was sent while its transaction held the row's lock. Whoever holds that lock next can see
    /// whether it committed.
    InDoubt,
    /// It was sent as a whole transaction, so it can still arrive, until another change takes its
    /// version. Its absence proves nothing.
    PossiblyInFlight,
    /// It was found in the store. A replica may lack it, so its answers wait for a later commit.
    Visible,
}

/// One of the changes of a write. The write is stored whole or not at all, so any of them tells.
pub(super) type Witness = (InventoryId, Version);

struct UnacknowledgedWrite {
    witness: Witness,
    /// The answers that it stands for, from the batch's first command on.
    answers: Vec<Outcome>,
    state: WriteState,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct UnacknowledgedWrites(Vec<UnacknowledgedWrite>);

impl UnacknowledgedWrites {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, witness: Witness, answers: Vec<Outcome>, state: WriteState) {
        self.0.push(UnacknowledgedWrite {
            witness,
            answers,
            state,
        });
    }

    pub fn witnesses(&self) -> impl Iterator<Item = Witness> {
        self.0.iter().map(|write| write.witness)
    }

    /// Takes in which of the writes are stored. The caller must hold the row's lock.
    pub fn resolve(&mut self, is_stored: impl Fn(Witness) -> bool) {
        self.0.retain_mut(|write| {
            if is_stored(write.witness) {
                write.state = WriteState::Visible;
                return true;
            }
            write.state == WriteState::PossiblyInFlight
        });
    }

    /// The answers of the commands that have taken effect. A later write includes those of the
    /// writes that were visible when it was decided.
    pub fn visible_answers(&self) -> &[Outcome] {
        let latest = self
            .0
            .iter()
            .rfind(|write| write.state == WriteState::Visible);
        latest.map_or(&[], |write| &write.answers)
    }

    /// Whether one of the writes could still become the change after `current`. Only a batch of one
    /// inventory is ever sent as a whole transaction.
    pub fn could_follow(&self, current: Version) -> bool {
        self.0.iter().any(|write| {
            let (_, version) = write.witness;
            write.state == WriteState::PossiblyInFlight && version.number == current.number + 1
        })
    }

    /// How many of the batch's commands, from the first, may have taken effect.
    pub fn commands_at_stake(&self) -> usize {
        self.0
            .iter()
            .map(|write| write.answers.len())
            .max()
            .unwrap_or(0)
    }
}
