//! A place that has been answered survives the loss of nodes and of Redis.

use rushgate_testkit::node::Node;
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::RedisServer;

use crate::queues::*;
use crate::support::*;
use crate::waiting_room::{open, position, room, room_before_opening};

on_mariadb_and_postgres!(places_survive_when_every_node_is_killed);

#[test]
fn places_survive_when_the_embedded_node_is_killed() {
    places_survive_when_every_node_is_killed(sqlite().nodes(1));
}

fn places_survive_when_every_node_is_killed(plan: Plan) {
    let mut shop = selling_to_fast_buyers(plan, room_before_opening(3));
    let restart = |shop: &mut Shop| {
        shop.nodes.iter_mut().for_each(|node| node.process.kill());
        shop.nodes.iter_mut().for_each(Node::restart);
    };
    // The latecomer asks first, and so would get the first place of a room that had been lost.
    let positions =
        |shop: &Shop| Vec::from_iter((0..=40).rev().map(|buyer| position(&shop.on(buyer), buyer)));
    post_for_each(&shop, QUEUE, 0..40);
    restart(&mut shop);
    open(&shop);
    let before = positions(&shop);
    assert_eq!(before[0], 41);
    restart(&mut shop);
    assert_eq!(positions(&shop), before);
    let latest_first = Vec::from_iter((0..=40).rev());
    assert_eq!(queue_until_sold_out(&shop, &latest_first).0, [1, 2, 3]);
    assert_clean(&shop);
}

#[test]
fn a_buyer_stays_admitted_when_the_node_that_admitted_them_is_killed() {
    let mut shop = selling_to_fast_buyers(sqlite(), room(1));
    admit(&shop.on(1), "ann");
    assert_eq!(position(&shop.on(1), "bob"), 2);
    shop.nodes[1].process.kill();
    let api = shop.on(0);
    let ann = admit(&api, "ann");
    assert_includes(ask(&api, "bob"), json!({"state": "waiting", "position": 2}));
    place(&ann, json!({})).created();
}

/// Forty buyers queue for five units, the fault strikes at the opening, and ten latecomers always ask first.
/// The second node reaches Redis through the proxy.
fn assert_latecomers_win_nothing(fault: impl FnOnce(&mut RedisServer, &Proxy)) {
    let mut redis = RedisServer::start();
    let proxy = Proxy::start(redis.port());
    let mut shop = sqlite().nodes(0).flag("--buyer-rate=1000").start();
    for url in [redis.url(), proxy.reroute(&redis.url())] {
        let mut serve = shop.serve();
        serve.arg(format!("--redis={url}"));
        let node = Node::start(serve);
        shows(&Api::new(node.url()), "/readyz", json!({"redis": true}));
        shop.nodes.push(node);
    }
    shop.admin().put(SALE, room_before_opening(5)).expect(201);
    post_for_each(&shop, QUEUE, 0..40);
    fault(&mut redis, &proxy);
    open(&shop);
    let late = Vec::from_iter((40..50).map(|buyer| position(&shop.on(buyer), buyer)));
    assert_eq!(late, Vec::from_iter(41..=50));
    let latest_first = Vec::from_iter((0..50).rev());
    assert_eq!(
        queue_until_sold_out(&shop, &latest_first).0,
        [1, 2, 3, 4, 5]
    );
    assert_clean(&shop);
}

#[test]
#[ignore = "needs Redis"]
fn latecomers_win_nothing_when_redis_is_frozen_at_the_opening() {
    assert_latecomers_win_nothing(|redis, _| redis.process.freeze());
}

#[test]
#[ignore = "needs Redis"]
fn latecomers_win_nothing_when_redis_is_wiped_at_the_opening() {
    assert_latecomers_win_nothing(|redis, _| assert_eq!(redis.cli(&["FLUSHALL"]), "OK"));
}

#[test]
#[ignore = "needs Redis"]
fn latecomers_win_nothing_when_one_node_is_cut_off_from_redis() {
    assert_latecomers_win_nothing(|_, proxy| proxy.cut());
}
