//! Types of passenger who pay a part of the fare.

use crate::queues::{assert_clean, cancel, order_of, shows_statuses};
use crate::support::*;
use crate::trains::journeys;
use crate::travel::*;

/// The full fare from A to B in second class is 1001.
fn train() -> Value {
    let mut train = line("A 08:00, B 09:00", "ABCDE");
    train["fares"]["per_km"]["second"] = "0.1001".into();
    train["fares"]["concessions"] = json!({"child": 50, "infant": 0, "senior": 33});
    train
}

fn party(passengers: Value) -> Value {
    with(ride("T", "A", "B", &[]), json!({"passengers": passengers}))
}

fn family() -> Value {
    party(json!([{"id": "ann"}, {"id": "bo", "type": "child"},
        {"id": "cy", "type": "infant"}, {"id": "di", "type": "senior"}]))
}

fn typed_prices() -> Value {
    json!([{"type": null, "price": 1001}, {"type": "child", "price": 501},
        {"type": "infant", "price": 0}, {"type": "senior", "price": 330}])
}

#[test]
fn each_type_pays_its_percentage_rounded_half_up_and_its_ticket_shows_the_type() {
    let mut shop = railway(alone(), &[("T", train())]);
    let sold = order(&shop.on(0).buyer("ann"), family()).expect(201);
    let expected = json!({"total": 1832, "tickets": typed_prices()});
    assert_includes(sold.clone(), expected.clone());

    edit_train(
        &shop,
        "T",
        json!({"fares": {"concessions": {"child": null, "senior": 90}}}),
    );
    shop.nodes[0].restart();
    let (api, id) = (shop.on(0), sold["id"].as_str().unwrap());
    shows_order(&api, id, expected.clone());
    assert_includes(events(&api, 1)[0]["order"].clone(), expected);
    assert_includes(tickets_of(&api, id), typed_prices());
    let rest = act(&api, id, "refund", json!({"passenger": "bo"})).expect(200);
    assert_eq!(rest["total"], 1331);
    assert_clean(&shop);
}

#[test]
fn the_search_gives_the_price_of_each_concession_in_each_class() {
    let shop = railway(alone(), &[("T", train())]);
    assert_includes(
        journeys(&shop.on(0), &format!("from=A&to=B&date={DATE}")),
        json!([{"classes": {
            "second": {"price": 1001, "concessions": {"child": 501, "infant": 0, "senior": 330}},
            "first": {"price": 2500, "concessions": {"child": 1250, "infant": 0, "senior": 825}}}}]),
    );
}

#[test]
fn the_export_has_each_passengers_type_and_price() {
    let shop = railway(alone(), &[("T", train())]);
    order(&shop.on(0).buyer("ann"), family()).created();
    for tickets in [false, true] {
        let query = format!("train=T&run={DATE}&tickets={tickets}");
        let rows = exported(&shop.on(0), &query);
        assert_eq!(
            column(&rows, "passenger_type"),
            json!(["", "child", "infant", "senior"])
        );
        assert_eq!(column(&rows, "price"), json!(["1001", "501", "0", "330"]));
    }
}

#[test]
fn an_entry_keeps_its_types_and_is_passed_over_while_the_train_lacks_one() {
    let train = with(train(), json!({"waiting_list": true}));
    let mut shop = railway(alone(), &[("T", train)]);
    let holder = ride("T", "A", "B", &["a", "b"]);
    let holder = order(&shop.on(0).buyer("holder"), holder).created();
    wait_for_ride(&shop.on(0).buyer("ann"), family());
    edit_train(
        &shop,
        "T",
        json!({"fares": {"concessions": {"child": null}}}),
    );
    shop.nodes[0].restart();
    let (api, list) = (shop.on(0), run_path("T", "/entries"));
    cancel(&api, &holder);
    let listed = shows_statuses(&api, &list, &["waiting"]);
    assert_eq!(listed[0]["passengers"][1]["type"], "child");

    edit_train(&shop, "T", json!({"fares": {"concessions": {"child": 50}}}));
    let listed = shows_statuses(&api, &list, &["served"]);
    assert_includes(
        order_of(&api, &listed[0]),
        json!({"tickets": typed_prices()}),
    );
    assert_clean(&shop);
}

#[test]
fn another_type_under_the_same_idempotency_key_is_another_request() {
    let shop = railway(alone(), &[("T", train())]);
    let ann = shop.on(0).buyer("ann").key("k");
    let post = |kind: &str| {
        let passengers = json!([{"id": "bo", "type": kind}]);
        let body = json!({"from": "A", "to": "B", "class": "second", "passengers": passengers});
        ann.post(&run_path("T", "/orders"), body)
    };
    let sold = post("child").expect(201);
    assert_eq!(post("child").expect(200), sold);
    post("infant").refused("key_reused", "");
}

#[test]
fn a_type_that_the_train_does_not_have_is_invalid() {
    let listed = with(train(), json!({"waiting_list": true}));
    let free = with(train(), json!({"fares": null}));
    let shop = railway(alone(), &[("T", listed), ("free", free)]);
    let ann = shop.on(0).buyer("ann");
    for kind in [json!("dog"), json!("Child"), json!(""), json!(50)] {
        let passengers = json!([{"id": "ann"}, {"id": "bo", "type": kind}]);
        order(&ann, party(passengers.clone())).refused("invalid", "passengers[1].type");
        let entry = json!({"from": "A", "to": "B", "class": "second", "passengers": passengers});
        ann.post(&run_path("T", "/entries"), entry)
            .refused("invalid", "passengers[1].type");
    }
    order(&ann, with(family(), json!({"train": "free"}))).refused("invalid", "passengers[1].type");
    assert_eq!(shop.audit()["orders"], 0);
}

#[test]
fn a_train_has_up_to_32_concessions_each_a_whole_percentage() {
    let shop = alone().start();
    let put = |concessions: Value| {
        let mut train = train();
        train["fares"]["concessions"] = concessions;
        shop.admin().put("/v1/trains/T", train)
    };
    let types = |count| (0..count).map(|it| (format!("type{it}"), 100)).collect();
    for bad in [
        json!({"child": -1}),
        json!({"child": 12.5}),
        json!({"child": "50"}),
        json!({"child": 4_000_000_000u64}),
        json!({"": 50}),
        json!(["child"]),
        types(33),
    ] {
        put(bad).refused("invalid", "concessions");
    }
    put(types(32)).expect(201);
}
