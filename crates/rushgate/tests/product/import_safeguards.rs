//! Releases that would stop many runs, or runs outside their own dates.

use crate::import_feeds::*;
use crate::support::*;

/// Train 1 runs daily between two days of February 2040.
fn running(from: u32, until: u32) -> Feed {
    let mut feed = feed_of(&["t1,1,r,daily 8:00"]);
    let header =
        "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date";
    let row = format!("daily,1,1,1,1,1,1,1,204002{from:02},204002{until:02}");
    feed.insert("calendar.txt", format!("{header}\n{row}\n"));
    feed
}

fn sold_out_shop() -> (Shop, String) {
    let shop = node();
    imported(&shop, &running(1, 10), &[]);
    let order = sell_out(&shop, "1", FIRST);
    (shop, order)
}

#[test]
fn next_weeks_timetable_does_not_cancel_this_week() {
    let (shop, _) = sold_out_shop();
    let mut next = running(11, 17);
    says(import(&shop, &next, &[]), 1, "give --start-date 2040-02-11");
    imported(&shop, &next, &["--start-date=2040-02-11"]);
    assert_only_train_is_full(&shop, "1", FIRST);

    // The feed also has services that start earlier, but no trip uses them.
    next.insert("feed_info.txt", "feed_start_date\n20400211\n".into());
    says(import(&shop, &next, &[]), 0, "1 unchanged");
    assert_only_train_is_full(&shop, "1", FIRST);
}

#[test]
fn a_release_that_ends_before_sold_runs_needs_confirming() {
    let (shop, order) = sold_out_shop();
    says(
        import(&shop, &running(1, 3), &[]),
        1,
        "may be an old release",
    );
    assert_only_train_is_full(&shop, "1", FIRST);
    says(import(&shop, &running(1, 3), &["--allow-drops"]), 0, &order);
    assert_eq!(trains_on(&shop, FIRST), json!([]));
}

#[test]
fn dropping_more_than_half_of_ten_trains_needs_confirming() {
    let shop = node();
    let trips: Vec<_> = (0..10)
        .map(|at| format!("t{at},{at},r,both {at}:00"))
        .collect();
    imported(&shop, &feed_of(&trips), &[]);
    says(
        import(&shop, &feed_of(&trips[..5]), &["--dry-run"]),
        0,
        "5 removed",
    );
    says(
        import(&shop, &feed_of(&trips[..4]), &[]),
        1,
        "6 of the feed's 10 stored trains",
    );
    says(
        import(&shop, &feed_of(&trips[..4]), &["--allow-drops"]),
        0,
        "6 removed",
    );
}

#[test]
fn a_paused_train_is_still_paused_after_its_trip_was_skipped() {
    for (number, code) in [("1", "1"), ("", "Ash-Cedar-0800")] {
        let shop = node();
        let feed = feed_of(&[format!("t1,{number},r,both 8:00")]);
        let path = format!("/v1/trains/{code}");
        imported(&shop, &feed, &[]);
        shop.admin()
            .patch(&path, json!({"paused": true}))
            .expect(200);
        let broken = replaced(feed.clone(), "stops.txt", "45.4497,9", "45.4497,14.1");
        says(
            import(&shop, &broken, &[]),
            0,
            "Trains whose trips are skipped",
        );
        imported(&shop, &broken, &[]);
        assert_eq!(trains_on(&shop, FIRST), json!([]));
        imported(&shop, &feed, &[]);
        assert_eq!(trains_on(&shop, FIRST), json!([code]));
        assert_eq!(shop.admin().get(&path).expect(200)["paused"], true);
    }
}
