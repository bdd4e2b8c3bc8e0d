//! An ordered list of buyers.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::buyer_index::BuyerIndex;
use super::rank_set::RankSet;
use crate::keyring::Fingerprint;

/// A member's number in the order of joining, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Arrival(pub u32);

/// A member's number in the order of being served, from 0. Only a shuffle makes it differ from the arrival.
pub type Rank = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = EntryStatus)]
pub enum MemberStatus {
    Waiting,
    Served,
    Withdrawn,
    Closed,
}

impl MemberStatus {
    pub const ALL: [Self; 4] = [Self::Waiting, Self::Served, Self::Withdrawn, Self::Closed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Served => "served",
            Self::Withdrawn => "withdrawn",
            Self::Closed => "closed",
        }
    }
}

struct Member {
    buyer: Fingerprint,
    status: MemberStatus,
}

/// A buyer who joins again is a new member, and only their latest can be waiting.
#[derive(Default)]
pub struct Queue {
    members: Vec<Member>,
    latest: BuyerIndex,
    /// The member before this one of the same buyer.
    previous: HashMap<Arrival, Arrival>,
    /// The lots of the last members, who have yet to be shuffled.
    lots: Vec<u64>,
    /// These two reach as far as the last shuffle.
    ranks: Vec<Rank>,
    arrivals: Vec<Arrival>,
    pub(super) waiting: RankSet,
}

impl Queue {
    /// How many have ever joined.
    pub fn len(&self) -> u32 {
        self.members.len() as u32
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn count_waiting(&self) -> u32 {
        self.waiting.len()
    }

    /// How many had joined at the last shuffle.
    pub fn count_shuffled(&self) -> u32 {
        self.arrivals.len() as u32
    }

    pub fn awaits_shuffle(&self) -> bool {
        !self.lots.is_empty()
    }

    pub fn latest(&self, buyer: Fingerprint) -> Option<Arrival> {
        self.latest.get(buyer, |arrival| self.buyer(arrival))
    }

    /// A buyer's members, the latest first.
    pub(crate) fn history(&self, buyer: Fingerprint) -> impl Iterator<Item = Arrival> {
        std::iter::successors(self.latest(buyer), |later| {
            self.previous.get(later).copied()
        })
    }

    pub fn buyer(&self, arrival: Arrival) -> Fingerprint {
        self.members[arrival.0 as usize].buyer
    }

    pub fn status(&self, arrival: Arrival) -> MemberStatus {
        self.members[arrival.0 as usize].status
    }

    pub fn rank(&self, arrival: Arrival) -> Rank {
        let shuffled = self.ranks.get(arrival.0 as usize);
        shuffled.copied().unwrap_or(arrival.0)
    }

    pub fn at_rank(&self, rank: Rank) -> Arrival {
        let shuffled = self.arrivals.get(rank as usize);
        shuffled.copied().unwrap_or(Arrival(rank))
    }

    /// The lot of a member who has yet to be shuffled.
    pub(crate) fn lot(&self, arrival: Arrival) -> Option<u64> {
        let index = arrival.0.checked_sub(self.first_with_lot())?;
        self.lots.get(index as usize).copied()
    }

    fn first_with_lot(&self) -> u32 {
        self.len() - self.lots.len() as u32
    }

    /// Gives nothing for a member without a lot behind one who has one.
    pub(super) fn join(&mut self, buyer: Fingerprint, lot: Option<u64>) -> Option<Arrival> {
        if lot.is_none() && self.awaits_shuffle() {
            return None;
        }
        let arrival = Arrival(self.len());
        self.members.push(Member {
            buyer,
            status: MemberStatus::Waiting,
        });
        self.lots.extend(lot);
        self.waiting.insert(arrival.0);
        let buyer_of = |arrival: Arrival| self.members[arrival.0 as usize].buyer;
        if let Some(previous) = self.latest.remove(buyer, buyer_of) {
            self.previous.insert(arrival, previous);
        }
        self.latest.insert(arrival, buyer_of);
        Some(arrival)
    }

    /// Ends a member's wait, and returns their rank.
    pub(super) fn end(&mut self, arrival: Arrival, status: MemberStatus) -> Option<Rank> {
        self.members.get_mut(arrival.0 as usize)?.status = status;
        let rank = self.rank(arrival);
        self.waiting.remove(rank);
        Some(rank)
    }

    pub(super) fn close(&mut self) {
        for member in &mut self.members {
            if member.status == MemberStatus::Waiting {
                member.status = MemberStatus::Closed;
            }
        }
        self.waiting = RankSet::default();
    }

    /// They then take up no position among those who stayed.
    pub(super) fn give_last_lots_to_those_who_left(&mut self) {
        let members = &self.members[self.first_with_lot() as usize..];
        for (lot, member) in self.lots.iter_mut().zip(members) {
            if member.status != MemberStatus::Waiting {
                *lot = u64::MAX;
            }
        }
    }

    /// Of two members with the same lot, the earlier goes first.
    pub(super) fn shuffle(&mut self) {
        let first = self.first_with_lot();
        let mut drawn: Vec<_> = std::mem::take(&mut self.lots)
            .into_iter()
            .zip(first..)
            .collect();
        drawn.sort_unstable();
        self.arrivals
            .extend((self.count_shuffled()..first).map(Arrival));
        self.arrivals
            .extend(drawn.into_iter().map(|(_, arrival)| Arrival(arrival)));
        self.ranks.extend(self.ranks.len() as u32..self.len());
        for rank in first..self.len() {
            self.ranks[self.arrivals[rank as usize].0 as usize] = rank;
        }
        for arrival in first as usize..self.members.len() {
            if self.members[arrival].status == MemberStatus::Waiting {
                self.waiting.insert(self.ranks[arrival]);
            } else {
                self.waiting.remove(self.ranks[arrival]);
            }
        }
    }

    /// Takes this member's buyer out of memory. The member stays.
    pub(super) fn forget(&mut self, arrival: Arrival) -> Option<()> {
        let buyer = self.members.get(arrival.0 as usize)?.buyer;
        self.latest
            .remove(buyer, |arrival| self.members[arrival.0 as usize].buyer);
        self.members[arrival.0 as usize].buyer = Fingerprint::NOBODY;
        Some(())
    }

    pub(super) fn estimated_bytes(&self) -> usize {
        self.latest.estimated_bytes() + self.members.len() * (size_of::<Member>() + 8)
    }
}
