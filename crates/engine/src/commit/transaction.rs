//! One try at committing a group of batches.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rushgate_domain::change::{BatchId, Change, Version};
use rushgate_domain::command::Command;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::{Context, Decision, decide, orders_needed};
use rushgate_store::{Error, Locked, Result, Session, Write};

use super::{Batch, top_up};
use crate::Engine;
use crate::catch_up::{Behind, apply, catch_up};
use crate::clock::SECOND;
use crate::lane::Pending;

/// Begins a transaction, locks the inventories and brings them up to date.
///
/// That also settles any doubt. The earlier transaction held the same rows, so it has ended by now, and
/// the change at its version either bears its batch's id or never will.
pub(super) async fn lock(
    engine: &Engine,
    session: &mut Session,
    group: &mut [Batch],
) -> Result<Locked> {
    let began = engine.clock.tick();
    let mut behind: Vec<Behind> = group
        .iter()
        .map(|batch| Behind::before_read(batch.slot.clone()))
        .collect();
    let slots = || group.iter().map(|batch| &batch.slot);
    let ids: Vec<InventoryId> = slots().map(|slot| slot.id).collect();
    let unborn = slots().filter(|slot| slot.inventory.read().version.number == 0);
    let mut unborn: Vec<_> = unborn.map(|slot| (slot.id, &slot.name)).collect();
    let has_runs = slots().any(|slot| matches!(slot.name, InventoryName::Run(..)));
    let shared = behind
        .iter()
        .filter(|behind| engine.is_shared(&behind.slot, began));
    let expected: Vec<_> = shared.map(Behind::next_few).collect();
    let locked = session.lock(&ids, &mut unborn, has_runs, &expected).await?;
    if locked
        .catalog
        .is_some_and(|stamp| Some(stamp) != engine.catalog.stamp())
    {
        engine.catalog.sync(session).await?;
    }
    for behind in &mut behind {
        behind.head = locked
            .heads
            .get(&behind.slot.id)
            .copied()
            .unwrap_or_default();
    }
    let behind: Vec<&Behind> = behind.iter().collect();
    apply(&behind, &locked.changes);
    catch_up(session, &behind, began).await?;
    if locked.heads.len() < ids.len() {
        return Err(Error::Unreachable(
            "an inventory's row has gone, so the database was restored".into(),
        ));
    }
    let doubted = |batch: &Batch| {
        Some((
            batch.slot.id,
            batch.doubt.as_ref()?.change.as_ref()?.version,
        ))
    };
    let doubted: Vec<_> = group.iter().filter_map(doubted).collect();
    if !doubted.is_empty() {
        let versions: Vec<_> = doubted
            .iter()
            .map(|(id, it)| (*id, it.number..=it.number))
            .collect();
        let stored = session.changes(&versions).await?;
        for batch in group {
            let ours = |decision: &Decision| {
                let version = decision.change.as_ref().map(|change| change.version);
                stored
                    .iter()
                    .any(|(id, change)| *id == batch.slot.id && Some(change.version) == version)
            };
            if let Some(decision) = batch.doubt.take().filter(ours) {
                answer(batch, decision);
            }
        }
    }
    Ok(locked)
}

/// Whether to write without locking and reading first, which saves a round trip. That is for one sale
/// that this node has to itself. Should another have written after all, the write fails as a whole.
pub(super) fn may_skip_the_read(engine: &Engine, group: &[Batch]) -> bool {
    let [Batch { slot, pending, .. }] = group else {
        return false;
    };
    let is_routine =
        |pending: &Pending| matches!(pending.command, Command::Buy(_) | Command::Amend(..));
    slot.inventory.read().sale.is_some()
        && !engine.is_shared(slot, engine.clock.tick())
        && pending.iter().all(is_routine)
}

/// Decides each batch on the version that is given for it.
async fn decide_all(
    engine: &Engine,
    session: &mut Session,
    group: &[Batch],
    versions: &[Version],
) -> Result<Vec<Decision>> {
    let context = Context {
        now: engine.now(),
        batch: BatchId(rand::random()),
        keyring: &engine.keyring,
    };
    let (mut places, mut stored) = (
        Vec::new(),
        foldhash::HashMap::<InventoryId, Vec<Arc<Order>>>::default(),
    );
    for Batch { slot, pending, .. } in group {
        let (inventory, commands) = (
            engine.view(slot),
            pending.iter().map(|pending| &pending.command),
        );
        let mut serials = orders_needed(&inventory, commands, &engine.keyring);
        serials.retain(|serial| {
            inventory
                .order_at_hand(*serial)
                .map(|order| stored.entry(slot.id).or_default().push(order))
                .is_none()
        });
        places.extend((!serials.is_empty()).then_some((slot.id, serials)));
    }
    if !places.is_empty() {
        for order in session.orders(&places).await? {
            stored
                .entry(order.inventory)
                .or_default()
                .push(Arc::new(order));
        }
    }
    let decide_one = |(
        Batch {
            slot,
            pending,
            is_astray,
            ..
        },
        version,
    ): (&Batch, &Version)| {
        let inventory = engine.view(slot);
        if inventory.version != *version {
            return Err(Error::Unreachable(
                "an inventory is being read again".into(),
            ));
        }
        let commands = pending.iter().map(|pending| &pending.command);
        let mut decision = decide(
            &inventory,
            commands,
            stored.remove(&slot.id).unwrap_or_default(),
            context,
        );
        if *is_astray {
            decision.change.get_or_insert_with(|| {
                Change::after(*version, context.batch, context.now, Vec::new())
            });
        }
        Ok(decision)
    };
    group.iter().zip(versions).map(decide_one).collect()
}

pub(super) async fn attempt(
    engine: &Engine,
    session: &mut Session,
    group: &mut [Batch],
    skip_the_read: bool,
) -> Result<()> {
    let (began, mut locked, mut decisions) = (engine.clock.tick(), None, Vec::new());
    if skip_the_read {
        let versions: Vec<_> = group
            .iter()
            .map(|batch| batch.slot.inventory.read().version)
            .collect();
        decisions = decide_all(engine, session, group, &versions).await?;
    }
    // Answers that write nothing are checked by nothing, so they need the read.
    if decisions.iter().all(|decision| decision.change.is_none()) {
        let heads = &locked.insert(lock(engine, session, group).await?).heads;
        top_up(group);
        let versions: Vec<_> = group
            .iter()
            .map(|batch| heads[&batch.slot.id].version)
            .collect();
        decisions = decide_all(engine, session, group, &versions).await?;
    }
    let mut writes = Vec::with_capacity(group.len());
    for (Batch { slot, .. }, decision) in group.iter().zip(&decisions) {
        decision
            .change
            .iter()
            .for_each(|it| slot.own_batch.store(it.version.batch.0, Relaxed));
        writes.push(Write {
            id: slot.id,
            decision,
        });
    }
    let outcome = session
        .store(locked.as_ref(), &writes, &engine.keyring)
        .await;
    if outcome.is_ok() {
        let commands = group.iter().map(|batch| batch.pending.len()).sum::<usize>();
        engine.metrics.batch_size.observe(commands as f64);
        engine
            .metrics
            .commit_time
            .observe((engine.clock.tick() - began) as f64 / SECOND as f64);
    }
    for (batch, decision) in group.iter_mut().zip(decisions) {
        match &decision.change {
            // A transaction that timed out on a lock never reached its COMMIT.
            Some(_) if matches!(outcome, Err(Error::LockTimeout)) => {}
            Some(_) if outcome.is_err() => {
                batch.is_astray |=
                    locked.is_none() && matches!(outcome, Err(Error::Unreachable(_)));
                batch.doubt = Some(decision);
            }
            _ => {
                let applied = batch.slot.inventory.write().commit(&decision);
                match applied {
                    Ok(()) => batch.slot.verify(began, None),
                    Err(_) => batch.slot.reset(),
                }
                answer(batch, decision);
            }
        }
    }
    outcome
}

fn answer(batch: &mut Batch, decision: Decision) {
    batch
        .pending
        .drain(..)
        .zip(decision.answers)
        .for_each(|(pending, outcome)| pending.answer(outcome));
}
