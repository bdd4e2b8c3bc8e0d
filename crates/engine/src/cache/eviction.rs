//! Choosing the inventories to drop from memory. One that is dropped is replayed when it is next
//! asked for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use super::inventory::CacheEntry;
use crate::clock::{SECOND, Tick};

/// An inventory that nobody has asked about for this long is dropped, or sooner if memory is short.
const IDLE_TIMEOUT: Tick = 300 * SECOND;
const IN_USE_FOR: Tick = 2 * SECOND;
/// One with more orders, entries and places stays while it is in use, whatever the budget. Smaller ones are quick to
/// replay, and a crowd can touch thousands of them in a second.
const FEW_ORDERS: u64 = 100;
const BUDGET_BYTES: usize = 96 << 20;
/// A scan costs something for each entry, so it is done this seldom unless they grow.
const SCAN_INTERVAL: Tick = 60 * SECOND;
const SCAN_AFTER_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Eviction {
    last_scan: AtomicI64,
    /// Roughly how many bytes have been read in since.
    growth: AtomicUsize,
}

struct Candidate {
    entry: CacheEntry,
    idle_for: Tick,
    bytes: usize,
}

impl Eviction {
    pub fn note_growth(&self, bytes: usize) {
        self.growth.fetch_add(bytes, Relaxed);
    }

    pub fn is_due(&self, now: Tick) -> bool {
        self.growth.load(Relaxed) >= SCAN_AFTER_BYTES
            || now - self.last_scan.load(Relaxed) >= SCAN_INTERVAL
    }

    /// The entries that have long been idle, and then the longest idle that pass the budget.
    pub fn choose(&self, entries: Vec<CacheEntry>, now: Tick) -> Vec<CacheEntry> {
        self.last_scan.store(now, Relaxed);
        self.growth.store(0, Relaxed);
        let mut candidates = Vec::with_capacity(entries.len());
        for entry in entries {
            let idle_for = now - entry.last_used.load(Relaxed);
            let inventory = entry.read();
            let bytes = inventory.estimated_bytes();
            let size = u64::from(inventory.counts.orders) + inventory.queues.joins.total();
            drop(inventory);
            if idle_for < IN_USE_FOR && size > FEW_ORDERS {
                // It may be idle by the next scan.
                self.note_growth(bytes);
            } else {
                candidates.push(Candidate {
                    entry,
                    idle_for,
                    bytes,
                });
            }
        }
        // The largest is outside the budget, since reading a very large sale again takes seconds.
        if let Some(largest) = candidates
            .iter_mut()
            .max_by_key(|candidate| candidate.bytes)
        {
            largest.bytes = 0;
        }
        candidates.sort_unstable_by_key(|candidate| candidate.idle_for);
        let mut kept_bytes = 0;
        let mut evicted = Vec::new();
        for Candidate {
            entry,
            idle_for,
            bytes,
        } in candidates
        {
            if idle_for < IDLE_TIMEOUT && kept_bytes + bytes <= BUDGET_BYTES {
                kept_bytes += bytes;
            } else {
                evicted.push(entry);
            }
        }
        evicted
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rushgate_domain::keyring::Keyring;

    use super::*;
    use crate::cache::Cache;

    #[test]
    fn a_burst_of_small_inventories_keeps_to_the_budget_and_spares_the_busy() {
        let cache = Cache::new(Arc::new(Keyring::new(&[1; 32])), Arc::default());
        // They are used in this order, all within a fraction of a second.
        let count = 110_000;
        let add = |tick| {
            cache
                .entry(&format!("sale/{tick}").parse().unwrap(), tick)
                .id
        };
        let ids: Vec<_> = (0..count).map(add).collect();
        let find = |index: usize| cache.find(ids[index]);
        let kept = || (0..ids.len()).filter_map(find).count();
        let room = BUDGET_BYTES / find(0).unwrap().read().estimated_bytes();
        let _being_answered = find(1);
        find(2).unwrap().inventory.write().counts.orders = 101;
        cache.evict(count);
        assert!((room..room + 4).contains(&kept()));
        assert_eq!(
            [1, 2, 3, ids.len() - 1].map(|index| find(index).is_some()),
            [true, true, false, true]
        );

        cache.evict(count + IDLE_TIMEOUT);
        assert_eq!(kept(), 1);
    }
}
