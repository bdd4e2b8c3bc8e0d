//! A table by fingerprint that can grow to many millions without a pause.
//!
//! One hash table would double in a single step, which stalls its sale and needs the old and the new
//! memory at once. Past a size, this one is many tables that each double in their own time.

use foldhash::HashMap;

use crate::keyring::Fingerprint;

const SPLIT_AT: usize = 50_000;
const PARTS: usize = 256;

pub(crate) struct Register<V> {
    /// None, one, or [`PARTS`].
    parts: Vec<HashMap<Fingerprint, V>>,
}

impl<V> Default for Register<V> {
    fn default() -> Self {
        Self { parts: Vec::new() }
    }
}

impl<V> Register<V> {
    fn part_of(&self, print: Fingerprint) -> usize {
        usize::from(print.0[0]) & self.parts.len().saturating_sub(1)
    }

    pub fn get(&self, print: Fingerprint) -> Option<&V> {
        self.parts.get(self.part_of(print))?.get(&print)
    }

    /// The table that holds this fingerprint, or will.
    pub fn part_mut(&mut self, print: Fingerprint) -> &mut HashMap<Fingerprint, V> {
        match &self.parts[..] {
            [] => self.parts = vec![HashMap::default()],
            [only] if only.len() >= SPLIT_AT => self.reserve(2 * SPLIT_AT),
            _ => {}
        }
        let part = self.part_of(print);
        &mut self.parts[part]
    }

    /// Makes room for this many in all, if that is many.
    pub fn reserve(&mut self, total: usize) {
        if total > SPLIT_AT && self.parts.len() < PARTS {
            let part = |_| HashMap::with_capacity_and_hasher(total / PARTS, Default::default());
            let old = std::mem::replace(&mut self.parts, (0..PARTS).map(part).collect());
            for (print, value) in old.into_iter().flatten() {
                self.part_mut(print).insert(print, value);
            }
        }
    }

    /// Roughly how many bytes of memory this takes.
    pub fn weight(&self) -> usize {
        let slots = self.parts.iter().map(HashMap::capacity).sum::<usize>() * 8 / 7;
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
        let print = |number: usize| keyring.fingerprint(Purpose::Buyer, &[&number.to_le_bytes()]);
        let (mut register, count) = (Register::default(), SPLIT_AT + 1000);
        assert_eq!(register.get(print(0)), None);
        for number in 0..count {
            register
                .part_mut(print(number))
                .insert(print(number), number);
        }
        assert_eq!(register.parts.len(), PARTS);
        assert!((0..count).all(|number| register.get(print(number)) == Some(&number)));
        assert_eq!(register.get(print(count)), None);
    }
}
