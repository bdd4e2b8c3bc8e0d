//! An import stops if it would leave one train on sale twice.

use crate::import_feeds::*;
use crate::support::*;

#[test]
fn two_trips_that_look_like_one_train_stop_the_import() {
    for twin in [
        "t2,1,r,first a@8:00 b@9:00 c@10:01",
        "t2,1,r,first a@8:00 c@10:00",
        "t2,,r,first a@8:00 b@9:01 c@10:00",
    ] {
        let shop = node();
        let feed = feed_of(&["t1,1,r,both 8:00", twin]);
        says(
            import(&shop, &feed, &[]),
            1,
            "much the same stations and times as trip",
        );
        assert_eq!(codes(&shop), json!([]));
        imported(&shop, &feed, &["--skip-trip=t2"]);
        assert_eq!(trains_on(&shop, FIRST), json!(["1"]));
        says(
            import(&shop, &feed, &["--allow-similar"]),
            0,
            "Imported: 2 trains; 1 created",
        );
    }
}

#[test]
fn a_run_after_midnight_is_not_sold_again_under_the_next_date() {
    let shop = node();
    imported(&shop, &feed_of(&["t1,1,r,first 24:10"]), &[]);
    let order = sell_out(&shop, "1", FIRST);
    let mut next = feed_of(&["t1,1,r,second 0:10"]);
    next.insert("feed_info.txt", "feed_start_date\n20400207\n".into());
    says(import(&shop, &next, &[]), 1, "give --start-date 2040-02-06");
    let start = "--start-date=2040-02-06";
    says(
        import(&shop, &next, &[start]),
        1,
        "written with another service date",
    );
    assert_eq!(trains_on(&shop, SECOND), json!(["1"]));
    says(import(&shop, &next, &[start, "--allow-drops"]), 0, &order);
    assert_eq!(journeys(&shop, "Ash", "Cedar", SECOND).len(), 1);
}

#[test]
fn a_run_is_not_sold_again_in_another_time_zone() {
    let shop = node();
    imported(&shop, &feed_of(&["t1,,r,both 8:00"]), &[]);
    sell_out(&shop, "Ash-Cedar-0800", FIRST);
    let next = replaced(
        feed_of(&["t1,,r,both 17:00"]),
        "agency.txt",
        "UTC",
        "Asia/Tokyo",
    );
    says(import(&shop, &next, &[]), 1, "or time zone");
    assert_only_train_is_full(&shop, "Ash-Cedar-0800", FIRST);
}

#[test]
fn a_filter_does_not_add_a_moved_trip_beside_the_train_that_it_was() {
    let shop = node();
    let code = "Ash-Cedar-0800";
    imported(&shop, &feed_of(&["t1,,r,both 8:00"]), &[]);
    sell_out(&shop, code, FIRST);
    let moved = feed_of(&["t1,,r,both 8:40"]);
    says(
        import(&shop, &moved, &["--train=t1"]),
        1,
        "which the filter leaves on sale",
    );
    imported(
        &shop,
        &moved,
        &["--train=t1", "--match=Ash-Cedar-0800=t1", "--retime"],
    );
    assert_only_train_is_full(&shop, code, FIRST);
}

#[test]
fn a_new_agency_name_or_prefix_does_not_sell_a_moved_train_again() {
    let moved = || feed_of(&["t1,1,r,both 8:20"]);
    for (feed, prefix) in [
        (of_agency(moved(), "Forest Rail"), "--prefix=x-"),
        (moved(), "--prefix="),
        (moved(), "--prefix=y-"),
    ] {
        let shop = node();
        imported(&shop, &feed_of(&["t1,1,r,both 8:00"]), &["--prefix=x-"]);
        sell_out(&shop, "x-1", FIRST);
        says(
            import(&shop, &feed, &[prefix, "--retime"]),
            1,
            "give --same-feed-as 'x-1'",
        );
        says(
            import(&shop, &feed, &[prefix, "--feed=other"]),
            1,
            "give --match 'x-1=t1'",
        );
        imported(&shop, &feed, &[prefix, "--retime", "--same-feed-as=x-1"]);
        assert_only_train_is_full(&shop, "x-1", FIRST);
    }
}

#[test]
fn the_case_and_unicode_form_of_an_agency_do_not_matter() {
    let shop = node();
    imported(
        &shop,
        &of_agency(feed_of(&["t1,,r,both 8:00"]), "Société"),
        &[],
    );
    sell_out(&shop, "Ash-Cedar-0800", FIRST);
    let next = of_agency(feed_of(&["t1,,r,both 8:05"]), "SOCIE\u{301}TE\u{301}");
    imported(&shop, &next, &["--retime"]);
    assert_only_train_is_full(&shop, "Ash-Cedar-0800", FIRST);
}
