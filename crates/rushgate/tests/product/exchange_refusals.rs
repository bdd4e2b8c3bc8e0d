//! An exchange that is refused leaves the old order as it was.

use crate::exchanges::two_trains;
use crate::queues::cancel;
use crate::support::*;
use crate::travel::*;

#[test]
fn seats_that_cannot_be_had_get_the_refusal_of_an_order_and_the_old_ones_are_kept() {
    let shop = two_trains(alone(), "AB", json!({"waiting_list": true}));
    let api = shop.on(0);
    let old = order(&api.buyer("ann"), ride("early", "A", "B", &["a", "b"])).created();
    wait_for_ride(&api.buyer("cy"), ride("early", "A", "B", &["cy"]));
    order(&api.buyer("bob"), ride("early", "B", "C", &["bob"])).created();
    let refuses = |body: Value, code: &str| drop(exchange(&api, &old, body).refused(code, ""));
    refuses(json!({"to": "C"}), "sold_out");
    refuses(json!({"class": "first"}), "sold_out");
    refuses(json!({"train": "ghost"}), "not_found");
    refuses(json!({"run": "2040-02-03"}), "not_found");

    let late = || json!({"train": "late"});
    let other = with(ride("late", "A", "B", &["a"]), json!({"class": "first"}));
    let other = order(&api.buyer("ann"), other).created();
    refuses(late(), "conflict");
    cancel(&api, &other);
    edit_train(&shop, "late", json!({"per_buyer": 1}));
    refuses(late(), "limit_reached");
    edit_train(&shop, "late", json!({"per_buyer": 2, "paused": true}));
    refuses(late(), "paused");
    edit_train(
        &shop,
        "late",
        json!({"paused": false, "opens_at": in_seconds(3600)}),
    );
    refuses(late(), "not_open");
    edit_train(&shop, "late", json!({"opens_at": null}));
    cancel_run(&shop, "late");
    refuses(late(), "closed");

    assert_eq!(history(&api, &old), "confirmed");
    assert_includes(shop.audit(), json!({"orders": 3, "sold": 3}));
    exchange(&api, &old, json!({"run": NEXT_DATE})).created();
}

#[test]
fn a_chosen_seat_that_is_taken_refuses_an_exchange() {
    let shop = two_trains(alone(), "AB", json!({}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "early", "A", "C").created();
    order(&api.buyer("bob"), ride("late", "A", "C", &["bob:1-1A"])).created();
    let choosing = |seat: &str, exact_seats: bool| {
        let passengers = json!([{"id": "ann", "seat": seat}]);
        let body = json!({"train": "late", "passengers": passengers, "exact_seats": exact_seats});
        exchange(&api, &old, body)
    };
    choosing("1-1A", false).refused("conflict", "1A");
    choosing("A1", true).refused("conflict", "exact_seats");
    assert_eq!(choosing("A1", false).expect(201)["seat_choice"], "nearest");
}

#[test]
fn only_a_confirmed_order_for_seats_without_a_redeemed_ticket_is_exchanged() {
    let shop = two_trains(alone(), "ABC", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let late = |id: &str| exchange(&api, id, json!({"train": "late"}));
    let id = order(&api.buyer("ann"), ride("early", "A", "C", &["a", "b"])).created();
    late(&id).refused("conflict", "held");
    act(&api, &id, "confirm", json!({})).expect(200);
    act_on_ticket(&api, &tickets_of(&api, &id)[1], "redeem", json!({})).expect(200);
    late(&id).refused("conflict", "redeemed");
    act(&api, &id, "redeem", json!({})).expect(200);
    late(&id).refused("conflict", "redeemed");

    let refunded = travel(&api, "bob", "early", "A", "C").created();
    for action in ["confirm", "refund"] {
        act(&api, &refunded, action, json!({})).expect(200);
    }
    late(&refunded).refused("conflict", "cancelled");
    shop.admin().put(SALE, json!({"stock": 1})).expect(201);
    late(&buy(&api, "ann").created()).refused("conflict", "");
    late(&"0".repeat(id.len())).refused("not_found", "");
    assert_eq!(shop.audit()["orders"], 3);
}

#[test]
fn both_trains_must_have_the_same_currency_or_none() {
    let shop = two_trains(alone(), "AB", json!({}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "early", "A", "C").created();
    for fares in [json!({"currency": "CHF"}), Value::Null] {
        edit_train(&shop, "late", json!({"fares": fares}));
        exchange(&api, &old, json!({"train": "late"})).refused("conflict", "currenc");
    }
    let free = travel(&api, "bob", "late", "A", "C").created();
    exchange(&api, &free, json!({"train": "early"})).refused("conflict", "currenc");
    exchange(&api, &free, json!({"run": NEXT_DATE})).created();
    assert_eq!(history(&api, &old), "confirmed");
}

#[test]
fn an_order_for_a_rehearsal_does_not_become_a_real_ticket() {
    let shop = two_trains(alone(), "A", json!({}));
    edit_train(&shop, "early", json!({"rehearsal": true}));
    let api = shop.on(0);
    let old = travel(&api, "ann", "early", "A", "C").created();
    exchange(&api, &old, json!({"train": "late"})).refused("conflict", "rehearsal");
}

#[test]
fn an_exchange_takes_a_key_and_a_bad_one_names_its_field() {
    let shop = two_trains(alone(), "ABC", json!({}));
    let api = shop.on(0);
    let old = order(&api.buyer("ann"), ride("early", "A", "C", &["a", "b"])).created();
    let path = format!("/v1/orders/{old}/exchange");
    api.post(&path, json!({"train": "late"}))
        .refused("unauthorized", "");
    api.buyer("ann")
        .post(&path, json!({"train": "late"}))
        .refused("forbidden", "");
    let party =
        |ids: &[&str]| json!({"passengers": crate::trains::trip("", "", ids)["passengers"]});
    for (body, cause) in [
        (json!({"colour": "red"}), "colour"),
        (json!({"buyer": "bob"}), "buyer"),
        (json!({"run": "tomorrow"}), "run"),
        (json!({"class": "royal"}), "class"),
        (json!({"from": "C", "to": "A"}), "does not reach A"),
        (json!({"to": "Z"}), "does not stop at Z"),
        (party(&[]), "passengers"),
        (party(&["a"]), "passengers"),
        (party(&["a", "a"]), "passengers"),
        (party(&["a", "stranger"]), "passengers"),
        (party(&["a", "b", "c"]), "passengers"),
        (party(&["a:C7", "b"]), "seat"),
        (
            json!({"passengers": [{"id": "a"}, {"id": "b", "type": "dog"}]}),
            "type",
        ),
    ] {
        exchange(&api, &old, body).refused("invalid", cause);
    }
    assert_eq!(history(&api, &old), "confirmed");
    exchange(&api, &old, party(&["b", "a"])).created();
}
