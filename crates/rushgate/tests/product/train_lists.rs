//! The waiting list of a run.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::queues::*;
use crate::support::*;
use crate::trains::{SEATS, running, train, trip};

on_every_store!(a_freed_seat_goes_leg_by_leg_to_the_first_entries_that_fit);

const TRAIN: &str = "/v1/trains/G1";
const RUN: &str = "/v1/trains/G1/runs/2040-02-01";
pub const RUN_ENTRIES: &str = "/v1/trains/G1/runs/2040-02-01/entries";

fn car(number: u32, class: &str, columns: &str) -> Value {
    json!({"number": number, "class": class, "rows": 1, "columns": columns})
}

/// A train with one row of second-class seats.
pub fn small_train(columns: &str) -> Value {
    let mut definition = train();
    definition["cars"] = json!([car(1, "second", columns)]);
    definition["waiting_list"] = true.into();
    definition
}

fn book(api: &Api, from: &str, to: &str, party: &[&str]) -> String {
    settled(|| api.buyer(party[0]).post(SEATS, trip(from, to, party))).created()
}

/// The first passenger is the buyer.
#[track_caller]
pub fn wait_for_seats(api: &Api, from: &str, to: &str, party: &[&str]) {
    let answer = settled(|| api.buyer(party[0]).post(RUN_ENTRIES, trip(from, to, party)));
    assert_eq!(answer.expect(201)["status"], "waiting");
}

fn a_freed_seat_goes_leg_by_leg_to_the_first_entries_that_fit(plan: Plan) {
    let mut shop = running(plan, small_train("A"));
    let order = book(&shop.on(0), "A", "C", &["holder"]);
    book(&shop.on(0), "C", "D", &["stayer"]);
    let journeys = [
        ("A", "D", "ann"),
        ("B", "C", "bob"),
        ("A", "C", "cy"),
        ("A", "B", "dan"),
    ];
    for (node, (from, to, buyer)) in journeys.into_iter().enumerate() {
        wait_for_seats(&shop.on(node), from, to, &[buyer]);
    }
    shop.nodes[1].restart();
    let api = shop.on(1);
    cancel(&api, &order);
    assert_eq!(owners(&api), ["stayer", "bob", "dan"]);
    let listed = shows_statuses(
        &shop.on(0),
        RUN_ENTRIES,
        &["waiting", "served", "waiting", "served"],
    );
    assert_includes(listed[1].clone(), trip("B", "C", &["bob"]));
    assert_includes(
        order_of(&api, &listed[1]),
        json!({"entry": listed[1]["id"], "from": "B", "to": "C"}),
    );
    shows_nested(
        &api.buyer("cy"),
        &format!("{RUN}/me"),
        json!({"entry": {"position": 2}}),
    );
    assert_clean(&shop);
}

#[test]
fn a_party_is_served_whole_or_passed_over() {
    let shop = running(sqlite().nodes(1), small_train("ABC"));
    let api = shop.on(0);
    let order = book(&api, "A", "D", &["holder", "second", "third"]);
    wait_for_seats(&api, "A", "D", &["ann", "her son"]);
    for buyer in ["bob", "cy"] {
        wait_for_seats(&api, "A", "D", &[buyer]);
    }
    act(&api, &order, "cancel", json!({"passenger": "third"})).expect(200);
    assert_eq!(owners(&api), ["holder", "bob"]);
    cancel(&api, &order);
    let listed = shows_statuses(&api, RUN_ENTRIES, &["served", "served", "waiting"]);
    assert_eq!(
        order_of(&api, &listed[0])["tickets"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_clean(&shop);
}

#[test]
fn an_entry_on_a_run_is_checked_repeated_and_withdrawn_like_one_in_a_sale() {
    let shop = running(sqlite().nodes(1), small_train("A"));
    let api = shop.on(0);
    let enter =
        |buyer: &str, from, to| api.buyer(buyer).post(RUN_ENTRIES, trip(from, to, &[buyer]));
    let served = enter("holder", "A", "D").expect(201);
    assert_eq!(served["status"], "served");
    enter("ann", "C", "A").refused("invalid", "");
    let entry = enter("ann", "A", "B").expect(201);
    assert_eq!(enter("ann", "A", "B").expect(200), entry);
    enter("ann", "A", "C").refused("conflict", "");
    api.buyer("ann").send("DELETE", RUN_ENTRIES, "").expect(204);
    cancel(&api, &text(&served["order"]));
    shows_statuses(&api, RUN_ENTRIES, &["served", "withdrawn"]);
    shows_statuses(&api, "/v1/trains/G1/runs/2040-02-02/entries", &[]);
    shop.admin()
        .patch(TRAIN, json!({"draw": {"at": in_seconds(60)}}))
        .refused("invalid", "draw");
    assert_clean(&shop);
}

#[test]
fn an_added_car_serves_the_entries_of_its_class_before_any_outsider() {
    let shop = running(sqlite(), small_train("A"));
    let api = shop.on(1);
    book(&api, "A", "D", &["holder"]);
    for buyer in ["ann", "bob", "cy"] {
        wait_for_seats(&api, "A", "D", &[buyer]);
    }
    let mut cars = vec![
        car(1, "second", "A"),
        car(2, "first", "AB"),
        car(3, "second", "A"),
    ];
    shop.admin().patch(TRAIN, json!({"cars": cars})).expect(200);
    // Nobody asks about the run.
    await_owners(&api, &["holder", "ann"]);

    cars.push(car(4, "second", "A"));
    shop.admin().patch(TRAIN, json!({"cars": cars})).expect(200);
    let outsider = api.buyer("outsider").key("k");
    settled(|| outsider.post(SEATS, trip("A", "D", &["outsider"]))).refused("sold_out", "");
    shows_statuses(&api, RUN_ENTRIES, &["served", "served", "waiting"]);
    assert_clean(&shop);
}

#[test]
fn an_entry_keeps_its_stations_when_a_stop_is_added_before_them() {
    let mut definition = small_train("A");
    let shop = running(sqlite().nodes(1), definition.clone());
    let api = shop.on(0);
    let order = book(&api, "A", "D", &["holder"]);
    wait_for_seats(&api, "B", "C", &["ann"]);
    let stops = definition["stops"].as_array_mut().unwrap();
    stops.insert(0, json!({"station": "Depot", "departs": "06:00", "km": 0}));
    shop.admin()
        .patch(TRAIN, json!({"stops": stops}))
        .expect(200);
    cancel(&api, &order);
    let listed = shows_statuses(&api, RUN_ENTRIES, &["served"]);
    assert_includes(order_of(&api, &listed[0]), json!({"from": "B", "to": "C"}));
    assert_clean(&shop);
}

#[test]
fn resuming_a_train_serves_its_lists_and_turning_them_off_closes_their_entries() {
    let shop = running(sqlite().nodes(1), small_train("A"));
    let api = shop.on(0);
    let edit = |patch| shop.admin().patch(TRAIN, patch).expect(200);
    let order = book(&api, "A", "D", &["holder"]);
    for buyer in ["ann", "bob"] {
        wait_for_seats(&api, "A", "D", &[buyer]);
    }
    edit(json!({"paused": true}));
    cancel(&api, &order);
    assert_eq!(owners(&api), [""; 0]);
    edit(json!({"paused": false}));
    shows_statuses(&api, RUN_ENTRIES, &["served", "waiting"]);
    edit(json!({"waiting_list": false}));
    shows_statuses(&api, RUN_ENTRIES, &["served", "closed"]);
    edit(json!({"waiting_list": true}));
    shows_statuses(&api, RUN_ENTRIES, &["served", "closed"]);
    assert_clean(&shop);
}

#[test]
fn the_seats_of_a_cancelled_run_go_to_nobody() {
    let shop = running(sqlite().nodes(1), small_train("A"));
    let api = shop.on(0);
    book(&api, "A", "D", &["holder"]);
    wait_for_seats(&api, "A", "D", &["ann"]);
    shop.admin()
        .post(&format!("{RUN}/cancel"), json!({}))
        .expect(200);
    shows_statuses(&api, RUN_ENTRIES, &["closed"]);
    assert_includes(shop.audit(), json!({"orders": 1, "sold": 0}));
}

#[test]
fn an_entry_closes_when_the_train_leaves_its_station_and_an_unblocked_seat_goes_to_the_next() {
    let shop = sqlite().nodes(1).start();
    let departs = TimeZone::UTC.to_datetime(Timestamp::now() + SignedDuration::from_secs(4));
    let stop = |station, hours_later: i8| {
        let (hour, minute) = (departs.hour() + hours_later, departs.minute());
        json!({"station": station, "departs": format!("{hour}:{minute:02}:{:02}", departs.second())})
    };
    let (api, admin) = (shop.on(0), shop.admin());
    let definition = json!({"timezone": "UTC", "dates": [departs.date()], "waiting_list": true,
        "stops": [stop("A", 0), stop("B", 1), stop("C", 2)], "cars": [car(1, "second", "A")]});
    admin.put(TRAIN, definition).expect(201);
    let [block, list] =
        ["blocks/1-1A", "entries"].map(|path| format!("{TRAIN}/runs/{}/{path}", departs.date()));
    admin.send("PUT", &block, "").expect(200);
    let enter = |buyer: &str, from| api.buyer(buyer).post(&list, trip(from, "C", &[buyer]));
    enter("ann", "A").expect(201);
    enter("bob", "B").expect(201);
    assert_eq!(enter("cy", "B").expect(201)["position"], 3);

    shows_statuses(&api, &list, &["closed", "waiting", "waiting"]);
    enter("dan", "A").refused("closed", "");
    admin.send("DELETE", &block, "").expect(200);
    assert_eq!(owners(&api), ["bob"]);
    assert_clean(&shop);
    // The closed entry neither stops its buyer from entering again, nor counts as ahead of anyone.
    assert_eq!(enter("ann", "B").expect(201)["position"], 2);
    assert_eq!(enter("cy", "B").expect(200)["position"], 1);
}
