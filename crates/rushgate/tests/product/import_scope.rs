//! An import leaves alone what is not its own: other feeds, hand-made trains, and what its filter leaves out.

use crate::import_feeds::*;
use crate::support::*;

const RED: &str = "t1,1,r,both 8:00";

#[test]
fn trains_of_other_feeds_and_hand_made_ones_are_left_alone() {
    let shop = node();
    store_legacy_train(&shop, "hand", 5, &[FIRST], ["Ash", "Birch", "Cedar"]);
    shop.admin()
        .patch("/v1/trains/hand", json!({"source": null}))
        .expect(200);
    imported(&shop, &feed_of(&[RED, "t2,2,r,both 9:00"]), &[]);
    imported(
        &shop,
        &of_agency(feed_of(&["t1,3,r,both 10:00"]), "Hillside"),
        &[],
    );
    imported(&shop, &feed_of(&["t1,1,r,both 11:00"]), &["--prefix=x-"]);
    let mut other_routes = feed_of(&["t1,4,blue,both 12:00"]);
    other_routes.insert("routes.txt", "route_id\nblue\n".into());
    says(
        import(&shop, &other_routes, &["--feed=blue"]),
        0,
        "Trains of this agency that come from another feed, and are left alone: 1, 2, x-1",
    );
    assert_eq!(
        trains_on(&shop, FIRST),
        json!(["hand", "1", "2", "3", "x-1", "4"])
    );

    says(import(&shop, &feed_of(&[RED]), &[]), 0, "1 removed");
    assert_eq!(
        trains_on(&shop, FIRST),
        json!(["hand", "1", "3", "x-1", "4"])
    );
    says(
        import(&shop, &feed_of(&[RED, "t7,hand,r,both 20:00"]), &[]),
        1,
        "the code of train hand, which was not imported",
    );
}

#[test]
fn a_feed_with_the_same_route_ids_and_times_at_other_stations_is_another_feed() {
    let shop = node();
    imported(&shop, &feed_of(&["t1,1,r,both 8:00"]), &[]);
    let elsewhere = "a,Dale,50,9,\nb,Elm,50.4497,9,\nc,Fir,50.8993,9,\n";
    let feed = with_stops(feed_of(&["t1,2,r,both 8:00"]), elsewhere);
    says(
        import(&shop, &feed, &[]),
        0,
        "1 created, 0 changed, 0 unchanged, 0 removed",
    );
    assert_eq!(trains_on(&shop, FIRST), json!(["1"]));
}

#[test]
fn a_train_that_two_feeds_have_is_sold_once() {
    let shop = node();
    imported(
        &shop,
        &feed_of(&[RED, "t2,2,r,both 9:00", "t3,3,r,both 10:00"]),
        &[],
    );
    let second = feed_of(&[RED, "t4,4,r,both 14:00"]);
    says(
        import(&shop, &second, &["--prefix=x-"]),
        0,
        "Skipped trips that another feed already has as train 1",
    );
    assert_eq!(trains_on(&shop, FIRST), json!(["1", "2", "3", "x-4"]));
}

#[test]
fn a_renamed_agency_does_not_put_its_trains_on_sale_again() {
    let shop = node();
    let feed = feed_of(&["t1,,r,both 8:00"]);
    imported(&shop, &feed, &[]);
    sell_out(&shop, "Ash-Cedar-0800", FIRST);
    let renamed = of_agency(feed, "Forest Rail");
    says(
        import(&shop, &renamed, &[]),
        1,
        "came from a feed of `Woodland`",
    );
    imported(&shop, &renamed, &["--former-agency=Woodland"]);
    says(import(&shop, &renamed, &[]), 0, "1 unchanged");
    assert_only_train_is_full(&shop, "Ash-Cedar-0800", FIRST);
}

#[test]
fn only_dropped_trains_inside_the_filter_stop() {
    let shop = node();
    let dropped = [
        "t2,2,r,both 10:00",
        "t3,3,g,both 12:00",
        "t4,4,g,both 14:00",
    ];
    imported(
        &shop,
        &feed_of(&[&[RED, "t5,5,g,both 16:00"][..], &dropped].concat()),
        &[],
    );
    let next = feed_of(&[RED, "t5,5,g,both 16:30"]);
    says(
        import(&shop, &next, &["--route=Red"]),
        0,
        "stay on sale since the filter leaves them out: 3, 4",
    );
    assert_eq!(codes(&shop), json!(["1", "3", "4", "5"]));
    imported(&shop, &next, &["--train=3"]);
    assert_eq!(codes(&shop), json!(["1", "4", "5"]));
    let unselected = shop.on(0).get("/v1/trains/5").expect(200);
    assert_eq!(unselected["stops"][0]["departs"], "16:00");

    let without_green = replaced(feed_of(&[RED]), "routes.txt", "g,Green\n", "");
    imported(&shop, &without_green, &["--route=Green"]);
    assert_eq!(codes(&shop), json!(["1"]));
    says(
        import(&shop, &without_green, &["--route=Green"]),
        1,
        "no such route",
    );
}

#[test]
fn a_route_filter_does_not_reach_the_runs_of_a_number_on_another_route() {
    let (red, green) = ("t1,1,r,first 8:00", "t2,1,g,second 14:00");
    let shop = node();
    imported(&shop, &feed_of(&[red, green]), &["--route=Red"]);
    assert_eq!(trains_on(&shop, SECOND), json!([]));
    imported(&shop, &feed_of(&[red, green]), &["--route=Green"]);
    assert_eq!(codes(&shop), json!(["1", "1-1400"]));

    let shop = node();
    imported(&shop, &feed_of(&[red, green]), &[]);
    says(
        import(&shop, &feed_of(&[red]), &["--route=Red"]),
        1,
        "train 1 also has runs on route g",
    );
    assert_eq!(trains_on(&shop, SECOND), json!(["1"]));
    imported(&shop, &feed_of(&[red]), &["--route=Red", "--route=g"]);
    assert_eq!(trains_on(&shop, SECOND), json!([]));
}

#[test]
fn a_trip_that_may_be_a_train_of_another_feed_stops_the_import() {
    let shop = node();
    let code = "Ash-Cedar-0800";
    imported(
        &shop,
        &feed_of(&["t1,,r,both 8:00", "t2,,r,both 15:00"]),
        &[],
    );
    sell_out(&shop, code, FIRST);
    let mut next = feed_of(&["t9,,blue,both 8:05"]);
    next.insert("routes.txt", "route_id\nblue\n".into());
    says(
        import(&shop, &next, &["--retime", "--feed=blue"]),
        1,
        "trip `t9` has much the same stations and times as train Ash-Cedar-0800",
    );
    imported(&shop, &next, &["--retime", "--match=Ash-Cedar-0800=t9"]);
    assert_only_train_is_full(&shop, code, FIRST);
}

#[test]
fn a_node_replaces_a_train_of_another_source_only_if_the_request_names_that_source() {
    let shop = node();
    store_legacy_train(&shop, "1", 8, &[FIRST, SECOND], ["Ash", "Birch", "Cedar"]);
    sell_out(&shop, "1", SECOND);
    let listed = shop.admin().get("/v1/trains?details=true").expect(200)["trains"][0].clone();
    assert_eq!(listed["runs_with_tickets"], json!([SECOND]));
    let mut train = listed["definition"].clone();
    train["source"] = "new".into();
    for (previous, status) in [
        (json!({}), 409),
        (json!({"1": "other"}), 409),
        (json!({"1": "Woodland: 1"}), 200),
    ] {
        let body = json!({"trains": {"1": train}, "previous_sources": previous});
        shop.admin().post("/v1/trains", body).expect(status);
    }
}
