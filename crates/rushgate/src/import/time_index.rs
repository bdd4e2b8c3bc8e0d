//! Finding the entries that are nearest in time, without comparing everything with everything.

/// How many entries a search looks at on each side of its time, and how many of those it gives.
const MAX_SCANNED: usize = 128;
const MAX_FOUND: usize = 8;

/// Values by a key and a time.
pub struct TimeIndex<K>(Vec<(K, u32, usize)>);

impl<K: Ord + Copy> TimeIndex<K> {
    pub fn new(entries: impl Iterator<Item = (K, u32, usize)>) -> Self {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_unstable();
        Self(entries)
    }

    /// A few wanted values of `key` that are at most `window` seconds from `time`, nearest first.
    pub fn near(
        &self,
        key: K,
        time: u32,
        window: u32,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let middle = self.0.partition_point(|it| (it.0, it.1) < (key, time));
        let (earlier, later) = self.0.split_at(middle);
        let mut found = Vec::new();
        let sides: [&mut dyn Iterator<Item = &(K, u32, usize)>; 2] =
            [&mut earlier.iter().rev(), &mut later.iter()];
        for side in sides {
            let close = side.take_while(|it| it.0 == key && it.1.abs_diff(time) <= window);
            let wanted = close.take(MAX_SCANNED).filter(|it| is_wanted(it.2));
            found.extend(wanted.take(MAX_FOUND).map(|it| (it.1.abs_diff(time), it.2)));
        }
        found.sort_unstable();
        found.into_iter().map(|(_, value)| value).collect()
    }
}
