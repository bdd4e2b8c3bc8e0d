//! Counting requests by sender, second by second. Its memory is bounded by one second's requests.

use foldhash::HashMap;
use parking_lot::Mutex;
use rushgate_domain::keyring::Fingerprint;
use rushgate_domain::{Moment, Refusal};

use super::permit_request::Denial;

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
        let mut window = self.shards[sender as usize % SHARDS].lock();
        let second = now.millis() / 1000;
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

/// The limit on how often one buyer may ask.
pub(crate) struct BuyerRates(Limiter);

impl BuyerRates {
    pub fn new(per_second: u32) -> Self {
        Self(Limiter::new(per_second))
    }

    /// Counts a request on this node, and returns how many to charge across nodes. A buyer's first
    /// request of a second is charged only with their second, so a crowd of people who each ask once
    /// costs Redis nothing.
    pub fn count(&self, buyer: Fingerprint, now: Moment) -> Result<u32, Refusal> {
        match self.0.count(buyer.number(), now) {
            None => Err(Denial::TooOften.into()),
            Some(1) => Ok(0),
            Some(2) => Ok(2),
            Some(_) => Ok(1),
        }
    }
}
