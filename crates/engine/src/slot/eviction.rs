//! Dropping inventories from memory. One that is dropped is replayed when it is next asked for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Slot, Slots};
use crate::clock::{SECOND, Tick};

/// An inventory that nobody has asked about for this long is dropped, or sooner if memory is short.
const IDLE: Tick = 300 * SECOND;
const IN_USE: Tick = 2 * SECOND;
/// One with more orders stays while it is in use, whatever the budget. Smaller ones are quick to replay,
/// and a crowd can touch thousands of them in a second.
const FEW_ORDERS: u32 = 100;
const BUDGET: usize = 96 << 20;
/// Looking through the slots costs something for each, so it is done this seldom unless they grow.
const LOOK_EVERY: Tick = 60 * SECOND;
const LOOK_AFTER_BYTES: usize = 8 << 20;

impl Slots {
    pub fn grow(&self, bytes: usize) {
        self.grown.fetch_add(bytes, Relaxed);
    }

    /// Drops the long idle, and then the longest idle while they outweigh their budget.
    pub fn evict(&self, now: Tick) {
        if self.grown.load(Relaxed) < LOOK_AFTER_BYTES
            && now - self.looked.load(Relaxed) < LOOK_EVERY
        {
            return;
        }
        self.looked.store(now, Relaxed);
        self.grown.store(0, Relaxed);
        let weigh = |slot: Arc<Slot>| {
            let (unused_for, inventory) = (now - slot.used.load(Relaxed), slot.inventory.read());
            let (weight, orders) = (inventory.weight(), inventory.counts.orders);
            drop(inventory);
            if unused_for < IN_USE && orders > FEW_ORDERS {
                // It may be idle by the next look.
                self.grow(weight);
                return None;
            }
            Some((unused_for, weight, slot))
        };
        let mut slots: Vec<_> = self.all().into_iter().filter_map(weigh).collect();
        // The heaviest is outside the budget, since reading a very large sale again takes seconds.
        if let Some((_, weight, _)) = slots.iter_mut().max_by_key(|(_, weight, _)| *weight) {
            *weight = 0;
        }
        slots.sort_unstable_by_key(|(unused_for, ..)| *unused_for);
        let mut kept = 0;
        for (unused_for, weight, slot) in slots {
            if unused_for < IDLE && kept + weight <= BUDGET {
                kept += weight;
            } else {
                let mut slots = self.slots.write();
                if Arc::strong_count(&slot) == 2 {
                    slots.remove(&slot.id);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rushgate_domain::keyring::InventoryId;

    use super::*;

    #[test]
    fn a_burst_of_small_inventories_keeps_to_the_budget_and_spares_the_busy() {
        let (slots, name) = (Slots::default(), "sale/any".parse().unwrap());
        let find = |id| slots.find(InventoryId(id));
        // They were used in this order, all within the last fraction of a second.
        let count = 110_000;
        for id in 0..count {
            let slot = Slot::new(&name, InventoryId(id));
            slot.used.store(id, Relaxed);
            slots.grow(slot.inventory.read().weight());
            slots.slots.write().insert(slot.id, Arc::new(slot));
        }
        let room = BUDGET / find(0).unwrap().inventory.read().weight();
        let _being_answered = find(1);
        find(2).unwrap().inventory.write().counts.orders = 101;
        slots.evict(count);
        assert!((room..room + 4).contains(&slots.all().len()));
        assert_eq!(
            [1, 2, 3, count - 1].map(|id| find(id).is_some()),
            [true, true, false, true]
        );

        slots.evict(count + IDLE);
        assert_eq!(slots.all().len(), 1);
    }
}
