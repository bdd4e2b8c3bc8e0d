//! Bringing cached inventories up to the versions that a read has found. This does no I/O: it says
//! which changes to read next, and is given them.

use std::collections::BTreeMap;

use rushgate_domain::change::{Change, Version};
use rushgate_domain::keyring::InventoryId;
use rushgate_store::{Error, Head, Heads, Result, Versions};

use super::freshness::Read;
use super::inventory::CacheEntry;
use super::table::Cache;
use crate::clock::Tick;

const ORDERS_PER_READ: u64 = 50_000;
/// A change's row costs about as much to read as this many orders in it.
const ORDERS_PER_ROW: u64 = 25;
/// An inventory that is further behind than this is far behind.
const NEAR_ORDERS: u32 = 20_000;
const NEAR_VERSIONS: u64 = 400;
const BYTES_PER_ORDER: usize = 100;
/// An inventory that diverges more often than this within one catch-up has a history that is damaged.
const MAX_RESETS: u32 = 2;

pub(crate) struct CatchUp {
    targets: BTreeMap<InventoryId, Target>,
    began: Tick,
    followed_until: Tick,
}

struct Target {
    entry: CacheEntry,
    /// The version in memory before the read.
    before: Version,
    head: Head,
    resets: u32,
}

impl Target {
    /// An entry or a place costs about as much to read as an order, and counts as one here.
    fn missing_orders(&self) -> u32 {
        let inventory = self.entry.read();
        let joins = self
            .head
            .joins
            .saturating_sub(inventory.queues.joins.total() as u32);
        self.head
            .orders
            .saturating_sub(inventory.counts.orders)
            .saturating_add(joins)
    }
}

impl CatchUp {
    /// Call this before the heads are read.
    pub fn begin(cache: &Cache, entries: impl Iterator<Item = CacheEntry>, now: Tick) -> Self {
        let target = |entry: CacheEntry| {
            (
                entry.id,
                Target {
                    before: entry.version(),
                    entry,
                    head: Head::default(),
                    resets: 0,
                },
            )
        };
        Self {
            targets: entries.map(target).collect(),
            began: now,
            followed_until: cache.journal_progress().followed_until,
        }
    }

    pub fn ids(&self) -> Vec<InventoryId> {
        self.targets.keys().copied().collect()
    }

    /// Takes in what the read found. An inventory that has no head has no row.
    pub fn set_heads(&mut self, cache: &Cache, heads: &Heads) {
        for (id, target) in &mut self.targets {
            target.head = heads.get(id).copied().unwrap_or_default();
            let version = target.head.version;
            if version.number <= target.before.number && version != target.before {
                target.entry.reset();
            }
            cache
                .eviction
                .note_growth(target.missing_orders() as usize * BYTES_PER_ORDER);
        }
    }

    /// The changes to read next. There are none once every inventory has reached its head.
    pub fn next_read(&self) -> Option<Vec<Versions>> {
        let mut wanted = Vec::new();
        let mut budget = ORDERS_PER_READ;
        for (id, target) in &self.targets {
            let current = target
                .entry
                .version()
                .number
                .max(target.head.checkpoint.saturating_sub(1));
            let missing = target.head.version.number.saturating_sub(current);
            if missing == 0 || budget == 0 {
                continue;
            }
            let cost_of_each = u64::from(target.missing_orders()) / missing + ORDERS_PER_ROW;
            let count = missing.min(budget.div_ceil(cost_of_each));
            wanted.push((*id, current + 1..=current + count));
            budget = budget.saturating_sub(count * cost_of_each);
        }
        Some(wanted).filter(|wanted| !wanted.is_empty())
    }

    /// Applies the reply to [`Self::next_read`].
    pub fn apply_read(&mut self, changes: &[(InventoryId, Change)]) -> Result<()> {
        self.apply(changes);
        if changes.is_empty()
            || self
                .targets
                .values()
                .any(|target| target.resets > MAX_RESETS)
        {
            return Err(Error::Unreadable(
                "an inventory's changes do not lead to its version".into(),
            ));
        }
        Ok(())
    }

    /// Applies changes, which come in order for each inventory.
    pub fn apply(&mut self, changes: &[(InventoryId, Change)]) {
        for changes in changes.chunk_by(|one, other| one.0 == other.0) {
            let target = self
                .targets
                .get_mut(&changes[0].0)
                .expect("only these inventories were read");
            let has_diverged = changes
                .iter()
                .any(|(_, change)| target.entry.apply_stored(change).is_err());
            // Just after a failover, the head and the changes can come from two servers.
            let version = target.entry.version();
            let is_other_history =
                version.number == target.head.version.number && version != target.head.version;
            if has_diverged || is_other_history {
                target.entry.reset();
                target.resets += 1;
            }
        }
    }

    /// Marks the inventories as verified by this read.
    pub fn finish(self, now: Tick) {
        for Target { entry, head, .. } in self.targets.into_values() {
            let in_memory = entry.version();
            let mut freshness = entry.freshness.lock();
            if in_memory == head.version {
                freshness.record_read(Read {
                    version: in_memory,
                    began: self.began,
                    ended: now,
                    followed_until: self.followed_until,
                });
            } else if in_memory.number > head.version.number {
                // A later commit or read has overtaken this one.
                freshness.verify(self.began);
            }
        }
    }

    /// Takes out the inventories that are far behind, each as a catch-up of its own.
    pub(super) fn split_off_far(&mut self) -> Vec<(CacheEntry, Self)> {
        self.split_off(|target| {
            target.missing_orders() > NEAR_ORDERS
                || target.head.version.number > target.entry.version().number + NEAR_VERSIONS
        })
    }

    /// Takes out the inventories that have not reached their heads, each as a catch-up of its own.
    pub(super) fn split_off_unfinished(&mut self) -> Vec<(CacheEntry, Self)> {
        self.split_off(|target| target.entry.version().number < target.head.version.number)
    }

    fn split_off(&mut self, is_chosen: impl Fn(&Target) -> bool) -> Vec<(CacheEntry, Self)> {
        let chosen = self.targets.extract_if(.., |_, target| is_chosen(target));
        let alone = |(id, target): (InventoryId, Target)| {
            let entry = target.entry.clone();
            (
                entry,
                Self {
                    targets: BTreeMap::from([(id, target)]),
                    began: self.began,
                    followed_until: self.followed_until,
                },
            )
        };
        chosen.map(alone).collect()
    }

    /// Makes room for all that is to be read, so that the tables need not grow by copying.
    pub(super) fn reserve(&self) {
        for target in self.targets.values() {
            target.entry.inventory.write().reserve(target.head.orders);
        }
    }
}
