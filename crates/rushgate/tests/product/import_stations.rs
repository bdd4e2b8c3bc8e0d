//! How stops become stations, with their names and their times to change trains.

use crate::import_feeds::*;
use crate::support::*;

const TRIP: &str = "t1,1,r,both 8:00";

fn stations_of(shop: &Shop, train: &str) -> Value {
    let train = shop.on(0).get(&format!("/v1/trains/{train}")).expect(200);
    column(train["stops"].as_array().unwrap(), "station")
}

fn with_more_stops(trips: &[&str], rows: &str) -> Feed {
    with_stops(feed_of(trips), &format!("{STOPS}{rows}"))
}

#[test]
fn a_station_is_found_by_its_own_name_and_by_that_of_its_platform() {
    let shop = node();
    let feed = with_more_stops(
        &["t1,1,r,both p@8:00 c@10:00"],
        "m,Main Station,45,9,\np,Stuttgart,45,9,m\n",
    );
    imported(&shop, &feed, &[]);
    for name in ["Main Station", "Stuttgart"] {
        assert_eq!(
            column(&journeys(&shop, name, "Cedar", FIRST), "train"),
            json!(["1"])
        );
    }
    let found = shop.on(0).get("/v1/stations?q=stutt");
    assert!(found.text.contains("Main Station"), "{}", found.text);
}

#[test]
fn platforms_of_one_name_are_one_station_whatever_unused_namesakes_there_are() {
    let shop = node();
    let trips = [TRIP, "t2,2,r,both a2@12:00 c@14:00"];
    imported(
        &shop,
        &with_more_stops(&trips, "a2,Ash,45.0001,9,\nfar,Ash,52,13,\n"),
        &[],
    );
    assert_eq!(trains_on(&shop, FIRST), json!(["1", "2"]));
}

#[test]
fn namesakes_some_kilometres_apart_are_two_stations() {
    let shop = node();
    let trips = ["t1,1,r,both a@8:00@0 b@9:00@50 b2@9:10@58 c@10:00@100"];
    for coordinates in ["45.5216,9", ","] {
        let feed = with_more_stops(&trips, &format!("b2,Birch,{coordinates},\n"));
        imported(&shop, &feed, &["--distance-unit=km"]);
        assert_eq!(
            stations_of(&shop, "1"),
            json!(["Ash", "Birch (b)", "Birch (b2)", "Cedar"])
        );
    }
    let order = order_between(&shop, "1", FIRST, "Ash", "Birch (b2)").expect(201);
    assert_eq!(order["total"], 2 * 580);
}

#[test]
fn quotation_marks_that_are_written_correctly_stay_in_a_name() {
    let shop = node();
    for written in [r#""Birch ""Old Mill"" Halt""#, r#"Birch "Old Mill" Halt"#] {
        imported(
            &shop,
            &replaced(feed_of(&[TRIP]), "stops.txt", "Birch", written),
            &[],
        );
        assert_eq!(stations_of(&shop, "1")[1], r#"Birch "Old Mill" Halt"#);
    }
}

#[test]
fn a_station_keeps_its_name_while_tickets_use_it() {
    let shop = node();
    let trips = ["t1,,r,both 8:00", "t2,2,r,both 12:00"];
    let code = "Ash-Cedar-0800";
    imported(&shop, &feed_of(&trips), &[]);
    let order = sell_out(&shop, code, FIRST);
    let renamed = replaced(feed_of(&trips), "stops.txt", "Ash", "Ashford Central");
    says(import(&shop, &renamed, &[]), 0, "Ash (now Ashford Central)");
    assert_eq!(
        column(&journeys(&shop, "Ashford Central", "Cedar", FIRST), "train"),
        json!([code, "2"])
    );
    assert_eq!(order_both_seats(&shop, code, FIRST).outcome(), "sold_out");

    // A namesake would otherwise add an id to the name.
    let with_namesake = with_more_stops(
        &[trips[0], trips[1], "t3,3,r,both far@5:00 c@7:00"],
        "far,Ash,46.5,9,\n",
    );
    imported(&shop, &with_namesake, &[]);
    assert_eq!(trains_on(&shop, FIRST), json!([code, "2"]));
    assert_eq!(stations_of(&shop, "3")[0], "Ash (far)");

    act(&shop.on(0), &order, "cancel", json!({})).expect(200);
    imported(&shop, &renamed, &[]);
    assert_eq!(stations_of(&shop, code)[0], "Ashford Central");
}

#[test]
fn tickets_keep_the_station_names_of_the_first_release() {
    let shop = node();
    store_legacy_train(&shop, "t1", 8, &[FIRST], ["Ash (a)", "Birch", "Cedar"]);
    store_legacy_train(&shop, "t2", 12, &[FIRST], ["Ash (a2)", "Birch", "Cedar"]);
    order_between(&shop, "t1", FIRST, "Ash (a)", "Cedar").created();
    let trips = ["t1,,r,first 8:00", "t2,,r,first a2@12:00 b@13:00 c@14:00"];
    imported(&shop, &with_more_stops(&trips, "a2,Ash,45.0001,9,\n"), &[]);
    assert_eq!(stations_of(&shop, "t2")[0], "Ash (a)");
    assert_eq!(trains_on(&shop, FIRST), json!(["t1", "t2"]));
}

#[test]
fn transfers_say_how_long_it_takes_to_change_at_a_station() {
    let shop = node();
    let trips = ["t1,1,r,both a@8:00 b1@9:00", "t2,2,g,both b2@9:03 c@10:00"];
    let feed = with_more_stops(&trips, "b1,1,45.4497,9,b\nb2,2,45.4497,9,b\n");
    let header = "from_stop_id,to_stop_id,transfer_type,min_transfer_time,from_route_id";
    for (rows, expected) in [
        ("b,b,2,120", json!({"change_seconds": 120})),
        (
            "b,b,2,120\nb1,b2,2,420\nb2,b1,2,360",
            json!({"change_seconds": 420}),
        ),
        (
            "b1,b1,2,60\nb1,b2,2,60\nb2,b1,2,60\nb2,b2,2,60",
            json!({"change_seconds": 60}),
        ),
        ("b,b,1,", json!({"change_seconds": 0})),
        ("b,b,3,", json!({"changing": false})),
        // These say nothing about the other changes at the station.
        ("b1,b1,2,60", Value::Null),
        ("b,b,1,,g", Value::Null),
        ("b1,b1,3,", Value::Null),
        ("b,c,2,900\nb,gone,2,900", Value::Null),
    ] {
        let mut feed = feed.clone();
        feed.insert("transfers.txt", format!("{header}\n{rows}\n"));
        imported(&shop, &feed, &[]);
        for train in ["1", "2"] {
            let train = shop.on(0).get(&format!("/v1/trains/{train}")).expect(200);
            assert_eq!(train["stations"]["Birch"], expected, "{rows}");
        }
    }
}
