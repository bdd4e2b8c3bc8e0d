//! Replaying the changes that an inventory in memory lacks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use rushgate_domain::change::{Change, Version};
use rushgate_domain::keyring::InventoryId;
use rushgate_store::{Error, Head, Result, Session, Versions};

use crate::clock::Tick;
use crate::slot::Slot;

const ENTRIES_PER_READ: u64 = 50_000;
/// A slot that is further behind than this is read on the side, so that it holds up no other.
const NEAR_ORDERS: u32 = 20_000;
const NEAR_VERSIONS: u64 = 400;
const TURNS_OF_OTHERS: u64 = 16;

/// A slot, its version before a read of the database, and what that read found.
pub(crate) struct Behind {
    pub slot: Arc<Slot>,
    seen: Version,
    pub head: Head,
}

impl Behind {
    pub fn before_read(slot: Arc<Slot>) -> Self {
        let seen = slot.inventory.read().version;
        Self {
            slot,
            seen,
            head: Head::default(),
        }
    }

    /// The changes that other nodes are likely to have made since this one's last turn.
    pub fn next_few(&self) -> Versions {
        (
            self.slot.id,
            self.seen.number + 1..=self.seen.number + TURNS_OF_OTHERS,
        )
    }

    pub fn missing_orders(&self) -> u32 {
        self.head
            .orders
            .saturating_sub(self.slot.inventory.read().counts.orders)
    }

    pub fn is_far(&self) -> bool {
        self.missing_orders() > NEAR_ORDERS
            || self.head.version.number > self.seen.number + NEAR_VERSIONS
    }
}

/// Applies the changes that each slot lacks, and marks it as verified by a read that began at `began`.
pub(crate) async fn catch_up(session: &mut Session, slots: &[&Behind], began: Tick) -> Result<()> {
    for Behind { slot, seen, head } in slots {
        if head.version.number <= seen.number && head.version != *seen {
            slot.reset();
        }
    }
    let mut resets = 0;
    loop {
        let (mut wanted, mut room) = (Vec::new(), ENTRIES_PER_READ);
        for Behind { slot, head, .. } in slots {
            let (at, orders) = {
                let inventory = slot.inventory.read();
                (
                    inventory.version.number,
                    head.orders.saturating_sub(inventory.counts.orders),
                )
            };
            // A change is reckoned at the average number of new orders, plus the cost of its row.
            let missing = head.version.number.saturating_sub(at);
            let Some(size) = u64::from(orders)
                .checked_div(missing)
                .map(|average| average + 25)
            else {
                continue;
            };
            let versions = missing.min(room.div_ceil(size));
            wanted.extend((versions > 0).then_some((slot.id, at + 1..=at + versions)));
            room = room.saturating_sub(versions * size);
        }
        if wanted.is_empty() {
            break;
        }
        let changes = session.changes(&wanted).await?;
        if changes.is_empty() || resets > 2 * slots.len() {
            return Err(Error::Unreadable(
                "an inventory's changes do not lead to its version".into(),
            ));
        }
        resets += apply(slots, &changes);
    }
    for Behind { slot, seen, head } in slots {
        slot.verify(began, (head.version == *seen).then_some(seen.number));
    }
    Ok(())
}

/// Applies changes to their slots. Returns how many had to be reset, because the changes did not follow.
pub(crate) fn apply(slots: &[&Behind], changes: &[(InventoryId, Change)]) -> usize {
    let mut resets = 0;
    let by_id: HashMap<_, _> = slots
        .iter()
        .map(|behind| (behind.slot.id, &behind.slot))
        .collect();
    for changes in changes.chunk_by(|one, other| one.0 == other.0) {
        let (id, last) = &changes[changes.len() - 1];
        let slot = by_id[id];
        let is_own = last.version.batch.0 == slot.own_batch.load(Relaxed)
            || last.version.number <= slot.inventory.read().version.number;
        if !is_own {
            slot.changed_elsewhere.fetch_max(last.at.millis(), Relaxed);
        }
        if changes
            .iter()
            .any(|(_, change)| slot.inventory.write().apply(change).is_err())
        {
            slot.reset();
            resets += 1;
        }
    }
    resets
}
