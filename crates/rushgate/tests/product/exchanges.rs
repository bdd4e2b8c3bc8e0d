//! Moving a paid order to other seats.

use crate::queues::{assert_clean, shows_statuses, text};
use crate::support::*;
use crate::travel::*;

on_every_store_but_mysql!(an_exchange_replaces_an_order_once_whichever_node_is_asked);

/// The trains `early` and `late`, both from A by B to C.
pub fn two_trains(plan: Plan, columns: &str, members: Value) -> Shop {
    let train = |calls| with(line(calls, columns), members.clone());
    let trains = [
        ("early", train("A 08:00, B 09:00, C 10:00")),
        ("late", train("A 12:00, B 13:00, C 14:00")),
    ];
    railway(plan, &trains)
}

fn an_exchange_replaces_an_order_once_whichever_node_is_asked(plan: Plan) {
    let mut shop = two_trains(plan, "AB", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let party = json!({"passengers": [{"id": "ann"}, {"id": "bo", "type": "child"}], "metadata": {"cart": 1}});
    let old = order(&api.buyer("ann"), with(ride("early", "A", "C", &[]), party)).created();
    act(&api, &old, "confirm", json!({"reference": "pay"})).expect(200);

    let body = json!({"train": "late", "to": "B"});
    let new = exchange(&shop.on(1), &old, body.clone()).expect(201);
    assert_includes(
        new.clone(),
        json!({"status": "confirmed", "replaces": old, "difference": -1500, "total": 1500, "reference": "pay",
            "buyer": "ann", "metadata": {"cart": 1}, "train": "late", "run": DATE, "from": "A", "to": "B", "class": "second",
            "tickets": [{"passenger": "ann", "price": 1000}, {"passenger": "bo", "type": "child", "price": 500}]}),
    );
    let replaced = json!({"status": "cancelled", "cause": "exchanged", "replaced_by": new["id"]});
    shows_order(&api, &old, replaced.clone());
    let paid = api.shop().all("/v1/orders?reference=pay", "orders");
    assert_eq!(paid.len(), 2, "{paid:?}");
    let events = events(&api, 4);
    let cancellation = events.iter().find(|it| it["type"] == "order.cancelled");
    assert_includes(cancellation.unwrap()["order"].clone(), replaced);

    shop.nodes[0].restart();
    for node in 0..2 {
        assert_eq!(
            exchange(&shop.on(node), &old, body.clone()).expect(200),
            new
        );
        exchange(&shop.on(node), &old, json!({"train": "late"})).refused("conflict", "");
    }
    await_free(&shop.on(0), "early", "A", "C", 2);
    assert_includes(shop.audit(), json!({"orders": 2, "sold": 2, "held": 0}));
}

#[test]
fn the_old_tickets_are_void_and_the_old_order_cannot_be_refunded() {
    let shop = two_trains(alone(), "A", json!({}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "early", "A", "C").created();
    let old_ticket = tickets_of(&api, &old).remove(0);
    let new = exchange(&api, &old, json!({"run": NEXT_DATE})).created();
    let new_ticket = tickets_of(&api, &new).remove(0);
    assert_ne!(new_ticket["code"], old_ticket["code"]);
    for action in ["redeem", "refund"] {
        act_on_ticket(&api, &old_ticket, action, json!({})).refused("conflict", "");
    }
    for action in ["cancel", "refund"] {
        for body in [
            json!({}),
            json!({"passenger": "ann"}),
            json!({"restock": false}),
        ] {
            act(&api, &old, action, body).refused("conflict", "exchanged");
        }
    }
    act_on_ticket(&api, &new_ticket, "redeem", json!({})).expect(200);
    assert_eq!(history(&api, &old), "confirmed cancelled");
}

#[test]
fn a_repeat_of_the_first_payment_after_an_exchange_asks_for_no_refund() {
    let shop = two_trains(alone(), "A", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "early", "A", "C").created();
    let pay = || act(&api, &old, "confirm", json!({"reference": "pay"}));
    pay().expect(200);
    exchange(&api, &old, json!({"train": "late"})).created();
    pay();
    assert_eq!(history(&api, &old), "held confirmed cancelled");
}

#[test]
fn on_a_full_run_the_old_seats_count_as_free_also_at_the_buyers_limit() {
    let shop = two_trains(alone(), "AB", json!({"per_buyer": 2}));
    let api = shop.on(0);
    let old = order(
        &api.buyer("ann"),
        ride("early", "A", "B", &["a:1-1A", "b:1-1B"]),
    )
    .created();
    let longer = exchange(&api, &old, json!({"to": "C"})).expect(201);
    assert_eq!(longer["difference"], 2000);
    let swapped = json!({"passengers": [{"id": "a", "seat": "1-1B"}, {"id": "b", "seat": "1-1A"}]});
    let swapped = exchange(&api, &text(&longer["id"]), swapped).expect(201);
    assert_eq!(seats_of(&swapped), "1-1B 1-1A");
    assert_eq!(swapped["difference"], 0);
    travel(&api, "bob", "early", "A", "B").refused("sold_out", "");
    assert_includes(shop.audit(), json!({"orders": 3, "sold": 2}));
}

#[test]
fn a_chain_of_exchanges_counts_each_difference_from_the_order_before() {
    let shop = two_trains(alone(), "A", json!({}));
    let api = shop.on(0);
    let first = travel(&api, "ann", "early", "A", "C").created();
    let upgrade = json!({"class": "first", "reference": "extra"});
    let mut ids = vec![first];
    for (body, difference) in [
        (upgrade.clone(), 3000),
        (
            json!({"train": "late", "passengers": [{"id": "ann", "type": "child"}]}),
            -2500,
        ),
        (json!({"from": "B"}), -1250),
        (
            json!({"train": "early", "from": "A", "class": "second", "passengers": [{"id": "ann", "type": null}]}),
            750,
        ),
    ] {
        let new = exchange(&api, ids.last().unwrap(), body).expect(201);
        assert_includes(
            new.clone(),
            json!({"replaces": ids.last(), "difference": difference, "reference": "extra"}),
        );
        ids.push(text(&new["id"]));
    }
    assert_includes(
        exchange(&api, &ids[0], upgrade).expect(200),
        json!({"id": ids[1], "difference": 3000, "replaced_by": ids[2]}),
    );
    let other_payment = json!({"class": "first", "reference": "another"});
    exchange(&api, &ids[0], other_payment).refused("conflict", "");
    assert_includes(shop.audit(), json!({"orders": 5, "sold": 1}));
}

#[test]
fn a_passenger_who_was_refunded_does_not_come_back_with_an_exchange() {
    let shop = two_trains(alone(), "AB", json!({}));
    let api = shop.on(0);
    let old = order(&api.buyer("ann"), ride("early", "A", "C", &["a", "b"])).created();
    act(
        &api,
        &old,
        "refund",
        json!({"passenger": "a", "restock": false}),
    )
    .expect(200);
    let both = json!({"train": "late", "passengers": [{"id": "a"}, {"id": "b"}]});
    exchange(&api, &old, both).refused("invalid", "passengers");
    assert_includes(
        exchange(&api, &old, json!({"train": "late"})).expect(201),
        json!({"quantity": 1, "difference": 0, "tickets": [{"passenger": "b"}]}),
    );
    await_free(&api, "early", "A", "C", 1);
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn the_waiting_list_gets_the_seats_that_an_exchange_frees_and_not_those_that_it_keeps() {
    let shop = two_trains(alone(), "A", json!({"waiting_list": true}));
    let (api, list) = (shop.on(0), run_path("early", "/entries"));
    let old = travel(&api, "ann", "early", "A", "C").created();
    for (buyer, from, to) in [("bob", "A", "C"), ("cy", "B", "C"), ("di", "A", "B")] {
        wait_for_ride(&api.buyer(buyer), ride("early", from, to, &[buyer]));
    }
    let shorter = exchange(&api, &old, json!({"to": "B"})).created();
    shows_statuses(&api, &list, &["waiting", "served", "waiting"]);
    exchange(&api, &shorter, json!({"train": "late"})).created();
    travel(&api, "outsider", "early", "A", "B").refused("sold_out", "");
    shows_statuses(&api, &list, &["waiting", "served", "served"]);
    assert_clean(&shop);
}

#[test]
fn an_exchange_needs_no_pass_and_is_no_lapse() {
    let shop = two_trains(alone(), "A", json!({"max_lapses": 1}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "early", "A", "C").created();
    edit_train(&shop, "late", json!({"gate": {"admit_per_second": 1}}));
    exchange(&api, &old, json!({"train": "late"})).created();
    travel(&api, "ann", "early", "A", "C").created();
    assert_clean(&shop);
}

#[test]
fn departs_at_picks_the_lap_and_an_exchange_that_leaves_it_out_stays_on_that_lap() {
    let train = line("A 08:00, B 09:00, A 10:00, B 11:00", "A");
    let shop = railway(alone(), &[("loop", train)]);
    let api = shop.on(0);
    let old = travel(&api, "ann", "loop", "A", "B").created();
    let later = exchange(&api, &old, json!({"departs_at": at("10:00")})).expect(201);
    assert_eq!(later["departs_at"], at("10:00"));
    let upgraded = exchange(&api, &text(&later["id"]), json!({"class": "first"})).expect(201);
    assert_eq!(upgraded["departs_at"], at("10:00"));
}

#[test]
fn the_new_order_takes_the_old_ones_place_in_its_itinerary() {
    let mut shop = out_and_back(alone(), "A", json!({"hold_seconds": 600}));
    let body = json!({"trips": round_trip(&["ann"])});
    let post = |api: Api| settled(|| api.buyer("ann").key("k").post(ITINERARIES, body.clone()));
    let booked = post(shop.on(0)).expect(201);
    let pay = |api: Api| act_on_itinerary(&api, &booked, "confirm", json!({"reference": "pay"}));
    pay(shop.on(0)).expect(200);
    let mut ids = order_ids(&booked);
    for (trip, body) in [
        (0, json!({"run": NEXT_DATE})),
        (1, json!({"to": "B"})),
        (0, json!({"class": "first", "reference": "extra"})),
    ] {
        let new = exchange(&shop.on(0), &ids[trip], body).expect(201);
        assert_eq!(new["itinerary"], booked["id"]);
        ids[trip] = text(&new["id"]);
    }
    shop.nodes[0].restart();
    let api = shop.on(0);
    let read = api.buyer("ann").get(&itinerary_path(&booked)).expect(200);
    assert_eq!(
        (order_ids(&read), &read["total"]),
        (ids.clone(), &json!(6000))
    );
    assert_eq!(order_ids(&post(shop.on(0)).expect(200)), ids);
    // The first payment, delivered again, is no second payment for the order that has another reference.
    assert_eq!(order_ids(&pay(shop.on(0)).expect(200)), ids);
    assert_eq!(history(&api, &ids[0]), "confirmed");

    act(&api, &ids[0], "cancel", json!({})).refused("conflict", "itinerary");
    let cancelled = act_on_itinerary(&api, &booked, "cancel", json!({})).expect(200);
    assert_eq!(order_ids(&cancelled), ids);
    assert_includes(shop.audit(), json!({"orders": 5, "sold": 0}));
}

#[test]
fn erasing_the_buyer_on_the_old_run_leaves_the_new_order_and_a_clean_audit() {
    let shop = two_trains(alone(), "A", json!({}));
    let api = shop.on(0);
    let old = travel(&api, "secret-ann", "early", "A", "C").created();
    let new = exchange(&api, &old, json!({"train": "late"})).created();
    assert_eq!(cancel_run(&shop, "early")["orders"], json!([]));
    assert_eq!(erase(&shop, "secret-ann")["erased"], 1);
    let erased = shows_order(&api, &old, json!({"replaced_by": new}));
    assert!(!erased.to_string().contains("secret-"), "{erased}");
    shows_order(
        &api,
        &new,
        json!({"buyer": "secret-ann", "status": "confirmed"}),
    );
    assert_eq!(shop.audit()["sold"], 1);
}
