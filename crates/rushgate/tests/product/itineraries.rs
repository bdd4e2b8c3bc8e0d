//! Booking several trips, all or none.

use crate::queues::cancel;
use crate::support::*;
use crate::travel::*;

on_every_store_but_mysql!(
    an_itinerary_is_booked_whole_and_repeated_on_any_node_also_after_a_restart
);

fn an_itinerary_is_booked_whole_and_repeated_on_any_node_also_after_a_restart(plan: Plan) {
    let mut shop = out_and_back(plan, "AB", json!({"hold_seconds": 600}));
    let body = json!({"trips": round_trip(&["ann", "bo"])});
    let post = |api: Api| settled(|| api.buyer("ann").key("k").post(ITINERARIES, body.clone()));
    let booked = post(shop.on(0)).expect(201);
    let held = |train| json!({"train": train, "itinerary": booked["id"], "buyer": "ann", "status": "held", "total": 4000});
    assert_includes(
        booked.clone(),
        json!({"total": 8000, "currency": "EUR", "orders": [held("out"), held("back")]}),
    );
    assert_eq!(post(shop.on(1)).expect(200), booked);
    shop.nodes[0].restart();
    assert_eq!(post(shop.on(0)).expect(200), booked);

    let paid = act_on_itinerary(&shop.on(0), &booked, "confirm", json!({"reference": "pay"}));
    let paid = paid.expect(200);
    let confirmed = json!({"status": "confirmed", "reference": "pay"});
    assert_includes(
        paid,
        json!({"id": booked["id"], "orders": [confirmed, confirmed]}),
    );
    shows_itinerary(&shop.on(1), &booked, &["confirmed"; 2]);
    assert_eq!(
        events(&shop.on(1), 4)[3]["order"]["itinerary"],
        booked["id"]
    );
    assert_includes(shop.audit(), json!({"orders": 2, "sold": 4}));
}

#[test]
fn a_trip_that_cannot_be_had_books_nothing_and_is_named_in_its_own_refusal() {
    let shop = out_and_back(alone(), "AB", json!({"per_buyer": 2}));
    let (api, ann) = (shop.on(0), shop.on(0).buyer("ann"));
    order(&api.buyer("bob"), ride("back", "B", "A", &["bob:1-1A"])).created();
    let good = ride("out", "A", "C", &["ann"]);
    let check = |bad: Value, code: &str| {
        let alone = order(&ann, bad.clone()).refused(code, "");
        for (index, trips) in [[bad.clone(), good.clone()], [good.clone(), bad]]
            .iter()
            .enumerate()
        {
            let refusal = book(&ann, trips).refused(code, "");
            assert_eq!(refusal.body["trip"], index, "{}", refusal.text);
            assert_eq!(refusal.status, alone.status);
        }
    };
    let back = || ride("back", "C", "A", &["ann"]);
    check(ride("back", "C", "A", &["a", "b"]), "sold_out");
    check(ride("back", "C", "A", &["a:1-1A"]), "conflict");
    check(ride("back", "C", "B", &["a", "b", "c"]), "limit_reached");
    check(ride("back", "A", "C", &["ann"]), "invalid");
    check(ride("back", "C", "A", &[]), "invalid");
    check(ride("ghost", "C", "A", &["ann"]), "not_found");
    check(with(back(), json!({"run": "2040-02-03"})), "not_found");
    edit_train(&shop, "back", json!({"opens_at": in_seconds(3600)}));
    check(back(), "not_open");
    edit_train(&shop, "back", json!({"opens_at": null, "paused": true}));
    check(back(), "paused");
    cancel_run(&shop, "back");
    check(back(), "closed");
    await_free(&api, "out", "A", "C", 2);
    assert_eq!(shop.audit()["orders"], 1);
}

#[test]
fn trips_on_one_run_count_each_others_seats_and_passengers() {
    let shop = out_and_back(alone(), "A", json!({"per_buyer": 2}));
    let ann = shop.on(0).buyer("ann");
    let first_class =
        |from, to, party| with(ride("out", from, to, party), json!({"class": "first"}));
    for (trips, code) in [
        (
            vec![ride("out", "A", "C", &["a"]), ride("out", "B", "C", &["b"])],
            "sold_out",
        ),
        (
            vec![ride("out", "A", "C", &["a"]), first_class("B", "C", &["a"])],
            "conflict",
        ),
        (
            vec![
                ride("out", "A", "B", &["a"]),
                ride("out", "B", "C", &["b"]),
                first_class("A", "B", &["c"]),
            ],
            "limit_reached",
        ),
    ] {
        let refusal = book(&ann, &trips).refused(code, "");
        assert_eq!(refusal.body["trip"], trips.len() - 1);
    }
    let trips = [
        ride("out", "B", "C", &["a"]),
        ride("back", "C", "A", &["a"]),
        first_class("A", "B", &["a"]),
        ride("out", "A", "B", &["b"]),
    ];
    let post = || ann.key("k").post(ITINERARIES, json!({"trips": trips}));
    let booked = post().expect(201);
    assert_eq!(
        column(orders_of(&booked), "from"),
        json!(["B", "C", "A", "A"])
    );
    assert_eq!(post().expect(200), booked);
    assert_includes(shop.audit(), json!({"orders": 4, "sold": 4}));
    act_on_itinerary(&shop.on(0), &booked, "cancel", json!({})).expect(200);
    assert_includes(shop.audit(), json!({"orders": 4, "sold": 0}));
}

#[test]
fn an_idempotency_key_belongs_to_one_itinerary_of_one_buyer() {
    let shop = out_and_back(alone(), "ABCD", json!({}));
    let api = shop.on(0);
    let post = |buyer: &str, body: Value| api.buyer(buyer).key("k").post(ITINERARIES, body);
    let [out, back] = round_trip(&["p"]);
    let booked = post("ann", json!({"trips": [out, back]})).expect(201);
    for other in [
        json!({"trips": [out]}),
        json!({"trips": [back]}),
        json!({"trips": [back, out]}),
        json!({"trips": [out, ride("back", "C", "B", &["p"])]}),
        json!({"trips": [out, with(back.clone(), json!({"run": NEXT_DATE}))]}),
        json!({"trips": [with(out.clone(), json!({"run": NEXT_DATE})), back]}),
        json!({"trips": [out, back], "metadata": {"cart": 1}}),
    ] {
        post("ann", other).refused("key_reused", "");
    }
    api.buyer("ann")
        .key("k")
        .post(
            &run_path("out", "/orders"),
            crate::trains::trip("A", "C", &["p"]),
        )
        .refused("key_reused", "");
    let bobs = post("bob", json!({"trips": [out, back]})).expect(201);
    assert_ne!(bobs["id"], booked["id"]);

    act_on_itinerary(&api, &booked, "cancel", json!({})).expect(200);
    edit_train(&shop, "back", json!({"paused": true}));
    assert_includes(
        post("ann", json!({"trips": [out, back]})).expect(200),
        json!({"id": booked["id"], "orders": [{"status": "cancelled"}, {"status": "cancelled"}]}),
    );
    assert_eq!(shop.audit()["orders"], 4);
}

#[test]
fn a_refused_itinerary_leaves_its_idempotency_key_free() {
    let shop = out_and_back(alone(), "A", json!({}));
    let api = shop.on(0);
    let holder = travel(&api, "bob", "back", "C", "A").created();
    let ann = api.buyer("ann").key("k");
    let post = || ann.post(ITINERARIES, json!({"trips": round_trip(&["ann"])}));
    post().refused("sold_out", "");
    cancel(&api, &holder);
    post().expect(201);
}

#[test]
fn a_key_names_one_buyer_and_metadata_goes_to_each_order_without_its_own() {
    let shop = out_and_back(alone(), "AB", json!({}));
    let [out, back] = round_trip(&["ann"]);
    let back = with(back, json!({"metadata": {"own": true}}));
    let body = json!({"buyer": "ann", "metadata": {"cart": 1}, "trips": [out, back]});
    let booked = shop.on(0).shop().post(ITINERARIES, body).expect(201);
    assert_eq!(column(orders_of(&booked), "buyer"), json!(["ann", "ann"]));
    assert_eq!(
        column(orders_of(&booked), "metadata"),
        json!([{"cart": 1}, {"own": true}])
    );
}

#[test]
fn an_itinerary_has_a_total_only_if_all_its_orders_have_prices_in_one_currency() {
    let shop = out_and_back(alone(), "AB", json!({}));
    for (buyer, fares) in [("ann", json!({"currency": "CHF"})), ("bob", Value::Null)] {
        edit_train(&shop, "back", json!({"fares": fares}));
        assert_includes(
            book(&shop.on(0).buyer(buyer), &round_trip(&[buyer])).expect(201),
            json!({"total": null, "currency": null, "orders": [{"total": 2000}, {}]}),
        );
    }
}

#[test]
fn a_bad_itinerary_names_its_field() {
    let shop = out_and_back(alone(), "AB", json!({}));
    let (api, ann) = (shop.on(0), shop.on(0).buyer("ann"));
    let [out, back] = round_trip(&["ann"]);
    let second = |members| json!({"trips": [out, with(back.clone(), members)]});
    for (body, cause) in [
        (json!({}), "trips"),
        (json!({"trips": []}), "trips"),
        (json!({"trips": vec![&out; 5]}), "trips"),
        (json!({"trips": [out, 7]}), "trips[1]"),
        (json!({"trips": [out], "colour": "red"}), "colour"),
        (json!({"trips": [out], "metadata": "note"}), "metadata"),
        (second(json!({"colour": "red"})), "colour"),
        (second(json!({"train": null})), "train"),
        (second(json!({"run": "2040-02-30"})), "run"),
        (second(json!({"class": "royal"})), "class"),
        (second(json!({"buyer": "bob"})), "buyer"),
    ] {
        ann.post(ITINERARIES, body).refused("invalid", cause);
    }
    let body = json!({"trips": [out, back]});
    api.post(ITINERARIES, body.clone())
        .refused("unauthorized", "");
    api.shop()
        .post(ITINERARIES, body.clone())
        .refused("invalid", "buyer");
    let as_bob = json!({"buyer": "bob"});
    let single = order(&ann, with(out.clone(), as_bob.clone()));
    ann.post(ITINERARIES, with(body, as_bob))
        .refused(single.outcome(), "buyer");
    assert_eq!(shop.audit()["orders"], 0);
}

#[test]
fn an_itinerary_cannot_mix_a_real_train_and_a_rehearsal() {
    let shop = out_and_back(alone(), "A", json!({}));
    edit_train(&shop, "back", json!({"rehearsal": true}));
    book(&shop.on(0).buyer("ann"), &round_trip(&["ann"])).refused("conflict", "rehearsal");
    assert_eq!(shop.audit()["orders"], 0);
}
