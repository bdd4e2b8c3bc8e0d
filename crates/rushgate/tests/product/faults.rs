//! Single faults, one at a time, and then the seeded trial.

use rushgate_testkit::node::Node;
use rushgate_testkit::process::wait_for;
use rushgate_testkit::redis::{RedisConfig, RedisServer};
use rushgate_trial::shop::{fill_disk, skew_clock};
use rushgate_trial::trial::round;

use crate::support::*;

on_servers!(
    a_lost_reply_to_commit_is_found_out_and_not_guessed,
    selling_resumes_when_the_database_is_back,
    a_node_frozen_in_its_transaction_holds_up_nobody_for_long,
    a_row_that_somebody_keeps_locked_stops_only_its_own_sale,
    the_promises_hold_under_a_seeded_schedule_of_faults,
);

/// Lets node 0 see a change by node 1, so that it locks and reads before its next write.
fn share(shop: &Shop) {
    let title = json!({"title": rand::random::<u64>().to_string()});
    shop.on(1).admin().patch(SALE, title.clone()).expect(200);
    shows(&shop.on(0), SALE, title);
}

fn a_lost_reply_to_commit_is_found_out_and_not_guessed(plan: Plan) {
    let shop = selling(plan.breakable(), json!({"stock": 9, "per_buyer": 9}));
    let (proxy, api) = (shop.proxy.as_ref().unwrap(), shop.on(0));
    let commit = "INSERT INTO rushgate_orders";
    // Without a key, a node that simply tried again would sell twice.
    for (faults, statement) in [(1, commit), (2, commit), (3, "ORDER BY id FOR UPDATE")] {
        if faults > 1 {
            share(&shop);
        }
        proxy.lose_reply_to(statement);
        buy(&api, "ann").created();
        assert_eq!(
            (proxy.faults(), &shop.audit()["orders"]),
            (faults, &json!(faults))
        );
    }
    proxy.cut_at_reply_to(commit);
    buy(&api.key("k"), "bob").refused("outcome_unknown", "Idempotency-Key");
    proxy.heal();
    settled(|| buy(&api.key("k"), "bob")).expect(200);
    assert_eq!(shop.audit()["orders"], 4);
}

fn selling_resumes_when_the_database_is_back(plan: Plan) {
    let mut shop = selling(plan.nodes(1).breakable(), json!({"stock": 2}));
    let (api, id) = (shop.on(0), buy(&shop.on(0), "ann").created());
    shop.server.as_mut().unwrap().crash();
    shows(&api, "/readyz", json!({"code": "unavailable"}));
    buy(&api, "bob").refused("unavailable", "database");
    api.get("/healthz").expect(200);
    shop.server.as_mut().unwrap().restart();
    settled(|| buy(&api, "bob")).created();
    settled(|| api.shop().get(&format!("/v1/orders/{id}"))).expect(200);
    buy(&api, "cy").refused("sold_out", "");
}

/// Has node 0 take its turn for Ann, and freezes it with its transaction open and the sale's row locked.
/// Then `meanwhile` runs, Bob asks node 1 for the same last unit, and node 0 goes on. Returns both answers.
pub fn interrupt_a_turn(shop: &mut Shop, meanwhile: impl FnOnce(&mut Shop)) -> [Answer; 2] {
    let (first, second, mut sql) = (shop.on(0), shop.on(1), shop.sql());
    share(shop);
    sql.run("BEGIN; SELECT id FROM rushgate_inventories FOR UPDATE");
    let waiting = match shop.plan.database {
        Some(Brand::Postgres) => {
            "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        }
        _ => {
            "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT id, version%FOR UPDATE'"
        }
    };
    std::thread::scope(|scope| {
        let ann = scope.spawn(|| settled(|| buy(&first.key("k"), "ann")));
        wait_for("node 0 to ask for the row", || {
            (shop.sql().run(waiting) == [1]).then_some(())
        });
        shop.nodes[0].process.freeze();
        sql.run("COMMIT");
        meanwhile(shop);
        let bob = settled(|| buy(&second.key("k"), "bob"));
        shop.nodes[0].process.thaw();
        [ann.join().unwrap(), bob]
    })
}

fn a_node_frozen_in_its_transaction_holds_up_nobody_for_long(plan: Plan) {
    let mut shop = selling(plan, json!({"stock": 1}));
    let answers = interrupt_a_turn(&mut shop, |_| {});
    assert_eq!(
        (
            answers.each_ref().map(Answer::outcome),
            &shop.audit()["sold"]
        ),
        (["sold_out", "created"], &json!(1))
    );
}

fn a_row_that_somebody_keeps_locked_stops_only_its_own_sale(plan: Plan) {
    let shop = selling(plan.nodes(1), json!({"stock": 9}));
    shop.admin()
        .put("/v1/sales/t", json!({"stock": 10}))
        .expect(201);
    let (mut sql, id) = (
        shop.sql(),
        shop.sql()
            .run("SELECT id FROM rushgate_inventories WHERE stock = 9")[0],
    );
    sql.run(&format!(
        "BEGIN; SELECT id FROM rushgate_inventories WHERE id = {id} FOR UPDATE"
    ));
    let answers = race(18, |racer| {
        shop.on(0)
            .buyer(racer)
            .post(["/v1/sales/t/orders", ORDERS][racer % 2], json!({}))
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "unavailable")),
        (9, 9)
    );
    sql.run("COMMIT");
    buy(&shop.on(0), "ann").created();
}

fn trial(plan: Plan, seed: u64, faults: [usize; 3]) {
    let verdict = round(plan, seed, 16, faults);
    assert_eq!(verdict.findings, [""; 0], "seed {seed}");
    assert!(
        verdict.orders > 500 && !verdict.faults.is_empty(),
        "{verdict:?}"
    );
}

fn the_promises_hold_under_a_seeded_schedule_of_faults(plan: Plan) {
    trial(plan, 1, [5, 4, 4]);
}

#[test]
#[ignore = "needs Redis"]
fn the_promises_hold_on_sqlite_and_through_each_kind_of_failover() {
    for (seed, topology) in (2..).zip([Topology::Sentinel, Topology::Cluster, Topology::Quorum]) {
        trial(sqlite().topology(topology), seed, [3, 3, 0]);
    }
}

#[test]
#[ignore = "needs Redis"]
fn selling_goes_on_without_redis_and_goes_back_to_it() {
    let mut shop = selling(sqlite().topology(Topology::Single), json!({"stock": 3}));
    shop.masters()[0].process.freeze();
    assert_eq!(
        count(
            &race(20, |racer| settled(|| buy(&shop.on(racer), racer / 2))),
            "created"
        ),
        3
    );
    assert!((0..2).any(|node| shop.on(node).get("/readyz").expect(200)["redis"] == false));
    shop.masters()[0].restart();
    (0..2).for_each(|node| {
        drop(shows(
            &shop.on(node),
            "/readyz",
            json!({"redis": true, "leases": true}),
        ))
    });
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
#[ignore = "needs Redis"]
fn a_node_that_starts_while_redis_is_down_sells_and_uses_it_once_it_is_back() {
    let mut redis = RedisServer::start_with(&RedisConfig {
        password: Some("hunter2".into()),
        ..RedisConfig::default()
    });
    redis.process.kill();
    let plan = sqlite().nodes(0).flag(format!("--redis={}", redis.url()));
    let mut shop = plan.start();
    shop.nodes = (0..2).map(|_| Node::start(shop.serve())).collect();
    let sale = json!({"stock": 9, "per_buyer": 2, "gate": {"cooldown_seconds": 600}});
    shop.admin().put(SALE, sale).expect(201);
    for node in 0..2 {
        buy(&shop.on(node), node).created();
        assert_eq!(shop.on(node).get("/readyz").expect(200)["redis"], false);
    }
    let log = shop.nodes[0].process.output();
    assert!(
        log.contains(&redis.address()) && !log.contains("hunter2"),
        "{log}"
    );

    redis.restart();
    for node in 0..2 {
        let connected = json!({"redis": true, "leases": true});
        shows(&shop.on(node), "/readyz", connected);
    }
    // Only through Redis can one node know of a cooldown that began on the other.
    buy(&shop.on(0), "ann").created();
    buy(&shop.on(1), "ann").refused("slow_down", "");
    assert_eq!(shop.audit()["orders"], 3);
}

#[test]
#[ignore = "needs MariaDB, Redis and faketime"]
fn a_node_whose_clock_is_off_keeps_the_databases_time() {
    let mut shop = selling(
        on(Brand::MariaDb),
        json!({"stock": 9, "opens_at": in_seconds(-300), "closes_at": in_seconds(300), "hold_seconds": 300}),
    );
    for (node, offset) in ["+20m", "-20m"].into_iter().enumerate() {
        skew_clock(&mut shop.nodes[node], offset);
        shop.nodes[node].restart();
        let token = rushgate_trial::api::signed(
            &json!({"sub": offset, "exp": jiff::Timestamp::now().as_second() + 300}),
            rushgate_testkit::node::JWT_SECRET,
        );
        let answer = settled(|| shop.on(node).bearer(&token).post(ORDERS, json!({})));
        // The control: by its own clock, in the Date header, the window is far away.
        let own_time = jiff::fmt::rfc2822::parse(answer.headers["date"].to_str().unwrap())
            .unwrap()
            .timestamp();
        assert!(
            own_time
                .duration_since(jiff::Timestamp::now())
                .as_secs()
                .abs()
                > 900
        );
        answer.created();
    }
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(shop.audit()["held"], 2);
}

#[test]
#[ignore = "needs prlimit"]
fn a_full_disk_refuses_orders_and_loses_none() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 2}));
    buy(&shop.on(0), "ann").created();
    fill_disk(&shop.nodes[0], true);
    assert_eq!(buy(&shop.on(0).key("k"), "bob").status, 503);
    fill_disk(&shop.nodes[0], false);
    settled(|| buy(&shop.on(0).key("k"), "bob")).created();
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn a_restored_database_is_noticed_and_its_lost_ids_are_not_given_again() {
    let shop = selling(on(Brand::MariaDb), json!({"stock": 2}));
    buy(&shop.on(0), "ann").created();
    events(&shop.on(0), 1);
    let (mut sql, tables) = (shop.sql(), ["inventories", "changes", "journal", "feed"]);
    sql.run(
        &tables
            .map(|it| format!("CREATE TABLE old_{it} AS SELECT * FROM rushgate_{it};"))
            .concat(),
    );
    let lost = buy(&shop.on(0), "bob").created();
    let cursor = shop.admin().get("/v1/events?after=now").expect(200)["next"]
        .as_str()
        .unwrap()
        .to_owned();
    shows(&shop.on(1), SALE, json!({"state": "sold_out"}));
    let restore = tables
        .map(|it| {
            format!("DELETE FROM rushgate_{it}; INSERT INTO rushgate_{it} SELECT * FROM old_{it};")
        })
        .concat();
    sql.run(&format!(
        "BEGIN; {restore} DELETE FROM rushgate_orders WHERE serial = 2; COMMIT"
    ));
    shows(&shop.on(1), SALE, json!({"available": 1}));
    assert_ne!(settled(|| buy(&shop.on(1), "cy")).created(), lost);
    settled(|| buy(&shop.on(0).key("k"), "dee")).refused("sold_out", "");
    act(&shop.on(0), &lost, "cancel", json!({})).refused("not_found", "");
    shop.admin()
        .get(&format!("/v1/events?after={cursor}"))
        .refused("cursor_expired", "restored");
    shop.audit();
}
