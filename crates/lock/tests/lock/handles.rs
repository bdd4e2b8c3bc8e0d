//! Limits, renewal and the life of background tasks, mostly on a clock that the test controls.

use std::time::Duration;

use rushgate_lock::{Error, Locks};
use rushgate_testkit::redis::RedisServer;
use rushgate_testkit::sentinel::SentinelGroup;
use tokio::time::{advance, sleep};

use crate::observe::*;
use crate::site::{Site, seasoned_nodes};

#[tokio::test]
async fn a_lease_outside_the_limits_and_an_empty_set_of_names_are_refused() {
    let locks = Locks::memory();
    for lease in [Duration::ZERO, ms(99), ms(86_400_001), Duration::MAX] {
        assert!(matches!(
            locks.with_lease(lease).acquire("name").await,
            Err(Error::Invalid(_))
        ));
    }
    assert!(matches!(
        locks.acquire_all([""; 0]).await,
        Err(Error::Invalid(_))
    ));
    assert!(
        locks
            .with_lease(ms(100))
            .acquire_within("name", Duration::MAX)
            .await
            .is_ok()
    );
}

#[tokio::test(start_paused = true)]
async fn a_short_lease_is_renewed_beside_a_long_one() {
    let locks = Locks::memory();
    let long = locks.with_lease(ENDLESS).acquire("long").await.unwrap();
    sleep(ms(10)).await;
    let short = locks.with_lease(ms(100)).acquire("short").await.unwrap();
    sleep(ENDLESS / 10).await;
    assert!(long.is_held() && short.is_held());
}

#[tokio::test(start_paused = true)]
async fn work_is_not_polled_again_after_a_pause_longer_than_the_lease() {
    for (pause, expected) in [(ms(900), Ok("written")), (ms(1_100), Err(Error::Lost))] {
        let guard = Locks::memory()
            .with_lease(ms(1_000))
            .acquire("name")
            .await
            .unwrap();
        let mut wrote = false;
        let work = async {
            advance(pause).await;
            wrote = true;
            "written"
        };
        assert_eq!(guard.run(work).await, expected);
        assert_eq!(wrote, expected.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn an_early_name_that_is_lost_during_the_wait_for_a_later_one_fails_the_set() {
    let locks = Locks::memory();
    let _blocker = locks
        .with_fixed_lease(ms(5_000))
        .acquire("b")
        .await
        .unwrap();
    let outcome = locks
        .with_fixed_lease(ms(1_000))
        .acquire_all(["a", "b"])
        .await;
    assert_eq!(outcome.unwrap_err(), Error::Lost);
    assert!(!is_busy(&locks, "b").await);
}

#[tokio::test(start_paused = true)]
async fn the_watchdog_ends_with_the_last_guard() {
    let tasks = || {
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks()
    };
    let guard = Locks::memory()
        .with_lease(ENDLESS)
        .acquire("name")
        .await
        .unwrap();
    sleep(ENDLESS * 2).await;
    assert_eq!((guard.is_held(), tasks()), (true, 1));
    drop(guard);
    sleep(ms(3_000)).await;
    assert_eq!(tasks(), 0);
}

#[test]
fn memory_locks_outlive_a_runtime() {
    let locks = Locks::memory().with_lease(ms(1_000));
    for _ in 0..2 {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap()
            .block_on(async {
                assert_eq!(locks.run("name", |_| sleep(ms(5_000))).await, Ok(()));
            });
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn every_task_and_connection_ends_with_the_last_handle() {
    let tasks = || {
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks()
    };
    let (group, nodes) = (SentinelGroup::start(), seasoned_nodes(3));
    let quorum = Site::at(nodes.iter().map(RedisServer::url));
    for (site, server) in [
        (Site::at([group.url()]), &group.sentinels[0]),
        (quorum, &nodes[0]),
    ] {
        let connections = || server.info("connected_clients").parse::<usize>().unwrap();
        let before = connections();
        let locks = site.client().await;
        let guard = locks.acquire("name").await.unwrap();
        assert!(locks.status("name").await.is_ok() && tasks() > 0);
        eventually("a connection", async || connections() > before).await;
        drop((locks, guard));
        eventually("the tasks to end", async || {
            tasks() == 0 && connections() == before
        })
        .await;
    }
}
