//! What a transaction is given, and what it asks of the store.

use rushgate_domain::Moment;
use rushgate_domain::change::Change;
use rushgate_domain::keyring::{InventoryId, Keyring, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::queue::{Arrival, Entry};
use rushgate_store::{LockRequest, Locked, Versions, WriteRequest};

use super::batch::{Batch, entries};
use crate::cache::Cache;
use crate::catalog::Catalog;
use crate::clock::Tick;

/// How many changes other nodes are likely to have made to a shared inventory since our last turn.
const EXPECTED_CHANGES: u64 = 16;

/// What each step is given.
pub(super) struct Input<'a> {
    pub batches: &'a mut [Batch],
    pub cache: &'a Cache,
    pub catalog: &'a Catalog,
    pub keyring: &'a Keyring,
    pub tick: Tick,
    pub now: Moment,
}

pub(super) enum Request {
    Lock(LockRequest),
    SyncCatalog,
    ReadChanges(Vec<Versions>),
    ReadOrders(Vec<(InventoryId, Vec<Serial>)>),
    ReadEntries(Vec<(InventoryId, Vec<Arrival>)>),
    Write(WriteRequest),
    /// Nothing had to be written, and the commands are answered.
    RollBack,
}

pub(super) enum Reply {
    Locked(Locked),
    Changes(Vec<(InventoryId, Change)>),
    Orders(Vec<Order>),
    Entries(Vec<Entry>),
    Done,
}

impl Request {
    pub fn lock(batches: &[Batch], now: Moment) -> Self {
        let mut request = LockRequest::default();
        for entry in entries(batches) {
            let version = entry.version().number;
            request.ids.push(entry.id);
            if version == 0 {
                request
                    .not_yet_inserted
                    .push((entry.id, entry.name.clone()));
            }
            if entry.is_shared(now) {
                request
                    .expected_changes
                    .push((entry.id, version + 1..=version + EXPECTED_CHANGES));
            }
            request.locks_catalog |= matches!(entry.name, InventoryName::Run(..));
        }
        Self::Lock(request)
    }
}
