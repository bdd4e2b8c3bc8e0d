//! Permits: a purchase needs one to reach its queue.
//!
//! A permit is the per-buyer lock. There are only as many as there are free units, and a buyer has at
//! most one for an inventory, so nobody can drain them. Nothing is counted down or refunded: a permit
//! is given back when it is dropped, or else expires. They are kept in Redis, or in memory while
//! there is none.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rushgate_domain::keyring::Fingerprint;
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
    /// Whether giving it back also cancels the buyer's cooldown.
    cancels_cooldown: bool,
    broker: Arc<PermitBroker>,
}

impl Permit {
    /// Says that the purchase was judged. Otherwise the buyer has had no try, and need not wait.
    pub fn keep_cooldown(&mut self) {
        self.cancels_cooldown = false;
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Some(generation) = self.generation else {
            return self
                .broker
                .memory
                .lock()
                .release(self.holder, self.cancels_cooldown);
        };
        let returned = Returned {
            generation,
            holder: self.holder,
            cancels_cooldown: self.cancels_cooldown,
        };
        self.broker.for_redis.lock().returned.push(returned);
        self.broker.has_work.notify_one();
    }
}

/// What has gathered for Redis during the last call to it.
#[derive(Default)]
struct Gathered {
    requests: Vec<(PermitRequest, OnVerdict)>,
    returned: Vec<Returned>,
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
            cancels_cooldown: request.cooldown.is_some(),
            broker: self.clone(),
        }
    }

    pub fn sweep(&self) {
        self.memory.lock().sweep(self.clock.now());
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
                tokio::join!(biased; self.flush(), self.judge_in_redis(group));
                if requests.len() == 0 {
                    break;
                }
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
