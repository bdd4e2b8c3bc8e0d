//! At most one task for each inventory, so that a slow one holds up no other.

use std::collections::BTreeMap;

use rushgate_domain::keyring::InventoryId;
use tokio::task::{AbortHandle, JoinSet};

#[derive(Default)]
pub(crate) struct InventoryTasks {
    tasks: JoinSet<()>,
    running: BTreeMap<InventoryId, AbortHandle>,
}

impl InventoryTasks {
    pub fn forget_finished(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.running.retain(|_, task| !task.is_finished());
    }

    pub fn spawn_unless_running(
        &mut self,
        id: InventoryId,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        self.running
            .entry(id)
            .or_insert_with(|| self.tasks.spawn(task));
    }
}
