//! Moving the times of a train that has tickets.

use crate::queues::{assert_clean, cancel};
use crate::support::*;
use crate::travel::*;

pub const BEFORE: &str = "A 08:00, B 09:00, C 10:00, D 11:00";
/// Each leg now has the times that the next one had, and ten minutes more.
pub const AFTER: &str = "A 09:10, B 10:10, C 11:10, D 12:10";

pub fn running(plan: Plan, columns: &str, members: Value) -> Shop {
    railway(plan, &[("T", with(line(BEFORE, columns), members))])
}

fn try_retime(shop: &Shop, patch: Value) -> Answer {
    settled(|| {
        shop.admin()
            .patch("/v1/trains/T?retime=true", patch.clone())
    })
}

#[track_caller]
pub fn retime(shop: &Shop, calls: &str) {
    try_retime(shop, json!({"stops": stops(calls)})).expect(200);
}

pub fn times(departs: &str, arrives: &str) -> Value {
    json!({"departs_at": at(departs), "arrives_at": at(arrives)})
}

#[test]
fn each_live_order_keeps_its_seat_and_price_and_is_told_if_its_own_times_move() {
    let shop = running(alone(), "ABCDE", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let sold = ["held", "confirmed", "redeemed", "cancelled"]
        .map(|buyer| travel(&api, buyer, "T", "A", "D").expect(201));
    let ids = sold.each_ref().map(|order| order["id"].as_str().unwrap());
    let unmoved = travel(&api, "unmoved", "T", "A", "C").created();
    for (id, action) in [(1, "confirm"), (2, "confirm"), (2, "redeem"), (3, "cancel")] {
        act(&api, ids[id], action, json!({})).expect(200);
    }
    let codes = tickets_of(&api, ids[1]);
    let patch = json!({"stops": stops("A 08:00, B 09:05, C 10:00, D 11:10"), "fares": {"per_km": {"second": "9"}}});
    shop.admin()
        .patch("/v1/trains/T", patch.clone())
        .refused("conflict", "times");
    try_retime(&shop, patch).expect(200);

    // Nobody asks about the run until the events have come.
    let retimed = events(&api, 12).split_off(9);
    for (order, status) in sold.iter().zip(["held", "confirmed", "redeemed"]) {
        let event = retimed.iter().find(|it| it["order"]["id"] == order["id"]);
        let kept = json!({"status": status, "tickets": order["tickets"], "total": 3000});
        assert_includes(
            event.unwrap().clone(),
            json!({"type": "order.retimed", "previous": times("08:00", "11:00"), "order": with(kept, times("08:00", "11:10"))}),
        );
    }
    assert_eq!(history(&api, &unmoved), "held");
    assert_eq!(history(&api, ids[3]), "held cancelled");
    shows_order(&api, ids[0], json!({"expires_at": sold[0]["expires_at"]}));
    act(&api, ids[0], "confirm", json!({})).expect(200);
    assert_eq!(
        column(&tickets_of(&api, ids[1]), "code"),
        column(&codes, "code")
    );
    act(&api, ids[2], "unredeem", json!({})).expect(200);
    let rows = exported(&api, &format!("train=T&run={DATE}"));
    assert!(
        rows[0]["arrives_at"].as_str().unwrap().contains("11:10"),
        "{rows:?}"
    );
    assert_clean(&shop);
}

#[test]
fn old_events_keep_the_times_that_they_had_also_after_a_restart() {
    let mut shop = running(alone(), "A", json!({}));
    let id = travel(&shop.on(0), "ann", "T", "A", "B").created();
    retime(&shop, AFTER);
    events(&shop.on(0), 2);
    try_retime(&shop, json!({"timezone": "Europe/Paris"})).expect(200);
    events(&shop.on(0), 3);
    cancel(&shop.on(0), &id);
    shop.nodes[0].restart();
    let in_paris = json!({"departs_at": "2040-02-01T09:10:00+01:00"});
    assert_includes(
        events(&shop.on(0), 4),
        json!([{"type": "order.confirmed", "order": times("08:00", "09:00"), "previous": null},
            {"type": "order.retimed", "order": times("09:10", "10:10"), "previous": times("08:00", "09:00")},
            {"type": "order.retimed", "order": in_paris, "previous": times("09:10", "10:10")},
            {"type": "order.cancelled", "order": in_paris, "previous": null}]),
    );
    assert_clean(&shop);
}

#[test]
fn the_orders_of_every_run_are_retimed_although_the_node_dies_after_the_edit() {
    let mut shop = running(alone(), "A", json!({}));
    let ids = [DATE, NEXT_DATE].map(|run| {
        let ride = with(ride("T", "B", "C", &["ann"]), json!({"run": run}));
        order(&shop.on(0).buyer("ann"), ride).created()
    });
    retime(&shop, AFTER);
    shop.nodes[0].process.kill();
    // The audit may come before the orders have their new times.
    shop.audit();
    shop.nodes[0].restart();
    events(&shop.on(0), 4);
    for id in ids {
        assert_eq!(history(&shop.on(0), &id), "confirmed retimed");
    }
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn a_hold_that_had_expired_is_not_revived_after_retiming() {
    let shop = running(alone(), "A", json!({"hold_seconds": 1}));
    let api = shop.on(0);
    let expired = travel(&api, "ann", "T", "B", "C").created();
    shows_order(&api, &expired, json!({"status": "expired"}));
    retime(&shop, "A 09:00, B 10:00, C 11:00, D 12:00");
    act(&api, &expired, "confirm", json!({})).refused("hold_expired", "");
    assert_eq!(shop.audit()["sold"], 0);
}

#[test]
fn a_retimed_itinerary_is_still_repeated_paid_for_and_exchanged() {
    let shop = running(alone(), "A", json!({"hold_seconds": 600}));
    let api = shop.on(0);
    let timed = with(
        ride("T", "A", "B", &["ann"]),
        json!({"departs_at": at("08:00")}),
    );
    let body = json!({"trips": [timed, ride("T", "C", "D", &["ann"])]});
    let post = || settled(|| api.buyer("ann").key("k").post(ITINERARIES, body.clone()));
    let booked = post().expect(201);
    retime(&shop, AFTER);
    let moved = json!({"orders": [times("09:10", "10:10"), times("11:10", "12:10")]});
    let paid = act_on_itinerary(&api, &booked, "confirm", json!({}));
    assert_includes(paid.expect(200), moved.clone());
    assert_includes(post().expect(200), moved);
    let longer = exchange(&api, &order_ids(&booked)[0], json!({"to": "C"}));
    assert_includes(longer.expect(201), times("09:10", "11:10"));
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn retiming_is_refused_if_a_ticket_would_lose_more_than_its_times() {
    let shop = running(alone(), "AB", json!({}));
    let api = shop.on(0);
    let ann = order(&api.buyer("ann"), ride("T", "A", "B", &["ann:1-1B"])).created();
    order(&api.buyer("bob"), ride("T", "C", "D", &["bob:1-1B"])).created();
    let car =
        |class, columns| json!([{"number": 1, "class": class, "rows": 1, "columns": columns}]);
    let mut no_boarding = stops(AFTER);
    no_boarding[2]["boarding"] = false.into();
    for harm in [
        json!({"dates": [NEXT_DATE]}),
        json!({"cars": car("second", "A")}),
        json!({"cars": car("first", "AB")}),
        json!({"stops": no_boarding}),
        json!({"stops": stops("A 09:10, C 11:10, D 12:10")}),
        json!({"stops": stops("B 09:10, A 10:10, C 11:10, D 12:10")}),
        // Each ticket could still be used, but the two would share a seat from C to B.
        json!({"stops": stops("A 09:10, C 10:10, B 11:10, D 12:10")}),
    ] {
        let patch = with(json!({"stops": stops(AFTER)}), harm);
        try_retime(&shop, patch).refused("conflict", "T on 2040-02-01");
    }
    let patch = json!({"stops": stops(AFTER)});
    shop.admin()
        .patch("/v1/trains/T?retime=false", patch.clone())
        .refused("conflict", "times");
    shop.admin()
        .patch("/v1/trains/T?retime=soon", patch.clone())
        .refused("invalid", "retime");
    api.shop()
        .patch("/v1/trains/T?retime=true", patch)
        .refused("forbidden", "");
    assert_eq!(history(&api, &ann), "confirmed");

    retime(
        &shop,
        "X 07:00, A 09:10, Y 09:30, B 10:10, C 11:10, D 12:10",
    );
    shows_order(&api, &ann, times("09:10", "10:10"));
    order(&api.buyer("cy"), ride("T", "Y", "B", &["cy:1-1B"])).refused("conflict", "1B");
    order(&api.buyer("cy"), ride("T", "X", "A", &["cy:1-1B"])).created();
    assert_clean(&shop);
}

#[test]
#[ignore = "needs faketime"]
fn a_run_that_is_over_keeps_its_times() {
    let dates = [date_in_days(2), date_in_days(9)];
    let mut shop = running(alone(), "A", json!({"dates": dates}));
    let [over, coming] = dates.each_ref().map(|run| {
        let ride = with(ride("T", "A", "B", &["ann"]), json!({"run": run}));
        order(&shop.on(0).buyer("ann"), ride).created()
    });
    skip_days(&mut shop, 4);
    retime(&shop, AFTER);
    let api = shop.on(0);
    let departs = |date, time| json!({"departs_at": format!("{date}T{time}:00+00:00")});
    shows_order(&api, &coming, departs(&dates[1], "09:10"));
    assert_includes(
        act(&api, &over, "refund", json!({})).expect(200),
        departs(&dates[0], "08:00"),
    );
    assert_eq!(history(&api, &over), "confirmed cancelled");
    assert_clean(&shop);
}

#[test]
fn a_scan_or_a_refund_from_before_the_retiming_can_still_be_repeated() {
    let shop = running(alone(), "ABC", json!({}));
    let api = shop.on(0);
    let pair = order(&api.buyer("ann"), ride("T", "A", "D", &["a", "b"])).created();
    let single = travel(&api, "bob", "T", "A", "D").created();
    let tickets = tickets_of(&api, &pair);
    let scan_and_refund = || {
        let reference = json!({"reference": "first"});
        act_on_ticket(&api, &tickets[0], "redeem", reference.clone()).expect(200);
        act_on_ticket(&api, &tickets[1], "refund", reference.clone()).expect(200);
        act(&api, &single, "redeem", reference).expect(200);
        [&pair, &single].map(|id| column(&tickets_of(&api, id), "redeemed_at"))
    };
    let before = scan_and_refund();
    retime(&shop, AFTER);
    shows_order(&api, &single, times("09:10", "12:10"));
    assert_eq!(scan_and_refund(), before);
    assert_clean(&shop);
}
