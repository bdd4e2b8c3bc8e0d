//! Asking for one seat and no other.

use crate::queues::{assert_clean, cancel, order_of, shows_statuses};
use crate::support::*;
use crate::travel::*;

on_every_store_but_mysql!(of_all_who_race_for_one_seat_one_gets_it);

/// Cars 1 and 2 are second class, with ten rows each. Car 3 is first class.
fn coaches() -> Value {
    let car =
        |number, class| json!({"number": number, "class": class, "rows": 10, "columns": "ABC DF"});
    let cars = [car(1, "second"), car(2, "second"), car(3, "first")];
    with(
        line("A 08:00, B 09:00, C 10:00", "A"),
        json!({"cars": cars}),
    )
}

fn running(plan: Plan, members: Value) -> Shop {
    railway(plan, &[("T", with(coaches(), members))])
}

fn ask(shop: &Shop, buyer: &str, passengers: &[&str]) -> Answer {
    order(&shop.on(0).buyer(buyer), ride("T", "A", "C", passengers))
}

fn of_all_who_race_for_one_seat_one_gets_it(plan: Plan) {
    let shop = running(plan, json!({}));
    let answers = race(12, |racer| {
        let buyer = shop.on(racer).buyer(racer);
        order(&buyer, ride("T", "A", "C", &["p:2-7C"]))
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "conflict")),
        (1, 11)
    );
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn each_passenger_gets_the_exact_seat_that_they_name_and_the_map_shows_it() {
    let shop = running(alone(), json!({}));
    let sold = ask(&shop, "ann", &["ann:2-7C", "bo:1-10F"]).expect(201);
    assert_eq!(seats_of(&sold), "2-7C 1-10F");
    assert_eq!(sold["seat_choice"], "honoured");
    await_free(&shop.on(0), "T", "A", "C", 98);
    let map = shop
        .on(0)
        .get(&run_path("T", "/seats?from=A&to=C"))
        .expect(200);
    let seats = map["cars"][1]["seats"].as_array().unwrap();
    let taken: Vec<_> = seats.iter().filter(|it| it["free"] == false).collect();
    assert_includes(json!(taken), json!([{"row": 7, "column": "C"}]));
}

#[test]
fn an_exact_seat_is_refused_if_any_leg_of_it_is_taken_or_it_is_blocked() {
    let shop = running(alone(), json!({}));
    let api = shop.on(0);
    let between =
        |buyer: &str, from, to| order(&api.buyer(buyer), ride("T", from, to, &["p:2-7C"]));
    between("ann", "B", "C").created();
    ask(&shop, "bob", &["a:2-7B", "b:2-7C"]).refused("conflict", "7C");
    assert_eq!(seats_of(&between("cy", "A", "B").expect(201)), "2-7C");

    let block = run_path("T", "/blocks/2-7B");
    shop.admin().send("PUT", &block, "").expect(200);
    ask(&shop, "bob", &["a:2-7B"]).refused("conflict", "7B");
    shop.admin().send("DELETE", &block, "").expect(200);
    ask(&shop, "bob", &["a:2-7B"]).created();
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn a_taken_exact_seat_is_a_conflict_also_on_a_full_train() {
    let shop = railway(alone(), &[("T", line("A 08:00, C 10:00", "A"))]);
    ask(&shop, "ann", &["ann:1-1A"]).created();
    ask(&shop, "bob", &["bob:1-1A"]).refused("conflict", "1A");
}

#[test]
fn passengers_who_choose_nothing_sit_next_to_the_one_with_an_exact_seat() {
    let shop = running(alone(), json!({}));
    let pair = ask(&shop, "ann", &["bo", "ann:2-7D"]).expect(201);
    assert_eq!(seats_of(&pair), "2-7F 2-7D");
    let three = ask(&shop, "cy", &["a:2-4B", "b", "c"]).expect(201);
    let seats = seats_of(&three);
    assert!(
        ["2-4B 2-4A 2-4C", "2-4B 2-4C 2-4A"].contains(&&*seats),
        "{seats}"
    );
}

#[test]
fn a_party_with_an_exact_seat_is_seated_even_if_the_rest_must_go_to_another_car() {
    let car = |number| json!({"number": number, "class": "second", "rows": 1, "columns": "A"});
    let shop = running(alone(), json!({"cars": [car(1), car(2)]}));
    ask(&shop, "ann", &["a:2-1A", "b", "c"]).refused("sold_out", "");
    let pair = ask(&shop, "ann", &["a:2-1A", "b"]).expect(201);
    assert_eq!(seats_of(&pair), "2-1A 1-1A");
}

#[test]
fn a_relative_choice_without_a_front_row_is_refused() {
    let shop = running(alone(), json!({}));
    for party in [&["a:C7"][..], &["a:C2"], &["a:C7", "b:D7"], &["a:C7", "b"]] {
        for exact_seats in [false, true] {
            let body = with(
                ride("T", "A", "C", party),
                json!({"exact_seats": exact_seats}),
            );
            order(&shop.on(0).buyer("ann"), body).refused("invalid", "seat");
        }
    }
    let staggered = ask(&shop, "ann", &["a:D2", "b:C1"]).expect(201);
    assert_eq!(staggered["seat_choice"], "honoured");
    assert_eq!(shop.audit()["orders"], 1);
}

#[test]
fn a_seat_that_is_misspelt_missing_repeated_or_mixed_with_a_relative_choice_is_invalid() {
    let shop = running(alone(), json!({}));
    for seat in [
        "9-1A",
        "2-11A",
        "2-0A",
        "2-7E",
        "3-1A",
        "7C",
        "2-C7",
        "2-7",
        "-7C",
        "2-7CC",
        "2-7Ç",
        "",
        "99999999999-1A",
        "2-99999999999A",
    ] {
        ask(&shop, "ann", &[&format!("a:{seat}")]).refused("invalid", "passengers[0].seat");
    }
    ask(&shop, "ann", &["a:2-7C", "b:2-7C"]).refused("invalid", "passengers[1].seat");
    ask(&shop, "ann", &["a:2-7C", "b:D1"]).refused("invalid", "seat");
    ask(&shop, "ann", &["a:D1", "b:2-7C"]).refused("invalid", "seat");
    assert_eq!(shop.audit()["orders"], 0);
}

#[test]
fn a_repeat_gets_its_exact_seat_again_and_another_seat_is_another_request() {
    let shop = running(alone(), json!({}));
    let ann = shop.on(0).buyer("ann").key("k");
    let post = |passenger| {
        let body = crate::trains::trip("A", "C", &[passenger]);
        ann.post(&run_path("T", "/orders"), body)
    };
    let sold = post("ann:2-7C").expect(201);
    assert_eq!(post("ann:2-7C").expect(200), sold);
    post("ann:1-7C").refused("key_reused", "");
}

#[test]
fn an_entry_waits_for_its_exact_seat_and_lets_others_pass() {
    let train = with(
        line("A 08:00, C 10:00", "AB"),
        json!({"waiting_list": true}),
    );
    let mut shop = railway(alone(), &[("T", train)]);
    let window = ask(&shop, "window", &["p:1-1A"]).created();
    let aisle = ask(&shop, "aisle", &["p:1-1B"]).created();
    for (buyer, passenger) in [("ann", "p:1-1A"), ("bob", "p:1-1B"), ("cy", "p")] {
        wait_for_ride(&shop.on(0).buyer(buyer), ride("T", "A", "C", &[passenger]));
    }
    shop.nodes[0].restart();
    let (api, list) = (shop.on(0), run_path("T", "/entries"));
    cancel(&api, &aisle);
    let listed = shows_statuses(&api, &list, &["waiting", "served", "waiting"]);
    assert_eq!(listed[0]["passengers"][0]["seat"], "1-1A");
    cancel(&api, &window);
    let listed = shows_statuses(&api, &list, &["served", "served", "waiting"]);
    assert_eq!(seats_of(&order_of(&api, &listed[0])), "1-1A");
    assert_clean(&shop);
}

#[test]
fn an_entry_for_a_taken_seat_waits_while_the_other_seats_are_sold() {
    let shop = running(alone(), json!({"waiting_list": true}));
    let api = shop.on(0);
    let holder = ask(&shop, "holder", &["p:2-7C"]).created();
    wait_for_ride(&api.buyer("ann"), ride("T", "A", "C", &["p:2-7C"]));
    ask(&shop, "bob", &["p"]).created();
    cancel(&api, &holder);
    ask(&shop, "cy", &["p:2-7C"]).refused("conflict", "7C");
    let listed = shows_statuses(&api, &run_path("T", "/entries"), &["served"]);
    assert_eq!(seats_of(&order_of(&api, &listed[0])), "2-7C");
    assert_clean(&shop);
}

#[test]
fn a_late_payment_revives_an_exact_seat_only_on_that_seat() {
    let shop = running(alone(), json!({"hold_seconds": 1}));
    let api = shop.on(0);
    let [taken, free] = [("ann", "p:2-7C"), ("bob", "p:2-8C")]
        .map(|(buyer, passenger)| ask(&shop, buyer, &[passenger]).created());
    for id in [&taken, &free] {
        shows_order(&api, id, json!({"status": "expired"}));
    }
    edit_train(&shop, "T", json!({"hold_seconds": 0}));
    ask(&shop, "cy", &["p:2-7C"]).created();
    act(&api, &taken, "confirm", json!({})).refused("hold_expired", "");
    let revived = act(&api, &free, "confirm", json!({})).expect(200);
    assert_eq!(seats_of(&revived), "2-8C");
    assert_clean(&shop);
}
