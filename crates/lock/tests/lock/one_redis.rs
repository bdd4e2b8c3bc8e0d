//! One Redis restarts, stalls, fills up or forgets.

use futures_util::future::try_join_all;
use rushgate_lock::{Error, Locks};
use rushgate_testkit::redis::{Build, RedisConfig, RedisServer};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::observe::*;
use crate::site::{own_redis, unguarded};

const COUNTER: &str = "rushgate-lock:token";

async fn token(locks: &Locks) -> u64 {
    locks
        .run("name", |token| async move { token.get() })
        .await
        .unwrap()
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn tokens_rise_after_a_restart_a_wipe_and_a_return_to_an_old_snapshot() {
    let (mut server, _, locks) = own_redis(&RedisConfig::default()).await;
    let mut tokens = vec![token(&locks).await];
    server.restart();
    assert_eq!(
        server.cli(&["DBSIZE"]),
        "0",
        "the control: a counter would start again"
    );
    tokens.push(token(&locks).await);
    server.cli(&["FLUSHALL"]);
    tokens.push(token(&locks).await);
    server.cli(&["SAVE"]);
    for _ in 0..20 {
        tokens.push(token(&locks).await);
    }
    server.restart();
    tokens.push(token(&locks).await);
    assert!(
        tokens.is_sorted_by(|earlier, later| earlier < later),
        "{tokens:?}"
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn tokens_rise_while_the_clock_is_behind_the_counter() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let ahead = token(&locks).await + 3_600_000_000;
    server.cli(&["SET", COUNTER, &ahead.to_string()]);
    assert_eq!(
        [token(&locks).await, token(&locks).await],
        [ahead + 1, ahead + 2]
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn no_key_is_left_for_a_name_and_every_key_expires() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let guard = locks.acquire("name").await.unwrap();
    let waiter = spawn_waiter(&locks, "name");
    wait_for_waiters(&locks, "name", 1).await;
    assert_eq!(server.cli(&["TYPE", "name"]), "string");
    assert!(
        server.info("db0").starts_with("keys=4,expires=4"),
        "{}",
        server.info("db0")
    );
    drop(guard);
    waiter.await.unwrap().unwrap().release().await.unwrap();
    eventually("the side keys to go", async || {
        server.cli(&["KEYS", "*"]) == COUNTER
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_deleted_key_is_noticed_at_the_next_renewal_or_at_the_release() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let renewed = locks
        .with_lease(ms(4_000))
        .acquire("renewed")
        .await
        .unwrap();
    let released = locks.acquire("released").await.unwrap();
    server.cli(&["DEL", "renewed", "released"]);
    let next = locks.try_acquire("released").await.unwrap();
    assert!(
        released.is_held() && next.token() > released.token(),
        "only the token covers this gap"
    );
    assert_eq!(released.release().await, Err(Error::Lost));
    assert_eq!(next.release().await, Ok(()));

    renewed.lost().await;
    assert!(
        renewed.valid_until() > std::time::Instant::now(),
        "it did not wait for the deadline"
    );
    assert_eq!(server.cli(&["EXISTS", "renewed"]), "0");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn flushing_the_scripts_before_each_call_goes_unnoticed() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let flush = || server.cli(&["SCRIPT", "FLUSH"]);
    let locks = locks.with_lease(ms(2_000));
    flush();
    let guard = locks.try_acquire("name").await.unwrap();
    flush();
    assert!(is_busy(&locks, "name").await);
    flush();
    let (waiter, granted_until) = (spawn_waiter(&locks, "name"), guard.valid_until());
    wait_for_waiters(&locks, "name", 1).await;
    flush();
    eventually("a renewal", async || guard.valid_until() > granted_until).await;
    flush();
    guard.release().await.unwrap();
    flush();
    soon(waiter)
        .await
        .unwrap()
        .unwrap()
        .release()
        .await
        .unwrap();
    assert_ne!(server.info("errorstat_NOSCRIPT"), "");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_server_that_says_busy_or_loading_for_less_than_the_lease_keeps_the_lock() {
    let settings = "busy-reply-threshold 10\nenable-debug-command yes\nkey-load-delay 1000\n\
                    loading-process-events-interval-bytes 1024";
    let (server, _, locks) = own_redis(&RedisConfig::default().with(settings)).await;
    server.cli(&["DEBUG", "POPULATE", "1200"]);
    let server = std::sync::Arc::new(server);
    let spin = "local t = redis.call('TIME')[1] while redis.call('TIME')[1] - t < 3 do end";
    for (command, error) in [
        (vec!["EVAL", spin, "0"], "BUSY"),
        (vec!["DEBUG", "RELOAD"], "LOADING"),
    ] {
        let lease = ms(if error == "BUSY" { 6_000 } else { 4_800 });
        let (guard, stalled) = (
            locks.with_lease(lease).acquire("name").await.unwrap(),
            server.clone(),
        );
        let granted_until = guard.valid_until();
        sleep(lease / 8).await;
        spawn_blocking(move || stalled.cli(&command)).await.unwrap();
        eventually("a renewal", async || guard.valid_until() > granted_until).await;
        assert_ne!(
            server.info(&format!("errorstat_{error}")),
            "",
            "no renewal met {error}"
        );
        assert_eq!(guard.release().await, Ok(()));
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn parked_waiters_hear_that_the_server_is_dead_frozen_or_full() {
    type Fault = fn(&mut RedisServer);
    let faults: [(Fault, &str); 3] = [
        (|server| server.process.kill(), "refused"),
        (|server| server.process.freeze(), "no answer"),
        (
            |server| drop(server.cli(&["CONFIG", "SET", "maxmemory", "1"])),
            "OOM",
        ),
    ];
    for (fault, cause) in faults {
        let mut server = RedisServer::start();
        let locks = Locks::redis_with(&[server.url()], unguarded())
            .await
            .unwrap()
            .with_lease(ENDLESS);
        let _guard = locks.acquire("name").await.unwrap();
        let patient = spawn_waiter(&locks, "name");
        wait_for_waiters(&locks, "name", 1).await;
        let waiters = (0..30).map(|_| locks.acquire_within("name", ENDLESS));
        let (outcomes, ()) = tokio::join!(soon(futures_util::future::join_all(waiters)), async {
            wait_for_waiters(&locks, "name", 31).await;
            fault(&mut server);
        });
        outcomes
            .into_iter()
            .for_each(|outcome| assert_unreachable(outcome, cause));
        assert_unreachable(locks.try_acquire("other").await, &server.address());

        server.restart();
        assert!(
            soon(patient).await.unwrap().is_ok(),
            "a wait without limit rides it out"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_full_server_still_renews_and_releases() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let guard = locks.with_lease(ms(1_500)).acquire("name").await.unwrap();
    server.cli(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_unreachable(locks.try_acquire("other").await, "OOM");
    sleep(ms(1_500)).await;
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn thousands_of_locks_are_kept_alive_by_few_scripts() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let locks = locks.with_lease(ms(4_000));
    let guards = try_join_all((0..5_000).map(|number| locks.acquire(format!("{number}")))).await;
    sleep(ms(4_500)).await;
    try_join_all(guards.unwrap().into_iter().map(|guard| guard.release()))
        .await
        .unwrap();
    let stats = server.info("cmdstat_evalsha");
    let scripts: usize = stats.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(scripts < 2_500, "30,000 requests took {scripts} scripts");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn of_many_tries_for_one_name_in_one_batch_one_succeeds() {
    let (_server, _, locks) = own_redis(&RedisConfig::default()).await;
    let tries = (0..100).map(|number| locks.try_acquire(format!("{}", number % 20)));
    let outcomes = futures_util::future::join_all(tries).await;
    assert_eq!(
        outcomes.iter().filter(|outcome| outcome.is_ok()).count(),
        20
    );
}

#[tokio::test]
#[ignore = "needs Redis 8"]
async fn a_full_redis8_is_connected_to_again_and_subscribed_to_once_it_has_room() {
    let (server, _, locks) = own_redis(&RedisConfig {
        build: Build::Redis8,
        ..RedisConfig::default()
    })
    .await;
    let guard = locks.acquire("name").await.unwrap();
    server.cli(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(server.cli(&["CLIENT", "KILL", "TYPE", "pubsub"]), "1");
    assert_eq!(soon(guard.run(sleep(ms(200)))).await, Ok(()));
    server.cli(&["CONFIG", "SET", "maxmemory", "0"]);
    for _ in 0..2 {
        assert!(!is_busy(&locks, "name").await);
    }
    assert_eq!(server.info("pubsub_channels"), "1");
}
