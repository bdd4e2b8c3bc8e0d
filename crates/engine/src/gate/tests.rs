//! Redis and memory keep the gate's sets by the same rules.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rushgate_domain::admission::FIRST_LATE_LOT;
use rushgate_lock::Locks;
use rushgate_testkit::redis::RedisServer;

use super::room::Entry;
use super::*;

const NOW: Moment = Moment::from_millis(1_900_000_000_000);

async fn connect(server: &RedisServer) -> redis::Shared {
    let locks = Locks::redis(&[server.url()]).await.unwrap();
    redis::Shared::new(locks.redis_link().unwrap(), "test", 5)
}

fn claim(buyer: u8, pool: u32, tokens: u64) -> Claim {
    Claim::new(
        &Keyring::new(&[1; 32]),
        InventoryId(7),
        Fingerprint([buyer; 12]),
        pool,
        tokens,
        0,
        0,
    )
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis_and_memory_give_the_same_verdicts() {
    let server = RedisServer::start();
    let (redis, mut memory) = (connect(&server).await, memory::Tokens::default());
    let (mut random, mut out, mut seen) = (StdRng::seed_from_u64(1), Vec::new(), Vec::new());
    for round in 0..300 {
        let most = if round % 2 == 0 { 6 } else { 1000 };
        let draw = |_| {
            claim(
                random.random_range(0..40),
                random.random_range(0..3),
                random.random_range(most / 2..most),
            )
        };
        let claims: Vec<Claim> = (0..8).map(draw).collect();
        let (generation, verdicts) = redis.take(&claims, NOW).await.unwrap();
        assert_eq!(
            verdicts,
            claims
                .iter()
                .map(|claim| memory.take(claim, NOW))
                .collect::<Vec<_>>()
        );
        let granted = claims
            .iter()
            .zip(&verdicts)
            .filter(|(_, verdict)| **verdict == Verdict::Granted);
        out.extend(granted.map(|(claim, _)| (generation, claim.holder)));
        let returned: Vec<_> = out.extract_if(.., |_| random.random_bool(0.4)).collect();
        returned
            .iter()
            .for_each(|(_, holder)| memory.release(*holder));
        redis.release(returned).await.unwrap();
        seen.extend(verdicts);
    }
    assert!(
        [Verdict::Granted, Verdict::OwnLock, Verdict::NoToken]
            .iter()
            .all(|it| seen.contains(it))
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_dead_nodes_token_lapses_and_its_late_release_frees_no_other() {
    let server = RedisServer::start();
    let (redis, claims) = (connect(&server).await, [claim(1, 0, 1)]);
    let verdict_at = async |seconds: u32| {
        redis
            .take(&claims, NOW.plus_seconds(seconds))
            .await
            .unwrap()
    };
    let (first, _) = verdict_at(0).await;
    assert_eq!(verdict_at(3).await.1, [Verdict::OwnLock]);
    assert_eq!(verdict_at(4).await.1, [Verdict::Granted]);
    redis
        .release(vec![(first, claims[0].holder)])
        .await
        .unwrap();
    assert_eq!(verdict_at(4).await.1, [Verdict::OwnLock]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis_and_memory_give_the_same_places() {
    let server = RedisServer::start();
    let (redis, mut memory) = (connect(&server).await, memory::Rooms::default());
    let (mut random, room) = (StdRng::seed_from_u64(2), InventoryId(7));
    for round in 0..400 {
        let (buyer, is_late) = (Fingerprint([random.random(); 12]), round > 150);
        let lot = if is_late {
            FIRST_LATE_LOT
        } else {
            random.random_range(FIRST_LATE_LOT - 50..FIRST_LATE_LOT)
        };
        let entry = random.random_bool(0.8).then_some(Entry {
            lot,
            is_late,
            keep_until: NOW.plus_seconds(60),
        });
        let standing = redis.look_up(room, buyer, entry, NOW).await.unwrap();
        assert_eq!(standing, memory.look_up(room, buyer, entry, true));
        let (old, new) = (
            if round % 3 == 0 {
                vec![0]
            } else {
                standing.frontier
            },
            vec![1, round as u8],
        );
        let swapped = redis.swap_frontier(room, &old, &new).await.unwrap();
        assert_eq!(swapped, memory.swap_frontier(room, &old, new));
    }
}
