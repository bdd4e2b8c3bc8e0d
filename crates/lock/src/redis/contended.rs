//! The names that were contended within about the last second. Knowing them only saves round trips, so
//! a wrong answer does no harm.

use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashSet};
use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Contended {
    hashes: FxHashSet<u64>,
    since: Option<Instant>,
}

impl Contended {
    pub fn note(&mut self, name: &str) {
        self.since.get_or_insert_with(Instant::now);
        self.hashes.insert(FxBuildHasher.hash_one(name));
    }

    pub fn forget(&mut self, name: &str) {
        self.hashes.remove(&FxBuildHasher.hash_one(name));
    }

    pub fn has(&self, name: &str) -> bool {
        self.since.is_some() && self.hashes.contains(&FxBuildHasher.hash_one(name))
    }

    pub fn aged(&mut self) -> &mut Self {
        if self
            .since
            .take_if(|since| since.elapsed() > Duration::from_secs(1))
            .is_some()
        {
            self.hashes.clear();
        }
        self
    }
}
