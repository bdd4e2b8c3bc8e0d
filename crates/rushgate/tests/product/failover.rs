//! Databases that turn read-only, lose their synchronous replica, or hand over to it.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::*;

/// Makes a test of each function for each database that the testkit can replicate.
macro_rules! on_replicated_servers {
    ($($test:ident),* $(,)?) => {
        on_servers!(@one replicated_mariadb, MariaDb, "needs MariaDB and Redis", $($test)*);
        on_servers!(@one replicated_postgres, Postgres, "needs PostgreSQL and Redis", $($test)*);
    };
}

on_servers!(a_read_only_database_is_unavailable_until_it_is_writable_again);

on_replicated_servers!(
    every_node_follows_a_planned_switchover,
    a_repeated_order_gets_no_yes_while_the_replica_lacks_it,
    a_repeated_confirmation_gets_no_yes_while_the_replica_lacks_it,
    a_node_keeps_to_sixteen_connections_while_commits_wait_for_the_replica,
    the_promises_hold_through_a_switchover_and_a_failover,
);

fn is_yes(answer: &Answer) -> bool {
    matches!(answer.status, 200 | 201)
}

/// Repeats a request until it gets a yes or the time is up, and returns the last answer.
fn repeat_for(duration: Duration, request: impl Fn() -> Answer) -> Answer {
    let deadline = Instant::now() + duration;
    loop {
        let answer = request();
        if is_yes(&answer) || Instant::now() > deadline {
            return answer;
        }
        thread::sleep(Duration::from_millis(100));
    }
}

fn every_node_follows_a_planned_switchover(plan: Plan) {
    let mut shop = selling(plan.nodes(3).replicated(), json!({"stock": 1}));
    buy(&shop.on(0), "ann").created();
    for node in 1..3 {
        shows(&shop.on(node), SALE, json!({"state": "sold_out"}));
        buy(&shop.on(node).key("early"), "bob").refused("sold_out", "");
    }

    let _old_primary = shop.switch_over();
    settled(|| shop.admin().patch(SALE, json!({"stock": 3}))).expect(200);
    let won = settled(|| buy(&shop.on(0).key("k"), "cy"));
    assert!(is_yes(&won), "{}", won.text);

    // Each request has a node to itself, so that neither can show the other the new primary.
    let requests = [(1, "bob"), (2, "cy")];
    let answers = race(2, |racer| {
        let (node, buyer) = requests[racer];
        repeat_for(Duration::from_secs(25), || {
            buy(&shop.on(node).key("k"), buyer)
        })
    });
    let (sale, repeat) = (&answers[0], &answers[1]);
    assert!(
        is_yes(sale) && repeat.status == 200,
        "a new buyer got {}, and a winner's repeat got {}",
        sale.outcome(),
        repeat.outcome()
    );
    assert_eq!(repeat.body["id"], won.body["id"]);
    assert_eq!(shop.audit()["sold"], 3);
}

fn set_read_only(shop: &Shop, read_only: bool) {
    shop.server.as_ref().unwrap().set_read_only(read_only);
}

/// Checks that a node with a read-only database says so, and sells again once it can write.
fn check_unavailable_until_writable(shop: &Shop) {
    let api = shop.on(0);
    shows(&api, "/readyz", json!({"code": "unavailable"}));
    api.get("/readyz").expect(503);
    buy(&api.key("k"), "bob").refused("unavailable", "");

    set_read_only(shop, false);
    settled(|| buy(&api.key("k"), "bob")).created();
    settled(|| api.get("/readyz")).expect(200);
    assert_eq!(shop.audit()["sold"], 2);
}

fn a_read_only_database_is_unavailable_until_it_is_writable_again(plan: Plan) {
    let shop = selling(plan.nodes(1).unprivileged(), json!({"stock": 9}));
    buy(&shop.on(0), "ann").created();
    set_read_only(&shop, true);
    // The node may not have noticed yet, and then it is the database that refuses this write.
    buy(&shop.on(0).key("k"), "bob").refused("unavailable", "");
    check_unavailable_until_writable(&shop);
}

#[test]
#[ignore = "needs MySQL and Redis"]
fn a_read_only_database_is_unavailable_even_to_a_user_who_may_write_to_it() {
    let shop = selling(on(Brand::MySql).nodes(1).breakable(), json!({"stock": 9}));
    buy(&shop.on(0), "ann").created();
    set_read_only(&shop, true);
    // This comes before the node's next check of its connections.
    buy(&shop.on(0), "too early").refused("unavailable", "");
    // The control: the database itself would not stop the node.
    shop.sql().run("CREATE TABLE written_by_root (id INT)");
    check_unavailable_until_writable(&shop);
}

/// Leaves a request's commit on the primary alone, checks that no node says yes to its repeats, and
/// promotes the replica. Returns the answer to one more repeat.
fn repeat_without_the_replica(shop: &mut Shop, request: impl Fn(&Api) -> Answer + Sync) -> Answer {
    shop.replica.as_ref().unwrap().link.cut();
    request(&shop.on(0)).expect(503);
    // Recovery shows the commit to every reader, though it never finished waiting for the replica.
    shop.server.as_mut().unwrap().restart();
    // The first node has learnt by now that writes stall. A new one has not.
    shop.nodes[1].restart();

    let nodes = [shop.on(0), shop.on(1)];
    let answers = race(2, |node| {
        repeat_for(Duration::from_secs(6), || request(&nodes[node]))
    });
    assert!(
        answers.iter().all(Answer::is_passing),
        "with the replica cut off, the first node said {}, and the other said {}",
        answers[0].outcome(),
        answers[1].outcome()
    );

    shop.fail_over();
    let answers = nodes.map(|node| settled(|| request(&node)));
    assert!(answers.iter().all(is_yes), "{answers:?}");
    let [first, second] = answers;
    assert_eq!(first.body["id"], second.body["id"]);
    first
}

fn a_repeated_order_gets_no_yes_while_the_replica_lacks_it(plan: Plan) {
    let mut shop = selling(plan.replicated(), json!({"stock": 9}));
    buy(&shop.on(0), "ann").created();
    let order = repeat_without_the_replica(&mut shop, |node| buy(&node.key("k"), "bob"));
    let path = format!("/v1/orders/{}", order.body["id"].as_str().unwrap());
    settled(|| shop.admin().get(&path)).expect(200);
    assert_eq!(shop.audit()["orders"], 2);
}

fn a_repeated_confirmation_gets_no_yes_while_the_replica_lacks_it(plan: Plan) {
    let mut shop = selling(plan.replicated(), json!({"stock": 9, "hold_seconds": 600}));
    let id = buy(&shop.on(0), "ann").created();
    repeat_without_the_replica(&mut shop, |node| {
        act(node, &id, "confirm", json!({"reference": "payment"}))
    });
    let report = shop.audit();
    assert_eq!((&report["sold"], &report["held"]), (&json!(1), &json!(0)));
}

fn a_node_keeps_to_sixteen_connections_while_commits_wait_for_the_replica(plan: Plan) {
    const SALES: usize = 50;
    let shop = plan.nodes(1).replicated().start();
    race(SALES, |sale| {
        let path = format!("/v1/sales/s{sale}");
        let answer = settled(|| shop.admin().put(&path, json!({"stock": 1000})));
        assert!(is_yes(&answer), "{}", answer.text);
    });
    let (server, replica) = (
        shop.server.as_ref().unwrap(),
        shop.replica.as_ref().unwrap(),
    );

    replica.link.cut();
    let deadline = Instant::now() + Duration::from_secs(20);
    let mut counts = Vec::new();
    thread::scope(|scope| {
        for sale in 0..SALES {
            let api = shop.on(0).timeout(Duration::from_secs(2));
            scope.spawn(move || {
                while Instant::now() < deadline {
                    let answer = api
                        .buyer(rand::random::<u64>())
                        .post(&format!("/v1/sales/s{sale}/orders"), json!({}));
                    assert!(answer.is_passing(), "{}", answer.text);
                    thread::sleep(Duration::from_millis(250));
                }
            });
        }
        while Instant::now() < deadline {
            // Bursts of reads keep the node's pool full, so that a few abandoned commits are enough
            // to pass the limit.
            let admin = shop.admin().timeout(Duration::from_secs(1));
            race(32, |_| admin.get("/v1/orders?limit=1"));
            counts.push(server.connections(&shop.url));
            thread::sleep(Duration::from_millis(400));
        }
    });
    // The server may list a connection that has just closed beside the one that replaces it, so only
    // a count that lasts for two samples is held against the node.
    let peak = counts.windows(2).map(|pair| pair[0].min(pair[1])).max();
    assert!(matches!(peak, Some(1..=16)), "connections: {counts:?}");

    replica.link.heal();
    let buyer = shop.on(0).buyer("ann").key("k");
    let answer = settled(|| buyer.post("/v1/sales/s0/orders", json!({})));
    assert!(is_yes(&answer), "{}", answer.text);
    shop.audit();
}

fn the_promises_hold_through_a_switchover_and_a_failover(plan: Plan) {
    let verdict = rushgate_trial::trial::round(plan.replicated(), 1, 16, [1, 1, 2]);
    assert_eq!(verdict.findings, [""; 0]);
    for kind in ["planned switchover", "failover"] {
        assert!(verdict.faults.contains_key(kind), "{verdict:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_commit_whose_wait_for_the_standby_is_cancelled_is_no_yes() {
    let shop = selling(
        on(Brand::Postgres).nodes(1).replicated(),
        json!({"stock": 9}),
    );
    let (api, server) = (shop.on(0), shop.server.as_ref().unwrap());
    shop.replica.as_ref().unwrap().link.cut();
    let answer = std::thread::scope(|scope| {
        let order = scope.spawn(|| buy(&api.key("k"), "ann"));
        // PostgreSQL then reports success, with only a warning.
        while !order.is_finished() {
            server.sql(
                "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'",
            );
        }
        order.join().unwrap()
    });
    answer.refused("outcome_unknown", "");
}
