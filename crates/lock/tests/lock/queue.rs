//! The queue on Redis: its wake-ups are pushed, and it survives losing them or its waiters.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::try_join_all;
use rushgate_lock::Locks;
use rushgate_testkit::redis::{RedisConfig, RedisServer};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::observe::*;
use crate::second_process::{self, SecondProcess};
use crate::site::own_redis;

fn calls(server: &RedisServer, command: &str) -> usize {
    let stats = server.info(&format!("cmdstat_{command}"));
    stats
        .split(['=', ','])
        .nth(1)
        .map_or(0, |calls| calls.parse().unwrap())
}

/// Waiters that release as soon as they are served.
async fn park(locks: &Locks, count: usize) -> Vec<JoinHandle<()>> {
    let waiter = |locks: Locks| async move { locks.run("name", |_| async {}).await.unwrap() };
    let waiters = (0..count)
        .map(|_| tokio::spawn(waiter(locks.clone())))
        .collect();
    wait_for_waiters(locks, "name", count).await;
    waiters
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_release_hands_the_lock_over_and_a_newcomer_cannot_slip_in() {
    let (server, site, holder) = own_redis(&RedisConfig::default()).await;
    let (guard, waiting) = (holder.acquire("name").await.unwrap(), site.client().await);
    let waiter = spawn_waiter(&waiting, "name");
    wait_for_waiters(&holder, "name", 1).await;
    guard.release().await.unwrap();
    assert!(is_busy(&holder, "name").await);
    let guard = soon(waiter).await.unwrap().unwrap();
    assert_eq!(calls(&server, "publish"), 1);

    // Nor when the key goes without a release.
    let waiter = spawn_waiter(&waiting, "name");
    wait_for_waiters(&holder, "name", 1).await;
    server.cli(&["DEL", "name"]);
    assert!(is_busy(&site.client().await, "name").await);
    assert!(soon(waiter).await.unwrap().unwrap().token() > guard.token());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn waiters_go_on_when_every_wake_up_is_lost() {
    let (server, site, holder) = own_redis(&RedisConfig::default()).await;
    let (guard, (proxied, proxies)) = (holder.acquire("name").await.unwrap(), site.proxied());
    let waiters = park(&proxied.client().await, 3).await;
    // The last moves to the front, and looks as if it had only just come, so it is given a whole
    // lease although it is not the one that polls.
    let queue = "rushgate-lock:queue:name";
    let (last, now) = (
        server.cli(&["ZRANGE", queue, "-1", "-1"]),
        server.info("server_time_usec"),
    );
    for id in server.cli(&["ZRANGE", queue, "0", "-1"]).lines() {
        let later = if id == last { 60_000_000 } else { 61_000_000 };
        server.cli(&[
            "ZADD",
            queue,
            &(now.parse::<u64>().unwrap() + later).to_string(),
            id,
        ]);
    }
    proxies[0].swallow_messages();
    guard.release().await.unwrap();
    soon(try_join_all(waiters)).await.unwrap();
    assert!(proxies[0].faults() > 0);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn waiters_go_on_after_a_restart_a_wipe_or_a_deleted_key() {
    let faults: [fn(&mut RedisServer); 3] = [
        RedisServer::restart,
        |server| drop(server.cli(&["FLUSHALL"])),
        |server| drop(server.cli(&["DEL", "name"])),
    ];
    for fault in faults {
        let (mut server, site, holder) = own_redis(&RedisConfig::default()).await;
        let _guard = holder.acquire("name").await.unwrap();
        // So many that a poll's delay for each would overrun the limit.
        let waiters = park(&site.client().await, 200).await;
        assert!(!waiters.iter().any(JoinHandle::is_finished));
        fault(&mut server);
        tokio::time::timeout(ms(30_000), try_join_all(waiters))
            .await
            .unwrap()
            .unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_hundred_waiters_that_are_killed_or_frozen_delay_the_next_no_more_than_a_few() {
    second_process::obey().await;
    for frozen in [false, true] {
        let (server, site, locks) = own_redis(&RedisConfig::default()).await;
        let guard = locks.acquire("name").await.unwrap();
        let mut others = SecondProcess::start(&site, "name", ENDLESS, 100);
        wait_for_waiters(&locks, "name", 100).await;
        let waiter = spawn_waiter(&locks, "name");
        wait_for_waiters(&locks, "name", 101).await;
        sleep(ms(300)).await;
        if frozen {
            others.process.freeze()
        } else {
            others.process.kill()
        }
        server.cli(&["CONFIG", "RESETSTAT"]);
        guard.release().await.unwrap();
        let _guard = soon(waiter).await.unwrap().unwrap();
        // Each reservation sets the key, and so do the final claim and the token counter.
        assert!(
            calls(&server, "set") <= if frozen { 7 } else { 4 },
            "{}",
            calls(&server, "set")
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_thousand_idle_waiters_cost_next_to_no_commands_or_wake_ups() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let (guard, polls) = (
        locks.acquire("name").await.unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    let waiter = |locks: Locks, polls: Arc<AtomicUsize>| async move {
        let mut turn = pin!(locks.run("name", |_| async {}));
        let counted = std::future::poll_fn(|context| {
            polls.fetch_add(1, Relaxed);
            turn.as_mut().poll(context)
        });
        counted.await.unwrap();
    };
    let waiters: Vec<_> = (0..1_000)
        .map(|_| tokio::spawn(waiter(locks.clone(), polls.clone())))
        .collect();
    eventually("the queue", async || {
        server.cli(&["ZCARD", "rushgate-lock:queue:name"]) == "1000"
    })
    .await;
    sleep(ms(300)).await;
    server.cli(&["CONFIG", "RESETSTAT"]);
    assert!(polls.swap(0, Relaxed) >= 1_000);

    // Longer than the side keys' own expiry.
    sleep(ms(3_500)).await;
    let commands: usize = server.info("total_commands_processed").parse().unwrap();
    assert!(
        commands < 200 && polls.load(Relaxed) < 50,
        "{commands} commands, {polls:?} polls"
    );
    assert_eq!(server.cli(&["ZCARD", "rushgate-lock:queue:name"]), "1000");
    drop(guard);
    // A poll's delay for each would take five minutes.
    tokio::time::timeout(ms(90_000), try_join_all(waiters))
        .await
        .unwrap()
        .unwrap();
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn waiters_that_have_left_and_come_back_with_an_old_queue_delay_nobody() {
    let (server, site, locks) = own_redis(&RedisConfig::default()).await;
    let guard = locks.acquire("name").await.unwrap();
    let waiters = park(&locks, 40).await;
    let queue = "rushgate-lock:queue:name";
    let ids = server.cli(&["ZRANGE", queue, "0", "-1"]);
    waiters.iter().for_each(JoinHandle::abort);
    wait_for_waiters(&locks, "name", 0).await;

    let (stayer, other) = (spawn_waiter(&locks, "name"), site.client().await);
    wait_for_waiters(&other, "name", 1).await;
    ids.lines()
        .for_each(|id| drop(server.cli(&["ZADD", queue, "1", id])));
    guard.release().await.unwrap();
    // A second's reservation for each would overrun the limit.
    assert!(soon(stayer).await.unwrap().is_ok());
}
