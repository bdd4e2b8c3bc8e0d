//! Finds a buyer's latest member of a queue. It stores only arrivals, and asks the queue whose they are, which
//! takes under a third of the memory of a map.

use hashbrown::HashTable;

use super::Arrival;
use crate::keyring::Fingerprint;

/// Each doubles in its own time, so a queue of millions never pauses for long.
const SHARDS: usize = 16;

#[derive(Default)]
pub(super) struct BuyerIndex {
    /// None until the first buyer comes.
    shards: Vec<HashTable<Arrival>>,
}

/// A fingerprint is a hash already. This byte is not among those that the tables use.
fn shard_of(buyer: Fingerprint) -> usize {
    usize::from(buyer.0[11]) % SHARDS
}

impl BuyerIndex {
    pub fn get(
        &self,
        buyer: Fingerprint,
        buyer_of: impl Fn(Arrival) -> Fingerprint,
    ) -> Option<Arrival> {
        let shard = self.shards.get(shard_of(buyer))?;
        shard
            .find(buyer.number(), |arrival| buyer_of(*arrival) == buyer)
            .copied()
    }

    /// The buyer must not be in the index.
    pub fn insert(&mut self, arrival: Arrival, buyer_of: impl Fn(Arrival) -> Fingerprint) {
        let buyer = buyer_of(arrival);
        self.shards.resize_with(SHARDS, HashTable::new);
        self.shards[shard_of(buyer)]
            .insert_unique(buyer.number(), arrival, |other| buyer_of(*other).number());
    }

    pub fn remove(
        &mut self,
        buyer: Fingerprint,
        buyer_of: impl Fn(Arrival) -> Fingerprint,
    ) -> Option<Arrival> {
        let shard = self.shards.get_mut(shard_of(buyer))?;
        let found = shard
            .find_entry(buyer.number(), |arrival| buyer_of(*arrival) == buyer)
            .ok()?;
        Some(found.remove().0)
    }

    pub fn estimated_bytes(&self) -> usize {
        self.shards.iter().map(HashTable::allocation_size).sum()
    }
}
