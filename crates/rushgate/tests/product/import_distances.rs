//! Wrong distances and coordinates never become fares.

use crate::import_feeds::*;
use crate::support::*;

fn price(shop: &Shop, train: &str, to: &str) -> u64 {
    let found = journeys(shop, "Ash", to, FIRST);
    let journey = found.iter().find(|it| it["train"] == train).unwrap();
    journey["classes"]["second"]["price"].as_u64().unwrap()
}

/// Train `number`, which leaves at that hour and has these distances.
fn trip(number: usize, [a, b, c]: [&str; 3]) -> String {
    let (second, third) = (number + 1, number + 2);
    format!("t{number},{number},r,both a@{number}:00@{a} b@{second}:00@{b} c@{third}:00@{c}")
}

#[test]
fn a_trip_with_wrong_distances_among_many_goes_by_straight_lines() {
    let shop = node();
    let wrong = [
        ["0", "0", "0"],
        ["0", "0", "110"],
        ["0", "55", "55"],
        ["0", "90", "55"],
        ["0", "55000", "110000"],
        ["0", "0.055", "0.11"],
        ["0", "55", "390"],
        ["0", "160", "320"],
    ];
    let distances = |at: usize| wrong.get(at).copied().unwrap_or(["0", "55", "110"]);
    let trips: Vec<_> = (0..40).map(|at| trip(at, distances(at))).collect();
    says(
        import(&shop, &feed_of(&trips), &[]),
        0,
        "Corrected the distances of",
    );
    for train in 0..wrong.len() {
        assert_eq!(price(&shop, &train.to_string(), "Birch"), 500, "{train}");
        assert_eq!(price(&shop, &train.to_string(), "Cedar"), 1000, "{train}");
    }
    assert_eq!(price(&shop, "20", "Cedar"), 1100);
}

#[test]
fn a_trip_through_a_misplaced_stop_is_skipped_and_the_stop_is_named() {
    let shop = node();
    let slow = "t1,1,r,both a@8:00 b@14:00 c@20:00";
    for (trip, right, wrong, stop) in [
        (
            "t1,1,r,both 8:00",
            "45.4497,9",
            "45.4497,14.1",
            "Birch (stops.txt, line 3)",
        ),
        (
            slow,
            "45.4497,9",
            "45.4497,10.66",
            "Birch (stops.txt, line 3)",
        ),
        (
            "t1,1,r,both 8:00",
            "45.8993,9",
            "48.6,9",
            "Cedar (stops.txt, line 4)",
        ),
        (slow, "45.4497,9", "49.05,9", "Birch (stops.txt, line 3)"),
        (
            "t1,1,r,both 8:00",
            "45.8993,9",
            "49.5,9",
            "Cedar (stops.txt, line 4)",
        ),
        (slow, "45.4497,9", "45,9", "Birch (stops.txt, line 3)"),
        (slow, "45.4497,9", "0,0", "Birch (stops.txt, line 3)"),
    ] {
        let feed = replaced(feed_of(&[trip]), "stops.txt", right, wrong);
        let (status, output) = import(&shop, &feed, &[]);
        assert!(
            status == 1 && output.contains("Skipped trips") && output.contains(stop),
            "{output}"
        );
    }
    // Train 3 alone would not show that Birch is misplaced.
    let feed = feed_of(&[
        "t1,1,r,both 8:00",
        "t2,2,r,both a@12:00 c@14:00",
        "t3,3,r,both a@15:00 b@19:00",
    ]);
    imported(
        &shop,
        &replaced(feed, "stops.txt", "45.4497,9", "45.4497,14.1"),
        &[],
    );
    assert_eq!(codes(&shop), json!(["2"]));
}

#[test]
fn the_feeds_own_distances_stand_in_for_a_misplaced_stop() {
    let shop = node();
    let feed = feed_of(&[trip(8, ["0", "55", "110"])]);
    let feed = replaced(feed, "stops.txt", "45.4497,9", "45.4497,14.1");
    says(
        import(&shop, &feed, &[]),
        1,
        "--distance-unit to go by shape_dist_traveled",
    );
    says(
        import(&shop, &feed, &["--distance-unit=km"]),
        0,
        "Birch (stops.txt, line 3)",
    );
    assert_eq!(price(&shop, "8", "Cedar"), 1100);
}

#[test]
fn a_trip_is_skipped_if_either_its_distances_or_its_coordinates_could_be_the_wrong_ones() {
    let shop = node();
    let feed = feed_of(&[trip(8, ["0", "55", "110"])]);
    let feed = replaced(feed, "stops.txt", "45.8993,9", "47.5,9");
    says(
        import(&shop, &feed, &["--distance-unit=km"]),
        1,
        "to Cedar (stops.txt, line 4) by shape_dist_traveled, but 228 km by the coordinates",
    );
}

#[test]
fn two_misplaced_stops_in_a_row_are_found() {
    let feed = feed_of(&["t1,1,r,both a@8:00 b@12:00 c@16:00 d@20:00"]);
    let stops = "a,Ash,45,9,\nb,Birch,45.45,14,\nc,Cedar,45.9,14,\nd,Dale,46.35,9,\n";
    says(
        import(&node(), &with_stops(feed, stops), &[]),
        1,
        "Skipped trips that call at Birch",
    );
}

#[test]
fn distances_that_fit_no_unit_stop_the_import() {
    let shop = node();
    let feed = feed_of(&[trip(8, ["0", "35", "70"])]);
    says(import(&shop, &feed, &[]), 1, "fits neither km nor m");
    for (unit, expected) in [("--distance-unit=mi", 1127), ("--distance-unit=none", 1000)] {
        imported(&shop, &feed, &[unit]);
        assert_eq!(price(&shop, "8", "Cedar"), expected);
    }
}

#[test]
fn a_distance_far_from_the_stored_one_needs_confirming() {
    let shop = node();
    let feed = feed_of(&["t1,1,r,both a@8:00 c@14:00"]);
    imported(&shop, &feed, &[]);
    let moved = replaced(feed, "stops.txt", "45.8993,9", "48.597,9");
    says(
        import(&shop, &moved, &[]),
        1,
        "would be 400 km, but is 100 km",
    );
    assert_eq!(price(&shop, "1", "Cedar"), 1000);
    imported(&shop, &moved, &["--trust-stop=Cedar"]);
    assert_eq!(price(&shop, "1", "Cedar"), 4000);
}

#[test]
fn stops_next_door_and_a_trusted_out_and_back_route_are_imported() {
    let shop = node();
    let feed = feed_of(&[
        "t1,1,r,both a@8:00 b@9:00 x@9:01 c@10:00",
        "t2,2,r,both a@12:00 c@14:00 d@16:00",
    ]);
    let feed = with_stops(
        feed,
        &format!("{STOPS}x,Bus Station,45.45,9,\nd,Dale,45,9.38,\n"),
    );
    says(import(&shop, &feed, &[]), 1, "give --trust-stop");
    imported(&shop, &feed, &["--trust-stop=c"]);
    assert_eq!(
        [price(&shop, "1", "Cedar"), price(&shop, "2", "Cedar")],
        [1000; 2]
    );
}

#[test]
fn without_fares_a_trip_needs_no_distances() {
    let shop = node();
    let mut feed = replaced(
        feed_of(&["t1,1,r,both 8:00"]),
        "stops.txt",
        "45.4497,9",
        ",",
    );
    let template = json!({"cars": [{"number": 1, "class": "second", "rows": 1, "columns": "AB"}]});
    feed.insert("template.json", template.to_string());
    imported(&shop, &feed, &[]);
    assert_eq!(trains_on(&shop, FIRST), json!(["1"]));
}
