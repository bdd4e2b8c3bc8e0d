//! Permits: a purchase needs one to reach its queue.
//!
//! A permit is the per-buyer lock. There are only as many as there are free units, and a buyer has at
//! most one for an inventory, so nobody can drain them. Nothing is counted down or refunded: a permit
//! is given back when it is dropped, or else expires. They are kept in Redis, or in memory while
//! there is none.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_domain::{Moment, Refusal};
use tokio::sync::Notify;

use super::memory_permits::MemoryPermits;
use super::permit_request::{Denial, PermitRequest};
use super::redis_gate::RedisGate;
use super::redis_permits::{self, MAX_REQUESTS_PER_SCRIPT, Returned};
use crate::clock::Clock;

/// A call to Redis costs about as much as this many requests. After a busy call, fewer wait for the
/// timer's next millisecond, during which the last batch is committing anyway.
const WORTH_A_CALL: usize = 32;
const BUSY_CALL: usize = 8;

/// Is told the verdict on the broker's own task, which saves waking the request in between.
type OnVerdict = Box<dyn FnOnce(Result<Permit, Denial>) + Send>;

/// Given back when dropped, on whatever path that happens.
pub(crate) struct Permit {
    holder: Fingerprint,
    /// The generation of Redis's permits that it is in, or none for memory.
    generation: Option<i64>,
    inventory: InventoryId,
    broker: Arc<PermitBroker>,
}

impl Permit {
    pub fn give_back_after<T>(self, outcome: &Result<T, Refusal>) {
        if outcome
            .as_ref()
            .is_err_and(|refusal| refusal.code.is_server_fault())
        {
            self.cancel_cooldowns();
        }
    }

    /// Cancels every cooldown of the inventory, because its purchases are failing. Neither their
    /// buyers, nor those who were denied a permit while they waited, have had a real try.
    fn cancel_cooldowns(&self) {
        let now = self.broker.clock.now();
        self.broker
            .memory
            .lock()
            .cancel_cooldowns(self.inventory, now);
        if self.broker.redis.is_up().is_some() {
            self.broker
                .for_redis
                .lock()
                .cancelled_cooldowns
                .insert(self.inventory, now);
            self.broker.has_work.notify_one();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let holder = self.holder;
        let Some(generation) = self.generation else {
            return self.broker.memory.lock().release(holder);
        };
        self.broker
            .for_redis
            .lock()
            .returned
            .push(Returned { generation, holder });
        self.broker.has_work.notify_one();
    }
}

/// What has gathered for Redis during the last call to it.
#[derive(Default)]
struct Gathered {
    requests: Vec<(PermitRequest, OnVerdict)>,
    returned: Vec<Returned>,
    /// These are kept until Redis has them, however long it is away.
    cancelled_cooldowns: HashMap<InventoryId, Moment>,
}

pub(crate) struct PermitBroker {
    redis: Arc<RedisGate>,
    clock: Arc<Clock>,
    buyer_rate: u32,
    memory: Mutex<MemoryPermits>,
    for_redis: Mutex<Gathered>,
    has_work: Notify,
}

impl PermitBroker {
    pub fn new(redis: Arc<RedisGate>, clock: Arc<Clock>, buyer_rate: u32) -> Self {
        Self {
            redis,
            clock,
            buyer_rate,
            memory: Mutex::default(),
            for_redis: Mutex::default(),
            has_work: Notify::new(),
        }
    }

    pub fn request(self: &Arc<Self>, request: PermitRequest, on_verdict: OnVerdict) {
        if self.redis.is_usable() {
            self.for_redis.lock().requests.push((request, on_verdict));
            self.has_work.notify_one();
        } else {
            self.judge_in_memory(request, on_verdict);
        }
    }

    fn judge_in_memory(self: &Arc<Self>, request: PermitRequest, on_verdict: OnVerdict) {
        let verdict = self.memory.lock().take(&request, self.clock.now());
        on_verdict(verdict.map(|()| self.permit(&request, None)));
    }

    fn permit(self: &Arc<Self>, request: &PermitRequest, generation: Option<i64>) -> Permit {
        Permit {
            holder: request.holder,
            generation,
            inventory: request.inventory,
            broker: self.clone(),
        }
    }

    pub fn sweep(&self) {
        self.memory.lock().sweep(self.clock.now());
        if !self.for_redis.lock().cancelled_cooldowns.is_empty() {
            self.has_work.notify_one();
        }
    }

    /// Sends the permits that have been given back.
    pub async fn flush(&self) {
        let returned = std::mem::take(&mut self.for_redis.lock().returned);
        if self.redis.is_usable() {
            redis_permits::release(&self.redis, returned).await;
        }
    }

    /// Takes everything that has gathered to Redis in one round trip, again and again.
    pub async fn run(self: Arc<Self>) {
        let mut was_busy = false;
        loop {
            self.has_work.notified().await;
            if was_busy && self.for_redis.lock().requests.len() < WORTH_A_CALL {
                tokio::time::sleep(Duration::from_micros(1)).await;
            }
            let mut requests = std::mem::take(&mut self.for_redis.lock().requests).into_iter();
            was_busy = requests.len() + self.for_redis.lock().returned.len() >= BUSY_CALL;
            loop {
                let group = requests.by_ref().take(MAX_REQUESTS_PER_SCRIPT).collect();
                self.send_cancelled_cooldowns().await;
                tokio::join!(biased; self.flush(), self.judge_in_redis(group));
                if requests.len() == 0 {
                    break;
                }
            }
        }
    }

    async fn send_cancelled_cooldowns(&self) {
        let cancelled = std::mem::take(&mut self.for_redis.lock().cancelled_cooldowns);
        for (inventory, time) in cancelled {
            if !redis_permits::cancel_cooldowns(&self.redis, inventory, time).await {
                self.for_redis
                    .lock()
                    .cancelled_cooldowns
                    .entry(inventory)
                    .or_insert(time);
            }
        }
    }

    async fn judge_in_redis(self: &Arc<Self>, group: Vec<(PermitRequest, OnVerdict)>) {
        if group.is_empty() {
            return;
        }
        let requests: Vec<_> = group.iter().map(|(request, _)| *request).collect();
        match redis_permits::take(&self.redis, &requests, self.buyer_rate, self.clock.now()).await {
            Some((generation, verdicts)) => {
                for ((request, on_verdict), verdict) in group.into_iter().zip(verdicts) {
                    on_verdict(verdict.map(|()| self.permit(&request, Some(generation))));
                }
            }
            None => {
                for (request, on_verdict) in group {
                    self.judge_in_memory(request, on_verdict);
                }
            }
        }
    }
}
