//! A train stays one train, with its code and its sold seats, however a new release describes it.

use crate::import_feeds::*;
use crate::support::*;

const NUMBERLESS: &str = "Ash-Cedar-0800";
const STATIONS: [&str; 3] = ["Ash", "Birch", "Cedar"];

#[test]
fn a_train_without_a_number_survives_new_ids_a_number_and_a_prefix() {
    let shop = node();
    imported(&shop, &feed_of(&["t1,,r,both 8:00"]), &[]);
    sell_out(&shop, NUMBERLESS, FIRST);
    says(
        import(&shop, &feed_of(&["t2,,r,both 8:00"]), &[]),
        0,
        "0 created, 0 changed, 1 unchanged",
    );
    for (trips, flags) in [
        (&["x,,r,first 8:00", "y,,r,second 8:00"][..], &[][..]),
        (&["x,,r,both 8:00", "copy,,g,first 8:00"], &[]),
        (&["x,7,r,both 8:00"], &[]),
        (&["x,8,g,both 8:00"], &[]),
        (
            &["x,8,g,both 8:00"],
            &["--prefix=w-", "--same-feed-as=Ash-Cedar-0800"],
        ),
        (
            &["x,8,g,both 8:00"],
            &["--number-column=trip_id", "--prefix=w-"],
        ),
        (&["z,,r,both 8:00"], &["--prefix=w-"]),
    ] {
        imported(&shop, &feed_of(trips), flags);
        assert_eq!(codes(&shop), json!([NUMBERLESS]), "{trips:?} {flags:?}");
        assert_only_train_is_full(&shop, NUMBERLESS, FIRST);
    }
    shop.audit();
}

#[test]
fn trains_of_one_number_keep_their_codes_when_their_trips_swap_ids() {
    let shop = node();
    let to_birch = "a@8:00 b@9:00";
    imported(
        &shop,
        &feed_of(&["t1,5,r,both 8:00", &format!("t2,5,r,both {to_birch}")]),
        &["--allow-similar"],
    );
    assert_eq!(codes(&shop), json!(["5-0800", "5-0800-2"]));
    let code = trains_on(&shop, FIRST)[0].as_str().unwrap().to_owned();
    sell_out(&shop, &code, FIRST);
    let swapped = feed_of(&["t2,5,r,both 8:00", &format!("t1,5,r,both {to_birch}")]);
    says(
        import(&shop, &swapped, &["--allow-similar"]),
        0,
        "2 unchanged",
    );
    says(
        import(&shop, &feed_of(&["t9,5,r,both 8:00"]), &[]),
        0,
        "1 removed",
    );
    assert_only_train_is_full(&shop, &code, FIRST);
}

#[test]
fn a_second_train_with_the_same_number_leaves_the_first_its_code() {
    let shop = node();
    imported(&shop, &feed_of(&["t1,5,r,both 8:00"]), &[]);
    sell_out(&shop, "5", FIRST);
    imported(
        &shop,
        &feed_of(&["t1,5,r,both 6:00", "t2,5,r,both 8:00"]),
        &[],
    );
    assert_eq!(trains_on(&shop, FIRST), json!(["5-0600", "5"]));
    assert_eq!(order_both_seats(&shop, "5", FIRST).outcome(), "sold_out");
}

#[test]
fn trains_of_the_first_release_keep_their_codes_date_by_date() {
    let shop = node();
    store_legacy_train(&shop, "monday-trip", 8, &[FIRST], STATIONS);
    store_legacy_train(&shop, "tuesday-trip", 8, &[SECOND], STATIONS);
    store_legacy_train(&shop, "dropped-trip", 15, &[SECOND], STATIONS);
    sell_out(&shop, "monday-trip", FIRST);
    sell_out(&shop, "tuesday-trip", SECOND);
    let feed = feed_of(&["new,12,r,both 8:00"]);
    says(
        import(&shop, &feed, &[]),
        0,
        "0 created, 2 changed, 0 unchanged, 1 removed",
    );
    assert_only_train_is_full(&shop, "monday-trip", FIRST);
    assert_only_train_is_full(&shop, "tuesday-trip", SECOND);
    assert_eq!(
        shop.on(0).get("/v1/trains/monday-trip").expect(200)["title"],
        "12"
    );
    says(import(&shop, &feed, &[]), 0, "2 unchanged");
}

#[test]
fn of_two_stored_copies_of_a_train_the_one_with_tickets_stays() {
    let shop = node();
    store_legacy_train(&shop, "t1", 8, &[FIRST, SECOND], STATIONS);
    store_legacy_train(&shop, "t2", 8, &[FIRST, SECOND], STATIONS);
    store_legacy_train(&shop, "t3", 8, &[FIRST, SECOND], STATIONS);
    sell_out(&shop, "t2", FIRST);
    let oversold = sell_out(&shop, "t3", FIRST);
    let feed = feed_of(&["t1,,r,both 8:00"]);
    says(
        import(&shop, &feed, &[]),
        1,
        "trains t2 and t3 both have tickets on 2040-02-06",
    );
    assert_eq!(trains_on(&shop, FIRST).as_array().unwrap().len(), 3);
    says(import(&shop, &feed, &["--match=t2=t1"]), 0, &oversold);
    assert_only_train_is_full(&shop, "t2", FIRST);
    // What has been settled is not asked again.
    says(import(&shop, &feed, &[]), 0, "0 created, 0 changed");
    assert_only_train_is_full(&shop, "t2", FIRST);
}

#[test]
fn coupled_portions_are_two_trains_and_are_not_guessed_at() {
    let shop = node();
    imported(
        &shop,
        &feed_of(&["a,1,r,both 8:00", "b,2,r,both 8:00"]),
        &[],
    );
    sell_out(&shop, "2", FIRST);
    says(
        import(
            &shop,
            &feed_of(&["a,2,r,both 8:00", "b,1,r,both 8:00"]),
            &[],
        ),
        0,
        "2 unchanged",
    );
    let renumbered = feed_of(&["a,11,r,both 8:00", "b,12,r,both 8:00"]);
    says(
        import(&shop, &renumbered, &[]),
        1,
        "train 2 has tickets on 2040-02-06, and could now be trip `a` or trip `b`",
    );
    imported(&shop, &renumbered, &["--match=2=12"]);
    assert_eq!(codes(&shop), json!(["1", "2"]));
    assert_eq!(shop.on(0).get("/v1/trains/2").expect(200)["title"], "12");
    says(import(&shop, &renumbered, &[]), 0, "2 unchanged");
}

#[test]
fn an_option_picks_the_column_with_the_numbers() {
    let shop = node();
    let feed = feed_of(&["OCESN6641F4939323:2025-07-17T23:13:36Z,6641,r,both 8:00"]);
    let feed = replaced(feed, "trips.txt", "trip_short_name", "trip_headsign");
    says(
        import(&shop, &feed, &["--number-column=headsign"]),
        1,
        "trips.txt, line 1: the header has no column headsign",
    );
    imported(&shop, &feed, &["--number-column=trip_headsign"]);
    assert_eq!(codes(&shop), json!(["6641"]));
    imported(&shop, &feed, &[]);
    assert_eq!(codes(&shop), json!(["6641"]));
}

#[test]
fn long_ids_and_numbers_give_short_codes() {
    let shop = node();
    let long = "x".repeat(140);
    let feed = feed_of(&[
        format!("{long},,r,both 8:00"),
        format!("t2,{long}2,r,both 12:00"),
        format!("t3,{long}3,r,both 16:00"),
    ]);
    imported(&shop, &feed, &[]);
    let cut = &long[..48];
    assert_eq!(
        trains_on(&shop, FIRST),
        json!([NUMBERLESS, cut, format!("{cut}-1600")])
    );
    says(import(&shop, &feed, &[]), 0, "3 unchanged");
}

#[test]
fn every_train_of_a_dense_line_is_found_again_when_ids_and_times_all_change() {
    let shop = node();
    let release = |name: &str, shift: usize| {
        let trip = |at: usize| {
            let minute = at * 3 + shift;
            format!(
                "{name}{},,r,both {}:{:02}",
                at * 7 % 450,
                minute / 60,
                minute % 60
            )
        };
        feed_of(&(0..450).map(trip).collect::<Vec<_>>())
    };
    says(import(&shop, &release("old", 0), &[]), 0, "450 created");
    sell_out(&shop, NUMBERLESS, FIRST);
    says(
        import(&shop, &release("new", 1), &["--retime"]),
        0,
        "0 created, 450 changed, 0 unchanged, 0 removed",
    );
    let train = shop
        .on(0)
        .get(&format!("/v1/trains/{NUMBERLESS}"))
        .expect(200);
    assert_eq!(train["stops"][0]["departs"], "08:01");
}
