//! Permits in Redis, shared by all nodes.
//!
//! They live in generations: one sorted set for each two seconds, holding the permits of every
//! inventory with their pool as the score. A permit counts during its own generation and the next, so
//! a dead node's permits lapse within four seconds without any clean-up. Its holder's next permit is
//! in another generation, so a late release cannot free it.

use std::sync::LazyLock;

use redis::Script;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_domain::terms::MAX_COOLDOWN_SECONDS;

use super::permit_request::{Denial, PermitRequest};
use super::redis_gate::RedisGate;

/// Lua's stack bounds how many arguments a script can pass on to one command.
pub(super) const MAX_REQUESTS_PER_SCRIPT: usize = 1000;
const GENERATION_MILLIS: i64 = 2000;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("permits.lua")));
static RELEASE: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('ZREM', KEYS[1], unpack(ARGV))"));
static CANCEL_COOLDOWNS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local last = tonumber(redis.call('HGET', KEYS[1], ARGV[1])) or 0 \
         if tonumber(ARGV[2]) > last then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end \
         return redis.call('EXPIRE', KEYS[1], ARGV[3])",
    )
});

/// A permit that has been given back.
#[derive(Clone, Copy)]
pub(super) struct Returned {
    pub generation: i64,
    pub holder: Fingerprint,
}

fn generation_key(redis: &RedisGate, generation: i64) -> String {
    redis.key(format_args!("permits:{generation}"))
}

/// For each inventory, the time up to which its cooldowns are cancelled.
fn cancellations_key(redis: &RedisGate) -> String {
    redis.key(format_args!("cancelled-cooldowns"))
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
    call.key(cancellations_key(redis));
    let mut rules = Vec::with_capacity(requests.len() * 28);
    for request in requests {
        rules.extend(request.capacity.to_be_bytes());
        rules.extend((request.cooldown_seconds as u16).to_be_bytes());
        rules.extend((request.rate_charge as u16).to_be_bytes());
        rules.extend(request.buyer.0);
        rules.extend(request.inventory.0.to_be_bytes());
        if request.cooldown_seconds > 0 {
            call.key(redis.key(format_args!("cooling:{}", hex::encode(request.holder.0))));
        }
    }
    let are_plain = requests
        .iter()
        .all(|request| request.cooldown_seconds == 0 && request.rate_charge == 0);
    let least_capacity = requests
        .iter()
        .map(|request| request.capacity)
        .min()
        .filter(|_| are_plain);
    call.arg(buyer_rate)
        .arg(least_capacity.unwrap_or(0))
        .arg(rules)
        .arg(now.millis());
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
            }
            redis.invoke::<()>(&call).await;
        }
    }
}

/// Cancels the cooldowns of an inventory that began up to `time`, and says whether Redis has taken note.
pub(super) async fn cancel_cooldowns(
    redis: &RedisGate,
    inventory: InventoryId,
    time: Moment,
) -> bool {
    let mut call = CANCEL_COOLDOWNS.key(cancellations_key(redis));
    call.arg(&inventory.0.to_be_bytes()[..])
        .arg(time.millis())
        .arg(MAX_COOLDOWN_SECONDS);
    redis.invoke::<()>(&call).await.is_some()
}
