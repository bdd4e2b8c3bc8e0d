//! An order after it is made: holds, payments, cancellations and erasure.

use std::time::Duration;

use crate::support::*;

on_every_store!(
    an_order_is_held_extended_confirmed_and_redeemed_once,
    a_hold_expires_also_when_the_node_that_sold_it_is_dead,
    a_late_payment_revives_the_order_or_asks_for_a_refund,
    payments_that_race_expiry_never_leave_a_unit_both_sold_and_returned,
    a_confirmation_from_two_nodes_at_once_makes_one_event,
    a_unit_returns_once_whatever_ends_its_order,
    buying_cancelling_and_expiring_across_sales_fails_no_caller,
    an_erased_buyer_leaves_no_trace_and_a_clean_audit,
    an_erasure_gives_nobody_a_second_turn,
);

fn order(id: &str) -> String {
    format!("/v1/orders/{id}")
}

fn an_order_is_held_extended_confirmed_and_redeemed_once(plan: Plan) {
    let shop = selling(
        plan,
        json!({"stock": 2, "per_buyer": 2, "price": 250, "currency": "EUR"}),
    );
    let (api, held) = (
        shop.on(1),
        shop.on(0)
            .buyer("ann")
            .post(ORDERS, json!({"quantity": 2}))
            .expect(201),
    );
    let id = held["id"].as_str().unwrap();
    let seconds = |order: &Value| {
        let [made, ends] = ["created_at", "expires_at"].map(|at| {
            order[at]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .unwrap()
        });
        ends.duration_since(made).as_secs()
    };
    assert_eq!(
        (&held["status"], &held["total"], seconds(&held)),
        (&json!("held"), &json!(500), 900)
    );
    buy(&api.key("k"), "bob").refused("all_held", "");
    act(&api, id, "redeem", json!({})).refused("conflict", "held");
    act(&api, id, "refund", json!({})).refused("conflict", "never confirmed");
    act(&api, id, "extend", json!({"expires_at": in_seconds(1900)}))
        .refused("conflict", "cannot last");
    assert_eq!(
        [(); 2].map(|()| seconds(&act(&api, id, "extend", json!({})).expect(200))),
        [1800; 2]
    );
    shop.admin().patch(SALE, json!({"price": 999})).expect(200);
    act(&api, id, "confirm", json!({})).expect(200);
    assert_eq!(
        act(&api, id, "confirm", json!({"reference": "a"})).expect(200)["price"],
        250
    );
    act(&api, id, "confirm", json!({"reference": "b"})).refused("conflict", "different reference");
    api.buyer("ann")
        .post(&format!("{}/cancel", order(id)), json!({}))
        .refused("forbidden", "held");
    buy(&api.key("k"), "bob").refused("sold_out", "");
    let tills = race(6, |till| {
        act(
            &shop.on(till),
            id,
            "redeem",
            json!({"reference": format!("till {}", till / 2)}),
        )
    });
    assert_eq!((count(&tills, "ok"), count(&tills, "conflict")), (2, 4));
    act(&api, id, "cancel", json!({})).refused("conflict", "redeemed");
    let types = json!([
        "order.held",
        "order.extended",
        "order.confirmed",
        "order.duplicate_payment",
        "order.redeemed"
    ]);
    assert_eq!(
        column(
            api.shop().get(&order(id)).expect(200)["history"]
                .as_array()
                .unwrap(),
            "event"
        ),
        types
    );
    assert_eq!(column(&events(&api, 5), "type"), types);
    assert_eq!(shop.audit()["sold"], 2);
}

fn a_hold_expires_also_when_the_node_that_sold_it_is_dead(plan: Plan) {
    let mut shop = selling(plan, json!({"stock": 1, "hold_seconds": 1}));
    let (id, api) = (buy(&shop.on(0), "ann").created(), shop.on(1));
    shop.nodes[0].process.kill();
    shows(&api.shop(), &order(&id), json!({"status": "expired"}));
    shop.on(1)
        .admin()
        .patch(SALE, json!({"hold_seconds": 600}))
        .expect(200);
    // She may try again, until three holds have gone unpaid. One that the shop cancels does not count.
    for canceller in [api.buyer("ann"), api.shop(), api.buyer("ann")] {
        let id = settled(|| buy(&api, "ann")).created();
        api.buyer("bob")
            .post(&format!("{}/cancel", order(&id)), json!({}))
            .refused("not_found", "");
        canceller
            .post(&format!("{}/cancel", order(&id)), json!({}))
            .expect(200);
    }
    buy(&api, "ann").refused("limit_reached", "3 holds");
    buy(&api, "bob").created();
}

fn a_late_payment_revives_the_order_or_asks_for_a_refund(plan: Plan) {
    let shop = selling(plan, json!({"stock": 3, "hold_seconds": 1}));
    let api = shop.on(1);
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|buyer| buy(&shop.on(0), buyer).created());
    shows(&api, SALE, json!({"available": 3}));
    shop.on(1)
        .admin()
        .patch(SALE, json!({"hold_seconds": 600}))
        .expect(200);
    let revived = act(&api, &ann, "confirm", json!({"reference": "a"})).expect(200);
    assert_eq!(
        (&revived["status"], &revived["cause"]),
        (&json!("confirmed"), &json!("revived"))
    );
    buy(&api, "bob").created();
    act(&api, &bob, "confirm", json!({"reference": "b"})).refused("hold_expired", "refund");
    let last = buy(&api, "dee").created();
    act(&api, &cy, "confirm", json!({"reference": "c"})).refused("hold_expired", "refund");
    // The shop has been told to refund, so a repeat must not revive the order after all.
    act(&api, &last, "cancel", json!({})).expect(200);
    act(&api, &cy, "confirm", json!({"reference": "c"})).refused("hold_expired", "refund");
    let late: Vec<Value> = events(&api, 12)
        .iter()
        .filter(|it| it["type"] == "order.late_payment")
        .map(|it| it["order"].clone())
        .collect();
    assert_eq!(column(&late, "reference"), json!(["b", "c"]));
    shop.audit();
}

fn payments_that_race_expiry_never_leave_a_unit_both_sold_and_returned(plan: Plan) {
    let shop = selling(plan, json!({"stock": 20, "hold_seconds": 1}));
    let ids = race(20, |buyer| {
        settled(|| buy(&shop.on(buyer), buyer)).created()
    });
    let paid = race(40, |racer| {
        std::thread::sleep(Duration::from_millis(700 + 20 * racer as u64));
        // The control: at least this payment comes after its hold has ended.
        if racer == 38 {
            let order = format!("/v1/orders/{}", ids[19]);
            shows(&shop.admin(), &order, json!({"status": "expired"}));
        }
        let rival = || {
            settled(|| buy(&shop.on(racer), racer)).body["id"]
                .as_str()
                .map(str::to_owned)
        };
        let id = if racer % 2 == 0 {
            Some(ids[racer / 2].clone())
        } else {
            rival()
        };
        id.is_some_and(|id| act(&shop.on(racer / 2), &id, "confirm", json!({})).status == 200)
    });
    assert_eq!(
        (
            paid.iter().filter(|paid| **paid).count(),
            &shop.audit()["sold"]
        ),
        (20, &json!(20))
    );
}

fn a_confirmation_from_two_nodes_at_once_makes_one_event(plan: Plan) {
    let shop = selling(plan, json!({"stock": 1, "price": 1}));
    let id = buy(&shop.on(0), "ann").created();
    let answers = race(8, |racer| {
        act(
            &shop.on(racer),
            &id,
            "confirm",
            if racer < 4 {
                json!({})
            } else {
                json!({"reference": "r"})
            },
        )
    });
    assert_eq!(count(&answers, "ok"), 8);
    act(&shop.on(0), &id, "redeem", json!({})).expect(200);
    assert_eq!(
        column(&events(&shop.on(1), 3), "type"),
        json!(["order.held", "order.confirmed", "order.redeemed"])
    );
    assert_eq!(
        shop.admin().all("/v1/orders?reference=r", "orders").len(),
        1
    );
}

fn a_unit_returns_once_whatever_ends_its_order(plan: Plan) {
    let shop = selling(plan, json!({"stock": 3, "hold_seconds": 1}));
    let ids = ["ann", "bob", "cy"].map(|buyer| buy(&shop.on(0), buyer).created());
    for id in &ids[..2] {
        act(&shop.on(0), id, "confirm", json!({})).expect(200);
    }
    assert_eq!(
        act(&shop.on(1), &ids[0], "refund", json!({"restock": false})).expect(200)["cause"],
        "refunded"
    );
    shows(&shop.admin(), &order(&ids[2]), json!({"status": "expired"}));
    race(12, |racer| {
        act(
            &shop.on(racer),
            &ids[racer % 3],
            ["cancel", "refund"][racer / 6],
            json!({}),
        )
    });
    shows(
        &shop.on(1),
        SALE,
        json!({"available": 2, "held": 0, "sold": 0, "withdrawn": 1}),
    );
    buy(&shop.on(1), "ann").created();
    shop.audit();
}

fn buying_cancelling_and_expiring_across_sales_fails_no_caller(plan: Plan) {
    let shop = plan.nodes(3).topology(Topology::NoRedis).start();
    (0..6).for_each(|sale| {
        drop(
            shop.admin()
                .put(
                    &format!("/v1/sales/s{sale}"),
                    json!({"stock": 999, "hold_seconds": 1}),
                )
                .expect(201),
        )
    });
    race(24, |racer| {
        for round in 0..15 {
            let path = format!("/v1/sales/s{}/orders", (racer * 5 + round) % 6);
            let id = shop
                .on(racer)
                .buyer(racer * 100 + round)
                .post(&path, json!({}))
                .created();
            (round % 2 == 0)
                .then(|| act(&shop.on(racer + 1), &id, "cancel", json!({})).expect(200));
        }
    });
    assert_eq!(shop.audit()["orders"], 360);
}

fn an_erased_buyer_leaves_no_trace_and_a_clean_audit(plan: Plan) {
    let shop = selling(plan, json!({"stock": 9, "per_buyer": 2}));
    let admin = shop.admin();
    admin.put("/v1/sales/open", json!({"stock": 1})).expect(201);
    admin
        .put("/v1/trains/G1", crate::trains::train())
        .expect(201);
    let ann = shop.on(1).buyer("secret-ann");
    (0..2).for_each(|key| drop(ann.key(key).post(ORDERS, json!({})).created()));
    ann.post("/v1/sales/open/orders", json!({})).created();
    ann.post(
        crate::trains::SEATS,
        crate::trains::trip("A", "C", &["secret-kid"]),
    )
    .created();
    buy(&shop.on(0), "bob").created();
    admin
        .patch(SALE, json!({"closes_at": in_seconds(-1)}))
        .expect(200);
    admin
        .post("/v1/trains/G1/runs/2040-02-01/cancel", json!({}))
        .expect(200);
    let mentions = || {
        Value::from(events(&admin, 6))
            .to_string()
            .matches("secret-")
            .count()
    };
    assert_eq!(mentions(), 7);
    let erased = admin
        .post("/v1/erasures", json!({"buyer": "secret-ann"}))
        .expect(200);
    assert_eq!(
        (&erased["erased"], erased["kept"]["sale/open"].is_string()),
        (&json!(3), true)
    );
    assert_eq!(
        (
            mentions(),
            admin.all("/v1/orders?buyer=secret-ann", "orders").len()
        ),
        (1, 1)
    );
    assert_eq!(shop.audit()["orders"], 5);
}

fn an_erasure_gives_nobody_a_second_turn(plan: Plan) {
    let mut shop = selling(plan, json!({"stock": 9, "hold_seconds": 1}));
    let lapsed = ["ann", "bob"].map(|buyer| buy(&shop.on(0), buyer).created());
    shows(&shop.on(0), SALE, json!({"held": 0, "available": 9}));
    shop.admin()
        .patch(SALE, json!({"hold_seconds": 0}))
        .expect(200);
    buy(&shop.on(0), "ann").created();
    for closes_at in [json!(in_seconds(-1)), Value::Null, json!(in_seconds(-1))] {
        shop.admin()
            .patch(SALE, json!({"closes_at": closes_at}))
            .expect(200);
    }
    assert_eq!(
        shop.admin()
            .post("/v1/erasures", json!({"buyer": "ann"}))
            .expect(200)["erased"],
        2
    );
    shop.nodes[1].restart();
    for node in 0..2 {
        act(&shop.on(node), &lapsed[0], "confirm", json!({})).refused("hold_expired", "refund");
        shop.on(node)
            .admin()
            .patch(SALE, json!({"closes_at": null}))
            .refused("conflict", "erased");
    }
    // The control: an order that is not erased is revived.
    assert_eq!(
        act(&shop.on(1), &lapsed[1], "confirm", json!({})).expect(200)["cause"],
        "revived"
    );
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn holds_that_end_together_in_many_sales_take_several_transactions() {
    let shop = sqlite().nodes(1).start();
    let (admin, mut sql) = (shop.admin(), shop.sql());
    let mut grace_until = |time: i64| {
        // The heartbeat writes back what it has read, and must find that it has moved.
        sql.run(&format!(
            "UPDATE rushgate_control SET grace_until = {time}, heartbeat = heartbeat + 1"
        ))
    };
    grace_until(4_000_000_000_000);
    let sale = |number: usize| format!("/v1/sales/{}", number % 3);
    (0..3).for_each(|it| {
        drop(
            admin
                .put(&sale(it), json!({"stock": 3000, "hold_seconds": 1}))
                .expect(201),
        )
    });
    race(60, |racer| {
        for buyer in racer * 150..(racer + 1) * 150 {
            settled(|| {
                admin.post(
                    &format!("{}/orders", sale(racer)),
                    json!({"buyer": buyer.to_string()}),
                )
            })
            .created();
        }
    });
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(shop.audit()["held"], 9000);
    grace_until(0);
    (0..3).for_each(|it| drop(shows(&admin, &sale(it), json!({"available": 3000}))));
    let sizes = sql.run("SELECT COUNT(*) FROM rushgate_orders GROUP BY changed_at");
    assert!(sizes.iter().all(|holds| *holds <= 8000), "{sizes:?}");
}

#[test]
fn after_an_outage_expiry_waits_for_confirmations() {
    let mut shop = selling(sqlite().nodes(1), json!({"stock": 2, "hold_seconds": 2}));
    let [ann, bob] = ["ann", "bob"].map(|buyer| buy(&shop.on(0), buyer).created());
    shop.nodes[0].process.kill();
    std::thread::sleep(Duration::from_secs(2));
    shop.sql()
        .run("UPDATE rushgate_control SET heartbeat = heartbeat - 600000");
    shop.nodes[0].restart();
    std::thread::sleep(Duration::from_secs(2));
    buy(&shop.on(0), "cy").refused("all_held", "");
    assert!(act(&shop.on(0), &ann, "confirm", json!({})).expect(200)["cause"].is_null());
    // The control: it is the grace that keeps the other hold.
    assert_eq!(shop.sql().run("SELECT COUNT(*) FROM rushgate_control WHERE grace_until - heartbeat BETWEEN 30000 AND 60000"), [1]);
    shop.sql()
        .run("UPDATE rushgate_control SET grace_until = 0");
    shows(&shop.admin(), &order(&bob), json!({"status": "expired"}));
}
