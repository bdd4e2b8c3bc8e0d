//! Permits in this process, for a node that has no Redis or has lost it.

use foldhash::HashMap;
use rushgate_domain::Moment;
use rushgate_domain::keyring::Fingerprint;

use super::permit_request::{Denial, PermitRequest};

/// Past this many, further cooldowns go unrecorded, so that memory stays bounded.
const MAX_COOLDOWNS: usize = 2_000_000;

#[derive(Default)]
pub(super) struct MemoryPermits {
    pool_of_holder: HashMap<Fingerprint, u64>,
    taken_in_pool: HashMap<u64, u32>,
    cooling_until: HashMap<Fingerprint, Moment>,
}

impl MemoryPermits {
    pub fn take(&mut self, request: &PermitRequest, now: Moment) -> Result<(), Denial> {
        let Some(cooldown) = request.cooldown else {
            return self.take_from_pool(request);
        };
        if let Some(until) = self
            .cooling_until
            .get(&request.holder)
            .filter(|until| **until > now)
        {
            return Err(Denial::CoolingDown {
                millis: (until.millis() - now.millis()) as u32,
            });
        }
        let verdict = self.take_from_pool(request);
        if (verdict.is_ok() || cooldown.starts_if_denied)
            && self.cooling_until.len() < MAX_COOLDOWNS
        {
            self.cooling_until
                .insert(request.holder, now.plus_seconds(cooldown.seconds));
        }
        verdict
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

    pub fn release(&mut self, holder: Fingerprint, cancels_cooldown: bool) {
        if let Some(taken) = self
            .pool_of_holder
            .remove(&holder)
            .and_then(|pool| self.taken_in_pool.get_mut(&pool))
        {
            *taken -= 1;
        }
        if cancels_cooldown {
            self.cooling_until.remove(&holder);
        }
    }

    pub fn sweep(&mut self, now: Moment) {
        self.taken_in_pool.retain(|_, taken| *taken > 0);
        self.cooling_until.retain(|_, until| *until > now);
    }
}
