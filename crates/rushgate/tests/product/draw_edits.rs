//! Editing, pausing, cancelling and deleting a sale that has a draw.

use crate::queues::*;
use crate::support::*;

fn draw_in(seconds: i64) -> Value {
    json!({"draw": {"at": in_seconds(seconds)}})
}

fn commitment(shop: &Shop) -> String {
    text(&shop.on(0).get(SALE).expect(200)["draw"]["commitment"])
}

#[test]
fn the_time_can_move_until_the_draw_and_the_commitment_never_changes() {
    let definition = raffle(1);
    let mut shop = selling_alone(definition.clone());
    let noted = commitment(&shop);
    shop.admin().put(SALE, definition).expect(200);
    line_up(&shop.on(0), &["ann", "bob"]);
    edit(&shop, draw_in(7200));
    edit(&shop, json!({"title": "Raffle"}));
    for member in ["seed", "commitment"] {
        shop.admin()
            .patch(SALE, json!({"draw": {member: "00".repeat(32)}}))
            .refused("invalid", member);
    }
    shop.nodes[0].restart();
    let draw = draw_now(&shop)["draw"].take();
    assert_eq!(commitment_to(&text(&draw["seed"])), noted);

    for patch in [draw_in(3600), json!({"draw": null})] {
        shop.admin().patch(SALE, patch).refused("conflict", "draw");
    }
    assert_eq!(edit(&shop, json!({"title": "Drawn"}))["draw"], draw);
    assert_clean(&shop);
}

#[test]
fn a_draw_cannot_be_added_after_an_order_or_an_entry_nor_removed_after_an_entry() {
    let ordered = selling_alone(json!({"stock": 1}));
    cancel(&ordered.on(0), &buy(&ordered.on(0), "ann").created());
    ordered
        .admin()
        .patch(SALE, draw_in(3600))
        .refused("conflict", "draw");

    let entered = selling_alone(json!({"stock": 0, "waiting_list": true}));
    line_up(&entered.on(0), &["ann"]);
    entered
        .admin()
        .patch(SALE, draw_in(3600))
        .refused("conflict", "draw");

    let untouched = selling_alone(json!({"stock": 1}));
    let api = untouched.on(0);
    assert!(edit(&untouched, draw_in(3600))["draw"]["commitment"].is_string());
    assert_includes(
        edit(&untouched, json!({"draw": null})),
        json!({"draw": null, "state": "open"}),
    );
    edit(&untouched, draw_in(3600));
    line_up(&api, &["ann"]);
    api.buyer("ann").send("DELETE", ENTRIES, "").expect(204);
    untouched
        .admin()
        .patch(SALE, json!({"draw": null}))
        .refused("conflict", "draw");
}

#[test]
fn a_seed_that_has_been_shown_is_never_used_again() {
    let shop = selling_alone(raffle(0));
    line_up(&shop.on(0), &["ann"]);
    draw_now(&shop);
    let shown = commitment(&shop);
    shop.admin().send("DELETE", SALE, "").expect(204);
    shop.admin().put(SALE, raffle(0)).expect(201);
    assert_ne!(commitment(&shop), shown);

    // A draw that nobody entered may be removed, which must not let it start again with the known seed.
    draw_now(&shop);
    let shown = commitment(&shop);
    let removal = shop.admin().patch(SALE, json!({"draw": null}));
    if removal.status == 200 {
        assert_ne!(edit(&shop, draw_in(3600))["draw"]["commitment"], shown);
    } else {
        removal.refused("conflict", "draw");
    }
}

#[test]
fn the_winners_of_a_paused_sale_are_served_when_it_resumes() {
    let shop = selling_alone(raffle(1));
    let api = shop.on(0);
    line_up(&api, &["ann", "bob", "cy"]);
    edit(&shop, json!({"paused": true}));
    draw_now(&shop);
    shows_statuses(&api, DRAW, &["waiting", "waiting", "waiting"]);
    edit(&shop, json!({"paused": false}));
    shows_statuses(&api, DRAW, &["served", "waiting", "waiting"]);
    assert_clean(&shop);
}

#[test]
fn cancelling_the_sale_before_the_draw_closes_its_entries() {
    let shop = selling_alone(raffle(1));
    line_up(&shop.on(0), &["ann", "bob"]);
    shop.admin()
        .post("/v1/sales/s/cancel", json!({}))
        .expect(200);
    shows_statuses(&shop.on(0), ENTRIES, &["closed", "closed"]);
    assert_eq!(shop.audit()["orders"], 0);
}
