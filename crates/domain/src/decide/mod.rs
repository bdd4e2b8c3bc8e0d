//! Deciding a batch. Each command looks for a repeat, runs every check, and only then writes to the
//! draft, so a refusal leaves nothing behind.

mod amend;
mod basket;
mod buy;
mod cancel;
mod codes;
mod definition;
mod draft;
mod ending;
mod erase;
mod invariants;
mod payment;
mod queues;
mod redeem;
mod run;
mod sale;

use std::sync::Arc;

pub use buy::{Admission, Screening};
use draft::Draft;

use crate::change::{BatchId, Change};
use crate::command::{Answer, Command, Mentions, Purchase};
use crate::inventory::{Counts, Diverged};
use crate::keyring::{Fingerprint, Keyring, Serial};
use crate::order::Order;
use crate::queue::{Arrival, Joins, LoadedEntries, MemberStatus, QueueRows};
use crate::sale::{Ending, Rules};
use crate::values::{ItemName, MerchantCode, Quantity, Reference};
use crate::{Inventory, Moment, Refusal};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Moment,
    pub batch: BatchId,
    pub keyring: &'a Keyring,
}

/// What to store, in one transaction, before giving the answers.
pub struct Decision {
    /// Absent if nothing changed.
    pub change: Option<Change>,
    pub created: Vec<Arc<Order>>,
    pub updated: Vec<Arc<Order>>,
    /// The payment references that orders got in this batch.
    pub payments: Vec<(Serial, Reference)>,
    pub code_edits: Vec<CodeEdit>,
    pub queue_rows: QueueRows,
    pub erased: Vec<Erased>,
    pub summary: Summary,
    /// One for each command, in order.
    pub answers: Vec<Result<Answer, Refusal>>,
}

impl Decision {
    /// Brings an inventory in memory up to this decision, once it is committed.
    pub fn apply_to(&self, inventory: &mut Inventory) -> Result<(), Diverged> {
        let Some(change) = &self.change else {
            return Ok(());
        };
        inventory.apply(change)?;
        if inventory.version == change.version {
            inventory.cache_orders(self.created.iter().chain(&self.updated));
        }
        Ok(())
    }
}

/// A buyer to take out of earlier changes.
pub struct Erased {
    pub buyer: Fingerprint,
    pub pseudonym_hash: Fingerprint,
    pub mentions: Mentions,
}

/// What the inventory's own row says after the change.
pub struct Summary {
    pub counts: Counts,
    pub stock: Option<u64>,
    pub per_buyer: Option<Quantity>,
    pub next_expiry: Option<Moment>,
    pub joins: Joins,
    /// How many have joined each waiting room.
    pub room_sizes: Vec<u32>,
    /// Present if the sale was defined, edited or ended.
    pub sale: Option<SaleRecord>,
}

/// The part of a sale's row that orders do not change.
pub struct SaleRecord {
    /// Absent if the sale is deleted.
    pub rules: Option<Arc<Rules>>,
    pub ending: Ending,
    /// Whether a limit other than the sale's own `per_buyer` has changed.
    pub has_new_limits: bool,
    /// The time of the sale's last event. The event feed needs the changes up to it.
    pub last_event_at: Option<Moment>,
}

/// A change of an item's merchant codes, which are numbered from 0.
pub enum CodeEdit {
    Append {
        item: ItemName,
        first: u64,
        codes: Arc<[MerchantCode]>,
    },
    Truncate {
        item: ItemName,
        keep: u64,
    },
}

/// The stored orders that [`decide`] must be given for these commands.
pub fn orders_needed<'a>(
    inventory: &Inventory,
    commands: impl IntoIterator<Item = &'a Command>,
    keyring: &Keyring,
) -> Vec<Serial> {
    let mut needed = Vec::new();
    for command in commands {
        match command {
            Command::Buy(purchase) => {
                needed.extend(purchase.key.and_then(|key| inventory.keys.get(key)))
            }
            Command::Amend(id, _) => needed.push(keyring.locate(*id).1),
            Command::Erase(traces) => {
                needed.extend(traces.orders.iter().map(|id| keyring.locate(*id).1))
            }
            Command::Expire(cutoff) => needed.extend(inventory.due(*cutoff)),
            Command::Block(seat, _) => {
                needed.extend(inventory.run().iter().flat_map(|run| run.orders_on(*seat)));
            }
            Command::CancelRun => needed.extend((1..=inventory.counts.orders).map(Serial)),
            Command::CancelSale => needed.extend(inventory.next_to_cancel()),
            Command::Define(_)
            | Command::Edit(_)
            | Command::Archive
            | Command::Delete
            | Command::AddCodes(_)
            | Command::RemoveCodes(_)
            | Command::Visit(_)
            | Command::Leave(_)
            | Command::Enter(_)
            | Command::Withdraw(_)
            | Command::Advance => {}
        }
    }
    needed.sort_unstable();
    needed.dedup();
    needed
}

/// The entries that a batch must be given, besides those that it had, before it can be decided.
#[derive(Debug)]
pub struct MissingEntries(pub Vec<Arrival>);

/// Decides the commands in order. `inventory` is left as it is until the change has been committed.
///
/// # Panics
///
/// If the decision would break a promise, which only a bug can cause.
pub fn decide<'a>(
    inventory: &Inventory,
    commands: impl IntoIterator<Item = &'a Command>,
    orders: Vec<Arc<Order>>,
    entries: LoadedEntries,
    context: Context<'_>,
) -> Result<Decision, MissingEntries> {
    let commands = commands.into_iter();
    let mut draft = Draft::new(inventory, context);
    draft.prepare(orders, commands.size_hint().0);
    draft.queues.entries = entries;
    draft.begin_queues();
    let answer = |command: &Command| match command {
        Command::Buy(purchase) => draft.buy(purchase),
        Command::Amend(id, amendment) => draft.amend(*id, amendment),
        Command::Expire(cutoff) => Ok(draft.expire(*cutoff)),
        Command::Define(sale) => draft.define(sale),
        Command::Edit(patch) => draft.edit(patch),
        Command::Block(seat, blocked) => draft.block(*seat, *blocked),
        Command::CancelRun => draft.cancel_run(),
        Command::CancelSale => draft.cancel_sale(),
        Command::Archive => draft.archive(),
        Command::Delete => draft.delete(),
        Command::AddCodes(new) => draft.add_codes(new),
        Command::RemoveCodes(item) => draft.remove_codes(item),
        Command::Erase(traces) => draft.erase(traces),
        Command::Visit(visit) => draft.visit(visit),
        Command::Leave(buyer) => draft.leave(*buyer),
        Command::Enter(purchase) => draft.enter(purchase),
        Command::Withdraw(buyer) => draft.withdraw(*buyer),
        Command::Advance => draft.advance_queues(),
    };
    let answers = commands.map(answer).collect();
    draft.finish_queues();
    if !draft.queues.missing.is_empty() {
        return Err(MissingEntries(draft.queues.missing.into_iter().collect()));
    }
    let decision = draft.finish(answers);
    invariants::assert_all(inventory, &decision);
    Ok(decision)
}

/// Runs the checks of a purchase without making it, so that the gate can turn it away from memory.
pub fn screen(
    inventory: &Inventory,
    purchase: &Purchase,
    context: Context<'_>,
) -> Result<Screening, Refusal> {
    Draft::new(inventory, context).screen(purchase)
}

/// The same for an entry, and says whether it may be filled at once. A buyer who has had one may be repeating
/// it, which only the entry's row can tell.
pub fn screen_entry(
    inventory: &Inventory,
    purchase: &Purchase,
    context: Context<'_>,
) -> Result<bool, Refusal> {
    let checked = Draft::new(inventory, context).check_entry(purchase);
    let list = &inventory.queues.list.queue;
    match list.latest(purchase.buyer_hash) {
        None => checked,
        Some(latest) => Ok(checked == Ok(true) && list.status(latest) != MemberStatus::Waiting),
    }
}
