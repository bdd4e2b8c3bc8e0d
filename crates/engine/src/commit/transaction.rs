//! One attempt to commit some batches, as a state machine without I/O. It is given the store's
//! replies and the time, and gives requests to the store and answers to the commands.
//!
//! ```text
//! Locking -> SyncingCatalog -> CatchingUp -> ResolvingDoubt -> ReadingOrders -> ReadingEntries -> Writing
//! ```
//!
//! A state with nothing to do is skipped. An optimistic transaction starts at `Writing`. Only deciding
//! shows which entries a batch needs, so it is decided again after each `ReadingEntries`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rushgate_domain::change::BatchId;
use rushgate_domain::command::Command;
use rushgate_domain::{Code, Context, Inventory, MissingEntries};
use rushgate_store::trains::CatalogStamp;
use rushgate_store::{Error, Heads, Locked, Result, Write, WriteRequest};

use super::batch::{Batch, entries};
use super::doubt::WriteState;
use super::messages::{Input, Reply, Request};
use super::proposal::{Part, Proposal, RowsByInventory, find_orders, propose};
use crate::cache::CatchUp;
use crate::clock::Tick;

const INTERNAL_CHECK_FAILED: &str =
    "an internal check failed, and the node's log has more; nothing was changed";

enum State {
    Locking(CatchUp),
    SyncingCatalog(CatchUp),
    CatchingUp(CatchUp),
    ResolvingDoubt,
    ReadingOrders(RowsByInventory),
    ReadingEntries(RowsByInventory),
    /// One for each batch. A batch has none if deciding it failed.
    Writing(Vec<Option<Proposal>>),
    Finished,
}

pub(super) struct Transaction {
    id: BatchId,
    began: Tick,
    state: State,
    /// What the lock found. An optimistic transaction has neither.
    heads: Option<Heads>,
    catalog: Option<CatalogStamp>,
}

impl Transaction {
    /// `may_be_optimistic` allows a write without a lock or a read first, which saves a round trip.
    pub fn begin(id: BatchId, may_be_optimistic: bool, mut input: Input<'_>) -> (Self, Request) {
        let mut transaction = Self {
            id,
            began: input.tick,
            state: State::Finished,
            heads: None,
            catalog: None,
        };
        let write = if may_be_optimistic {
            transaction.write_optimistically(&mut input)
        } else {
            None
        };
        let request = write.unwrap_or_else(|| transaction.lock(&input));
        (transaction, request)
    }

    pub fn is_optimistic(&self) -> bool {
        self.heads.is_none() && matches!(self.state, State::Writing(_))
    }

    /// Returns the next request, or nothing once every command has been answered.
    pub fn on_reply(&mut self, reply: Reply, mut input: Input<'_>) -> Result<Option<Request>> {
        let request = match (std::mem::replace(&mut self.state, State::Finished), reply) {
            (State::Locking(catch_up), Reply::Locked(locked)) => {
                self.on_locked(catch_up, locked, &mut input)?
            }
            (State::SyncingCatalog(catch_up), Reply::Done) => {
                self.catch_up(catch_up, &mut input)?
            }
            (State::CatchingUp(mut catch_up), Reply::Changes(changes)) => {
                catch_up.apply_read(&changes)?;
                self.catch_up(catch_up, &mut input)?
            }
            (State::ResolvingDoubt, Reply::Changes(changes)) => {
                let heads = self.heads.as_ref().expect("the rows are locked");
                for batch in input.batches.iter_mut() {
                    batch.resolve_doubt(heads, &changes);
                }
                self.gather_orders(&mut input)?
            }
            (State::ReadingOrders(mut rows), Reply::Orders(read)) => {
                for order in read {
                    rows.entry(order.inventory)
                        .or_default()
                        .orders
                        .push(Arc::new(order));
                }
                self.write_under_lock(rows, &mut input)?
            }
            (State::ReadingEntries(mut rows), Reply::Entries(read)) => {
                for entry in read {
                    rows.entry(entry.inventory)
                        .or_default()
                        .entries
                        .insert(entry.arrival, Some(Arc::new(entry)));
                }
                self.write_under_lock(rows, &mut input)?
            }
            (State::Writing(proposals), Reply::Done) => {
                self.on_committed(proposals, input.batches);
                return Ok(None);
            }
            (State::Finished, Reply::Done) => return Ok(None),
            _ => unreachable!("the reply is not for the last request"),
        };
        Ok(Some(request))
    }

    /// Ends the transaction. If it was writing, the write may have committed all the same.
    pub fn on_error(self, error: &Error, batches: &mut [Batch]) {
        let state = if self.is_optimistic() {
            WriteState::PossiblyInFlight
        } else {
            WriteState::InDoubt
        };
        let State::Writing(proposals) = self.state else {
            return;
        };
        if error.rules_out_commit() {
            return;
        }
        for (batch, proposal) in batches.iter_mut().zip(proposals) {
            if let Some(proposal) = proposal
                && let Some(witness) = proposal.witness()
            {
                batch.unacknowledged.add(witness, proposal.answers, state);
            }
        }
    }

    /// This is for one sale that this node has to itself. The write fails as a whole if another node
    /// has written after all. So it must have a change to write, and be decided from memory alone.
    fn write_optimistically(&mut self, input: &mut Input<'_>) -> Option<Request> {
        let [batch] = &*input.batches else {
            return None;
        };
        let entry = batch.owner()?;
        assert!(
            batch.unacknowledged.is_empty(),
            "doubt is resolved only under the lock"
        );
        let is_routine = |command: &Command| {
            matches!(
                command,
                Command::Buy(_) | Command::Amend(..) | Command::Visit(_) | Command::Enter(_)
            )
        };
        if entry.is_shared(input.now) || !batch.undecided_commands().all(is_routine) {
            return None;
        }
        let inventory = entry.read();
        inventory.sale()?;
        let mut rows = RowsByInventory::new();
        if !find_orders(batch, &[&inventory], input.keyring, &mut rows).is_empty() {
            return None;
        }
        let decide = || propose(batch, &[&inventory], &rows, self.context(input)).ok();
        let proposal = catch_unwind(AssertUnwindSafe(decide)).ok()??;
        proposal.witness()?;
        drop(inventory);
        Some(self.write(vec![Some(proposal)], input.batches))
    }

    fn lock(&mut self, input: &Input<'_>) -> Request {
        let entries = entries(input.batches).cloned();
        self.state = State::Locking(CatchUp::begin(input.cache, entries, input.tick));
        Request::lock(input.batches, input.now)
    }

    fn on_locked(
        &mut self,
        mut catch_up: CatchUp,
        locked: Locked,
        input: &mut Input<'_>,
    ) -> Result<Request> {
        catch_up.set_heads(input.cache, &locked.heads);
        if locked.heads.len() < entries(input.batches).count() {
            return Err(Error::Interrupted(
                "an inventory's row has gone, so the database was restored",
            ));
        }
        catch_up.apply(&locked.changes);
        self.heads = Some(locked.heads);
        self.catalog = locked.catalog;
        if !self.has_current_trains(input) {
            self.state = State::SyncingCatalog(catch_up);
            return Ok(Request::SyncCatalog);
        }
        self.catch_up(catch_up, input)
    }

    fn has_current_trains(&self, input: &Input<'_>) -> bool {
        self.catalog.is_none() || self.catalog == input.catalog.stamp()
    }

    fn catch_up(&mut self, catch_up: CatchUp, input: &mut Input<'_>) -> Result<Request> {
        if let Some(wanted) = catch_up.next_read() {
            self.state = State::CatchingUp(catch_up);
            return Ok(Request::ReadChanges(wanted));
        }
        catch_up.finish(input.tick);
        let witnesses = input
            .batches
            .iter()
            .flat_map(|batch| batch.unacknowledged.witnesses());
        let unacknowledged: Vec<_> = witnesses
            .map(|(id, version)| (id, version.number..=version.number))
            .collect();
        if unacknowledged.is_empty() {
            return self.gather_orders(input);
        }
        self.state = State::ResolvingDoubt;
        Ok(Request::ReadChanges(unacknowledged))
    }

    fn gather_orders(&mut self, input: &mut Input<'_>) -> Result<Request> {
        let mut rows = RowsByInventory::new();
        let mut wanted = Vec::new();
        for batch in input.batches.iter() {
            let find = |inventories: &[&Inventory]| {
                find_orders(batch, inventories, input.keyring, &mut rows)
            };
            wanted.extend(self.with_inventories(batch, input, find)?);
        }
        if wanted.is_empty() {
            return self.write_under_lock(rows, input);
        }
        self.state = State::ReadingOrders(rows);
        Ok(Request::ReadOrders(wanted))
    }

    /// Looks at the inventories of a batch, which must be as the lock found them. A read from a server that is no
    /// longer the primary may have put another history in memory.
    fn with_inventories<T>(
        &self,
        batch: &Batch,
        input: &Input<'_>,
        look: impl FnOnce(&[&Inventory]) -> T,
    ) -> Result<T> {
        let heads = self.heads.as_ref().expect("the rows are locked");
        let guards: Vec<_> = batch
            .entries
            .iter()
            .map(|entry| input.cache.view(entry))
            .collect();
        let inventories: Vec<&Inventory> = guards.iter().map(|guard| &**guard).collect();
        if inventories
            .iter()
            .any(|inventory| inventory.version != heads[&inventory.id].version)
        {
            return Err(Error::Interrupted("an inventory is being read again"));
        }
        Ok(look(&inventories))
    }

    fn write_under_lock(
        &mut self,
        mut rows: RowsByInventory,
        input: &mut Input<'_>,
    ) -> Result<Request> {
        let mut proposals = Vec::with_capacity(input.batches.len());
        let mut wanted = Vec::new();
        for index in 0..input.batches.len() {
            let batch = &input.batches[index];
            let propose = |inventories: &[&Inventory]| {
                propose(batch, inventories, &rows, self.context(input))
            };
            // A bug must fail its own batch loudly, and neither be stored nor stop the node.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                self.with_inventories(batch, input, propose)
            }));
            let Ok(outcome) = outcome else {
                tracing::error!(inventory = %batch.entries[0].name, "a bug stopped a batch, and nothing of it was stored");
                input.batches[index].refuse(Code::Unavailable.because(INTERNAL_CHECK_FAILED));
                proposals.push(None);
                continue;
            };
            match outcome? {
                Ok(proposal) => proposals.push(Some(proposal)),
                Err(MissingEntries(missing)) => wanted.extend(missing),
            }
        }
        if !self.has_current_trains(input) {
            return Err(Error::Interrupted("the trains are being read again"));
        }
        if wanted.is_empty() {
            return Ok(self.write(proposals, input.batches));
        }
        for (id, arrivals) in &wanted {
            let unread = arrivals.iter().map(|arrival| (*arrival, None));
            rows.entry(*id).or_default().entries.extend(unread);
        }
        self.state = State::ReadingEntries(rows);
        Ok(Request::ReadEntries(wanted))
    }

    fn context<'a>(&self, input: &Input<'a>) -> Context<'a> {
        Context {
            now: input.now,
            batch: self.id,
            keyring: input.keyring,
        }
    }

    fn write(&mut self, proposals: Vec<Option<Proposal>>, batches: &mut [Batch]) -> Request {
        assert_eq!(proposals.len(), batches.len());
        let mut writes: Vec<_> = proposals
            .iter()
            .flatten()
            .flat_map(Proposal::changing_parts)
            .map(|part| Write {
                id: part.entry.id,
                name: part.entry.name.clone(),
                decision: part.decision.clone(),
            })
            .collect();
        writes.sort_unstable_by_key(|write| write.id);
        let barrier = proposals
            .iter()
            .flatten()
            .find_map(|proposal| proposal.barrier)
            .filter(|_| writes.is_empty());
        if writes.is_empty() && barrier.is_none() {
            for (batch, proposal) in batches.iter_mut().zip(proposals) {
                if let Some(proposal) = proposal {
                    batch.answer(proposal.answers);
                }
            }
            return Request::RollBack;
        }
        for entry in entries(batches) {
            entry.expect_own_batch(self.id);
        }
        self.state = State::Writing(proposals);
        Request::Write(WriteRequest {
            batch: self.id,
            locked_heads: self.heads.clone(),
            writes,
            barrier,
        })
    }

    fn on_committed(&self, proposals: Vec<Option<Proposal>>, batches: &mut [Batch]) {
        for (batch, proposal) in batches.iter_mut().zip(proposals) {
            let Some(proposal) = proposal else { continue };
            for Part {
                entry,
                decision,
                version,
                replay,
            } in proposal.parts
            {
                entry.apply_committed(&decision, self.began);
                entry.acknowledge(version, &decision.summary.room_sizes, replay);
            }
            batch.answer(proposal.answers);
        }
    }
}
