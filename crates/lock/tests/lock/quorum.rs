//! Redlock: nodes fail, restart and disagree.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rushgate_lock::{Error, Guard, Locks, RedisOptions};
use rushgate_testkit::proxy::{Direction, Mishap, Proxy, Trap};
use rushgate_testkit::redis::{RedisConfig, RedisServer};

use crate::observe::*;
use crate::site::{Site, season, seasoned_nodes, without_info};

fn site(nodes: &[RedisServer]) -> Site {
    Site::at(nodes.iter().map(RedisServer::url))
}

async fn connect(site: &Site, max_lease: Duration) -> Result<Locks, Error> {
    Locks::redis_with(&site.urls, RedisOptions::default().max_lease(max_lease)).await
}

fn holders(nodes: &[RedisServer]) -> usize {
    nodes
        .iter()
        .filter(|node| node.cli(&["EXISTS", "name"]) == "1")
        .count()
}

/// A holder that has only the first three of five nodes, and is cut off so that it gets no more.
async fn bare_majority(nodes: &[RedisServer]) -> Guard {
    let (proxied, _proxies) = site(nodes).proxied();
    nodes[3..]
        .iter()
        .for_each(|node| drop(node.cli(&["SET", "name", "stray"])));
    let guard = proxied.client().await.try_acquire("name").await.unwrap();
    tokio::time::sleep(ms(200)).await;
    nodes[3..]
        .iter()
        .for_each(|node| drop(node.cli(&["DEL", "name"])));
    guard
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_node_of_a_bare_majority_that_forgets_the_lock_makes_no_second_holder() {
    let faults: [fn(&mut RedisServer); 3] = [
        RedisServer::restart,
        |node| drop(node.cli(&["FLUSHALL"])),
        |node| {
            // It comes back from a snapshot that has its marker but not the lock.
            node.cli(&["DEL", "name"]);
            node.cli(&["SAVE"]);
            node.restart();
        },
    ];
    for fault in faults {
        let mut nodes = seasoned_nodes(5);
        let (guard, rival) = (bare_majority(&nodes).await, site(&nodes).client().await);
        fault(&mut nodes[2]);
        for locks in [&rival, &site(&nodes).client().await] {
            assert_eq!(
                locks.acquire_within("name", ms(200)).await.unwrap_err(),
                Error::Busy
            );
        }

        // The control: without the sitting out, there are two holders.
        season(&nodes[2]);
        assert!(soon(rival.acquire("name")).await.is_ok() && guard.is_held());
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_replica_that_is_promoted_in_a_nodes_place_sits_out() {
    let nodes = seasoned_nodes(5);
    let follow = format!("replicaof 127.0.0.1 {}", nodes[2].port());
    let replica = RedisServer::start_with(&RedisConfig::default().with(follow));
    let (proxied, proxies) = site(&nodes).proxied();
    let rival = proxied.client().await;
    drop(rival.acquire("other").await.unwrap());
    replica.wait_for_sync(&nodes[2]);
    replica.cli(&["REPLICAOF", "NO", "ONE"]);
    assert_eq!(replica.cli(&["EXISTS", "rushgate-lock:quorum"]), "1");

    let _guard = bare_majority(&nodes).await;
    proxies[2].retarget(replica.port());
    assert_eq!(
        rival.acquire_within("name", ms(500)).await.unwrap_err(),
        Error::Busy
    );
    season(&replica);
    assert!(soon(rival.acquire("name")).await.is_ok(), "the control");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn new_and_restarted_nodes_sit_out_the_longest_lease_and_tokens_still_rise() {
    let mut began = Instant::now();
    let (mut nodes, longest) = ([(); 3].map(|()| RedisServer::start()), ms(3_000));
    let locks = connect(&site(&nodes), longest).await.unwrap();
    let mut tokens = Vec::new();
    for _ in 0..2 {
        let refusal = locks.acquire_within("name", ms(100)).await.unwrap_err();
        assert!(matches!(refusal, Error::SittingOut { ready_in } if ready_in <= longest * 2));
        tokens.push(soon(locks.acquire("name")).await.unwrap().token());
        assert!(began.elapsed() >= longest);
        began = Instant::now();
        nodes.iter_mut().for_each(RedisServer::restart);
    }
    assert!(tokens[0] < tokens[1]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_client_with_another_longest_lease_is_refused_and_leaves_no_mark() {
    let mut nodes = seasoned_nodes(3);
    nodes[0].restart();
    let Err(Error::Invalid(message)) = connect(&site(&nodes), ms(5_000)).await else {
        panic!()
    };
    assert!(
        message.contains("600s") && message.contains("5s"),
        "{message}"
    );
    assert_eq!(nodes[0].cli(&["DBSIZE"]), "0");

    let locks = site(&nodes).client().await;
    assert!(matches!(
        locks.with_lease(ENDLESS * 2).acquire("name").await,
        Err(Error::Invalid(_))
    ));
    nodes.iter().for_each(|node| drop(node.cli(&["FLUSHALL"])));
    connect(&site(&nodes), ms(5_000)).await.unwrap();
    assert!(matches!(
        soon(locks.acquire("name")).await,
        Err(Error::Invalid(_))
    ));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn one_server_under_two_names_is_refused() {
    twins_are_refused(&RedisConfig::default()).await;
    twins_are_refused(&without_info()).await;
}

async fn twins_are_refused(config: &RedisConfig) {
    let nodes = [(); 2].map(|()| RedisServer::start_with(config));
    let alias = Proxy::start(nodes[0].port());
    let other_name = alias.reroute(&nodes[0].url());
    for twin in [
        nodes[0].url(),
        format!("{}/1", nodes[0].url()),
        format!("{other_name}/1"),
        other_name,
    ] {
        let outcome = Site::at([nodes[0].url(), nodes[1].url(), twin])
            .connect()
            .await;
        assert!(
            matches!(&outcome, Err(Error::Invalid(text)) if text.contains("twice")),
            "{outcome:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn frozen_nodes_are_not_waited_for_while_a_majority_works() {
    let mut nodes = seasoned_nodes(5);
    // With this timeout, a single wait for a frozen node would fail the test.
    let options = RedisOptions::default().max_lease(ENDLESS).timeout(ENDLESS);
    let locks = Locks::redis_with(&site(&nodes).urls, options)
        .await
        .unwrap()
        .with_lease(ms(1_500));
    for frozen in [0, 3] {
        nodes[frozen].process.freeze();
        let guard = soon(locks.acquire("name")).await.unwrap();
        let waiter = spawn_waiter(&locks, "name");
        tokio::time::sleep(ms(1_600)).await;
        soon(guard.release()).await.unwrap();
        soon(soon(waiter).await.unwrap().unwrap().release())
            .await
            .unwrap();
    }
    let newcomer = connect(&site(&nodes), ENDLESS).await.unwrap();
    nodes[4].process.freeze();
    assert_unreachable(
        newcomer.acquire_within("other", ENDLESS).await,
        "majority of the 5",
    );
    assert_unreachable(connect(&site(&nodes), ENDLESS).await, &nodes[4].address());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_failed_attempt_releases_everywhere_and_a_stray_minority_blocks_nobody() {
    let nodes = seasoned_nodes(5);
    let locks = site(&nodes).client().await;
    nodes[2..]
        .iter()
        .for_each(|node| drop(node.cli(&["SET", "name", "foreign"])));
    for limit in [Duration::ZERO, ms(200)] {
        assert_eq!(
            locks.acquire_within("name", limit).await.unwrap_err(),
            Error::Busy
        );
        eventually("the release", async || holders(&nodes) == 3).await;
    }
    nodes[2..]
        .iter()
        .for_each(|node| drop(node.cli(&["DEL", "name"])));
    nodes[..2]
        .iter()
        .for_each(|node| drop(node.cli(&["SET", "name", "stray"])));
    assert_eq!(locks.status("name").await.unwrap().holder, None);
    assert!(soon(locks.acquire("name")).await.is_ok());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_lone_holder_keeps_its_lock_while_the_nodes_restart_one_by_one() {
    let mut nodes: Vec<_> = (0..3).map(|_| RedisServer::start()).collect();
    let locks = connect(&site(&nodes), ms(3_000))
        .await
        .unwrap()
        .with_lease(ms(3_000));
    let guard = soon(locks.acquire("name")).await.unwrap();
    for node in 0..2 {
        eventually("all three", async || holders(&nodes) == 3).await;
        nodes[node].restart();
    }
    eventually("all three", async || holders(&nodes) == 3).await;
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_renewal_takes_the_nodes_that_the_holder_lacked_and_so_survives_losing_two() {
    let mut nodes = seasoned_nodes(5);
    nodes[3..]
        .iter()
        .for_each(|node| drop(node.cli(&["SET", "name", "stray", "PX", "500"])));
    let guard = site(&nodes)
        .client()
        .await
        .with_lease(ms(2_000))
        .acquire("name")
        .await
        .unwrap();
    let ours = |node: &RedisServer| node.cli(&["GET", "name"]).starts_with("rg:");
    eventually("all five", async || nodes.iter().all(ours)).await;
    nodes[..2].iter_mut().for_each(|node| node.process.kill());
    tokio::time::sleep(ms(2_100)).await;
    assert!(guard.is_held());
    nodes[2].process.kill();
    soon(guard.lost()).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_grant_that_takes_longer_than_its_lease_is_not_given() {
    let nodes = seasoned_nodes(3);
    let (proxied, proxies) = site(&nodes).proxied();
    let locks = proxied.client().await;
    proxies
        .iter()
        .for_each(|proxy| proxy.delay_replies(ms(150)));
    assert_unreachable(
        locks.with_lease(ms(100)).try_acquire("short").await,
        "longer than the lease",
    );
    assert!(locks.with_patience(ENDLESS).acquire("long").await.is_ok());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn tokens_rise_across_different_majorities_of_real_nodes() {
    let nodes = seasoned_nodes(5);
    // One counter is an hour ahead, so a majority without that node would fall behind it.
    let ahead = nodes[0].info("server_time_usec").parse::<u64>().unwrap() + 3_600_000_000;
    nodes[0].cli(&["HSET", "rushgate-lock:quorum", "token", &ahead.to_string()]);
    let (proxied, mut proxies) = site(&nodes).proxied();
    let (mut random, mut tokens) = (StdRng::seed_from_u64(7), vec![ahead]);
    for _ in 0..25 {
        proxies[..3].iter().for_each(Proxy::heal);
        proxies[3..].iter().for_each(Proxy::cut);
        let locks = proxied.client().await;
        let guard = soon(locks.acquire("name")).await.unwrap();
        tokens.push(guard.token().get());
        guard.release().await.unwrap();
        proxies.shuffle(&mut random);
    }
    assert!(
        tokens.is_sorted_by(|earlier, later| earlier < later),
        "{tokens:?}"
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_release_of_a_round_that_failed_does_not_undo_the_round_that_won() {
    let mut nodes = seasoned_nodes(3);
    let rival = site(&nodes).client().await;
    for _ in 0..4 {
        let (locks, name) = (connect(&site(&nodes), ENDLESS).await.unwrap(), fresh_name());
        nodes[1..].iter_mut().for_each(|node| node.process.freeze());
        let acquiring = spawn_waiter(&locks.with_lease(ENDLESS), &name);
        tokio::time::sleep(ms(1_500)).await;
        nodes[1..].iter_mut().for_each(|node| node.process.thaw());
        let guard = soon(acquiring).await.unwrap().unwrap();
        tokio::time::sleep(ms(200)).await;
        assert!(is_busy(&rival, &name).await);
        assert_eq!(guard.release().await, Ok(()));
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_release_that_arrives_over_an_old_connection_does_not_undo_a_later_round() {
    let nodes = seasoned_nodes(3);
    let (proxied, proxies) = site(&nodes).proxied();
    let locks = proxied.client().await;
    locks
        .acquire("warm-up")
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    locks.flush().await;
    // The first round finds the first node taken, and so releases the others. That is held up.
    nodes[0].cli(&["SET", "name", "stray"]);
    let release = include_str!("../../src/redis/lua/release.lua");
    let [text, _, _] = [0, 1, 2].map(|node| nodes[node].cli(&["SCRIPT", "LOAD", release]));
    let trap = Trap {
        direction: Direction::Request,
        text,
        mishap: Mishap::Straggle(ms(1_500)),
    };
    proxies[1..]
        .iter()
        .for_each(|proxy| proxy.set_trap(trap.clone()));
    let guard = soon(locks.acquire("name")).await.unwrap();
    tokio::time::sleep(ms(2_000)).await;
    assert!(
        proxies[1..]
            .iter()
            .all(|proxy| proxy.sprung_traps().len() == 1)
    );
    nodes[0].cli(&["DEL", "name"]);
    assert!(is_busy(&site(&nodes).client().await, "name").await);
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn clients_that_know_the_nodes_by_different_addresses_queue_at_the_same_one() {
    let nodes = seasoned_nodes(3);
    let guard = site(&nodes).client().await.acquire("name").await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..8 {
        let (proxied, proxies) = site(&nodes).proxied();
        waiters.push((spawn_waiter(&proxied.client().await, "name"), proxies));
    }
    let queued = |node: &RedisServer| node.cli(&["ZCARD", "rushgate-lock:queue:name"]);
    eventually("one queue", async || queued(&nodes[0]) == "8").await;
    assert!(guard.is_held());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_waiter_does_not_keep_a_minority_from_a_client_that_takes_the_nodes_in_another_order() {
    let nodes = seasoned_nodes(3);
    nodes[1..]
        .iter()
        .for_each(|node| drop(node.cli(&["SET", "name", "other"])));
    let _waiter = spawn_waiter(&site(&nodes).client().await, "name");
    eventually("a partial hold", async || {
        nodes[0].cli(&["EXISTS", "name"]) == "1"
    })
    .await;
    eventually("its end", async || {
        nodes[0].cli(&["SET", "name", "other", "NX"]) == "OK"
    })
    .await;
}
