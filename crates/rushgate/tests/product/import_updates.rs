//! Releases that drop trains or dates, or move times.

use crate::import_feeds::*;
use crate::support::*;

const EARLY: &str = "t1,1,r,both 8:00";
const LATE: &str = "t2,2,r,both 14:00";

#[test]
fn a_dropped_train_stops_selling_and_its_tickets_are_listed() {
    let shop = node();
    imported(&shop, &feed_of(&[EARLY, LATE, "t3,3,r,both 18:00"]), &[]);
    let order = sell_out(&shop, "2", FIRST);
    let listing = format!("2 on {FIRST}: 2 sold, 0 held; orders {order}");
    says(
        import(&shop, &feed_of(&[EARLY]), &["--dry-run"]),
        0,
        &listing,
    );
    assert_eq!(trains_on(&shop, SECOND), json!(["1", "2", "3"]));

    let output = imported(&shop, &feed_of(&[EARLY]), &[]);
    assert!(
        output.contains(&listing) && output.contains("stop selling: 2, 3"),
        "{output}"
    );
    assert_eq!(trains_on(&shop, SECOND), json!(["1"]));
    for train in ["2", "3"] {
        assert_ne!(order_both_seats(&shop, train, SECOND).status, 201);
    }
    let kept = shop
        .on(0)
        .shop()
        .get(&format!("/v1/orders/{order}"))
        .expect(200);
    assert_eq!(kept["status"], "confirmed");

    // Once nobody has a ticket, nothing is left of the train.
    act(&shop.on(0), &order, "cancel", json!({})).expect(200);
    imported(&shop, &feed_of(&[EARLY]), &[]);
    assert_eq!(codes(&shop), json!(["1"]));
    shop.audit();
}

#[test]
fn a_train_or_a_date_that_comes_back_has_its_seats_still_sold() {
    let shop = node();
    let other = "t9,9,r,second 20:00";
    imported(&shop, &feed_of(&[EARLY, other]), &[]);
    let order = sell_out(&shop, "1", FIRST);
    for without in [&["t1,1,r,second 8:00", other][..], &[other]] {
        says(import(&shop, &feed_of(without), &[]), 0, &order);
        assert_eq!(trains_on(&shop, FIRST), json!([]));
        imported(&shop, &feed_of(without), &[]);
        imported(&shop, &feed_of(&["back,,r,both 8:00", other]), &[]);
        assert_only_train_is_full(&shop, "1", FIRST);
    }
}

#[test]
fn a_trip_that_is_now_skipped_stops_selling() {
    let shop = node();
    imported(&shop, &feed_of(&[EARLY]), &[]);
    let order = sell_out(&shop, "1", FIRST);
    let output = imported(&shop, &feed_of(&["t1,1,r,both a@8:00"]), &[]);
    assert!(
        output.contains("fewer than two stops") && output.contains(&order),
        "{output}"
    );
    assert_eq!(trains_on(&shop, SECOND), json!([]));
}

#[test]
fn a_feed_that_has_ended_stops_nothing() {
    let shop = node();
    imported(&shop, &feed_of(&[EARLY]), &[]);
    let old = replaced(feed_of(&[EARLY]), "calendar_dates.txt", "2040", "2020");
    says(import(&shop, &old, &[]), 1, "ended on 2020-02-07");
    assert_eq!(trains_on(&shop, FIRST), json!(["1"]));
}

#[test]
fn times_move_for_sold_tickets_only_with_retime() {
    for (number, code, time) in [("1", "1", "11:00"), ("", "Ash-Cedar-0800", "08:07")] {
        let shop = node();
        imported(&shop, &feed_of(&[format!("t1,{number},r,both 8:00")]), &[]);
        let order = sell_out(&shop, code, FIRST);
        let moved = feed_of(&[&format!("t5,{number},r,both {time}"), "t6,6,r,second 20:00"]);
        let refusal = format!("give --retime to move the tickets too: {code} on {FIRST}");
        says(import(&shop, &moved, &[]), 1, &refusal);
        assert_eq!(codes(&shop), json!([code]));

        says(
            import(&shop, &moved, &["--retime"]),
            0,
            "The tickets of 1 run get new times",
        );
        let departs_at = format!("{FIRST}T{time}:00+00:00");
        shows(
            &shop.on(0).shop(),
            &format!("/v1/orders/{order}"),
            json!({"departs_at": departs_at}),
        );
        assert_only_train_is_full(&shop, code, FIRST);
        shop.audit();
    }
}

#[test]
fn a_stop_that_a_ticket_needs_cannot_be_dropped() {
    let shop = node();
    imported(&shop, &feed_of(&[EARLY]), &[]);
    sell_out(&shop, "1", FIRST);
    let cut_short = feed_of(&["t1,1,r,both a@8:00 b@9:00", LATE]);
    says(
        import(&shop, &cut_short, &["--retime"]),
        1,
        "1 on 2040-02-06",
    );
    assert_eq!(codes(&shop), json!(["1"]));
}

#[test]
fn a_feed_that_starts_later_leaves_the_dates_before_it_on_sale() {
    let shop = node();
    imported(&shop, &feed_of(&[EARLY, LATE]), &[]);
    sell_out(&shop, "2", FIRST);
    let mut next = feed_of(&["t1,1,r,second 9:00"]);
    next.insert(
        "calendar_dates.txt",
        "service_id,date,exception_type\nsecond,20400207,1\n".into(),
    );
    next.insert("feed_info.txt", "feed_start_date\n20400207\n".into());
    let output = imported(&shop, &next, &[]);
    assert!(!output.contains("discontinued"), "{output}");
    let departures = |date| column(&journeys(&shop, "Ash", "Cedar", date), "departs_at");
    assert_eq!(
        departures(FIRST),
        json!(["2040-02-06T08:00:00+00:00", "2040-02-06T14:00:00+00:00"])
    );
    assert_eq!(departures(SECOND), json!(["2040-02-07T09:00:00+00:00"]));
    says(import(&shop, &next, &[]), 0, "2 unchanged");
}

/// Passes requests on to the node, but of those that store trains only the first.
fn node_that_breaks_off(shop: &Shop) -> Mock {
    let url = shop.nodes[0].url();
    let stores = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let forward = move |request: axum::extract::Request| async move {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let is_store =
            serde_json::from_slice::<Value>(&body).is_ok_and(|it| it["dry_run"] == false);
        if is_store && stores.fetch_add(1, std::sync::atomic::Ordering::SeqCst) > 0 {
            return (axum::http::StatusCode::BAD_GATEWAY, Default::default());
        }
        let request = reqwest::Client::new().request(head.method, format!("{url}{}", head.uri));
        let answer = request
            .headers(head.headers)
            .body(body)
            .send()
            .await
            .unwrap();
        (answer.status(), answer.bytes().await.unwrap())
    };
    Mock::start(axum::Router::new().fallback(forward))
}

#[test]
fn an_import_that_breaks_off_has_stopped_old_trains_before_it_starts_new_ones() {
    let shop = node();
    let release = |trip: &str| {
        let others =
            (0..250).map(|at| format!("o{at},O{at},r,second {}:{:02}", 12 + at / 60, at % 60));
        feed_of(&others.chain([trip.to_owned()]).collect::<Vec<_>>())
    };
    imported(&shop, &release("t1,Z,r,first 8:00"), &[]);
    let order = sell_out(&shop, "Z", FIRST);
    // Too much has changed for this to be recognised as the same train.
    let next = release("t2,A,r,first 6:00");
    let mock = node_that_breaks_off(&shop);
    let (status, output) = import_through(&shop, &mock.url, &next, &[]);
    assert!(
        status == 1 && output.contains("broke off") && output.contains(&order),
        "{output}"
    );
    assert_eq!(trains_on(&shop, FIRST), json!([]));
    imported(&shop, &next, &[]);
    assert_eq!(trains_on(&shop, FIRST), json!(["A"]));
}
