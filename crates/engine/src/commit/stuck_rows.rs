//! The inventories whose row somebody, perhaps an operator, keeps locked. Their commands are refused
//! at once, so that other inventories do not wait for the lock with them again and again.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rushgate_domain::change::Version;
use rushgate_domain::keyring::InventoryId;
use rushgate_store::Heads;

#[derive(Default)]
pub(crate) struct StuckRows {
    /// The rows that were locked after a transaction timed out, and their versions then.
    suspects: Mutex<BTreeMap<InventoryId, Version>>,
}

impl StuckRows {
    pub(super) fn suspect(&self, locked: &Heads) {
        self.suspects
            .lock()
            .extend(locked.iter().map(|(id, head)| (*id, head.version)));
    }

    pub(super) fn suspects_among(
        &self,
        ids: impl Iterator<Item = InventoryId>,
    ) -> Vec<InventoryId> {
        let suspects = self.suspects.lock();
        ids.filter(|id| suspects.contains_key(id)).collect()
    }

    /// Takes in which of these suspects are locked now, and returns those that are stuck. A row whose
    /// version has moved is only busy with another node's commits.
    pub(super) fn confirm(&self, mut ids: Vec<InventoryId>, locked: &Heads) -> Vec<InventoryId> {
        let mut suspects = self.suspects.lock();
        ids.retain(|id| {
            let is_stuck = locked
                .get(id)
                .is_some_and(|head| Some(&head.version) == suspects.get(id));
            if !is_stuck {
                suspects.remove(id);
            }
            is_stuck
        });
        ids
    }
}
