//! Cancelling an order on one node and ordering again at once on another, without an idempotency key.

use crate::support::*;
use crate::trains::{SEATS, running, train, trip};

on_every_store!(
    a_cancelled_order_no_longer_counts_against_its_buyers_limit,
    the_last_unit_can_be_ordered_again_by_the_buyer_who_gave_it_back,
    a_cancelled_ticket_no_longer_blocks_its_passenger,
);

const NO_RATE_LIMIT: &str = "--buyer-rate=1000";

/// Node 1 makes each order, so it knows of the order but has had no time to hear of its end.
fn cancel_and_order_again(shop: &Shop, path: &str, body: Value) {
    let order = || shop.on(1).buyer("ann").post(path, body.clone());
    let mut id = order().created();
    for _ in 0..20 {
        act(&shop.on(0), &id, "cancel", json!({})).expect(200);
        id = order().created();
    }
    // The control: while the order stands, another is refused.
    assert_eq!(order().status, 409);
    assert_eq!(shop.audit()["orders"], 21);
}

fn a_cancelled_order_no_longer_counts_against_its_buyers_limit(plan: Plan) {
    let shop = selling(plan.flag(NO_RATE_LIMIT), json!({"stock": 9}));
    cancel_and_order_again(&shop, ORDERS, json!({}));
}

fn the_last_unit_can_be_ordered_again_by_the_buyer_who_gave_it_back(plan: Plan) {
    let sale = json!({"stock": 1, "per_buyer": 2});
    let shop = selling(plan.flag(NO_RATE_LIMIT), sale);
    cancel_and_order_again(&shop, ORDERS, json!({}));
}

fn a_cancelled_ticket_no_longer_blocks_its_passenger(plan: Plan) {
    let shop = running(plan, train());
    cancel_and_order_again(&shop, SEATS, trip("A", "C", &["ann"]));
}
