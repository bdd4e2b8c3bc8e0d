//! Acting on what falls due without any request: a draw, a phase that opens for waiting
//! entries, the close of a list, the end of a room's call, or the retiming of a run. Any node does it for any inventory.

use std::sync::Arc;

use rushgate_domain::command::Command;
use rushgate_store::{DatabaseSession, Result};
use tokio::sync::Semaphore;

use super::inventory_tasks::InventoryTasks;
use super::poller::{Sample, Samples};
use super::supervisor::Job;
use crate::cache::{Cache, Refresher};
use crate::clock::Clock;
use crate::commit::CommandQueues;

pub(crate) struct Wakeups {
    pub samples: Samples,
    pub session: Box<dyn DatabaseSession>,
    pub cache: Arc<Cache>,
    pub clock: Arc<Clock>,
    pub refresher: Arc<Refresher>,
    pub queues: Arc<CommandQueues>,
    pub tasks: InventoryTasks,
    /// Only one of these tasks waits for its turn to retime a run, so that a buyer's run need not wait for all.
    pub retiming: Arc<Semaphore>,
}

impl Job for Wakeups {
    const NAME: &str = "moving queues";

    async fn step(&mut self) -> Result<()> {
        let Sample { poll, .. } = self.samples.next().await;
        let now = self.clock.now();
        self.tasks.forget_finished();
        if poll.next_wakeup.is_none_or(|due| now < due) {
            return Ok(());
        }
        for name in self.session.wakeups(now).await? {
            let entry = self.cache.entry(&name, self.clock.tick());
            let refresher = self.refresher.clone();
            let queues = self.queues.clone();
            let cache = self.cache.clone();
            let retiming = self.retiming.clone();
            self.tasks.spawn_unless_running(entry.id, async move {
                // A list with many entries to serve takes several batches.
                while refresher.refresh_if_stale(&entry).await.is_ok() {
                    let _turn = if cache.awaits_retiming(&entry) {
                        Some(retiming.acquire().await)
                    } else {
                        None
                    };
                    let before = entry.version();
                    let outcome = queues.submit(&entry, Command::Advance).await;
                    let inventory = entry.read();
                    if outcome.is_err()
                        || inventory.version == before
                        || !inventory.queues.agenda.is_list_due(now)
                    {
                        return;
                    }
                }
            });
        }
        Ok(())
    }
}
