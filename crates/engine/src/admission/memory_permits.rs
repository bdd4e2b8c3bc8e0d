//! Permits in this process, for a node that has no Redis or has lost it.

use std::ops::Range;

use foldhash::HashMap;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_domain::terms::MAX_COOLDOWN_SECONDS;

use super::permit_request::{Denial, PermitRequest};

/// Past this many, further cooldowns go unrecorded, so that memory stays bounded.
const MAX_COOLDOWNS: usize = 2_000_000;

#[derive(Default)]
pub(super) struct MemoryPermits {
    pool_of_holder: HashMap<Fingerprint, u64>,
    taken_in_pool: HashMap<u64, u32>,
    cooldowns: HashMap<Fingerprint, Range<Moment>>,
    cooldowns_cancelled_at: HashMap<InventoryId, Moment>,
}

impl MemoryPermits {
    pub fn take(&mut self, request: &PermitRequest, now: Moment) -> Result<(), Denial> {
        if request.cooldown_seconds > 0 {
            self.start_cooldown(request, now)?;
        }
        self.take_from_pool(request)
    }

    fn start_cooldown(&mut self, request: &PermitRequest, now: Moment) -> Result<(), Denial> {
        let cancelled_at = self.cooldowns_cancelled_at.get(&request.inventory);
        if let Some(cooldown) = self.cooldowns.get(&request.holder)
            && now < cooldown.end
            && cancelled_at.is_none_or(|cancelled_at| *cancelled_at < cooldown.start)
        {
            return Err(Denial::CoolingDown {
                millis: (cooldown.end.millis() - now.millis()) as u32,
            });
        }
        if self.cooldowns.len() < MAX_COOLDOWNS {
            self.cooldowns.insert(
                request.holder,
                now..now.plus_seconds(request.cooldown_seconds),
            );
        }
        Ok(())
    }

    pub fn cancel_cooldowns(&mut self, inventory: InventoryId, now: Moment) {
        self.cooldowns_cancelled_at.insert(inventory, now);
    }

    fn take_from_pool(&mut self, request: &PermitRequest) -> Result<(), Denial> {
        if self.pool_of_holder.contains_key(&request.holder) {
            return Err(Denial::AlreadyHasPermit);
        }
        let taken = self.taken_in_pool.entry(request.pool).or_default();
        if *taken >= request.capacity {
            return Err(Denial::NoPermitLeft);
        }
        *taken += 1;
        self.pool_of_holder.insert(request.holder, request.pool);
        Ok(())
    }

    pub fn release(&mut self, holder: Fingerprint) {
        if let Some(taken) = self
            .pool_of_holder
            .remove(&holder)
            .and_then(|pool| self.taken_in_pool.get_mut(&pool))
        {
            *taken -= 1;
        }
    }

    pub fn sweep(&mut self, now: Moment) {
        self.taken_in_pool.retain(|_, taken| *taken > 0);
        self.cooldowns.retain(|_, cooldown| cooldown.end > now);
        self.cooldowns_cancelled_at
            .retain(|_, time| time.plus_seconds(MAX_COOLDOWN_SECONDS) > now);
    }
}
