//! The caller's own scripts.

use std::sync::LazyLock;

use redis::Script;
use rushgate_lock::{Error, Locks};
use rushgate_testkit::redis::RedisServer;

use crate::observe::*;
use crate::site::{self, Site, seasoned_nodes};

pub async fn increment(locks: &Locks, key: &str) -> Result<u64, Error> {
    static SCRIPT: LazyLock<Script> =
        LazyLock::new(|| Script::new("return redis.call('INCR', KEYS[1])"));
    locks
        .redis_link()
        .unwrap()
        .invoke(key.as_bytes(), &SCRIPT.key(key))
        .await
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_script_reaches_the_master_of_its_key_on_a_cluster() {
    let locks = site::cluster().client().await;
    for _ in 0..30 {
        assert_eq!(increment(&locks, &fresh_name()).await, Ok(1));
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn on_a_quorum_all_clients_send_a_key_to_the_same_node() {
    let nodes = seasoned_nodes(3);
    let forwards = Site::at(nodes.iter().map(RedisServer::url)).client().await;
    let backwards = Site::at(nodes.iter().rev().map(RedisServer::url))
        .client()
        .await;
    for key in (0..30).map(|number| format!("key:{number}")) {
        assert_eq!(
            (
                increment(&forwards, &key).await,
                increment(&backwards, &key).await
            ),
            (Ok(1), Ok(2))
        );
    }
    assert!(
        nodes
            .iter()
            .all(|node| node.cli(&["KEYS", "key:*"]).contains("key:"))
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_script_fails_while_the_server_is_frozen_or_dead_and_works_again_afterwards() {
    let mut server = RedisServer::start();
    let locks = Locks::redis(&[server.url()]).await.unwrap();
    eventually("a first answer", async || {
        increment(&locks, "key").await.is_ok()
    })
    .await;
    server.process.freeze();
    for _ in 0..2 {
        assert_unreachable(increment(&locks, "key").await, "no answer within 400ms");
    }
    server.process.kill();
    assert_unreachable(increment(&locks, "key").await, &server.address());
    server.restart();
    eventually("an answer", async || increment(&locks, "key").await.is_ok()).await;
}
