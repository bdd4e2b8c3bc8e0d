//! Redis and memory keep the gate's sets by the same rules.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId, Keyring};
use rushgate_lock::RedisOptions;
use rushgate_testkit::redis::RedisServer;

use super::memory_permits::MemoryPermits;
use super::redis_permits::Returned;
use super::{Denial, PermitRequest, RedisGate, redis_permits};
use crate::redis::Redis;

const NOW: Moment = Moment::from_millis(1_900_000_000_000);

async fn connect(server: &RedisServer) -> RedisGate {
    let redis = Redis::connect(vec![server.url()], RedisOptions::default()).await;
    RedisGate::new(Some(Arc::new(redis.unwrap())), "test")
}

fn request(buyer: u8, pool: u32, free: u64) -> PermitRequest {
    PermitRequest::new(
        &Keyring::new(&[1; 32]),
        InventoryId(7),
        Fingerprint([buyer; 12]),
        pool,
        free,
    )
}

/// Redis counts a cooldown down on its own clock.
fn without_time(verdict: Result<(), Denial>) -> Result<(), Denial> {
    match verdict {
        Err(Denial::CoolingDown { .. }) => Err(Denial::CoolingDown { millis: 0 }),
        other => other,
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis_and_memory_give_the_same_verdicts() {
    let server = RedisServer::start();
    let redis = connect(&server).await;
    let mut memory = MemoryPermits::default();
    let mut random = StdRng::seed_from_u64(1);
    let mut taken = Vec::new();
    let mut seen = Vec::new();
    for round in 0..300 {
        let now = Moment::from_millis(NOW.millis() + round);
        if round % 100 == 99 {
            memory.cancel_cooldowns(InventoryId(7), now);
            assert!(redis_permits::cancel_cooldowns(&redis, InventoryId(7), now).await);
        }
        let most = if round % 2 == 0 { 6 } else { 1000 };
        let draw = |_| {
            let mut request = request(
                random.random_range(0..40),
                random.random_range(0..3),
                random.random_range(most / 2..most),
            );
            if random.random_bool(0.03) {
                request.cooldown_seconds = 3600;
            }
            request
        };
        let requests: Vec<_> = (0..8).map(draw).collect();
        let (generation, verdicts) = redis_permits::take(&redis, &requests, 5, now)
            .await
            .unwrap();
        for (request, verdict) in requests.iter().zip(verdicts) {
            assert_eq!(
                without_time(verdict),
                without_time(memory.take(request, now))
            );
            seen.push(without_time(verdict));
            if verdict.is_ok() {
                taken.push(Returned {
                    generation,
                    holder: request.holder,
                });
            }
        }
        let returned: Vec<_> = taken.extract_if(.., |_| random.random_bool(0.4)).collect();
        for permit in &returned {
            memory.release(permit.holder);
        }
        redis_permits::release(&redis, returned).await;
    }
    let denials = [
        Denial::AlreadyHasPermit,
        Denial::NoPermitLeft,
        Denial::CoolingDown { millis: 0 },
    ];
    assert!(seen.contains(&Ok(())) && denials.iter().all(|denial| seen.contains(&Err(*denial))));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_dead_nodes_permit_lapses_and_its_late_release_frees_no_other() {
    let server = RedisServer::start();
    let redis = connect(&server).await;
    let requests = [request(1, 0, 1)];
    let verdict_at = async |seconds: u32| {
        redis_permits::take(&redis, &requests, 5, NOW.plus_seconds(seconds))
            .await
            .unwrap()
    };
    let (generation, _) = verdict_at(0).await;
    assert_eq!(verdict_at(3).await.1, [Err(Denial::AlreadyHasPermit)]);
    assert_eq!(verdict_at(4).await.1, [Ok(())]);
    let late = Returned {
        generation,
        holder: requests[0].holder,
    };
    redis_permits::release(&redis, vec![late]).await;
    assert_eq!(verdict_at(4).await.1, [Err(Denial::AlreadyHasPermit)]);
}
