//! Making, repeating, withdrawing and listing entries.

use crate::queues::*;
use crate::support::*;
use crate::waiting_list::list;

on_every_store!(a_key_that_has_made_an_entry_always_returns_it);

#[test]
fn without_a_list_or_a_draw_an_entry_is_a_conflict() {
    let shop = selling_alone(json!({"stock": 0}));
    let ann = shop.on(0).buyer("ann");
    enter(&ann, json!({})).refused("conflict", "");
    ann.post("/v1/sales/none/entries", json!({}))
        .refused("not_found", "");
    edit(&shop, json!({"waiting_list": true}));
    assert_eq!(wait_in_list(&ann, json!({}))["position"], 1);
}

#[test]
fn an_entry_is_refused_for_the_same_reasons_as_an_order() {
    let shop = selling_alone(list(0));
    let api = shop.on(0);
    let ann = api.buyer("ann");
    enter(&api, json!({})).refused("unauthorized", "");
    enter(&api.shop(), json!({})).refused("invalid", "buyer");
    for (body, code) in [
        (json!({"quantity": 0}), "invalid"),
        (json!({"colour": "red"}), "invalid"),
        (basket(&[("unknown", 1)]), "invalid"),
        (json!({"quantity": 2}), "limit_reached"),
    ] {
        assert_eq!(place(&ann, body.clone()).outcome(), code);
        enter(&ann, body).refused(code, "");
    }
    for (member, value, code) in [
        ("opens_at", json!(in_seconds(3600)), "not_open"),
        ("paused", json!(true), "paused"),
        ("requires", json!({"shop": true}), "not_eligible"),
        ("closes_at", json!(in_seconds(-1)), "closed"),
    ] {
        edit(&shop, json!({member: value}));
        enter(&ann, json!({})).refused(code, "");
        edit(&shop, json!({member: null}));
    }
    assert_eq!(wait_in_list(&ann, json!({}))["position"], 1);
    assert_eq!(entries(&api).len(), 1);
}

#[test]
fn an_entry_that_can_be_filled_is_served_at_once_and_only_then_needs_a_pass() {
    let mut sale = list(1);
    sale["gate"] = json!({"admit_per_second": 1000});
    let shop = selling_alone(sale);
    let api = shop.on(0);
    enter(&api.buyer("ann"), json!({})).refused("pass_required", "");
    let entry = enter(&admit(&api, "ann"), json!({})).expect(201);
    assert_eq!(entry["status"], "served");
    assert_includes(
        order_of(&api, &entry),
        json!({"buyer": "ann", "entry": entry["id"]}),
    );

    line_up(&api, &["bob"]);
    cancel(&api, &text(&entry["order"]));
    assert_eq!(owners(&api), ["bob"]);
    assert_clean(&shop);
}

#[test]
fn a_buyer_has_one_waiting_entry_until_they_withdraw_it() {
    let shop = selling_to_fast_buyers(sqlite(), list(0));
    edit(&shop, json!({"per_buyer": 2}));
    let answers = race(12, |racer| enter(&shop.on(racer).buyer("ann"), json!({})));
    assert_eq!((count(&answers, "created"), count(&answers, "ok")), (1, 11));
    assert!(answers.iter().all(|it| it.body == answers[0].body));

    let api = shop.on(0);
    let ann = api.buyer("ann");
    line_up(&api, &["bob", "cy"]);
    enter(&ann, json!({"quantity": 2})).refused("conflict", "");
    enter(&ann, json!({"metadata": {"size": 42}})).refused("conflict", "");
    for buyer in ["ann", "ann", "a stranger"] {
        api.buyer(buyer).send("DELETE", ENTRIES, "").expect(204);
    }
    shows_nested(
        &ann,
        ME,
        json!({"entry": {"status": "withdrawn", "position": null}}),
    );
    assert_eq!(wait_in_list(&ann, json!({"quantity": 2}))["position"], 3);
    api.shop()
        .send("DELETE", ENTRIES, "")
        .refused("invalid", "buyer");
    api.shop()
        .send("DELETE", &format!("{ENTRIES}?buyer=bob"), "")
        .expect(204);

    edit(&shop, json!({"stock": 1}));
    shows_statuses(
        &shop.on(1),
        ENTRIES,
        &["withdrawn", "withdrawn", "served", "waiting"],
    );
    assert_eq!(owners(&api), ["cy"]);
    assert_clean(&shop);
}

#[test]
fn a_withdrawal_counts_on_a_node_that_has_not_heard_of_the_entry_yet() {
    let shop = selling_to_fast_buyers(sqlite(), list(0));
    for buyer in 0..10 {
        wait_in_list(&shop.on(buyer).buyer(buyer), json!({}));
        settled(|| shop.on(buyer + 1).buyer(buyer).send("DELETE", ENTRIES, "")).expect(204);
    }
    edit(&shop, json!({"stock": 10}));
    assert_eq!(owners(&shop.on(0)), [""; 0]);
}

#[test]
fn a_served_entry_is_repeated_while_the_buyer_has_units_unless_the_key_is_new() {
    let shop = selling_alone(list(0));
    let api = shop.on(0);
    let ann = api.buyer("ann");
    let first = wait_in_list(&ann, json!({}));
    edit(&shop, json!({"stock": 1, "per_buyer": 2}));
    let served = enter(&ann, json!({})).expect(200);
    assert_includes(
        served.clone(),
        json!({"id": first["id"], "status": "served"}),
    );
    let second = wait_in_list(&ann.key("again"), json!({}));
    assert_ne!(second["id"], first["id"]);

    line_up(&api, &["bob"]);
    ann.send("DELETE", ENTRIES, "").expect(204);
    cancel(&api, &text(&served["order"]));
    let bob = enter(&api.buyer("bob"), json!({})).expect(200);
    line_up(&api, &["cy"]);
    cancel(&api, &text(&bob["order"]));
    // With no units left, the same request is a new entry.
    assert_ne!(wait_in_list(&api.buyer("bob"), json!({}))["id"], bob["id"]);
    assert_clean(&shop);
}

fn a_key_that_has_made_an_entry_always_returns_it(plan: Plan) {
    let mut shop = selling_to_fast_buyers(plan, list(0));
    edit(&shop, json!({"per_buyer": 2}));
    let ann = |node: usize, key: &str| shop.on(node).buyer("ann").key(key);
    let first = wait_in_list(&ann(0, "first"), json!({}));
    assert_eq!(enter(&ann(1, "first"), json!({})).expect(200), first);
    enter(&ann(1, "first"), json!({"quantity": 2})).refused("key_reused", "");
    ann(1, "first").send("DELETE", ENTRIES, "").expect(204);
    let second = wait_in_list(&ann(1, "second"), json!({"quantity": 2}));
    wait_in_list(&shop.on(0).buyer("bob").key("first"), json!({}));
    edit(&shop, json!({"stock": 2}));
    edit(&shop, json!({"closes_at": in_seconds(-1)}));

    shop.nodes[1].restart();
    let ann = shop.on(1).buyer("ann");
    assert_includes(
        enter(&ann.key("first"), json!({})).expect(200),
        json!({"id": first["id"], "status": "withdrawn"}),
    );
    assert_includes(
        enter(&ann.key("second"), json!({"quantity": 2})).expect(200),
        json!({"id": second["id"], "status": "served"}),
    );
    enter(&ann.key("second"), json!({})).refused("key_reused", "");
    assert_clean(&shop);
}

#[test]
fn a_list_takes_a_hundred_entries_from_one_buyer() {
    let shop = selling_alone(list(0));
    let ann = shop.on(0).buyer("ann");
    for _ in 0..100 {
        wait_in_list(&ann, json!({}));
        ann.send("DELETE", ENTRIES, "").expect(204);
    }
    enter(&ann, json!({})).refused("limit_reached", "");
    line_up(&shop.on(0), &["bob"]);
}

#[test]
fn a_key_lists_the_entries_in_order_by_status_and_in_pages() {
    let shop = selling_alone(list(0));
    let api = shop.on(0);
    let first = wait_in_list(&api.buyer("ann"), json!({"metadata": {"cart": 7}}));
    line_up(&api, &["bob", "cy", "dan", "eve"]);
    api.buyer("cy").send("DELETE", ENTRIES, "").expect(204);
    edit(&shop, json!({"stock": 1}));

    let listed = |query: &str| api.shop().all(&format!("{ENTRIES}?{query}"), "entries");
    let all = listed("limit=2");
    assert_eq!(
        column(&all, "buyer"),
        json!(["ann", "bob", "cy", "dan", "eve"])
    );
    assert_eq!(column(&all, "position"), json!([null, 1, null, 2, 3]));
    assert_includes(
        all[0].clone(),
        json!({"id": first["id"], "status": "served", "metadata": {"cart": 7},
            "lines": [{"item": "default", "quantity": 1}]}),
    );
    assert!(instant(&all[0]["created_at"]) <= instant(&all[4]["created_at"]));
    for (status, buyers) in [
        ("waiting", json!(["bob", "dan", "eve"])),
        ("served", json!(["ann"])),
        ("withdrawn", json!(["cy"])),
        ("closed", json!([])),
    ] {
        assert_eq!(
            column(&listed(&format!("limit=1&status={status}")), "buyer"),
            buyers
        );
    }
    let page = api.shop().get(&format!("{ENTRIES}?limit=2")).expect(200);
    assert_eq!(page["entries"], json!(all[..2]));

    api.get(ENTRIES).refused("unauthorized", "");
    api.buyer("ann").get(ENTRIES).refused("forbidden", "");
    for query in ["status=lost", "after=%3F", "limit=many"] {
        api.shop()
            .get(&format!("{ENTRIES}?{query}"))
            .refused("invalid", "");
    }
}
