//! What a batch does to an inventory's queues. These are part of the stored format. Each records an
//! outcome and not a rule, so a later release may decide differently and still replay them.

use serde::{Deserialize, Serialize};

use super::{Arrival, Joins, Movement};
use crate::Moment;
use crate::keyring::{Fingerprint, Serial};
use crate::time::as_millis;
use crate::values::PhaseName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueId {
    List,
    /// Rooms are numbered in the order in which they were added.
    Room(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueEffect {
    RoomAdded(Option<PhaseName>),
    RoomDropped(usize),
    /// A buyer who comes before a shuffle has a lot.
    Joined {
        room: usize,
        buyer: Fingerprint,
        lot: Option<u64>,
    },
    Moved(usize, Box<Movement>),
    /// As JSON. Demands are numbered in the order in which they were added.
    DemandAdded(String),
    Entered {
        buyer: Fingerprint,
        lot: Option<u64>,
        demand: u32,
    },
    /// An entry was the answer to an idempotency key other than its own.
    Repeated(Arrival),
    /// An entry becomes this order.
    Served(Arrival, Serial),
    /// Every entry that was waiting is closed.
    ListClosed,
    /// The same for the entries with this demand.
    GroupClosed(u32),
    /// Those who have a lot are put in its ascending order.
    Shuffled(QueueId),
    Withdrawn(QueueId, Arrival),
    /// This member's buyer was erased.
    Forgotten(QueueId, Arrival),
    Planned(Agenda),
    /// A sale is being deleted, and has this many rows left.
    RowsRemoved(Joins),
}

/// When the queues must next be looked at, even if nobody asks for anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agenda {
    /// Present while an entry waits or a draw is to come. While it lies in the past, free units may be owed
    /// to entries.
    #[serde(with = "as_millis")]
    pub list: Option<Moment>,
    #[serde(with = "as_millis")]
    pub rooms: Option<Moment>,
    /// For a run whose entries wait, the digest of the train's definition under which none could be filled.
    pub train: Option<u64>,
}

impl Agenda {
    pub fn next(self) -> Option<Moment> {
        self.list.into_iter().chain(self.rooms).min()
    }

    pub fn is_list_due(self, now: Moment) -> bool {
        self.list.is_some_and(|due| due <= now)
    }
}
