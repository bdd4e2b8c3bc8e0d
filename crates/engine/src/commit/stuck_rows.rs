//! The inventories whose row somebody, perhaps an operator, keeps locked. Their commands are refused
//! at once, so that other inventories do not wait for the lock with them again and again.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use rushgate_domain::change::Version;
use rushgate_domain::keyring::InventoryId;
use rushgate_store::Heads;
use tokio::time::Instant;

/// After this long, the lock on a suspect may well be another one than was last seen.
const SIGHTING_LASTS: Duration = Duration::from_secs(2);

struct Suspect {
    version: Version,
    last_seen_locked: Instant,
}

#[derive(Default)]
pub(crate) struct StuckRows {
    /// The rows that were locked after a transaction timed out.
    suspects: Mutex<BTreeMap<InventoryId, Suspect>>,
}

impl StuckRows {
    pub(super) fn suspect(&self, locked: &Heads) {
        self.suspects.lock().extend(locked.iter().map(|(id, head)| {
            (
                *id,
                Suspect {
                    version: head.version,
                    last_seen_locked: Instant::now(),
                },
            )
        }));
    }

    pub(super) fn suspects_among(
        &self,
        ids: impl Iterator<Item = InventoryId>,
    ) -> Vec<InventoryId> {
        let suspects = self.suspects.lock();
        ids.filter(|id| suspects.contains_key(id)).collect()
    }

    /// Whether any of these rows has not been seen locked for a while.
    pub(super) fn is_any_sighting_old(&self, locked: &Heads) -> bool {
        let suspects = self.suspects.lock();
        let mut sightings = locked.keys().filter_map(|id| suspects.get(id));
        sightings.any(|suspect| suspect.last_seen_locked.elapsed() > SIGHTING_LASTS)
    }

    /// Takes in which of these suspects are locked now, and returns those that are stuck. A row whose
    /// version has moved is only busy with another node's commits.
    pub(super) fn confirm(&self, mut ids: Vec<InventoryId>, locked: &Heads) -> Vec<InventoryId> {
        let mut suspects = self.suspects.lock();
        ids.retain(|id| {
            if let Some((head, suspect)) = locked.get(id).zip(suspects.get_mut(id))
                && head.version == suspect.version
            {
                suspect.last_seen_locked = Instant::now();
                return true;
            }
            suspects.remove(id);
            false
        });
        ids
    }
}

#[cfg(test)]
mod tests {
    use rushgate_store::Head;

    use super::*;

    const ROW: InventoryId = InventoryId(1);

    fn locked_at(number: u64) -> Heads {
        let mut head = Head::default();
        head.version.number = number;
        Heads::from([(ROW, head)])
    }

    #[test]
    fn a_locked_row_whose_version_moves_is_busy_and_not_stuck() {
        let rows = StuckRows::default();
        rows.suspect(&locked_at(5));
        assert_eq!(rows.confirm(vec![ROW], &locked_at(5)), [ROW]);
        assert_eq!(rows.confirm(vec![ROW], &locked_at(6)), []);
        assert_eq!(rows.suspects_among([ROW].into_iter()), []);
    }
}
