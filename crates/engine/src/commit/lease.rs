//! The leases that say which node's turn it is to commit an inventory.
//!
//! Nodes wait for each other here, in Redis, rather than on database connections. A lease is never
//! what keeps a sale correct: without one, a commit goes ahead on the inventory's row lock alone.

use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::keyring::InventoryId;
use rushgate_lock::{Error, Guard, Locks};

use crate::health::Breaker;
use crate::redis::Redis;

const LEASE_TIME: Duration = Duration::from_secs(3);
/// Long enough for a dead holder's lease to end.
const MAX_WAIT: Duration = Duration::from_millis(3500);

pub(crate) struct Leases {
    redis: Option<Arc<Redis>>,
    prefix: String,
    breaker: Breaker,
}

impl Leases {
    pub fn new(redis: Option<Arc<Redis>>, prefix: String) -> Self {
        let is_up = redis.as_ref().is_none_or(|redis| redis.locks().is_some());
        Self {
            redis,
            prefix,
            breaker: Breaker::new("the leases in Redis", is_up),
        }
    }

    /// A node without Redis needs no leases, and so has not lost them.
    pub fn is_up(&self) -> bool {
        self.breaker.is_up()
    }

    pub(super) fn are_in_use(&self) -> bool {
        self.redis.is_some() && self.is_up()
    }

    fn locks(&self) -> Option<Locks> {
        Some(self.redis.as_ref()?.locks()?.with_lease(LEASE_TIME))
    }

    pub(super) async fn acquire(&self, id: InventoryId) -> Option<Guard> {
        let name = format!("{}:lease:{:x}", self.prefix, id.0);
        match self.locks()?.acquire_within(&name, MAX_WAIT).await {
            Ok(guard) => return Some(guard),
            Err(Error::Busy) => {}
            Err(error) => self.breaker.trip(&error),
        }
        None
    }

    /// Finds out whether leases work again.
    pub async fn probe(&self, node: i64) {
        if !self.is_up()
            && let Some(locks) = self.locks()
            && locks
                .try_acquire(&format!("{}:probe:{node:x}", self.prefix))
                .await
                .is_ok()
        {
            self.breaker.reset();
        }
    }
}
