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
