//! A station with a new name is told from another station that takes its place.

use crate::import_feeds::*;
use crate::support::*;

const TRIP: &str = "t1,1,r,both 8:00";

fn sold_out_shop(feed: &Feed) -> Shop {
    let shop = node();
    imported(&shop, feed, &[]);
    sell_out(&shop, "1", FIRST);
    shop
}

#[test]
fn another_station_at_the_same_distance_is_not_a_new_name() {
    let shop = sold_out_shop(&feed_of(&[TRIP]));
    let diverted = feed_of(&["t1,1,r,both a@8:00 b@9:00 d@10:00"]);
    let both = with_stops(diverted, &format!("{STOPS}d,Dale,45.4497,9.64,\n"));
    let without_cedar = replaced(both.clone(), "stops.txt", "c,Cedar,45.8993,9,\n", "");
    let with_brackets = replaced(both.clone(), "stops.txt", "Dale", "Cedar (Lake)");
    for feed in [both, without_cedar, with_brackets] {
        says(
            import(&shop, &feed, &[]),
            1,
            "it would no longer go from Ash to Cedar",
        );
    }
}

#[test]
fn tickets_do_not_follow_a_name_to_a_namesake() {
    let stops = format!("{STOPS}a2,Ash,44.928,9,\n");
    let shop = sold_out_shop(&with_stops(feed_of(&[TRIP]), &stops));
    let next = with_stops(feed_of(&["t1,1,r,both a2@8:00 b@9:00 c@10:00"]), &stops);
    says(import(&shop, &next, &[]), 1, "another stop named Ash");
    imported(&shop, &next, &["--renamed=Ash=Ash"]);
    assert_only_train_is_full(&shop, "1", FIRST);
}

#[test]
fn stations_are_known_by_their_coordinates_when_every_name_and_route_changes() {
    let shop = sold_out_shop(&feed_of(&[TRIP]));
    let stops = "a,North,45,9,\nb,Middle,45.4497,9,\nc,South,45.8993,9,\n";
    let mut next = with_stops(feed_of(&["t2,,x,both 8:00"]), stops);
    next.insert("routes.txt", "route_id\nx\n".into());
    says(import(&shop, &next, &[]), 0, "Ash (now North)");
    assert_only_train_is_full(&shop, "1", FIRST);
}

#[test]
fn without_recorded_coordinates_the_operator_names_a_renamed_station_once() {
    let shop = node();
    store_legacy_train(&shop, "1", 8, &[FIRST], ["Ash", "Birch", "Cedar"]);
    store_legacy_train(&shop, "2", 12, &[FIRST], ["Ash", "Birch", "Cedar"]);
    sell_out(&shop, "1", FIRST);
    let next = feed_of(&[TRIP, "t2,2,r,both 12:00"]);
    let next = replaced(next, "stops.txt", "Cedar", "Cedar Hill");
    says(import(&shop, &next, &[]), 1, "give --renamed");
    imported(&shop, &next, &["--renamed=Cedar=Cedar Hill"]);
    says(import(&shop, &next, &[]), 0, "2 unchanged");
    assert_eq!(order_both_seats(&shop, "1", FIRST).outcome(), "sold_out");
}
