//! The orders of an itinerary are held, paid for and expired together.

use crate::queues::{assert_clean, shows_statuses};
use crate::support::*;
use crate::travel::*;

on_every_store_but_mysql!(
    an_itinerary_expires_whole_when_its_node_is_dead_and_a_late_payment_revives_it_whole
);

fn seconds_held(itinerary: &Value) -> i64 {
    let orders = orders_of(itinerary);
    for order in orders {
        assert_includes(
            order.clone(),
            json!({"status": "held", "expires_at": orders[0]["expires_at"]}),
        );
    }
    instant(&orders[0]["expires_at"])
        .duration_since(instant(&orders[0]["created_at"]))
        .as_secs()
}

fn book_for(shop: &Shop, buyer: &str) -> Value {
    book(&shop.on(0).buyer(buyer), &round_trip(&[buyer])).expect(201)
}

fn pay(api: &Api, itinerary: &Value, reference: &str) -> Answer {
    act_on_itinerary(api, itinerary, "confirm", json!({"reference": reference}))
}

fn histories(api: &Api, itinerary: &Value) -> Vec<String> {
    order_ids(itinerary)
        .iter()
        .map(|id| history(api, id))
        .collect()
}

/// Ann's round trip, which has expired. From now on, orders are confirmed at once.
fn expired(columns: &str) -> (Shop, Value) {
    let shop = out_and_back(
        alone(),
        columns,
        json!({"hold_seconds": 1, "waiting_list": true}),
    );
    let booked = book_for(&shop, "ann");
    shows_itinerary(&shop.on(0), &booked, &["expired"; 2]);
    for train in ["out", "back"] {
        edit_train(&shop, train, json!({"hold_seconds": 0}));
    }
    (shop, booked)
}

fn an_itinerary_expires_whole_when_its_node_is_dead_and_a_late_payment_revives_it_whole(
    plan: Plan,
) {
    let mut shop = out_and_back(plan, "A", json!({"hold_seconds": 600}));
    edit_train(&shop, "back", json!({"hold_seconds": 1}));
    let booked = book_for(&shop, "ann");
    shop.nodes[0].process.kill();
    let api = shop.on(1);
    shows_itinerary(&api, &booked, &["expired"; 2]);
    assert_includes(shop.audit(), json!({"held": 0, "sold": 0}));
    let revived = json!({"status": "confirmed", "cause": "revived", "reference": "late"});
    assert_includes(
        pay(&api, &booked, "late").expect(200),
        json!({"orders": [revived, revived]}),
    );
    assert_eq!(histories(&api, &booked), ["held expired confirmed"; 2]);
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn the_deadline_is_the_shortest_among_the_trains_that_hold_orders_at_all() {
    let shop = out_and_back(alone(), "ABCD", json!({}));
    let confirmed = book_for(&shop, "ann");
    assert_eq!(histories(&shop.on(0), &confirmed), ["confirmed"; 2]);
    edit_train(&shop, "back", json!({"hold_seconds": 900}));
    assert_eq!(seconds_held(&book_for(&shop, "bob")), 900);
    edit_train(&shop, "out", json!({"hold_seconds": 1200}));
    assert_eq!(seconds_held(&book_for(&shop, "cy")), 900);
    edit_train(&shop, "out", json!({"hold_seconds": 600}));
    assert_eq!(seconds_held(&book_for(&shop, "di")), 600);
    assert_clean(&shop);
}

#[test]
fn the_deadline_moves_for_all_the_orders_as_far_as_every_train_allows() {
    let shop = out_and_back(
        alone(),
        "AB",
        json!({"hold_seconds": 600, "max_hold_seconds": 3000}),
    );
    edit_train(&shop, "back", json!({"max_hold_seconds": 1000}));
    let (api, booked) = (shop.on(0), book_for(&shop, "ann"));
    let extend = |itinerary, body| act_on_itinerary(&api, itinerary, "extend", body);
    extend(&booked, json!({"expires_at": in_seconds(2000)})).refused("conflict", "cannot last");
    assert_eq!(histories(&api, &booked), ["held"; 2]);
    let nearer = extend(&booked, json!({"expires_at": in_seconds(700)})).expect(200);
    assert!((699..1000).contains(&seconds_held(&nearer)));
    for _ in 0..2 {
        assert_eq!(seconds_held(&extend(&booked, json!({})).expect(200)), 1000);
    }
    assert_eq!(histories(&api, &booked), ["held extended extended"; 2]);

    // A train that holds no orders of its own sets no bound.
    edit_train(
        &shop,
        "back",
        json!({"hold_seconds": 0, "max_hold_seconds": null}),
    );
    let mixed = book_for(&shop, "bob");
    assert_eq!(seconds_held(&extend(&mixed, json!({})).expect(200)), 3000);
    assert_clean(&shop);
}

#[test]
fn one_order_of_an_itinerary_is_not_confirmed_extended_or_cancelled_on_its_own() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let (api, booked) = (shop.on(0), book_for(&shop, "ann"));
    for id in order_ids(&booked) {
        for (action, body) in [
            ("confirm", json!({"reference": "pay"})),
            ("extend", json!({})),
            ("cancel", json!({})),
            ("cancel", json!({"passenger": "ann"})),
        ] {
            act(&api, &id, action, body).refused("conflict", "itinerary");
        }
        act(&api, &id, "refund", json!({})).refused("conflict", "");
        api.buyer("ann")
            .post(&format!("/v1/orders/{id}/cancel"), json!({}))
            .refused("conflict", "itinerary");
    }
    assert_eq!(histories(&api, &booked), ["held"; 2]);
}

#[test]
fn a_late_payment_revives_no_order_if_one_trip_is_gone_and_that_is_final() {
    for (train, from, to) in [("out", "A", "B"), ("back", "B", "A")] {
        let (shop, booked) = expired("A");
        let api = shop.on(0);
        let rival = travel(&api, "bob", train, from, to).created();
        pay(&api, &booked, "late").refused("hold_expired", "");
        crate::queues::cancel(&api, &rival);
        pay(&api, &booked, "late").refused("hold_expired", "");
        assert_eq!(histories(&api, &booked), ["held expired late_payment"; 2]);
        assert_includes(shop.audit(), json!({"held": 0, "sold": 0}));
    }
}

#[test]
fn a_late_payment_finds_other_seats_where_the_old_ones_are_taken() {
    let (shop, booked) = expired("AB");
    let api = shop.on(0);
    let old_seat = seats_of(&booked["orders"][1]);
    let rival = ride("back", "C", "A", &[&format!("bob:{old_seat}")]);
    order(&api.buyer("bob"), rival).created();
    let revived = pay(&api, &booked, "late").expect(200);
    assert_eq!(
        seats_of(&revived["orders"][0]),
        seats_of(&booked["orders"][0])
    );
    assert_ne!(seats_of(&revived["orders"][1]), old_seat);
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn a_late_payment_revives_nothing_if_one_run_is_cancelled() {
    let (shop, booked) = expired("A");
    cancel_run(&shop, "back");
    pay(&shop.on(0), &booked, "late").refused("hold_expired", "");
    assert_eq!(
        histories(&shop.on(0), &booked),
        ["held expired late_payment"; 2]
    );
}

#[test]
fn a_late_payment_does_not_give_two_trips_on_one_run_the_same_last_seat() {
    let shop = out_and_back(alone(), "AB", json!({"hold_seconds": 1}));
    let api = shop.on(0);
    let trips = [ride("out", "A", "C", &["a"]), ride("out", "A", "C", &["b"])];
    let booked = book(&api.buyer("ann"), &trips).expect(201);
    shows_itinerary(&api, &booked, &["expired"; 2]);
    edit_train(&shop, "out", json!({"hold_seconds": 0}));
    travel(&api, "bob", "out", "A", "C").created();
    pay(&api, &booked, "late").refused("hold_expired", "");
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn a_second_payment_is_recorded_once_on_each_order() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let (api, booked) = (shop.on(0), book_for(&shop, "ann"));
    for _ in 0..2 {
        pay(&api, &booked, "first").expect(200);
        pay(&api, &booked, "second").refused("conflict", "reference");
    }
    assert_eq!(
        histories(&api, &booked),
        ["held confirmed duplicate_payment"; 2]
    );
    for id in order_ids(&booked) {
        shows_order(
            &api,
            &id,
            json!({"reference": "first", "duplicate_references": ["second"]}),
        );
    }
    assert_clean(&shop);
}

#[test]
fn a_repeated_payment_is_no_late_one_after_one_order_has_been_refunded() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let (api, booked) = (shop.on(0), book_for(&shop, "ann"));
    pay(&api, &booked, "pay").expect(200);
    act(&api, &order_ids(&booked)[0], "refund", json!({})).expect(200);
    let repeat = pay(&api, &booked, "pay").expect(200);
    assert_eq!(
        column(orders_of(&repeat), "status"),
        json!(["cancelled", "confirmed"])
    );
    assert_eq!(
        histories(&api, &booked),
        ["held confirmed cancelled", "held confirmed"]
    );
}

#[test]
fn a_payment_for_a_cancelled_itinerary_is_late_on_each_order() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let (api, booked) = (shop.on(0), book_for(&shop, "ann"));
    let path = format!("{}/cancel", itinerary_path(&booked));
    api.buyer("ann").post(&path, json!({})).expect(200);
    pay(&api, &booked, "late").refused("conflict", "");
    assert_eq!(histories(&api, &booked), ["held cancelled late_payment"; 2]);
    assert_includes(shop.audit(), json!({"held": 0, "sold": 0}));
}

#[test]
fn the_seats_of_an_expired_itinerary_go_to_the_waiting_list_of_each_run() {
    let shop = out_and_back(
        alone(),
        "A",
        json!({"hold_seconds": 3, "entry_hold_seconds": 600, "waiting_list": true}),
    );
    let (api, booked) = (shop.on(0), book_for(&shop, "ann"));
    for (train, from, to) in [("out", "A", "C"), ("back", "C", "A")] {
        let entry = crate::trains::trip(from, to, &["bob"]);
        api.buyer("bob")
            .post(&run_path(train, "/entries"), entry)
            .expect(201);
    }
    shows_itinerary(&api, &booked, &["expired"; 2]);
    for train in ["out", "back"] {
        shows_statuses(&api, &run_path(train, "/entries"), &["served"]);
    }
    assert_clean(&shop);
}

#[test]
fn an_itinerary_that_lapses_is_one_lapse_on_a_run_where_it_has_two_trips() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 1, "max_lapses": 3}));
    let ann = shop.on(0).buyer("ann");
    let trips = [
        ride("out", "A", "B", &["ann"]),
        ride("out", "B", "C", &["ann"]),
    ];
    let expiring = book(&ann, &trips).expect(201);
    shows_itinerary(&shop.on(0), &expiring, &["expired"; 2]);
    edit_train(&shop, "out", json!({"hold_seconds": 600}));
    for _ in 0..2 {
        let booked = book(&ann, &trips).expect(201);
        ann.post(&format!("{}/cancel", itinerary_path(&booked)), json!({}))
            .expect(200);
    }
    book(&ann, &trips).refused("limit_reached", "");
    assert_clean(&shop);
}
