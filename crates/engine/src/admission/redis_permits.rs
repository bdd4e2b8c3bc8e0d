//! Permits in Redis, shared by all nodes.
//!
//! They live in generations: one sorted set for each two seconds, holding the permits of every
//! inventory with their pool as the score. A permit counts during its own generation and the next, so
//! a dead node's permits lapse within four seconds without any clean-up. Its holder's next permit is
//! in another generation, so a late release cannot free it.

use std::sync::LazyLock;

use redis::Script;
use rushgate_domain::Moment;
use rushgate_domain::keyring::Fingerprint;

use super::permit_request::{Denial, PermitRequest};
use super::redis_gate::RedisGate;

/// Lua's stack bounds how many arguments a script can pass on to one command.
pub(super) const MAX_REQUESTS_PER_SCRIPT: usize = 1000;
const GENERATION_MILLIS: i64 = 2000;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("permits.lua")));
/// The keys after the generation's are cooldowns to cancel.
static RELEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if #KEYS > 1 then redis.call('DEL', unpack(KEYS, 2)) end \
         return redis.call('ZREM', KEYS[1], unpack(ARGV))",
    )
});

/// A permit that has been given back.
#[derive(Clone, Copy)]
pub(super) struct Returned {
    pub generation: i64,
    pub holder: Fingerprint,
    pub cancels_cooldown: bool,
}

fn generation_key(redis: &RedisGate, generation: i64) -> String {
    redis.key(format_args!("permits:{generation}"))
}

fn cooldown_key(redis: &RedisGate, holder: Fingerprint) -> String {
    redis.key(format_args!("cooling:{}", hex::encode(holder.0)))
}

/// Judges the requests in order, and returns the generation that the granted permits are in.
pub(super) async fn take(
    redis: &RedisGate,
    requests: &[PermitRequest],
    buyer_rate: u32,
    now: Moment,
) -> Option<(i64, Vec<Result<(), Denial>>)> {
    let generation = now.millis() / GENERATION_MILLIS;
    let mut call = TAKE.prepare_invoke();
    // Another node's clock may already be in the next generation.
    for generation in [generation, generation - 1, generation + 1] {
        call.key(generation_key(redis, generation));
    }
    call.key(redis.key(format_args!("rates:{}", now.millis() / 1000)));
    let mut rules = Vec::with_capacity(requests.len() * 21);
    for request in requests {
        rules.extend(request.capacity.to_be_bytes());
        rules
            .extend((request.cooldown.map_or(0, |cooldown| cooldown.seconds) as u16).to_be_bytes());
        rules.push(
            request
                .cooldown
                .is_some_and(|cooldown| cooldown.starts_if_denied)
                .into(),
        );
        rules.extend((request.rate_charge as u16).to_be_bytes());
        rules.extend(request.buyer.0);
        if request.cooldown.is_some() {
            call.key(cooldown_key(redis, request.holder));
        }
    }
    let are_plain = requests
        .iter()
        .all(|request| request.cooldown.is_none() && request.rate_charge == 0);
    let least_capacity = requests
        .iter()
        .map(|request| request.capacity)
        .min()
        .filter(|_| are_plain);
    call.arg(buyer_rate)
        .arg(least_capacity.unwrap_or(0))
        .arg(rules);
    for request in requests {
        call.arg(request.pool).arg(&request.holder.0[..]);
    }
    let denied: Vec<i64> = redis.invoke(&call).await?;
    let mut verdicts = vec![Ok(()); requests.len()];
    for [index, reason] in denied.as_chunks().0 {
        *verdicts.get_mut(*index as usize)? = Err(match reason {
            -1 => Denial::TooOften,
            -2 => Denial::AlreadyHasPermit,
            -3 => Denial::NoPermitLeft,
            millis => Denial::CoolingDown {
                millis: *millis as u32,
            },
        });
    }
    Some((generation, verdicts))
}

pub(super) async fn release(redis: &RedisGate, mut permits: Vec<Returned>) {
    permits.sort_by_key(|permit| permit.generation);
    let generations: Vec<_> = permits
        .chunk_by(|one, other| one.generation == other.generation)
        .collect();
    for generation in generations {
        for permits in generation.chunks(MAX_REQUESTS_PER_SCRIPT) {
            let mut call = RELEASE.key(generation_key(redis, permits[0].generation));
            for permit in permits {
                call.arg(&permit.holder.0[..]);
                if permit.cancels_cooldown {
                    call.key(cooldown_key(redis, permit.holder));
                }
            }
            redis.invoke::<()>(&call).await;
        }
    }
}
