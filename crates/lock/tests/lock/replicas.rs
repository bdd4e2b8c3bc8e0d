//! Under Sentinel and on a Cluster, a master that has lost its replicas goes on only while it is
//! sure to be the only master.

use std::time::{Duration, Instant};

use rushgate_lock::{Error, Locks, RedisOptions};
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::{RedisConfig, RedisServer};
use rushgate_testkit::sentinel::{self, SentinelGroup};
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::observe::*;
use crate::site::unguarded;

const LEASE: Duration = ms(3_000);

async fn client(url: String) -> Locks {
    Locks::redis(&[url]).await.unwrap().with_lease(LEASE)
}

/// A group that, as by default, takes 30 s to notice a failure.
fn slow_group() -> SentinelGroup {
    let group = SentinelGroup::start();
    group.set("down-after-milliseconds", "30000");
    group
}

/// A URL that leaves the other Sentinels to be discovered.
fn first_sentinel(group: &SentinelGroup) -> String {
    format!(
        "redis+sentinel://{}/{}",
        group.sentinels[0].address(),
        sentinel::NAME
    )
}

async fn locks_outlive_the_replica(url: String, replica: &mut RedisServer) {
    let locks = client(url.clone()).await;
    let guard = soon(locks.acquire("name")).await.unwrap();
    replica.process.kill();
    let newcomer = client(url).await;
    soon(newcomer.acquire("{name}:other"))
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    sleep(LEASE * 3 / 2).await;
    assert!(is_busy(&newcomer, "name").await);
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn locks_are_kept_and_granted_when_only_the_replica_dies_under_sentinel() {
    let mut group = slow_group();
    locks_outlive_the_replica(first_sentinel(&group), &mut group.replica).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn locks_are_kept_and_granted_when_only_the_replica_dies_on_a_cluster() {
    let config = RedisConfig::default().with("cluster-node-timeout 15000");
    let mut cluster = RedisCluster::start_with(&config);
    let shard = cluster.shard_of("name");
    locks_outlive_the_replica(cluster.url(), &mut cluster.replicas[shard]).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_restricted_sentinel_user_of_the_manual_will_do_and_a_missing_permission_is_named() {
    let mut group = slow_group();
    let rules = "ON >word -@all +auth +client|getname +client|id +client|setname +command +hello \
                 +ping +role +sentinel|get-master-addr-by-name +sentinel|master +sentinel|myid \
                 +sentinel|replicas +sentinel|sentinels +sentinel|masters";
    for sentinel in &group.sentinels {
        for (user, less) in [("whole", "+ping"), ("partial", "-sentinel|myid")] {
            let words = ["ACL", "SETUSER", user]
                .into_iter()
                .chain(rules.split_whitespace());
            assert_eq!(sentinel.cli(&words.chain([less]).collect::<Vec<_>>()), "OK");
        }
    }
    let url = |user| {
        format!(
            "{}?sentinel_username={user}&sentinel_password=word",
            group.url()
        )
    };
    assert_unreachable(Locks::redis(&[url("partial")]).await, "sentinel|myid");
    locks_outlive_the_replica(url("whole"), &mut group.replica).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn without_its_replica_and_a_majority_of_the_sentinels_a_master_grants_nothing() {
    let mut group = slow_group();
    let locks = client(group.url()).await;
    group.sentinels[1..]
        .iter_mut()
        .for_each(|sentinel| sentinel.process.kill());
    let guard = soon(locks.acquire("name"))
        .await
        .expect("the replica is proof enough");
    group.replica.process.kill();
    soon(guard.lost()).await;
    assert_unreachable(
        locks.try_acquire("other").await,
        "no majority of the Sentinels",
    );
}

/// The holder can reach the old master and nothing else, and one of two replicas stays with it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_holder_on_a_master_that_has_been_replaced_stops_before_the_new_master_grants() {
    let group = SentinelGroup::start_with_replicas(&RedisConfig::default(), 2);
    let proxies: Vec<_> = group
        .sentinels
        .iter()
        .map(|it| Proxy::start(it.port()))
        .collect();
    proxies.iter().for_each(|proxy| proxy.announce(&proxies));
    let url = proxies
        .iter()
        .fold(group.url(), |url, proxy| proxy.reroute(&url));
    // The Sentinels cannot make these two follow the new master, nor close their connections.
    let loyal = &group.further_replicas[0];
    loyal.cli(&["CONFIG", "SET", "replica-priority", "0"]);
    for server in [&group.master, loyal] {
        server.cli(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]);
    }
    let guard = soon(client(url).await.acquire("name")).await.unwrap();
    proxies.iter().for_each(Proxy::cut);

    group.replica.cli(&["REPLICAOF", "NO", "ONE"]);
    group.replica.cli(&["DEL", "name"]);
    let fail_over = ["SENTINEL", "FAILOVER", sentinel::NAME];
    eventually("a failover", async || {
        block_in_place(|| group.sentinels[0].cli(&fail_over)) == "OK"
    })
    .await;
    let promoted = format!("address={},", group.replica.address());
    eventually("its end", async || {
        group.sentinels[1].info("master0").contains(&promoted)
    })
    .await;
    let next = soon(client(group.url()).await.acquire("name"))
        .await
        .unwrap();
    assert!(guard.valid_until() < Instant::now() && next.token() > guard.token());
    assert_eq!(group.master.info("connected_slaves"), "1");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_lock_that_the_promoted_replica_never_heard_of_stays_with_its_holder() {
    let mut group = SentinelGroup::start();
    group.set("down-after-milliseconds", "1000");
    let lease = ms(12_000);
    let holder = client(group.url()).await.with_lease(lease);
    drop(
        tokio::time::timeout(lease * 2, holder.acquire("warm-up"))
            .await
            .unwrap(),
    );
    group.replica.process.freeze();
    group.master.cli(&["CLIENT", "KILL", "TYPE", "replica"]);
    let guard = soon(holder.acquire("name")).await.unwrap();
    group.master.process.kill();
    group.replica.process.thaw();
    assert_eq!(group.replica.cli(&["EXISTS", "name"]), "0");
    block_in_place(|| group.fail_over());

    let rival = client(group.url()).await.with_lease(lease);
    assert!(rival.try_acquire("name").await.is_err());
    eventually("the lock", async || {
        group.master.cli(&["EXISTS", "name"]) == "1"
    })
    .await;
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_cluster_without_wait_is_refused_when_connecting_unless_that_is_accepted() {
    let cluster = RedisCluster::start_with(&RedisConfig::default().with("rename-command WAIT ''"));
    let refusal = Locks::redis_with(&[cluster.url()], RedisOptions::default()).await;
    let says_so = |text: &str| text.contains("WAIT") && text.contains("wait_for_replicas");
    assert!(
        matches!(&refusal, Err(Error::Invalid(text)) if says_so(text)),
        "{refusal:?}"
    );
    let locks = Locks::redis_with(&[cluster.url()], unguarded().wait_for_replicas(false)).await;
    soon(locks.unwrap().acquire("name"))
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_replica_that_the_voters_do_not_list_cannot_stand_in_for_one_that_was_promoted() {
    let mut group = slow_group();
    let locks = client(group.url()).await;
    let guard = soon(locks.acquire("name")).await.unwrap();
    group
        .sentinels
        .iter_mut()
        .for_each(|sentinel| sentinel.process.kill());
    let follow = format!("replicaof 127.0.0.1 {}", group.master.port());
    let unlisted = RedisServer::start_with(&RedisConfig::default().with(follow));
    unlisted.wait_for_sync(&group.master);
    sleep(LEASE).await;
    assert!(guard.is_held());
    group.replica.cli(&["REPLICAOF", "NO", "ONE"]);
    soon(guard.lost()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Redis"]
async fn a_failover_is_followed_when_the_only_named_sentinel_dies_with_the_master() {
    let mut group = SentinelGroup::start();
    let locks = Locks::redis_with(&[first_sentinel(&group)], unguarded())
        .await
        .unwrap();
    let guard = locks.with_lease(ENDLESS).acquire("name").await.unwrap();
    drop(group.sentinels.remove(0));
    block_in_place(|| group.fail_over());
    assert_eq!(soon(guard.run(async {})).await, Ok(()));
}
