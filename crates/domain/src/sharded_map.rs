//! A table by fingerprint that can grow to many millions without a pause.
//!
//! One hash table would double in a single step, which stalls its sale and needs the old and the new
//! memory at once. Past a size, this one is many tables that each double in their own time.

use foldhash::HashMap;

use crate::keyring::Fingerprint;

const SPLIT_AT: usize = 50_000;
const SHARDS: usize = 256;

pub(crate) struct ShardedMap<V> {
    /// None, one, or [`SHARDS`].
    shards: Vec<HashMap<Fingerprint, V>>,
}

impl<V> Default for ShardedMap<V> {
    fn default() -> Self {
        Self { shards: Vec::new() }
    }
}

impl<V> ShardedMap<V> {
    fn shard_of(&self, hash: Fingerprint) -> usize {
        usize::from(hash.0[0]) & self.shards.len().saturating_sub(1)
    }

    pub fn get(&self, hash: Fingerprint) -> Option<&V> {
        self.shards.get(self.shard_of(hash))?.get(&hash)
    }

    /// The table that holds this fingerprint, or will.
    pub fn shard_mut(&mut self, hash: Fingerprint) -> &mut HashMap<Fingerprint, V> {
        match &self.shards[..] {
            [] => self.shards = vec![HashMap::default()],
            [only] if only.len() >= SPLIT_AT => self.reserve(2 * SPLIT_AT),
            _ => {}
        }
        let shard = self.shard_of(hash);
        &mut self.shards[shard]
    }

    /// Makes room for this many in all, if that is many.
    pub fn reserve(&mut self, total: usize) {
        if total > SPLIT_AT && self.shards.len() < SHARDS {
            let shard = |_| HashMap::with_capacity_and_hasher(total / SHARDS, Default::default());
            let old = std::mem::replace(&mut self.shards, (0..SHARDS).map(shard).collect());
            for (hash, value) in old.into_iter().flatten() {
                self.shard_mut(hash).insert(hash, value);
            }
        }
    }

    /// Roughly how many bytes of memory this takes.
    pub fn estimated_bytes(&self) -> usize {
        let slots = self.shards.iter().map(HashMap::capacity).sum::<usize>() * 8 / 7;
        slots * (size_of::<(Fingerprint, V)>() + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyring::{Keyring, Purpose};

    #[test]
    fn nothing_is_lost_when_it_splits() {
        let keyring = Keyring::new(&[7; 32]);
        let hash = |number: usize| keyring.fingerprint(Purpose::Buyer, &[&number.to_le_bytes()]);
        let mut map = ShardedMap::default();
        let count = SPLIT_AT + 1000;
        assert_eq!(map.get(hash(0)), None);
        for number in 0..count {
            map.shard_mut(hash(number)).insert(hash(number), number);
        }
        assert_eq!(map.shards.len(), SHARDS);
        assert!((0..count).all(|number| map.get(hash(number)) == Some(&number)));
        assert_eq!(map.get(hash(count)), None);
    }
}
