//! Waiting rooms in this process, for a node that has no Redis or has lost it.

use foldhash::HashMap;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId};

use super::room_types::{MAX_PLACES, NewPlace, RoomView};

#[derive(Default)]
pub(super) struct MemoryRooms(HashMap<InventoryId, Room>);

#[derive(Default)]
struct Room {
    lots: HashMap<Fingerprint, u64>,
    /// Every lot. It is sorted when a rank is first needed, which is after the opening.
    order: Vec<(u64, Fingerprint)>,
    is_sorted: bool,
    frontier: Vec<u8>,
    keep_until: Moment,
}

impl MemoryRooms {
    pub fn look_up(
        &mut self,
        inventory: InventoryId,
        buyer: Fingerprint,
        new_place: Option<NewPlace>,
        needs_rank: bool,
    ) -> RoomView {
        let room = match new_place {
            Some(_) => self.0.entry(inventory).or_default(),
            None if let Some(room) = self.0.get_mut(&inventory) => room,
            None => return RoomView::default(),
        };
        let size = room.order.len() as u64;
        if let Some(place) =
            new_place.filter(|_| size < MAX_PLACES && !room.lots.contains_key(&buyer))
        {
            let lot = place.lot + if place.is_late { size } else { 0 };
            room.is_sorted &= place.is_late;
            room.lots.insert(buyer, lot);
            room.order.push((lot, buyer));
            room.keep_until = place.keep_until;
        }
        if needs_rank && !std::mem::replace(&mut room.is_sorted, true) {
            room.order.sort_unstable();
        }
        let rank = |lot: &u64| room.order.partition_point(|other| *other < (*lot, buyer)) as u64;
        RoomView {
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
