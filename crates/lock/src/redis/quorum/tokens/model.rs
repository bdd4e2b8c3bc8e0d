//! A seeded model of five nodes with skewed clocks, which are wiped at random, and of clients that
//! reach a different majority each time.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use super::{Proposer, settle};

const LONGEST_LEASE: u64 = 1_000_000;

struct Rules {
    write_back: bool,
    /// The most that two nodes' clocks differ, in microseconds.
    skew: u64,
}

struct Node {
    clock_ahead: u64,
    counter: u64,
    ready_at: u64,
}

impl Node {
    fn wipe(&mut self, now: u64) {
        self.ready_at = now + LONGEST_LEASE;
        self.counter = self.ready_at + self.clock_ahead;
    }
}

/// Whether every token of one run was above the one before.
fn tokens_rise(seed: u64, rules: &Rules) -> bool {
    let (mut random, start) = (StdRng::seed_from_u64(seed), Instant::now());
    let mut node = |_| Node {
        clock_ahead: random.random_range(0..rules.skew),
        counter: 0,
        ready_at: 0,
    };
    let mut nodes: [Node; 5] = std::array::from_fn(&mut node);
    nodes.iter_mut().for_each(|node| node.wipe(0));
    let mut clients: [Proposer; 3] = Default::default();
    let (mut now, mut last) = (0, 0);
    for _ in 0..300 {
        now += if random.random_bool(0.2) {
            LONGEST_LEASE / 2
        } else {
            random.random_range(2..200)
        };
        if random.random_bool(0.05) {
            let count = random.random_range(1..=5);
            nodes.shuffle(&mut random);
            nodes[..count].iter_mut().for_each(|node| node.wipe(now));
        }
        let client = &mut clients[random.random_range(0..3)];
        if random.random_bool(0.2) {
            *client = Proposer::default();
        }
        nodes.shuffle(&mut random);
        let ready = nodes.iter_mut().filter(|node| node.ready_at <= now);
        let mut reached: Vec<_> = ready.take(random.random_range(1..=5)).collect();
        let moment = start + Duration::from_micros(now);
        let proposal = client.propose(moment);
        // The client goes on after three answers, though more nodes may have had the request.
        let token = settle(proposal, reached.iter().take(3).map(|node| node.counter));
        reached
            .iter_mut()
            .for_each(|node| node.counter = node.counter.max(proposal));
        if reached.len() < 3 {
            continue;
        }
        if token != proposal && rules.write_back {
            client.observe(token, moment);
            reached.shuffle(&mut random);
            reached.truncate(random.random_range(1..=5));
            reached
                .iter_mut()
                .for_each(|node| node.counter = node.counter.max(token));
            if reached.len() < 3 {
                continue;
            }
        }
        if token <= std::mem::replace(&mut last, token) {
            return false;
        }
    }
    last > 0
}

#[test]
fn tokens_rise_across_majorities_and_wipes_while_clocks_differ_by_less_than_the_longest_lease() {
    let rules = Rules {
        write_back: true,
        skew: LONGEST_LEASE,
    };
    assert_eq!((0..500).find(|&seed| !tokens_rise(seed, &rules)), None);
}

#[test]
fn tokens_fall_without_the_write_back_or_with_clocks_further_apart() {
    for (write_back, skew) in [(false, LONGEST_LEASE), (true, 20 * LONGEST_LEASE)] {
        assert!((0..500).any(|seed| !tokens_rise(seed, &Rules { write_back, skew })));
    }
}
