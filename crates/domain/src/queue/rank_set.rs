//! A set of ranks that can quickly say how many of them lie below a given one.

use super::Rank;

const WORDS_PER_BLOCK: usize = 32;

/// One bit for each rank, and a count for each block of them.
#[derive(Default)]
pub(super) struct RankSet {
    words: Vec<u64>,
    blocks: Vec<u32>,
    len: u32,
}

fn locate(rank: Rank) -> (usize, u64) {
    (rank as usize / 64, 1 << (rank % 64))
}

impl RankSet {
    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn contains(&self, rank: Rank) -> bool {
        let (word, bit) = locate(rank);
        self.words.get(word).is_some_and(|word| word & bit != 0)
    }

    pub fn insert(&mut self, rank: Rank) {
        let (word, bit) = locate(rank);
        if word >= self.words.len() {
            self.words.resize(word + 1, 0);
            self.blocks.resize(word / WORDS_PER_BLOCK + 1, 0);
        }
        if !self.contains(rank) {
            self.words[word] |= bit;
            self.blocks[word / WORDS_PER_BLOCK] += 1;
            self.len += 1;
        }
    }

    pub fn remove(&mut self, rank: Rank) {
        let (word, bit) = locate(rank);
        if self.contains(rank) {
            self.words[word] &= !bit;
            self.blocks[word / WORDS_PER_BLOCK] -= 1;
            self.len -= 1;
        }
    }

    pub fn count_below(&self, rank: Rank) -> u32 {
        let (word, bit) = locate(rank);
        let Some(own_word) = self.words.get(word) else {
            return self.len;
        };
        let block = word / WORDS_PER_BLOCK;
        let in_blocks: u32 = self.blocks[..block].iter().sum();
        let words = self.words[block * WORDS_PER_BLOCK..word].iter();
        let in_words: u32 = words.map(|word| word.count_ones()).sum();
        in_blocks + in_words + (own_word & (bit - 1)).count_ones()
    }

    /// How many lie from `start` up to, and not including, `end`.
    pub fn count_between(&self, start: Rank, end: Rank) -> u32 {
        self.count_below(end)
            .saturating_sub(self.count_below(start))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_counts_as_a_sorted_set_does() {
        let mut set = RankSet::default();
        let mut model = BTreeSet::new();
        for step in 0..9000u32 {
            let rank = step * step % 7001;
            if step % 3 == 0 {
                set.remove(rank);
                model.remove(&rank);
            } else {
                set.insert(rank);
                model.insert(rank);
            }
        }
        for rank in 0..7100 {
            assert_eq!(set.contains(rank), model.contains(&rank));
            assert_eq!(set.count_below(rank) as usize, model.range(..rank).count());
        }
    }
}
