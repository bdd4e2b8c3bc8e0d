//! An entry's limits, lapses and requirements are checked again at its turn.

use rushgate_testkit::process::wait_for;

use crate::queues::*;
use crate::support::*;
use crate::waiting_list::list;

#[test]
fn an_entry_is_passed_over_while_its_buyer_is_at_their_limit() {
    let shop = selling_alone(
        json!({"waiting_list": true, "items": {"red": {"stock": 0}, "blue": {"stock": 1}}}),
    );
    let api = shop.on(0);
    for buyer in ["ann", "bob"] {
        wait_in_list(&api.buyer(buyer), basket(&[("red", 1)]));
    }
    let blue = buy_lines(&api, "ann", &[("blue", 1)]).created();
    edit(&shop, json!({"items": {"red": {"stock": 2}}}));
    shows_statuses(&api, ENTRIES, &["waiting", "served"]);
    // No red unit comes free here, but her limit no longer stands in the way.
    cancel(&api, &blue);
    assert_eq!(owners(&api), ["bob", "ann"]);
    assert_clean(&shop);
}

#[test]
fn an_entry_is_passed_over_while_its_buyer_has_too_many_lapses() {
    let shop = selling_alone(
        json!({"waiting_list": true, "hold_seconds": 600, "max_lapses": 1,
        "items": {"red": {"stock": 0}, "blue": {"stock": 1}}}),
    );
    let api = shop.on(0);
    for buyer in ["ann", "bob"] {
        wait_in_list(&api.buyer(buyer), basket(&[("red", 1)]));
    }
    let blue = buy_lines(&api, "ann", &[("blue", 1)]).created();
    api.buyer("ann")
        .post(&format!("/v1/orders/{blue}/cancel"), json!({}))
        .expect(200);
    edit(&shop, json!({"items": {"red": {"stock": 2}}}));
    assert_eq!(owners(&api), ["bob"]);
    edit(&shop, json!({"max_lapses": 2}));
    assert_eq!(owners(&api), ["bob", "ann"]);
    assert_clean(&shop);
}

#[test]
fn an_entry_is_passed_over_once_its_access_code_is_revoked_also_after_a_restart() {
    let mut sale = list(0);
    sale["requires"] = json!({"access_codes": ["leaked", "good"]});
    let mut shop = selling_alone(sale);
    let api = shop.on(0);
    let ann = api.buyer("ann");
    enter(&ann, json!({})).refused("not_eligible", "access_code");
    enter(&ann, json!({"access_code": "guess"})).refused("not_eligible", "not accepted");
    wait_in_list(&ann, json!({"access_code": "leaked"}));
    wait_in_list(&api.buyer("bob"), json!({"access_code": "good"}));
    wait_in_list(&api.shop(), json!({"buyer": "vouched for"}));
    edit(&shop, json!({"requires": {"access_codes": ["good"]}}));
    shop.nodes[0].restart();
    edit(&shop, json!({"stock": 3}));
    assert_eq!(owners(&api), ["bob", "vouched for"]);
    edit(
        &shop,
        json!({"requires": {"access_codes": ["good", "leaked"]}}),
    );
    assert_eq!(owners(&api), ["bob", "vouched for", "ann"]);
    assert_clean(&shop);
}

#[test]
fn guessing_access_codes_through_entries_is_limited_too() {
    let mut sale = list(0);
    sale["requires"] = json!({"access_codes": ["early"]});
    let shop = selling_alone(sale);
    let bob = shop.on(0).buyer("bob");
    for guess in 0..10 {
        bob.post(ENTRIES, json!({"access_code": guess.to_string()}))
            .refused("not_eligible", "not accepted");
    }
    bob.post(ENTRIES, json!({"access_code": "early"}))
        .refused("slow_down", "wrong access codes");
}

#[test]
fn an_entry_remembers_only_the_claims_that_were_required_when_it_was_made() {
    let mut sale = list(0);
    sale["requires"] = json!({"claims": {"tier": "gold"}});
    let mut shop = selling_alone(sale);
    let api = shop.on(0);
    let member = |buyer, tier| with_claims(&api, buyer, json!({"tier": tier, "country": "NL"}));
    enter(&member("cy", "silver"), json!({})).refused("not_eligible", "");
    for buyer in ["ann", "bob"] {
        wait_in_list(&member(buyer, "gold"), json!({}));
    }
    shop.nodes[0].restart();
    edit(&shop, json!({"stock": 1}));
    assert_eq!(owners(&api), ["ann"]);

    edit(&shop, json!({"requires": {"claims": {"country": "NL"}}}));
    wait_in_list(&member("dan", "gold"), json!({}));
    edit(&shop, json!({"stock": 3}));
    assert_eq!(owners(&api), ["ann", "dan"]);
    assert_clean(&shop);
}

#[test]
fn a_phase_that_opens_serves_the_entries_that_qualify_although_nobody_asks() {
    let phases = |opens_at: String| {
        json!([
        {"name": "public", "stock": 0},
        {"name": "members", "opens_at": opens_at, "requires": {"claims": {"tier": "gold"}}}])
    };
    let shop = selling_alone(
        json!({"stock": 9, "waiting_list": true, "phases": phases(in_seconds(3600))}),
    );
    let api = shop.on(0);
    line_up(&api, &["ann"]);
    wait_in_list(
        &with_claims(&api, "bob", json!({"tier": "gold"})),
        json!({}),
    );
    let sale = edit(&shop, json!({"phases": phases(in_seconds(1))}));

    let mut sql = shop.sql();
    wait_for("an order", || {
        (sql.run("SELECT COUNT(*) FROM rushgate_orders") == [1]).then_some(())
    });
    let order = order_of(
        &api,
        &shows_statuses(&api, ENTRIES, &["waiting", "served"])[1],
    );
    assert_eq!(order["phase"], "members");
    assert!(instant(&order["created_at"]) >= instant(&sale["phases"][1]["opens_at"]));
    assert_clean(&shop);
}
