//! Tickets whose order has a past: undone scans, a cancelled sale or run, and a full history.

use crate::support::*;
use crate::trains::{SEATS, train, trip};

#[test]
fn a_late_retry_of_a_redemption_that_was_undone_changes_nothing() {
    let shop = selling_alone(json!({"stock": 2, "per_buyer": 2}));
    let api = shop.on(0);
    let order = place(&api.buyer("ann"), json!({"quantity": 2})).created();
    let ticket = &tickets_of(&api, &order)[0];
    let scan = json!({"reference": "scan"});
    act_on_ticket(&api, ticket, "redeem", scan.clone()).expect(200);
    act_on_ticket(&api, ticket, "unredeem", json!({})).expect(200);
    act_on_ticket(&api, ticket, "redeem", scan).refused("conflict", "has been undone");
    let till = json!({"reference": "till"});
    act(&api, &order, "redeem", till.clone()).expect(200);
    act_on_ticket(&api, ticket, "unredeem", json!({})).expect(200);
    act(&api, &order, "redeem", till).refused("conflict", "has been undone");
    assert_eq!(
        column(&tickets_of(&api, &order), "status"),
        json!(["valid", "redeemed"])
    );
}

#[test]
fn a_cancelled_run_ends_redeemed_orders_and_their_tickets_still_say_when_they_were_used() {
    let shop = sqlite().nodes(1).start();
    let (api, admin) = (shop.on(0), shop.admin());
    admin.put("/v1/trains/G1", train()).expect(201);
    let order = api
        .buyer("ann")
        .post(SEATS, trip("A", "C", &["ann"]))
        .created();
    act(&api, &order, "confirm", json!({})).expect(200);
    let ticket = &tickets_of(&api, &order)[0];
    act_on_ticket(
        &api,
        ticket,
        "redeem",
        json!({"train": "G1", "run": "2040-02-02"}),
    )
    .refused("conflict", "2040-02-01");
    let scanned = act_on_ticket(
        &api,
        ticket,
        "redeem",
        json!({"train": "G1", "run": "2040-02-01"}),
    )
    .expect(200);
    admin
        .post("/v1/trains/G1/runs/2040-02-01/cancel", json!({}))
        .expect(200);
    act(&api, &order, "unredeem", json!({})).refused("conflict", "cancelled");
    assert_eq!(
        act(&api, &order, "refund", json!({})).expect(200)["cause"],
        "run_cancelled"
    );
    assert_includes(
        tickets_of(&api, &order),
        json!([{"status": "cancelled", "redeemed_at": scanned["redeemed_at"]}]),
    );
    shop.audit();
}

#[test]
fn valid_seconds_do_not_run_before_valid_from() {
    let shop = selling_alone(
        json!({"items": {"pass": {"stock": 1, "valid_from": "2040-01-01T00:00:00Z", "valid_seconds": 60}}}),
    );
    let order = buy(&shop.on(0), "ann").created();
    assert_eq!(
        tickets_of(&shop.on(0), &order)[0]["valid_until"],
        "2040-01-01T00:01:00Z"
    );
    let earlier = json!({"items": {"pass": {"valid_from": null}}});
    shop.admin()
        .patch(SALE, earlier)
        .refused("conflict", "cannot be shortened");
}
