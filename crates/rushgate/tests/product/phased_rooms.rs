//! The waiting room of a sale with phases.

use rushgate_testkit::process::wait_for;

use crate::support::*;

const QUEUE: &str = "/v1/sales/s/queue";

fn with_room(phases: Value) -> Shop {
    selling_alone(json!({"stock": 100, "gate": {"admit_per_second": 1000}, "phases": phases}))
}

fn admitted(buyer: &Api, body: Value) -> Value {
    wait_for("a pass", || {
        Some(buyer.post(QUEUE, body.clone()).expect(200))
            .filter(|place| place["state"] == "admitted")
    })
}

#[test]
fn the_public_waits_for_its_own_phase_and_does_not_hold_members_up() {
    let shop = with_room(json!([
        {"name": "members", "stock": 1, "closes_at": in_seconds(60), "requires": {"claims": {"tier": "gold"}}},
        {"name": "public", "opens_at": in_seconds(3600)}]));
    let api = shop.on(0);
    for buyer in 0..20 {
        let place = api.buyer(buyer).post(QUEUE, json!({})).expect(200);
        assert_eq!(place["state"], "before_opening");
    }
    let member = |name| with_claims(&api, name, json!({"tier": "gold"}));
    let place = admitted(&member("ann"), json!({}));
    let sale = api.get(SALE).expect(200);
    assert_eq!(place["position"], 1);
    assert_eq!(place["pass_expires_at"], sale["phases"][0]["closes_at"]);

    api.shop().post(ORDERS, json!({"buyer": "ann"})).created();
    let sale = shows(&api, SALE, json!({"state": "sold_out"}));
    assert_eq!(sale["next_opens_at"], sale["phases"][1]["opens_at"]);
    let place = member("bob").post(QUEUE, json!({})).expect(200);
    assert_includes(place, json!({"state": "before_opening", "position": 21}));
}

#[test]
fn each_phase_has_a_queue_of_its_own() {
    let shop = with_room(json!([{"name": "monday"}]));
    let api = shop.on(0);
    for buyer in 0..10 {
        admitted(&api.buyer(buyer), json!({}));
    }
    shop.admin()
        .patch(SALE, json!({"phases": [{"name": "tuesday", "stock": 1}]}))
        .expect(200);
    assert_eq!(admitted(&api.buyer("ann"), json!({}))["position"], 1);
    let place = api.buyer(0).post(QUEUE, json!({})).expect(200);
    assert_includes(place, json!({"state": "waiting", "position": 2}));
}

#[test]
fn a_place_needs_the_access_code_and_the_queue_limits_guessing() {
    let shop = with_room(json!([
        {"name": "staff", "requires": {"shop": true}},
        {"name": "fans", "requires": {"access_codes": ["early"]}}]));
    let api = shop.on(0);
    admitted(&api.buyer("ann"), json!({"access_code": "early"}));
    let bob = api.buyer("bob");
    bob.post(QUEUE, json!({}))
        .refused("not_eligible", "`access_code` is required");
    for guess in 0..10 {
        bob.post(QUEUE, json!({"access_code": guess.to_string()}))
            .refused("not_eligible", "not accepted");
    }
    bob.post(QUEUE, json!({"access_code": "early"}))
        .refused("slow_down", "wrong access codes");
}

fn order_with(api: &Api, place: &Value, body: Value) -> Answer {
    api.header("rushgate-pass", place["pass"].as_str().unwrap())
        .post(ORDERS, body)
}

#[test]
fn a_pass_for_one_phase_jumps_nobody_in_another() {
    let shop = selling_alone(
        json!({"stock": 4, "per_buyer": 4, "gate": {"admit_per_second": 1000},
        "phases": [{"name": "early", "stock": 1}, {"name": "main", "opens_at": in_seconds(3600)}]}),
    );
    let api = shop.on(0);
    let bot = api.buyer("bot");
    let place = admitted(&bot, json!({}));
    assert_eq!(place["phase"], "early");
    order_with(&bot, &place, json!({})).created();
    assert_eq!(
        api.buyer("ann").post(QUEUE, json!({})).expect(200)["phase"],
        "main"
    );
    shop.admin()
        .patch(
            SALE,
            json!({"phases": [{"name": "early", "stock": 1}, {"name": "main"}]}),
        )
        .expect(200);
    order_with(&bot, &place, json!({"quantity": 3})).refused("sold_out", "phase `early`");
    assert_eq!(bot.get("/v1/sales/s/me").expect(200)["place"], Value::Null);
    let ann = api.buyer("ann");
    order_with(&ann, &admitted(&ann, json!({})), json!({})).created();
}

#[test]
fn a_pass_is_worth_nothing_without_the_place_behind_it() {
    let shop = selling_alone(json!({"stock": 9}));
    let ann = shop.on(0).buyer("ann");
    let before_the_room = admitted(&ann, json!({}));
    shop.admin()
        .patch(SALE, json!({"gate": {"admit_per_second": 1000}}))
        .expect(200);
    order_with(&ann, &before_the_room, json!({})).refused("pass_required", "ask the queue again");
    let place = admitted(&ann, json!({}));
    ann.send("DELETE", QUEUE, "").expect(204);
    order_with(&ann, &place, json!({})).refused("pass_required", "ask the queue again");
}

#[test]
fn a_member_queues_for_the_public_phase_when_their_own_has_nothing_for_them() {
    let shop = selling_alone(
        json!({"stock": 50, "per_buyer": 5, "hold_seconds": 900, "gate": {"admit_per_second": 1000}, "phases": [
        {"name": "members", "stock": 2, "per_buyer": 1, "requires": {"claims": {"tier": "gold"}}}, {"name": "public"}]}),
    );
    let phase_of_order = |name| {
        let member = with_claims(&shop.on(0), name, json!({"tier": "gold"}));
        let place = admitted(&member, json!({}));
        assert_eq!(
            order_with(&member, &place, json!({})).expect(201)["phase"],
            place["phase"]
        );
        place["phase"].clone()
    };
    assert_eq!(
        ["ann", "ann", "bob", "cy"].map(phase_of_order),
        ["members", "public", "members", "public"]
    );
}

#[test]
fn a_buyer_can_also_queue_for_a_later_phase_and_no_edit_drops_that_room() {
    let shop = with_room(json!([{"name": "now"}, {"name": "later", "opens_at": in_seconds(3600)}]));
    let ann = shop.on(0).buyer("ann");
    assert_includes(
        ann.post(QUEUE, json!({"phase": "later"})).expect(200),
        json!({"phase": "later", "state": "before_opening"}),
    );
    assert_eq!(admitted(&ann, json!({}))["phase"], "now");
    ann.post(QUEUE, json!({"phase": "never"}))
        .refused("invalid", "no phase `never`");
    shop.admin()
        .patch(
            SALE,
            json!({"phases": [{"name": "now"}, {"name": "Later"}]}),
        )
        .refused("conflict", "1 buyers wait in the room of `later`");
}
