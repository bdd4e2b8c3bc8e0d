//! One inventory in memory. It holds only what is committed.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use rushgate_domain::change::{BatchId, Change, Version};
use rushgate_domain::inventory::Diverged;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;
use rushgate_domain::{Decision, Inventory, Moment};

use super::freshness::Freshness;
use crate::clock::Tick;

/// How long after another node's change an inventory counts as shared.
const SHARED_FOR_MILLIS: i64 = 3000;

pub(crate) type CacheEntry = Arc<CachedInventory>;

pub(crate) struct CachedInventory {
    pub id: InventoryId,
    pub name: InventoryName,
    pub(super) inventory: RwLock<Inventory>,
    pub(super) freshness: Mutex<Freshness>,
    writers: Mutex<Writers>,
    /// Held while a long history is read, so that it is read once.
    pub(super) loading: tokio::sync::Mutex<()>,
    pub(super) last_used: AtomicI64,
}

/// Who has written to the inventory lately.
#[derive(Default)]
struct Writers {
    /// The batch that this node last sent. A read may find it before its reply has come.
    own_batch: BatchId,
    changed_elsewhere_at: Moment,
    /// The version as of this node's last commit. The database has acknowledged that commit, so any
    /// synchronous replica has this version too. A read would prove no such thing.
    acknowledged: Version,
}

impl CachedInventory {
    pub(super) fn new(name: &InventoryName, id: InventoryId) -> Self {
        Self {
            id,
            name: name.clone(),
            inventory: RwLock::new(Inventory::new(name.clone(), id)),
            freshness: Mutex::default(),
            writers: Mutex::default(),
            loading: tokio::sync::Mutex::new(()),
            last_used: AtomicI64::new(0),
        }
    }

    /// A run may be on an older definition of its train here. `Cache::view` has the current one.
    pub fn read(&self) -> RwLockReadGuard<'_, Inventory> {
        self.inventory.read()
    }

    pub fn version(&self) -> Version {
        self.read().version
    }

    /// Whether memory has been checked against a read that began after this tick.
    pub fn was_verified_after(&self, tick: Tick) -> bool {
        self.freshness.lock().verified_at() > tick
    }

    /// Whether another node has changed it in the last few seconds.
    pub fn is_shared(&self, now: Moment) -> bool {
        (now.millis() - self.writers.lock().changed_elsewhere_at.millis()).abs() < SHARED_FOR_MILLIS
    }

    pub fn is_acknowledged(&self, version: Version) -> bool {
        self.writers.lock().acknowledged == version
    }

    pub fn expect_own_batch(&self, batch: BatchId) {
        self.writers.lock().own_batch = batch;
    }

    /// Takes note that a commit of this node's left the inventory at `version`.
    pub fn acknowledge(&self, version: Version) {
        self.writers.lock().acknowledged = version;
    }

    /// Applies a decision of this node's own, whose transaction began at `began` and has committed.
    pub fn apply_committed(&self, decision: &Decision, began: Tick) {
        let applied = decision.apply_to(&mut self.inventory.write());
        match applied {
            Ok(()) => self.freshness.lock().verify(began),
            Err(Diverged) => self.reset(),
        }
    }

    /// Applies a change that was read from the database.
    pub(super) fn apply_stored(&self, change: &Change) -> Result<(), Diverged> {
        let mut inventory = self.inventory.write();
        let mut writers = self.writers.lock();
        if change.version.number > inventory.version.number
            && change.version.batch != writers.own_batch
        {
            writers.changed_elsewhere_at = change.at;
        }
        inventory.apply(change)
    }

    /// Forgets everything, because the database is not the one that it was read from.
    pub(super) fn reset(&self) {
        tracing::warn!(inventory = %self.name, "the database went back in time; reading the inventory again");
        self.freshness.lock().forget_reads();
        *self.inventory.write() = Inventory::new(self.name.clone(), self.id);
    }
}
