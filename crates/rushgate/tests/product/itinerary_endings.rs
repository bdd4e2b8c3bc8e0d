//! Cancelling, refunding and erasing itineraries.

use crate::queues::{assert_clean, shows_statuses};
use crate::support::*;
use crate::tampered_sales::assert_audit_finds;
use crate::travel::*;

on_every_store_but_mysql!(
    a_cancelled_run_ends_a_held_itinerary_whole_and_only_its_own_order_of_a_paid_one
);

fn a_cancelled_run_ends_a_held_itinerary_whole_and_only_its_own_order_of_a_paid_one(plan: Plan) {
    let shop = out_and_back(plan, "AB", json!({"hold_seconds": 600}));
    let api = shop.on(1);
    let [held, paid] =
        ["ann", "bob"].map(|buyer| book(&api.buyer(buyer), &round_trip(&[buyer])).expect(201));
    act_on_itinerary(&api, &paid, "confirm", json!({})).expect(200);
    cancel_run(&shop, "back");
    let causes = |itinerary, statuses: [&str; 2]| {
        column(
            orders_of(&shows_itinerary(&api, itinerary, &statuses)),
            "cause",
        )
    };
    assert_eq!(
        causes(&held, ["cancelled"; 2]),
        json!(["other_trip_cancelled", "run_cancelled"])
    );
    assert_eq!(
        causes(&paid, ["confirmed", "cancelled"]),
        json!([null, "run_cancelled"])
    );
    act_on_itinerary(&api, &held, "confirm", json!({"reference": "late"})).refused("conflict", "");
    assert_includes(shop.audit(), json!({"held": 0, "sold": 1}));
}

#[test]
fn a_payment_straight_after_a_run_is_cancelled_confirms_no_other_trip() {
    let shop = out_and_back(sqlite(), "A", json!({"hold_seconds": 600}));
    let api = shop.on(1);
    let booked = book(&api.buyer("ann"), &round_trip(&["ann"])).expect(201);
    cancel_run(&shop, "back");
    act_on_itinerary(&api, &booked, "confirm", json!({"reference": "pay"})).refused("conflict", "");
    for id in order_ids(&booked) {
        assert_eq!(history(&api, &id), "held cancelled late_payment");
    }
    assert_includes(shop.audit(), json!({"held": 0, "sold": 0}));
}

#[test]
fn a_buyer_has_no_lapse_from_a_cancelled_run() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600, "max_lapses": 1}));
    let api = shop.on(0);
    let booked = book(&api.buyer("ann"), &round_trip(&["ann"])).expect(201);
    cancel_run(&shop, "back");
    shows_itinerary(&api, &booked, &["cancelled"; 2]);
    travel(&api, "ann", "out", "A", "C").created();
}

#[test]
fn cancelling_a_run_ends_its_redeemed_orders_so_that_they_can_be_refunded() {
    let shop = out_and_back(alone(), "A", json!({}));
    let api = shop.on(0);
    let id = travel(&api, "ann", "out", "A", "C").created();
    act(&api, &id, "redeem", json!({})).expect(200);
    assert_includes(
        cancel_run(&shop, "out"),
        json!({"orders": [{"id": id, "status": "cancelled", "cause": "run_cancelled"}]}),
    );
    act(&api, &id, "refund", json!({})).expect(200);
    assert_eq!(shop.audit()["sold"], 0);
}

#[test]
fn cancelling_an_itinerary_gives_its_seats_to_each_waiting_list_and_can_be_repeated() {
    let shop = out_and_back(alone(), "A", json!({"waiting_list": true}));
    let api = shop.on(0);
    let booked = book(&api.buyer("ann"), &round_trip(&["ann"])).expect(201);
    for ride in round_trip(&["bob"]) {
        wait_for_ride(&api.buyer("bob"), ride);
    }
    let [first, again] =
        [(); 2].map(|()| act_on_itinerary(&api, &booked, "cancel", json!({})).expect(200));
    assert_eq!(
        column(orders_of(&first), "status"),
        json!(["cancelled", "cancelled"])
    );
    assert_eq!(again, first);
    book(&api.buyer("cy"), &round_trip(&["cy"])).refused("sold_out", "");
    for train in ["out", "back"] {
        shows_statuses(&api, &run_path(train, "/entries"), &["served"]);
    }
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn cancelling_without_restocking_withdraws_the_seats_of_every_trip() {
    let shop = out_and_back(alone(), "A", json!({}));
    let api = shop.on(0);
    let booked = book(&api.buyer("ann"), &round_trip(&["ann"])).expect(201);
    act_on_itinerary(&api, &booked, "cancel", json!({"restock": false})).expect(200);
    for ride in round_trip(&["bob"]) {
        order(&api.buyer("bob"), ride).refused("sold_out", "");
    }
    assert_clean(&shop);
}

#[test]
fn a_paid_order_is_redeemed_or_refunded_on_its_own_and_a_redeemed_ticket_stops_a_cancellation() {
    let shop = out_and_back(alone(), "AB", json!({}));
    let api = shop.on(0);
    let booked = book(&api.buyer("ann"), &round_trip(&["ann", "bo"])).expect(201);
    let ids = order_ids(&booked);
    act_on_ticket(&api, &tickets_of(&api, &ids[1])[0], "redeem", json!({})).expect(200);
    for body in [json!({}), json!({"passenger": "ann"})] {
        act_on_itinerary(&api, &booked, "cancel", body).refused("conflict", "redeemed");
    }
    assert_eq!(history(&api, &ids[0]), "confirmed");
    act(&api, &ids[0], "cancel", json!({})).refused("conflict", "itinerary");
    act(&api, &ids[0], "refund", json!({})).expect(200);
    act(&api, &ids[1], "redeem", json!({})).expect(200);
    shows_itinerary(&api, &booked, &["cancelled", "redeemed"]);
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn cancelling_a_passenger_takes_their_ticket_from_each_trip_that_they_are_on() {
    let shop = out_and_back(alone(), "AB", json!({}));
    let api = shop.on(0);
    let trips = [
        ride("out", "A", "C", &["ann", "bo"]),
        ride("back", "C", "B", &["bo", "ann"]),
        ride("back", "B", "A", &["ann"]),
    ];
    let booked = book(&api.buyer("ann"), &trips).expect(201);
    let cancel = |passenger: &str| {
        act_on_itinerary(&api, &booked, "cancel", json!({"passenger": passenger}))
    };
    let unknown = act(
        &api,
        &order_ids(&booked)[0],
        "refund",
        json!({"passenger": "nobody"}),
    );
    cancel("nobody").refused(unknown.outcome(), "");
    let kept = json!({"status": "confirmed", "quantity": 1});
    for _ in 0..2 {
        assert_includes(
            cancel("bo").expect(200),
            json!({"total": 4000, "orders": [kept, kept, kept]}),
        );
    }
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn an_itinerary_is_erased_run_by_run_and_the_audit_stays_clean() {
    let mut shop = out_and_back(alone(), "A", json!({}));
    let body = json!({"trips": round_trip(&["secret-kid"]), "metadata": {"note": "secret-note"}});
    let ann = shop.on(0).buyer("secret-ann").key("k");
    let booked = ann.post(ITINERARIES, body).expect(201);
    cancel_run(&shop, "out");
    let erasure = erase(&shop, "secret-ann");
    assert_eq!(erasure["erased"], 1);
    assert_eq!(erasure["kept"].as_object().unwrap().len(), 1);
    let partly = shows_itinerary(&shop.on(0), &booked, &["cancelled", "confirmed"]);
    assert!(
        !partly["orders"][0].to_string().contains("secret-"),
        "{partly}"
    );
    assert_eq!(shop.audit()["sold"], 1);
    act_on_itinerary(&shop.on(0), &booked, "cancel", json!({})).expect(200);

    cancel_run(&shop, "back");
    assert_eq!(erase(&shop, "secret-ann")["erased"], 1);
    shop.nodes[0].restart();
    let api = shop.on(0);
    let erased = shows_itinerary(&api, &booked, &["cancelled"; 2]);
    let visible = json!([erased, events(&api, 4)]).to_string();
    assert!(!visible.contains("secret-"), "{visible}");
    api.buyer("secret-ann")
        .get(&itinerary_path(&booked))
        .refused("not_found", "");
    assert_eq!(shop.audit()["orders"], 2);
}

#[test]
fn a_trip_of_a_held_itinerary_cannot_lose_its_only_passenger_while_another_goes_on() {
    let shop = out_and_back(alone(), "AB", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let trips = [
        ride("out", "A", "C", &["ann", "bo"]),
        ride("back", "C", "A", &["bo"]),
    ];
    let booked = book(&api.buyer("ann"), &trips).expect(201);
    let cancel = |passenger: &str| {
        act_on_itinerary(&api, &booked, "cancel", json!({"passenger": passenger}))
    };
    cancel("bo").refused("conflict", "without a passenger");
    cancel("ann").expect(200);
    act_on_itinerary(&api, &booked, "confirm", json!({"reference": "pay"})).expect(200);
    assert_includes(shop.audit(), json!({"held": 0, "sold": 2}));
}

#[test]
fn the_audit_finds_an_itinerary_or_an_exchange_that_is_not_whole() {
    let mut shop = out_and_back(alone(), "AB", json!({}));
    let api = shop.on(0);
    let old = travel(&api, "bob", "out", "A", "C").created();
    exchange(&api, &old, json!({"run": NEXT_DATE})).created();
    let trips = [
        ride("out", "A", "B", &["ann"]),
        ride("out", "B", "C", &["ann"]),
    ];
    book(&api.buyer("ann"), &trips).expect(201);
    shop.nodes[0].process.kill();
    shop.audit();
    shop.sql()
        .run("DELETE FROM rushgate_orders WHERE serial = 3");
    assert_audit_finds(&shop, "lacks order");
    shop.sql().run(
        "DELETE FROM rushgate_orders WHERE serial = 1 AND inventory IN (SELECT inventory FROM rushgate_orders WHERE serial = 2)",
    );
    assert_audit_finds(&shop, "only one half");
}
