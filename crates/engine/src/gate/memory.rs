//! The gate's sets in this process, for a node that has no Redis or has lost it.

use foldhash::HashMap;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId};

use super::room::{Entry, ROOM_SIZE, Standing};
use super::{Claim, Verdict};

/// Past this many, further cooldowns go unrecorded, so that memory stays bounded.
const MOST_COOLDOWNS: usize = 2_000_000;

#[derive(Default)]
pub(super) struct Tokens {
    holders: HashMap<Fingerprint, u64>,
    pools: HashMap<u64, u32>,
    cooling: HashMap<Fingerprint, Moment>,
}

impl Tokens {
    pub fn take(&mut self, claim: &Claim, now: Moment) -> Verdict {
        if claim.cooldown_seconds > 0 {
            if let Some(until) = self
                .cooling
                .get(&claim.holder)
                .filter(|until| **until > now)
            {
                return Verdict::CoolingDown {
                    millis: (until.millis() - now.millis()) as u32,
                };
            }
            if self.cooling.len() < MOST_COOLDOWNS {
                self.cooling
                    .insert(claim.holder, now.plus_seconds(claim.cooldown_seconds));
            }
        }
        if self.holders.contains_key(&claim.holder) {
            return Verdict::OwnLock;
        }
        if self.pools.get(&claim.pool).copied().unwrap_or(0) >= claim.tokens {
            return Verdict::NoToken;
        }
        *self.pools.entry(claim.pool).or_default() += 1;
        self.holders.insert(claim.holder, claim.pool);
        Verdict::Granted
    }

    pub fn release(&mut self, holder: Fingerprint) {
        if let Some(taken) = self
            .holders
            .remove(&holder)
            .and_then(|pool| self.pools.get_mut(&pool))
        {
            *taken -= 1;
        }
    }

    pub fn sweep(&mut self, now: Moment) {
        self.pools.retain(|_, taken| *taken > 0);
        self.cooling.retain(|_, until| *until > now);
    }
}

#[derive(Default)]
pub(super) struct Rooms(HashMap<InventoryId, Room>);

#[derive(Default)]
struct Room {
    lots: HashMap<Fingerprint, u64>,
    /// Every lot. It is sorted when a rank is first needed, which is after the opening.
    order: Vec<(u64, Fingerprint)>,
    is_sorted: bool,
    frontier: Vec<u8>,
    keep_until: Moment,
}

impl Rooms {
    pub fn look_up(
        &mut self,
        inventory: InventoryId,
        buyer: Fingerprint,
        entry: Option<Entry>,
        ranked: bool,
    ) -> Standing {
        let room = match entry {
            Some(_) => self.0.entry(inventory).or_default(),
            None if let Some(room) = self.0.get_mut(&inventory) => room,
            None => return Standing::default(),
        };
        let size = room.order.len() as u64;
        if let Some(entry) = entry.filter(|_| size < ROOM_SIZE && !room.lots.contains_key(&buyer)) {
            let lot = entry.lot + if entry.is_late { size } else { 0 };
            room.is_sorted &= entry.is_late;
            room.lots.insert(buyer, lot);
            room.order.push((lot, buyer));
            room.keep_until = entry.keep_until;
        }
        if ranked && !std::mem::replace(&mut room.is_sorted, true) {
            room.order.sort_unstable();
        }
        let rank = |lot: &u64| room.order.partition_point(|other| *other < (*lot, buyer)) as u64;
        Standing {
            rank: room.lots.get(&buyer).map(rank),
            size: room.order.len() as u64,
            frontier: room.frontier.clone(),
        }
    }

    pub fn swap_frontier(&mut self, inventory: InventoryId, old: &[u8], new: Vec<u8>) -> bool {
        let room = self
            .0
            .get_mut(&inventory)
            .filter(|room| room.frontier == old);
        room.map(|room| room.frontier = new).is_some()
    }

    pub fn sweep(&mut self, now: Moment) {
        self.0.retain(|_, room| room.keep_until > now);
    }
}
