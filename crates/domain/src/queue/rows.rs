//! What a batch writes to the table of entries and places.
//!
//! An entry's row holds what memory does not: its buyer, passengers and metadata. A place's row only
//! lets an erasure find it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Agenda, Arrival, Demand, Entry, MemberStatus};
use crate::keyring::{Fingerprint, OrderId};
use crate::values::BuyerId;

/// The numbers are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowKind {
    Entry = 0,
    Place = 1,
}

/// How many rows of each kind an inventory has. They are numbered from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Joins {
    pub entries: u32,
    pub places: u32,
}

impl Joins {
    pub fn total(self) -> u64 {
        u64::from(self.entries) + u64::from(self.places)
    }
}

/// A row that names a buyer.
#[derive(Clone, Copy, Debug)]
pub struct JoinRow {
    pub kind: RowKind,
    pub number: u32,
    /// The change that made it, which names the buyer too.
    pub version: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct EndedEntry {
    pub arrival: Arrival,
    pub status: MemberStatus,
    pub order: Option<OrderId>,
}

pub struct ErasedRows {
    pub rows: Vec<JoinRow>,
    /// What the entries that had an access code ask for, without it.
    pub demands: Vec<(Arrival, Demand)>,
    pub pseudonym: BuyerId,
    pub pseudonym_hash: Fingerprint,
}

/// They are written in the order of these fields.
#[derive(Default)]
pub struct QueueRows {
    pub entries: Vec<Arc<Entry>>,
    pub places: Vec<(u32, Fingerprint)>,
    pub ended: Vec<EndedEntry>,
    pub erased: Vec<ErasedRows>,
    /// The rows past these counts are deleted.
    pub keep: Option<Joins>,
    /// Present if the inventory's wake-up must be written.
    pub agenda: Option<Agenda>,
}
