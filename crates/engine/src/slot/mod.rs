//! The inventories that this node has in memory, and what it knows of how fresh each is.

mod eviction;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rushgate_domain::Inventory;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;

use crate::Engine;
use crate::clock::{MILLISECOND, Tick};
use crate::lane::Lane;

/// How old an answer from memory may be. It leaves room below the promised second.
const STALE: Tick = 900 * MILLISECOND;

pub(crate) struct Slot {
    pub id: InventoryId,
    pub name: InventoryName,
    /// Committed state only.
    pub inventory: RwLock<Inventory>,
    pub lane: Mutex<Lane>,
    /// Held while a long history is read, so that it is read once.
    pub loading: tokio::sync::Mutex<()>,
    /// When the last read of its version began.
    pub verified: AtomicI64,
    /// The highest version that the journal has named.
    pub announced: AtomicU64,
    /// When another node last changed it, in milliseconds of the database's clock.
    pub changed_elsewhere: AtomicI64,
    /// The batch that this node last tried to commit. A read may find it before its reply has come.
    pub own_batch: AtomicI64,
    /// When this node last moved its waiting room on.
    pub room_advanced: AtomicI64,
    /// Until this tick, its row may be the one that made a transaction time out.
    pub suspect_until: AtomicI64,
    /// Whether a task is ending its overdue holds.
    pub is_expiring: AtomicBool,
    used: AtomicI64,
}

impl Slot {
    fn new(name: &InventoryName, id: InventoryId) -> Self {
        Self {
            id,
            name: name.clone(),
            inventory: RwLock::new(Inventory::new(name.clone(), id)),
            lane: Mutex::default(),
            loading: tokio::sync::Mutex::new(()),
            verified: AtomicI64::new(0),
            announced: AtomicU64::new(0),
            changed_elsewhere: AtomicI64::new(0),
            own_batch: AtomicI64::new(0),
            room_advanced: AtomicI64::new(0),
            suspect_until: AtomicI64::new(0),
            is_expiring: AtomicBool::new(false),
            used: AtomicI64::new(0),
        }
    }

    /// Notes a read that began at `began`. A version that has outlasted several pulses is in the part of
    /// the journal that has been followed, even if that was before this slot existed.
    pub fn verify(&self, began: Tick, unchanged: Option<u64>) {
        let before = self.verified.fetch_max(began, Relaxed);
        if let Some(version) = unchanged.filter(|_| before > 0 && began - before >= STALE) {
            self.announced.fetch_max(version, Relaxed);
        }
    }

    /// Forgets everything, because the database is not the one that it was read from.
    pub fn reset(&self) {
        tracing::warn!(inventory = %self.name, "the database went back in time; reading the inventory again");
        self.verified.store(0, Relaxed);
        self.announced.store(0, Relaxed);
        *self.inventory.write() = Inventory::new(self.name.clone(), self.id);
    }
}

#[derive(Default)]
pub(crate) struct Slots {
    slots: RwLock<HashMap<InventoryId, Arc<Slot>>>,
    /// Every inventory that has a row. A run that is not here has sold nothing, and needs no read.
    born: RwLock<HashSet<InventoryId>>,
    /// Everything committed before this tick has been announced.
    pub followed: AtomicI64,
    /// The journal had a gap at this tick, so no earlier read can be trusted.
    distrusted: AtomicI64,
    /// When idle slots were last looked for, and roughly how many bytes have been read in since.
    looked: AtomicI64,
    grown: AtomicUsize,
}

impl Slots {
    pub fn find(&self, id: InventoryId) -> Option<Arc<Slot>> {
        self.slots.read().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Slot>> {
        self.slots.read().values().cloned().collect()
    }

    pub fn is_born(&self, id: InventoryId) -> bool {
        self.born.read().contains(&id)
    }

    pub fn is_known(&self, id: InventoryId) -> bool {
        self.is_born(id) || self.slots.read().contains_key(&id)
    }

    pub fn announce(&self, versions: impl Iterator<Item = (InventoryId, u64)>) {
        for (id, version) in versions {
            if version == 1 {
                self.born.write().insert(id);
            }
            if let Some(slot) = self.slots.read().get(&id) {
                slot.announced.fetch_max(version, Relaxed);
            }
        }
    }

    /// Starts over from the full list of inventories.
    pub fn distrust(&self, born: Vec<InventoryId>, now: Tick) {
        *self.born.write() = born.into_iter().collect();
        self.distrusted.store(now, Relaxed);
        self.slots
            .read()
            .values()
            .for_each(|slot| slot.announced.store(0, Relaxed));
    }

    pub fn is_following(&self, now: Tick) -> bool {
        now - self.followed.load(Relaxed) < STALE
    }

    pub fn is_fresh(&self, slot: &Slot, now: Tick) -> bool {
        let verified = slot.verified.load(Relaxed);
        let (version, announced) = (
            slot.inventory.read().version.number,
            slot.announced.load(Relaxed),
        );
        // The journal vouches only for a version that it has named. One beyond that could be restored
        // away without leaving a gap in it.
        verified > self.distrusted.load(Relaxed)
            && (version >= announced && now - verified < STALE
                || version == announced && self.is_following(now))
    }

    /// Drops a slot whose name turned out to be nothing, so that guessing names costs no memory.
    pub fn forget(&self, slot: Arc<Slot>) {
        let mut slots = self.slots.write();
        if Arc::strong_count(&slot) == 2 && slot.inventory.read().version.number == 0 {
            slots.remove(&slot.id);
        }
    }
}

impl Engine {
    /// The slot of an inventory. A new one is empty until it is refreshed.
    pub(crate) fn slot(&self, name: &InventoryName, now: Tick) -> Arc<Slot> {
        let id = self.keyring.inventory(name);
        let insert = || {
            self.slots.grow(size_of::<Slot>());
            let create = || Arc::new(Slot::new(name, id));
            self.slots
                .slots
                .write()
                .entry(id)
                .or_insert_with(create)
                .clone()
        };
        let slot = self.slots.find(id).unwrap_or_else(insert);
        slot.used.store(now, Relaxed);
        slot
    }

    /// The inventory in a slot. A run is first put on the current definition of its train.
    pub(crate) fn view<'a>(&self, slot: &'a Slot) -> RwLockReadGuard<'a, Inventory> {
        let InventoryName::Run(code, _) = &slot.name else {
            return slot.inventory.read();
        };
        let (train, inventory) = (self.catalog.train(code), slot.inventory.read());
        if inventory
            .run
            .as_ref()
            .is_none_or(|run| run.follows(train.as_ref()))
        {
            return inventory;
        }
        drop(inventory);
        let mut inventory = slot.inventory.write();
        inventory.follow(train.as_ref());
        self.slots.grow(inventory.weight());
        RwLockWriteGuard::downgrade(inventory)
    }
}
