//! The waiting list: a queue whose head receives orders.
//!
//! Entries that ask for the same are grouped. If the first of a group does not fit the free units, neither
//! do the others, so passing over a million entries takes one check.

mod demand;
mod draw;
mod entry;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use demand::{Demand, DemandedTrip};
pub use draw::{Draw, DrawSettings};
pub use entry::{Entry, EntryId, EntryState, LoadedEntries};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Arrival, MemberStatus, Queue, Rank};
use crate::change::BatchId;
use crate::keyring::Fingerprint;

pub(crate) struct Group {
    pub demand: Arc<Demand>,
    pub waiting: BTreeSet<Rank>,
}

/// What memory keeps of an entry, besides its place in the queue.
#[derive(Clone, Copy)]
struct Listing {
    group: u32,
    /// What its id was made with.
    salt: u32,
}

#[derive(Default)]
pub struct List {
    pub queue: Queue,
    listings: Vec<Listing>,
    /// By their demand, as JSON.
    pub(crate) groups: IndexMap<Box<str>, Group, RandomState>,
    demand_bytes: usize,
    /// The entries whose buyer got another order while they waited.
    with_other_orders: HashSet<Arrival>,
    pub(crate) with_unknown_keys: HashSet<Arrival>,
    /// The entries before this one were closed before the draw, unless they had ended already.
    closed_before_draw: u32,
}

impl List {
    /// An entry's demand, and the number of its group.
    pub fn demand(&self, arrival: Arrival) -> (u32, &Arc<Demand>) {
        let group = self.listings[arrival.0 as usize].group;
        (group, &self.groups[group as usize].demand)
    }

    /// Whether a limit on its buyer may have held an entry back.
    pub fn has_other_orders(&self, arrival: Arrival) -> bool {
        self.with_other_orders.contains(&arrival)
    }

    pub fn has_ended_before_draw(&self, arrival: Arrival) -> bool {
        arrival.0 < self.closed_before_draw
    }

    /// Takes note that a buyer has an order that is not their waiting entry's.
    pub(crate) fn note_order(&mut self, buyer: Fingerprint) {
        if self.queue.count_waiting() > 0
            && let Some(arrival) = self.queue.latest(buyer)
            && self.queue.status(arrival) == MemberStatus::Waiting
        {
            self.with_other_orders.insert(arrival);
        }
    }

    pub(super) fn add_demand(&mut self, json: &str) -> Option<()> {
        let group = Group {
            demand: serde_json::from_str(json).ok()?,
            waiting: BTreeSet::new(),
        };
        self.demand_bytes += size_of::<Demand>() + 3 * json.len();
        self.groups
            .insert(json.into(), group)
            .is_none()
            .then_some(())
    }

    pub(super) fn enter(
        &mut self,
        buyer: Fingerprint,
        lot: Option<u64>,
        group: u32,
        batch: BatchId,
    ) -> Option<()> {
        let (_, Group { waiting, .. }) = self.groups.get_index_mut(group as usize)?;
        let arrival = self.queue.join(buyer, lot)?;
        // An entry with a lot has no rank before the draw.
        if lot.is_none() {
            waiting.insert(arrival.0);
        }
        self.listings.push(Listing {
            group,
            salt: batch.salt(),
        });
        Some(())
    }

    pub(super) fn end(&mut self, arrival: Arrival, status: MemberStatus) -> Option<()> {
        let rank = self.queue.end(arrival, status)?;
        let (group, _) = self.demand(arrival);
        self.groups[group as usize].waiting.remove(&rank);
        Some(())
    }

    pub(super) fn close(&mut self) {
        if self.queue.awaits_shuffle() {
            self.closed_before_draw = self.queue.len();
        }
        self.queue.close();
        for group in self.groups.values_mut() {
            group.waiting.clear();
        }
    }

    pub(super) fn close_group(&mut self, group: u32) -> Option<()> {
        let (_, group) = self.groups.get_index_mut(group as usize)?;
        for rank in std::mem::take(&mut group.waiting) {
            self.queue
                .end(self.queue.at_rank(rank), MemberStatus::Closed)?;
        }
        Some(())
    }

    pub(super) fn shuffle(&mut self) {
        self.queue.shuffle();
        let mut ranks_by_group = vec![Vec::new(); self.groups.len()];
        for rank in (0..self.queue.len()).filter(|rank| self.queue.waiting.contains(*rank)) {
            let (group, _) = self.demand(self.queue.at_rank(rank));
            ranks_by_group[group as usize].push(rank);
        }
        for (group, ranks) in self.groups.values_mut().zip(ranks_by_group) {
            group.waiting = BTreeSet::from_iter(ranks);
        }
    }

    pub(super) fn estimated_bytes(&self) -> usize {
        self.queue.estimated_bytes()
            + self.listings.len() * (size_of::<Listing>() + 10)
            + self.demand_bytes
    }
}
