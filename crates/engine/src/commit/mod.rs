//! The group commit. Whatever has queued up in the inventories whose turn it is goes into one
//! transaction, and nobody is answered before it has committed.
//!
//! It runs in tasks of its own, so a client that hangs up can never cut a transaction short.

mod transaction;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rushgate_domain::keyring::InventoryId;
use rushgate_domain::{Code, Decision};
use rushgate_store::{Error, Session};
use tokio::sync::{Mutex, mpsc};
use transaction::{attempt, lock, may_skip_the_read};

use crate::Engine;
use crate::clock::{SECOND, Tick};
use crate::lane::{Pending, Turn};
use crate::slot::Slot;

const MOST_INVENTORIES: usize = 512;
const MOST_COMMANDS: usize = 4096;
/// How long a batch is tried again before its commands are refused.
const PERSISTENCE: Tick = 2 * SECOND;
const SUSPICION: Tick = 60 * SECOND;
const MOST_REJECTIONS: u32 = 4;

/// One inventory's commands in a transaction.
struct Batch {
    slot: Arc<Slot>,
    pending: Vec<Pending>,
    /// A decision whose commit may or may not have happened.
    doubt: Option<Decision>,
    /// Whether a whole transaction was sent and not answered. It may yet arrive and commit, until some
    /// other change, even an empty one, has taken its version.
    is_astray: bool,
}

/// Fills the batches from their queues, with at least one command each.
fn top_up(batches: &mut [Batch]) {
    batches
        .iter_mut()
        .for_each(|batch| batch.slot.lane.lock().fill(&mut batch.pending, 1));
    let mut room =
        MOST_COMMANDS.saturating_sub(batches.iter().map(|batch| batch.pending.len()).sum());
    for Batch { slot, pending, .. } in batches {
        let before = pending.len();
        slot.lane.lock().fill(pending, before + room);
        room -= pending.len() - before;
    }
}

/// The turns that have been granted and that no committer has taken yet.
type Granted = Arc<Mutex<mpsc::UnboundedReceiver<Turn>>>;

/// One committer. A turn is with one at a time, so they never wait for each other's rows.
pub(crate) async fn run(engine: Arc<Engine>, granted: Granted) {
    let mut session = engine.store.reserved_session();
    let mut turns: Vec<Turn> = Vec::new();
    loop {
        // A committer that is idle holds the lock, and takes whatever comes.
        let granted = match turns.is_empty() {
            true => Some(granted.lock().await),
            false => granted
                .try_lock()
                .ok()
                .filter(|granted| !granted.is_empty()),
        };
        if let Some(mut granted) = granted {
            granted.recv_many(&mut turns, usize::MAX).await;
        }
        let taking: Vec<Turn> = turns.drain(..turns.len().min(MOST_INVENTORIES)).collect();
        let batch = |turn: &Turn| Batch {
            slot: turn.slot.clone(),
            pending: Vec::new(),
            doubt: None,
            is_astray: false,
        };
        settle(&engine, &mut session, taking.iter().map(batch).collect()).await;
        turns.extend(taking.into_iter().filter_map(|turn| engine.end_turn(turn)));
    }
}

/// Gets an answer to every command of the batches, whatever the database does.
async fn settle(engine: &Engine, session: &mut Session, mut batches: Vec<Batch>) {
    top_up(&mut batches);
    let mut groups = vec![batches];
    while let Some(mut group) = groups.pop() {
        let (mut failures, mut rejections, mut began) = (0, 0, engine.clock.tick());
        loop {
            if set_aside_stuck(engine, session, &mut group).await {
                began = engine.clock.tick();
            }
            if group.is_empty() {
                break;
            }
            let in_doubt = group.iter().any(|batch| batch.doubt.is_some());
            let out_of_time = failures > 0 && engine.clock.tick() - began > PERSISTENCE;
            if out_of_time
                || rejections == MOST_REJECTIONS
                || !in_doubt && engine.check_database().is_err()
            {
                if in_doubt && lock(engine, session, &mut group).await.is_ok() {
                    session.roll_back().await;
                }
                group.into_iter().for_each(refuse);
                break;
            }
            let skip_the_read = failures == 0 && !in_doubt && may_skip_the_read(engine, &group);
            let Err(error) = attempt(engine, session, &mut group, skip_the_read).await else {
                break;
            };
            session.roll_back().await;
            failures += 1;
            if skip_the_read && matches!(error, Error::Rejected(_)) {
                continue;
            }
            tracing::warn!(%error, inventories = group.len(), "a transaction failed");
            engine.metrics.failed_transactions.inc();
            if matches!(error, Error::LockTimeout) {
                let until = engine.clock.tick() + SUSPICION;
                group
                    .iter()
                    .for_each(|batch| batch.slot.suspect_until.store(until, Relaxed));
            } else if !matches!(error, Error::Unreachable(_)) {
                // One inventory may be the cause, and must not fail the others with it.
                if group.len() > 1 {
                    groups.extend([group.split_off(group.len() / 2), group]);
                    break;
                }
                rejections += 1;
            }
            tokio::time::sleep(Duration::from_millis(failures * failures)).await;
        }
    }
    session.roll_back().await;
}

/// Refuses the batches whose row somebody, perhaps an operator, has kept locked since a transaction
/// timed out, so that the others need not wait with them again. Says whether there were any.
async fn set_aside_stuck(engine: &Engine, session: &mut Session, group: &mut Vec<Batch>) -> bool {
    let now = engine.clock.tick();
    let suspects = || {
        group
            .iter()
            .map(|batch| &batch.slot)
            .filter(|slot| slot.suspect_until.load(Relaxed) > now)
    };
    let ids: Vec<InventoryId> = suspects().map(|slot| slot.id).collect();
    if ids.is_empty() {
        return false;
    }
    let stuck = session.locked_elsewhere(&ids).await.unwrap_or_default();
    suspects()
        .filter(|slot| !stuck.contains(&slot.id))
        .for_each(|slot| slot.suspect_until.store(0, Relaxed));
    group
        .extract_if(.., |batch| stuck.contains(&batch.slot.id))
        .map(refuse)
        .count()
        > 0
}

fn refuse(batch: Batch) {
    let refusal = match batch.doubt.is_some() || batch.is_astray {
        true => Code::OutcomeUnknown.because(
            "the database was lost during the commit; repeat the request, with the same Idempotency-Key",
        ),
        false => crate::pulse::database_away(),
    };
    batch
        .pending
        .into_iter()
        .for_each(|pending| pending.answer(Err(refusal.clone())));
}
