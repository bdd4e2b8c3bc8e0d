//! The waiting rooms. They are kept in Redis, or in memory while there is none.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_domain::{Code, Moment, Refusal};

use super::memory_rooms::MemoryRooms;
use super::redis_gate::RedisGate;
use super::redis_rooms;
use super::room_types::{NewPlace, RoomView};
use crate::clock::{MILLISECOND, Tick};

/// A room in memory starts empty and goes to the quickest, so one slow reply must not open it.
const WAIT_FOR_REDIS: Duration = Duration::from_millis(1200);
const MIN_ADVANCE_INTERVAL: Tick = 50 * MILLISECOND;

pub(crate) struct WaitingRooms {
    redis: Arc<RedisGate>,
    memory: Mutex<MemoryRooms>,
    /// When this node last moved each room on.
    advanced_at: Mutex<HashMap<InventoryId, Tick>>,
}

impl WaitingRooms {
    pub fn new(redis: Arc<RedisGate>) -> Self {
        Self {
            redis,
            memory: Mutex::default(),
            advanced_at: Mutex::default(),
        }
    }

    /// Finds a buyer's place, after giving them `new_place` if they have none.
    pub async fn look_up(
        &self,
        inventory: InventoryId,
        buyer: Fingerprint,
        new_place: Option<NewPlace>,
        needs_rank: bool,
        now: Moment,
    ) -> Result<RoomView, Refusal> {
        if self.redis.is_usable()
            && let Some(view) =
                redis_rooms::look_up(&self.redis, inventory, buyer, new_place, now).await
        {
            return Ok(view);
        }
        if self.redis.was_lost_within(WAIT_FOR_REDIS) {
            return Err(
                Code::SlowDown.because("the waiting room is not answering; your place is kept")
            );
        }
        Ok(self
            .memory
            .lock()
            .look_up(inventory, buyer, new_place, needs_rank))
    }

    /// Whether this node has left a room alone for long enough to move it on again. If so, the next
    /// wait starts now.
    pub fn take_turn_to_advance(&self, inventory: InventoryId, now: Tick) -> bool {
        let mut advanced_at = self.advanced_at.lock();
        let is_due = advanced_at
            .get(&inventory)
            .is_none_or(|last| now - last > MIN_ADVANCE_INTERVAL);
        if is_due {
            advanced_at.insert(inventory, now);
        }
        is_due
    }

    /// Replaces a room's frontier, unless another request has done so first.
    pub async fn swap_frontier(&self, inventory: InventoryId, old: &[u8], new: Vec<u8>) -> bool {
        if self.redis.is_usable() {
            return redis_rooms::swap_frontier(&self.redis, inventory, old, &new).await;
        }
        self.memory.lock().swap_frontier(inventory, old, new)
    }

    pub fn sweep(&self, now: Moment) {
        self.memory.lock().sweep(now);
        self.advanced_at.lock().clear();
    }
}
