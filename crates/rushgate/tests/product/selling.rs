//! Selling vouchers, on one node and on many.

use std::collections::HashSet;

use rushgate_trial::checker::{Evidence, Told};

use crate::support::*;

on_every_store!(
    three_nodes_sell_exactly_the_stock_to_a_crowd_that_races_and_repeats,
    one_buyer_with_fifty_requests_at_once_gets_one_order,
    a_buyer_who_repeats_a_thousand_times_keeps_no_unit_from_the_others,
    a_repeat_on_another_node_gets_the_same_order_whatever_has_become_of_the_sale,
    each_refusal_has_its_own_code,
    buyer_ids_are_compared_exactly_and_stay_text,
    orders_are_read_listed_and_searched,
    many_sales_share_transactions,
    the_database_refuses_to_oversell_and_the_audit_finds_tampering,
    a_restarted_node_knows_its_buyers_and_keys,
    a_buyer_or_reference_is_found_on_any_bucket_of_a_large_sale,
);

/// 120 buyers, each of whom asks on two nodes at once with one key.
fn crowd(nodes: &[Api]) -> Vec<Told> {
    race(240, |racer| {
        let buyer = (racer / 2).to_string();
        let answer = settled(|| buy(&nodes[racer % nodes.len()].key("k"), &buyer));
        assert!(
            matches!(answer.outcome(), "created" | "ok" | "sold_out"),
            "{}",
            answer.text
        );
        Told::purchase(["s", &buyer, "k"], &answer)
    })
}

fn three_nodes_sell_exactly_the_stock_to_a_crowd_that_races_and_repeats(plan: Plan) {
    let shop = selling(plan.nodes(3), json!({"stock": 4}));
    let told = crowd(&[shop.on(0), shop.on(1), shop.on(2)]);
    let evidence = Evidence::gather(&shop.admin(), 4, 1, told);
    assert_eq!((evidence.stored.len(), evidence.findings()), (4, vec![]));
    shows(
        &shop.on(2),
        SALE,
        json!({"stock": 4, "available": 0, "held": 0, "sold": 4, "withdrawn": 0, "state": "sold_out"}),
    );
    assert_eq!(shop.audit()["sold"], 4);
}

/// The control: the same crowd and checks, on nodes that do not share their store.
#[test]
fn nodes_with_a_store_each_oversell_and_the_checks_say_so() {
    let shops = [(); 2].map(|()| selling(sqlite().nodes(1), json!({"stock": 4})));
    let told = crowd(&[shops[0].on(0), shops[1].on(0)]);
    let stored = shops
        .iter()
        .flat_map(|shop| Evidence::gather(&shop.admin(), 4, 1, Vec::new()).stored)
        .collect();
    let findings = Evidence {
        stock: 4,
        per_buyer: 1,
        told,
        stored,
        events: None,
    }
    .findings();
    assert!(
        findings
            .iter()
            .any(|finding| finding.starts_with("oversold")),
        "{findings:?}"
    );
}

fn one_buyer_with_fifty_requests_at_once_gets_one_order(plan: Plan) {
    let shop = selling(plan.nodes(3), json!({"stock": 100}));
    let fifty = |path: &str| {
        race(50, |racer| {
            settled(|| shop.on(racer).buyer("ann").key(racer).post(path, json!({})))
        })
    };
    let answers = fifty(ORDERS);
    assert_eq!(
        (count(&answers, "created"), count(&answers, "limit_reached")),
        (1, 49)
    );
    // The control: it is the limit that stops them, and not the racing.
    shop.admin()
        .put("/v1/sales/wide", json!({"stock": 100, "per_buyer": 7}))
        .expect(201);
    assert_eq!(count(&fifty("/v1/sales/wide/orders"), "created"), 7);
    assert_eq!(shop.audit()["sold"], 8);
}

fn a_buyer_who_repeats_a_thousand_times_keeps_no_unit_from_the_others(plan: Plan) {
    let shop = selling(plan, json!({"stock": 10}));
    let won = race(19, |racer| match racer {
        0..10 => (0..100)
            .filter(|again| buy(&shop.on(*again).key(again), "pest").status == 201)
            .count(),
        _ => usize::from(settled(|| buy(&shop.on(racer), racer)).status == 201),
    });
    assert_eq!(
        (
            won[..10].iter().sum::<usize>(),
            won[10..].iter().sum::<usize>()
        ),
        (1, 9)
    );
}

fn a_repeat_on_another_node_gets_the_same_order_whatever_has_become_of_the_sale(plan: Plan) {
    let shop = selling(plan, json!({"stock": 2}));
    let repeat = || settled(|| buy(&shop.on(1).key("k"), "ann"));
    let first = buy(&shop.on(0), "bob").created();
    buy(&shop.on(1), "cy").created();
    buy(&shop.on(1), "dee").refused("sold_out", "");
    // Node 1 still believes in the sell-out when Ann wins the returned unit on node 0.
    act(&shop.on(0), &first, "cancel", json!({})).expect(200);
    let id = buy(&shop.on(0).key("k"), "ann").created();
    assert_eq!(repeat().expect(200)["id"], id);
    shop.admin()
        .patch(SALE, json!({"closes_at": in_seconds(-1)}))
        .expect(200);
    act(&shop.on(0), &id, "cancel", json!({})).expect(200);
    let again = repeat().expect(200);
    assert_eq!(
        (&again["id"], &again["status"]),
        (&json!(id), &json!("cancelled"))
    );
    shop.on(1)
        .buyer("ann")
        .key("k")
        .post(ORDERS, json!({"quantity": 2}))
        .refused("key_reused", "different");
    // The control: the key is Ann's alone.
    buy(&shop.on(1).key("k"), "eve").refused("closed", "");
}

fn each_refusal_has_its_own_code(plan: Plan) {
    let shop = selling(
        plan,
        json!({"stock": 3, "per_buyer": 2, "opens_at": in_seconds(3600), "paused": true}),
    );
    let (admin, other) = (shop.admin(), shop.on(1).key("k"));
    let order = |buyer: &str, quantity: u32| {
        other
            .buyer(buyer)
            .post(ORDERS, json!({"quantity": quantity}))
    };
    order("ann", 2).refused("not_open", "open at");
    admin.patch(SALE, json!({"opens_at": null})).expect(200);
    order("ann", 2).refused("paused", "");
    admin.patch(SALE, json!({"paused": false})).expect(200);
    order("ann", 3).refused("limit_reached", "limit is 2");
    let answers = race(6, |racer| settled(|| order(&racer.to_string(), 2)));
    assert_eq!(
        (count(&answers, "created"), count(&answers, "sold_out")),
        (1, 5)
    );
    order("ann", 1).created();
    order("bob", 1).refused("sold_out", "");
    assert_eq!(
        admin.patch(SALE, json!({"stock": 4})).expect(200)["available"],
        1
    );
    order("bob", 1).created();
    admin
        .patch(SALE, json!({"stock": 9, "closes_at": in_seconds(-1)}))
        .expect(200);
    order("cy", 1).refused("closed", "closed at");
    other
        .buyer("cy")
        .post("/v1/sales/other/orders", json!({}))
        .refused("not_found", "other");
    assert_eq!(shop.audit()["orders"], 3);
}

fn buyer_ids_are_compared_exactly_and_stay_text(plan: Plan) {
    let shop = selling(
        plan,
        json!({"stock": 100, "title": "'); DROP TABLE rushgate_orders; -- \0"}),
    );
    let longest = "界".repeat(85);
    let buyers = [
        "ann",
        "Ann",
        "ann ",
        "änn",
        "a\u{308}nn",
        "ann\0",
        "😀",
        "😁",
        "' OR 1=1 --",
        "\\",
        "007",
        "7",
        &longest,
    ];
    for buyer in buyers {
        let id = buy(&shop.on(0), buyer).created();
        assert_eq!(
            shop.on(1)
                .buyer(buyer)
                .get(&format!("/v1/orders/{id}"))
                .expect(200)["buyer"],
            buyer
        );
        settled(|| shop.on(1).shop().post(ORDERS, json!({"buyer": buyer})))
            .refused("limit_reached", "");
    }
    shop.admin()
        .post(ORDERS, json!({"buyer": format!("{longest}x")}))
        .refused("invalid", "buyer");
    shop.admin()
        .put("/v1/sales/S", json!({"stock": 1}))
        .expect(201);
    assert_eq!(shop.audit()["sold"], buyers.len());
}

fn orders_are_read_listed_and_searched(plan: Plan) {
    let shop = selling(plan, json!({"stock": 100, "price": 250, "currency": "EUR"}));
    let (api, admin) = (shop.on(1), shop.admin());
    let ids: Vec<String> = (0..12)
        .map(|buyer| buy(&shop.on(buyer), buyer).created())
        .collect();
    assert!(
        ids.iter().map(|id| &id[..6]).collect::<HashSet<_>>().len() > 10 && !ids.is_sorted(),
        "ids tell nothing: {ids:?}"
    );
    admin.put("/v1/sales/t", json!({"stock": 1})).expect(201);
    let elsewhere = api.buyer(3).post("/v1/sales/t/orders", json!({})).created();
    act(&api, &ids[5], "confirm", json!({"reference": "pay 5"})).expect(200);
    let found = |query: &str| {
        column(
            &api.shop().all(&format!("/v1/orders?{query}"), "orders"),
            "id",
        )
    };
    assert_eq!(found("sale=s&limit=5"), json!(ids));
    assert_eq!(found("limit=5").as_array().unwrap().len(), 13);
    assert_eq!(found("buyer=3&limit=1"), json!([ids[3], elsewhere]));
    assert_eq!(found("buyer=3&sale=t"), json!([elsewhere]));
    assert_eq!(found("sale=s&status=confirmed"), json!([ids[5]]));
    assert_eq!(found("reference=pay+5&buyer=5"), json!([ids[5]]));
    assert_eq!(found("reference=PAY+5"), json!([]));
    assert_eq!(
        column(
            &api.buyer(7).all(&format!("{ORDERS}?limit=9"), "orders"),
            "id"
        ),
        json!([ids[7]])
    );
    api.buyer(7)
        .get("/v1/orders?buyer=3")
        .refused("forbidden", "own");
    api.buyer(7)
        .get(&format!("/v1/orders/{}", ids[3]))
        .refused("not_found", "");
    api.shop()
        .get(&format!("/v1/orders/{}", "f".repeat(32)))
        .refused("not_found", "");
    assert_eq!(
        column(&admin.all("/v1/sales?limit=1", "sales"), "id"),
        json!(["s", "t"])
    );
}

fn many_sales_share_transactions(plan: Plan) {
    let shop = plan.start();
    // Both nodes define each sale at once.
    let defined = race(80, |racer| {
        shop.on(racer)
            .admin()
            .put(&format!("/v1/sales/s{}", racer / 2), json!({"stock": 2}))
    });
    assert_eq!(
        (count(&defined, "created"), count(&defined, "ok")),
        (40, 40)
    );
    let answers = race(160, |racer| {
        settled(|| {
            shop.on(racer)
                .buyer(racer)
                .post(&format!("/v1/sales/s{}/orders", racer / 4), json!({}))
        })
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "sold_out")),
        (80, 80)
    );
    let [changes, transactions] = shop
        .sql()
        .run("SELECT COUNT(*) FROM rushgate_changes; SELECT COUNT(*) FROM rushgate_journal")[..]
    else {
        panic!()
    };
    assert!(
        transactions < changes,
        "{changes} changes took {transactions} transactions"
    );
    assert_eq!(shop.audit()["sold"], 80);
}

fn the_database_refuses_to_oversell_and_the_audit_finds_tampering(plan: Plan) {
    let shop = selling(plan, json!({"stock": 2}));
    shop.admin()
        .put("/v1/sales/t", json!({"stock": 9}))
        .expect(201);
    for buyer in ["ann", "bob"] {
        buy(&shop.on(0).key("k"), buyer).created();
    }
    let mut sql = shop.sql();
    let refusal = sql
        .try_run("UPDATE rushgate_inventories SET sold = 3 WHERE stock = 2")
        .unwrap_err();
    assert!(
        refusal.to_string().contains("rushgate_never_oversold"),
        "{refusal}"
    );
    shop.audit();
    for (tampering, findings) in [
        (
            "quantity = 2 WHERE serial = 1",
            &["oversold", "past the limit", "counts 2 sold"][..],
        ),
        ("quantity = 0 WHERE serial = 1", &["is empty"]),
        (
            "status = 'held' WHERE serial = 2",
            &["without a deadline", "counts 0 held"],
        ),
        (
            "key_hash = '123456789012'",
            &["repeats the idempotency key"],
        ),
        ("id = '1234567890123456'", &["two orders have the id"]),
    ] {
        sql.run(&format!("UPDATE rushgate_orders SET {tampering}"));
        let (status, report) = shop.run(&["audit", "--database", &shop.url]);
        assert!(
            status == 1 && findings.iter().all(|it| report.contains(it)),
            "{report}"
        );
    }

    // A sale whose rows the database refuses fails no other sale of the same transaction.
    shop.admin().patch(SALE, json!({"stock": 20})).expect(200);
    sql.run("UPDATE rushgate_orders SET serial = 3 WHERE serial = 2");
    let answers = race(18, |racer| {
        shop.on(0)
            .buyer(racer)
            .post(["/v1/sales/t/orders", ORDERS][racer % 2], json!({}))
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "unavailable")),
        (9, 9)
    );
}

fn a_restarted_node_knows_its_buyers_and_keys(plan: Plan) {
    let mut shop = selling(plan.nodes(1), json!({"stock": 500}));
    // More changes than one read takes.
    let ids: Vec<String> = (0..450)
        .map(|buyer| buy(&shop.on(0).key("k"), buyer).created())
        .collect();
    shop.nodes[0].restart();
    assert_eq!(buy(&shop.on(0).key("k"), 449).expect(200)["id"], ids[449]);
    buy(&shop.on(0), 0).refused("limit_reached", "");
    assert_eq!(shop.on(0).get(SALE).expect(200)["available"], 50);
}

fn a_buyer_or_reference_is_found_on_any_bucket_of_a_large_sale(plan: Plan) {
    let shop = selling(plan.nodes(1), json!({"stock": 9999, "per_buyer": 2}));
    let paid_order = || {
        let id = buy(&shop.on(0), "ann").created();
        act(&shop.on(0), &id, "confirm", json!({"reference": "r"})).expect(200);
        id
    };
    let first = paid_order();
    race(64, |racer| {
        (0..64).for_each(|again| drop(buy(&shop.on(0), racer * 64 + again).created()))
    });
    let last = paid_order();
    assert_eq!(
        shop.sql()
            .run("SELECT COUNT(DISTINCT bucket) FROM rushgate_payments"),
        [2]
    );
    for query in [
        "buyer=ann",
        "buyer=ann&sale=s&limit=1",
        "reference=r",
        "reference=r&sale=s&buyer=ann&limit=1",
    ] {
        assert_eq!(
            column(
                &shop.admin().all(&format!("/v1/orders?{query}"), "orders"),
                "id"
            ),
            json!([first, last])
        );
    }
}

#[test]
fn a_sale_opens_and_closes_at_the_stated_instant_in_any_zone() {
    let shop = sqlite().nodes(0).start();
    let mut serve = shop.serve();
    serve.env("TZ", "Australia/Lord_Howe");
    let node = rushgate_testkit::node::Node::start(serve);
    let api = Api::new(node.url());
    // 02:30 comes twice in Berlin that night.
    let terms = json!({"stock": 9, "opens_at": "2030-10-27T02:30:00+02:00", "closes_at": "2030-10-27T02:30:00+01:00"});
    let sale = api.admin().put(SALE, terms).expect(201);
    assert_eq!(
        (&sale["opens_at"], &sale["closes_at"]),
        (
            &json!("2030-10-27T00:30:00Z"),
            &json!("2030-10-27T01:30:00Z")
        )
    );
    let opens: jiff::Timestamp = in_seconds(2).parse().unwrap();
    let in_kathmandu = opens
        .display_with_offset(jiff::tz::Offset::from_seconds(20_700).unwrap())
        .to_string();
    let opens = api
        .admin()
        .patch(SALE, json!({"opens_at": in_kathmandu, "closes_at": null}))
        .expect(200)["opens_at"]
        .clone();
    let order = rushgate_testkit::process::wait_for("the opening", || {
        Some(buy(&api, rand::random::<u32>())).filter(|it| it.outcome() != "not_open")
    });
    let instant = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(instant(&order.expect(201)["created_at"]) >= instant(&opens));
}

#[test]
#[ignore = "needs MariaDB"]
fn the_zone_of_the_database_does_not_move_the_clock() {
    let server = rushgate_testkit::database::DatabaseServer::start(
        Brand::MariaDb,
        &["--default-time-zone=-09:30"],
    );
    let mut serve = rushgate_testkit::node::command(BINARY);
    serve
        .args(["serve", "--database", &server.create_database()])
        .env("TZ", "Asia/Kathmandu");
    let node = rushgate_testkit::node::Node::start(serve);
    let api = Api::new(node.url());
    api.admin()
        .put(
            SALE,
            json!({"stock": 1, "opens_at": in_seconds(-600), "closes_at": in_seconds(600)}),
        )
        .expect(201);
    buy(&api, "ann").created();
}
