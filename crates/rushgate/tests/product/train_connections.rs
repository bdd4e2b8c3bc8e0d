//! Finding journeys with one change.

use rushgate_testkit::process::wait_for;

use crate::queues::text;
use crate::support::*;
use crate::trains::journeys;
use crate::travel::*;

/// Trains with one second-class seat, by code and calls.
fn network(trains: &[(&str, &str)]) -> Shop {
    let trains = trains.iter().map(|(code, calls)| (*code, line(calls, "A")));
    railway(alone(), &trains.collect::<Vec<_>>())
}

pub fn connections(api: &Api, query: &str) -> Vec<Value> {
    let answer = api.get(&format!("/v1/journeys?changes=1&{query}"));
    answer.expect(200)["connections"]
        .as_array()
        .unwrap()
        .clone()
}

/// The connections from A to C, each as its trains and the station between them: `in B on`.
fn found(shop: &Shop, more: &str) -> Vec<String> {
    let describe = |connection: &Value| {
        let (first, second) = (&connection["trips"][0], &connection["trips"][1]);
        assert_eq!(first["to"], second["from"]);
        [&first["train"], &first["to"], &second["train"]]
            .map(text)
            .join(" ")
    };
    let query = format!("from=A&to=C&date={DATE}{more}");
    let connections = connections(&shop.on(0), &query);
    connections.iter().map(describe).collect()
}

fn await_found(shop: &Shop, expected: &[&str]) {
    wait_for(&format!("the connections {expected:?}"), || {
        (found(shop, "") == expected).then_some(())
    });
}

#[test]
fn a_connection_has_two_trips_like_direct_journeys_and_can_be_booked_as_it_is() {
    let shop = network(&[("in", "A 08:00, B 09:00"), ("on", "B 09:20, C 10:00")]);
    let api = shop.on(0);
    let direct = |between: &str| journeys(&api, &format!("{between}&date={DATE}")).remove(0);
    let query = format!("from=A&to=C&date={DATE}");
    let offered = connections(&api, &query);
    assert_includes(offered.clone(), json!([{"wait_seconds": 1200}]));
    let trips = [direct("from=A&to=B"), direct("from=B&to=C")];
    assert_eq!(offered[0]["trips"], json!(trips));
    for without in ["", "&changes=0"] {
        let answer = api.get(&format!("/v1/journeys?{query}{without}"));
        assert_eq!(answer.expect(200), json!({"journeys": []}));
    }
    let trips = trips.map(|it| {
        json!({"train": it["train"], "run": it["run"], "from": it["from"], "to": it["to"],
            "departs_at": it["departs_at"], "class": "second", "passengers": [{"id": "ann"}]})
    });
    assert_eq!(book(&api.buyer("ann"), &trips).expect(201)["total"], 2000);
}

#[test]
fn changing_takes_five_minutes_or_the_longest_time_that_a_train_or_the_search_asks_for() {
    let shop = network(&[
        ("in", "A 08:00, B 09:00"),
        ("1m", "B 09:01, C 10:01"),
        ("short", "B 09:04:59, C 10:04"),
        ("5m", "B 09:05, C 10:05"),
        ("10m", "B 09:10, C 10:10"),
        ("20m", "B 09:20, C 10:20"),
    ]);
    let at_b =
        |train, members: Value| edit_train(&shop, train, json!({"stations": {"B": members}}));
    assert_eq!(found(&shop, ""), ["in B 5m"]);
    assert_eq!(found(&shop, "&min_change_seconds=0"), ["in B 5m"]);
    assert_eq!(found(&shop, "&min_change_seconds=600"), ["in B 10m"]);
    assert_eq!(found(&shop, "&min_change_seconds=601"), ["in B 20m"]);
    at_b("1m", json!({"change_seconds": 60}));
    assert_eq!(found(&shop, ""), ["in B 1m"]);
    at_b("in", json!({"change_seconds": 600}));
    assert_eq!(found(&shop, "&min_change_seconds=60"), ["in B 10m"]);
    at_b("10m", json!({"change_seconds": 601}));
    assert_eq!(found(&shop, ""), ["in B 20m"]);
    at_b("10m", json!({"change_seconds": null}));
    at_b("10m", json!({"changing": false}));
    assert_eq!(found(&shop, ""), ["in B 20m"]);
    at_b("in", json!({"changing": false}));
    assert_eq!(found(&shop, ""), [""; 0]);
}

#[test]
fn the_second_train_may_leave_after_midnight_but_within_24_hours() {
    let shop = network(&[("in", "A 22:00, B 23:50"), ("on", "B 00:10, C 01:00")]);
    let search = |date: &str| connections(&shop.on(0), &format!("from=A&to=C&date={date}"));
    assert_includes(
        search(DATE),
        json!([{"wait_seconds": 1200, "trips": [{"run": DATE}, {"run": NEXT_DATE}]}]),
    );
    assert_eq!(search(NEXT_DATE), [Value::Null; 0]);
    let leaving = |calls| {
        edit_train(
            &shop,
            "on",
            json!({"dates": [NEXT_DATE], "stops": stops(calls)}),
        )
    };
    leaving("B 23:50, C 24:50");
    assert_includes(search(DATE), json!([{"wait_seconds": 86_400}]));
    leaving("B 23:50:01, C 24:50");
    assert_eq!(search(DATE), [Value::Null; 0]);
}

#[test]
fn both_trains_may_have_set_out_days_before_the_traveller_boards() {
    let train = |date, calls| with(line(calls, "A"), json!({"dates": [date]}));
    let trains = [
        ("in", train("2040-01-30", "X 10:00, A 58:00, B 110:00")),
        ("on", train("2040-01-29", "Y 10:00, B 135:00, C 136:00")),
    ];
    let shop = railway(alone(), &trains);
    let search = |date: &str| connections(&shop.on(0), &format!("from=A&to=C&date={date}"));
    assert_includes(
        search(DATE),
        json!([{"wait_seconds": 3600, "trips": [{"run": "2040-01-30"},
            {"run": "2040-01-29", "departs_at": "2040-02-03T15:00:00+00:00"}]}]),
    );
    assert_eq!(search("2040-01-30"), [Value::Null; 0]);
}

#[test]
fn trains_in_different_time_zones_connect_by_the_instant_and_not_by_the_clock() {
    let train =
        |zone, date, calls| with(line(calls, "A"), json!({"timezone": zone, "dates": [date]}));
    let trains = [
        ("in", train("Asia/Tokyo", DATE, "A 01:00, B 02:00")),
        // Its clock is later than the arrival's, but it has left two hours before.
        ("gone", train("Pacific/Auckland", DATE, "B 04:00, C 05:00")),
        (
            "on",
            train("Pacific/Honolulu", "2040-01-31", "B 07:30, C 08:30"),
        ),
    ];
    let shop = railway(alone(), &trains);
    assert_includes(
        connections(&shop.on(0), &format!("from=A&to=C&date={DATE}")),
        json!([{"wait_seconds": 1800, "trips": [{"train": "in"},
            {"train": "on", "departs_at": "2040-01-31T07:30:00-10:00"}]}]),
    );
}

#[test]
fn connections_come_by_departure_without_those_that_another_one_beats() {
    let shop = network(&[
        ("late", "A 12:00, B 13:00"),
        ("too-early", "A 07:00, B 08:00"),
        ("early", "A 08:00, B 09:00"),
        ("fast", "B 09:30, C 10:30"),
        ("slow", "B 09:10, C 11:00"),
        ("last", "B 13:30, C 14:30"),
    ]);
    assert_eq!(found(&shop, ""), ["early B fast", "late B last"]);
}

#[test]
fn of_two_stations_where_the_same_trains_meet_the_one_with_more_time_is_given() {
    let shop = network(&[
        ("in", "A 08:00, P 09:00, Q 09:30, R 10:00"),
        ("on", "P 09:10, Q 09:55, R 10:10, C 11:00"),
    ]);
    assert_eq!(found(&shop, ""), ["in Q on"]);
}

#[test]
fn nobody_is_told_to_change_if_staying_aboard_or_waiting_at_the_origin_is_as_good() {
    let shop = network(&[
        ("in", "A 08:00, B 09:00, C 11:00"),
        ("on", "B 09:30, C 11:00"),
    ]);
    let reroute = |train, calls| edit_train(&shop, train, json!({"stops": stops(calls)}));
    assert_eq!(found(&shop, ""), [""; 0]);
    reroute("on", "B 09:30, C 10:59");
    assert_eq!(found(&shop, ""), ["in B on"]);
    reroute("on", "A 08:00, B 09:30, C 10:59");
    assert_eq!(found(&shop, ""), [""; 0]);
    reroute("on", "A 07:59, B 09:30, C 10:59");
    assert_eq!(found(&shop, ""), ["in B on"]);
}

#[test]
fn a_change_needs_a_stop_where_one_may_leave_and_one_where_one_may_board() {
    let calls = ["A 08:00, B 09:00, X 10:00", "Y 08:00, B 09:30, C 10:30"];
    let shop = network(&[("in", calls[0]), ("on", calls[1])]);
    for (train, calls, member, expected) in [
        ("in", calls[0], "leaving", &[][..]),
        ("in", calls[0], "boarding", &["in B on"]),
        ("on", calls[1], "boarding", &[]),
        ("on", calls[1], "leaving", &["in B on"]),
    ] {
        let mut stops = stops(calls);
        stops[1][member] = false.into();
        edit_train(&shop, train, json!({"stops": stops}));
        assert_eq!(found(&shop, ""), expected, "{train} without {member}");
    }
}

#[test]
fn a_full_paused_or_cancelled_train_hides_no_connection_that_can_be_booked() {
    let shop = network(&[
        ("in", "A 08:00, B 09:00"),
        ("first", "B 09:10, C 10:10"),
        ("second", "B 09:20, C 10:20"),
        ("third", "B 09:30, C 10:30"),
        ("fourth", "B 09:40, C 10:40"),
    ]);
    assert_eq!(found(&shop, ""), ["in B first"]);
    cancel_run(&shop, "first");
    await_found(&shop, &["in B second"]);
    fill(&shop, "second", "B", "C");
    await_found(&shop, &["in B second", "in B third"]);
    let offered = connections(&shop.on(0), &format!("from=A&to=C&date={DATE}"));
    assert_eq!(offered[0]["trips"][1]["state"], "sold_out");
    edit_train(&shop, "third", json!({"paused": true}));
    await_found(&shop, &["in B second", "in B fourth"]);
    cancel_run(&shop, "in");
    await_found(&shop, &[]);
}

#[test]
fn a_full_first_train_hides_no_earlier_one_with_seats() {
    let shop = network(&[
        ("early", "A 07:00, B 08:00"),
        ("late", "A 08:00, B 09:00"),
        ("on", "B 09:30, C 10:30"),
    ]);
    assert_eq!(found(&shop, ""), ["late B on"]);
    fill(&shop, "late", "A", "B");
    await_found(&shop, &["early B on", "late B on"]);
}

#[test]
fn a_change_is_offered_where_the_ride_that_would_make_it_needless_is_full() {
    for (first, second, full) in [
        (
            "A 08:00, B 09:00, C 10:00",
            "B 09:30, C 10:30",
            ["in", "B", "C"],
        ),
        (
            "A 08:00, B 09:00",
            "A 08:30, B 09:30, C 10:30",
            ["on", "A", "B"],
        ),
    ] {
        let shop = network(&[("in", first), ("on", second)]);
        assert_eq!(found(&shop, ""), [""; 0]);
        fill(&shop, full[0], full[1], full[2]);
        await_found(&shop, &["in B on"]);
    }
}

fn fill(shop: &Shop, train: &str, from: &str, to: &str) {
    for class in ["first", "second"] {
        let ride = with(ride(train, from, to, &[class]), json!({"class": class}));
        order(&shop.on(0).buyer(class), ride).created();
    }
}

#[test]
fn a_train_that_loops_connects_on_each_lap_and_never_with_itself() {
    let shop = network(&[
        ("loop", "A 08:00, B 09:00, A 10:00, B 11:00, X 12:00"),
        ("morning", "B 09:30, C 10:00"),
        ("noon", "B 11:30, C 12:00"),
    ]);
    let search = |to: &str| connections(&shop.on(0), &format!("from=A&to={to}&date={DATE}"));
    assert_includes(
        search("C"),
        json!([{"trips": [{"departs_at": at("08:00"), "arrives_at": at("09:00")}, {"train": "morning"}]},
               {"trips": [{"departs_at": at("10:00"), "arrives_at": at("11:00")}, {"train": "noon"}]}]),
    );
    assert_eq!(search("X"), [Value::Null; 0]);
    assert_eq!(search("B"), [Value::Null; 0]);
}

#[test]
fn a_bad_search_for_connections_names_its_parameter_and_an_odd_one_finds_nothing() {
    let shop = network(&[("in", "A 08:00, B 09:00"), ("on", "B 09:20, C 10:00")]);
    let api = shop.on(0);
    for (query, cause) in [
        ("changes=2", "changes"),
        ("changes=-1", "changes"),
        ("changes=yes", "changes"),
        ("changes=1&min_change_seconds=-1", "min_change_seconds"),
        ("changes=1&min_change_seconds=5m", "min_change_seconds"),
    ] {
        api.get(&format!("/v1/journeys?from=A&to=C&date={DATE}&{query}"))
            .refused("invalid", cause);
    }
    for query in [
        "from=A&to=Nowhere&date=2040-02-01",
        "from=A&to=A&date=2040-02-01",
        "from=A&to=C&date=9999-12-31",
        "from=A&to=C&date=0000-01-01",
        "from=A&to=C&date=2040-02-01&min_change_seconds=86400",
    ] {
        assert_eq!(connections(&api, query), [Value::Null; 0], "{query}");
    }
}
