//! Sentinel and Cluster: grants wait for replicas, and outlive their master.

use futures_util::future::try_join_all;
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::redis::{Build, RedisConfig, RedisServer};
use rushgate_testkit::sentinel::SentinelGroup;

use crate::link::increment;
use crate::observe::*;
use crate::site::{self, Site, secured};

async fn grants_wait_for_the_replica(site: &Site, replica: &RedisServer, name: &str) {
    let locks = site.client().await;
    let guard = soon(locks.acquire(name)).await.unwrap();
    assert_eq!(
        replica.cli(&["DBSIZE"]),
        "2",
        "the lock and the token counter"
    );
    guard.release().await.unwrap();
}

/// Holds one lock and waits for it while `fail_over` runs.
async fn survive(site: &Site, name: &str, fail_over: impl FnOnce() + Send) {
    let (ours, theirs) = (site.client().await, site.client().await);
    let guard = ours.acquire(name).await.unwrap();
    let waiter = spawn_waiter(&theirs, name);
    let (dropped, counter) = (format!("{{{name}}}:dropped"), format!("{{{name}}}:counter"));
    let dropped_meanwhile = ours.acquire(&dropped).await.unwrap();
    assert_eq!(increment(&ours, &counter).await, Ok(1));
    wait_for_waiters(&ours, name, 1).await;

    std::thread::scope(|scope| {
        scope.spawn(fail_over);
        std::thread::sleep(ms(500));
        drop(dropped_meanwhile);
    });
    eventually("the new master", async || {
        increment(&ours, &counter).await.is_ok()
    })
    .await;
    assert!(soon(theirs.acquire(&dropped)).await.is_ok());
    assert!(!waiter.is_finished() && is_busy(&site.client().await, name).await);
    let token = guard.token();
    guard.release().await.unwrap();
    assert!(soon(waiter).await.unwrap().unwrap().token() > token);
}

async fn under_sentinel(build: Build) {
    let (config, authority) = secured();
    let mut group = SentinelGroup::start_with(&RedisConfig { build, ..config });
    let site = Site {
        authority: Some(authority),
        ..Site::at([group.url()])
    };
    grants_wait_for_the_replica(&site, &group.replica, "name").await;
    survive(&site, "name", || group.fail_over()).await;

    group.sentinels[0].process.kill();
    assert!(soon(site.client().await.acquire("other")).await.is_ok());
}

async fn on_a_cluster(build: Build) {
    let (config, authority) = secured();
    let mut cluster = RedisCluster::start_with(&RedisConfig { build, ..config });
    let site = Site {
        authority: Some(authority),
        ..Site::at([cluster.url()])
    };
    let shard = cluster.shard_of("name");
    grants_wait_for_the_replica(&site, &cluster.replicas[shard], "name").await;
    survive(&site, "name", || cluster.fail_over(shard)).await;
}

macro_rules! builds {
    ($($name:ident: $build:ident $needs:literal,)*) => {$(
        mod $name {
            use super::*;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = $needs]
            async fn under_sentinel_a_grant_waits_for_the_replica_and_survives_its_promotion() {
                under_sentinel(Build::$build).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = $needs]
            async fn on_a_cluster_a_grant_waits_for_the_replica_and_survives_its_promotion() {
                on_a_cluster(Build::$build).await;
            }
        }
    )*};
}

builds! {
    system: System "needs Redis and OpenSSL",
    redis6: Redis6 "needs Redis 6.2 and OpenSSL",
    redis8: Redis8 "needs Redis 8 and OpenSSL",
    valkey: Valkey "needs Valkey and OpenSSL",
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_lock_follows_its_slot_to_another_master() {
    let cluster = RedisCluster::start();
    let locks = Site::at([cluster.url()]).client().await;
    let guard = locks.with_lease(ms(6_000)).acquire("name").await.unwrap();
    let shard = cluster.shard_of("name");
    let (from, to) = (&cluster.masters[shard], &cluster.masters[(shard + 1) % 3]);
    let slot = from.cli(&["CLUSTER", "KEYSLOT", "name"]);
    let [from_id, to_id] = [from, to].map(|node| node.cli(&["CLUSTER", "MYID"]));
    to.cli(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &from_id]);
    from.cli(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &to_id]);
    for key in from.cli(&["CLUSTER", "GETKEYSINSLOT", &slot, "10"]).lines() {
        from.cli(&[
            "MIGRATE",
            "127.0.0.1",
            &to.port().to_string(),
            key,
            "0",
            "5000",
        ]);
    }
    for node in [to, from] {
        node.cli(&["CLUSTER", "SETSLOT", &slot, "NODE", &to_id]);
    }
    let before = guard.valid_until();
    eventually("a renewal", async || guard.valid_until() > before).await;
    assert_eq!(to.cli(&["EXISTS", "name"]), "1");
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn many_locks_and_names_with_braces_cross_no_slots() {
    let (site, start) = (site::cluster(), fresh_name());
    let locks = site.client().await;
    let shapes = ["#", "{#}", "{}#", "{#", "}#{", "{{#}}", "{a}{#}", "x{}{#}"];
    let names = (0..400).map(|n| start.clone() + &shapes[n % 8].replace('#', &n.to_string()));
    // Two turns for each name, so that the queues are used too.
    let turns = names.flat_map(|name| [name.clone(), name]).map(|name| {
        let locks = &locks;
        async move { locks.acquire_within(name, ENDLESS).await?.release().await }
    });
    soon(try_join_all(turns)).await.unwrap();

    let script = redis::Script::new("return 1");
    let crossing = locks
        .redis_link()
        .unwrap()
        .invoke::<u8>(b"a", script.key("a").key("b"))
        .await;
    assert_unreachable(crossing, "same slot");
}
