//! An import knows the trains of its own feed, and stops if it cannot tell whose they are.

use crate::import_feeds::*;
use crate::support::*;

const RED: &str = "t1,1,r,both 8:00";

fn with_routes(trips: &[&str], rows: &str) -> Feed {
    let mut feed = feed_of(trips);
    feed.insert("routes.txt", format!("route_id,route_short_name\n{rows}\n"));
    feed
}

#[test]
fn the_only_train_of_a_feed_stops_when_its_trip_and_route_are_replaced() {
    let shop = node();
    imported(&shop, &feed_of(&[RED]), &[]);
    let order = sell_out(&shop, "1", FIRST);
    let output = imported(&shop, &with_routes(&["t2,2,b,both 14:00"], "b,Blue"), &[]);
    assert!(
        output.contains(&order) && output.contains("Imported: 1 train;"),
        "{output}"
    );
    assert_eq!(trains_on(&shop, FIRST), json!(["2"]));
}

#[test]
fn numbers_identify_a_feed_that_has_new_routes_and_dates() {
    let shop = node();
    imported(
        &shop,
        &feed_of(&["t1,1,r,first 8:00", "t2,2,r,first 14:00"]),
        &[],
    );
    let next = with_routes(&["t1,1,b,second 8:00", "t2,2,b,second 14:00"], "b,Blue");
    says(import(&shop, &next, &[]), 0, "0 created, 2 changed");
}

#[test]
fn a_filter_selects_a_route_or_train_that_the_feed_has_dropped() {
    let all = feed_of(&[RED, "t2,2,g,both 12:00", "t3,3,g,both 16:00"]);
    for (filter, left) in [("--route=Green", json!([])), ("--train=2", json!(["3"]))] {
        let shop = node();
        imported(&shop, &all, &["--route=Green"]);
        imported(&shop, &with_routes(&[RED], "r,Red"), &[filter]);
        assert_eq!(codes(&shop), left);
    }
}

#[test]
fn a_feed_that_shares_a_route_id_and_a_train_with_another_needs_a_name() {
    let shop = node();
    let first = feed_of(&[RED, "t2,2,r,both 10:00", "t3,3,r,both 12:00"]);
    imported(&shop, &first, &[]);
    let second = with_routes(&[RED, "t9,9,r,both 18:00"], "r,Regional");
    says(
        import(&shop, &second, &[]),
        1,
        "unclear whether this feed replaces",
    );
    imported(&shop, &second, &["--feed=regional"]);
    says(import(&shop, &first, &[]), 0, "3 unchanged, 0 removed");
    says(import(&shop, &second, &[]), 1, "with --feed 'regional'");

    let next = with_routes(&["t8,8,x,both 20:00"], "x,Express");
    imported(&shop, &next, &["--feed=regional"]);
    assert_eq!(codes(&shop), json!(["1", "2", "3", "8"]));
}

#[test]
fn an_import_under_another_prefix_or_name_removes_no_train() {
    let first = feed_of(&[RED, "t2,2,r,both 10:00", "t3,3,r,both 12:00"]);
    let second = feed_of(&[RED, "t2,2,r,both 10:00", "t9,9,r,both 18:00"]);
    for (prefix, added) in [("--prefix=b-", "b-9"), ("--prefix=a-", "a-9")] {
        let shop = node();
        imported(&shop, &first, &["--prefix=a-"]);
        says(
            import(&shop, &second, &["--prefix=b-"]),
            1,
            "with --prefix 'a-'",
        );
        imported(&shop, &second, &[prefix, "--feed=b"]);
        assert_eq!(codes(&shop), json!(["a-1", "a-2", "a-3", added]));
    }
}

#[test]
fn a_train_of_the_first_release_at_other_stations_is_asked_about() {
    for (flag, left) in [
        ("--same-feed-as=2", json!(["1"])),
        ("--feed=main", json!(["1", "2"])),
    ] {
        let shop = node();
        store_legacy_train(&shop, "1", 8, &[FIRST], ["Ash", "Birch", "Cedar"]);
        store_legacy_train(&shop, "2", 12, &[FIRST], ["Dale", "Elm", "Fir"]);
        says(
            import(&shop, &feed_of(&[RED]), &[]),
            1,
            "give --same-feed-as '2'",
        );
        imported(&shop, &feed_of(&[RED]), &[flag]);
        assert_eq!(codes(&shop), left);
    }
}
