//! Who gets a unit that comes free.

use std::sync::atomic::{AtomicBool, Ordering};

use rushgate_testkit::process::wait_for;

use crate::queues::*;
use crate::support::*;

on_every_store!(
    entries_from_two_nodes_are_served_in_the_order_of_their_arrival,
    no_outsider_and_no_late_payment_takes_a_unit_that_would_fill_an_entry
);

pub fn list(stock: u32) -> Value {
    json!({"stock": stock, "waiting_list": true})
}

fn entries_from_two_nodes_are_served_in_the_order_of_their_arrival(plan: Plan) {
    let mut shop = selling_to_fast_buyers(plan, list(2));
    let orders = ["x", "y"].map(|buyer| place(&shop.on(0).buyer(buyer), json!({})).created());
    for buyer in 0..6 {
        let entry = wait_in_list(&shop.on(buyer).buyer(buyer), json!({}));
        assert_eq!(entry["position"], buyer + 1);
    }
    // Each answer comes after the transaction that frees the unit, and so after the new order.
    cancel(&shop.on(1), &orders[0]);
    assert_eq!(owners(&shop.on(0)), ["y", "0"]);
    shop.nodes[0].restart();
    settled(|| act(&shop.on(0), &orders[1], "refund", json!({}))).expect(200);
    assert_eq!(owners(&shop.on(1)), ["0", "1"]);
    edit(&shop, json!({"stock": 4}));
    assert_eq!(owners(&shop.on(1)), ["0", "1", "2", "3"]);

    shows_nested(&shop.on(1).buyer(5), ME, json!({"entry": {"position": 2}}));
    let statuses = ["served", "served", "served", "served", "waiting", "waiting"];
    for entry in &shows_statuses(&shop.on(1), ENTRIES, &statuses)[..4] {
        let expected = json!({"buyer": entry["buyer"], "entry": entry["id"]});
        assert_includes(order_of(&shop.on(0), entry), expected);
    }
    assert_clean(&shop);
}

#[test]
fn an_entry_that_cannot_be_filled_is_passed_over_keeps_its_place_and_saves_nothing_up() {
    let shop = selling_alone(json!({"stock": 0, "per_buyer": 2, "waiting_list": true}));
    let api = shop.on(0);
    wait_in_list(&api.buyer("ann"), json!({"quantity": 2}));
    line_up(&api, &["bob"]);
    edit(&shop, json!({"stock": 1}));
    assert_eq!(owners(&api), ["bob"]);
    edit(&shop, json!({"stock": 2}));
    buy(&api, "outsider").created();

    line_up(&api, &["cy"]);
    assert_eq!(api.buyer("ann").get(ME).expect(200)["entry"]["position"], 1);
    edit(&shop, json!({"stock": 4}));
    assert_eq!(owners(&api), ["bob", "outsider", "ann"]);
    assert_clean(&shop);
}

#[test]
fn a_basket_is_served_whole_and_a_unit_of_a_pool_goes_to_the_first_entry_for_any_of_its_items() {
    let shop = selling_alone(
        json!({"per_buyer": 9, "waiting_list": true, "pools": {"venue": {"stock": 1}},
        "items": {"standard": {"pools": ["venue"]}, "vip": {"pools": ["venue"]}, "parking": {"stock": 0}}}),
    );
    let api = shop.on(0);
    let order = buy_lines(&api, "holder", &[("standard", 1)]).created();
    wait_in_list(
        &api.buyer("ann"),
        basket(&[("standard", 1), ("parking", 1)]),
    );
    wait_in_list(&api.buyer("bob"), basket(&[("vip", 1)]));
    wait_in_list(&api.buyer("cy"), basket(&[("standard", 1)]));
    cancel(&api, &order);
    assert_eq!(owners(&api), ["bob"]);
    edit(
        &shop,
        json!({"pools": {"venue": {"stock": 2}}, "items": {"parking": {"stock": 1}}}),
    );
    let listed = shows_statuses(&api, ENTRIES, &["served", "served", "waiting"]);
    assert_includes(
        order_of(&api, &listed[0]),
        basket(&[("standard", 1), ("parking", 1)]),
    );
    assert_clean(&shop);
}

#[test]
fn a_refunded_ticket_and_an_uploaded_code_go_to_the_list_but_a_withdrawn_unit_does_not() {
    let shop = selling_alone(json!({"per_buyer": 2, "waiting_list": true,
        "items": {"mug": {"stock": 2}, "coffee": {"codes": true}}}));
    let api = shop.on(0);
    let order = buy_lines(&api, "holder", &[("mug", 2)]).created();
    for (buyer, item) in [("ann", "mug"), ("bob", "mug"), ("cy", "coffee")] {
        wait_in_list(&api.buyer(buyer), basket(&[(item, 1)]));
    }
    act_on_ticket(&api, &tickets_of(&api, &order)[0], "refund", json!({})).expect(200);
    act(&api, &order, "cancel", json!({"restock": false})).expect(200);
    assert_eq!(owners(&api), ["ann"]);
    shop.admin()
        .post(
            "/v1/sales/s/items/coffee/codes",
            json!({"codes": ["beans"]}),
        )
        .expect(200);
    let listed = shows_statuses(&api, ENTRIES, &["served", "waiting", "served"]);
    assert_eq!(
        tickets_of(&api, &text(&listed[2]["order"]))[0]["voucher_code"],
        "beans"
    );
    assert_clean(&shop);
}

#[test]
fn the_order_has_the_entrys_id_and_metadata_the_current_price_a_longer_hold_and_an_event() {
    let shop = selling_alone(
        json!({"stock": 0, "price": 100, "currency": "EUR", "hold_seconds": 60, "waiting_list": true}),
    );
    let api = shop.on(0);
    let entry = wait_in_list(&api.buyer("ann"), json!({"metadata": {"cart": 7}}));
    line_up(&api, &["bob", "cy"]);
    edit(&shop, json!({"stock": 1, "price": 250}));
    edit(&shop, json!({"stock": 2, "entry_hold_seconds": 86400}));
    edit(
        &shop,
        json!({"stock": 3, "entry_hold_seconds": null, "hold_seconds": 0, "price": 0}),
    );

    let events = events(&api, 3);
    assert_eq!(
        column(&events, "type"),
        json!(["order.held", "order.held", "order.confirmed"])
    );
    assert_includes(
        events[0]["order"].clone(),
        json!({"buyer": "ann", "entry": entry["id"], "metadata": {"cart": 7}, "total": 250}),
    );
    let hold = |order: &Value| {
        instant(&order["expires_at"])
            .duration_since(instant(&order["created_at"]))
            .as_secs()
    };
    assert_eq!(
        [hold(&events[0]["order"]), hold(&events[1]["order"])],
        [60, 86400]
    );
    act(&api, &text(&events[1]["order"]["id"]), "confirm", json!({})).expect(200);
    assert_clean(&shop);
}

#[test]
fn an_expired_hold_goes_to_whoever_has_waited_longest_and_not_to_whoever_polls() {
    let shop = selling_to_fast_buyers(
        sqlite(),
        json!({"stock": 0, "hold_seconds": 1, "max_lapses": 1, "waiting_list": true}),
    );
    let api = shop.on(1);
    line_up(&api, &["ann", "bob", "cy"]);
    edit(&shop, json!({"stock": 1}));
    wait_for("the unit to pass down the list", || {
        let answer = buy(&api.key(rand::random::<u64>()), "bot");
        (answer.status == 201).then_some(())
    });
    let orders = api.shop().all("/v1/orders?sale=s", "orders");
    assert_eq!(column(&orders, "buyer"), json!(["ann", "bob", "cy", "bot"]));
    assert_eq!(
        column(&orders[..3], "status"),
        json!(["expired", "expired", "expired"])
    );
    enter(&api.buyer("ann"), json!({})).refused("limit_reached", "");
    assert_clean(&shop);
}

fn no_outsider_and_no_late_payment_takes_a_unit_that_would_fill_an_entry(plan: Plan) {
    let shop = selling_to_fast_buyers(
        plan,
        json!({"stock": 6, "hold_seconds": 1, "waiting_list": true}),
    );
    let api = shop.on(0);
    let order = |buyer: String| place(&api.buyer(buyer), json!({})).created();
    let lapsed = Vec::from_iter((0..6).map(|number| order(format!("late {number}"))));
    shows(&api, SALE, json!({"available": 6}));
    edit(&shop, json!({"hold_seconds": 600}));
    let held = Vec::from_iter((0..6).map(|number| order(format!("holder {number}"))));
    let waiting = ["a", "b", "c", "d", "e", "f", "g"];
    line_up(&shop.on(1), &waiting);

    for (round, (held, lapsed)) in held.iter().zip(&lapsed).enumerate() {
        race(8, |racer| {
            let api = shop.on(racer + round);
            match racer {
                0 => cancel(&api, held),
                1 => drop(
                    settled(|| act(&api, lapsed, "confirm", json!({}))).refused("hold_expired", ""),
                ),
                _ => drop(place(&api.buyer(racer), json!({})).refused("all_held", "")),
            }
        });
    }
    assert_eq!(owners(&api), waiting[..6]);
    assert_clean(&shop);
}

#[test]
fn a_restock_serves_more_than_one_transactions_worth_of_entries_before_any_outsider() {
    let shop = selling_to_fast_buyers(sqlite(), list(0));
    post_for_each(&shop, ENTRIES, 0..2150);
    let before = entries(&shop.on(0));
    let is_done = AtomicBool::new(false);
    race(4, |racer| {
        if racer == 0 {
            let restock = shop.admin().patch(SALE, json!({"stock": 2100}));
            is_done.store(true, Ordering::Relaxed);
            restock.expect(200);
            return;
        }
        let outsider = shop.on(racer).buyer(format!("outsider {racer}"));
        wait_for("the restock", || {
            let was_done = is_done.load(Ordering::Relaxed);
            place(&outsider, json!({})).refused("sold_out", "");
            was_done.then_some(())
        });
    });
    shows(&shop.on(1), SALE, json!({"sold": 2100}));
    assert_eq!(json!(owners(&shop.on(0))), column(&before[..2100], "buyer"));
    assert_clean(&shop);
}
