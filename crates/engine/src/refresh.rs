//! Bringing inventories in memory up to date. One read of versions serves everyone who is waiting, so
//! the database sees a bounded number of them whatever the load.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use rushgate_domain::Refusal;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;
use rushgate_store::{Error, Result, Session};
use tokio::sync::{Notify, oneshot};

use crate::Engine;
use crate::catch_up::{Behind, catch_up};
use crate::clock::{MILLISECOND, Tick};
use crate::slot::Slot;

/// Reads begin this far apart on average, which makes at most 500 a second.
const SPACING: Tick = 2050;
const BYTES_PER_ORDER: usize = 100;

type Waiter = oneshot::Sender<()>;

#[derive(Default)]
struct Wanted {
    slots: HashMap<InventoryId, (Arc<Slot>, Vec<Waiter>)>,
    catalog: Vec<Waiter>,
}

#[derive(Default)]
pub(crate) struct Refresher {
    wanted: Mutex<Wanted>,
    wake: Notify,
}

fn answer(waiters: Vec<Waiter>) {
    waiters
        .into_iter()
        .for_each(|waiter| waiter.send(()).unwrap_or_default());
}

impl Engine {
    async fn await_read(&self, enlist: impl FnOnce(&mut Wanted, Waiter)) -> Result<(), Refusal> {
        self.check_database()?;
        let (waiter, done) = oneshot::channel();
        enlist(&mut self.refresher.wanted.lock(), waiter);
        self.refresher.wake.notify_one();
        // A failed read drops its waiters.
        done.await
            .map_err(|_| Error::Unreachable("a shared read failed".into()).into())
    }

    /// Waits for a read of the slot's version that begins after this call.
    pub(crate) async fn refresh(&self, slot: &Arc<Slot>) -> Result<(), Refusal> {
        let enlist = |wanted: &mut Wanted, waiter| {
            wanted
                .slots
                .entry(slot.id)
                .or_insert_with(|| (slot.clone(), Vec::new()))
                .1
                .push(waiter);
        };
        self.await_read(enlist).await
    }

    /// Reads the slot's version unless what is known of it is fresh.
    pub(crate) async fn freshen(&self, slot: &Arc<Slot>) -> Result<(), Refusal> {
        match self.slots.is_fresh(slot, self.clock.tick()) {
            true => self.check_database(),
            false => self.refresh(slot).await,
        }
    }

    /// Waits for a read of the trains that begins after this call.
    pub(crate) async fn refresh_catalog(&self) -> Result<(), Refusal> {
        self.await_read(|wanted, waiter| wanted.catalog.push(waiter))
            .await
    }

    /// The slot of an inventory that exists, less than a second old. That there is none is said only
    /// after a read, because another node may just have made it.
    pub(crate) async fn current(
        &self,
        name: &InventoryName,
        arrived: Tick,
    ) -> Result<Arc<Slot>, Refusal> {
        if let InventoryName::Run(code, date) = name {
            let runs = || {
                self.catalog
                    .train(code)
                    .is_some_and(|train| train.runs_on(*date))
            };
            if !runs() || !self.slots.is_following(arrived) {
                self.refresh_catalog().await?;
            }
            // A run that has left the timetable still answers for its orders.
            if !runs() && !self.slots.is_known(self.keyring.inventory(name)) {
                return Err(name.not_found());
            }
        }
        let slot = self.slot(name, arrived);
        let is_missing = |slot: &Slot| {
            matches!(name, InventoryName::Sale(_)) && slot.inventory.read().sale.is_none()
        };
        if !self.slots.is_fresh(&slot, arrived) || is_missing(&slot) {
            let outcome = self.refresh(&slot).await;
            if is_missing(&slot) {
                self.slots.forget(slot);
                return Err(outcome.err().unwrap_or_else(|| name.not_found()));
            }
            outcome?;
        }
        Ok(slot)
    }
}

pub(crate) async fn run(engine: Arc<Engine>) {
    let (mut session, mut next) = (engine.store.reserved_session(), 0);
    loop {
        engine.refresher.wake.notified().await;
        // Timers are a millisecond coarse, so a read may begin early if the one before began late.
        let wait = next - engine.clock.tick();
        if wait > MILLISECOND {
            tokio::time::sleep(Duration::from_micros((wait - MILLISECOND) as u64)).await;
        }
        let wanted = std::mem::take(&mut *engine.refresher.wanted.lock());
        if wanted.slots.is_empty() && wanted.catalog.is_empty() {
            continue;
        }
        next = next.max(engine.clock.tick() - 4 * MILLISECOND) + SPACING;
        if let Err(error) = read(&engine, &mut session, wanted).await {
            tracing::debug!(%error, "could not read versions");
        }
    }
}

async fn read(engine: &Arc<Engine>, session: &mut Session, wanted: Wanted) -> Result<()> {
    if !wanted.catalog.is_empty() {
        engine.catalog.sync(session).await?;
        answer(wanted.catalog);
    }
    if wanted.slots.is_empty() {
        return Ok(());
    }
    let began = engine.clock.tick();
    let seen = |(slot, waiters): (Arc<Slot>, _)| (Behind::before_read(slot), waiters);
    let mut wanted: Vec<(Behind, Vec<Waiter>)> = wanted.slots.into_values().map(seen).collect();
    let ids: Vec<_> = wanted.iter().map(|(behind, _)| behind.slot.id).collect();
    // The connection may have died while it was idle.
    let heads = match session.heads(&ids).await {
        Ok(heads) => heads,
        Err(_) => session.heads(&ids).await?,
    };
    let heads: HashMap<_, _> = heads.into_iter().collect();
    for (behind, _) in &mut wanted {
        behind.head = heads.get(&behind.slot.id).copied().unwrap_or_default();
        engine
            .slots
            .grow(behind.missing_orders() as usize * BYTES_PER_ORDER);
    }
    for (behind, waiters) in wanted.extract_if(.., |(behind, _)| behind.is_far()) {
        let engine = engine.clone();
        tokio::spawn(async move {
            let _only_reader = behind.slot.loading.lock().await;
            behind.slot.inventory.write().reserve(behind.head.orders);
            match catch_up(&mut engine.store.session(), &[&behind], began).await {
                Ok(()) => answer(waiters),
                Err(error) => {
                    tracing::warn!(%error, inventory = %behind.slot.name, "could not read")
                }
            }
        });
    }
    catch_up(
        session,
        &wanted.iter().map(|(behind, _)| behind).collect::<Vec<_>>(),
        began,
    )
    .await?;
    wanted.into_iter().for_each(|(_, waiters)| answer(waiters));
    Ok(())
}
