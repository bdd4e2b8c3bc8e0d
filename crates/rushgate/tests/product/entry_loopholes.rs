//! An entry is no way around the terms of an order.

use crate::support::*;

const ENTRIES: &str = "/v1/sales/s/entries";

fn enter(buyer: &Api, body: Value) -> Answer {
    buyer.post(ENTRIES, body)
}

#[test]
fn an_entry_that_is_filled_at_once_gets_the_ordinary_hold_and_the_cooldown() {
    let shop = selling_alone(
        json!({"stock": 9, "per_buyer": 9, "hold_seconds": 60, "waiting_list": true,
        "entry_hold_seconds": 86400, "gate": {"cooldown_seconds": 600}}),
    );
    let ann = shop.on(0).buyer("ann");
    let entry = enter(&ann.key("first"), json!({})).expect(201);
    let order = ann
        .get(&format!("/v1/orders/{}", entry["order"].as_str().unwrap()))
        .expect(200);
    let hold = instant(&order["expires_at"]).duration_since(instant(&order["created_at"]));
    assert_eq!(hold.as_secs(), 60);
    enter(&ann.key("second"), json!({})).refused("slow_down", "wait between tries");
}

#[test]
fn the_hold_of_an_entry_cannot_be_shorter_than_that_of_an_order() {
    let shop = selling_alone(json!({"stock": 1, "price": 100, "currency": "EUR"}));
    shop.admin()
        .patch(SALE, json!({"entry_hold_seconds": 0}))
        .refused("invalid", "at least hold_seconds, 900");
}

#[test]
fn the_retry_of_a_repeat_under_another_key_makes_no_second_order() {
    let shop = selling_alone(json!({"stock": 0, "per_buyer": 5, "waiting_list": true}));
    let ann = shop.on(0).buyer("ann");
    let id = enter(&ann.key("first"), json!({})).expect(201)["id"].clone();
    enter(&ann.key("second"), json!({})).expect(200);
    shop.admin().patch(SALE, json!({"stock": 5})).expect(200);
    assert_includes(
        enter(&ann.key("second"), json!({})).expect(200),
        json!({"id": id, "status": "served"}),
    );
    shows(&ann, SALE, json!({"sold": 1}));
}

#[test]
fn a_repeat_that_shows_more_is_not_taken_for_the_waiting_entry() {
    let shop = selling_alone(
        json!({"stock": 1, "draw": {"at": in_seconds(600)}, "phases": [
        {"name": "fans", "requires": {"access_codes": ["early"]}},
        {"name": "members", "requires": {"claims": {"tier": "gold"}}},
        {"name": "public", "opens_at": in_seconds(3600)}]}),
    );
    let api = shop.on(0);
    enter(&api.buyer("ann"), json!({})).expect(201);
    enter(&api.buyer("ann"), json!({"access_code": "early"}))
        .refused("conflict", "access code or claims");
    enter(
        &with_claims(&api, "ann", json!({"tier": "gold"})),
        json!({}),
    )
    .refused("conflict", "access code or claims");
    let bob = with_claims(&api, "bob", json!({"tier": "gold"}));
    enter(&bob, json!({"access_code": "early"})).expect(201);
    enter(&bob, json!({"access_code": "early"})).expect(200);
    enter(&api.buyer("bob"), json!({})).expect(200);
}

#[test]
fn erasure_takes_a_personal_access_code_out_of_an_entry_and_its_change() {
    let mut shop = selling_alone(
        json!({"stock": 0, "waiting_list": true, "requires": {"access_codes": ["ANN-77", "BOB-78"]}}),
    );
    enter(&shop.on(0).buyer("ann"), json!({"access_code": "ANN-77"})).expect(201);
    enter(&shop.on(0).buyer("bob"), json!({"access_code": "BOB-78"})).expect(201);
    shop.admin()
        .patch(SALE, json!({"closes_at": in_seconds(-1)}))
        .expect(200);
    assert_includes(
        shop.admin()
            .post("/v1/erasures", json!({"buyer": "ann"}))
            .expect(200),
        json!({"entries": 1}),
    );
    let mut stored = shop.sql().bytes("SELECT demand FROM rushgate_queue");
    stored.extend(shop.sql().bytes("SELECT effects FROM rushgate_changes"));
    let count = |code: &str| {
        let member = format!(r#""access_code":"{code}""#);
        stored
            .iter()
            .filter(|bytes| String::from_utf8_lossy(bytes).contains(&member))
            .count()
    };
    assert_eq!([count("ANN-77"), count("BOB-78")], [0, 2]);
    shop.nodes[0].process.kill();
    let url = shop.url.clone();
    let restarted = add_node(&mut shop, url);
    assert_eq!(
        restarted
            .shop()
            .all(&format!("{ENTRIES}?"), "entries")
            .len(),
        2
    );
    shop.audit();
}

#[test]
fn a_draw_verifies_although_some_entries_were_closed_before_it() {
    let shop = selling_alone(json!({"stock": 10, "draw": {"at": in_seconds(600)}}));
    let edit = |patch| shop.admin().patch(SALE, patch).expect(200);
    for buyer in 0..30 {
        enter(&shop.on(0).buyer(buyer), json!({})).expect(201);
        if buyer == 19 {
            edit(json!({"closes_at": in_seconds(-1)}));
            edit(json!({"closes_at": null}));
        }
    }
    edit(json!({"draw": {"at": in_seconds(-1)}}));
    shows(&shop.on(0), SALE, json!({"sold": 10}));
    let (status, report) = shop.run(&["draw", "verify", "s", "--url", &shop.nodes[0].url()]);
    assert!(status == 0 && report.contains("20 withdrawn"), "{report}");
    shop.audit();
}
