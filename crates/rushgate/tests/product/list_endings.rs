//! A waiting list when its sale is paused, closed, cancelled, archived or deleted.

use crate::queues::*;
use crate::support::*;
use crate::waiting_list::list;

on_every_store!(a_deleted_sale_leaves_no_place_or_entry_to_the_next_of_its_name);

fn sold_out_with_two_waiting() -> (Shop, String) {
    let shop = selling_alone(list(1));
    let order = buy(&shop.on(0), "holder").created();
    line_up(&shop.on(0), &["ann", "bob"]);
    (shop, order)
}

#[test]
fn nothing_is_served_during_a_pause_and_resuming_serves_the_list_first() {
    let (shop, order) = sold_out_with_two_waiting();
    let api = shop.on(0);
    edit(&shop, json!({"paused": true}));
    cancel(&api, &order);
    edit(&shop, json!({"stock": 3}));
    assert_eq!(owners(&api), [""; 0]);
    assert_clean(&shop);
    edit(&shop, json!({"paused": false}));
    buy(&api, "outsider").created();
    assert_eq!(owners(&api), ["ann", "bob", "outsider"]);
    assert_clean(&shop);
}

#[test]
fn entries_close_with_the_sale_or_the_list_and_do_not_come_back() {
    for (closing, reopening) in [
        (
            json!({"closes_at": in_seconds(-1)}),
            json!({"closes_at": null}),
        ),
        (
            json!({"waiting_list": false}),
            json!({"waiting_list": true}),
        ),
    ] {
        let (mut shop, order) = sold_out_with_two_waiting();
        let api = shop.on(0);
        edit(&shop, closing);
        shows_statuses(&api, ENTRIES, &["closed", "closed"]);
        edit(&shop, reopening);
        shop.nodes[0].restart();
        assert_eq!(wait_in_list(&api.buyer("bob"), json!({}))["position"], 1);
        cancel(&api, &order);
        shows_statuses(&api, ENTRIES, &["closed", "closed", "served"]);
        assert_clean(&shop);
    }
}

#[test]
fn nothing_is_served_once_the_closing_time_has_passed() {
    let (shop, order) = sold_out_with_two_waiting();
    let api = shop.on(0);
    edit(&shop, json!({"closes_at": in_seconds(1)}));
    shows(&api, SALE, json!({"state": "closed"}));
    cancel(&api, &order);
    edit(&shop, json!({"closes_at": null}));
    shows_nested(
        &api.buyer("ann"),
        ME,
        json!({"entry": {"status": "closed", "position": null}}),
    );
    assert_eq!(owners(&api), [""; 0]);
    assert_clean(&shop);
}

#[test]
fn the_units_of_a_cancelled_sale_go_to_nobody() {
    let (shop, _) = sold_out_with_two_waiting();
    let api = shop.on(0);
    shop.admin()
        .post("/v1/sales/s/cancel", json!({}))
        .expect(200);
    shows_statuses(&api, ENTRIES, &["closed", "closed"]);
    enter(&api.buyer("cy"), json!({})).refused("closed", "");
    assert_includes(shop.audit(), json!({"orders": 1, "sold": 0}));
}

#[test]
fn an_archived_sale_takes_no_place_or_entry_and_keeps_the_orders_of_its_entries() {
    let (mut shop, _) = sold_out_with_two_waiting();
    let api = shop.on(0);
    edit(&shop, json!({"stock": 2, "gate": {"admit_per_second": 1}}));
    let served = shows_statuses(&api, ENTRIES, &["served", "waiting"]).remove(0);
    api.buyer("bob").send("DELETE", ENTRIES, "").expect(204);
    edit(&shop, json!({"stock": 3}));
    ask(&api, "cy");
    edit(&shop, json!({"closes_at": in_seconds(-1)}));
    shop.admin()
        .post("/v1/sales/s/archive", json!({}))
        .expect(200);
    shop.nodes[0].restart();

    for path in [QUEUE, ENTRIES] {
        api.buyer("cy").post(path, json!({})).refused("closed", "");
    }
    assert_includes(
        api.buyer("cy").get(ME).expect(200),
        json!({"state": "archived", "place": null}),
    );
    assert_includes(
        api.buyer("ann").get(ME).expect(200),
        json!({"orders": [{"id": served["order"], "entry": served["id"]}]}),
    );
    assert_clean(&shop);
}

fn a_deleted_sale_leaves_no_place_or_entry_to_the_next_of_its_name(plan: Plan) {
    let sale =
        json!({"stock": 1, "per_buyer": 2, "waiting_list": true, "gate": {"admit_per_second": 1}});
    let shop = selling_to_fast_buyers(plan, sale.clone());
    let two = json!({"quantity": 2});
    for buyer in ["ann", "bob"] {
        ask(&shop.on(1), buyer);
        wait_in_list(&shop.on(1).buyer(buyer), two.clone());
    }
    shop.admin().send("DELETE", SALE, "").expect(204);
    shows(&shop.on(1).buyer("ann"), ME, json!({"code": "not_found"}));
    assert_clean(&shop);

    shop.admin().put(SALE, sale).expect(201);
    let api = shop.on(1);
    shows(
        &api.buyer("ann"),
        ME,
        json!({"state": "open", "entry": null, "place": null}),
    );
    assert_eq!(ask(&api, "bob")["position"], 1);
    assert_eq!(wait_in_list(&api.buyer("bob"), two)["position"], 1);
    edit(&shop, json!({"stock": 9}));
    assert_eq!(owners(&api), ["bob"]);
    assert_clean(&shop);
}
