//! Codes that a merchant uploads, and the tickets that get them.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::support::*;

on_every_store!(
    codes_are_uploaded_in_parts_compared_exactly_and_given_out_in_order,
    uploads_and_buyers_that_race_on_three_nodes_give_each_code_to_one_ticket,
    deleting_codes_takes_back_only_those_that_no_order_has_or_needs,
);

const CODES: &str = "/v1/sales/s/items/coffee/codes";

fn coupons() -> Value {
    json!({"per_buyer": 99, "items": {"coffee": {"codes": true}, "tea": {"codes": true}, "mug": {"stock": 9}}})
}

fn paid_coupons() -> Value {
    let mut sale = coupons();
    sale["hold_seconds"] = json!(600);
    sale
}

fn numbered(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("CAFE-{number:06}")).collect()
}

fn upload(api: &Api, codes: impl Into<Value>) -> Answer {
    api.admin().post(CODES, json!({"codes": codes.into()}))
}

fn codes_of(api: &Api, order: &str) -> Value {
    column(&tickets_of(api, order), "voucher_code")
}

fn pay(api: &Api, order: &str) -> Value {
    act(api, order, "confirm", json!({})).expect(200);
    codes_of(api, order)
}

fn codes_are_uploaded_in_parts_compared_exactly_and_given_out_in_order(plan: Plan) {
    let mut shop = selling(plan, coupons());
    buy_lines(&shop.on(1), "ann", &[("coffee", 1)]).refused("sold_out", "coffee");
    let longest = "界".repeat(85);
    let codes = [
        "z",
        "Z",
        "ä",
        "a",
        "007",
        "7",
        "' OR 1=1 --",
        "\\",
        &longest,
    ];
    for (node, part, added, skipped, stock) in [
        (0, &codes[..4], 4, 0, 4),
        (1, &codes[..4], 0, 4, 4),
        (1, &codes[2..], 5, 2, 9),
        (0, &["twice", "twice"], 1, 1, 10),
    ] {
        assert_eq!(
            upload(&shop.on(node), part).expect(200),
            json!({"added": added, "skipped": skipped, "stock": stock})
        );
    }
    let tea = |codes: Value| {
        shop.admin()
            .post("/v1/sales/s/items/tea/codes", json!({"codes": codes}))
    };
    tea(json!(["green", "Z"])).refused("conflict", "");
    assert_eq!(tea(json!(["green"])).expect(200)["added"], 1);
    let mixed = [("coffee", 1), ("mug", 1), ("tea", 1), ("coffee", 1)];
    let ann = buy_lines(&shop.on(1), "ann", &mixed).created();
    shop.nodes[0].restart();
    let api = shop.on(0);
    assert_eq!(codes_of(&api, &ann), json!(["z", null, "green", "Z"]));
    let bob = buy_lines(&api, "bob", &[("coffee", 7)]).created();
    assert_eq!(codes_of(&api, &bob), json!(codes[2..]));
    buy_lines(&api, "cy", &[("coffee", 2)]).refused("sold_out", "");
    assert_eq!(
        column(&exported(&api, "sale=s&tickets=true")[..4], "voucher_code"),
        json!(["z", "", "green", "Z"])
    );
    assert_eq!(shop.audit()["sold"], 11);
}

fn uploads_and_buyers_that_race_on_three_nodes_give_each_code_to_one_ticket(plan: Plan) {
    let shop = selling(plan.nodes(3), coupons());
    let order = |racer: usize| buy_lines(&shop.on(racer), racer, &[("coffee", 5)]);
    // Six parts that overlap make 140 codes, and ten buyers ask while they arrive.
    let answers = race(16, |racer| match racer {
        0..6 => settled(|| upload(&shop.on(racer), numbered(racer * 20..racer * 20 + 40))),
        _ => order(racer),
    });
    let added = answers[..6]
        .iter()
        .map(|it| it.body["added"].as_u64().expect(&it.text));
    assert_eq!(added.sum::<u64>(), 140);
    let later = race(30, |racer| order(100 + racer));
    assert_eq!(count(&answers, "created") + count(&later, "created"), 28);
    let rows = exported(&shop.on(2), "sale=s&tickets=true");
    let given: BTreeSet<String> = rows
        .iter()
        .map(|row| row["voucher_code"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(Vec::from_iter(given), numbered(0..140));
    assert_eq!(shop.audit()["sold"], 140);
}

fn deleting_codes_takes_back_only_those_that_no_order_has_or_needs(plan: Plan) {
    let shop = selling(plan, paid_coupons());
    let (api, codes) = (shop.on(1), numbered(0..9));
    upload(&api, codes.clone()).expect(200);
    let paid = buy_lines(&api, "ann", &[("coffee", 2)]).created();
    pay(&api, &paid);
    let held = buy_lines(&api, "bob", &[("coffee", 1)]).created();
    for removed in [6, 0] {
        assert_eq!(
            shop.admin().send("DELETE", CODES, "").expect(200),
            json!({"removed": removed, "stock": 3})
        );
    }
    buy_lines(&api, "cy", &[("coffee", 1)]).refused("all_held", "");
    assert_eq!(pay(&api, &held), json!(codes[2..3]));
    // A code that was taken back can come again, and one that was given out cannot.
    assert_eq!(
        upload(&api, [&*codes[0], &*codes[8]]).expect(200),
        json!({"added": 1, "skipped": 1, "stock": 4})
    );
    let next = buy_lines(&api, "cy", &[("coffee", 1)]).created();
    assert_eq!(pay(&api, &next), json!(codes[8..]));
    assert_eq!(codes_of(&api, &paid), json!(codes[..2]));
    assert_eq!(shop.audit()["sold"], 4);
}

#[test]
fn a_hold_shows_no_code_and_wastes_none() {
    let shop = selling_alone(paid_coupons());
    let api = shop.on(0);
    upload(&api, ["first", "second", "third"]).expect(200);
    let order = |buyer: &str| buy_lines(&api, buyer, &[("coffee", 1)]).created();
    let [ann, bob] = ["ann", "bob"].map(order);
    shop.admin()
        .patch(SALE, json!({"hold_seconds": 1}))
        .expect(200);
    let late = order("cy");
    assert_eq!(codes_of(&api, &ann), json!([]));
    shows(
        &api.shop(),
        &format!("/v1/orders/{late}"),
        json!({"status": "expired"}),
    );
    act(&api, &ann, "cancel", json!({})).expect(200);
    assert_eq!(pay(&api, &bob), json!(["first"]));
    assert_eq!(pay(&api, &bob), json!(["first"]));
    assert_eq!(pay(&api, &late), json!(["second"]));
    shows_nested(
        &api,
        SALE,
        json!({"items": {"coffee": {"sold": 2, "withdrawn": 0, "available": 1}}}),
    );
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn a_refunded_code_is_never_handed_out_again_and_only_a_key_still_sees_it() {
    let mut shop = selling_alone(
        json!({"per_buyer": 9, "pools": {"all": {"stock": 9}}, "phases": [{"name": "p", "stock": 9}],
            "items": {"coffee": {"codes": true, "pools": ["all"]}}}),
    );
    let api = shop.on(0);
    upload(&api, ["first", "second", "third"]).expect(200);
    let id = buy_lines(&api, "ann", &[("coffee", 2)]).created();
    act_on_ticket(&api, &tickets_of(&api, &id)[0], "refund", json!({})).expect(200);
    let seen_by_ann = || {
        let path = format!("/v1/orders/{id}/tickets?");
        column(&api.buyer("ann").all(&path, "tickets"), "voucher_code")
    };
    assert_eq!(seen_by_ann(), json!([null, "second"]));
    act(&api, &id, "refund", json!({"restock": true})).expect(200);
    assert_eq!(seen_by_ann(), json!([null, null]));
    assert_eq!(codes_of(&api, &id), json!(["first", "second"]));
    shop.nodes[0].restart();
    shows_nested(
        &api,
        SALE,
        json!({"items": {"coffee": {"withdrawn": 2, "available": 1}},
            "pools": {"all": {"withdrawn": 0, "available": 9}}, "phases": [{"withdrawn": 0}]}),
    );
    assert_eq!(upload(&api, ["first", "second"]).expect(200)["added"], 0);
    buy_lines(&api, "bob", &[("coffee", 2)]).refused("sold_out", "");
    let bob = buy_lines(&api, "bob", &[("coffee", 1)]).created();
    assert_eq!(codes_of(&api, &bob), json!(["third"]));
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn a_bad_upload_names_its_cause_and_adds_nothing() {
    let shop = selling_alone(coupons());
    let api = shop.on(0);
    for bad in [
        json!(""),
        json!(" padded"),
        json!("line\r"),
        json!("x".repeat(256)),
        json!(7),
    ] {
        upload(&api, json!(["good", bad])).refused("invalid", "codes[1]");
    }
    upload(&api, numbered(0..100_001)).refused("too_large", "codes");
    let good = json!({"codes": ["good"]});
    for (path, code, cause) in [
        ("/v1/sales/s/items/mug/codes", "conflict", "mug"),
        ("/v1/sales/s/items/cake/codes", "not_found", "cake"),
        ("/v1/sales/other/items/coffee/codes", "not_found", "other"),
    ] {
        api.admin().post(path, good.clone()).refused(code, cause);
    }
    for caller in [api.shop(), api.buyer("ann")] {
        caller.post(CODES, good.clone()).refused("forbidden", "");
        caller.send("DELETE", CODES, "").refused("forbidden", "");
    }
    assert_includes(
        upload(&api, ["good"]).expect(200),
        json!({"added": 1, "stock": 1}),
    );
}

#[test]
fn one_request_takes_a_hundred_thousand_codes() {
    let shop = selling_alone(coupons());
    assert_eq!(
        upload(&shop.on(0), numbered(0..100_000)).expect(200),
        json!({"added": 100_000, "skipped": 0, "stock": 100_000})
    );
}

#[test]
fn an_item_keeps_its_codes_through_edits_and_cannot_be_removed_with_them() {
    let shop = selling_alone(coupons());
    let (api, admin) = (shop.on(0), shop.admin());
    upload(&api, ["first", "second"]).expect(200);
    let edit = |items: Value| admin.patch(SALE, json!({"items": items}));
    edit(json!({"coffee": null})).refused("conflict", "coffee");
    edit(json!({"coffee": {"codes": false, "stock": 2}})).refused("conflict", "coffee");
    // The definition is still the one that was put.
    admin.put(SALE, coupons()).expect(200);
    assert_includes(
        edit(json!({"coffee": {"title": "Espresso"}, "tea": null})).expect(200),
        json!({"items": {"coffee": {"available": 2}}}),
    );
    admin.send("DELETE", CODES, "").expect(200);
    edit(json!({"coffee": null})).expect(200);
}
