//! One queue with a batch's joins and endings laid over it.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::keyring::Fingerprint;
use crate::queue::{Arrival, MemberStatus, Queue};
use crate::{Code, Refusal};

const MAX_MEMBERS: u32 = 5_000_000;
/// Without it, one buyer could fill a queue by leaving and joining again.
const MAX_JOINS_PER_BUYER: usize = 100;

pub(super) struct Overlay<'a> {
    pub base: &'a Queue,
    /// The buyers who have joined, in order.
    joined: Vec<Fingerprint>,
    joined_by_buyer: HashMap<Fingerprint, SmallVec<[Arrival; 1]>>,
    statuses: HashMap<Arrival, MemberStatus>,
    /// Those before this who were waiting have been closed.
    closed_before: Arrival,
    count_waiting: u32,
    awaits_shuffle: bool,
    /// The ranks that a shuffle gives are not known until it has been applied to memory.
    pub is_shuffled_now: bool,
}

impl<'a> Overlay<'a> {
    pub fn new(base: &'a Queue) -> Self {
        Self {
            base,
            joined: Vec::new(),
            joined_by_buyer: HashMap::default(),
            statuses: HashMap::default(),
            closed_before: Arrival(0),
            count_waiting: base.count_waiting(),
            awaits_shuffle: base.awaits_shuffle(),
            is_shuffled_now: false,
        }
    }

    pub fn len(&self) -> u32 {
        self.base.len() + self.joined.len() as u32
    }

    pub fn count_waiting(&self) -> u32 {
        self.count_waiting
    }

    /// A buyer's members, the latest first.
    pub fn history(&self, buyer: Fingerprint) -> impl Iterator<Item = Arrival> {
        let joined = self.joined_by_buyer.get(&buyer).into_iter().flatten();
        joined.rev().copied().chain(self.base.history(buyer))
    }

    pub fn buyer(&self, arrival: Arrival) -> Fingerprint {
        match arrival.0.checked_sub(self.base.len()) {
            Some(index) => self.joined[index as usize],
            None => self.base.buyer(arrival),
        }
    }

    pub fn status(&self, arrival: Arrival) -> MemberStatus {
        let status = match self.statuses.get(&arrival) {
            Some(status) => *status,
            None if arrival.0 < self.base.len() => self.base.status(arrival),
            None => MemberStatus::Waiting,
        };
        if status == MemberStatus::Waiting && arrival < self.closed_before {
            return MemberStatus::Closed;
        }
        status
    }

    pub fn is_waiting(&self, arrival: Arrival) -> bool {
        self.status(arrival) == MemberStatus::Waiting
    }

    pub fn check_has_room(&self, buyer: Fingerprint) -> Result<(), Refusal> {
        if self.len() >= MAX_MEMBERS {
            return Err(
                Code::LimitReached.because(format!("the queue is full: it takes {MAX_MEMBERS}"))
            );
        }
        if self.history(buyer).count() >= MAX_JOINS_PER_BUYER {
            return Err(Code::LimitReached.because(format!(
                "a buyer can join a queue {MAX_JOINS_PER_BUYER} times"
            )));
        }
        Ok(())
    }

    pub fn join(&mut self, buyer: Fingerprint, lot: Option<u64>) -> Arrival {
        assert!(
            lot.is_some() || !self.awaits_shuffle,
            "a shuffle was skipped"
        );
        let arrival = Arrival(self.len());
        self.joined.push(buyer);
        self.joined_by_buyer.entry(buyer).or_default().push(arrival);
        self.count_waiting += 1;
        self.awaits_shuffle = lot.is_some();
        arrival
    }

    pub fn end(&mut self, arrival: Arrival, status: MemberStatus) {
        if self.is_waiting(arrival) {
            self.count_waiting -= 1;
        }
        self.statuses.insert(arrival, status);
    }

    pub fn close(&mut self) {
        self.closed_before = Arrival(self.len());
        self.count_waiting = 0;
    }

    /// Says whether there was anyone to shuffle.
    pub fn shuffle(&mut self) -> bool {
        self.is_shuffled_now |= self.awaits_shuffle;
        std::mem::take(&mut self.awaits_shuffle)
    }
}
