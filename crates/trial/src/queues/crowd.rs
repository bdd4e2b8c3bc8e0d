//! The clients who wait, and the inventories that they share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::notes::Notes;
use super::rules::{Inventory, Kind};
use super::visit::Visit;
use crate::api::Api;

/// The crowd moves on to new inventories this often, so that many openings and draws meet a fault.
const WAVE_SECONDS: u64 = 6;

/// An inventory while the crowd uses it.
pub(super) struct Shared {
    pub inventory: Inventory,
    pub notes: Mutex<Notes>,
    /// Buyers who will ask again. A client takes one out meanwhile, so that none asks after leaving.
    pub returning: Mutex<VecDeque<String>>,
}

pub struct QueueCrowd {
    began: Instant,
    inventories: Mutex<BTreeMap<(Kind, u64), Arc<Shared>>>,
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("another client failed")
}

impl QueueCrowd {
    pub fn start() -> Self {
        Self {
            began: Instant::now(),
            inventories: Mutex::default(),
        }
    }

    pub fn client(&self, nodes: &[Api], stop: &AtomicBool, seed: u64) {
        let random = &mut StdRng::seed_from_u64(seed);
        while !stop.load(Relaxed) {
            let shared = &self.choose(random);
            Visit {
                shared,
                nodes,
                random,
            }
            .act();
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// An inventory of this wave or the one before.
    fn choose(&self, random: &mut StdRng) -> Arc<Shared> {
        let kind = Kind::ALL[random.random_range(0..Kind::ALL.len())];
        let newest = self.began.elapsed().as_secs() / WAVE_SECONDS;
        let wave = newest.saturating_sub(u64::from(random.random_bool(0.3)));
        let mut inventories = lock(&self.inventories);
        let shared = inventories.entry((kind, wave)).or_insert_with(|| {
            Arc::new(Shared {
                inventory: Inventory::new(kind, wave),
                notes: Mutex::default(),
                returning: Mutex::default(),
            })
        });
        shared.clone()
    }

    /// The inventories that the crowd used, with its notes.
    pub(super) fn notes(&self) -> Vec<(Inventory, Notes)> {
        lock(&self.inventories)
            .values()
            .map(|shared| (shared.inventory.clone(), lock(&shared.notes).clone()))
            .filter(|(_, notes)| notes.is_defined)
            .collect()
    }
}
