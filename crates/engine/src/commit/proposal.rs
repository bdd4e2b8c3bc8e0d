//! Deciding one batch, and what has to be written before its answers may be given.

use std::sync::Arc;

use rushgate_domain::change::{Change, Version};
use rushgate_domain::command::Command;
use rushgate_domain::keyring::{Keyring, Serial};
use rushgate_domain::order::Order;
use rushgate_domain::queue::LoadedEntries;
use rushgate_domain::{Context, Decision, Inventory, MissingEntries, decide, orders_needed};

use super::batch::Batch;
use super::pending::Outcome;

/// The rows that a batch is decided with.
#[derive(Clone, Default)]
pub(super) struct LoadedRows {
    pub orders: Vec<Arc<Order>>,
    pub entries: LoadedEntries,
}

pub(super) struct Proposal {
    pub decision: Arc<Decision>,
    /// One for each command of the batch.
    pub answers: Vec<Outcome>,
    /// The inventory's version once the decision is committed.
    pub version: Version,
    /// Whether the answers must wait for a commit even if nothing changes.
    pub needs_barrier: bool,
    /// The replay of the inventory that it was decided on.
    pub replay: u64,
}

/// The orders that a batch needs: those that are in memory, and the serials of the rest.
pub(super) fn find_orders(
    batch: &Batch,
    inventory: &Inventory,
    keyring: &Keyring,
) -> (Vec<Arc<Order>>, Vec<Serial>) {
    let mut cached = Vec::new();
    let mut missing = Vec::new();
    for serial in orders_needed(inventory, batch.undecided_commands(), keyring) {
        match inventory.cached_order(serial) {
            Some(order) => cached.push(order),
            None => missing.push(serial),
        }
    }
    (cached, missing)
}

pub(super) fn propose(
    batch: &Batch,
    inventory: &Inventory,
    rows: LoadedRows,
    context: Context<'_>,
) -> Result<Proposal, MissingEntries> {
    let unacknowledged = &batch.unacknowledged;
    let mut decision = decide(
        inventory,
        batch.undecided_commands(),
        rows.orders,
        rows.entries,
        context,
    )?;
    if decision.change.is_none() && unacknowledged.could_follow(inventory.version) {
        // An empty change takes the version, so that the earlier write can never commit.
        decision.change = Some(Change::after(
            inventory.version,
            context.batch,
            context.now,
            Vec::new(),
        ));
    }
    let mut answers = std::mem::take(&mut decision.answers);
    answers.splice(..0, unacknowledged.visible_answers().iter().cloned());

    let commands = batch.pending.iter().map(|pending| &pending.command);
    let reports_stored_state = commands
        .zip(&answers)
        .any(|(command, answer)| reports_stored_state(command, answer));
    let needs_barrier = !unacknowledged.is_empty()
        || reports_stored_state && !batch.entry.is_acknowledged(inventory.version);
    Ok(Proposal {
        version: decision
            .change
            .as_ref()
            .map_or(inventory.version, |change| change.version),
        decision: Arc::new(decision),
        answers,
        needs_barrier,
        replay: batch.entry.replay(),
    })
}

/// Whether the caller will act on this answer as a stored fact, as on the order that a repeat finds.
fn reports_stored_state(command: &Command, answer: &Outcome) -> bool {
    match command {
        Command::Buy(_) | Command::Enter(_) | Command::Visit(_) => answer.is_ok(),
        Command::Expire(_) | Command::Advance => false,
        _ => true,
    }
}
