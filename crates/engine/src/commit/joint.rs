//! The queue of joint commands, which concern several runs at once.
//!
//! They take no permit and no lease, since waiting for some while holding others could deadlock. Their
//! committer relies on the rows' locks alone, which it takes in sorted order, as another node would.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use rushgate_domain::keyring::InventoryId;
use tokio::sync::Notify;

use super::batch::Batch;
use super::committer::MAX_INVENTORIES;
use super::pending::Pending;
use super::queue::Priority;
use crate::cache::CacheEntry;

const MAX_COMMANDS: usize = 1024;

pub(super) struct JointPending {
    pub runs: Vec<CacheEntry>,
    pub pending: Pending,
}

#[derive(Default)]
struct Waiting {
    urgent: VecDeque<JointPending>,
    purchases: VecDeque<JointPending>,
}

#[derive(Default)]
pub(super) struct JointQueue {
    waiting: Mutex<Waiting>,
    has_commands: Notify,
}

impl JointQueue {
    pub fn push(&self, command: JointPending) {
        let mut waiting = self.waiting.lock();
        match Priority::of(&command.pending.command) {
            Priority::Purchase => waiting.purchases.push_back(command),
            Priority::Urgent => waiting.urgent.push_back(command),
        }
        self.has_commands.notify_one();
    }

    /// Waits for commands, and takes as many as fit one transaction. Those whose caller has gone are dropped.
    pub async fn take(&self) -> Vec<Batch> {
        self.has_commands.notified().await;
        let mut groups = Groups::default();
        let mut waiting = self.waiting.lock();
        while let Some(command) = waiting
            .urgent
            .pop_front()
            .or_else(|| waiting.purchases.pop_front())
        {
            if command.pending.responder.is_waiting() {
                groups.add(command);
            }
            if groups.commands.len() == MAX_COMMANDS
                || groups.first_command_of.len() >= MAX_INVENTORIES
            {
                self.has_commands.notify_one();
                break;
            }
        }
        drop(waiting);
        groups.into_batches()
    }
}

/// Sorts commands into the smallest groups that share no run, so that a failure of one run stops as few as possible.
#[derive(Default)]
struct Groups {
    commands: Vec<JointPending>,
    /// For each command, an earlier one of its group, or itself if it is the first.
    parents: Vec<usize>,
    first_command_of: BTreeMap<InventoryId, usize>,
}

impl Groups {
    fn first_of_group(&mut self, mut command: usize) -> usize {
        while self.parents[command] != command {
            self.parents[command] = self.parents[self.parents[command]];
            command = self.parents[command];
        }
        command
    }

    fn add(&mut self, command: JointPending) {
        let position = self.commands.len();
        self.parents.push(position);
        for run in &command.runs {
            let other = *self.first_command_of.entry(run.id).or_insert(position);
            let [ours, theirs] = [position, other].map(|command| self.first_of_group(command));
            self.parents[ours.max(theirs)] = ours.min(theirs);
        }
        self.commands.push(command);
    }

    fn into_batches(mut self) -> Vec<Batch> {
        let mut groups = BTreeMap::<usize, Vec<_>>::new();
        for (position, command) in std::mem::take(&mut self.commands).into_iter().enumerate() {
            groups
                .entry(self.first_of_group(position))
                .or_default()
                .push(command);
        }
        groups.into_values().map(Batch::joint).collect()
    }
}
