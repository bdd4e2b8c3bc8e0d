//! The store's interface, as a node of the simulation gets it.

use async_trait::async_trait;
use rushgate_domain::Moment;
use rushgate_domain::change::Change;
use rushgate_domain::keyring::{InventoryId, Keyring, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::queue::{Arrival, Entry};
use rushgate_domain::values::TrainCode;
use rushgate_store::feed::{Cursor, JournalPosition, JournalRow};
use rushgate_store::trains::{CatalogStamp, StoredTrain};
use rushgate_store::{
    Database, DatabaseSession, Heads, Heartbeat, LockRequest, Locked, Poll, Result, Versions,
    WriteRequest,
};

use crate::database::Tables;
use crate::network::{Link, Session};
use crate::{scenario, statements};

impl Database for Link {
    fn open_session(&self) -> Box<dyn DatabaseSession> {
        Box::new(Session {
            link: self.clone(),
            transaction: None,
        })
    }

    fn open_request_session(&self) -> Box<dyn DatabaseSession> {
        self.open_session()
    }

    fn allows_concurrent_writers(&self) -> bool {
        true
    }
}

#[async_trait]
impl DatabaseSession for Session {
    async fn lock(&mut self, request: &LockRequest) -> Result<Locked> {
        assert!(self.transaction.is_none(), "a transaction was left open");
        let (transaction, locked) = self
            .send(false, |connection| {
                statements::lock(connection, request.clone())
            })
            .await?;
        self.transaction = Some(transaction);
        Ok(locked)
    }

    async fn store(&mut self, request: &WriteRequest, _: &Keyring) -> Result<()> {
        assert_eq!(self.transaction.is_some(), request.locked_heads.is_some());
        let batch = request.batch.0 as u16;
        self.log(|| {
            let versions: Vec<_> = request
                .writes
                .iter()
                .map(|write| write.change().version.number)
                .collect();
            let how = if self.transaction.is_some() {
                "under the lock"
            } else {
                "optimistically"
            };
            format!("writes batch {batch:04x} {how}, as versions {versions:?}")
        });
        let outcome = self
            .send(true, |connection| {
                statements::store(connection, request.clone())
            })
            .await;
        self.log(|| format!("batch {batch:04x}: {outcome:?}"));
        self.transaction = None;
        outcome
    }

    async fn begin_reading(&mut self) -> Result<bool> {
        if self.transaction.is_some() {
            return Ok(false);
        }
        self.transaction = Some(self.send(false, statements::begin_reading).await?);
        Ok(true)
    }

    async fn roll_back(&mut self) {
        if self.transaction.is_some() {
            self.send(false, statements::roll_back).await.ok();
            self.transaction = None;
        }
    }

    async fn locked_elsewhere(&mut self, ids: &[InventoryId]) -> Result<Heads> {
        self.send(false, |connection| {
            statements::locked_elsewhere(connection, ids.to_vec())
        })
        .await
    }

    async fn heads(&mut self, ids: &[InventoryId]) -> Result<Heads> {
        let ids = ids.to_vec();
        self.read(move |tables| tables.heads(&ids)).await
    }

    async fn changes(&mut self, wanted: &[Versions]) -> Result<Vec<(InventoryId, Change)>> {
        let wanted = wanted.to_vec();
        self.read(move |tables| tables.changes(&wanted)).await
    }

    async fn orders(&mut self, wanted: &[(InventoryId, Vec<Serial>)]) -> Result<Vec<Order>> {
        let wanted = wanted.to_vec();
        self.read(move |tables| tables.orders(&wanted)).await
    }

    async fn entries(&mut self, wanted: &[(InventoryId, Vec<Arrival>)]) -> Result<Vec<Entry>> {
        let wanted = wanted.to_vec();
        self.read(move |tables| tables.entries(&wanted)).await
    }

    async fn inventory_ids(&mut self) -> Result<Vec<InventoryId>> {
        self.read(|tables| tables.inventories.keys().copied().collect())
            .await
    }

    async fn poll(&mut self) -> Result<Poll> {
        self.send(false, |connection| {
            statements::read(connection, Tables::poll)
        })
        .await
    }

    async fn write_heartbeat(&mut self, old: Heartbeat, new: Heartbeat) -> Result<()> {
        let write = move |tables: &mut Tables| {
            if tables.heartbeat.at == old.at {
                tables.heartbeat = new;
            }
        };
        self.send(false, |connection| statements::write(connection, write))
            .await
    }

    async fn overdue(&mut self, now: Moment) -> Result<Vec<InventoryName>> {
        self.read(move |tables| tables.overdue(now)).await
    }

    async fn wakeups(&mut self, now: Moment) -> Result<Vec<InventoryName>> {
        self.read(move |tables| tables.wakeups(now)).await
    }

    async fn sequence(&mut self) -> Result<JournalPosition> {
        self.send(false, |connection| {
            statements::write(connection, Tables::sequence)
        })
        .await
    }

    async fn journal(&mut self, cursor: Cursor, _limit: u32) -> Result<Option<Vec<JournalRow>>> {
        self.read(move |tables| tables.journal_after(cursor)).await
    }

    async fn catalog_stamp(&mut self) -> Result<CatalogStamp> {
        self.read(|tables| tables.catalog).await
    }

    /// The model keeps no list of edits, as if they had been pruned.
    async fn edited_since(&mut self, _: CatalogStamp) -> Result<Option<Vec<TrainCode>>> {
        self.read(|_| None).await
    }

    async fn train_stamps(&mut self) -> Result<Vec<(TrainCode, CatalogStamp)>> {
        self.read(|tables| vec![(scenario::train_code(), tables.catalog)])
            .await
    }

    async fn trains(&mut self, _: &[TrainCode]) -> Result<Vec<StoredTrain>> {
        self.read(|tables| {
            vec![StoredTrain {
                code: scenario::train_code(),
                stamp: tables.catalog,
                definition: Ok(scenario::train(tables.cars, tables.timetable)),
            }]
        })
        .await
    }
}
