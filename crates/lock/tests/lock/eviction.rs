//! A Redis that can evict locks is refused.

use rushgate_lock::{Error, Locks};
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::redis::{RedisConfig, RedisServer};

use crate::observe::*;
use crate::site::{unguarded, without_info};

const EVICTING: &str = "maxmemory 50mb\nmaxmemory-policy volatile-lru";

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>) {
    let names_the_setting = |message: &str| message.contains("maxmemory-policy noeviction");
    assert!(
        matches!(&outcome, Err(Error::Invalid(text)) if names_the_setting(text)),
        "{outcome:?}"
    );
}

fn start_evicting(server: &RedisServer) {
    server.cli(&[
        "CONFIG",
        "SET",
        "maxmemory",
        "50mb",
        "maxmemory-policy",
        "allkeys-lfu",
    ]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_server_that_can_evict_is_refused_when_connecting_unless_that_is_allowed() {
    for config in [RedisConfig::default(), without_info()] {
        let server = RedisServer::start_with(&config.with(EVICTING));
        assert_refused(Locks::redis(&[server.url()]).await);
        let allowed = Locks::redis_with(&[server.url()], unguarded().allow_eviction(true)).await;
        assert!(allowed.unwrap().try_acquire("name").await.is_ok());

        server.cli(&["CONFIG", "SET", "maxmemory", "0"]);
        assert!(
            Locks::redis(&[server.url()]).await.is_ok(),
            "without a limit nothing is evicted"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn one_evicting_shard_or_node_is_enough_to_refuse() {
    let cluster = RedisCluster::start();
    start_evicting(&cluster.masters[1]);
    assert_refused(Locks::redis(&[cluster.url()]).await);

    let nodes = [(); 3].map(|()| RedisServer::start());
    start_evicting(&nodes[1]);
    assert_refused(Locks::redis(&nodes.each_ref().map(RedisServer::url)).await);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_server_that_starts_to_evict_grants_no_more_but_still_renews() {
    for config in [RedisConfig::default(), without_info()] {
        let server = RedisServer::start_with(&config);
        let locks = Locks::redis_with(&[server.url()], unguarded())
            .await
            .unwrap();
        let guard = locks.with_lease(ms(2_000)).acquire("held").await.unwrap();
        start_evicting(&server);
        tokio::time::sleep(ms(2_100)).await;
        assert_refused(locks.acquire("other").await);
        assert_eq!(server.cli(&["EXISTS", "other"]), "0");
        assert_eq!(guard.release().await, Ok(()));

        server.cli(&["CONFIG", "SET", "maxmemory-policy", "noeviction"]);
        eventually("a grant", async || locks.try_acquire("other").await.is_ok()).await;
    }
}
