//! What an exchange carries over from the old order: its payments, its passengers' types and its seats.

use crate::queues::text;
use crate::support::*;
use crate::travel::*;

fn one_train(columns: &str, members: Value) -> Shop {
    railway(
        alone(),
        &[(
            "T",
            with(line("A 08:00, B 09:00, C 10:00", columns), members),
        )],
    )
}

fn pay(api: &Api, order: &str, reference: &str) -> Answer {
    act(api, order, "confirm", json!({"reference": reference}))
}

#[test]
fn each_payment_of_a_booking_is_known_to_the_old_order_and_to_the_new() {
    let shop = one_train("A", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "T", "A", "C").created();
    pay(&api, &old, "first").expect(200);
    let new = exchange(&api, &old, json!({"class": "first", "reference": "extra"})).created();
    for order in [&old, &new] {
        for reference in ["first", "extra"] {
            assert_eq!(pay(&api, order, reference).expect(200)["id"], new);
        }
    }
    assert_eq!(history(&api, &new), "confirmed");
    pay(&api, &old, "stray").refused("conflict", "refund this payment");
    shows_order(&api, &new, json!({"duplicate_references": ["stray"]}));
}

#[test]
fn a_first_payment_that_comes_after_an_exchange_is_the_new_orders() {
    let shop = one_train("A", json!({}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "T", "A", "C").created();
    let new = exchange(&api, &old, json!({"run": NEXT_DATE})).created();
    assert_includes(
        pay(&api, &old, "first").expect(200),
        json!({"id": new, "reference": "first"}),
    );
    pay(&api, &new, "second").refused("conflict", "refund this payment");
}

#[test]
fn the_payment_for_one_trips_exchange_is_no_second_payment_for_its_itinerary() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let booked = book(&api.buyer("ann"), &round_trip(&["ann"])).expect(201);
    let pay =
        |reference| act_on_itinerary(&api, &booked, "confirm", json!({"reference": reference}));
    pay("first").expect(200);
    let ids = order_ids(&booked);
    exchange(
        &api,
        &ids[0],
        json!({"class": "first", "reference": "extra"}),
    )
    .created();
    pay("extra").expect(200);
    assert_eq!(history(&api, &ids[1]), "held confirmed");
    pay("stray").refused("conflict", "refund this payment");
}

#[test]
fn a_passenger_keeps_their_type_and_on_the_same_run_their_seat() {
    let shop = one_train("ABC", json!({}));
    let api = shop.on(0);
    let child = json!({"passengers": [{"id": "bo", "type": "child"}]});
    let old = order(&api.buyer("ann"), with(ride("T", "A", "C", &[]), child)).created();
    let moved = exchange(
        &api,
        &old,
        json!({"passengers": [{"id": "bo", "seat": "1-1C"}]}),
    )
    .expect(201);
    assert_includes(
        moved.clone(),
        json!({"difference": 0, "tickets": [{"type": "child"}]}),
    );
    let shorter = exchange(&api, &text(&moved["id"]), json!({"to": "B"})).expect(201);
    assert_eq!(seats_of(&shorter), "1-1C");
}

#[test]
fn neither_a_lowered_limit_nor_lapses_keep_a_paid_order_from_moving_on_its_run() {
    let shop = one_train("ABC", json!({"hold_seconds": 600, "max_lapses": 1}));
    let api = shop.on(0);
    let ann = api.buyer("ann");
    let paid = order(&ann, ride("T", "A", "C", &["a", "b"])).created();
    pay(&api, &paid, "first").expect(200);
    let given_up = order(&ann, ride("T", "A", "C", &["c"])).created();
    ann.post(&format!("/v1/orders/{given_up}/cancel"), json!({}))
        .expect(200);
    edit_train(&shop, "T", json!({"per_buyer": 1}));
    let new = exchange(&api, &paid, json!({"to": "B"})).created();
    exchange(&api, &new, json!({"run": NEXT_DATE})).refused("limit_reached", "");
    shop.audit();
}
