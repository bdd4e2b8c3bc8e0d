//! Tokens that rise across different majorities.
//!
//! Each node has a counter. A token is above the counters of the nodes that granted the lock, and is
//! stored on a majority that holds the lock before it is used. Any later majority shares a node with
//! that one. A request carries a proposal, which the nodes store as they grant; if it was above all
//! their counters, no second round is needed.
//!
//! A node that loses its counter starts again from its clock at the end of its sitting out. Tokens
//! never run ahead of the fastest clock, so that is high enough if the clocks differ by less than
//! the longest lease.

use tokio::time::Instant;

/// Guesses a token that is above every counter.
#[derive(Default)]
pub(super) struct Proposer {
    seen: Option<(u64, Instant)>,
    last: u64,
}

impl Proposer {
    /// All clients advance what they last saw at half the clock's rate. A later request then tends
    /// to carry a higher proposal, whoever sends it, and none can overtake the clock.
    pub fn propose(&mut self, now: Instant) -> u64 {
        self.last = self.advanced(now).max(self.last + 1);
        self.last
    }

    pub fn observe(&mut self, token: u64, now: Instant) {
        if token > self.advanced(now) {
            self.seen = Some((token, now));
        }
        self.last = self.last.max(token);
    }

    fn advanced(&self, now: Instant) -> u64 {
        self.seen.map_or(0, |(token, then)| {
            token + (now - then).as_micros() as u64 / 2
        })
    }
}

/// The token for a grant, given the granting nodes' counters from before the request. Unless it is
/// the proposal, it has yet to be stored.
pub(super) fn settle(proposal: u64, counters: impl Iterator<Item = u64>) -> u64 {
    counters.map(|counter| counter + 1).fold(proposal, u64::max)
}

#[cfg(test)]
mod model;
