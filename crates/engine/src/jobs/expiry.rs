//! Ending overdue holds, and the remaining orders of a cancelled sale. Any node does it for any inventory, except just after an outage.

use std::sync::Arc;

use futures_util::StreamExt;
use rushgate_domain::command::{Answer, Command, JointCommand};
use rushgate_domain::inventory::MAX_EXPIRIES;
use rushgate_domain::order::Order;
use rushgate_domain::{Moment, Refusal};
use rushgate_store::{DatabaseSession, Result};
use tokio::sync::Semaphore;

use super::inventory_tasks::InventoryTasks;
use super::latest::Latest;
use super::supervisor::Job;
use crate::cache::{Cache, CacheEntry, Refresher, RunsOfOrders};
use crate::clock::Clock;
use crate::commit::CommandQueues;

/// How many holds a node ends at once, over all inventories. It keeps every transaction short.
const MAX_HOLDS_AT_ONCE: usize = 2 * MAX_EXPIRIES;
/// Each itinerary is a command of its own, and takes capacity that payments need too.
const MAX_ITINERARIES_AT_ONCE: usize = 256;

pub(crate) struct Expiry {
    /// The times at which holds were overdue and allowed to end.
    cutoffs: Latest<Moment>,
    session: Box<dyn DatabaseSession>,
    cache: Arc<Cache>,
    clock: Arc<Clock>,
    expirer: Arc<Expirer>,
    tasks: InventoryTasks,
}

pub(crate) struct Expirer {
    refresher: Arc<Refresher>,
    queues: Arc<CommandQueues>,
    /// A permit for each hold that is being ended.
    capacity: Semaphore,
    runs_of_orders: Arc<RunsOfOrders>,
    capacity_for_itineraries: Semaphore,
}

impl Expirer {
    pub fn new(
        refresher: Arc<Refresher>,
        queues: Arc<CommandQueues>,
        runs_of_orders: Arc<RunsOfOrders>,
    ) -> Self {
        Self {
            refresher,
            queues,
            capacity: Semaphore::new(MAX_HOLDS_AT_ONCE),
            runs_of_orders,
            capacity_for_itineraries: Semaphore::new(MAX_ITINERARIES_AT_ONCE),
        }
    }

    /// Ends one batch of the holds that were overdue at `cutoff`, and says whether more remain.
    async fn end_some(&self, entry: &CacheEntry, cutoff: Moment) -> Result<bool, Refusal> {
        self.refresher.refresh_if_stale(entry).await?;
        let due = entry.read().due(cutoff).len();
        let _capacity = self.capacity.acquire_many(due as u32).await;
        let before = entry.version();
        if let Answer::Orders(of_itineraries) =
            self.queues.submit(entry, Command::Expire(cutoff)).await?
        {
            // One that fails is still overdue, and is tried again.
            let end = async |order: Arc<Order>| _ = self.end_itinerary(&order, cutoff).await;
            futures_util::stream::iter(of_itineraries)
                .for_each_concurrent(MAX_ITINERARIES_AT_ONCE, end)
                .await;
        }
        let inventory = entry.read();
        Ok(inventory.version != before && !inventory.due(cutoff).is_empty())
    }

    async fn end_itinerary(&self, order: &Order, cutoff: Moment) -> Result<Answer, Refusal> {
        let _capacity = self.capacity_for_itineraries.acquire().await;
        let orders = order.booked_with().expect("it is part of an itinerary");
        let runs = self.runs_of_orders.find(orders).await?;
        self.queues
            .submit_joint(runs, JointCommand::EndHolds(orders.into(), cutoff))
            .await
    }
}

impl Expiry {
    pub fn new(
        cutoffs: Latest<Moment>,
        session: Box<dyn DatabaseSession>,
        cache: Arc<Cache>,
        clock: Arc<Clock>,
        expirer: Expirer,
    ) -> Self {
        Self {
            cutoffs,
            session,
            cache,
            clock,
            expirer: Arc::new(expirer),
            tasks: InventoryTasks::default(),
        }
    }
}

impl Job for Expiry {
    const NAME: &str = "ending holds";

    async fn step(&mut self) -> Result<()> {
        let cutoff = self.cutoffs.next().await;
        self.tasks.forget_finished();
        for name in self.session.overdue(cutoff).await? {
            let entry = self.cache.entry(&name, self.clock.tick());
            let expirer = self.expirer.clone();
            self.tasks.spawn_unless_running(entry.id, async move {
                while let Ok(true) = expirer.end_some(&entry, cutoff).await {}
            });
        }
        Ok(())
    }
}
