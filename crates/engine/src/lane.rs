//! An inventory's queue of commands, and the lease that makes it this node's turn to commit them.
//!
//! Nodes wait for each other here, in Redis, rather than on database connections. The lease is never
//! what keeps a sale correct: without one, a turn goes ahead on the inventory's row lock alone.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rushgate_domain::command::{Answer, Command};
use rushgate_domain::{Code, Refusal};
use rushgate_lock::{Error, Guard, Locks};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::Engine;
use crate::breaker::Breaker;
use crate::clock::{MILLISECOND, SECOND, Tick};
use crate::gate::Token;
use crate::slot::Slot;

const LEASE: Duration = Duration::from_secs(3);
/// Long enough for a dead holder's lease to end.
const LONGEST_WAIT: Duration = Duration::from_millis(3500);
/// How long a busy node that has an inventory to itself keeps the lease for its next batch. It is also
/// the longest that a second node waits, once, before the two begin to take turns batch by batch.
const LINGER: Tick = 100 * MILLISECOND;
/// How long after another node's change an inventory counts as shared, in milliseconds.
const SHARED_FOR: i64 = 3000;

pub(crate) type Outcome = Result<Answer, Refusal>;

/// A command on its way, and everything that it holds until it is answered.
pub(crate) struct Pending {
    pub command: Command,
    pub token: Option<Token>,
    reply: oneshot::Sender<Outcome>,
    _room: OwnedSemaphorePermit,
}

impl Pending {
    /// Frees the buyer's token and answers them.
    pub fn answer(self, outcome: Outcome) {
        drop(self.token);
        self.reply.send(outcome).ok();
    }
}

/// The answer to a [`Pending`].
pub(crate) async fn outcome(reply: oneshot::Receiver<Outcome>) -> Outcome {
    reply
        .await
        .unwrap_or_else(|_| Err(Code::OutcomeUnknown.because("the node is stopping")))
}

#[derive(Default)]
pub(crate) struct Lane {
    /// Commands other than purchases go first, so that a flood of buyers cannot hold up a payment.
    urgent: VecDeque<Pending>,
    purchases: VecDeque<Pending>,
    phase: Phase,
    last_turn: Tick,
}

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    /// A turn is being waited for or taken.
    Active,
    /// The queue is empty, and the lease is kept for what comes next.
    Resting(Lease),
}

struct Lease {
    guard: Guard,
    keep_until: Tick,
}

/// The right to commit one inventory's queue.
pub(crate) struct Turn {
    pub slot: Arc<Slot>,
    lease: Option<Lease>,
}

impl Lane {
    /// Moves commands into `batch` until it holds `most`. Those whose client has gone are dropped.
    pub fn fill(&mut self, batch: &mut Vec<Pending>, most: usize) {
        let queued = std::iter::from_fn(|| {
            self.urgent
                .pop_front()
                .or_else(|| self.purchases.pop_front())
        });
        batch.extend(
            queued
                .filter(|pending| !pending.reply.is_closed())
                .take(most.saturating_sub(batch.len())),
        );
    }

    /// Takes the lease of a lane that is resting.
    pub fn wake(&mut self) -> Option<Guard> {
        match std::mem::take(&mut self.phase) {
            Phase::Resting(lease) => return Some(lease.guard),
            phase => self.phase = phase,
        }
        None
    }
}

pub(crate) struct Lanes {
    locks: Locks,
    pub leases: Breaker,
    turns: mpsc::UnboundedSender<Turn>,
    purchases: Arc<Semaphore>,
    urgent: Arc<Semaphore>,
    limit: usize,
}

impl Lanes {
    /// The channel is bounded by the queues: it holds one turn for each inventory with a command.
    pub fn new(locks: &Locks, limit: usize) -> (Self, mpsc::UnboundedReceiver<Turn>) {
        let (turns, receiver) = mpsc::unbounded_channel();
        let [purchases, urgent] = [limit; 2].map(|limit| Arc::new(Semaphore::new(limit)));
        let leases = Breaker::new("the leases in Redis");
        (
            Self {
                locks: locks.with_lease(LEASE),
                leases,
                turns,
                purchases,
                urgent,
                limit,
            },
            receiver,
        )
    }

    /// Makes room for a command, or refuses it at once.
    pub fn accept(
        &self,
        command: Command,
    ) -> Result<(Pending, oneshot::Receiver<Outcome>), Refusal> {
        let room = if matches!(command, Command::Buy(_)) {
            &self.purchases
        } else {
            &self.urgent
        };
        let full = |_| Code::Overloaded.because("this node's queue is full");
        let (room, (reply, receiver)) = (
            room.clone().try_acquire_owned().map_err(full)?,
            oneshot::channel(),
        );
        Ok((
            Pending {
                command,
                token: None,
                reply,
                _room: room,
            },
            receiver,
        ))
    }

    pub fn waiting(&self) -> usize {
        2 * self.limit - self.purchases.available_permits() - self.urgent.available_permits()
    }

    pub async fn drained(&self) {
        while self.waiting() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub async fn probe(&self, name: &str) {
        if !self.leases.is_up() && self.locks.try_acquire(name).await.is_ok() {
            self.leases.reset();
        }
    }
}

impl Engine {
    /// Queues a command that passes no gate, and waits for its answer.
    pub(crate) async fn command(self: &Arc<Self>, slot: &Arc<Slot>, command: Command) -> Outcome {
        self.freshen(slot).await?;
        let (pending, reply) = self.lanes.accept(command)?;
        self.enqueue(slot, pending);
        outcome(reply).await
    }

    pub(crate) fn enqueue(self: &Arc<Self>, slot: &Arc<Slot>, pending: Pending) {
        let mut lane = slot.lane.lock();
        match pending.command {
            Command::Buy(_) => lane.purchases.push_back(pending),
            _ => lane.urgent.push_back(pending),
        }
        let phase = std::mem::replace(&mut lane.phase, Phase::Active);
        drop(lane);
        match phase {
            Phase::Active => {}
            Phase::Idle => self.seek_turn(slot),
            Phase::Resting(lease) => drop(self.lanes.turns.send(Turn {
                slot: slot.clone(),
                lease: Some(lease),
            })),
        }
    }

    fn seek_turn(self: &Arc<Self>, slot: &Arc<Slot>) {
        self.runtime.spawn(self.clone().await_turn(slot.clone()));
    }

    async fn await_turn(self: Arc<Self>, slot: Arc<Slot>) {
        let asked = self.clock.tick();
        let guard = self.acquire(&slot).await;
        let now = self.clock.tick();
        self.metrics
            .lock_wait
            .observe((now - asked) as f64 / SECOND as f64);
        let last_turn = slot.lane.lock().last_turn;
        let lingers =
            last_turn > 0 && asked - last_turn < 2 * LINGER && !self.is_shared(&slot, now);
        let lease = guard.map(|guard| Lease {
            guard,
            keep_until: if lingers { now + LINGER } else { 0 },
        });
        self.lanes
            .turns
            .send(Turn {
                slot: slot.clone(),
                lease,
            })
            .ok();
        if lingers {
            tokio::time::sleep(Duration::from_micros(LINGER as u64)).await;
            drop(slot.lane.lock().wake());
        }
    }

    async fn acquire(&self, slot: &Slot) -> Option<Guard> {
        let lanes = &self.lanes;
        if !lanes.leases.is_up() {
            return None;
        }
        let name = format!("{}:lease:{:x}", self.prefix, slot.id.0);
        match lanes.locks.acquire_within(&name, LONGEST_WAIT).await {
            Ok(guard) => return Some(guard),
            Err(Error::Busy) => {}
            Err(error) => lanes.leases.trip(&error),
        }
        None
    }

    pub(crate) fn is_shared(&self, slot: &Slot, now: Tick) -> bool {
        self.clock.at(now).millis() - slot.changed_elsewhere.load(Relaxed) < SHARED_FOR
    }

    /// Ends a turn whose commit is over. Returns it if this node goes straight on with the next batch.
    pub(crate) fn end_turn(self: &Arc<Self>, Turn { slot, lease }: Turn) -> Option<Turn> {
        let mut lane = slot.lane.lock();
        let now = self.clock.tick();
        lane.last_turn = now;
        let may_keep = |lease: &Lease| {
            now < lease.keep_until && lease.guard.is_held() && !self.is_shared(&slot, now)
        };
        let (lease, is_empty) = (
            lease.filter(may_keep),
            lane.urgent.is_empty() && lane.purchases.is_empty(),
        );
        match (lease, is_empty) {
            (Some(lease), true) => lane.phase = Phase::Resting(lease),
            (None, true) => lane.phase = Phase::Idle,
            (None, false) => self.seek_turn(&slot),
            (lease, false) => {
                return Some(Turn {
                    slot: slot.clone(),
                    lease,
                });
            }
        }
        None
    }
}
