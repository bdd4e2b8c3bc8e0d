//! Counting requests by sender, second by second. Its memory is bounded by one second's requests.

use foldhash::HashMap;
use parking_lot::Mutex;
use rushgate_domain::Moment;

const SHARDS: usize = 16;

pub struct Limiter {
    per_second: u32,
    shards: [Mutex<Window>; SHARDS],
}

#[derive(Default)]
struct Window {
    second: i64,
    counts: HashMap<u64, u32>,
}

impl Limiter {
    pub fn new(per_second: u32) -> Self {
        Self {
            per_second,
            shards: Default::default(),
        }
    }

    /// Which of the sender's requests in this second it is, or `None` past the limit.
    pub fn count(&self, sender: u64, now: Moment) -> Option<u32> {
        let (mut window, second) = (
            self.shards[sender as usize % SHARDS].lock(),
            now.millis() / 1000,
        );
        // A request that was timed just before the turn of the second must not turn it back.
        if second != window.second && second != window.second - 1 {
            window.second = second;
            window.counts.clear();
        }
        let count = window.counts.entry(sender).or_default();
        *count += 1;
        Some(*count).filter(|count| *count <= self.per_second)
    }
}
