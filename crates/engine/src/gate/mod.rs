//! The gate: a purchase needs a token to reach its queue.
//!
//! A token is the per-buyer lock. There are only as many as there are free units, and a buyer has at
//! most one for an inventory, so nobody can drain them. Nothing is counted down or refunded: a token
//! is given back when it is dropped, or else expires.
//!
//! The rules are here and in [`Claim`]. Redis, or memory while there is none, only keeps the sets.

mod limiter;
mod memory;
mod proof;
mod redis;
mod room;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub use limiter::Limiter;
use parking_lot::Mutex;
pub use room::{Place, PlaceState};
use rushgate_domain::keyring::{Fingerprint, InventoryId, Keyring, Purpose};
use rushgate_domain::{Code, Moment, Refusal};
use rushgate_lock::RedisLink;
use tokio::sync::Notify;

use crate::Engine;
use crate::breaker::Breaker;
use crate::lane::Pending;
use crate::slot::Slot;

/// Lua's stack bounds how many arguments a script can pass on to one command.
const CLAIMS_PER_SCRIPT: usize = 1000;
/// A call to Redis costs about as much as this many claims. After a call with [`BUSY`] or more, fewer wait
/// for the timer's next millisecond, during which the last batch is committing anyway.
const WORTH_A_CALL: usize = 32;
const BUSY: usize = 8;
const OWN_LOCK: &str = "this buyer already has a request under way";
const NO_TOKEN: &str = "as many requests are under way as there are units left";

/// A request for a token.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    /// One buyer in one inventory.
    holder: Fingerprint,
    buyer: Fingerprint,
    /// Requests that compete for the same units, and how many tokens they may have between them.
    pool: u64,
    tokens: u32,
    cooldown_seconds: u32,
    /// How many requests to add to the buyer's rate across nodes.
    charge: u32,
}

impl Claim {
    pub fn new(
        keyring: &Keyring,
        inventory: InventoryId,
        buyer: Fingerprint,
        pool: u32,
        free: u64,
        cooldown_seconds: u32,
        charge: u32,
    ) -> Self {
        Self {
            holder: keyring.fingerprint(Purpose::Token, &[&inventory.0.to_le_bytes(), &buyer.0]),
            buyer,
            // Redis keeps it as a double, so it has 48 bits.
            pool: (inventory.0 as u64 ^ u64::from(pool)) % (1 << 48),
            tokens: free.try_into().unwrap_or(u32::MAX),
            cooldown_seconds,
            charge,
        }
    }

    pub fn may_soon_succeed(refusal: &Refusal) -> bool {
        refusal.detail == OWN_LOCK || refusal.detail == NO_TOKEN
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Granted,
    TooOften,
    CoolingDown { millis: u32 },
    OwnLock,
    NoToken,
}

impl Verdict {
    fn check(self) -> Result<(), Refusal> {
        Err(match self {
            Self::Granted => return Ok(()),
            Self::TooOften => Code::SlowDown.because("this buyer asks too often"),
            Self::CoolingDown { millis } => Code::SlowDown
                .because("this buyer must wait between tries")
                .retry_after(millis.div_ceil(1000)),
            Self::OwnLock => Code::SlowDown.because(OWN_LOCK),
            Self::NoToken => Code::SlowDown.because(NO_TOKEN),
        })
    }
}

/// Given back when dropped, on whatever path that happens.
pub(crate) struct Token {
    holder: Fingerprint,
    /// The generation of Redis that holds it, or none for memory.
    generation: Option<i64>,
    desk: Arc<Desk>,
}

impl Drop for Token {
    fn drop(&mut self) {
        match self.generation {
            None => self.desk.memory.lock().release(self.holder),
            Some(generation) => {
                self.desk
                    .inbox
                    .lock()
                    .returned
                    .push((generation, self.holder));
                self.desk.wake.notify_one();
            }
        }
    }
}

#[derive(Default)]
struct Desk {
    memory: Mutex<memory::Tokens>,
    inbox: Mutex<Inbox>,
    wake: Notify,
}

/// What has gathered for Redis during the last call to it.
#[derive(Default)]
struct Inbox {
    applicants: Vec<(Claim, Arc<Slot>, Pending)>,
    returned: Vec<(i64, Fingerprint)>,
}

pub(crate) struct Gate {
    desk: Arc<Desk>,
    rooms: Mutex<memory::Rooms>,
    redis: Option<redis::Shared>,
    breaker: Breaker,
    limiter: Limiter,
}

impl Gate {
    pub fn new(link: Option<RedisLink>, prefix: &str, buyer_rate: u32) -> Self {
        Self {
            desk: Arc::default(),
            rooms: Mutex::default(),
            redis: link.map(|link| redis::Shared::new(link, prefix, buyer_rate)),
            breaker: Breaker::new("the shared gate in Redis"),
            limiter: Limiter::new(buyer_rate),
        }
    }

    /// Whether Redis works, if there is one.
    pub fn redis_is_up(&self) -> Option<bool> {
        self.redis.as_ref().map(|_| self.breaker.is_up())
    }

    fn shared(&self) -> Option<&redis::Shared> {
        self.redis.as_ref().filter(|_| self.breaker.is_up())
    }

    /// Counts a request against its buyer's rate on this node, and returns what to charge across nodes.
    /// A buyer's first request of a second is charged only with their second, so a crowd of people who
    /// each ask once costs Redis nothing.
    pub fn count_request(&self, buyer: Fingerprint, now: Moment) -> Result<u32, Refusal> {
        match self.limiter.count(buyer.number(), now) {
            None => Verdict::TooOften.check().map(|()| 0),
            Some(1) => Ok(0),
            Some(2) => Ok(2),
            Some(_) => Ok(1),
        }
    }

    pub async fn probe(&self) {
        if let Some(redis) = self.redis.as_ref().filter(|_| !self.breaker.is_up())
            && redis.probe().await.is_ok()
        {
            self.breaker.reset();
        }
    }

    pub fn sweep(&self, now: Moment) {
        self.desk.memory.lock().sweep(now);
        self.rooms.lock().sweep(now);
    }

    /// Sends the tokens that have been given back.
    pub async fn flush(&self) {
        let returned = std::mem::take(&mut self.desk.inbox.lock().returned);
        if let Some(redis) = self.shared()
            && let Err(error) = redis.release(returned).await
        {
            self.breaker.trip(&error);
        }
    }
}

impl Engine {
    /// Queues a purchase if its buyer gets a token, and otherwise answers it.
    pub(crate) fn apply_for_token(
        self: &Arc<Self>,
        claim: Claim,
        slot: Arc<Slot>,
        pending: Pending,
    ) {
        let desk = &self.gate.desk;
        if self.gate.shared().is_some() {
            desk.inbox.lock().applicants.push((claim, slot, pending));
            desk.wake.notify_one();
        } else {
            let verdict = desk.memory.lock().take(&claim, self.now());
            self.admit(verdict, None, (claim, slot, pending));
        }
    }

    fn admit(
        self: &Arc<Self>,
        verdict: Verdict,
        generation: Option<i64>,
        applicant: (Claim, Arc<Slot>, Pending),
    ) {
        let (Claim { holder, .. }, slot, mut pending) = applicant;
        match verdict.check() {
            Err(refusal) => pending.answer(Err(refusal)),
            Ok(()) => {
                pending.token = Some(Token {
                    holder,
                    generation,
                    desk: self.gate.desk.clone(),
                });
                self.enqueue(&slot, pending);
            }
        }
    }
}

/// Takes everything that has gathered to Redis in one round trip, again and again.
pub(crate) async fn run(engine: Arc<Engine>) {
    let gate = &engine.gate;
    let Some(redis) = &gate.redis else {
        return std::future::pending().await;
    };
    let mut was_busy = false;
    loop {
        gate.desk.wake.notified().await;
        let gathered = || gate.desk.inbox.lock().applicants.len();
        if was_busy && gathered() < WORTH_A_CALL {
            tokio::time::sleep(Duration::from_micros(1)).await;
        }
        let returned = gate.desk.inbox.lock().returned.len();
        was_busy = gathered() + returned >= BUSY;
        let mut applicants = std::mem::take(&mut gate.desk.inbox.lock().applicants).into_iter();
        loop {
            let group: Vec<_> = applicants.by_ref().take(CLAIMS_PER_SCRIPT).collect();
            let claims: Vec<Claim> = group.iter().map(|(claim, ..)| *claim).collect();
            let take = async {
                if gate.breaker.is_up() {
                    Some(redis.take(&claims, engine.now()).await)
                } else {
                    None
                }
            };
            let ((), taken) = tokio::join!(biased; gate.flush(), take);
            match taken.and_then(|taken| taken.map_err(|error| gate.breaker.trip(&error)).ok()) {
                Some((generation, verdicts)) => {
                    let judged = verdicts.into_iter().zip(group);
                    judged.for_each(|(verdict, applicant)| {
                        engine.admit(verdict, Some(generation), applicant)
                    });
                }
                None => group.into_iter().for_each(|(claim, slot, pending)| {
                    engine.apply_for_token(claim, slot, pending)
                }),
            }
            if applicants.len() == 0 {
                break;
            }
        }
    }
}
