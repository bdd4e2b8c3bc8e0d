//! One attempt to commit some units of work, as a state machine without I/O. It is given the store's
//! replies and the time, and gives requests to the store and answers to the commands.
//!
//! ```text
//! Locking -> SyncingCatalog -> CatchingUp -> ResolvingDoubt -> ReadingOrders -> ReadingEntries -> Writing
//! ```
//!
//! A state with nothing to do is skipped. An optimistic transaction starts at `Writing`. Only deciding
//! shows which entries a batch needs, so it is decided again after each `ReadingEntries`.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rushgate_domain::change::BatchId;
use rushgate_domain::command::Command;
use rushgate_domain::keyring::InventoryId;

use rushgate_domain::{Code, Context, Inventory, MissingEntries};
use rushgate_store::trains::CatalogStamp;
use rushgate_store::{Error, Heads, Locked, Result, Write, WriteRequest};

use super::batch::{Batch, WorkUnit, batches, batches_mut};
use super::doubt::WriteState;
use super::messages::{Input, Reply, Request};
use super::proposal::{LoadedRows, Proposal, find_orders, propose};
use crate::cache::CatchUp;
use crate::clock::Tick;

type RowsByInventory = BTreeMap<InventoryId, LoadedRows>;

enum State {
    Locking(CatchUp),
    SyncingCatalog(CatchUp),
    CatchingUp(CatchUp),
    ResolvingDoubt,
    ReadingOrders(RowsByInventory),
    ReadingEntries(RowsByInventory),
    /// A batch has no proposal if deciding it failed.
    Writing(BTreeMap<InventoryId, Proposal>),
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
                for unit in input.units.iter_mut() {
                    unit.resolve_doubt(heads, &changes);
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
                self.on_committed(proposals, input.units);
                return Ok(None);
            }
            (State::Finished, Reply::Done) => return Ok(None),
            _ => unreachable!("the reply is not for the last request"),
        };
        Ok(Some(request))
    }

    /// Ends the transaction. If it was writing, the write may have committed all the same.
    pub fn on_error(self, error: &Error, units: &mut [WorkUnit]) {
        let state = if self.is_optimistic() {
            WriteState::PossiblyInFlight
        } else {
            WriteState::InDoubt
        };
        let State::Writing(mut proposals) = self.state else {
            return;
        };
        if error.rules_out_commit() {
            return;
        }
        for batch in batches_mut(units) {
            if let Some(proposal) = proposals.remove(&batch.entry.id)
                && proposal.decision.change.is_some()
            {
                batch
                    .unacknowledged
                    .add(proposal.version, proposal.answers, state);
            }
        }
    }

    /// This is for one sale that this node has to itself. The write fails as a whole if another node
    /// has written after all. So it must have a change to write, and be decided from memory alone.
    fn write_optimistically(&mut self, input: &mut Input<'_>) -> Option<Request> {
        let [WorkUnit { batches }] = &*input.units else {
            return None;
        };
        let [batch] = &batches[..] else { return None };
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
        if batch.entry.is_shared(input.now) || !batch.undecided_commands().all(is_routine) {
            return None;
        }
        let inventory = batch.entry.read();
        inventory.sale()?;
        let (orders, missing) = find_orders(batch, &inventory, input.keyring);
        if !missing.is_empty() {
            return None;
        }
        let rows = LoadedRows {
            orders,
            ..LoadedRows::default()
        };
        let decide = || propose(batch, &inventory, rows, self.context(input)).ok();
        let proposal = catch_unwind(AssertUnwindSafe(decide)).ok()??;
        proposal.decision.change.as_ref()?;
        let proposals = BTreeMap::from([(batch.entry.id, proposal)]);
        drop(inventory);
        Some(self.write(proposals, input.units))
    }

    fn lock(&mut self, input: &Input<'_>) -> Request {
        let entries = batches(input.units).map(|batch| batch.entry.clone());
        self.state = State::Locking(CatchUp::begin(input.cache, entries, input.tick));
        Request::lock(input.units, input.now)
    }

    fn on_locked(
        &mut self,
        mut catch_up: CatchUp,
        locked: Locked,
        input: &mut Input<'_>,
    ) -> Result<Request> {
        catch_up.set_heads(input.cache, &locked.heads);
        if locked.heads.len() < batches(input.units).count() {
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
        let mut unacknowledged = Vec::new();
        for batch in batches(input.units) {
            let numbers = batch
                .unacknowledged
                .versions()
                .map(|version| version.number);
            unacknowledged.extend(numbers.map(|number| (batch.entry.id, number..=number)));
        }
        if unacknowledged.is_empty() {
            return self.gather_orders(input);
        }
        self.state = State::ResolvingDoubt;
        Ok(Request::ReadChanges(unacknowledged))
    }

    fn gather_orders(&mut self, input: &mut Input<'_>) -> Result<Request> {
        let mut rows = RowsByInventory::new();
        let mut wanted = Vec::new();
        for batch in batches(input.units) {
            let inventory = input.cache.view(&batch.entry);
            self.check_is_at_head(&inventory)?;
            let (cached, missing) = find_orders(batch, &inventory, input.keyring);
            if !cached.is_empty() {
                rows.entry(batch.entry.id).or_default().orders = cached;
            }
            if !missing.is_empty() {
                wanted.push((batch.entry.id, missing));
            }
        }
        if wanted.is_empty() {
            return self.write_under_lock(rows, input);
        }
        self.state = State::ReadingOrders(rows);
        Ok(Request::ReadOrders(wanted))
    }

    /// A read from a server that is no longer the primary may have put another history in memory.
    fn check_is_at_head(&self, inventory: &Inventory) -> Result<()> {
        let heads = self.heads.as_ref().expect("the rows are locked");
        if inventory.version != heads[&inventory.id].version {
            return Err(Error::Interrupted("an inventory is being read again"));
        }
        Ok(())
    }

    fn write_under_lock(
        &mut self,
        mut rows: RowsByInventory,
        input: &mut Input<'_>,
    ) -> Result<Request> {
        let mut proposals = BTreeMap::new();
        let mut wanted = Vec::new();
        for index in 0..input.units.len() {
            let unit = &input.units[index];
            let propose_one = |batch: &Batch| {
                let inventory = input.cache.view(&batch.entry);
                self.check_is_at_head(&inventory)?;
                let rows = rows.get(&inventory.id).cloned().unwrap_or_default();
                Ok((
                    inventory.id,
                    propose(batch, &inventory, rows, self.context(input)),
                ))
            };
            // A bug must fail its own unit loudly, and neither be stored nor stop the node.
            match catch_unwind(AssertUnwindSafe(|| {
                unit.batches
                    .iter()
                    .map(propose_one)
                    .collect::<Result<Vec<_>>>()
            })) {
                Ok(proposed) => {
                    for (id, proposal) in proposed? {
                        match proposal {
                            Ok(proposal) => _ = proposals.insert(id, proposal),
                            Err(MissingEntries(arrivals)) => wanted.push((id, arrivals)),
                        }
                    }
                }
                Err(_) => {
                    tracing::error!(inventory = %unit.batches[0].entry.name, "a bug stopped a batch, and nothing of it was stored");
                    input.units[index].refuse(&Code::Unavailable.because("an internal check failed, and the node's log has more; nothing was changed"));
                }
            }
        }
        if !self.has_current_trains(input) {
            return Err(Error::Interrupted("the trains are being read again"));
        }
        if wanted.is_empty() {
            return Ok(self.write(proposals, input.units));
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

    fn write(
        &mut self,
        mut proposals: BTreeMap<InventoryId, Proposal>,
        units: &mut [WorkUnit],
    ) -> Request {
        let write_of = |batch: &Batch| {
            let decision = &proposals.get(&batch.entry.id)?.decision;
            decision.change.is_some().then(|| Write {
                id: batch.entry.id,
                name: batch.entry.name.clone(),
                decision: decision.clone(),
            })
        };
        let mut writes: Vec<_> = batches(units).filter_map(write_of).collect();
        writes.sort_unstable_by_key(|write| write.id);
        let barrier = proposals
            .iter()
            .find(|(_, proposal)| writes.is_empty() && proposal.needs_barrier)
            .map(|(id, _)| *id);
        if writes.is_empty() && barrier.is_none() {
            for batch in batches_mut(units) {
                if let Some(proposal) = proposals.remove(&batch.entry.id) {
                    batch.answer(proposal.answers);
                }
            }
            return Request::RollBack;
        }
        for batch in batches(units) {
            batch.entry.expect_own_batch(self.id);
        }
        self.state = State::Writing(proposals);
        Request::Write(WriteRequest {
            batch: self.id,
            locked_heads: self.heads.clone(),
            writes,
            barrier,
        })
    }

    fn on_committed(&self, mut proposals: BTreeMap<InventoryId, Proposal>, units: &mut [WorkUnit]) {
        for batch in batches_mut(units) {
            if let Some(proposal) = proposals.remove(&batch.entry.id) {
                batch.entry.apply_committed(&proposal.decision, self.began);
                batch.entry.acknowledge(
                    proposal.version,
                    &proposal.decision.summary.room_sizes,
                    proposal.replay,
                );
                batch.answer(proposal.answers);
            }
        }
    }
}
