//! The stored queue. Waiting rooms, the waiting list and the draw are all a [`Queue`] of buyers within
//! an inventory. They differ in how its order is set, and in what those at its head receive: a pass in
//! a room, and an order on the list.

mod buyer_index;
mod effect;
mod list;
mod members;
mod pass;
mod rank_set;
mod room;
mod rows;

pub use effect::{Agenda, QueueEffect, QueueId};
use foldhash::HashMap;
pub use list::{
    Demand, DemandedTrip, Draw, DrawSettings, Entry, EntryId, EntryState, List, LoadedEntries,
};
pub use members::{Arrival, MemberStatus, Queue, Rank};
pub use pass::{Pass, PassCheck};
pub(crate) use room::{Conditions, Uncommitted};
pub use room::{Movement, Pacing, Place, Progress, Room};
pub use rows::{EndedEntry, ErasedRows, JoinRow, Joins, QueueRows, RowKind};

use crate::Moment;
use crate::change::BatchId;
use crate::keyring::Fingerprint;
use crate::values::PhaseName;

/// All the queues of one inventory.
#[derive(Default)]
pub struct Queues {
    pub list: List,
    /// Effects name a room by its position here, so one that is dropped leaves an empty one behind.
    pub(crate) rooms: Vec<Room>,
    room_of_phase: HashMap<Option<PhaseName>, usize>,
    pub joins: Joins,
    pub agenda: Agenda,
}

impl Queues {
    /// The queues of an archived sale, which knows only how many rows it has.
    pub(crate) fn archived(joins: Joins) -> Self {
        Self {
            joins,
            ..Self::default()
        }
    }

    /// The room of a phase, or of an inventory without phases, and its position.
    pub fn room(&self, phase: &Option<PhaseName>) -> Option<(usize, &Room)> {
        let position = *self.room_of_phase.get(phase)?;
        Some((position, &self.rooms[position]))
    }

    pub(crate) fn phases(&self) -> impl Iterator<Item = (&Option<PhaseName>, usize)> {
        let rooms = self.rooms.iter().enumerate();
        rooms
            .filter(|(_, room)| !room.queue.is_empty())
            .map(|(position, room)| (&room.phase, position))
    }

    /// Gives nothing if the effect does not fit what is in memory.
    pub(crate) fn apply(&mut self, effect: &QueueEffect, batch: BatchId, at: Moment) -> Option<()> {
        match effect {
            QueueEffect::RoomAdded(phase) => {
                self.room_of_phase.insert(phase.clone(), self.rooms.len());
                self.rooms.push(Room::new(phase.clone()));
            }
            QueueEffect::RoomDropped(position) => {
                let room = std::mem::take(self.rooms.get_mut(*position)?);
                self.room_of_phase.remove(&room.phase);
            }
            QueueEffect::Joined { room, buyer, lot } => {
                self.rooms.get_mut(*room)?.queue.join(*buyer, *lot)?;
                self.joins.places += 1;
            }
            QueueEffect::Moved(room, movement) => self.rooms.get_mut(*room)?.apply(movement, at)?,
            QueueEffect::DemandAdded(json) => self.list.add_demand(json)?,
            QueueEffect::Entered { buyer, lot, demand } => {
                self.list.enter(*buyer, *lot, *demand, batch)?;
                self.joins.entries += 1;
            }
            QueueEffect::Served(arrival, _) => self.list.end(*arrival, MemberStatus::Served)?,
            QueueEffect::Repeated(arrival) => _ = self.list.with_unknown_keys.insert(*arrival),
            QueueEffect::ListClosed => self.list.close(),
            QueueEffect::GroupClosed(group) => self.list.close_group(*group)?,
            QueueEffect::Shuffled(QueueId::List) => self.list.shuffle(),
            QueueEffect::Shuffled(QueueId::Room(room)) => self.rooms.get_mut(*room)?.shuffle(),
            QueueEffect::Withdrawn(QueueId::List, arrival) => {
                self.list.end(*arrival, MemberStatus::Withdrawn)?
            }
            QueueEffect::Withdrawn(QueueId::Room(room), arrival) => {
                self.rooms.get_mut(*room)?.withdraw(*arrival)?
            }
            QueueEffect::Forgotten(QueueId::List, arrival) => self.list.queue.forget(*arrival)?,
            QueueEffect::Forgotten(QueueId::Room(room), arrival) => {
                self.rooms.get_mut(*room)?.queue.forget(*arrival)?
            }
            QueueEffect::Planned(agenda) => self.agenda = *agenda,
            QueueEffect::RowsRemoved(left) => self.joins = *left,
        }
        Some(())
    }

    pub(crate) fn note_order(&mut self, buyer: Fingerprint) {
        self.list.note_order(buyer);
        for room in &mut self.rooms {
            room.note_order(buyer);
        }
    }

    /// Roughly how many bytes of memory this takes.
    pub(crate) fn estimated_bytes(&self) -> usize {
        let rooms = self.rooms.iter().map(|room| room.queue.estimated_bytes());
        self.list.estimated_bytes() + rooms.sum::<usize>()
    }
}
