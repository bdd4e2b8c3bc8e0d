//! A node's way to the model of the store. Each request and each reply can be late or lost.
//!
//! The server's side of a request is a task of its own, so it goes on after its sender has given up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use rand::RngExt;
use rushgate_domain::Moment;
use rushgate_domain::change::Change;
use rushgate_domain::keyring::{InventoryId, Keyring, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::values::TrainCode;
use rushgate_store::feed::{Cursor, JournalPosition, JournalRow};
use rushgate_store::trains::{CatalogStamp, StoredTrain};
use rushgate_store::{
    Database, DatabaseSession, Error, Heads, Heartbeat, LockRequest, Locked, Poll, Result,
    Versions, WriteRequest,
};
use tokio::time::{Instant, sleep, timeout};

use crate::database::{Tables, TransactionId};
use crate::scenario;
use crate::statements::{self, Connection, connection_lost};
use crate::world::{SharedWorld, World};

/// As in the real store.
const REPLY_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Refused,
    RequestDelayed,
    ReplyDelayed,
    /// The connection closes in place of the request, or of the reply.
    RequestCut,
    ReplyCut,
    /// The connection stays open and silent.
    RequestDropped,
    ReplyDropped,
    /// The sender's connection closes at once, and the request arrives late all the same.
    Straggler,
}

impl Mishap {
    fn draw(world: &mut World, rate: f64) -> Option<Self> {
        use Mishap::*;
        if !world.chance(rate) {
            return None;
        }
        // Silence stops a node for seconds, so it is rarer than the rest.
        let mishap = if world.chance(0.02) {
            world.pick(&[RequestDropped, ReplyDropped])
        } else {
            world.pick(&[
                Refused,
                RequestDelayed,
                ReplyDelayed,
                RequestCut,
                ReplyCut,
                ReplyCut,
                Straggler,
                Straggler,
            ])
        };
        world.count_fault(match mishap {
            Refused => "connection refused",
            RequestDelayed => "request delayed",
            ReplyDelayed => "reply delayed",
            RequestCut | RequestDropped => "request lost",
            ReplyCut | ReplyDropped => "reply lost",
            Straggler => "request delivered after its sender gave up",
        });
        Some(mishap)
    }
}

/// One node's link to the database.
#[derive(Clone)]
pub struct Link {
    pub world: SharedWorld,
    pub node: usize,
    pub is_cut: Arc<AtomicBool>,
}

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

struct Session {
    link: Link,
    transaction: Option<TransactionId>,
}

/// What happens to one request and its reply.
struct Journey {
    mishap: Option<Mishap>,
    there: Duration,
    back: Duration,
}

impl Session {
    fn plan(&self, writes: bool) -> Result<(Journey, Connection)> {
        let mut world = self.link.world.lock();
        let rate = if writes {
            world.write_mishap_rate
        } else {
            world.read_mishap_rate
        };
        let mishap = Mishap::draw(&mut world, rate);
        // The real pool refuses a server that is read-only.
        let is_unusable = world.server.is_read_only && world.chance(0.5);
        if world.server.is_down
            || is_unusable
            || self.link.is_cut.load(Relaxed)
            || matches!(mishap, Some(Mishap::Refused))
        {
            return Err(match self.transaction {
                Some(_) => connection_lost(),
                None => Error::CannotConnect("refused".into()),
            });
        }
        let [mut there, mut back] =
            [(); 2].map(|()| Duration::from_millis(world.random.random_range(0..3)));
        match mishap {
            Some(Mishap::RequestDelayed | Mishap::Straggler) => there = late(&mut world),
            Some(Mishap::ReplyDelayed) => back = late(&mut world),
            _ => {}
        }
        let connection = Connection {
            world: self.link.world.clone(),
            incarnation: world.server.incarnation,
            transaction: self.transaction,
        };
        Ok((
            Journey {
                mishap,
                there,
                back,
            },
            connection,
        ))
    }

    async fn send<T: Send + 'static, F>(
        &mut self,
        writes: bool,
        statement: impl FnOnce(Connection) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let outcome = match self.plan(writes) {
            Ok((journey, connection)) => travel(journey, statement(connection)).await,
            Err(error) => {
                sleep(Duration::from_millis(1)).await;
                Err(error)
            }
        };
        if outcome.is_err()
            && let Some(transaction) = self.transaction.take()
        {
            // The server may notice the closed connection only when the transaction times out.
            let mut world = self.link.world.lock();
            if world.chance(0.97) {
                let delay = world.duration(1..30);
                let world = self.link.world.clone();
                tokio::spawn(async move {
                    sleep(delay).await;
                    world.lock().server.roll_back(transaction);
                });
            }
        }
        outcome
    }

    async fn read<T: Send + 'static>(
        &mut self,
        query: impl FnOnce(&Tables) -> T + Send + 'static,
    ) -> Result<T> {
        self.send(false, |connection| {
            statements::read(connection, move |tables, _| query(tables))
        })
        .await
    }

    fn log(&self, event: impl FnOnce() -> String) {
        self.link
            .world
            .lock()
            .log(|| format!("node {}: {}", self.link.node, event()));
    }
}

fn late(world: &mut World) -> Duration {
    if world.chance(0.05) {
        world.duration(500..8000)
    } else {
        world.duration(2..200)
    }
}

async fn travel<T: Send + 'static>(
    journey: Journey,
    statement: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let Journey {
        mishap,
        there,
        back,
    } = journey;
    let sent_at = Instant::now();
    let silence = async {
        tokio::time::sleep_until(sent_at + REPLY_TIMEOUT).await;
        Err(connection_lost())
    };
    match mishap {
        Some(Mishap::RequestCut) => return Err(connection_lost()),
        Some(Mishap::RequestDropped) => return silence.await,
        _ => {}
    }
    let server_side = tokio::spawn(async move {
        sleep(there).await;
        let reply = statement.await;
        sleep(back).await;
        reply
    });
    if matches!(mishap, Some(Mishap::Straggler)) {
        return Err(connection_lost());
    }
    let reply = timeout(REPLY_TIMEOUT, server_side)
        .await
        .map_err(|_| connection_lost())?;
    match mishap {
        Some(Mishap::ReplyCut) => Err(connection_lost()),
        Some(Mishap::ReplyDropped) => silence.await,
        _ => reply.unwrap_or_else(|_| Err(connection_lost())),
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
                definition: Ok(scenario::train(tables.cars)),
            }]
        })
        .await
    }
}
