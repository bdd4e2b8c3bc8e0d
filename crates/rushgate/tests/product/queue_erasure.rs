//! Erasing a buyer's entries and places.

use crate::queues::*;
use crate::support::*;
use crate::train_lists::{RUN_ENTRIES, small_train};
use crate::trains::{SEATS, running, trip};
use crate::waiting_list::list;
use crate::waiting_room::room;

on_every_store!(an_erased_buyers_entries_and_places_stay_erased_after_a_restart);

#[track_caller]
fn erase(shop: &Shop, buyer: &str) -> Value {
    shop.admin()
        .post("/v1/erasures", json!({"buyer": buyer}))
        .expect(200)
}

fn close(shop: &Shop) {
    edit(shop, json!({"closes_at": in_seconds(0)}));
    shows(&shop.on(0), SALE, json!({"state": "closed"}));
}

/// Whether any row of a SQLite store has this text. The copy leaves out the file's free pages.
fn is_stored(shop: &Shop, text: &str) -> bool {
    let copy = shop.folder.join(&format!("copy-{}", rand::random::<u64>()));
    shop.sql().run(&format!("VACUUM INTO '{}'", copy.display()));
    let bytes = std::fs::read(copy).unwrap();
    bytes
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

fn an_erased_buyers_entries_and_places_stay_erased_after_a_restart(plan: Plan) {
    let sale = json!({"stock": 1, "per_buyer": 2, "waiting_list": true, "gate": {"admit_per_second": 1000}});
    let mut shop = selling_to_fast_buyers(plan, sale);
    let api = shop.on(1);
    let ann = api.buyer("secret-ann");
    let request = json!({"quantity": 2, "metadata": {"note": "secret-note"}});
    ask(&api, "secret-ann");
    ask(&api, "bob");
    wait_in_list(&ann.key(1), request.clone());
    ann.send("DELETE", ENTRIES, "").expect(204);
    wait_in_list(&ann.key(2), request);
    wait_in_list(
        &api.buyer("bob"),
        json!({"quantity": 2, "metadata": {"note": "kept"}}),
    );
    edit(&shop, json!({"stock": 2}));
    shows_nested(&ann, ME, json!({"orders": [{"buyer": "secret-ann"}]}));

    let refused = erase(&shop, "secret-ann");
    assert!(refused["kept"]["sale/s"].is_string(), "{refused}");
    assert_includes(refused, json!({"erased": 0, "entries": 0, "places": 0}));
    close(&shop);
    assert_includes(
        erase(&shop, "secret-ann"),
        json!({"erased": 1, "entries": 2, "places": 1}),
    );
    assert_includes(
        erase(&shop, "secret-ann"),
        json!({"erased": 0, "entries": 0, "places": 0}),
    );

    shop.nodes[0].restart();
    for node in 0..2 {
        let api = shop.on(node);
        shows(
            &api.buyer("secret-ann"),
            ME,
            json!({"orders": [], "entry": null, "place": null}),
        );
        let listed = shows_statuses(&api, ENTRIES, &["withdrawn", "served", "closed"]);
        let visible = json!([listed, events(&api, 1)]).to_string();
        assert!(!visible.contains("secret-"), "{visible}");
        assert_includes(
            listed[2].clone(),
            json!({"buyer": "bob", "metadata": {"note": "kept"}}),
        );
        shows_nested(
            &api.buyer("bob"),
            ME,
            json!({"entry": {"status": "closed"}}),
        );
    }
    assert_clean(&shop);
}

#[test]
fn a_buyer_with_only_a_place_is_erased() {
    let mut shop = selling_alone(room(1));
    for buyer in ["secret-ann", "bob"] {
        ask(&shop.on(0), buyer);
    }
    assert!(erase(&shop, "secret-ann")["kept"]["sale/s"].is_string());
    close(&shop);
    shop.nodes[0].restart();
    assert_includes(
        erase(&shop, "secret-ann"),
        json!({"erased": 0, "entries": 0, "places": 1}),
    );
    shop.nodes[0].restart();
    assert_eq!(erase(&shop, "secret-ann")["places"], 0);
    assert_eq!(erase(&shop, "bob")["places"], 1);
    assert!(!is_stored(&shop, "secret-"));
    assert_clean(&shop);
}

#[test]
fn a_buyer_with_only_an_entry_leaves_no_text_in_the_store_also_of_an_archived_sale() {
    for is_archived in [false, true] {
        let shop = selling_alone(list(0));
        let ann = shop.on(0).buyer("secret-ann").key("secret-key");
        wait_in_list(&ann, json!({"metadata": {"note": "secret-note"}}));
        close(&shop);
        assert!(is_stored(&shop, "secret-ann") && is_stored(&shop, "secret-note"));
        if is_archived {
            shop.admin()
                .post("/v1/sales/s/archive", json!({}))
                .expect(200);
        }
        assert_includes(
            erase(&shop, "secret-ann"),
            json!({"erased": 0, "entries": 1, "places": 0}),
        );
        assert!(!is_stored(&shop, "secret-"));
        shop.admin()
            .patch(SALE, json!({"closes_at": null}))
            .refused("conflict", "");
        assert_clean(&shop);
    }
}

#[test]
fn a_deleted_sale_leaves_no_text_of_its_entries_in_the_store() {
    let shop = selling_alone(list(0));
    wait_in_list(
        &shop.on(0).buyer("secret-ann"),
        json!({"metadata": {"note": "secret-note"}}),
    );
    assert!(is_stored(&shop, "secret-"));
    shop.admin().send("DELETE", SALE, "").expect(204);
    assert!(!is_stored(&shop, "secret-"));
}

#[test]
fn the_passengers_of_an_entry_are_erased() {
    let shop = running(sqlite().nodes(1), small_train("A"));
    let api = shop.on(0);
    api.buyer("holder")
        .post(SEATS, trip("A", "D", &["holder"]))
        .created();
    api.buyer("secret-ann")
        .post(RUN_ENTRIES, trip("A", "D", &["secret-kid"]))
        .expect(201);
    shop.admin()
        .post("/v1/trains/G1/runs/2040-02-01/cancel", json!({}))
        .expect(200);
    assert!(is_stored(&shop, "secret-kid"));
    assert_eq!(erase(&shop, "secret-ann")["entries"], 1);
    assert!(!is_stored(&shop, "secret-"));
    assert_includes(
        shows_statuses(&api, RUN_ENTRIES, &["closed"]),
        json!([{"from": "A", "to": "D"}]),
    );
    assert_clean(&shop);
}

#[test]
fn a_draw_can_still_be_verified_after_its_buyers_are_erased() {
    let mut shop = selling_alone(raffle(1));
    let buyers = ["ann", "bob", "cy"];
    line_up(&shop.on(0), &buyers);
    draw_now(&shop);
    shows(&shop.on(0), SALE, json!({"sold": 1}));
    close(&shop);
    let before = shows_statuses(&shop.on(0), DRAW, &["served", "closed", "closed"]);
    for buyer in buyers {
        assert_eq!(erase(&shop, buyer)["entries"], 1);
    }
    shop.nodes[0].restart();
    assert_eq!(shop.on(0).get(DRAW).expect(200)["entries"], json!(before));
    let (status, report) = shop.run(&["draw", "verify", "s", "--url", &shop.nodes[0].url()]);
    assert_eq!(status, 0, "{report}");
    assert_clean(&shop);
}
