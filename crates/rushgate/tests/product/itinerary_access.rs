//! Who may book, read and change an itinerary.

use crate::queues::{assert_clean, with_pass};
use crate::support::*;
use crate::travel::*;

#[test]
fn only_a_key_or_its_own_buyer_reaches_an_itinerary() {
    let shop = out_and_back(alone(), "AB", json!({"hold_seconds": 600}));
    let (api, ann, bob) = (shop.on(0), shop.on(0).buyer("ann"), shop.on(0).buyer("bob"));
    let booked = book(&ann, &round_trip(&["ann"])).expect(201);
    let path = itinerary_path(&booked);
    let post = |caller: &Api, action: &str| caller.post(&format!("{path}/{action}"), json!({}));
    assert_eq!(order_ids(&ann.get(&path).expect(200)), order_ids(&booked));
    api.get(&path).refused("unauthorized", "");
    bob.get(&path).refused("not_found", "");
    post(&bob, "cancel").refused("not_found", "");
    for action in ["confirm", "extend"] {
        post(&ann, action).refused("forbidden", "");
    }
    ann.post(&format!("{path}/cancel"), json!({"restock": false}))
        .refused("forbidden", "");
    post(&api.shop(), "confirm").expect(200);
    post(&ann, "cancel").refused("forbidden", "held");
    shows_itinerary(&api, &booked, &["confirmed"; 2]);
}

#[test]
fn the_id_of_an_ordinary_order_or_of_nothing_is_no_itinerary() {
    let shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    shop.admin().put(SALE, json!({"stock": 1})).expect(201);
    let seat = travel(&api, "ann", "out", "A", "C").created();
    for id in [&seat, &buy(&api, "ann").created(), &"0".repeat(seat.len())] {
        let itinerary = json!({"id": id});
        api.shop()
            .get(&itinerary_path(&itinerary))
            .refused("not_found", "");
        for action in ["confirm", "extend", "cancel"] {
            act_on_itinerary(&api, &itinerary, action, json!({})).refused("not_found", "");
        }
    }
    assert_eq!(history(&api, &seat), "held");
}

#[test]
fn each_trip_needs_the_pass_of_its_own_waiting_room_unless_a_key_books() {
    let shop = out_and_back(alone(), "ABC", json!({"gate": {"admit_per_second": 1000}}));
    let (api, ann) = (shop.on(0), shop.on(0).buyer("ann"));
    let admit = |buyer: &Api, train| {
        buyer
            .post(&run_path(train, "/queue"), json!({}))
            .expect(200);
        let admitted = json!({"place": {"state": "admitted"}});
        shows_nested(buyer, &run_path(train, "/me"), admitted)["place"].take()
    };
    let [out, back] = ["out", "back"].map(|train| admit(&ann, train));
    // `Api` keeps one header of each spelling, so this sends two.
    let with_both = |first: &Value, second: &Value| {
        with_pass(&ann, first).header("Rushgate-Pass", second["pass"].as_str().unwrap())
    };
    let trips = round_trip(&["ann"]);
    for (caller, trip) in [
        (ann.clone(), 0),
        (with_pass(&ann, &out), 1),
        (with_pass(&ann, &back), 0),
        (with_both(&out, &admit(&api.buyer("bob"), "back")), 1),
    ] {
        let refusal = book(&caller, &trips).refused("pass_required", "");
        assert_eq!(refusal.body["trip"], trip);
    }
    book(&with_both(&back, &out), &trips).expect(201);

    let for_cy = json!({"buyer": "cy", "trips": round_trip(&["cy"])});
    with_both(&out, &back)
        .shop()
        .post(ITINERARIES, for_cy.clone())
        .refused("pass_required", "");
    api.shop().post(ITINERARIES, for_cy).expect(201);
    assert_clean(&shop);
}

#[test]
fn a_cooldown_counts_an_itinerary_as_one_try_on_each_of_its_runs() {
    let shop = out_and_back(alone(), "ABC", json!({}));
    edit_train(&shop, "back", json!({"gate": {"cooldown_seconds": 600}}));
    let ann = shop.on(0).buyer("ann");
    let trips = |passenger| {
        let party = &[passenger];
        json!({"trips": [ride("out", "A", "C", party), ride("back", "C", "B", party), ride("back", "B", "A", party)]})
    };
    ann.post(ITINERARIES, trips("a")).expect(201);
    ann.post(ITINERARIES, trips("b")).refused("slow_down", "");
    order(&ann, ride("out", "A", "C", &["b"])).created();
    assert_eq!(shop.audit()["orders"], 4);
}
