//! The part of a store that selling depends on. The engine knows it only through these traits, so
//! the simulator can put a model in its place.

use async_trait::async_trait;
use rushgate_domain::Moment;
use rushgate_domain::change::Change;
use rushgate_domain::keyring::{InventoryId, Keyring, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::queue::{Arrival, Entry};
use rushgate_domain::values::TrainCode;

use crate::feed::{Cursor, JournalPosition, JournalRow};
use crate::trains::{CatalogStamp, StoredTrain};
use crate::{
    Heads, Heartbeat, LockRequest, Locked, Poll, Result, Session, Store, Versions, WriteRequest,
};

pub trait Database: Send + Sync + 'static {
    /// A session for the node's own work.
    fn open_session(&self) -> Box<dyn DatabaseSession>;

    /// A session for a request or a long read, which must not keep the node's own work from a connection.
    fn open_request_session(&self) -> Box<dyn DatabaseSession>;

    fn allows_concurrent_writers(&self) -> bool;
}

/// Each method is described on [`Session`].
#[async_trait]
pub trait DatabaseSession: Send {
    async fn lock(&mut self, request: &LockRequest) -> Result<Locked>;
    async fn store(&mut self, request: &WriteRequest, keyring: &Keyring) -> Result<()>;
    async fn begin_reading(&mut self) -> Result<bool>;
    async fn roll_back(&mut self);
    async fn locked_elsewhere(&mut self, ids: &[InventoryId]) -> Result<Heads>;

    async fn heads(&mut self, ids: &[InventoryId]) -> Result<Heads>;
    async fn changes(&mut self, wanted: &[Versions]) -> Result<Vec<(InventoryId, Change)>>;
    async fn orders(&mut self, wanted: &[(InventoryId, Vec<Serial>)]) -> Result<Vec<Order>>;
    async fn entries(&mut self, wanted: &[(InventoryId, Vec<Arrival>)]) -> Result<Vec<Entry>>;
    async fn inventory_ids(&mut self) -> Result<Vec<InventoryId>>;

    async fn poll(&mut self) -> Result<Poll>;
    async fn write_heartbeat(&mut self, old: Heartbeat, new: Heartbeat) -> Result<()>;
    async fn overdue(&mut self, now: Moment) -> Result<Vec<InventoryName>>;
    async fn wakeups(&mut self, now: Moment) -> Result<Vec<InventoryName>>;
    async fn sequence(&mut self) -> Result<JournalPosition>;
    async fn journal(&mut self, cursor: Cursor, limit: u32) -> Result<Option<Vec<JournalRow>>>;

    async fn catalog_stamp(&mut self) -> Result<CatalogStamp>;
    async fn edited_since(&mut self, stamp: CatalogStamp) -> Result<Option<Vec<TrainCode>>>;
    async fn train_stamps(&mut self) -> Result<Vec<(TrainCode, CatalogStamp)>>;
    async fn trains(&mut self, codes: &[TrainCode]) -> Result<Vec<StoredTrain>>;
}

impl Database for Store {
    fn open_session(&self) -> Box<dyn DatabaseSession> {
        Box::new(self.priority_session())
    }

    fn open_request_session(&self) -> Box<dyn DatabaseSession> {
        Box::new(self.session())
    }

    fn allows_concurrent_writers(&self) -> bool {
        !self.is_embedded()
    }
}

#[async_trait]
impl DatabaseSession for Session {
    async fn lock(&mut self, request: &LockRequest) -> Result<Locked> {
        Self::lock(self, request).await
    }

    async fn store(&mut self, request: &WriteRequest, keyring: &Keyring) -> Result<()> {
        Self::store(self, request, keyring).await
    }

    async fn begin_reading(&mut self) -> Result<bool> {
        Self::begin_reading(self).await
    }

    async fn roll_back(&mut self) {
        Self::roll_back(self).await
    }

    async fn locked_elsewhere(&mut self, ids: &[InventoryId]) -> Result<Heads> {
        Self::locked_elsewhere(self, ids).await
    }

    async fn heads(&mut self, ids: &[InventoryId]) -> Result<Heads> {
        Self::heads(self, ids).await
    }

    async fn changes(&mut self, wanted: &[Versions]) -> Result<Vec<(InventoryId, Change)>> {
        Self::changes(self, wanted).await
    }

    async fn orders(&mut self, wanted: &[(InventoryId, Vec<Serial>)]) -> Result<Vec<Order>> {
        Self::orders(self, wanted).await
    }

    async fn entries(&mut self, wanted: &[(InventoryId, Vec<Arrival>)]) -> Result<Vec<Entry>> {
        Self::entries(self, wanted).await
    }

    async fn inventory_ids(&mut self) -> Result<Vec<InventoryId>> {
        Self::inventory_ids(self).await
    }

    async fn poll(&mut self) -> Result<Poll> {
        Self::poll(self).await
    }

    async fn write_heartbeat(&mut self, old: Heartbeat, new: Heartbeat) -> Result<()> {
        Self::write_heartbeat(self, old, new).await
    }

    async fn overdue(&mut self, now: Moment) -> Result<Vec<InventoryName>> {
        Self::overdue(self, now).await
    }

    async fn wakeups(&mut self, now: Moment) -> Result<Vec<InventoryName>> {
        Self::wakeups(self, now).await
    }

    async fn sequence(&mut self) -> Result<JournalPosition> {
        Self::sequence(self).await
    }

    async fn journal(&mut self, cursor: Cursor, limit: u32) -> Result<Option<Vec<JournalRow>>> {
        Self::journal(self, cursor, limit).await
    }

    async fn catalog_stamp(&mut self) -> Result<CatalogStamp> {
        Self::catalog_stamp(self).await
    }

    async fn edited_since(&mut self, stamp: CatalogStamp) -> Result<Option<Vec<TrainCode>>> {
        Self::edited_since(self, stamp).await
    }

    async fn train_stamps(&mut self) -> Result<Vec<(TrainCode, CatalogStamp)>> {
        Self::train_stamps(self).await
    }

    async fn trains(&mut self, codes: &[TrainCode]) -> Result<Vec<StoredTrain>> {
        Self::trains(self, codes).await
    }
}
