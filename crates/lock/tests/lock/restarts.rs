//! The restart guard: a Redis that may have lost its locks grants nothing until their leases are
//! over, and their holders take them back.

use std::time::{Duration, Instant};

use rushgate_lock::{Error, Guard, Locks, RedisOptions};
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::{Build, RedisConfig, RedisServer};
use rushgate_testkit::sentinel::SentinelGroup;
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::observe::*;
use crate::site::{unguarded, without_info};

const LEASE: Duration = ms(3_000);

async fn connect(urls: &[String], options: RedisOptions) -> Locks {
    Locks::redis_with(urls, options)
        .await
        .unwrap()
        .with_lease(LEASE)
}

async fn client(url: String) -> Locks {
    connect(&[url], RedisOptions::default()).await
}

/// Waits until a server that has just started has been up for a lease. Uptime is in whole seconds.
async fn age() {
    sleep(LEASE + ms(1_100)).await;
}

/// A holder that cannot take its lock back, because it is cut off.
async fn cut_off_holder(server: &RedisServer, options: RedisOptions) -> (Guard, Proxy) {
    let proxy = Proxy::start(server.port());
    let locks = connect(&[proxy.reroute(&server.url())], options).await;
    let guard = soon(locks.acquire("name")).await.unwrap();
    proxy.cut();
    (guard, proxy)
}

/// A holds, and `server` restarts empty. B is kept out, and A keeps the lock.
async fn the_holder_keeps_its_lock(url: String, server: &mut RedisServer) {
    let (holder, early_rival) = (client(url.clone()).await, client(url.clone()).await);
    let guard = soon(holder.with_lease(LEASE * 2).acquire("name"))
        .await
        .unwrap();
    server.delete_snapshot();
    block_in_place(|| server.restart());
    for rival in [early_rival, client(url).await] {
        let outcome = rival
            .with_patience(ENDLESS)
            .acquire_within("name", LEASE)
            .await;
        assert!(
            outcome.is_err() && guard.is_held(),
            "{outcome:?}, {guard:?}"
        );
    }
    assert!(is_busy(&holder, "name").await);
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_holder_keeps_its_lock_through_a_restart_of_one_redis() {
    for config in [RedisConfig::default(), without_info()] {
        let mut server = RedisServer::start_with(&config);
        the_holder_keeps_its_lock(server.url(), &mut server).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_holder_keeps_its_lock_through_a_restart_too_quick_for_sentinel_to_fail_over() {
    let mut group = SentinelGroup::start();
    the_holder_keeps_its_lock(group.url(), &mut group.master).await;
    assert_eq!(group.master.info("role"), "master");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_holder_keeps_its_lock_through_a_restart_too_quick_for_a_cluster_to_fail_over() {
    let mut cluster =
        RedisCluster::start_with(&RedisConfig::default().with("cluster-node-timeout 15000"));
    let shard = cluster.shard_of("name");
    the_holder_keeps_its_lock(cluster.url(), &mut cluster.masters[shard]).await;
    assert_eq!(cluster.masters[shard].info("role"), "master");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_holder_keeps_its_lock_when_a_whole_quorum_restarts() {
    for config in [RedisConfig::default(), without_info()] {
        let mut nodes = [(); 3].map(|()| RedisServer::start_with(&config));
        let urls = nodes.each_ref().map(RedisServer::url);
        let options = RedisOptions::default().max_lease(LEASE);
        let guard = soon(connect(&urls, options.clone()).await.acquire("name"))
            .await
            .unwrap();
        block_in_place(|| nodes.iter_mut().for_each(RedisServer::restart));
        let outcome = connect(&urls, options)
            .await
            .acquire_within("name", LEASE * 2)
            .await;
        assert_eq!(outcome.unwrap_err(), Error::Busy);
        assert_eq!(guard.release().await, Ok(()));
    }
}

async fn the_next_holder_waits_out_the_lease(config: &RedisConfig) {
    for from_snapshot in [false, true] {
        let mut server = RedisServer::start_with(config);
        // The snapshot has everything that clients keep on a server, but not the lock.
        soon(client(server.url()).await.acquire("other"))
            .await
            .unwrap()
            .release()
            .await
            .unwrap();
        if from_snapshot {
            server.cli(&["SAVE"]);
        }
        let (guard, _proxy) = cut_off_holder(&server, RedisOptions::default()).await;
        server.restart();
        let rival = client(server.url()).await;
        assert!(matches!(
            rival.try_acquire("name").await,
            Err(Error::SittingOut { .. })
        ));
        let next = soon(rival.acquire_within("name", LEASE * 2)).await.unwrap();
        assert!(guard.valid_until() < Instant::now() && next.token() > guard.token());
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn after_a_restart_nobody_is_granted_the_lock_of_a_holder_that_is_cut_off() {
    the_next_holder_waits_out_the_lease(&RedisConfig::default()).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_restart_is_noticed_without_info() {
    the_next_holder_waits_out_the_lease(&without_info().with("rename-command LASTSAVE ''")).await;
}

#[tokio::test]
#[ignore = "needs Redis 6.2"]
async fn redis6_which_saves_its_scripts_is_seen_to_restart_without_info() {
    let config = RedisConfig {
        build: Build::Redis6,
        ..without_info()
    };
    let mut server = RedisServer::start_with(&config);
    // Only a server that has had a replica saves its scripts.
    let replica =
        RedisServer::start_with(&config.with(format!("replicaof 127.0.0.1 {}", server.port())));
    eventually("the replica", async || {
        replica.cli(&["ROLE"]).contains("connected")
    })
    .await;
    soon(client(server.url()).await.acquire("name"))
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    server.cli(&["SAVE"]);
    server.restart();
    let outcome = client(server.url()).await.try_acquire("name").await;
    assert!(
        matches!(outcome, Err(Error::SittingOut { .. })),
        "{outcome:?}"
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_replica_that_is_promoted_behind_the_same_address_sits_out() {
    for config in [RedisConfig::default(), without_info()] {
        let master = RedisServer::start();
        let replica =
            RedisServer::start_with(&config.with(format!("replicaof 127.0.0.1 {}", master.port())));
        eventually("the replica", async || {
            master.cli(&["SET", "replicated", ""]);
            replica
                .cli(&["ROLE"])
                .lines()
                .last()
                .is_some_and(|offset| offset.len() > 2)
        })
        .await;
        age().await;
        replica.cli(&["REPLICAOF", "NO", "ONE"]);
        let (guard, _proxy) = cut_off_holder(&master, RedisOptions::default()).await;
        let _next = soon(client(replica.url()).await.acquire("name"))
            .await
            .unwrap();
        assert!(!guard.is_held());
        assert!(
            client(replica.url())
                .await
                .try_acquire("other")
                .await
                .is_ok(),
            "the wait is shared"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn without_info_a_cluster_shard_that_fails_over_and_back_sits_out() {
    let user = "user locker on >word ~* &* +@all -@dangerous";
    let cluster = RedisCluster::start_with(&RedisConfig::default().with(user));
    let locks = client(cluster.url().replace("://", "://locker:word@")).await;
    soon(locks.acquire("name"))
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    let shard = cluster.shard_of("name");
    let pair = [&cluster.replicas[shard], &cluster.masters[shard]];
    for (next, last) in [(pair[0], pair[1]), (pair[1], pair[0])] {
        assert_eq!(next.cli(&["CLUSTER", "FAILOVER", "TAKEOVER"]), "OK");
        eventually("the failover", async || last.info("role") == "slave").await;
        last.wait_for_sync(next);
    }
    sleep(ms(2_500)).await;
    let outcome = locks.try_acquire("name").await;
    assert!(
        matches!(outcome, Err(Error::SittingOut { .. })),
        "{outcome:?}"
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn clients_of_a_quorum_with_and_without_info_do_not_make_it_sit_out_for_ever() {
    let config = RedisConfig::default().with("user locker on >word ~* &* +@all -@dangerous");
    let nodes = [(); 3].map(|()| RedisServer::start_with(&config));
    let options = RedisOptions::default().max_lease(LEASE);
    let urls = nodes.each_ref().map(RedisServer::url);
    let restricted = urls
        .each_ref()
        .map(|url| url.replace("://", "://locker:word@"));
    let clients = [
        connect(&urls, options.clone()).await,
        connect(&restricted, options).await,
    ];
    let turns = clients.iter().map(|locks| locks.run("name", |_| async {}));
    soon(futures_util::future::try_join_all(turns))
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_slot_that_is_being_moved_does_not_keep_clients_from_the_rest_of_its_shard() {
    let cluster = RedisCluster::start();
    let shard = cluster.shard_of("name");
    let (from, to) = (&cluster.masters[shard], &cluster.masters[(shard + 1) % 3]);
    // The guard's own key is in the last slot.
    let last = ["5460", "10922", "16383"][shard];
    let moving = from.cli(&[
        "CLUSTER",
        "SETSLOT",
        last,
        "MIGRATING",
        &to.cli(&["CLUSTER", "MYID"]),
    ]);
    assert_eq!(moving, "OK");
    assert!(
        soon(client(cluster.url()).await.acquire("name"))
            .await
            .is_ok()
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_second_promotion_is_noticed_over_a_connection_that_stayed_open() {
    let (server, other) = (RedisServer::start(), RedisServer::start());
    let locks = client(server.url()).await;
    soon(locks.acquire("name"))
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    server.cli(&["REPLICAOF", "127.0.0.1", &other.port().to_string()]);
    server.wait_for_sync(&other);
    server.cli(&["REPLICAOF", "NO", "ONE"]);
    sleep(ms(1_100)).await;
    let outcome = locks.try_acquire("name").await;
    assert!(
        matches!(outcome, Err(Error::SittingOut { .. })),
        "{outcome:?}"
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn servers_that_have_been_up_for_a_lease_cost_their_first_client_no_wait() {
    let plain = RedisServer::start();
    let bare = RedisServer::start_with(&without_info());
    let quorum = [(); 3].map(|()| RedisServer::start());
    let (group, cluster) = (SentinelGroup::start(), RedisCluster::start());
    let promoted = RedisServer::start_with(
        &RedisConfig::default().with(format!("replicaof 127.0.0.1 {}", plain.port())),
    );
    promoted.wait_for_sync(&plain);
    promoted.cli(&["REPLICAOF", "NO", "ONE"]);
    let _its_replica = RedisServer::start_with(
        &RedisConfig::default().with(format!("replicaof 127.0.0.1 {}", promoted.port())),
    );
    age().await;
    sleep(ms(2_000)).await;
    for url in [
        plain.url(),
        bare.url(),
        group.url(),
        cluster.url(),
        promoted.url(),
    ] {
        let outcome = client(url.clone()).await.try_acquire("name").await;
        assert!(outcome.is_ok(), "{url}: {outcome:?}");
    }
    let urls = quorum.each_ref().map(RedisServer::url);
    let options = RedisOptions::default().max_lease(LEASE);
    let guard = connect(&urls, options.clone())
        .await
        .try_acquire("name")
        .await
        .unwrap();

    // A quorum that was wiped looks just as unused, but is not.
    guard.release().await.unwrap();
    sleep(ms(200)).await;
    quorum.iter().for_each(|node| drop(node.cli(&["FLUSHALL"])));
    let outcome = connect(&urls, options).await.try_acquire("name").await;
    assert!(
        matches!(outcome, Err(Error::SittingOut { .. })),
        "{outcome:?}"
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn without_the_guard_new_servers_grant_at_once() {
    let nodes = [(); 3].map(|()| RedisServer::start());
    let urls = nodes.each_ref().map(RedisServer::url);
    for (urls, name) in [(&urls[..1], "one"), (&urls[..], "quorum")] {
        let refusal = connect(urls, RedisOptions::default())
            .await
            .try_acquire(name)
            .await;
        assert!(
            matches!(refusal, Err(Error::SittingOut { .. })),
            "{refusal:?}"
        );
        let guard = connect(urls, unguarded())
            .await
            .try_acquire(name)
            .await
            .unwrap();
        assert!(
            guard.token().get()
                > nodes[0].info("server_time_usec").parse::<u64>().unwrap() - 60_000_000
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_lock_is_taken_back_long_before_its_next_renewal_and_a_fixed_lease_is_not_lengthened() {
    let mut server = RedisServer::start();
    let locks = client(server.url()).await.with_lease(ms(6_000));
    let renewed = soon(locks.acquire("renewed")).await.unwrap();
    let fixed = locks
        .with_fixed_lease(ms(6_000))
        .acquire("fixed")
        .await
        .unwrap();
    let fixed_until = fixed.valid_until();
    sleep(ms(1_600)).await;
    block_in_place(|| server.restart());
    eventually("both locks", async || {
        server.cli(&["EXISTS", "renewed", "fixed"]) == "2"
    })
    .await;
    assert!(server.cli(&["PTTL", "fixed"]).parse::<u32>().unwrap() < 4_500);
    assert!(renewed.is_held() && fixed.valid_until() == fixed_until);
    assert_eq!(fixed.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_client_with_a_shorter_lease_waits_for_the_longest_if_it_is_told_of_it() {
    let mut server = RedisServer::start();
    let (guard, _proxy) = cut_off_holder(&server, RedisOptions::default()).await;
    server.restart();
    let rival = connect(&[server.url()], RedisOptions::default().max_lease(LEASE)).await;
    let _next = soon(rival.with_lease(ms(500)).acquire("name"))
        .await
        .unwrap();
    assert!(!guard.is_held());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn work_that_ends_during_a_restart_is_ok_unless_somebody_else_has_had_the_lock_meanwhile() {
    for intruded in [false, true] {
        let mut server = RedisServer::start();
        let (guard, proxy) = cut_off_holder(&server, RedisOptions::default()).await;
        server.restart();
        if intruded {
            let reckless = connect(&[server.url()], unguarded()).await;
            reckless
                .try_acquire("name")
                .await
                .unwrap()
                .release()
                .await
                .unwrap();
        }
        sleep(ms(10)).await;
        proxy.heal();
        assert_eq!(
            guard.run(async {}).await,
            if intruded { Err(Error::Lost) } else { Ok(()) }
        );
    }
}
