//! Ending overdue holds. Any node does it for any inventory, except just after an outage.

use std::collections::BTreeMap;
use std::sync::Arc;

use rushgate_domain::command::Command;
use rushgate_domain::inventory::MAX_EXPIRIES;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::{Moment, Refusal};
use rushgate_store::{DatabaseSession, Poll, Result};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};

use super::heartbeat::next_heartbeat;
use super::poller::{Sample, Samples};
use super::supervisor::Job;
use crate::cache::{Cache, Entry, Refresher};
use crate::clock::{Clock, SECOND, Tick};
use crate::commit::CommandQueues;
use crate::health::DatabaseHealth;
use crate::metrics::Metrics;

/// How many holds a node ends at once, over all inventories. It keeps every transaction short.
const MAX_HOLDS_AT_ONCE: usize = 2 * MAX_EXPIRIES;
/// Heartbeats that fail for this long mean that writes have stalled, and not that one was unlucky.
const WRITES_STALL_AFTER: Tick = SECOND;

pub(crate) struct Expiry {
    samples: Samples,
    session: Box<dyn DatabaseSession>,
    cache: Arc<Cache>,
    clock: Arc<Clock>,
    health: Arc<DatabaseHealth>,
    metrics: Arc<Metrics>,
    expirer: Arc<Expirer>,
    tasks: JoinSet<()>,
    running: BTreeMap<InventoryId, AbortHandle>,
    failing_since: Option<Tick>,
}

pub(crate) struct Expirer {
    refresher: Arc<Refresher>,
    queues: Arc<CommandQueues>,
    /// A permit for each hold that is being ended.
    room: Semaphore,
}

impl Expirer {
    pub fn new(refresher: Arc<Refresher>, queues: Arc<CommandQueues>) -> Self {
        Self {
            refresher,
            queues,
            room: Semaphore::new(MAX_HOLDS_AT_ONCE),
        }
    }

    /// Ends one batch of the holds that were overdue at `cutoff`, and says whether more remain.
    async fn end_some(&self, entry: &Entry, cutoff: Moment) -> Result<bool, Refusal> {
        self.refresher.refresh_if_stale(entry).await?;
        let due = entry.read().due(cutoff).count();
        let _room = self.room.acquire_many(due as u32).await;
        let before = entry.version();
        self.queues.submit(entry, Command::Expire(cutoff)).await?;
        let inventory = entry.read();
        Ok(inventory.version != before && inventory.due(cutoff).next().is_some())
    }
}

impl Expiry {
    pub fn new(
        samples: Samples,
        session: Box<dyn DatabaseSession>,
        cache: Arc<Cache>,
        clock: Arc<Clock>,
        health: Arc<DatabaseHealth>,
        metrics: Arc<Metrics>,
        expirer: Expirer,
    ) -> Self {
        Self {
            samples,
            session,
            cache,
            clock,
            health,
            metrics,
            expirer: Arc::new(expirer),
            tasks: JoinSet::new(),
            running: BTreeMap::new(),
            failing_since: None,
        }
    }

    /// Keeps the heartbeat going, which also shows whether the database takes writes. Returns the time
    /// before which no hold may expire.
    async fn keep_heartbeat(&mut self, poll: &Poll, now: Moment) -> Result<Moment> {
        let next = next_heartbeat(poll.heartbeat, now, poll.next_expiry.is_some());
        if let Some(next) = next {
            let began = self.clock.tick();
            if let Err(error) = self.session.write_heartbeat(poll.heartbeat, next).await {
                if self.clock.tick() - *self.failing_since.get_or_insert(began)
                    >= WRITES_STALL_AFTER
                {
                    self.health.writes.trip(&error);
                }
                return Err(error);
            }
            if next.grace_until > poll.heartbeat.grace_until.max(now) {
                tracing::warn!(until = %next.grace_until, "after an outage, holds wait for confirmations");
            }
        }
        self.failing_since = None;
        self.health.writes.reset();
        Ok(next.unwrap_or(poll.heartbeat).grace_until)
    }
}

impl Job for Expiry {
    const NAME: &str = "ending holds";

    async fn step(&mut self) -> Result<()> {
        let Sample { poll, began } = self.samples.next().await;
        // The time of the poll, and not of its reply: a hold that fell due during a stall in between
        // may be owed a grace.
        let now = self.clock.at(began);
        let overdue_millis = poll
            .next_expiry
            .map(|deadline| now.millis() - deadline.millis())
            .filter(|millis| *millis >= 0);
        self.metrics
            .expiry_lag
            .set(overdue_millis.unwrap_or(0) as f64 / 1000.0);
        let grace_until = self.keep_heartbeat(&poll, now).await?;
        if overdue_millis.is_none() || now < grace_until {
            return Ok(());
        }
        while self.tasks.try_join_next().is_some() {}
        self.running.retain(|_, task| !task.is_finished());
        for name in self.session.overdue(now).await? {
            let entry = self.cache.entry(&name, self.clock.tick());
            let expirer = self.expirer.clone();
            self.running.entry(entry.id).or_insert_with(|| {
                self.tasks.spawn(async move {
                    while let Ok(true) = expirer.end_some(&entry, now).await {}
                })
            });
        }
        Ok(())
    }
}
