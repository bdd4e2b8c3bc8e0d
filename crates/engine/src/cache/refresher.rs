//! Reading versions for the requests that memory cannot answer. One read serves everyone who is
//! waiting, so the database sees a bounded number of them whatever the load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rushgate_domain::Refusal;
use rushgate_domain::keyring::{InventoryId, Keyring};
use rushgate_domain::name::InventoryName;
use rushgate_store::{Database, DatabaseSession, Error, Result};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;

use super::catch_up::CatchUp;
use super::inventory::CacheEntry;
use super::table::Cache;
use crate::catalog::Catalog;
use crate::clock::{Clock, MILLISECOND, Tick};
use crate::health::{DatabaseHealth, unavailable};

/// Reads begin this far apart on average, which makes at most 500 a second.
const READ_INTERVAL: Tick = 2 * MILLISECOND + MILLISECOND / 20;

/// Dropping it tells the request that the read failed.
type Waiter = oneshot::Sender<()>;
type WaitersByInventory = BTreeMap<InventoryId, (CacheEntry, Vec<Waiter>)>;

#[derive(Default)]
struct Waiters {
    inventories: WaitersByInventory,
    catalog: Vec<Waiter>,
}

pub(crate) struct Refresher {
    cache: Arc<Cache>,
    catalog: Arc<Catalog>,
    clock: Arc<Clock>,
    health: Arc<DatabaseHealth>,
    waiters: Mutex<Waiters>,
    has_waiters: Notify,
}

fn wake(waiters: Vec<Waiter>) {
    for waiter in waiters {
        waiter.send(()).ok();
    }
}

impl Refresher {
    pub fn new(
        cache: Arc<Cache>,
        catalog: Arc<Catalog>,
        clock: Arc<Clock>,
        health: Arc<DatabaseHealth>,
    ) -> Self {
        Self {
            cache,
            catalog,
            clock,
            health,
            waiters: Mutex::default(),
            has_waiters: Notify::new(),
        }
    }

    /// Waits for a read of the inventory's version that begins after this call.
    pub async fn refresh(&self, entry: &CacheEntry) -> Result<(), Refusal> {
        self.wait_for_read(|waiters, waiter| {
            let (_, others) = waiters
                .inventories
                .entry(entry.id)
                .or_insert_with(|| (entry.clone(), Vec::new()));
            others.push(waiter);
        })
        .await
    }

    pub async fn refresh_if_stale(&self, entry: &CacheEntry) -> Result<(), Refusal> {
        if self.cache.is_fresh(entry, self.clock.tick()) {
            return Ok(());
        }
        self.refresh(entry).await
    }

    /// Waits for a read of the trains that begins after this call.
    pub async fn refresh_catalog(&self) -> Result<(), Refusal> {
        self.wait_for_read(|waiters, waiter| waiters.catalog.push(waiter))
            .await
    }

    async fn wait_for_read(
        &self,
        add_waiter: impl FnOnce(&mut Waiters, Waiter),
    ) -> Result<(), Refusal> {
        self.health.check_readable()?;
        let (waiter, done) = oneshot::channel();
        add_waiter(&mut self.waiters.lock(), waiter);
        self.has_waiters.notify_one();
        done.await.map_err(|_| unavailable())
    }

    /// The entry of an inventory that exists, less than a second old. That there is none is said only
    /// after a read, because another node may just have made it.
    pub async fn current(
        &self,
        name: &InventoryName,
        keyring: &Keyring,
        arrived: Tick,
    ) -> Result<CacheEntry, Refusal> {
        if let InventoryName::Run(code, date) = name {
            let runs = || {
                self.catalog
                    .train(code)
                    .is_some_and(|train| train.runs_on(*date))
            };
            if !runs() || !self.catalog.is_fresh(arrived) {
                self.refresh_catalog().await?;
                self.catalog.check_readable(code)?;
            }
            // A run that has left the timetable still answers for its orders.
            if !runs() && !self.cache.is_stored_or_cached(keyring.inventory(name)) {
                return Err(name.not_found());
            }
        }
        let entry = self.cache.entry(name, arrived);
        let is_missing = |entry: &CacheEntry| {
            matches!(name, InventoryName::Sale(_)) && entry.read().sale().is_none()
        };
        if !self.cache.is_fresh(&entry, arrived) || is_missing(&entry) {
            let outcome = self.refresh(&entry).await;
            if is_missing(&entry) {
                // Guessing names must cost no memory.
                self.cache.remove_unless_in_use(entry);
                return Err(outcome.err().unwrap_or_else(|| name.not_found()));
            }
            outcome?;
        }
        Ok(entry)
    }

    pub async fn run(self: Arc<Self>, database: Arc<dyn Database>) {
        let mut session = database.open_session();
        let mut side_reads = JoinSet::new();
        let mut next_read = 0;
        loop {
            self.has_waiters.notified().await;
            // Timers are a millisecond coarse, so a read may begin early if the one before began late.
            let wait = next_read - self.clock.tick();
            if wait > MILLISECOND {
                tokio::time::sleep(Duration::from_micros((wait - MILLISECOND) as u64)).await;
            }
            let Waiters {
                inventories,
                catalog,
            } = std::mem::take(&mut *self.waiters.lock());
            if inventories.is_empty() && catalog.is_empty() {
                continue;
            }
            next_read = next_read.max(self.clock.tick() - 4 * MILLISECOND) + READ_INTERVAL;
            while side_reads.try_join_next().is_some() {}
            if !catalog.is_empty() {
                match self.catalog.sync(&mut *session).await {
                    Ok(()) => wake(catalog),
                    Err(error) => tracing::debug!(%error, "could not read the trains"),
                }
            }
            if !inventories.is_empty()
                && let Err(error) = self
                    .read(&*database, &mut *session, inventories, &mut side_reads)
                    .await
            {
                tracing::debug!(%error, "could not read versions");
            }
        }
    }

    /// An inventory that is far behind, or whose history may be damaged, is read on the side so that
    /// it holds up no other.
    async fn read(
        &self,
        database: &dyn Database,
        session: &mut dyn DatabaseSession,
        mut waiters: WaitersByInventory,
        side_reads: &mut JoinSet<()>,
    ) -> Result<()> {
        let entries = waiters.values().map(|(entry, _)| entry.clone());
        let mut catch_up = CatchUp::begin(&self.cache, entries, self.clock.tick());
        let ids = catch_up.ids();
        // One lost connection is not an outage.
        let heads = match session.heads(&ids).await {
            Ok(heads) => heads,
            Err(_) => session.heads(&ids).await?,
        };
        catch_up.set_heads(&self.cache, &heads);
        let mut read_on_the_side = |catch_ups: Vec<(CacheEntry, CatchUp)>| {
            for (entry, catch_up) in catch_ups {
                let (_, waiters) = waiters
                    .remove(&entry.id)
                    .expect("each inventory has its waiters");
                side_reads.spawn(read_alone(
                    database.open_request_session(),
                    self.clock.clone(),
                    entry,
                    catch_up,
                    waiters,
                ));
            }
        };
        read_on_the_side(catch_up.split_off_far());
        match read_changes(session, &mut catch_up).await {
            Err(Error::Unreadable(_)) => read_on_the_side(catch_up.split_off_unfinished()),
            outcome => outcome?,
        }
        catch_up.finish(self.clock.tick());
        waiters.into_values().for_each(|(_, waiters)| wake(waiters));
        Ok(())
    }
}

async fn read_changes(session: &mut dyn DatabaseSession, catch_up: &mut CatchUp) -> Result<()> {
    while let Some(wanted) = catch_up.next_read() {
        catch_up.apply_read(&session.changes(&wanted).await?)?;
    }
    Ok(())
}

async fn read_alone(
    mut session: Box<dyn DatabaseSession>,
    clock: Arc<Clock>,
    entry: CacheEntry,
    mut catch_up: CatchUp,
    waiters: Vec<Waiter>,
) {
    let _only_reader = entry.loading.lock().await;
    catch_up.reserve();
    match read_changes(&mut *session, &mut catch_up).await {
        Ok(()) => {
            catch_up.finish(clock.tick());
            wake(waiters);
        }
        Err(error) => {
            tracing::warn!(%error, inventory = %entry.name, "could not read an inventory")
        }
    }
}
