//! A stored train that cannot be read stops only itself.

use rushgate_testkit::node::Node;
use rushgate_testkit::process::wait_for;

use crate::support::*;
use crate::trains::{SEATS, running, train, trip};

const CODE: &str = "DAMAGED";

#[test]
fn a_train_that_is_not_json_stops_only_itself_until_it_is_put_again() {
    damage_and_repair("'{not JSON'");
}

#[test]
fn a_train_that_breaks_a_rule_stops_only_itself_until_it_is_put_again() {
    let mut two_cars_with_one_number = train();
    two_cars_with_one_number["cars"][1]["number"] = 1.into();
    damage_and_repair(&format!("'{two_cars_with_one_number}'"));
}

/// `definition` is an SQL string.
fn damage_and_repair(definition: &str) {
    let mut shop = running(sqlite().nodes(1), train());
    let (admin, path) = (shop.admin(), format!("/v1/trains/{CODE}"));
    let order_seat = |api: &Api, buyer: &str| {
        let seats = format!("{path}/runs/2040-02-01/orders");
        api.buyer(buyer).post(&seats, trip("A", "B", &[buyer]))
    };
    admin.put(&path, train()).expect(201);
    order_seat(&shop.on(0), "ann").created();
    let sale = json!({"stock": 9, "hold_seconds": 1});
    admin.put(SALE, sale).expect(201);

    let already_logged = shop.nodes[0].process.output().len();
    // Without the notes of past edits, a node compares the stamps of all trains.
    shop.sql().run(&format!(
        "BEGIN IMMEDIATE; \
         UPDATE rushgate_trains SET definition = CAST({definition} AS BLOB), stamp = 42 \
         WHERE CAST(code AS TEXT) = '{CODE}'; \
         UPDATE rushgate_catalog SET stamp = 42; DELETE FROM rushgate_edits; COMMIT"
    ));
    let order = format!("/v1/orders/{}", buy(&shop.on(0), "bob").created());
    shows(&admin, &order, json!({"status": "expired"}));
    assert_eq!(events(&admin, 3)[2]["type"], "order.expired");
    wait_for("the log to name the train", || {
        let log = shop.nodes[0].process.output();
        log[already_logged..].contains(CODE).then_some(())
    });

    shop.nodes.push(Node::start(shop.serve()));
    assert!(shop.nodes[1].process.output().contains(CODE));
    for (node, buyer) in ["cy", "dee"].into_iter().enumerate() {
        let api = shop.on(node);
        api.get("/readyz").expect(200);
        api.buyer(buyer)
            .post(SEATS, trip("A", "B", &[buyer]))
            .created();
        api.admin().get(&path).refused("unavailable", "");
        order_seat(&api, buyer).refused("unavailable", "");
    }

    let repair = admin.put(&path, train());
    assert!(matches!(repair.status, 200 | 201), "{}", repair.text);
    for (node, buyer) in ["cy", "dee"].into_iter().enumerate() {
        settled(|| order_seat(&shop.on(node), buyer)).created();
    }
    // The ticket from before the damage still counts.
    order_seat(&shop.on(1), "ann").refused("conflict", "passengers[0]");
    assert_eq!(shop.audit()["orders"], 6);
}
